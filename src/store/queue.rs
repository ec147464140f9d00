//! Jobs as workers take and return them. No lock or connection is held while a job runs, only a lease.

use std::time::Duration;

use muster_core::model::{JobError, JobState, JobType, Timestamp};
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result, seconds};

/// A job, as it stood when this worker took it.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Claim {
    pub id: Uuid,
    pub lease: i32,
    pub cluster_id: Uuid,
    pub account_id: Uuid,
    #[sqlx(rename = "type")]
    pub job_type: JobType,
    /// The job runs alongside the cluster's goal, and does not affect the cluster's state.
    #[sqlx(rename = "aside")]
    pub concurrent: bool,
    pub is_recorded: bool,
    pub resize: Vec<String>,
    /// Only for an adoption.
    pub missing_tags: Option<Vec<String>>,
    pub progress: Option<String>,
    pub faults: i32,
    #[sqlx(json(nullable))]
    pub error: Option<JobError>,
    run_at: Timestamp,
    age_seconds: f64,
}

impl Claim {
    pub fn age(&self) -> Duration {
        seconds(self.age_seconds)
    }
}

/// Claims a job that is due or whose worker has died: terminates first, then the job that has been due longest. Each
/// account is queried separately, so a backlog in `busy_accounts` does not slow the query. Claims nothing while the
/// installation is paused.
pub async fn claim(db: &mut Db, life: Duration, busy_accounts: &[Uuid], host: Option<Uuid>) -> Result<Option<Claim>> {
    let claimed = sqlx::query_as(
        "UPDATE jobs SET state = 'running', lease = lease + 1, lease_until = now() + make_interval(secs => $1)
         WHERE id = (
             SELECT first.id FROM accounts a, LATERAL (
                 SELECT id, type, run_at FROM jobs j
                 WHERE account_id = a.id AND ended_at IS NULL AND run_at <= now()
                   AND CASE WHEN state = 'running' THEN lease_until < now()
                       ELSE aside OR NOT EXISTS (
                           SELECT FROM jobs WHERE cluster_id = j.cluster_id AND state = 'running' AND NOT aside OFFSET 0) END
                 ORDER BY type <> 'terminate', run_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED) AS first
             WHERE a.id <> ALL($2) AND (a.host IS NULL OR a.host = $3) AND (SELECT paused_at IS NULL FROM installation)
             ORDER BY first.type <> 'terminate', first.run_at LIMIT 1)
         RETURNING *, extract(epoch FROM now() - created_at)::float8 AS age_seconds,
                   (SELECT is_recorded FROM clusters WHERE id = cluster_id)",
    );
    match claimed.bind(life.as_secs_f64()).bind(busy_accounts).bind(host).fetch_optional(db).await {
        Err(error) if super::violates(&error, "cluster_runs_one_job") => Ok(None),
        result => result,
    }
}

/// Sets `progress` on overdue jobs of hosts other than `host`. A worker on such a host would have claimed them already.
pub async fn note_absent_hosts(db: &mut Db, host: Option<Uuid>, progress: &str) -> Result<()> {
    let statement = "UPDATE jobs SET progress = $2 WHERE id IN (
                         SELECT j.id FROM accounts a JOIN jobs j ON j.account_id = a.id
                         WHERE a.host IS NOT NULL AND a.host IS DISTINCT FROM $1 AND j.ended_at IS NULL
                           AND coalesce(j.lease_until, j.run_at) < now() - interval '3 seconds'
                           AND j.progress IS DISTINCT FROM $2
                         FOR NO KEY UPDATE OF j SKIP LOCKED)";
    sqlx::query(statement).bind(host).bind(progress).execute(db).await.map(drop)
}

/// How long until the next waiting job is due.
pub async fn next_due(db: &mut Db) -> Result<Option<Duration>> {
    let query =
        "SELECT extract(epoch FROM min(run_at) - now())::float8 FROM jobs WHERE ended_at IS NULL AND run_at > now()";
    Ok(sqlx::query_scalar::<_, Option<f64>>(query).fetch_one(db).await?.map(seconds))
}

