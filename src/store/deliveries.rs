//! The queue of notifications. As with jobs, a worker holds only a lease while it sends, and no lock or connection.

use std::time::Duration;

use muster_core::model::{Delivery, DeliveryState, Timestamp, WebhookType, Window};
use uuid::Uuid;

use super::{Db, Result};

pub struct NewDelivery {
    pub id: Uuid,
    pub webhook_id: Option<Uuid>,
    pub recipient: Option<String>,
    pub happening: Option<String>,
    pub event_type: String,
    pub summary: String,
    /// Sealed. With `diagnosis_id`, it holds the notice, and not its words.
    pub body: Vec<u8>,
    /// The delivery waits for this diagnosis.
    pub diagnosis_id: Option<Uuid>,
}

/// Skips mail to an address, and a chat message to a channel, that already has a delivery for the same `happening`.
pub async fn insert(db: &mut Db, new: &[NewDelivery]) -> Result<()> {
    sqlx::query(
        "INSERT INTO deliveries (id, webhook_id, recipient, happening, event_type, summary, body, diagnosis_id)
         SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bytea[], $8::uuid[])
         ON CONFLICT DO NOTHING",
    )
    .bind(new.iter().map(|it| it.id).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.webhook_id).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.recipient.as_deref()).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.happening.as_deref()).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.event_type.as_str()).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.summary.as_str()).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.body.as_slice()).collect::<Vec<_>>())
    .bind(new.iter().map(|it| it.diagnosis_id).collect::<Vec<_>>())
    .execute(db)
    .await
    .map(drop)
}

pub async fn withdraw_mail(db: &mut Db, happening: &str) -> Result<()> {
    let statement = sqlx::query("DELETE FROM deliveries WHERE happening = $1 AND recipient IS NOT NULL");
    statement.bind(happening).execute(db).await.map(drop)
}

#[derive(Default)]
pub struct Filter<'a> {
    /// Only deliveries to these teams' webhooks. `None` is all deliveries, including mail to users.
    pub teams: Option<&'a [Uuid]>,
    pub ids: Option<&'a [Uuid]>,
    pub webhook: Option<Uuid>,
    pub state: Option<DeliveryState>,
}

/// Newest first.
pub async fn list(db: &mut Db, filter: Filter<'_>, window: &Window<Uuid>) -> Result<Vec<Delivery>> {
    let mut query = sqlx::QueryBuilder::new(
        "SELECT d.id, d.webhook_id, w.name AS webhook, d.recipient AS to, d.event_type, d.summary, d.state, d.attempts,
                d.last_error, CASE WHEN d.state = 'pending' THEN d.run_at END AS next_try_at, d.created_at
         FROM deliveries d LEFT JOIN webhooks w ON w.id = d.webhook_id WHERE true",
    );
    if let Some(teams) = filter.teams {
        query.push(" AND w.team_id = ANY(").push_bind(teams).push(")");
    }
    if let Some(ids) = filter.ids {
        query.push(" AND d.id = ANY(").push_bind(ids).push(")");
    }
    if let Some(webhook) = filter.webhook {
        query.push(" AND d.webhook_id = ").push_bind(webhook);
    }
    if let Some(state) = filter.state {
        query.push(" AND d.state = ").push_bind(state);
    }
    if let Some(after) = window.after {
        query.push(" AND d.id < ").push_bind(after);
    }
    super::close(&mut query, "d.id DESC", window);
    query.build_query_as().fetch_all(db).await
}

/// Makes the delivery due now. False if it has already succeeded.
pub async fn retry(db: &mut Db, id: Uuid) -> Result<bool> {
    let statement = "UPDATE deliveries SET state = 'pending', run_at = now() WHERE id = $1 AND state <> 'succeeded'";
    Ok(sqlx::query(statement).bind(id).execute(db).await?.rows_affected() == 1)
}

/// A delivery, as it stood when this worker took it.
#[derive(sqlx::FromRow)]
pub struct Claim {
    pub id: Uuid,
    /// The webhook's id, or the nil id for the mail server.
    pub target: Uuid,
    pub form: WebhookType,
    pub recipient: Option<String>,
    pub summary: String,
    pub body: Vec<u8>,
    pub diagnosis_id: Option<Uuid>,
    /// What that diagnosis has found.
    pub cause: Option<String>,
    /// The number of attempts, including this one.
    pub attempts: i32,
    pub endpoint: Option<Vec<u8>>,
    /// Whether the webhook's secret was replaced within the last day.
    pub just_rotated: bool,
    pub now: Timestamp,
}

/// Claims the longest-due delivery of each target that is not `busy`, at most `room` in all. Each target is queried
/// separately, so a slow target's backlog does not slow the query.
pub async fn claim(db: &mut Db, life: Duration, busy: &[Uuid], can_mail: bool, room: usize) -> Result<Vec<Claim>> {
    sqlx::query_as(
        "WITH due AS MATERIALIZED (
             SELECT first.id, t.type, t.endpoint, t.rotated_at
             FROM (SELECT id, type, endpoint, rotated_at FROM webhooks WHERE enabled AND endpoint IS NOT NULL
                   UNION ALL SELECT $5, 'email', NULL, NULL WHERE $3) AS t,
             LATERAL (
                 SELECT id, run_at FROM deliveries d
                 WHERE target = t.id AND state = 'pending' AND run_at <= now() AND coalesce(lease_until < now(), true)
                   AND NOT EXISTS (SELECT FROM webhooks WHERE id = d.webhook_id AND NOT enabled)
                        AND NOT EXISTS (SELECT FROM diagnoses WHERE job_id = d.diagnosis_id AND look_at IS NOT NULL AND give_up_at > now())
                 ORDER BY run_at, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED) AS first
             WHERE t.id <> ALL($2) ORDER BY first.run_at LIMIT $4)
         UPDATE deliveries d SET attempts = attempts + 1, lease_until = now() + make_interval(secs => $1)
         FROM due WHERE d.id = due.id
         RETURNING d.id, target, due.type AS form, recipient, summary, body, attempts, endpoint, now(),
                   diagnosis_id, (SELECT cause FROM diagnoses WHERE job_id = d.diagnosis_id),
                   coalesce(rotated_at > now() - interval '1 day', false) AS just_rotated",
    )
    .bind(life.as_secs_f64())
    .bind(busy)
    .bind(can_mail)
    .bind(i64::try_from(room).unwrap_or(i64::MAX))
    .bind(Uuid::nil())
    .fetch_all(db)
    .await
}

/// Needs no lease, since the delivery has arrived even if another worker has taken over.
pub async fn set_succeeded(db: &mut Db, id: Uuid) -> Result<()> {
    let statement =
        "UPDATE deliveries SET state = 'succeeded', body = NULL, last_error = NULL, lease_until = NULL WHERE id = $1";
    sqlx::query(statement).bind(id).execute(db).await.map(drop)
}

/// Requeues the delivery after `pause`, or fails it if `pause` is `None`. Does nothing if another worker has taken
/// over.
pub async fn set_missed(db: &mut Db, claim: &Claim, error: &str, pause: Option<Duration>) -> Result<()> {
    sqlx::query(
        "UPDATE deliveries SET state = $3, last_error = $4, run_at = now() + make_interval(secs => $5), lease_until = NULL
         WHERE id = $1 AND attempts = $2 AND state = 'pending'",
    )
    .bind(claim.id)
    .bind(claim.attempts)
    .bind(if pause.is_some() { DeliveryState::Pending } else { DeliveryState::Failed })
    .bind(error)
    .bind(pause.unwrap_or_default().as_secs_f64())
    .execute(db)
    .await
    .map(drop)
}
