//! Makes a [`Kind`] of any [`Provider`], by turning its types into JSON and back.

use std::{marker::PhantomData, sync::Arc};

use async_trait::async_trait;
use muster_core::{
    model::{AccountSettings, Ceilings, Document, Fault, Findings, ListPrice, Node, Phase, StepSpec, Tags, Timestamp},
    schema::{Shape, schema_of, shape_of},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::*;

pub(super) struct Erased<P>(PhantomData<fn() -> P>);

impl<P> Erased<P> {
    pub const KIND: Self = Self(PhantomData);
}

#[async_trait]
impl<P: Provider> Kind for Erased<P> {
    fn about(&self) -> About {
        P::ABOUT
    }

    fn pricing(&self) -> Pricing {
        P::PRICING
    }

    fn is_local(&self) -> bool {
        P::IS_LOCAL
    }

    fn permissions(&self) -> Value {
        P::permissions()
    }

    fn document_shape(&self) -> &'static Shape {
        shape_of::<Document<P::Spec>>()
    }

    fn document_schema(&self) -> Value {
        let mut schema = schema_of::<Document<P::Spec>>();
        schema["title"] = format!("{} cluster", P::ABOUT.title).into();
        schema["properties"]["kind"]["const"] = P::ABOUT.name.into();
        schema
    }

    fn account_shape(&self) -> &'static Shape {
        shape_of::<AccountSettings<P::Credentials>>()
    }

    fn credentials_schema(&self) -> Value {
        schema_of::<P::Credentials>()
    }

    fn check_account(&self, account: &AccountSettings) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check_account(&typed(&json!(account))?, &mut findings);
        Ok(findings)
    }

    fn resolve(&self, spec: &Value, context: &SpecContext) -> Result<Value, Fault> {
        let mut spec = typed(spec)?;
        P::resolve(&mut spec, context);
        Ok(json!(spec))
    }

    fn check(&self, resolved: &Value, context: &SpecContext) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check(&typed(resolved)?, context, &mut findings);
        Ok(findings)
    }

    fn check_change(&self, from: &Value, to: &Value) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check_change(&typed(from)?, &typed(to)?, &mut findings);
        Ok(findings)
    }

    fn check_relabel(&self, resolved: &Value) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check_relabel(&typed(resolved)?, &mut findings);
        Ok(findings)
    }

    fn check_step(&self, resolved: &Value, step: &StepSpec) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check_step(&typed(resolved)?, step, &mut findings);
        Ok(findings)
    }

    fn outline(&self, resolved: &Value) -> Result<Outline, Fault> {
        Ok(P::outline(&typed(resolved)?))
    }

    fn means_the_same(&self, field: &str, declared: &str, found: &str) -> bool {
        P::means_the_same(field, declared, found)
    }

    fn check_replacement(&self, old: &Value, handle: &Handle<Value>, new: &Value) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check_replacement(&typed(old)?, &typed_handle(handle)?.adapter_state, &typed(new)?, &mut findings);
        Ok(findings)
    }

    fn has_separate_policies(&self) -> bool {
        P::HAS_SEPARATE_POLICIES
    }

    fn coexistence_conflict(&self, old: &Value, new: &Value) -> Result<Option<String>, Fault> {
        Ok(P::coexistence_conflict(&typed(old)?, &typed(new)?))
    }

    fn replication(
        &self,
        made_from: &Value,
        handle: &Handle<Value>,
        group: &str,
    ) -> Result<Option<Replication>, Fault> {
        Ok(P::replication(&typed(made_from)?, &typed_handle(handle)?.adapter_state, group))
    }

    fn create(&self, desired: &DesiredSpec<Value>) -> Result<PlannedCall, Fault> {
        Ok(order(P::create(&typed_desired(desired)?)))
    }

    async fn connect(&self, access: Access<Value>) -> Result<Arc<dyn Connection>, Fault> {
        let Access { credentials, region, project, endpoint, host } = access;
        Ok(Arc::new(P::connect(Access { credentials: typed(&credentials)?, region, project, endpoint, host }).await?))
    }
}

