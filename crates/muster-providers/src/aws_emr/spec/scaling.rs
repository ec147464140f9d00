//! The policies by which EMR sizes or ends a cluster by itself.

use muster_core::model::MAX_GROUP_NODES;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Market;
use crate::choices;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoTermination {
    /// After how many idle seconds.
    #[schemars(range(min = 60, max = 604_800), extend("default" = AutoTermination::DEFAULT_SECONDS))]
    pub idle_timeout: Option<i64>,
}

impl AutoTermination {
    const DEFAULT_SECONDS: i64 = 3600;

    pub fn seconds(&self) -> i64 {
        self.idle_timeout.unwrap_or(Self::DEFAULT_SECONDS)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ManagedScaling {
    /// The bounds for core and task nodes together.
    pub compute_limits: ComputeLimits,
    /// `ADVANCED` uses `utilization_performance_index`. It needs release 7.0 or later.
    pub scaling_strategy: Option<ScalingStrategy>,
    /// 1, 25, 50, 75 or 100: from saving the most money to finishing soonest.
    #[schemars(range(min = 1, max = 100))]
    pub utilization_performance_index: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComputeLimits {
    /// What the limits count: `InstanceFleetUnits` for fleets, one of the others for groups.
    pub unit_type: CapacityUnit,
    /// The smallest the cluster gets.
    #[schemars(range(min = 1))]
    pub minimum_capacity_units: i32,
    /// The largest the cluster gets.
    #[schemars(range(min = 1))]
    pub maximum_capacity_units: i32,
    /// Growth past this is spot capacity.
    #[schemars(range(min = 0))]
    pub maximum_on_demand_capacity_units: Option<i32>,
    /// Growth past this goes to task nodes.
    #[schemars(range(min = 1))]
    pub maximum_core_capacity_units: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(extend("x-computed" = ["Status"]))]
pub struct AutoscalingPolicy {
    /// The bounds that no rule crosses.
    pub constraints: Constraints,
    /// When to grow and when to shrink.
    #[schemars(extend("x-key" = "Name"))]
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Constraints {
    /// The fewest nodes.
    #[schemars(range(min = 0, max = MAX_GROUP_NODES))]
    pub min_capacity: i32,
    /// The most nodes.
    #[schemars(range(min = 0, max = MAX_GROUP_NODES))]
    pub max_capacity: i32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Rule {
    /// Unique within the policy.
    pub name: String,
    /// What the rule is for.
    pub description: Option<String>,
    /// What it does.
    pub action: RuleAction,
    /// When it does it.
    pub trigger: Trigger,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RuleAction {
    /// Passed on to EMR, which buys new nodes as it bought the rest of the group.
    pub market: Option<Market>,
    /// The change in size.
    pub simple_scaling_policy_configuration: Adjustment,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Adjustment {
    /// Whether `ScalingAdjustment` is a step, a percentage or the new size.
    pub adjustment_type: Option<AdjustmentType>,
    /// By or to how much. A negative step shrinks.
    pub scaling_adjustment: i32,
    /// Seconds to wait before the next change.
    #[schemars(range(min = 0))]
    pub cool_down: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Trigger {
    /// The alarm that EMR creates for the rule.
    pub cloud_watch_alarm_definition: Alarm,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Alarm {
    /// The metric to watch, such as `YARNMemoryAvailablePercentage`.
    pub metric_name: String,
    /// Where CloudWatch keeps it. EMR's own namespace unless set.
    pub namespace: Option<String>,
    /// Filters the metric. `${emr.clusterId}` stands for this cluster.
    #[serde(default)]
    #[schemars(extend("x-key" = "Key"))]
    pub dimensions: Vec<Dimension>,
    /// How the points of one period are combined.
    pub statistic: Option<Statistic>,
    /// The length of a period, in seconds.
    #[schemars(range(min = 1))]
    pub period: i32,
    /// For how many periods in a row the comparison must hold.
    #[schemars(range(min = 1))]
    pub evaluation_periods: Option<i32>,
    /// How the metric compares with the threshold when the alarm goes off.
    pub comparison_operator: Comparison,
    /// The value to compare with.
    #[schemars(range(min = 0))]
    pub threshold: f64,
    /// The metric's unit, such as `PERCENT` or `COUNT`.
    pub unit: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Dimension {
    /// Its name, such as `JobFlowId`.
    pub key: Option<String>,
    /// The value to match.
    pub value: Option<String>,
}

choices! { pub enum ScalingStrategy { Default = "DEFAULT", Advanced = "ADVANCED" } }
choices! { pub enum CapacityUnit { Instances = "Instances", Vcpu = "VCPU", FleetUnits = "InstanceFleetUnits" } }
choices! {
    pub enum AdjustmentType {
        Change = "CHANGE_IN_CAPACITY", PercentChange = "PERCENT_CHANGE_IN_CAPACITY", Exact = "EXACT_CAPACITY",
    }
}
choices! {
    pub enum Statistic {
        Average = "AVERAGE", Sum = "SUM", Minimum = "MINIMUM", Maximum = "MAXIMUM", SampleCount = "SAMPLE_COUNT",
    }
}
choices! {
    pub enum Comparison {
        Above = "GREATER_THAN", AtLeast = "GREATER_THAN_OR_EQUAL", Below = "LESS_THAN", AtMost = "LESS_THAN_OR_EQUAL",
    }
}
