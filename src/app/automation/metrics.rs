//! Recording a cluster's metrics, and reading them back.

use std::collections::{BTreeMap, BTreeSet};

use muster_core::{
    automation::{Metrics, Point, Seconds, averaged, seconds, timestamp},
    model::{
        APPS_PENDING, APPS_RUNNING, COMMON_METRICS, HumanDuration, Issue, MetricPush, MetricQuery, MetricSeries,
        MetricValue, NODES_BUSY, Page, Sample, Timestamp,
    },
};

use crate::{
    app::{
        Actor, App, LockedCluster, Result,
        context::{
            lookup::{self, Target, find_cluster},
            preconditions,
        },
    },
    store::{
        self, Db, automation,
        clusters::ClusterRow,
        metrics::{self, Slot, Wanted, hour_of},
    },
};
use muster_providers::Gauge;

/// The most metric names that a cluster may have, besides the common metrics.
const MAX_NAMES: usize = 50;
const MAX_SAMPLES_IN_AN_HOUR: usize = 7200;
const MAX_AGE: HumanDuration = HumanDuration::days(14);
/// A sender's clock may be this far ahead. Such a sample counts as of now.
const MAX_SKEW: Seconds = 300.0;
const MAX_SHOWN: usize = 1500;

pub async fn push(app: &App, actor: &Actor, target: &Target, push: &MetricPush) -> Result<()> {
    let (mut tx, cluster) = lookup::lock_cluster(app, actor, target).await?;
    preconditions::refuse_if_over(&cluster)?;
    let now = seconds(store::now(&mut tx).await?);
    let mut names: BTreeSet<String> = metrics::names(&mut tx, cluster.id).await?.into_iter().collect();
    names.extend(COMMON_METRICS.map(String::from));

    let (mut points, mut errors) = (Vec::new(), Vec::new());
    for (index, Sample { name, value, at }) in push.samples.iter().enumerate() {
        let place = |field| format!("samples[{index}].{field}");
        match at.as_deref().map_or(Ok(now), |text| time_of(text, now)) {
            Ok(at) => points.push((name.as_str(), Point { at, value: *value })),
            Err(fault) => errors.push(Issue::new(place("at"), fault)),
        }
        let most = if name.ends_with("_percent") { 100.0 } else { f64::MAX };
        if COMMON_METRICS.contains(&name.as_str()) && !(0.0..=most).contains(value) {
            errors.push(Issue::new(place("value"), format!("is outside what `{name}` can be")));
        }
        if names.insert(name.clone()) && names.len() > MAX_NAMES + COMMON_METRICS.len() {
            errors.push(Issue::new(
                place("name"),
                format!("is one more than the limit of {MAX_NAMES} names for a cluster"),
            ));
        }
    }
    if !errors.is_empty() {
        errors.truncate(100);
        return Err(errors.into());
    }
    if let Some(name) = record(&mut tx, points).await?.first() {
        let message = format!("would give `{name}` more than the limit of {MAX_SAMPLES_IN_AN_HOUR} samples in an hour");
        return Err(Issue::new("samples", message).into());
    }
    tx.into_transaction().commit_unaudited(actor, ()).await
}

fn time_of(text: &str, now: Seconds) -> Result<Seconds, String> {
    let at =
        text.trim().parse::<Timestamp>().map_err(|_| "expected a time with its zone, such as 2026-01-31T08:00:00Z")?;
    match seconds(at) {
        at if at > now + MAX_SKEW => Err("is in the future; check the sender's clock, or leave `at` out".into()),
        at if at < now - MAX_AGE.seconds() => Err(format!("is older than the limit of {MAX_AGE}")),
        at => Ok(at.min(now)),
    }
}

