//! Muster's own metrics, for Prometheus.
//!
//! Workers serve nothing, so each process counts in memory and adds that to the database every few seconds.

use std::sync::atomic::AtomicU64;

use muster_core::model::Tags;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::{EnumMessage, VariantArray};

use crate::{
    app::{
        App, Result,
        context::counters::{Counter, count_of, flush},
    },
    store::{monitoring, sightings},
};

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

/// The metrics in the OpenMetrics text format. They name no team, cluster or account.
pub async fn exposition(app: &App) -> Result<String> {
    // Start this counter at 0: alerts use it, and Prometheus sees no rise in a counter that starts at 1.
    app.counts.add_all([(count_of(Counter::JobsEnded, &[("type", "terminate"), ("result", "failed")]), 0)]);
    flush(app).await?;
    let mut db = app.db().await?;
    let (mut readings, strays) = (monitoring::read(&mut db).await?, sightings::strays(&mut db).await?.len());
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
