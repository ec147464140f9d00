//! Node groups: the view of a spec that is the same for every kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Disks, GroupState, OWN_AUTOSCALER, Observed, ObservedGroup};

/// Nodes that are scaled together. For a fleet, the counts are capacity units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub name: String,
    pub instance_types: Vec<String>,
    pub desired: u32,
    /// For a fleet, how much of `desired` is spot capacity.
    pub desired_spot: Option<u32>,
    /// The size that the provider aims at. Differs from `desired` during a change, or after a change outside Muster.
    pub requested: Option<u32>,
    pub running: u32,
    /// `running` as a number of nodes. Until Muster has read a fleet's nodes, this assumes the fleet's smallest weight.
    pub running_nodes: u32,
    /// `desired` as a number of nodes, calculated like `running_nodes`.
    pub desired_nodes: u32,
    pub state: GroupState,
    pub state_reason: Option<String>,
    pub scalable: bool,
    /// The autoscaler that owns the count, if one does.
    pub scaled_by: Option<String>,
    /// `false` for a group that runs at the provider although the document does not have it.
    pub in_document: bool,
}

/// A node group as a spec asks for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupSpec {
    pub name: String,
    pub instance_types: Vec<String>,
    pub count: Count,
    /// Fleets count spot capacity separately.
    pub spot_count: Option<Count>,
    /// Why the group cannot be resized, if it cannot.
    pub fixed_because: Option<String>,
    /// The provider's autoscaler, if one sizes the group.
    pub scaled_by: Option<String>,
    /// Whether Muster's own autoscaler sizes the group. `count` is then the size that the autoscaler last chose.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_autoscaled: bool,
    #[serde(default, skip_serializing_if = "Billing::is_plain")]
    pub billing: Billing,
}

/// What a group's cost depends on besides its instance types and its size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    /// The group's nodes are spot or preemptible, except those that `on_demand_share` keeps.
    pub spot: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand_share: Option<OnDemandShare>,
    /// For each instance type, the units of the group's size that one node counts as. Empty if that is 1 for all.
    pub weights: Vec<u32>,
    /// The largest size that an autoscaler or a schedule may give the group, if the document says.
    pub ceiling: Option<u32>,
    /// The provider's autoscaling policy that holds the group's maximum, if it is separate from the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The provider's autoscaler may also add nodes to this group out of the unused ceilings of other groups.
    pub takes_others_room: bool,
    /// Billed hardware that each node has in addition to its instance type, such as `2x_nvidia-tesla-t4`.
    pub extras: Vec<String>,
    /// For each instance type, the disks of one node, with those that the provider adds. One item stands for all types.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disks: Vec<Disks>,
    /// The group's nodes cost nothing.
    pub is_free: bool,
}

/// The part of a spot group that is on demand: the first `base` nodes, and `percent` of the rest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OnDemandShare {
    pub base: u32,
    pub percent: u32,
}

impl OnDemandShare {
    /// Rounds up, so that a cost is never too low.
    pub fn of(self, size: u32) -> u32 {
        let above = size.saturating_sub(self.base).saturating_mul(self.percent).div_ceil(100);
        self.base.saturating_add(above).min(size)
    }
}

/// A size, and the place in the document that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub value: u32,
    pub path: String,
}

impl Group {
    /// The provider's size for a ready group, if it differs from the size that Muster asked for.
    pub fn settled_otherwise(&self) -> Option<u32> {
        self.requested.filter(|requested| *requested != self.desired && self.state == GroupState::Ready)
    }

    /// Whether the group's sizes are capacity units that differ from its node counts.
    pub fn counts_units(&self) -> bool {
        (self.running, self.desired) != (self.running_nodes, self.desired_nodes)
    }

    pub fn provider_autoscaler(&self) -> Option<&str> {
        self.scaled_by.as_deref().filter(|autoscaler| *autoscaler != OWN_AUTOSCALER)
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

    pub fn disks(&self, instance_type: usize) -> Disks {
        self.disks.get(instance_type).or(self.disks.first()).cloned().unwrap_or_default()
    }

    pub fn weight(&self, instance_type: usize) -> u32 {
        self.weights.get(instance_type).map_or(1, |weight| (*weight).max(1))
    }
}

impl GroupSpec {
    /// A group that only the provider has.
    pub fn outside(name: &str, instance_types: Vec<String>, size: u32) -> Self {
        Self {
            name: name.into(),
            instance_types,
            count: Count { value: size, path: String::new() },
            spot_count: None,
            fixed_because: Some("the group is not in the document".into()),
            scaled_by: None,
            is_autoscaled: false,
            billing: Billing::default(),
        }
    }

