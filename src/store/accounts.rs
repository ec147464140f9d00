//! Cloud accounts.

use muster_core::model::{
    Account, AccountSettings, DEFAULT_RATE_FACTOR, DEFAULT_REFRESH_SECONDS, DEFAULT_SETTLE_SECONDS,
};
use uuid::Uuid;

use super::{Db, Result};

pub const NAME_INDEX: &str = "account_name_is_unique";

macro_rules! select_accounts {
    ($rest:literal) => {
        concat!(
            "SELECT a.*, ARRAY(SELECT t.name FROM account_teams g JOIN teams t ON t.id = g.team_id
                               WHERE g.account_id = a.id ORDER BY t.name) AS teams
             FROM accounts a WHERE a.deleted_at IS NULL ",
            $rest
        )
    };
}

#[derive(Clone, sqlx::FromRow)]
pub struct AccountRow {
    #[sqlx(flatten)]
    pub account: Account,
    /// Sealed.
    pub credentials: Vec<u8>,
    pub version: i32,
}

/// The result of checking credentials: the cloud identity, or the error message.
pub type Verdict = std::result::Result<String, String>;

/// Inserts or overwrites the account, except its host. An edited account is synced at once. A new one has nothing to
/// sync, unless it is watched.
pub async fn save(
    db: &mut Db,
    id: Uuid,
    host: Option<Uuid>,
    settings: &AccountSettings,
    sealed: &[u8],
    verdict: &Verdict,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO accounts AS old (id, name, kind, region, project, endpoint, simulated, credentials, rate_factor,
                                      settle_seconds, refresh_seconds, identity, status_error, status, next_sync_at, host,
                                      read_only, regions, discount_percent, staging_uri, watch, watch_since)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, CASE WHEN $13 IS NULL THEN 'ok' ELSE 'error' END,
                 now() + make_interval(secs => CASE WHEN $18::jsonb IS NULL THEN $11::integer ELSE 0 END), $14,
                 $15, $16, $17, $19, $18, CASE WHEN $18 IS NOT NULL THEN now() END)
         ON CONFLICT (id) DO UPDATE SET
             name = $2, region = $4, project = $5, endpoint = $6, simulated = $7, credentials = $8, rate_factor = $9,
             settle_seconds = $10, refresh_seconds = $11, identity = coalesce($12, old.identity), status_error = $13,
             status = excluded.status, version = old.version + 1, next_sync_at = now(),
             read_only = $15, regions = $16, discount_percent = $17, watch = $18, staging_uri = $19,
             watch_since = CASE WHEN $18 IS NOT NULL THEN coalesce(old.watch_since, now()) END,
             status_since = CASE WHEN old.status = excluded.status THEN old.status_since ELSE now() END",
    )
    .bind(id)
    .bind(&settings.name)
    .bind(&settings.kind)
    .bind(&settings.region)
    .bind(&settings.project)
    .bind(&settings.endpoint)
    .bind(settings.is_simulated())
    .bind(sealed)
    .bind(settings.rate_factor.unwrap_or(DEFAULT_RATE_FACTOR))
    .bind(settings.settle_seconds.unwrap_or(DEFAULT_SETTLE_SECONDS))
    .bind(settings.refresh_seconds.unwrap_or(DEFAULT_REFRESH_SECONDS))
    .bind(verdict.as_ref().ok())
    .bind(verdict.as_ref().err())
    .bind(host)
    .bind(settings.read_only == Some(true))
    .bind(&settings.regions)
    .bind(settings.discount_percent.unwrap_or(0.0))
    .bind(settings.watch.as_ref().map(sqlx::types::Json))
    .bind(&settings.staging_uri)
    .execute(db)
    .await
    .map(drop)
}

pub async fn grant_to(db: &mut Db, id: Uuid, teams: &[Uuid]) -> Result<()> {
    sqlx::query("DELETE FROM account_teams WHERE account_id = $1").bind(id).execute(&mut *db).await?;
    sqlx::query("INSERT INTO account_teams SELECT DISTINCT $1, unnest($2::uuid[])")
        .bind(id)
        .bind(teams)
        .execute(db)
        .await
        .map(drop)
}

