//! What a spec's pools cost: their market, their weights, their disks, and how far EMR may grow them.

use muster_core::model::{Billing, Disks, GroupSpec};

use super::{CapacityUnit, ComputeLimits, FleetType, Market, NodeRole, Pool, Spec, Volume};
use crate::aws::disks::{self, vcpus};

impl Spec {
    pub fn group_specs(&self) -> Vec<GroupSpec> {
        let pools = self.pools();
        let mut groups: Vec<GroupSpec> = pools.iter().map(Pool::to_group_spec).collect();
        let [gib, iops, throughput] =
            [self.ebs_root_volume_size, self.ebs_root_volume_iops, self.ebs_root_volume_throughput].map(unsigned);
        let root = disks::root(&self.release_label, gib, iops, throughput);
        for (group, pool) in groups.iter_mut().zip(&pools) {
            let of_type =
                |(name, volumes): (&str, &[Volume])| disks::of_node(name, &root, volumes.iter().map(Volume::billed));
            group.billing.disks = pool.machines().map(of_type).collect();
        }
        if let Some(policy) = &self.managed_scaling_policy {
            for ((group, pool), ceiling) in groups.iter_mut().zip(&pools).zip(shares(&policy.compute_limits, &pools)) {
                group.billing.ceiling = ceiling;
                // Under a limit in vCPUs, a node of one pool is not a node of another.
                group.billing.takes_others_room =
                    pool.role == NodeRole::Task && policy.compute_limits.unit_type != CapacityUnit::Vcpu;
            }
        }
        groups
    }
}

impl Volume {
    pub fn billed(&self) -> Disks {
        let (gib, count) = (self.size.unsigned_abs(), unsigned(self.volumes_per_instance).unwrap_or(1));
        disks::volumes(self.volume_type.word(), gib, unsigned(self.iops), unsigned(self.throughput), count)
    }
}

pub fn unsigned(number: Option<i32>) -> Option<u32> {
    number.map(i32::unsigned_abs)
}

impl Pool<'_> {
    /// Each instance type, with the volumes that the spec gives it.
    pub fn machines(&self) -> impl Iterator<Item = (&str, &[Volume])> {
        let of_group = self.hardware().map(|hardware| (&*hardware.instance_type, &*hardware.volumes));
        of_group
            .into_iter()
            .chain(self.fleet_types().iter().map(|config| (&*config.instance_type, &*config.ebs_configs)))
    }

    pub(super) fn billing(&self) -> Billing {
        let weight = |config: &FleetType| config.weighted_capacity.map_or(1, i32::unsigned_abs);
        let weights: Vec<u32> = self.fleet_types().iter().map(weight).collect();
        let is_weighted = self.role != NodeRole::Master && weights.iter().any(|weight| *weight != 1);
        Billing {
            spot: self.hardware().is_some_and(|hardware| hardware.market == Market::Spot),
            weights: if is_weighted { weights } else { Vec::new() },
            ceiling: self.policy.map(|policy| policy.constraints.max_capacity.unsigned_abs()),
            ..Billing::default()
        }
    }
}

/// Divides managed scaling's one limit among the pools. Each pool keeps its size, core gets what is left up to its own
/// limit, and the first task pool gets the rest. Without a task pool, core stands in for the task nodes that EMR would
/// add.
fn shares(limits: &ComputeLimits, pools: &[Pool]) -> Vec<Option<u32>> {
    let units_each = |pool: &Pool| match (limits.unit_type, pool.hardware()) {
        (CapacityUnit::Vcpu, Some(hardware)) => vcpus(&hardware.instance_type),
        _ => 1,
    };
    let (mut left, mut shares) = (limits.maximum_capacity_units.unsigned_abs(), vec![None::<u32>; pools.len()]);
    let mut grow = |index: usize, up_to: u32| {
        let (each, share) = (units_each(&pools[index]), shares[index].get_or_insert(0));
        let added = up_to.saturating_sub(*share).min(left / each);
        *share += added;
        left -= added * each;
    };
    for (index, pool) in pools.iter().enumerate().filter(|(_, pool)| pool.role != NodeRole::Master) {
        grow(index, pool.size.total());
    }
    let [core, task] = [NodeRole::Core, NodeRole::Task].map(|role| pools.iter().position(|pool| pool.role == role));
    if let Some(core) = core {
        grow(core, limits.maximum_core_capacity_units.map_or(u32::MAX, i32::unsigned_abs) / units_each(&pools[core]));
    }
    if let Some(last_resort) = task.or(core) {
        grow(last_resort, u32::MAX);
    }
    shares
}
