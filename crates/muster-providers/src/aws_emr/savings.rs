//! Cheaper machines, markets and disks for an EMR cluster.

use muster_core::{model::FindingType, savings::Edit};
use serde_json::json;

use super::{
    Emr,
    spec::{MANAGED_SCALING, Market, NodeRole, Pool, Spec, Volume, VolumeType},
};
use crate::{
    adapter::{Alteration, Located, SuggestsSavings},
    aws::{
        disks::{self, Family, GP3_IOPS},
        names::release_of,
    },
};

/// A larger gp2 volume reaches 250 MiB a second, and a smaller one about the 125 that gp3 includes.
const SMALL_GP2_GIB: i32 = 170;
const GP2_THROUGHPUT: i32 = 250;
const GP2_IOPS_PER_GIB: i32 = 3;
const MOST_GP2_IOPS: i32 = 16_000;

impl SuggestsSavings for Emr {
    const BUSY_STATE: Option<&'static str> = Some("RUNNING");

    fn alter(spec: &Spec, group: &str, alteration: Alteration) -> Option<Vec<Edit>> {
        let pool = spec.pool(group)?;
        let edits = match alteration {
            Alteration::Spot => to_spot(&pool)?,
            Alteration::InstanceType(to) => {
                let [(from, _)] = pool.machines().collect::<Vec<_>>()[..] else { return None };
                Vec::from_iter(
                    can_stand_in(spec, from, to).then(|| (machine_field(&pool, 0, "instance_type"), json!(to))),
                )
            }
            Alteration::CheaperDisks => {
                let edit = |(index, (name, volumes))| {
                    Some((machine_field(&pool, index, "ebs_configs"), json!(as_gp3(name, volumes)?)))
                };
                pool.machines().enumerate().filter_map(edit).collect()
            }
        };
        (!edits.is_empty()).then_some(edits)
    }

    fn has_timer(spec: &Spec) -> bool {
        spec.auto_termination_policy.is_some()
    }

    fn least_nodes(spec: &Spec, group: &str) -> u32 {
        u32::from(spec.pool(group).is_none_or(|pool| pool.role != NodeRole::Task))
    }

    fn advice(finding_type: FindingType, Located { provider_id, region, .. }: Located) -> String {
        let next_time =
            |change: &str| format!("Where the cluster is defined, {change}. The next cluster then has the change.");
        match finding_type {
            FindingType::Idle => format!(
                "If nobody needs the cluster or its HDFS data, end it: `aws emr terminate-clusters --region {region} --cluster-ids {provider_id}`"
            ),
            FindingType::NoIdleTimeout => format!(
                "Have EMR end it after an idle hour: `aws emr put-auto-termination-policy --region {region} --cluster-id {provider_id} --auto-termination-policy IdleTimeout=3600`"
            ),
            FindingType::Oversized => "Resize the group in EMR's console, or turn on managed scaling. Change the size where the cluster is defined too.".into(),
            FindingType::OnDemandTasks => next_time("give the task nodes `Market: SPOT`, or move a fleet's target to `TargetSpotCapacity`"),
            FindingType::CheaperInstanceType => next_time("change each `InstanceType`"),
            FindingType::CheaperDisks => next_time("give each group an `EbsConfiguration` with `VolumeType: gp3`"),
            FindingType::EndOfSupport => next_time("raise `ReleaseLabel`, and test your jobs on the new release"),
        }
    }
}

fn machine_field(pool: &Pool, index: usize, field: &str) -> String {
    match pool.hardware() {
        Some(_) => format!("{}.{field}", pool.path),
        None => format!("{}.instance_type_configs[{index}].{field}", pool.path),
    }
}

/// Under managed scaling, EMR chooses the market by its own limits.
fn to_spot(pool: &Pool) -> Option<Vec<Edit>> {
    if pool.role != NodeRole::Task || pool.scaled_by == Some(MANAGED_SCALING) {
        return None;
    }
    let field = |name: &str, value| (format!("{}.{name}", pool.path), value);
    match pool.hardware() {
        Some(hardware) => (hardware.market == Market::OnDemand).then(|| vec![field("market", json!(Market::Spot))]),
        None => (pool.size.count > 0).then(|| {
            vec![field("target_on_demand_capacity", json!(0)), field("target_spot_capacity", json!(pool.size.total()))]
        }),
    }
}

