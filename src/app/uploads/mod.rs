//! Files from a user's machine. Each goes to the account's staging folder, under its team and the hash of its content.

pub mod references;

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use muster_core::model::{
    Account, Code, FaultClass, FileKey, Issue, MAX_UPLOAD_BYTES, Upload, UploadQuery, file_name_fault,
};
use muster_providers::ReceivedFile;
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempPath;
use tokio::{fs::File, io::AsyncWriteExt};

use super::{
    Actor, App, Error, Priority, Result,
    context::{cloud::Cloud, hosts, kinds, lookup, preconditions::refuse_if_read_only},
};
use crate::store::audit;

/// A sender that is silent for this long loses its turn.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const PAUSES_BEFORE_RETRIES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// `announced` is the size that the sender has stated, if any. `body` is left unread if the request is refused.
pub async fn receive<E>(
    app: &App,
    actor: &Actor,
    query: &UploadQuery,
    announced: Option<u64>,
    body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
) -> Result<Upload> {
    let (account, team) = destination(app, actor, query).await?;
    let staging = staging_of(app, &account).map_err(|why| Error::of_field(Code::Unsupported, "account", why))?;
    if let Some(why) = file_name_fault(&query.name) {
        return Err(Issue::new("name", why).into());
    }
    refuse_if_too_large(announced.unwrap_or(0))?;
    let cloud = Cloud::open(app, account.id, &account.region).await?;

    let _turn = app.uploading.acquire().await;
    // The object's name holds the hash, so the whole file has to arrive before any of it can be sent on.
    let (copy, size, sha256) = to_disk(body).await?;
    let uri = FileKey { sha256: sha256.clone(), name: query.name.clone() }.uri(&staging, &team);
    stage(&cloud, &uri, &ReceivedFile { path: &copy, size, sha256: &sha256 }).await?;
    let detail = json!({"account": account.name, "uri": uri, "size": size});
    let entry = audit::Entry { action: "file.upload", team: Some(&team), target: &query.name, detail };
    app.begin().await?.commit_for(actor, entry, Upload { uri, sha256, size }).await
}

/// The folder that takes the account's uploads, or why it has none.
pub fn staging_of(app: &App, account: &Account) -> Result<String, String> {
    let name = &account.name;
    match (kinds::stored(&account.kind).map(|kind| kind.about().steps), &account.staging_uri, &app.host) {
        (Ok(Ok(_)), Some(uri), _) => Ok(uri.clone()),
        (Ok(Ok(_)), None, Some(host)) if account.host == Some(host.id) => Ok(host.staging_folder()),
        (Ok(Ok(_)), ..) if account.host.is_some() => {
            Err(format!("only a server on the host of `{name}` takes uploads for it"))
        }
        (Ok(Ok(_)), ..) => {
            Err(format!("the account `{name}` has no `staging_uri`, so it takes no uploads. An admin can set one"))
        }
        _ => Err(format!("the account `{name}` runs no steps, so it takes no uploads")),
    }
}

/// The account and the name of the team, if the actor may run steps there.
async fn destination(app: &App, actor: &Actor, query: &UploadQuery) -> Result<(Account, String)> {
    actor.may_write()?;
    let account = lookup::view_account(app, actor, &query.account).await?;
    let team = lookup::team_to_work_in(&mut *app.db().await?, actor, query.team.as_deref()).await?;
    if !actor.may_use(&account, &team.name) {
        return Err(Issue::new("account", format!("the team `{}` does not have `{}`", team.name, account.name)).into());
    }
    refuse_if_read_only(&account.name, account.read_only)?;
    hosts::refuse_if_elsewhere(app, &account).map(|()| (account, team.name))
}

fn refuse_if_too_large(size: u64) -> Result<()> {
    let detail = || format!("The file is over the limit of {} MiB.", MAX_UPLOAD_BYTES >> 20);
    if size > MAX_UPLOAD_BYTES { Err(Error::refused(Code::TooLarge, detail())) } else { Ok(()) }
}

/// Returns a file that is deleted when it is dropped, with its size and its hash.
async fn to_disk<E>(body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin)) -> Result<(TempPath, u64, String)> {
    let unwritable = |error: std::io::Error| {
        tracing::error!(%error, folder = ?std::env::temp_dir(), "cannot write an upload to the temporary folder");
        Error::refused(
            Code::Unavailable,
            "Muster cannot write the file to its temporary folder. Its log has the cause.",
        )
    };
    let (file, path) = tempfile::Builder::new().prefix("muster-upload-").tempfile().map_err(unwritable)?.into_parts();
    let (mut file, mut size, mut hash) = (File::from_std(file), 0, Sha256::new());
    loop {
        let chunk = match tokio::time::timeout(LONGEST_SILENCE, body.next()).await {
            Ok(Some(Ok(chunk))) => chunk,
            Ok(None) => break,
            _ => return Err(Error::refused(Code::BadRequest, "Only part of the file arrived, so nothing was stored.")),
        };
        size += chunk.len() as u64;
        refuse_if_too_large(size)?;
        hash.update(&chunk);
        file.write_all(&chunk).await.map_err(unwritable)?;
    }
    file.flush().await.map_err(unwritable)?;
    Ok((path, size, hex::encode(hash.finalize())))
}

/// Tries again by itself, so that a passing fault does not cost the user a second upload.
async fn stage(cloud: &Cloud<'_>, uri: &str, file: &ReceivedFile<'_>) -> Result<()> {
    let mut pauses = PAUSES_BEFORE_RETRIES.into_iter();
    loop {
        let Err(fault) = cloud.stage(Priority::Asked, uri, file).await else { return Ok(()) };
        let may_pass =
            matches!(fault.class, FaultClass::Transient | FaultClass::OutcomeUnknown | FaultClass::Throttled { .. });
        match pauses.next().filter(|_| may_pass) {
            Some(pause) => tokio::time::sleep(pause).await,
            None => return Err(fault.into()),
        }
    }
}
