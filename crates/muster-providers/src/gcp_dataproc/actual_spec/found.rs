//! From Dataproc's description to the fields of a spec, with all that Dataproc has filled in.

use heck::ToSnakeCase;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::items;
use crate::gcp_dataproc::{
    adapter_state::Address,
    replies::{Cluster, Config, Instances},
    spec::{
        AuxiliaryServices, Gateway, Metastore, Metric, Preemptibility, Reservation, Security, Selection, in_utc,
        seconds, short_name,
    },
    wire::{pruned, recased},
};

/// What Dataproc allows a script that has no time limit of its own.
const API_SCRIPT_SECONDS: f64 = 600.0;

pub fn spec(cluster: &Cluster, address: &Address) -> Value {
    let is_virtual = !cluster.virtual_cluster_config.is_null();
    pruned(json!({
        "name": address.name,
        "project": address.project,
        "region": address.region,
        "labels": cluster.labels,
        "cluster_config": cluster.machines().map(|it| config(cluster, it, address)),
        "virtual_cluster_config": is_virtual.then(|| virtual_cluster(&cluster.virtual_cluster_config)),
    }))
}

fn config(cluster: &Cluster, config: &Config, address: &Address) -> Value {
    let auxiliary = config.auxiliary_node_groups.iter().map(|it| {
        let group = json!({"roles": it.node_group.roles, "node_group_config": nodes(&it.node_group.node_group_config)});
        json!({"node_group_id": it.id(), "node_groups": [group]})
    });
    let actions = items(&config.rest["initializationActions"]).iter().map(|it| {
        let timeout = it["executionTimeout"].as_str().and_then(seconds).unwrap_or(API_SCRIPT_SECONDS);
        json!({"script": it["executableFile"], "timeout_sec": timeout.ceil() as u32})
    });
    let metrics = items(&config.rest["dataprocMetricConfig"]["metrics"]).iter().filter_map(part::<Metric>);
    let mut workers = primary(&config.worker_config);
    workers["min_num_instances"] = config.worker_config.rest["minNumInstances"].clone();
    json!({
        "staging_bucket": config.config_bucket,
        "temp_bucket": config.temp_bucket,
        "gce_cluster_config": machines(&config.gce_cluster_config, &address.project),
        "master_config": primary(&config.master_config),
        "worker_config": workers,
        "preemptible_worker_config": secondary(&config.secondary_worker_config),
        "auxiliary_node_groups": auxiliary.collect::<Value>(),
        "software_config": {
            "image_version": config.software_config["imageVersion"],
            "optional_components": config.software_config["optionalComponents"],
            "override_properties": config.software_config["properties"],
        },
        "initialization_actions": actions.collect::<Value>(),
        "autoscaling_config": {"policy_uri": cluster.policy().map(|uri| relative(uri).replace("/regions/", "/locations/"))},
        "lifecycle_config": {
            "idle_delete_ttl": cluster.timer("idleDeleteTtl"),
            "auto_delete_time": cluster.timer("autoDeleteTime").map(in_utc),
        },
        "encryption_config": {"kms_key_name": config.rest["encryptionConfig"]["gcePdKmsKeyName"]},
        "security_config": part::<Security>(&config.rest["securityConfig"]),
        "endpoint_config": part::<Gateway>(&config.endpoint_config),
        "metastore_config": part::<Metastore>(&config.rest["metastoreConfig"]),
        "dataproc_metric_config": {"metrics": metrics.collect::<Vec<_>>()},
    })
}

