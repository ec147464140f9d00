//! Builds a [`Kind`] from an adapter.
//!
//! Each `with_…` method requires its capability's trait, and records both the claim and the code behind it. A kind
//! therefore cannot claim a capability that its adapter does not implement.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::BoxFuture;
use muster_core::{
    model::{
        AccountSettings, Ceilings, Document, Fault, Issue, Issues, ListPrice, MetricCadence, MetricSource, StepSpec,
        Timestamp,
    },
    schema::{Shape, schema_of, shape_of},
};
use serde_json::{Value, json};

use super::{
    About, Connection, Kind, PlannedCall, Pricing, SavingRules,
    connection::Connected,
    json::{planned, typed, typed_desired, typed_handle},
};
use crate::{
    Access, CatalogRules, DesiredSpec, DifferingDefault, Gauge, Handle, Next, Outline, RateLimiter, ReceivedFile,
    Releases, Replication, Sent, SpecContext, StepAbilities, Steps, Survey,
    adapter::{
        Adapter, Description, Discovery, Lifecycle, MetricsApart, MetricsWithCluster, ReadsCatalog, ReadsPrices,
        RunsSteps, Samples, SeparatePolicies, SpecRules, StopsAndStarts, SuggestsSavings,
    },
};

type Reply<'a, T> = BoxFuture<'a, Result<T, Fault>>;
type HandleOf<A> = Handle<<A as Adapter>::AdapterState>;
type CallOf<A> = <A as Adapter>::Call;
type OpenSteps<A> = for<'a> fn(&'a A, HandleOf<A>) -> Result<Box<dyn Steps + 'a>, Fault>;
type Stage<A> = for<'a> fn(&'a A, &'a dyn RateLimiter, &'a str, &'a ReceivedFile<'a>) -> Reply<'a, ()>;
type ReadMetrics<A> = for<'a> fn(&'a A, &'a dyn RateLimiter, &'a [HandleOf<A>], Timestamp) -> Reply<'a, Vec<Samples>>;
type ReadPrices<A> = for<'a> fn(&'a A, &'a dyn RateLimiter) -> Reply<'a, Vec<ListPrice>>;
type ReadCeilings<A> = for<'a> fn(&'a A, &'a dyn RateLimiter, &'a str) -> Reply<'a, Ceilings>;
type TakeSurvey<A> = for<'a> fn(&'a A, &'a dyn RateLimiter) -> BoxFuture<'a, Survey>;
type DecidePower<A> = fn(bool, &<A as Adapter>::Live, &[Sent<CallOf<A>>]) -> Next<CallOf<A>>;

/// An adapter's capabilities. They are kept as function pointers, because generic code cannot ask whether a type
/// implements a trait.
pub struct Registration<A: Adapter> {
    /// Or a sentence on why the kind runs no steps.
    pub(super) steps: Result<StepSupport<A>, &'static str>,
    pub(super) metrics: MetricSupport<A>,
    pub(super) prices: Option<ReadPrices<A>>,
    pub(super) ceilings: Option<ReadCeilings<A>>,
    pub(super) power: Option<PowerSupport<A>>,
    pub(super) survey: Option<TakeSurvey<A>>,
    catalog_rules: CatalogRules,
    saving_rules: Option<SavingRules>,
    pricing: Pricing,
    is_local: bool,
}

pub(super) struct StepSupport<A: Adapter> {
    abilities: StepAbilities,
    check: fn(&A::Spec, &StepSpec, &mut Issues),
    pub open: OpenSteps<A>,
    pub stage: Stage<A>,
}

pub(super) enum MetricSupport<A: Adapter> {
    None,
    WithCluster(fn(&A::Live) -> Vec<Gauge>),
    Apart { interval: Duration, read: ReadMetrics<A> },
}

pub(super) struct PowerSupport<A: Adapter> {
    obstacle: fn(&A::Spec) -> Option<Issue>,
    pub decide: DecidePower<A>,
}

// A derive would require `A: Copy`, although these types hold no `A`.
macro_rules! copy_for_any_adapter {
    ($($name:ident),+) => {$(
        impl<A: Adapter> Copy for $name<A> {}
        impl<A: Adapter> Clone for $name<A> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )+};
}
copy_for_any_adapter!(Registration, StepSupport, MetricSupport, PowerSupport);

