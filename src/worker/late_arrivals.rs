//! Looks out for calls that take effect after Muster has given up on them.
//!
//! No settling time rules that out where a provider takes no idempotency token. What carries the token of an
//! abandoned call can only have come from Muster, so it is Muster's to end, unless somebody has since given it work.

use uuid::Uuid;

use crate::{
    app::{Actor, App, Result, Urgency, cloud::Cloud, jobs::enqueue},
    model::{FaultClass, JobType},
    providers::Handle,
    store::{
        clusters,
        intents::{self, IntentRow},
        jobs, resources,
    },
};

pub async fn sweep(app: &App, account: Uuid) -> Result<()> {
    let watched = intents::watched(&mut *app.db().await?, account).await?;
    for intent in watched {
        look_for(app, account, &intent).await?;
    }
    Ok(())
}

/// Queues a cleanup for each cluster that has loose ends and no job, as after a cancel.
pub async fn queue_cleanups(app: &App, account: Uuid) -> Result<()> {
    let untidy = clusters::with_loose_ends(&mut *app.db().await?, account).await?;
    for cluster in untidy {
        let mut tx = app.begin().await?;
        clusters::lock(&mut tx, cluster).await?;
        if jobs::unfinished(&mut tx, cluster).await?.is_none() {
            enqueue(&mut tx, &Actor::system(), cluster, JobType::Cleanup, None).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

async fn look_for(app: &App, account: Uuid, intent: &IntentRow) -> Result<()> {
    let resource = resources::get(&mut *app.db().await?, intent.resource_id).await?;
    let cloud = Cloud::open(app, account, &resource.region).await?;
    let gate = cloud.gate(Urgency::Urgent);
    let from = if intent.creates { Handle::default() } else { resource.handle() };
    let arrival = match cloud.connection.find(&gate, &from, &intent.intent()).await {
        Err(fault) if fault.class == FaultClass::Gone => None,
        found => found?.into_iter().next(),
    };
    let in_use = match &arrival {
        Some(twin) if intent.creates => cloud.connection.holds_other_work(&gate, twin).await?,
        _ => false,
    };

    let cluster = resource.cluster_id;
    let mut tx = app.begin().await?;
    clusters::lock(&mut tx, cluster).await?;
    let has_job = jobs::unfinished(&mut tx, cluster).await?.is_some();
    // A late part of a cluster leaves no row that a later sweep would find, so it waits for a free moment.
    if arrival.is_some() && !intent.creates && has_job {
        return Ok(());
    }
    if let (true, Some(arrival)) = (intents::end_watch(&mut tx, intent.token, arrival.is_some()).await?, arrival) {
        let id = arrival.provider_id.as_deref().unwrap_or_default();
        if in_use {
            tx.emit(
                cluster,
                None,
                "twin.reported",
                format!("{id} arrived late, and stays because somebody has given it work"),
            );
        } else if intent.creates {
            let twin = resources::insert(&mut tx, cluster, &resource.identity, &resource.region, true).await?;
            resources::set_handle(&mut tx, twin, &arrival, intent.revision).await?;
            tx.emit(
                cluster,
                None,
                "twin.found",
                format!("{id} arrived after Muster had given up on it, and will be ended"),
            );
        } else {
            tx.emit(
                cluster,
                None,
                "call.late",
                format!("\"{}\" took effect after Muster had given up on it", intent.summary),
            );
            enqueue(&mut tx, &Actor::system(), cluster, JobType::Cleanup, None).await?;
        }
    }
    tx.commit().await
}
