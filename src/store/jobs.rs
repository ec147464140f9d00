//! Jobs as users create and see them. `queue` has the workers' side.
//!
//! The column `aside` marks a concurrent job, and `upkeep` marks a maintenance job.

use muster_core::model::{Job, JobError, JobFilter, JobType, Window};
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result, signals};

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT j.*, c.name AS cluster_name, a.simulated
             FROM jobs j JOIN clusters c ON c.id = j.cluster_id JOIN accounts a ON a.id = j.account_id ",
            $rest
        )
    };
}

/// Queues a job for the cluster's newest revision, and wakes the workers when the transaction commits.
///
/// The job inherits the `resize` groups of the job that it supersedes, so that those resizes are not lost. If a job
/// with this id has awaited approval, that job is queued instead.
pub async fn insert(
    db: &mut Db,
    id: Uuid,
    cluster: Uuid,
    job_type: JobType,
    resize: Option<&str>,
    by: &str,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO jobs (id, cluster_id, account_id, revision, type, requested_by, resize)
         SELECT $1, c.id, c.account_id, c.revision, $3, $5, ARRAY(
             SELECT unnest(resize) FROM jobs WHERE cluster_id = c.id AND superseded_by = $1
             UNION SELECT $4::text WHERE $4 IS NOT NULL)
         FROM clusters c WHERE c.id = $2
         ON CONFLICT (id) DO UPDATE SET state = 'queued', aside = false, progress = NULL, run_at = now(),
             created_at = now(), revision = excluded.revision, resize = excluded.resize
         RETURNING pg_notify($6, '')",
    )
    .bind(id)
    .bind(cluster)
    .bind(job_type)
    .bind(resize)
    .bind(by)
    .bind(signals::JOBS)
    .execute(db)
    .await
    .map(drop)
}

/// Queues a step or a run, which are concurrent with the cluster's goal. A run that has awaited approval starts here.
pub async fn insert_concurrent(db: &mut Db, id: Uuid, cluster: Uuid, job_type: JobType, by: &str) -> Result<()> {
    sqlx::query(
        "INSERT INTO jobs (id, cluster_id, account_id, revision, type, requested_by, resize, aside)
         SELECT $1, id, account_id, revision, $3, $4, '{}', true FROM clusters WHERE id = $2
         ON CONFLICT (id) DO UPDATE SET state = 'queued', aside = true, progress = NULL, run_at = now(), created_at = now()
         RETURNING pg_notify($5, '')",
    )
    .bind(id)
    .bind(cluster)
    .bind(job_type)
    .bind(by)
    .bind(signals::JOBS)
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_summary(db: &mut Db, id: Uuid, summary: &str) -> Result<()> {
    sqlx::query("UPDATE jobs SET summary = $2 WHERE id = $1").bind(id).bind(summary).execute(db).await.map(drop)
}

pub async fn set_missing_tags(db: &mut Db, id: Uuid, keys: &[String]) -> Result<()> {
    sqlx::query("UPDATE jobs SET missing_tags = $2 WHERE id = $1").bind(id).bind(keys).execute(db).await.map(drop)
}

/// How many terminates of the cluster have not succeeded.
pub async fn failed_terminates(db: &mut Db, cluster: Uuid) -> Result<i64> {
    let query =
        "SELECT count(*) FROM jobs WHERE cluster_id = $1 AND type = 'terminate' AND state IN ('failed', 'cancelled')";
    sqlx::query_scalar(query).bind(cluster).fetch_one(db).await
}

pub async fn add_resizes(db: &mut Db, id: Uuid, groups: &[&str]) -> Result<()> {
    let statement = "UPDATE jobs SET resize = ARRAY(SELECT DISTINCT unnest(resize || $2::text[])) WHERE id = $1";
    sqlx::query(statement).bind(id).bind(groups).execute(db).await.map(drop)
}

pub async fn set_part_of(db: &mut Db, parts: &[Uuid], run: Uuid) -> Result<()> {
    sqlx::query("UPDATE jobs SET part_of = $2 WHERE id = ANY($1)").bind(parts).bind(run).execute(db).await.map(drop)
}

/// Wakes the cluster's run, the job of the next step to be sent, and the jobs in `also`.
pub async fn wake(db: &mut Db, cluster: Uuid, also: &[Uuid]) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET run_at = clock_timestamp()
         WHERE cluster_id = $1 AND ended_at IS NULL AND aside AND (type = 'run' OR id = ANY($2) OR id = (
             SELECT job_id FROM steps WHERE cluster_id = $1 AND ended_at IS NULL AND provider_id IS NULL
             ORDER BY coalesce(first_attempt, id) LIMIT 1))
         RETURNING pg_notify($3, '')",
    )
    .bind(cluster)
    .bind(also)
    .bind(signals::JOBS)
    .execute(db)
    .await
    .map(drop)
}

