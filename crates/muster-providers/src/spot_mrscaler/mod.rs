//! Kind `spot-mrscaler`: an EMR cluster, or only its task nodes, run by a Spot MrScaler.

mod actual_spec;
mod adapter_state;
mod api;
mod decide;
mod live;
mod markers;
mod reads;
mod replies;
mod rules;
mod settings;
mod spec;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use muster_core::model::{AccountSettings, Fault, FaultClass, Issue, Issues, Node, Observed, Timestamp};
use serde_json::{Value, json};

use self::{
    adapter_state::{AdapterState, Call},
    api::{Api, Credentials, Route},
    live::Live,
    reads::listed,
    replies::Group,
    spec::Spec,
};
use crate::{
    Access, ActualSpec, DesiredChange, DesiredSpec, Handle, Intent, ListPage, ListQuery, Next, Outline, Profile,
    RateLimiter, Replication, Sent, SpecContext,
    adapter::{Adapter, Description, Discovery, Lifecycle, MetricsApart, Samples, SpecRules, Teardown, outside_yarn},
    aws::{cloudwatch, credentials::sdk_config, names::check_region, signing::Signer},
};

const CLUSTER_LOSS: &str = "The EMR cluster ends, and HDFS and everything else on its nodes' disks goes with it.";
const WRAP_LOSS: &str =
    "The task nodes go, with the work that runs on them. The wrapped cluster is not Muster's to end.";

pub struct MrScaler {
    api: Api,
    region: String,
    /// For CloudWatch, if the account has AWS credentials.
    aws: Option<Signer>,
}

fn created(id: &str, token: &str) -> Handle<AdapterState> {
    Handle {
        provider_id: Some(id.into()),
        adapter_state: AdapterState { token: token.into(), ..AdapterState::default() },
    }
}

#[async_trait]
impl Adapter for MrScaler {
    const DESCRIPTION: Description = Description {
        name: "spot-mrscaler",
        title: "Spot MrScaler",
        summary: "Amazon EMR on spot instances that Spot picks and scales: a new cluster, a clone, or task nodes for yours.",
        has_projects: false,
        node_start: Duration::from_secs(300),
        metrics_fresh_for: cloudwatch::FRESH_FOR,
        evidence: "Tested against Muster's sandbox and the models of Spot's SDK. It has not been run against Spot itself.",
    };

    type Spec = Spec;
    type Credentials = Credentials;
    type AdapterState = AdapterState;
    type Call = Call;
    type Live = Live;

    /// Spot publishes no action for each route, so this is the product as a whole.
    fn permissions(read_only: bool) -> Value {
        if read_only {
            return json!({"note": "Give the token's user Spot's own policy Account Viewer, and no other."});
        }
        json!({"statements": [{"effect": "ALLOW", "actions": ["elastigroup:*"], "resources": ["*"]}]})
    }

    fn check_account(account: &AccountSettings<Credentials>, issues: &mut Issues) {
        check_region("region", Some(&account.region), issues);
        let Credentials::Token { token, aws, .. } = &account.credentials;
        if let Some(aws) = aws {
            aws.check("credentials.aws", &account.region, issues);
        }
        if !token.expose().trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            issues.error("credentials.token", "expected the token alone, without `Bearer` or spaces");
        }
    }

    async fn connect(mut access: Access<Credentials>) -> Result<Self, Fault> {
        let (Credentials::Token { aws, .. }, region) = (&mut access.credentials, access.region.clone());
        let aws = match aws.take().map(|credentials| *credentials) {
            Some(credentials) => {
                let (region, endpoint) = (region.clone(), access.endpoint.clone());
                Some(Signer::new(sdk_config(Access { credentials, region, endpoint, project: None, host: None }).await))
            }
            None => None,
        };
        Ok(Self { region, aws, api: Api::new(access)? })
    }

    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault> {
        match self.api.list(limiter).await {
            // Spot throttles by organization, so it has recognised the token.
            Ok(_) | Err(Fault { class: FaultClass::Throttled { .. }, .. }) => Ok(self.api.account_id.clone()),
            Err(fault) => Err(fault),
        }
    }
}

