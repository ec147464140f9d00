//! One view of the three groups, whose fields a spec spells out flat.

use muster_core::model::{Billing, Count, GroupSpec};
use serde::{Deserialize, Serialize};

use super::{ActionType, Lifecycle, ScalingPolicy, ScheduledTask, Spec, Strategy, Unit, Volume, number};
use crate::aws::disks;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Master,
    Core,
    Task,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub minimum: u32,
    pub target: u32,
    pub maximum: u32,
}

pub struct Group<'a> {
    pub role: Role,
    pub instance_types: &'a [String],
    pub lifecycle: Lifecycle,
    pub capacity: Capacity,
    pub unit: Option<Unit>,
    pub volumes: &'a [Volume],
    pub ebs_optimized: Option<bool>,
    pub up: &'a [ScalingPolicy],
    pub down: &'a [ScalingPolicy],
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Master, Self::Core, Self::Task];

    /// The group's key under `instanceGroups`.
    pub fn key(self) -> String {
        format!("{self}Group")
    }

    /// The key of the group's scaling policies in a scaler. Masters have none.
    pub fn scaling_key(self) -> Option<&'static str> {
        match self {
            Self::Master => None,
            Self::Core => Some("coreScaling"),
            Self::Task => Some("scaling"),
        }
    }

    /// The name of one of the group's fields in a spec.
    pub fn field(self, name: &str) -> String {
        format!("{self}_{name}")
    }

    /// The path of one of the group's fields in a document.
    pub fn path(self, field: &str) -> String {
        format!("spec.{}", self.field(field))
    }

    pub fn count_path(self) -> String {
        self.path(if self == Self::Master { "target" } else { "desired_capacity" })
    }
}

impl Capacity {
    pub fn fixed(target: u32) -> Self {
        Self { minimum: target, target, maximum: target }
    }

    fn of(minimum: Option<u32>, target: Option<u32>, maximum: Option<u32>, least_by_default: u32) -> Self {
        let minimum = minimum.unwrap_or(0);
        let target = target.unwrap_or(minimum.max(least_by_default));
        Self { minimum, target, maximum: maximum.unwrap_or(target.max(minimum)) }
    }

    pub fn is_in_order(self) -> bool {
        (self.minimum..=self.maximum).contains(&self.target)
    }
}

impl Spec {
    /// The EMR cluster that a wrap adds its nodes to.
    pub fn wrapped(&self) -> Option<&str> {
        self.cluster_id.as_deref().filter(|_| self.strategy == Strategy::Wrap)
    }

    /// The groups that have instance types and that the strategy sends.
    pub fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        Role::ALL.into_iter().filter_map(|role| self.group(role))
    }

    pub fn group(&self, role: Role) -> Option<Group<'_>> {
        let group = match role {
            Role::Master => Group {
                role,
                instance_types: &self.master_instance_types,
                lifecycle: self.master_lifecycle.unwrap_or(Lifecycle::OnDemand),
                capacity: Capacity::fixed(self.master_target.unwrap_or(1)),
                unit: None,
                volumes: &self.master_ebs_block_devices,
                ebs_optimized: self.master_ebs_optimized,
                up: &[],
                down: &[],
            },
            Role::Core => Group {
                role,
                instance_types: &self.core_instance_types,
                lifecycle: self.core_lifecycle.unwrap_or(Lifecycle::OnDemand),
                capacity: Capacity::of(self.core_min_size, self.core_desired_capacity, self.core_max_size, 1),
                unit: self.core_unit,
                volumes: &self.core_ebs_block_devices,
                ebs_optimized: self.core_ebs_optimized,
                up: &self.core_scaling_up_policies,
                down: &self.core_scaling_down_policies,
            },
            Role::Task => Group {
                role,
                instance_types: &self.task_instance_types,
                lifecycle: self.task_lifecycle.unwrap_or(Lifecycle::Spot),
                capacity: Capacity::of(self.task_min_size, self.task_desired_capacity, self.task_max_size, 0),
                unit: self.task_unit,
                volumes: &self.task_ebs_block_devices,
                ebs_optimized: self.task_ebs_optimized,
                up: &self.task_scaling_up_policies,
                down: &self.task_scaling_down_policies,
            },
        };
        let is_sent = role == Role::Task || self.strategy != Strategy::Wrap;
        (is_sent && !group.instance_types.is_empty()).then_some(group)
    }
}

impl Group<'_> {
    pub fn has_policies(&self) -> bool {
        !self.up.is_empty() || !self.down.is_empty()
    }

    /// The largest size that the group can reach. Policies stay within the maximum, but a policy or a schedule can also
    /// raise the maximum or set a size above it.
    fn ceiling(&self, schedule: &[ScheduledTask]) -> Option<u32> {
        let updates = self.up.iter().chain(self.down).filter(|it| it.action_type == Some(ActionType::UpdateCapacity));
        let by_policy = updates.flat_map(|policy| [&policy.target, &policy.minimum, &policy.maximum]).map(number);
        let tasks = schedule.iter().filter(|task| self.role == Role::Task && task.is_enabled != Some(false));
        let by_schedule = tasks.flat_map(|task| {
            let room = number(&task.max_capacity).filter(|_| self.has_policies());
            [number(&task.desired_capacity), number(&task.min_capacity), room]
        });
        let own = self.has_policies().then_some(self.capacity.maximum);
        by_policy.chain(by_schedule).chain([own]).flatten().max().map(|most| most.max(self.capacity.target))
    }

    pub fn to_group_spec(&self, spec: &Spec) -> GroupSpec {
        let weight = |name: &String| {
            spec.instance_weights.iter().find(|it| it.instance_type == *name).map_or(1, |it| it.weighted_capacity)
        };
        let weighted = if self.unit == Some(Unit::Weight) { self.instance_types } else { &[] };
        let root =
            disks::root(spec.release_label.as_deref().unwrap_or_default(), spec.ebs_root_volume_size, None, None);
        let billed = |it: &Volume| {
            disks::volumes(it.volume_type.word(), it.size_in_gb, it.iops, None, it.volumes_per_instance.unwrap_or(1))
        };
        let of_type = |name: &String| disks::of_node(name, &root, self.volumes.iter().map(billed));
        GroupSpec {
            billing: Billing {
                disks: self.instance_types.iter().map(of_type).collect(),
                spot: self.lifecycle == Lifecycle::Spot,
                weights: weighted.iter().map(weight).collect(),
                ceiling: self.ceiling(&spec.scheduled_tasks),
                ..Billing::default()
            },
            name: self.role.to_string(),
            instance_types: self.instance_types.to_vec(),
            count: Count { value: self.capacity.target, path: self.role.count_path() },
            spot_count: None,
            fixed_because: (self.role == Role::Master).then(|| "the number of masters is fixed at creation".into()),
            scaled_by: self.has_policies().then(|| "Spot's scaling policy".into()),
            is_autoscaled: false,
        }
    }
}
