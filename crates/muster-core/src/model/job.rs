//! A job: one goal for one cluster. Workers run the job until the goal is met.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{JobError, JobType, Paging, Timestamp};
use crate::word_enum;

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
    /// Starts at 1, and grows by 1 for each failed call. Waiting, throttling and bad credentials do not count.
    pub attempts: i32,
    /// Why the job failed or was cancelled, or the error after which it is waiting to retry.
    #[sqlx(json(nullable))]
    pub error: Option<JobError>,
    /// The newer job that took over from this one.
    pub superseded_by: Option<Uuid>,
    /// The `run` job that this job is a part of.
    pub part_of: Option<Uuid>,
    /// A user's name, or `muster`.
    pub requested_by: String,
    pub simulated: bool,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct JobFilter {
    /// A cluster's id or name.
    pub cluster: Option<String>,
    /// Only this team's jobs. With `cluster`, needed when two of your teams use that name.
    pub team: Option<String>,
    pub state: Option<JobState>,
    #[serde(rename = "type")]
    pub job_type: Option<JobType>,
    #[serde(flatten)]
    pub paging: Paging,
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