impl SpecRules for MrScaler {
    fn resolve(spec: &mut Spec, context: &SpecContext) {
        spec.name.get_or_insert_with(|| context.name.clone());
        spec.region.get_or_insert_with(|| context.region.clone());
    }

    fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
        rules::check(spec, context, issues);
    }

    fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
        rules::check_change(from, to, issues);
    }

    fn check_relabel(spec: &Spec, issues: &mut Issues) {
        rules::check_relabel(spec, issues);
    }

    fn check_replacement(old: &Spec, adapter_state: &AdapterState, new: &Spec, issues: &mut Issues) {
        let is_own =
            |cluster: &&str| old.wrapped().is_none() && adapter_state.clusters.iter().any(|own| own == cluster);
        if let Some(cluster) = new.wrapped().filter(is_own) {
            let why = format!("{cluster} is this cluster's own EMR cluster, which the replacement would terminate");
            issues.error("spec.cluster_id", why);
        }
    }

    fn outline(spec: &Spec) -> Outline {
        let lock = Issue::new("spec.termination_protected", "is on; apply the document with it off first");
        Outline {
            loss: if spec.wrapped().is_some() { WRAP_LOSS } else { CLUSTER_LOSS }.into(),
            region: spec.region.clone().unwrap_or_default(),
            groups: spec.groups().map(|group| group.to_group_spec(spec)).collect(),
            termination_lock: (spec.termination_protected == Some(true)).then_some(lock),
            stop_obstacle: None,
            has_steps: !spec.steps_files.is_empty(),
            ends_by_itself: spec.keep_job_flow_alive == Some(false),
            is_queued: false,
            unseen_services: outside_yarn(spec.applications.iter().map(|application| &application.name)),
        }
    }

    fn coexistence_conflict(old: &Spec, new: &Spec) -> Option<String> {
        let cluster = old.wrapped().filter(|cluster| new.wrapped() == Some(cluster))?;
        Some(format!("Only one scaler at a time may wrap {cluster}."))
    }

    /// Going by EMR's defaults: what a configuration file in S3 sets, Muster cannot see.
    fn replication(made_from: &Spec, _: &AdapterState, group: &str) -> Option<Replication> {
        let core = made_from.group(spec::Role::Core).filter(|core| core.role.to_string() == group)?;
        Some(Replication::on_emr(core.capacity.target))
    }
}

#[async_trait]
impl Lifecycle for MrScaler {
    fn create(_: &DesiredSpec<Spec>) -> Call {
        Call::Create
    }

    fn converge(
        change: &DesiredChange<Spec>,
        live: &Live,
        adapter_state: &AdapterState,
        sent: &[Sent<Call>],
    ) -> Next<Call> {
        decide::converge(change, live, adapter_state, sent)
    }

    fn end(teardown: &Teardown<Spec>, live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
        decide::end(teardown, live, sent)
    }

