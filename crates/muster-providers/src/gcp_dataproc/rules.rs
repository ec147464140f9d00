//! The rules that span fields. An error is what Dataproc is certain to refuse; the merely doubtful gets a warning.

use chrono::DateTime;
use muster_core::model::{Findings, Issue, nearest, path};

use super::{
    labels,
    spec::{
        CONFIG, ClusterConfig, Disks, Group, GroupRole, Hardware, Kerberos, MASTER, PoolRole, ReservationType, Role,
        SECONDARY, Software, Spec, VirtualCluster, WORKER, ZERO_WORKERS, seconds, short_name,
    },
};
use crate::SpecContext;

const DAY: f64 = 86_400.0;
const GLOBAL: &str = "global";
const MACHINES: &str = "spec.cluster_config.gce_cluster_config";
const FLEXIBILITY: &str = "spec.cluster_config.preemptible_worker_config.instance_flexibility_policy";
const VIRTUAL: &str = "spec.virtual_cluster_config";
const COMPONENTS: [&str; 18] = [
    "ANACONDA",
    "DELTA",
    "DOCKER",
    "DRUID",
    "FLINK",
    "HBASE",
    "HIVE_WEBHCAT",
    "HUDI",
    "ICEBERG",
    "JUPYTER",
    "JUPYTER_KERNEL_GATEWAY",
    "PIG",
    "PRESTO",
    "RANGER",
    "SOLR",
    "TRINO",
    "ZEPPELIN",
    "ZOOKEEPER",
];

pub fn check(spec: &Spec, context: &SpecContext, findings: &mut Findings) {
    name(spec.name.as_deref().unwrap_or_default(), findings);
    if let Some(own) = spec.region.as_deref().filter(|region| *region != context.region) {
        region("spec.region", own, findings);
    }
    labels::check(spec, &context.labels, findings);
    if spec.graceful_decommission_timeout.as_deref().and_then(seconds).is_some_and(|it| it > DAY) {
        findings.error("spec.graceful_decommission_timeout", "must be at most a day");
    }
    if let Some(cluster) = &spec.virtual_cluster_config {
        if spec.config().is_some_and(|config| *config != ClusterConfig::default()) {
            findings.error(VIRTUAL, "a cluster has this or `cluster_config`, not both");
        }
        return on_gke(cluster, findings);
    }
    for group in spec.groups() {
        size(spec, &group, findings);
        hardware(&group, findings);
    }
    placement(spec, findings);
    timers(spec, context, findings);
    if let Some(config) = spec.config() {
        further_groups(spec, config, findings);
        config.software_config.iter().for_each(|it| software(it, config, findings));
        config.security_config.iter().for_each(|it| kerberos(&it.kerberos_config, findings));
    }
}

pub fn check_change(from: &Spec, to: &Spec, findings: &mut Findings) {
    if from.is_single_node() != to.is_single_node() {
        let message = "a cluster cannot change between single-node and standard; terminate it and apply again";
        findings.error(format!("{CONFIG}.worker_config.num_instances"), message);
    }
    if from.min_workers() != to.min_workers() {
        findings.warn(format!("{CONFIG}.worker_config.min_num_instances"), "counts only when a cluster is created");
    }
    for new in to.groups().iter().filter(|group| !group.is_autoscaled) {
        let Some(old) = from.group(&new.name) else { continue };
        if old.is_autoscaled {
            findings.warn(new.count_path(), format!("without the policy, `{}` goes back to {}", new.name, new.size));
        } else if new.size < old.size && to.graceful_decommission_timeout.as_deref().and_then(seconds) == Some(0.0) {
            let message = "with a `graceful_decommission_timeout` of 0, work on the nodes that go is killed";
            findings.warn(new.count_path(), message);
        }
    }
}

pub fn stop_obstacle(spec: &Spec) -> Option<Issue> {
    if spec.virtual_cluster_config.is_some() {
        return Some(Issue::new(VIRTUAL, "Dataproc cannot stop a cluster on GKE"));
    }
    (!spec.selections().is_empty()).then(|| Issue::new(FLEXIBILITY, "Dataproc cannot stop a cluster with flexible VMs"))
}

pub fn region(at: &str, region: &str, findings: &mut Findings) {
    let is_regular = region
        .split_once('-')
        .is_some_and(|(_, place)| !place.contains('-') && place.ends_with(|c: char| c.is_ascii_digit()));
    if !is_regular && region != GLOBAL {
        findings.warn(at, format!("`{region}` does not look like a region of Google's, such as us-central1"));
    }
}

/// The form of most names at Compute Engine.
pub fn is_host_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.len() <= 63
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

const HOST_NAME: &str = "must be of a-z, 0-9 and -, start with a letter and not end with -";

fn name(name: &str, findings: &mut Findings) {
    // An empty one stands in for a document's name that was refused.
    if !name.is_empty() && !is_host_name(name) {
        findings.error("spec.name", HOST_NAME);
    } else if name.len() > 51 {
        findings.warn("spec.name", "Google documents a limit of 51 characters");
    }
}

