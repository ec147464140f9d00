//! Records what a provider said about a resource, for jobs and for the sync alike.

use muster_core::{
    automation::{Point, seconds},
    model::{Fault, FaultClass, Observed, PendingTeardown, Phase, Transition},
};
use muster_providers::{Next, Observation, PlannedCall};

use crate::{
    app::{
        LockedCluster, Result, Transaction,
        automation::{lifetime, metrics},
        context::cloud::Cloud,
    },
    store::{
        self,
        clusters::ClusterRow,
        resources::{self, ResourceRole, ResourceRow},
    },
};

/// A job's progress while [`record`] knows nothing.
pub const UNKNOWN: &str = "The provider does not know the cluster; asking again";

/// A look that failed is still recorded, and has nothing to follow it.
pub fn split(
    looked: Result<(Observation, Next<PlannedCall>), Fault>,
) -> (Result<Observation, Fault>, Next<PlannedCall>) {
    match looked {
        Ok((observation, next)) => (Ok(observation), next),
        Err(fault) => (Err(fault), Next::Done),
    }
}

/// Returns what is now known. That is nothing after a first "no such cluster", which is too little to go by.
pub async fn record(
    tx: &mut LockedCluster<'_>,
    cloud: &Cloud<'_>,
    cluster: &ClusterRow,
    resource: &ResourceRow,
    observation: Result<Observation, Fault>,
) -> Result<Option<Observed>> {
    let Observation { handle, mut observed, gauges, .. } = match observation {
        Ok(observation) => observation,
        Err(fault) if fault.class != FaultClass::Gone => return Err(fault.into()),
        Err(_) if resources::note_missing(tx, resource.id, cloud.account.settle_seconds).await? => {
            Observation { handle: resource.handle(), observed: Observed::gone(), actual_spec: None, gauges: Vec::new() }
        }
        Err(_) => return Ok(None),
    };
    // What is left of a cluster that Muster only watches is not Muster's to remove.
    if let (Phase::EndedNeedsDelete(ending), true) =
        (observed.phase, cluster.observe_only && resource.role == ResourceRole::Current)
    {
        observed.phase = Phase::Ended(ending);
    }
    resources::set_observed(tx, resource.id, &handle, &observed).await?;
    if resource.role == ResourceRole::Current {
        lifetime::follow_provider(tx, cluster, &observed).await?;
    }
    if let Phase::EndedNeedsDelete(ending) = observed.phase {
        let teardown = PendingTeardown { ending, cause: observed.end_as_error() };
        resources::transition(tx, resource, &Transition::BeginTeardown(teardown)).await?;
    }
    if !gauges.is_empty() && resource.role == ResourceRole::Current {
        // By whole seconds, so that a job which looks often leaves no more than one sample in each.
        let at = seconds(store::now(tx).await?).floor();
        metrics::record(tx, gauges.into_iter().map(|(name, value)| (name, Point { at, value })).collect()).await?;
    }
    Ok(Some(observed))
}