    /// The group's names in a price list: each instance type, joined to the extras with underscores.
    pub fn priced_types(&self) -> Vec<String> {
        self.instance_types.iter().map(|name| self.priced_type(name)).collect()
    }

    pub fn priced_type(&self, instance_type: &str) -> String {
        [&[instance_type.to_owned()], &self.billing.extras[..]].concat().join("_")
    }

    /// The names that a price list needs for this group: its instance types and its disks.
    pub fn priced_names(&self) -> impl Iterator<Item = String> {
        self.priced_types().into_iter().chain(self.billing.disks.iter().flat_map(Disks::priced).map(|(name, _)| name))
    }

    /// The most nodes that may be needed to reach `size`.
    pub fn nodes(&self, size: u32) -> u32 {
        size.div_ceil((0..self.instance_types.len()).map(|index| self.billing.weight(index)).min().unwrap_or(1))
    }

    pub fn counts(&self) -> impl Iterator<Item = &Count> {
        std::iter::once(&self.count).chain(&self.spot_count)
    }

    pub fn total(&self) -> u32 {
        self.counts().map(|count| count.value).sum()
    }

    /// The provider's target size. Falls back to the spec's size if the provider lacks the group, or if a change is
    /// under way and no autoscaler of the provider sizes the group.
    pub fn meant_size(&self, observed: &[ObservedGroup], is_changing: bool) -> u32 {
        let seen = observed.iter().find(|seen| seen.name == self.name);
        seen.filter(|_| !is_changing || self.scaled_by.is_some()).map_or(self.total(), |seen| seen.requested)
    }

    /// The autoscaler that owns the group's count: Muster's or the provider's.
    pub fn owner(&self) -> Option<&str> {
        self.scaled_by.as_deref().or(self.is_autoscaled.then_some(OWN_AUTOSCALER))
    }

    /// Only masters are fixed, and they run no work.
    pub fn is_worker(&self) -> bool {
        self.fixed_because.is_none()
    }

    /// The largest size that the group can reach without a request from a user.
    pub fn largest(&self) -> u32 {
        self.total().max(self.billing.ceiling.unwrap_or(0))
    }

    /// All groups as users see them: the document's groups, followed by those that exist only at the provider.
    pub fn shown(groups: Vec<Self>, observed: Option<&Observed>, ended: bool) -> Vec<Group> {
        let seen = observed.filter(|_| !ended).map_or(&[][..], |observed| &observed.groups);
        let outside = |group: Self| Group { in_document: false, ..group.beside(observed, ended) };
        let outside: Vec<_> = ObservedGroup::outside(seen, &groups).map(outside).collect();
        groups.into_iter().map(|group| group.beside(observed, ended)).chain(outside).collect()
    }

    /// Combines the desired group with what the provider reports.
    fn beside(self, observed: Option<&Observed>, ended: bool) -> Group {
        let seen = observed.filter(|_| !ended).and_then(|all| all.groups.iter().find(|group| group.name == self.name));
        let unseen = if ended { GroupState::Ended } else { GroupState::Pending };
        let desired = seen.filter(|_| self.scaled_by.is_some()).map_or(self.total(), |seen| seen.requested);
        let running = seen.map_or(0, |seen| seen.running);
        let counted = seen.map(|seen| seen.nodes.iter().map(|set| set.count).sum()).filter(|nodes| *nodes > 0);
        let nodes = |size| counted.filter(|_| size == running).unwrap_or_else(|| self.nodes(size));
        Group {
            desired,
            running,
            desired_nodes: nodes(desired),
            running_nodes: nodes(running),
            desired_spot: self.spot_count.map(|count| count.value),
            requested: seen.map(|seen| seen.requested),
            state: seen.map_or(unseen, |seen| seen.state),
            state_reason: seen.and_then(|seen| seen.reason.clone()),
            scalable: self.fixed_because.is_none(),
            scaled_by: self.scaled_by.or(self.is_autoscaled.then(|| OWN_AUTOSCALER.into())),
            name: self.name,
            instance_types: self.instance_types,
            in_document: true,
        }
    }
}

/// The most nodes that an autoscaling policy may give each group, by the group's name.
pub type Ceilings = std::collections::BTreeMap<String, u32>;
