//! Automatic scaling for a group, managed scaling for a cluster, and termination when idle.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, ClusterInput, groups, joined,
    pools::{self, Collection},
    require_alive,
};
use crate::aws::{
    emr::model::{
        Role,
        cluster::Cluster,
        policy::{AutoScalingPolicy, ManagedScalingPolicy, UnitType},
        wire_name,
    },
    error::{Result, require},
};

const ONE_KIND_OF_SCALING: &str = "A cluster cannot have both managed scaling and automatic scaling policies.";
const DEFAULT_IDLE_SECONDS: u64 = 3600;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutAutoScalingInput {
    cluster_id: String,
    instance_group_id: String,
    auto_scaling_policy: AutoScalingPolicy,
}

pub fn put_auto_scaling(call: &mut Call) -> Result<Value> {
    let input: PutAutoScalingInput = call.input()?;
    call.change(&input.cluster_id, |cluster| {
        require_alive(cluster)?;
        let attached = attach_auto_scaling(cluster, &input.instance_group_id, input.auto_scaling_policy)?;
        let policy = auto_scaling_view(attached, "PENDING");
        Ok(json!({
            "ClusterId": cluster.id,
            "ClusterArn": cluster.arn(),
            "InstanceGroupId": input.instance_group_id,
            "AutoScalingPolicy": policy,
        }))
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RemoveAutoScalingInput {
    cluster_id: String,
    instance_group_id: String,
}

pub fn remove_auto_scaling(call: &mut Call) -> Result<Value> {
    let input: RemoveAutoScalingInput = call.input()?;
    call.change(&input.cluster_id, |cluster| {
        require_alive(cluster)?;
        Collection::Groups.require(cluster)?;
        groups::find(cluster, &input.instance_group_id)?.auto_scaling = None;
        Ok(json!({}))
    })
}

pub fn attach_auto_scaling<'a>(
    cluster: &'a mut Cluster,
    group_id: &str,
    mut policy: AutoScalingPolicy,
) -> Result<&'a AutoScalingPolicy> {
    Collection::Groups.require(cluster)?;
    require!(
        cluster.setup.verbatim.auto_scaling_role.is_some(),
        "Automatic scaling needs an AutoScalingRole, which can only be given when the cluster is created."
    );
    require!(cluster.managed_scaling.is_none(), "{ONE_KIND_OF_SCALING}");
    require!(pools::find(cluster, group_id)?.role != Role::Master, "The master instance group cannot be scaled.");
    require!(policy.constraints.min_capacity <= policy.constraints.max_capacity, "MinCapacity exceeds MaxCapacity.");
    policy.rules.iter_mut().for_each(|rule| rule.aim_at(&cluster.id));
    Ok(groups::find(cluster, group_id)?.auto_scaling.insert(policy))
}

pub fn auto_scaling_view(policy: &AutoScalingPolicy, state: &str) -> Value {
    joined(json!({"Status": {"State": state, "StateChangeReason": {"Message": ""}}}), json!(policy))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutManagedScalingInput {
    cluster_id: String,
    managed_scaling_policy: ManagedScalingPolicy,
}

pub fn put_managed_scaling(call: &mut Call) -> Result<Value> {
    let input: PutManagedScalingInput = call.input()?;
    call.change(&input.cluster_id, |cluster| {
        attach_managed_scaling(cluster, input.managed_scaling_policy)?;
        Ok(json!({}))
    })
}

pub fn get_managed_scaling(call: &mut Call) -> Result<Value> {
    let cluster = call.named_cluster()?;
    require_managed_scaling(cluster)?;
    Ok(json!({"ManagedScalingPolicy": cluster.managed_scaling}))
}

pub fn remove_managed_scaling(call: &mut Call) -> Result<Value> {
    let ClusterInput { cluster_id } = call.input()?;
    call.change(&cluster_id, |cluster| {
        require_managed_scaling(cluster)?;
        cluster.managed_scaling = None;
        Ok(json!({}))
    })
}

pub fn attach_managed_scaling(cluster: &mut Cluster, policy: ManagedScalingPolicy) -> Result<()> {
    require_managed_scaling(cluster)?;
    let has_rules = cluster.pools.iter().filter_map(|pool| pool.group()).any(|group| group.auto_scaling.is_some());
    require!(!has_rules, "{ONE_KIND_OF_SCALING}");

    let limits = &policy.compute_limits;
    let native_unit = if cluster.uses_fleets() { UnitType::InstanceFleetUnits } else { UnitType::Instances };
    require!(
        [native_unit, UnitType::Vcpu].contains(&limits.unit_type),
        "UnitType must be {} or VCPU for this cluster.",
        wire_name(native_unit)
    );
    let others = [
        ("MinimumCapacityUnits", Some(limits.minimum_capacity_units)),
        ("MaximumOnDemandCapacityUnits", limits.maximum_on_demand_capacity_units),
        ("MaximumCoreCapacityUnits", limits.maximum_core_capacity_units),
    ];
    for (name, units) in others {
        require!(units <= Some(limits.maximum_capacity_units), "{name} exceeds MaximumCapacityUnits.");
    }
    cluster.managed_scaling = Some(policy);
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AutoTerminationPolicy {
    idle_timeout: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutAutoTerminationInput {
    cluster_id: String,
    #[serde(default)]
    auto_termination_policy: AutoTerminationPolicy,
}

pub fn put_auto_termination(call: &mut Call) -> Result<Value> {
    let input: PutAutoTerminationInput = call.input()?;
    call.change(&input.cluster_id, |cluster| {
        require_alive(cluster)?;
        attach_auto_termination(cluster, input.auto_termination_policy)?;
        Ok(json!({}))
    })
}

pub fn get_auto_termination(call: &mut Call) -> Result<Value> {
    let cluster = call.named_cluster()?;
    require_release(cluster, "Auto-termination")?;
    let policy = cluster.idle_timeout().map(|timeout| json!({"IdleTimeout": timeout.as_secs()}));
    Ok(json!({"AutoTerminationPolicy": policy}))
}

pub fn remove_auto_termination(call: &mut Call) -> Result<Value> {
    let ClusterInput { cluster_id } = call.input()?;
    call.change(&cluster_id, |cluster| {
        require_alive(cluster)?;
        require_release(cluster, "Auto-termination")?;
        cluster.set_idle_timeout(None);
        Ok(json!({}))
    })
}

pub fn attach_auto_termination(cluster: &mut Cluster, policy: AutoTerminationPolicy) -> Result<()> {
    require_release(cluster, "Auto-termination")?;
    let seconds = policy.idle_timeout.unwrap_or(DEFAULT_IDLE_SECONDS);
    require!((60..=604_800).contains(&seconds), "IdleTimeout must be between 60 and 604800 seconds.");
    cluster.set_idle_timeout(Some(Duration::from_secs(seconds)));
    Ok(())
}

/// Even reading this policy fails once the cluster is ending.
fn require_managed_scaling(cluster: &Cluster) -> Result<()> {
    require_alive(cluster)?;
    require_release(cluster, "Managed scaling")
}

fn require_release(cluster: &Cluster, feature: &str) -> Result<()> {
    let supported = cluster.setup.release().is_some_and(|release| release >= [5, 30, 0] && release != [6, 0, 0]);
    require!(supported, "{feature} is not available for release {}.", cluster.setup.release_label);
    Ok(())
}
