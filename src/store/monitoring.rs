//! What monitoring reads: counters that all processes add to, and gauges that are worked out when asked for.

use muster_core::model::Tags;
use sqlx::types::Json;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct Sample {
    pub name: String,
    #[sqlx(json)]
    pub labels: Tags,
    pub value: f64,
}

/// All callers must pass the counts in the same order, to avoid deadlocks.
pub async fn add(db: &mut Db, counts: &[(&str, &Tags, i64)]) -> Result<()> {
    sqlx::query(
        "INSERT INTO counters SELECT * FROM unnest($1::text[], $2::jsonb[], $3::int8[])
         ON CONFLICT (name, labels) DO UPDATE SET value = counters.value + excluded.value",
    )
    .bind(counts.iter().map(|(name, ..)| *name).collect::<Vec<_>>())
    .bind(counts.iter().map(|(_, labels, _)| Json(labels)).collect::<Vec<_>>())
    .bind(counts.iter().map(|(.., count)| *count).collect::<Vec<_>>())
    .execute(db)
    .await
    .map(drop)
}

pub async fn read(db: &mut Db) -> Result<Vec<Sample>> {
    sqlx::query_as(
        "SELECT name, labels, value::float8 FROM counters
         UNION ALL SELECT 'clusters', jsonb_build_object('kind', kind, 'state', state), count(*) FROM clusters
                   WHERE ended_at IS NULL GROUP BY kind, state
         UNION ALL SELECT 'clusters', jsonb_build_object('kind', kind, 'state', state), count(*) FROM clusters
                   WHERE ended_at IS NOT NULL GROUP BY kind, state
         UNION ALL SELECT 'clusters_drifted', '{}', count(*) FROM drifts
         UNION ALL SELECT 'jobs', jsonb_build_object('state', word), count(id)
                   FROM unnest('{queued,running,waiting,awaiting_approval}'::text[]) AS word
                   LEFT JOIN jobs ON state = word AND ended_at IS NULL GROUP BY word
         UNION ALL SELECT reading.* FROM (
                       SELECT count(*) AS depth, coalesce(extract(epoch FROM now() - min(coalesce(lease_until, run_at))), 0) AS age
                       FROM jobs WHERE ended_at IS NULL AND coalesce(lease_until, run_at) <= now()) AS due,
                   LATERAL (VALUES ('queue_depth', '{}'::jsonb, depth::float8), ('queue_age_seconds', '{}', age::float8)) AS reading
         UNION ALL SELECT 'unsettled_call_age_seconds', '{}', coalesce(extract(epoch FROM now() - min(opened_at)), 0)
                   FROM intents WHERE state = 'open'
         UNION ALL SELECT 'accounts', jsonb_build_object('kind', kind, 'status', status), count(*) FROM accounts
                   WHERE deleted_at IS NULL GROUP BY kind, status
         UNION ALL SELECT 'notifications_pending', '{}', count(*) FROM deliveries WHERE state = 'pending'
         UNION ALL SELECT 'paused', '{}', count(paused_at) FROM installation",
    )
    .fetch_all(db)
    .await
}
