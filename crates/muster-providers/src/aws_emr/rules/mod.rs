//! The rules that span fields. An error is what EMR is certain to refuse; the merely doubtful gets a warning.

mod change;
mod limits;
mod release;
mod surroundings;

use aws_sdk_emr::types::Unit;
use muster_core::model::{Issues, nearest, path, reserved_key_fault};

pub use self::{
    change::{check_change, coexistence_conflict},
    limits::check_new_limits,
};
use super::spec::{
    CORE, CapacityUnit, FleetType, Hardware, Launch, MASTER, Market, NodeRole, Nodes, OnFailure, Pool, ScalingStrategy,
    Spec, Volume, VolumeType,
};
use crate::{SpecContext, aws::names::check_region};

/// AWS allows 50 tags on a resource, of which Muster needs 5.
const MAX_TAGS: usize = 45;

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    layout(spec, issues);
    for pool in spec.pools() {
        match &pool.nodes {
            Nodes::Group(hardware) => group(spec, &pool, hardware, issues),
            Nodes::Fleet { types, launch } => fleet(&pool, types, *launch, issues),
        }
    }
    masters(spec, issues);
    surroundings::check(spec, context, issues);
    limits::check(spec, context, issues);
    steps(spec, issues);
    managed_scaling(spec, issues);
    release::check(spec, issues);
    lifetime(spec, context, issues);
    tags(spec, context, issues);
    applications(spec, issues);
    check_region("spec.region", spec.region.as_deref().filter(|region| *region != context.region), issues);

    if spec.configurations.is_some() {
        issues.error("spec.configurations", "is another name for `configurations_json`; give only one of them");
    }
    if spec.kerberos_attributes.is_some() && spec.security_configuration.is_none() {
        issues.warn("spec.kerberos_attributes", "needs a `security_configuration` that turns Kerberos on");
    }
    if spec.log_encryption_kms_key_id.is_some() && spec.log_uri.is_none() {
        issues.warn("spec.log_encryption_kms_key_id", "has no logs to encrypt without `log_uri`");
    }
    if !spec.is_visible() {
        issues.warn("spec.visible_to_all_users", "AWS no longer hides a cluster for this; use IAM policies");
    }
}

/// Only a warning: new releases bring new applications.
fn applications(spec: &Spec, issues: &mut Issues) {
    const KNOWN: &str = "AmazonCloudWatchAgent Flink Ganglia HBase HCatalog Hadoop Hive Hue JupyterEnterpriseGateway JupyterHub \
                         Livy MXNet Mahout Oozie Phoenix Pig Presto PrestoSQL Spark Sqoop TensorFlow Tez Trino Zeppelin ZooKeeper";
    for (index, name) in spec.applications.iter().enumerate() {
        if !KNOWN.split(' ').any(|known| known.eq_ignore_ascii_case(name)) {
            let advice =
                nearest(name, KNOWN.split(' ')).map(|known| format!("; did you mean `{known}`?")).unwrap_or_default();
            issues
                .warn(path::item("spec.applications", index), format!("Muster knows no application `{name}`{advice}"));
        }
    }
}

fn layout(spec: &Spec, issues: &mut Issues) {
    let pools = spec.pools();
    let (groups, fleets): (Vec<&Pool>, Vec<&Pool>) = pools.iter().partition(|pool| pool.hardware().is_some());
    if let Some(group) = groups.first() {
        for fleet in &fleets {
            let message =
                format!("a cluster has instance groups or instance fleets, not both; {} is set too", group.path);
            issues.error(&fleet.path, message);
        }
    }
    if spec.pool(MASTER).is_none() {
        let field = if fleets.is_empty() { "spec.master_instance_group" } else { "spec.master_instance_fleet" };
        issues.error(field, "is required: every cluster has a master group or a master fleet");
    }
    if let (None, Some(task)) = (spec.pool(CORE), pools.iter().find(|pool| pool.role == NodeRole::Task)) {
        issues.error(&task.path, "task nodes need core nodes beside them");
    }
    for (index, group) in spec.task_instance_groups.iter().enumerate() {
        let mut taken = spec.task_instance_groups[..index].iter().map(|group| &*group.name).chain([MASTER, CORE]);
        if taken.any(|name| name == group.name) {
            let message = format!("another group is already called `{}`", group.name);
            issues.error(format!("spec.task_instance_groups[{index}].name"), message);
        }
    }
}

