//! What a kind of cluster has to supply.

use std::{fmt::Display, sync::Arc, time::Duration};

use async_trait::async_trait;
use muster_core::model::{
    AccountSettings, Ceilings, Fault, Findings, GroupSpec, Issue, ListPrice, MetricCadence, Node, Observed, Repeat,
    StepSpec, Tags, Timestamp,
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use uuid::Uuid;

use super::{ActualSpec, DesiredSpec, Gauge, Goal, Host, Pricing, RateLimiter, Replication, StepAbilities, Steps};

/// A connection to one provider, as one account in one region, together with what is known about its kind.
///
/// The functions without `self` are pure. Among them, [`next`](Self::next) holds all decisions about a running
/// cluster, and the job engine does the rest: it commits each call as an intent before it is sent, settles calls
/// whose outcome is unknown, waits, retries, and notices that a cluster has ended.
#[async_trait]
pub trait Provider: Sized + Send + Sync + 'static {
    const ABOUT: About;
    const PRICING: Pricing = Pricing::UPLOAD_ONLY;
    /// Its clusters are processes on a [`Host`] of Muster's own, and each of its accounts belongs to one.
    const IS_LOCAL: bool = false;
    /// Its autoscaling policies are resources of their own, whose bounds only [`ceilings`](Self::ceilings) tells.
    const HAS_SEPARATE_POLICIES: bool = false;

    /// The `spec` of a document. Its schema drives reading, diffing, redaction, forms and docs.
    type Spec: Data + JsonSchema;
    type Credentials: Data + JsonSchema;
    /// What the adapter must remember about a resource besides its id. Stored in clear.
    type AdapterState: Data + Default;
    type Call: Call;
    /// The provider's description of a cluster. Never stored.
    type Live: Send;

    /// The least that an account must be allowed to do, in the provider's policy format.
    fn permissions() -> Value;

    /// What the provider is certain to refuse about an account.
    fn check_account(account: &AccountSettings<Self::Credentials>, findings: &mut Findings);

    /// Fills in what defaults to something outside the spec, such as the name and the region.
    fn resolve(spec: &mut Self::Spec, context: &SpecContext);

    /// The rules that span fields. Errors are for what the provider is certain to refuse.
    fn check(spec: &Self::Spec, context: &SpecContext, findings: &mut Findings);

    /// What a user should know before changing a running cluster from one spec to another.
    fn check_change(from: &Self::Spec, to: &Self::Spec, findings: &mut Findings);

    /// The same for a change of labels. A provider whose tags can change has nothing to say.
    fn check_relabel(_spec: &Self::Spec, _findings: &mut Findings) {}

    /// What the provider has against running a step on such a cluster, or would ignore of it. Paths are the step's own
    /// fields. The type is one of the kind's, and the rules that hold on every kind have been checked.
    fn check_step(_spec: &Self::Spec, _step: &StepSpec, _findings: &mut Findings) {}

    fn outline(spec: &Self::Spec) -> Outline;

    /// Whether `found` is only another way to write the `declared` value of a field. Drift and plans both go by it.
    fn means_the_same(_field: &str, _declared: &str, _found: &str) -> bool {
        false
    }

    /// What rules out ending the resource that `old` made, in order to make one from `new`.
    fn check_replacement(_old: &Self::Spec, _memo: &Self::AdapterState, _new: &Self::Spec, _findings: &mut Findings) {}

    /// Why a cluster made from `new` cannot run beside the one made from `old`, if it cannot. A whole sentence.
    fn coexistence_conflict(_old: &Self::Spec, _new: &Self::Spec) -> Option<String> {
        None
    }

    /// The call that makes a new resource.
    fn create(desired: &DesiredSpec<Self::Spec>) -> Self::Call;

    /// What to do about a resource that exists and is neither ending nor ended.
    fn next(
        goal: &Goal<Self::Spec>,
        live: &Self::Live,
        adapter_state: &Self::AdapterState,
        sent: &[Sent<Self::Call>],
    ) -> Next<Self::Call>;

    /// Why to stop waiting for a resource that is ending, on a kind whose spec sets a time limit for that.
    fn overdue_end(_goal: &Goal<Self::Spec>, _sent: &[Sent<Self::Call>]) -> Option<Fault> {
        None
    }

    fn view(live: &Self::Live, adapter_state: &Self::AdapterState, spec: Option<&Self::Spec>) -> Observed;

    /// `live` in the words of a spec. `declared` is what the user wrote, if they did.
    fn read(
        live: &Self::Live,
        adapter_state: &Self::AdapterState,
        declared: Option<&DesiredSpec<Self::Spec>>,
    ) -> ActualSpec;

    /// The common metrics, on a kind whose `ABOUT` says that they come with the cluster.
    fn gauges(_live: &Self::Live) -> Vec<Gauge> {
        Vec::new()
    }

    /// How many copies of each block HDFS keeps, if this group holds it. `made_from` is the resource's first spec.
    fn replication(_made_from: &Self::Spec, _memo: &Self::AdapterState, _group: &str) -> Option<Replication> {
        None
    }

    /// Adds to the memo of an inspected cluster what it would hold had Muster created it from `spec`.
    fn adopt(_spec: &Self::Spec, _live: &Self::Live, _memo: &mut Self::AdapterState) {}

    /// Sends nothing yet.
    async fn connect(access: Access<Self::Credentials>) -> Result<Self, Fault>;

    /// Tries the credentials, and names the cloud identity that they belong to.
    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault>;

    /// May update the handle: some providers name a resource only after they have accepted it.
    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &mut Handle<Self::AdapterState>,
        spec: Option<&Self::Spec>,
    ) -> Result<Self::Live, Fault>;

    /// Adds what it takes to tell drift from an autoscaler's work, where that is too dear to ask for at every look.
    async fn observe_details(
        &self,
        _limiter: &dyn RateLimiter,
        _memo: &Self::AdapterState,
        _spec: &Self::Spec,
        _live: &mut Self::Live,
    ) -> Result<(), Fault> {
        Ok(())
    }

    /// Reads all there is to read of a cluster that Muster has no handle on. `provider_id` is a user's text: what
    /// names no cluster is a fault of class `Gone`.
    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<Self::AdapterState>, Self::Live), Fault>;

    /// Sends the call exactly once, with no retry of any sort, and returns the handle as it now stands.
    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<Self::AdapterState>,
        intent: &Intent<Self::Call>,
        desired: Option<&DesiredSpec<Self::Spec>>,
    ) -> Result<Handle<Self::AdapterState>, Fault>;

    /// Looks everywhere for the intent's token. Returns what `send` would have for each effect found, oldest first.
    /// A call that is safe to repeat has no token: it counts as found if it is a resize whose size the provider shows.
    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<Self::AdapterState>,
        intent: &Intent<Self::Call>,
    ) -> Result<Vec<Handle<Self::AdapterState>>, Fault>;

    /// Whether someone gave the resource work beyond what it was created with. Such a twin is reported, not ended.
    async fn holds_other_work(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Self::AdapterState>,
    ) -> Result<bool, Fault>;

    /// How many steps or jobs are waiting or running, on a kind that shows them.
    async fn unfinished_work(
        &self,
        _limiter: &dyn RateLimiter,
        _handle: &Handle<Self::AdapterState>,
    ) -> Result<usize, Fault> {
        Ok(0)
    }

    /// For a resource that the provider has named, on a kind whose `ABOUT` says that it runs steps.
    fn steps(&self, _handle: Handle<Self::AdapterState>) -> Result<Box<dyn Steps + '_>, Fault> {
        Err(Fault::permanent(format!("{} runs no steps.", Self::ABOUT.title)))
    }

    /// A cheap survey of the region: it hints at what has changed, and shows what there is to adopt.
    async fn list(&self, limiter: &dyn RateLimiter) -> Result<Vec<Listed>, Fault>;

    /// The installation that a cluster's tags name. A kind whose list has no tags has to ask.
    async fn installation_of(&self, _limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault> {
        Ok(listed.installation.clone())
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<Self::AdapterState>) -> Result<Vec<Node>, Fault>;

    /// The common metrics of each of up to [`METRICS_AT_ONCE`] resources, on a kind that has them apart.
    async fn metrics(
        &self,
        _limiter: &dyn RateLimiter,
        _handles: &[Handle<Self::AdapterState>],
        _since: Timestamp,
    ) -> Result<Vec<Vec<(Timestamp, Gauge)>>, Fault> {
        Ok(Vec::new())
    }

    /// Reads the policy that a group's `billing.policy` names.
    async fn ceilings(&self, _limiter: &dyn RateLimiter, _policy: &str) -> Result<Ceilings, Fault> {
        Ok(Ceilings::new())
    }

    /// All list prices of the region, one for each instance type, on a kind whose `PRICING` says that it reads them.
    async fn prices(&self, _limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault> {
        Ok(Vec::new())
    }
}

pub const METRICS_AT_ONCE: usize = 50;

pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// One mutating call. It is stored in clear, so it holds no secret; it displays as "resize core to 5".
pub trait Call: Data + Display {
    fn repeat(&self) -> Repeat;
}

#[derive(Debug, Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    /// Whether its accounts name a project.
    pub has_projects: bool,
    /// Whether its clusters can be stopped and started, as far as their specs allow.
    pub can_stop: bool,
    /// What steps it runs, or a sentence on why it runs none.
    pub steps: Result<StepAbilities, &'static str>,
    pub pace: MetricCadence,
    /// What the adapter has been run against.
    pub evidence: &'static str,
}

