//! How long a cluster has been idle. Only samples count as evidence: time without samples is not idle time.

use serde::{Deserialize, Serialize};

use super::{Metrics, Seconds};
use crate::model::{APPS_PENDING, APPS_RUNNING};

/// The latest unbroken run of samples that show no application. It is stored, because it can be days long.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Quiet {
    pub since: Seconds,
    pub until: Seconds,
}

impl Quiet {
    pub fn starting(now: Seconds) -> Self {
        Self { since: now, until: now }
    }

    /// Updates the run with new samples. The error says why the cluster does not count as idle now.
    pub fn follow(&mut self, metrics: &Metrics, fresh_for: Seconds, now: Seconds) -> Result<(), String> {
        let running = metrics.of(APPS_RUNNING);
        for point in running {
            if point.at - self.until > fresh_for {
                self.since = point.at;
            }
            self.until = self.until.max(point.at);
        }
        let busy = running.iter().chain(metrics.of(APPS_PENDING)).filter(|point| point.value > 0.0);
        if let Some(busy_at) = busy.map(|point| point.at).reduce(f64::max) {
            let next = running.iter().find(|point| point.at > busy_at);
            self.since = self.since.max(next.map_or(busy_at, |next| next.at));
            if next.is_none() && now - busy_at <= fresh_for {
                return Err("An application is running or waiting.".into());
            }
        }
        match metrics.latest(APPS_RUNNING, now - fresh_for) {
            Some(_) => Ok(()),
            None => Err(format!("There is no fresh sample of `{APPS_RUNNING}`, so it does not count as idle.")),
        }
    }
}
