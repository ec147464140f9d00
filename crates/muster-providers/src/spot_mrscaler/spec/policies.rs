//! What Spot does by itself: scaling policies, schedules and termination policies.

use muster_core::model::{Tags, annotations::unconfirmed};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::choices;

choices! { pub enum Operator { Gt = "gt", Gte = "gte", Lt = "lt", Lte = "lte" } }
choices! {
    pub enum Statistic { Average = "average", Sum = "sum", SampleCount = "sampleCount", Maximum = "maximum", Minimum = "minimum" }
}
choices! {
    pub enum ActionType {
        Adjustment = "adjustment", Percentage = "percentageAdjustment", UpdateCapacity = "updateCapacity",
        SetMinTarget = "setMinTarget", SetMaxTarget = "setMaxTarget",
    }
}
choices! { pub enum TaskType { SetCapacity = "setCapacity" } }
choices! { pub enum ScheduledGroup { Task = "task" } }

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScalingPolicy {
    /// What the console calls the policy.
    pub policy_name: String,
    /// The CloudWatch namespace of the metric.
    #[schemars(extend("examples" = ["AWS/ElasticMapReduce"]))]
    pub namespace: String,
    /// The metric to watch.
    #[schemars(extend("examples" = ["AppsPending"]))]
    pub metric_name: String,
    /// Filters the metric, by name and value.
    #[serde(default)]
    pub dimensions: Tags,
    /// How the samples of a period become one number.
    pub statistic: Option<Statistic>,
    /// The metric's unit, such as `count`, `percent` or `bytes/second`. Leaving it out gets a warning.
    #[schemars(transform = metric_unit)]
    pub unit: Option<String>,
    /// How that number is compared with the threshold.
    pub operator: Option<Operator>,
    /// The value at which the policy acts.
    pub threshold: f64,
    /// The length of a period, in seconds.
    #[schemars(range(min = 1))]
    pub period: Option<u32>,
    /// For how many periods in a row the comparison must hold.
    #[schemars(range(min = 1))]
    pub evaluation_periods: Option<u32>,
    /// How many seconds the policy waits after it has acted.
    #[schemars(transform = unconfirmed)]
    pub cooldown: Option<u32>,
    /// What the policy does. `setMinTarget` is for growing, and `setMaxTarget` for shrinking.
    pub action_type: Option<ActionType>,
    /// By how much `adjustment` moves the size, or by how many percent `percentageAdjustment` does.
    #[schemars(transform = count)]
    pub adjustment: Option<String>,
    /// The size up to which `setMinTarget` raises the group.
    #[schemars(transform = count)]
    pub min_target_capacity: Option<String>,
    /// The size down to which `setMaxTarget` lowers the group.
    #[schemars(transform = count)]
    pub max_target_capacity: Option<String>,
    /// The size that `updateCapacity` sets.
    #[schemars(transform = count)]
    pub target: Option<String>,
    /// The minimum that `updateCapacity` sets.
    #[schemars(transform = count)]
    pub minimum: Option<String>,
    /// The maximum that `updateCapacity` sets.
    #[schemars(transform = count)]
    pub maximum: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScheduledTask {
    /// When, as a cron expression in UTC.
    #[schemars(extend("examples" = ["0 6 * * 1-5"]))]
    pub cron: String,
    /// What happens then.
    pub task_type: TaskType,
    /// The group that it happens to.
    pub instance_group_type: ScheduledGroup,
    /// When false, the entry is kept but does nothing.
    #[schemars(extend("default" = true))]
    pub is_enabled: Option<bool>,
    /// The size to set.
    #[schemars(transform = count)]
    pub desired_capacity: Option<String>,
    /// The minimum to set.
    #[schemars(transform = count)]
    pub min_capacity: Option<String>,
    /// The maximum to set.
    #[schemars(transform = count)]
    pub max_capacity: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TerminationPolicy {
    /// The comparisons that make up the condition.
    #[schemars(length(min = 1))]
    pub statements: Vec<Statement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    /// The CloudWatch namespace of the metric.
    #[schemars(extend("examples" = ["AWS/ElasticMapReduce"]))]
    pub namespace: String,
    /// The metric to watch.
    #[schemars(extend("examples" = ["AppsRunning"]))]
    pub metric_name: String,
    /// How the samples of a period become one number.
    pub statistic: Option<Statistic>,
    /// The metric's unit, such as `count` or `percent`.
    #[schemars(transform = metric_unit)]
    pub unit: Option<String>,
    /// How that number is compared with the threshold.
    pub operator: Option<Operator>,
    /// The value at which the statement holds.
    pub threshold: f64,
    /// The length of a period, in seconds.
    #[schemars(range(min = 1))]
    pub period: Option<u32>,
    /// For how many periods in a row the comparison must hold.
    #[schemars(range(min = 1))]
    pub evaluation_periods: Option<u32>,
}

impl ActionType {
    /// The fields of a policy that this action reads. The action needs at least one of them.
    pub fn reads(self) -> &'static [&'static str] {
        match self {
            Self::Adjustment | Self::Percentage => &["adjustment"],
            Self::UpdateCapacity => &["target", "minimum", "maximum"],
            Self::SetMinTarget => &["min_target_capacity"],
            Self::SetMaxTarget => &["max_target_capacity"],
        }
    }
}

/// The number in a field that holds its count as text.
pub fn number(text: &Option<String>) -> Option<u32> {
    text.as_ref()?.parse().ok()
}

fn count(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[0-9]{1,6}$".into());
    schema.insert("x-expected".into(), "a whole number such as 2".into());
}

fn metric_unit(schema: &mut Schema) {
    let units = "^((micro|milli)?seconds|((kilo|mega|giga|tera)?(bytes|bits)|count)(/second)?|percent|none)$";
    schema.insert("pattern".into(), units.into());
    schema.insert("x-expected".into(), "a CloudWatch unit in lower case, such as count or bytes/second".into());
}
