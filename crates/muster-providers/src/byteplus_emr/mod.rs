//! Kind `byteplus-emr`: BytePlus E-MapReduce through Cloud Control, where every write is a task with a client token.

mod actual_spec;
mod adapter_state;
mod catalog;
mod client;
mod decide;
mod errors;
mod live;
mod names;
mod reads;
mod replies;
mod rules;
mod signing;
mod spec;
mod tags;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use muster_core::model::{AccountSettings, Billing, Count, Fault, FaultClass, GroupSpec, Issues, Node, Observed};
use serde_json::{Value, json};

use self::{
    adapter_state::{AdapterState, Call, Task},
    client::Client,
    errors::Purpose,
    live::Live,
    replies::{Event, NodeGroup, Progress},
    spec::{Group, GroupType, Spec},
};
use crate::{
    Access, ActualSpec, DesiredChange, DesiredSpec, Handle, Intent, ListPage, ListQuery, Listed, Next, Outline,
    Profile, RateLimiter, Replication, Sent, SpecContext,
    adapter::{Adapter, Description, Discovery, Lifecycle, SpecRules, Teardown},
    decode::Unreadable,
    keys::Credentials,
};

/// Cloud Control's own actions, and those of EMR that it takes on the caller's behalf.
const ACTIONS: &[&str] = &[
    "cloudcontrol:CreateResource",
    "cloudcontrol:DeleteResource",
    "cloudcontrol:GetResource",
    "cloudcontrol:GetTask",
    "cloudcontrol:ListResources",
    "cloudcontrol:UpdateResource",
    "ecs:DescribeKeyPairs",
    "emr:CreateCluster",
    "emr:CreateNodeGroup",
    "emr:DeleteNodeGroup",
    "emr:GetCluster",
    "emr:ListApplications",
    "emr:ListClusters",
    "emr:ListNodeGroups",
    "emr:ListNodes",
    "emr:ReleaseCluster",
    "emr:ScaleInNodeGroup",
    "emr:ScaleOutNodeGroup",
    "emr:ScaleUpNodeGroupDisk",
    "emr:TagResources",
    "emr:UntagResources",
    "emr:UpdateClusterAttribute",
    "emr:UpdateNodeGroupAttribute",
    "emr:UpdateNodeGroupChargeType",
    "emr:UpdateNodeGroupEcsSpec",
    "sts:GetCallerIdentity",
    "iam:ListRoles",
    "vpc:DescribeSecurityGroups",
    "vpc:DescribeSubnets",
    "vpc:DescribeVpcs",
];

pub struct BytePlusEmr(Client);

#[async_trait]
impl Adapter for BytePlusEmr {
    const DESCRIPTION: Description = Description {
        name: "byteplus-emr",
        title: "BytePlus EMR",
        summary: "Hadoop, Spark and Hive on BytePlus ECS, prepaid or pay-as-you-go.",
        has_projects: false,
        node_start: Duration::from_secs(300),
        metrics_fresh_for: Duration::from_secs(300),
        evidence: "Tested against Muster's sandbox, which BytePlus's SDK also drives. It has not been run against BytePlus itself.",
    };

    type Spec = Spec;
    type Credentials = Credentials;
    type AdapterState = AdapterState;
    type Call = Call;
    type Live = Live;

    fn permissions(read_only: bool) -> Value {
        let reads_clusters =
            |action: &str| (action.contains(":Get") || action.contains(":List")) && !action.starts_with("iam:");
        let actions: Vec<_> = ACTIONS.iter().filter(|action| !read_only || reads_clusters(action)).collect();
        json!({"Statement": [{"Effect": "Allow", "Action": actions, "Resource": ["*"]}]})
    }

    fn check_account(account: &AccountSettings<Credentials>, issues: &mut Issues) {
        let Credentials::Keys { session_token, .. } = &account.credentials;
        if session_token.as_ref().is_some_and(|token| !token.expose().trim().bytes().all(|c| c.is_ascii_graphic())) {
            issues.error("credentials.session_token", "must be one line of ASCII, with no spaces");
        }
    }

    async fn connect(access: Access<Credentials>) -> Result<Self, Fault> {
        Client::new(access).map(Self)
    }

    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault> {
        let account = self.0.account_id().await?;
        match self.0.through(limiter).probe().await {
            // Only a caller whose keys are good gets throttled.
            Ok(()) | Err(Fault { class: FaultClass::Throttled { .. }, .. }) => Ok(account),
            Err(fault) => Err(fault),
        }
    }
}

impl SpecRules for BytePlusEmr {
    fn resolve(spec: &mut Spec, context: &SpecContext) {
        spec.cluster_name.get_or_insert_with(|| context.name.clone());
        spec.region.get_or_insert_with(|| context.region.clone());
        spec.node_group_attributes.iter_mut().for_each(Group::normalise_disks);
    }

    fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
        rules::check(spec, context, issues);
    }

    fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
        rules::check_change(from, to, issues);
    }

    fn outline(spec: &Spec) -> Outline {
        let outline_of = |(at, group): (String, &Group)| GroupSpec {
            billing: Billing { disks: vec![group.billed_disks()], ..Billing::default() },
            name: group.node_group_name.clone(),
            instance_types: group.ecs_instance_types.clone(),
            count: Count { value: group.node_count, path: format!("{at}.node_count") },
            spot_count: None,
            fixed_because: (group.node_group_type == GroupType::Master)
                .then(|| "the masters are fixed when the cluster is created".into()),
            scaled_by: None,
            is_autoscaled: false,
        };
        let groups = spec.placed_groups().map(outline_of).collect();
        Outline { region: spec.region.clone().unwrap_or_default(), groups, loss: spec.loss(), ..Outline::default() }
    }

    fn means_the_same(field: &str, declared: &str, found: &str) -> bool {
        matches!(field, "cluster_type" | "security_mode" | "volume_type") && declared.eq_ignore_ascii_case(found)
    }

    /// BytePlus does not publish its default. This assumes Hadoop's 3, limited by the number of core nodes at creation.
    fn replication(made_from: &Spec, _: &AdapterState, group: &str) -> Option<Replication> {
        let core = made_from.group(group).filter(|it| it.node_group_type == GroupType::Core && made_from.has_hdfs())?;
        Some(Replication(core.node_count.min(3)))
    }
}

