//! When clusters run out of time. Each is warned an hour before, or a quarter of its life if that is less.

use std::time::Duration;

use uuid::Uuid;

use super::{Db, Result};
use crate::model::Timestamp;

pub async fn insert(db: &mut Db, cluster: Uuid, life: Duration) -> Result<()> {
    sqlx::query(
        "INSERT INTO expiries (cluster_id, expires_at, look_at)
         SELECT $1, now() + life, now() + life - least(life / 4, '1 hour') FROM make_interval(secs => $2) AS life",
    )
    .bind(cluster)
    .bind(life.as_secs_f64())
    .execute(db)
    .await
    .map(drop)
}

/// Gives the team's live clusters `life` in all if they have less, or with `None` for ever.
pub async fn relax(db: &mut Db, team: Uuid, life: Option<Duration>) -> Result<()> {
    sqlx::query(
        "WITH live AS (SELECT id FROM clusters WHERE team_id = $1 AND ended_at IS NULL),
              lifted AS (DELETE FROM expiries WHERE cluster_id IN (TABLE live) AND $2::float8 IS NULL)
         UPDATE expiries SET expires_at = started_at + life, look_at = started_at + life - least(life / 4, '1 hour')
         FROM make_interval(secs => $2) AS life WHERE cluster_id IN (TABLE live) AND expires_at < started_at + life",
    )
    .bind(team)
    .bind(life.map(|life| life.as_secs_f64()))
    .execute(db)
    .await
    .map(drop)
}

pub async fn due(db: &mut Db) -> Result<Vec<Uuid>> {
    sqlx::query_scalar("SELECT cluster_id FROM expiries WHERE look_at <= now() ORDER BY look_at").fetch_all(db).await
}

/// If it is still due: when it expires, and whether that has passed. It is due again then, or else after `again`.
pub async fn take(db: &mut Db, cluster: Uuid, again: Duration) -> Result<Option<(Timestamp, bool)>> {
    sqlx::query_as(
        "UPDATE expiries SET look_at = CASE WHEN (SELECT ended_at FROM clusters WHERE id = $1) IS NOT NULL THEN NULL
                                            WHEN expires_at > now() THEN expires_at
                                            ELSE now() + make_interval(secs => $2) END
         WHERE cluster_id = $1 AND look_at <= now() RETURNING expires_at, expires_at <= now()",
    )
    .bind(cluster)
    .bind(again.as_secs_f64())
    .fetch_optional(db)
    .await
}
