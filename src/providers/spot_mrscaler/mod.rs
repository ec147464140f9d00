//! Kind `spot-mrscaler`: an EMR cluster, or only its task nodes, run by a Spot MrScaler.

mod api;
mod decide;
mod live;
mod memo;
mod rules;
mod spec;
mod wire;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::{
    api::{Api, Credentials, Route},
    live::Live,
    memo::{Call, Memo},
    spec::Spec,
};
use super::{About, Access, Gate, Goal, Handle, Intent, Listed, Next, Outline, Provider, Sent, Surroundings, Wish};
use crate::model::{AccountSettings, Fault, FaultClass, Findings, Issue, Node, Observed};

pub struct MrScaler(Api);

impl MrScaler {
    async fn scaler(&self, gate: &dyn Gate, id: &str) -> Result<Value, Fault> {
        Ok(self.0.ask(gate, Route::Get, id, None).await?.pop().unwrap_or_default())
    }

    async fn read(&self, gate: &dyn Gate, id: &str) -> Result<Live, Fault> {
        let scaler = self.scaler(gate, id).await?;
        let cluster = live::newest(self.0.ask(gate, Route::Cluster, id, None).await?);
        let instances =
            if cluster.is_null() { Vec::new() } else { self.0.ask(gate, Route::Instances, id, None).await? };
        Ok(Live { scaler, cluster, instances, seen_at: chrono::Utc::now() })
    }
}

fn created(id: &str, token: &str) -> Handle<Memo> {
    Handle { provider_id: Some(id.into()), memo: Memo { token: token.into(), ..Memo::default() } }
}

#[async_trait]
impl Provider for MrScaler {
    const ABOUT: About = About {
        name: "spot-mrscaler",
        title: "Spot MrScaler",
        summary: "Amazon EMR on spot instances that Spot picks and scales: a new cluster, a clone, or task nodes for yours.",
        has_projects: false,
        can_stop: false,
        evidence: "Tested against Muster's sandbox and the models of Spot's SDK. It has not been run against Spot itself.",
    };

    type Spec = Spec;
    type Credentials = Credentials;
    type Memo = Memo;
    type Call = Call;
    type Live = Live;

    /// Spot publishes no action for each route, so this is the product as a whole.
    fn permissions() -> Value {
        json!({"statements": [{"effect": "ALLOW", "actions": ["elastigroup:*"], "resources": ["*"]}]})
    }

