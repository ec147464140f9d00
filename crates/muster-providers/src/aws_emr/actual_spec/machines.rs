//! The prices and disks of a group or of a fleet's instance type, read back.

use aws_sdk_emr::types as sdk;

use super::{parsed, reworded, text};
use crate::{
    aws::disks,
    aws_emr::spec::{Hardware, Market, ON_DEMAND_PRICE, Volume, VolumeType},
};

/// Equals `declared` if the group has all that this sets.
pub fn hardware(group: &sdk::InstanceGroup, declared: Option<&Hardware>) -> Hardware {
    let instance_type = group.instance_type().unwrap_or_default();
    let market = group.market().and_then(parsed).unwrap_or(Market::OnDemand);
    let bid_price = match declared.map(|written| written.bid_price.as_deref()) {
        Some(None) => None,
        written => price(group.bid_price(), written.flatten()).filter(|_| market == Market::Spot),
    };
    Hardware {
        instance_type: instance_type.into(),
        market,
        bid_price,
        volumes: volumes(group.ebs_block_devices(), instance_type, declared.map(|written| &*written.volumes)),
        ebs_optimized: optimized(group.ebs_optimized, declared.map(|written| written.ebs_optimized)),
        custom_ami_id: text(group.custom_ami_id()).filter(|_| declared.is_none_or(|it| it.custom_ami_id.is_some())),
    }
}

/// `declared` is `Some(None)` for a machine that the document has, but without this setting.
pub fn optimized(found: Option<bool>, declared: Option<Option<bool>>) -> Option<bool> {
    match declared {
        Some(written) => written.map(|written| found.unwrap_or(written)),
        None => found.filter(|on| *on),
    }
}

pub fn price(found: Option<&str>, declared: Option<&str>) -> Option<String> {
    match declared {
        Some(ON_DEMAND_PRICE) => Some(ON_DEMAND_PRICE.into()),
        _ => reworded(found, declared, super::same_price),
    }
}

/// EMR lists every disk by itself, and adds some where none were asked for.
pub fn volumes(devices: &[sdk::EbsBlockDevice], instance_type: &str, declared: Option<&[Volume]>) -> Vec<Volume> {
    let disks: Vec<Volume> = devices.iter().filter_map(disk).collect();
    match declared {
        Some(written) if written.is_empty() || disks.is_empty() || are_as_declared(&disks, written) => written.to_vec(),
        None if are_standard(&disks, instance_type) => Vec::new(),
        _ => {
            let counted = |alike: &[Volume]| Volume { volumes_per_instance: alike.len().try_into().ok(), ..alike[0] };
            disks.chunk_by(Volume::eq).map(counted).collect()
        }
    }
}

pub fn disk(device: &sdk::EbsBlockDevice) -> Option<Volume> {
    let volume = device.volume_specification()?;
    Some(Volume {
        size: volume.size_in_gb?,
        volume_type: parsed(volume.volume_type()?.to_lowercase())?,
        iops: volume.iops.filter(|iops| *iops > 0),
        throughput: volume.throughput.filter(|throughput| *throughput > 0),
        volumes_per_instance: None,
    })
}

fn are_as_declared(disks: &[Volume], declared: &[Volume]) -> bool {
    let agree = |a: Option<i32>, b: Option<i32>| a.zip(b).is_none_or(|(a, b)| a == b);
    let copies = |volume: &Volume| volume.volumes_per_instance.unwrap_or(1).unsigned_abs() as usize;
    let mut wanted: Vec<&Volume> = declared.iter().flat_map(|it| std::iter::repeat_n(it, copies(it))).collect();
    // The more particular choose first, or one that any disk would do for could take theirs.
    wanted.sort_by_key(|volume| (volume.iops.is_none(), volume.throughput.is_none()));
    let mut free: Vec<&Volume> = disks.iter().collect();
    let mut take = |written: &Volume| {
        let fits = |disk: &&Volume| {
            (disk.volume_type, disk.size) == (written.volume_type, written.size)
                && agree(disk.iops, written.iops)
                && agree(disk.throughput, written.throughput)
        };
        free.iter().position(fits).map(|index| free.swap_remove(index)).is_some()
    };
    wanted.len() == disks.len() && wanted.into_iter().all(&mut take)
}

/// Whether these are the disks that EMR attaches by itself.
fn are_standard(found: &[Volume], instance_type: &str) -> bool {
    let (count, gib) = disks::standard(instance_type);
    found.len() == count as usize
        && found.iter().all(|disk| disk.volume_type == VolumeType::Gp2 && disk.size.unsigned_abs() == gib)
}
