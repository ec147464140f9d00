//! Webhooks, notifications, and their deliveries to webhooks and to people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    EventType, Paging, Secret, Tags, Timestamp,
    annotations::{slug, unordered},
};
use crate::word_enum;

word_enum! {
    /// `webhook` gets signed JSON in the Standard Webhooks format, `slack` a line of text for a channel, `teams` an
    /// Adaptive Card for Microsoft Teams, and `email` a mail.
    pub enum WebhookType { Webhook, Slack, Teams, Email }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub name: String,
    /// `null` for a webhook that gets the events of every team.
    pub team: Option<String>,
    #[serde(skip)]
    pub team_id: Option<Uuid>,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub webhook_type: WebhookType,
    /// The host of the URL. The rest of the URL is secret. `null` for `email`.
    pub host: Option<String>,
    #[sqlx(rename = "recipients")]
    pub to: Vec<String>,
    pub events: Vec<String>,
    pub enabled: bool,
    /// Why Muster has disabled the webhook. `null` if the webhook is enabled, or if a person disabled it.
    pub disabled_because: Option<String>,
    /// The error of the latest delivery that was attempted. `null` if that delivery succeeded.
    pub last_error: Option<String>,
    pub created_at: Timestamp,
    /// Increases with each save.
    #[serde(skip)]
    pub version: i32,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// The key (`whsec_…`) for verifying signatures. It is shown only once. `null` unless the type is `webhook`.
    pub secret: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookRequest {
    /// Unique within the team. The name cannot change.
    #[schemars(transform = slug)]
    pub name: String,
    /// If left out: all teams for an admin, or else the only team that you maintain.
    pub team: Option<String>,
    #[serde(rename = "type")]
    pub webhook_type: WebhookType,
    #[serde(flatten)]
    pub settings: WebhookSettings,
}

/// What can change about a webhook.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookSettings {
    /// The URL to send to, for `webhook`, `slack` and `teams`. It is stored as a secret.
    pub url: Option<Secret>,
    /// For `email`: the addresses, such as a mailing list's.
    #[schemars(transform = unordered, length(min = 1, max = 20))]
    pub to: Option<Vec<String>>,
    /// Types such as `cluster.failed`, or patterns such as `approval.*`. Left out or `null`: failures, running,
    /// terminated, drift, approvals, budgets and expiry.
    #[schemars(transform = unordered, length(min = 1, max = 100))]
    pub events: Option<Vec<String>>,
    /// While the webhook is disabled, no new deliveries are queued, and queued deliveries wait.
    #[schemars(extend("default" = true))]
    pub enabled: Option<bool>,
}

word_enum! {
    /// A delivery is `pending` until it succeeds or has no attempts left.
    pub enum DeliveryState { Pending, Succeeded, Failed }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Delivery {
    /// Sent as `webhook-id` with every attempt.
    pub id: Uuid,
    /// `null` for mail to a person.
    pub webhook_id: Option<Uuid>,
    pub webhook: Option<String>,
    /// The recipient's address, for an email.
    pub to: Option<String>,
    /// The event's type, `webhook.test` or `user.invited`.
    pub event_type: String,
    pub summary: String,
    pub state: DeliveryState,
    pub attempts: i32,
    /// A status and the meaning of a known error code, or the cause of a failed connection. Never the text of a reply.
    pub last_error: Option<String>,
    /// `null` unless the delivery is pending.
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

/// An event, with the data needed to write a notification and to choose its recipients.
#[derive(Debug, Clone, Default, Serialize, Deserialize, sqlx::FromRow)]
#[serde(default)]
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
    /// Who requested the job `job_id`.
    pub requested_by: Option<String>,
    /// The `run` job that fails if the job `job_id` fails.
    pub run_id: Option<Uuid>,
    /// Whether the job is of a step that comes after another failed step, and so is not what its run reports.
    pub is_later_failure: bool,
    /// For `cluster.failed`: the failed or cancelled job that caused the cluster to fail.
    pub fatal_job_id: Option<Uuid>,
    /// For the end of a run, and for a failure on a run's cluster.
    #[sqlx(json(nullable))]
    pub run: Option<NoticedRun>,
    /// Whether the event came while a run had the cluster.
    pub is_in_run: bool,
    /// The name of the step that the job `job_id` follows.
    pub step: Option<String>,
    /// For `pipeline.missed`.
    #[sqlx(json(nullable))]
    pub pipeline: Option<NoticedPipeline>,
    /// The failed job whose log may say why it failed.
    pub diagnosis_id: Option<Uuid>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NoticedRun {
    pub id: Uuid,
    pub name: String,
    /// So far, in US dollars. `None` if no node has had a price.
    pub cost: Option<f64>,
    /// Whether `cost` leaves out nodes that have no price.
    pub lacks_prices: bool,
    /// For a pipeline's run: the value of its variable `date`.
    pub date: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NoticedPipeline {
    pub id: Uuid,
    pub name: String,
    pub owner: String,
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

impl Notice {
    /// `None` for a test.
    pub fn known_type(&self) -> Option<EventType> {
        self.event_type.parse().ok()
    }
}