fn machines(machines: &Value, project: &str) -> Value {
    // A shared VPC belongs to another project, so its short name would mean another network.
    let network = |field: &str| {
        let name = relative(machines[field].as_str()?);
        Some(if name.starts_with(&format!("projects/{project}/")) { short_name(name) } else { name })
    };
    let shielding = &machines["shieldedInstanceConfig"];
    json!({
        "zone": short(&machines["zoneUri"]),
        "network": network("networkUri"),
        "subnetwork": network("subnetworkUri"),
        "internal_ip_only": machines["internalIpOnly"] == true,
        "tags": machines["tags"],
        "service_account": machines["serviceAccount"],
        "service_account_scopes": machines["serviceAccountScopes"],
        "metadata": machines["metadata"],
        "reservation_affinity": part::<Reservation>(&machines["reservationAffinity"]),
        "node_group_affinity": {"node_group_uri": machines["nodeGroupAffinity"]["nodeGroupUri"].as_str().map(relative)},
        "shielded_instance_config": shielding.is_object().then(|| json!({
            "enable_secure_boot": shielding["enableSecureBoot"] == true,
            "enable_vtpm": shielding["enableVtpm"] == true,
            "enable_integrity_monitoring": shielding["enableIntegrityMonitoring"] == true,
        })),
    })
}

fn primary(group: &Instances) -> Value {
    let mut nodes = nodes(group);
    nodes["image_uri"] = json!(group.rest["imageUri"].as_str().map(relative));
    nodes
}

fn nodes(group: &Instances) -> Value {
    let accelerators = items(&group.rest["accelerators"]).iter().map(
        |it| json!({"accelerator_type": short(&it["acceleratorTypeUri"]), "accelerator_count": it["acceleratorCount"]}),
    );
    json!({
        "num_instances": group.num_instances,
        "machine_type": group.machine_type_uri.as_deref().map(short_name),
        "min_cpu_platform": group.rest["minCpuPlatform"],
        "disk_config": disks(group),
        "accelerators": accelerators.collect::<Value>(),
    })
}

fn secondary(group: &Instances) -> Value {
    let selections = items(&group.instance_flexibility_policy["instanceSelectionList"]).iter();
    json!({
        "num_instances": group.num_instances,
        "preemptibility": part::<Preemptibility>(&json!(group.preemptibility)),
        "disk_config": disks(group),
        "instance_flexibility_policy": {
            "instance_selection_lists": selections.filter_map(part::<Selection>).collect::<Vec<_>>(),
        },
    })
}

fn disks(group: &Instances) -> Value {
    let disks = &group.rest["diskConfig"];
    json!({
        "boot_disk_type": disks["bootDiskType"],
        "boot_disk_size_gb": disks["bootDiskSizeGb"],
        "num_local_ssds": disks["numLocalSsds"],
        "local_ssd_interface": disks["localSsdInterface"].as_str().map(str::to_lowercase),
    })
}

fn virtual_cluster(cluster: &Value) -> Value {
    let kubernetes = &cluster["kubernetesClusterConfig"];
    let (gke, software) = (&kubernetes["gkeClusterConfig"], &kubernetes["kubernetesSoftwareConfig"]);
    let target = gke["gkeClusterTarget"].as_str().map(relative);
    let pools = items(&gke["nodePoolTarget"]).iter().map(|pool| {
        let name = pool["nodePool"].as_str().map(|name| if target.is_some() { short_name(name) } else { name });
        json!({"node_pool": name, "roles": pool["roles"]})
    });
    json!({
        "staging_bucket": cluster["stagingBucket"],
        "auxiliary_services_config": part::<AuxiliaryServices>(&cluster["auxiliaryServicesConfig"]),
        "kubernetes_cluster_config": {
            "kubernetes_namespace": kubernetes["kubernetesNamespace"],
            "gke_cluster_config": {"gke_cluster_target": target, "node_pool_targets": pools.collect::<Value>()},
            "kubernetes_software_config": {
                "component_version": software["componentVersion"],
                "properties": software["properties"],
            },
        },
    })
}

/// For parts whose names differ from the spec's only in case. `None` if the spec's type cannot hold it.
pub fn part<T: DeserializeOwned>(wire: &Value) -> Option<T> {
    serde_json::from_value(recased(wire.clone(), str::to_snake_case)).ok()
}

fn short(uri: &Value) -> Option<&str> {
    uri.as_str().map(short_name)
}

/// A resource's name from `projects/` on.
fn relative(uri: &str) -> &str {
    uri.find("projects/").map_or(uri, |start| &uri[start..])
}
