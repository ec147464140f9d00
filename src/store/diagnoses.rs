//! The searches of logs for the causes of failures.

use std::time::Duration;

use uuid::Uuid;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct Claim {
    pub job_id: Uuid,
    pub cluster_id: Uuid,
    /// `None` for a create.
    pub step_id: Option<Uuid>,
    /// Seconds since the failure.
    pub age: f64,
}

/// Nothing waits for the diagnosis for longer than `limit`, even if no worker ever looks.
pub async fn insert(db: &mut Db, job: Uuid, cluster: Uuid, step: Option<Uuid>, limit: Duration) -> Result<()> {
    let insert = "INSERT INTO diagnoses (job_id, cluster_id, step_id, give_up_at)
                  VALUES ($1, $2, $3, now() + make_interval(secs => $4)) ON CONFLICT DO NOTHING";
    sqlx::query(insert).bind(job).bind(cluster).bind(step).bind(limit.as_secs_f64()).execute(db).await.map(drop)
}

/// Claims those that are due and within this host's reach. Each is due again after `lease`.
pub async fn claim_due(db: &mut Db, host: Option<Uuid>, lease: Duration, limit: i64) -> Result<Vec<Claim>> {
    sqlx::query_as(
        "UPDATE diagnoses SET look_at = now() + make_interval(secs => $2) WHERE job_id IN (
             SELECT job_id FROM diagnoses d JOIN clusters c ON c.id = d.cluster_id JOIN accounts a ON a.id = c.account_id
             WHERE look_at <= now() AND (a.host IS NULL OR a.host = $1 OR give_up_at < now())
             ORDER BY look_at LIMIT $3 FOR NO KEY UPDATE OF d SKIP LOCKED)
         RETURNING job_id, cluster_id, step_id, date_part('epoch', now() - began_at) AS age",
    )
    .bind(host)
    .bind(lease.as_secs_f64())
    .bind(limit)
    .fetch_all(db)
    .await
}

pub async fn put_off(db: &mut Db, job: Uuid, seconds: f64) -> Result<()> {
    let update =
        "UPDATE diagnoses SET look_at = now() + make_interval(secs => $2) WHERE job_id = $1 AND look_at IS NOT NULL";
    sqlx::query(update).bind(job).bind(seconds).execute(db).await.map(drop)
}

/// False if another worker has ended it.
pub async fn finish(db: &mut Db, job: Uuid, cause: Option<&str>) -> Result<bool> {
    let update = "UPDATE diagnoses SET look_at = NULL, cause = $2 WHERE job_id = $1 AND look_at IS NOT NULL";
    Ok(sqlx::query(update).bind(job).bind(cause).execute(db).await?.rows_affected() == 1)
}

#[derive(sqlx::FromRow)]
pub struct OfCluster {
    /// Whether a search is still under way.
    pub is_awaited: bool,
    pub cause_of_failed_create: Option<String>,
}

pub async fn of_cluster(db: &mut Db, cluster: Uuid) -> Result<OfCluster> {
    let query = "SELECT coalesce(bool_or(look_at IS NOT NULL AND give_up_at > now()), false) AS is_awaited,
                        min(cause) FILTER (WHERE step_id IS NULL) AS cause_of_failed_create
                 FROM diagnoses WHERE cluster_id = $1";
    sqlx::query_as(query).bind(cluster).fetch_one(db).await
}