#[async_trait]
impl Lifecycle for BytePlusEmr {
    fn create(desired: &DesiredSpec<Spec>) -> Call {
        Call::Create { name: desired.spec.cluster_name.clone().unwrap_or_default() }
    }

    fn converge(change: &DesiredChange<Spec>, live: &Live, _: &AdapterState, sent: &[Sent<Call>]) -> Next<Call> {
        decide::converge(change, live, sent)
    }

    fn end(_: &Teardown<Spec>, live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
        decide::end(live, sent)
    }

    fn status(live: &Live, _: &AdapterState, _: Option<&Spec>) -> Observed {
        live.status()
    }

    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &mut Handle<AdapterState>,
        spec: Option<&Spec>,
    ) -> Result<Live, Fault> {
        self.0.through(limiter).observe(handle, spec).await
    }

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
        desired: Option<&DesiredSpec<Spec>>,
    ) -> Result<Handle<AdapterState>, Fault> {
        let (action, body) = wire::request(intent, handle.provider_id.as_deref(), desired)?;
        let purpose = if handle.provider_id.is_none() { Purpose::CreateCluster } else { Purpose::Write };
        let event: Event = self.0.through(limiter).call(purpose, action, body).await?;
        let progress = event.progress();
        let provider_id = handle.provider_id.or(event.identifier);
        // Even a task that has already failed is recorded, since it may have left a cluster behind.
        let task = match (event.task_id, progress) {
            (Some(id), _) => Some(Task { id, token: intent.token, call: intent.call.clone() }),
            (None, Progress::Succeeded) if provider_id.is_some() => None,
            (None, Progress::Failed(fault)) => return Err(fault),
            (None, _) => return Err(purpose.unreadable(Unreadable::missing("Result.TaskID"))),
        };
        Ok(Handle { provider_id, adapter_state: AdapterState { task, ..handle.adapter_state } })
    }

    /// How long BytePlus remembers a token is unknown, so what must not be made twice is also looked for.
    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<AdapterState>>, Fault> {
        let session = self.0.through(limiter);
        let ids = match &intent.call {
            Call::Create { .. } => session.created_with(intent.token).await?,
            Call::AddGroup { name } => {
                let groups = session.named_groups(handle.id()?, &handle.adapter_state.names, Some(name)).await?;
                let exists = groups.iter().any(|group| group.name() == name);
                handle.provider_id.filter(|_| exists).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let adapter_state = AdapterState { task: None, ..handle.adapter_state };
        Ok(ids.into_iter().map(|id| Handle { provider_id: Some(id), adapter_state: adapter_state.clone() }).collect())
    }

    /// Cloud Control shows nothing of the jobs on a cluster.
    async fn holds_other_work(&self, _: &dyn RateLimiter, _: &Handle<AdapterState>) -> Result<bool, Fault> {
        Ok(false)
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<Vec<Node>, Fault> {
        let Some(id) = &handle.provider_id else { return Ok(Vec::new()) };
        let groups = self.0.through(limiter).named_groups(id, &handle.adapter_state.names, None).await?;
        Ok(groups.iter().flat_map(NodeGroup::nodes).collect())
    }
}

#[async_trait]
impl Discovery for BytePlusEmr {
    fn read(live: &Live, _: &AdapterState, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
        actual_spec::read(live, declared)
    }

    fn adopt(spec: &Spec, live: &Live, adapter_state: &mut AdapterState) {
        adapter_state.names.learn(spec, &live.groups);
    }

    async fn list(&self, limiter: &dyn RateLimiter, _: &ListQuery) -> Result<ListPage, Fault> {
        Ok(self.0.through(limiter).list_clusters().await?.into_iter().collect())
    }

    fn profile(live: &Live) -> Profile {
        let Some(cluster) = &live.cluster else { return Profile::default() };
        Profile {
            name: cluster.name.clone(),
            release: cluster.properties["ReleaseVersion"].as_str().map(Into::into),
            tags: cluster.tags(),
            ..Profile::default()
        }
    }

    async fn inspect_listed(
        &self,
        limiter: &dyn RateLimiter,
        listed: &Listed,
        _: bool,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        let mut handle =
            Handle { provider_id: Some(listed.provider_id.clone()), adapter_state: AdapterState::default() };
        let live = self.0.through(limiter).observe(&mut handle, None).await?;
        Ok((handle, live))
    }

    /// A list may leave out the tags.
    async fn installation_of(&self, limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault> {
        if listed.installation.is_some() {
            return Ok(listed.installation.clone());
        }
        Ok(self.0.through(limiter).summary(&listed.provider_id).await?.and_then(|cluster| cluster.installation()))
    }

    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        let provider_id = self.0.through(limiter).id_of(provider_id.trim()).await?;
        self.inspect_listed(limiter, &Listed { provider_id, ..Listed::default() }, false).await
    }
}
