//! A cluster as users see it, and how its state follows from its job and its provider.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::*;

word_enum! {
    /// `terminated` and `failed` have both ended: nothing is left at the provider. A `forgotten` cluster has ended
    /// only for Muster, and was left as it was.
    pub enum ClusterState {
        Pending, Creating, Running, Updating, Stopping, Stopped, Starting, Terminating, Terminated, Failed, Forgotten,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub id: Uuid,
    pub name: String,
    pub team: String,
    pub kind: String,
    pub account: String,
    pub owner: String,
    pub description: Option<String>,
    pub state: ClusterState,
    pub state_reason: Option<String>,
    pub provider_id: Option<String>,
    /// The provider's own word for the state.
    pub provider_state: Option<String>,
    pub revision: i32,
    /// The revision that the provider is known to run. It is behind `revision` during a change, and after one failed.
    pub applied_revision: Option<i32>,
    /// Which of `provisioning.fallbacks` it was made with, counting from 0. `null` for the spec as written.
    pub fallback: Option<i32>,
    /// Whether it was changed outside Muster. `GET …/drift` says how.
    pub drifted: bool,
    /// US dollars an hour at list prices, at its size or the one that it is changing to. During a replacement it covers both
    /// clusters while both exist. 0 when it is stopped or has ended, and `null` if any of its nodes has no price.
    pub hourly_cost: Option<f64>,
    /// The template that it was last launched from.
    pub template: Option<TemplateUse>,
    pub outputs: BTreeMap<String, Value>,
    pub groups: Vec<Group>,
    pub endpoints: Vec<Endpoint>,
    pub region: String,
    pub labels: Tags,
    pub protected: bool,
    /// Whether Muster only watches this cluster, and writes nothing to it.
    pub observe_only: bool,
    /// Whether the account is a simulation, so that no real machine runs.
    pub simulated: bool,
    pub created_at: Timestamp,
    /// When Muster last read the cluster from its provider.
    pub observed_at: Option<Timestamp>,
    /// When the team's `max_age` ends the cluster.
    pub expires_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// What goes with the cluster when it ends. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<String>,
    /// The current document, with secrets redacted. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<Document>,
}

/// Nodes that are scaled together. For a fleet, the counts are capacity units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub name: String,
    pub instance_types: Vec<String>,
    pub desired: u32,
    /// For a fleet, how much of `desired` is spot capacity.
    pub desired_spot: Option<u32>,
    /// The size that the provider aims at. It differs from `desired` during a change, and after one made outside Muster.
    pub requested: Option<u32>,
    pub running: u32,
    pub state: GroupState,
    pub state_reason: Option<String>,
    pub scalable: bool,
    /// The autoscaler that owns the count, if one does.
    pub scaled_by: Option<String>,
}

/// A node group as a spec asks for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupSpec {
    pub name: String,
    pub instance_types: Vec<String>,
    pub count: Count,
    /// Fleets count spot capacity apart.
    pub spot_count: Option<Count>,
    /// Why the group cannot be resized, if it cannot.
    pub fixed_because: Option<String>,
    pub scaled_by: Option<String>,
    #[serde(default, skip_serializing_if = "Billing::is_plain")]
    pub billing: Billing,
}

/// What a group's cost depends on besides its instance types and its size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    /// All of its nodes are spot or preemptible.
    pub spot: bool,
    /// For each instance type, the units of the group's size that one node counts as. Empty if that is 1 for all.
    pub weights: Vec<u32>,
    /// The largest size that the provider's own autoscaler or schedule may give it, where the spec tells.
    pub ceiling: Option<u32>,
    /// That autoscaler may also put here the nodes that other groups' ceilings leave room for.
    pub takes_others_room: bool,
    /// Dear hardware that each node has beyond its instance type, such as `2x_nvidia-tesla-t4`.
    pub extras: Vec<String>,
}

/// A size, and the place in the document that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub value: u32,
    pub path: String,
}

