//! The rules that span fields. An error is what Spot is certain to refuse or cannot do; the doubtful gets a warning.

use muster_core::model::{Issues, path};
use serde_json::{Value, json};

use super::{
    markers,
    spec::{
        ActionType, Capacity, Group, Lifecycle, Role, ScalingPolicy, Spec, Strategy, Tag, TimeoutAction, Unit,
        VolumeType, number,
    },
};
use crate::{
    SpecContext,
    aws::names::{check_region, release_of},
};

/// AWS allows 50 tags on a resource, of which Muster needs 5.
const MAX_TAGS: usize = 45;
const EMR_METRICS: &str = "AWS/ElasticMapReduce";
const WRAP_HAS_NO_TAGS: &str = "a wrap sends no tags, since the cluster is its owner's; labels stay in Muster";

/// A clone takes these from its origin, and a wrapped cluster has its own.
const ONLY_FOR_NEW: &str = "release_label applications job_flow_role service_role keep_job_flow_alive termination_protected \
    additional_info log_uri custom_ami_id repo_upgrade_on_boot ebs_root_volume_size ec2_key_name security_config \
    managed_primary_security_group managed_replica_security_group service_access_security_group \
    additional_primary_security_groups additional_replica_security_groups";
/// A wrap sends none of these, and no field of the master and core groups.
const NOT_FOR_WRAP: &str =
    "availability_zones provisioning_timeout retries steps_files bootstrap_actions_files configurations_files";

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    unsent_fields(spec, issues);
    strategy(spec, issues);
    for each in spec.groups() {
        group(spec, &each, issues);
    }
    masters(spec, issues);
    weights(spec, issues);
    schedule(spec, issues);
    lifetime(spec, context, issues);
    tags(spec, context, issues);
    check_region("spec.region", spec.region.as_deref().filter(|region| *region != context.region), issues);

    let region = spec.region.as_deref().unwrap_or_default();
    for (index, _) in spec.availability_zones.iter().enumerate().filter(|(_, zone)| !zone.starts_with(region)) {
        issues.warn(path::item("spec.availability_zones", index), format!("does not look like a zone of {region}"));
    }
    if spec.additional_info.as_ref().is_some_and(|text| serde_json::from_str::<Value>(text).is_err()) {
        issues.warn("spec.additional_info", "is not JSON, which EMR expects");
    }
    if spec.repo_upgrade_on_boot.is_some() && spec.custom_ami_id.is_none() {
        issues.warn("spec.repo_upgrade_on_boot", "counts only together with `custom_ami_id`");
    }
    if spec.visible_to_all_users.is_some() {
        issues.warn("spec.visible_to_all_users", "Spot has retired this setting, so it is not sent");
    }
}

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    for (old, new) in to.groups().filter_map(|new| Some((from.group(new.role)?, new))) {
        let (role, target) = (new.role, new.capacity.target);
        if old.has_policies() && !new.has_policies() {
            issues.warn(role.count_path(), format!("without its scaling policies, `{role}` goes back to {target}"));
        } else if role == Role::Core && !new.has_policies() && target < old.capacity.target {
            issues.warn(
                role.count_path(),
                "shrinking core moves HDFS data first, and EMR may stop before it reaches the size",
            );
        }
        if old.volumes != new.volumes {
            issues.warn(role.path("ebs_block_devices"), "nodes that already run keep their disks");
        }
    }
}

pub fn check_relabel(spec: &Spec, issues: &mut Issues) {
    if spec.strategy != Strategy::Wrap {
        issues.warn(
            "labels",
            "Spot keeps the old tags: it takes them only at creation, so labels change in Muster alone",
        );
    }
}

