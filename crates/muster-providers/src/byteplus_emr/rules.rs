//! The rules that span fields. Errors are for what BytePlus would refuse or ignore; warnings are for the doubtful.

use muster_core::model::Issues;
use serde_json::json;

use super::{
    spec::{
        ChargeType, ConnectionType, DeployMode, Group, GroupType, Scope, ScopeType, ScriptType, Spec, VOLUME_TYPES,
    },
    tags,
    wire::ONLY_WITH_THE_CLUSTER,
};
use crate::SpecContext;

const GROUPS: &str = "spec.node_group_attributes";

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    billing(spec, issues);
    masters(spec, issues);
    groups(spec, issues);
    applications(spec, issues);
    scripts(spec, issues);
    tags::check(spec, &context.labels, issues);
    if let (Some(zone), Some(region)) = (&spec.node_attribute.zone_id, &spec.region)
        && !zone.starts_with(region)
    {
        issues.warn("spec.node_attribute.zone_id", format!("does not look like a zone of {region}"));
    }
}

fn billing(spec: &Spec, issues: &mut Issues) {
    const TERMS: &str = "spec.charge_pre_config";
    match (spec.charge_type, &spec.charge_pre_config) {
        (ChargeType::Prepaid, None) => issues.error(TERMS, "is required when `charge_type` is PRE"),
        (ChargeType::PayAsYouGo, Some(_)) => issues.warn(TERMS, "counts only when `charge_type` is PRE"),
        (ChargeType::PayAsYouGo, None) => {}
        (ChargeType::Prepaid, Some(terms)) => {
            issues.warn("spec.charge_type", "is paid up front, and BytePlus may refuse to end it before its term");
            if terms.charge_type == Some(ChargeType::PayAsYouGo) {
                issues.error(format!("{TERMS}.charge_type"), "contradicts the cluster's `charge_type`");
            }
            let has_renewal_terms = terms.auto_renew_period.is_some() || terms.auto_renew_period_unit.is_some();
            if has_renewal_terms && terms.auto_renew != Some(true) {
                issues.warn(format!("{TERMS}.auto_renew"), "is off, so the renewal period does not count");
            }
        }
    }
    for (at, group) in spec.placed_groups().filter(|(_, group)| spec.charge_type_of(group) != spec.charge_type) {
        if spec.charge_type == ChargeType::PayAsYouGo || group.node_group_type != GroupType::Task {
            let message = "must be the cluster's; only a task group of a prepaid cluster can differ";
            issues.error(format!("{at}.charge_type"), message);
        }
    }
}

fn masters(spec: &Spec, issues: &mut Issues) {
    let mut masters = spec.placed_groups().filter(|(_, group)| group.node_group_type == GroupType::Master);
    let Some((at, master)) = masters.next() else { return issues.error(GROUPS, "needs a group of type MASTER") };
    let doubt = match (spec.deploy_mode == Some(DeployMode::HighlyAvailable), master.node_count) {
        (true, ..3) => Some("is low for HIGH_AVAILABLE, where a quorum takes 3 masters"),
        (false, 2..) => Some("is more than 1, although `deploy_mode` is not HIGH_AVAILABLE"),
        _ => None,
    };
    if let Some(doubt) = doubt {
        issues.warn(format!("{at}.node_count"), doubt);
    }
    for (at, _) in masters {
        issues.warn(format!("{at}.node_group_type"), "makes a second MASTER group, which BytePlus may refuse");
    }
}

fn groups(spec: &Spec, issues: &mut Issues) {
    let all = &spec.node_group_attributes;
    let subnet = all.iter().find_map(|group| group.subnet_ids.first());
    for (index, (at, group)) in spec.placed_groups().enumerate() {
        if all[..index].iter().any(|other| other.node_group_name == group.node_group_name) {
            issues.error(format!("{at}.node_group_name"), "another group is already called that");
        }
        if group.subnet_ids.first() != subnet {
            issues.error(format!("{at}.subnet_ids"), "must be the same subnet in every group");
        }
        if group.node_group_type == GroupType::Master
            && group.ecs_key_pair_name.is_none()
            && group.ecs_password.is_none()
        {
            issues.warn(format!("{at}.ecs_key_pair_name"), "is unset, as is `ecs_password`; BytePlus may want one");
        }
        let of_data = group.data_disks.iter().map(|disks| ("data_disks[0]", &disks.volume_type));
        for (disk, volume_type) in of_data.chain([("system_disk", &group.system_disk.volume_type)]) {
            if volume_type.as_deref().is_some_and(|given| !VOLUME_TYPES.contains(&given)) {
                issues.warn(format!("{at}.{disk}.volume_type"), format!("is none of {}", VOLUME_TYPES.join(", ")));
            }
        }
    }
}

