//! The resources whose metrics need a separate call, and the result of the last such call.

use muster_core::model::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use super::{Db, Result};

/// Metrics of a cluster without automation are fetched once in this many rounds, since providers bill for them.
const ROUNDS_BETWEEN_ASKS: f64 = 5.0;
/// The same for a cluster that `watch` brought in, of which there may be thousands.
const ROUNDS_BETWEEN_WATCHED_ASKS: f64 = 30.0;

#[derive(sqlx::FromRow)]
pub struct Source {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub region: String,
    pub provider_id: String,
    #[sqlx(rename = "memo")]
    pub adapter_state: Value,
    /// The time of the last successful fetch, or else when the resource became ready or a watched cluster was made.
    pub asked_at: Timestamp,
}

pub async fn due(db: &mut Db, account: Uuid) -> Result<Vec<Source>> {
    sqlx::query_as(
        "SELECT r.id, r.cluster_id, r.region, r.provider_id, r.memo, coalesce(r.metrics_asked_at, CASE WHEN c.found_by_watch THEN c.created_at ELSE r.ready_at END) AS asked_at
         FROM resources r JOIN clusters c ON c.id = r.cluster_id JOIN accounts a ON a.id = c.account_id
         WHERE a.id = $1 AND r.identity = a.identity AND c.ended_at IS NULL AND r.ended_at IS NULL AND r.role = 'current'
           AND r.provider_id IS NOT NULL AND r.ready_at IS NOT NULL
           AND (r.metrics_asked_at IS NULL OR r.metrics_asked_at < now() - make_interval(secs => a.refresh_seconds * CASE WHEN c.found_by_watch THEN $3 ELSE $2 END)
                OR EXISTS (SELECT FROM steering WHERE cluster_id = c.id))
         ORDER BY r.region, asked_at",
    )
    .bind(account)
    .bind(ROUNDS_BETWEEN_ASKS - 0.5)
    .bind(ROUNDS_BETWEEN_WATCHED_ASKS - 0.5)
    .fetch_all(db)
    .await
}

/// Skips rows that a job has locked. Their metrics are only fetched again sooner.
pub async fn note_asked(db: &mut Db, resources: &[Uuid], error: Option<&str>) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET metrics_error = $2, metrics_asked_at = CASE WHEN $2::text IS NULL THEN now() ELSE metrics_asked_at END
         WHERE id IN (SELECT id FROM resources WHERE id = ANY($1) AND ($2 IS NULL OR metrics_error IS DISTINCT FROM $2)
                      FOR NO KEY UPDATE SKIP LOCKED)",
    )
    .bind(resources)
    .bind(error)
    .execute(db)
    .await
    .map(drop)
}

/// One of the reasons for which the metrics of the account's live clusters in a region could not be fetched.
pub async fn error_in(db: &mut Db, account: Uuid, region: &str) -> Result<Option<String>> {
    sqlx::query_scalar(
        "SELECT min(r.metrics_error) FROM resources r JOIN clusters c ON c.id = r.cluster_id
         WHERE c.account_id = $1 AND c.region = $2 AND c.ended_at IS NULL AND r.role = 'current' AND r.metrics_error IS NOT NULL",
    )
    .bind(account)
    .bind(region)
    .fetch_one(db)
    .await
}

pub async fn error_of(db: &mut Db, cluster: Uuid) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT metrics_error FROM resources WHERE cluster_id = $1 AND role = 'current'");
    Ok(query.bind(cluster).fetch_optional(db).await?.flatten())
}
