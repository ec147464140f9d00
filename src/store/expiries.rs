//! When clusters expire. Every change to an expiry time makes the row due for another check.

use std::time::Duration;

use muster_core::model::{HumanDuration, Timestamp};
use uuid::Uuid;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct Expiry {
    pub started_at: Timestamp,
    pub policy_at: Option<Timestamp>,
    pub own_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub warned_of: Option<Timestamp>,
    pub is_held: bool,
    pub is_due: bool,
    pub now: Timestamp,
}

/// Starts the cluster's clock, with the team's maximum age and its own.
pub async fn insert(
    db: &mut Db,
    cluster: Uuid,
    by_policy: Option<HumanDuration>,
    own: Option<HumanDuration>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO expiries (cluster_id, policy_at, own_at, own_life, look_at)
         SELECT $1, now() + make_interval(secs => $2), now() + life, life, now() FROM make_interval(secs => $3) AS life",
    )
    .bind(cluster)
    .bind(by_policy.map(HumanDuration::seconds))
    .bind(own.map(HumanDuration::seconds))
    .execute(db)
    .await
    .map(drop)
}

/// Updates the cluster's own expiry after an edit of the document. A longer `life` keeps all extensions, and a shorter
/// `life` drops them. Neither ends the cluster sooner than `notice` seconds from now.
pub async fn set_own_life(db: &mut Db, cluster: Uuid, life: Option<HumanDuration>, notice: f64) -> Result<()> {
    sqlx::query(
        "WITH added AS (
             INSERT INTO expiries (cluster_id, started_at, own_life, own_at, look_at)
             SELECT id, created_at, life, greatest(created_at + life, now() + make_interval(secs => $3)), now()
             FROM clusters, make_interval(secs => $2) AS life WHERE id = $1 AND life IS NOT NULL ON CONFLICT DO NOTHING)
         UPDATE expiries SET look_at = now(), own_life = life,
             extended_by = CASE WHEN life >= own_life THEN extended_by ELSE '0' END, own_at = CASE
             WHEN life = own_life THEN own_at
             WHEN life > own_life THEN greatest(own_at, started_at + life + extended_by, now() + make_interval(secs => $3))
             WHEN life IS NOT NULL THEN greatest(started_at + life, now() + make_interval(secs => $3)) END
         FROM make_interval(secs => $2) AS life WHERE cluster_id = $1",
    )
    .bind(cluster)
    .bind(life.map(HumanDuration::seconds))
    .bind(notice)
    .execute(db)
    .await
    .map(drop)
}

/// Sets the cluster's own expiry to `to`, and makes the row due for a check now.
pub async fn extend(db: &mut Db, cluster: Uuid, to: Option<Timestamp>) -> Result<()> {
    let statement =
        "UPDATE expiries SET extended_by = extended_by + coalesce($2 - own_at, '0'), own_at = $2, look_at = now()
                     WHERE cluster_id = $1";
    sqlx::query(statement).bind(cluster).bind(to).execute(db).await.map(drop)
}

pub async fn set_held(db: &mut Db, cluster: Uuid, is_held: bool) -> Result<()> {
    let update = sqlx::query("UPDATE expiries SET is_held = $2 WHERE cluster_id = $1 AND is_held <> $2");
    update.bind(cluster).bind(is_held).execute(db).await.map(drop)
}

/// Raises the policy's maximum age of the team's live clusters to `life`. `None` removes the limit.
pub async fn relax(db: &mut Db, team: Uuid, life: Option<Duration>) -> Result<()> {
    sqlx::query(
        "UPDATE expiries SET policy_at = started_at + life, look_at = now() FROM make_interval(secs => $2) AS life
         WHERE cluster_id IN (SELECT id FROM clusters WHERE team_id = $1 AND ended_at IS NULL)
           AND policy_at < coalesce(started_at + life, 'infinity')",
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

/// Locks the row.
pub async fn of(db: &mut Db, cluster: Uuid) -> Result<Option<Expiry>> {
    let query = "SELECT *, coalesce(look_at <= clock_timestamp(), false) AS is_due, clock_timestamp() AS now
                 FROM expiries WHERE cluster_id = $1 FOR NO KEY UPDATE";
    sqlx::query_as(query).bind(cluster).fetch_optional(db).await
}

/// Schedules the next check; `None` is never. `warned_of` is the expiry time that users have been warned of.
pub async fn set_next_check(
    db: &mut Db,
    cluster: Uuid,
    at: Option<Timestamp>,
    warned_of: Option<Timestamp>,
) -> Result<()> {
    let statement = "UPDATE expiries SET look_at = $2, warned_of = $3 WHERE cluster_id = $1";
    sqlx::query(statement).bind(cluster).bind(at).bind(warned_of).execute(db).await.map(drop)
}

/// The account's live clusters that have a maximum age.
pub async fn in_account(db: &mut Db, account: Uuid) -> Result<Vec<Uuid>> {
    let query = "SELECT c.id FROM expiries e JOIN clusters c ON c.id = e.cluster_id
                 WHERE c.account_id = $1 AND c.ended_at IS NULL AND e.expires_at IS NOT NULL ORDER BY c.id";
    sqlx::query_scalar(query).bind(account).fetch_all(db).await
}

/// The cluster has left the team whose policy limited its age. As for an adopted cluster, no such limit applies now.
pub async fn drop_policy_limit(db: &mut Db, cluster: Uuid) -> Result<()> {
    let update = sqlx::query("UPDATE expiries SET policy_at = NULL, look_at = now() WHERE cluster_id = $1");
    update.bind(cluster).execute(db).await.map(drop)
}
