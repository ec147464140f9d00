//! The calls that change nothing.

use aws_sdk_emr::{primitives::DateTime, types as sdk};
use chrono::TimeDelta;

use super::{
    Session,
    live::{self, Live, LivePool},
    memo::{Call, marked},
    operations::Operation::*,
    spec::{NodeRole, Spec},
    wire::TOKEN_TAG,
};
use crate::{
    model::{Fault, FaultClass, Node, Phase},
    providers::{Intent, Listed},
};

/// How far AWS's clock may be from the database's. AWS refuses signatures well before it is this far off.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(15);

/// Follows `Marker` to the end of a list. Every page passes the gate, which the SDK's paginators would not.
macro_rules! all_pages {
    ($session:expr, $operation:expr, $request:expr, $items:ident) => {{
        let (mut items, mut marker) = (Vec::new(), None);
        loop {
            let page = $session.call($operation, $request.set_marker(marker).send()).await?;
            items.extend(page.$items.unwrap_or_default());
            marker = page.marker.filter(|marker| !marker.is_empty());
            if marker.is_none() {
                break items;
            }
        }
    }};
}

impl Session<'_> {
    pub async fn observe(&self, id: &str, spec: Option<&Spec>) -> Result<Live, Fault> {
        let mut live = Live { cluster: self.describe(id).await?, pools: Vec::new(), steps: None };
        if matches!(live.phase(), Phase::Starting | Phase::Ready) {
            live.pools = self.pools(id, &live.cluster).await?;
        }
        if let Some(spec) = spec.filter(|spec| !spec.list_steps_states.is_empty()) {
            let states = spec.list_steps_states.iter().map(|state| state.word().into()).collect();
            let request = self.emr.list_steps().cluster_id(id).set_step_states(Some(states));
            live.steps = Some(self.call(ListSteps, request.send()).await?.steps.unwrap_or_default());
        }
        Ok(live)
    }

    /// The ids of the clusters on which `intent` took effect, once for each effect.
    pub async fn find(&self, id: Option<&str>, intent: &Intent<Call>) -> Result<Vec<String>, Fault> {
        let (Some(id), call) = (id.filter(|_| !matches!(intent.call, Call::Create { .. })), &intent.call) else {
            return self.find_clusters(intent).await;
        };
        let times = match call {
            Call::AddGroup { group } => {
                let label = marked(&group.name, intent.token);
                self.groups(id).await?.iter().filter(|live| live.label == label).count()
            }
            Call::AddFleet { .. } => self.fleets(id).await?.iter().filter(|live| live.role == NodeRole::Task).count(),
            Call::AddStep { name, .. } => {
                let label = marked(name, intent.token);
                self.steps(id).await?.iter().filter(|step| step.name() == Some(&label)).count()
            }
            Call::ResizeGroup { .. } => self.groups(id).await?.iter().filter(|live| live.shows(call)).count(),
            Call::ModifyFleet { .. } => self.fleets(id).await?.iter().filter(|live| live.shows(call)).count(),
            _ => 0,
        };
        Ok(vec![id.to_owned(); times])
    }

    /// The list has no tags, so the name narrows it down and the token decides. It is not filtered by state: that can
    /// miss a cluster that is changing state, and one that has already ended counts too.
    async fn find_clusters(&self, intent: &Intent<Call>) -> Result<Vec<String>, Fault> {
        let Call::Create { name, .. } = &intent.call else { return Ok(Vec::new()) };
        let since = DateTime::from_secs((intent.opened_at - CLOCK_SKEW).timestamp());
        let mut namesakes = all_pages!(self, ListClusters, self.emr.list_clusters().created_after(since), clusters);
        namesakes.retain(|cluster| cluster.name() == Some(name));
        namesakes.sort_by_key(|cluster| cluster.status().and_then(|status| status.timeline()?.creation_date_time));

        let (token, mut found) = (intent.token.to_string(), Vec::new());
        for id in namesakes.into_iter().filter_map(|cluster| cluster.id) {
            match self.describe(&id).await {
                Ok(cluster) if live::tag_of(&cluster, TOKEN_TAG) == Some(&token) => found.push(id),
                Err(fault) if fault.class != FaultClass::Gone => return Err(fault),
                _ => {}
            }
        }
        Ok(found)
    }

    pub async fn list(&self) -> Result<Vec<Listed>, Fault> {
        use sdk::ClusterState::*;
        let states = Some(vec![Starting, Bootstrapping, Running, Waiting, Terminating]);
        let clusters =
            all_pages!(self, ListClusters, self.emr.list_clusters().set_cluster_states(states.clone()), clusters);
        let listed = |cluster: sdk::ClusterSummary| {
            Some(Listed {
                provider_state: Some(cluster.status()?.state()?.as_str().into()),
                provider_id: cluster.id?,
                ..Listed::default()
            })
        };
        Ok(clusters.into_iter().filter_map(listed).collect())
    }

    /// The cheapest call that shows whether the account may use EMR at all.
    pub async fn probe(&self) -> Result<(), Fault> {
        let request = self.emr.list_clusters().cluster_states(sdk::ClusterState::Starting);
        self.call(ListClusters, request.send()).await.map(drop)
    }

    pub async fn nodes(&self, id: &str) -> Result<Vec<Node>, Fault> {
        use sdk::InstanceState::*;
        let pools = self.pools(id, &self.describe(id).await?).await?;
        // Unfiltered, the list holds every node of the last 30 days.
        let states = Some(vec![AwaitingFulfillment, Provisioning, Bootstrapping, Running]);
        let request = || self.emr.list_instances().cluster_id(id).set_instance_states(states.clone());
        let instances = all_pages!(self, ListInstances, request(), instances);
        Ok(instances.into_iter().map(|instance| live::node(instance, &pools)).collect())
    }

    pub async fn steps(&self, id: &str) -> Result<Vec<sdk::StepSummary>, Fault> {
        Ok(all_pages!(self, ListSteps, self.emr.list_steps().cluster_id(id), steps))
    }

    async fn describe(&self, id: &str) -> Result<sdk::Cluster, Fault> {
        let reply = self.call(DescribeCluster, self.emr.describe_cluster().cluster_id(id).send()).await?;
        reply.cluster.ok_or_else(|| Fault::new(FaultClass::Passing, "EMR answered without describing the cluster."))
    }

    async fn pools(&self, id: &str, cluster: &sdk::Cluster) -> Result<Vec<LivePool>, Fault> {
        match cluster.instance_collection_type {
            Some(sdk::InstanceCollectionType::InstanceFleet) => self.fleets(id).await,
            _ => self.groups(id).await,
        }
    }

    async fn groups(&self, id: &str) -> Result<Vec<LivePool>, Fault> {
        let groups =
            all_pages!(self, ListInstanceGroups, self.emr.list_instance_groups().cluster_id(id), instance_groups);
        Ok(groups.into_iter().map(LivePool::from).collect())
    }

    async fn fleets(&self, id: &str) -> Result<Vec<LivePool>, Fault> {
        let fleets =
            all_pages!(self, ListInstanceFleets, self.emr.list_instance_fleets().cluster_id(id), instance_fleets);
        Ok(fleets.into_iter().map(LivePool::from).collect())
    }
}
