//! Reads one cluster for the sync, and records what has changed.
//!
//! Most reads find what the last one found. So a record keeps a digest of all that went into it, and the next read with
//! the same digest only moves the time on.

use std::time::Duration;

use muster_core::model::{Document, EventType, Fault, FaultClass, GroupSpec, Observed, ObservedGroup};
use muster_providers::{DesiredSpec, Observation};
use serde_json::Value;
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    app::{
        App, Error, Priority, Result,
        automation::{lifetime, metrics},
        clusters::{observations, watch},
        context::cloud::Cloud,
        documents::{
            self, drift,
            history::{self, History},
        },
        jobs::cluster_state,
        policies::ceilings,
        steps::discovery,
    },
    store::{
        clusters::{self, ClusterRow},
        resources::{self, ResourceRole},
        snapshots::{self, Snapshot},
        steps,
        sync_records::{self, Repeated, SyncRecord},
        watches,
    },
};

/// A watched cluster is read in full if that is due, or if the short read finds a change or is refused.
pub async fn observe(app: &App, cloud: &mut Cloud<'_>, resource: Uuid, priority: Priority) -> Result<()> {
    let lag = documents::descriptions::read_lag(cloud.account.settle_seconds);
    let Some(reading) = Reading::load(app, resource, lag).await? else { return Ok(()) };
    let cluster = reading.record.cluster.id;
    let is_due = async || {
        Ok::<_, Error>(watches::of(&mut *app.db().await?, cluster).await?.is_some_and(|it| it.needs_full_read))
    };
    match reading.record.needs_full_read {
        None => return observe_briefly(app, cloud, reading, priority).await.map(drop),
        Some(true) => {}
        Some(false) => match observe_briefly(app, cloud, reading, priority).await {
            Err(Error::Provider(Fault { class: FaultClass::Credentials | FaultClass::Permanent, .. })) => {}
            Ok(Found::News) if is_due().await? => {}
            result => return result.map(drop),
        },
    }
    let mut db = app.db().await?;
    let (cluster, resource) = (clusters::get(&mut db, cluster).await?, resources::get(&mut db, resource).await?);
    drop(db);
    if resource.has_ended() { Ok(()) } else { watch::read_again(app, cloud, &cluster, &resource, priority).await }
}

enum Found {
    Nothing,
    News,
}

/// What is known of a cluster before its provider is asked.
struct Reading {
    resource: Uuid,
    record: SyncRecord,
    history: Option<History>,
    /// The document before a call that the provider's reads may not show yet.
    fading: Option<Document>,
    /// From the document.
    groups: Vec<GroupSpec>,
}

async fn observe_briefly(app: &App, cloud: &mut Cloud<'_>, reading: Reading, priority: Priority) -> Result<Found> {
    let Reading { record, history, groups, .. } = &reading;
    let cluster = &record.cluster;
    if cluster.identity.as_ref() != Some(&cloud.identity) {
        return Ok(Found::Nothing);
    }
    cloud.scrubber.learn(history.iter().flat_map(History::secrets));
    if cloud.kind.has_separate_policies() {
        ceilings::read(app, cluster.account_id, &cluster.region, groups, priority).await?;
    }
    let desired = history.as_ref().and_then(|history| history.desired(&history.current).ok());
    let observation = cloud.observe(priority, &record.handle(), desired.as_ref()).await;
    let digest = observation.as_ref().ok().map(|seen| reading.digest(app, seen, desired.as_ref()));
    let confirmed = match observation.as_ref().ok().zip(digest) {
        Some((seen, digest)) => reading.confirm(app, seen, &digest).await?,
        None => None,
    };
    let (found, awaits_steps) = match confirmed {
        Some(awaits_steps) => (Found::Nothing, awaits_steps),
        None => (Found::News, reading.record(app, cloud, observation, digest).await?),
    };
    // Do not wait for the rate limiter: steps have their own request limits, and the other clusters come first.
    if awaits_steps && cloud.kind.about().steps.is_ok() {
        discovery::discover(app, cluster, Priority::Background(Instant::now())).await?;
    }
    Ok(found)
}

impl Reading {
    async fn load(app: &App, resource: Uuid, read_lag: Duration) -> Result<Option<Self>> {
        let mut db = app.db().await?;
        let Some(record) = sync_records::of(&mut db, resource, read_lag).await? else { return Ok(None) };
        let cluster = &record.cluster;
        let history = History::with_revisions(app, &mut db, cluster, &record.revisions).await.ok();
        let fading = match record.recent_revision {
            Some(revision) if revision > 1 => documents::load(app, &mut db, cluster.id, revision - 1).await.ok(),
            _ => None,
        };
        let groups =
            history.as_ref().and_then(|it| it.outline(&it.current).ok()).map(|it| it.groups).unwrap_or_default();
        Ok(Some(Self { resource, record, history, fading, groups }))
    }

