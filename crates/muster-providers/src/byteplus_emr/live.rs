//! What BytePlus says about a cluster, and the same in Muster's words.

use std::collections::BTreeMap;

use heck::{ToSnakeCase, ToUpperCamelCase};
use muster_core::model::{
    Ending, Endpoint, Fault, FaultClass, GroupSpec, GroupState, INSTALLATION_TAG, Node, Observed, ObservedGroup, Phase,
    ProvisioningFailure, Tags, Timestamp,
};
use serde_json::Value;

use super::{adapter_state::Call, errors, spec::ChargeType};
use crate::Listed;

const OUTPUTS: &[&str] = &[
    "account_id",
    "applications",
    "cluster_domain_names",
    "cluster_id",
    "cluster_state",
    "created_time",
    "creator_id",
    "creator_name",
    "ecs_image_id",
    "expire_time",
    "ready_time",
    "state_change_reason",
    "terminate_time",
];

/// Cloud Control names no web interfaces. These are the applications' own default ports.
const INTERFACES: &[(&str, &str, u16)] =
    &[("YARN", "YARN ResourceManager", 8088), ("HDFS", "HDFS NameNode", 9870), ("SPARK", "Spark history", 18080)];

pub struct Live {
    pub region: String,
    /// The last call, and how its task stands.
    pub task: Option<(Call, Progress)>,
    pub cluster: Option<Resource>,
    pub groups: Vec<Resource>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Running,
    Succeeded,
    Failed(Fault),
}

/// A cluster or a node group.
pub struct Resource {
    pub identifier: String,
    pub properties: Value,
    /// Muster's name for a group that the console calls something else.
    pub alias: Option<String>,
}

impl Live {
    pub fn group(&self, name: &str) -> Option<&Resource> {
        self.groups.iter().find(|group| group.group_name() == name)
    }

    pub fn master(&self) -> Option<&Resource> {
        self.groups.iter().find(|group| group.text("NodeGroupType") == "MASTER")
    }

    /// Whether it is thanks to Muster's own call that there is no cluster to read, yet or any more.
    pub fn task_explains_absence(&self) -> bool {
        matches!(
            self.task,
            Some((Call::Create { .. }, Progress::Running | Progress::Failed(_))) | Some((Call::Release, _))
        )
    }

    /// The task and the cluster each give a reason, and a lack of capacity may show in only one of them.
    pub fn create_failure(&self) -> Option<Fault> {
        let of_task = match &self.task {
            Some((Call::Create { .. }, Progress::Failed(fault))) => Some(fault.clone()),
            _ => None,
        };
        let failed = self.cluster.iter().filter(|it| matches!(it.cluster_state(), "FAILED" | "TERMINATED_WITH_ERROR"));
        of_task.into_iter().chain(failed.map(Resource::last_change)).min_by_key(|it| it.class != FaultClass::NoCapacity)
    }

    fn awaits_create_task(&self) -> bool {
        matches!(self.task, Some((Call::Create { .. }, Progress::Running)))
    }

    fn setback(&self) -> Option<ProvisioningFailure> {
        match self.create_failure()?.class {
            _ if matches!(self.task, Some((Call::Release, _))) => None,
            FaultClass::NoCapacity => Some(ProvisioningFailure::Capacity),
            _ => (!self.awaits_create_task()).then_some(ProvisioningFailure::Other),
        }
    }

    pub fn phase(&self) -> Phase {
        let is_being_created =
            matches!(self.task, Some((Call::Create { .. }, Progress::Running | Progress::Failed(_))));
        match self.cluster.as_ref().map(Resource::cluster_state) {
            None | Some("TERMINATED") if self.create_failure().is_some() => Phase::Ended(Ending::Failed),
            None if is_being_created => Phase::Starting,
            None | Some("TERMINATED") => Phase::Ended(Ending::Terminated),
            // The task has yet to say why.
            Some("TERMINATED_WITH_ERROR") if self.awaits_create_task() => Phase::Starting,
            Some("TERMINATED_WITH_ERROR") => Phase::Ended(Ending::Failed),
            Some("TERMINATING") => Phase::Ending,
            // A cluster that failed to start has not ended: it has to be released.
            Some("PENDING_FOR_PAYMENT" | "CREATING" | "FAILED") => Phase::Starting,
            Some(_) if is_being_created => Phase::Starting,
            Some("SHUTDOWN") => Phase::Stopped,
            Some(_) => Phase::Ready,
        }
    }

    pub fn status(&self) -> Observed {
        let (phase, cluster, failure) = (self.phase(), self.cluster.as_ref(), self.create_failure());
        let unnamed_state = match phase {
            Phase::Starting => "CREATING",
            Phase::Ended(Ending::Failed) => "FAILED",
            _ => "TERMINATED",
        };
        let unusual = cluster.filter(|cluster| !matches!(cluster.cluster_state(), "CREATING" | "RUNNING"));
        let explained = unusual.filter(|cluster| cluster.properties["StateChangeReason"]["Reason"].is_string());
        Observed {
            setback: self.setback(),
            has_worked: false,
            is_protected: false,
            timer: None,
            phase,
            provider_state: cluster.map_or(unnamed_state, Resource::cluster_state).into(),
            hint: failure.as_ref().and_then(|fault| fault.hint.clone()),
            reason: failure.or(explained.map(Resource::last_change)).map(|fault| fault.message),
            groups: self.groups.iter().map(|group| group.observed(phase)).collect(),
            outputs: cluster.map(Resource::outputs).unwrap_or_default(),
            endpoints: self.endpoints().unwrap_or_default(),
        }
    }

