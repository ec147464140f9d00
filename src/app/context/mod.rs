//! What every use case works with: the [`App`], the [`Actor`], the [`Transaction`] and the way to a provider.

pub(crate) mod actor;
pub(crate) mod backoff;
pub(crate) mod cloud;
pub mod counters;
pub(crate) mod error;
pub(crate) mod events;
pub(crate) mod feed;
pub(crate) mod hosts;
pub(crate) mod idempotency;
pub(crate) mod inspections;
pub(crate) mod kinds;
pub(crate) mod locked_cluster;
pub(crate) mod lookup;
pub(crate) mod notice;
pub(crate) mod preconditions;
pub(crate) mod rate_limiter;
pub(crate) mod shared;
pub(crate) mod supervisor;
pub(crate) mod transaction;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use anyhow::ensure;
use error::{Error, Result};
use muster_providers::Host;
use sqlx::{PgPool, Postgres, pool::PoolConnection};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    crypto::SecretKey,
    notifications::Channels,
    store::{self, Signals, installation::InstallationRow},
};

pub const WRONG_KEY: &str =
    "the secret key does not match this database; set MUSTER_SECRET_KEY to the one that it is encrypted with";

const STRANGERS_A_MINUTE: NonZeroU32 = NonZeroU32::new(60).expect("not zero");
const UPLOADS_AT_ONCE: usize = 8;
const BETWEEN_TABS: Duration = Duration::from_millis(50);
const OUTAGE_PATIENCE: Duration = Duration::from_millis(100);

pub struct App {
    pub key: SecretKey,
    pub installation: Uuid,
    pub signals: Signals,
    pub channels: Channels,
    pub counts: counters::Counts,
    /// Set in a process that runs clusters on its own machine.
    pub host: Option<Arc<Host>>,
    /// Ends long waits and streams, so that the process can stop.
    pub shutdown: CancellationToken,
    pool: PgPool,
    connections: cloud::Connections,
    spare_tokens: rate_limiter::SpareTokens,
    feed: feed::Feed,
    health: supervisor::Health,
    strangers: governor::DefaultDirectRateLimiter,
    tabs: tokio::sync::Mutex<()>,
    computing: Arc<tokio::sync::Mutex<()>>,
    pub(super) inspections: inspections::Inspections,
    pub(super) rehearsing: tokio::sync::Mutex<()>,
    /// The overview's totals, by the teams whose clusters and whose costs a visitor sees.
    pub(super) totals: shared::Shared<[Option<Vec<Uuid>>; 2]>,
    /// A long cost file holds a database connection for as long as its client reads.
    pub(super) exporting: tokio::sync::Mutex<()>,
    /// Each upload waits in a temporary file, so this bounds the disk space that uploads take.
    pub(super) uploading: tokio::sync::Semaphore,
}

impl App {
    pub async fn new(pool: PgPool, key: SecretKey, channels: Channels, host: Option<Host>) -> anyhow::Result<Self> {
        let row = store::installation::establish(&mut *pool.acquire().await?, &key.check()).await?;
        Self::of(pool, &row, key, channels, host)
    }

    /// Keeps `signals` current until the pool is closed.
    pub async fn listen(&self) {
        self.signals.clone().relay(self.pool.clone()).await;
    }

    /// Points the pool at `socket`. The private database gets a different socket each time it starts.
    pub fn reconnect(&self, socket: &std::path::Path) {
        self.pool.set_connect_options((*self.pool.connect_options()).clone().socket(socket));
    }

    pub(super) fn of(
        pool: PgPool,
        row: &InstallationRow,
        key: SecretKey,
        channels: Channels,
        host: Option<Host>,
    ) -> anyhow::Result<Self> {
        ensure!(row.key_check == key.check(), WRONG_KEY);
        Ok(Self {
            key: key.with_signing(row.signing_key.as_deref())?,
            installation: row.id,
            signals: Signals::default(),
            channels,
            counts: Default::default(),
            host: host.map(Arc::new),
            shutdown: CancellationToken::new(),
            pool,
            connections: Default::default(),
            spare_tokens: Default::default(),
            feed: Default::default(),
            health: Default::default(),
            strangers: governor::RateLimiter::direct(governor::Quota::per_minute(STRANGERS_A_MINUTE)),
            tabs: Default::default(),
            computing: Arc::default(),
            inspections: Default::default(),
            rehearsing: Default::default(),
            totals: Default::default(),
            exporting: Default::default(),
            uploading: tokio::sync::Semaphore::new(UPLOADS_AT_ONCE),
        })
    }

    /// Limits the audit entries that a caller without valid credentials can cause, since the log is never pruned.
    pub fn may_audit_stranger(&self) -> bool {
        self.strangers.check().is_ok()
    }

    /// Open tabs are told of news one after the other, in the order in which they ask.
    pub async fn await_turn_of_tab(&self) {
        let _turn = self.tabs.lock().await;
        tokio::time::sleep(BETWEEN_TABS).await;
    }

    /// Backtests and conversions take turns, since each keeps a core busy.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        // The lock moves into the task, which keeps running if the caller disconnects.
        let turn = self.computing.clone().lock_owned().await;
        Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(anyhow::Error::from)?)
    }

    /// Release the connection before calling a provider, or before acquiring another connection.
    pub async fn db(&self) -> Result<PoolConnection<Postgres>> {
        // Boxed, since nearly every future in Muster contains this future.
        self.unless_down(Box::pin(self.pool.acquire())).await
    }

    /// During an outage the pool would keep each caller waiting until its timeout.
    async fn unless_down<T>(&self, acquire: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let mut outage = self.signals.outage.subscribe();
        let is_down = async {
            let cause = outage.wait_for(Option::is_some).await.ok().and_then(|cause| *cause);
            // Wait briefly: a database that refuses more connections may still serve those that the pool has.
            tokio::time::sleep(OUTAGE_PATIENCE).await;
            cause.unwrap_or(store::Outage::Unreachable)
        };
        tokio::select! {
            biased;
            acquired = acquire => Ok(acquired?),
            cause = is_down => Err(sqlx::Error::from(cause).into()),
        }
    }

    /// Resolves if the database comes back from an outage with another key, as after a rotation that missed this process.
    pub async fn loses_its_key(&self) {
        let mut outage = self.signals.outage.subscribe();
        while outage.wait_for(Option::is_some).await.is_ok() && outage.wait_for(Option::is_none).await.is_ok() {
            let row = async { Ok::<_, Error>(store::installation::get(&mut *self.db().await?).await?) };
            if row.await.is_ok_and(|row| row.key_check != self.key.check()) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Tells every process where users reach Muster.
    pub async fn announce(&self, public_url: &str) -> Result<()> {
        Ok(store::installation::set_public_url(&mut *self.db().await?, public_url).await?)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