/// Cancels a job that has not ended. A running job is only told to stop. Returns true if the job ended at once.
pub async fn stop(db: &mut Db, id: Uuid, why: &JobError, superseded_by: Option<Uuid>) -> Result<bool> {
    sqlx::query_scalar(
        "UPDATE jobs SET stop = $2, superseded_by = $3,
             state = CASE WHEN state = 'running' THEN state ELSE 'cancelled' END,
             error = CASE WHEN state = 'running' THEN error ELSE $2 END,
             ended_at = CASE WHEN state <> 'running' THEN now() END,
             progress = CASE WHEN state <> 'awaiting_approval' THEN progress END
         WHERE id = $1 AND ended_at IS NULL RETURNING ended_at IS NOT NULL",
    )
    .bind(id)
    .bind(Json(why))
    .bind(superseded_by)
    .fetch_one(db)
    .await
}

/// Records that `retry` takes over from a job that has already ended, named resizes included.
pub async fn hand_over(db: &mut Db, id: Uuid, retry: Uuid) -> Result<()> {
    sqlx::query(
        "WITH old AS (UPDATE jobs SET superseded_by = $2 WHERE id = $1 RETURNING resize, summary)
         UPDATE jobs SET resize = old.resize, summary = old.summary FROM old WHERE id = $2",
    )
    .bind(id)
    .bind(retry)
    .execute(db)
    .await
    .map(drop)
}

