//! What Spot says about a scaler, its EMR cluster and its machines.

use chrono::TimeDelta;
use muster_core::model::{
    Ending, GroupSpec, GroupState, Node, NodeSet, Observed, ObservedGroup, Phase, ProvisioningFailure, Timestamp,
};

use super::{
    adapter_state::AdapterState,
    markers,
    replies::{Cluster, Group, Instance, Scaler},
    spec::{Capacity, Role, Spec},
};

/// How long Muster waits for Spot's next attempt. Spot does not report whether another attempt is coming.
const RETRY_WITHIN: TimeDelta = TimeDelta::minutes(10);

pub struct Live {
    pub scaler: Scaler,
    /// `None` until Spot has started an EMR cluster.
    pub cluster: Option<Cluster>,
    pub instances: Vec<Instance>,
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

impl Live {
    fn has_failed(&self) -> bool {
        self.state().contains("error")
    }

    /// EMR calls a cluster `running` while it has a step to run, and `waiting` otherwise.
    pub fn runs_a_step(&self) -> bool {
        self.state() == "running"
    }

    pub fn state(&self) -> String {
        self.cluster.as_ref().map_or("pending".into(), |cluster| cluster.state.to_lowercase())
    }

    /// Spot documents hardly any states. Under one that is unknown, a running machine shows that the cluster is up.
    pub fn stage(&self) -> Stage {
        match self.state().as_str() {
            "running" | "waiting" => Stage::Up,
            "pending" | "starting" | "bootstrapping" => Stage::Starting,
            "terminating" => Stage::Ending,
            state if state.starts_with("terminated") => Stage::Ended,
            _ if self.instances.iter().any(|instance| instance.has_status("running")) => Stage::Up,
            _ => Stage::Starting,
        }
    }

    /// By role and not by group id, since Spot starts a substitute for a group that is stuck.
    fn machines(&self, role: Role) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(move |machine| machine.has_role(role) && !machine.has_status("terminated"))
    }

    pub fn groups(&self) -> impl Iterator<Item = LiveGroup> {
        Role::ALL.into_iter().filter_map(|role| {
            let group = self.scaler.group(role)?;
            let capacity = group.capacity()?;
            let running = self.machines(role).filter(|machine| machine.has_status("running"));
            let weights: Vec<_> =
                running.map(|machine| self.scaler.weight(group, machine.instance_type.as_deref())).collect();
            let running = weights.iter().fold(0, |sum: u32, weight| sum.saturating_add(weight.unwrap_or(1)));
            let heaviest = weights.iter().map(|weight| weight.unwrap_or(1)).max();
            // A machine whose weight only Spot knows may well fill the group.
            let is_short = running < capacity.target && !weights.contains(&None);
            let has_surplus = heaviest.is_some_and(|heaviest| running - heaviest >= capacity.target);
            Some(LiveGroup { role, capacity, running, is_short, has_surplus })
        })
    }

    pub fn record_in(&self, adapter_state: &mut AdapterState) {
        if let Some(id) =
            self.cluster.as_ref().map(|cluster| &cluster.id).filter(|id| !adapter_state.clusters.contains(id))
        {
            adapter_state.clusters.push(id.into());
            adapter_state.down_since = None;
        }
        adapter_state.was_up |= self.stage() == Stage::Up;
        adapter_state.provisioned |= self.stage() == Stage::Up && self.groups().all(|group| !group.is_short);
        adapter_state.down_since =
            (self.stage() == Stage::Ended).then(|| adapter_state.down_since.unwrap_or(self.seen_at));
    }

    /// The adapter state of a scaler that is being adopted. A cluster that is up counts as provisioned, even if it is
    /// short of nodes.
    pub fn first_adapter_state(&self) -> AdapterState {
        let token = markers::token(&self.scaler.summary()).unwrap_or_default().into();
        let mut adapter_state =
            AdapterState { token, provisioned: self.stage() != Stage::Starting, ..AdapterState::default() };
        self.record_in(&mut adapter_state);
        adapter_state
    }

    /// Whether Spot may still replace the cluster that has ended.
    pub fn may_retry(&self, adapter_state: &AdapterState) -> bool {
        self.scaler.retries().is_some_and(|retries| adapter_state.clusters.len() <= retries as usize)
            && adapter_state.down_since.is_none_or(|since| self.seen_at - since < RETRY_WITHIN)
    }

    fn has_outlived_timeout(&self) -> bool {
        let minutes = self.scaler.provisioning_timeout().and_then(|limit| limit.timeout);
        // Spot's clock may be ahead of Muster's.
        let now =
            self.cluster.as_ref().and_then(|cluster| cluster.updated_at).unwrap_or(self.seen_at).max(self.seen_at);
        let age = self.scaler.created_at.map(|created_at| now - created_at);
        age.zip(minutes).is_some_and(|(age, minutes)| age >= TimeDelta::minutes(minutes.into()))
    }

    /// Spot gives no reason for an end. A clean end before the timeout was requested by somebody, and is not a failure.
    pub fn provisioning_failure(&self, adapter_state: &AdapterState) -> Option<ProvisioningFailure> {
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
        // A cluster that ends after its steps may have started and ended between two polls.
        self.scaler.has_steps()
            && (adapter_state.was_up
                || adapter_state.provisioned
                || (self.scaler.ends_after_steps() && self.stage() == Stage::Ended))
    }

