//! Node groups and their disks.

use std::ops::RangeInclusive;

use muster_core::model::{
    Secret,
    annotations::{in_place, machine, replace, unconfirmed, unordered},
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ChargeType;
use crate::choices;

pub const DISK_GB: RangeInclusive<u32> = 60..=2048;
pub const DATA_DISKS: RangeInclusive<u32> = 1..=15;
const DEFAULT_DISK_GB: u32 = 80;
const DEFAULT_DATA_DISKS: u32 = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// What `scale` and the console call the group. A task group under a new name is a new group.
    #[schemars(pattern(r"^[\u4E00-\u9FFFA-Za-z0-9_-]{1,128}$"), extend("x-expected" = "1 to 128 letters, digits, _ and -"))]
    pub node_group_name: String,
    /// Masters coordinate, core nodes store and compute, and task nodes only compute.
    #[schemars(transform = replace)]
    pub node_group_type: GroupType,
    /// How many nodes. A group cannot be empty.
    #[schemars(range(min = 1, max = 1000))]
    pub node_count: u32,
    /// The ECS instance type, as a list of one.
    #[schemars(length(min = 1, max = 1), transform = unordered, transform = machine)]
    #[schemars(extend("examples" = [["ecs.g3i.xlarge"]]))]
    pub ecs_instance_types: Vec<String>,
    /// The subnet, as a list of one. It is the same for all groups.
    #[schemars(length(min = 1, max = 1), transform = unordered, transform = replace)]
    pub subnet_ids: Vec<String>,
    /// The availability zone. That of `node_attribute` unless set.
    #[schemars(transform = replace)]
    pub zone_id: Option<String>,
    /// The disk that each node boots from.
    #[schemars(transform = replace)]
    pub system_disk: SystemDisk,
    /// The other disks of each node, as a list of one: they are all alike.
    #[schemars(length(min = 1, max = 1), transform = replace)]
    pub data_disks: Vec<DataDisks>,
    /// The cluster's unless set. Only a task group can differ, by being `POST` in a prepaid cluster.
    pub charge_type: Option<ChargeType>,
    /// The key pair that signs in to the nodes.
    #[schemars(transform = replace)]
    pub ecs_key_pair_name: Option<String>,
    /// The password of `root` on the nodes.
    #[schemars(transform = replace)]
    pub ecs_password: Option<Secret>,
    /// Whether each node gets an address on the internet.
    #[schemars(transform = replace, extend("default" = false))]
    pub with_public_ip: Option<bool>,
    /// The speed of that address, in Mbit/s.
    #[schemars(transform = replace, extend("default" = 8))]
    pub bandwidth: Option<u32>,
}

impl Group {
    /// Local disks are part of the instance's price. A disk whose type BytePlus chooses is called `default`.
    pub fn billed_disks(&self) -> muster_core::model::Disks {
        let system = (&self.system_disk.volume_type, self.system_disk.size, 1);
        let data = self.data_disks.iter().map(|it| (&it.volume_type, it.size, it.count.unwrap_or(DEFAULT_DATA_DISKS)));
        let all = data.chain([system]).map(|(volume_type, size, count)| {
            (volume_type.as_deref().unwrap_or("default"), size.unwrap_or(DEFAULT_DISK_GB).saturating_mul(count))
        });
        all.filter(|(volume_type, _)| !volume_type.to_lowercase().starts_with("local")).collect()
    }

    pub fn data_disk_size(&self) -> u32 {
        self.data_disks.first().and_then(|disks| disks.size).unwrap_or(DEFAULT_DISK_GB)
    }

    /// Cloud Control documents defaults for data disks but insists on the values, and takes a disk type in any case.
    pub fn normalise_disks(&mut self) {
        normalise_volume_type(&mut self.system_disk.volume_type);
        for disks in &mut self.data_disks {
            normalise_volume_type(&mut disks.volume_type);
            disks.size.get_or_insert(DEFAULT_DISK_GB);
            disks.count.get_or_insert(DEFAULT_DATA_DISKS);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SystemDisk {
    /// The class of storage.
    #[schemars(extend("examples" = ["ESSD_FlexPL"]))]
    pub volume_type: Option<String>,
    /// In GB.
    #[schemars(range(min = *DISK_GB.start(), max = *DISK_GB.end()), extend("default" = DEFAULT_DISK_GB))]
    pub size: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DataDisks {
    /// The class of storage.
    #[schemars(extend("examples" = ["ESSD_FlexPL"]))]
    pub volume_type: Option<String>,
    /// Of each disk, in GB. On a running cluster it can only grow.
    #[schemars(range(min = *DISK_GB.start(), max = *DISK_GB.end()), transform = in_place, transform = unconfirmed)]
    #[schemars(extend("default" = DEFAULT_DISK_GB))]
    pub size: Option<u32>,
    /// How many disks each node has.
    #[schemars(range(min = *DATA_DISKS.start(), max = *DATA_DISKS.end()), extend("default" = DEFAULT_DATA_DISKS))]
    pub count: Option<u32>,
}

choices! { pub enum GroupType { Master = "MASTER", Core = "CORE", Task = "TASK" } }

pub const VOLUME_TYPES: &[&str] = &[
    "ESSD_PL0",
    "ESSD_PL1",
    "ESSD_PL2",
    "ESSD_PL3",
    "ESSD_FlexPL",
    "ULTRA_DISK",
    "PTSSD",
    "SSD",
    "EHDD",
    "ZENYA_SSD",
    "LOCAL_HDD",
    "LOCAL_SSD",
    "LOCAL_SSD_SRIOV",
];

pub fn normalise_volume_type(volume_type: &mut Option<String>) {
    if let Some(given) = volume_type
        && let Some(known) = VOLUME_TYPES.iter().find(|known| known.eq_ignore_ascii_case(given))
    {
        *given = (*known).into();
    }
}

/// The example of a list of groups: the least that makes a cluster.
pub fn two_groups(schema: &mut Schema) {
    let group = |name: &str, count: u32| {
        json!({
            "node_group_name": name,
            "node_group_type": name.to_uppercase(),
            "node_count": count,
            "ecs_instance_types": ["ecs.g3i.xlarge"],
            "subnet_ids": ["subnet-0a1b2c3d"],
            "ecs_key_pair_name": "emr-nodes",
            "system_disk": {"volume_type": "ESSD_FlexPL", "size": 80},
            "data_disks": [{"volume_type": "ESSD_FlexPL", "size": 80, "count": 1}],
        })
    };
    schema.insert("examples".into(), json!([[group("master", 1), group("core", 2)]]));
}
