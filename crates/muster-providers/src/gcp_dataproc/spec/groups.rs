//! A spec seen as node groups.

use muster_core::model::{Billing, Count, GroupSpec};

use super::{Disks, Hardware, Preemptibility, Selection, Spec, short_name};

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
    pub disks: Option<&'a Disks>,
    pub is_autoscaled: bool,
}

impl Group<'_> {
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

impl Spec {
    /// A virtual cluster has none: its nodes are GKE's.
    pub fn groups(&self) -> Vec<Group<'_>> {
        if self.virtual_cluster_config.is_some() {
            return Vec::new();
        }
        let masters = self.config().and_then(|config| config.master_config.as_ref());
        let workers = self.config().and_then(|config| config.worker_config.as_ref());
        let secondary = self.config().and_then(|config| config.preemptible_worker_config.as_ref());
        let mut groups = vec![
            self.group_of(
                MASTER,
                Role::Master,
                "master_config",
                masters.and_then(|it| it.num_instances).unwrap_or(1),
                masters.map(|it| &it.hardware),
            ),
            self.group_of(WORKER, Role::Worker, "worker_config", self.worker_count(), workers.map(|it| &it.hardware)),
            Group {
                disks: secondary.and_then(|it| it.disk_config.as_ref()),
                ..self.group_of(
                    SECONDARY,
                    Role::Secondary,
                    "preemptible_worker_config",
                    secondary.and_then(|it| it.num_instances).unwrap_or(0),
                    None,
                )
            },
        ];
        for (index, group) in self.config().into_iter().flat_map(|config| &config.auxiliary_node_groups).enumerate() {
            let nodes = group.node_groups.first().and_then(|it| it.node_group_config.as_ref());
            groups.push(self.group_of(
                &group.node_group_id.clone().unwrap_or_else(|| default_group_id(index)),
                Role::Auxiliary,
                &format!("auxiliary_node_groups[{index}].node_groups[0].node_group_config"),
                nodes.and_then(|it| it.num_instances).unwrap_or(1),
                nodes.map(|it| &it.hardware),
            ));
        }
        groups
    }

    fn group_of<'a>(
        &self,
        name: &str,
        role: Role,
        field: &str,
        size: u32,
        hardware: Option<&'a Hardware>,
    ) -> Group<'a> {
        Group {
            name: name.into(),
            role,
            path: format!("{CONFIG}.{field}"),
            size,
            hardware,
            disks: hardware.and_then(|it| it.disk_config.as_ref()),
            is_autoscaled: self.policy().is_some() && matches!(role, Role::Worker | Role::Secondary),
        }
    }

    pub fn group(&self, name: &str) -> Option<Group<'_>> {
        self.groups().into_iter().find(|group| group.name == name)
    }

    pub fn group_specs(&self) -> Vec<GroupSpec> {
        let outline = |group: Group| GroupSpec {
            billing: Billing {
                policy: self.policy().filter(|_| group.is_autoscaled).map(|uri| self.policy_path(uri)),
                spot: group.role == Role::Secondary && self.is_preemptible(),
                extras: group.accelerators(),
                ..Billing::default()
            },
            instance_types: self.machine_types(&group),
            count: Count { value: group.size, path: group.count_path() },
            spot_count: None,
            fixed_because: match group.role {
                Role::Master => Some("Dataproc cannot change the number of masters".into()),
                _ if self.is_single_node() => Some("a single-node cluster cannot be resized".into()),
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

    fn is_preemptible(&self) -> bool {
        let chosen = || self.config()?.preemptible_worker_config.as_ref()?.preemptibility;
        chosen() != Some(Preemptibility::Never)
    }

    fn machine_types(&self, group: &Group) -> Vec<String> {
        let hardware = match group.role {
            Role::Secondary if !self.selections().is_empty() => {
                return self.selections().iter().flat_map(|it| it.machine_types.clone()).collect();
            }
            Role::Secondary => self.group(WORKER).and_then(|workers| workers.hardware),
            _ => group.hardware,
        };
        hardware.and_then(|it| it.machine_type.as_deref()).map(|uri| short_name(uri).to_owned()).into_iter().collect()
    }

    /// The machine types of flexible secondary workers.
    pub fn selections(&self) -> &[Selection] {
        let policy = || self.config()?.preemptible_worker_config.as_ref()?.instance_flexibility_policy.as_ref();
        policy().map_or(&[], |policy| policy.instance_selection_lists.as_slice())
    }

    pub fn allows_zero_workers(&self) -> bool {
        let property = || self.config()?.software_config.as_ref()?.override_properties.get(ZERO_WORKERS);
        property().is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn is_single_node(&self) -> bool {
        self.allows_zero_workers() && self.worker_count() == 0
    }

    pub fn min_workers(&self) -> Option<u32> {
        self.config()?.worker_config.as_ref()?.min_num_instances
    }

    fn worker_count(&self) -> u32 {
        let given = self.config().and_then(|config| config.worker_config.as_ref()?.num_instances);
        given.unwrap_or(if self.allows_zero_workers() { 0 } else { 2 })
    }
}