    fn status(live: &Live, adapter_state: &AdapterState, spec: Option<&Spec>) -> Observed {
        live.status(adapter_state, spec)
    }

    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &mut Handle<AdapterState>,
        _: Option<&Spec>,
    ) -> Result<Live, Fault> {
        let live = self.live(limiter, handle.id()?).await?;
        live.record_in(&mut handle.adapter_state);
        Ok(live)
    }

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        mut handle: Handle<AdapterState>,
        intent: &Intent<Call>,
        desired: Option<&DesiredSpec<Spec>>,
    ) -> Result<Handle<AdapterState>, Fault> {
        let (route, patch) = match &intent.call {
            Call::Create => {
                let desired =
                    desired.ok_or_else(|| Fault::permanent("The document of this cluster cannot be read."))?;
                let token = intent.token.to_string();
                if let Some(cluster) = desired.spec.wrapped() {
                    self.refuse_second_wrap(limiter, cluster, &token).await?;
                }
                return Ok(created(&self.api.create(limiter, wire::scaler(desired, &token)).await?, &token));
            }
            Call::Update { patch, .. } => (Route::Update, Some(patch.clone())),
            Call::Resize { role, capacity } => (Route::Update, Some(wire::resize(*role, *capacity))),
            Call::LiftProtection => (Route::Update, Some(json!({"cluster": {"terminationProtected": false}}))),
            Call::Delete => (Route::Delete, None),
        };
        self.api.ask(limiter, route, handle.id()?, patch).await?;
        handle.adapter_state.deleted |= route == Route::Delete;
        Ok(handle)
    }

    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<AdapterState>>, Fault> {
        match &intent.call {
            Call::Create => {
                let token = intent.token.to_string();
                let mut scalers = self.api.list(limiter).await?;
                scalers.retain(|scaler| markers::has_token(scaler, &token));
                scalers.sort_by_key(|scaler| scaler.created_at);
                scalers.iter().map(|scaler| Ok(created(scaler.required_id()?, &token))).collect()
            }
            Call::Resize { role, capacity } => {
                let shown = self.scaler(limiter, handle.id()?).await?.group(*role).and_then(Group::capacity);
                Ok(if shown == Some(*capacity) { vec![handle] } else { Vec::new() })
            }
            Call::Update { .. } | Call::LiftProtection | Call::Delete => Ok(Vec::new()),
        }
    }

    /// Spot can neither add steps nor list them.
    async fn holds_other_work(&self, _: &dyn RateLimiter, _: &Handle<AdapterState>) -> Result<bool, Fault> {
        Ok(false)
    }

    /// Spot lists no steps, so only the cluster's state shows whether one runs. A wrapped cluster's steps do not count,
    /// because they survive the scaler.
    async fn unfinished_work(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<usize, Fault> {
        let live = self.live(limiter, handle.id()?).await?;
        Ok((live.runs_a_step() && !live.scaler.is_wrap()).into())
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<Vec<Node>, Fault> {
        Ok(self.live(limiter, handle.id()?).await?.nodes())
    }
}

#[async_trait]
impl Discovery for MrScaler {
    fn read(live: &Live, _: &AdapterState, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
        actual_spec::read(&live.scaler.settings, declared)
    }

    fn profile(live: &Live) -> Profile {
        let summary = live.scaler.summary();
        Profile {
            release: live.scaler.settings["strategy"]["new"]["releaseLabel"].as_str().map(Into::into),
            tags: summary.tags(),
            created_at: summary.created_at,
            token: markers::token(&summary).and_then(|token| token.parse().ok()),
            inner_id: live.cluster.as_ref().map(|cluster| cluster.id.clone()),
            is_inner_part: live.scaler.is_wrap(),
            name: summary.name,
            ..Profile::default()
        }
    }

    /// Spot's list has no states, so a scaler whose cluster has ended stays listed until somebody deletes the scaler.
    async fn list(&self, limiter: &dyn RateLimiter, _: &ListQuery) -> Result<ListPage, Fault> {
        let scalers = self.api.list(limiter).await?;
        Ok(scalers.iter().filter(|scaler| scaler.region.as_ref() == Some(&self.region)).filter_map(listed).collect())
    }

    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        let id = self.id_of(limiter, provider_id.trim()).await?;
        let live = self.live(limiter, &id).await?;
        if live.scaler.region != self.region {
            return Err(self.unknown_scaler());
        }
        Ok((Handle { provider_id: Some(id), adapter_state: live.first_adapter_state() }, live))
    }
}

#[async_trait]
impl MetricsApart for MrScaler {
    const SAMPLE_INTERVAL: Duration = cloudwatch::SAMPLE_INTERVAL;

    async fn metrics(
        &self,
        limiter: &dyn RateLimiter,
        handles: &[Handle<AdapterState>],
        since: Timestamp,
    ) -> Result<Vec<Samples>, Fault> {
        let lacks_keys = || {
            Fault::permanent(
                "Spot passes on no metrics, and the account has no `credentials.aws` to read CloudWatch with.",
            )
        };
        // A scaler that has been ready has had a cluster.
        let clusters: Vec<&str> =
            handles.iter().map(|it| it.adapter_state.clusters.last().map_or("none", String::as_str)).collect();
        cloudwatch::read(self.aws.as_ref().ok_or_else(lacks_keys)?, limiter, &clusters, since).await
    }
}
