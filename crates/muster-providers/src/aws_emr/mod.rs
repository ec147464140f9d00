//! Kind `aws-emr`: Amazon EMR on EC2, through the AWS SDK with its retries off.

mod actual_spec;
mod adapter_state;
mod adoption;
mod billed;
mod cache;
mod catalog;
mod decide;
mod interfaces;
mod live;
mod operations;
mod pool;
mod prices;
mod reads;
mod replies;
mod rules;
mod s3;
mod savings;
mod spec;
mod steps;
mod watched;
mod wire;
mod writes;

use std::{error::Error, time::Duration};

use async_trait::async_trait;
use aws_sdk_emr::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
};
use muster_core::model::{
    AccountSettings, Fault, FaultClass, Interface, Issue, Issues, ListPrice, Node, Observed, StepSpec, Timestamp,
};
use serde_json::Value;

use self::{
    adapter_state::{AdapterState, Call},
    cache::Cache,
    live::Live,
    operations::Operation,
    s3::S3,
    spec::Spec,
    steps::{ClusterSteps, LogSettings, Progress},
};
use crate::{
    Access, ActualSpec, DesiredChange, DesiredSpec, Handle, Intent, ListPage, ListQuery, Listed, Next, Outline,
    Profile, RateLimiter, ReceivedFile, Replication, Sent, SpecContext, StepAbilities, Steps,
    adapter::{
        Adapter, Description, Discovery, Lifecycle, MetricsApart, ReadsPrices, RunsSteps, Samples, SpecRules, Teardown,
        outside_yarn,
    },
    aws::{
        cloudwatch,
        credentials::{self, Credentials},
        errors,
        names::check_region,
        signing::Signer,
    },
    rate_limiter::{OnThrottle, within_limits},
    recording::overhear,
};

pub struct Emr {
    emr: aws_sdk_emr::Client,
    sts: aws_sdk_sts::Client,
    signer: Signer,
    /// By cluster id.
    log_settings: Cache<LogSettings>,
    /// By step id.
    step_progress: Cache<Progress>,
    bucket_regions: Cache<String>,
}

/// The client, with the rate limiter for its requests.
struct Session<'a> {
    emr: &'a aws_sdk_emr::Client,
    limiter: &'a dyn RateLimiter,
}

impl Emr {
    fn through<'a>(&'a self, limiter: &'a dyn RateLimiter) -> Session<'a> {
        Session { emr: &self.emr, limiter }
    }

    fn s3<'a>(&'a self, limiter: &'a dyn RateLimiter) -> S3<'a> {
        S3 { signer: &self.signer, limiter, regions: &self.bucket_regions }
    }
}

impl Session<'_> {
    /// Boxed at once: the SDK's futures are large, and a function that picks among twenty would hold them all.
    fn call<'a, T: Send, E: ProvideErrorMetadata + Error + Send + 'static>(
        &'a self,
        operation: Operation,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>> + Send + 'a,
    ) -> futures::future::BoxFuture<'a, Result<T, Fault>> {
        let request = Box::pin(request);
        Box::pin(async move {
            let request = async { request.await.map_err(|error| errors::classify(&error)) };
            within_limits(self.limiter, &operation.limits(), OnThrottle::Drain, request).await
        })
    }
}

#[async_trait]
impl Adapter for Emr {
    const DESCRIPTION: Description = Description {
        name: "aws-emr",
        title: "Amazon EMR",
        summary: "Spark, Hive, Trino and Hadoop on EC2, in instance groups or fleets.",
        has_projects: false,
        node_start: Duration::from_secs(300),
        metrics_fresh_for: cloudwatch::FRESH_FOR,
        evidence: "Tested against moto and Muster's sandbox. It has not been run against AWS itself.",
    };

    type Spec = Spec;
    type Credentials = Credentials;
    type AdapterState = AdapterState;
    type Call = Call;
    type Live = Live;

    fn permissions(read_only: bool) -> Value {
        if read_only { operations::read_only_policy() } else { operations::least_privilege_policy() }
    }

    fn check_account(account: &AccountSettings<Credentials>, issues: &mut Issues) {
        check_region("region", Some(&account.region), issues);
        account.credentials.check("credentials", &account.region, issues);
    }

    async fn connect(access: Access<Credentials>) -> Result<Self, Fault> {
        let config = credentials::sdk_config(access).await;
        Ok(Self {
            emr: aws_sdk_emr::Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            signer: Signer::new(config),
            log_settings: Cache::new(),
            step_progress: Cache::new(),
            bucket_regions: Cache::new(),
        })
    }

    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault> {
        let caller = self.sts.get_caller_identity().send().await.map_err(|error| errors::classify(&error))?;
        let account = caller.account.ok_or_else(|| Fault::permanent("STS answered without naming an account."))?;
        match self.through(limiter).probe().await {
            // Only a caller whose keys are good gets throttled.
            Ok(()) | Err(Fault { class: FaultClass::Throttled { .. }, .. }) => Ok(account),
            Err(fault) => Err(fault),
        }
    }
}

