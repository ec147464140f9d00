//! Scaling policies. They are stored and returned, but resize nothing: tests do that through the control API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AutoScalingPolicy {
    pub constraints: Constraints,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Constraints {
    pub min_capacity: u32,
    pub max_capacity: u32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Rule {
    name: String,
    description: Option<String>,
    action: Value,
    trigger: Trigger,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Trigger {
    cloud_watch_alarm_definition: Alarm,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Alarm {
    #[serde(default)]
    dimensions: Vec<Dimension>,
    #[serde(flatten)]
    condition: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Dimension {
    key: String,
    value: String,
}

impl Rule {
    /// Makes the rule's alarm watch this cluster, as EMR does whether or not it was asked to.
    pub fn aim_at(&mut self, cluster_id: &str) {
        let dimensions = &mut self.trigger.cloud_watch_alarm_definition.dimensions;
        for dimension in dimensions.iter_mut() {
            dimension.value = dimension.value.replace("${emr.clusterId}", cluster_id);
        }
        if !dimensions.iter().any(|dimension| dimension.key == "JobFlowId") {
            dimensions.push(Dimension { key: "JobFlowId".into(), value: cluster_id.into() });
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ManagedScalingPolicy {
    pub compute_limits: ComputeLimits,
    utilization_performance_index: Option<u32>,
    scaling_strategy: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ComputeLimits {
    pub unit_type: UnitType,
    pub minimum_capacity_units: u32,
    pub maximum_capacity_units: u32,
    pub maximum_on_demand_capacity_units: Option<u32>,
    pub maximum_core_capacity_units: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum UnitType {
    InstanceFleetUnits,
    Instances,
    #[serde(rename = "VCPU")]
    Vcpu,
}