/// Refuses every setting that the strategy's body has no place for.
fn unsent_fields(spec: &Spec, issues: &mut Issues) {
    let fields = json!(spec);
    let is_set = |value: &Value| !value.is_null() && *value != json!([]);
    let mut bare_groups = Vec::new();
    for (name, _) in fields.as_object().into_iter().flatten().filter(|(_, value)| is_set(value)) {
        let among = |names: &str| names.split_whitespace().any(|known| known == name);
        let role = Role::ALL.into_iter().find(|role| name.starts_with(&format!("{role}_")));
        let is_unsent = match spec.strategy {
            Strategy::New => name == "cluster_id",
            Strategy::Clone => among(ONLY_FOR_NEW),
            Strategy::Wrap => among(ONLY_FOR_NEW) || among(NOT_FOR_WRAP) || role.is_some_and(|role| role != Role::Task),
        };
        if is_unsent {
            let message = format!("the strategy `{}` does not send this; remove it", spec.strategy.word());
            issues.error(path::field("spec", name), message);
        } else {
            bare_groups.extend(role.filter(|role| spec.group(*role).is_none()));
        }
    }
    let always = if spec.strategy == Strategy::Wrap { Role::Task } else { Role::Master };
    for role in Role::ALL.into_iter().filter(|role| spec.group(*role).is_none()) {
        if bare_groups.contains(&role) {
            issues.error(role.path("instance_types"), format!("is required, since other `{role}_` fields are set"));
        } else if spec.strategy == Strategy::Clone {
            issues.warn(role.path("instance_types"), "is not set, and Spot may want all three groups for a clone");
        } else if role == always {
            issues
                .error(role.path("instance_types"), format!("is required for the strategy `{}`", spec.strategy.word()));
        }
    }
}

fn strategy(spec: &Spec, issues: &mut Issues) {
    if spec.strategy == Strategy::New {
        if spec.release_label.is_none() {
            issues.error("spec.release_label", "is required for the strategy `new`");
        }
        if spec.group(Role::Task).is_some() && spec.group(Role::Core).is_none() {
            issues.error("spec.task_instance_types", "task nodes need core nodes beside them");
        }
        for (at, role) in [("spec.job_flow_role", &spec.job_flow_role), ("spec.service_role", &spec.service_role)] {
            if role.is_none() {
                issues.warn(at, "is not set, and EMR starts no cluster without this role");
            }
        }
    } else if spec.cluster_id.is_none() {
        issues.error("spec.cluster_id", format!("is required: it names the cluster to {}", spec.strategy.word()));
    }
    if spec.strategy == Strategy::Wrap {
        let message = "terminating deletes only the scaler; that Spot then keeps the wrapped cluster is not confirmed";
        issues.warn("spec.cluster_id", message);
    } else if spec.availability_zones.is_empty() {
        issues.warn("spec.availability_zones", "is not set, and Spot may want at least one zone");
    }
}

fn group(spec: &Spec, group: &Group, issues: &mut Issues) {
    let (role, Capacity { minimum, target, maximum }) = (group.role, group.capacity);
    if minimum > maximum {
        issues.error(role.path("min_size"), format!("is above `{role}_max_size`, which is {maximum}"));
    } else if target < minimum {
        issues.error(role.count_path(), format!("is below `{role}_min_size`, which is {minimum}"));
    } else if target > maximum {
        issues.error(role.count_path(), format!("is above `{role}_max_size`, which is {maximum}"));
    }
    let stated_maximum = if role == Role::Core { spec.core_max_size } else { spec.task_max_size };
    if group.has_policies() && stated_maximum.is_none() {
        issues.error(role.path("max_size"), "is required with scaling policies, as their upper limit");
    }
    for (index, volume) in group.volumes.iter().enumerate() {
        if matches!(volume.volume_type, VolumeType::Io1 | VolumeType::Io2) && volume.iops.is_none() {
            let at = path::item(&role.path("ebs_block_devices"), index);
            issues.error(format!("{at}.iops"), format!("is required for {}", volume.volume_type.word()));
        }
    }
    if group.volumes.len() > 1 {
        issues.warn(role.path("ebs_block_devices"), "Spot documents only one kind of disk for a group");
    }
    let directions = [("up", group.up, ActionType::SetMaxTarget), ("down", group.down, ActionType::SetMinTarget)];
    for (direction, policies, contrary) in directions {
        for (index, each) in policies.iter().enumerate() {
            let at = path::item(&role.path(&format!("scaling_{direction}_policies")), index);
            if policies[..index].iter().any(|other| other.policy_name == each.policy_name) {
                issues.error(format!("{at}.policy_name"), "another policy already has this name");
            }
            if each.action_type == Some(contrary) {
                issues.error(format!("{at}.action_type"), format!("`{}` cannot scale {direction}", contrary.word()));
            }
            policy(&at, each, issues);
        }
    }
}