impl SpecRules for Emr {
    fn resolve(spec: &mut Spec, context: &SpecContext) {
        spec.name.get_or_insert_with(|| context.name.clone());
        spec.region.get_or_insert_with(|| context.region.clone());
        // Two spellings of one thing become one, or moving between them would replace the cluster.
        if spec.configurations_json.is_none() {
            spec.configurations_json = spec.configurations.take();
        }
        for group in spec.task_instance_groups.iter_mut().filter(|group| group.bid_price.is_some()) {
            group.market.take_if(|market| *market == spec::Market::Spot);
        }
        if let Some(ec2) = &mut spec.ec2_attributes
            && let [only] = ec2.subnet_ids.as_slice()
            && ec2.subnet_id.as_ref().is_none_or(|id| id == only)
        {
            ec2.subnet_id = ec2.subnet_ids.pop();
        }
    }

    /// Before release 7.1, EMR's choice depends on the termination protection at the moment of the create.
    fn differing_default(spec: &Value) -> Option<crate::DifferingDefault> {
        let release = spec["release_label"].as_str().and_then(crate::aws::names::release_of);
        let at_provider = release.is_some_and(|release| release >= (7, 1)).then_some(true);
        Some(crate::DifferingDefault { path: "unhealthy_node_replacement", at_provider })
    }

    fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
        rules::check(spec, context, issues);
    }

    fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
        rules::check_change(from, to, issues);
    }

    fn check_replacement(old: &Spec, _: &AdapterState, new: &Spec, issues: &mut Issues) {
        rules::check_new_limits(old, new, issues);
    }

    fn outline(spec: &Spec) -> Outline {
        let notebooks =
            if spec.applications.iter().any(|it| interfaces::is_notebook(it)) { ", notebooks included" } else { "" };
        let lock = Issue::new("spec.termination_protection", "is on; apply the document with it off first");
        Outline {
            loss: format!("Everything in HDFS and on the nodes' disks is lost{notebooks}. Data in S3 stays."),
            region: spec.region.clone().unwrap_or_default(),
            groups: spec.group_specs(),
            termination_lock: (spec.termination_protection == Some(true)).then_some(lock),
            stop_obstacle: None,
            has_steps: !spec.steps.is_empty(),
            ends_by_itself: !spec.keeps_alive(),
            is_queued: false,
            unseen_services: outside_yarn(&spec.applications),
        }
    }

    fn means_the_same(field: &str, declared: &str, found: &str) -> bool {
        actual_spec::means_the_same(field, declared, found)
    }

    fn coexistence_conflict(old: &Spec, new: &Spec) -> Option<String> {
        rules::coexistence_conflict(old, new)
    }

    fn replication(_: &Spec, adapter_state: &AdapterState, group: &str) -> Option<Replication> {
        (group == spec::CORE).then_some(Replication(adapter_state.hdfs_replication))
    }
}

#[async_trait]
impl Lifecycle for Emr {
    fn create(desired: &DesiredSpec<Spec>) -> Call {
        Call::Create {
            name: desired.spec.name.clone().unwrap_or_default(),
            adapter_state: AdapterState::of_new(&desired.spec),
        }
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
        spec: Option<&Spec>,
    ) -> Result<Live, Fault> {
        let (live, exchanges) =
            overhear(self.through(limiter).observe(handle.id()?, &handle.adapter_state, spec)).await;
        let live = Live { exchanges, ..live? };
        // It saves the cluster's first step a call, under the limit that every create and terminate needs too.
        self.log_settings.put(handle.id()?, LogSettings::of(&live.cluster));
        Ok(live)
    }