/// Does nothing if the account was edited since `row` was read: the verdict is then about other credentials.
pub async fn set_status(db: &mut Db, row: &AccountRow, verdict: &Verdict) -> Result<()> {
    sqlx::query(
        "UPDATE accounts SET identity = coalesce($3, identity), status_error = $4,
             status = CASE WHEN $4 IS NULL THEN 'ok' ELSE 'error' END,
             status_since = CASE WHEN (status = 'ok') = ($4 IS NULL) THEN status_since ELSE now() END
         WHERE id = $1 AND version = $2",
    )
    .bind(row.account.id)
    .bind(row.version)
    .bind(verdict.as_ref().ok())
    .bind(verdict.as_ref().err())
    .execute(db)
    .await
    .map(drop)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<AccountRow> {
    sqlx::query_as(select_accounts!("AND a.id = $1")).bind(id).fetch_one(db).await
}

pub async fn find(db: &mut Db, name_or_id: &str) -> Result<Option<AccountRow>> {
    sqlx::query_as(select_accounts!("AND (a.name = $1 OR a.id::text = $1)")).bind(name_or_id).fetch_optional(db).await
}

/// All accounts, sorted by name. An installation has few accounts, so there is no paging.
pub async fn all(db: &mut Db) -> Result<Vec<Account>> {
    sqlx::query_as(select_accounts!("ORDER BY a.name")).fetch_all(db).await
}

/// Keeps others from editing the account, and from creating clusters in it. Returns its version, unless it is deleted.
pub async fn lock(db: &mut Db, id: Uuid) -> Result<Option<i32>> {
    sqlx::query_scalar("SELECT version FROM accounts WHERE id = $1 AND deleted_at IS NULL FOR NO KEY UPDATE")
        .bind(id)
        .fetch_optional(db)
        .await
}

/// Keeps the account from being edited or deleted. Returns its version, unless it is deleted.
pub async fn hold(db: &mut Db, id: Uuid) -> Result<Option<i32>> {
    sqlx::query_scalar("SELECT version FROM accounts WHERE id = $1 AND deleted_at IS NULL FOR SHARE")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn delete(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("UPDATE accounts SET deleted_at = now(), credentials = NULL WHERE id = $1")
        .bind(id)
        .execute(db)
        .await
        .map(drop)
}

/// What still depends on an account.
#[derive(sqlx::FromRow)]
pub struct Usage {
    pub live_clusters: i64,
    /// The cloud identity in which one of Muster's resources exists, or may still appear after a late create.
    pub pinned_identity: Option<String>,
}

pub async fn usage(db: &mut Db, id: Uuid) -> Result<Usage> {
    sqlx::query_as(
        "SELECT (SELECT count(*) FROM clusters WHERE account_id = $1 AND ended_at IS NULL) AS live_clusters,
                (SELECT r.identity FROM resources r JOIN clusters c ON c.id = r.cluster_id
                 WHERE c.account_id = $1 AND (r.ended_at IS NULL OR EXISTS (
                     SELECT FROM intents WHERE resource_id = r.id AND creates AND watch_until > now()))
                 LIMIT 1) AS pinned_identity",
    )
    .bind(id)
    .fetch_one(db)
    .await
}

/// Claims the accounts whose sync is due, except those in `busy` or on another host. Each is due again a period later.
pub async fn claim_due(db: &mut Db, busy: &[Uuid], host: Option<Uuid>) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(
        "UPDATE accounts SET next_sync_at = now() + make_interval(secs => refresh_seconds)
         WHERE id IN (SELECT id FROM accounts WHERE deleted_at IS NULL AND next_sync_at <= now() AND id <> ALL($1)
                        AND (host IS NULL OR host = $2) FOR NO KEY UPDATE SKIP LOCKED)
         RETURNING id",
    )
    .bind(busy)
    .bind(host)
    .fetch_all(db)
    .await
}
