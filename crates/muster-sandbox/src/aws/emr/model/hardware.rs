//! What sets an instance group apart from an instance fleet: the machines it is made of.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Market;
use super::configuration::Configuration;
use super::policy::AutoScalingPolicy;

#[derive(Clone, Serialize, Deserialize)]
pub enum Hardware {
    Group(Box<Group>),
    Fleet(Box<Fleet>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub machine: Machine,
    pub market: Market,
    pub requested: Revision,
    /// Lags behind `requested` while the group is reconfiguring.
    pub applied: Revision,
    pub shrink_policy: Option<Value>,
    pub auto_scaling: Option<AutoScalingPolicy>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Revision {
    pub version: u32,
    pub configurations: Vec<Configuration>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fleet {
    pub offers: Vec<Offer>,
    pub launch_specifications: Option<Value>,
    pub resize_specifications: Option<Value>,
    pub context: Option<String>,
    /// What `offers` goes back to when a reconfiguration that is under way fails.
    pub last_stable: Option<Vec<Offer>>,
}

impl Fleet {
    pub fn spot_resize_timeout(&self) -> Option<Duration> {
        let minutes = &self.resize_specifications.as_ref()?["SpotResizeSpecification"]["TimeoutDurationMinutes"];
        Some(Duration::from_secs(60 * minutes.as_u64()?.min(10_080)))
    }
}

/// One of the instance types that a fleet may launch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Offer {
    #[serde(flatten)]
    pub machine: Machine,
    pub weighted_capacity: Option<u32>,
    pub bid_price_as_percentage_of_on_demand_price: Option<f64>,
    pub priority: Option<f64>,
    #[serde(default)]
    pub configurations: Vec<Configuration>,
}

impl Offer {
    pub fn weight(&self) -> u32 {
        self.weighted_capacity.unwrap_or(1).max(1)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Machine {
    pub instance_type: String,
    pub bid_price: Option<String>,
    pub custom_ami_id: Option<String>,
    #[serde(default)]
    pub ebs_configuration: Ebs,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Ebs {
    pub ebs_block_device_configs: Vec<Volumes>,
    pub ebs_optimized: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volumes {
    volume_specification: Volume,
    volumes_per_instance: Option<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub volume_type: String,
    #[serde(rename = "SizeInGB")]
    pub size_in_gb: u32,
    iops: Option<u32>,
    throughput: Option<u32>,
}

impl Machine {
    /// One item for each volume on an instance. Where none was asked for, EMR attaches its own, as its guide lists them.
    pub fn volumes(&self) -> impl Iterator<Item = Volume> {
        let (asked, (family, size)) =
            (&self.ebs_configuration.ebs_block_device_configs, self.instance_type.split_once('.').unwrap_or_default());
        let (count, size_in_gb) = match size {
            _ if !asked.is_empty() || family.contains('d') || family.starts_with('i') => (0, 0),
            "large" => (1, 32),
            "xlarge" => (2, 32),
            _ => (4, 16 * size.trim_end_matches("xlarge").parse::<u16>().map_or(12, u32::from)),
        };
        let standard = Volume { volume_type: "gp2".into(), size_in_gb, iops: None, throughput: None };
        let requested = asked.iter().flat_map(|volumes| {
            std::iter::repeat_n(volumes.volume_specification.clone(), volumes.volumes_per_instance.unwrap_or(1).into())
        });
        requested.chain(std::iter::repeat_n(standard, count))
    }
}
