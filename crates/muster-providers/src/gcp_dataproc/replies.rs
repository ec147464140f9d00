//! The parts of Dataproc's answers that Muster reads. Google leaves out zeros, so everything has a default.

use heck::ToLowerCamelCase;
use muster_core::model::{Tags, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spec::{Effect, MASTER, SECONDARY, Timers, WORKER, short_name};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub cluster_name: String,
    pub cluster_uuid: String,
    pub labels: Tags,
    pub status: Status,
    status_history: Vec<Status>,
    pub config: Option<Config>,
    pub virtual_cluster_config: Value,
    pub metrics: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub state: String,
    pub substate: String,
    pub detail: Option<String>,
    state_start_time: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub config_bucket: Option<String>,
    pub temp_bucket: Option<String>,
    pub master_config: Instances,
    pub worker_config: Instances,
    pub secondary_worker_config: Instances,
    pub master_flexible_config: Option<Instances>,
    pub worker_flexible_config: Option<Instances>,
    pub secondary_worker_flexible_config: Option<Instances>,
    pub auxiliary_node_groups: Vec<Auxiliary>,
    pub gce_cluster_config: Value,
    pub software_config: Value,
    pub autoscaling_config: Value,
    pub lifecycle_config: Value,
    pub endpoint_config: Value,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Auxiliary {
    node_group_id: Option<String>,
    pub node_group: NodeGroup,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeGroup {
    name: String,
    pub roles: Value,
    pub node_group_config: Instances,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instances {
    pub num_instances: u32,
    pub instance_names: Vec<String>,
    pub machine_type_uri: Option<String>,
    pub preemptibility: String,
    pub instance_flexibility_policy: Value,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page {
    pub clusters: Vec<Cluster>,
    pub next_page_token: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Operation {
    pub name: String,
    pub metadata: Value,
    pub done: bool,
    pub error: Option<OperationError>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OperationError {
    /// A gRPC code, not an HTTP status.
    pub code: i32,
    pub message: String,
}

impl Cluster {
    /// `None` for a virtual cluster, although that may come with a `config` too.
    pub fn machines(&self) -> Option<&Config> {
        self.config.as_ref().filter(|_| self.virtual_cluster_config.is_null())
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.first_in(&["SCHEDULED", "CREATING"])
    }

    /// When the cluster first was in one of these states.
    pub fn first_in(&self, states: &[&str]) -> Option<Timestamp> {
        let matching =
            self.status_history.iter().chain([&self.status]).filter(|it| states.contains(&it.state.as_str()));
        matching.filter_map(|it| it.state_start_time.parse().ok()).min()
    }

    pub fn groups(&self) -> Vec<(&str, &Instances)> {
        let Some(config) = self.machines() else { return Vec::new() };
        let auxiliary = config.auxiliary_node_groups.iter().map(|it| (it.id(), &it.node_group.node_group_config));
        let usual = [
            (MASTER, config.master_config.or(config.master_flexible_config.as_ref())),
            (WORKER, config.worker_config.or(config.worker_flexible_config.as_ref())),
            (SECONDARY, config.secondary_worker_config.or(config.secondary_worker_flexible_config.as_ref())),
        ];
        usual.into_iter().chain(auxiliary).collect()
    }

    pub fn size_of(&self, group: &str) -> Option<u32> {
        self.groups().into_iter().find(|(name, _)| *name == group).map(|(_, it)| it.num_instances)
    }

    pub fn policy(&self) -> Option<&str> {
        self.config.as_ref()?.autoscaling_config["policyUri"].as_str().filter(|uri| !uri.is_empty())
    }

    pub fn timer(&self, name: &str) -> Option<&str> {
        self.config.as_ref()?.lifecycle_config[name].as_str()
    }

    pub fn timers(&self, effect: Effect) -> Timers<'_> {
        let fields = [effect.idle_field(), effect.time_field(), effect.ttl_field()];
        let [idle, time, ttl] = fields.map(|field| self.timer(&field.to_lower_camel_case()));
        Timers { idle, time, ttl }
    }
}

impl Operation {
    pub fn warnings(&self) -> Vec<String> {
        serde_json::from_value(self.metadata["warnings"].clone()).unwrap_or_default()
    }
}

impl Auxiliary {
    pub fn id(&self) -> &str {
        self.node_group_id.as_deref().unwrap_or(short_name(&self.node_group.name))
    }
}

impl Instances {
    /// A flexible config stands in where Dataproc does not also describe the group in the usual way.
    fn or<'a>(&'a self, flexible: Option<&'a Self>) -> &'a Self {
        flexible.filter(|_| self.num_instances == 0).unwrap_or(self)
    }

    /// How many machines there are. A flexible config names none, so its size is taken on trust.
    pub fn named(&self) -> u32 {
        let is_flexible = !self.rest["coreCount"].is_null();
        if is_flexible { self.num_instances } else { self.instance_names.len().try_into().unwrap_or(u32::MAX) }
    }

    pub fn is_spot(&self) -> bool {
        matches!(self.preemptibility.as_str(), "PREEMPTIBLE" | "SPOT")
    }

    pub fn machine_type_of(&self, instance: &str) -> Option<&str> {
        let chosen = self.instance_flexibility_policy["instanceMachineTypes"][instance].as_str();
        chosen.or(self.machine_type_uri.as_deref()).map(short_name)
    }
}
