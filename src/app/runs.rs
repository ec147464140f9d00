//! Setting a new cluster going, with its steps. For a transient one that is a run, which `worker::runs` sees through.
//!
//! A run is a job beside the cluster's goal, so a scale or an edit that takes over from its create leaves it standing.

use muster_core::model::{Code, Document, HumanDuration, JobType, StepSource};
use muster_providers::Outline;
use serde_json::json;
use uuid::Uuid;

use super::{
    Actor, Error, Result, Transaction,
    changes::{self, expiry},
    jobs::{enqueue, enqueue_as},
    steps::{cancel_one, records},
};
use crate::store::{clusters::ClusterRow, jobs, steps};

/// The type of the job that a create answers with.
pub(super) fn job_type_for(document: &Document, outline: &Outline) -> JobType {
    if document.is_transient() || (outline.has_steps && outline.ends_by_itself) {
        JobType::Run
    } else {
        JobType::Create
    }
}

/// `job` is the id of that job: new, or one that has just been approved. The cluster must be locked.
pub(super) async fn begin(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    (cluster, document): (Uuid, &Document),
    max_age: Option<HumanDuration>,
    (job, job_type): (Uuid, JobType),
) -> Result<()> {
    expiry::start(tx, cluster, max_age, document).await?;
    let mut parts = Vec::new();
    if job_type == JobType::Run {
        jobs::insert_concurrent(tx, job, cluster, JobType::Run, &actor.me.name).await?;
        tx.emit(cluster, Some(job), "job.queued", "Run queued");
        parts.push(enqueue(tx, actor, cluster, JobType::Create, None).await?);
    } else {
        enqueue_as(tx, actor, job, cluster, JobType::Create, None).await?;
    }
    for step in &document.steps {
        parts.push(records::queue(tx, actor, cluster, StepSource::Document, step).await?.1);
    }
    if job_type == JobType::Run {
        jobs::set_part_of(tx, &parts, job).await?;
    }
    Ok(())
}

/// Cancels the steps, whoever submitted them, and so makes them count. The run goes on to terminate the cluster.
pub(super) async fn cancel(tx: &mut Transaction<'_>, actor: &Actor, cluster: &ClusterRow, run: Uuid) -> Result<()> {
    // Steps that are in the spec can be stopped only together with their cluster.
    if steps::of_document(tx, cluster.id).await?.is_empty() && changes::refuse_if_over(cluster).is_ok() {
        changes::refuse_unless_endable(tx, cluster).await?;
        let job = enqueue(tx, actor, cluster.id, JobType::Terminate, None).await?;
        return Ok(jobs::set_part_of(tx, &[job], run).await?);
    }
    let unfinished = steps::unfinished(tx, cluster.id).await?;
    if unfinished.is_empty() {
        return Err(Error::refused(Code::Conflict, "The steps have ended, and only terminating the cluster is left."));
    }
    for step in &unfinished {
        cancel_one(tx, actor, cluster, step).await?;
    }
    let parts: Vec<_> = steps::unfinished(tx, cluster.id).await?.iter().filter_map(|step| step.job_id).collect();
    Ok(jobs::set_part_of(tx, &parts, run).await?)
}

/// Commits the last part of a run.
pub async fn terminate(mut tx: Transaction<'_>, cluster: &ClusterRow, run: Uuid) -> Result<()> {
    let system = Actor::system();
    let job = enqueue(&mut tx, &system, cluster.id, JobType::Terminate, None).await?;
    jobs::set_part_of(&mut tx, &[job], run).await?;
    jobs::set_summary(&mut tx, job, "Its steps have ended.").await?;
    changes::accept(tx.app(), tx, &system, "cluster.terminate", cluster.id, Some(job), json!({"run": run}))
        .await
        .map(drop)
}
