//! What Spot says about a scaler, its EMR cluster and its machines.

use chrono::TimeDelta;
use muster_core::model::{
    Ending, GroupSpec, GroupState, Node, Observed, ObservedGroup, Phase, ProvisioningFailure, Timestamp,
};
use serde_json::Value;

use super::{
    adapter_state::AdapterState,
    api::list_of,
    marks,
    spec::{Capacity, Lifecycle, Role, Spec, TimeoutAction, Unit},
};

/// How long Spot gets to start its next attempt. Nothing that it reports says whether one is coming.
const RETRY_WITHIN: TimeDelta = TimeDelta::minutes(10);

pub struct Live {
    pub scaler: Value,
    /// `null` until Spot has started one.
    pub cluster: Value,
    pub instances: Vec<Value>,
    pub seen_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Starting,
    Up,
    Ending,
    Ended,
}

pub struct LiveGroup {
    pub role: Role,
    pub capacity: Capacity,
    /// In the group's unit.
    pub running: u32,
    pub is_short: bool,
    /// A whole machine could go, and the target would still be met.
    pub has_surplus: bool,
}

/// The cluster that counts, should Spot list earlier attempts too.
pub fn newest(clusters: Vec<Value>) -> Value {
    clusters.into_iter().max_by_key(|cluster| cluster["createdAt"].as_str().map(str::to_owned)).unwrap_or_default()
}

/// Spot writes some numbers as text.
pub fn number(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|number| number.try_into().ok()).or_else(|| value.as_str()?.parse().ok())
}

pub fn is(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word))
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub fn group(scaler: &Value, role: Role) -> &Value {
    &scaler["compute"]["instanceGroups"][role.key()]
}

pub fn capacity(scaler: &Value, role: Role) -> Option<Capacity> {
    let group = group(scaler, role);
    let stated = |key: &str| number(&group["capacity"][key]);
    let target = stated("target").or(number(&group["target"]))?;
    Some(Capacity {
        minimum: stated("minimum").unwrap_or(target),
        target,
        maximum: stated("maximum").unwrap_or(target),
    })
}

impl Live {
    pub fn is_wrap(&self) -> bool {
        self.scaler["strategy"]["wrapping"].is_object()
    }

    pub fn is_protected(&self) -> bool {
        self.scaler["cluster"]["terminationProtected"] == true
    }

    fn is_transient(&self) -> bool {
        self.scaler["cluster"]["keepJobFlowAliveWhenNoSteps"] == false
    }

    fn has_failed(&self) -> bool {
        self.state().contains("error")
    }

    /// EMR calls a cluster `running` while it has a step to run, and `waiting` otherwise.
    pub fn runs_a_step(&self) -> bool {
        self.state() == "running"
    }

    pub fn state(&self) -> String {
        self.cluster["state"].as_str().unwrap_or("pending").to_lowercase()
    }

    /// Spot documents hardly any states. Under one that is unknown, a running machine shows that the cluster is up.
    pub fn stage(&self) -> Stage {
        match self.state().as_str() {
            "running" | "waiting" => Stage::Up,
            "pending" | "starting" | "bootstrapping" => Stage::Starting,
            "terminating" => Stage::Ending,
            state if state.starts_with("terminated") => Stage::Ended,
            _ if self.instances.iter().any(|instance| is(&instance["status"], "running")) => Stage::Up,
            _ => Stage::Starting,
        }
    }

    /// The groups that the scaler manages. Those of a wrapped cluster are not among them.
    fn roles(&self) -> impl Iterator<Item = Role> {
        Role::ALL.into_iter().filter(|role| *role == Role::Task || !self.is_wrap())
    }

    fn settings(&self, role: Role) -> &Value {
        group(&self.scaler, role)
    }

    /// By role and not by group id, since Spot starts a substitute for a group that is stuck.
    fn machines(&self, role: Role) -> impl Iterator<Item = &Value> {
        let role = role.to_string();
        self.instances.iter().filter(move |it| is(&it["instanceGroupRole"], &role) && !is(&it["status"], "terminated"))
    }

    fn weight(&self, role: Role, machine: &Value) -> Option<u32> {
        if !is(&self.settings(role)["capacity"]["unit"], Unit::Weight.word()) {
            return Some(1);
        }
        let weights = list_of(&self.scaler["compute"]["instanceWeights"]);
        number(&weights.iter().find(|weight| weight["instanceType"] == machine["instanceType"])?["weightedCapacity"])
    }

