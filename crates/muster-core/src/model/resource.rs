//! The life cycle of a resource: one cluster at a provider. `docs/architecture.md` has the diagram.

use super::PendingTeardown;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum ResourceState {
    /// Only a row. No create is on its way to the provider.
    Planned,
    /// The create has an open intent, so the provider may have made the resource.
    CreateInDoubt,
    /// The provider has accepted the create. If the resource does not come up, its job tries a fallback or ends it.
    Provisioning,
    /// Its job ended before the resource was complete. The resource runs and is billed, and stays for its owner to fix.
    Incomplete,
    /// The resource has run its document in full at least once. It may be stopped or changing now.
    Ready,
    /// The resource has failed or ended by itself, and Muster has to delete what is left.
    TearingDown,
    /// Nothing is left at the provider, or Muster has forgotten the resource.
    Ended,
}

/// A change of state that Muster decides on.
///
/// The other changes only record what the provider did. An intent for the create leads from `Planned` to
/// `CreateInDoubt`, and its outcome leads on to `Provisioning` or back. An observed end leads to `Ended`.
#[derive(Debug, Clone, PartialEq)]
pub enum Transition {
    /// No job wants the resource any more, and the provider never made it.
    Discard,
    /// No job looks after the create any more, so no later job may end the resource for being late.
    StopProvisioning,
    BecomeReady,
    BeginTeardown(PendingTeardown),
}

impl ResourceState {
    /// `None` if the transition does not apply in this state.
    pub fn after(self, transition: &Transition) -> Option<Self> {
        match (self, transition) {
            (Self::Planned, Transition::Discard) => Some(Self::Ended),
            (Self::Provisioning, Transition::StopProvisioning) => Some(Self::Incomplete),
            // If the create turns up later, the resource starts as `Incomplete`.
            (Self::CreateInDoubt, Transition::StopProvisioning) => Some(Self::CreateInDoubt),
            (Self::Provisioning | Self::Incomplete, Transition::BecomeReady) => Some(Self::Ready),
            (Self::Provisioning | Self::Incomplete | Self::Ready, Transition::BeginTeardown(_)) => {
                Some(Self::TearingDown)
            }
            _ => None,
        }
    }

    /// Whether the resource is at the provider, or may be.
    pub fn may_exist(self) -> bool {
        !matches!(self, Self::Planned | Self::Ended)
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::model::{Ending, JobError};

    #[test]
    fn no_decision_of_musters_loses_track_of_a_resource_or_brings_one_back() {
        let teardown = PendingTeardown { ending: Ending::Failed, cause: JobError::cancelled_by("ada") };
        let transitions = [
            Transition::Discard,
            Transition::StopProvisioning,
            Transition::BecomeReady,
            Transition::BeginTeardown(teardown),
        ];
        for &state in ResourceState::VARIANTS {
            for next in transitions.iter().filter_map(|transition| state.after(transition)) {
                assert_eq!(next.may_exist(), state.may_exist(), "{state:?} to {next:?}");
                assert!(!matches!(state, ResourceState::TearingDown | ResourceState::Ended), "{state:?} to {next:?}");
            }
        }
    }
}
