//! The rules that span fields. An error is what Dataproc is certain to refuse; the merely doubtful gets a warning.
//!
//! A rule that a running cluster may already break is a warning in `check`, so that the cluster can still be edited.
//! It is an error for a change that breaks it, and for a replacement, which would otherwise end the old cluster in vain.

mod gke;
mod groups;
mod timers;

use muster_core::model::{Issue, Issues, nearest, path};

use super::{
    labels,
    spec::{CONFIG, ClusterConfig, Kerberos, ReservationType, Software, Spec, WORKER, seconds, short_name},
};
use crate::SpecContext;

const DAY: f64 = 86_400.0;
const GLOBAL: &str = "global";
const MACHINES: &str = "spec.cluster_config.gce_cluster_config";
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

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    name(spec.name.as_deref().unwrap_or_default(), issues);
    if let Some(own) = spec.region.as_deref().filter(|region| *region != context.region) {
        region("spec.region", own, issues);
    }
    labels::check(spec, &context.labels, issues);
    if spec.graceful_decommission_timeout.as_deref().and_then(seconds).is_some_and(|it| it > DAY) {
        issues.error("spec.graceful_decommission_timeout", "must be at most a day");
    }
    if let Some(cluster) = &spec.virtual_cluster_config {
        if spec.config().is_some_and(|config| *config != ClusterConfig::default()) {
            issues.error(VIRTUAL, "a cluster has this or `cluster_config`, not both");
        }
        return gke::check(cluster, issues);
    }
    groups::check(spec, issues);
    placement(spec, issues);
    timers::check(spec, context, issues);
    issues.warnings.extend(refused_at_create(spec));
    if let Some(config) = spec.config() {
        config.software_config.iter().for_each(|it| software(it, config, issues));
        security(config, issues);
    }
}

/// What Dataproc refuses for a new cluster, although a cluster that runs may have it.
pub fn refused_at_create(spec: &Spec) -> Vec<Issue> {
    timers::out_of_reach(spec).into_iter().chain(groups::autoscaled_drivers(spec)).collect()
}

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    if from.is_single_node() != to.is_single_node() {
        let message = "a cluster cannot change between single-node and standard; terminate it and apply again";
        issues.error(to.group(WORKER).map(|it| it.count_path()).unwrap_or_default(), message);
    }
    timers::check_change(from, to, issues);
    if from.policy().is_none() {
        issues.errors.extend(groups::autoscaled_drivers(to));
    }
    if from.min_workers() != to.min_workers() {
        issues.warn(format!("{CONFIG}.worker_config.min_num_instances"), "counts only when a cluster is created");
    }
    for new in to.groups().iter().filter(|group| !group.is_autoscaled) {
        let Some(old) = from.group(&new.name) else { continue };
        if old.is_autoscaled {
            issues.warn(new.count_path(), format!("without the policy, `{}` goes back to {}", new.name, new.size));
        } else if new.size < old.size && to.graceful_decommission_timeout.as_deref().and_then(seconds) == Some(0.0) {
            let message = "with a `graceful_decommission_timeout` of 0, work on the nodes that go is killed";
            issues.warn(new.count_path(), message);
        }
    }
}

pub fn stop_obstacle(spec: &Spec) -> Option<Issue> {
    if spec.virtual_cluster_config.is_some() {
        return Some(Issue::new(VIRTUAL, "Dataproc cannot stop a cluster on GKE"));
    }
    if groups::has_drivers(spec) {
        return Some(Issue::new(
            format!("{CONFIG}.auxiliary_node_groups"),
            "Dataproc cannot stop a cluster with driver nodes",
        ));
    }
    let flexible = spec.groups().into_iter().find(|group| !group.selections.is_empty())?;
    let at = format!("{}.instance_flexibility_policy", flexible.path);
    Some(Issue::new(at, "Dataproc cannot stop a cluster with flexible VMs"))
}

