//! A spec seen as node groups.

use muster_core::model::{self, Billing, Count, GroupSpec, OnDemandShare};

use super::{
    ClusterConfig, ClusterType, Disks, Engine, Flexibility, Hardware, MachineClass, Mix, Preemptibility,
    SecondaryWorkers, Selection, Spec, short_name,
};
use crate::gcp_dataproc::billed;

pub const MASTER: &str = "master";
pub const WORKER: &str = "worker";
pub const SECONDARY: &str = "secondary";
pub const ZERO_WORKERS: &str = "dataproc:dataproc.allow.zero.workers";
pub const CONFIG: &str = "spec.cluster_config";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Master,
    Worker,
    Secondary,
    Auxiliary,
}

pub struct Group<'a> {
    pub name: String,
    pub role: Role,
    /// The object in the document that describes it.
    pub path: String,
    pub size: u32,
    pub hardware: Option<&'a Hardware>,
    /// The machine types of an `instance_flexibility_policy`.
    pub selections: &'a [Selection],
    /// Set instead of `hardware`, for a group of a `…_flexible_config`.
    pub class: Option<&'a MachineClass>,
    pub is_autoscaled: bool,
}

impl<'a> Group<'a> {
    fn new(name: &str, role: Role, field: &str, size: u32) -> Self {
        let path = format!("{CONFIG}.{field}");
        Self { name: name.into(), role, path, size, hardware: None, selections: &[], class: None, is_autoscaled: false }
    }

    pub fn disks(&self) -> Option<&'a Disks> {
        self.hardware?.disk_config.as_ref()
    }

    pub fn machine_type(&self) -> Option<&'a str> {
        self.hardware?.machine_type.as_deref()
    }

    fn machine_types(&self) -> Vec<String> {
        let named: Vec<&str> = match self.selections {
            [] => self.machine_type().into_iter().collect(),
            selections => selections.iter().flat_map(|it| &it.machine_types).map(String::as_str).collect(),
        };
        self.class
            .map_or_else(|| named.into_iter().map(|uri| short_name(uri).into()).collect(), MachineClass::candidates)
    }

    fn accelerators(&self) -> Vec<String> {
        let all = self.hardware.iter().flat_map(|hardware| &hardware.accelerators);
        let model = |name: &str| name.rsplit('/').next().unwrap_or_default().to_owned();
        all.map(|it| format!("{}x_{}", it.accelerator_count, model(&it.accelerator_type))).collect()
    }

    pub fn count_path(&self) -> String {
        format!("{}.num_instances", self.path)
    }
}

pub(super) fn default_group_id(index: usize) -> String {
    format!("auxiliary-{}", index + 1)
}

fn selections_of(policy: Option<&Flexibility>) -> &[Selection] {
    policy.map_or(&[], |policy| &policy.instance_selection_lists)
}

