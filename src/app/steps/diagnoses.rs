//! Finds the cause of a failure in a log.
//!
//! EMR copies logs to S3 only every five minutes. So a failure is recorded at once, and its cluster ends without delay.
//! Only chat, mail and the run's own result wait for the cause.

use std::time::Duration;

use futures::future::join_all;
use muster_core::model::{EventType, FaultClass};
use uuid::Uuid;

use super::logs::{Excerpts, last_words};
use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result,
        context::lookup::{Target, find_cluster},
    },
    store::{
        clusters,
        diagnoses::{self, Claim},
        jobs, steps,
    },
};

/// Seconds for which a log may still arrive. A cluster that failed to start has ended, and has copied its logs by then.
const PATIENCE_FOR_STEP: f64 = 420.0;
const PATIENCE_FOR_CREATE: f64 = 120.0;
const LONGEST_LOOK: Duration = Duration::from_secs(30);
const AT_ONCE: i64 = 8;

/// Call in the transaction that records the failure. `step` is `None` for a create.
pub async fn begin(tx: &mut LockedCluster<'_>, job: Uuid, step: Option<Uuid>) -> Result<()> {
    let (cluster, limit) = (tx.id(), Duration::from_secs_f64(patience(step)) + 2 * LONGEST_LOOK);
    Ok(diagnoses::insert(tx, job, cluster, step, limit).await?)
}

fn patience(step: Option<Uuid>) -> f64 {
    if step.is_some() { PATIENCE_FOR_STEP } else { PATIENCE_FOR_CREATE }
}

pub async fn look_at_due(app: &App) -> Result<()> {
    loop {
        let claims = diagnoses::claim_due(&mut *app.db().await?, app.host_id(), 2 * LONGEST_LOOK, AT_ONCE).await?;
        if claims.is_empty() {
            return Ok(());
        }
        join_all(claims.iter().map(|claim| look(app, claim))).await.into_iter().collect::<Result<()>>()?;
    }
}

async fn look(app: &App, claim: &Claim) -> Result<()> {
    let (is_final, cause) = match tokio::time::timeout(LONGEST_LOOK, read(app, claim)).await {
        Ok(Ok(excerpts)) => (excerpts.is_complete, excerpts.cause()),
        Ok(Err(Error::Provider(fault))) => {
            (matches!(fault.class, FaultClass::Permanent | FaultClass::Credentials | FaultClass::Gone), None)
        }
        Ok(Err(error)) if error.outage().is_some() => return Err(error),
        Ok(Err(error)) => {
            app.report("diagnoses", &error);
            (true, None)
        }
        Err(_) => (false, None),
    };
    if !is_final && claim.age < patience(claim.step_id) {
        return Ok(diagnoses::put_off(&mut *app.db().await?, claim.job_id, (claim.age / 4.0).clamp(0.5, 20.0)).await?);
    }
    let mut tx = app.lock_cluster(claim.cluster_id).await?;
    if diagnoses::finish(&mut tx, claim.job_id, cause.as_deref()).await? {
        if let Some(cause) = &cause {
            record(&mut tx, claim, cause).await?;
        }
        jobs::wake(&mut tx, claim.cluster_id, &[]).await?;
    }
    tx.commit().await
}

async fn read(app: &App, claim: &Claim) -> Result<Excerpts> {
    let mut db = app.db().await?;
    let cluster = clusters::get(&mut db, claim.cluster_id).await?;
    if let Some(step) = claim.step_id {
        let step = steps::get(&mut db, step).await?;
        drop(db);
        return Excerpts::of_step(app, &cluster, &step).await;
    }
    let reason = jobs::get(&mut db, claim.job_id).await?.error.map(|error| error.message).unwrap_or_default();
    drop(db);
    Excerpts::of_bootstrap(app, &cluster, &reason).await
}

async fn record(tx: &mut LockedCluster<'_>, claim: &Claim, cause: &str) -> Result<()> {
    let whose = match claim.step_id {
        None => "the bootstrap action".into(),
        Some(step) => {
            let step = steps::get(tx, step).await?;
            let fuller = step.error.clone().map(|error| error.with_cause(Some(cause)));
            let Some(fuller) = fuller.filter(|it| Some(it) != step.error.as_ref()) else { return Ok(()) };
            steps::set_error(tx, step.id, &fuller).await?;
            format!("step `{}`", step.name)
        }
    };
    tx.emit(Some(claim.job_id), EventType::JobProgress, format!("The log of {whose} says: {cause}"));
    Ok(())
}

/// The end of the log of the bootstrap action that kept a cluster from starting. `reason` quotes the provider.
pub async fn last_words_of_bootstrap(app: &App, actor: &Actor, cluster: Uuid, reason: &str) -> Result<Option<String>> {
    let cluster = find_cluster(&mut *app.db().await?, actor, &Target::new(cluster)).await?;
    Ok(last_words(Excerpts::of_bootstrap(app, &cluster, reason)).await)
}
