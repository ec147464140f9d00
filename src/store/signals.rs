//! Wakes this process when any process commits a job or an event. One connection listens for all who wait.
//!
//! A signal carries nothing and may be lost, so whoever waits for one also looks on a timer.

use std::time::Duration;

use sqlx::{PgPool, postgres::PgListener};
use tokio::sync::watch;

pub(super) const JOBS: &str = "muster_jobs";
pub(super) const EVENTS: &str = "muster_events";

#[derive(Clone, Default)]
pub struct Signals {
    pub jobs: watch::Sender<()>,
    pub events: watch::Sender<()>,
}

impl Signals {
    /// Runs until the pool is closed.
    pub async fn relay(self, pool: PgPool) {
        while let Err(error) = self.listen(&pool).await {
            if pool.is_closed() {
                return;
            }
            tracing::warn!(%error, "not listening to the database; trying again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn listen(&self, pool: &PgPool) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen_all([JOBS, EVENTS]).await?;
        let mut heard = None;
        loop {
            // `None` is a new connection, before which anything may have been missed.
            for (channel, signal) in [(JOBS, &self.jobs), (EVENTS, &self.events)] {
                if heard.as_deref().is_none_or(|heard| heard == channel) {
                    signal.send_replace(());
                }
            }
            heard = listener.try_recv().await?.map(|notice| notice.channel().to_owned());
        }
    }
}
