//! Kind `local-spark`: a Spark standalone master and its workers, as processes on Muster's own host.
//!
//! The provider here is a folder in the data folder. All that is known about a cluster is read from there, from `/proc`
//! and from Spark, so any process of Muster on the host can take over from any other.

mod cluster;
mod conf;
mod decide;
mod host;
mod interfaces;
mod live;
mod notebook;
mod process;
mod process_table;
mod rules;
mod run;
mod spec;
mod status;
mod steps;
mod system;

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use muster_core::model::{AccountSettings, Fault, FaultClass, Issues, Node, Observed, StepSpec};
use serde_json::{Value, json};
use uuid::Uuid;

use self::{
    cluster::{Cluster, Manifest},
    decide::Call,
    live::{AdapterState, Live, Notebook},
    run::Run,
    spec::{Credentials, Spec},
    status::Status,
};
use crate::{
    Access, ActualSpec, DesiredChange, DesiredSpec, Gauge, Handle, Intent, ListPage, ListQuery, Listed, Next, Outline,
    Profile, RateLimiter, ReceivedFile, Sent, SpecContext, StepAbilities, Steps,
    adapter::{Adapter, Description, Discovery, Lifecycle, MetricsWithCluster, RunsSteps, SpecRules, Teardown},
    http::Http,
};

pub use self::host::Host;

const REGION: &str = "local";

pub struct LocalSpark {
    host: Arc<Host>,
    http: Http,
}

impl LocalSpark {
    /// Only an id is ever made into a path.
    fn cluster(&self, provider_id: &str) -> Result<Cluster, Fault> {
        Ok(Cluster { host: self.host.clone(), id: provider_id.parse().map_err(|_| unknown())? })
    }

    async fn look_at(&self, provider_id: &str) -> Result<Live, Fault> {
        let cluster = self.cluster(provider_id)?;
        let mut live =
            blocking(FaultClass::Transient, move || Ok(Live::on_disk(&cluster))).await?.ok_or_else(unknown)?;
        if let Some(ui) = &live.master_ui
            && let Some(mut status) = Status::read(&self.http, ui).await
        {
            if let (Some(Notebook::Up(url)), Some(manifest)) = (&live.notebook, &live.manifest) {
                status.ask_notebook(&self.http, url, &manifest.notebook_token()).await;
            }
            live.learn(status);
        }
        Ok(live)
    }
}

#[async_trait]
impl Adapter for LocalSpark {
    const DESCRIPTION: Description = Description {
        name: "local-spark",
        title: "Local Spark",
        summary: "A real Spark master and workers, as processes on Muster's own host. It needs no cloud account.",
        has_projects: false,
        node_start: Duration::from_secs(10),
        metrics_fresh_for: Duration::from_secs(60),
        evidence: "Tested on Linux against real Spark 4.3, from the pyspark package.",
    };

    type Spec = Spec;
    type Credentials = Credentials;
    type AdapterState = AdapterState;
    type Call = Call;
    type Live = Live;

    fn permissions(_: bool) -> Value {
        json!({"note": "There is nothing to grant. Spark and its steps run as the user that Muster runs as."})
    }

    fn check_account(account: &AccountSettings<Credentials>, issues: &mut Issues) {
        if account.region != REGION {
            issues.error("region", format!("must be `{REGION}`"));
        }
        if account.endpoint.is_some() {
            issues.error("endpoint", "has no use: Spark runs on Muster's own host");
        }
    }

    async fn connect(access: Access<Credentials>) -> Result<Self, Fault> {
        let host = access.host.ok_or_else(|| Fault::permanent("This process was started without `--local-spark`."))?;
        Ok(Self { host, http: Http::new("Spark", Some(&format!("http://{}", conf::LOOPBACK)))? })
    }

    async fn identify(&self, _: &dyn RateLimiter) -> Result<String, Fault> {
        Ok(self.host.id.to_string())
    }
}

impl SpecRules for LocalSpark {
    fn resolve(_: &mut Spec, _: &SpecContext) {}

    fn check(spec: &Spec, _: &SpecContext, issues: &mut Issues) {
        rules::check(spec, issues);
    }

    fn check_change(_: &Spec, _: &Spec, _: &mut Issues) {}

    fn outline(spec: &Spec) -> Outline {
        let notebooks = if spec.notebook == Some(true) { " Saved notebooks are kept too." } else { "" };
        Outline {
            region: REGION.into(),
            groups: vec![spec.group()],
            loss: format!(
                "Running steps are stopped, and what steps wrote to their work folders is deleted. Their logs are kept.{notebooks}"
            ),
            ..Outline::default()
        }
    }
}

#[async_trait]
impl Lifecycle for LocalSpark {
    fn create(_: &DesiredSpec<Spec>) -> Call {
        Call::Create
    }

    fn converge(change: &DesiredChange<Spec>, live: &Live, _: &AdapterState, sent: &[Sent<Call>]) -> Next<Call> {
        decide::converge(change, live, sent)
    }

    fn end(_: &Teardown<Spec>, _: &Live, _: &[Sent<Call>]) -> Next<Call> {
        Next::Send(Call::End)
    }

    fn status(live: &Live, adapter_state: &AdapterState, _: Option<&Spec>) -> Observed {
        live.status(adapter_state)
    }

    async fn observe(
        &self,
        _: &dyn RateLimiter,
        handle: &mut Handle<AdapterState>,
        spec: Option<&Spec>,
    ) -> Result<Live, Fault> {
        let live = self.look_at(handle.id()?).await?;
        handle.adapter_state.has_started |=
            live.status.is_some() && spec.is_some_and(|it| live.running() >= it.worker_count);
        Ok(live)
    }

