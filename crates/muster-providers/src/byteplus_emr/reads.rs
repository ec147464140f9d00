//! Reading tasks, clusters and node groups.

use muster_core::model::{Fault, FaultClass};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    adapter_state::{AdapterState, Call},
    client::{CLUSTER, NODE_GROUP, Session},
    errors,
    live::{Live, Progress, Resource},
    names::Names,
    spec::Spec,
    tags::TOKEN_TAG,
    wire,
};
use crate::{Handle, Listed, faults::unless_gone};

const PAGE_SIZE: u32 = 50;

/// What Cloud Control says about a task, in answer to a write or to `GetTask`.
pub struct Event {
    pub task_id: Option<String>,
    pub identifier: Option<String>,
    pub progress: Progress,
}

impl From<Value> for Event {
    fn from(event: Value) -> Self {
        let text = |name: &str| event[name].as_str().unwrap_or_default();
        let given = |name: &str| Some(text(name).to_owned()).filter(|text| !text.is_empty());
        let progress = match text("OperationStatus") {
            "SUCCESS" => Progress::Succeeded,
            "FAILED" => Progress::Failed(errors::failure(text("ErrorCode"), text("StatusMessage"))),
            _ => Progress::Running,
        };
        Self { task_id: given("TaskID"), identifier: given("Identifier"), progress }
    }
}