    fn endpoints(&self) -> Option<Vec<Endpoint>> {
        let master = self.master()?.nodes().next()?;
        let (address, names) = (master.private_address?, self.cluster.as_ref()?.applications());
        let door = master.public_address.unwrap_or_else(|| address.clone());
        let served = INTERFACES.iter().filter(|(prefix, ..)| names.iter().any(|name| name.starts_with(prefix)));
        let endpoint = |&(_, name, port): &(&str, &str, u16)| Endpoint {
            name: name.into(),
            url: format!("http://{address}:{port}/"),
            tunnel_command: Some(format!("ssh -N -L {port}:{address}:{port} root@{door}")),
        };
        Some(served.map(endpoint).collect())
    }
}

impl Resource {
    pub fn new(identifier: String, properties: Value) -> Self {
        Self { identifier, properties, alias: None }
    }

    pub fn text(&self, name: &str) -> &str {
        self.properties[name].as_str().unwrap_or_default()
    }

    pub fn items(&self, name: &str) -> &[Value] {
        self.properties[name].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn cluster_state(&self) -> &str {
        self.text("ClusterState")
    }

    pub fn is_unpaid(&self) -> bool {
        self.cluster_state() == "PENDING_FOR_PAYMENT"
    }

    pub fn has_ended(&self) -> bool {
        self.cluster_state().starts_with("TERMINATED")
    }

    pub fn tags(&self) -> Tags {
        let pair = |tag: &Value| Some((tag["Key"].as_str()?.into(), tag["Value"].as_str().unwrap_or_default().into()));
        self.items("Tags").iter().filter_map(pair).collect()
    }

    pub fn installation(&self) -> Option<String> {
        self.tags().remove(INSTALLATION_TAG)
    }

    pub fn is_prepaid(&self) -> bool {
        self.text("ChargeType") == ChargeType::Prepaid.word()
    }

    pub fn applications(&self) -> Vec<&str> {
        self.items("Applications").iter().filter_map(|it| it["ApplicationName"].as_str()).collect()
    }

    pub fn listed(&self) -> Listed {
        Listed {
            provider_id: self.identifier.clone(),
            name: self.properties["ClusterName"].as_str().unwrap_or(&self.identifier).into(),
            provider_state: self.properties["ClusterState"].as_str().map(Into::into),
            created_at: self.properties["CreatedTime"].as_i64().and_then(timestamp),
            installation: self.installation(),
        }
    }

    fn last_change(&self) -> Fault {
        let said = |part: &str| self.properties["StateChangeReason"][part].as_str().unwrap_or_default();
        errors::failure(said("Code"), said("Reason"))
    }

    fn outputs(&self) -> BTreeMap<String, Value> {
        let all = OUTPUTS.iter().map(|&name| (name.into(), snake_cased(&self.properties[name.to_upper_camel_case()])));
        all.chain([("id".into(), self.identifier.as_str().into())]).filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn group_id(&self) -> &str {
        self.identifier.rsplit('|').next().unwrap_or_default()
    }

    pub fn group_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(self.console_name())
    }

    pub fn console_name(&self) -> &str {
        self.text("NodeGroupName")
    }

    pub fn data_disk_size(&self) -> Option<u64> {
        self.properties["DataDisks"][0]["Size"].as_u64()
    }

    pub fn node_count(&self) -> u32 {
        self.properties["NodeCount"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    pub fn group_state(&self) -> GroupState {
        match self.text("NodeGroupState") {
            "EXTENDING" | "REDUCING" => GroupState::Resizing,
            "DISK_EXTENDING" | "MODIFYING" => GroupState::Updating,
            _ => GroupState::Ready,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        let node = |node: &Value| {
            let given = |name: &str| node[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
            Some(Node {
                id: given("NodeId")?,
                group: self.group_name().into(),
                instance_type: given("EcsInstanceType"),
                state: given("NodeState").map_or("unknown".into(), |state| state.to_lowercase()),
                spot: false,
                private_address: given("PrivateIp"),
                public_address: given("PublicIp"),
                created_at: node["CreatedTime"].as_i64().and_then(timestamp),
            })
        };
        self.items("Nodes").iter().filter_map(node).filter(|node| node.state != "deleted")
    }

    fn observed(&self, phase: Phase) -> ObservedGroup {
        // Any group may be one that the document lacks, since the console can add groups.
        let instance_types = Vec::from_iter(self.properties["EcsInstanceTypes"][0].as_str().map(Into::into));
        ObservedGroup {
            described: Some(GroupSpec::outside(self.group_name(), instance_types, self.node_count()).into()),
            running_spot: None,
            name: self.group_name().into(),
            requested: self.node_count(),
            running: self.nodes().map(|node| u32::from(node.state == "running")).sum(),
            state: match phase {
                Phase::Starting => GroupState::Starting,
                Phase::Stopped => GroupState::Stopped,
                _ => self.group_state(),
            },
            reason: self.alias.as_ref().map(|_| format!("The BytePlus console calls it {}.", self.console_name())),
        }
    }
}

/// The unit is not documented. In seconds, a number this large would be three thousand years away.
fn timestamp(number: i64) -> Option<Timestamp> {
    match number {
        ..=0 => None,
        1..100_000_000_000 => Timestamp::from_timestamp(number, 0),
        _ => Timestamp::from_timestamp_millis(number),
    }
}

fn snake_cased(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.to_snake_case(), snake_cased(value))).collect()
        }
        Value::Array(items) => items.iter().map(snake_cased).collect(),
        scalar => scalar.clone(),
    }
}
