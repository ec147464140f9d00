//! Steering is all that Muster does to a cluster unasked, by its metrics and the clock. This is what users see of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HumanDuration, Schedule, Timestamp};

/// The sizes that the autoscaler and schedules have given, by group. They are kept apart from the document.
pub type SetSizes = BTreeMap<String, SetSize>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SetSize {
    pub size: u32,
    /// What the document said at the time. A scheduled size gives way when that changes.
    pub written: u32,
}

/// Where a cluster's autoscaling, schedules and lifetime stand.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scaling {
    pub groups: Vec<AutoscaledGroup>,
    pub schedules: Vec<ScheduleOutlook>,
    /// `null` without `lifetime.idle`.
    pub idle: Option<Idleness>,
    /// How each of `lifetime.when` stands.
    pub conditions: Vec<String>,
    /// Until then, an extension keeps `lifetime.idle` and `lifetime.when` from ending the cluster.
    pub extended_until: Option<Timestamp>,
    /// Why metrics could not be collected when that was last tried.
    pub metrics_error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AutoscaledGroup {
    pub group: String,
    /// The bounds in force, which a rule or a schedule may have moved.
    pub min: u32,
    pub max: u32,
    /// A `scale` with `hold` pauses the autoscaler until then.
    pub held_until: Option<Timestamp>,
    /// What the autoscaler makes of the present.
    pub status: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleOutlook {
    #[serde(flatten)]
    pub schedule: Schedule,
    /// Its next three due times.
    pub next_runs: Vec<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Idleness {
    pub limit: HumanDuration,
    /// `null` while the cluster has work, or its metrics are missing or old.
    pub since: Option<Timestamp>,
    /// When it is terminated if it stays idle.
    pub ends_at: Option<Timestamp>,
    pub status: String,
}

impl Scaling {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.schedules.is_empty() && self.idle.is_none() && self.conditions.is_empty()
    }
}
