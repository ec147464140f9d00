//! The rules of the groups: their sizes, their hardware, and which go together.

use muster_core::model::{Issue, Issues};

use crate::gcp_dataproc::spec::{
    CONFIG, ClusterConfig, ClusterType, Disks, Group, GroupRole, Hardware, MASTER, Role, SECONDARY, Spec, WORKER,
    ZERO_WORKERS, short_name,
};

pub fn check(spec: &Spec, issues: &mut Issues) {
    for group in spec.groups() {
        size(spec, &group, issues);
        hardware(&group, issues);
        selections(&group, issues);
    }
    let Some(config) = spec.config() else { return };
    auxiliary(config, issues);
    one_form(spec, config, issues);
    if spec.is_single_node() && spec.policy().is_some() {
        issues.error(format!("{CONFIG}.autoscaling_config"), "a single-node cluster cannot be resized");
    }
    if spec.mix().is_some() && !spec.is_preemptible() {
        let at = format!("{CONFIG}.preemptible_worker_config.instance_flexibility_policy.provisioning_model_mix");
        issues.warn(at, "counts only for spot workers; set `preemptibility` to SPOT");
    }
}

pub fn has_drivers(spec: &Spec) -> bool {
    spec.config().is_some_and(|config| !config.auxiliary_node_groups.is_empty())
}

pub fn autoscaled_drivers(spec: &Spec) -> Option<Issue> {
    let message = "Dataproc cannot autoscale a cluster with `auxiliary_node_groups`; remove one of the two";
    (has_drivers(spec) && spec.policy().is_some()).then(|| Issue::new(format!("{CONFIG}.autoscaling_config"), message))
}

fn size(spec: &Spec, group: &Group, issues: &mut Issues) {
    let message = match (group.role, group.size) {
        (Role::Master, 2) => "a cluster has 1 or 3 masters".into(),
        (Role::Master, 3) if spec.is_single_node() => "a single-node cluster has 1 master".into(),
        (Role::Worker, 1..) if spec.is_zero_scale() || spec.is_of_type(ClusterType::SingleNode) => {
            "must be 0, since this `cluster_type` has no primary workers".into()
        }
        (Role::Worker, 0 | 1) if !spec.is_single_node() && !spec.is_zero_scale() => {
            format!("must be at least 2, or 0 with `cluster_type: SINGLE_NODE` or the property `{ZERO_WORKERS}`")
        }
        (Role::Worker, size) if spec.min_workers() > Some(size) => "is below `min_num_instances`".into(),
        (Role::Secondary, 1..) if spec.is_single_node() => "a single-node cluster has no secondary workers".into(),
        _ => return,
    };
    issues.error(group.count_path(), message);
}

fn hardware(group: &Group, issues: &mut Issues) {
    let at = |field: &str| format!("{}.{field}", group.path);
    if group.class.and_then(|it| it.core_count).is_some_and(|cores| !cores.is_power_of_two()) {
        issues.error(at("core_count"), "must be 2, 4, 8, 16 or 32");
    }
    if let Some(own) = group.disks() {
        disks(own, &at("disk_config"), issues);
        if group.role == Role::Secondary && group.size == 0 && *own != Disks::default() {
            issues.warn(at("disk_config"), "Dataproc forgets the disks of a secondary group that starts empty");
        }
    }
    let is_e2 = group.machine_type().is_some_and(|uri| short_name(uri).starts_with("e2-"));
    let Some(e2) = group.hardware.filter(|_| is_e2) else { return };
    let lacking = [
        ("min_cpu_platform", e2.min_cpu_platform.as_deref().is_some_and(|it| it != "AUTOMATIC")),
        ("disk_config.num_local_ssds", group.disks().is_some_and(|it| it.num_local_ssds > Some(0))),
        ("accelerators", !e2.accelerators.is_empty()),
    ];
    for (field, _) in lacking.into_iter().filter(|(_, is_asked)| *is_asked) {
        issues.warn(at(field), "E2 machines do not offer this");
    }
}

fn disks(disks: &Disks, at: &str, issues: &mut Issues) {
    if disks.boot_disk_size_gb.is_some_and(|size| size < 30) {
        issues.warn(format!("{at}.boot_disk_size_gb"), "current images need at least 30 GB");
    }
    let has_speed = disks.boot_disk_provisioned_iops.or(disks.boot_disk_provisioned_throughput).is_some();
    if has_speed && disks.boot_disk_type.as_deref().is_some_and(|it| it.starts_with("pd-")) {
        issues.error(format!("{at}.boot_disk_type"), "must be hyperdisk-balanced for a provisioned speed");
    }
}

fn selections(group: &Group, issues: &mut Issues) {
    let any_has_disks = group.selections.iter().any(|it| it.disk_config.is_some());
    for (index, selection) in group.selections.iter().enumerate() {
        let at =
            |field| format!("{}.instance_flexibility_policy.instance_selection_lists[{index}].{field}", group.path);
        if selection.machine_types.is_empty() {
            issues.error(at("machine_types"), "must not be empty");
        }
        match &selection.disk_config {
            Some(own) => disks(own, &at("disk_config"), issues),
            None if any_has_disks => issues.error(at("disk_config"), "is required, since another item has one"),
            None => {}
        }
    }
    if any_has_disks && group.disks().is_some() {
        let message = "give this, or one in each item of `instance_selection_lists`, not both";
        issues.error(format!("{}.disk_config", group.path), message);
    }
}

fn auxiliary(config: &ClusterConfig, issues: &mut Issues) {
    let mut taken = vec![MASTER, WORKER, SECONDARY];
    for (index, group) in config.auxiliary_node_groups.iter().enumerate() {
        let at = format!("{CONFIG}.auxiliary_node_groups[{index}]");
        let id = group.node_group_id.as_deref().unwrap_or_default();
        if taken.contains(&id) {
            issues.error(format!("{at}.node_group_id"), format!("another group is already called `{id}`"));
        }
        taken.push(id);
        if group.node_groups.iter().any(|it| !it.roles.contains(&GroupRole::Driver)) {
            issues.error(format!("{at}.node_groups[0].roles"), "must include DRIVER");
        }
    }
}

/// Refuses the groups that the request would not have.
fn one_form(spec: &Spec, config: &ClusterConfig, issues: &mut Issues) {
    let (others, message) = if spec.is_flexible() {
        let standard = vec![
            ("master_config", config.master_config.is_some()),
            ("worker_config", config.worker_config.is_some()),
            ("preemptible_worker_config", config.preemptible_worker_config.is_some()),
        ];
        (standard, "cannot be mixed with `master_flexible_config`; use the group's flexible config")
    } else {
        let flexible = vec![
            ("worker_flexible_config", config.worker_flexible_config.is_some()),
            ("secondary_worker_flexible_config", config.secondary_worker_flexible_config.is_some()),
        ];
        (flexible, "needs `master_flexible_config` instead of `master_config`")
    };
    for (field, _) in others.into_iter().filter(|(_, is_set)| *is_set) {
        issues.error(format!("{CONFIG}.{field}"), message);
    }
    let has_settings =
        |group: &Group| group.hardware.is_some_and(|it| *it != Hardware::default()) || !group.selections.is_empty();
    if let Some(workers) = spec.group(WORKER).filter(|group| spec.is_zero_scale() && has_settings(group)) {
        issues.error(workers.path, "a zero-scale cluster has no primary workers; use `preemptible_worker_config`");
    }
}
