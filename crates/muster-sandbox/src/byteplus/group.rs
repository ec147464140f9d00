//! A node group. Its state follows from the time, so nothing has to run in the background.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    protocol::{Error, new_id, read},
    task::Failure,
};
use crate::clock::Moment;

pub const CHANGE_TIME: Duration = Duration::from_secs(5);
const SOLD_OUT: &str = "ecs.soldout.";
/// Like `SOLD_OUT`, but a cluster that asks for this type ends by itself, and its task does not say why.
const SCARCE: &str = "ecs.scarce.";
const NODE_QUOTA: u32 = 500;

/// The properties that a group has however it was made.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Shape {
    pub node_group_name: String,
    pub node_group_type: String,
    pub node_count: u32,
    pub ecs_instance_types: [String; 1],
    pub subnet_ids: [String; 1],
    system_disk: Disk,
    data_disks: [Disk; 1],
    pub charge_type: Option<String>,
    pub zone_id: Option<String>,
    #[serde(default)]
    with_public_ip: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Disk {
    volume_type: Option<String>,
    size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u32>,
}

impl Shape {
    /// `extras` are allowed in `properties`, and never shown again.
    pub fn read(properties: &Value, extras: &[&str]) -> Result<Self, Error> {
        let mut known = properties.as_object().cloned().unwrap_or_default();
        known.retain(|name, _| !extras.contains(&name.as_str()));
        let mut shape: Self = read(&known.into())?;
        for disk in [&mut shape.system_disk, &mut shape.data_disks[0]] {
            disk.volume_type = disk.volume_type.as_deref().map(str::to_uppercase);
        }
        shape.check().map(|()| shape)
    }

    fn check(&self) -> Result<(), Error> {
        if !(1..=1000).contains(&self.node_count) {
            return Err(Error::invalid("NodeCount must be from 1 to 1000."));
        }
        match self.data_disks[0] {
            Disk { size: Some(60..=2048), count: Some(1..=15), .. } => Ok(()),
            _ => Err(Error::invalid("DataDisks needs a Size from 60 to 2048 and a Count from 1 to 15.")),
        }
    }

    pub fn is_scarce(&self) -> bool {
        self.ecs_instance_types[0].starts_with(SCARCE)
    }

    /// The failure, if the instance type is sold out or the group is over quota.
    pub fn shortage(&self) -> Option<Failure> {
        let [instance_type] = &self.ecs_instance_types;
        if instance_type.starts_with(SOLD_OUT) || self.is_scarce() {
            return Some(Failure::of_emr(format!("InsufficientInventory: {instance_type} is sold out")));
        }
        let over_quota = self.node_count > NODE_QUOTA;
        over_quota.then(|| Failure::of_emr(format!("QuotaExceeded: a group may have {NODE_QUOTA} nodes")))
    }

    /// The shape after one operation of a patch, and the state that the group is in meanwhile.
    pub fn patched(&self, path: &str, value: &Value) -> Result<(Self, Option<&'static str>), Error> {
        let mut new = self.clone();
        match path {
            "/NodeCount" => new.node_count = read(value)?,
            "/NodeGroupName" => new.node_group_name = read(value)?,
            "/EcsInstanceTypes" => new.ecs_instance_types = read(value)?,
            "/ChargeType" => new.charge_type = read(value)?,
            "/TargetDiskSize" => new.data_disks[0].size = read(value)?,
            "/ChargePreConfig" => {}
            _ => return Err(Error::invalid(format!("{path} cannot be updated."))),
        }
        let state = match path {
            "/NodeCount" if new.node_count < self.node_count => Some("REDUCING"),
            "/NodeCount" => Some("EXTENDING"),
            "/EcsInstanceTypes" => Some("MODIFYING"),
            "/TargetDiskSize" if new.data_disks[0].size <= self.data_disks[0].size => {
                return Err(Error::invalid("TargetDiskSize must be above the present size."));
            }
            "/TargetDiskSize" => Some("DISK_EXTENDING"),
            _ => None,
        };
        new.check().map(|()| (new, state))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    pub shape: Shape,
    created: Moment,
    /// The change that is or was last under way.
    busy_as: String,
    busy_until: Duration,
    nodes_before: u32,
    /// Whether the group is deleted when that change ends.
    is_leaving: bool,
}

impl Group {
    pub fn new(shape: Shape, now: Moment, takes: Duration) -> Self {
        let (busy_as, busy_until) = ("EXTENDING".into(), now.simulated + takes);
        Self { id: new_id("ng"), shape, created: now, busy_as, busy_until, nodes_before: 0, is_leaving: false }
    }

    pub fn begin(&mut self, state: &str, now: Moment) {
        self.nodes_before = self.running(now);
        (self.busy_as, self.busy_until) = (state.into(), now.simulated + CHANGE_TIME);
    }

    pub fn leave(&mut self, now: Moment) {
        self.begin("REDUCING", now);
        self.is_leaving = true;
    }

    pub fn is_busy(&self, now: Moment) -> bool {
        now.simulated < self.busy_until
    }

    pub fn exists(&self, now: Moment) -> bool {
        !self.is_leaving || self.is_busy(now)
    }

    pub fn state(&self, now: Moment) -> &str {
        if self.is_busy(now) { &self.busy_as } else { "RUNNING" }
    }

    pub fn running(&self, now: Moment) -> u32 {
        if self.is_busy(now) { self.nodes_before } else { self.shape.node_count }
    }

    /// The group as it appears in a list, without its nodes.
    pub fn summary(&self, cluster: &str, now: Moment) -> Value {
        let mut properties = json!(self.shape);
        properties["ClusterId"] = cluster.into();
        properties["NodeGroupId"] = self.id.as_str().into();
        properties["NodeGroupState"] = self.state(now).into();
        properties["CreatedTime"] = milliseconds(self.created).into();
        properties
    }

    /// `position` is the group's place in its cluster, which keeps the addresses apart.
    pub fn nodes(&self, position: usize, now: Moment) -> Value {
        let node = |index: u32| {
            let public = format!("203.0.113.{}", 1 + index % 250);
            json!({
                "NodeId": format!("i-{}-{index}", self.id),
                "NodeName": format!("{}-{}", self.shape.node_group_name, index + 1),
                "NodeState": if index < self.running(now) { "RUNNING" } else { "CREATING" },
                "EcsInstanceType": self.shape.ecs_instance_types[0],
                "PrivateIp": format!("10.{}.{}.{}", position % 256, index / 250, 2 + index % 250),
                "PublicIp": if self.shape.with_public_ip { public.as_str() } else { "" },
                "CreatedTime": milliseconds(self.created),
            })
        };
        (0..self.shape.node_count.max(self.running(now))).map(node).collect()
    }
}

pub fn milliseconds(moment: Moment) -> i64 {
    (moment.wall * 1000.0) as i64
}
