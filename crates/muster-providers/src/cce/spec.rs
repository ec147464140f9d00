//! The `spec` of a node pool.

use std::time::Duration;

use muster_core::model::{
    Billing, Count, GroupSpec, HumanDuration, MAX_GROUP_NODES, Secret, Tags,
    annotations::{basic, in_place, local, machine, region, slug, unconfirmed, unordered},
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::choices;

/// The name of the only node group.
pub const GROUP: &str = "pool";
pub const COUNT_PATH: &str = "spec.initial_node_count";
pub const ANY_ZONE: &str = "random";
const DEFAULT_TIMEOUT: &str = "20m";

/// A pool of identical nodes in a Kubernetes cluster that already exists.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id", "cce_node_pool_v3_id", "billing_mode", "current_node_count", "status"]))]
pub struct Spec {
    /// What CCE calls the pool. The document's name unless set.
    #[schemars(transform = slug, transform = in_place)]
    pub name: Option<String>,
    /// The region of the Kubernetes cluster. The account's unless set.
    #[schemars(transform = region, extend("x-expected" = "a region such as ap-southeast-3 or eu-de"))]
    pub region: Option<String>,
    /// The CCE cluster that the nodes join.
    #[schemars(transform = id, transform = basic, extend("examples" = ["3f2b8c1e-6a47-4d09-b5e3-90c7d1a24f68"]))]
    pub cluster_id: String,
    /// The ECS flavor of each node.
    #[schemars(pattern("^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"), extend("x-expected" = "a flavor such as s3.large.4"))]
    #[schemars(transform = basic, transform = machine, extend("examples" = ["s3.large.4"]))]
    pub flavor_id: String,
    /// How many nodes. Under `scale_enable`, only how many the pool starts with.
    #[schemars(range(max = MAX_GROUP_NODES), transform = in_place, transform = basic, extend("examples" = [2]))]
    pub initial_node_count: u32,
    /// Virtual machines or bare metal.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "vm"))]
    pub machine: Option<Machine>,
    /// Where the nodes run. With `random`, CCE picks for each node.
    #[schemars(length(max = 64), extend("default" = ANY_ZONE))]
    pub availability_zone: Option<String>,
    /// The nodes' operating system. CCE picks one unless set.
    #[schemars(length(max = 64), extend("examples" = ["EulerOS 2.5"]))]
    pub os: Option<String>,
    /// What runs the containers. CCE picks by the cluster's version unless set.
    pub runtime: Option<Runtime>,
    /// The SSH key pair for signing in to the nodes. Give this or `password`.
    #[schemars(length(max = 255), transform = basic, extend("examples" = ["cce-nodes"]))]
    pub key_pair: Option<String>,
    /// The password of `root`: plain, which Muster salts, or a SHA-512-crypt hash (`$6$…`), in base64 or not.
    pub password: Option<Secret>,
    /// The system disk of each node.
    #[schemars(transform = basic)]
    pub root_volume: Volume,
    /// The data disks of each node. The first one holds images and containers.
    #[schemars(length(min = 1, max = 24), transform = basic)]
    #[schemars(extend("examples" = [[{"size": 100, "volumetype": "SAS"}]]))]
    pub data_volumes: Vec<Volume>,
    /// The subnet of the nodes' first network card. The cluster's unless set.
    #[schemars(transform = id)]
    pub subnet_id: Option<String>,
    /// Ids of security groups that take the place of the cluster's own for these nodes.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub security_groups: Vec<String>,
    /// The ECS server group whose placement policy the nodes follow.
    #[schemars(transform = id)]
    pub ecs_group_id: Option<String>,
    /// The most pods that one node runs.
    #[schemars(range(min = 1))]
    pub max_pods: Option<u32>,
    /// A script that each node runs before Kubernetes is installed. Base64 counts as such only if it decodes to `#!…`.
    pub preinstall: Option<String>,
    /// A script that each node runs after Kubernetes is installed. Base64 counts as such only if it decodes to `#!…`.
    pub postinstall: Option<String>,
    /// Further node settings under CCE's own names, such as `agency_name` or `dockerBaseSize`.
    #[serde(default)]
    #[schemars(transform = unconfirmed)]
    pub extend_param: Tags,
    /// Hands the size over to the cluster's autoscaler add-on, which has to be installed.
    #[schemars(transform = in_place, extend("default" = false))]
    pub scale_enable: Option<bool>,
    /// An older spelling of `scale_enable`.
    #[schemars(transform = in_place)]
    pub scall_enable: Option<bool>,
    /// The fewest nodes that the autoscaler leaves.
    #[schemars(range(max = MAX_GROUP_NODES), transform = in_place, extend("default" = 0))]
    pub min_node_count: Option<u32>,
    /// The most nodes that the autoscaler asks for. Required with `scale_enable`.
    #[schemars(range(max = MAX_GROUP_NODES), transform = in_place)]
    pub max_node_count: Option<u32>,
    /// For how many minutes the autoscaler keeps a node that it has added.
    #[schemars(transform = in_place, extend("default" = 0))]
    pub scale_down_cooldown_time: Option<u32>,
    /// Among the cluster's pools, the autoscaler grows the one with the highest number first.
    #[schemars(transform = in_place, extend("default" = 0))]
    pub priority: Option<u32>,
    /// Kubernetes labels of the nodes, up to 20. A change also reaches the nodes that run.
    #[serde(default)]
    #[schemars(transform = in_place)]
    pub labels: Tags,
    /// Kubernetes taints of the nodes. A change also reaches the nodes that run, where `NoExecute` evicts pods.
    #[serde(default)]
    #[schemars(length(max = 20), transform = in_place, extend("x-key" = ["key", "effect"]))]
    pub taints: Vec<Taint>,
    /// Tags of the nodes' servers, up to 7.
    #[serde(default)]
    #[schemars(transform = in_place, transform = unconfirmed)]
    pub tags: Tags,
    /// How long Muster waits for CCE before it fails the job.
    #[schemars(transform = local)]
    pub timeouts: Option<Timeouts>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Volume {
    /// In GB: 40 to 1024 for the system disk, and 100 to 32768 for a data disk.
    #[schemars(range(min = 1), transform = basic, transform = unconfirmed, extend("examples" = [100]))]
    pub size: u32,
    /// The class of EVS disk, such as `SATA`, `SAS` or `SSD`.
    #[schemars(pattern("^[A-Za-z0-9_-]{1,32}$"), extend("x-expected" = "a disk type such as SAS or SSD"))]
    #[schemars(transform = basic, extend("examples" = ["SAS"]))]
    pub volumetype: String,
    /// Encrypts the disk with this KMS key. The project needs the agency `EVSAccessKMS`.
    #[schemars(transform = id)]
    pub kms_key_id: Option<String>,
    /// Further disk settings under CCE's own names.
    #[serde(default)]
    pub extend_params: Tags,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Taint {
    /// What a pod's toleration has to name.
    pub key: String,
    /// What a toleration may also compare.
    pub value: Option<String>,
    /// What happens to pods that do not tolerate it.
    pub effect: TaintEffect,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Timeouts {
    /// For the first nodes to run. The pool stays when the time is up.
    #[schemars(transform = timeout)]
    pub create: Option<String>,
    /// For the pool to be gone. CCE goes on deleting when the time is up.
    #[schemars(transform = timeout)]
    pub delete: Option<String>,
}

choices! { pub enum Machine { Virtual = "vm", BareMetal = "ElasticBMS" } }
choices! { pub enum Runtime { Docker = "docker", Containerd = "containerd" } }
choices! {
    pub enum TaintEffect { NoSchedule = "NoSchedule", PreferNoSchedule = "PreferNoSchedule", NoExecute = "NoExecute" }
}

fn id(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$".into());
    schema.insert("x-expected".into(), "an id of letters, digits and dashes".into());
}

fn timeout(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[1-9][0-9]{0,5}[smhd]([0-9]{1,2}[smh]){0,3}$".into());
    schema.insert("x-expected".into(), "a duration such as 90s, 45m or 1h30m".into());
    schema.insert("default".into(), DEFAULT_TIMEOUT.into());
}

impl Spec {
    pub fn pool_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The least and the most nodes, while the autoscaler owns the size.
    pub fn bounds(&self) -> Option<(u32, u32)> {
        (self.scale_enable == Some(true)).then(|| (self.min_node_count.unwrap_or(0), self.max_node_count.unwrap_or(0)))
    }

    /// The size, while the document owns it.
    pub fn fixed_size(&self) -> Option<u32> {
        self.bounds().is_none().then_some(self.initial_node_count)
    }

    pub fn first_size(&self) -> u32 {
        within(self.initial_node_count, self.bounds())
    }

    pub fn group(&self) -> GroupSpec {
        let volumes = self.data_volumes.iter().chain([&self.root_volume]);
        let disks = vec![volumes.map(|volume| (volume.volumetype.as_str(), volume.size)).collect()];
        GroupSpec {
            billing: Billing { disks, ceiling: self.bounds().map(|(_, most)| most), ..Billing::default() },
            name: GROUP.into(),
            instance_types: vec![self.flavor_id.clone()],
            count: Count { value: self.initial_node_count, path: COUNT_PATH.into() },
            spot_count: None,
            fixed_because: None,
            scaled_by: self.bounds().map(|_| "CCE's autoscaler".into()),
            is_autoscaled: false,
        }
    }

    /// Whether pools made from the two would have one name in one Kubernetes cluster.
    pub fn has_same_name_as(&self, other: &Self) -> bool {
        (&self.cluster_id, &self.name) == (&other.cluster_id, &other.name)
    }

    pub fn create_timeout(&self) -> Timeout<'_> {
        Timeout(self.timeouts.as_ref().and_then(|timeouts| timeouts.create.as_deref()).unwrap_or(DEFAULT_TIMEOUT))
    }

    pub fn delete_timeout(&self) -> Timeout<'_> {
        Timeout(self.timeouts.as_ref().and_then(|timeouts| timeouts.delete.as_deref()).unwrap_or(DEFAULT_TIMEOUT))
    }
}

/// The size nearest to `count` that `bounds` allow. Bounds that contradict each other never shrink a pool below the
/// least.
pub fn within(count: u32, bounds: Option<(u32, u32)>) -> u32 {
    bounds.map_or(count, |(least, most)| count.min(most).max(least))
}

/// A duration as the user wrote it, which may have several parts, as in `1h30m`.
pub struct Timeout<'a>(pub &'a str);

impl Timeout<'_> {
    pub fn is_up_after(&self, waited: Duration) -> bool {
        let parts = self
            .0
            .split_inclusive(char::is_alphabetic)
            .filter_map(|part| HumanDuration::try_from(part.to_owned()).ok());
        waited > parts.map(|span| span.0).sum::<Duration>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_timeout_add_up() {
        let is_up = |seconds| Timeout("1h30m0s").is_up_after(Duration::from_secs(seconds));
        assert_eq!([is_up(5400), is_up(5401)], [false, true]);
    }
}
