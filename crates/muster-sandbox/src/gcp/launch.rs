//! Checks the body of a create, and fills in and rewrites it as Dataproc does.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{cluster::*, error::Error, nodes, route::Call};
use crate::clock::Moment;

pub const COMPUTE: &str = "https://www.googleapis.com/compute/v1";
const BASE_SCOPES: [&str; 3] = ["cloud.useraccounts.readonly", "devstorage.read_write", "logging.write"];
const DEFAULT_SCOPES: [&str; 4] = ["bigquery", "bigtable.admin.table", "bigtable.data", "devstorage.full_control"];
const NO_CAPACITY: &str = "The zone does not have enough resources available to fulfill the request.";
const OBJECTS: [&str; 8] = [
    "gceClusterConfig",
    "masterConfig",
    "workerConfig",
    "secondaryWorkerConfig",
    "softwareConfig",
    "lifecycleConfig",
    "autoscalingConfig",
    "endpointConfig",
];

/// `is_retry`: there has been a cluster of this name before.
pub fn launch(call: &Call, is_retry: bool, now: Moment) -> Result<Cluster, Error> {
    let (body, name) = (&call.body, call.body["clusterName"].as_str().unwrap_or_default());
    let is_plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let has_good_ends = name.starts_with(char::is_alphabetic) && !name.ends_with('-');
    require(is_plain && has_good_ends && name.len() <= 55, &format!("Cluster name '{name}' is not valid."))?;
    let mut cluster = Cluster {
        uuid: Uuid::new_v4().to_string(),
        project: call.project.clone(),
        region: call.region.clone(),
        name: name.into(),
        labels: labels(&body["labels"])?,
        config: body["config"].clone(),
        virtual_config: body["virtualClusterConfig"].clone(),
        groups: Vec::new(),
        state: State::Creating,
        since: now,
        created: now,
        detail: None,
        operations: Vec::new(),
        halted: None,
        short_until: Default::default(),
        countdowns: BTreeMap::new(),
    };
    if cluster.virtual_config.is_null() {
        on_machines(&mut cluster, now)?
    } else {
        on_gke(&mut cluster)?
    }
    let own = [("cluster-name", name), ("cluster-uuid", &cluster.uuid), ("location", &call.region)];
    cluster.labels.extend(own.map(|(key, value)| (format!("goog-dataproc-{key}"), value.to_owned())));
    let outcome = fate(&mut cluster, is_retry);
    cluster.begin(State::Creating, outcome, call.parameter("requestId"), now);
    Ok(cluster)
}

/// The outcome of the create, as chosen by magic values in the config.
fn fate(cluster: &mut Cluster, is_retry: bool) -> Outcome {
    let zone = cluster.config["gceClusterConfig"]["zoneUri"].as_str().unwrap_or_default().to_owned();
    let least = count(&cluster.config["workerConfig"]["minNumInstances"]);
    let runs =
        |script: &str| items(&cluster.config["initializationActions"]).iter().any(|it| it["executableFile"] == script);
    if runs("gs://sandbox/fail.sh") {
        let output = format!("gs://{}/{}", cluster.staging_bucket(), cluster.initialization_output());
        let message =
            format!("Initialization action failed. Failed action 'gs://sandbox/fail.sh', see output in: {output}");
        Outcome::failure(State::Error, 3, message)
    } else if runs("gs://sandbox/fail-once.sh") && !is_retry {
        Outcome::failure(State::Error, 3, "Initialization action failed. Failed action 'gs://sandbox/fail-once.sh'.")
    } else if zone.ends_with("-y") {
        Outcome::failure(State::Deleting, 14, NO_CAPACITY)
    } else if runs("gs://sandbox/delete-cluster.sh") {
        Outcome::success(State::Deleting)
    } else if !zone.ends_with("-x") {
        Outcome::success(State::Running)
    } else if let Some(least) = least {
        cluster.resize(WORKER, least);
        Outcome::success(State::Running)
    } else {
        Outcome::failure(State::Error, 14, NO_CAPACITY)
    }
}

