//! Queueing, following, cancelling and retrying jobs.

pub mod cluster_state;
pub mod ending;
pub mod power;
pub mod queue;
pub mod runs;

use std::time::Duration;

use muster_core::model::{Code, EventType, Job, JobError, JobFilter, JobState, JobType, Page, Problem, Retry, SYSTEM};
use queue::{enqueue, stop};
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Actor, App, Error, LockedCluster, Result, Transaction,
    context::{
        events::Follower,
        lookup::{self, Target, find_cluster, find_team},
        preconditions,
    },
    documents::history::History,
    policies::admission::AdmissionRequest,
    steps,
};
use crate::store::{self, audit, clusters::ClusterRow, jobs, resources};

pub async fn list(app: &App, actor: &Actor, filter: &JobFilter) -> Result<Page<Job>> {
    let (mut db, window) = (app.db().await?, filter.paging.window()?);
    let (mut teams, mut cluster) = (actor.visible_teams(), None);
    match (&filter.cluster, &filter.team) {
        (Some(name), team) => {
            let target = Target { team: team.clone(), ..Target::new(name) };
            cluster = Some(find_cluster(&mut db, actor, &target).await?.id);
        }
        (None, Some(team)) => teams = Some(vec![find_team(&mut db, actor, team).await?.id]),
        (None, None) => {}
    }
    let rows = jobs::list(&mut db, teams.as_deref(), cluster, filter, &window).await?;
    Ok(window.page(rows, |job| job.id))
}

/// Returns the job when it has ended, or after `wait` at the latest.
pub async fn view(app: &App, actor: &Actor, id: &str, wait: Duration) -> Result<Job> {
    let not_found = || Error::not_found("job", id);
    let id = Uuid::try_parse(id).map_err(|_| not_found())?;
    let (deadline, teams, mut follower) = (Instant::now() + wait, actor.visible_teams(), None);
    loop {
        let job = jobs::find(&mut *app.db().await?, id, teams.as_deref()).await?.ok_or_else(not_found)?;
        if job.state.has_ended() || Instant::now() >= deadline || app.shutdown.is_cancelled() {
            return Ok(job);
        }
        match &mut follower {
            // Loop at once to read the job again, in case it ended before the follower started.
            None => follower = Some(Follower::of(app, Some(job.cluster_id), None).await?),
            Some(follower) => _ = tokio::time::timeout_at(deadline, follower.next(app)).await.ok().transpose()?,
        }
    }
}

/// Stops further calls and rolls nothing back. A call with an unknown outcome is still settled. For the job of a step
/// or a run, this cancels the steps that the job follows.
pub async fn cancel(app: &App, actor: &Actor, id: &str) -> Result<Job> {
    let (tx, cluster, job) = cancel_uncommitted(app, actor, id).await?;
    finish(tx, actor, "job.cancel", &cluster, job).await
}

pub(super) async fn cancel_uncommitted<'a>(
    app: &'a App,
    actor: &Actor,
    id: &str,
) -> Result<(LockedCluster<'a>, ClusterRow, Uuid)> {
    let (mut tx, cluster, job) = lock(app, actor, id).await?;
    if job.state.has_ended() {
        return Err(Error::refused(Code::Conflict, format!("The job has already ended: it is {}.", job.state)));
    }
    match (job.job_type, store::steps::of_job(&mut tx, job.id).await?) {
        (_, Some(step)) => steps::cancel_one(&mut tx, actor, &cluster, &step).await?,
        (JobType::Run, _) if job.state != JobState::AwaitingApproval => {
            runs::cancel(&mut tx, actor, &cluster, job.id).await?
        }
        _ => {
            refuse_unless_cancellable(&mut tx, actor, &cluster, &job).await?;
            if job.superseded_by.is_none() {
                let why = cancellation(&actor.me.name, &job, &store::intents::summaries_of(&mut tx, job.id).await?);
                stop(&mut tx, job.id, job.job_type, &why).await?;
                if job.job_type == JobType::Replace {
                    super::documents::history::regroup_if_readable(app, &mut tx, cluster.id).await?;
                }
                cluster_state::update(&mut tx).await?;
            }
        }
    }
    Ok((tx, cluster, job.id))
}

/// The error of a cancelled job. Tells the user that the provider continues with the calls in `asked`.
fn cancellation(user: &str, job: &Job, asked: &[String]) -> JobError {
    let plain = JobError::cancelled_by(user);
    if asked.is_empty() || job.job_type == JobType::Replace {
        return plain;
    }
    let message = format!(
        "{} The provider already had the request to {}, and carries on.",
        plain.message,
        asked.join(", and to ")
    );
    let hint = match job.job_type {
        JobType::Create => Some("The cluster is billed while it runs. Terminate it if you do not need it."),
        JobType::Terminate => None,
        _ => Some("To undo the change, ask for the old values."),
    };
    JobError::new(plain.code, message, hint)
}

