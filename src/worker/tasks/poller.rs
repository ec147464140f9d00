//! The poller: keeps fresh what clients of the EMR endpoint are waiting for, however many clients there are.
//!
//! One worker at a time polls an account's region. One list shows which of the clusters have changed their state, and only
//! those are described. Steps are listed cluster by cluster, at a pace that EMR's limit allows.

use std::{collections::HashMap, sync::Arc, time::Duration};

use muster_core::model::{Fault, FaultClass, Timestamp};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::sync;
use crate::{
    app::{
        App, Error, Priority, Result,
        context::{backoff::without_panic, cloud::Cloud},
        steps::discovery,
    },
    store::{
        clusters::{self, ClusterRow},
        descriptions::{self, Polled},
        jobs, read_claims, sync_records,
    },
    worker::retry::scaled,
};

const IDLE: Duration = Duration::from_millis(250);
const SHORTEST_ROUND: Duration = Duration::from_secs(8);
/// A round takes this long for each page of the list, which leaves half of `ListClusters`' rate to others.
const ROUND_PER_PAGE: Duration = Duration::from_secs(4);
/// What a round has not described by then comes first in the next round.
const LONGEST_DESCRIBING: Duration = Duration::from_secs(25);
/// Also how long the clusters of a dead worker go without polls.
const CLAIM: Duration = Duration::from_secs(45);
/// Nine tenths of `ListSteps`' rate.
const BETWEEN_STEP_LISTS: Duration = Duration::from_millis(2250);
const STEPS_INTERVAL: Duration = Duration::from_secs(10);

pub async fn run(app: &Arc<App>) {
    let mut rounds = JoinSet::new();
    loop {
        while rounds.try_join_next().is_some() {}
        if let Err(error) = start_rounds(app, &mut rounds).await {
            app.report("poller", &error);
        }
        // A round that ends is followed by the next at once.
        if rounds.is_empty() { sleep(2 * IDLE).await } else { _ = timeout(2 * IDLE, rounds.join_next()).await }
    }
}

async fn start_rounds(app: &Arc<App>, rounds: &mut JoinSet<()>) -> Result<()> {
    let mut db = app.db().await?;
    for (account, region) in descriptions::polled_sites(&mut db).await? {
        let subject = format!("poll {account} {region}");
        if read_claims::take(&mut db, &subject, CLAIM).await? {
            let app = app.clone();
            rounds.spawn(async move {
                let polled = without_panic(round(&app, account, &region));
                let result = match timeout(CLAIM - SHORTEST_ROUND, polled).await {
                    // The claim is left to run out, so that a fault is not met again at once.
                    Ok(Err(error)) => Err(error),
                    _ => async { Ok(read_claims::release(&mut *app.db().await?, &subject).await?) }.await,
                };
                or_report(&app, result);
            });
        }
    }
    Ok(())
}

#[tracing::instrument(name = "poller", skip(app))]
async fn round(app: &App, account: Uuid, region: &str) -> Result<()> {
    let (mut cloud, started, is_over) =
        (Cloud::open(app, account, region).await?, Instant::now(), CancellationToken::new());
    let rate_factor = cloud.account.rate_factor;
    let states = async {
        let _ends_the_round = is_over.drop_guard_ref();
        let pages = poll_states(app, &mut cloud).await?;
        sleep_until(started + scaled(SHORTEST_ROUND.max(ROUND_PER_PAGE * pages), rate_factor).max(IDLE)).await;
        Ok(())
    };
    let (states, steps): (Result<()>, _) =
        tokio::join!(states, poll_steps(app, (account, region), rate_factor, &is_over));
    states.and(steps)
}

/// Returns how many pages of the list it has asked for.
async fn poll_states(app: &App, cloud: &mut Cloud<'_>) -> Result<u32> {
    let polled = descriptions::polled(&mut *app.db().await?, cloud.account.id, &cloud.region).await?;
    if polled.is_empty() {
        return Ok(0);
    }
    let (listed, pages) = listed_states(cloud, &polled).await;
    let Some(listed) = listed else { return Ok(pages) };
    let end = Instant::now() + LONGEST_DESCRIBING;
    // A cluster that the list lacks has probably ended.
    let has_changed = |it: &&Polled| {
        it.is_unsettled || it.provider_state.is_none() || listed.get(&it.provider_id) != Some(&it.provider_state)
    };
    let mut unattended = Vec::new();
    for resource in polled.iter().filter(has_changed) {
        let mut db = app.db().await?;
        match sync_records::is_unattended(&mut db, resource.id).await? {
            true => unattended.push(resource),
            false => jobs::wake_goal(&mut db, resource.cluster_id).await?,
        }
    }
    for resource in unattended.into_iter().take_while(|_| Instant::now() < end) {
        let observed = sync::observe(app, cloud, resource.id, Priority::Asked).await;
        or_report(app, observed);
    }
    Ok(pages)
}

/// In an account with very many other clusters, describing the few that are missing is cheaper than the rest of the list.
/// `None` if the list failed.
async fn listed_states(cloud: &Cloud<'_>, polled: &[Polled]) -> (Option<HashMap<String, Option<String>>>, u32) {
    let created_after = polled.iter().map(|it| it.created_at).min();
    let mut query = muster_providers::ListQuery { of_ended: false, created_after, cursor: None };
    let (mut states, mut pages) = (HashMap::new(), 0);
    loop {
        pages += 1;
        let Ok(page) = cloud.list(Priority::Asked, &query).await else { return (None, pages) };
        states.extend(page.items.into_iter().map(|it| (it.provider_id, it.provider_state)));
        let has_all = polled.iter().all(|it| states.contains_key(&it.provider_id));
        if page.next.is_none() || has_all || pages as usize > (polled.len() / 4).min(7) {
            return (Some(states), pages);
        }
        query.cursor = page.next;
    }
}

async fn poll_steps(
    app: &App,
    (account, region): (Uuid, &str),
    rate_factor: f64,
    is_over: &CancellationToken,
) -> Result<()> {
    let interval = scaled(STEPS_INTERVAL, rate_factor).max(IDLE);
    while !is_over.is_cancelled() {
        let (started, due) =
            (Instant::now(), descriptions::next_steps(&mut *app.db().await?, account, region, interval).await?);
        let Some(due) = due else {
            _ = timeout(IDLE, is_over.cancelled()).await;
            continue;
        };
        let cluster = clusters::get(&mut *app.db().await?, due.cluster_id).await?;
        or_report(app, list_steps(app, &cluster, due.since.unwrap_or_default()).await);
        // An urgent list is held back by the rate limiter alone.
        sleep_until(started + scaled(if due.is_urgent { IDLE } else { BETWEEN_STEP_LISTS }, rate_factor)).await;
    }
    Ok(())
}

/// Waits once for the rate limiter. The cluster has had its turn, and the next one can be minutes away.
async fn list_steps(app: &App, cluster: &ClusterRow, since: Timestamp) -> Result<()> {
    let list = || discovery::discover_since(app, cluster, Priority::Asked, since);
    match list().await {
        Err(Error::Provider(Fault { class: FaultClass::Throttled { retry_after }, .. })) => {
            sleep(retry_after.min(2 * BETWEEN_STEP_LISTS)).await;
            list().await
        }
        result => result,
    }
}

/// One cluster's trouble must not hold up the others. The sync reports a provider's faults, and rechecks the account.
fn or_report(app: &App, result: Result<()>) {
    match result {
        Ok(()) => {}
        Err(Error::Provider(fault)) => tracing::debug!(%fault, "a poll failed"),
        Err(error) => app.report("poller", &error),
    }
}
