//! A job: one goal for one cluster, pursued by workers until it is met.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Fault, Paging, Timestamp};
use crate::word_enum;

word_enum! {
    /// `cleanup` is Muster's own: it settles calls whose outcome was unknown, and ends what arrived too late.
    /// `retag` tells the provider of a new owner. `step` follows one step. `run` is the whole life of a cluster with
    /// `lifetime.after_steps`, or whose spec ends it after its steps: other jobs create it, run steps and terminate it.
    /// `autoscale` is a resize
    /// that the autoscaler or a schedule asks for, and changes nothing else.
    pub enum JobType {
        Create, Adopt, Update, Replace, Scale, Revert, Stop, Start, Terminate, Forget, Refresh, Cleanup, Retag,
        Step, Run, Autoscale,
    }
}

word_enum! {
    pub enum JobState { Queued, Running, Waiting, AwaitingApproval, Succeeded, Failed, Cancelled }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Job {
    pub id: Uuid,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub job_type: JobType,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    /// The revision that the job works towards.
    pub revision: i32,
    /// What the job was asked to do, or why, such as `core to 5`.
    pub summary: Option<String>,
    pub state: JobState,
    pub progress: Option<String>,
    /// 1, and one more for each call that failed. Waiting, throttling and bad credentials cost none.
    pub attempts: i32,
    /// Why the job failed or was cancelled, or what it is waiting out.
    #[sqlx(json(nullable))]
    pub error: Option<JobError>,
    /// The newer job that took over from this one.
    pub superseded_by: Option<Uuid>,
    /// The `run` that it does a part of.
    pub part_of: Option<Uuid>,
    /// A user's name, or `muster`.
    pub requested_by: String,
    pub simulated: bool,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobError {
    pub code: String,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct JobFilter {
    /// A cluster's id or name.
    pub cluster: Option<String>,
    /// Settles a `cluster` whose name two of your teams use.
    pub team: Option<String>,
    pub state: Option<JobState>,
    #[serde(rename = "type")]
    pub job_type: Option<JobType>,
    #[serde(flatten)]
    pub paging: Paging,
}

impl JobType {
    /// Whether it leaves what a user last asked for standing.
    pub fn is_upkeep(self) -> bool {
        matches!(self, Self::Refresh | Self::Cleanup | Self::Retag | Self::Autoscale)
    }

    /// Whether it is how a new cluster is asked for.
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Run)
    }

    /// Whether the job brings a cluster in line with its document.
    pub fn applies_document(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Replace | Self::Scale | Self::Revert)
    }
}

impl JobState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl Job {
    /// Whether it is a step that Muster stopped following before the provider told how it ended.
    pub fn has_unknown_outcome(&self) -> bool {
        self.job_type == JobType::Step && self.error.as_ref().is_some_and(JobError::leaves_outcome_unknown)
    }
}

impl JobError {
    pub(super) fn leaves_outcome_unknown(&self) -> bool {
        ["forgotten", "outcome_unknown"].contains(&self.code.as_str())
    }

    /// The code of what somebody has cancelled.
    pub const CANCELLED: &str = "cancelled";

    pub fn cancelled_by(user: &str) -> Self {
        Self::new(Self::CANCELLED, format!("Cancelled by {user}."), None)
    }

    pub fn new(code: &str, message: impl Into<String>, hint: Option<&str>) -> Self {
        Self { code: code.into(), message: message.into(), hint: hint.map(Into::into) }
    }
}

impl From<&Fault> for JobError {
    fn from(fault: &Fault) -> Self {
        Self::new(fault.code(), &fault.message, fault.hint.as_deref())
    }
}
