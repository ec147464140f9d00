//! The calls that change nothing.

use aws_sdk_emr::{primitives::DateTime, types as sdk};
use chrono::TimeDelta;
use muster_core::model::{Fault, FaultClass, INSTALLATION_TAG, Node, Phase};

use super::{
    Session,
    adapter_state::{AdapterState, Call, with_token},
    billed::time,
    live::{self, Inspection, Live},
    operations::Operation,
    pool::LivePool,
    spec::{NodeRole, Pool, Spec},
    wire::TOKEN_TAG,
};
use crate::{Intent, ListPage, ListQuery, Listed, aws::names::release_of, faults::unless_gone};

/// How far AWS's clock may be from the database's. AWS refuses signatures at a much smaller difference.
pub const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(15);

pub const BEFORE_RELEASES: &str = "The cluster runs an AMI version from before EMR 4, which a spec cannot name.";

/// Follows `Marker` to the end of a list. The SDK's paginators are not used, because they would bypass the rate
/// limiter.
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
    pub async fn observe(&self, id: &str, adapter_state: &AdapterState, spec: Option<&Spec>) -> Result<Live, Fault> {
        let mut live = Live::of(self.describe(id).await?);
        if matches!(live.phase(), Phase::Starting | Phase::Ready) {
            live.pools = self.pools(id, &live.cluster, adapter_state).await?;
        }
        // The policies serve only to find drift, which is not worth failing for.
        if let Some(spec) = spec.filter(|_| live.phase() == Phase::Ready) {
            if spec.managed_scaling_policy.is_some() {
                live.managed_scaling = self.managed_scaling(id).await.ok();
            }
            if spec.auto_termination_policy.is_some() {
                live.idle_timeout = self.idle_timeout(id).await.ok();
            }
        }
        if let Some(spec) = spec.filter(|spec| !spec.list_steps_states.is_empty()) {
            let states = spec.list_steps_states.iter().map(|state| state.word().into()).collect();
            let request = self.emr.list_steps().cluster_id(id).set_step_states(Some(states));
            live.steps = Some(self.call(Operation::ListSteps, request.send()).await?.steps.unwrap_or_default());
        }
        Ok(live)
    }

    /// A size that has moved may be the work of managed scaling that somebody else turned on.
    pub async fn explain_sizes(&self, adapter_state: &AdapterState, spec: &Spec, live: &mut Live) -> Result<(), Fault> {
        let has_moved = |pool: &Pool| {
            pool.scaled_by.is_none() && live.pool_for(pool, adapter_state).is_some_and(|it| it.requested != pool.size)
        };
        if spec.pools().iter().any(has_moved) {
            live.managed_scaling = answer(self.managed_scaling(live.cluster.id().unwrap_or_default()).await)?;
        }
        Ok(())
    }

    /// Takes a cluster's id or ARN, and returns its id with all that EMR tells about it.
    pub async fn inspect(&self, given: &str) -> Result<(String, Live), Fault> {
        let unknown = || Fault::new(FaultClass::Gone, "EMR has no such cluster in this account and region.");
        let id = cluster_id(given).ok_or_else(unknown)?;
        let mut live = self.observe(id, &AdapterState::default(), None).await?;
        if given != id && live.cluster.cluster_arn() != Some(given) {
            return Err(unknown());
        }
        if live.cluster.release_label().is_none() {
            return Err(Fault::permanent(BEFORE_RELEASES));
        }
        self.read_policies(id, &mut live).await?;
        self.read_fleet_types(&mut live).await?;
        live.inspection = Some(self.inspection(self.bootstrap_actions(id).await?));
        Ok((id.into(), live))
    }

    pub async fn read_policies(&self, id: &str, live: &mut Live) -> Result<(), Fault> {
        (live.managed_scaling, live.idle_timeout) = match live.cluster.release_label().map(release_of) {
            // On releases without these policies, even asking is an error.
            None => (Some(None), Some(None)),
            Some(Some(release)) if release < (5, 30) || release == (6, 0) => (Some(None), Some(None)),
            _ => (answer(self.managed_scaling(id).await)?, answer(self.idle_timeout(id).await)?),
        };
        Ok(())
    }

    pub async fn bootstrap_actions(&self, id: &str) -> Result<Vec<sdk::Command>, Fault> {
        let request = || self.emr.list_bootstrap_actions().cluster_id(id);
        Ok(all_pages!(self, Operation::ListBootstrapActions, request(), bootstrap_actions))
    }

    pub fn inspection(&self, bootstrap_actions: Vec<sdk::Command>) -> Inspection {
        Inspection {
            region: self.emr.config().region().map(ToString::to_string),
            bootstrap_actions,
            ..Inspection::default()
        }
    }

    /// The ids of the clusters on which `intent` took effect, once for each effect.
    pub async fn find(&self, id: Option<&str>, intent: &Intent<Call>) -> Result<Vec<String>, Fault> {
        let (Some(id), call) = (id.filter(|_| !matches!(intent.call, Call::Create { .. })), &intent.call) else {
            return self.find_clusters(intent).await;
        };
        let times = match call {
            Call::AddGroup { group } => {
                let label = with_token(&group.name, intent.token);
                self.groups(id).await?.iter().filter(|live| live.label == label).count()
            }
            Call::AddFleet { .. } => self.fleets(id).await?.iter().filter(|live| live.role == NodeRole::Task).count(),
            Call::AddStep { name, .. } => {
                let label = with_token(name, intent.token);
                self.steps(id).await?.iter().filter(|step| step.name() == Some(&label)).count()
            }
            Call::ResizeGroup { .. } => self.groups(id).await?.iter().filter(|live| live.shows(call)).count(),
            Call::ModifyFleet { .. } => self.fleets(id).await?.iter().filter(|live| live.shows(call)).count(),
            _ => 0,
        };
        Ok(vec![id.to_owned(); times])
    }

    /// EMR's list has no tags, so the name selects the candidates and the token tag decides. The list is not filtered
    /// by state: a filter can miss a cluster that is changing state, and an ended cluster counts too.
    async fn find_clusters(&self, intent: &Intent<Call>) -> Result<Vec<String>, Fault> {
        let Call::Create { name, .. } = &intent.call else { return Ok(Vec::new()) };
        let since = DateTime::from_secs((intent.opened_at - CLOCK_SKEW).timestamp());
        let mut same_name =
            all_pages!(self, Operation::ListClusters, self.emr.list_clusters().created_after(since), clusters);
        same_name.retain(|cluster| cluster.name() == Some(name));
        same_name.sort_by_key(|cluster| cluster.status().and_then(|status| status.timeline()?.creation_date_time));

        let (token, mut found) = (intent.token.to_string(), Vec::new());
        for id in same_name.into_iter().filter_map(|cluster| cluster.id) {
            match self.describe(&id).await {
                Ok(cluster) if live::tag_of(&cluster, TOKEN_TAG) == Some(&token) => found.push(id),
                Err(fault) if fault.class != FaultClass::Gone => return Err(fault),
                _ => {}
            }
        }
        Ok(found)
    }

    pub async fn list(&self, query: &ListQuery) -> Result<ListPage, Fault> {
        use sdk::ClusterState::*;
        let states = match query.of_ended {
            true => vec![Terminated, TerminatedWithErrors],
            false => vec![Starting, Bootstrapping, Running, Waiting, Terminating],
        };
        let created_after = query.created_after.map(|at| DateTime::from_secs((at - CLOCK_SKEW).timestamp()));
        let request = self.emr.list_clusters().set_cluster_states(Some(states)).set_created_after(created_after);
        let page = self.call(Operation::ListClusters, request.set_marker(query.cursor.clone()).send()).await?;
        let listed = |cluster: sdk::ClusterSummary| {
            let timeline = cluster.status()?.timeline();
            let created_at = time(timeline.and_then(|it| it.creation_date_time));
            let ended_at = time(timeline.and_then(|it| it.end_date_time)).or(created_at).filter(|_| query.of_ended);
            // For a live cluster, what counts is its size and not its age.
            let age = created_at.filter(|_| !query.of_ended).map_or(0, |at| (chrono::Utc::now() - at).num_hours());
            Some(Listed {
                provider_state: Some(cluster.status()?.state()?.as_str().into()),
                weight: f64::from(cluster.normalized_instance_hours.unwrap_or(0)) / (age.max(0) + 1) as f64,
                provider_id: cluster.id?,
                name: cluster.name.unwrap_or_default(),
                created_at,
                ended_at,
                installation: None,
            })
        };
        let items = page.clusters.into_iter().flatten().filter_map(listed).collect();
        Ok(ListPage { items, next: page.marker.filter(|marker| !marker.is_empty()) })
    }

    pub async fn installation_of(&self, id: &str) -> Result<Option<String>, Fault> {
        let cluster = unless_gone(self.describe(id).await)?;
        Ok(cluster.and_then(|cluster| live::tag_of(&cluster, INSTALLATION_TAG).map(Into::into)))
    }

    /// The cheapest call that shows whether the account may use EMR at all.
    pub async fn probe(&self) -> Result<(), Fault> {
        let request = self.emr.list_clusters().cluster_states(sdk::ClusterState::Starting);
        self.call(Operation::ListClusters, request.send()).await.map(drop)
    }

    pub async fn nodes(&self, id: &str, adapter_state: &AdapterState) -> Result<Vec<Node>, Fault> {
        use sdk::InstanceState::*;
        let pools = self.pools(id, &self.describe(id).await?, adapter_state).await?;
        let instances =
            self.instances(id, Some(vec![AwaitingFulfillment, Provisioning, Bootstrapping, Running])).await?;
        Ok(instances.into_iter().map(|instance| live::node(instance, &pools)).collect())
    }

    /// Without the answer, a fleet is priced at its most expensive type.
    pub async fn read_fleet_types(&self, live: &mut Live) -> Result<(), Fault> {
        if live.instances.is_none() && live.pools.iter().any(LivePool::hides_its_types) {
            let running =
                self.instances(live.cluster.id().unwrap_or_default(), Some(vec![sdk::InstanceState::Running]));
            live.instances = answer(running.await)?;
        }
        Ok(())
    }

    /// Without `states`, the list holds every node of the last 30 days.
    pub async fn instances(
        &self,
        id: &str,
        states: Option<Vec<sdk::InstanceState>>,
    ) -> Result<Vec<sdk::Instance>, Fault> {
        let request = || self.emr.list_instances().cluster_id(id).set_instance_states(states.clone());
        Ok(all_pages!(self, Operation::ListInstances, request(), instances))
    }

    pub async fn steps(&self, id: &str) -> Result<Vec<sdk::StepSummary>, Fault> {
        Ok(all_pages!(self, Operation::ListSteps, self.emr.list_steps().cluster_id(id), steps))
    }

    pub async fn unfinished_steps(&self, id: &str) -> Result<usize, Fault> {
        use sdk::StepState::*;
        let request =
            || self.emr.list_steps().cluster_id(id).set_step_states(Some(vec![Pending, Running, CancelPending]));
        Ok(all_pages!(self, Operation::ListSteps, request(), steps).len())
    }

    async fn managed_scaling(&self, id: &str) -> Result<Option<sdk::ManagedScalingPolicy>, Fault> {
        let request = self.emr.get_managed_scaling_policy().cluster_id(id);
        Ok(self.call(Operation::GetManagedScalingPolicy, request.send()).await?.managed_scaling_policy)
    }

    async fn idle_timeout(&self, id: &str) -> Result<Option<i64>, Fault> {
        let request = self.emr.get_auto_termination_policy().cluster_id(id);
        let policy = self.call(Operation::GetAutoTerminationPolicy, request.send()).await?.auto_termination_policy;
        Ok(policy.and_then(|policy| policy.idle_timeout))
    }

    pub async fn describe(&self, id: &str) -> Result<sdk::Cluster, Fault> {
        let reply = self.call(Operation::DescribeCluster, self.emr.describe_cluster().cluster_id(id).send()).await?;
        reply.cluster.ok_or_else(|| Fault::new(FaultClass::Transient, "EMR answered without describing the cluster."))
    }

    pub async fn pools(
        &self,
        id: &str,
        cluster: &sdk::Cluster,
        adapter_state: &AdapterState,
    ) -> Result<Vec<LivePool>, Fault> {
        let mut pools = match cluster.instance_collection_type {
            Some(sdk::InstanceCollectionType::InstanceFleet) => self.fleets(id).await?,
            _ => self.groups(id).await?,
        };
        for pool in &mut pools {
            let adopted = adapter_state.task_groups.iter().find(|known| known.id.as_ref() == Some(&pool.id));
            pool.alias = adopted.map(|known| known.name.clone());
        }
        Ok(pools)
    }

    async fn groups(&self, id: &str) -> Result<Vec<LivePool>, Fault> {
        let groups = all_pages!(
            self,
            Operation::ListInstanceGroups,
            self.emr.list_instance_groups().cluster_id(id),
            instance_groups
        );
        Ok(groups.into_iter().map(LivePool::from).collect())
    }

    async fn fleets(&self, id: &str) -> Result<Vec<LivePool>, Fault> {
        let fleets = all_pages!(
            self,
            Operation::ListInstanceFleets,
            self.emr.list_instance_fleets().cluster_id(id),
            instance_fleets
        );
        Ok(fleets.into_iter().map(LivePool::from).collect())
    }
}

/// The id in `given`, if that has the form of a cluster's id or ARN.
fn cluster_id(given: &str) -> Option<&str> {
    let id = if given.starts_with("arn:") { given.split_once(":cluster/")?.1 } else { given };
    let rest = id.strip_prefix("j-")?;
    ((1..=64).contains(&rest.len()) && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(id)
}

/// A detail that cannot be read stays unknown. Only a throttle is returned as a fault, because a retry will succeed.
pub fn answer<T>(reply: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match reply {
        Err(fault @ Fault { class: FaultClass::Throttled { .. }, .. }) => Err(fault),
        reply => Ok(reply.ok()),
    }
}