fn on_gke(cluster: &mut Cluster) -> Result<(), Error> {
    require(cluster.config.is_null(), "Exactly one of config and virtualClusterConfig must be set.")?;
    let kubernetes = &cluster.virtual_config["kubernetesClusterConfig"];
    require(
        kubernetes["kubernetesSoftwareConfig"]["componentVersion"].is_object(),
        "A component version is required.",
    )?;
    let pools = items(&kubernetes["gkeClusterConfig"]["nodePoolTarget"]);
    let is_named_in_full = |pool: &Value| pool["nodePool"].as_str().is_some_and(|name| name.contains("/nodePools/"));
    require(pools.iter().all(is_named_in_full), "A node pool must be given by its full name.")?;

    let bucket = bucket(cluster, "staging");
    fill(&mut cluster.virtual_config["stagingBucket"], bucket);
    fill(&mut cluster.virtual_config["kubernetesClusterConfig"]["kubernetesNamespace"], cluster.name.as_str());
    let pools = cluster.virtual_config.pointer_mut("/kubernetesClusterConfig/gkeClusterConfig/nodePoolTarget");
    for pool in pools.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut) {
        pool.remove("nodePoolConfig");
    }
    Ok(())
}

fn on_machines(cluster: &mut Cluster, now: Moment) -> Result<(), Error> {
    let (staging, temp) = (bucket(cluster, "staging"), bucket(cluster, "temp"));
    let config = object(&mut cluster.config)?;
    for part in OBJECTS {
        object(&mut config[part])?;
    }
    fill(&mut config["configBucket"], staging);
    fill(&mut config["tempBucket"], temp);
    for action in items(&config["initializationActions"]) {
        let timeout = &action["executionTimeout"];
        require(timeout.is_null() || duration(timeout).is_some(), "Invalid value at 'execution_timeout'.")?;
    }
    let image = software(&mut config["softwareConfig"], &cluster.name)?;
    if config["autoscalingConfig"]["policyUri"].is_string() {
        fill(&mut config["softwareConfig"]["properties"]["spark:spark.task.maxFailures"], "10");
    }
    if config["gceClusterConfig"]["zoneUri"].is_null() {
        cluster.labels.insert("goog-dataproc-autozone".into(), "enabled".into());
    }
    let zone = machines(&mut config["gceClusterConfig"], &cluster.project, &cluster.region, &image)?;
    cluster.groups = nodes::groups(config, &zone, &image)?;
    cluster.start_timers(now)?;
    nodes::check(cluster)
}

/// Returns the image's full version.
fn software(software: &mut Value, name: &str) -> Result<String, Error> {
    let asked = software["imageVersion"].as_str().unwrap_or("2.2");
    let (version, system) = asked.split_once('-').unwrap_or((asked, "debian12"));
    let image = format!("{version}{}-{system}", if version.matches('.').count() == 1 { ".47" } else { "" });
    software["imageVersion"] = json!(image);
    let properties = object(&mut software["properties"])?;
    for (key, value) in [
        ("distcp:mapreduce.map.memory.mb", "1024"),
        ("hdfs:dfs.namenode.servicerpc-address", &format!("{name}-m:8051")),
        ("spark:spark.executor.cores", "2"),
        ("spark:spark.scheduler.mode", "FAIR"),
    ] {
        fill(&mut properties[key], value);
    }
    Ok(image)
}