pub(super) async fn refuse_unless_cancellable(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    cluster: &ClusterRow,
    job: &Job,
) -> Result<()> {
    let now = store::now(tx).await?;
    let is_past_limit = cluster.policy_at.is_some_and(|limit| limit <= now);
    let detail = match job.job_type {
        JobType::Replace if cluster.provider_id.is_none() && has_retired(tx, cluster.id).await? => {
            "The old cluster is already being ended, so to cancel now would leave none. Terminate, if that is what you want."
        }
        JobType::Terminate if job.part_of.is_some() => "The cluster's run is over, and would only terminate it again.",
        JobType::Terminate if job.requested_by == SYSTEM && !actor.me.admin && is_past_limit => {
            let refusal = Problem::new(Code::PolicyViolation, "The cluster has reached the team's maximum age.");
            return Err(refusal.in_team(&cluster.team).into());
        }
        _ => return Ok(()),
    };
    Err(Error::refused(Code::Conflict, detail))
}

async fn has_retired(tx: &mut Transaction<'_>, cluster: Uuid) -> Result<bool> {
    Ok(resources::of_cluster(tx, cluster)
        .await?
        .iter()
        .any(|resource| resource.role == resources::ResourceRole::Retired))
}

/// Queues a new job with the goal of a failed or cancelled job.
pub async fn retry(app: &App, actor: &Actor, id: &str) -> Result<Job> {
    let (mut tx, cluster, job) = lock(app, actor, id).await?;
    if !matches!(job.state, JobState::Failed | JobState::Cancelled) {
        return Err(Error::refused(
            Code::Conflict,
            format!("Only a failed or cancelled job can be retried; this one is {}.", job.state),
        ));
    }
    let (must_be_live, must_be_endable) = match job.job_type.traits().retry {
        Retry::Never => {
            let detail = "A run is over with its cluster. Retry it as a run, with `muster run retry`.";
            return Err(Error::refused(Code::Conflict, detail));
        }
        Retry::AsNewStep => {
            let retry = steps::again(&mut tx, actor, &cluster, job.id).await?;
            return finish(tx, actor, "job.retry", &cluster, retry).await;
        }
        Retry::Always => (false, false),
        Retry::IfLive => (true, false),
        Retry::IfEndable => (false, true),
        Retry::IfLiveAndEndable => (true, true),
    };
    if jobs::last_user_job_if_any(&mut tx, cluster.id).await?.is_none_or(|last| last.id != job.id) {
        return Err(Error::refused(Code::Conflict, "Only the newest change to a cluster can be retried."));
    }
    // A revert acts on whatever drift is stored, and nobody may have seen the newer drift.
    if job.job_type == JobType::Revert
        && !store::events::of_type(&mut tx, cluster.id, EventType::DriftFound, job.created_at, 1).await?.is_empty()
    {
        return Err(Error::refused(Code::Conflict, "The drift has changed since. Look at it, and revert again."));
    }
    if must_be_live {
        preconditions::refuse_if_over(&cluster)?;
    }
    if must_be_endable {
        ending::refuse_unless_endable(&mut tx, &cluster).await?;
    }
    if job.job_type.goal().can_add_machines() {
        let history = History::of(app, &mut tx, &cluster).await?;
        AdmissionRequest::of(app, &cluster, &history, job.job_type).admit(&mut tx, actor).await?;
    }
    let retry = enqueue(&mut tx, actor, job.job_type, None).await?;
    jobs::hand_over(&mut tx, job.id, retry).await?;
    queue::withdraw_outdated_approval(&mut tx).await?;
    finish(tx, actor, "job.retry", &cluster, retry).await
}

async fn lock<'a>(app: &'a App, actor: &Actor, id: &str) -> Result<(LockedCluster<'a>, ClusterRow, Job)> {
    let job = view(app, actor, id, Duration::ZERO).await?;
    let (mut tx, cluster) = lookup::lock_cluster(app, actor, &Target::new(job.cluster_id)).await?;
    let job = jobs::get(&mut tx, job.id).await?;
    Ok((tx, cluster, job))
}

async fn finish(
    mut tx: LockedCluster<'_>,
    actor: &Actor,
    action: &'static str,
    cluster: &ClusterRow,
    job: Uuid,
) -> Result<Job> {
    let reply = jobs::get(&mut tx, job).await?;
    let detail = json!({"id": cluster.id, "job": job});
    tx.commit_for(actor, audit::Entry { action, team: Some(&cluster.team), target: &cluster.name, detail }, reply).await
}
