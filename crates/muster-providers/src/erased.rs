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

    fn resolve(&self, spec: &Value, around: &Surroundings) -> Result<Value, Fault> {
        let mut spec = typed(spec)?;
        P::resolve(&mut spec, around);
        Ok(json!(spec))
    }

    fn check(&self, resolved: &Value, around: &Surroundings) -> Result<Findings, Fault> {
        let mut findings = Findings::default();
        P::check(&typed(resolved)?, around, &mut findings);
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
        P::check_replacement(&typed(old)?, &typed_handle(handle)?.memo, &typed(new)?, &mut findings);
        Ok(findings)
    }

    fn has_separate_policies(&self) -> bool {
        P::HAS_SEPARATE_POLICIES
    }

    fn rivalry(&self, old: &Value, new: &Value) -> Result<Option<String>, Fault> {
        Ok(P::rivalry(&typed(old)?, &typed(new)?))
    }

    fn replication(
        &self,
        made_from: &Value,
        handle: &Handle<Value>,
        group: &str,
    ) -> Result<Option<Replication>, Fault> {
        Ok(P::replication(&typed(made_from)?, &typed_handle(handle)?.memo, group))
    }

    fn create(&self, wish: &Wish<Value>) -> Result<Order, Fault> {
        Ok(order(P::create(&typed_wish(wish)?)))
    }

    async fn connect(&self, access: Access<Value>) -> Result<Arc<dyn Connection>, Fault> {
        let Access { credentials, region, project, endpoint, host } = access;
        Ok(Arc::new(P::connect(Access { credentials: typed(&credentials)?, region, project, endpoint, host }).await?))
    }
}

#[async_trait]
impl<P: Provider> Connection for P {
    async fn identify(&self, gate: &dyn Gate) -> Result<String, Fault> {
        Provider::identify(self, gate).await
    }

    async fn observe(
        &self,
        gate: &dyn Gate,
        handle: &Handle<Value>,
        wish: Option<&Wish<Value>>,
    ) -> Result<Sight, Fault> {
        let (mut handle, wish) = (typed_handle(handle)?, wish.and_then(|wish| typed_wish(wish).ok()));
        let mut live = Provider::observe(self, gate, &mut handle, wish.as_ref().map(|wish| &wish.spec)).await?;
        if let Some(wish) = &wish {
            self.look_closer(gate, &handle.memo, &wish.spec, &mut live).await?;
        }
        Ok(sight::<P>(&live, &handle, wish.as_ref()))
    }

    async fn inspect(&self, gate: &dyn Gate, provider_id: &str) -> Result<Box<dyn Inspection>, Fault> {
        let (handle, live) = Provider::inspect(self, gate, provider_id).await?;
        Ok(Box::new(Inspected::<P>(handle, live)))
    }

    async fn look(
        &self,
        gate: &dyn Gate,
        handle: &Handle<Value>,
        goal: &Goal<Value>,
        sent: &[Sent<Value>],
    ) -> Result<(Sight, Next<Order>), Fault> {
        let (mut handle, goal) = (typed_handle(handle)?, typed_goal(goal)?);
        let sent = sent.iter().map(|sent| Ok(Sent { call: typed(&sent.call)?, age: sent.age }));
        let sent = sent.collect::<Result<Vec<_>, Fault>>()?;
        let wish = goal.want().map(|want| &want.now);

        let mut live = Provider::observe(self, gate, &mut handle, wish.map(|wish| &wish.spec)).await?;
        let next = match P::view(&live, &handle.memo, None).phase {
            Phase::Ended(_) => Next::Done,
            Phase::Ending => P::overdue_end(&goal, &sent).map_or(Next::Wait("Shutting down".into()), Next::Failed),
            _ => match P::next(&goal, &live, &handle.memo, &sent) {
                Next::Done => Next::Done,
                Next::Wait(progress) => Next::Wait(progress),
                Next::Send(call) => Next::Send(order(call)),
                Next::Failed(fault) => Next::Failed(fault),
                Next::Abandon(fault) => Next::Abandon(fault),
            },
        };
        if let (Next::Done, Goal::Run(want)) = (&next, &goal) {
            self.look_closer(gate, &handle.memo, &want.now.spec, &mut live).await?;
        }
        Ok((sight::<P>(&live, &handle, wish), next))
    }

    async fn send(
        &self,
        gate: &dyn Gate,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
        wish: Option<&Wish<Value>>,
    ) -> Result<Handle<Value>, Fault> {
        let wish = wish.and_then(|wish| typed_wish(wish).ok());
        Provider::send(self, gate, typed_handle(handle)?, &typed_intent(intent)?, wish.as_ref())
            .await
            .map(erased_handle)
    }

    async fn find(
        &self,
        gate: &dyn Gate,
        handle: &Handle<Value>,
        intent: &Intent<Value>,
    ) -> Result<Vec<Handle<Value>>, Fault> {
        let found = Provider::find(self, gate, typed_handle(handle)?, &typed_intent(intent)?).await?;
        Ok(found.into_iter().map(erased_handle).collect())
    }

    async fn holds_other_work(&self, gate: &dyn Gate, handle: &Handle<Value>) -> Result<bool, Fault> {
        Provider::holds_other_work(self, gate, &typed_handle(handle)?).await
    }

