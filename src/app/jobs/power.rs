//! Queues a stop or a start, for a user or for a schedule.

use muster_core::model::{ClusterState, Code, JobType, Problem};
use uuid::Uuid;

use super::queue::enqueue;
use crate::{
    app::{
        Actor, Error, LockedCluster, Result, Transaction,
        context::{
            kinds,
            preconditions::{refuse_if_over, refuse_if_watched},
        },
        documents::history::History,
        policies::admission::AdmissionRequest,
    },
    store::clusters::ClusterRow,
};

pub async fn queue_power(tx: &mut LockedCluster<'_>, actor: &Actor, cluster: &ClusterRow, on: bool) -> Result<Uuid> {
    let history = refuse_unless_switchable(tx, cluster, on).await?;
    let job_type = if on { JobType::Start } else { JobType::Stop };
    if on {
        AdmissionRequest::of(tx.app(), cluster, &history, job_type).admit(tx, actor).await?;
    }
    enqueue(tx, actor, job_type, None).await
}

pub async fn refuse_unless_switchable(tx: &mut Transaction<'_>, cluster: &ClusterRow, on: bool) -> Result<History> {
    let kind = kinds::stored(&cluster.kind)?;
    if !kind.about().can_stop {
        return Err(Error::refused(
            Code::Unsupported,
            format!("{} cannot stop or start a cluster.", kind.about().title),
        ));
    }
    refuse_if_over(cluster)?;
    refuse_if_watched(cluster)?;
    if cluster.state != ClusterState::Running && !cluster.state.is_powered_down() {
        return Err(Error::refused(
            Code::Conflict,
            format!("`{}` is {}. Wait for that to finish.", cluster.name, cluster.state),
        ));
    }
    let history = History::of(tx.app(), tx, cluster).await?;
    if let Some(obstacle) = history.outline(&history.current)?.stop_obstacle.filter(|_| !on) {
        return Err(Problem::of_fields(Code::Unsupported, vec![obstacle]).into());
    }
    Ok(history)
}
