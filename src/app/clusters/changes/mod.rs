//! Changes to a cluster. This file has the changes that need no revision: terminate, start, stop and refresh.

mod apply;
mod autoscaling;
mod drift;
mod moving;
mod ownership;
mod permissions;

mod proposal;
mod reviewed;
mod scale;

use muster_core::model::{Accepted, Code, JobType};
use serde_json::json;

pub(in crate::app) use self::apply::{carry_out, start_uncommitted};
pub(in crate::app) use self::{
    apply::insert_cluster, permissions::refusals_of, proposal::Proposal, reviewed::check_plan_in,
};
pub use self::{
    apply::{apply, create, create_and_record, launch},
    autoscaling::set_autoscaling,
    drift::{accept_drift, revert_drift},
    ownership::{forget, patch},
    permissions::{Refusals, refusals},
    reviewed::{apply_plan, check_plan},
    scale::scale,
};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::lookup::{Target, lock_cluster},
        jobs::{
            ending::refuse_unless_endable,
            power::queue_power,
            queue::{accept, enqueue},
        },
    },
    store::{self, jobs},
};

/// Also succeeds on a cluster that has already ended, so that clean-up scripts need not check first.
pub async fn terminate(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    let job = match jobs::unfinished(&mut tx, cluster.id).await? {
        Some(job) if job.job_type == JobType::Terminate && !job.stopping => job.id,
        _ => {
            refuse_unless_endable(&mut tx, &cluster).await?;
            enqueue(&mut tx, actor, JobType::Terminate, None).await?
        }
    };
    accept(app, tx, actor, "cluster.terminate", Some(job), json!({})).await
}

/// Starts or stops the machines, keeping their disks.
pub async fn power(app: &App, actor: &Actor, target: &Target, on: bool) -> Result<Accepted> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    let job = queue_power(&mut tx, actor, &cluster, on).await?;
    accept(app, tx, actor, if on { "cluster.start" } else { "cluster.stop" }, Some(job), json!({})).await
}

/// Queues a read of the cluster from its provider. If a job is under way, returns that job, which also reads it.
pub async fn refresh(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    if store::installation::get(&mut tx).await?.pause_reason.is_some() {
        let detail = "Muster is paused, and runs no job. It still reads every cluster by itself.";
        return Err(Error::refused(Code::Conflict, detail));
    }
    let job = match jobs::unfinished(&mut tx, cluster.id).await?.filter(|job| !job.stopping) {
        Some(job) => job.id,
        None => enqueue(&mut tx, actor, JobType::Refresh, None).await?,
    };
    accept(app, tx, actor, "cluster.refresh", Some(job), json!({})).await
}