    /// Release 0.1.0 stored the groups without their policies and disks.
    fn lacks_billing(&self) -> bool {
        std::iter::zip(&self.groups, &self.record.cluster.groups).any(|(now, stored)| {
            (&now.billing.policy, &now.billing.disks) != (&stored.billing.policy, &stored.billing.disks)
        })
    }

    /// Covers every field by way of `Debug`, so that a new field cannot be forgotten. Keyed, since a spec has passwords.
    fn digest(&self, app: &App, seen: &Observation, desired: Option<&DesiredSpec<Value>>) -> [u8; 32] {
        let Observation { handle, observed, actual_spec, profile, gauges: _ } = seen;
        let cluster = ClusterRow { observed: None, observed_at: None, ..self.record.cluster.clone() };
        let all = (
            env!("CARGO_PKG_VERSION"),
            cluster,
            self.record.recent_revision,
            desired,
            handle,
            observed,
            actual_spec,
            profile,
        );
        app.key.digest("sync", format!("{all:?}").as_bytes())
    }

    /// Says whether steps await news. `None` if the observation has to be recorded in full.
    async fn confirm(&self, app: &App, seen: &Observation, digest: &[u8]) -> Result<Option<bool>> {
        let SyncRecord { cluster, version, .. } = &self.record;
        let repeated = Repeated {
            resource: self.resource,
            version: *version,
            digest,
            warn_at: seen.observed.timer.map(|timer| lifetime::warn_of_timer_at(cluster, timer)),
            has_replies: seen.profile.replies.is_some(),
            has_worked: seen.observed.has_worked,
        };
        if seen.gauges.is_empty() {
            return Ok(sync_records::confirm(&mut *app.db().await?, repeated).await?);
        }
        let mut tx = app.lock_cluster(cluster.id).await?;
        let confirmed = sync_records::confirm(&mut tx, repeated).await?;
        if confirmed.is_some() {
            metrics::record_gauges(&mut tx, &seen.gauges).await?;
        }
        tx.commit().await.map(|()| confirmed)
    }

    /// Says whether steps await news.
    async fn record(
        &self,
        app: &App,
        cloud: &Cloud<'_>,
        mut observation: Result<Observation, Fault>,
        digest: Option<[u8; 32]>,
    ) -> Result<bool> {
        let SyncRecord { cluster, version, .. } = &self.record;
        let actual_spec = observation.as_mut().ok().and_then(|observation| observation.actual_spec.take());
        let mut tx = app.lock_cluster(cluster.id).await?;
        // Drop the observation if a job has started, or the document or the resource has changed meanwhile.
        let Snapshot { cluster: fresh, resources, job } = snapshots::of(&mut tx, cluster.id).await?;
        let Some(resource) = resources.into_iter().find(|it| it.id == self.resource) else { return Ok(false) };
        if (fresh.revision, resource.version, resource.role) != (cluster.revision, *version, ResourceRole::Current)
            || !sync_records::is_unattended(&mut tx, resource.id).await?
        {
            return Ok(false);
        }
        if self.lacks_billing() {
            history::regroup(app, &mut tx, cluster.id).await?;
        }
        // A job that is held by a pause has not made its change yet, and the difference would look like drift.
        let is_settled = job.is_none();
        if let (Some(actual_spec), Some(history), true) = (actual_spec, &self.history, is_settled) {
            drift::note(&mut tx, &fresh, history, self.fading.as_slice(), actual_spec).await?;
        }
        let mut awaits_steps = false;
        if let Some(observed) = observations::record(&mut tx, cloud, &fresh, &resource, observation).await? {
            awaits_steps =
                cloud.kind.about().steps.is_ok() && steps::await_news(&mut tx, cluster.id, observed.has_worked).await?;
            for change in resource.observed.iter().flat_map(|before| group_changes(before, &observed)) {
                tx.emit(None, EventType::ClusterObserved, change);
            }
        }
        cluster_state::update(&mut tx).await?;
        if let Some(digest) = digest.filter(|_| is_settled) {
            sync_records::set_digest(&mut tx, resource.id, &digest).await?;
        }
        tx.commit().await.map(|()| awaits_steps)
    }
}

fn group_changes(before: &Observed, now: &Observed) -> Vec<String> {
    let gist = |group: &ObservedGroup| (group.name.clone(), group.state, group.running, group.requested);
    let changed = now.groups.iter().filter(|group| before.groups.iter().all(|old| gist(old) != gist(group)));
    changed
        .map(|group| format!("{} is {}: {} of {} running", group.name, group.state, group.running, group.requested))
        .collect()
}
