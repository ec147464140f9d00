//! Mutating calls, from before they are sent until their outcome is known.

use std::time::Duration;

use muster_core::model::{Repeat, Timestamp};
use muster_providers::{Intent, PlannedCall, Sent};
use serde_json::Value;
use uuid::Uuid;

use super::{Db, Result, seconds};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct IntentRow {
    pub token: Uuid,
    pub resource_id: Uuid,
    pub revision: i32,
    pub call: Value,
    pub summary: String,
    pub repeat: Repeat,
    pub creates: bool,
    pub opened_at: Timestamp,
    pub empty_scans: i32,
    /// Seconds since the deadline for sending the request. Negative while the request may still be sent.
    pub silence: f64,
}

impl IntentRow {
    pub fn intent(&self) -> Intent<Value> {
        Intent { call: self.call.clone(), token: self.token, opened_at: self.opened_at }
    }
}

macro_rules! columns {
    () => {
        "i.*, extract(epoch FROM now() - i.send_by)::float8 AS silence"
    };
}

pub struct NewIntent<'a> {
    pub resource_id: Uuid,
    pub job_id: Uuid,
    pub revision: i32,
    pub call: &'a PlannedCall,
    pub creates: bool,
    pub send_within: Duration,
}

pub async fn open(db: &mut Db, new: NewIntent<'_>) -> Result<IntentRow> {
    sqlx::query_as(concat!(
        "INSERT INTO intents AS i (token, resource_id, job_id, revision, call, summary, repeat, creates, send_by)
         VALUES (gen_random_uuid(), $1, $2, $3, $4, $5, $6, $7, clock_timestamp() + make_interval(secs => $8))
         RETURNING ",
        columns!()
    ))
    .bind(new.resource_id)
    .bind(new.job_id)
    .bind(new.revision)
    .bind(&new.call.call)
    .bind(&new.call.summary)
    .bind(new.call.repeat)
    .bind(new.creates)
    .bind(new.send_within.as_secs_f64())
    .fetch_one(db)
    .await
}

pub async fn open_on(db: &mut Db, resource: Uuid) -> Result<IntentRow> {
    sqlx::query_as(concat!("SELECT ", columns!(), " FROM intents i WHERE resource_id = $1 AND state = 'open'"))
        .bind(resource)
        .fetch_one(db)
        .await
}

pub async fn set_done(db: &mut Db, token: Uuid) -> Result<()> {
    sqlx::query("UPDATE intents SET state = 'done', settled_at = now() WHERE token = $1")
        .bind(token)
        .execute(db)
        .await
        .map(drop)
}

/// Deletes the intent of a call that is known to have had no effect.
pub async fn delete(db: &mut Db, token: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM intents WHERE token = $1").bind(token).execute(db).await.map(drop)
}

/// Records that the request will not be sent after this moment, and that its outcome is unknown.
pub async fn set_unanswered(db: &mut Db, token: Uuid) -> Result<()> {
    sqlx::query("UPDATE intents SET send_by = now() WHERE token = $1").bind(token).execute(db).await.map(drop)
}

pub async fn count_empty_scan(db: &mut Db, token: Uuid) -> Result<()> {
    sqlx::query("UPDATE intents SET empty_scans = empty_scans + 1 WHERE token = $1")
        .bind(token)
        .execute(db)
        .await
        .map(drop)
}

pub async fn abandon(db: &mut Db, token: Uuid, watch: Duration) -> Result<()> {
    sqlx::query(
        "UPDATE intents SET state = 'abandoned', settled_at = now(), watch_until = now() + make_interval(secs => $2)
         WHERE token = $1",
    )
    .bind(token)
    .bind(watch.as_secs_f64())
    .execute(db)
    .await
    .map(drop)
}

/// The calls of `job` that took effect, and those of any job that must never be sent again.
pub async fn sent(db: &mut Db, resource: Uuid, job: Uuid) -> Result<Vec<Sent<Value>>> {
    let rows: Vec<(Value, f64)> = sqlx::query_as(
        "SELECT call, extract(epoch FROM now() - settled_at)::float8 FROM intents
         WHERE resource_id = $1 AND ((state = 'done' AND job_id = $2) OR (state = 'abandoned' AND repeat = 'never'))",
    )
    .bind(resource)
    .bind(job)
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|(call, age)| Sent { call, age: seconds(age) }).collect())
}

/// When `job` opened its first intent on the resource.
pub async fn first_opened_at(db: &mut Db, resource: Uuid, job: Uuid) -> Result<Option<Timestamp>> {
    let query = "SELECT min(opened_at) FROM intents WHERE resource_id = $1 AND job_id = $2";
    sqlx::query_scalar(query).bind(resource).bind(job).fetch_one(db).await
}

/// The summaries of the calls that `job` has sent or may have sent.
pub async fn summaries_of(db: &mut Db, job: Uuid) -> Result<Vec<String>> {
    let query = "SELECT summary FROM intents WHERE job_id = $1 GROUP BY summary ORDER BY min(opened_at)";
    sqlx::query_scalar(query).bind(job).fetch_all(db).await
}

#[derive(sqlx::FromRow)]
pub struct Watched {
    pub cluster_id: Uuid,
    #[sqlx(flatten)]
    pub intent: IntentRow,
}

/// The account's abandoned calls that may still arrive.
pub async fn watched(db: &mut Db, account: Uuid) -> Result<Vec<Watched>> {
    sqlx::query(concat!(
        "SELECT r.cluster_id, ",
        columns!(),
        " FROM intents i JOIN resources r ON r.id = i.resource_id JOIN clusters c ON c.id = r.cluster_id
         WHERE i.watch_until IS NOT NULL AND c.account_id = $1 ORDER BY i.opened_at"
    ))
    .bind(account)
    .fetch_all(db)
    .await
    .map(super::readable)
}

/// Stops watching for an abandoned call: at once if it has `arrived`, else only after `watch_until`. Returns true if
/// the watch was ended. Of two racing callers, only one gets true.
pub async fn end_watch(db: &mut Db, token: Uuid, arrived: bool) -> Result<bool> {
    let ended = sqlx::query(
        "UPDATE intents SET watch_until = NULL WHERE token = $1 AND watch_until IS NOT NULL AND ($2 OR watch_until < now())",
    );
    Ok(ended.bind(token).bind(arrived).execute(db).await?.rows_affected() == 1)
}

/// The revision of the open intent to create the cluster's current resource, if there is such an intent.
pub async fn create_in_doubt(db: &mut Db, cluster: Uuid) -> Result<Option<i32>> {
    sqlx::query_scalar(
        "SELECT i.revision FROM intents i JOIN resources r ON r.id = i.resource_id
         WHERE r.cluster_id = $1 AND r.role = 'current' AND i.state = 'open' AND i.creates",
    )
    .bind(cluster)
    .fetch_optional(db)
    .await
}
