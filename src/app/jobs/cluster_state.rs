//! Keeps a cluster's state and cost in step with its jobs and resources.
//!
//! Whoever changes those calls this before committing.

use heck::ToTitleCase;
use muster_core::model::{ClusterState, Job, JobState, JobType, Observed, Phase, SYSTEM, Situation};
use uuid::Uuid;

use super::queue;
use crate::{
    app::{Result, Transaction, costs, steps},
    store::{
        self,
        clusters::{self, ClusterRow},
        drifts, jobs,
        resources::{self, ResourceRole, ResourceRow},
    },
};

/// The cluster must be locked.
pub async fn update(tx: &mut Transaction<'_>, id: Uuid) -> Result<()> {
    let cluster = clusters::get(tx, id).await?;
    if cluster.state.has_ended() {
        // A twin can turn up even now.
        return costs::meter(tx, id).await;
    }
    let mut job = jobs::unfinished(tx, id).await?;
    let mut all = resources::of_cluster(tx, id).await?;
    if job.is_none() {
        reinstate(tx, &mut all).await?;
    }
    for resource in &mut all {
        if resource.role == ResourceRole::Successor && job.is_none_or(|job| job.job_type != JobType::Replace) {
            resources::dismiss_successor(tx, id).await?;
            resource.role = ResourceRole::Surplus;
            // A second cluster is a bill, so it does not wait for the sync.
            if job.is_none() && resource.exists() {
                jobs::insert(tx, Uuid::now_v7(), id, JobType::Cleanup, None, SYSTEM).await?;
                job = jobs::unfinished(tx, id).await?;
            }
        }
        let is_wanted = job.is_some() && matches!(resource.role, ResourceRole::Current | ResourceRole::Successor);
        if !is_wanted && resource.ended_at.is_none() && !resource.exists() {
            resources::close(tx, resource.id).await?;
        } else if job.is_none() && resource.is_provisioning {
            resources::end_trial(tx, resource.id).await?;
        }
    }
    let is_never_made =
        |resource: &&ResourceRow| job.is_none() && resource.adapter_state.is_none() && !resource.unsettled;
    let current = all.iter().find(|resource| resource.role == ResourceRole::Current).filter(|it| !is_never_made(it));
    let last_user_job = if job.is_none() { Some(jobs::last_user_job(tx, id).await?) } else { None };

    let was_cancelled = |job: &Job| job.job_type.creates() && job.state == JobState::Cancelled;
    // Nothing has failed where a create was not let through.
    let was_declined = last_user_job.as_ref().is_some_and(was_cancelled) && store::approvals::lacks_one(tx, id).await?;
    let fulfilled = last_user_job.as_ref().filter(|job| job.state == JobState::Succeeded).map(|job| job.job_type);

    let observed = current.and_then(|resource| resource.observed.as_ref());
    let pending_teardown = current.and_then(|resource| resource.pending_teardown.as_ref());
    let state = ClusterState::of(Situation {
        job: job.map(|job| job.job_type),
        phase: current.map(|resource| match (pending_teardown, resource.ended_at) {
            (None, _) => observed.map_or(Phase::Starting, |observed| observed.phase),
            (Some(_), None) => Phase::Ending,
            (Some(pending_teardown), Some(_)) => Phase::Ended(pending_teardown.ending),
        }),
        has_been_ready: current.is_some_and(|resource| resource.ready_at.is_some()),
        loose_ends: all
            .iter()
            .any(|resource| resource.unsettled || (resource.role != ResourceRole::Current && resource.exists())),
        fulfilled: fulfilled.or(was_declined.then_some(JobType::Terminate)),
    });
    // To a provider, that is a request like any other.
    let is_own_end = |job: &Job| job.job_type == JobType::Terminate && job.requested_by == SYSTEM;
    let by_timer = last_user_job.as_ref().filter(|job| state == ClusterState::Terminated && is_own_end(job));
    let by_timer =
        by_timer.map(|job| format!("Muster ended it. {}", job.summary.as_deref().unwrap_or("A timer ran out.")));
    let of_job = last_user_job
        .filter(|job| job.state == JobState::Failed || state == ClusterState::Failed || was_declined)
        .filter(|job| job.job_type != JobType::Revert || cluster.drifted)
        .and_then(|job| job.error);
    let of_job = of_job.filter(|_| state != ClusterState::Terminated || was_declined).map(|error| error.message);
    // That it is gone is no news to whoever asked for that.
    let is_news =
        |reason: &String| fulfilled != Some(JobType::Terminate) || Some(reason) != Observed::gone().reason.as_ref();
    let of_provider = observed.and_then(|observed| observed.reason.clone()).filter(is_news);
    let let_go = (state == ClusterState::Forgotten && observed.is_some_and(|observed| !observed.phase.is_over()))
        .then(|| "Muster no longer manages the cluster. It still runs at the provider, and is billed.".into());
    let reason = pending_teardown
        .map(|pending_teardown| pending_teardown.cause.message.clone())
        .or(let_go)
        .or(by_timer)
        .or(of_provider)
        .or(of_job);

    if (state, &reason) != (cluster.state, &cluster.state_reason) {
        clusters::set_state(tx, id, state, reason.as_deref()).await?;
    }
    if state.has_ended() {
        drifts::clear(tx, id).await?;
        store::automation::delete(tx, id).await?;
        queue::withdraw_outdated_approval(tx, id).await?;
        for step in store::steps::unfinished(tx, id).await? {
            steps::records::follow(tx, SYSTEM, &step).await?;
        }
    }
    if state != cluster.state {
        jobs::wake(tx, id, &[]).await?;
        let why = reason.filter(|_| state.has_ended()).map(|reason| format!(": {reason}")).unwrap_or_default();
        tx.emit(id, None, format!("cluster.{state}"), format!("{}{why}", state.to_string().to_title_case()));
    }
    costs::meter_loaded(tx, &ClusterRow { state, ..cluster }, &all, job.map(|job| job.job_type)).await
}

/// Where the old resource had to end first and its job could not end it, it is the cluster's again. Or else a cleanup
/// would end it some day, with nobody there to make the new one.
async fn reinstate(tx: &mut Transaction<'_>, all: &mut [ResourceRow]) -> Result<()> {
    let unmade =
        all.iter().position(|it| it.role == ResourceRole::Current && it.adapter_state.is_none() && !it.unsettled);
    let old = all.iter().rposition(|it| it.role == ResourceRole::Retired && it.exists());
    if let (Some(unmade), Some(old)) = (unmade, old) {
        for (index, role) in [(unmade, ResourceRole::Surplus), (old, ResourceRole::Current)] {
            resources::set_role(tx, all[index].id, role).await?;
            all[index].role = role;
        }
    }
    Ok(())
}
