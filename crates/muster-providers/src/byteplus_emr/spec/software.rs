//! Application settings, the placement of components, and bootstrap scripts.

use muster_core::model::annotations::unordered;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::GroupType;
use crate::choices;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApplicationExtra {
    /// The application that the rest is about.
    #[schemars(extend("examples" = ["HIVE"]))]
    pub application_name: Option<String>,
    /// Entries of its configuration files.
    #[serde(default)]
    #[schemars(extend("x-key" = ["config_file_name", "config_item_key", "component_name", "effective_scope"]))]
    pub application_configs: Vec<Setting>,
    /// Which nodes run which of its components.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub application_component_layouts: Vec<Layout>,
    /// Where it keeps its metadata: in the cluster's own MySQL, in another one, or in a Hive metastore.
    pub connection_type: Option<ConnectionType>,
    /// The metadata connection, as registered with EMR, for a store outside the cluster.
    pub connection_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    /// The file that holds the entry.
    #[schemars(extend("examples" = ["hive-site.xml"]))]
    pub config_file_name: Option<String>,
    /// The entry's key.
    pub config_item_key: Option<String>,
    /// The entry's value. It is treated as a secret under a key such as `…Password`.
    #[schemars(extend("x-named-by" = "config_item_key"))]
    pub config_item_value: Option<String>,
    /// Takes the entry out of the file instead.
    #[schemars(extend("default" = false))]
    pub deleted: Option<bool>,
    /// Limits the entry to one component.
    pub component_name: Option<String>,
    /// Limits the entry to one instance of a component.
    pub component_instance_name: Option<String>,
    /// Where the entry applies.
    pub effective_scope: Option<Scope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    /// The component to place.
    pub component_name: Option<String>,
    /// Where it runs.
    pub effective_scope: Option<Scope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    /// What the console calls the script.
    #[schemars(pattern(r"^[\u4E00-\u9FFFA-Za-z][\u4E00-\u9FFFA-Za-z0-9_-]{0,127}$"))]
    #[schemars(extend("x-expected" = "1 to 128 letters, digits, _ and -, starting with a letter"))]
    pub script_name: String,
    /// Where in TOS the script is.
    #[schemars(pattern("^tos:"), extend("x-expected" = "a path such as tos://bucket/setup.sh"))]
    pub script_path: String,
    /// Its arguments, on one line.
    pub script_args: Option<String>,
    /// A `BOOTSTRAP` script runs as part of setting up a node.
    pub script_type: Option<ScriptType>,
    /// Its rank among the scripts, from 1 to 1000.
    #[schemars(pattern("^([1-9][0-9]{0,2}|1000)$"), extend("default" = "1", "x-expected" = "a number from 1 to 1000"))]
    pub priority: Option<String>,
    /// When a `BOOTSTRAP` script runs.
    pub execution_moment: Option<Moment>,
    /// With `FAILED_BLOCK`, a failure of the script fails the create or the resize.
    #[schemars(extend("default" = "FAILED_BLOCK"))]
    pub execution_fail_strategy: Option<OnFailure>,
    /// Where it runs.
    pub effective_scope: Option<Scope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// The whole cluster, or which of the lists beside this one picks the nodes.
    pub effective_type: Option<ScopeType>,
    /// For `NODE_GROUP_NAME`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub node_group_names: Vec<String>,
    /// For `NODE_GROUP_ID`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub node_group_ids: Vec<String>,
    /// For `NODE_GROUP_TYPE`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub node_group_types: Vec<GroupType>,
    /// For `NODE_NAME`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub node_names: Vec<String>,
    /// For `NODE_ID`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub node_ids: Vec<String>,
    /// For `COMPONENT_NAME`.
    #[serde(default)]
    #[schemars(transform = unordered)]
    pub component_names: Vec<String>,
}

choices! {
    pub enum ScopeType {
        Cluster = "CLUSTER",
        GroupName = "NODE_GROUP_NAME",
        GroupId = "NODE_GROUP_ID",
        GroupType = "NODE_GROUP_TYPE",
        NodeName = "NODE_NAME",
        NodeId = "NODE_ID",
        ComponentName = "COMPONENT_NAME",
    }
}
choices! {
    pub enum ConnectionType { BuiltIn = "BUILT_IN_MYSQL", External = "EXTERNAL_MYSQL", Metastore = "HIVE_METASTORE" }
}
choices! { pub enum ScriptType { Bootstrap = "BOOTSTRAP", Normal = "NORMAL" } }
choices! { pub enum Moment { BeforeInstall = "BEFORE_APPLICATION_INSTALL", AfterStart = "AFTER_APPLICATION_STARTED" } }
choices! { pub enum OnFailure { Block = "FAILED_BLOCK", Continue = "FAILED_CONTINUE" } }
