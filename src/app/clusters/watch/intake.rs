//! Gives each listed cluster that Muster does not have a record, as fast as the request limits allow.

use std::time::Duration;

use anyhow::Context;
use muster_core::model::{AccountState, EventType, FaultClass, Timestamp, labels_among, watched_name};
use muster_providers::Handle;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    placement,
    reading::{self, Reading, is_refusal},
};
use crate::{
    app::{
        Actor, App, Error, LockedCluster, Priority, Result, Transaction,
        clusters::revisions::{self, Cause},
        context::{
            backoff::{cause_for_users, without_panic},
            cloud::{self, Cloud},
        },
    },
    store::{
        self,
        clusters::{self, NewCluster},
        price_sources, resources,
        sightings::{self, Sighting},
        watches::{self, Released},
    },
};

/// How many clusters are read before the list is asked again which come first. That query reads the whole list, so a
/// long list has larger batches.
const SMALLEST_BATCH: i64 = 10;
/// A cluster takes several calls, which would be wasted if the end of the round stopped the last of them.
const TIME_TO_FINISH: Duration = Duration::from_secs(15);
const ROUNDS_BEFORE_RETRY: u32 = 10;

/// Stops at `end`, and the next round goes on.
pub async fn take_in(app: &App, cloud: &Cloud<'_>, end: Instant) -> Result<()> {
    let Some(from) = cloud.watched_from() else { return Ok(()) };
    let round = Duration::from_secs(cloud.account.refresh_seconds.unsigned_abs().into());
    loop {
        let (mut db, mut waiting) = (app.db().await?, 0);
        for of_ended in [false, true] {
            waiting += sightings::count_waiting(&mut db, cloud.site(), from, of_ended).await?;
        }
        let batch = sightings::next_to_watch(&mut db, cloud.site(), from, SMALLEST_BATCH.max(waiting / 20)).await?;
        drop(db);
        if batch.is_empty() || Instant::now() >= end {
            return Ok(());
        }
        for sighting in batch.iter().take_while(|_| Instant::now() < end) {
            let (error, rounds) = match without_panic(take(app, cloud, sighting, end + TIME_TO_FINISH)).await {
                Ok(Taken::Yes) => continue,
                Ok(Taken::Later) => (None, ROUNDS_BEFORE_RETRY),
                Ok(Taken::NotWanted) => return Ok(()),
                Err(Error::Provider(fault)) if matches!(fault.class, FaultClass::Throttled { .. }) => {
                    // The limiter knows of a throttle, so the next call waits by itself.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    break;
                }
                Err(Error::Provider(fault)) if !is_refusal(&fault) => (Some(fault.message), 1),
                Err(error) if error.outage().is_some() => return Err(error),
                Err(error) => {
                    tracing::warn!(%error, provider_id = sighting.provider_id, "cannot bring in a listed cluster");
                    (Some(cause_for_users(&error).to_owned()), ROUNDS_BEFORE_RETRY)
                }
            };
            sightings::postpone(
                &mut *app.db().await?,
                cloud.site(),
                &sighting.provider_id,
                error.as_deref(),
                round * rounds,
            )
            .await?;
        }
    }
}

enum Taken {
    /// The sighting needs no more work.
    Yes,
    Later,
    /// The account has changed or stopped working, so this round must not go on.
    NotWanted,
}

