//! Keeps a cluster's state and cost in line with its jobs and resources.
//!
//! Code that changes a job or a resource calls [`update`] before it commits. `decide` has the rules, and this file
//! reads the facts and writes the result.

mod decide;

use heck::ToTitleCase;
use muster_core::model::{ClusterState, EventType, JobState, JobType, SYSTEM};
use uuid::Uuid;

use self::decide::{Facts, Repair};
use super::queue;
use crate::{
    app::{LockedCluster, Result, costs, steps},
    store::{
        self, approvals,
        clusters::{self, ClusterRow},
        drifts, jobs,
        resources::{self, ResourceRow},
        snapshots::{self, Snapshot},
    },
};

pub async fn update(tx: &mut LockedCluster<'_>) -> Result<()> {
    let id = tx.id();
    let Snapshot { cluster, resources: mut all, mut job } = snapshots::of(tx, id).await?;
    if cluster.state.has_ended() {
        // A late create can still take effect and cost money, so update the cost.
        return costs::meter_loaded(tx, &cluster, &all, job).await;
    }
    for repair in decide::repairs(&mut job, &mut all) {
        apply(tx, &all, repair).await?;
    }

    let last_user_job = if job.is_none() { jobs::last_user_job_if_any(tx, id).await? } else { None };
    let was_declined = match &last_user_job {
        Some(job) if job.job_type.traits().creates && job.state == JobState::Cancelled => {
            approvals::lacks_one(tx, id).await?
        }
        _ => false,
    };
    let facts = Facts {
        job,
        resources: &all,
        last_user_job: last_user_job.as_ref(),
        was_declined,
        is_drifted: cluster.drifted,
    };
    let (state, reason) = decide::state_and_reason(&facts);
    record(tx, &cluster, state, reason).await?;
    costs::meter_loaded(tx, &ClusterRow { state, ..cluster }, &all, job).await
}

async fn apply(tx: &mut LockedCluster<'_>, all: &[ResourceRow], repair: Repair) -> Result<()> {
    let id = tx.id();
    match repair {
        Repair::SetRole(index, role) => resources::set_role(tx, all[index].id, role).await?,
        Repair::Transition(index, transition) => resources::transition(tx, &all[index], &transition).await?,
        Repair::QueueCleanup => jobs::insert(tx, Uuid::now_v7(), id, JobType::Cleanup, None, SYSTEM).await?,
    }
    Ok(())
}

async fn record(
    tx: &mut LockedCluster<'_>,
    before: &ClusterRow,
    state: ClusterState,
    reason: Option<String>,
) -> Result<()> {
    let id = tx.id();
    if (state, &reason) != (before.state, &before.state_reason) {
        clusters::set_state(tx, id, state, reason.as_deref()).await?;
    }
    if state.has_ended() {
        drifts::clear(tx, id).await?;
        store::automation::delete(tx, id).await?;
        queue::withdraw_outdated_approval(tx).await?;
        for step in store::steps::unfinished(tx, id).await? {
            steps::records::follow(tx, SYSTEM, &step).await?;
        }
    }
    if state != before.state {
        jobs::wake(tx, id, &[]).await?;
        let why = reason.filter(|_| state.has_ended()).map(|reason| format!(": {reason}")).unwrap_or_default();
        tx.emit(None, EventType::of_cluster_state(state), format!("{}{why}", state.to_string().to_title_case()));
    }
    Ok(())
}
