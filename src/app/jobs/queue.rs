//! Queues and stops jobs, with their events.

use heck::ToTitleCase;
use muster_core::model::{Accepted, EventType, JobError, JobErrorCode, JobState, JobType};
use serde_json::{Value, json};
use uuid::Uuid;

use super::cluster_state;
use crate::{
    app::{
        Actor, App, LockedCluster, Result,
        documents::{history::History, with_document},
    },
    store::{self, approvals, audit, clusters, jobs, resources},
};

/// Queues a job as the cluster's goal, superseding the job that had the goal.
///
/// A maintenance job must not cancel what a user asked for. The caller checks that first, and this function refuses.
pub async fn enqueue(
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    job_type: JobType,
    resize: Option<&str>,
) -> Result<Uuid> {
    let id = Uuid::now_v7();
    enqueue_as(tx, actor, id, job_type, resize).await.map(|()| id)
}

/// `id` is new, or that of a job that has just been approved.
pub async fn enqueue_as(
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    id: Uuid,
    job_type: JobType,
    resize: Option<&str>,
) -> Result<()> {
    let cluster = tx.id();
    if let Some(old) = jobs::unfinished(tx, cluster).await?.filter(|job| !job.stopping && job.id != id) {
        if !job_type.may_supersede(old.job_type) {
            return Err(anyhow::anyhow!("a {job_type} job must not cancel the {} job {}", old.job_type, old.id).into());
        }
        let why = JobError::new(JobErrorCode::Superseded, format!("A newer {job_type} took over."), None);
        if jobs::stop(tx, old.id, &why, Some(id)).await? {
            announce_end(tx, old.id, old.job_type, JobState::Cancelled, Some(&why));
        }
        // The successor was built for the superseded job's revision, so the new job cannot reuse it.
        if old.job_type == JobType::Replace {
            resources::dismiss_successor(tx, cluster).await?;
        }
    }
    // A failed replacement resets the listed groups to the old cluster's, so set the new groups again.
    if job_type == JobType::Replace {
        let row = store::clusters::get(tx, cluster).await?;
        if let Some(new) = History::of(tx.app(), tx, &row).await?.replacement {
            let outline =
                crate::app::documents::outline(crate::app::context::kinds::stored(&row.kind)?, &new, &row.region)?;
            store::clusters::set_groups(tx, cluster, &outline.groups).await?;
        }
    }
    jobs::insert(tx, id, cluster, job_type, resize, &actor.me.name).await?;
    tx.emit(Some(id), EventType::JobQueued, format!("{} queued", title(job_type)));
    cluster_state::update(tx).await
}

/// Cancels a job now, or has it stop if it is running.
pub async fn stop(tx: &mut LockedCluster<'_>, job: Uuid, job_type: JobType, why: &JobError) -> Result<()> {
    if jobs::stop(tx, job, why, None).await? {
        announce_end(tx, job, job_type, JobState::Cancelled, Some(why));
    }
    Ok(())
}

pub fn announce_end(
    tx: &mut LockedCluster<'_>,
    job: Uuid,
    job_type: JobType,
    state: JobState,
    error: Option<&JobError>,
) {
    let why = error.map(|error| format!(": {}", error.message)).unwrap_or_default();
    tx.count(
        crate::app::context::counters::Counter::JobsEnded,
        &[("type", &job_type.to_string()), ("result", &state.to_string())],
    );
    if let Some(event_type) = EventType::of_job_end(state) {
        tx.emit(Some(job), event_type, format!("{} {state}{why}", title(job_type)));
    }
    if let Some(event_type) = EventType::of_run_end(state).filter(|_| job_type == JobType::Run) {
        tx.emit(Some(job), event_type, format!("Run {state}{why}"));
    }
}

fn title(job_type: JobType) -> String {
    job_type.to_string().to_title_case()
}

pub async fn withdraw_outdated_approval(tx: &mut LockedCluster<'_>) -> Result<()> {
    let cluster = tx.id();
    let Some((job, job_type)) = approvals::outdated(tx, cluster).await? else { return Ok(()) };
    let why =
        JobError::new(JobErrorCode::Superseded, "The cluster changed before this was approved.", Some("Ask again."));
    stop(tx, job, job_type, &why).await
}

pub async fn accept(
    app: &App,
    mut tx: LockedCluster<'_>,
    actor: &Actor,
    action: &'static str,
    job: Option<Uuid>,
    mut detail: Value,
) -> Result<Accepted> {
    let cluster = tx.id();
    withdraw_outdated_approval(&mut tx).await?;
    let row = clusters::get(&mut tx, cluster).await?;
    let (team, name) = (row.team.clone(), row.name.clone());
    (detail["id"], detail["revision"], detail["job"]) = (json!(cluster), json!(row.revision), json!(job));
    let job = match job {
        Some(job) => Some(jobs::get(&mut tx, job).await?),
        None => None,
    };
    if job.as_ref().is_some_and(|job| job.state == JobState::AwaitingApproval) {
        detail["awaits_approval"] = true.into();
    }
    let reply = Accepted { cluster: with_document(app, &mut tx, row).await?, job };
    // A pipeline applies all of its documents at each merge, and the unchanged ones would bury the real changes.
    if action == "cluster.update"
        && reply.job.is_none()
        && detail["changes"] == json!([])
        && detail["template"].is_null()
    {
        return tx.commit_unaudited(actor, reply).await;
    }
    tx.commit_for(actor, audit::Entry { action, team: Some(&team), target: &name, detail }, reply).await
}
