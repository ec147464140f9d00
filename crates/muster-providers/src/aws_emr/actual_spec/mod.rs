//! From EMR's description of a cluster back to a spec.
//!
//! Each function takes the found value and the declared value. Where EMR does not report a value, or only spells it
//! differently, the function returns the declared value, so that no drift shows.

mod configurations;
mod fleets;
mod gaps;
mod groups;
mod machines;
mod monitoring;
mod policies;

use std::collections::BTreeSet;

use aws_sdk_emr::types as sdk;
use muster_core::model::{INSTALLATION_TAG, REDACTED, reserved_key_fault};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    adapter_state::AdapterState,
    live::Live,
    pool::LivePool,
    spec::{
        AutoTermination, BootstrapAction, Ec2Attributes, Kerberos, NodeRole, Placement, PlacementGroup, Pool,
        RepoUpgrade, ScaleDown, Size, Spec, Zones,
    },
    wire::split_ids,
};
use crate::{
    ActualSpec, DesiredSpec,
    actual_spec::{as_declared, tags_as_found},
    aws::{disks, names::release_of},
};

use self::configurations::{as_field, configurations};
pub use self::{configurations::are_same_configurations, machines::hardware};

pub fn read(live: &Live, adapter_state: &AdapterState, desired: Option<&DesiredSpec<Spec>>) -> ActualSpec {
    let reader = Reader { live, adapter_state, declared: desired.map(|desired| &desired.spec) };
    let labels = |desired: &DesiredSpec<Spec>| {
        let unless_shadowed =
            |key: &str, value: &str| (!desired.spec.tags.contains_key(key)).then(|| (key.to_owned(), value.to_owned()));
        tags_as_found(&desired.tags, &live.tags(), unless_shadowed)
    };
    ActualSpec {
        spec: json!(reader.spec()),
        tags: Some(desired.map(labels).unwrap_or_default()),
        installation: live.tag(INSTALLATION_TAG).map(Into::into),
        gaps: if live.inspection.is_some() { reader.gaps() } else { Vec::new() },
    }
}

struct Reader<'a> {
    live: &'a Live,
    adapter_state: &'a AdapterState,
    declared: Option<&'a Spec>,
}

impl<'a> Reader<'a> {
    fn spec(&self) -> Spec {
        let (cluster, inspection) = (&self.live.cluster, self.live.inspection.as_ref());
        let written = self.declared.cloned().unwrap_or_default();
        let three_masters = self.pool(NodeRole::Master).is_some_and(|master| master.requested.total() == 3);
        let keeps_alive = cluster.auto_terminate.map(|ends| !ends).filter(|_| !three_masters);
        let scale_down = cluster.scale_down_behavior().and_then(parsed);
        let log_uri = cluster.log_uri().map(|uri| uri.replacen("s3n://", "s3://", 1));
        let mut tags = self.live.tags();
        tags.retain(|key, _| reserved_key_fault(key).is_none() && !key.to_lowercase().starts_with("aws:"));
        let release = cluster.release_label().and_then(release_of);
        let by_the_hour = release.is_some_and(|release| ((5, 1)..(5, 10)).contains(&release));
        let usual_scale_down = if by_the_hour { ScaleDown::AtInstanceHour } else { ScaleDown::AtTaskCompletion };
        let usual_root_size = disks::usual_root_gib(cluster.release_label().unwrap_or_default()).cast_signed();
        // An image of the user's brings a root disk of its own, so no value is the usual one.
        let of_root = |found: Option<i32>, declared, usual| match self.has_own_image() {
            true => found.or(declared),
            false => setting(found, declared, usual),
        };

        Spec {
            name: text(cluster.name()),
            region: inspection.and_then(|inspection| inspection.region.clone()).or(written.region),
            release_label: cluster.release_label().unwrap_or_default().into(),
            applications: applications(cluster, written.applications),
            service_role: resource(cluster.service_role(), Some(&written.service_role)).unwrap_or_default(),
            ec2_attributes: cluster.ec2_instance_attributes().and_then(|ec2| self.ec2_attributes(ec2)),
            placement: cluster.ec2_instance_attributes().and_then(|ec2| zones(ec2, written.placement)),
            master_instance_group: self.master_group(),
            core_instance_group: self.core_group(),
            task_instance_groups: self.task_groups(),
            master_instance_fleet: self.master_fleet(),
            core_instance_fleet: self.fleet(NodeRole::Core),
            task_instance_fleet: self.fleet(NodeRole::Task),
            managed_scaling_policy: self.managed_scaling(),
            autoscaling_role: resource(cluster.auto_scaling_role(), written.autoscaling_role.as_deref()),
            scale_down_behavior: setting(scale_down, written.scale_down_behavior, usual_scale_down),
            auto_termination_policy: match self.live.idle_timeout {
                Some(seconds) => seconds.map(|seconds| AutoTermination { idle_timeout: Some(seconds) }),
                None => written.auto_termination_policy,
            },
            keep_job_flow_alive_when_no_steps: setting(keeps_alive, written.keep_job_flow_alive_when_no_steps, true),
            termination_protection: setting(
                cluster.termination_protected,
                written.termination_protection,
                three_masters,
            ),
            unhealthy_node_replacement: setting(
                cluster.unhealthy_node_replacement,
                written.unhealthy_node_replacement,
                true,
            ),
            step_concurrency_level: setting(cluster.step_concurrency_level, written.step_concurrency_level, 1),
            bootstrap_actions: match inspection {
                Some(inspection) => inspection.bootstrap_actions.iter().filter_map(bootstrap_action).collect(),
                None => written.bootstrap_actions,
            },
            configurations_json: as_field(configurations(
                cluster.configurations.as_deref(),
                written.configurations_json.as_deref().map_or(&[], Vec::as_slice),
            )),
            log_uri: reworded(log_uri.as_deref(), written.log_uri.as_deref(), same_folder),
            log_encryption_kms_key_id: resource(
                cluster.log_encryption_kms_key_id(),
                written.log_encryption_kms_key_id.as_deref(),
            ),
            custom_ami_id: text(cluster.custom_ami_id()),
            // EMR reports the release that it chose in the same way as a user's.
            os_release_label: written.os_release_label.map(|label| text(cluster.os_release_label()).unwrap_or(label)),
            repo_upgrade_on_boot: setting(
                cluster.repo_upgrade_on_boot().and_then(parsed),
                written.repo_upgrade_on_boot,
                RepoUpgrade::Security,
            ),
            ebs_root_volume_size: of_root(cluster.ebs_root_volume_size, written.ebs_root_volume_size, usual_root_size),
            ebs_root_volume_iops: of_root(cluster.ebs_root_volume_iops, written.ebs_root_volume_iops, 3000),
            ebs_root_volume_throughput: of_root(
                cluster.ebs_root_volume_throughput,
                written.ebs_root_volume_throughput,
                125,
            ),
            monitoring_configuration: monitoring::read(cluster, written.monitoring_configuration),
            session_enabled: setting(cluster.session_enabled, written.session_enabled, false),
            extended_support: setting(cluster.extended_support, written.extended_support, false),
            placement_group_configs: placement_groups(
                cluster,
                three_masters && written.placement_group_configs.is_empty(),
            ),
            security_configuration: text(cluster.security_configuration()),
            kerberos_attributes: cluster.kerberos_attributes().and_then(|it| kerberos(it, written.kerberos_attributes)),
            tags,
            // Steps are history, AWS ignores visibility, and the rest never comes back.
            ..written
        }
    }