/// Stores samples, replacing any with the same name and time. A new sample makes the cluster due for evaluation.
/// Returns the series that were full.
pub async fn record(db: &mut LockedCluster<'_>, samples: Vec<(&str, Point)>) -> Result<Vec<String>> {
    let cluster = db.id();
    let mut new = BTreeMap::<Slot, Vec<Point>>::new();
    let shows_work = samples
        .iter()
        .any(|(name, point)| [APPS_RUNNING, APPS_PENDING, NODES_BUSY].contains(name) && point.value > 0.0);
    let times = || samples.iter().filter(|(name, _)| COMMON_METRICS.contains(name)).map(|(_, point)| point.at);
    let length = times().fold(f64::MIN, f64::max) - times().fold(f64::MAX, f64::min);
    for (name, point) in samples {
        new.entry((name.into(), hour_of(point.at))).or_default().push(point);
    }
    let mut stored = metrics::hours(db, cluster, &new.keys().collect::<Vec<_>>()).await?;
    let (mut changed, mut full) = (Vec::new(), Vec::new());
    for (slot, points) in new {
        let old = stored.remove(&slot).unwrap_or_default();
        let mut all: Vec<Point> = old.iter().chain(&points).rev().copied().collect();
        all.sort_by(|a, b| a.at.total_cmp(&b.at));
        all.dedup_by_key(|point| point.at);
        if all.len() > MAX_SAMPLES_IN_AN_HOUR {
            full.push(slot.0);
        } else if all != old {
            changed.push((slot, all));
        }
    }
    if !changed.is_empty() {
        metrics::save(db, cluster, &changed).await?;
        automation::wake(db, cluster).await?;
        // Findings are about hours, so one more sample can wait, unless it ends an idle time.
        if length >= 3600.0 {
            store::findings::outdate(db, cluster).await?;
        } else if shows_work {
            store::findings::outdate_if_idle(db, cluster).await?;
        }
    }
    Ok(full)
}

/// Stores what a provider has just reported with a cluster.
pub async fn record_gauges(tx: &mut LockedCluster<'_>, gauges: &[Gauge]) -> Result<()> {
    // Round to whole seconds, so that a job that polls often stores at most one sample per second.
    let at = seconds(store::now(tx).await?).floor();
    record(tx, gauges.iter().map(|&(name, value)| (name, Point { at, value })).collect()).await.map(drop)
}

pub async fn list(app: &App, actor: &Actor, target: &Target, query: &MetricQuery) -> Result<Page<MetricSeries>> {
    let (mut db, window) = (app.db().await?, query.paging.window()?);
    let cluster = find_cluster(&mut db, actor, target).await?;
    let mut names = metrics::names(&mut db, cluster.id).await?;
    names.retain(|name| query.name.as_ref().is_none_or(|wanted| wanted == name));
    let names = window.page_of_all(names, String::clone);
    let mut items = Vec::new();
    // Read one series at a time, so that memory holds only one full series.
    for name in &names.items {
        items.extend(recent(&mut db, &cluster, &[name.as_str()], query.since).await?.0.into_iter().filter_map(shown));
    }
    Ok(Page { items, next_cursor: names.next_cursor })
}

/// Reads the named series over the period `since` (a day by default), up to the present or to the cluster's end.
pub(in crate::app) async fn recent(
    db: &mut Db,
    cluster: &ClusterRow,
    names: &[&str],
    since: Option<HumanDuration>,
) -> Result<Metrics> {
    let end = match cluster.ended_at {
        Some(end) => end,
        None => store::now(db).await?,
    };
    let from = seconds(end) - since.unwrap_or(HumanDuration::days(1)).seconds();
    let names = BTreeSet::from_iter(names);
    let wanted: Vec<_> = names.into_iter().map(|name| Wanted { cluster: cluster.id, name, from }).collect();
    Ok(metrics::read(db, &wanted).await?.remove(&cluster.id).unwrap_or_default())
}

fn shown((name, points): (String, Vec<Point>)) -> Option<MetricSeries> {
    let length = points.last()?.at - points.first()?.at;
    let step = (points.len() > MAX_SHOWN).then(|| (length / (MAX_SHOWN - 2) as f64).ceil().max(1.0));
    let points = step.map_or(points.clone(), |step| averaged(&points, step));
    let samples = points.iter().map(|point| MetricValue { at: timestamp(point.at), value: point.value });
    Some(MetricSeries { name, step_seconds: step.map(|step| step as u32), samples: samples.collect() })
}