impl<A: Adapter> Registration<A> {
    /// A kind with no optional capability.
    pub const fn new() -> Self {
        Self {
            steps: Err("This kind runs no steps."),
            metrics: MetricSupport::None,
            prices: None,
            ceilings: None,
            power: None,
            survey: None,
            catalog_rules: CatalogRules::NONE,
            saving_rules: None,
            pricing: Pricing { read_by: None, fee_per_vcpu: None, caveat: None },
            is_local: false,
        }
    }

    pub const fn with_steps(self) -> Self
    where
        A: RunsSteps,
    {
        let stage: Stage<A> = |adapter, limiter, uri, file| adapter.stage(limiter, uri, file);
        Self {
            steps: Ok(StepSupport { abilities: A::STEP_ABILITIES, check: A::check_step, open: A::steps, stage }),
            ..self
        }
    }

    /// `why` is shown to users who try to submit a step.
    pub const fn without_steps(self, why: &'static str) -> Self {
        Self { steps: Err(why), ..self }
    }

    pub const fn with_metrics_in_cluster(self) -> Self
    where
        A: MetricsWithCluster,
    {
        Self { metrics: MetricSupport::WithCluster(A::gauges), ..self }
    }

    pub const fn with_metrics_apart(self) -> Self
    where
        A: MetricsApart,
    {
        let read: ReadMetrics<A> = |adapter, limiter, handles, since| adapter.metrics(limiter, handles, since);
        Self { metrics: MetricSupport::Apart { interval: A::SAMPLE_INTERVAL, read }, ..self }
    }

    pub const fn with_prices(self) -> Self
    where
        A: ReadsPrices,
    {
        let read: ReadPrices<A> = |adapter, limiter| adapter.prices(limiter);
        let pricing = Pricing { read_by: Some(A::DESCRIPTION.name), fee_per_vcpu: A::FEE_PER_VCPU, caveat: A::CAVEAT };
        Self { prices: Some(read), pricing, ..self }
    }

    /// For a kind that runs on the machines of `Other`, whose accounts read the prices.
    pub const fn with_prices_of<Other: ReadsPrices>(self, caveat: &'static str) -> Self {
        let pricing =
            Pricing { read_by: Some(Other::DESCRIPTION.name), fee_per_vcpu: Other::FEE_PER_VCPU, caveat: Some(caveat) };
        Self { prices: None, pricing, ..self }
    }

    pub const fn with_catalog(self) -> Self
    where
        A: ReadsCatalog,
    {
        let survey: TakeSurvey<A> = |adapter, limiter| adapter.survey(limiter);
        let catalog_rules = CatalogRules { fields: A::CATALOG_FIELDS, listed_as: A::listed_as, ..self.catalog_rules };
        Self { survey: Some(survey), catalog_rules, ..self }
    }

    pub const fn with_releases(self, releases: &'static Releases) -> Self {
        Self { catalog_rules: CatalogRules { releases: Some(releases), ..self.catalog_rules }, ..self }
    }

    pub const fn with_savings(self) -> Self
    where
        A: SuggestsSavings,
    {
        Self { saving_rules: Some(SavingRules::of::<A>()), ..self }
    }

    pub const fn with_separate_policies(self) -> Self
    where
        A: SeparatePolicies,
    {
        let read: ReadCeilings<A> = |adapter, limiter, policy| adapter.ceilings(limiter, policy);
        Self { ceilings: Some(read), ..self }
    }

    pub const fn with_stop_and_start(self) -> Self
    where
        A: StopsAndStarts,
    {
        Self { power: Some(PowerSupport { obstacle: A::stop_obstacle, decide: A::power }), ..self }
    }

    /// The kind's clusters are processes on a [`Host`](crate::Host) of Muster's own, and each account names one host.
    pub const fn on_own_host(self) -> Self {
        Self { is_local: true, ..self }
    }
}

#[async_trait]
impl<A: SpecRules + Lifecycle + Discovery> Kind for Registration<A> {
    fn about(&self) -> About {
        let Description { name, title, summary, has_projects, node_start, metrics_fresh_for, evidence } =
            A::DESCRIPTION;
        let source = match self.metrics {
            MetricSupport::None => MetricSource::None,
            MetricSupport::WithCluster(_) => MetricSource::WithCluster,
            MetricSupport::Apart { interval, .. } => MetricSource::Apart(interval),
        };
        About {
            name,
            title,
            summary,
            has_projects,
            can_stop: self.power.is_some(),
            lists_ended: A::LISTS_ENDED,
            steps: self.steps.map(|steps| steps.abilities),
            cadence: MetricCadence { node_start, fresh_for: metrics_fresh_for, source },
            evidence,
        }
    }