    pub fn groups(&self) -> impl Iterator<Item = LiveGroup> {
        self.roles().filter_map(|role| {
            let capacity = capacity(&self.scaler, role)?;
            let running = self.machines(role).filter(|machine| is(&machine["status"], "running"));
            let weights: Vec<_> = running.map(|machine| self.weight(role, machine)).collect();
            let running = weights.iter().fold(0, |sum: u32, weight| sum.saturating_add(weight.unwrap_or(1)));
            let heaviest = weights.iter().map(|weight| weight.unwrap_or(1)).max();
            // A machine whose weight only Spot knows may well fill the group.
            let is_short = running < capacity.target && !weights.contains(&None);
            let has_surplus = heaviest.is_some_and(|heaviest| running - heaviest >= capacity.target);
            Some(LiveGroup { role, capacity, running, is_short, has_surplus })
        })
    }

    pub fn note_in(&self, adapter_state: &mut AdapterState) {
        if let Some(id) =
            self.cluster["id"].as_str().filter(|id| !adapter_state.clusters.iter().any(|known| known == id))
        {
            adapter_state.clusters.push(id.into());
            adapter_state.down_since = None;
        }
        adapter_state.was_up |= self.stage() == Stage::Up;
        adapter_state.provisioned |= self.stage() == Stage::Up && self.groups().all(|group| !group.is_short);
        adapter_state.down_since =
            (self.stage() == Stage::Ended).then(|| adapter_state.down_since.unwrap_or(self.seen_at));
    }

    /// The memo of a scaler that Muster meets for the first time. One that is up counts as made, even if short of nodes.
    pub fn first_adapter_state(&self) -> AdapterState {
        let token = marks::token(&self.scaler).unwrap_or_default().into();
        let mut adapter_state =
            AdapterState { token, provisioned: self.stage() != Stage::Starting, ..AdapterState::default() };
        self.note_in(&mut adapter_state);
        adapter_state
    }

    /// Whether Spot may yet replace the cluster that has ended.
    pub fn may_retry(&self, adapter_state: &AdapterState) -> bool {
        let strategy = &self.scaler["strategy"];
        let retries = ["new", "cloning"].iter().find_map(|key| number(&strategy[key]["numberOfRetries"])).unwrap_or(0);
        is(&strategy["provisioningTimeout"]["timeoutAction"], TimeoutAction::Retry.word())
            && adapter_state.clusters.len() <= retries as usize
            && adapter_state.down_since.is_none_or(|since| self.seen_at - since < RETRY_WITHIN)
    }

    fn has_outlived_timeout(&self) -> bool {
        let minutes = number(&self.scaler["strategy"]["provisioningTimeout"]["timeout"]);
        // Spot's clock may be ahead of Muster's.
        let now = time(&self.cluster["updatedAt"]).unwrap_or(self.seen_at).max(self.seen_at);
        let age = time(&self.scaler["createdAt"]).map(|created_at| now - created_at);
        age.zip(minutes).is_some_and(|(age, minutes)| age >= TimeDelta::minutes(minutes.into()))
    }

    /// Spot gives no reason for an end. A clean one before the timeout is somebody's doing, and no setback.
    pub fn setback(&self, adapter_state: &AdapterState) -> Option<ProvisioningFailure> {
        if self.stage() != Stage::Ended
            || adapter_state.deleted
            || adapter_state.provisioned
            || self.may_retry(adapter_state)
        {
            None
        } else if self.has_failed() {
            Some(ProvisioningFailure::Other)
        } else {
            self.has_outlived_timeout().then_some(ProvisioningFailure::Capacity)
        }
    }

    fn has_worked(&self, adapter_state: &AdapterState) -> bool {
        let has_steps = self.scaler["compute"]["steps"]["file"].is_object();
        // A cluster that ends after its steps may have come and gone between two looks.
        has_steps
            && (adapter_state.was_up
                || adapter_state.provisioned
                || (self.is_transient() && self.stage() == Stage::Ended))
    }

    fn phase(&self, adapter_state: &AdapterState) -> Phase {
        let (failed, transient) = (self.has_failed(), self.is_transient());
        let may_have_timed_out =
            !adapter_state.provisioned && self.scaler["strategy"]["provisioningTimeout"].is_object();
        match self.stage() {
            Stage::Ended if adapter_state.deleted => Phase::Ended(Ending::Terminated),
            _ if adapter_state.deleted => Phase::Ending,
            Stage::Up => Phase::Ready,
            Stage::Ended if transient && !failed && !may_have_timed_out => Phase::EndedNeedsDelete(Ending::Finished),
            // The scaler outlives a failed attempt: it tries again, or Muster has yet to delete it.
            _ if !adapter_state.provisioned => Phase::Starting,
            Stage::Starting => Phase::Ready,
            Stage::Ending => Phase::Ending,
            Stage::Ended => Phase::EndedNeedsDelete(if failed { Ending::Failed } else { Ending::Terminated }),
        }
    }