fn applications(spec: &Spec, issues: &mut Issues) {
    for (index, extra) in spec.application_extras.iter().enumerate() {
        let at = format!("spec.application_extras[{index}]");
        let is_installed = |name: &String| spec.application_names.iter().any(|it| it.eq_ignore_ascii_case(name));
        if !extra.application_name.as_ref().is_some_and(is_installed) {
            issues.warn(format!("{at}.application_name"), "is not among `application_names`");
        }
        if let Some(store) = extra.connection_type.filter(|store| *store != ConnectionType::BuiltIn)
            && extra.connection_id.is_none()
        {
            issues.warn(
                format!("{at}.connection_id"),
                format!("is unset, so {} has no store to connect to", store.word()),
            );
        }
        for (index, setting) in extra.application_configs.iter().enumerate() {
            let at = format!("{at}.application_configs[{index}]");
            scope(spec, setting.effective_scope.as_ref(), &at, issues);
        }
        for (index, layout) in extra.application_component_layouts.iter().enumerate() {
            let at = format!("{at}.application_component_layouts[{index}]");
            scope(spec, layout.effective_scope.as_ref(), &at, issues);
        }
    }
}

fn scripts(spec: &Spec, issues: &mut Issues) {
    for (index, script) in spec.bootstrap_scripts.iter().enumerate() {
        let at = format!("spec.bootstrap_scripts[{index}]");
        if script.script_type == Some(ScriptType::Normal) && script.execution_moment.is_some() {
            issues.warn(format!("{at}.execution_moment"), "counts only when `script_type` is BOOTSTRAP");
        }
        scope(spec, script.effective_scope.as_ref(), &at, issues);
    }
}

fn scope(spec: &Spec, scope: Option<&Scope>, owner: &str, issues: &mut Issues) {
    let Some(scope) = scope else { return };
    let lists = [
        (ScopeType::GroupName, "node_group_names", scope.node_group_names.len()),
        (ScopeType::GroupId, "node_group_ids", scope.node_group_ids.len()),
        (ScopeType::GroupType, "node_group_types", scope.node_group_types.len()),
        (ScopeType::NodeName, "node_names", scope.node_names.len()),
        (ScopeType::NodeId, "node_ids", scope.node_ids.len()),
        (ScopeType::ComponentName, "component_names", scope.component_names.len()),
    ];
    for (picker, list, length) in lists {
        let (at, when) = (format!("{owner}.effective_scope.{list}"), picker.word());
        match (scope.effective_type == Some(picker), length) {
            (true, 0) => issues.error(at, format!("is required when `effective_type` is {when}")),
            (false, 1..) => issues.warn(at, format!("counts only when `effective_type` is {when}")),
            _ => {}
        }
    }
    for name in scope.node_group_names.iter().filter(|name| spec.group(name).is_none()) {
        issues.warn(format!("{owner}.effective_scope.node_group_names"), format!("no group is called `{name}`"));
    }
}

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    let mut renamed = Vec::new();
    for (at, group) in to.placed_groups() {
        match (from.group(&group.node_group_name), to.renamed_from(from, group)) {
            (Some(old), _) => changed_group(old, group, &at, issues),
            (None, Some(old)) => {
                let only_renamed = Group { node_group_name: group.node_group_name.clone(), ..old.clone() } == *group;
                if !only_renamed || renamed.contains(&old) {
                    let message = format!("renames `{}`; do that by itself, with no other change", old.node_group_name);
                    issues.error(format!("{at}.node_group_name"), message);
                }
                renamed.push(old);
            }
            (None, None) => added_group(group, &at, issues),
        }
    }
    for old in from.node_group_attributes.iter().filter(|old| !renamed.contains(old)) {
        let name = &old.node_group_name;
        match (to.group(name), old.node_group_type) {
            (Some(_), _) => {}
            (None, GroupType::Task) => issues.warn(GROUPS, format!("removes `{name}`, and what runs on its nodes")),
            (None, _) => issues.error(GROUPS, format!("must keep `{name}`: only task groups can be removed")),
        }
    }
}

fn changed_group(old: &Group, new: &Group, at: &str, issues: &mut Issues) {
    let count = format!("{at}.node_count");
    match new.node_group_type {
        GroupType::Master if new.node_count != old.node_count => {
            issues.error(count, "cannot change: the masters are fixed when the cluster is created")
        }
        GroupType::Core if new.node_count < old.node_count => {
            issues.warn(count, "takes away nodes that hold HDFS data, which BytePlus may refuse")
        }
        _ => {}
    }
    if new.data_disk_size() < old.data_disk_size() {
        issues.error(format!("{at}.data_disks[0].size"), format!("cannot shrink from {} GB", old.data_disk_size()));
    }
    if new.ecs_instance_types != old.ecs_instance_types {
        issues.warn(format!("{at}.ecs_instance_types"), "may restart the group's nodes");
    }
}

fn added_group(group: &Group, at: &str, issues: &mut Issues) {
    if group.node_group_type != GroupType::Task {
        issues.warn(format!("{at}.node_group_type"), "is not TASK, so BytePlus may refuse to add the group");
    }
    let fields = json!(group);
    for field in ONLY_WITH_THE_CLUSTER.into_iter().filter(|field| !fields[field].is_null()) {
        issues.warn(format!("{at}.{field}"), "is not sent: BytePlus takes it only for groups made with the cluster");
    }
}
