//! Webhooks.

use muster_core::model::{Webhook, Window};
use uuid::Uuid;

use super::{Db, Result};

pub const NAME_INDEX: &str = "webhook_name_is_unique";

macro_rules! select_webhooks {
    ($rest:literal) => {
        concat!(
            "SELECT w.*, t.name AS team,
                    (SELECT last_error FROM deliveries
                     WHERE webhook_id = w.id AND (state = 'succeeded' OR last_error IS NOT NULL)
                     ORDER BY id DESC LIMIT 1) AS last_error
             FROM webhooks w LEFT JOIN teams t ON t.id = w.team_id ",
            $rest
        )
    };
}

/// Inserts the webhook, or updates its editable columns. `endpoint` is encrypted.
pub async fn save(db: &mut Db, webhook: &Webhook, endpoint: Option<&[u8]>) -> Result<()> {
    sqlx::query(
        "INSERT INTO webhooks (id, name, team_id, type, endpoint, host, recipients, events, enabled, disabled_because)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (id) DO UPDATE SET endpoint = $5, host = $6, recipients = $7, events = $8, enabled = $9,
                                        disabled_because = $10, version = webhooks.version + 1",
    )
    .bind(webhook.id)
    .bind(&webhook.name)
    .bind(webhook.team_id)
    .bind(webhook.webhook_type)
    .bind(endpoint)
    .bind(&webhook.host)
    .bind(&webhook.to)
    .bind(&webhook.events)
    .bind(webhook.enabled)
    .bind(&webhook.disabled_because)
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_rotated(db: &mut Db, id: Uuid, endpoint: &[u8]) -> Result<()> {
    let statement =
        sqlx::query("UPDATE webhooks SET endpoint = $2, rotated_at = now(), version = version + 1 WHERE id = $1");
    statement.bind(id).bind(endpoint).execute(db).await.map(drop)
}

#[derive(sqlx::FromRow)]
pub struct WebhookRow {
    #[sqlx(flatten)]
    pub webhook: Webhook,
    pub endpoint: Option<Vec<u8>>,
}

/// Returns the webhook, and locks it until the commit.
pub async fn lock(db: &mut Db, id: Uuid) -> Result<Option<WebhookRow>> {
    sqlx::query_as(select_webhooks!("WHERE w.id = $1 FOR NO KEY UPDATE OF w")).bind(id).fetch_optional(db).await
}

pub async fn named(db: &mut Db, team: Option<Uuid>, name: &str) -> Result<Option<WebhookRow>> {
    let query = select_webhooks!("WHERE w.team_id IS NOT DISTINCT FROM $1 AND w.name = $2");
    sqlx::query_as(query).bind(team).bind(name).fetch_optional(db).await
}

/// Several teams may use one name. If `teams` is `None`, searches all webhooks, including those without a team.
pub async fn find(db: &mut Db, teams: Option<&[Uuid]>, name_or_id: &str) -> Result<Vec<Webhook>> {
    sqlx::query_as(select_webhooks!("WHERE ($1::uuid[] IS NULL OR w.team_id = ANY($1)) AND (w.name = $2 OR w.id = $3)"))
        .bind(teams)
        .bind(name_or_id)
        .bind(Uuid::try_parse(name_or_id).ok())
        .fetch_all(db)
        .await
}

/// Oldest first.
pub async fn list(db: &mut Db, teams: Option<&[Uuid]>, window: &Window<Uuid>) -> Result<Vec<Webhook>> {
    sqlx::query_as(select_webhooks!(
        "WHERE ($1::uuid[] IS NULL OR w.team_id = ANY($1)) AND ($2::uuid IS NULL OR w.id > $2) ORDER BY w.id LIMIT $3"
    ))
    .bind(teams)
    .bind(window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}

/// The enabled webhooks, for choosing the receivers of an event. `team` and `last_error` are not filled in.
pub async fn enabled(db: &mut Db) -> Result<Vec<Webhook>> {
    let query = "SELECT *, NULL::text AS team, NULL::text AS last_error FROM webhooks WHERE enabled ORDER BY id";
    sqlx::query_as(query).fetch_all(db).await
}

/// Deletes the webhook and its deliveries.
pub async fn delete(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM webhooks WHERE id = $1").bind(id).execute(db).await.map(drop)
}
