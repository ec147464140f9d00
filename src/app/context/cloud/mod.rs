//! Opens a connection to an account's provider.

mod calls;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use muster_core::{
    model::{Account, AccountSettings, AccountState, DEFAULT_RATE_FACTOR, Fault, FaultClass, Scrubber, Timestamp},
    schema::secrets_in,
};
use muster_providers::{Access, Connection, Kind};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{hosts, kinds, rate_limiter::SharedRateLimiter};
use crate::{
    app::{App, Priority, Result},
    store::{
        Db,
        accounts::{self, AccountRow, Verdict},
        jobs,
        resources::ResourceRow,
        sightings::Site,
    },
};

/// The timeout is short because a user is waiting.
const CHECK_TIMEOUT: Duration = Duration::from_secs(15);

/// Cached connections, so that TLS sessions and assumed roles are reused. The key is the account and the region. Each
/// entry records the account's version.
#[derive(Default)]
pub(in crate::app) struct Connections(Mutex<HashMap<(Uuid, String), Versioned>>);

type Versioned = (i32, Arc<dyn Connection>);

/// A connection to one account in one region, with a verified cloud identity.
pub struct Cloud<'a> {
    app: &'a App,
    scope: String,
    pub kind: &'static dyn Kind,
    pub account: Account,
    pub identity: String,
    pub region: String,
    connection: Arc<dyn Connection>,
    pub scrubber: Scrubber,
}

impl<'a> Cloud<'a> {
    /// Rechecks an account that is in error first, since its credentials could belong to another identity.
    pub async fn open(app: &'a App, account: Uuid, region: &str) -> Result<Self> {
        let mut row = accounts::get(&mut *app.db().await?, account).await?;
        hosts::refuse_if_elsewhere(app, &row.account)?;
        if row.account.status.state == AccountState::Error {
            row = recheck(app, &row).await?;
        }
        let status = &row.account.status;
        let (AccountState::Ok, Some(identity)) = (status.state, status.identity.clone()) else {
            let fault = Fault::new(FaultClass::Credentials, status.error.clone().unwrap_or_default());
            return Err(fault
                .with_hint(format!("Fix the account `{}`. Its jobs then resume by themselves.", row.account.name))
                .into());
        };
        let settings = settings_of(app, &row)?;
        let kind = kinds::stored(&settings.kind)?;

        let scrubber = scrubber(kind, &settings);
        let slot = (account, region.to_owned());
        let cache = || app.connections.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().get(&slot).filter(|(version, _)| *version == row.version).cloned();
        let connection = match cached {
            Some((_, connection)) => connection,
            None => kind.connect(access(app, &settings, region)).await.map_err(|fault| fault.scrubbed(&scrubber))?,
        };
        cache().insert(slot, (row.version, connection.clone()));

        let scope = format!("{}/{identity}/{region}", settings.kind);
        Ok(Self { app, scope, kind, identity, region: region.into(), connection, scrubber, account: row.account })
    }

    pub fn site(&self) -> Site<'_> {
        Site { account: self.account.id, identity: &self.identity, region: &self.region }
    }

    /// Whether the account's settings are still those that this was opened with. They then stay so until the commit.
    pub async fn is_current(&self, tx: &mut Db) -> Result<bool> {
        Ok(accounts::hold(tx, self.account.id).await? == Some(self.account.version))
    }

    /// The earliest time for which costs count, if the account watches this region.
    pub fn watched_from(&self) -> Option<Timestamp> {
        self.account.watch_in(&self.region).and(self.account.watched_from())
    }

    pub fn check_reaches(&self, resource: &ResourceRow) -> Result<(), Fault> {
        if resource.identity == self.identity {
            return Ok(());
        }
        let message =
            format!("The account now signs in to {}, but the cluster is in {}.", self.identity, resource.identity);
        Err(Fault::new(FaultClass::Credentials, message))
    }

    /// An adapter sends nothing without a limiter, and a call that changes something gets its limiter here.
    fn limiter_for_changes(&self, priority: Priority) -> Result<SharedRateLimiter<'_>, Fault> {
        match self.account.read_only {
            true => Err(Fault::permanent(format!(
                "The account `{}` is read-only, so Muster sent nothing.",
                self.account.name
            ))),
            false => Ok(self.limiter(priority)),
        }
    }

    fn limiter(&self, priority: Priority) -> SharedRateLimiter<'_> {
        SharedRateLimiter {
            app: self.app,
            kind: self.kind.about().name,
            scope: &self.scope,
            rate_factor: self.account.rate_factor,
            priority,
            send_by: None,
        }
    }
}