#[async_trait]
impl<P: Provider> Connection for P {
    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault> {
        Provider::identify(self, limiter).await
    }

    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        desired: Option<&DesiredSpec<Value>>,
    ) -> Result<Observation, Fault> {
        let (mut handle, desired) = (typed_handle(handle)?, desired.and_then(|desired| typed_desired(desired).ok()));
        let mut live =
            Provider::observe(self, limiter, &mut handle, desired.as_ref().map(|desired| &desired.spec)).await?;
        if let Some(desired) = &desired {
            self.observe_details(limiter, &handle.adapter_state, &desired.spec, &mut live).await?;
        }
        Ok(observation::<P>(&live, &handle, desired.as_ref()))
    }

    async fn inspect(&self, limiter: &dyn RateLimiter, provider_id: &str) -> Result<Box<dyn Inspection>, Fault> {
        let (handle, live) = Provider::inspect(self, limiter, provider_id).await?;
        Ok(Box::new(Inspected::<P>(handle, live)))
    }

    async fn look(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        goal: &Goal<Value>,
        sent: &[Sent<Value>],
    ) -> Result<(Observation, Next<PlannedCall>), Fault> {
        let (mut handle, goal) = (typed_handle(handle)?, typed_goal(goal)?);
        let sent = sent.iter().map(|sent| Ok(Sent { call: typed(&sent.call)?, age: sent.age }));
        let sent = sent.collect::<Result<Vec<_>, Fault>>()?;
        let desired = goal.change().map(|change| &change.now);

        let mut live = Provider::observe(self, limiter, &mut handle, desired.map(|desired| &desired.spec)).await?;
        let next = match P::view(&live, &handle.adapter_state, None).phase {
            Phase::Ended(_) => Next::Done,
            Phase::Ending => P::overdue_end(&goal, &sent).map_or(Next::Wait("Shutting down".into()), Next::Failed),
            _ => match P::next(&goal, &live, &handle.adapter_state, &sent) {
                Next::Done => Next::Done,
                Next::Wait(progress) => Next::Wait(progress),
                Next::Send(call) => Next::Send(order(call)),
                Next::Failed(fault) => Next::Failed(fault),
                Next::Abandon(fault) => Next::Abandon(fault),
            },
        };
        if let (Next::Done, Goal::Converge(change)) = (&next, &goal) {
            self.observe_details(limiter, &handle.adapter_state, &change.now.spec, &mut live).await?;
        }
        Ok((observation::<P>(&live, &handle, desired), next))
    }

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
        desired: Option<&DesiredSpec<Value>>,
    ) -> Result<Handle<Value>, Fault> {
        let desired = desired.and_then(|desired| typed_desired(desired).ok());
        Provider::send(self, limiter, typed_handle(handle)?, &typed_intent(intent)?, desired.as_ref())
            .await
            .map(erased_handle)
    }

    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
    ) -> Result<Vec<Handle<Value>>, Fault> {
        let found = Provider::find(self, limiter, typed_handle(handle)?, &typed_intent(intent)?).await?;
        Ok(found.into_iter().map(erased_handle).collect())
    }

    async fn holds_other_work(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<bool, Fault> {
        Provider::holds_other_work(self, limiter, &typed_handle(handle)?).await
    }

    async fn unfinished_work(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<usize, Fault> {
        Provider::unfinished_work(self, limiter, &typed_handle(handle)?).await
    }

    fn steps(&self, handle: &Handle<Value>) -> Result<Box<dyn Steps + '_>, Fault> {
        Provider::steps(self, typed_handle(handle)?)
    }

    async fn list(&self, limiter: &dyn RateLimiter) -> Result<Vec<Listed>, Fault> {
        Provider::list(self, limiter).await
    }

    async fn installation_of(&self, limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault> {
        Provider::installation_of(self, limiter, listed).await
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<Value>) -> Result<Vec<Node>, Fault> {
        Provider::nodes(self, limiter, &typed_handle(handle)?).await
    }

    async fn metrics(
        &self,
        limiter: &dyn RateLimiter,
        handles: &[Handle<Value>],
        since: Timestamp,
    ) -> Result<Vec<Vec<(Timestamp, Gauge)>>, Fault> {
        Provider::metrics(self, limiter, &handles.iter().map(typed_handle).collect::<Result<Vec<_>, _>>()?, since).await
    }

    async fn ceilings(&self, limiter: &dyn RateLimiter, policy: &str) -> Result<Ceilings, Fault> {
        Provider::ceilings(self, limiter, policy).await
    }

    async fn prices(&self, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault> {
        Provider::prices(self, limiter).await
    }
}

fn observation<P: Provider>(
    live: &P::Live,
    handle: &Handle<P::AdapterState>,
    desired: Option<&DesiredSpec<P::Spec>>,
) -> Observation {
    let observed = P::view(live, &handle.adapter_state, desired.map(|desired| &desired.spec));
    let actual_spec =
        (desired.is_some() && observed.phase == Phase::Ready).then(|| P::read(live, &handle.adapter_state, desired));
    let gauges = if observed.phase == Phase::Ready { P::gauges(live) } else { Vec::new() };
    let handle = Handle { provider_id: handle.provider_id.clone(), adapter_state: json!(handle.adapter_state) };
    Observation { handle, observed, actual_spec, gauges }
}

fn order(call: impl Call) -> PlannedCall {
    PlannedCall { repeat: call.repeat(), summary: call.to_string(), call: json!(call) }
}

/// Serde's own message may quote the value, which may be a secret, so only the type is named.
fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    T::deserialize(value)
        .map_err(|_| Fault::permanent(format!("Stored data is not a valid {}.", std::any::type_name::<T>())))
}

fn typed_desired<Spec: DeserializeOwned>(desired: &DesiredSpec<Value>) -> Result<DesiredSpec<Spec>, Fault> {
    Ok(DesiredSpec { spec: typed(&desired.spec)?, tags: desired.tags.clone() })
}

fn typed_goal<Spec: DeserializeOwned>(goal: &Goal<Value>) -> Result<Goal<Spec>, Fault> {
    let typed_change = |change: &DesiredChange<Value>| {
        let earlier = change.earlier.iter().map(typed_desired).collect::<Result<_, Fault>>()?;
        Ok(DesiredChange {
            now: typed_desired(&change.now)?,
            earlier,
            resize: change.resize.clone(),
            is_new: change.is_new,
        })
    };
    match goal {
        Goal::Converge(change) => typed_change(change).map(Goal::Converge),
        Goal::End(change) => Ok(Goal::End(change.as_ref().and_then(|change| typed_change(change).ok()))),
        Goal::Discard(change) => Ok(Goal::Discard(change.as_ref().and_then(|change| typed_change(change).ok()))),
        Goal::Power { on, change } => Ok(Goal::Power { on: *on, change: typed_change(change)? }),
    }
}

fn typed_intent<C: DeserializeOwned>(intent: &Intent<Value>) -> Result<Intent<C>, Fault> {
    Ok(Intent { call: typed(&intent.call)?, token: intent.token, opened_at: intent.opened_at })
}

fn typed_handle<AdapterState: DeserializeOwned + Default>(
    handle: &Handle<Value>,
) -> Result<Handle<AdapterState>, Fault> {
    let adapter_state = typed::<Option<AdapterState>>(&handle.adapter_state)?.unwrap_or_default();
    Ok(Handle { provider_id: handle.provider_id.clone(), adapter_state })
}

fn erased_handle(handle: Handle<impl Serialize>) -> Handle<Value> {
    Handle { provider_id: handle.provider_id, adapter_state: json!(handle.adapter_state) }
}

struct Inspected<P: Provider>(Handle<P::AdapterState>, P::Live);

impl<P: Provider> Inspection for Inspected<P> {
    fn is_over(&self) -> bool {
        P::view(&self.1, &self.0.adapter_state, None).phase.is_over()
    }

    fn read(&self, declared: Option<&DesiredSpec<Value>>) -> Result<ActualSpec, Fault> {
        Ok(P::read(&self.1, &self.0.adapter_state, declared.map(typed_desired).transpose()?.as_ref()))
    }

    fn adopt(self: Box<Self>, resolved: &Value) -> Result<Observation, Fault> {
        let (Self(mut handle, live), desired) = (*self, DesiredSpec { spec: typed(resolved)?, tags: Tags::new() });
        P::adopt(&desired.spec, &live, &mut handle.adapter_state);
        Ok(observation::<P>(&live, &handle, Some(&desired)))
    }
}
