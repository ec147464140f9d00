//! Cloud Control's replies, as far as Muster's decisions depend on them. A field is optional only where BytePlus may
//! leave it out.

use muster_core::model::{Fault, GroupState, INSTALLATION_TAG, Node, Tags, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::{errors, spec::ChargeType};
use crate::{
    Listed,
    decode::{Unreadable, decode, or_default, readable_items},
};

/// Every reply has this wrapper. An error may come with any HTTP status, 200 included.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Envelope {
    pub response_metadata: Metadata,
    /// The type depends on the action.
    pub result: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Metadata {
    pub error: ApiError,
}

/// Both fields are empty when the call succeeded.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ApiError {
    pub code: String,
    pub message: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CallerIdentity {
    pub account_id: String,
}

/// What Cloud Control says about a task, in answer to a write or to `GetTask`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    /// A write that finished at once may have no task.
    #[serde(rename = "TaskID")]
    pub task_id: Option<String>,
    /// Absent until a create has named its resource.
    pub identifier: Option<String>,
    operation_status: String,
    error_code: Option<String>,
    status_message: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Running,
    Succeeded,
    Failed(Fault),
}

impl Event {
    pub fn progress(&self) -> Progress {
        match self.operation_status.as_str() {
            "SUCCESS" => Progress::Succeeded,
            "FAILED" => Progress::Failed(failure(&self.error_code, &self.status_message)),
            _ => Progress::Running,
        }
    }
}

/// The result of `GetResource`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Described {
    pub resource_description: Description,
}

/// The result of `ListResources`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Page {
    #[serde(default)]
    pub resource_descriptions: Vec<Description>,
    pub next_token: Option<String>,
}

/// Each caller decides which part it needs, so that one odd item cannot fail a page.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Description {
    #[serde(deserialize_with = "or_default")]
    identifier: Option<String>,
    /// JSON inside a string.
    #[serde(deserialize_with = "or_default")]
    properties: Option<String>,
}

impl Description {
    pub fn identifier(&self) -> Result<&str, Unreadable> {
        self.identifier.as_deref().ok_or_else(|| Unreadable::missing("Identifier"))
    }

