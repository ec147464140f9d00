//! What applying a document would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Document, Issue, word_enum};

word_enum! {
    pub enum Action { Create, Update, Replace, None }
}

word_enum! {
    pub enum Effect { InPlace, Replace }
}

/// What applying a document would do. Making a plan changes nothing and calls no provider.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub action: Action,
    pub cluster_id: Option<Uuid>,
    /// The revision this plan starts from. Send it as `If-Match` to apply exactly this plan.
    pub base_revision: Option<i32>,
    pub changes: Vec<Change>,
    pub hourly_cost: CostChange,
    pub warnings: Vec<Issue>,
    /// Team policies that the document breaks. Teams have no policies in this version.
    pub violations: Vec<Issue>,
    /// Whether the account is a simulation.
    pub simulated: bool,
    /// The document as Muster read it, with secrets redacted.
    pub document: Document,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub path: String,
    /// `null` when the field was not set.
    pub from: Value,
    /// `null` when the field is removed.
    pub to: Value,
    pub effect: Effect,
}

/// US dollars an hour. `null` is an unknown price, and this version knows no prices.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CostChange {
    pub from: Option<f64>,
    pub to: Option<f64>,
}

impl Change {
    /// `+`, `-` or `~`, as in a diff.
    pub fn sign(&self) -> char {
        match (&self.from, &self.to) {
            (Value::Null, _) => '+',
            (_, Value::Null) => '-',
            _ => '~',
        }
    }

    pub fn forces_replacement(&self) -> bool {
        self.effect == Effect::Replace
    }
}
