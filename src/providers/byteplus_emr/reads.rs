//! Reading tasks, clusters and node groups.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    client::{CLUSTER, NODE_GROUP, Session},
    errors::{self, unless_gone},
    live::{Live, Progress, Resource},
    memo::{Call, Memo},
    tags::TOKEN_TAG,
    wire,
};
use crate::{
    model::{Fault, FaultClass},
    providers::Handle,
};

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
    pub async fn observe(&self, handle: &mut Handle<Memo>) -> Result<Live, Fault> {
        // The task comes first: what is read after its end shows its effect.
        let task = self.follow_task(handle).await?;
        let cluster = match &handle.provider_id {
            Some(id) => unless_gone(self.get(CLUSTER, id).await)?,
            None => None,
        };
        let mut live = Live { task, cluster, groups: Vec::new() };
        match &live.cluster {
            Some(cluster) if !cluster.has_ended() => live.groups = self.groups(&cluster.identifier).await?,
            None if !live.task_explains_absence() => {
                return Err(Fault::new(FaultClass::Gone, "BytePlus has no such cluster."));
            }
            _ => {}
        }
        Ok(live)
    }

    async fn follow_task(&self, handle: &mut Handle<Memo>) -> Result<Option<(Call, Progress)>, Fault> {
        let Some(task) = handle.memo.task.clone() else { return Ok(None) };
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
            handle.memo.task = None;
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
                None => unless_gone(self.get(CLUSTER, &listed.identifier).await)?,
            };
            found.extend(cluster.filter(|cluster| cluster.tags().get(TOKEN_TAG) == Some(&token)));
        }
        found.sort_by_key(|cluster| cluster.properties["CreatedTime"].as_i64());
        Ok(found.into_iter().map(|cluster| cluster.identifier).collect())
    }

    pub async fn clusters(&self) -> Result<Vec<Resource>, Fault> {
        self.list(json!({"TypeName": CLUSTER})).await
    }

    /// Each group is read by itself, since a list leaves out the nodes.
    pub async fn groups(&self, cluster: &str) -> Result<Vec<Resource>, Fault> {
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
        Ok(Resource { identifier: identifier.into(), properties })
    }

    async fn list(&self, mut request: Value) -> Result<Vec<Resource>, Fault> {
        request["MaxResults"] = PAGE_SIZE.into();
        let mut all = Vec::new();
        loop {
            let page = self.call("ListResources", request.clone()).await?;
            for listed in page["ResourceDescriptions"].as_array().into_iter().flatten() {
                let identifier = listed["Identifier"].as_str().ok_or_else(errors::unreadable)?.into();
                all.push(Resource { identifier, properties: properties(listed).unwrap_or_default() });
            }
            match page["NextToken"].as_str() {
                None | Some("") => return Ok(all),
                Some(next) if request["NextToken"] == next => return Err(errors::unreadable()),
                Some(next) => request["NextToken"] = next.into(),
            }
        }
    }
}

/// They come as JSON inside a string.
fn properties(description: &Value) -> Option<Value> {
    serde_json::from_str(description["Properties"].as_str()?).ok()
}
