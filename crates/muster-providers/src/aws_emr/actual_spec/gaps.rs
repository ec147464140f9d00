//! The settings of an adopted cluster that its spec leaves out, as notes for the user.

use aws_sdk_emr::types as sdk;
use muster_core::model::Issue;

use super::{Reader, is_masked, text};
use crate::aws_emr::{adoption, pool::LivePool};

impl Reader<'_> {
    pub(super) fn gaps(&self) -> Vec<Issue> {
        let mut gaps = Vec::new();
        let mut note =
            |applies: bool, path: &str, message: &str| gaps.extend(applies.then(|| Issue::new(path, message)));
        let (live, unanswered) = (self.live, "could not be read from EMR; if the cluster has one, declare it");
        note(live.managed_scaling.is_none(), "spec.managed_scaling_policy", unanswered);
        note(live.idle_timeout.is_none(), "spec.auto_termination_policy", unanswered);
        let unsupported = self.without_a_field().join(", ");
        note(
            !unsupported.is_empty(),
            "spec",
            &format!("has no field for what a replacement would then lack: {unsupported}"),
        );

        if let Some(spec) = self.declared {
            note(!spec.steps.is_empty(), "spec.steps", "are assumed to have run, and are not sent to this cluster");
            note(
                spec.managed_scaling_policy.is_none() && self.managed_scaling().is_some(),
                "spec.managed_scaling_policy",
                "is set at EMR; declare it, or Muster will not refuse to scale what it owns",
            );
            let pairs = adoption::pair(spec, live);
            for (name, group) in adoption::named_groups(live) {
                let message = format!("does not name `{name}` ({}), which Muster leaves alone", group.id);
                note(pairs.iter().all(|(_, paired)| paired.id != group.id), "spec.task_instance_groups", &message);
            }
            return gaps;
        }

        note(true, "spec.steps", "are not read, so a replacement runs none");
        note(true, "spec.additional_info", "is never returned by EMR");
        note(
            live.cluster.kerberos_attributes().is_some_and(|kerberos| text(kerberos.realm()).is_some()),
            "spec.kerberos_attributes",
            "EMR masks the passwords and the user who joins the domain; a replacement needs them",
        );
        note(self.has_masked_properties(), "spec.configurations_json", "properties that EMR masks are left out");
        let managed = self.managed_security_groups().join(", ");
        let message = format!("leaves out the managed security groups {managed}; declare them unless EMR chose them");
        note(!managed.is_empty(), "spec.ec2_attributes", &message);
        for (name, group) in adoption::named_groups(live) {
            let message = format!("the group {} is called `{name}` here, since each needs a name of its own", group.id);
            note(name != group.name(), "spec.task_instance_groups", &message);
        }
        gaps
    }

    fn managed_security_groups(&self) -> Vec<String> {
        let of = |ec2: &sdk::Ec2InstanceAttributes| {
            let (masters, workers) = (ec2.emr_managed_master_security_group(), ec2.emr_managed_slave_security_group());
            [masters, workers, ec2.service_access_security_group()].map(text)
        };
        self.live.cluster.ec2_instance_attributes().into_iter().flat_map(of).flatten().collect()
    }

    fn has_masked_properties(&self) -> bool {
        fn any_masked(files: &[sdk::Configuration]) -> bool {
            let is_masking =
                |file: &sdk::Configuration| file.properties().into_iter().flatten().any(|it| is_masked(it.1));
            files.iter().any(|file| is_masking(file) || any_masked(file.configurations()))
        }
        any_masked(self.live.cluster.configurations())
            || self.groups().any(|group| any_masked(group.configurations()))
            || self.offers().any(|offer| any_masked(offer.configurations()))
    }

    fn without_a_field(&self) -> Vec<&'static str> {
        let cluster = &self.live.cluster;
        let has_image = self.groups().any(|group| group.custom_ami_id.is_some())
            || self.offers().any(|offer| offer.custom_ami_id.is_some());
        let reserves = |fleet: &sdk::InstanceFleet| {
            let on_demand = fleet.launch_specifications().and_then(|launch| launch.on_demand_specification());
            on_demand.is_some_and(|on_demand| on_demand.capacity_reservation_options.is_some())
        };
        // gp3's baseline is what a root volume gets anyway.
        let has_fast_root = cluster.ebs_root_volume_iops > Some(3000) || cluster.ebs_root_volume_throughput > Some(125);
        let features = [
            (has_image, "an image for one group or instance type"),
            (has_fast_root, "the root volume's IOPS and throughput"),
            (cluster.monitoring_configuration.is_some(), "the monitoring configuration"),
            (self.offers().any(|offer| offer.priority.is_some()), "priorities of instance types"),
            (self.fleets().any(|fleet| fleet.resize_specifications.is_some()), "resize specifications"),
            (self.fleets().any(reserves), "capacity reservations"),
        ];
        features.into_iter().filter_map(|(used, feature)| used.then_some(feature)).collect()
    }

    fn groups(&self) -> impl Iterator<Item = &sdk::InstanceGroup> {
        self.live.pools.iter().filter_map(LivePool::group)
    }

    fn fleets(&self) -> impl Iterator<Item = &sdk::InstanceFleet> {
        self.live.pools.iter().filter_map(LivePool::fleet)
    }

    fn offers(&self) -> impl Iterator<Item = &sdk::InstanceTypeSpecification> {
        self.fleets().flat_map(|fleet| fleet.instance_type_specifications())
    }
}