impl Spec {
    /// A virtual cluster has none: its nodes are GKE's.
    pub fn groups(&self) -> Vec<Group<'_>> {
        if self.virtual_cluster_config.is_some() {
            return Vec::new();
        }
        let [masters, mut workers, mut secondary] = match self.config().filter(|_| self.is_flexible()) {
            Some(config) => self.flexible_groups(config),
            None => self.standard_groups(),
        };
        workers.is_autoscaled = self.policy().is_some() && !self.is_zero_scale();
        secondary.is_autoscaled = self.policy().is_some();
        [masters, workers, secondary].into_iter().chain(self.auxiliary_groups()).collect()
    }

    fn standard_groups(&self) -> [Group<'_>; 3] {
        let masters = self.config().and_then(|config| config.master_config.as_ref());
        let (workers, secondary) = (self.config().and_then(|config| config.worker_config.as_ref()), self.secondary());
        let master_count = masters.and_then(|it| it.num_instances).unwrap_or(1);
        let secondary_count = secondary.and_then(|it| it.num_instances).unwrap_or(0);
        let secondary_policy = secondary.and_then(|it| it.instance_flexibility_policy.as_ref());
        [
            Group {
                hardware: masters.map(|it| &it.hardware),
                selections: selections_of(masters.and_then(|it| it.instance_flexibility_policy.as_ref())),
                ..Group::new(MASTER, Role::Master, "master_config", master_count)
            },
            Group {
                hardware: workers.map(|it| &it.hardware),
                selections: selections_of(workers.and_then(|it| it.instance_flexibility_policy.as_ref())),
                ..Group::new(WORKER, Role::Worker, "worker_config", self.worker_count())
            },
            Group {
                hardware: secondary.map(|it| &it.hardware),
                selections: secondary_policy.map_or(&[], |policy| &policy.instance_selection_lists),
                ..Group::new(SECONDARY, Role::Secondary, "preemptible_worker_config", secondary_count)
            },
        ]
    }

    fn flexible_groups<'a>(&self, config: &'a ClusterConfig) -> [Group<'a>; 3] {
        let (master, secondary) =
            (config.master_flexible_config.as_ref(), config.secondary_worker_flexible_config.as_ref());
        let master_count = master.and_then(|it| it.num_instances).unwrap_or(1);
        let secondary_count = secondary.and_then(|it| it.num_instances).unwrap_or(0);
        [
            Group {
                class: master.map(|it| &it.class),
                ..Group::new(MASTER, Role::Master, "master_flexible_config", master_count)
            },
            Group {
                class: config.worker_flexible_config.as_ref().map(|it| &it.class),
                ..Group::new(WORKER, Role::Worker, "worker_flexible_config", self.worker_count())
            },
            Group {
                class: secondary.map(|it| &it.class),
                ..Group::new(SECONDARY, Role::Secondary, "secondary_worker_flexible_config", secondary_count)
            },
        ]
    }

    fn auxiliary_groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.config().into_iter().flat_map(|config| &config.auxiliary_node_groups).enumerate().map(|(index, group)| {
            let nodes = group.node_groups.first().and_then(|it| it.node_group_config.as_ref());
            let name = group.node_group_id.clone().unwrap_or_else(|| default_group_id(index));
            let field = format!("auxiliary_node_groups[{index}].node_groups[0].node_group_config");
            Group {
                hardware: nodes.map(|it| &it.hardware),
                selections: selections_of(nodes.and_then(|it| it.instance_flexibility_policy.as_ref())),
                ..Group::new(&name, Role::Auxiliary, &field, nodes.and_then(|it| it.num_instances).unwrap_or(1))
            }
        })
    }

    pub fn group(&self, name: &str) -> Option<Group<'_>> {
        self.groups().into_iter().find(|group| group.name == name)
    }

    pub fn group_specs(&self) -> Vec<GroupSpec> {
        let outline = |group: Group| GroupSpec {
            billing: Billing {
                policy: self.policy().filter(|_| group.is_autoscaled).map(|uri| self.policy_path(uri)),
                spot: group.role == Role::Secondary && self.is_preemptible(),
                on_demand_share: self.mix().filter(|_| group.role == Role::Secondary).map(|mix| OnDemandShare {
                    base: mix.standard_capacity_base.unwrap_or(0),
                    percent: mix.standard_capacity_percent_above_base.unwrap_or(0),
                }),
                disks: self.billed_disks(&group),
                extras: [group.accelerators(), self.surcharges()].concat(),
                ..Billing::default()
            },
            instance_types: self.machine_types(&group),
            count: Count { value: group.size, path: group.count_path() },
            spot_count: None,
            fixed_because: match group.role {
                Role::Master => Some("Dataproc cannot change the number of masters".into()),
                _ if self.is_single_node() => Some("a single-node cluster cannot be resized".into()),
                Role::Worker if self.is_zero_scale() => Some("a zero-scale cluster has no primary workers".into()),
                _ => None,
            },
            scaled_by: group.is_autoscaled.then(|| "Dataproc's autoscaling policy".into()),
            is_autoscaled: false,
            name: group.name,
        };
        self.groups().into_iter().map(outline).collect()
    }

    /// A policy is in its cluster's project and region, however its address is written. `-` is the account's project.
    fn policy_path(&self, uri: &str) -> String {
        let (project, region) = (self.project.as_deref().unwrap_or("-"), self.region.as_deref().unwrap_or_default());
        format!("projects/{project}/regions/{region}/autoscalingPolicies/{}", short_name(uri))
    }

    /// Google does not say on which terms the secondary workers of a flexible cluster run, so they count at full price.
    pub fn is_preemptible(&self) -> bool {
        !self.is_flexible() && self.secondary().and_then(|it| it.preemptibility) != Some(Preemptibility::Never)
    }

    /// For each of the group's machine types.
    fn billed_disks(&self, group: &Group) -> Vec<model::Disks> {
        let of_workers = || self.group(WORKER)?.disks()?.boot_disk_size_gb;
        let usual_gb = if group.role == Role::Secondary { of_workers() } else { None };
        let of_class =
            group.class.map(|class| Disks { boot_disk_size_gb: class.boot_disk_size_gb, ..Disks::default() });
        let of_type = |name: &str| {
            let selection =
                group.selections.iter().find(|it| it.machine_types.iter().any(|uri| short_name(uri) == name));
            let config = selection.and_then(|it| it.disk_config.as_ref()).or(group.disks()).or(of_class.as_ref());
            billed::of_spec(name, config, usual_gb)
        };
        match self.machine_types(group).as_slice() {
            [] => vec![of_type("")],
            names => names.iter().map(|name| of_type(name)).collect(),
        }
    }

    /// What every node pays for on top of its machine type.
    fn surcharges(&self) -> Vec<String> {
        let confidential = self.machines().and_then(|it| it.confidential_instance_config.as_ref());
        let is_confidential = confidential
            .is_some_and(|it| it.enable_confidential_compute == Some(true) || it.confidential_instance_type.is_some());
        let is_lightning = self.config().is_some_and(|it| it.engine == Some(Engine::Lightning));
        let all = [("confidential", is_confidential), ("lightning", is_lightning)];
        all.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.into()).collect()
    }

    fn machine_types(&self, group: &Group) -> Vec<String> {
        let own = group.machine_types();
        if own.is_empty() && group.role == Role::Secondary && !self.is_flexible() {
            return self.group(WORKER).map(|workers| workers.machine_types()).unwrap_or_default();
        }
        own
    }

    pub fn secondary(&self) -> Option<&SecondaryWorkers> {
        self.config()?.preemptible_worker_config.as_ref()
    }

    pub fn mix(&self) -> Option<&Mix> {
        self.secondary()?.instance_flexibility_policy.as_ref()?.provisioning_model_mix.as_ref()
    }

    /// The groups are given by their cores, which Google calls high obtainability.
    pub fn is_flexible(&self) -> bool {
        self.config().is_some_and(|config| config.master_flexible_config.is_some())
    }

    pub fn is_single_node(&self) -> bool {
        self.allows_single_node() && self.worker_count() == 0 && !self.is_zero_scale()
    }

    pub fn is_zero_scale(&self) -> bool {
        self.is_of_type(ClusterType::ZeroScale)
    }

    pub fn is_of_type(&self, cluster_type: ClusterType) -> bool {
        self.config().is_some_and(|config| config.cluster_type == Some(cluster_type))
    }

    pub fn min_workers(&self) -> Option<u32> {
        self.config()?.worker_config.as_ref()?.min_num_instances
    }

    fn allows_single_node(&self) -> bool {
        let property = || self.config()?.software_config.as_ref()?.override_properties.get(ZERO_WORKERS);
        let is_lone_master = self.is_flexible() && self.config().is_some_and(|it| it.worker_flexible_config.is_none());
        property().is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || self.is_of_type(ClusterType::SingleNode)
            || is_lone_master
    }

    fn worker_count(&self) -> u32 {
        let given = self.config().and_then(|config| match self.is_flexible() {
            true => config.worker_flexible_config.as_ref()?.num_instances,
            false => config.worker_config.as_ref()?.num_instances,
        });
        given.unwrap_or(if self.allows_single_node() || self.is_zero_scale() { 0 } else { 2 })
    }
}