/// Whether `to` runs the same work: the same series with the same extras, on another processor or generation.
fn can_stand_in(spec: &Spec, from: &str, to: &str) -> bool {
    let (old, new) = (Family::of(from), Family::of(to));
    let extras = |family: &Family| family.options.trim_start_matches(['a', 'g', 'i']).to_owned();
    let is_arm = |family: &Family| family.options.starts_with('g');
    // An image or a bootstrap script may bring programs for one processor only.
    let has_image = |pool: &Pool| {
        pool.hardware().is_some_and(|it| it.custom_ami_id.is_some())
            || pool.fleet_types().iter().any(|it| it.custom_ami_id.is_some())
    };
    let is_portable =
        spec.custom_ami_id.is_none() && spec.bootstrap_actions.is_empty() && !spec.pools().iter().any(has_image);
    // No API tells which types a release supports, so these releases are late enough for each whole generation.
    let first_release = match new.generation {
        5 => (5, 30),
        6 => (6, 9),
        7 => (6, 15),
        _ => return false,
    };
    ["m", "c", "r"].contains(&old.series)
        && (old.series, extras(&old)) == (new.series, extras(&new))
        && (is_arm(&old) == is_arm(&new) || is_portable)
        && release_of(&spec.release_label) >= Some(first_release)
}

/// The node's volumes with each gp2 as a gp3 that is as fast. `None` if the node has no gp2 volume.
fn as_gp3(instance_type: &str, volumes: &[Volume]) -> Option<Vec<Volume>> {
    let (count, gib) = disks::standard(instance_type);
    let (size, volumes_per_instance) = (gib.cast_signed(), Some(count.cast_signed()));
    let standard = Volume { size, volume_type: VolumeType::Gp2, iops: None, throughput: None, volumes_per_instance };
    let volumes = if volumes.is_empty() && count > 0 { vec![standard] } else { volumes.to_vec() };
    let converted = |volume: &Volume| match volume.volume_type {
        VolumeType::Gp2 => Volume {
            volume_type: VolumeType::Gp3,
            iops: Some((volume.size * GP2_IOPS_PER_GIB).min(MOST_GP2_IOPS))
                .filter(|iops| *iops > GP3_IOPS.cast_signed()),
            throughput: (volume.size > SMALL_GP2_GIB).then_some(GP2_THROUGHPUT),
            ..*volume
        },
        _ => volume.clone(),
    };
    volumes.iter().any(|volume| volume.volume_type == VolumeType::Gp2).then(|| volumes.iter().map(converted).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_type_that_runs_the_same_work_stands_in() {
        let spec = |release: &str| Spec { release_label: release.into(), ..Spec::default() };
        let may = |spec: &Spec, from| {
            ["m5a", "m7g", "m6gd", "t3"].map(|to| can_stand_in(spec, from, &format!("{to}.xlarge")))
        };
        assert_eq!(may(&spec("emr-7.5.0"), "m5.xlarge"), [true, true, false, false]);
        assert_eq!(may(&spec("emr-7.5.0"), "m5d.xlarge"), [false, false, true, false]);
        assert_eq!(may(&spec("emr-7.5.0"), "g5.xlarge"), [false; 4]);
        assert_eq!(may(&spec("emr-6.3.0"), "m5.xlarge"), [true, false, false, false]);
        let with_image = Spec { custom_ami_id: Some("ami-1".into()), ..spec("emr-7.5.0") };
        assert_eq!(may(&with_image, "m5.xlarge"), [true, false, false, false]);
    }

    #[test]
    fn a_large_gp2_volume_keeps_its_speed() {
        let gp2 = Volume {
            size: 2000,
            volume_type: VolumeType::Gp2,
            iops: None,
            throughput: None,
            volumes_per_instance: None,
        };
        let gp3 = &as_gp3("m5.xlarge", &[gp2]).unwrap()[0];
        assert_eq!((gp3.volume_type, gp3.iops, gp3.throughput), (VolumeType::Gp3, Some(6000), Some(250)));
        assert_eq!(as_gp3("m5d.xlarge", &[]), None);
    }
}