/// Returns the zone's URL.
fn machines(machines: &mut Value, project: &str, region: &str, image: &str) -> Result<String, Error> {
    require(region != "global" || machines["zoneUri"].is_string(), "A zone is required in the global region.")?;
    let (in_project, on_subnetwork) = (format!("{COMPUTE}/projects/{project}"), machines["subnetworkUri"].is_string());
    require(!(on_subnetwork && machines["networkUri"].is_string()), "Cannot specify both a network and a subnetwork.")?;
    match on_subnetwork {
        true => expand(&mut machines["subnetworkUri"], "", &format!("{in_project}/regions/{region}/subnetworks")),
        false => expand(&mut machines["networkUri"], "default", &format!("{in_project}/global/networks")),
    }
    let is_spread = machines["multiZoneConfig"].is_object();
    require(!(is_spread && machines["zoneUri"].is_string()), "Cannot specify both a zone and a multi-zone config.")?;
    expand(&mut machines["zoneUri"], &format!("{region}-b"), &format!("{in_project}/zones"));
    fill(&mut machines["internalIpOnly"], image >= "2.2");
    check_access(machines)?;
    object(&mut machines["resourceManagerTags"])?["tagKeys/281484247092652"] = json!("tagValues/281483067396502");
    if image >= "2.1" {
        let shielding = json!({"enableSecureBoot": true, "enableVtpm": true, "enableIntegrityMonitoring": true});
        fill(&mut machines["shieldedInstanceConfig"], shielding);
    }

    let mut scopes = items(&machines["serviceAccountScopes"]).to_vec();
    require(
        scopes.iter().all(|it| it.as_str().is_some_and(|it| it.starts_with("https://"))),
        "A scope must be a URL.",
    )?;
    let url = |name| json!(format!("https://www.googleapis.com/auth/{name}"));
    if scopes.is_empty() && image >= "2.1" {
        scopes.push(url("cloud-platform"));
    } else {
        if scopes.is_empty() {
            scopes.extend(DEFAULT_SCOPES.map(url));
        }
        let base = BASE_SCOPES.map(url);
        scopes.retain(|scope| !base.contains(scope));
        scopes.extend(base);
    }
    machines["serviceAccountScopes"] = scopes.into();
    Ok(machines["zoneUri"].as_str().unwrap_or_default().into())
}

/// What a new project lacks, as chosen by magic names.
fn check_access(machines: &Value) -> Result<(), Error> {
    let account = machines["serviceAccount"].as_str().unwrap_or_default();
    let message = format!("Service Account '{account}' is missing required permissions: [dataproc.agents.create].");
    require(!account.starts_with("no-role@"), &message)?;
    let is_cut_off = machines["subnetworkUri"].as_str().is_some_and(|uri| uri.ends_with("/no-google-access"));
    let message = "Subnetwork 'no-google-access' does not support Private Google Access.";
    require(!(is_cut_off && machines["internalIpOnly"] == true), message)
}

pub fn labels(given: &Value) -> Result<BTreeMap<String, String>, Error> {
    let labels: Option<BTreeMap<String, String>> =
        serde_json::from_value(given.clone()).map_err(|_| Error::invalid("Invalid value at 'labels'."))?;
    let labels = labels.unwrap_or_default();
    let is_allowed = |c: char| c == '-' || c == '_' || (c.is_alphanumeric() && !c.is_uppercase());
    let is_valid = |text: &str| text.chars().count() <= 63 && text.chars().all(is_allowed);
    for (key, value) in &labels {
        require(
            key.starts_with(char::is_alphabetic) && is_valid(key) && is_valid(value),
            &format!("Invalid label '{key}'."),
        )?;
    }
    require(labels.keys().filter(|key| !key.starts_with("goog-")).count() <= 32, "A cluster takes at most 32 labels.")?;
    Ok(labels)
}

fn bucket(cluster: &Cluster, purpose: &str) -> String {
    format!("dataproc-{purpose}-{}-{}", cluster.region, cluster.project)
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::invalid(otherwise)) }
}

pub fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Makes sure that fields can be written into `value`.
pub fn object(value: &mut Value) -> Result<&mut Value, Error> {
    fill(value, json!({}));
    require(value.is_object(), "Invalid JSON payload received: expected an object.").map(|()| value)
}

pub fn fill(place: &mut Value, default: impl Into<Value>) {
    if place.is_null() {
        *place = default.into();
    }
}

/// Turns a short or partial name into a URL.
pub fn expand(place: &mut Value, default: &str, parent: &str) {
    let name = place.as_str().unwrap_or(default);
    if !name.contains('/') {
        *place = json!(format!("{parent}/{name}"));
    } else if name.starts_with("projects/") {
        *place = json!(format!("{COMPUTE}/{name}"));
    }
}
