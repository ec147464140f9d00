//! Muster's own autoscaler, as a document sets it up.

use std::{fmt, time::Duration};

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use super::{HumanDuration, MAX_GROUP_NODES, annotations::metric_name};
use crate::word_enum;

/// What `scaled_by` says of a group with an entry in `autoscaling`.
pub const OWN_AUTOSCALER: &str = "Muster's autoscaler";

/// How one group is sized. Without `rules`, it follows the cluster's demand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Autoscaling {
    /// The name of one of the cluster's `groups`. Its count in `spec` is then only the size that it starts with.
    pub group: String,
    /// The smallest size. For a fleet, sizes are capacity units.
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub min: u32,
    /// The largest size.
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub max: u32,
    /// With rules, the least time between two resizes: 5m unless set. Without, how long nodes must have been spare
    /// before they go: as long as a node takes to start, unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = may_be_zero)]
    pub cooldown: Option<HumanDuration>,
    /// Of those that hold at once, the one that gives the largest size acts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub rules: Vec<ScalingRule>,
}

/// Changes a group's size or bounds when a metric passes a threshold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScalingRule {
    #[serde(flatten)]
    pub condition: Condition,
    /// What happens then.
    pub action: ScalingAction,
}

/// A statement about a metric's newest samples. It never holds while any of its periods has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    /// One that Muster collects, or one that you push.
    #[schemars(transform = metric_name)]
    pub metric: String,
    /// What is made of the samples of each period.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "average"))]
    pub statistic: Option<Statistic>,
    /// How that compares with `threshold`.
    pub operator: Operator,
    /// In the metric's own unit.
    pub threshold: f64,
    /// The length of a period.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "1m"))]
    pub period: Option<HumanDuration>,
    /// In how many periods in a row it has to be so.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100), extend("default" = 1))]
    pub periods: Option<u32>,
}

word_enum! {
    pub enum Statistic { Average, Sum, Minimum, Maximum, SampleCount }
}

word_enum! {
    pub enum Operator { Gt, Gte, Lt, Lte }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScalingAction {
    #[serde(rename = "type")]
    pub action_type: ScalingActionType,
    /// Nodes, or for `percent` a part of the present size. Below zero, `adjust` and `percent` shrink.
    #[schemars(range(min = -10_000, max = 10_000))]
    pub value: i32,
}

word_enum! {
    /// `adjust` adds nodes, `percent` adds a part of the size, and `set` names the size. `set_min` and `set_max` move a bound.
    pub enum ScalingActionType { Adjust, Percent, Set, SetMin, SetMax }
}

/// How quickly a kind's clusters change, and how Muster hears of their load.
#[derive(Debug, Clone, Copy)]
pub struct MetricCadence {
    /// About how long a new node takes to be of use.
    pub node_start: Duration,
    /// A sample of demand that is older than this says nothing about the present.
    pub fresh_for: Duration,
    pub source: MetricSource,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MetricSource {
    /// Metrics have to be pushed.
    None,
    /// They come with each look at the cluster.
    WithCluster,
    /// They are asked for at another service, which has a sample this often.
    Apart(Duration),
}

impl MetricCadence {
    /// In seconds.
    pub const fn new(node_start: u64, fresh_for: u64, source: MetricSource) -> Self {
        Self { node_start: Duration::from_secs(node_start), fresh_for: Duration::from_secs(fresh_for), source }
    }
}

impl Condition {
    pub fn period(&self) -> HumanDuration {
        self.period.unwrap_or(HumanDuration(Duration::from_secs(60)))
    }

    pub fn periods(&self) -> u32 {
        self.periods.unwrap_or(1)
    }

    pub fn statistic(&self) -> Statistic {
        self.statistic.unwrap_or(Statistic::Average)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statistic = self.statistic().to_string().replace('_', " ");
        write!(f, "the {statistic} of `{}` is {} {} for ", self.metric, self.operator.in_words(), self.threshold)?;
        match self.periods() {
            1 => write!(f, "{}", self.period()),
            periods => write!(f, "{periods} periods of {}", self.period()),
        }
    }
}

impl Operator {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Gt => "above",
            Self::Gte => "at least",
            Self::Lt => "below",
            Self::Lte => "at most",
        }
    }
}

impl fmt::Display for ScalingAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, verb) = (self.value.unsigned_abs(), if self.value < 0 { "remove" } else { "add" });
        match self.action_type {
            ScalingActionType::Adjust => write!(f, "{verb} {value}"),
            ScalingActionType::Percent => write!(f, "{verb} {value}%"),
            ScalingActionType::Set => write!(f, "set the size to {value}"),
            ScalingActionType::SetMin => write!(f, "set the minimum to {value}"),
            ScalingActionType::SetMax => write!(f, "set the maximum to {value}"),
        }
    }
}

fn may_be_zero(schema: &mut Schema) {
    schema.insert("pattern".into(), format!("^(0|[1-9][0-9]{{0,5}})[smhd]$|{}", super::duration::SEVERAL_UNITS).into());
}
