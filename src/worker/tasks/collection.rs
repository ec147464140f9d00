//! Fetches metrics for an account's clusters, for kinds whose metrics need a separate call.

use chrono::TimeDelta;
use muster_core::{
    automation::{Point, seconds},
    model::{FaultClass, Timestamp},
};
use muster_providers::{Gauge, Handle, METRICS_AT_ONCE};
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    app::{App, Priority, Result, automation::metrics, context::cloud::Cloud},
    store::{
        self,
        metric_sources::{self, Source},
    },
};

/// How far back a gap is filled: after Muster has been down, and for a cluster that `watch` has just brought in.
const LONGEST_GAP: TimeDelta = TimeDelta::days(7);

/// Records a failure on the resources and not on the account, since only the permission for metrics may be missing.
pub async fn collect(app: &App, account: Uuid, end: Instant) -> Result<()> {
    let due = metric_sources::due(&mut *app.db().await?, account).await?;
    for sources in due.chunk_by(|a, b| a.region == b.region).flat_map(|region| region.chunks(METRICS_AT_ONCE)) {
        let (cloud, now) =
            (Cloud::open(app, account, &sources[0].region).await?, store::now(&mut *app.db().await?).await?);
        // Samples can arrive late, so each request overlaps the previous one.
        let since = sources[0].asked_at.max(now - LONGEST_GAP) - cloud.kind.about().cadence.fresh_for;
        let handle = |source: &Source| Handle {
            provider_id: Some(source.provider_id.clone()),
            adapter_state: source.adapter_state.clone(),
        };
        let handles: Vec<_> = sources.iter().map(handle).collect();
        let error = match cloud.metrics(Priority::Background(end), &handles, since).await {
            Ok(all) => {
                for (source, samples) in sources.iter().zip(all).filter(|(_, samples)| !samples.is_empty()) {
                    if let Err(error) = record(app, source.cluster_id, samples, now).await {
                        app.report("metrics", &error);
                    }
                }
                None
            }
            Err(fault) if matches!(fault.class, FaultClass::Throttled { .. }) => return Ok(()),
            Err(fault) => Some(fault.message),
        };
        let ids: Vec<Uuid> = sources.iter().map(|source| source.id).collect();
        metric_sources::note_asked(&mut *app.db().await?, &ids, error.as_deref()).await?;
    }
    Ok(())
}

async fn record(app: &App, cluster: Uuid, samples: Vec<(Timestamp, Gauge)>, now: Timestamp) -> Result<()> {
    // Skip samples dated well in the future. A later request picks them up.
    let samples = samples.into_iter().filter(|(at, _)| *at <= now + TimeDelta::minutes(1));
    let points = samples.map(|(at, (name, value))| (name, Point { at: seconds(at), value }));
    let mut tx = app.lock_cluster(cluster).await?;
    metrics::record(&mut tx, points.collect()).await?;
    tx.commit().await
}
