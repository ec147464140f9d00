//! The disks and machines of a cluster, as they are billed.

use muster_core::model::{Disks, NodeSet};
use serde_json::Value;

use super::{replies::Instances, spec};

const USUAL_BOOT_GB: u32 = 1000;
const LOCAL_SSD_GB: u32 = 375;
/// Both are part of the price of a balanced Hyperdisk.
const BALANCED_IOPS: u32 = 3000;
const BALANCED_THROUGHPUT: u32 = 140;

/// The disks of a node, with what Dataproc fills in. `usual_gb` is the size of a boot disk that names none.
pub fn of_spec(machine_type: &str, config: Option<&spec::Disks>, usual_gb: Option<u32>) -> Disks {
    let config = config.cloned().unwrap_or_default();
    let needs_hyperdisk = ["n4", "c4", "m4"].iter().any(|family| machine_type.starts_with(family));
    let boot_type = config.boot_disk_type.as_deref();
    let mut disks = disk(
        boot_type.unwrap_or(if needs_hyperdisk { "hyperdisk-balanced" } else { "pd-standard" }),
        config.boot_disk_size_gb.unwrap_or(usual_gb.map_or(USUAL_BOOT_GB, |gb| gb.min(USUAL_BOOT_GB))),
        [config.boot_disk_provisioned_iops, config.boot_disk_provisioned_throughput],
    );
    disks.add("local-ssd", config.num_local_ssds.unwrap_or(0).saturating_mul(LOCAL_SSD_GB));
    for more in &config.attached_disk_configs {
        let name = more.disk_type.unwrap_or(spec::AttachedDiskType::Balanced).word().to_lowercase().replace('_', "-");
        let provisioned = [more.provisioned_iops, more.provisioned_throughput];
        disks = disks.with(&disk(&name, more.disk_size_gb.unwrap_or(0), provisioned));
    }
    disks
}

fn disk(disk_type: &str, gb: u32, [iops, throughput]: [Option<u32>; 2]) -> Disks {
    let included = if disk_type == "hyperdisk-balanced" { [BALANCED_IOPS, BALANCED_THROUGHPUT] } else { [0, 0] };
    let mut disks = Disks::from_iter([(disk_type, gb)]);
    disks.add(&format!("{disk_type}.iops"), iops.unwrap_or(0).saturating_sub(included[0]));
    disks.add(&format!("{disk_type}.throughput"), throughput.unwrap_or(0).saturating_sub(included[1]));
    disks
}

/// The group's machines. Empty if Dataproc does not tell the type or the market of each.
pub fn nodes(instances: &Instances) -> Vec<NodeSet> {
    if instances.instance_flexibility_policy["provisioningModelMix"].is_object() {
        return Vec::new();
    }
    let config = reported(&instances.rest["diskConfig"]);
    let set = |(machine_type, count): (&str, u32)| {
        let disks = config.as_ref().map(|config| of_spec(machine_type, Some(config), None)).unwrap_or_default();
        NodeSet { instance_type: machine_type.into(), spot: instances.is_spot(), disks, count }
    };
    let by_name = || instances.instance_names.iter().map(|name| Some((instances.machine_type_of(name)?, 1))).collect();
    NodeSet::merged(selected(instances).or_else(by_name).unwrap_or_default().into_iter().map(set))
}

/// The types that Dataproc has picked for a flexible group, each with its count. `None` unless they cover all its nodes.
fn selected(instances: &Instances) -> Option<Vec<(&str, u32)>> {
    let results = instances.instance_flexibility_policy["instanceSelectionResults"].as_array()?.iter();
    let all = results.map(|it| Some((it["machineType"].as_str()?, it["vmCount"].as_u64().unwrap_or(0) as u32)));
    let covers =
        |all: &Vec<(&str, u32)>| all.iter().map(|it| it.1 as usize).sum::<usize>() == instances.instance_names.len();
    all.collect::<Option<_>>().filter(covers)
}

fn reported(config: &Value) -> Option<spec::Disks> {
    // Google sends a 64-bit number as text.
    let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok();
    let attached = |disk: &Value| spec::AttachedDisk {
        disk_type: serde_json::from_value(disk["diskType"].clone()).ok(),
        disk_size_gb: number(&disk["diskSizeGb"]),
        provisioned_iops: number(&disk["provisionedIops"]),
        provisioned_throughput: number(&disk["provisionedThroughput"]),
    };
    config.is_object().then(|| spec::Disks {
        boot_disk_type: config["bootDiskType"].as_str().map(Into::into),
        boot_disk_size_gb: number(&config["bootDiskSizeGb"]),
        boot_disk_provisioned_iops: number(&config["bootDiskProvisionedIops"]),
        boot_disk_provisioned_throughput: number(&config["bootDiskProvisionedThroughput"]),
        num_local_ssds: number(&config["numLocalSsds"]),
        local_ssd_interface: None,
        attached_disk_configs: config["attachedDiskConfigs"].as_array().into_iter().flatten().map(attached).collect(),
    })
}
