//! The values of teams' secrets, and the clusters that use them.

use muster_core::model::{SecretUser, Timestamp};
use uuid::Uuid;

use super::{Db, Result};

/// The uses that a cluster still runs, or is about to.
macro_rules! live_uses {
    () => {
        "(SELECT u.secret_id, c.id, c.name
          FROM secret_uses u JOIN clusters c ON c.id = u.cluster_id
               LEFT JOIN resources r ON r.cluster_id = c.id AND r.role = 'current'
          WHERE c.ended_at IS NULL AND (u.revision >= coalesce(r.applied_revision, c.revision)
                                        OR EXISTS (SELECT FROM jobs WHERE id = u.job_id AND ended_at IS NULL))) AS live"
    };
}

#[derive(sqlx::FromRow)]
pub struct ValueRow {
    pub id: i64,
    pub team_id: Uuid,
    pub name: String,
    /// Encrypted.
    pub value: Vec<u8>,
    pub is_current: bool,
}

#[derive(sqlx::FromRow)]
pub struct SecretRow {
    pub id: i64,
    pub name: String,
    pub updated_by: String,
    pub updated_at: Timestamp,
    #[sqlx(json)]
    pub clusters: Vec<SecretUser>,
}

/// What holds a reference.
#[derive(Clone, Copy)]
pub enum Holder {
    Revision(i32),
    Job(Uuid),
}

/// Keeps the team's secrets as they are until the commit, so that a value is not erased while a document is pinned to it.
pub async fn hold(db: &mut Db, team: Uuid) -> Result<()> {
    let lock = "SELECT pg_advisory_xact_lock_shared('secrets'::regclass::oid::integer, hashtext($1::text))";
    sqlx::query(lock).bind(team).execute(db).await.map(drop)
}

/// Waits for those who `hold` the team's secrets.
pub async fn lock(db: &mut Db, team: Uuid) -> Result<()> {
    let lock = "SELECT pg_advisory_xact_lock('secrets'::regclass::oid::integer, hashtext($1::text))";
    sqlx::query(lock).bind(team).execute(db).await.map(drop)
}

/// The team's secrets, or only the one with this name.
pub async fn list(db: &mut Db, team: Uuid, name: Option<&str>) -> Result<Vec<SecretRow>> {
    sqlx::query_as(concat!(
        "SELECT s.id, s.name, s.updated_by, s.updated_at,
                (SELECT coalesce(json_agg(it ORDER BY it.name), '[]') FROM (
                     SELECT live.id, live.name, bool_or(NOT v.is_current) AS outdated FROM secrets v JOIN ",
        live_uses!(),
        " ON live.secret_id = v.id WHERE v.team_id = s.team_id AND v.name = s.name GROUP BY 1, 2) it) AS clusters
         FROM secrets s WHERE s.team_id = $1 AND s.is_current AND ($2::text IS NULL OR s.name = $2) ORDER BY s.name"
    ))
    .bind(team)
    .bind(name)
    .fetch_all(db)
    .await
}

pub async fn current(db: &mut Db, team: Uuid, names: &[&str]) -> Result<Vec<ValueRow>> {
    let query = "SELECT * FROM secrets WHERE team_id = $1 AND name = ANY($2) AND is_current";
    sqlx::query_as(query).bind(team).bind(names).fetch_all(db).await
}

/// The present value and the earlier values that are kept.
pub async fn values_of(db: &mut Db, team: Uuid, name: &str) -> Result<Vec<ValueRow>> {
    sqlx::query_as("SELECT * FROM secrets WHERE team_id = $1 AND name = $2").bind(team).bind(name).fetch_all(db).await
}

/// Every value that the cluster has ever had.
pub async fn of_cluster(db: &mut Db, cluster: Uuid) -> Result<Vec<ValueRow>> {
    let query = "SELECT * FROM secrets WHERE id IN (SELECT secret_id FROM secret_uses WHERE cluster_id = $1)";
    sqlx::query_as(query).bind(cluster).fetch_all(db).await
}

pub async fn names_in_use(db: &mut Db, cluster: Uuid) -> Result<Vec<String>> {
    let query = concat!(
        "SELECT DISTINCT s.name FROM secrets s JOIN ",
        live_uses!(),
        " ON live.secret_id = s.id WHERE live.id = $1 ORDER BY 1"
    );
    sqlx::query_scalar(query).bind(cluster).fetch_all(db).await
}

/// Leaves the secret without a present value, and erases each value that no cluster has had.
pub async fn retire(db: &mut Db, team: Uuid, name: &str) -> Result<()> {
    let statements = [
        "DELETE FROM secrets s WHERE team_id = $1 AND name = $2 AND NOT EXISTS (SELECT FROM secret_uses WHERE secret_id = s.id)",
        "UPDATE secrets SET is_current = false WHERE team_id = $1 AND name = $2 AND is_current",
    ];
    for statement in statements {
        sqlx::query(statement).bind(team).bind(name).execute(&mut *db).await?;
    }
    Ok(())
}

/// Makes the earlier value `kept` the present one again, or else adds `sealed`.
pub async fn set(db: &mut Db, (team, name): (Uuid, &str), kept: Option<i64>, sealed: &[u8], by: &str) -> Result<()> {
    sqlx::query(
        "WITH again AS (UPDATE secrets SET is_current = true, updated_by = $4, updated_at = now() WHERE id = $5 RETURNING id)
         INSERT INTO secrets (team_id, name, value, updated_by) SELECT $1, $2, $3, $4 WHERE NOT EXISTS (SELECT FROM again)",
    )
    .bind(team)
    .bind(name)
    .bind(sealed)
    .bind(by)
    .bind(kept)
    .execute(db)
    .await
    .map(drop)
}

/// Only values of the cluster's own team count. A watched cluster has none, since anybody at the provider writes its document.
pub async fn note_uses(db: &mut Db, cluster: Uuid, holder: Holder, ids: &[i64]) -> Result<()> {
    let (revision, job) = match holder {
        Holder::Revision(revision) => (Some(revision), None),
        Holder::Job(job) => (None, Some(job)),
    };
    sqlx::query(
        "INSERT INTO secret_uses SELECT s.id, c.id, $3, $4 FROM secrets s JOIN clusters c ON c.team_id = s.team_id
         WHERE c.id = $1 AND s.id = ANY($2) AND NOT c.found_by_watch
         ON CONFLICT (secret_id, cluster_id, job_id) DO UPDATE SET revision = $3",
    )
    .bind(cluster)
    .bind(ids)
    .bind(revision)
    .bind(job)
    .execute(db)
    .await
    .map(drop)
}
