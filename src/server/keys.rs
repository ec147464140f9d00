//! Where the secret key is kept: in the environment, or else in a file of the data folder.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::StorageSettings;
use crate::{
    app::{self, WRONG_KEY},
    crypto::SecretKey,
    store::{self, Db},
};

const KEY: &str = "MUSTER_SECRET_KEY";
const NEW_KEY: &str = "MUSTER_NEW_SECRET_KEY";

/// The key from the environment or the key file, if there is one.
pub fn given(settings: &StorageSettings) -> Result<Option<SecretKey>> {
    match in_variable(KEY)? {
        Some(key) => Ok(Some(key)),
        None => in_file(&file(settings)?),
    }
}

/// The key for a new database. Generates and saves a key if none is configured.
pub fn first(settings: &StorageSettings) -> Result<SecretKey> {
    if given(settings)?.is_none() {
        save_unless_there(&file(settings)?, &SecretKey::generate())?;
    }
    given(settings)?.context("the secret key has disappeared")
}

/// The key whose fingerprint is `check`. Also finishes a rotation that was interrupted after its commit.
pub fn matching(settings: &StorageSettings, check: &[u8]) -> Result<SecretKey> {
    let key = given(settings)?;
    if let Some(key) = key.as_ref().filter(|key| key.check() == check) {
        return Ok(key.clone());
    }
    if in_variable(KEY)?.is_none() {
        let (file, next) = (file(settings)?, next_file(settings)?);
        if let Some(key) = in_file(&next)?.filter(|key| key.check() == check) {
            return match fs::rename(&next, &file) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(key),
            };
        }
        let place = file.display();
        ensure!(
            key.is_some(),
            "this database was set up with a secret key that is not here; set {KEY}, or put it back in {place}"
        );
    }
    bail!(WRONG_KEY)
}

pub enum Rotation {
    /// The number of re-encrypted values, and the new key's file (`None` if the key comes from the environment).
    Done(usize, Option<PathBuf>),
    DoneBefore,
}

/// The new key is on disk, or supplied by the operator, before the database uses it, so a crash cannot lose it.
pub async fn rotate(settings: &StorageSettings, db: &mut Db, revokes: bool) -> Result<Rotation> {
    store::schema::migrate(db, None).await?;
    let (check, chosen) = (store::installation::get(db).await?.key_check, in_variable(NEW_KEY)?);
    if chosen.as_ref().is_some_and(|key| key.check() == *check) {
        return Ok(Rotation::DoneBefore);
    }
    let old = matching(settings, &check)?;
    if in_variable(KEY)?.is_some() {
        let new = chosen.with_context(|| {
            format!(
                "the key comes from {KEY}, so give the new one in {NEW_KEY}; make it with `openssl rand -base64 32`"
            )
        })?;
        return Ok(Rotation::Done(app::operations::keys::rotate(db, old, &new, revokes).await?, None));
    }
    // Reuse a key file left by an earlier attempt, because that attempt may still commit.
    let next = next_file(settings)?;
    save_unless_there(&next, &chosen.clone().unwrap_or_else(SecretKey::generate))?;
    let new = in_file(&next)?.context("the new key has disappeared")?;
    ensure!(
        chosen.is_none_or(|chosen| chosen.check() == new.check()),
        "an earlier try left another new key in {}; delete that file, or leave {NEW_KEY} out",
        next.display()
    );
    let count = app::operations::keys::rotate(db, old, &new, revokes).await?;
    matching(settings, &new.check())?;
    Ok(Rotation::Done(count, Some(file(settings)?)))
}

pub fn file(settings: &StorageSettings) -> Result<PathBuf> {
    Ok(settings.data_dir()?.join("secret.key"))
}

fn next_file(settings: &StorageSettings) -> Result<PathBuf> {
    Ok(file(settings)?.with_added_extension("next"))
}

fn in_variable(name: &str) -> Result<Option<SecretKey>> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| SecretKey::from_base64(&text).with_context(|| format!("{name} is not a key"))).transpose()
}

/// Accepts other text encodings, because an operator may have restored the file with any editor.
fn in_file(file: &Path) -> Result<Option<SecretKey>> {
    let read = || match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => SecretKey::from_base64(&muster_core::schema::decode(&bytes?).unwrap_or_default()).map(Some),
    };
    read().with_context(|| format!("cannot read the secret key in {}", file.display()))
}

fn save_unless_there(file: &Path, key: &SecretKey) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(fresh, "{}", key.to_base64())?;
    fresh.as_file().sync_all()?;
    match fresh.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(fs::File::open(folder)?.sync_all()?),
    }
}
