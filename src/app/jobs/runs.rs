//! Cancels and terminates runs. A run is the job of a transient cluster, and `worker::runs` carries it out.
//!
//! A run is concurrent with the cluster's goal, so a scale or an edit that supersedes its create does not end the run.

use muster_core::model::{Code, EventType, JobType, OnFailure, SYSTEM};
use serde_json::json;
use uuid::Uuid;

use super::{
    ending,
    queue::{self, enqueue},
};
use crate::{
    app::{
        Actor, Error, LockedCluster, Result, context::preconditions, documents::history::History, steps::cancel_one,
    },
    store::{
        audit,
        clusters::{self, ClusterRow},
        jobs, steps,
    },
};

/// Cancels all steps, whoever submitted them, and counts them in the run's result. The run then terminates the cluster.
pub(in crate::app) async fn cancel(
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    cluster: &ClusterRow,
    run: Uuid,
) -> Result<()> {
    // Steps that are in the spec can be stopped only together with their cluster. A failed run may be keeping its cluster.
    let (own, unfinished) = (steps::of_document(tx, cluster.id).await?, steps::unfinished(tx, cluster.id).await?);
    let keeps = History::of(tx.app(), tx, cluster).await.is_ok_and(|it| it.newest().keep_on_failure().is_some());
    if (own.is_empty() || (keeps && unfinished.is_empty())) && preconditions::refuse_if_over(cluster).is_ok() {
        ending::refuse_unless_endable(tx, cluster).await?;
        let job = enqueue(tx, actor, JobType::Terminate, None).await?;
        return Ok(jobs::set_part_of(tx, &[job], run).await?);
    }
    if unfinished.is_empty() {
        return Err(Error::refused(Code::Conflict, "The steps have ended, and only terminating the cluster is left."));
    }
    for step in &unfinished {
        cancel_one(tx, actor, cluster, step).await?;
    }
    let parts: Vec<_> = steps::unfinished(tx, cluster.id).await?.iter().filter_map(|step| step.job_id).collect();
    Ok(jobs::set_part_of(tx, &parts, run).await?)
}

/// Queues the terminate that ends a run, and commits.
pub async fn terminate(mut tx: LockedCluster<'_>, run: Uuid) -> Result<()> {
    let system = Actor::system();
    let job = enqueue(&mut tx, &system, JobType::Terminate, None).await?;
    jobs::set_part_of(&mut tx, &[job], run).await?;
    jobs::set_summary(&mut tx, job, "Its steps have ended.").await?;
    queue::accept(tx.app(), tx, &system, "cluster.terminate", Some(job), json!({"run": run})).await.map(drop)
}

/// Call when the job of a step has failed. Carries out the step's `on_failure: terminate`.
pub async fn terminate_if_asked(tx: &mut LockedCluster<'_>, job: Uuid) -> Result<()> {
    let step = steps::of_job(tx, job).await?;
    let Some(step) = step.filter(|step| step.after_failure() == Some(OnFailure::Terminate)) else { return Ok(()) };
    let cluster = clusters::get(tx, step.cluster_id).await?;
    let is_leaving = jobs::unfinished(tx, cluster.id).await?.is_some_and(|it| it.job_type == JobType::Forget);
    if is_leaving || preconditions::refuse_if_over(&cluster).is_err() {
        return Ok(());
    }
    let why = format!("Step `{}` failed, and has `on_failure: terminate`.", step.name);
    if let Some(obstacle) = ending::obstacle_to_end(tx, &cluster).await? {
        tx.emit(Some(job), EventType::JobProgress, format!("{why} But the cluster runs on: {obstacle}"));
        return Ok(());
    }
    let terminate = enqueue(tx, &Actor::system(), JobType::Terminate, None).await?;
    jobs::set_summary(tx, terminate, &why).await?;
    queue::withdraw_outdated_approval(tx).await?;
    if let Some(run) = jobs::run_of(tx, cluster.id).await? {
        jobs::set_part_of(tx, &[terminate], run).await?;
    }
    let detail = json!({"id": cluster.id, "job": terminate, "step": step.id});
    let entry = audit::Entry { action: "cluster.terminate", team: Some(&cluster.team), target: &cluster.name, detail };
    Ok(audit::insert(tx, SYSTEM, entry).await?)
}