impl Session<'_> {
    pub async fn observe(&self, handle: &mut Handle<AdapterState>, spec: Option<&Spec>) -> Result<Live, Fault> {
        // The task comes first: what is read after its end shows its effect.
        let task = self.follow_task(handle).await?;
        let cluster = match &handle.provider_id {
            Some(id) => self.cluster(id).await?,
            None => None,
        };
        let mut live = Live { region: self.region().into(), task, cluster, groups: Vec::new() };
        match &live.cluster {
            Some(cluster) if !cluster.has_ended() => live.groups = self.groups(&cluster.identifier).await?,
            None if !live.task_explains_absence() => return Err(no_such_cluster()),
            _ => {}
        }
        if let Some(spec) = spec {
            handle.adapter_state.names.learn(spec, &live.groups);
        }
        handle.adapter_state.names.apply(&mut live.groups);
        Ok(live)
    }

    /// The id of the cluster that a user's text stands for: its id, or a name that no other cluster has.
    pub async fn id_of(&self, text: &str) -> Result<String, Fault> {
        // An id is asked for directly, since a new cluster may not be listed yet.
        if looks_like_id(text) && self.cluster(text).await?.is_some() {
            return Ok(text.into());
        }
        let is_meant = |it: &Listed| it.provider_id == text || it.name == text;
        let ids: Vec<_> = self.survey().await?.into_iter().filter(is_meant).map(|it| it.provider_id).collect();
        match ids.as_slice() {
            [] => Err(no_such_cluster()),
            [id] => Ok(id.clone()),
            _ => Err(Fault::permanent(format!("Several clusters have that name: {}.", ids.join(", ")))
                .with_hint("Give the id of the one that you mean.")),
        }
    }

    async fn follow_task(&self, handle: &mut Handle<AdapterState>) -> Result<Option<(Call, Progress)>, Fault> {
        let Some(task) = handle.adapter_state.task.clone() else { return Ok(None) };
        let event = unless_gone(self.call("GetTask", json!({"TaskID": task.id})).await)?.map(Event::from);
        if handle.provider_id.is_none() {
            handle.provider_id = match &event {
                Some(Event { identifier: Some(id), .. }) => Some(id.clone()),
                Some(Event { progress: Progress::Running, .. }) => None,
                // The task is over or forgotten without having named a cluster. There may be one all the same.
                _ => self.created_with(task.token).await?.into_iter().next(),
            };
        }
        let progress = event.map(|event| event.progress);
        if handle.provider_id.is_some() && matches!(progress, None | Some(Progress::Succeeded)) {
            handle.adapter_state.task = None;
        }
        Ok(progress.map(|progress| (task.call, progress)))
    }

    /// The ids of the clusters that carry `token`, oldest first.
    pub async fn created_with(&self, token: Uuid) -> Result<Vec<String>, Fault> {
        let (token, mut found) = (wire::client_token(token), Vec::new());
        for listed in self.clusters().await? {
            // A list may give only some of the properties.
            let cluster = match listed.properties.get("Tags") {
                Some(_) => Some(listed),
                None => self.cluster(&listed.identifier).await?,
            };
            found.extend(cluster.filter(|cluster| cluster.tags().get(TOKEN_TAG) == Some(&token)));
        }
        found.sort_by_key(|cluster| cluster.properties["CreatedTime"].as_i64());
        Ok(found.into_iter().map(|cluster| cluster.identifier).collect())
    }

    pub async fn cluster(&self, id: &str) -> Result<Option<Resource>, Fault> {
        unless_gone(self.get(CLUSTER, id).await)
    }

    /// The clusters that have not ended.
    pub async fn survey(&self) -> Result<Vec<Listed>, Fault> {
        Ok(self.clusters().await?.iter().filter(|cluster| !cluster.has_ended()).map(Resource::listed).collect())
    }

    async fn clusters(&self) -> Result<Vec<Resource>, Fault> {
        self.list(json!({"TypeName": CLUSTER})).await
    }

    pub async fn named_groups(&self, cluster: &str, names: &Names) -> Result<Vec<Resource>, Fault> {
        let mut groups = self.groups(cluster).await?;
        names.apply(&mut groups);
        Ok(groups)
    }

    /// Each group is read by itself, since a list leaves out the nodes.
    async fn groups(&self, cluster: &str) -> Result<Vec<Resource>, Fault> {
        let listed = unless_gone(self.list(json!({"TypeName": NODE_GROUP, "Filter": {"ClusterId": cluster}})).await)?;
        let mut groups = Vec::new();
        for group in listed.unwrap_or_default() {
            let identifier = wire::group_identifier(cluster, group.group_id());
            groups.extend(unless_gone(self.get(NODE_GROUP, &identifier).await)?);
        }
        groups.sort_by(|a, b| a.group_name().cmp(b.group_name()));
        Ok(groups)
    }

    /// The cheapest request that needs EMR's permissions.
    pub async fn probe(&self) -> Result<(), Fault> {
        self.call("ListResources", json!({"TypeName": CLUSTER, "MaxResults": 1})).await.map(drop)
    }

    async fn get(&self, type_name: &str, identifier: &str) -> Result<Resource, Fault> {
        let result = self.call("GetResource", json!({"TypeName": type_name, "Identifier": identifier})).await?;
        let properties = properties(&result["ResourceDescription"]).ok_or_else(errors::unreadable)?;
        Ok(Resource::new(identifier.into(), properties))
    }

    async fn list(&self, mut request: Value) -> Result<Vec<Resource>, Fault> {
        request["MaxResults"] = PAGE_SIZE.into();
        let mut all = Vec::new();
        loop {
            let page = self.call("ListResources", request.clone()).await?;
            for listed in page["ResourceDescriptions"].as_array().into_iter().flatten() {
                let identifier = listed["Identifier"].as_str().ok_or_else(errors::unreadable)?.into();
                all.push(Resource::new(identifier, properties(listed).unwrap_or_default()));
            }
            match page["NextToken"].as_str() {
                None | Some("") => return Ok(all),
                Some(next) if request["NextToken"] == next => return Err(errors::unreadable()),
                Some(next) => request["NextToken"] = next.into(),
            }
        }
    }
}

fn no_such_cluster() -> Fault {
    Fault::new(FaultClass::Gone, "BytePlus has no such cluster.")
}

fn looks_like_id(text: &str) -> bool {
    text.strip_prefix("emr-")
        .is_some_and(|rest| (1..=60).contains(&rest.len()) && rest.bytes().all(|c| c.is_ascii_alphanumeric()))
}

/// They come as JSON inside a string.
fn properties(description: &Value) -> Option<Value> {
    serde_json::from_str(description["Properties"].as_str()?).ok()
}