fn policy(at: &str, policy: &ScalingPolicy, issues: &mut Issues) {
    let numbers = [
        ("adjustment", &policy.adjustment),
        ("min_target_capacity", &policy.min_target_capacity),
        ("max_target_capacity", &policy.max_target_capacity),
        ("target", &policy.target),
        ("minimum", &policy.minimum),
        ("maximum", &policy.maximum),
    ];
    let given: Vec<_> = numbers.into_iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name).collect();
    match policy.action_type {
        None => {
            issues.warn(format!("{at}.action_type"), "is not set, so the policy is sent without an action");
            given.iter().for_each(|name| issues.warn(path::field(at, name), "is not sent without `action_type`"));
        }
        Some(action) => {
            if !given.iter().any(|name| action.reads().contains(name)) {
                issues.error(path::field(at, action.reads()[0]), format!("is required for `{}`", action.word()));
            }
            for name in given.iter().filter(|name| !action.reads().contains(name)) {
                issues.warn(path::field(at, name), format!("means nothing to `{}`", action.word()));
            }
            if action == ActionType::UpdateCapacity && !rise([&policy.minimum, &policy.target, &policy.maximum]) {
                issues.error(format!("{at}.target"), "`minimum`, `target` and `maximum` must be in that order");
            }
            if action == ActionType::Percentage {
                issues.warn(format!("{at}.action_type"), "Spot's API reference does not list this action");
            }
        }
    }
    if policy.unit.is_none() {
        issues.warn(format!("{at}.unit"), "is not set, and Spot may want the metric's unit");
    }
    if policy.namespace != EMR_METRICS {
        issues.warn(format!("{at}.namespace"), format!("Spot documents only {EMR_METRICS}"));
    }
}

fn rise(counts: [&Option<String>; 3]) -> bool {
    counts.into_iter().filter_map(number).is_sorted()
}

fn masters(spec: &Spec, issues: &mut Issues) {
    let Some(masters) = spec.group(Role::Master) else { return };
    if masters.capacity.target == 2 {
        issues.error("spec.master_target", "EMR runs 1 or 3 masters");
    }
    if masters.capacity.target == 3 {
        if masters.lifecycle == Lifecycle::Spot {
            issues.error("spec.master_lifecycle", "must be ON_DEMAND with 3 masters");
        }
        if spec.release_label.as_deref().and_then(release_of).is_some_and(|version| version < (5, 23)) {
            issues.error("spec.release_label", "3 masters need emr-5.23.0 or later");
        }
    }
}

fn weights(spec: &Spec, issues: &mut Issues) {
    let weighted: Vec<_> = spec.groups().filter(|group| group.unit == Some(Unit::Weight)).collect();
    for (index, weight) in spec.instance_weights.iter().enumerate() {
        let at = format!("spec.instance_weights[{index}].instance_type");
        if spec.instance_weights[..index].iter().any(|other| other.instance_type == weight.instance_type) {
            issues.error(at, "already has a weight");
        } else if !weighted.iter().any(|group| group.instance_types.contains(&weight.instance_type)) {
            issues.warn(at, "is in no group whose unit is `weight`");
        }
    }
    for group in &weighted {
        let has_weight = |name: &&String| spec.instance_weights.iter().any(|weight| weight.instance_type == **name);
        for name in group.instance_types.iter().filter(|name| !has_weight(name)) {
            let message = format!("{name} is not in `instance_weights`, so Muster cannot tell when the group is full");
            issues.warn(group.role.path("unit"), message);
        }
    }
}