    pub fn status(&self, adapter_state: &AdapterState, spec: Option<&Spec>) -> Observed {
        let phase = self.phase(adapter_state);
        let group = |group: LiveGroup| {
            let state = match phase {
                Phase::Starting => GroupState::Starting,
                Phase::EndedNeedsDelete(_) | Phase::Ended(_) => GroupState::Ended,
                _ if group.is_short || (group.has_surplus && !self.is_wrap()) => GroupState::Resizing,
                _ => GroupState::Ready,
            };
            let is_declared = spec.is_some_and(|spec| spec.groups().any(|it| it.role == group.role));
            ObservedGroup {
                described: (!is_declared).then(|| self.described(&group).into()),
                ..ObservedGroup::new(group.role.to_string(), group.capacity.target, group.running, state)
            }
        };
        let exposed = spec.is_none_or(|spec| spec.expose_cluster_id != Some(false));
        let outputs = [
            ("id", &self.scaler["id"]),
            ("output_cluster_id", if exposed { &self.cluster["id"] } else { &Value::Null }),
            ("availability_zone", &self.cluster["availabilityZone"]),
        ];
        let outputs = outputs.into_iter().filter(|(_, value)| !value.is_null());
        let ended_by_itself = matches!(phase, Phase::EndedNeedsDelete(_));
        Observed {
            setback: self.setback(adapter_state),
            has_worked: self.has_worked(adapter_state),
            is_protected: self.is_protected() && spec.is_some_and(|spec| spec.termination_protected != Some(true)),
            timer: None,
            phase,
            provider_state: self.state(),
            reason: ended_by_itself.then(|| format!("Spot reports the EMR cluster as {}.", self.state())),
            hint: None,
            groups: self.groups().map(group).collect(),
            outputs: outputs.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            endpoints: Vec::new(),
        }
    }

    /// What it takes to price a group that the spec does not have.
    fn described(&self, group: &LiveGroup) -> GroupSpec {
        let settings = self.settings(group.role);
        let names: Vec<_> = list_of(&settings["instanceTypes"]).iter().filter_map(Value::as_str).collect();
        let mut described = GroupSpec::outside(&group.role.to_string(), Vec::new(), group.capacity.target);
        described.billing.spot = is(&settings["lifeCycle"], "spot");
        for name in names {
            described.instance_types.push(name.into());
            described
                .billing
                .weights
                .push(self.weight(group.role, &serde_json::json!({"instanceType": name})).unwrap_or(1));
        }
        described
    }

    pub fn nodes(&self) -> Vec<Node> {
        let node = |role: Role, machine: &Value| {
            Some(Node {
                id: machine["instanceId"].as_str()?.into(),
                group: role.to_string(),
                instance_type: machine["instanceType"].as_str().map(Into::into),
                state: machine["status"].as_str().unwrap_or("unknown").to_lowercase(),
                spot: is(&self.settings(role)["lifeCycle"], Lifecycle::Spot.word()),
                private_address: None,
                public_address: None,
                created_at: None,
            })
        };
        self.roles().flat_map(|role| self.machines(role).filter_map(move |machine| node(role, machine))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_old_core_group_with_only_a_target_has_that_size() {
        let scaler = json!({"compute": {"instanceGroups": {"coreGroup": {"target": "2"}}}});
        assert_eq!(capacity(&scaler, Role::Core), Some(Capacity::fixed(2)));
    }

    #[test]
    fn a_retry_that_does_not_come_is_not_awaited_for_ever() {
        let strategy =
            json!({"new": {"numberOfRetries": 3}, "provisioningTimeout": {"timeoutAction": "terminateAndRetry"}});
        let (scaler, cluster) = (json!({"strategy": strategy}), json!({"id": "j-1", "state": "TERMINATED"}));
        let mut live = Live { scaler, cluster, instances: Vec::new(), seen_at: Timestamp::default() };
        let mut adapter_state = AdapterState::default();
        live.note_in(&mut adapter_state);
        assert!(live.may_retry(&adapter_state));

        live.seen_at += RETRY_WITHIN;
        live.note_in(&mut adapter_state);
        assert!(!live.may_retry(&adapter_state));
    }
}
