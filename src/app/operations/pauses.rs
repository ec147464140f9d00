//! Pausing the whole installation, and making a restored one safe to resume.
//!
//! While paused, Muster reads from providers and queues requests as jobs. A backup is out of date: its jobs may have
//! run since, and its clusters may have been extended. So none of its jobs is carried out, and its timers restart.

use std::time::Duration;

use muster_core::{
    automation::seconds,
    model::{
        Account, Cluster, Disparity, EventType, Group, JobError, JobErrorCode, PauseReason, StepState, Stray, Timestamp,
    },
};
use serde_json::json;

use crate::{
    app::{
        Actor, App, Result, Transaction,
        automation::edits,
        context::lookup::pause_reason,
        jobs::{cluster_state, queue},
        pipelines,
        steps::records,
    },
    store::{self, accounts, audit, clusters, installation, pauses, sightings},
};

const PROGRESS: &str = "Muster is paused. It goes on after `muster admin resume`";
/// Returns once no worker is busy with a job, and so no call is on its way.
pub async fn pause(app: &App) -> Result<()> {
    if pause_reason(app).await?.is_none() {
        let mut tx = app.begin().await?;
        installation::set_pause(&mut tx, Some(PauseReason::Asked)).await?;
        tx.commit_for(&Actor::system(), entry("installation.pause"), ()).await?;
    }
    loop {
        // Sleep first, since a claim that began before the pause may not have committed yet.
        tokio::time::sleep(Duration::from_secs(1)).await;
        if pauses::running_jobs(&mut *app.db().await?).await? == 0 {
            return explain_waits(app).await;
        }
    }
}

pub async fn explain_waits(app: &App) -> Result<()> {
    Ok(pauses::label_jobs(&mut *app.db().await?, PROGRESS).await?)
}

/// Pauses the installation and cancels the backup's unfinished work. Commits `tx`, which wrote the backup's rows.
pub(in crate::app) async fn after_restore(mut tx: Transaction<'_>) -> Result<()> {
    installation::set_pause(&mut tx, Some(PauseReason::Restored)).await?;
    pauses::drop_loose_ends(&mut tx).await?;
    let hint =
        "It may have run after the backup was made. Look at the cluster, and among the strays, before asking again.";
    let why =
        JobError::new(JobErrorCode::Restored, "Muster was restored from a backup that had this under way.", Some(hint));
    let old_jobs = pauses::old_jobs(&mut tx).await?;
    for &(job, job_type, cluster) in &old_jobs {
        let mut locked = tx.lock_cluster(cluster).await?;
        if let Some(step) = store::steps::of_job(&mut locked, job).await?.filter(|step| !step.state.has_ended()) {
            records::close(&mut locked, &step, StepState::Cancelled, &why).await?;
        }
        queue::stop(&mut locked, job, job_type, &why).await?;
        tx = locked.into_transaction();
    }
    for (.., cluster) in old_jobs {
        let mut locked = tx.lock_cluster(cluster).await?;
        cluster_state::update(&mut locked).await?;
        tx = locked.into_transaction();
    }
    pipelines::schedule::after_restore(&mut tx).await?;
    tx.commit_for(&Actor::system(), entry("installation.restore"), ()).await
}

/// `read_since` is when the providers were last asked about everything.
pub async fn disparities(app: &App, read_since: Timestamp) -> Result<Vec<Disparity>> {
    let mut db = app.db().await?;
    let mut all = pauses::differences(&mut db, read_since, JobErrorCode::Restored).await?;
    for id in pauses::interrupted_clusters(&mut db, JobErrorCode::Restored).await? {
        let cluster = Cluster::from(clusters::get(&mut db, id).await?);
        all.extend(cluster.groups.iter().filter_map(|Group { name, desired, requested, .. }| {
            let requested = requested.filter(|requested| requested != desired)?;
            let text = format!(
                "`{name}` is set to {requested} at the provider, and to {desired} in Muster; scale it to either"
            );
            Some(Disparity { subject: format!("{}/{}", cluster.team, cluster.name), text })
        }));
    }
    for Stray { account, name, provider_id, region, .. } in sightings::strays(&mut db).await? {
        // List it under the cluster of the same name, so that nobody recreates that cluster while this one runs.
        let subject = pauses::namesake(&mut db, &account, &name).await?.unwrap_or_else(|| account.clone());
        let text = format!(
            "`{name}` runs as {provider_id} in {account}, {region}, with this installation's tag and unknown to it; \
             adopt it, and do not create it again"
        );
        all.push(Disparity { subject, text });
    }
    let broken = |account: Account| {
        Some(Disparity { text: format!("cannot be read: {}", account.status.error?), subject: account.name })
    };
    all.extend(accounts::all(&mut db).await?.into_iter().filter_map(broken));
    all.sort_by(|a, b| a.subject.cmp(&b.subject));
    Ok(all)
}

pub async fn resume(app: &App) -> Result<()> {
    let Some(reason) = pause_reason(app).await? else { return Ok(()) };
    let automated = pauses::automated_clusters(&mut *app.db().await?).await?;
    for cluster in automated {
        let mut tx = app.lock_cluster(cluster).await?;
        let now = seconds(store::now(&mut tx).await?);
        edits::change(&mut tx, |state| {
            state.rearm(now);
            if reason == PauseReason::Restored {
                state.forget_what_was_due(now);
            }
        })
        .await?;
        tx.commit().await?;
    }
    let mut tx = app.begin().await?;
    for cluster in pauses::put_off_ages(&mut tx, reason.grace().0).await? {
        let message = format!("Muster was paused, so its maximum age now ends it in {}.", reason.grace());
        tx.emit_to_cluster(cluster, None, EventType::ClusterExtended, message);
    }
    installation::set_pause(&mut tx, None).await?;
    tx.commit_for(&Actor::system(), entry("installation.resume"), ()).await?;
    explain_waits(app).await
}

fn entry(action: &str) -> audit::Entry<'_> {
    audit::Entry { action, team: None, target: "installation", detail: json!({}) }
}
