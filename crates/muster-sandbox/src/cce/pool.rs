//! One node pool. Its state follows from its last change and the time since, so nothing has to tick.

use std::{collections::BTreeMap, time::Duration};

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::input::Settings;
use crate::{
    clock::Moment,
    cloud::{Caller, InventoryGroup, InventoryItem},
};

const CREATE: Duration = Duration::from_secs(10);
const RESIZE: Duration = Duration::from_secs(5);
const DELETE: Duration = Duration::from_secs(3);
/// For this long after a change, the status does not show the change yet.
const LAG: Duration = Duration::from_secs(1);
/// The last stretch of a change, which has a phase of its own.
const SYNCHRONIZED: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    pub account: String,
    pub region: String,
    pub cluster: String,
    pub id: String,
    pub name: String,
    pub created: Moment,
    pub settings: Settings,
    /// The part of the spec that no update changes.
    launch: Value,
    /// The nodes as they will be once the last change has finished.
    nodes: Vec<Node>,
    change: Change,
    deleted_at: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Node {
    id: Uuid,
    created: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Change {
    start: Duration,
    end: Duration,
    running_before: u32,
}

impl Pool {
    pub fn new(caller: &Caller, cluster: &str, name: String, launch: Value, settings: Settings, now: Moment) -> Self {
        let mut pool = Self {
            account: caller.account.clone(),
            region: caller.region.clone(),
            cluster: cluster.into(),
            id: Uuid::new_v4().to_string(),
            name,
            created: now,
            settings,
            launch,
            nodes: Vec::new(),
            change: Change { start: now.simulated, end: now.simulated + CREATE, running_before: 0 },
            deleted_at: None,
        };
        pool.fit_nodes(now);
        pool
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.cluster, self.id)
    }

    pub fn resize(&mut self, count: u32, now: Moment) {
        if count != self.settings.initial_node_count {
            let end = self.change.end.max(now.simulated + RESIZE);
            self.change = Change { start: now.simulated, end, running_before: self.running(now) };
            self.settings.initial_node_count = count;
            self.fit_nodes(now);
        }
    }

    fn fit_nodes(&mut self, now: Moment) {
        let capacity = match self.family() {
            "soldout" | "overquota" | "broken" => 0,
            "scarce" => 3,
            _ => u32::MAX,
        };
        let count = self.settings.initial_node_count.min(capacity) as usize;
        self.nodes.resize_with(count, || Node { id: Uuid::new_v4(), created: now.wall });
    }

    fn family(&self) -> &str {
        self.launch["nodeTemplate"]["flavor"].as_str().and_then(|flavor| flavor.split('.').next()).unwrap_or_default()
    }

    pub fn delete(&mut self, now: Moment) {
        self.deleted_at.get_or_insert(now.simulated);
    }

    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn is_gone(&self, now: Moment) -> bool {
        self.deleted_at.is_some_and(|at| now.simulated >= at + DELETE)
    }

    fn size(&self) -> u32 {
        self.nodes.len() as u32
    }

    fn running(&self, now: Moment) -> u32 {
        match self.size() {
            _ if self.is_gone(now) => 0,
            size if now.simulated < self.change.end => size.min(self.change.running_before),
            size => size,
        }
    }

    fn phase(&self, now: Moment) -> &'static str {
        match self.change.end.saturating_sub(now.simulated) {
            _ if self.is_deleting() => "Deleting",
            left if left > SYNCHRONIZED => "Synchronizing",
            left if !left.is_zero() => "Synchronized",
            _ if self.family() == "broken" => "Error",
            _ if self.size() == self.settings.initial_node_count => "",
            _ if self.family() == "overquota" => "Error",
            _ => "SoldOut",
        }
    }

    fn status(&self, now: Moment) -> Value {
        let before = self.change.running_before;
        if now.simulated < self.change.start + LAG && !self.is_deleting() {
            return json!({"phase": "", "currentNode": before});
        }
        let (phase, running) = (self.phase(now), self.running(now));
        let shortage = match (phase, self.family()) {
            ("SoldOut", _) => Some(("ResourceInsufficient", "The flavor is sold out.")),
            ("Error", "overquota") => Some(("QuotaInsufficient", "The quota of cores is used up.")),
            _ => None,
        };
        let condition = shortage.map(|(name, message)| json!({"type": name, "status": "True", "message": message}));
        json!({
            "phase": phase,
            "currentNode": self.size(),
            "creatingNode": self.size() - running,
            "deletingNode": if now.simulated < self.change.end { before - running } else { 0 },
            "conditions": Vec::from_iter(condition),
        })
    }

    pub fn describe(&self, now: Moment) -> Value {
        let Settings { initial_node_count, autoscaling, node_template } = &self.settings;
        let mut spec = self.launch.clone();
        let mut autoscaling = json!(autoscaling);
        // Omit zero values, as Go's `omitempty` does.
        if let Some(entries) = autoscaling.as_object_mut() {
            entries.retain(|_, value| *value != 0 && *value != false);
        }
        spec["initialNodeCount"] = json!(initial_node_count);
        spec["autoscaling"] = autoscaling;
        let template = &mut spec["nodeTemplate"];
        template["k8sTags"] = json!(node_template.k8s_tags);
        template["k8sTags"]["cce.cloud.com/cce-nodepool"] = json!(self.name);
        template["taints"] = json!(node_template.taints);
        let own_tag = json!({"key": "CCE-Dynamic-Provisioning-Node", "value": self.id});
        template["userTags"] = node_template.user_tags.iter().map(|tag| json!(tag)).chain([own_tag]).collect();
        let metadata = json!({"name": self.name, "uid": self.id, "creationTimestamp": go_time(self.created.wall)});
        json!({"kind": "NodePool", "apiVersion": "v3", "metadata": metadata, "spec": spec, "status": self.status(now)})
    }

    pub fn describe_nodes(&self, now: Moment) -> Vec<Value> {
        let describe = |(index, node): (usize, &Node)| {
            let phase = match index < self.running(now) as usize {
                _ if self.is_deleting() => "Deleting",
                true => "Active",
                false => "Installing",
            };
            json!({
                "kind": "Node",
                "apiVersion": "v3",
                "metadata": {
                    "name": format!("{}-{index}", self.name),
                    "uid": node.id,
                    "creationTimestamp": go_time(node.created),
                    "annotations": {"kubernetes.io/node-pool.id": self.id},
                },
                "spec": {"flavor": self.launch["nodeTemplate"]["flavor"]},
                "status": {"phase": phase, "privateIP": format!("192.168.{}.{}", node.id.as_bytes()[0], index + 10)},
            })
        };
        self.nodes.iter().enumerate().map(describe).collect()
    }

    pub fn inventory(&self, cloud: &'static str, now: Moment) -> InventoryItem {
        let state = match self.phase(now) {
            _ if self.is_gone(now) => "Deleted",
            "" => "Active",
            phase => phase,
        };
        let tags = self.settings.node_template.user_tags.iter().map(|tag| (tag.key.clone(), tag.value.clone()));
        InventoryItem {
            cloud,
            account: self.account.clone(),
            region: self.region.clone(),
            id: self.key(),
            name: self.name.clone(),
            state: state.into(),
            ended: self.is_gone(now),
            tags: BTreeMap::from_iter(tags),
            steps: Vec::new(),
            nodes: Vec::new(),
            groups: vec![InventoryGroup {
                id: self.id.clone(),
                name: "pool".into(),
                role: "POOL".into(),
                requested: self.settings.initial_node_count,
                running: self.running(now),
                state: state.into(),
            }],
        }
    }
}

fn go_time(wall: f64) -> String {
    let time = DateTime::from_timestamp_millis((wall * 1000.0) as i64).unwrap_or_default();
    time.format("%Y-%m-%d %H:%M:%S%.3f +0000 UTC").to_string()
}
