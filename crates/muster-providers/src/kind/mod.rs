//! A kind as the rest of Muster sees it: an adapter whose types are erased to JSON, so that all kinds fit in one
//! registry and one set of tables.

mod connection;
mod json;
mod registration;
mod savings;

use std::sync::Arc;

use async_trait::async_trait;
use muster_core::{
    model::{
        AccountSettings, Ceilings, Fault, Interface, Issues, ListPrice, MetricCadence, Node, Observed, Repeat,
        StepSpec, Timestamp,
    },
    schema::Shape,
};
use serde_json::Value;

pub use self::{registration::Registration, savings::SavingRules};
use crate::{
    Access, ActualSpec, CatalogRules, DesiredSpec, DifferingDefault, Gauge, Goal, Handle, Intent, ListPage, ListQuery,
    Listed, Next, Outline, Profile, RateLimiter, ReceivedFile, Replication, Sent, SpecContext, StepAbilities, Steps,
    Survey, adapter::Samples,
};

/// What is known about a kind without calling anyone.
#[async_trait]
pub trait Kind: Send + Sync {
    fn about(&self) -> About;
    fn pricing(&self) -> Pricing;
    fn catalog_rules(&self) -> CatalogRules;
    fn saving_rules(&self) -> Option<SavingRules>;
    fn is_local(&self) -> bool;
    fn permissions(&self, read_only: bool) -> Value;
    fn document_shape(&self) -> &'static Shape;
    fn document_schema(&self) -> Value;
    fn account_shape(&self) -> &'static Shape;
    fn credentials_schema(&self) -> Value;
    fn check_account(&self, account: &AccountSettings) -> Result<Issues, Fault>;
    fn resolve(&self, spec: &Value, context: &SpecContext) -> Result<Value, Fault>;
    fn check(&self, resolved: &Value, context: &SpecContext) -> Result<Issues, Fault>;
    fn check_change(&self, from: &Value, to: &Value) -> Result<Issues, Fault>;
    fn check_relabel(&self, resolved: &Value) -> Result<Issues, Fault>;
    fn check_step(&self, resolved: &Value, step: &StepSpec) -> Result<Issues, Fault>;
    fn outline(&self, resolved: &Value) -> Result<Outline, Fault>;
    fn means_the_same(&self, field: &str, declared: &str, found: &str) -> bool;
    fn differing_default(&self, spec: &Value) -> Option<DifferingDefault>;
    fn check_replacement(&self, old: &Value, handle: &Handle<Value>, new: &Value) -> Result<Issues, Fault>;
    fn has_separate_policies(&self) -> bool;
    fn coexistence_conflict(&self, old: &Value, new: &Value) -> Result<Option<String>, Fault>;
    fn replication(&self, made_from: &Value, handle: &Handle<Value>, group: &str)
    -> Result<Option<Replication>, Fault>;
    fn create(&self, desired: &DesiredSpec<Value>) -> Result<PlannedCall, Fault>;
    fn tag_adopted(&self, desired: &DesiredSpec<Value>) -> Result<Option<PlannedCall>, Fault>;
    async fn connect(&self, access: Access<Value>) -> Result<Arc<dyn Connection>, Fault>;
}

