//! Kinds `huawei-cce`, `otc-cce` and `flexibleengine-cce`: a node pool of the Cloud Container Engine.

mod actual_spec;
mod adapter_state;
mod catalog;
mod client;
mod clouds;
mod decide;
mod encoding;
mod errors;
mod live;
mod lockout;
mod pools;
mod rules;
mod signing;
mod spec;
mod tags;
mod wire;

use std::marker::PhantomData;

use async_trait::async_trait;
use muster_core::model::{AccountSettings, Fault, FaultClass, Issues, Node, Observed};
use serde_json::{Value, json};

pub use self::clouds::{FlexibleEngine, Huawei, Otc};
use self::{
    adapter_state::{AdapterState, Call},
    client::Client,
    clouds::Cloud,
    live::Pool,
    pools::Pools,
    spec::Spec,
};
use crate::{
    Access, ActualSpec, DesiredChange, DesiredSpec, Handle, Intent, ListPage, ListQuery, Listed, Next, Outline,
    Profile, RateLimiter, Sent, SpecContext,
    adapter::{Adapter, Description, Discovery, Lifecycle, SpecRules, Teardown},
    keys::Credentials,
};

pub struct Cce<C>(Client, PhantomData<C>);

impl<C> Cce<C> {
    fn through<'a>(&'a self, limiter: &'a dyn RateLimiter) -> Pools<'a> {
        Pools { client: &self.0, limiter }
    }
}

fn new_handle(provider_id: String, intent: &Intent<Call>) -> Handle<AdapterState> {
    Handle {
        provider_id: Some(provider_id),
        adapter_state: AdapterState { created_at: intent.opened_at, has_started: false },
    }
}

#[async_trait]
impl<C: Cloud> Adapter for Cce<C> {
    const DESCRIPTION: Description = C::DESCRIPTION;

    type Spec = Spec;
    type Credentials = Credentials;
    type AdapterState = AdapterState;
    type Call = Call;
    type Live = Pool;

    fn permissions(read_only: bool) -> Value {
        let actions = [
            "cce:cluster:get",
            "cce:cluster:list",
            "cce:node:list",
            "cce:nodepool:create",
            "cce:nodepool:delete",
            "cce:nodepool:get",
            "cce:nodepool:list",
            "cce:nodepool:update",
            "ecs:cloudServerFlavors:get",
            "ecs:serverKeypairs:list",
            "vpc:securityGroups:get",
            "vpc:subnets:get",
        ];
        let reads_pools =
            |action: &str| action.starts_with("cce:") && (action.ends_with(":get") || action.ends_with(":list"));
        let actions: Vec<_> = actions.into_iter().filter(|action| !read_only || reads_pools(action)).collect();
        json!({"Version": "1.1", "Statement": [{"Effect": "Allow", "Action": actions}]})
    }

    fn check_account(account: &AccountSettings<Credentials>, issues: &mut Issues) {
        rules::region(&C::PROFILE, "region", &account.region, issues);
        if account.project.as_ref().is_some_and(|id| !id.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            issues.error("project", "expected the project's id, not its name; leave it out to have it looked up");
        }
    }

    async fn connect(access: Access<Credentials>) -> Result<Self, Fault> {
        Ok(Self(Client::new(C::PROFILE, access)?, PhantomData))
    }

    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault> {
        let project = self.0.project(limiter).await?;
        match self.through(limiter).cluster_ids().await {
            // Being throttled is no reason to put the account in error.
            Ok(_) | Err(Fault { class: FaultClass::Throttled { .. }, .. }) => Ok(project.into()),
            Err(fault) => Err(fault),
        }
    }
}

impl<C: Cloud> SpecRules for Cce<C> {
    fn resolve(spec: &mut Spec, context: &SpecContext) {
        spec.name.get_or_insert_with(|| context.name.clone());
        spec.region.get_or_insert_with(|| context.region.clone());
        // Two spellings of one thing become one, so that moving between them is no change.
        if spec.scale_enable.is_none() || spec.scale_enable == spec.scall_enable {
            spec.scale_enable = spec.scall_enable.take();
        }
        for script in [&mut spec.preinstall, &mut spec.postinstall] {
            *script = script.take().map(encoding::plain_script);
        }
    }

    fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
        rules::check(&C::PROFILE, spec, context, issues);
    }

    fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
        rules::check_change(from, to, issues);
    }

    fn outline(spec: &Spec) -> Outline {
        Outline {
            region: spec.region.clone().unwrap_or_default(),
            groups: vec![spec.group()],
            loss: "The pool's nodes are deleted with their disks. Their pods are evicted, and start again only where \
                   other nodes have room for them."
                .into(),
            ..Outline::default()
        }
    }

    fn means_the_same(field: &str, declared: &str, found: &str) -> bool {
        let ignores_case =
            matches!(field, "flavor_id" | "availability_zone" | "os" | "subnet_id" | "ecs_group_id" | "volumetype");
        ignores_case && declared.eq_ignore_ascii_case(found)
    }

    fn coexistence_conflict(old: &Spec, new: &Spec) -> Option<String> {
        let name = new.pool_name();
        old.has_same_name_as(new).then(|| format!("A Kubernetes cluster can have only one pool called {name}."))
    }
}