    fn check_account(account: &AccountSettings<Credentials>, findings: &mut Findings) {
        rules::region("region", Some(&account.region), findings);
        let Credentials::Token { token, .. } = &account.credentials;
        if !token.expose().trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            findings.error("credentials.token", "expected the token alone, without `Bearer` or spaces");
        }
    }

    fn resolve(spec: &mut Spec, around: &Surroundings) {
        spec.name.get_or_insert_with(|| around.name.clone());
        spec.region.get_or_insert_with(|| around.region.clone());
    }

    fn check(spec: &Spec, around: &Surroundings, findings: &mut Findings) {
        rules::check(spec, around, findings);
    }

    fn check_change(from: &Spec, to: &Spec, findings: &mut Findings) {
        rules::check_change(from, to, findings);
    }

    fn check_relabel(spec: &Spec, findings: &mut Findings) {
        rules::check_relabel(spec, findings);
    }

    fn outline(spec: &Spec) -> Outline {
        let lock = Issue::new("spec.termination_protected", "is on; apply the document with it off first");
        Outline {
            loss: String::new(),
            region: spec.region.clone().unwrap_or_default(),
            groups: spec.groups().map(|group| group.to_group_spec()).collect(),
            termination_lock: (spec.termination_protected == Some(true)).then_some(lock),
            stop_obstacle: None,
        }
    }

    fn create(_: &Wish<Spec>) -> Call {
        Call::Create
    }

    fn next(goal: &Goal<Spec>, live: &Live, memo: &Memo, sent: &[Sent<Call>]) -> Next<Call> {
        decide::next(goal, live, memo, sent)
    }

    fn view(live: &Live, memo: &Memo, spec: Option<&Spec>) -> Observed {
        live.view(memo, spec)
    }

    async fn connect(access: Access<Credentials>) -> Result<Self, Fault> {
        Api::new(access).map(Self)
    }

    async fn identify(&self, gate: &dyn Gate) -> Result<String, Fault> {
        match self.0.list(gate).await {
            // Spot throttles by organization, so it has recognised the token.
            Ok(_) | Err(Fault { class: FaultClass::Throttled { .. }, .. }) => Ok(self.0.account_id.clone()),
            Err(fault) => Err(fault),
        }
    }

    async fn observe(&self, gate: &dyn Gate, handle: &mut Handle<Memo>, _: Option<&Spec>) -> Result<Live, Fault> {
        let live = self.read(gate, handle.id()?).await?;
        live.note_in(&mut handle.memo);
        Ok(live)
    }

    async fn send(
        &self,
        gate: &dyn Gate,
        mut handle: Handle<Memo>,
        intent: &Intent<Call>,
        wish: Option<&Wish<Spec>>,
    ) -> Result<Handle<Memo>, Fault> {
        let (route, patch) = match &intent.call {
            Call::Create => {
                let wish = wish.ok_or_else(|| Fault::fatal("The document of this cluster cannot be read."))?;
                let token = intent.token.to_string();
                return Ok(created(&self.0.create(gate, wire::scaler(wish, &token)).await?, &token));
            }
            Call::Update { patch, .. } => (Route::Update, Some(patch.clone())),
            Call::Resize { role, capacity } => (Route::Update, Some(wire::resize(*role, *capacity))),
            Call::LiftProtection => (Route::Update, Some(json!({"cluster": {"terminationProtected": false}}))),
            Call::Delete => (Route::Delete, None),
        };
        self.0.ask(gate, route, handle.id()?, patch).await?;
        handle.memo.deleted |= route == Route::Delete;
        Ok(handle)
    }

    async fn find(
        &self,
        gate: &dyn Gate,
        handle: Handle<Memo>,
        intent: &Intent<Call>,
    ) -> Result<Vec<Handle<Memo>>, Fault> {
        match &intent.call {
            Call::Create => {
                let token = intent.token.to_string();
                let mut scalers = self.0.list(gate).await?;
                scalers.retain(|scaler| {
                    scaler["description"].as_str().is_some_and(|text| text.contains(&wire::mark(&token)))
                        || api::list_of(&scaler["compute"]["tags"]).iter().any(|tag| tag["tagValue"] == token)
                });
                scalers.sort_by(|a, b| a["createdAt"].as_str().cmp(&b["createdAt"].as_str()));
                Ok(scalers.iter().filter_map(|scaler| Some(created(scaler["id"].as_str()?, &token))).collect())
            }
            Call::Resize { role, capacity } => {
                let shown = live::capacity(&self.scaler(gate, handle.id()?).await?, *role);
                Ok(if shown == Some(*capacity) { vec![handle] } else { Vec::new() })
            }
            Call::Update { .. } | Call::LiftProtection | Call::Delete => Ok(Vec::new()),
        }
    }

    /// Spot can neither add steps nor list them.
    async fn holds_other_work(&self, _: &dyn Gate, _: &Handle<Memo>) -> Result<bool, Fault> {
        Ok(false)
    }

    /// Spot's list has no states, so it would hint at nothing and is not worth a request.
    async fn list(&self, _: &dyn Gate) -> Result<Vec<Listed>, Fault> {
        Ok(Vec::new())
    }

    async fn nodes(&self, gate: &dyn Gate, handle: &Handle<Memo>) -> Result<Vec<Node>, Fault> {
        Ok(self.read(gate, handle.id()?).await?.nodes())
    }
}