fn group(spec: &Spec, pool: &Pool, hardware: &Hardware, issues: &mut Issues) {
    if hardware.market == Market::OnDemand && hardware.bid_price.is_some() {
        issues.error(format!("{}.bid_price", pool.path), "applies only to the market SPOT");
    }
    volumes(&hardware.volumes, &pool.path, issues);

    let Some(policy) = pool.policy else { return };
    let at = format!("{}.autoscaling_policy", pool.path);
    if spec.managed_scaling_policy.is_some() {
        issues.error(
            &at,
            "cannot be combined with `managed_scaling_policy`: two autoscalers would undo each other's changes",
        );
    }
    if spec.autoscaling_role.is_none() {
        issues.warn(&at, "EMR attaches a policy only if the cluster was created with an `autoscaling_role`");
    }
    if policy.constraints.min_capacity > policy.constraints.max_capacity {
        issues.error(format!("{at}.Constraints.MinCapacity"), "must not be above MaxCapacity");
    }
    for (index, rule) in policy.rules.iter().enumerate() {
        let unit = rule.trigger.cloud_watch_alarm_definition.unit.as_deref();
        if unit.is_some_and(|unit| Unit::try_parse(&unit.to_uppercase()).is_err()) {
            let at = format!("{at}.Rules[{index}].Trigger.CloudWatchAlarmDefinition.Unit");
            issues.error(at, format!("must be one of {}", Unit::values().join(", ")));
        }
    }
}

fn fleet(pool: &Pool, types: &[FleetType], launch: Option<&Launch>, issues: &mut Issues) {
    let at = format!("{}.instance_type_configs", pool.path);
    if types.is_empty() {
        issues.error(&at, "needs at least one instance type");
    }
    if types.len() > 5 && launch.is_none() {
        issues.warn(&at, "EMR documents a limit of five, unless `launch_specifications` has an allocation strategy");
    }
    if launch.is_some_and(Launch::goes_by_priority) && types.iter().all(|config| config.priority.is_none()) {
        issues.warn(&at, "the allocation strategy uses `priority`, and none of these has one");
    }
    if pool.role == NodeRole::Core && pool.size.total() == 0 {
        issues.error(pool.count_path(), "a core fleet needs on-demand or spot capacity of at least 1");
    }
    for (index, config) in types.iter().enumerate() {
        let at = path::item(&at, index);
        if config.bid_price.is_some() && config.bid_price_as_percentage_of_on_demand_price.is_some() {
            issues.warn(format!("{at}.bid_price"), "the spot limit is also given as a percentage; EMR expects one");
        }
        volumes(&config.ebs_configs, &at, issues);
    }
    let spot = launch.and_then(|launch| launch.spot_specifications.first());
    let at = format!("{}.launch_specifications.spot_specifications[0].block_duration_minutes", pool.path);
    match spot.and_then(|spot| spot.block_duration_minutes) {
        None | Some(0) => {}
        Some(minutes) if minutes % 60 == 0 => issues.warn(at, "AWS has stopped offering spot blocks"),
        Some(_) => issues.error(at, "must be a multiple of 60"),
    }
}

fn volumes(volumes: &[Volume], owner: &str, issues: &mut Issues) {
    use VolumeType::*;
    let at = format!("{owner}.ebs_configs");
    for volume in volumes {
        let sort = volume.volume_type.word();
        match (volume.volume_type, volume.iops) {
            (Io1 | Io2, None) => issues.error(&at, format!("a volume of type {sort} needs `iops`")),
            (Gp2 | St1 | Sc1 | Standard, Some(_)) => issues.warn(&at, format!("type {sort} takes no `iops`")),
            _ => {}
        }
        if volume.throughput.is_some() && volume.volume_type != Gp3 {
            issues.warn(&at, format!("type {sort} takes no `throughput`"));
        }
    }
}

