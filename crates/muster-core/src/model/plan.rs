//! What applying a document would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Document, Issue, counted, dollars};
use crate::word_enum;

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
    /// How the cluster would be replaced. Only for the action `replace`.
    pub replacement: Option<Replacement>,
    /// Why applying the plan would be refused now, for example because the cluster is protected or stopped.
    pub obstacle: Option<String>,
    pub hourly_cost: CostChange,
    pub warnings: Vec<Issue>,
    /// Violations of the team's policy. If there are any, applying the plan fails with 403.
    pub violations: Vec<Issue>,
    /// Why the change would wait for a maintainer's approval, if it would.
    pub approval: Option<String>,
    /// Whether the account is a simulation.
    pub simulated: bool,
    /// The document as Muster read it, with secrets redacted.
    pub document: Document,
    /// With `?seal=true`, if the document has secrets: a copy that includes them, encrypted with this installation's
    /// key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}

/// How a cluster would be replaced. The plan's warnings say what is lost with the old cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replacement {
    /// The paths of the changes that cannot be made to a running cluster.
    pub forced_by: Vec<String>,
    /// Whether the new cluster runs before the old one ends. If so, a failure leaves the old one untouched.
    pub new_before_old: bool,
    /// What happens, in order.
    pub order: Vec<String>,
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

/// US dollars an hour: an estimate for machines and disks, with the account's discount. `null` is an unknown price.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CostChange {
    pub from: Option<f64>,
    pub to: Option<f64>,
    /// Set where an autoscaler's maximum or a fallback would cost more than `to`.
    pub at_most: Option<f64>,
}

impl CostChange {
    /// Whether the rise is large enough to suggest a typo: the cost doubles and rises by $10 an hour, or rises by $50.
    pub fn is_large_rise(&self) -> bool {
        self.from.zip(self.to).is_some_and(|(from, to)| to - from >= from.clamp(10.0, 50.0))
    }
}

impl Plan {
    /// A message that says how many steps a new cluster runs, and whether it is terminated afterwards.
    pub fn fate_of_steps(&self) -> Option<String> {
        let steps =
            Some(self.document.steps.len() as u64).filter(|count| *count > 0 && self.action == Action::Create)?;
        let then = match self.document.is_transient() {
            true => "It is then terminated, whatever the result.",
            false => "It then keeps running.",
        };
        Some(format!("Once it is ready, the cluster runs {}. {then}", counted(steps, "step")))
    }

    /// The label of the apply button. `to_create` is the label for a new cluster.
    pub fn verb<'a>(&self, to_create: &'a str) -> &'a str {
        if self.action == Action::Create { to_create } else { "Apply changes" }
    }

    /// A plan for a new cluster, with no changes, cost or issues filled in yet.
    pub fn to_create(document: Document, simulated: bool) -> Self {
        Self {
            action: Action::Create,
            cluster_id: None,
            base_revision: None,
            changes: Vec::new(),
            replacement: None,
            obstacle: None,
            hourly_cost: CostChange::default(),
            warnings: Vec::new(),
            violations: Vec::new(),
            approval: None,
            simulated,
            document,
            sealed: None,
        }
    }
}

impl Action {
    /// The action needed to make these changes to a live cluster.
    pub fn of(changes: &[Change]) -> Self {
        match changes {
            [] => Self::None,
            _ if changes.iter().any(Change::forces_replacement) => Self::Replace,
            _ => Self::Update,
        }
    }
}

impl std::fmt::Display for CostChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(to) = self.to else { return f.write_str("unknown") };
        if let Some(from) = self.from.filter(|from| *from != to && *from != 0.0) {
            write!(f, "{} → ", dollars(from))?;
        }
        write!(f, "{} an hour", dollars(to))?;
        self.at_most.iter().try_for_each(|most| write!(f, ", at most {}", dollars(most)))
    }
}

/// The first few paths, for a line of the timeline.
pub fn paths_of(changes: &[Change]) -> String {
    const SHOWN: usize = 3;
    let shown = changes.iter().take(SHOWN).map(|change| &*change.path).collect::<Vec<_>>().join(", ");
    match changes.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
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
