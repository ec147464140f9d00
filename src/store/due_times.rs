//! The due times of pipelines. A function that writes needs the pipeline's lock.

use chrono::NaiveDate;
use muster_core::model::{DueState, DueTime, Timestamp, Window};
use uuid::Uuid;

use super::{Db, Result};

macro_rules! select_due_times {
    ($rest:literal) => {
        concat!(
            "SELECT * FROM (
                 SELECT due_at, date, reason, backfill, run_id,
                        CASE WHEN state <> 'running' THEN state
                             ELSE (SELECT CASE WHEN state IN ('queued', 'waiting') THEN 'running' ELSE state END
                                   FROM jobs WHERE id = run_id) END AS state
                 FROM due_times WHERE pipeline_id = $1) AS d ",
            $rest
        )
    };
}

/// Newest first.
pub async fn list(
    db: &mut Db,
    pipeline: Uuid,
    state: Option<DueState>,
    window: &Window<Timestamp>,
) -> Result<Vec<DueTime>> {
    let query = select_due_times!(
        "WHERE ($2::text IS NULL OR state = $2) AND due_at < coalesce($3, 'infinity'::timestamptz) ORDER BY due_at DESC LIMIT $4"
    );
    sqlx::query_as(query).bind(pipeline).bind(state).bind(window.after).bind(window.rows()).fetch_all(db).await
}

pub async fn in_days(db: &mut Db, pipeline: Uuid, (from, to): (NaiveDate, NaiveDate)) -> Result<Vec<DueTime>> {
    // A day more on each side, since the time zone may have changed. The bounds on `due_at` are for the index.
    let query = select_due_times!("WHERE due_at BETWEEN ($2::date - 2)::timestamptz AND ($3::date + 3)::timestamptz");
    sqlx::query_as(query).bind(pipeline).bind(from).bind(to).fetch_all(db).await
}

/// The schedule's own due time goes before a backfill's. Otherwise the oldest goes first.
pub async fn next_waiting(db: &mut Db, pipeline: Uuid) -> Result<Option<(Timestamp, NaiveDate)>> {
    let query = "SELECT due_at, date FROM due_times WHERE pipeline_id = $1 AND state = 'waiting' ORDER BY backfill, due_at LIMIT 1";
    sqlx::query_as(query).bind(pipeline).fetch_optional(db).await
}

/// Whether `run` is still the last word on its due time.
pub async fn rests_on(db: &mut Db, run: Uuid) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM due_times WHERE run_id = $1 AND state <> 'waiting')";
    sqlx::query_scalar(query).bind(run).fetch_one(db).await
}

/// Makes the due times wait for a run. Only a backfill changes one that already has a row.
pub async fn queue(db: &mut Db, pipeline: Uuid, due: &[(Timestamp, NaiveDate)], is_backfill: bool) -> Result<()> {
    let (times, days): (Vec<_>, Vec<_>) = due.iter().copied().unzip();
    sqlx::query(
        "INSERT INTO due_times (due_at, date, pipeline_id, state, backfill)
         SELECT *, $1, 'waiting', $4 FROM unnest($2::timestamptz[], $3::date[])
         ON CONFLICT (pipeline_id, due_at) DO UPDATE SET state = 'waiting', reason = NULL, backfill = true WHERE $4",
    )
    .bind(pipeline)
    .bind(times)
    .bind(days)
    .bind(is_backfill)
    .execute(db)
    .await
    .map(drop)
}

/// Which of a pipeline's waiting due times are meant.
#[derive(Clone, Copy)]
pub enum Waiting {
    All,
    OfBackfills,
    OfSchedule,
    OfScheduleBefore(Timestamp),
}

/// Returns the due times that are now missed, oldest first.
pub async fn miss(db: &mut Db, pipeline: Uuid, which: Waiting, reason: &str) -> Result<Vec<Timestamp>> {
    let (backfill, before) = match which {
        Waiting::All => (None, None),
        Waiting::OfBackfills => (Some(true), None),
        Waiting::OfSchedule => (Some(false), None),
        Waiting::OfScheduleBefore(at) => (Some(false), Some(at)),
    };
    sqlx::query_scalar(
        "WITH missed AS (
             UPDATE due_times SET state = 'missed', reason = $2
             WHERE pipeline_id = $1 AND state = 'waiting' AND backfill = coalesce($3, backfill) AND coalesce(due_at < $4, true)
             RETURNING due_at)
         SELECT due_at FROM missed ORDER BY 1",
    )
    .bind(pipeline)
    .bind(reason)
    .bind(backfill)
    .bind(before)
    .fetch_all(db)
    .await
}

/// Says what a waiting due time waits for.
pub async fn set_reason(db: &mut Db, pipeline: Uuid, due_at: Timestamp, reason: &str) -> Result<()> {
    let update = "UPDATE due_times SET reason = $3 WHERE pipeline_id = $1 AND due_at = $2 AND state = 'waiting'";
    sqlx::query(update).bind(pipeline).bind(due_at).bind(reason).execute(db).await.map(drop)
}

/// After the clock was set back: the due times that never ran, and that are in the future again, will come again.
pub async fn forget_unstarted_after(db: &mut Db, pipeline: Uuid, now: Timestamp) -> Result<()> {
    let delete = "DELETE FROM due_times WHERE pipeline_id = $1 AND due_at > $2 AND state IN ('waiting', 'missed') AND run_id IS NULL";
    sqlx::query(delete).bind(pipeline).bind(now).execute(db).await.map(drop)
}
