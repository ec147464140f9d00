//! Measurements of a cluster's load, collected from its provider or pushed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HumanDuration, Paging, Timestamp, annotations::metric_name};

pub const NODES_BUSY: &str = "nodes_busy";
pub const NODES_PENDING: &str = "nodes_pending";
pub const NODES_ACTIVE: &str = "nodes_active";
pub const UTILIZATION: &str = "utilization_percent";
pub const TASKS_PENDING: &str = "tasks_pending";
pub const APPS_RUNNING: &str = "apps_running";
pub const APPS_PENDING: &str = "apps_pending";
pub const HDFS_USED: &str = "hdfs_used_percent";

/// The names under which every kind's metrics are collected.
pub const COMMON_METRICS: [&str; 8] =
    [NODES_BUSY, NODES_PENDING, NODES_ACTIVE, UTILIZATION, TASKS_PENDING, APPS_RUNNING, APPS_PENDING, HDFS_USED];

/// One measurement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    #[schemars(transform = metric_name, extend("examples" = ["queue_depth"]))]
    pub name: String,
    #[schemars(range(min = -1e15, max = 1e15))]
    pub value: f64,
    /// When the value was measured, such as 2026-01-31T08:00:00Z. Defaults to now. A sample replaces an earlier one
    /// with the same name and time.
    pub at: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct MetricPush {
    #[schemars(length(min = 1, max = 10_000))]
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct MetricQuery {
    /// Only this metric.
    #[schemars(transform = metric_name)]
    pub name: Option<String>,
    /// How far to go back: from now, or from the end of a cluster that has ended.
    #[schemars(extend("default" = "24h"))]
    pub since: Option<HumanDuration>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// One metric's samples, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MetricSeries {
    pub name: String,
    /// Set if there were more than 1,500 samples. Each value is then the average over this many seconds.
    pub step_seconds: Option<u32>,
    pub samples: Vec<MetricValue>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct MetricValue {
    pub at: Timestamp,
    pub value: f64,
}
