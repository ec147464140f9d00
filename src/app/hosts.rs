//! Accounts whose clusters are processes on one machine. Only a process of Muster on that host can act for them.

use muster_core::{
    model::{Account, Fault},
    schema::Tree,
};
use muster_providers::{Host, Kind};
use uuid::Uuid;

use super::{
    Actor, App, Result,
    accounts::{self, IfRefused},
};
use crate::store::queue;

impl App {
    pub fn host_id(&self) -> Option<Uuid> {
        self.host.as_ref().map(|host| host.id)
    }

    /// Whether this process can reach the account's clusters.
    pub fn reaches(&self, account: &Account) -> bool {
        account.host.is_none() || account.host == self.host_id()
    }
}

pub(super) fn refuse_if_elsewhere(app: &App, account: &Account) -> Result<()> {
    let detail = format!(
        "Only a server on the host of the account `{}` can do this, started with `--local-spark` on that host's data \
         folder. This is not one.",
        account.name
    );
    if app.reaches(account) { Ok(()) } else { Err(Fault::permanent(detail).into()) }
}

/// Why this process can have no account or new cluster of a kind, if it cannot.
pub(super) fn obstacle(app: &App, kind: &dyn Kind) -> Option<&'static str> {
    (kind.is_local() && app.host.is_none()).then_some("needs a server that was started with `--local-spark`")
}

/// Adds an account for this process's host, unless it has one. Returns its name.
pub async fn add_account(app: &App, host: &Host) -> Result<String> {
    let all = accounts::visible(app, &Actor::system()).await?;
    if let Some(own) = all.iter().find(|account| account.host == Some(host.id)) {
        return Ok(own.name.clone());
    }
    let mut settings = Host::account();
    if let Some(namesake) = all.iter().find(|account| settings["name"] == account.name) {
        settings["name"] = format!("{}-{:08x}", namesake.name, host.id.as_fields().0).into();
    }
    Ok(accounts::create(app, &Actor::system(), &Tree::from(&settings), IfRefused::Reject).await?.name)
}

/// Has the jobs that no worker on their host takes say so.
pub async fn explain_waits(app: &App) -> Result<()> {
    let progress = "Waiting for a worker on the cluster's host, started with `--local-spark`";
    Ok(queue::note_absent_hosts(&mut *app.db().await?, app.host_id(), progress).await?)
}
