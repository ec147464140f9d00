//! Muster's own metrics, for Prometheus.
//!
//! Workers serve nothing, so each process counts in memory and adds that to the database every few seconds.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError, atomic::AtomicU64},
};

use muster_core::model::Tags;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::{App, Result};
use crate::store::{monitoring, unmanaged_resources};

/// The comment on each is its help text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Counter {
    /// Jobs that have ended, by type and result
    JobsEnded,
    /// Requests that were let through to a provider, by kind
    ProviderCalls,
    /// Requests that were turned away, by kind and by who did: the provider, or Muster's own limit
    ProviderThrottles,
    /// Faults that jobs met at providers, by code
    ProviderFaults,
    /// One for each worker every five seconds
    WorkerBeats,
    /// Failures of background work, by task and cause: an error, one item that failed, or a panic
    BackgroundFailures,
}

const GAUGES: [(&str, &str); 10] = [
    ("clusters", "Clusters, by kind and state"),
    ("clusters_drifted", "Clusters that were changed outside Muster"),
    ("strays", "Clusters at providers that have this installation's tag and are unknown to it"),
    ("jobs", "Jobs that have not ended, by state"),
    ("queue_depth", "Jobs that are due, and that no worker has"),
    ("queue_age_seconds", "How long the first of them has been due"),
    ("unsettled_call_age_seconds", "The age of the oldest call whose outcome is unknown"),
    ("accounts", "Cloud accounts, by kind and status"),
    ("notifications_pending", "Notifications that have yet to arrive"),
    ("paused", "1 while the installation is paused"),
];

pub type Count = (Counter, Tags);

pub fn count_of(counter: Counter, labels: &[(&str, &str)]) -> Count {
    (counter, labels.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect())
}

/// What has not reached the database yet.
#[derive(Default)]
pub struct Counts(Mutex<BTreeMap<Count, i64>>);

impl Counts {
    pub fn add(&self, counter: Counter, labels: &[(&str, &str)]) {
        self.add_all([(count_of(counter, labels), 1)]);
    }

    pub(super) fn add_all(&self, counts: impl IntoIterator<Item = (Count, i64)>) {
        let mut all = self.lock();
        counts.into_iter().for_each(|(count, more)| *all.entry(count).or_default() += more);
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Count, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What cannot be written waits for the next time.
pub async fn flush(app: &App) -> Result<()> {
    let counts = std::mem::take(&mut *app.counts.lock());
    if counts.is_empty() {
        return Ok(());
    }
    let rows: Vec<_> = counts.iter().map(|((counter, labels), count)| (counter.into(), labels, *count)).collect();
    let written = async { Ok(monitoring::add(&mut *app.db().await?, &rows).await?) }.await;
    written.inspect_err(|_| app.counts.add_all(counts.clone()))
}

/// In the OpenMetrics text format. It names no team, cluster or account.
pub async fn exposition(app: &App) -> Result<String> {
    // Prometheus sees no rise in a counter that starts at 1, and this one is alerted on.
    app.counts.add_all([(count_of(Counter::JobsEnded, &[("type", "terminate"), ("result", "failed")]), 0)]);
    flush(app).await?;
    let mut db = app.db().await?;
    let (mut readings, strays) = (monitoring::read(&mut db).await?, unmanaged_resources::strays(&mut db).await?.len());
    readings.push(monitoring::Sample { name: "strays".into(), labels: Tags::new(), value: strays as f64 });
    let of = |name: &'static str| {
        let own = readings.iter().filter(move |reading| reading.name == name);
        own.map(|reading| (Vec::from_iter(reading.labels.clone()), reading.value))
    };

    let mut registry = Registry::with_prefix("muster");
    for (name, help) in GAUGES {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        of(name).for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        registry.register(name, help, family);
    }
    for counter in Counter::VARIANTS {
        let (name, family) = (counter.into(), Family::<_, counter::Counter>::default());
        of(name).for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value as u64));
        registry.register(name, counter.get_documentation().unwrap_or_default(), family);
    }
    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(text)
}
