//! A change that waits for a second person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{JobType, Paging, Plan, Timestamp};
use crate::word_enum;

word_enum! {
    /// `withdrawn` means that the job was cancelled, or that the cluster changed or ended before a decision.
    pub enum ApprovalState { Pending, Approved, Rejected, Withdrawn }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The same as the id of the job that needs approval.
    pub id: Uuid,
    pub state: ApprovalState,
    #[serde(rename = "type")]
    pub job_type: JobType,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    pub team: String,
    pub requested_by: String,
    /// Why the change needed approval when it was requested.
    pub reason: String,
    /// The requested change. Its cost is updated with current prices until the request is decided.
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
    /// A comment for the requester.
    #[schemars(length(max = 1000))]
    pub comment: Option<String>,
}