    pub fn properties(&self) -> Result<Value, Unreadable> {
        let text = self.properties.as_deref().ok_or_else(|| Unreadable::missing("Properties"))?;
        serde_json::from_str(text).map_err(|_| Unreadable::default().within("Properties"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    /// A tag may have no value.
    #[serde(default)]
    value: String,
}

/// What identifies a cluster. A list may give only some properties, and includes other people's clusters, so nothing
/// in here can make it fail.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Summary {
    #[serde(skip)]
    pub id: String,
    #[serde(deserialize_with = "or_default")]
    cluster_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    cluster_state: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub created_time: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    tags: Option<Vec<Value>>,
}

impl Summary {
    pub fn new(id: &str, properties: &Value) -> Self {
        Self { id: id.into(), ..decode(properties).unwrap_or_default() }
    }

    /// `None` if the reply left the tags out.
    pub fn tags(&self) -> Option<Tags> {
        let readable = self.tags.as_ref()?.iter().filter_map(|tag| decode::<Tag>(tag).ok());
        Some(readable.map(|tag| (tag.key, tag.value)).collect())
    }

    pub fn installation(&self) -> Option<String> {
        self.tags()?.remove(INSTALLATION_TAG)
    }

    pub fn has_ended(&self) -> bool {
        self.cluster_state.as_deref().is_some_and(is_ended)
    }

    pub fn listed(&self) -> Listed {
        Listed {
            provider_id: self.id.clone(),
            name: self.cluster_name.as_ref().unwrap_or(&self.id).clone(),
            provider_state: self.cluster_state.clone(),
            created_at: self.created_time.and_then(timestamp),
            installation: self.installation(),
            ..Listed::default()
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Cluster {
    #[serde(skip)]
    pub id: String,
    /// The whole reply, for outputs, and for the settings that only drift and adoption compare.
    #[serde(skip)]
    pub properties: Value,
    #[serde(rename = "ClusterName")]
    pub name: Option<String>,
    #[serde(rename = "ClusterState")]
    pub state: String,
    pub charge_type: Option<String>,
    #[serde(default)]
    state_change_reason: StateChange,
    #[serde(default, deserialize_with = "readable_items")]
    tags: Vec<Tag>,
    #[serde(default, deserialize_with = "readable_items")]
    applications: Vec<Application>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StateChange {
    code: Option<String>,
    reason: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Application {
    application_name: String,
}

impl Cluster {
    pub fn read(id: &str, properties: Value) -> Result<Self, Unreadable> {
        let cluster: Self = decode(&properties)?;
        Ok(Self { id: id.into(), properties, ..cluster })
    }

    pub fn has_ended(&self) -> bool {
        is_ended(&self.state)
    }

    pub fn is_unpaid(&self) -> bool {
        self.state == "PENDING_FOR_PAYMENT"
    }

    pub fn is_prepaid(&self) -> bool {
        self.charge_type.as_deref() == Some(ChargeType::Prepaid.word())
    }

    pub fn tags(&self) -> Tags {
        self.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
    }

    pub fn installation(&self) -> Option<String> {
        self.tags().remove(INSTALLATION_TAG)
    }

    pub fn applications(&self) -> Vec<&str> {
        self.applications.iter().map(|it| it.application_name.as_str()).collect()
    }

    pub fn explains_state(&self) -> bool {
        self.state_change_reason.reason.is_some()
    }

    /// Why the cluster is in its state, classed as a failure.
    pub fn last_change(&self) -> Fault {
        failure(&self.state_change_reason.code, &self.state_change_reason.reason)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NodeGroup {
    #[serde(skip)]
    pub id: String,
    /// The whole reply, for the settings that only drift and adoption compare.
    #[serde(skip)]
    pub properties: Value,
    /// The document's name for the group, if the console calls the group something else.
    #[serde(skip)]
    pub alias: Option<String>,
    #[serde(rename = "NodeGroupName")]
    pub console_name: String,
    pub node_group_type: String,
    node_group_state: String,
    pub node_count: u32,
    /// Absent on a group that is billed as its cluster is.
    pub charge_type: Option<String>,
    #[serde(default, deserialize_with = "readable_items")]
    pub ecs_instance_types: Vec<String>,
    #[serde(default)]
    data_disks: Vec<Disk>,
    /// Absent until the first node exists.
    #[serde(default, deserialize_with = "readable_items")]
    nodes: Vec<Machine>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Disk {
    size: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Machine {
    node_id: String,
    node_state: Option<String>,
    ecs_instance_type: Option<String>,
    private_ip: Option<String>,
    public_ip: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    created_time: Option<i64>,
}

impl NodeGroup {
    pub fn read(id: &str, properties: Value) -> Result<Self, Unreadable> {
        let group: Self = decode(&properties)?;
        Ok(Self { id: id.into(), properties, ..group })
    }

    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.console_name)
    }

    pub fn data_disk_size(&self) -> Option<u32> {
        self.data_disks.first()?.size
    }

    pub fn state(&self) -> GroupState {
        match self.node_group_state.as_str() {
            "EXTENDING" | "REDUCING" => GroupState::Resizing,
            "DISK_EXTENDING" | "MODIFYING" => GroupState::Updating,
            _ => GroupState::Ready,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        let node = |machine: &Machine| Node {
            id: machine.node_id.clone(),
            group: self.name().into(),
            instance_type: machine.ecs_instance_type.clone(),
            state: machine.node_state.as_deref().unwrap_or("unknown").to_lowercase(),
            spot: false,
            private_address: machine.private_ip.clone(),
            public_address: machine.public_ip.clone(),
            created_at: machine.created_time.and_then(timestamp),
        };
        self.nodes.iter().map(node).filter(|node| node.state != "deleted")
    }
}

fn is_ended(cluster_state: &str) -> bool {
    cluster_state.starts_with("TERMINATED")
}

fn failure(code: &Option<String>, message: &Option<String>) -> Fault {
    errors::failure(code.as_deref().unwrap_or_default(), message.as_deref().unwrap_or_default())
}

/// The unit is not documented. In seconds, a number this large would be three thousand years away.
fn timestamp(number: i64) -> Option<Timestamp> {
    match number {
        ..=0 => None,
        1..100_000_000_000 => Timestamp::from_timestamp(number, 0),
        _ => Timestamp::from_timestamp_millis(number),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_group_without_a_field_that_muster_needs_is_an_error() {
        let whole = json!({
            "NodeGroupName": "etl", "NodeGroupType": "TASK", "NodeGroupState": "RUNNING", "NodeCount": "3",
            "ChargeType": null, "Nodes": null,
        });
        assert_eq!(NodeGroup::read("ng-1", whole.clone()).unwrap().node_count, 3);
        for field in ["NodeGroupName", "NodeGroupType", "NodeGroupState", "NodeCount"] {
            let mut properties = whole.clone();
            properties[field] = Value::Null;
            assert_eq!(NodeGroup::read("ng-1", properties).unwrap_err(), Unreadable::missing(field));
        }
    }

    #[test]
    fn a_cluster_or_task_without_a_state_is_not_taken_to_be_running() {
        assert_eq!(Cluster::read("emr-1", json!({})).unwrap_err(), Unreadable::missing("ClusterState"));
        assert_eq!(decode::<Event>(&json!({"TaskID": "t"})).unwrap_err(), Unreadable::missing("OperationStatus"));
    }

    #[test]
    fn an_odd_field_does_not_hide_a_cluster_in_the_list() {
        let properties = json!({"ClusterName": {}, "CreatedTime": "soon", "Tags": [7, {"Key": "team"}]});
        let summary = Summary::new("emr-1", &properties);
        assert_eq!(summary.listed().name, "emr-1");
        assert_eq!(summary.tags(), Some(Tags::from([("team".into(), String::new())])));
        assert_eq!(Summary::new("emr-1", &Value::Null).tags(), None);
    }
}