async fn take(app: &App, cloud: &Cloud<'_>, sighting: &Sighting, end: Instant) -> Result<Taken> {
    let (site, provider_id) = (cloud.site(), &sighting.provider_id);
    let now = store::now(&mut *app.db().await?).await?;
    let created_at = sighting.created_at.unwrap_or(now).min(now);
    let id = id_at(created_at);
    let released = watches::released(&mut *app.db().await?, site, provider_id).await?;
    let name = released.as_ref().map_or_else(|| watched_name(&sighting.name, id), |it| it.name.clone());
    let reading = match cloud.inspect_listed(Priority::Background(end), &sighting.listed(), true).await {
        Ok(inspection) => Reading::of(cloud, &name, inspection)?,
        Err(fault) if fault.class == FaultClass::Gone && sighting.ended_at.is_some() => {
            return Ok(sightings::delete(&mut *app.db().await?, site, provider_id).await.map(|()| Taken::Yes)?);
        }
        Err(fault) if fault.class == FaultClass::Gone => return Ok(Taken::Later),
        Err(fault)
            if fault.class == FaultClass::Credentials
                && cloud::suspect(app, site.account).await? == AccountState::Error =>
        {
            return Ok(Taken::NotWanted);
        }
        Err(fault) if is_refusal(&fault) && sighting.ended_at.is_none() => {
            // Only its tags could tell this cluster from one that Muster is making.
            if watches::has_create_in_doubt(&mut *app.db().await?, site).await? {
                return Err(fault.into());
            }
            let handle = Handle { provider_id: Some(provider_id.clone()), adapter_state: serde_json::Value::Null };
            Reading::refused(handle, Some(sighting), None, &fault)
        }
        Err(fault) => return Err(fault.into()),
    };
    if reading.has_our_mark(app).await? {
        let mut db = app.db().await?;
        if !sightings::was_forgotten(&mut db, site.region, provider_id).await? {
            return Ok(sightings::set_tagged(&mut db, site, provider_id, true).await.map(|()| Taken::Yes)?);
        }
        // Where the name is the id, this may be a new cluster with the name of the forgotten one.
        if watches::has_create_in_doubt(&mut db, site).await? {
            return Ok(Taken::Later);
        }
    }
    if let Some(inner) = &reading.observation.profile.inner_id
        && watches::has_record_of(&mut *app.db().await?, site.region, inner).await?
    {
        return Ok(Taken::Later);
    }

    let mut tx = app.begin().await?;
    if !cloud.is_current(&mut tx).await? {
        return Ok(Taken::NotWanted);
    }
    price_sources::hold(&mut tx, site.account, site.region).await?;
    let opened = match &released {
        Some(released) => revive(tx, cloud, released, &reading).await,
        None => insert(tx, cloud, (id, &name, created_at), &reading).await,
    };
    // Another account of the same identity, or a user, may have been quicker.
    let (mut tx, resource) = match opened {
        Err(Error::Database(error)) if store::violates(&error, resources::OWNER_INDEX) => return Ok(Taken::Yes),
        Ok(None) => return Ok(Taken::Yes),
        Ok(Some(opened)) => opened,
        Err(error) => return Err(error),
    };
    let (id, resource) = (tx.id(), resources::get(&mut tx, resource).await?);
    if !watches::is_only_record(&mut tx, site, provider_id, id).await? {
        return Ok(Taken::Yes);
    }
    watches::release_doubles(&mut tx).await?;
    let has_ended = reading.observation.observed.has_ended();
    reading::record(&mut tx, cloud, &resource, reading, true).await?;
    tx.drop_events();
    if !has_ended {
        let message = format!("Found {provider_id} in {}, {}", cloud.account.name, site.region);
        tx.emit(None, EventType::ClusterFound, message);
    }
    tx.commit().await.map(|()| Taken::Yes)
}

/// A locked record, and the id of its resource. `None` if the record is no longer needed.
type Opened<'a> = Result<Option<(LockedCluster<'a>, Uuid)>>;

async fn insert<'a>(
    mut tx: Transaction<'a>,
    cloud: &Cloud<'_>,
    (id, name, created_at): (Uuid, &str, Timestamp),
    reading: &Reading,
) -> Opened<'a> {
    let (site, labels) = (cloud.site(), labels_among(&reading.observation.profile.tags));
    let teams = watches::granted_teams(&mut tx, site.account).await?;
    let placement = cloud.account.watch.as_ref().and_then(|watch| watch.place(&labels, &teams));
    let placement = placement.context("`watch.team` lacks the account")?;
    let new = NewCluster {
        id,
        name,
        kind: &cloud.account.kind,
        region: site.region,
        team_id: placement.team_id,
        owner_id: placement.owner_id,
        account_id: site.account,
        watched_since: Some(created_at),
    };
    let mut tx = tx.insert_cluster(new).await?;
    let (document, groups) = match &reading.described {
        Some(described) => described.clone(),
        None => (reading::blank(&cloud.account, name)?, Vec::new()),
    };
    revisions::write(&mut tx, &Actor::system(), &document, &groups, Cause::Adopt).await?;
    watches::insert(&mut tx, id).await?;
    let handle = &reading.observation.handle;
    let resource = resources::insert_adopted(&mut tx, id, site.identity, site.region, handle).await?;
    Ok(Some((tx, resource)))
}

/// A cluster that is watched again gets its record back, with its name, its timeline and its costs.
async fn revive<'a>(tx: Transaction<'a>, cloud: &Cloud<'_>, released: &Released, reading: &Reading) -> Opened<'a> {
    let mut tx = tx.lock_cluster(released.cluster).await?;
    if !watches::revive(&mut tx, released, cloud.account.id).await? {
        return Ok(None);
    }
    if let Some((document, groups)) = &reading.described {
        let cluster = clusters::get(&mut tx, released.cluster).await?;
        reading::revise(&mut tx, cloud, &cluster, document, groups).await?;
    }
    placement::place(&mut tx, &cloud.account).await?;
    Ok(Some((tx, released.resource)))
}

/// Lists are in the order of ids, so a watched cluster's id holds the time at which the provider made it.
fn id_at(time: Timestamp) -> Uuid {
    uuid::Builder::from_unix_timestamp_millis(time.timestamp_millis().max(0).unsigned_abs(), &rand::random())
        .into_uuid()
}
