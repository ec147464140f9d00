//! Deletes old history, one batch at a time so that no lock lasts long.

use std::time::Duration;

use super::{Db, Result};

const BATCH: i64 = 5_000;

/// The order matters: no statement deletes a row that a remaining row refers to.
const STATEMENTS: [&str; 6] = [
    // A backfill must still know the result of a due time whose run is gone.
    "UPDATE due_times d SET state = j.state FROM jobs j WHERE j.id = d.run_id AND d.state = 'running' AND d.run_id IN (
         SELECT run_id FROM due_times JOIN jobs ON id = run_id
         WHERE due_times.state = 'running' AND ended_at < now() - make_interval(secs => $1) LIMIT $2)",
    // Keep the steps while a run is unfinished, since the run's result comes from its steps.
    "DELETE FROM steps WHERE id IN (
         SELECT id FROM steps s WHERE ended_at < now() - make_interval(secs => $1)
            AND NOT EXISTS (SELECT FROM jobs WHERE cluster_id = s.cluster_id AND ended_at IS NULL AND type = 'run')
         LIMIT $2 FOR UPDATE SKIP LOCKED)",
    // Keep the intent of a call that must never repeat until its resource ends, so the call is not sent again.
    "DELETE FROM intents WHERE token IN (
         SELECT token FROM intents i JOIN resources r ON r.id = i.resource_id JOIN jobs j ON j.id = i.job_id
         WHERE j.ended_at < now() - make_interval(secs => $1) AND i.state <> 'open' AND i.watch_until IS NULL
           AND (i.repeat <> 'never' OR r.ended_at IS NOT NULL)
         LIMIT $2)",
    // A cluster's state is derived from its last user job, so that job is kept.
    "DELETE FROM jobs WHERE id IN (
         SELECT id FROM jobs j
         WHERE ended_at < now() - make_interval(secs => $1) AND NOT EXISTS (SELECT FROM intents WHERE job_id = j.id)
           AND NOT EXISTS (SELECT FROM due_times WHERE run_id = j.id AND state = 'running')
           AND (aside OR upkeep OR EXISTS (
               SELECT FROM jobs WHERE cluster_id = j.cluster_id AND id > j.id AND NOT aside AND NOT upkeep))
         ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED)",
    // Ids rise with time, so the oldest are found without an index on the time.
    "DELETE FROM events WHERE id IN (
         SELECT id FROM (SELECT id, created_at FROM events ORDER BY id LIMIT $2) AS oldest
         WHERE created_at < now() - make_interval(secs => $1))",
    "DELETE FROM deliveries WHERE id IN (
         SELECT id FROM (SELECT id, created_at FROM deliveries ORDER BY id LIMIT $2) AS oldest
         WHERE created_at < now() - make_interval(secs => $1))",
];

/// Deletes the events, ended steps and jobs, settled calls and notifications that are older than `age`.
pub async fn prune(db: &mut Db, age: Duration) -> Result<()> {
    for statement in STATEMENTS {
        while sqlx::query(statement).bind(age.as_secs_f64()).bind(BATCH).execute(&mut *db).await?.rows_affected() > 0 {}
    }
    Ok(())
}
