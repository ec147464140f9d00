//! Webhooks, what they are told, and each delivery to them or to a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Paging, Secret, Tags, Timestamp,
    annotations::{slug, unordered},
};
use crate::word_enum;

word_enum! {
    /// `webhook` gets signed JSON in the Standard Webhooks format, `slack` a line of text for a channel, and `email`
    /// a mail.
    pub enum WebhookType { Webhook, Slack, Email }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub name: String,
    /// `null` for one that hears of every team.
    pub team: Option<String>,
    #[serde(skip)]
    pub team_id: Option<Uuid>,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub webhook_type: WebhookType,
    /// All that is shown of its URL. `null` for `email`.
    pub host: Option<String>,
    #[sqlx(rename = "recipients")]
    pub to: Vec<String>,
    pub events: Vec<String>,
    pub enabled: bool,
    /// Of the newest delivery that was tried. `null` if that arrived.
    pub last_error: Option<String>,
    pub created_at: Timestamp,
    /// Rises with each save.
    #[serde(skip)]
    pub version: i32,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// `whsec_…`, which verifies signatures. It is shown this once. `null` for `slack` and `email`.
    pub secret: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WebhookRequest {
    /// Unique within its team. It cannot change.
    #[schemars(transform = slug)]
    pub name: String,
    /// Left out, it is every team for an admin, and for others the one team that they maintain.
    pub team: Option<String>,
    #[serde(rename = "type")]
    pub webhook_type: WebhookType,
    #[serde(flatten)]
    pub settings: WebhookSettings,
}

/// What can change about a webhook.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WebhookSettings {
    /// For `webhook` and `slack`. It is kept as a secret.
    pub url: Option<Secret>,
    /// For `email`: the addresses, such as a mailing list's.
    #[schemars(transform = unordered, length(min = 1, max = 20))]
    pub to: Option<Vec<String>>,
    /// Types such as `cluster.failed`, or patterns such as `approval.*`. Left out or `null`: failures, running,
    /// terminated, drift, approvals, budgets and expiry.
    #[schemars(transform = unordered, length(min = 1, max = 100))]
    pub events: Option<Vec<String>>,
    /// While it is off, nothing new is queued, and what was queued waits.
    #[schemars(extend("default" = true))]
    pub enabled: Option<bool>,
}

word_enum! {
    /// A delivery is `pending` until it has arrived or its tries have run out.
    pub enum DeliveryState { Pending, Succeeded, Failed }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Delivery {
    /// The `webhook-id` of every try.
    pub id: Uuid,
    /// `null` for mail to a person.
    pub webhook_id: Option<Uuid>,
    pub webhook: Option<String>,
    /// The address, if it is mail.
    pub to: Option<String>,
    /// The event's type, `webhook.test` or `user.invited`.
    pub event_type: String,
    pub summary: String,
    pub state: DeliveryState,
    pub attempts: i32,
    /// A status or the cause of a failed connection, never the text of a reply.
    pub last_error: Option<String>,
    /// `null` unless it is pending.
    pub next_try_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct DeliveryFilter {
    /// A webhook's id or name.
    pub webhook: Option<String>,
    pub state: Option<DeliveryState>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// An event, with what it takes to word it and to choose who is told.
#[derive(Debug, Clone, Default, sqlx::FromRow)]
pub struct Notice {
    /// `None` for a test.
    pub event_id: Option<i64>,
    pub event_type: String,
    pub message: String,
    pub actor: String,
    pub created_at: Timestamp,
    pub team_id: Option<Uuid>,
    pub team: Option<String>,
    #[sqlx(json(nullable))]
    pub cluster: Option<NoticedCluster>,
    pub job_id: Option<Uuid>,
    /// Who asked for that job.
    pub requested_by: Option<String>,
    /// The run that fails if that job does.
    pub run_id: Option<Uuid>,
    /// For `cluster.failed`: the job that took the cluster down with it.
    pub fatal_job_id: Option<Uuid>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NoticedCluster {
    pub id: Uuid,
    pub name: String,
    pub kind: String,
    pub owner: String,
    pub labels: Tags,
    #[serde(default)]
    pub hourly_cost: Option<f64>,
    #[serde(default)]
    pub ends: Option<super::Ends>,
}
