//! The record of who changed what, signed in, or was refused.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Format, Paging, Timestamp, word_enum};

word_enum! {
    pub enum AuditOutcome { Done, Refused }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct AuditEntry {
    pub id: i64,
    pub created_at: Timestamp,
    /// A user's name, `muster`, or `unknown`.
    pub actor: String,
    /// Noun, then verb: `cluster.scale`. A refusal on a page is `page.view` or `page.submit`.
    pub action: String,
    pub outcome: AuditOutcome,
    pub team: Option<String>,
    /// The name of what was changed. For a refusal, the path that was asked for.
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
    /// A date or a time.
    pub from: Option<String>,
    /// A date, which is included, or a time, which is not.
    pub to: Option<String>,
    /// `csv` gives every entry that matches, and takes no `limit`.
    pub format: Option<Format>,
    #[serde(flatten)]
    pub paging: Paging,
}