/// The answer to a request that changes a cluster.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Accepted {
    pub cluster: Cluster,
    /// `null` when the provider needs no call.
    pub job: Option<Job>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ScaleRequest {
    /// The name of one of the cluster's `groups`.
    pub group: String,
    /// The new size. For a fleet, the on-demand capacity.
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub count: u32,
    /// For a fleet, the spot capacity. It stays as it is when left out.
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub spot_count: Option<u32>,
    /// Pauses Muster's own autoscaler. This version has none, and refuses the field.
    pub hold: Option<Span>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ClusterPatch {
    /// Hands it over to another member of its team.
    pub owner: Option<String>,
    /// On, Muster writes nothing more to the cluster, and a change that is under way fails at its next call.
    pub observe_only: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ClusterFilter {
    pub team: Option<String>,
    pub kind: Option<String>,
    pub state: Option<ClusterState>,
    pub owner: Option<String>,
    /// `key=value`, or just `key`.
    pub label: Option<String>,
    /// Text to find in the name, the description or the provider's id.
    pub q: Option<String>,
    /// `false` for clusters that have not ended, `true` for those that have.
    pub ended: Option<bool>,
    /// `true` for clusters that were changed outside Muster, `false` for the others.
    pub drifted: Option<bool>,
    #[serde(flatten)]
    pub paging: Paging,
}

impl Cluster {
    pub fn running_nodes(&self) -> u32 {
        self.groups.iter().map(|group| group.running).sum()
    }

    pub fn desired_nodes(&self) -> u32 {
        self.groups.iter().map(|group| group.desired).sum()
    }

    /// The older revision that the provider still runs, if it does.
    pub fn behind_at(&self) -> Option<i32> {
        self.applied_revision.filter(|applied| *applied != self.revision && !self.state.has_ended())
    }
}

impl Group {
    /// The size at the provider, when that has settled on another one than Muster asked for.
    pub fn settled_otherwise(&self) -> Option<u32> {
        self.requested.filter(|requested| *requested != self.desired && self.state == GroupState::Ready)
    }

    /// The `count` of a scale request that would change nothing.
    pub fn count(&self) -> u32 {
        self.desired.saturating_sub(self.desired_spot.unwrap_or(0))
    }
}

impl Billing {
    fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub fn weight(&self, instance_type: usize) -> u32 {
        self.weights.get(instance_type).map_or(1, |weight| (*weight).max(1))
    }
}

impl GroupSpec {
    /// What its nodes are called in a price list: each instance type, with the extras after an underscore.
    pub fn priced_types(&self) -> Vec<String> {
        let with_extras = |name: &String| [std::slice::from_ref(name), &self.billing.extras].concat().join("_");
        self.instance_types.iter().map(with_extras).collect()
    }

    /// The most nodes that it can take to reach `size`.
    pub fn nodes(&self, size: u32) -> u32 {
        size.div_ceil((0..self.instance_types.len()).map(|index| self.billing.weight(index)).min().unwrap_or(1))
    }

    pub fn counts(&self) -> impl Iterator<Item = &Count> {
        std::iter::once(&self.count).chain(&self.spot_count)
    }

    pub fn total(&self) -> u32 {
        self.counts().map(|count| count.value).sum()
    }

    /// The size that the provider aims at, unless a change is about to give it another.
    pub fn meant_size(&self, observed: &[ObservedGroup], is_changing: bool) -> u32 {
        let seen = observed.iter().find(|seen| seen.name == self.name);
        seen.filter(|_| !is_changing || self.scaled_by.is_some()).map_or(self.total(), |seen| seen.requested)
    }

    /// The most that it can have without anybody asking Muster.
    pub fn largest(&self) -> u32 {
        self.total().max(self.billing.ceiling.unwrap_or(0))
    }

    /// The group as users see it: what is asked for, beside what the provider reports.
    pub fn beside(self, observed: Option<&Observed>, ended: bool) -> Group {
        let seen = observed.filter(|_| !ended).and_then(|all| all.groups.iter().find(|group| group.name == self.name));
        let unseen = if ended { GroupState::Ended } else { GroupState::Pending };
        Group {
            desired: seen.filter(|_| self.scaled_by.is_some()).map_or(self.total(), |seen| seen.requested),
            desired_spot: self.spot_count.map(|count| count.value),
            requested: seen.map(|seen| seen.requested),
            running: seen.map_or(0, |seen| seen.running),
            state: seen.map_or(unseen, |seen| seen.state),
            state_reason: seen.and_then(|seen| seen.reason.clone()),
            scalable: self.fixed_because.is_none(),
            scaled_by: self.scaled_by,
            name: self.name,
            instance_types: self.instance_types,
        }
    }
}

/// All that a cluster's state depends on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Situation {
    /// The newest job that has not ended.
    pub job: Option<JobType>,
    /// `Starting` from the moment a create may have been sent. `None` while nothing was.
    pub phase: Option<Phase>,
    pub has_been_ready: bool,
    /// An intent is unsettled, or a resource besides the current one still runs.
    pub loose_ends: bool,
    /// With no job left, the user's last one if it succeeded.
    pub fulfilled: Option<JobType>,
}

impl ClusterState {
    pub fn of(situation: Situation) -> Self {
        use JobType::*;
        match (situation.phase, situation.job) {
            _ if situation.fulfilled == Some(Forget) => Self::Forgotten,
            (_, Some(Terminate)) | (Some(Phase::Ending | Phase::Spent(_)), _) => Self::Terminating,
            (None, Some(_)) => Self::Pending,
            (Some(Phase::Stopping), _) | (Some(Phase::Ready | Phase::Resuming), Some(Stop)) => Self::Stopping,
            (Some(Phase::Resuming), _) | (Some(Phase::Stopped), Some(Start)) => Self::Starting,
            (Some(Phase::Stopped), _) => Self::Stopped,
            (Some(Phase::Starting | Phase::Ready), Some(Replace | Revert)) => Self::Updating,
            (Some(Phase::Starting), _) => Self::Creating,
            (Some(Phase::Ready), Some(Create | Update | Scale)) if !situation.has_been_ready => Self::Creating,
            (Some(Phase::Ready), Some(Create | Update | Scale)) => Self::Updating,
            (Some(Phase::Ready), _) => Self::Running,
            _ if situation.loose_ends => Self::Terminating,
            _ if situation.fulfilled == Some(Terminate) => Self::Terminated,
            (None | Some(Phase::Ended(Ending::Failed)), _) => Self::Failed,
            (Some(Phase::Ended(_)), _) => Self::Terminated,
        }
    }

    pub fn is_powered_down(self) -> bool {
        matches!(self, Self::Stopping | Self::Stopped | Self::Starting)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Terminated | Self::Failed | Self::Forgotten)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cluster_has_ended_while_something_may_be_left_at_the_provider() {
        for phase in [None, Some(Phase::Ended(Ending::Failed)), Some(Phase::Ended(Ending::Terminated))] {
            let situation = Situation { phase, fulfilled: Some(JobType::Terminate), ..Situation::default() };
            assert_eq!(ClusterState::of(situation), ClusterState::Terminated);
            assert_eq!(ClusterState::of(Situation { loose_ends: true, ..situation }), ClusterState::Terminating);
        }
    }

    #[test]
    fn a_scale_that_supersedes_a_create_still_reads_as_creating() {
        let situation = Situation { job: Some(JobType::Scale), phase: Some(Phase::Ready), ..Situation::default() };
        assert_eq!(ClusterState::of(situation), ClusterState::Creating);
        assert_eq!(ClusterState::of(Situation { has_been_ready: true, ..situation }), ClusterState::Updating);
    }

    #[test]
    fn a_create_that_ended_with_nothing_sent_has_failed() {
        assert_eq!(ClusterState::of(Situation::default()), ClusterState::Failed);
    }
}