/// Whether workers are busy, and more jobs are due than they have taken.
pub async fn has_backlog(db: &mut Db) -> Result<bool> {
    let query = "SELECT coalesce(bool_or(state = 'running') AND bool_or(state <> 'running'), false) FROM jobs
                 WHERE ended_at IS NULL AND run_at <= now()";
    sqlx::query_scalar(query).fetch_one(db).await
}

#[derive(sqlx::FromRow)]
pub struct Held {
    /// Set when the job was cancelled or superseded meanwhile.
    #[sqlx(json(nullable))]
    pub stop: Option<JobError>,
}

/// Extends the lease. Returns `None` if another worker has the job.
pub async fn renew(db: &mut Db, claim: &Claim, life: Duration) -> Result<Option<Held>> {
    let statement = "UPDATE jobs SET lease_until = now() + make_interval(secs => $3)
                     WHERE id = $1 AND lease = $2 AND state = 'running' RETURNING stop";
    hold(db, statement, claim, life).await
}

/// Locks the job's cluster and then extends the lease, so that no worker can take the job over until the commit.
/// Returns `None` if another worker already has the job.
pub async fn fence(db: &mut Db, claim: &Claim, life: Duration) -> Result<Option<Held>> {
    let statement = "UPDATE jobs SET lease_until = clock_timestamp() + make_interval(secs => $3)
                     WHERE id = $1 AND lease = $2 AND state = 'running' AND cluster_id = (
                         SELECT c.id FROM clusters c JOIN jobs ON c.id = cluster_id WHERE jobs.id = $1
                         FOR NO KEY UPDATE OF c)
                     RETURNING stop";
    hold(db, statement, claim, life).await
}

async fn hold(db: &mut Db, statement: &'static str, claim: &Claim, life: Duration) -> Result<Option<Held>> {
    sqlx::query_as(statement).bind(claim.id).bind(claim.lease).bind(life.as_secs_f64()).fetch_optional(db).await
}

pub struct Snooze<'a> {
    pub duration: Duration,
    pub progress: Option<&'a str>,
    pub error: Option<&'a JobError>,
    pub faults: i32,
    pub costs_attempt: bool,
}

/// Requeues the job for later, or for at once if it was woken while it ran. Call after `fence`,
/// in the same transaction.
pub async fn snooze(db: &mut Db, claim: &Claim, snooze: Snooze<'_>) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET state = 'waiting', lease_until = NULL,
             run_at = now() + make_interval(secs => CASE WHEN run_at = $7 THEN $2 ELSE 0 END),
             progress = coalesce($3, progress), error = $4, faults = $5, attempts = attempts + $6::integer
         WHERE id = $1",
    )
    .bind(claim.id)
    .bind(snooze.duration.as_secs_f64())
    .bind(snooze.progress)
    .bind(snooze.error.map(Json))
    .bind(snooze.faults)
    .bind(snooze.costs_attempt)
    .bind(claim.run_at)
    .execute(db)
    .await
    .map(drop)
}

/// Snoozes the job without reading its cluster, since reading the cluster may be what failed.
pub async fn put_off(db: &mut Db, claim: &Claim, snooze: Duration, error: &JobError) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET state = 'waiting', lease_until = NULL, run_at = now() + make_interval(secs => $3),
             error = $4, faults = faults + 1
         WHERE id = $1 AND lease = $2 AND state = 'running'",
    )
    .bind(claim.id)
    .bind(claim.lease)
    .bind(snooze.as_secs_f64())
    .bind(Json(error))
    .execute(db)
    .await
    .map(drop)
}

/// Ends the job. Call after `fence`, in the same transaction.
pub async fn finish(db: &mut Db, id: Uuid, state: JobState, error: Option<&JobError>) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET state = $2, error = $3, progress = NULL, lease_until = NULL, ended_at = now() WHERE id = $1",
    )
    .bind(id)
    .bind(state)
    .bind(error.map(Json))
    .execute(db)
    .await
    .map(drop)
}
