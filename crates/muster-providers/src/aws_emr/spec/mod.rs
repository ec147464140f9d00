//! The `spec` of an `aws-emr` document. Doc comments here are the field reference that users read.

mod billing;
mod fleets;
mod monitoring;
mod nodes;
mod pool;
mod scaling;
mod steps;

use muster_core::{
    model::{
        Secret, Tags,
        annotations::{basic, in_place, properties, region, replace, unconfirmed, unordered},
    },
    schema::JsonField,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{aws::credentials::role_arn, choices};

pub use self::{billing::unsigned, fleets::*, monitoring::*, nodes::*, pool::*, scaling::*, steps::*};

/// An Amazon EMR cluster on EC2. Its nodes are either instance groups or instance fleets, never both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["arn", "cluster_state", "id", "master_public_dns", "tags_all"]))]
pub struct Spec {
    /// The name in the EMR console. The document's name unless set.
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    /// The AWS region. The account's unless set; it cannot change later.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// The EMR release, which sets the version of every application.
    #[schemars(pattern("^emr-[A-Za-z0-9.-]{1,60}$"), extend("x-expected" = "an EMR release such as emr-7.14.0"))]
    #[schemars(transform = basic, extend("examples" = ["emr-7.14.0"]))]
    pub release_label: String,
    /// What to install, such as Spark and Hive.
    #[serde(default)]
    #[schemars(transform = unordered, transform = basic, extend("examples" = [["Spark", "Hive"]]))]
    pub applications: Vec<String>,
    /// The IAM role, by name or ARN, with which EMR starts and stops the machines. `EMR_DefaultRole_V2` needs the tag
    /// `for-use-with-amazon-emr-managed-policies: true`.
    #[schemars(transform = basic, extend("examples" = ["EMR_DefaultRole"]))]
    pub service_role: String,
    /// The network and identity of the machines.
    #[schemars(transform = basic)]
    pub ec2_attributes: Option<Ec2Attributes>,
    /// The availability zone, for a cluster that names no subnet.
    pub placement: Option<Zones>,

    /// The nodes that coordinate the cluster.
    #[schemars(transform = basic, transform = replace)]
    pub master_instance_group: Option<MasterGroup>,
    /// The nodes that hold HDFS and run work.
    #[schemars(transform = basic, transform = replace)]
    pub core_instance_group: Option<CoreGroup>,
    /// Nodes that only run work. EMR cannot delete a group, so one that is removed here is drained to zero, and one
    /// whose hardware changes is drained and replaced by a new one.
    #[serde(default)]
    #[schemars(length(max = 48), transform = in_place, extend("x-key" = "name"))]
    pub task_instance_groups: Vec<TaskGroup>,
    /// The coordinating nodes, drawn from several instance types.
    #[schemars(transform = replace)]
    pub master_instance_fleet: Option<MasterFleet>,
    /// The HDFS nodes, drawn from several instance types.
    #[schemars(transform = replace)]
    pub core_instance_fleet: Option<Fleet>,
    /// Work-only nodes, drawn from several instance types. Removing it drains it to zero.
    #[schemars(transform = in_place)]
    pub task_instance_fleet: Option<Fleet>,

    /// Lets EMR size the core and task nodes by load. The policy then controls their counts.
    #[schemars(transform = in_place)]
    pub managed_scaling_policy: Option<ManagedScaling>,
    /// The IAM role with which the `autoscaling_policy` of a group acts. It can only be given at creation.
    pub autoscaling_role: Option<String>,
    /// When a node may go as the cluster shrinks.
    pub scale_down_behavior: Option<ScaleDown>,
    /// Makes EMR end the cluster once it is idle.
    #[schemars(transform = in_place)]
    pub auto_termination_policy: Option<AutoTermination>,
    /// When false, EMR ends the cluster as soon as it has no step left to run.
    #[schemars(transform = in_place, extend("default" = true))]
    pub keep_job_flow_alive_when_no_steps: Option<bool>,
    /// When true, neither Muster nor anyone else can terminate the cluster. With three masters EMR turns it on by
    /// itself; Muster then lifts it to terminate, unless it is set here.
    #[schemars(transform = in_place)]
    pub termination_protection: Option<bool>,
    /// Whether EMR swaps core nodes that stay unhealthy for new ones. Unless set, EMR decides, and turns it on from
    /// release 7.1.
    #[schemars(transform = in_place)]
    pub unhealthy_node_replacement: Option<bool>,

    /// Work to run once each, in order. A step that is added or edited later runs on the live cluster; removing one
    /// undoes nothing.
    #[serde(default)]
    #[schemars(length(max = 256), transform = in_place, extend("x-key" = "name"))]
    pub steps: Vec<Step>,
    /// The runtime role of every step that Muster sends. It needs a `security_configuration` that turns such roles on.
    #[schemars(transform = role_arn)]
    pub step_execution_role_arn: Option<String>,
    /// How many steps may run side by side.
    #[schemars(range(min = 1, max = 256), transform = in_place, extend("default" = 1))]
    pub step_concurrency_level: Option<i32>,
    /// The 50 newest steps in these states are listed in the cluster's output `steps`.
    #[serde(default)]
    #[schemars(transform = unordered, transform = in_place)]
    pub list_steps_states: Vec<StepState>,
    /// Scripts that every node runs, in order, before the applications start.
    #[serde(default)]
    #[schemars(length(max = 16))]
    pub bootstrap_actions: Vec<BootstrapAction>,
    /// Settings of the applications, in EMR's own JSON format.
    #[schemars(extend("x-key" = "Classification"))]
    pub configurations_json: Option<Configurations>,
    /// Another name for `configurations_json`. On the command line it may name a local JSON file instead.
    #[schemars(extend("x-key" = "Classification"))]
    pub configurations: Option<Configurations>,
    /// JSON that EMR takes for special features, such as a proxy.
    pub additional_info: Option<JsonField<Value>>,
    /// Whether the cluster accepts Spark Connect sessions.
    #[schemars(extend("default" = false))]
    pub session_enabled: Option<bool>,
    /// Passed on to EMR. AWS calls this setting reserved, and does not say what it does.
    #[schemars(transform = in_place, transform = unconfirmed, extend("default" = false))]
    pub extended_support: Option<bool>,

    /// The folder in S3 to which EMR copies logs. Without it they end with the cluster.
    #[schemars(pattern("^s3[an]?://.+$"), extend("x-expected" = "an S3 address such as s3://bucket/logs/"))]
    #[schemars(extend("examples" = ["s3://bucket/logs/"]))]
    pub log_uri: Option<String>,
    /// The KMS key, by id or ARN, that encrypts those logs.
    pub log_encryption_kms_key_id: Option<String>,
    /// Which logs go to CloudWatch Logs, and which to S3.
    pub monitoring_configuration: Option<Monitoring>,
    /// The release of Amazon Linux, such as `2023.6.20241031.0`. The newest one unless set.
    #[schemars(length(max = 256))]
    pub os_release_label: Option<String>,
    /// An image of your own to boot the nodes from.
    pub custom_ami_id: Option<String>,
    /// Which updates the nodes install when they boot from an image of your own.
    #[schemars(extend("default" = "SECURITY"))]
    pub repo_upgrade_on_boot: Option<RepoUpgrade>,
    /// The size of each node's root disk, in GiB. EMR allows up to 100.
    #[schemars(range(min = 10))]
    pub ebs_root_volume_size: Option<i32>,
    /// The root disk's operations a second, at most 500 for each GiB. EMR's own images have 3000.
    #[schemars(range(min = 100, max = 16_000))]
    pub ebs_root_volume_iops: Option<i32>,
    /// The root disk's MiB a second, at most a quarter of its operations a second. EMR's own images have 125.
    #[schemars(range(min = 125, max = 1000))]
    pub ebs_root_volume_throughput: Option<i32>,
    /// Spreads or packs nodes across EC2 hardware. `service_role` then needs the policy
    /// `AmazonElasticMapReducePlacementGroupPolicy`.
    #[serde(default)]
    #[schemars(extend("x-key" = "instance_role"))]
    pub placement_group_configs: Vec<PlacementGroup>,
    /// The name of an EMR security configuration, which sets up encryption and authentication.
    pub security_configuration: Option<String>,
    /// The cluster's side of a security configuration that turns Kerberos on.
    pub kerberos_attributes: Option<Kerberos>,
    /// Used to hide a cluster from other IAM users. It is still sent, though AWS no longer acts on it.
    #[schemars(transform = in_place, extend("default" = true))]
    pub visible_to_all_users: Option<bool>,
    /// Tags on the cluster and its machines.
    #[serde(default)]
    #[schemars(transform = in_place)]
    pub tags: Tags,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ec2Attributes {
    /// The instance profile, by name or ARN, whose role the machines and their jobs act as.
    #[schemars(transform = basic, extend("examples" = ["EMR_EC2_DefaultRole"]))]
    pub instance_profile: String,
    /// The subnet to start the machines in.
    #[schemars(transform = basic, extend("examples" = ["subnet-0a1b2c3d"]))]
    pub subnet_id: Option<String>,
    /// For fleets, subnets among which EMR picks one that has capacity.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub subnet_ids: Vec<String>,
    /// The EC2 key pair that may sign in over SSH as `hadoop`.
    pub key_name: Option<String>,
    /// The security group of the masters, whose rules EMR maintains.
    pub emr_managed_master_security_group: Option<String>,
    /// The security group of core and task nodes, whose rules EMR maintains.
    pub emr_managed_slave_security_group: Option<String>,
    /// More security groups for the masters, separated by commas.
    pub additional_master_security_groups: Option<String>,
    /// More security groups for core and task nodes, separated by commas.
    pub additional_slave_security_groups: Option<String>,
    /// The security group through which EMR reaches a cluster in a private subnet.
    pub service_access_security_group: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Zones {
    /// The zone to start the machines in, such as `us-east-1a`.
    pub availability_zone: Option<String>,
    /// For fleets, zones among which EMR picks one that has capacity.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub availability_zones: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BootstrapAction {
    /// What the console calls it.
    #[schemars(length(max = 256))]
    pub name: String,
    /// Where the script is: in S3, or on the node.
    pub path: String,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
}

pub type Configurations = JsonField<Vec<Configuration>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Configuration {
    /// Which file of which application, such as `spark-defaults`.
    pub classification: Option<String>,
    /// The settings. Values under keys such as `…Password` are treated as secrets.
    #[serde(default)]
    #[schemars(transform = properties)]
    pub properties: Tags,
    /// Sections within it, such as `export` within `spark-env`, in this same format.
    #[serde(default)]
    #[schemars(extend("x-key" = "Classification"))]
    pub configurations: Vec<Configuration>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Kerberos {
    /// The realm of the cluster's nodes, such as `EC2.INTERNAL`.
    pub realm: String,
    /// The password of the KDC's administrator.
    pub kdc_admin_password: Secret,
    /// The password that this realm shares with a trusted one.
    pub cross_realm_trust_principal_password: Option<Secret>,
    /// The Active Directory user who joins the nodes to the domain.
    pub ad_domain_join_user: Option<String>,
    /// That user's password.
    pub ad_domain_join_password: Option<Secret>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlacementGroup {
    /// Which nodes it places. EMR offers it for the masters.
    pub instance_role: NodeRole,
    /// How they are placed. EMR offers `SPREAD` for masters.
    pub placement_strategy: Option<Placement>,
}

choices! { pub enum RepoUpgrade { Security = "SECURITY", None = "NONE" } }
choices! { pub enum NodeRole { Master = "MASTER", Core = "CORE", Task = "TASK" } }
choices! { pub enum Placement { Spread = "SPREAD", Partition = "PARTITION", Cluster = "CLUSTER", None = "NONE" } }
choices! {
    pub enum ScaleDown { AtTaskCompletion = "TERMINATE_AT_TASK_COMPLETION", AtInstanceHour = "TERMINATE_AT_INSTANCE_HOUR" }
}

/// What holds where a field is unset.
impl Spec {
    pub fn keeps_alive(&self) -> bool {
        self.keep_job_flow_alive_when_no_steps.unwrap_or(true) || self.has_three_masters()
    }

    pub fn is_protected(&self) -> bool {
        self.termination_protection.unwrap_or(self.has_three_masters())
    }

    pub fn is_visible(&self) -> bool {
        self.visible_to_all_users.unwrap_or(true)
    }

    pub fn step_concurrency(&self) -> i32 {
        self.step_concurrency_level.unwrap_or(1)
    }

    pub fn has_three_masters(&self) -> bool {
        self.pools().iter().any(|pool| pool.role == NodeRole::Master && pool.size.total() == 3)
    }

    pub fn uses_fleets(&self) -> bool {
        self.master_instance_fleet.is_some()
    }

    /// One setting of the applications.
    pub fn property(&self, classification: &str, key: &str) -> Option<&str> {
        let mut files = self.configurations_json.iter().flat_map(|all| all.iter());
        let file = files.find(|file| file.classification.as_deref() == Some(classification))?;
        file.properties.get(key).map(String::as_str)
    }

    /// How many copies of each block HDFS keeps in a cluster created from this spec.
    pub fn hdfs_replication(&self) -> u32 {
        let by_size = crate::Replication::on_emr(self.pool(CORE).map_or(0, |core| core.size.total())).0;
        self.property("hdfs-site", "dfs.replication").and_then(|copies| copies.parse().ok()).unwrap_or(by_size)
    }
}