pub async fn find(db: &mut Db, id: Uuid, teams: Option<&[Uuid]>) -> Result<Option<Job>> {
    sqlx::query_as(select_jobs!("WHERE j.id = $1 AND ($2::uuid[] IS NULL OR c.team_id = ANY($2))"))
        .bind(id)
        .bind(teams)
        .fetch_optional(db)
        .await
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<Job> {
    find(db, id, None).await?.ok_or(sqlx::Error::RowNotFound)
}

/// The job that is the goal of the cluster with this id, or else a job that is still stopping.
macro_rules! from_unfinished {
    ($cluster:literal) => {
        concat!(
            " FROM jobs WHERE cluster_id = ",
            $cluster,
            " AND ended_at IS NULL AND NOT aside ORDER BY stop IS NOT NULL LIMIT 1"
        )
    };
}
pub(super) use from_unfinished;

pub async fn unfinished(db: &mut Db, cluster: Uuid) -> Result<Option<Unfinished>> {
    let query = concat!("SELECT id, type AS job_type, stop IS NOT NULL AS stopping", from_unfinished!("$1"));
    sqlx::query_as(query).bind(cluster).fetch_optional(db).await
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Unfinished {
    pub id: Uuid,
    pub job_type: JobType,
    pub stopping: bool,
}

/// The cluster's unfinished run, if any.
pub async fn run_of(db: &mut Db, cluster: Uuid) -> Result<Option<Uuid>> {
    let query = sqlx::query_scalar("SELECT id FROM jobs WHERE cluster_id = $1 AND ended_at IS NULL AND type = 'run'");
    query.bind(cluster).fetch_optional(db).await
}

/// The cluster's newest job, ignoring the jobs of steps. If that job has ended and is part of a run, returns the run.
pub async fn headline(db: &mut Db, cluster: Uuid) -> Result<Option<Job>> {
    sqlx::query_as(select_jobs!(
        "WHERE j.id = (SELECT CASE WHEN ended_at IS NULL THEN id ELSE coalesce(part_of, id) END FROM jobs
                       WHERE cluster_id = $1 AND type <> 'step' ORDER BY id DESC LIMIT 1)"
    ))
    .bind(cluster)
    .fetch_optional(db)
    .await
}

/// The cluster's newest job that is neither concurrent nor maintenance. Muster may have queued it, as for an expiry.
pub async fn last_user_job(db: &mut Db, cluster: Uuid) -> Result<Job> {
    last_user_job_if_any(db, cluster).await?.ok_or(sqlx::Error::RowNotFound)
}

/// Only a cluster that `watch` brought in has none.
pub async fn last_user_job_if_any(db: &mut Db, cluster: Uuid) -> Result<Option<Job>> {
    sqlx::query_as(select_jobs!(
        "WHERE j.cluster_id = $1 AND NOT j.aside AND NOT j.upkeep
         ORDER BY j.superseded_by IS NULL DESC, j.id DESC LIMIT 1"
    ))
    .bind(cluster)
    .fetch_optional(db)
    .await
}

/// Newest first.
pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    cluster: Option<Uuid>,
    filter: &JobFilter,
    window: &Window<Uuid>,
) -> Result<Vec<Job>> {
    // Built dynamically, since one query plan for "any cluster or one" would scan all jobs to find one cluster's.
    let mut query = sqlx::QueryBuilder::new(select_jobs!("WHERE true"));
    if let Some(teams) = teams {
        query.push(" AND c.team_id = ANY(").push_bind(teams).push(")");
    }
    if let Some(cluster) = cluster {
        query.push(" AND j.cluster_id = ").push_bind(cluster);
    }
    if let Some(state) = filter.state {
        query.push(" AND j.state = ").push_bind(state);
    }
    if let Some(job_type) = filter.job_type {
        query.push(" AND j.type = ").push_bind(job_type);
    }
    if let Some(after) = window.after {
        query.push(" AND j.id < ").push_bind(after);
    }
    super::close(&mut query, "j.id DESC", window);
    query.build().fetch_all(db).await.map(super::readable)
}

/// Makes the account's jobs due at once, if they are waiting after an error.
pub async fn resume(db: &mut Db, account: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET run_at = now() WHERE id IN (
             SELECT id FROM jobs WHERE account_id = $1 AND ended_at IS NULL AND state = 'waiting' AND error IS NOT NULL
             FOR NO KEY UPDATE SKIP LOCKED)
         RETURNING pg_notify($2, '')",
    )
    .bind(account)
    .bind(signals::JOBS)
    .execute(db)
    .await
    .map(drop)
}

/// Whether any job but a step or a refresh has not ended.
pub async fn has_unfinished_change(db: &mut Db, cluster: Uuid) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM jobs WHERE cluster_id = $1 AND ended_at IS NULL AND type NOT IN ('step', 'refresh', 'retag'))";
    sqlx::query_scalar(query).bind(cluster).fetch_one(db).await
}

/// Wakes the job that waits for the cluster to reach its goal.
pub async fn wake_goal(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET run_at = least(run_at, clock_timestamp())
         WHERE cluster_id = $1 AND ended_at IS NULL AND state = 'waiting' AND NOT aside AND error IS NULL
         RETURNING pg_notify($2, '')",
    )
    .bind(cluster)
    .bind(signals::JOBS)
    .execute(db)
    .await
    .map(drop)
}
