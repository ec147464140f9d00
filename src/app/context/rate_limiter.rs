//! The rate limiter for provider calls: token buckets that are shared in the database and drawn on by priority.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use muster_core::model::{Fault, FaultClass};
use muster_providers::{Limit, RateLimiter};
use tokio::time::{Instant, sleep};

use super::counters::Counter;
use crate::{
    app::App,
    store::buckets::{self, Draw},
};

/// Who goes first when tokens are short. A higher priority may reserve tokens further ahead, so lower priorities cannot
/// starve it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// Terminating, and settling a call whose outcome is unknown. Any delay costs money.
    Urgent,
    /// What a user asked for.
    Asked,
    /// Takes at most half of a limit's rate, and only what leaves its bucket half full. Waits for that until the given
    /// time.
    Background(Instant),
}

impl Priority {
    fn patience(self) -> Duration {
        match self {
            Self::Urgent => Duration::from_secs(8),
            Self::Asked => Duration::from_secs(3),
            Self::Background(_) => Duration::ZERO,
        }
    }

    /// The share of a bucket that this priority may use. It is below 1, since requests can arrive in bursts.
    fn share(self) -> f64 {
        if matches!(self, Self::Background(_)) { 0.5 } else { 0.9 }
    }
}

/// A draw for several requests takes at most this share of a bucket, and of what comes back in a second.
const SHARE_DRAWN_AHEAD: f64 = 0.05;
const MOST_DRAWN_AHEAD: f64 = 32.0;
const SPARE_FOR: Duration = Duration::from_secs(1);

/// Tokens that this process has drawn ahead under a generous limit, so that not every request costs a statement.
#[derive(Default)]
pub(in crate::app) struct SpareTokens(Mutex<HashMap<String, (u32, Instant)>>);

impl SpareTokens {
    fn take(&self, key: &str) -> bool {
        let mut all = self.lock();
        all.get_mut(key)
            .filter(|(left, drawn_at)| *left > 0 && drawn_at.elapsed() < SPARE_FOR)
            .map(|(left, _)| *left -= 1)
            .is_some()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (u32, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct SharedRateLimiter<'a> {
    pub(in crate::app) app: &'a App,
    pub(in crate::app) kind: &'static str,
    /// The kind, the cloud identity and the region.
    pub(in crate::app) scope: &'a str,
    pub(in crate::app) rate_factor: f64,
    pub(in crate::app) priority: Priority,
    pub(in crate::app) send_by: Option<Instant>,
}

impl SharedRateLimiter<'_> {
    /// Refuses every request after `deadline`, even if this process was suspended while it waited.
    pub fn closing_at(self, deadline: Option<Instant>) -> Self {
        Self { send_by: deadline, ..self }
    }

    fn draw_on(&self, limit: &Limit, share: f64) -> Draw {
        let cost = 1.0 / (limit.per_second * self.rate_factor);
        let tokens = (f64::from(limit.burst) * self.rate_factor * share).max(1.0);
        Draw { key: format!("{}/{}", self.scope, limit.name), cost, credit: tokens * cost }
    }

    /// Returns how long the request must wait. It has its tokens only if that is within the priority's patience.
    async fn draw(&self, draws: &[Draw]) -> crate::app::Result<Duration> {
        let room = |draw: &Draw| SHARE_DRAWN_AHEAD * draw.credit.min(1.0) / draw.cost;
        let count = draws.iter().map(room).fold(MOST_DRAWN_AHEAD, f64::min).floor();
        if count >= 2.0 {
            let (key, spare) = (format!("{draws:?}"), &self.app.spare_tokens);
            if spare.take(&key) {
                return Ok(Duration::ZERO);
            }
            let many: Vec<_> = draws.iter().map(|draw| Draw { cost: draw.cost * count, ..draw.clone() }).collect();
            if buckets::draw(&mut *self.app.db().await?, &many, Duration::ZERO).await?.is_zero() {
                spare.lock().insert(key, (count as u32 - 1, Instant::now()));
                return Ok(Duration::ZERO);
            }
        }
        Ok(buckets::draw(&mut *self.app.db().await?, draws, self.priority.patience()).await?)
    }
}

#[async_trait]
impl RateLimiter for SharedRateLimiter<'_> {
    async fn pass(&self, limits: &[Limit]) -> Result<(), Fault> {
        let held_back =
            |retry_after| Fault::new(FaultClass::Throttled { retry_after }, "Waiting for the provider's request limit");
        let mut draws: Vec<Draw> = limits.iter().map(|limit| self.draw_on(limit, self.priority.share())).collect();
        if matches!(self.priority, Priority::Background(_)) {
            // The provider's bucket is shared with tools whose requests Muster does not see.
            let halved = |it: &Draw| Draw {
                key: format!("{}/background", it.key),
                cost: 2.0 * it.cost,
                credit: 2.0 * it.credit,
            };
            draws.extend(draws.iter().map(halved).collect::<Vec<_>>());
        }
        loop {
            let wait = self.draw(&draws).await.map_err(|error| {
                self.app.report("rate_limiter", &error);
                Fault::new(FaultClass::Transient, "Muster's database failed, so the request was not sent.")
            })?;
            let booked = wait <= self.priority.patience();
            if !booked && !matches!(self.priority, Priority::Background(until) if Instant::now() + wait < until) {
                self.app.counts.add(Counter::ProviderThrottles, &[("kind", self.kind), ("by", "muster")]);
                return Err(held_back(wait - self.priority.patience()));
            }
            if !wait.is_zero() {
                sleep(wait).await;
            }
            if booked {
                if self.send_by.is_some_and(|deadline| Instant::now() > deadline) {
                    return Err(held_back(Duration::ZERO));
                }
                self.app.counts.add(Counter::ProviderCalls, &[("kind", self.kind)]);
                return Ok(());
            }
        }
    }

    async fn exhaust(&self, limit: Limit, pause: Duration) {
        self.app.counts.add(Counter::ProviderThrottles, &[("kind", self.kind), ("by", "provider")]);
        self.app.spare_tokens.lock().clear();
        let Draw { key, credit, .. } = self.draw_on(&limit, 1.0);
        // Best effort: if this write fails, the provider throttles the other workers itself.
        let exhaust =
            async { Ok(buckets::exhaust(&mut *self.app.db().await?, &key, credit + pause.as_secs_f64()).await?) };
        if let Err(error) = exhaust.await {
            self.app.report("rate_limiter", &error);
        }
    }
}
