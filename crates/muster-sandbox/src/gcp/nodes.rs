//! The groups of a new cluster with what Dataproc fills in for them, and the limits on groups.

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Group, MASTER, SECONDARY, WORKER},
    error::Error,
    launch::{COMPUTE, count, expand, fill, items, object, require},
};

const NODE_QUOTA: u32 = 1000;
const DISK_GB: u32 = 1000;
/// Each group's name, and how the names of its two sorts of config begin.
pub const USUAL: [(&str, &str); 3] = [(MASTER, "master"), (WORKER, "worker"), (SECONDARY, "secondaryWorker")];

/// `zone` is the zone's URL, and `image` the full version.
pub fn groups(config: &mut Value, zone: &str, image: &str) -> Result<Vec<Group>, Error> {
    pick_for_flexible(config)?;
    let groups = sized(config)?;

    let workers = config["workerConfig"].clone();
    let secondary = &mut config["secondaryWorkerConfig"];
    if groups.iter().any(|it| it.name == SECONDARY && it.requested == 0) {
        secondary["diskConfig"] = Value::Null;
    }
    // Google's clients send an enum as its number, and the service answers with its name.
    if let Some(number) = secondary["preemptibility"].as_u64() {
        let name = [(1, "NON_PREEMPTIBLE"), (2, "PREEMPTIBLE"), (3, "SPOT")].into_iter().find(|it| it.0 == number);
        secondary["preemptibility"] = json!(name.map(|it| it.1));
    }
    if selections(secondary).is_empty() {
        fill(&mut secondary["machineTypeUri"], workers["machineTypeUri"].clone());
        fill(&mut secondary["startupConfig"], json!({"requiredRegistrationFraction": 0.0001}));
        fill(&mut secondary["preemptibility"], "PREEMPTIBLE");
    }
    fill(&mut secondary["preemptibility"], "SPOT");
    fill(&mut secondary["imageUri"], workers["imageUri"].clone());
    let secondary_gb = count(&workers["diskConfig"]["bootDiskSizeGb"]).unwrap_or(DISK_GB).min(DISK_GB);

    for group in &groups {
        let Some(nodes) = config.pointer_mut(&group.pointer) else { continue };
        if selections(nodes).is_empty() {
            expand(&mut nodes["machineTypeUri"], "n2-standard-4", &format!("{zone}/machineTypes"));
        }
        let images = format!("{COMPUTE}/projects/cloud-dataproc/global/images");
        expand(&mut nodes["imageUri"], &image.replace('.', "-"), &images);
        for card in nodes["accelerators"].as_array_mut().into_iter().flatten() {
            expand(&mut object(card)?["acceleratorTypeUri"], "", &format!("{zone}/acceleratorTypes"));
        }
        fill(&mut nodes["minCpuPlatform"], "AUTOMATIC");
        fill(&mut nodes["preemptibility"], "NON_PREEMPTIBLE");
        disks(nodes, if group.name == SECONDARY { secondary_gb } else { DISK_GB })?;
    }
    Ok(groups)
}

/// A flexible config gets a usual one beside it, with the machine type that was picked.
fn pick_for_flexible(config: &mut Value) -> Result<(), Error> {
    let is_flexible = config["masterFlexibleConfig"].is_object();
    for (_, stem) in USUAL {
        let flexible = config[format!("{stem}FlexibleConfig")].clone();
        let usual = &mut config[format!("{stem}Config")];
        let is_unmixed = if is_flexible { *usual == json!({}) } else { flexible.is_null() };
        require(is_unmixed, "Mixing standard and flexible configs is not allowed.")?;
        if flexible.is_object() {
            let shape = if flexible["hardwareClass"] == "PERFORMANCE" { "highmem" } else { "standard" };
            *usual = json!({
                "numInstances": flexible["numInstances"],
                "machineTypeUri": format!("n4-{shape}-{}", count(&flexible["coreCount"]).unwrap_or(4)),
                "diskConfig": {"bootDiskSizeGb": flexible["bootDiskSizeGb"]},
            });
        }
    }
    Ok(())
}