    async fn observe_details(
        &self,
        limiter: &dyn RateLimiter,
        adapter_state: &AdapterState,
        spec: &Spec,
        live: &mut Live,
    ) -> Result<(), Fault> {
        let session = self.through(limiter);
        let (explained, exchanges) = overhear(session.explain_sizes(adapter_state, spec, live)).await;
        live.exchanges.extend(exchanges);
        explained?;
        session.read_fleet_types(live).await
    }

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        mut handle: Handle<AdapterState>,
        intent: &Intent<Call>,
        desired: Option<&DesiredSpec<Spec>>,
    ) -> Result<Handle<AdapterState>, Fault> {
        let session = self.through(limiter);
        match &handle.provider_id {
            None => handle.provider_id = Some(session.create(desired, intent.token).await?),
            Some(id) => session.change(id, &intent.call, desired.map(|desired| &desired.spec), intent.token).await?,
        }
        handle.adapter_state.record(&intent.call, intent.token);
        Ok(handle)
    }

    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<AdapterState>>, Fault> {
        let ids = self.through(limiter).find(handle.provider_id.as_deref(), intent).await?;
        let mut adapter_state = handle.adapter_state;
        adapter_state.record(&intent.call, intent.token);
        Ok(ids.into_iter().map(|id| Handle { provider_id: Some(id), adapter_state: adapter_state.clone() }).collect())
    }

    async fn holds_other_work(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<bool, Fault> {
        Ok(self.through(limiter).steps(handle.id()?).await?.len() > handle.adapter_state.steps.len())
    }

    async fn unfinished_work(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<usize, Fault> {
        self.through(limiter).unfinished_steps(handle.id()?).await
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<Vec<Node>, Fault> {
        self.through(limiter).nodes(handle.id()?, &handle.adapter_state).await
    }

    async fn address_of(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<AdapterState>,
        interface: &Interface,
    ) -> Result<Option<String>, Fault> {
        self.through(limiter).address_of(handle.id()?, interface).await
    }

    async fn presign(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<AdapterState>,
        interface: &Interface,
        application: Option<&str>,
    ) -> Result<Option<String>, Fault> {
        self.through(limiter).presign(handle.id()?, interface, application).await
    }

    async fn node_replies(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<AdapterState>,
    ) -> Result<Vec<Value>, Fault> {
        let (listed, exchanges) = overhear(self.through(limiter).instances(handle.id()?, None)).await;
        listed.map(|_| replies::items(&exchanges, Operation::ListInstances, "Instances"))
    }
}

#[async_trait]
impl Discovery for Emr {
    const LISTS_ENDED: bool = true;

    fn profile(live: &Live) -> Profile {
        watched::profile(live)
    }

    fn tag_adopted(desired: &DesiredSpec<Spec>) -> Option<Call> {
        let mut tags = wire::all_tags(desired);
        tags.retain(|key, _| desired.tags.contains_key(key));
        Some(Call::AddTags { tags })
    }

    async fn inspect_listed(
        &self,
        limiter: &dyn RateLimiter,
        listed: &Listed,
        with_past: bool,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        let (live, exchanges) = overhear(self.through(limiter).inspect_leniently(&listed.provider_id, with_past)).await;
        let live = Live { exchanges, ..live? };
        Ok((Handle { provider_id: Some(listed.provider_id.clone()), adapter_state: AdapterState::default() }, live))
    }

    fn read(live: &Live, adapter_state: &AdapterState, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
        actual_spec::read(live, adapter_state, declared)
    }

    fn adopt(spec: &Spec, live: &Live, adapter_state: &mut AdapterState) {
        *adapter_state = adoption::adapter_state_of(spec, live);
    }

    async fn list(&self, limiter: &dyn RateLimiter, query: &ListQuery) -> Result<ListPage, Fault> {
        self.through(limiter).list(query).await
    }

    async fn installation_of(&self, limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault> {
        self.through(limiter).installation_of(&listed.provider_id).await
    }

    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        let (id, live) = self.through(limiter).inspect(provider_id.trim()).await?;
        Ok((Handle { provider_id: Some(id), adapter_state: AdapterState::default() }, live))
    }
}

#[async_trait]
impl RunsSteps for Emr {
    const STEP_ABILITIES: StepAbilities = steps::ABILITIES;

    fn check_step(spec: &Spec, step: &StepSpec, issues: &mut Issues) {
        steps::check(spec, step, issues);
    }

    fn steps(&self, handle: Handle<AdapterState>) -> Result<Box<dyn Steps + '_>, Fault> {
        Ok(Box::new(ClusterSteps { aws: self, cluster: handle.id()?.into(), role: handle.adapter_state.step_role }))
    }

    async fn stage(&self, limiter: &dyn RateLimiter, uri: &str, file: &ReceivedFile<'_>) -> Result<(), Fault> {
        self.s3(limiter).write(&s3::Location::parse(uri)?, file).await
    }
}

#[async_trait]
impl MetricsApart for Emr {
    const SAMPLE_INTERVAL: Duration = cloudwatch::SAMPLE_INTERVAL;

    async fn metrics(
        &self,
        limiter: &dyn RateLimiter,
        handles: &[Handle<AdapterState>],
        since: Timestamp,
    ) -> Result<Vec<Samples>, Fault> {
        cloudwatch::read(&self.signer, limiter, &handles.iter().map(Handle::id).collect::<Result<Vec<_>, _>>()?, since)
            .await
    }
}

#[async_trait]
impl ReadsPrices for Emr {
    async fn prices(&self, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault> {
        prices::read(&self.signer, limiter).await
    }
}