    fn pool(&self, role: NodeRole) -> Option<&'a LivePool> {
        self.live.pools.iter().find(|pool| pool.role == role)
    }

    fn has_own_image(&self) -> bool {
        let of_groups = self.groups().map(|group| group.custom_ami_id());
        let of_types = self.offers().map(|offer| offer.custom_ami_id());
        of_groups.chain(of_types).chain([self.live.cluster.custom_ami_id()]).any(|image| text(image).is_some())
    }

    /// The image of a group or of a fleet's type, unless it only repeats the cluster's.
    fn image(&self, found: Option<&str>) -> Option<String> {
        text(found.filter(|_| found != self.live.cluster.custom_ami_id()))
    }

    /// The size requested at EMR. Where an autoscaler sets the size, the declared size instead, so that no drift shows.
    fn size(&self, live: &LivePool, declared: Option<&Pool>) -> Size {
        let managed = live.role != NodeRole::Master && self.managed_scaling().is_some();
        let autoscaled = managed || live.attached_policy().is_some();
        declared.filter(|_| autoscaled).map_or(live.requested, |pool| pool.size)
    }

    fn ec2_attributes(&self, ec2: &sdk::Ec2InstanceAttributes) -> Option<Ec2Attributes> {
        let written = self.declared.and_then(|spec| spec.ec2_attributes.clone()).unwrap_or_default();
        // EMR creates these security groups if none are given, and reports its own in the same way as a user's.
        let managed = |found: Option<&str>, declared: Option<String>| declared.and(text(found));
        let additional = |found: &[String], declared: Option<String>| {
            reworded(Some(&found.join(",")), declared.as_deref(), same_ids)
        };
        let offered = ec2.requested_ec2_subnet_ids();
        let had_choice = offered.len() > 1 && written.subnet_id.is_none();
        let chosen = text(ec2.ec2_subnet_id()).or_else(|| offered.first().cloned());
        // Given a zone, EMR picks the subnet.
        let chosen = chosen.filter(|_| written.subnet_id.is_some() || zones(ec2, None).is_none());
        Some(Ec2Attributes {
            instance_profile: resource(ec2.iam_instance_profile(), Some(&written.instance_profile))?,
            subnet_id: chosen.filter(|_| !had_choice),
            subnet_ids: if had_choice { offered.to_vec() } else { Vec::new() },
            key_name: text(ec2.ec2_key_name()),
            emr_managed_master_security_group: managed(
                ec2.emr_managed_master_security_group(),
                written.emr_managed_master_security_group,
            ),
            emr_managed_slave_security_group: managed(
                ec2.emr_managed_slave_security_group(),
                written.emr_managed_slave_security_group,
            ),
            service_access_security_group: managed(
                ec2.service_access_security_group(),
                written.service_access_security_group,
            ),
            additional_master_security_groups: additional(
                ec2.additional_master_security_groups(),
                written.additional_master_security_groups,
            ),
            additional_slave_security_groups: additional(
                ec2.additional_slave_security_groups(),
                written.additional_slave_security_groups,
            ),
        })
    }
}

