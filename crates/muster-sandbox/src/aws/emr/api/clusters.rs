//! Describing, listing and terminating clusters. Much of what was sent at launch comes back reworded, as on AWS.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, PAGE_SIZE, invalid_marker, joined, passes};
use crate::aws::{
    emr::model::{
        Role,
        cluster::{Cluster, ClusterState},
        ending::Ending,
        setup::{Application, BootstrapAction, Setup},
    },
    error::{Result, require},
};

const MAX_TERMINATIONS: usize = 10;

/// How EMR spells an application, and the version that the sandbox claims for it on every release.
const APPLICATIONS: &[(&str, &str)] = &[
    ("Flink", "1.19.1"),
    ("Hadoop", "3.4.0"),
    ("HBase", "2.5.10"),
    ("Hive", "3.1.3"),
    ("JupyterHub", "1.5.0"),
    ("Livy", "0.8.0"),
    ("Presto", "0.287"),
    ("Spark", "3.5.2"),
    ("Tez", "0.10.2"),
    ("Trino", "446"),
    ("ZooKeeper", "3.9.2"),
];

pub fn describe(call: &mut Call) -> Result<Value> {
    let cluster = call.named_cluster()?;
    let setup = &cluster.setup;
    let master = cluster.pool(Role::Master).and_then(|pool| pool.nodes.first());
    let tags: Vec<_> = cluster.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    let details = json!({
        "ReleaseLabel": setup.release_label,
        "OSReleaseLabel": setup.os_release_label.clone().unwrap_or_else(newest_os_release),
        "Applications": setup.applications.iter().map(application).collect::<Vec<_>>(),
        "Configurations": setup.configurations,
        "LogUri": setup.log_uri.as_deref().map(log_uri),
        "KerberosAttributes": setup.kerberos_attributes.as_ref().map_or(json!({}), |kerberos| json!(kerberos)),
        "PlacementGroups": setup.placement_group_configs,
        "ScaleDownBehavior": setup.scale_down_behavior.as_deref().unwrap_or("TERMINATE_AT_TASK_COMPLETION"),
        "Ec2InstanceAttributes": ec2_attributes(cluster),
        "InstanceCollectionType": if cluster.uses_fleets() { "INSTANCE_FLEET" } else { "INSTANCE_GROUP" },
        "MasterPublicDnsName": master.filter(|node| !node.is_pending()).map(|node| node.host_name(&cluster.region)),
        "AutoTerminate": !cluster.keep_alive,
        "TerminationProtected": cluster.protected,
        "UnhealthyNodeReplacement": cluster.replaces_unhealthy_nodes,
        "VisibleToAllUsers": true,
        "StepConcurrencyLevel": cluster.step_concurrency,
        "Tags": tags,
    });
    let mut described = joined(joined(summary(cluster), details), json!(setup.verbatim));
    for (name, default) in defaults(setup) {
        if described[name].is_null() {
            described[name] = default;
        }
    }
    Ok(json!({"Cluster": described}))
}

