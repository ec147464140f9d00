//! Ends clusters that have reached their team's `max_age`, after a warning.

use std::time::Duration;

use serde_json::json;
use uuid::Uuid;

use super::{accept, lock, refuse_unless_endable};
use crate::{
    app::{Actor, App, Error, Result, clusters::Target, jobs::enqueue},
    model::*,
    store::{Db, expiries},
};

/// After a terminate that failed or was cancelled.
const AGAIN_AFTER: Duration = Duration::from_secs(600);

pub(in crate::app) async fn start(db: &mut Db, cluster: Uuid, max_age: Option<Span>) -> Result<()> {
    match max_age {
        Some(age) => Ok(expiries::insert(db, cluster, age.0).await?),
        None => Ok(()),
    }
}

pub async fn enforce(app: &App) -> Result<()> {
    let due = expiries::due(&mut *app.db().await?).await?;
    for cluster in due {
        look_at(app, cluster).await?;
    }
    Ok(())
}

async fn look_at(app: &App, id: Uuid) -> Result<()> {
    let system = Actor::system();
    let (mut tx, cluster) = lock(app, &system, &Target::new(id)).await?;
    let Some((expires_at, has_expired)) = expiries::take(&mut tx, id, AGAIN_AFTER).await? else { return Ok(()) };
    let is_spared = match refuse_unless_endable(&mut tx, &cluster).await {
        Err(Error::Refused(_)) => true,
        result => result.map(|()| cluster.state.has_ended() || cluster.state == ClusterState::Terminating)?,
    };
    if is_spared {
        return tx.commit().await;
    }
    if !has_expired {
        let at = expires_at.format("%F %R UTC");
        tx.emit(
            id,
            None,
            "cluster.expiring",
            format!("It reaches the team's maximum age at {at}, and is then terminated."),
        );
        return tx.commit().await;
    }
    tx.emit(id, None, "cluster.expired", "It has reached the team's maximum age, and is being terminated.");
    let job = enqueue(&mut tx, &system, id, JobType::Terminate, None).await?;
    accept(app, tx, &system, "cluster.expire", id, Some(job), json!({"expires_at": expires_at})).await.map(drop)
}