fn size(spec: &Spec, group: &Group, findings: &mut Findings) {
    let message = match (group.role, group.size) {
        (Role::Master, 2) => "a cluster has 1 or 3 masters".into(),
        (Role::Master, 3) if spec.is_single_node() => "a single-node cluster has 1 master".into(),
        (Role::Worker, 0 | 1) if !spec.is_single_node() => {
            format!("must be at least 2, or 0 with the property `{ZERO_WORKERS}` set to true")
        }
        (Role::Worker, size) if spec.min_workers() > Some(size) => "is below `min_num_instances`".into(),
        (Role::Secondary, 1..) if spec.is_single_node() => "a single-node cluster has no secondary workers".into(),
        _ => return,
    };
    findings.error(group.count_path(), message);
}

fn hardware(group: &Group, findings: &mut Findings) {
    let at = |field: &str| format!("{}.{field}", group.path);
    if let Some(disks) = group.disks {
        if disks.boot_disk_size_gb.is_some_and(|size| size < 30) {
            findings.warn(at("disk_config.boot_disk_size_gb"), "current images need at least 30 GB");
        }
        if group.role == Role::Secondary && group.size == 0 && *disks != Disks::default() {
            findings.warn(at("disk_config"), "Dataproc forgets the disks of a secondary group that starts empty");
        }
    }
    let is_e2 = |it: &&Hardware| it.machine_type.as_deref().is_some_and(|uri| short_name(uri).starts_with("e2-"));
    let Some(e2) = group.hardware.filter(is_e2) else { return };
    let lacking = [
        ("min_cpu_platform", e2.min_cpu_platform.as_deref().is_some_and(|it| it != "AUTOMATIC")),
        ("disk_config.num_local_ssds", group.disks.is_some_and(|it| it.num_local_ssds > Some(0))),
        ("accelerators", !e2.accelerators.is_empty()),
    ];
    for (field, _) in lacking.into_iter().filter(|(_, is_asked)| *is_asked) {
        findings.warn(at(field), "E2 machines do not offer this");
    }
}

fn placement(spec: &Spec, findings: &mut Findings) {
    let at = |field: &str| format!("{MACHINES}.{field}");
    let zone = spec.machines().and_then(|it| it.zone.as_deref()).map(short_name);
    match (spec.region.as_deref().unwrap_or_default(), zone) {
        (GLOBAL, None) => findings.error(at("zone"), "is required in the region `global`"),
        (GLOBAL | "", _) | (_, None) => {}
        (region, Some(zone)) if zone.starts_with(&format!("{region}-")) => {}
        (region, Some(_)) => findings.error(at("zone"), format!("is not in the region {region}")),
    }
    for group in spec.groups().iter().filter(|_| zone.is_none()) {
        if group.hardware.and_then(|it| it.machine_type.as_ref()).is_some_and(|uri| uri.contains('/')) {
            findings.error(format!("{}.machine_type", group.path), "must be a short name when Dataproc picks the zone");
        }
    }
    let Some(machines) = spec.machines() else { return };
    if machines.network.is_some() && machines.subnetwork.is_some() {
        findings.error(at("subnetwork"), "give this or `network`, not both");
    }
    for (index, _) in machines.tags.iter().enumerate().filter(|(_, tag)| !is_host_name(tag)) {
        findings.error(path::item(&at("tags"), index), HOST_NAME);
    }
    if let Some(it) = &machines.reservation_affinity {
        let is_specific = it.consume_reservation_type == Some(ReservationType::Specific);
        if is_specific && (it.key.is_none() || it.values.is_empty()) {
            findings.error(at("reservation_affinity"), "SPECIFIC_RESERVATION needs `key` and `values`");
        } else if !is_specific && (it.key.is_some() || !it.values.is_empty()) {
            findings.warn(at("reservation_affinity"), "`key` and `values` count only with SPECIFIC_RESERVATION");
        }
    }
}

fn timers(spec: &Spec, context: &SpecContext, findings: &mut Findings) {
    let at = format!("{CONFIG}.lifecycle_config");
    if spec.idle_ttl().and_then(seconds).is_some_and(|ttl| !(300.0..=14.0 * DAY).contains(&ttl)) {
        findings.error(format!("{at}.idle_delete_ttl"), "must be from 5 minutes to 14 days");
    }
    if spec.delete_time().is_some_and(|time| DateTime::parse_from_rfc3339(time).is_err()) {
        findings.error(format!("{at}.auto_delete_time"), "must be a time such as 2030-01-31T18:00:00Z");
    }
    if context.protected && spec.idle_ttl().or(spec.delete_time()).is_some() {
        findings.warn(at, "Dataproc deletes the cluster when a timer runs out, although it is `protected`");
    }
}

