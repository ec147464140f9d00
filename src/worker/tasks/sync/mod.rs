//! The sync: reads each account's running clusters, in one round every `refresh_seconds`.
//!
//! A region's list shows which clusters may have changed, and those are described first. The rest follow while the round
//! has time left and the request limits allow. Where the account has `watch`, the listed clusters that are new get records.

mod reading;

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::future::maybe_done;
use muster_core::model::{AccountState, Fault, FaultClass, MetricSource};
use tokio::{task::JoinSet, time::Instant};
use uuid::Uuid;

pub use self::reading::observe;
use super::{collection, late_calls, strays};
use crate::{
    app::{
        App, Error, Priority, Result,
        accounts::listing::Listing,
        clusters::watch,
        context::{
            backoff::{Pass, Task, without_panic},
            cloud::{self, Cloud},
            kinds,
        },
    },
    store::{
        accounts, clusters, listings,
        resources::{self, ResourceRole},
        sightings, sync_records,
    },
};

const POLL: Duration = Duration::from_millis(500);
/// A shorter round would end before the rate buckets began to refill.
const SHORTEST_ROUND: Duration = Duration::from_secs(10);

/// Each account's round is a separate task, so a slow account does not delay other accounts.
pub async fn run(app: &Arc<App>) {
    let (mut rounds, mut busy) = (JoinSet::new(), HashMap::new());
    loop {
        while let Some(ended) = rounds.try_join_next_with_id() {
            busy.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
        }
        let under_way: Vec<Uuid> = busy.values().copied().collect();
        let due = async { Ok(accounts::claim_due(&mut *app.db().await?, &under_way, app.host_id()).await?) };
        match due.await {
            Ok(due) => {
                busy.extend(due.into_iter().map(|account| (rounds.spawn(round(app.clone(), account)).id(), account)))
            }
            Err(error) => app.report("sync", &error),
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Reads all accounts that this process reaches, concurrently. Reads twice, since a cluster counts as gone only then.
pub async fn read_everything(app: &Arc<App>) -> Result<()> {
    let mut all = accounts::all(&mut *app.db().await?).await?;
    all.retain(|account| app.reaches(account));
    for _ in 0..2 {
        futures::future::join_all(all.iter().map(|account| round(app.clone(), account.id))).await;
    }
    Ok(())
}

/// Reads one cluster now, if the request limits have room.
pub async fn refresh(app: &App, cluster: &clusters::ClusterRow) -> Result<()> {
    let all = resources::of_cluster(&mut *app.db().await?, cluster.id).await?;
    let Some(current) = all.iter().find(|it| it.role == ResourceRole::Current && it.was_accepted()) else {
        return Ok(());
    };
    let mut cloud = Cloud::open(app, cluster.account_id, &cluster.region).await?;
    observe(app, &mut cloud, current.id, Priority::Background(Instant::now())).await
}

#[tracing::instrument(name = "sync", skip(app))]
async fn round(app: Arc<App>, account: Uuid) {
    let result = match without_panic(try_round(&app, account)).await {
        Err(Error::Provider(Fault { class: FaultClass::Credentials, .. })) => {
            cloud::suspect(&app, account).await.map(drop)
        }
        result => result,
    };
    if let Err(error) = result {
        app.report("sync", &error);
    }
}

async fn try_round(app: &App, account: Uuid) -> Result<()> {
    let mut row = accounts::get(&mut *app.db().await?, account).await?;
    if row.account.status.state == AccountState::Error {
        row = cloud::recheck(app, &row).await?;
    }
    if row.account.status.state == AccountState::Error {
        return Ok(());
    }
    if let Err(error) = late_calls::sweep(app, account).await {
        app.report("late_calls", &error);
    }
    late_calls::queue_cleanups(app, account).await?;

    // The round's time starts here, since a slow search for lost calls would otherwise use all of it.
    let length = Duration::from_secs(row.account.refresh_seconds.unsigned_abs().into()).max(SHORTEST_ROUND);
    let end = Instant::now() + length;
    let has_metrics_apart = matches!(kinds::stored(&row.account.kind)?.about().cadence.source, MetricSource::Apart(_));
    let collect = async { if has_metrics_apart { collection::collect(app, account, end).await } else { Ok(()) } };

    if row.account.watch.is_some()
        && let Err(error) = watch::place_all(app, &row.account).await
    {
        app.report("watch", &error);
    }
    // Regions in which Muster has no cluster are listed too, since they may have a stray.
    let mut regions: BTreeSet<String> = row.account.all_regions().cloned().collect();
    regions.extend(listings::regions(&mut *app.db().await?, account).await?);
    regions.extend(resources::regions(&mut *app.db().await?, account).await?);
    let surveys = regions.into_iter().map(|region| survey(app, account, region, end));
    let (surveyed, collected) = tokio::join!(futures::future::join_all(surveys), collect);
    surveyed.into_iter().chain([collected]).collect()
}

async fn survey(app: &App, account: Uuid, region: String, end: Instant) -> Result<()> {
    let (cloud, mut reader) = (Cloud::open(app, account, &region).await?, Cloud::open(app, account, &region).await?);
    // The list only sets the order, so the reads do not wait long for it.
    let soon = Instant::now() + end.saturating_duration_since(Instant::now()) / 4;
    let mut live = pin!(maybe_done(list(app, &cloud, false, end)));
    _ = tokio::time::timeout_at(soon, &mut live).await;
    let lists = async {
        (&mut live).await;
        live.as_mut().take_output().transpose()?;
        let wants_ended = cloud.watched_from().is_some() && cloud.kind.about().lists_ended;
        if wants_ended { list(app, &cloud, true, end).await } else { Ok(()) }
    };
    // Each of these has request limits of its own, so they run side by side.
    let (listed, read, taken) =
        tokio::join!(lists, read_known(app, &mut reader, end), watch::take_in(app, &cloud, end));
    listed.and(read).and(taken)?;
    // The lists may have found more since.
    watch::take_in(app, &cloud, end).await?;
    strays::look(app, &cloud, end).await?;
    let mut tx = app.begin().await?;
    if cloud.is_current(&mut tx).await? {
        sightings::prune(&mut tx, cloud.site(), cloud.watched_from()).await?;
    }
    tx.commit().await
}

/// A provider's fault is stored with the list, where users see it, and the round goes on without the list.
async fn list(app: &App, cloud: &Cloud<'_>, of_ended: bool, end: Instant) -> Result<()> {
    match Listing::new(app, cloud, of_ended).carry_on(end).await {
        Err(Error::Provider(fault)) if fault.class == FaultClass::Credentials && cloud.watched_from().is_some() => {
            cloud::suspect(app, cloud.account.id).await.map(drop)
        }
        Err(Error::Provider(_)) => Ok(()),
        result => result,
    }
}

async fn read_known(app: &App, cloud: &mut Cloud<'_>, end: Instant) -> Result<()> {
    let mut resources = sync_records::unattended(&mut *app.db().await?, cloud.site()).await?;
    // A cluster that is not shown yet needs the requests more than a watched one that has not changed.
    if let Some(from) = cloud.watched_from()
        && sightings::count_waiting(&mut *app.db().await?, cloud.site(), from, false).await? > 0
    {
        resources.retain(|resource| !resource.found_by_watch || resource.may_have_changed);
    }
    let pass = Pass::begin(app, Task::Sync).await?;
    for resource in resources.iter().take_while(|_| Instant::now() < end) {
        let mut transient = None;
        let read = async {
            let Err(error) = observe(app, cloud, resource.id, Priority::Background(end)).await else {
                return Ok(());
            };
            let Error::Provider(fault) = error else { return Err(error) };
            // A provider outage is not one cluster's fault, and must not raise an alarm for each cluster.
            if fault.class == FaultClass::Permanent {
                return Err(fault.into());
            }
            transient = Some(fault);
            Ok(())
        };
        pass.attempt(resource.cluster_id, resource.cluster_id, read).await?;
        match transient {
            Some(fault) if fault.class == FaultClass::Credentials => return Err(fault.into()),
            // The next round starts with the clusters that this round did not read.
            Some(Fault { class: FaultClass::Throttled { retry_after }, .. }) if Instant::now() + retry_after >= end => {
                break;
            }
            None | Some(Fault { class: FaultClass::Throttled { .. }, .. }) => {}
            Some(fault) => tracing::warn!(cluster_id = %resource.cluster_id, %fault, "could not refresh a cluster"),
        }
    }
    Ok(())
}
