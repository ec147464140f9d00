//! What a spec's pools cost: their market, their weights, and how far EMR may grow them.

use muster_core::model::{Billing, GroupSpec};

use super::{CapacityUnit, ComputeLimits, FleetType, Market, NodeRole, Pool, Spec};

/// The fewest vCPUs of any bare-metal type. The name `metal` does not give the number.
const METAL_VCPUS: u32 = 48;

impl Spec {
    pub fn group_specs(&self) -> Vec<GroupSpec> {
        let pools = self.pools();
        let mut groups: Vec<GroupSpec> = pools.iter().map(Pool::to_group_spec).collect();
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

impl Pool<'_> {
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

/// EC2 names sizes by their vCPUs: `xlarge` has 4, and `12xlarge` twelve times that.
fn vcpus(instance_type: &str) -> u32 {
    let size = instance_type.rsplit('.').next().unwrap_or_default().trim_start_matches("metal-");
    match size.split_once("xl") {
        Some((times, _)) => 4 * u32::from(times.parse::<u16>().unwrap_or(1).max(1)),
        None if size == "metal" => METAL_VCPUS,
        None if size == "large" => 2,
        None => 1,
    }
}
