//! An instance group or a fleet as EMR describes it, in one form for both.

use aws_sdk_emr::types as sdk;
use muster_core::model::{Count, GroupSpec, GroupState, ObservedGroup};

use super::{
    adapter_state::{Call, KnownGroup, without_token},
    spec::{CORE, MASTER, NodeRole, Size, TASK_FLEET},
};

#[derive(Debug, Clone, PartialEq)]
pub struct LivePool {
    pub id: String,
    pub label: String,
    /// The document's name for an adopted task group.
    pub alias: Option<String>,
    pub role: NodeRole,
    pub is_fleet: bool,
    pub requested: Size,
    pub running: Size,
    /// How far above its target a fleet may land, since a node can count as several units.
    pub overshoot: u32,
    pub state: GroupState,
    pub reason: Option<String>,
    pub policy: Option<sdk::AutoScalingPolicyStatus>,
    description: Description,
}

#[derive(Debug, Clone, PartialEq)]
enum Description {
    Group(Box<sdk::InstanceGroup>),
    Fleet(Box<sdk::InstanceFleet>),
}

impl LivePool {
    pub fn is(&self, known: &KnownGroup) -> bool {
        self.role == NodeRole::Task && known.id.as_ref().map_or(known.label == self.label, |id| *id == self.id)
    }

    pub fn group(&self) -> Option<&sdk::InstanceGroup> {
        match &self.description {
            Description::Group(group) => Some(group),
            Description::Fleet(_) => None,
        }
    }

    pub fn fleet(&self) -> Option<&sdk::InstanceFleet> {
        match &self.description {
            Description::Group(_) => None,
            Description::Fleet(fleet) => Some(fleet),
        }
    }

    /// EMR goes on describing a policy that it has detached, or could not attach.
    pub fn attached_policy(&self) -> Option<&sdk::AutoScalingPolicyDescription> {
        use sdk::AutoScalingPolicyState::*;
        let state = self.policy.as_ref().and_then(|status| status.state());
        self.group()?.auto_scaling_policy().filter(|_| !matches!(state, Some(Detaching | Detached | Failed)))
    }

    /// In seconds.
    pub fn shrink_timeout(&self) -> Option<i32> {
        self.group()?.shrink_policy()?.decommission_timeout
    }

    /// Whether `call` is a resize of this pool to the size that it now aims at.
    pub fn shows(&self, call: &Call) -> bool {
        match call {
            Call::ResizeGroup { id, count, .. } => (id, *count) == (&self.id, self.requested.count),
            Call::ModifyFleet { id, size, .. } => (id, *size) == (&self.id, self.requested),
            _ => false,
        }
    }

    pub fn observed(&self, name: &str) -> ObservedGroup {
        ObservedGroup {
            reason: self.reason.clone().filter(|_| self.state == GroupState::Suspended),
            running_spot: self.is_fleet.then_some(self.running.spot),
            is_launched: self.is_bootstrapping(),
            ..ObservedGroup::new(name, self.requested.total(), self.running.total(), self.state)
        }
    }

    fn is_bootstrapping(&self) -> bool {
        let state = match &self.description {
            Description::Group(group) => group.status().and_then(|it| it.state()).map(|it| it.as_str()),
            Description::Fleet(fleet) => fleet.status().and_then(|it| it.state()).map(|it| it.as_str()),
        };
        state == Some("BOOTSTRAPPING")
    }

    /// What Muster needs in order to price a pool that no spec describes.
    pub fn described(&self) -> GroupSpec {
        let mut group = GroupSpec::outside(self.name(), Vec::new(), self.requested.count);
        match &self.description {
            Description::Group(found) => {
                group.instance_types.extend(found.instance_type.clone());
                group.billing.spot = found.market == Some(sdk::MarketType::Spot);
            }
            Description::Fleet(found) => {
                for config in found.instance_type_specifications() {
                    group.instance_types.push(config.instance_type.clone().unwrap_or_default());
                    group.billing.weights.push(config.weighted_capacity.map_or(1, i32::unsigned_abs));
                }
                group.spot_count = Some(Count { value: self.requested.spot, path: String::new() });
            }
        }
        group
    }

    /// The pool's name in Muster.
    pub fn name(&self) -> &str {
        match self.role {
            NodeRole::Master => MASTER,
            NodeRole::Core => CORE,
            NodeRole::Task if self.is_fleet => TASK_FLEET,
            NodeRole::Task => self.alias.as_deref().or(without_token(&self.label)).unwrap_or(&self.label),
        }
    }
}

impl From<sdk::InstanceGroup> for LivePool {
    fn from(group: sdk::InstanceGroup) -> Self {
        let status = group.status();
        Self {
            role: role(group.instance_group_type().map(|role| role.as_str())),
            is_fleet: false,
            requested: size(group.requested_instance_count, None),
            running: size(group.running_instance_count, None),
            overshoot: 0,
            state: state(status.and_then(|status| status.state()).map(|state| state.as_str())),
            reason: status
                .and_then(|status| status.state_change_reason()?.message.clone())
                .filter(|text| !text.is_empty()),
            policy: group.auto_scaling_policy().and_then(|policy| policy.status.clone()),
            id: group.id().unwrap_or_default().into(),
            label: group.name().unwrap_or_default().into(),
            alias: None,
            description: Description::Group(Box::new(group)),
        }
    }
}

impl From<sdk::InstanceFleet> for LivePool {
    fn from(fleet: sdk::InstanceFleet) -> Self {
        let status = fleet.status();
        let heaviest = fleet.instance_type_specifications().iter().filter_map(|spec| spec.weighted_capacity).max();
        Self {
            role: role(fleet.instance_fleet_type().map(|role| role.as_str())),
            is_fleet: true,
            requested: size(fleet.target_on_demand_capacity, fleet.target_spot_capacity),
            running: size(fleet.provisioned_on_demand_capacity, fleet.provisioned_spot_capacity),
            overshoot: heaviest.map_or(0, |weight| weight.unsigned_abs().saturating_sub(1)),
            state: state(status.and_then(|status| status.state()).map(|state| state.as_str())),
            reason: status
                .and_then(|status| status.state_change_reason()?.message.clone())
                .filter(|text| !text.is_empty()),
            policy: None,
            id: fleet.id().unwrap_or_default().into(),
            label: fleet.name().unwrap_or_default().into(),
            alias: None,
            description: Description::Fleet(Box::new(fleet)),
        }
    }
}

fn size(count: Option<i32>, spot: Option<i32>) -> Size {
    let units = |units: Option<i32>| units.unwrap_or(0).max(0).unsigned_abs();
    Size { count: units(count), spot: units(spot) }
}

fn role(word: Option<&str>) -> NodeRole {
    match word {
        Some("MASTER") => NodeRole::Master,
        Some("CORE") => NodeRole::Core,
        _ => NodeRole::Task,
    }
}

fn state(word: Option<&str>) -> GroupState {
    match word.unwrap_or_default() {
        "PROVISIONING" | "BOOTSTRAPPING" => GroupState::Starting,
        "RUNNING" => GroupState::Ready,
        "RESIZING" => GroupState::Resizing,
        "SUSPENDED" | "ARRESTED" => GroupState::Suspended,
        "TERMINATING" | "TERMINATED" | "SHUTTING_DOWN" | "ENDED" => GroupState::Ended,
        _ => GroupState::Updating,
    }
}
