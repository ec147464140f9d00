//! The settings of an adopted cluster that its spec leaves out, as notes for the user.

use muster_core::model::Issue;
use serde_json::Value;

use super::found::part;
use crate::gcp_dataproc::{
    replies::Cluster,
    spec::{CONFIG, SECONDARY, Security},
};

/// The settings that Dataproc does not return, or returns mixed with its own defaults.
pub fn unreported(cluster: &Cluster) -> Vec<Issue> {
    if cluster.machines().is_none() {
        let at = "spec.virtual_cluster_config.kubernetes_cluster_config.gke_cluster_config.node_pool_targets";
        return vec![Issue::new(at, "Dataproc does not return `node_pool_config`")];
    }
    let mut gaps = vec![Issue::new(
        format!("{CONFIG}.software_config.override_properties"),
        "leaves out the sizes that Dataproc works out from the machines, such as `spark:spark.executor.memory`; \
         add any that were set by hand",
    )];
    if cluster.size_of(SECONDARY) == Some(0) {
        let message = "Dataproc does not return the settings of a secondary group that is empty";
        gaps.push(Issue::new(format!("{CONFIG}.preemptible_worker_config"), message));
    }
    gaps
}

/// The cluster's settings for which a spec has no field.
pub fn beyond_any_spec(cluster: &Cluster) -> Vec<Issue> {
    let Some(config) = cluster.machines() else { return Vec::new() };
    let (machines, timers, security) =
        (&config.gce_cluster_config, &config.lifecycle_config, &config.rest["securityConfig"]);
    let any_group = |has: fn(&Value) -> bool| cluster.groups().iter().any(|(_, group)| has(&group.rest));
    let is_flexible = [&config.master_config, &config.worker_config]
        .iter()
        .any(|group| group.instance_flexibility_policy["instanceSelectionList"].is_array());
    let settings = [
        ("confidential VMs", machines["confidentialInstanceConfig"]["enableConfidentialCompute"] == true),
        ("resource manager tags", machines["resourceManagerTags"].is_object()),
        ("a timer that stops it", timers["idleStopTtl"].is_string() || timers["autoStopTime"].is_string()),
        ("users mapped to service accounts", security["identityConfig"].is_object()),
        (
            "Kerberos without a password file and its key",
            security["kerberosConfig"]["enableKerberos"] == true && part::<Security>(security).is_none(),
        ),
        ("a key for the arguments of jobs", config.rest["encryptionConfig"]["kmsKey"].is_string()),
        ("scaling to zero", config.rest["clusterType"] == "ZERO_SCALE"),
        ("the premium tier", config.rest["clusterTier"] == "CLUSTER_TIER_PREMIUM"),
        ("flexible masters or primary workers", is_flexible),
        (
            "a mix of standard and spot workers",
            config.secondary_worker_config.instance_flexibility_policy["provisioningModelMix"].is_object(),
        ),
        ("attached disks", any_group(|group| group["diskConfig"]["attachedDiskConfigs"].is_array())),
        ("provisioned disk speeds", any_group(|group| !group["diskConfig"]["bootDiskProvisionedIops"].is_null())),
    ];
    let gap = |what| Issue::new(CONFIG, format!("has no field for {what}, which a replacement would not have"));
    settings.into_iter().filter(|(_, is_set)| *is_set).map(|(what, _)| gap(what)).collect()
}