/// The parts of a document and its account that bear on the spec.
#[derive(Debug, Clone, Default)]
pub struct SpecContext {
    pub name: String,
    pub region: String,
    /// The cloud identity that a live cluster runs in.
    pub identity: Option<String>,
    pub labels: Tags,
    pub protected: bool,
}

/// What the rest of Muster needs to know about a spec.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub region: String,
    pub groups: Vec<GroupSpec>,
    /// The setting that forbids terminating, if one does.
    pub termination_lock: Option<Issue>,
    /// The setting that rules out stopping, on a kind that can stop.
    pub stop_obstacle: Option<Issue>,
    /// What goes with the cluster when it ends, in a sentence or two.
    pub loss: String,
    /// The spec has steps of its own.
    pub has_steps: bool,
    /// The provider ends the cluster once it has no step left to run.
    pub ends_by_itself: bool,
    /// Its services that work outside YARN, so that the cluster can be busy while YARN is idle.
    pub unseen_services: Vec<String>,
}

/// Those of a cluster's applications that serve queries or data without YARN.
pub fn outside_yarn<'a>(applications: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    const SERVICES: [&str; 9] = ["trino", "presto", "hbase", "phoenix", "impala", "druid", "solr", "kafka", "pinot"];
    let is_service = |name: &&String| SERVICES.iter().any(|service| name.to_lowercase().starts_with(service));
    applications.into_iter().filter(is_service).cloned().collect()
}

