//! The first release that has each feature.

use muster_core::model::Issues;

use crate::{
    aws::names::release_of,
    aws_emr::spec::{ScalingStrategy, Spec},
};

pub fn check(spec: &Spec, issues: &mut Issues) {
    let Some(release) = release_of(&spec.release_label) else { return };
    let advanced = spec.managed_scaling_policy.as_ref().and_then(|policy| policy.scaling_strategy);
    // The last column: release 6.0 branched off before these features came.
    let features = [
        ("master_instance_fleet", spec.uses_fleets(), (4, 8), true),
        ("security_configuration", spec.security_configuration.is_some(), (4, 8), true),
        ("custom_ami_id", spec.custom_ami_id.is_some(), (5, 7), true),
        ("master_instance_group.instance_count", spec.has_three_masters() && !spec.uses_fleets(), (5, 23), true),
        ("step_concurrency_level", spec.step_concurrency() > 1, (5, 28), true),
        ("managed_scaling_policy", spec.managed_scaling_policy.is_some(), (5, 30), false),
        ("auto_termination_policy", spec.auto_termination_policy.is_some(), (5, 30), false),
        ("log_encryption_kms_key_id", spec.log_encryption_kms_key_id.is_some(), (5, 30), false),
        ("ebs_root_volume_iops", spec.ebs_root_volume_iops.is_some(), (6, 15), true),
        ("ebs_root_volume_throughput", spec.ebs_root_volume_throughput.is_some(), (6, 15), true),
        ("managed_scaling_policy.scaling_strategy", advanced == Some(ScalingStrategy::Advanced), (7, 0), true),
    ];
    for (field, _, (major, minor), in_6_0) in features.into_iter().filter(|feature| feature.1) {
        if release < (major, minor) {
            issues.error(format!("spec.{field}"), format!("needs release emr-{major}.{minor}.0 or later"));
        } else if release == (6, 0) && !in_6_0 {
            issues.error(format!("spec.{field}"), "is missing from release emr-6.0.0; use a later one");
        }
    }
}
