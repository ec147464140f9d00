//! The record of what happened to clusters and teams.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{EventType, Paging, Timestamp};
use crate::word_enum;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Event {
    /// Rises in the order in which events became visible, so it is safe as a cursor.
    pub id: i64,
    /// The type of event, such as `cluster.running`, `job.failed`, `call.sent` or `call.unknown`.
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub event_type: String,
    pub message: String,
    /// `null` for an event about the whole team, such as `budget.warning`.
    pub cluster_id: Option<Uuid>,
    pub cluster_name: Option<String>,
    pub team: String,
    #[serde(skip)]
    pub team_id: Uuid,
    pub job_id: Option<Uuid>,
    /// A user's name, or `muster`.
    pub actor: String,
    pub created_at: Timestamp,
}

impl Event {
    /// `None` for a type that a newer server has added.
    pub fn known_type(&self) -> Option<EventType> {
        self.event_type.parse().ok()
    }

    /// Whether `other` happened together with this event, and says the same in more words.
    fn is_said_by(&self, other: &Self) -> bool {
        use EventType as Type;
        let fuller: &[Type] = match self.known_type() {
            Some(
                Type::ClusterPending
                | Type::ClusterUpdating
                | Type::ClusterTerminating
                | Type::ClusterStopping
                | Type::ClusterStarting,
            ) => &[Type::JobQueued],
            Some(Type::JobQueued) => {
                &[Type::ClusterRevised, Type::ClusterExpired, Type::ScalingDecided, Type::ScheduleDue]
            }
            Some(Type::ClusterRunning | Type::ClusterStopped) => &[Type::JobSucceeded],
            Some(Type::JobSucceeded)
                if other.job_id == self.job_id && other.known_type() == Some(Type::StepSucceeded) =>
            {
                return true;
            }
            Some(Type::JobSucceeded) => &[Type::ClusterTerminated, Type::ClusterForgotten],
            Some(Type::RunSucceeded) => &[Type::JobSucceeded],
            Some(Type::RunFailed) => &[Type::JobFailed],
            Some(Type::RunCancelled) => &[Type::JobCancelled],
            Some(Type::ClusterFailed) => &[Type::JobFailed],
            _ => &[],
        };
        (self.created_at - other.created_at).abs() <= chrono::TimeDelta::seconds(1)
            && fuller.iter().any(|fuller| fuller.name() == other.event_type)
    }

    /// One cluster's events for people to read: each thing once.
    pub fn without_repeats(events: &[Self]) -> Vec<Self> {
        events.iter().filter(|event| !events.iter().any(|other| event.is_said_by(other))).cloned().collect()
    }
}

word_enum! {
    pub enum EventOrder { Newest, Oldest }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct EventFilter {
    /// A cluster's id or name.
    pub cluster: Option<String>,
    /// The team of `cluster`. Needed when two of your teams use that name.
    pub team: Option<String>,
    #[serde(flatten)]
    pub window: EventWindow,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct EventWindow {
    /// Which events come first in a list. The default is `newest`. A stream always sends the oldest first.
    pub order: Option<EventOrder>,
    #[serde(flatten)]
    pub paging: Paging,
}
