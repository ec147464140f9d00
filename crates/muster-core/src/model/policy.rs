//! What a team may run, and how much of that it uses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{HumanDuration, annotations::basic};
use crate::word_enum;

/// The share of a budget at which a team is warned.
const WARNING_SHARE: f64 = 0.8;

/// A team's limits and rules. A limit that is not set does not apply. Amounts are US dollars, as Muster estimates them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    /// The most nodes in all of the team's clusters together. An autoscaled group counts at its maximum.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = basic)]
    pub max_nodes: Option<u32>,
    /// How many of the team's live clusters one person may own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = basic)]
    pub max_clusters_per_user: Option<u32>,
    /// The highest hourly cost of all of the team's clusters together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1e9), transform = basic)]
    pub max_hourly_cost: Option<f64>,
    /// The budget for a calendar month in UTC. The team is warned at 80%. From 100%, no cluster can be added or grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1e12), transform = basic)]
    pub monthly_budget: Option<f64>,
    /// Clusters that are created from now on are terminated at this age.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = basic)]
    pub max_age: Option<HumanDuration>,
    /// A change that raises a cluster's hourly cost above this needs approval by a maintainer other than the requester.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1e9), transform = basic)]
    pub approval_above_hourly_cost: Option<f64>,
    /// Members may only launch templates, and stay within their bounds. Maintainers may still write documents.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = basic, extend("default" = false))]
    pub templates_only: Option<bool>,
    /// Rules on the fields of cluster documents.
    #[schemars(length(max = 200), transform = basic)]
    #[schemars(extend("examples" = [[{"path": "labels.cost_centre", "required": true}]]))]
    pub rules: Vec<Rule>,
}

/// A constraint on one field: `fixed`, `forbidden`, `required`, `one_of`, `none_of`, `pattern`, or `min` and `max`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The field, such as `spec.task_instance_groups[*].instance_type` or `labels["cost.centre"]`. `[*]` is every item.
    #[schemars(length(max = 500))]
    pub path: String,
    /// Limits the rule to one kind. Otherwise the rule applies to every kind that has the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Added to the error message, to say why or whom to ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub message: Option<String>,
    /// The only value that the field may have. It is filled in if a document does not set the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Value>,
    /// The field must not be set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forbidden: Option<bool>,
    /// The field must be set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub one_of: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub none_of: Option<Vec<Value>>,
    /// A regular expression that the whole value must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000))]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "without_needless_fraction")]
    #[schemars(with = "Option<f64>")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "without_needless_fraction")]
    #[schemars(with = "Option<f64>")]
    pub max: Option<f64>,
    /// The value to fill in if a new document does not set the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

word_enum! {
    /// `warning` from 80% of the budget, and `exceeded` from 100%.
    pub enum BudgetState { Within, Warning, Exceeded }
}

/// What counts against a team's limits right now.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TeamUsage {
    pub clusters: usize,
    pub nodes: u64,
    /// The hourly cost of the nodes that have a price.
    pub hourly_cost: f64,
    pub unpriced_nodes: u64,
    pub spent_this_month: f64,
    /// `null` without a budget.
    pub budget_state: Option<BudgetState>,
}

impl Policy {
    /// Whether the policy has a quota or a budget across the team's clusters.
    pub fn has_limits(&self) -> bool {
        self.max_nodes.is_some() || self.max_clusters_per_user.is_some() || self.limits_cost()
    }

    pub(crate) fn limits_cost(&self) -> bool {
        self.max_hourly_cost.is_some() || self.monthly_budget.is_some()
    }
}

impl BudgetState {
    pub fn of(spent: f64, budget: f64) -> Self {
        match spent {
            _ if spent >= budget => Self::Exceeded,
            _ if spent >= super::rounded(budget * WARNING_SHARE) => Self::Warning,
            _ => Self::Within,
        }
    }
}

fn without_needless_fraction<S: serde::Serializer>(number: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *number {
        Some(whole) if whole.fract() == 0.0 && whole.abs() < 1e15 => serializer.serialize_i64(whole as i64),
        other => other.serialize(serializer),
    }
}