    fn pricing(&self) -> Pricing {
        self.pricing
    }

    fn catalog_rules(&self) -> CatalogRules {
        self.catalog_rules
    }

    fn saving_rules(&self) -> Option<SavingRules> {
        self.saving_rules
    }

    fn is_local(&self) -> bool {
        self.is_local
    }

    fn permissions(&self, read_only: bool) -> Value {
        A::permissions(read_only)
    }

    fn document_shape(&self) -> &'static Shape {
        shape_of::<Document<A::Spec>>()
    }

    fn document_schema(&self) -> Value {
        let mut schema = schema_of::<Document<A::Spec>>();
        schema["title"] = format!("{} cluster", A::DESCRIPTION.title).into();
        schema["properties"]["kind"]["const"] = A::DESCRIPTION.name.into();
        schema
    }

    fn account_shape(&self) -> &'static Shape {
        shape_of::<AccountSettings<A::Credentials>>()
    }

    fn credentials_schema(&self) -> Value {
        schema_of::<A::Credentials>()
    }

    fn check_account(&self, account: &AccountSettings) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        A::check_account(&typed(&json!(account))?, &mut issues);
        Ok(issues)
    }

    fn resolve(&self, spec: &Value, context: &SpecContext) -> Result<Value, Fault> {
        let mut spec = typed(spec)?;
        A::resolve(&mut spec, context);
        Ok(json!(spec))
    }

    fn check(&self, resolved: &Value, context: &SpecContext) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        A::check(&typed(resolved)?, context, &mut issues);
        Ok(issues)
    }

    fn check_change(&self, from: &Value, to: &Value) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        A::check_change(&typed(from)?, &typed(to)?, &mut issues);
        Ok(issues)
    }

    fn check_relabel(&self, resolved: &Value) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        A::check_relabel(&typed(resolved)?, &mut issues);
        Ok(issues)
    }

    fn check_step(&self, resolved: &Value, step: &StepSpec) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        if let Ok(steps) = self.steps {
            (steps.check)(&typed(resolved)?, step, &mut issues);
        }
        Ok(issues)
    }

    fn outline(&self, resolved: &Value) -> Result<Outline, Fault> {
        let spec = typed(resolved)?;
        let stop_obstacle = self.power.and_then(|power| (power.obstacle)(&spec));
        Ok(Outline { stop_obstacle, ..A::outline(&spec) })
    }

    fn means_the_same(&self, field: &str, declared: &str, found: &str) -> bool {
        A::means_the_same(field, declared, found)
    }

    fn differing_default(&self, spec: &Value) -> Option<DifferingDefault> {
        A::differing_default(spec)
    }

    fn check_replacement(&self, old: &Value, handle: &Handle<Value>, new: &Value) -> Result<Issues, Fault> {
        let mut issues = Issues::default();
        A::check_replacement(&typed(old)?, &typed_handle(handle)?.adapter_state, &typed(new)?, &mut issues);
        Ok(issues)
    }

    fn has_separate_policies(&self) -> bool {
        self.ceilings.is_some()
    }

    fn coexistence_conflict(&self, old: &Value, new: &Value) -> Result<Option<String>, Fault> {
        Ok(A::coexistence_conflict(&typed(old)?, &typed(new)?))
    }

    fn replication(
        &self,
        made_from: &Value,
        handle: &Handle<Value>,
        group: &str,
    ) -> Result<Option<Replication>, Fault> {
        Ok(A::replication(&typed(made_from)?, &typed_handle(handle)?.adapter_state, group))
    }

    fn create(&self, desired: &DesiredSpec<Value>) -> Result<PlannedCall, Fault> {
        Ok(planned(A::create(&typed_desired(desired)?)))
    }

    fn tag_adopted(&self, desired: &DesiredSpec<Value>) -> Result<Option<PlannedCall>, Fault> {
        Ok(A::tag_adopted(&typed_desired(desired)?).map(planned))
    }

    async fn connect(&self, access: Access<Value>) -> Result<Arc<dyn Connection>, Fault> {
        let Access { credentials, region, project, endpoint, host } = access;
        let adapter = A::connect(Access { credentials: typed(&credentials)?, region, project, endpoint, host }).await?;
        Ok(Arc::new(Connected { adapter, kind: *self }))
    }
}