pub(in crate::app) fn credentials_place(account: Uuid) -> String {
    format!("the credentials of account {account}")
}

pub(in crate::app) fn settings_of(app: &App, row: &AccountRow) -> Result<AccountSettings> {
    let account = row.account.clone();
    Ok(AccountSettings {
        credentials: app.key.open(&credentials_place(account.id), &row.credentials)?,
        name: account.name,
        kind: account.kind,
        region: account.region,
        regions: account.regions,
        read_only: Some(account.read_only),
        watch: account.watch,
        discount_percent: Some(account.discount_percent),
        staging_uri: account.staging_uri,
        project: account.project,
        teams: Some(account.teams),
        endpoint: account.endpoint,
        simulated: Some(account.simulated),
        rate_factor: Some(account.rate_factor),
        settle_seconds: Some(account.settle_seconds),
        refresh_seconds: Some(account.refresh_seconds),
    })
}

/// Asks the provider which identity the credentials belong to. Until that is known, `id` names the rate buckets.
pub(in crate::app) async fn try_out(app: &App, id: Uuid, kind: &dyn Kind, settings: &AccountSettings) -> Verdict {
    let (scope, rate_factor) = (id.to_string(), settings.rate_factor.unwrap_or(DEFAULT_RATE_FACTOR));
    let limiter = SharedRateLimiter {
        app,
        kind: kind.about().name,
        scope: &scope,
        rate_factor,
        priority: Priority::Asked,
        send_by: None,
    };
    let identify = async { kind.connect(access(app, settings, &settings.region)).await?.identify(&limiter).await };
    match tokio::time::timeout(CHECK_TIMEOUT, identify).await {
        Ok(verdict) => verdict.map_err(|fault| fault.scrubbed(&scrubber(kind, settings)).message),
        Err(_) => Err(format!("The provider did not answer within {} seconds.", CHECK_TIMEOUT.as_secs())),
    }
}

/// Checks the stored credentials, records the result, and resumes the account's jobs if the credentials work again.
pub async fn recheck(app: &App, row: &AccountRow) -> Result<AccountRow> {
    hosts::refuse_if_elsewhere(app, &row.account)?;
    let (id, settings) = (row.account.id, settings_of(app, row)?);
    let mut verdict = try_out(app, id, kinds::stored(&settings.kind)?, &settings).await;

    let mut tx = app.begin().await?;
    if let (Ok(identity), Some(pinned)) = (&verdict, accounts::usage(&mut tx, id).await?.pinned_identity)
        && *identity != pinned
    {
        verdict = Err(format!("The credentials belong to {identity}, but the account's clusters run in {pinned}."));
    }
    accounts::set_status(&mut tx, row, &verdict).await?;
    if verdict.is_ok() && row.account.status.state == AccountState::Error {
        jobs::resume(&mut tx, id).await?;
    }
    let row = accounts::get(&mut tx, id).await?;
    tx.commit().await.map(|()| row)
}

/// Call after a credentials fault. The fault may concern just one permission, so a recheck decides the account's
/// status.
pub async fn suspect(app: &App, account: Uuid) -> Result<AccountState> {
    let mut row = accounts::get(&mut *app.db().await?, account).await?;
    if row.account.status.state == AccountState::Ok {
        row = recheck(app, &row).await?;
    }
    Ok(row.account.status.state)
}

fn access(app: &App, settings: &AccountSettings, region: &str) -> Access<Value> {
    let AccountSettings { credentials, project, endpoint, .. } = settings.clone();
    Access { credentials, region: region.into(), project, endpoint, host: app.host.clone() }
}

pub(in crate::app) fn scrubber(kind: &dyn Kind, settings: &AccountSettings) -> Scrubber {
    let mut scrubber = Scrubber::default();
    scrubber.learn(secrets_in(kind.account_shape(), &json!(settings)));
    scrubber
}
