//! Limits that AWS documents, but that a running cluster may be beyond. Such a cluster must stay editable, so a limit
//! is an error only for a new cluster, or for the change that crosses it.

use muster_core::model::{Issue, Issues, Tags, path};

use crate::{
    SpecContext,
    adapter::outside_yarn,
    aws::partition::Partition,
    aws_emr::spec::{MASTER, Spec, Volume, VolumeType},
};

/// AWS raises this quota on request.
const USUAL_GROUP_QUOTA: u32 = 2000;
const MAX_ROOT_GIB: i32 = 100;

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    let mut crossed = crossed(spec);
    let added = tags("labels", &context.added_labels);
    crossed.extend(tags("labels", &context.labels).into_iter().filter(|fault| !added.contains(fault)));
    issues.errors.extend(added);
    let region = spec.region.as_deref().unwrap_or(&context.region);
    if Partition::of(region) != Partition::of(&context.region) {
        let message = format!("is in another partition of AWS than the account's region, {}", context.region);
        crossed.push(Issue::new("spec.region", message));
    }
    if context.is_new { &mut issues.errors } else { &mut issues.warnings }.extend(crossed);

    for pool in spec.pools().iter().filter(|pool| pool.hardware().is_some() && pool.size.count > USUAL_GROUP_QUOTA) {
        let message = format!("EMR allows {USUAL_GROUP_QUOTA} nodes in a group, unless AWS has raised your quota");
        issues.warn(pool.count_path(), message);
    }
}

/// Paths are not compared, since a group can move within its list.
pub fn check_new_limits(from: &Spec, to: &Spec, issues: &mut Issues) {
    let known = crossed(from);
    issues.errors.extend(crossed(to).into_iter().filter(|new| known.iter().all(|old| old.message != new.message)));
}

fn crossed(spec: &Spec) -> Vec<Issue> {
    let mut issues = Issues::default();
    if spec.name.as_ref().is_some_and(|name| name.contains(['<', '>', '$', '|', '`'])) {
        issues.error("spec.name", "EMR allows no <, >, $, | or backtick in a name");
    }
    if let Some(master) = spec.pool(MASTER).filter(|master| spec.has_three_masters() && master.has_spot()) {
        issues.error(master.path, "EMR runs three masters only on demand, never as spot instances");
    }
    let unseen = outside_yarn(&spec.applications).join(" and ");
    if spec.auto_termination_policy.is_some() && !unseen.is_empty() {
        let message = format!(
            "EMR does not see the work of {unseen}, and would end a busy cluster; use `lifetime.max_age` or `lifetime.when`"
        );
        issues.error("spec.auto_termination_policy", message);
    }
    disks(spec, &mut issues);
    arns(spec, &mut issues);
    issues.errors.extend(tags("spec.tags", &spec.tags));
    issues.errors
}

fn disks(spec: &Spec, issues: &mut Issues) {
    let (size, iops) = (spec.ebs_root_volume_size, spec.ebs_root_volume_iops);
    if size > Some(MAX_ROOT_GIB) {
        issues.error(
            "spec.ebs_root_volume_size",
            format!("must be at most {MAX_ROOT_GIB}; use `ebs_configs` for more room"),
        );
    }
    if size.zip(iops).is_some_and(|(size, iops)| iops > size.saturating_mul(500)) {
        issues.error("spec.ebs_root_volume_iops", "must be at most 500 for each GiB of `ebs_root_volume_size`");
    }
    if iops.zip(spec.ebs_root_volume_throughput).is_some_and(|(iops, throughput)| throughput > iops / 4) {
        issues.error("spec.ebs_root_volume_throughput", "must be at most a quarter of `ebs_root_volume_iops`");
    }
    let has_io2 = |volumes: &[Volume]| volumes.iter().any(|volume| volume.volume_type == VolumeType::Io2);
    for pool in spec.pools() {
        let of_group = pool.hardware().filter(|hardware| has_io2(&hardware.volumes)).map(|_| pool.path.clone());
        let types = pool.fleet_types().iter().enumerate().filter(|(_, config)| has_io2(&config.ebs_configs));
        for at in types.map(|(index, _)| format!("{}.instance_type_configs[{index}]", pool.path)).chain(of_group) {
            issues.error(path::field(&at, "ebs_configs"), "EMR does not offer the type io2; use io1 or gp3");
        }
    }
}

fn arns(spec: &Spec, issues: &mut Issues) {
    let Some(region) = &spec.region else { return };
    let named = [
        ("service_role", Some(&spec.service_role)),
        ("autoscaling_role", spec.autoscaling_role.as_ref()),
        ("ec2_attributes.instance_profile", spec.ec2_attributes.as_ref().map(|ec2| &ec2.instance_profile)),
        ("step_execution_role_arn", spec.step_execution_role_arn.as_ref()),
        ("log_encryption_kms_key_id", spec.log_encryption_kms_key_id.as_ref()),
    ];
    for (field, name) in named {
        Partition::check_arn(&path::field("spec", field), name.map(String::as_str), region, issues);
    }
}

fn tags(field: &str, tags: &Tags) -> Vec<Issue> {
    let is_allowed = |it: &char| it.is_alphanumeric() || it.is_whitespace() || "_.:/=+-@".contains(*it);
    // Many scripts need marks that Unicode does not count as letters, so only ASCII is judged.
    let fault = |(key, value): (&String, &String)| {
        let stray = key.chars().chain(value.chars()).find(|it| it.is_ascii() && !is_allowed(it))?;
        let message =
            format!("the tag `{key}` has a `{stray}`; EMR allows letters, digits, spaces and _ . : / = + - @");
        Some(Issue::new(path::key(field, key), message))
    };
    tags.iter().filter_map(fault).collect()
}
