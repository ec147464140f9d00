//! The record of who changed what, signed in, or was refused.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Format, Paging, Timestamp};
use crate::word_enum;

word_enum! {
    /// `requested`: waits for approval. `rejected`: a maintainer denied the approval. `refused`: Muster denied the
    /// request.
    pub enum AuditOutcome { Done, Refused, Requested, Rejected }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct AuditEntry {
    pub id: i64,
    pub created_at: Timestamp,
    /// A user's name, `muster`, or `unknown`.
    pub actor: String,
    /// A noun and a verb, such as `cluster.scale`. A refused page is `page.view`, and a refused form is `page.submit`.
    pub action: String,
    pub outcome: AuditOutcome,
    pub team: Option<String>,
    /// The name of what was changed. For a refused API request, this is the path, and the name is in `detail`.
    pub target: String,
    pub detail: Value,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct AuditFilter {
    /// Text to find in any column.
    pub q: Option<String>,
    pub actor: Option<String>,
    /// An action, or its noun: `cluster.scale`, `cluster`.
    pub action: Option<String>,
    pub team: Option<String>,
    pub outcome: Option<AuditOutcome>,
    /// The start of the range: a date in UTC, or a time.
    pub from: Option<String>,
    /// The end of the range: a date in UTC (inclusive), or a time (exclusive).
    pub to: Option<String>,
    /// `csv` returns all matching entries, and takes no `limit`.
    pub format: Option<Format>,
    #[serde(flatten)]
    pub paging: Paging,
}
