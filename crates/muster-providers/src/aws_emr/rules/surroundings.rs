//! What a cluster needs from the rest of the account: a network, images, roles and databases.

use muster_core::model::{Issues, path};

use crate::{
    SpecContext,
    aws_emr::spec::{Spec, Upload},
};

/// The policy `AmazonEMRServicePolicy_v2` covers only what has this tag.
const MANAGED_POLICY_TAG: &str = "for-use-with-amazon-emr-managed-policies";

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    network(spec, issues);
    zones(spec, issues);
    images(spec, issues);
    roles(spec, context, issues);
    logs(spec, issues);
    databases(spec, issues);
}

fn network(spec: &Spec, issues: &mut Issues) {
    let Some(ec2) = &spec.ec2_attributes else {
        return issues.warn("spec.ec2_attributes", "EMR refuses most clusters that name no `instance_profile`");
    };
    for id in ec2.subnet_id.iter().chain(&ec2.subnet_ids).filter(|id| !id.starts_with("subnet-")) {
        issues.warn("spec.ec2_attributes", format!("`{id}` does not look like a subnet's id"));
    }
    if !ec2.subnet_ids.is_empty() && ec2.subnet_id.is_some() {
        issues.error("spec.ec2_attributes.subnet_ids", "give `subnet_id` or `subnet_ids`, not both");
    } else if !ec2.subnet_ids.is_empty() && !spec.uses_fleets() {
        issues.error("spec.ec2_attributes.subnet_ids", "only instance fleets can choose among several subnets");
    }
}

fn zones(spec: &Spec, issues: &mut Issues) {
    let Some(zones) = &spec.placement else { return };
    let has_subnet = spec.ec2_attributes.iter().any(|ec2| ec2.subnet_id.is_some() || !ec2.subnet_ids.is_empty());
    let (has_one, has_list) = (zones.availability_zone.is_some(), !zones.availability_zones.is_empty());
    if has_subnet && (has_one || has_list) {
        issues.error("spec.placement", "a subnet has its own zone; give a subnet or `placement`, not both");
    } else if has_one && has_list {
        issues.error("spec.placement", "give `availability_zone` or `availability_zones`, not both");
    } else if has_list && !spec.uses_fleets() {
        let message = "only instance fleets can choose among zones; give `availability_zone`";
        issues.error("spec.placement.availability_zones", message);
    }
}

fn images(spec: &Spec, issues: &mut Issues) {
    let mut own_images = Vec::new();
    for pool in spec.pools() {
        own_images.extend(pool.hardware().filter(|it| it.custom_ami_id.is_some()).map(|_| pool.path.clone()));
        let types = pool.fleet_types().iter().enumerate().filter(|(_, config)| config.custom_ami_id.is_some());
        own_images.extend(types.map(|(index, _)| format!("{}.instance_type_configs[{index}]", pool.path)));
    }
    for at in own_images.iter().filter(|_| spec.custom_ami_id.is_some()) {
        let message = "cannot be combined with the cluster's `custom_ami_id`; remove one of them";
        issues.error(path::field(at, "custom_ami_id"), message);
    }
    if spec.repo_upgrade_on_boot.is_some() && spec.custom_ami_id.is_none() && own_images.is_empty() {
        issues.warn("spec.repo_upgrade_on_boot", "applies only to a `custom_ami_id`");
    }
}

fn roles(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    let role = spec.service_role.rsplit('/').next().unwrap_or_default();
    let has_v2_policy = role == "EMR_DefaultRole_V2" || role.starts_with("AmazonEMR-ServiceRole");
    let tag = spec.tags.get(MANAGED_POLICY_TAG).or(context.labels.get(MANAGED_POLICY_TAG));
    if has_v2_policy && tag.is_none_or(|value| value != "true") {
        let message = format!(
            "`{role}` usually needs the tag `{MANAGED_POLICY_TAG}: true` here, on the subnet and on your own security groups"
        );
        issues.warn("spec.tags", message);
    }
    if !spec.placement_group_configs.is_empty() && role.starts_with("EMR_DefaultRole") {
        let message = format!(
            "needs the policy AmazonElasticMapReducePlacementGroupPolicy, which `{role}` lacks unless you attach it"
        );
        issues.warn("spec.placement_group_configs", message);
    }
    let has_runtime_role =
        spec.step_execution_role_arn.is_some() || spec.steps.iter().any(|it| it.execution_role_arn.is_some());
    if has_runtime_role && spec.security_configuration.is_none() {
        issues.warn(
            "spec.security_configuration",
            "is missing; a step can have a role only if one turns runtime roles on",
        );
    }
}

fn logs(spec: &Spec, issues: &mut Issues) {
    let Some(monitoring) = &spec.monitoring_configuration else { return };
    let to_cloud_watch = monitoring.cloud_watch_log_configuration.as_ref().is_some_and(|logs| logs.enabled);
    if to_cloud_watch && !has_application(spec, "AmazonCloudWatchAgent") {
        issues.warn("spec.applications", "needs `AmazonCloudWatchAgent` to send logs to CloudWatch");
    }
    let policies = monitoring.s3_logging_configuration.iter().map(|logs| &logs.log_type_upload_policy);
    let mut uploads = policies.flat_map(|it| [it.system_logs, it.application_logs, it.persistent_ui_logs]);
    if spec.log_uri.is_none() && uploads.any(|upload| upload == Some(Upload::OwnBucketOnly)) {
        issues.error("spec.log_uri", "is required with the upload policy `on-customer-s3only`");
    }
}

/// With three masters, these applications cannot keep their data on a master. Only a warning: the settings of a group
/// can name the database too.
fn databases(spec: &Spec, issues: &mut Issues) {
    let configures = |name: &str| {
        let mut files = spec.configurations_json.iter().flat_map(|all| all.iter());
        files.any(|file| file.classification.as_deref() == Some(name))
    };
    for (application, file) in [("Hive", "hive-site"), ("Hue", "hue-ini"), ("Oozie", "oozie-site")] {
        if spec.has_three_masters() && has_application(spec, application) && !configures(file) {
            let message =
                format!("with three masters, {application} needs a database outside the cluster; name it in `{file}`");
            issues.warn("spec.configurations_json", message);
        }
    }
}

fn has_application(spec: &Spec, name: &str) -> bool {
    spec.applications.iter().any(|it| it.eq_ignore_ascii_case(name))
}
