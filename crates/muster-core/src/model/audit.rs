//! The record of who changed what, signed in, or was refused.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Format, Paging, Timestamp};
use crate::word_enum;

word_enum! {
    /// `requested` waits for approval, and `rejected` is a maintainer's no to that. `refused` is Muster's own no.
    pub enum AuditOutcome { Done, Refused, Requested, Rejected }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct AuditEntry {
    pub id: i64,
    pub created_at: Timestamp,
    /// A user's name, `muster`, or `unknown`.
    pub actor: String,
    /// Noun, then verb: `cluster.scale`. A refusal to show a page is `page.view`, or after a form `page.submit`.
    pub action: String,
    pub outcome: AuditOutcome,
    pub team: Option<String>,
    /// The name of what was changed. For a refusal in the API, the path, with the name in `detail`.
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
    /// A date in UTC, or a time.
    pub from: Option<String>,
    /// A date in UTC, which is included, or a time, which is not.
    pub to: Option<String>,
    /// `csv` gives every entry that matches, and takes no `limit`.
    pub format: Option<Format>,
    #[serde(flatten)]
    pub paging: Paging,
}