fn schedule(spec: &Spec, issues: &mut Issues) {
    for (index, task) in spec.scheduled_tasks.iter().enumerate() {
        let at = path::item("spec.scheduled_tasks", index);
        let counts = [&task.min_capacity, &task.desired_capacity, &task.max_capacity];
        if spec.group(Role::Task).is_none() {
            issues.error(format!("{at}.instance_group_type"), "there is no task group to resize");
        }
        if !may_be_cron(&task.cron) {
            issues.error(format!("{at}.cron"), "expected a cron expression such as `0 6 * * 1-5`");
        }
        if counts.iter().all(|count| count.is_none()) {
            issues.error(format!("{at}.desired_capacity"), "is required, unless a minimum or maximum is set");
        } else if !rise(counts) {
            issues.error(format!("{at}.desired_capacity"), "the minimum, size and maximum must be in that order");
        }
    }
}

/// Dialects differ once there are seconds or years, so only the five classic fields have their numbers checked.
fn may_be_cron(text: &str) -> bool {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let within = |(field, highest): (&&str, u32)| {
        let mut numbers = field.split([',', '-']).filter_map(|part| part.split('/').next()?.parse::<u32>().ok());
        numbers.all(|number| number <= highest)
    };
    matches!(fields.len(), 6 | 7) || (fields.len() == 5 && fields.iter().zip([59, 23, 31, 12, 7]).all(within))
}

fn lifetime(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    let has_retries = spec.retries.is_some_and(|retries| retries > 0);
    let tries_again = spec.provisioning_timeout.as_ref().is_some_and(|it| it.timeout_action == TimeoutAction::Retry);
    if has_retries && !tries_again && spec.strategy != Strategy::Wrap {
        issues.error("spec.retries", "needs a `provisioning_timeout` with the action `terminateAndRetry`");
    }
    if tries_again && !has_retries {
        issues.warn("spec.retries", "is not set, so Muster gives up after the first timeout");
    }
    if !spec.termination_policies.is_empty() {
        if spec.strategy == Strategy::Wrap {
            issues.error("spec.termination_policies", "would have Spot end the wrapped cluster, which is not Muster's");
        } else if context.protected {
            issues.warn("spec.termination_policies", "Spot ends the cluster by these, although it is `protected`");
        }
    }
    if spec.keep_job_flow_alive == Some(false) && spec.steps_files.is_empty() {
        issues.warn("spec.keep_job_flow_alive", "is off and there are no steps, so the cluster ends once it is up");
    }
}

fn tags(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    if spec.strategy == Strategy::Wrap {
        if !spec.tags.is_empty() {
            issues.warn("spec.tags", WRAP_HAS_NO_TAGS);
        }
        if !context.labels.is_empty() {
            issues.warn("labels", WRAP_HAS_NO_TAGS);
        }
        return;
    }
    for (index, Tag { key, value }) in spec.tags.iter().enumerate() {
        let at = format!("spec.tags[{index}].key");
        if let Some(prefix) = markers::reserved_prefix(key) {
            issues.error(at, format!("keys that start with `{prefix}` are reserved"));
        } else if spec.tags[..index].iter().any(|other| other.key == *key) {
            issues.error(at, "is given twice");
        } else if context.labels.get(key).is_some_and(|label| label != value) {
            issues.warn(at, "is also a label, whose value is sent instead");
        }
    }
    for (key, value) in &context.labels {
        if key.to_lowercase().starts_with("aws:") || key.chars().count() > 128 || value.chars().count() > 256 {
            let message = "an AWS tag has a key of at most 128 characters, not `aws:…`, and a value of at most 256";
            issues.error(path::key("labels", key), message);
        }
    }
    if context.labels.len() + spec.tags.iter().filter(|tag| !context.labels.contains_key(&tag.key)).count() > MAX_TAGS {
        issues.error("spec.tags", format!("together with the labels, there may be at most {MAX_TAGS}"));
    }
}