    async fn send(
        &self,
        _: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
        desired: Option<&DesiredSpec<Spec>>,
    ) -> Result<Handle<AdapterState>, Fault> {
        let (call, manifest) = (intent.call.clone(), desired.map(Manifest::new));
        let handle = if call == Call::Create { new_handle(intent.token) } else { handle };
        let cluster = self.cluster(handle.id()?)?;
        // Ending is worth another try. A program that cannot be started will not start later either.
        let class = if matches!(call, Call::End | Call::EndNotebook | Call::EndWorkers { .. }) {
            FaultClass::Transient
        } else {
            FaultClass::Permanent
        };
        let tags = desired.map(|it| it.tags.clone()).unwrap_or_default();
        let send = move || match call {
            Call::Create => cluster.create(&manifest.ok_or_else(|| anyhow::anyhow!("the document cannot be read"))?),
            Call::StartWorkers { numbers } => cluster.start_workers(&numbers),
            Call::Decommission { numbers } => cluster.decommission(&numbers),
            Call::EndWorkers { numbers } => cluster.end_workers(&numbers),
            Call::StartNotebook => cluster.start_notebook(&tags),
            Call::EndNotebook => cluster.end_notebook(),
            Call::End => cluster.end(),
        };
        blocking(class, send).await.map(|()| handle)
    }

    async fn find(
        &self,
        _: &dyn RateLimiter,
        _: Handle<AdapterState>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<AdapterState>>, Fault> {
        let made = Cluster { host: self.host.clone(), id: intent.token };
        Ok(Vec::from_iter(made.master().started_at().map(|_| new_handle(made.id))))
    }

    async fn holds_other_work(&self, _: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<bool, Fault> {
        let cluster = self.cluster(handle.id()?)?;
        blocking(FaultClass::Transient, move || Ok(!cluster.runs().is_empty())).await
    }

    async fn unfinished_work(&self, _: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<usize, Fault> {
        let cluster = self.cluster(handle.id()?)?;
        let count =
            move || Ok(cluster.runs().iter().filter_map(Run::report).filter(|it| !it.state.has_ended()).count());
        blocking(FaultClass::Transient, count).await
    }

    async fn nodes(&self, _: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<Vec<Node>, Fault> {
        Ok(self.look_at(handle.id()?).await?.nodes())
    }
}

#[async_trait]
impl Discovery for LocalSpark {
    fn read(live: &Live, _: &AdapterState, _: Option<&DesiredSpec<Spec>>) -> ActualSpec {
        live.actual_spec()
    }

    fn profile(_: &Live) -> Profile {
        Profile::default()
    }

    async fn list(&self, _: &dyn RateLimiter, _: &ListQuery) -> Result<ListPage, Fault> {
        let listed = |cluster: Cluster| {
            let Manifest { name, installation, .. } = cluster.master().running().and(cluster.manifest().ok())?;
            let (provider_id, created_at) = (cluster.id.to_string(), cluster.master().started_at());
            Some(Listed { provider_id, name, created_at, installation, ..Listed::default() })
        };
        let host = self.host.clone();
        blocking(FaultClass::Transient, move || Ok(Cluster::all_on(&host).into_iter().filter_map(listed).collect()))
            .await
    }

    async fn inspect(&self, _: &dyn RateLimiter, provider_id: &str) -> Result<(Handle<AdapterState>, Live), Fault> {
        let handle =
            Handle { adapter_state: AdapterState { has_started: true }, ..new_handle(self.cluster(provider_id)?.id) };
        Ok((handle, self.look_at(provider_id).await?))
    }
}

#[async_trait]
impl RunsSteps for LocalSpark {
    const STEP_ABILITIES: StepAbilities = steps::ABILITIES;

    fn check_step(spec: &Spec, step: &StepSpec, issues: &mut Issues) {
        rules::check_step(spec, step, issues);
    }

    fn steps(&self, handle: Handle<AdapterState>) -> Result<Box<dyn Steps + '_>, Fault> {
        Ok(Box::new(self.cluster(handle.id()?)?))
    }

    async fn stage(&self, _: &dyn RateLimiter, uri: &str, file: &ReceivedFile<'_>) -> Result<(), Fault> {
        let (from, to) = (file.path.to_owned(), PathBuf::from(uri));
        blocking(FaultClass::Permanent, move || host::keep_upload(&from, &to)).await
    }
}

impl MetricsWithCluster for LocalSpark {
    fn gauges(live: &Live) -> Vec<Gauge> {
        let known = live.status.as_ref().zip(live.manifest.as_ref());
        known.map(|(status, manifest)| status.gauges(manifest.spec.cores())).unwrap_or_default()
    }
}

fn new_handle(id: Uuid) -> Handle<AdapterState> {
    Handle { provider_id: Some(id.to_string()), adapter_state: AdapterState::default() }
}

fn unknown() -> Fault {
    Fault::new(FaultClass::Gone, "The host has no such cluster.")
}

/// Runs work on files and processes off the runtime's threads. An error from `work` becomes a fault of `class`.
async fn blocking<T: Send + 'static>(
    class: FaultClass,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Fault> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|panic| fault(FaultClass::OutcomeUnknown, &panic.into()))?.map_err(|error| fault(class, &error))
}

fn fault(class: FaultClass, error: &anyhow::Error) -> Fault {
    Fault::new(class, format!("On Muster's host: {error:#}."))
}