    fn phase(&self, adapter_state: &AdapterState) -> Phase {
        let (failed, ends_after_steps) = (self.has_failed(), self.scaler.ends_after_steps());
        let may_have_timed_out = !adapter_state.provisioned && self.scaler.provisioning_timeout().is_some();
        match self.stage() {
            Stage::Ended if adapter_state.deleted => Phase::Ended(Ending::Terminated),
            _ if adapter_state.deleted => Phase::Ending,
            Stage::Up => Phase::Ready,
            Stage::Ended if ends_after_steps && !failed && !may_have_timed_out => {
                Phase::EndedNeedsDelete(Ending::Finished)
            }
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
                // Before an attempt, and between two, there are no nodes.
                Phase::Starting if self.cluster.is_none() || matches!(self.stage(), Stage::Ended) => {
                    GroupState::Pending
                }
                Phase::Starting => GroupState::Starting,
                Phase::EndedNeedsDelete(_) | Phase::Ended(_) => GroupState::Ended,
                _ if group.is_short || (group.has_surplus && !self.scaler.is_wrap()) => GroupState::Resizing,
                _ => GroupState::Ready,
            };
            let is_declared = spec.is_some_and(|spec| spec.groups().any(|it| it.role == group.role));
            ObservedGroup {
                nodes: self.billed(group.role).unwrap_or_default(),
                described: self.described(&group).filter(|_| !is_declared).map(Into::into),
                ..ObservedGroup::new(group.role.to_string(), group.capacity.target, group.running, state)
            }
        };
        let exposed = spec.is_none_or(|spec| spec.expose_cluster_id != Some(false));
        let outputs = [
            ("id", Some(&self.scaler.id)),
            ("output_cluster_id", self.cluster.as_ref().map(|cluster| &cluster.id).filter(|_| exposed)),
            ("availability_zone", self.cluster.as_ref().and_then(|cluster| cluster.availability_zone.as_ref())),
        ];
        let outputs = outputs.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.as_str().into())));
        let ended_by_itself = matches!(phase, Phase::EndedNeedsDelete(_));
        Observed {
            failure_kind: self.provisioning_failure(adapter_state),
            has_worked: self.has_worked(adapter_state),
            is_protected: self.scaler.is_protected()
                && spec.is_some_and(|spec| spec.termination_protected != Some(true)),
            timer: None,
            warnings: Vec::new(),
            phase,
            provider_state: self.state(),
            reason: ended_by_itself.then(|| format!("Spot reports the EMR cluster as {}.", self.state())),
            hint: None,
            groups: self.groups().map(group).collect(),
            outputs: outputs.collect(),
            endpoints: Vec::new(),
        }
    }

    /// `None` if Spot does not tell the type of a running machine.
    fn billed(&self, role: Role) -> Option<Vec<NodeSet>> {
        let spot = self.scaler.group(role)?.is_spot();
        let node = |machine: &Instance| {
            Some(NodeSet { instance_type: machine.instance_type.clone()?, spot, count: 1, ..NodeSet::default() })
        };
        let running = self.machines(role).filter(|machine| machine.has_status("running"));
        running.map(node).collect::<Option<Vec<_>>>().map(NodeSet::merged)
    }

    /// What Muster needs in order to price a group that the spec does not have.
    fn described(&self, live: &LiveGroup) -> Option<GroupSpec> {
        let group = self.scaler.group(live.role)?;
        let weight = |name: &String| self.scaler.weight(group, Some(name)).unwrap_or(1);
        let mut described =
            GroupSpec::outside(&live.role.to_string(), group.instance_types.clone(), live.capacity.target);
        described.billing.spot = group.is_spot();
        described.billing.weights = group.instance_types.iter().map(weight).collect();
        Some(described)
    }

    pub fn nodes(&self) -> Vec<Node> {
        let node = |role: Role, machine: &Instance| {
            Some(Node {
                id: machine.instance_id.clone()?,
                group: role.to_string(),
                instance_type: machine.instance_type.clone(),
                state: machine.status.to_lowercase(),
                spot: self.scaler.group(role).is_some_and(Group::is_spot),
                private_address: None,
                public_address: None,
                created_at: None,
            })
        };
        // The master and core nodes of a wrapped cluster are not the scaler's.
        let roles = Role::ALL.into_iter().filter(|role| *role == Role::Task || !self.scaler.is_wrap());
        roles.flat_map(|role| self.machines(role).filter_map(move |machine| node(role, machine))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_retry_that_does_not_come_is_not_awaited_for_ever() {
        let strategy =
            json!({"new": {"numberOfRetries": 3}, "provisioningTimeout": {"timeoutAction": "terminateAndRetry"}});
        let scaler =
            Scaler::read(json!({"id": "simrs-1", "region": "r", "strategy": strategy, "compute": {}})).unwrap();
        let cluster = crate::decode::decode(&json!({"id": "j-1", "state": "TERMINATED"})).unwrap();
        let mut live = Live { scaler, cluster, instances: Vec::new(), seen_at: Timestamp::default() };
        let mut adapter_state = AdapterState::default();
        live.record_in(&mut adapter_state);
        assert!(live.may_retry(&adapter_state));

        live.seen_at += RETRY_WITHIN;
        live.record_in(&mut adapter_state);
        assert!(!live.may_retry(&adapter_state));
    }
}