pub fn region(at: &str, region: &str, issues: &mut Issues) {
    let is_regular = region
        .split_once('-')
        .is_some_and(|(_, place)| !place.contains('-') && place.ends_with(|c: char| c.is_ascii_digit()));
    if !is_regular && region != GLOBAL {
        issues.warn(at, format!("`{region}` does not look like a region of Google's, such as us-central1"));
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

fn name(name: &str, issues: &mut Issues) {
    // An empty one stands in for a document's name that was refused.
    if !name.is_empty() && !is_host_name(name) {
        issues.error("spec.name", HOST_NAME);
    } else if name.len() > 51 {
        issues.warn("spec.name", "Google documents a limit of 51 characters");
    }
}

fn placement(spec: &Spec, issues: &mut Issues) {
    let at = |field: &str| format!("{MACHINES}.{field}");
    let zone = spec.machines().and_then(|it| it.zone.as_deref()).map(short_name);
    match (spec.region.as_deref().unwrap_or_default(), zone) {
        (GLOBAL, None) => issues.error(at("zone"), "is required in the region `global`"),
        (GLOBAL | "", _) | (_, None) => {}
        (region, Some(zone)) if zone.starts_with(&format!("{region}-")) => {}
        (region, Some(_)) => issues.error(at("zone"), format!("is not in the region {region}")),
    }
    for group in spec.groups().iter().filter(|_| zone.is_none()) {
        if group.machine_type().is_some_and(|uri| uri.contains('/')) {
            issues.error(format!("{}.machine_type", group.path), "must be a short name when Dataproc picks the zone");
        }
    }
    let Some(machines) = spec.machines() else { return };
    if machines.zone.is_some() && machines.multi_zone_config.is_some() {
        issues.error(at("multi_zone_config"), "give this or `zone`, not both");
    }
    if machines.network.is_some() && machines.subnetwork.is_some() {
        issues.error(at("subnetwork"), "give this or `network`, not both");
    }
    for (index, _) in machines.tags.iter().enumerate().filter(|(_, tag)| !is_host_name(tag)) {
        issues.error(path::item(&at("tags"), index), HOST_NAME);
    }
    if let Some(it) = &machines.reservation_affinity {
        let is_specific = it.consume_reservation_type == Some(ReservationType::Specific);
        if is_specific && (it.key.is_none() || it.values.is_empty()) {
            issues.error(at("reservation_affinity"), "SPECIFIC_RESERVATION needs `key` and `values`");
        } else if !is_specific && (it.key.is_some() || !it.values.is_empty()) {
            issues.warn(at("reservation_affinity"), "`key` and `values` count only with SPECIFIC_RESERVATION");
        }
    }
}

fn software(software: &Software, config: &ClusterConfig, issues: &mut Issues) {
    let at = format!("{CONFIG}.software_config");
    for key in software.override_properties.keys().filter(|key| !key.contains(':')) {
        let message = "needs the prefix of its file, as in `spark:spark.executor.cores`";
        issues.error(path::key(&format!("{at}.override_properties"), key), message);
    }
    let has_gateway = config.endpoint_config.as_ref().is_some_and(|it| it.enable_http_port_access);
    for (index, component) in software.optional_components.iter().enumerate() {
        let at = format!("{at}.optional_components[{index}]");
        if !COMPONENTS.contains(&component.as_str()) {
            let advice = nearest(component, COMPONENTS).map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
            issues.warn(at, format!("is not a component that Muster knows{advice}"));
        } else if component == "JUPYTER" && !has_gateway {
            issues.warn(at, "is reached through the component gateway, which `endpoint_config` turns on");
        }
    }
}

fn security(config: &ClusterConfig, issues: &mut Issues) {
    if config.encryption_config.as_ref().is_some_and(|it| it.kms_key_name.is_none() && it.kms_key.is_none()) {
        issues.error(format!("{CONFIG}.encryption_config.kms_key_name"), "is required, unless `kms_key` is set");
    }
    let Some(security) = &config.security_config else { return };
    if security.identity_config.as_ref().is_some_and(|it| it.user_service_account_mapping.is_empty()) {
        let at = format!("{CONFIG}.security_config.identity_config.user_service_account_mapping");
        issues.error(at, "needs at least one user");
    }
    security.kerberos_config.iter().for_each(|it| kerberos(it, issues));
}

fn kerberos(it: &Kerberos, issues: &mut Issues) {
    let at = |field: &str| format!("{CONFIG}.security_config.kerberos_config.{field}");
    if it.enable_kerberos != Some(true) {
        issues.warn(at("enable_kerberos"), "is off, so the other Kerberos settings do nothing");
    }
    let encrypted = [
        &it.root_principal_password_uri,
        &it.kdc_db_key_uri,
        &it.keystore_password_uri,
        &it.key_password_uri,
        &it.truststore_password_uri,
        &it.cross_realm_trust_shared_password_uri,
    ];
    if it.kms_key_uri.is_none() && encrypted.iter().any(|file| file.is_some()) {
        issues.error(at("kms_key_uri"), "is required to decrypt the password files");
    }
    let trust = [&it.cross_realm_trust_realm, &it.cross_realm_trust_kdc, &it.cross_realm_trust_shared_password_uri];
    if trust.iter().any(|part| part.is_some()) && trust.iter().any(|part| part.is_none()) {
        issues.warn(at("cross_realm_trust_realm"), "trust needs the realm, its KDC and the shared password together");
    }
    if it.keystore_uri.is_some() && it.keystore_password_uri.is_none() {
        issues.warn(at("keystore_uri"), "needs `keystore_password_uri` to be opened");
    }
}
