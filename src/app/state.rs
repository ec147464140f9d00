//! Keeps a cluster's state in step with its jobs and resources. Whoever changes those calls this before committing.

use heck::ToTitleCase;
use uuid::Uuid;

use super::{Result, Transaction};
use crate::{
    model::*,
    store::{clusters, jobs, resources},
};

/// The cluster must be locked.
pub async fn update(tx: &mut Transaction<'_>, id: Uuid) -> Result<()> {
    let cluster = clusters::get(tx, id).await?;
    if cluster.state.has_ended() {
        return Ok(());
    }
    let job = jobs::unfinished(tx, id).await?;
    let all = resources::of_cluster(tx, id).await?;
    let mut current = all.iter().find(|resource| !resource.surplus);
    if let Some(never_made) = current.take_if(|it| job.is_none() && it.memo.is_none() && !it.unsettled) {
        resources::close(tx, never_made.id).await?;
    }
    let last_wish = if job.is_none() { Some(jobs::last_wish(tx, id).await?) } else { None };

    let observed = current.and_then(|resource| resource.observed.as_ref());
    let demise = current.and_then(|resource| resource.demise.as_ref());
    let state = ClusterState::of(Situation {
        job: job.map(|job| job.job_type),
        phase: current.map(|resource| match (demise, resource.ended_at) {
            (None, _) => observed.map_or(Phase::Starting, |observed| observed.phase),
            (Some(_), None) => Phase::Ending,
            (Some(demise), Some(_)) => Phase::Ended(demise.ending),
        }),
        has_been_ready: current.is_some_and(|resource| resource.ready_at.is_some()),
        loose_ends: all.iter().any(|resource| resource.unsettled || (resource.surplus && resource.ended_at.is_none())),
        terminated_on_request: last_wish
            .as_ref()
            .is_some_and(|job| (job.job_type, job.state) == (JobType::Terminate, JobState::Succeeded)),
    });
    let of_job = last_wish
        .filter(|job| job.state == JobState::Failed || state == ClusterState::Failed)
        .and_then(|job| job.error);
    let of_job = of_job.filter(|_| state != ClusterState::Terminated).map(|error| error.message);
    let of_provider = observed.and_then(|observed| observed.reason.clone());
    let reason = demise.map(|demise| demise.cause.message.clone()).or(of_provider).or(of_job);

    if (state, &reason) != (cluster.state, &cluster.state_reason) {
        clusters::set_state(tx, id, state, reason.as_deref()).await?;
    }
    if state != cluster.state {
        let why = reason.filter(|_| state.has_ended()).map(|reason| format!(": {reason}")).unwrap_or_default();
        tx.emit(id, None, format!("cluster.{state}"), format!("{}{why}", state.to_string().to_title_case()));
    }
    Ok(())
}
