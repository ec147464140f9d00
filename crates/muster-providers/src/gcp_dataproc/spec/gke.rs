//! Virtual clusters, which run on the node pools of a GKE cluster.

use muster_core::model::{
    MAX_GROUP_NODES, Tags,
    annotations::{properties, unordered},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    nodes::machine_type,
    spellings::{bucket, metastore},
};
use crate::choices;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VirtualCluster {
    /// The bucket for job files and driver output. Dataproc makes one for the region unless set.
    #[schemars(transform = bucket)]
    pub staging_bucket: Option<String>,
    /// Where on Kubernetes to run, and what. A virtual cluster needs it.
    pub kubernetes_cluster_config: Option<Kubernetes>,
    /// Services outside the cluster that it uses.
    pub auxiliary_services_config: Option<AuxiliaryServices>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuxiliaryServices {
    /// Keeps Hive's tables in a Dataproc Metastore.
    pub metastore_config: Option<SharedMetastore>,
    /// Keeps Spark's history on another cluster.
    pub spark_history_server_config: Option<HistoryServer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SharedMetastore {
    /// The service's full name.
    #[schemars(transform = metastore)]
    pub dataproc_metastore_service: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryServer {
    /// That cluster, as `projects/P/regions/R/clusters/NAME`.
    pub dataproc_cluster: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Kubernetes {
    /// The namespace to run in, which is made if it is missing. The cluster's name unless set.
    pub kubernetes_namespace: Option<String>,
    /// The GKE cluster and its node pools.
    pub gke_cluster_config: Gke,
    /// What is installed, and how it is set up.
    pub kubernetes_software_config: KubernetesSoftware,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubernetesSoftware {
    /// The version of each component, such as `SPARK: 3.5-dataproc-17`.
    pub component_version: Tags,
    /// Settings, under keys such as `spark:spark.executor.cores`. Values under keys such as `…Password` are secrets.
    #[serde(default)]
    #[schemars(transform = properties)]
    pub properties: Tags,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gke {
    /// A GKE cluster in the same project and region.
    #[schemars(pattern(r"^projects/[^/\s]+/locations/[^/\s]+/clusters/[^/\s]+$"))]
    #[schemars(extend("x-expected" = "a name such as projects/P/locations/L/clusters/NAME"))]
    pub gke_cluster_target: Option<String>,
    /// The node pools to use. Dataproc makes one unless set.
    #[serde(default)]
    #[schemars(length(max = 4), extend("x-key" = "node_pool"))]
    pub node_pool_targets: Vec<PoolTarget>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PoolTarget {
    /// The pool's name within the GKE cluster, or its full name.
    pub node_pool: String,
    /// What runs on it. One pool must be `DEFAULT`, and no role can be on two.
    #[schemars(length(min = 1), transform = unordered)]
    pub roles: Vec<PoolRole>,
    /// How to make the pool if it is missing. A pool that exists must match.
    pub node_pool_config: Option<Pool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    /// The zones of its nodes, the same for all pools.
    #[schemars(transform = unordered)]
    pub locations: Vec<String>,
    /// The limits within which GKE sizes it.
    pub autoscaling: Option<PoolLimits>,
    /// Its hardware.
    pub config: Option<PoolNodes>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PoolLimits {
    /// The fewest nodes.
    #[schemars(range(max = MAX_GROUP_NODES), extend("default" = 0))]
    pub min_node_count: Option<u32>,
    /// The most nodes.
    #[schemars(range(min = 1, max = MAX_GROUP_NODES))]
    pub max_node_count: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PoolNodes {
    /// The Compute Engine machine type.
    #[schemars(transform = machine_type)]
    pub machine_type: Option<String>,
    /// The oldest processor generation to accept, such as `Intel Ice Lake`.
    pub min_cpu_platform: Option<String>,
    /// How many local SSDs each node gets.
    #[schemars(range(max = 32), extend("default" = 0))]
    pub local_ssd_count: Option<u32>,
    /// Uses preemptible machines, which last a day at most. Not for the pool that runs the controller.
    #[schemars(extend("default" = false))]
    pub preemptible: Option<bool>,
    /// Uses spot machines. Not for the pool that runs the controller.
    #[schemars(extend("default" = false))]
    pub spot: Option<bool>,
}

choices! {
    pub enum PoolRole {
        Default = "DEFAULT", Controller = "CONTROLLER", SparkDriver = "SPARK_DRIVER", SparkExecutor = "SPARK_EXECUTOR",
    }
}
