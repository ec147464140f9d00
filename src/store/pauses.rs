//! Queries for pausing the installation, and for dropping unfinished work after a restore.

use std::time::Duration;

use muster_core::model::{Disparity, JobErrorCode, JobType, Timestamp};
use uuid::Uuid;

use super::{Db, Result};

/// The jobs that a worker is busy with right now.
pub async fn running_jobs(db: &mut Db) -> Result<i64> {
    sqlx::query_scalar("SELECT count(*) FROM jobs WHERE ended_at IS NULL AND lease_until > now()").fetch_one(db).await
}

/// Sets `progress` on waiting jobs while Muster is paused, and clears that text after Muster resumes.
pub async fn label_jobs(db: &mut Db, progress: &str) -> Result<()> {
    let statement = "UPDATE jobs SET progress = CASE WHEN paused_at IS NOT NULL THEN $1 END FROM installation
                     WHERE jobs.id IN (SELECT id FROM jobs WHERE state IN ('queued', 'waiting') AND ended_at IS NULL
                                         AND (progress IS NOT DISTINCT FROM $1) = (SELECT paused_at IS NULL FROM installation)
                                       FOR NO KEY UPDATE SKIP LOCKED)";
    sqlx::query(statement).bind(progress).execute(db).await.map(drop)
}

/// Drops all work that was in flight when the backup was made, so that no worker continues it.
///
/// A second resource may have become the live cluster since. Its end is backdated, so that it shows as a stray at once.
pub async fn drop_loose_ends(db: &mut Db) -> Result<()> {
    sqlx::raw_sql(
        "UPDATE jobs SET state = 'waiting', lease_until = NULL WHERE state = 'running';
         UPDATE intents SET state = 'abandoned', settled_at = now() WHERE state = 'open';
         UPDATE intents SET watch_until = NULL WHERE watch_until IS NOT NULL;
         UPDATE resources SET ended_at = now() - interval '1 hour' WHERE ended_at IS NULL AND role <> 'current';
         UPDATE steps SET stop = NULL, retries_left = 0, on_failure = NULL WHERE ended_at IS NULL;
         UPDATE deliveries SET state = 'failed', last_error = 'Not sent again after a restore' WHERE state = 'pending';
         UPDATE notifier SET event_id = (SELECT coalesce(max(id), 0) FROM events);
         DELETE FROM sign_ins",
    )
    .execute(db)
    .await
    .map(drop)
}

/// The jobs that have not ended, with their clusters. The job of a step that is known to be at its provider is left
/// out, since that job only reads.
pub async fn old_jobs(db: &mut Db) -> Result<Vec<(Uuid, JobType, Uuid)>> {
    let query = "SELECT id, type, cluster_id FROM jobs j
                 WHERE ended_at IS NULL AND NOT EXISTS (SELECT FROM steps WHERE job_id = j.id AND provider_id IS NOT NULL)
                 ORDER BY id";
    sqlx::query_as(query).fetch_all(db).await
}

/// Gives each live cluster at least `grace` before its age ends it. Returns those that had less.
pub async fn put_off_ages(db: &mut Db, grace: Duration) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(
        "UPDATE expiries SET look_at = now(),
             own_at = CASE WHEN own_at < soonest THEN soonest ELSE own_at END,
             policy_at = CASE WHEN policy_at < soonest THEN soonest ELSE policy_at END
         FROM (SELECT now() + make_interval(secs => $1) AS soonest) AS _, clusters c
         WHERE c.id = cluster_id AND c.ended_at IS NULL AND expires_at < soonest RETURNING cluster_id",
    )
    .bind(grace.as_secs_f64())
    .fetch_all(db)
    .await
}

pub async fn automated_clusters(db: &mut Db) -> Result<Vec<Uuid>> {
    sqlx::query_scalar("SELECT cluster_id FROM steering ORDER BY 1").fetch_all(db).await
}

/// The live clusters whose jobs the restore cancelled.
pub async fn interrupted_clusters(db: &mut Db, dropped: JobErrorCode) -> Result<Vec<Uuid>> {
    let query = "SELECT DISTINCT c.id FROM installation, jobs j JOIN clusters c ON c.id = j.cluster_id
                 WHERE j.ended_at >= paused_at AND j.error ->> 'code' = $1 AND c.ended_at IS NULL";
    sqlx::query_scalar(query).bind(dropped).fetch_all(db).await
}

/// The newest cluster of this name in the account, as `team/name`.
pub async fn namesake(db: &mut Db, account: &str, name: &str) -> Result<Option<String>> {
    let query = "SELECT t.name || '/' || c.name FROM clusters c JOIN teams t ON t.id = c.team_id
                 JOIN accounts a ON a.id = c.account_id WHERE a.name = $1 AND c.name = $2 ORDER BY c.id DESC LIMIT 1";
    sqlx::query_scalar(query).bind(account).bind(name).fetch_optional(db).await
}

/// What has changed since the pause began, and what is waiting. `read_since` is when the provider reads began.
pub async fn differences(db: &mut Db, read_since: Timestamp, dropped: JobErrorCode) -> Result<Vec<Disparity>> {
    sqlx::query_as(
        "SELECT t.name || '/' || c.name AS subject, found.text FROM installation i, LATERAL (
             SELECT id, 1, 'has ended at the provider' FROM clusters c WHERE ended_at > i.paused_at
               AND EXISTS (SELECT FROM resources WHERE cluster_id = c.id AND role = 'current' AND provider_id IS NOT NULL)
             UNION ALL
             SELECT cluster_id, 2, format('%s is %s at the provider, and %s in the document',
                                          it ->> 'path', it -> 'to', it -> 'from')
             FROM drifts, jsonb_array_elements(changes) AS it
             UNION ALL
             SELECT cluster_id, 3, format('its %s job from the backup was cancelled', type) FROM jobs
             WHERE ended_at >= i.paused_at AND error ->> 'code' = $2
             UNION ALL
             SELECT cluster_id, 4, format('its %s job, asked for by %s, goes on after the pause', type, requested_by)
             FROM jobs WHERE ended_at IS NULL AND state <> 'awaiting_approval'
             UNION ALL
             SELECT cluster_id, 5, 'is past its maximum age' FROM expiries x JOIN clusters c ON c.id = x.cluster_id
             WHERE expires_at < now() AND c.ended_at IS NULL
             UNION ALL
             SELECT cluster_id, 6, 'could not be read just now: its provider did not answer, or a job is midway' FROM resources r
             WHERE role = 'current' AND ended_at IS NULL AND provider_id IS NOT NULL AND coalesce(observed_at < $1, true)
         ) AS found (cluster_id, rank, text)
         JOIN clusters c ON c.id = found.cluster_id JOIN teams t ON t.id = c.team_id ORDER BY 1, found.rank, 2",
    )
    .bind(read_since)
    .bind(dropped)
    .fetch_all(db)
    .await
}