    async fn unfinished_work(&self, gate: &dyn Gate, handle: &Handle<Value>) -> Result<usize, Fault> {
        Provider::unfinished_work(self, gate, &typed_handle(handle)?).await
    }

    fn steps(&self, handle: &Handle<Value>) -> Result<Box<dyn Steps + '_>, Fault> {
        Provider::steps(self, typed_handle(handle)?)
    }

    async fn list(&self, gate: &dyn Gate) -> Result<Vec<Listed>, Fault> {
        Provider::list(self, gate).await
    }

    async fn installation_of(&self, gate: &dyn Gate, listed: &Listed) -> Result<Option<String>, Fault> {
        Provider::installation_of(self, gate, listed).await
    }

    async fn nodes(&self, gate: &dyn Gate, handle: &Handle<Value>) -> Result<Vec<Node>, Fault> {
        Provider::nodes(self, gate, &typed_handle(handle)?).await
    }

    async fn metrics(
        &self,
        gate: &dyn Gate,
        handles: &[Handle<Value>],
        since: Timestamp,
    ) -> Result<Vec<Vec<(Timestamp, Gauge)>>, Fault> {
        Provider::metrics(self, gate, &handles.iter().map(typed_handle).collect::<Result<Vec<_>, _>>()?, since).await
    }

    async fn ceilings(&self, gate: &dyn Gate, policy: &str) -> Result<Ceilings, Fault> {
        Provider::ceilings(self, gate, policy).await
    }

    async fn prices(&self, gate: &dyn Gate) -> Result<Vec<ListPrice>, Fault> {
        Provider::prices(self, gate).await
    }
}

fn sight<P: Provider>(live: &P::Live, handle: &Handle<P::Memo>, wish: Option<&Wish<P::Spec>>) -> Sight {
    let observed = P::view(live, &handle.memo, wish.map(|wish| &wish.spec));
    let reading = (wish.is_some() && observed.phase == Phase::Ready).then(|| P::read(live, &handle.memo, wish));
    let gauges = if observed.phase == Phase::Ready { P::gauges(live) } else { Vec::new() };
    let handle = Handle { provider_id: handle.provider_id.clone(), memo: json!(handle.memo) };
    Sight { handle, observed, reading, gauges }
}

fn order(call: impl Call) -> Order {
    Order { repeat: call.repeat(), summary: call.to_string(), call: json!(call) }
}

/// Serde's own message may quote the value, which may be a secret, so only the type is named.
fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    T::deserialize(value)
        .map_err(|_| Fault::fatal(format!("Stored data is not a valid {}.", std::any::type_name::<T>())))
}

fn typed_wish<Spec: DeserializeOwned>(wish: &Wish<Value>) -> Result<Wish<Spec>, Fault> {
    Ok(Wish { spec: typed(&wish.spec)?, tags: wish.tags.clone() })
}

fn typed_goal<Spec: DeserializeOwned>(goal: &Goal<Value>) -> Result<Goal<Spec>, Fault> {
    let typed_want = |want: &Want<Value>| {
        let earlier = want.earlier.iter().map(typed_wish).collect::<Result<_, Fault>>()?;
        Ok(Want { now: typed_wish(&want.now)?, earlier, resize: want.resize.clone(), is_new: want.is_new })
    };
    match goal {
        Goal::Run(want) => typed_want(want).map(Goal::Run),
        Goal::End(want) => Ok(Goal::End(want.as_ref().and_then(|want| typed_want(want).ok()))),
        Goal::Discard(want) => Ok(Goal::Discard(want.as_ref().and_then(|want| typed_want(want).ok()))),
        Goal::Power { on, want } => Ok(Goal::Power { on: *on, want: typed_want(want)? }),
    }
}

fn typed_intent<C: DeserializeOwned>(intent: &Intent<Value>) -> Result<Intent<C>, Fault> {
    Ok(Intent { call: typed(&intent.call)?, token: intent.token, opened_at: intent.opened_at })
}

fn typed_handle<Memo: DeserializeOwned + Default>(handle: &Handle<Value>) -> Result<Handle<Memo>, Fault> {
    let memo = typed::<Option<Memo>>(&handle.memo)?.unwrap_or_default();
    Ok(Handle { provider_id: handle.provider_id.clone(), memo })
}

fn erased_handle(handle: Handle<impl Serialize>) -> Handle<Value> {
    Handle { provider_id: handle.provider_id, memo: json!(handle.memo) }
}

struct Inspected<P: Provider>(Handle<P::Memo>, P::Live);

impl<P: Provider> Inspection for Inspected<P> {
    fn is_over(&self) -> bool {
        P::view(&self.1, &self.0.memo, None).phase.is_over()
    }

    fn read(&self, declared: Option<&Wish<Value>>) -> Result<Reading, Fault> {
        Ok(P::read(&self.1, &self.0.memo, declared.map(typed_wish).transpose()?.as_ref()))
    }

    fn adopt(self: Box<Self>, resolved: &Value) -> Result<Sight, Fault> {
        let (Self(mut handle, live), wish) = (*self, Wish { spec: typed(resolved)?, tags: Tags::new() });
        P::adopt(&wish.spec, &live, &mut handle.memo);
        Ok(sight::<P>(&live, &handle, Some(&wish)))
    }
}
