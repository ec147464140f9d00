//! A change that waits for a second person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{JobType, Paging, Plan, Timestamp};
use crate::word_enum;

word_enum! {
    /// `withdrawn`: its job was cancelled, or the cluster was changed or ended meanwhile.
    pub enum ApprovalState { Pending, Approved, Rejected, Withdrawn }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The same as its job's.
    pub id: Uuid,
    pub state: ApprovalState,
    #[serde(rename = "type")]
    pub job_type: JobType,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    pub team: String,
    pub requested_by: String,
    /// Why it needed approval when it was asked for.
    pub reason: String,
    /// Its cost follows the prices until the request is decided.
    pub plan: Plan,
    pub decided_by: Option<String>,
    pub comment: Option<String>,
    pub created_at: Timestamp,
    pub decided_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ApprovalFilter {
    pub state: Option<ApprovalState>,
    pub team: Option<String>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Decision {
    /// For the requester.
    #[schemars(length(max = 1000))]
    pub comment: Option<String>,
}
