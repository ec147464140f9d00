//! Records what a provider said about a resource, for jobs and for the sync alike.

use muster_core::model::{EventType, Fault, FaultClass, Observed, PendingTeardown, Phase, Transition, labels_among};
use muster_providers::{Next, Observation, PlannedCall, Profile};

use crate::{
    app::{
        LockedCluster, Result,
        automation::{lifetime, metrics},
        context::cloud::Cloud,
        documents::descriptions,
    },
    store::{
        clusters::{self, ClusterRow},
        resources::{self, ResourceRole, ResourceRow},
        usage, watches,
    },
};

/// A job's progress text while [`record`] returns `None`.
pub const UNKNOWN: &str = "The provider does not know the cluster; asking again";

/// Splits the result so that a failed observation can still be recorded. A failure has no next call.
pub fn split(
    looked: Result<(Observation, Next<PlannedCall>), Fault>,
) -> (Result<Observation, Fault>, Next<PlannedCall>) {
    match looked {
        Ok((observation, next)) => (Ok(observation), next),
        Err(fault) => (Err(fault), Next::Done),
    }
}

/// Records an observation. Returns `None` after a first "no such cluster", which needs to be confirmed.
pub async fn record(
    tx: &mut LockedCluster<'_>,
    cloud: &Cloud<'_>,
    cluster: &ClusterRow,
    resource: &ResourceRow,
    observation: Result<Observation, Fault>,
) -> Result<Option<Observed>> {
    let Observation { handle, mut observed, gauges, profile, .. } = match observation {
        Ok(observation) => observation,
        Err(fault) if fault.class != FaultClass::Gone => return Err(fault.into()),
        Err(_) if resources::note_missing(tx, resource.id, cloud.account.settle_seconds).await? => {
            Observation::bare(resource.handle(), Observed::gone())
        }
        Err(_) => return Ok(None),
    };
    // Muster does not delete the remains of a cluster that it only observes.
    if let (Phase::EndedNeedsDelete(ending), true) =
        (observed.phase, cluster.observe_only && resource.role == ResourceRole::Current)
    {
        observed.phase = Phase::Ended(ending);
    }
    resources::set_observed(tx, resource.id, &handle, &observed).await?;
    if let Some(replies) = profile.replies.as_ref().filter(|_| !resource.role.is_leftover()) {
        descriptions::save(tx.app(), tx, resource.id, (replies, &observed), cloud.account.settle_seconds).await?;
    }
    if let Some(at) = profile.ended_at.filter(|_| observed.has_ended()) {
        usage::close_at(tx, resource.id, at).await?;
    }
    let known = resource.observed.as_ref().map_or(&[][..], |before| &before.warnings);
    for warning in observed.warnings.iter().filter(|warning| !known.contains(warning)) {
        tx.emit(None, EventType::ProviderWarning, warning.as_str());
    }
    if profile.inner_id.is_some()
        && (&profile.inner_id, profile.is_inner_part) != (&resource.inner_id, resource.is_inner_part)
    {
        resources::set_inner(tx, resource.id, &profile).await?;
    }
    if resource.role == ResourceRole::Current {
        lifetime::follow_provider(tx, cluster, &observed).await?;
        note_profile(tx, cluster, resource, &profile).await?;
    }
    if let Phase::EndedNeedsDelete(ending) = observed.phase {
        let teardown = PendingTeardown { ending, cause: observed.end_as_error() };
        resources::transition(tx, resource, &Transition::BeginTeardown(teardown)).await?;
    }
    if !gauges.is_empty() && resource.role == ResourceRole::Current {
        metrics::record_gauges(tx, &gauges).await?;
    }
    Ok(Some(observed))
}

async fn note_profile(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    resource: &ResourceRow,
    profile: &Profile,
) -> Result<()> {
    let is_news = |found: &Option<String>, known: &Option<String>| found.is_some() && found != known;
    if is_news(&profile.name, &cluster.provider_name) || is_news(&profile.release, &cluster.release) {
        clusters::set_profile(tx, cluster.id, profile.name.as_deref(), profile.release.as_deref()).await?;
        usage::fill_in_provider_name(tx, cluster.id).await?;
    }
    if cluster.found_by_watch {
        if let Some(at) = profile.ended_at {
            resources::set_ended_at(tx, resource.id, at).await?;
        }
        if labels_among(&profile.tags) != cluster.labels {
            watches::make_due(tx, cluster.id).await?;
        }
    }
    Ok(())
}