fn further_groups(spec: &Spec, config: &ClusterConfig, findings: &mut Findings) {
    let mut taken = vec![MASTER, WORKER, SECONDARY];
    for (index, group) in config.auxiliary_node_groups.iter().enumerate() {
        let at = format!("{CONFIG}.auxiliary_node_groups[{index}]");
        let id = group.node_group_id.as_deref().unwrap_or_default();
        if taken.contains(&id) {
            findings.error(format!("{at}.node_group_id"), format!("another group is already called `{id}`"));
        }
        taken.push(id);
        if group.node_groups.iter().any(|it| !it.roles.contains(&GroupRole::Driver)) {
            findings.error(format!("{at}.node_groups[0].roles"), "must include DRIVER");
        }
    }
    for (index, _) in spec.selections().iter().enumerate().filter(|(_, it)| it.machine_types.is_empty()) {
        findings.error(format!("{FLEXIBILITY}.instance_selection_lists[{index}].machine_types"), "must not be empty");
    }
    if spec.is_single_node() && spec.policy().is_some() {
        findings.error(format!("{CONFIG}.autoscaling_config"), "a single-node cluster cannot be resized");
    }
}

fn software(software: &Software, config: &ClusterConfig, findings: &mut Findings) {
    let at = format!("{CONFIG}.software_config");
    for key in software.override_properties.keys().filter(|key| !key.contains(':')) {
        let message = "needs the prefix of its file, as in `spark:spark.executor.cores`";
        findings.error(path::key(&format!("{at}.override_properties"), key), message);
    }
    let has_gateway = config.endpoint_config.as_ref().is_some_and(|it| it.enable_http_port_access);
    for (index, component) in software.optional_components.iter().enumerate() {
        let at = format!("{at}.optional_components[{index}]");
        if !COMPONENTS.contains(&component.as_str()) {
            let advice = nearest(component, COMPONENTS).map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
            findings.warn(at, format!("is not a component that Muster knows{advice}"));
        } else if component == "JUPYTER" && !has_gateway {
            findings.warn(at, "is reached through the component gateway, which `endpoint_config` turns on");
        }
    }
}

fn kerberos(it: &Kerberos, findings: &mut Findings) {
    let at = |field: &str| format!("{CONFIG}.security_config.kerberos_config.{field}");
    if it.enable_kerberos != Some(true) {
        findings.warn(at("enable_kerberos"), "is off, so the other Kerberos settings do nothing");
    }
    let trust = [&it.cross_realm_trust_realm, &it.cross_realm_trust_kdc, &it.cross_realm_trust_shared_password_uri];
    if trust.iter().any(|part| part.is_some()) && trust.iter().any(|part| part.is_none()) {
        findings.warn(at("cross_realm_trust_realm"), "trust needs the realm, its KDC and the shared password together");
    }
    if it.keystore_uri.is_some() && it.keystore_password_uri.is_none() {
        findings.warn(at("keystore_uri"), "needs `keystore_password_uri` to be opened");
    }
}

fn on_gke(cluster: &VirtualCluster, findings: &mut Findings) {
    let at = format!("{VIRTUAL}.kubernetes_cluster_config");
    let Some(kubernetes) = &cluster.kubernetes_cluster_config else { return findings.error(at, "is required") };
    if kubernetes.kubernetes_software_config.component_version.is_empty() {
        findings.error(format!("{at}.kubernetes_software_config.component_version"), "needs at least one component");
    }
    let (gke, at) = (&kubernetes.gke_cluster_config, format!("{at}.gke_cluster_config"));
    let pools = &gke.node_pool_targets;
    if gke.gke_cluster_target.is_none() && pools.iter().any(|pool| !pool.node_pool.contains('/')) {
        findings.error(format!("{at}.gke_cluster_target"), "is required when a pool is given by its short name");
    }
    let is_given = |role| pools.iter().any(|pool| pool.roles.contains(&role));
    if !pools.is_empty() && !is_given(PoolRole::Default) {
        findings.error(format!("{at}.node_pool_targets"), "one pool must have the role DEFAULT");
    }
    let controller = if is_given(PoolRole::Controller) { PoolRole::Controller } else { PoolRole::Default };
    for (index, target) in pools.iter().enumerate() {
        let at = format!("{at}.node_pool_targets[{index}]");
        if let Some(role) = target.roles.iter().find(|role| pools[..index].iter().any(|it| it.roles.contains(role))) {
            findings.error(format!("{at}.roles"), format!("another pool already has the role {}", role.word()));
        }
        let Some(pool) = &target.node_pool_config else { continue };
        if pool
            .autoscaling
            .as_ref()
            .is_some_and(|it| it.max_node_count.is_some_and(|max| it.min_node_count > Some(max)))
        {
            findings.error(format!("{at}.node_pool_config.autoscaling.min_node_count"), "is above `max_node_count`");
        }
        let may_vanish = pool.config.as_ref().is_some_and(|it| it.spot == Some(true) || it.preemptible == Some(true));
        if may_vanish && target.roles.contains(&controller) {
            findings.error(
                format!("{at}.node_pool_config.config"),
                "the controller cannot run on spot or preemptible nodes",
            );
        }
    }
}