/// What EMR reports for the settings of the image that the request left out.
fn defaults(setup: &Setup) -> Vec<(&'static str, Value)> {
    if setup.verbatim.custom_ami_id.is_some() {
        return vec![("RepoUpgradeOnBoot", json!("SECURITY"))];
    }
    let mut defaults = vec![("EbsRootVolumeSize", json!(if setup.release() >= Some([6, 10, 0]) { 15 } else { 10 }))];
    if setup.release() >= Some([6, 15, 0]) {
        defaults.extend([("EbsRootVolumeIops", json!(3000)), ("EbsRootVolumeThroughput", json!(125))]);
    }
    defaults
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ListInput {
    created_after: Option<f64>,
    created_before: Option<f64>,
    cluster_states: Vec<ClusterState>,
    marker: Option<String>,
}

/// Lists by id, which is random: a client can rely on no order. The marker is the last id that was listed.
pub fn list(call: &mut Call) -> Result<Value> {
    let input: ListInput = call.input()?;
    if let Some(marker) = input.marker.as_ref().filter(|marker| !marker.starts_with("j-")) {
        return Err(invalid_marker(marker));
    }
    let (caller, now, lag) = (call.caller, call.conditions.now, call.conditions.list_lag_seconds);
    let newest = input.created_before.unwrap_or(f64::MAX).min(now.wall - lag);
    let created = input.created_after.unwrap_or(f64::MIN)..=newest;
    let in_scope = |cluster: &&Cluster| cluster.belongs_to(caller) && created.contains(&cluster.created());

    let mut listed = Vec::new();
    let mut cursor = input.marker.unwrap_or_default();
    let mut last_listed = None;
    while let Some(id) = { call.emr.clusters.after(&cursor).find(in_scope).map(|cluster| cluster.id.clone()) } {
        if let Some(cluster) = call.emr.current(&id, now).filter(|found| passes(&input.cluster_states, &found.state)) {
            if listed.len() == PAGE_SIZE {
                return Ok(json!({"Clusters": listed, "Marker": last_listed}));
            }
            listed.push(summary(cluster));
            last_listed = Some(id.clone());
        }
        cursor = id;
    }
    Ok(json!({"Clusters": listed}))
}

pub fn list_bootstrap_actions(call: &mut Call) -> Result<Value> {
    let command = |action: &BootstrapAction| {
        let script = &action.script_bootstrap_action;
        json!({"Name": action.name, "ScriptPath": script.path, "Args": script.args})
    };
    let commands: Vec<_> = call.named_cluster()?.setup.bootstrap_actions.iter().map(command).collect();
    Ok(json!({"BootstrapActions": commands}))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TerminateInput {
    job_flow_ids: Vec<String>,
}

pub fn terminate(call: &mut Call) -> Result<Value> {
    let TerminateInput { job_flow_ids } = call.input()?;
    require!(job_flow_ids.len() <= MAX_TERMINATIONS, "At most {MAX_TERMINATIONS} job flows can be terminated at once.");
    call.change_all(&job_flow_ids, |cluster| {
        require!(
            !cluster.protected || cluster.ending.is_some(),
            "Could not shut down one or more job flows since they are termination protected."
        );
        cluster.terminate(Ending::UserRequest);
        Ok(())
    })
}

fn summary(cluster: &Cluster) -> Value {
    let reason = match (&cluster.ending, cluster.state) {
        (Some(ending), _) => ending.reason(),
        (None, ClusterState::Bootstrapping) => json!({"Message": "Running bootstrap actions"}),
        (None, ClusterState::Running) => json!({"Message": "Running step"}),
        (None, ClusterState::Waiting) => json!({"Message": "Cluster ready to run steps."}),
        (None, _) => json!({}),
    };
    json!({
        "Id": cluster.id,
        "Name": cluster.name,
        "ClusterArn": cluster.arn(),
        "NormalizedInstanceHours": normalized_hours(cluster),
        "Status": {
            "State": cluster.state,
            "StateChangeReason": reason,
            "Timeline": cluster.timeline,
            "ErrorDetails": cluster.ending.as_ref().and_then(Ending::details),
        },
    })
}

fn ec2_attributes(cluster: &Cluster) -> Value {
    let network = &cluster.setup.network;
    let master_group = network.emr_managed_master_security_group.as_deref();
    let worker_group = network.emr_managed_slave_security_group.as_deref();
    json!({
        "Ec2KeyName": network.ec2_key_name,
        "Ec2SubnetId": network.subnet(),
        "RequestedEc2SubnetIds": network.requested_subnets().collect::<Vec<_>>(),
        "Ec2AvailabilityZone": network.zone(&cluster.region),
        "RequestedEc2AvailabilityZones": network.requested_zones().collect::<Vec<_>>(),
        "IamInstanceProfile": cluster.setup.job_flow_role.as_deref().unwrap_or("EMR_EC2_DefaultRole"),
        "EmrManagedMasterSecurityGroup": master_group.unwrap_or("sg-0defa0170000000a1"),
        "EmrManagedSlaveSecurityGroup": worker_group.unwrap_or("sg-0defa0170000000a2"),
        "ServiceAccessSecurityGroup": network.service_access_security_group,
        "AdditionalMasterSecurityGroups": network.additional_master_security_groups,
        "AdditionalSlaveSecurityGroups": network.additional_slave_security_groups,
    })
}

fn application(Application { name }: &Application) -> Value {
    let known = APPLICATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (name, version) = known.copied().unwrap_or((name, "1.0.0"));
    json!({"Name": name, "Version": version})
}

fn log_uri(uri: &str) -> String {
    uri.strip_prefix("s3://").map_or_else(|| uri.to_owned(), |location| format!("s3n://{location}"))
}

/// Amazon Linux has a release about every month.
fn newest_os_release() -> String {
    chrono::Utc::now().format("2023.9.%Y%m01.0").to_string()
}

/// Each started hour of a node, where an `xlarge` counts as 8.
fn normalized_hours(cluster: &Cluster) -> u32 {
    let hours = |node: &crate::aws::emr::model::node::Node| {
        let times =
            node.instance_type.split('.').next_back().and_then(|size| size.strip_suffix("xlarge")?.parse().ok());
        let seconds = node.timeline.ended.unwrap_or(cluster.now.wall) - node.timeline.created;
        8.0 * times.unwrap_or(1.0) * (seconds / 3600.0).ceil()
    };
    cluster.pools.iter().flat_map(|pool| &pool.nodes).map(hours).sum::<f64>() as u32
}
