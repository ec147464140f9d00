//! Stopping a cluster and starting it again.

use muster_core::model::Issue;

use super::{Adapter, Next, Sent};

pub trait StopsAndStarts: Adapter {
    /// The setting that rules out stopping a cluster with this spec, if there is one.
    fn stop_obstacle(spec: &Self::Spec) -> Option<Issue>;

    /// The next move towards a cluster that runs (`on`) or is stopped.
    fn power(on: bool, live: &Self::Live, sent: &[Sent<Self::Call>]) -> Next<Self::Call>;
}