fn sized(config: &mut Value) -> Result<Vec<Group>, Error> {
    let sizes = [1, if allows_zero_workers(config) { 0 } else { 2 }, 0];
    let usual = USUAL.into_iter().zip(sizes);
    let mut places: Vec<_> =
        usual.map(|((name, stem), size)| (name.to_owned(), format!("/{stem}Config"), size)).collect();
    let auxiliary = config.get_mut("auxiliaryNodeGroups").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, group) in auxiliary.enumerate() {
        fill(&mut object(group)?["nodeGroupId"], format!("group-{index}"));
        object(&mut object(&mut group["nodeGroup"])?["nodeGroupConfig"])?;
        let id = group["nodeGroupId"].as_str().unwrap_or_default().to_owned();
        places.push((id, format!("/auxiliaryNodeGroups/{index}/nodeGroup/nodeGroupConfig"), 1));
    }
    let group = |(name, pointer, otherwise): (String, String, u32)| {
        // On the wire, zero is the same as unset.
        let asked = config.pointer(&pointer).and_then(|nodes| count(&nodes["numInstances"])).filter(|size| *size > 0);
        Group { name, pointer, requested: asked.unwrap_or(otherwise), present: 0 }
    };
    Ok(places.into_iter().map(group).collect())
}

fn disks(nodes: &mut Value, default_gb: u32) -> Result<(), Error> {
    let has_own = |selection: &Value| selection["diskConfig"].is_object();
    if selections(nodes).iter().any(has_own) {
        let is_only_there = selections(nodes).iter().all(has_own) && nodes["diskConfig"].is_null();
        return require(is_only_there, "Give a disk config for the group, or for every instance selection.");
    }
    let machine = selections(nodes).first().map_or(&nodes["machineTypeUri"], |it| &it["machineTypes"][0]);
    let name = machine.as_str().and_then(|uri| uri.rsplit('/').next()).unwrap_or_default();
    let disk_type = if name.starts_with("n4") || name.starts_with("c4") { "hyperdisk-balanced" } else { "pd-standard" };
    let disks = object(&mut nodes["diskConfig"])?;
    fill(&mut disks["bootDiskSizeGb"], default_gb);
    fill(&mut disks["bootDiskType"], disk_type);
    Ok(())
}

pub fn selections(nodes: &Value) -> &[Value] {
    items(&nodes["instanceFlexibilityPolicy"]["instanceSelectionList"])
}

pub fn has_drivers(cluster: &Cluster) -> bool {
    cluster.groups.iter().any(|it| it.pointer.starts_with("/auxiliary"))
}

pub fn is_zero_scale(config: &Value) -> bool {
    config["clusterType"] == "ZERO_SCALE"
}

fn allows_zero_workers(config: &Value) -> bool {
    let property = config["softwareConfig"]["properties"]["dataproc:dataproc.allow.zero.workers"].as_str();
    let is_lone_master = config["masterFlexibleConfig"].is_object() && config["workerFlexibleConfig"].is_null();
    property.is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || config["clusterType"] == "SINGLE_NODE"
        || is_zero_scale(config)
        || is_lone_master
}

/// What must hold after a create and after each change.
pub fn check(cluster: &Cluster) -> Result<(), Error> {
    let (config, workers) = (&cluster.config, cluster.size_of(WORKER).unwrap_or_default());
    require(matches!(cluster.size_of(MASTER), Some(1 | 3)), "A cluster must have 1 or 3 masters.")?;
    require(workers >= 2 || (workers == 0 && allows_zero_workers(config)), "At least 2 primary workers are required.")?;
    require(workers == 0 || !is_zero_scale(config), "A zero-scale cluster has no primary workers.")?;
    let is_autoscaled = config["autoscalingConfig"]["policyUri"].is_string();
    require(!(is_autoscaled && has_drivers(cluster)), "Clusters with node groups cannot be autoscaled.")?;
    let nodes = cluster.groups.iter().fold(0_u32, |sum, group| sum.saturating_add(group.requested));
    require(
        nodes <= NODE_QUOTA,
        &format!("Insufficient 'CPUS' quota. Requested {nodes} machines, available {NODE_QUOTA}."),
    )
}
