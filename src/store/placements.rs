//! Whose a watched cluster's past is.

use muster_core::model::{Placement, Tags};
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};

pub async fn basis(db: &mut Db, account: Uuid) -> Result<Option<Vec<u8>>> {
    sqlx::query_scalar("SELECT past_placed_by FROM accounts WHERE id = $1").bind(account).fetch_one(db).await
}

pub async fn set_basis(db: &mut Db, account: Uuid, digest: &[u8]) -> Result<()> {
    sqlx::query("UPDATE accounts SET past_placed_by = $2 WHERE id = $1")
        .bind(account)
        .bind(digest)
        .execute(db)
        .await
        .map(drop)
}

/// Each set of labels that the account's watched clusters have had.
pub async fn past_labels(db: &mut Db, account: Uuid) -> Result<Vec<Json<Tags>>> {
    sqlx::query_scalar(
        "SELECT labels FROM usage_spans WHERE account_id = $1 AND is_watched
         UNION SELECT labels FROM clusters WHERE account_id = $1 AND found_by_watch AND ended_at IS NOT NULL",
    )
    .bind(account)
    .fetch_all(db)
    .await
}

/// Places the spans and the ended clusters that have these labels, except those that a person has placed.
pub async fn place_past(db: &mut Db, account: Uuid, placements: &[(&Tags, Placement)]) -> Result<()> {
    let row =
        |(labels, it): &(&Tags, Placement)| json!({"labels": labels, "team_id": it.team_id, "owner_id": it.owner_id});
    sqlx::query(
        "WITH placed AS (SELECT * FROM jsonb_to_recordset($2) AS (labels jsonb, team_id uuid, owner_id uuid)),
              spans AS (UPDATE usage_spans s SET team_id = p.team_id, owner_id = coalesce(p.owner_id, $3) FROM placed p, watches w
                        WHERE s.account_id = $1 AND s.is_watched AND s.labels = p.labels AND w.cluster_id = s.cluster_id
                          AND w.follows_tags AND (s.team_id, s.owner_id) <> (p.team_id, coalesce(p.owner_id, $3)))
         UPDATE clusters c SET team_id = p.team_id, owner_id = p.owner_id FROM placed p, watches w
         WHERE c.account_id = $1 AND c.ended_at IS NOT NULL AND c.labels = p.labels AND w.cluster_id = c.id
           AND w.follows_tags AND (c.team_id, c.owner_id) IS DISTINCT FROM (p.team_id, p.owner_id)",
    )
    .bind(account)
    .bind(placements.iter().map(row).collect::<serde_json::Value>())
    // A span without an owner has this id.
    .bind(Uuid::nil())
    .execute(db)
    .await
    .map(drop)
}
