//! Cheaper machines and markets for a Dataproc cluster. No type of Google's disks has a cheaper equal.

use muster_core::{model::FindingType, savings::Edit};
use serde_json::json;

use super::{
    Dataproc,
    spec::{Effect, Group, Preemptibility, Role, Spec, WORKER, short_name},
};
use crate::adapter::{Alteration, Located, SuggestsSavings};

/// The general-purpose families that take the same disks and images.
const ALIKE: [&str; 4] = ["e2", "n1", "n2", "n2d"];

impl SuggestsSavings for Dataproc {
    fn alter(spec: &Spec, group: &str, alteration: Alteration) -> Option<Vec<Edit>> {
        let group = spec.group(group).filter(|_| !spec.is_flexible())?;
        let (field, value) = match alteration {
            Alteration::Spot if group.role == Role::Secondary && !spec.is_preemptible() && spec.mix().is_none() => {
                ("preemptibility", json!(Preemptibility::Spot))
            }
            Alteration::InstanceType(to) if can_stand_in(spec, &group, to) => ("machine_type", json!(to)),
            _ => return None,
        };
        Some(vec![(format!("{}.{field}", group.path), value)])
    }

    fn has_timer(spec: &Spec) -> bool {
        Effect::ALL.into_iter().any(|effect| spec.timers(effect).is_set())
            || spec.config().is_some_and(|it| it.scheduling_config.is_some())
    }

    fn least_nodes(spec: &Spec, group: &str) -> u32 {
        match spec.group(group).map(|group| group.role) {
            Some(Role::Secondary) => 0,
            _ if group == WORKER => 2,
            _ => u32::MAX,
        }
    }

    fn advice(finding_type: FindingType, Located { name, region, identity, .. }: Located) -> String {
        // Names repeat across projects, and a shell has a default project.
        let cluster = format!("{name} --project={identity} --region={region}");
        let next_time =
            |change: &str| format!("Where the cluster is defined, {change}. The next cluster then has the change.");
        match finding_type {
            FindingType::Idle => {
                format!("If nobody needs the cluster or its HDFS data, delete it: `gcloud dataproc clusters delete {cluster}`")
            }
            FindingType::NoIdleTimeout => {
                format!("Have Dataproc delete it after an idle hour: `gcloud dataproc clusters update {cluster} --max-idle=1h`")
            }
            FindingType::Oversized => "Resize the group in Dataproc's console, or attach an autoscaling policy. Change the size where the cluster is defined too.".into(),
            FindingType::OnDemandTasks => next_time("give the secondary workers `preemptibility: SPOT`"),
            FindingType::CheaperInstanceType | FindingType::CheaperDisks => next_time("change each group's machine type"),
            FindingType::EndOfSupport => next_time("raise the image version, and test your jobs on the new image"),
        }
    }
}

/// GPUs, local SSDs, a CPU platform, reservations and confidential computing each tie a group to some families.
fn can_stand_in(spec: &Spec, group: &Group, to: &str) -> bool {
    let is_alike = |name: &str| short_name(name).split_once('-').is_some_and(|(family, _)| ALIKE.contains(&family));
    let is_plain = group.hardware.is_some_and(|it| {
        it.accelerators.is_empty() && it.min_cpu_platform.as_deref().is_none_or(|platform| platform == "AUTOMATIC")
    });
    let is_tied = spec.machines().is_some_and(|it| {
        it.confidential_instance_config.is_some()
            || it.node_group_affinity.is_some()
            || it.reservation_affinity.is_some()
    });
    let has_local_ssds = group.disks().is_some_and(|disks| disks.num_local_ssds > Some(0));
    is_plain && !is_tied && !has_local_ssds && group.machine_type().is_some_and(is_alike) && is_alike(to)
}