/// A subnet implies its zone, so zones count only for a cluster that named no subnet.
fn zones(ec2: &sdk::Ec2InstanceAttributes, declared: Option<Zones>) -> Option<Zones> {
    let is_listed = declared.as_ref().is_some_and(|zones| zones.availability_zone.is_none());
    match ec2.requested_ec2_availability_zones() {
        all if all.is_empty() || !ec2.requested_ec2_subnet_ids().is_empty() => declared,
        [only] if !is_listed => Some(Zones { availability_zone: Some(only.clone()), availability_zones: Vec::new() }),
        all => Some(Zones { availability_zone: None, availability_zones: all.to_vec() }),
    }
}

/// EMR may list more than was asked for, since one application needs another.
fn applications(cluster: &sdk::Cluster, declared: Vec<String>) -> Vec<String> {
    let found: Vec<String> = cluster.applications().iter().filter_map(|app| text(app.name())).collect();
    let is_installed = |wanted: &String| found.iter().any(|name| name.eq_ignore_ascii_case(wanted));
    if !declared.is_empty() && declared.iter().all(is_installed) { declared } else { found }
}

fn bootstrap_action(command: &sdk::Command) -> Option<BootstrapAction> {
    let path = text(command.script_path())?;
    let name = text(command.name()).unwrap_or_else(|| "bootstrap".into());
    Some(BootstrapAction { name, path, args: command.args().to_vec() })
}

/// EMR spreads three masters without being asked, if the service role allows it.
fn placement_groups(cluster: &sdk::Cluster, may_be_emrs: bool) -> Vec<PlacementGroup> {
    let spread = PlacementGroup { instance_role: NodeRole::Master, placement_strategy: Some(Placement::Spread) };
    let found: Vec<_> = cluster.placement_groups().iter().filter_map(placement_group).collect();
    if may_be_emrs && found == [spread] { Vec::new() } else { found }
}

fn placement_group(group: &sdk::PlacementGroupConfig) -> Option<PlacementGroup> {
    let placement_strategy = group.placement_strategy().and_then(parsed);
    Some(PlacementGroup { instance_role: parsed(group.instance_role()?)?, placement_strategy })
}

/// All but the realm comes back masked.
fn kerberos(found: &sdk::KerberosAttributes, declared: Option<Kerberos>) -> Option<Kerberos> {
    Some(Kerberos {
        realm: text(found.realm())?,
        kdc_admin_password: parsed(REDACTED)?,
        cross_realm_trust_principal_password: None,
        ad_domain_join_user: declared.and_then(|kerberos| kerberos.ad_domain_join_user),
        ad_domain_join_password: None,
    })
}

/// The found value, or the declared one if EMR reports none. An undeclared value that equals `usual` is left out.
fn setting<T: PartialEq>(found: Option<T>, declared: Option<T>, usual: T) -> Option<T> {
    found.filter(|found| declared.is_some() || *found != usual).or(declared)
}

fn reworded(found: Option<&str>, declared: Option<&str>, same: impl Fn(&str, &str) -> bool) -> Option<String> {
    text(as_declared(declared, found, same))
}

/// A role, instance profile or key, which goes by its name or by its ARN.
fn resource(found: Option<&str>, declared: Option<&str>) -> Option<String> {
    reworded(found, declared, same_resource)
}

pub fn means_the_same(field: &str, declared: &str, found: &str) -> bool {
    let same = match field {
        "log_uri" => same_folder,
        "service_role" | "autoscaling_role" | "instance_profile" | "log_encryption_kms_key_id" => same_resource,
        "additional_master_security_groups" | "additional_slave_security_groups" => same_ids,
        "bid_price" => same_price,
        _ => return false,
    };
    same(declared, found)
}

/// Two ARNs can end alike and still be in different accounts.
fn same_resource(a: &str, b: &str) -> bool {
    a == b || (a.starts_with("arn:") != b.starts_with("arn:") && a.rsplit('/').next() == b.rsplit('/').next())
}

fn same_ids(a: &str, b: &str) -> bool {
    BTreeSet::from_iter(split_ids(a)) == BTreeSet::from_iter(split_ids(b))
}

fn same_price(a: &str, b: &str) -> bool {
    a.parse::<f64>().is_ok_and(|a| Ok(a) == b.parse())
}

fn same_folder(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|uri| uri.split_once("://").map(|(_, folder)| folder.trim_end_matches('/')));
    a == b
}

fn text(found: Option<&str>) -> Option<String> {
    found.filter(|text| !text.is_empty()).map(Into::into)
}

/// Parses one of EMR's enum values into the spec's type. `None` if the spec has no such value.
fn parsed<T: DeserializeOwned>(word: impl AsRef<str>) -> Option<T> {
    serde_json::from_value(word.as_ref().into()).ok()
}
