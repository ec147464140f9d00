//! Instance groups, instance fleets and their disks.

use muster_core::{
    model::{
        MAX_GROUP_NODES, Tags,
        annotations::{basic, in_place, properties, replace, unordered},
    },
    schema::JsonField,
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use super::{AutoscalingPolicy, Configuration, Configurations};
use crate::choices;

/// The AWS command line's word for a spot request with no limit of its own.
pub const ON_DEMAND_PRICE: &str = "OnDemandPrice";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id"]))]
pub struct MasterGroup {
    /// What the console calls the group.
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    /// The EC2 instance type.
    #[schemars(transform = instance_type, transform = basic)]
    pub instance_type: String,
    /// 1, or 3 to survive the loss of a master.
    #[schemars(range(min = 1, max = 3), extend("default" = 1))]
    pub instance_count: Option<u32>,
    /// Makes them spot instances, at no more than this many US dollars an hour.
    #[schemars(transform = price)]
    pub bid_price: Option<String>,
    /// Data disks of each node.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub ebs_configs: Vec<Volume>,
    /// Application settings for this group alone. Changing them restarts the applications concerned.
    #[schemars(transform = in_place, extend("x-key" = "Classification"))]
    pub configurations_json: Option<Configurations>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id"]))]
pub struct CoreGroup {
    /// What the console calls the group.
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    /// The EC2 instance type.
    #[schemars(transform = instance_type, transform = basic)]
    pub instance_type: String,
    /// How many nodes.
    #[schemars(range(min = 1, max = MAX_GROUP_NODES), transform = in_place, transform = basic, extend("default" = 1))]
    pub instance_count: Option<u32>,
    /// Makes them spot instances, at no more than this many US dollars an hour.
    #[schemars(transform = price)]
    pub bid_price: Option<String>,
    /// Data disks of each node.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub ebs_configs: Vec<Volume>,
    /// CloudWatch rules by which EMR sizes the group, in EMR's own JSON format. These rules then control the count.
    #[schemars(transform = in_place)]
    pub autoscaling_policy: Option<JsonField<AutoscalingPolicy>>,
    /// Application settings for this group alone. Changing them restarts the applications concerned.
    #[schemars(transform = in_place, extend("x-key" = "Classification"))]
    pub configurations_json: Option<Configurations>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id", "running_instance_count", "status"]))]
pub struct TaskGroup {
    /// What `scale` calls the group.
    #[schemars(length(max = 240), extend("examples" = ["burst"]))]
    pub name: String,
    /// The EC2 instance type.
    #[schemars(transform = instance_type)]
    pub instance_type: String,
    /// How many nodes. Zero is allowed.
    #[schemars(range(max = MAX_GROUP_NODES), extend("default" = 1))]
    pub instance_count: Option<u32>,
    /// `ON_DEMAND`, unless there is a `bid_price`.
    pub market: Option<Market>,
    /// The most to pay for a spot instance, in US dollars an hour. The on-demand price unless set.
    #[schemars(transform = price)]
    pub bid_price: Option<String>,
    /// Data disks of each node.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub ebs_configs: Vec<Volume>,
    /// Whether the nodes get bandwidth of their own to those disks.
    pub ebs_optimized: Option<bool>,
    /// CloudWatch rules by which EMR sizes the group, in EMR's own JSON format. These rules then control the count.
    pub autoscaling_policy: Option<JsonField<AutoscalingPolicy>>,
    /// Application settings for this group alone. Changing them restarts the applications concerned.
    #[schemars(extend("x-key" = "Classification"))]
    pub configurations_json: Option<Configurations>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id", "provisioned_on_demand_capacity", "provisioned_spot_capacity"]))]
pub struct MasterFleet {
    /// What the console calls the fleet.
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    /// How many on-demand masters. Together with the spot ones, 1 or 3.
    #[schemars(range(max = 3), extend("default" = 0))]
    pub target_on_demand_capacity: Option<u32>,
    /// How many spot masters.
    #[schemars(range(max = 3), extend("default" = 0))]
    pub target_spot_capacity: Option<u32>,
    /// The instance types to draw from.
    #[serde(default)]
    #[schemars(length(max = 30), extend("x-key" = "instance_type"))]
    pub instance_type_configs: Vec<FleetType>,
    /// How EMR picks among them.
    pub launch_specifications: Option<Launch>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id", "provisioned_on_demand_capacity", "provisioned_spot_capacity"]))]
pub struct Fleet {
    /// What the console calls the fleet.
    #[schemars(length(max = 256), transform = replace)]
    pub name: Option<String>,
    /// How many units of on-demand capacity.
    #[schemars(range(max = MAX_GROUP_NODES), transform = in_place, extend("default" = 0))]
    pub target_on_demand_capacity: Option<u32>,
    /// How many units of spot capacity.
    #[schemars(range(max = MAX_GROUP_NODES), transform = in_place, extend("default" = 0))]
    pub target_spot_capacity: Option<u32>,
    /// The instance types to draw from. A change applies to nodes started after it.
    #[serde(default)]
    #[schemars(length(max = 30), transform = in_place, extend("x-key" = "instance_type"))]
    pub instance_type_configs: Vec<FleetType>,
    /// How EMR picks among them.
    #[schemars(transform = replace)]
    pub launch_specifications: Option<Launch>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FleetType {
    /// The EC2 instance type.
    #[schemars(transform = instance_type)]
    pub instance_type: String,
    /// How many units of capacity one such node counts as.
    #[schemars(range(min = 1), extend("default" = 1))]
    pub weighted_capacity: Option<i32>,
    /// Its rank under a prioritized allocation strategy. The lowest goes first.
    #[schemars(range(min = 0))]
    pub priority: Option<f64>,
    /// The most to pay for it as spot, in US dollars an hour.
    #[schemars(transform = price)]
    pub bid_price: Option<String>,
    /// The same limit, as a share of the on-demand price.
    #[schemars(range(min = 0, max = 1000), extend("default" = 100.0))]
    pub bid_price_as_percentage_of_on_demand_price: Option<f64>,
    /// Data disks of each such node.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub ebs_configs: Vec<Volume>,
    /// Application settings for nodes of this type.
    #[serde(default)]
    #[schemars(extend("x-key" = "classification"))]
    pub configurations: Vec<TypeConfiguration>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TypeConfiguration {
    /// Which file of which application, such as `yarn-site`.
    pub classification: Option<String>,
    /// The settings. Values under keys such as `…Password` are treated as secrets.
    #[serde(default)]
    #[schemars(transform = properties)]
    pub properties: Tags,
}

impl From<&TypeConfiguration> for Configuration {
    fn from(TypeConfiguration { classification, properties }: &TypeConfiguration) -> Self {
        Self { classification: classification.clone(), properties: properties.clone(), configurations: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// For on-demand capacity. One item at most.
    #[serde(default)]
    #[schemars(length(max = 1))]
    pub on_demand_specifications: Vec<OnDemandLaunch>,
    /// For spot capacity. One item at most.
    #[serde(default)]
    #[schemars(length(max = 1))]
    pub spot_specifications: Vec<SpotLaunch>,
}

impl Launch {
    pub fn goes_by_priority(&self) -> bool {
        self.on_demand_specifications.iter().any(|it| it.allocation_strategy == OnDemandStrategy::Prioritized)
            || self
                .spot_specifications
                .iter()
                .any(|it| it.allocation_strategy == SpotStrategy::CapacityOptimizedPrioritized)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OnDemandLaunch {
    /// Which instance type is tried first.
    pub allocation_strategy: OnDemandStrategy,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpotLaunch {
    /// Which spot pools are drawn from.
    pub allocation_strategy: SpotStrategy,
    /// How long to wait for spot capacity as the fleet is created.
    #[schemars(range(min = 5, max = 1440))]
    pub timeout_duration_minutes: i32,
    /// What to do when that time is up.
    pub timeout_action: SpotTimeout,
    /// Reserves spot instances for whole hours, which AWS no longer offers. Zero is off.
    #[schemars(range(min = 0, max = 360), extend("default" = 0))]
    pub block_duration_minutes: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Volume {
    /// In GiB.
    #[schemars(range(min = 1, max = 65_536), extend("examples" = [64]))]
    pub size: i32,
    /// The type of EBS volume.
    #[serde(rename = "type")]
    pub volume_type: VolumeType,
    /// Operations a second to provision, for the types that take it.
    #[schemars(range(min = 1))]
    pub iops: Option<i32>,
    /// MiB a second to provision, for `gp3`.
    #[schemars(range(min = 1))]
    pub throughput: Option<i32>,
    /// How many such disks each node gets.
    #[schemars(range(min = 1, max = 25), extend("default" = 1))]
    pub volumes_per_instance: Option<i32>,
}

choices! { pub enum Market { OnDemand = "ON_DEMAND", Spot = "SPOT" } }
choices! { pub enum OnDemandStrategy { LowestPrice = "lowest-price", Prioritized = "prioritized" } }
choices! { pub enum SpotTimeout { SwitchToOnDemand = "SWITCH_TO_ON_DEMAND", TerminateCluster = "TERMINATE_CLUSTER" } }
choices! {
    pub enum SpotStrategy {
        PriceCapacityOptimized = "price-capacity-optimized",
        CapacityOptimized = "capacity-optimized",
        CapacityOptimizedPrioritized = "capacity-optimized-prioritized",
        Diversified = "diversified",
        LowestPrice = "lowest-price",
    }
}
choices! {
    pub enum VolumeType {
        Gp3 = "gp3", Gp2 = "gp2", Io1 = "io1", Io2 = "io2", St1 = "st1", Sc1 = "sc1", Standard = "standard",
    }
}

fn instance_type(schema: &mut Schema) {
    muster_core::model::annotations::machine(schema);
    schema.insert("pattern".into(), r"^[a-z][a-z0-9-]{0,30}\.[a-z0-9-]{1,30}$".into());
    schema.insert("x-expected".into(), "an EC2 instance type such as m5.xlarge".into());
    schema.insert("examples".into(), ["m5.xlarge"].into());
}

fn price(schema: &mut Schema) {
    schema.insert("pattern".into(), r"^([0-9]{1,6}(\.[0-9]{1,9})?|\.[0-9]{1,9}|OnDemandPrice)$".into());
    schema.insert("x-expected".into(), "a price in US dollars such as 0.30".into());
}