#[async_trait]
impl<C: Cloud> Lifecycle for Cce<C> {
    fn create(desired: &DesiredSpec<Spec>) -> Call {
        Call::Create { cluster_id: desired.spec.cluster_id.clone() }
    }

    fn converge(
        change: &DesiredChange<Spec>,
        pool: &Pool,
        adapter_state: &AdapterState,
        sent: &[Sent<Call>],
    ) -> Next<Call> {
        decide::converge(change, pool, adapter_state, sent)
    }

    fn end(teardown: &Teardown<Spec>, _: &Pool, sent: &[Sent<Call>]) -> Next<Call> {
        decide::end(teardown, sent)
    }

    fn overdue_end(spec: &Spec, sent: &[Sent<Call>]) -> Option<Fault> {
        decide::overdue_delete(spec, sent)
    }

    fn status(pool: &Pool, adapter_state: &AdapterState, _: Option<&Spec>) -> Observed {
        pool.status(adapter_state)
    }

    async fn observe(
        &self,
        limiter: &dyn RateLimiter,
        handle: &mut Handle<AdapterState>,
        _: Option<&Spec>,
    ) -> Result<Pool, Fault> {
        let pool = self.through(limiter).get(handle.id()?).await?;
        handle.adapter_state.has_started |= pool.is_settled() || pool.problem().is_some();
        Ok(Pool { age: (chrono::Utc::now() - handle.adapter_state.created_at).to_std().unwrap_or_default(), ..pool })
    }

    async fn send(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
        desired: Option<&DesiredSpec<Spec>>,
    ) -> Result<Handle<AdapterState>, Fault> {
        let pools = self.through(limiter);
        match &intent.call {
            Call::Create { .. } => {
                let desired =
                    desired.ok_or_else(|| Fault::permanent("A pool cannot be created without its document."))?;
                return Ok(new_handle(pools.create(desired, intent.token).await?, intent));
            }
            Call::Update { edit } => pools.update(handle.id()?, edit).await?,
            Call::Delete => pools.delete(handle.id()?).await?,
        }
        Ok(handle)
    }

    async fn find(
        &self,
        limiter: &dyn RateLimiter,
        handle: Handle<AdapterState>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<AdapterState>>, Fault> {
        let pools = self.through(limiter);
        match &intent.call {
            Call::Create { cluster_id } => {
                let made = pools.of_cluster(cluster_id).await?.into_iter().filter(|pool| pool.carries(intent.token));
                Ok(made.map(|pool| new_handle(pool.provider_id(), intent)).collect())
            }
            Call::Update { edit } if edit.count.is_some() => {
                let is_shown = edit.count == Some(pools.get(handle.id()?).await?.requested);
                Ok(Vec::from_iter(is_shown.then_some(handle)))
            }
            Call::Update { .. } | Call::Delete => Ok(Vec::new()),
        }
    }

    /// Work belongs to the Kubernetes cluster, which moves the pods when a pool is deleted.
    async fn holds_other_work(&self, _: &dyn RateLimiter, _: &Handle<AdapterState>) -> Result<bool, Fault> {
        Ok(false)
    }

    async fn nodes(&self, limiter: &dyn RateLimiter, handle: &Handle<AdapterState>) -> Result<Vec<Node>, Fault> {
        self.through(limiter).nodes(handle.id()?).await
    }
}

#[async_trait]
impl<C: Cloud> Discovery for Cce<C> {
    fn read(pool: &Pool, _: &AdapterState, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
        actual_spec::read(pool, declared)
    }

    fn profile(pool: &Pool) -> Profile {
        Profile {
            name: Some(pool.name.clone()),
            tags: pool.tags.clone(),
            created_at: pool.created_at,
            ..Profile::default()
        }
    }

    async fn list(&self, limiter: &dyn RateLimiter, _: &ListQuery) -> Result<ListPage, Fault> {
        let listed = |pool: &Pool| Listed {
            provider_id: pool.provider_id(),
            name: pool.name.clone(),
            provider_state: Some(pool.provider_state().into()),
            created_at: pool.created_at,
            ended_at: None,
            weight: pool.requested.into(),
            installation: pool.installation(),
        };
        Ok(self.through(limiter).all(None).await?.iter().map(listed).collect())
    }

    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<AdapterState>, Pool), Fault> {
        let pool = self.through(limiter).named(provider_id.trim()).await?;
        // Nodes that are on their way count as a resize: the create was not Muster's to wait for.
        let adapter_state =
            AdapterState { created_at: pool.created_at.unwrap_or_else(chrono::Utc::now), has_started: true };
        Ok((Handle { provider_id: Some(pool.provider_id()), adapter_state }, pool))
    }
}
