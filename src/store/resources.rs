//! What stands for a cluster at its provider.

use serde_json::Value;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};
use crate::{
    model::{Demise, Observed, Timestamp},
    providers::Handle,
};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct ResourceRow {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub surplus: bool,
    pub identity: String,
    pub region: String,
    pub provider_id: Option<String>,
    /// `None` until the provider has accepted the create.
    pub memo: Option<Value>,
    pub applied_revision: Option<i32>,
    #[sqlx(json(nullable))]
    pub observed: Option<Observed>,
    #[sqlx(json(nullable))]
    pub demise: Option<Demise>,
    pub version: i32,
    pub ready_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// An intent on it is open.
    pub unsettled: bool,
}

impl ResourceRow {
    pub fn handle(&self) -> Handle<Value> {
        Handle { provider_id: self.provider_id.clone(), memo: self.memo.clone().unwrap_or_default() }
    }
}

macro_rules! select_resources {
    ($rest:literal) => {
        concat!(
            "SELECT r.*, EXISTS (SELECT FROM intents WHERE resource_id = r.id AND state = 'open') AS unsettled
             FROM resources r ",
            $rest
        )
    };
}

pub async fn insert(db: &mut Db, cluster: Uuid, identity: &str, region: &str, surplus: bool) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO resources (id, cluster_id, identity, region, surplus) VALUES ($1, $2, $3, $4, $5) RETURNING id",
    )
    .bind(Uuid::now_v7())
    .bind(cluster)
    .bind(identity)
    .bind(region)
    .bind(surplus)
    .fetch_one(db)
    .await
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<ResourceRow> {
    sqlx::query_as(select_resources!("WHERE r.id = $1")).bind(id).fetch_one(db).await
}

pub async fn of_cluster(db: &mut Db, cluster: Uuid) -> Result<Vec<ResourceRow>> {
    sqlx::query_as(select_resources!("WHERE r.cluster_id = $1 ORDER BY r.id")).bind(cluster).fetch_all(db).await
}

/// The account's running resources that no job is looking after, the longest unseen first.
pub async fn unattended(db: &mut Db, account: Uuid) -> Result<Vec<ResourceRow>> {
    sqlx::query_as(select_resources!(
        "JOIN clusters c ON c.id = r.cluster_id
         WHERE c.account_id = $1 AND c.ended_at IS NULL AND r.ended_at IS NULL AND r.memo IS NOT NULL AND NOT r.surplus
           AND NOT EXISTS (SELECT FROM jobs WHERE cluster_id = c.id AND ended_at IS NULL)
         ORDER BY r.observed_at NULLS FIRST"
    ))
    .bind(account)
    .fetch_all(db)
    .await
}

/// Records what a call gave. The first time, `revision` is what the resource was created from.
pub async fn set_handle(db: &mut Db, id: Uuid, handle: &Handle<Value>, revision: i32) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET provider_id = $2, memo = $3, version = version + 1,
             accepted_at = coalesce(accepted_at, now()), applied_revision = coalesce(applied_revision, $4)
         WHERE id = $1",
    )
    .bind(id)
    .bind(&handle.provider_id)
    .bind(&handle.memo)
    .bind(revision)
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_observed(db: &mut Db, id: Uuid, handle: &Handle<Value>, observed: &Observed) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET provider_id = $2, memo = $3, observed = $4, observed_at = now(), times_missing = 0,
             ended_at = CASE WHEN $5 THEN now() END, version = version + 1
         WHERE id = $1 AND ended_at IS NULL",
    )
    .bind(id)
    .bind(&handle.provider_id)
    .bind(&handle.memo)
    .bind(Json(observed))
    .bind(observed.has_ended())
    .execute(db)
    .await
    .map(drop)
}

/// Counts one more "no such cluster". True once that is certain: said twice, and not of a cluster so new that the
/// provider's reads may lag behind.
pub async fn note_missing(db: &mut Db, id: Uuid, settle_seconds: i32) -> Result<bool> {
    sqlx::query_scalar(
        "UPDATE resources SET times_missing = times_missing + 1, version = version + 1 WHERE id = $1
         RETURNING times_missing >= 2 AND (observed_at IS NOT NULL OR accepted_at + make_interval(secs => $2) <= now())",
    )
    .bind(id)
    .bind(settle_seconds)
    .fetch_one(db)
    .await
}

/// The cluster's current resource now runs its newest revision in full.
pub async fn set_applied(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET ready_at = coalesce(ready_at, now()),
             applied_revision = (SELECT revision FROM clusters WHERE id = $1)
         WHERE cluster_id = $1 AND NOT surplus AND memo IS NOT NULL",
    )
    .bind(cluster)
    .execute(db)
    .await
    .map(drop)
}

/// Closes the row of a resource that the provider never made.
pub async fn close(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("UPDATE resources SET ended_at = now() WHERE id = $1").bind(id).execute(db).await.map(drop)
}

/// For revisions that concern only Muster: a resource that ran `from` in full runs the newest one too.
pub async fn carry_applied(db: &mut Db, cluster: Uuid, from: i32) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET applied_revision = (SELECT revision FROM clusters WHERE id = $1)
         WHERE cluster_id = $1 AND NOT surplus AND applied_revision = $2",
    )
    .bind(cluster)
    .bind(from)
    .execute(db)
    .await
    .map(drop)
}

/// A call from an older revision has taken effect late, so the newer ones are no longer applied in full.
pub async fn fall_back_to(db: &mut Db, id: Uuid, revision: i32) -> Result<()> {
    sqlx::query("UPDATE resources SET applied_revision = least(applied_revision, $2) WHERE id = $1")
        .bind(id)
        .bind(revision)
        .execute(db)
        .await
        .map(drop)
}

/// From here on the resource is only there to be ended.
pub async fn set_demise(db: &mut Db, id: Uuid, demise: &Demise) -> Result<()> {
    sqlx::query("UPDATE resources SET demise = coalesce(demise, $2) WHERE id = $1")
        .bind(id)
        .bind(Json(demise))
        .execute(db)
        .await
        .map(drop)
}