fn masters(spec: &Spec, issues: &mut Issues) {
    let Some(master) = spec.pool(MASTER) else { return };
    match master.size.total() {
        1 => {}
        3 if spec.pool(CORE).is_none() => issues.warn(master.count_path(), "three masters need core nodes"),
        3 => {}
        count => issues.error(master.count_path(), format!("EMR runs 1 or 3 masters, not {count}")),
    }
    if spec.has_three_masters() && spec.keep_job_flow_alive_when_no_steps == Some(false) {
        issues.error("spec.keep_job_flow_alive_when_no_steps", "EMR always keeps a cluster with three masters alive");
    }
    if master.has_spot() && !spec.has_three_masters() {
        issues.warn(master.path, "the whole cluster ends when AWS takes a spot master back");
    }
}

fn managed_scaling(spec: &Spec, issues: &mut Issues) {
    let Some(policy) = &spec.managed_scaling_policy else { return };
    let (limits, at) = (&policy.compute_limits, "spec.managed_scaling_policy");
    let capped = [
        ("minimum_capacity_units", Some(limits.minimum_capacity_units)),
        ("maximum_on_demand_capacity_units", limits.maximum_on_demand_capacity_units),
        ("maximum_core_capacity_units", limits.maximum_core_capacity_units),
    ];
    for (field, _) in capped.iter().filter(|(_, units)| *units > Some(limits.maximum_capacity_units)) {
        issues.error(format!("{at}.compute_limits.{field}"), "must not be above `maximum_capacity_units`");
    }
    let unit_type = format!("{at}.compute_limits.unit_type");
    match (spec.uses_fleets(), limits.unit_type) {
        (false, CapacityUnit::FleetUnits) => issues.error(unit_type, "instance groups count in Instances or VCPU"),
        (true, CapacityUnit::Instances | CapacityUnit::Vcpu) => {
            issues.error(unit_type, "instance fleets count in InstanceFleetUnits");
        }
        _ => {}
    }
    if let Some(index) = policy.utilization_performance_index {
        let at = format!("{at}.utilization_performance_index");
        if ![1, 25, 50, 75, 100].contains(&index) {
            issues.error(at, "must be 1, 25, 50, 75 or 100");
        } else if policy.scaling_strategy != Some(ScalingStrategy::Advanced) {
            issues.error(at, "counts only with `scaling_strategy: ADVANCED`");
        }
    }
}

fn steps(spec: &Spec, issues: &mut Issues) {
    let first_late = spec.first_steps().len();
    let all_go_on = spec.steps.iter().all(|step| step.action_on_failure == OnFailure::Continue);
    if first_late < spec.steps.len() && !(spec.keeps_alive() && all_go_on) {
        let message = "differs from the role of the step before, so Muster sends this step once the cluster runs; keep \
                       the cluster alive, and give each step `action_on_failure: CONTINUE`";
        issues.error(format!("spec.steps[{first_late}].execution_role_arn"), message);
    }
}

fn lifetime(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    if !spec.keeps_alive() {
        let message = "EMR ends the cluster as soon as it has no step left to run";
        issues.warn("spec.keep_job_flow_alive_when_no_steps", message);
    }
    if context.protected && (!spec.keeps_alive() || spec.auto_termination_policy.is_some()) {
        issues.warn(
            "protected",
            "only stops Muster from ending the cluster; this spec still tells EMR to end the cluster by itself",
        );
    }
}

fn tags(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    for (field, tags) in [("labels", &context.labels), ("spec.tags", &spec.tags)] {
        for (key, value) in tags {
            let at = path::key(field, key);
            if key.to_lowercase().starts_with("aws:") {
                issues.error(at, "keys that start with `aws:` are reserved by AWS");
            } else if key.chars().count() > 128 || value.chars().count() > 256 {
                issues.error(at, "an AWS tag has at most 128 characters of key and 256 of value");
            }
        }
    }
    for (key, value) in &spec.tags {
        let at = path::key("spec.tags", key);
        if let Some(fault) = reserved_key_fault(key) {
            issues.error(at, fault);
        } else if context.labels.get(key).is_some_and(|label| label != value) {
            issues.warn(at, "differs from the label with the same key; EMR gets this value");
        }
    }
    let count = spec.tags.len() + context.labels.keys().filter(|key| !spec.tags.contains_key(*key)).count();
    if count > MAX_TAGS {
        issues.error("spec.tags", format!("tags and labels come to {count}; the limit is {MAX_TAGS}"));
    }
}
