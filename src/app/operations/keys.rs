//! Checks that all encrypted values can be decrypted, and encrypts them again with another key.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_core::model::SYSTEM;
use serde_json::json;
use sqlx::Connection;

use crate::{
    crypto::SecretKey,
    store::{Db, audit, installation, sealed},
};

/// A busy PostgreSQL still lists a session for a moment after its process has stopped.
const SESSIONS_END_WITHIN: Duration = Duration::from_secs(5);

/// Returns the number of encrypted values, and the places of those that `key` cannot decrypt.
pub async fn check_all(db: &mut Db, key: &SecretKey) -> Result<(usize, Vec<String>)> {
    let (mut tx, mut count, mut unreadable) = (db.begin().await?, 0, Vec::new());
    for column in sealed::COLUMNS {
        sealed::open(&mut tx, column).await?;
        while let values @ [_, ..] = &*sealed::next(&mut tx).await? {
            count += values.len();
            let closed = values.iter().filter(|value| key.decrypt(&value.place, &value.bytes).is_err());
            unreadable.extend(closed.map(|value| value.place.clone()));
        }
    }
    tx.rollback().await?;
    Ok((count, unreadable))
}

/// Encrypts all values with `new`, and returns their number. Uses one transaction, so an interruption changes nothing.
pub async fn rotate(db: &mut Db, old: SecretKey, new: &SecretKey, revokes: bool) -> Result<usize> {
    let start = Instant::now();
    while sealed::sessions_with_key(db).await? > 0 && start.elapsed() < SESSIONS_END_WITHIN {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let (mut tx, mut count) = (db.begin().await?, 0);
    sealed::shut_out_others(&mut tx).await?;
    ensure!(
        sealed::sessions_with_key(&mut tx).await? == 0,
        "a server or a worker is running, and would go on writing with the old key. Stop them all first"
    );
    let row = installation::get(&mut tx).await?;
    ensure!(row.key_check == old.check(), "the key has been changed meanwhile");
    let old = old.with_signing(row.signing_key.as_deref())?;
    if revokes {
        sealed::revoke_signed(&mut tx).await?;
    }
    for column in sealed::COLUMNS {
        sealed::open(&mut tx, column).await?;
        while let values @ [_, ..] = &mut *sealed::next(&mut tx).await? {
            for value in values.iter_mut() {
                value.bytes = new.encrypt(&value.place, &old.decrypt(&value.place, &value.bytes)?)?;
            }
            sealed::write(&mut tx, column, values).await?;
            count += values.len();
        }
    }
    let signing = (!revokes).then(|| old.signing_for(new)).transpose()?;
    installation::set_key(&mut tx, &new.check(), signing.as_deref()).await?;
    let detail = json!({"revoked_tokens": revokes});
    audit::insert(&mut tx, SYSTEM, audit::Entry { action: "key.rotate", team: None, target: "installation", detail })
        .await?;
    tx.commit().await?;
    Ok(count)
}