/// One account in one region. A handle whose adapter state is `null` stands for a resource that does not exist yet.
#[async_trait]
pub trait Connection: Send + Sync {
    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault>;

    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        desired: Option<&DesiredSpec<Value>>,
    ) -> Result<Observation, Fault>;

    async fn inspect(&self, limiter: &dyn RateLimiter, provider_id: &str) -> Result<Box<dyn Inspection>, Fault>;

    async fn inspect_listed(
        &self,
        limiter: &dyn RateLimiter,
        listed: &Listed,
        with_past: bool,
    ) -> Result<Box<dyn Inspection>, Fault>;

    /// Observes, and decides what to do next.
    async fn look(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        goal: &Goal<Value>,
        sent: &[Sent<Value>],
    ) -> Result<(Observation, Next<PlannedCall>), Fault>;

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
        desired: Option<&DesiredSpec<Value>>,
    ) -> Result<Handle<Value>, Fault>;

    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
    ) -> Result<Vec<Handle<Value>>, Fault>;

    async fn holds_other_work(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<bool, Fault>;
    async fn unfinished_work(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<usize, Fault>;
    fn steps(&self, handle: &Handle<Value>) -> Result<Box<dyn Steps + '_>, Fault>;
    async fn stage(&self, limiter: &dyn RateLimiter, uri: &str, file: &ReceivedFile<'_>) -> Result<(), Fault>;
    async fn list(&self, limiter: &dyn RateLimiter, query: &ListQuery) -> Result<ListPage, Fault>;
    async fn installation_of(&self, limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault>;
    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<Vec<Node>, Fault>;
    async fn address_of(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        interface: &Interface,
    ) -> Result<Option<String>, Fault>;
    async fn presign(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        interface: &Interface,
        application: Option<&str>,
    ) -> Result<Option<String>, Fault>;
    async fn node_replies(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<Vec<Value>, Fault>;
    async fn metrics(
        &self,
        limiter: &dyn RateLimiter,
        handles: &[Handle<Value>],
        since: Timestamp,
    ) -> Result<Vec<Samples>, Fault>;
    async fn ceilings(&self, limiter: &dyn RateLimiter, policy: &str) -> Result<Ceilings, Fault>;
    async fn prices(&self, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault>;
    async fn survey(&self, limiter: &dyn RateLimiter) -> Survey;
}

pub struct Observation {
    pub handle: Handle<Value>,
    pub observed: Observed,
    /// Only of a cluster that is ready, and whose document is at hand.
    pub actual_spec: Option<ActualSpec>,
    /// Only of a cluster that is ready.
    pub gauges: Vec<Gauge>,
    pub profile: Profile,
}

impl Observation {
    /// Of a cluster about which nothing more is known.
    pub fn bare(handle: Handle<Value>, observed: Observed) -> Self {
        Self { handle, observed, actual_spec: None, gauges: Vec::new(), profile: Profile::default() }
    }
}

/// All that a provider has told about a cluster that is to be adopted or watched.
pub trait Inspection: Send {
    fn provider_id(&self) -> Result<&str, Fault>;
    fn is_over(&self) -> bool;
    fn read(&self, declared: Option<&DesiredSpec<Value>>) -> Result<ActualSpec, Fault>;
    fn profile(&self) -> Profile;
    /// Without a spec, all groups are described as the provider has them.
    fn adopt(self: Box<Self>, resolved: Option<&Value>) -> Result<Observation, Fault>;
}

/// A call, with what the job engine has to know about it.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedCall {
    pub call: Value,
    pub repeat: Repeat,
    pub summary: String,
}

/// A kind's description, and the capabilities that were registered for it.
#[derive(Debug, Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    /// Whether the kind's accounts name a project.
    pub has_projects: bool,
    /// Whether the kind's clusters can be stopped and started, as far as their specs allow.
    pub can_stop: bool,
    /// Whether the provider lists the clusters that have ended.
    pub lists_ended: bool,
    /// The steps that the kind runs, or a sentence on why it runs none.
    pub steps: Result<StepAbilities, &'static str>,
    pub cadence: MetricCadence,
    /// What the adapter has been run against.
    pub evidence: &'static str,
}

/// Where a kind's prices come from, besides an upload.
#[derive(Debug, Clone, Copy)]
pub struct Pricing {
    /// The kind whose accounts read the list prices: this kind, or the kind whose machines this one runs on.
    pub read_by: Option<&'static str>,
    /// The service's fee in US dollars an hour, if the provider charges by the vCPU.
    pub fee_per_vcpu: Option<f64>,
    /// A sentence on what this kind's estimates leave out, beyond what all estimates do.
    pub caveat: Option<&'static str>,
}