pub struct Access<Credentials> {
    pub credentials: Credentials,
    pub region: String,
    pub project: Option<String>,
    pub endpoint: Option<String>,
    /// For a local kind.
    pub host: Option<Arc<Host>>,
}

/// Names a resource at its provider.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Handle<AdapterState> {
    pub provider_id: Option<String>,
    pub adapter_state: AdapterState,
}

impl<AdapterState> Handle<AdapterState> {
    pub fn id(&self) -> Result<&str, Fault> {
        self.provider_id.as_deref().ok_or_else(|| Fault::permanent("The provider has not named this cluster yet."))
    }
}

/// A call that was committed to the database before it was sent.
#[derive(Debug, Clone)]
pub struct Intent<Call> {
    pub call: Call,
    /// Goes along with the call, so that its effect can be recognised.
    pub token: Uuid,
    pub opened_at: Timestamp,
}

/// A call that this job has made.
#[derive(Debug, Clone)]
pub struct Sent<Call> {
    pub call: Call,
    pub age: Duration,
}

/// How long ago this job last made `call`, if it has.
pub fn age_of<C: PartialEq>(call: &C, sent: &[Sent<C>]) -> Option<Duration> {
    sent.iter().filter(|sent| sent.call == *call).map(|sent| sent.age).min()
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next<Call> {
    Done,
    /// Look again later. The text is the job's progress.
    Wait(String),
    Send(Call),
    Failed(Fault),
    /// The create has failed, and left something behind. The engine ends it with `Goal::Discard`, and then fails the
    /// cluster with this fault. On a cluster that has been ready, it is the same as `Failed`.
    Abandon(Fault),
}

/// A cluster that has not ended, in a provider's list.
#[derive(Debug, Clone, Default)]
pub struct Listed {
    pub provider_id: String,
    pub name: String,
    /// `None` where the list has no states.
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    /// The Muster installation that its tags name, where the list has tags.
    pub installation: Option<String>,
}
