//! What users see of automation: everything that Muster does to a cluster by itself, based on metrics and the clock.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HumanDuration, Schedule, Timestamp};

/// The sizes that the autoscaler and schedules have set, by group. They are stored separately from the document.
pub type SetSizes = BTreeMap<String, SetSize>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SetSize {
    pub size: u32,
    /// The document's size when `size` was set. A scheduled size stops applying once the document has another size.
    pub written: u32,
}

/// The current status of a cluster's autoscaling, schedules and lifetime.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scaling {
    pub groups: Vec<AutoscaledGroup>,
    pub schedules: Vec<ScheduleOutlook>,
    /// `null` without `lifetime.idle`.
    pub idle: Option<Idleness>,
    /// The status of each condition in `lifetime.when`.
    pub conditions: Vec<String>,
    /// Until this time, an extension keeps `lifetime.idle` and `lifetime.when` from terminating the cluster.
    pub extended_until: Option<Timestamp>,
    /// Why the last attempt to collect metrics failed.
    pub metrics_error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AutoscaledGroup {
    pub group: String,
    /// `min` and `max` are the current bounds, which a rule or a schedule may have changed.
    pub min: u32,
    pub max: u32,
    /// The autoscaler is paused until this time, because of a `scale` request with `hold`.
    pub held_until: Option<Timestamp>,
    /// The autoscaler's explanation of its current decision.
    pub status: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleOutlook {
    #[serde(flatten)]
    pub schedule: Schedule,
    /// The next three times at which the schedule is due.
    pub next_runs: Vec<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Idleness {
    pub limit: HumanDuration,
    /// When the cluster became idle. `null` while it has work, or while its metrics are missing or old.
    pub since: Option<Timestamp>,
    /// When the cluster will be terminated if it stays idle.
    pub ends_at: Option<Timestamp>,
    pub status: String,
}

impl Scaling {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.schedules.is_empty() && self.idle.is_none() && self.conditions.is_empty()
    }
}
