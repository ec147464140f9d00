//! Price sources: where prices came from, and when a provider's prices are next read.

use std::time::Duration;

use muster_core::model::{Account, PriceSource};
use uuid::Uuid;

use super::{Db, Result, prices::Readers};

/// Begins a statement with `wanted`: each region in use, beside each account that can read its prices.
macro_rules! with_wanted {
    ($rest:literal) => {
        concat!(
            "WITH used AS (SELECT id AS account_id, unnest(regions || region) AS region FROM accounts WHERE deleted_at IS NULL
                           UNION SELECT account_id, region FROM clusters WHERE ended_at IS NULL),
             wanted AS (
                 SELECT DISTINCT reader.kind, reader.id AS account_id, used.region, reader.simulated
                 FROM used JOIN accounts a ON a.id = used.account_id
                 JOIN unnest($1::text[], $2::text[]) AS k (kind, reader) ON k.kind = a.kind
                 JOIN accounts reader ON reader.kind = k.reader AND reader.deleted_at IS NULL
                  AND (reader.id = a.id OR (reader.kind <> a.kind AND reader.simulated = a.simulated))) ",
            $rest
        )
    };
}

/// The right to read one source's prices, and to record the result.
#[derive(sqlx::FromRow)]
pub struct Claim {
    pub id: Uuid,
    pub kind: String,
    pub account_id: Uuid,
    pub region: String,
    claim: Uuid,
}

/// Which due sources to claim.
#[derive(Default)]
pub struct Among<'a> {
    pub kind: Option<&'a str>,
    pub account: Option<Uuid>,
}

/// All price sources. An installation has few sources, so there is no paging.
pub async fn all(db: &mut Db) -> Result<Vec<PriceSource>> {
    sqlx::query_as(
        "SELECT s.kind, s.origin, a.name AS account, nullif(s.region, '') AS region, s.simulated, s.read_at, s.error,
                (SELECT count(*) FROM prices WHERE source_id = s.id) AS prices,
                coalesce(s.claim IS NOT NULL OR s.next_read_at <= now(), false) AS pending
         FROM price_sources s LEFT JOIN accounts a ON a.id = s.account_id
         WHERE a.deleted_at IS NULL ORDER BY s.kind, a.name NULLS FIRST, s.region",
    )
    .fetch_all(db)
    .await
}

/// Each region of the account whose last read failed, with the cause.
pub async fn errors(db: &mut Db, account: Uuid) -> Result<Vec<(String, String)>> {
    let query = "SELECT region, error FROM price_sources WHERE account_id = $1 AND error IS NOT NULL";
    sqlx::query_as(query).bind(account).fetch_all(db).await
}

/// Makes or renews the kind's upload, and locks it.
pub async fn put_upload(db: &mut Db, kind: &str) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO price_sources (kind, origin, read_at) VALUES ($1, 'uploaded', now())
         ON CONFLICT (kind) WHERE account_id IS NULL DO UPDATE SET read_at = now() RETURNING id",
    )
    .bind(kind)
    .fetch_one(db)
    .await
}

/// Records which columns the source's sheet did not have.
pub async fn set_lacking(db: &mut Db, id: Uuid, fee: bool, spot: bool) -> Result<()> {
    let statement = sqlx::query("UPDATE price_sources SET lacks_fee = $2, lacks_spot = $3 WHERE id = $1");
    statement.bind(id).bind(fee).bind(spot).execute(db).await.map(drop)
}

/// Returns whether the kind had an upload.
pub async fn remove_upload(db: &mut Db, kind: &str) -> Result<bool> {
    let removal = sqlx::query("DELETE FROM price_sources WHERE kind = $1 AND account_id IS NULL").bind(kind);
    Ok(removal.execute(db).await?.rows_affected() > 0)
}

/// Makes or renews the account's invented source, and locks it.
pub async fn put_invented(db: &mut Db, account: &Account) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO price_sources (kind, origin, account_id, simulated, read_at) VALUES ($1, 'invented', $2, true, now())
         ON CONFLICT (account_id, region) DO UPDATE SET read_at = now() RETURNING id",
    )
    .bind(&account.kind)
    .bind(account.id)
    .fetch_one(db)
    .await
}

/// Adds a source, due at once, for each region that has come into use.
pub async fn add_wanted(db: &mut Db, readers: &Readers) -> Result<()> {
    sqlx::query(with_wanted!(
        "INSERT INTO price_sources (kind, account_id, region, simulated, origin, next_read_at)
         SELECT *, 'fetched', now() FROM wanted
         WHERE NOT EXISTS (SELECT FROM price_sources WHERE account_id = wanted.account_id AND region = wanted.region)
         ORDER BY account_id, region ON CONFLICT DO NOTHING"
    ))
    .bind(&readers.kinds)
    .bind(&readers.readers)
    .execute(db)
    .await
    .map(drop)
}

/// Keeps new prices of the region from being stored until the commit, so that repricing sees what this transaction adds.
pub async fn hold(db: &mut Db, account: Uuid, region: &str) -> Result<()> {
    let lock = sqlx::query("SELECT FROM price_sources WHERE account_id = $1 AND region = $2 FOR SHARE");
    lock.bind(account).bind(region).execute(db).await.map(drop)
}

pub async fn add_region(db: &mut Db, account: &Account, region: &str) -> Result<()> {
    sqlx::query(
        "INSERT INTO price_sources (kind, account_id, region, simulated, origin, next_read_at)
         VALUES ($1, $2, $3, $4, 'fetched', now()) ON CONFLICT DO NOTHING",
    )
    .bind(&account.kind)
    .bind(account.id)
    .bind(region)
    .bind(account.simulated)
    .execute(db)
    .await
    .map(drop)
}

/// Removes the sources of deleted accounts, and unused regions that have only ever failed. Returns their kinds.
pub async fn prune(db: &mut Db, readers: &Readers) -> Result<Vec<String>> {
    sqlx::query_scalar(with_wanted!(
        "DELETE FROM price_sources s USING accounts a
         WHERE a.id = s.account_id AND (a.deleted_at IS NOT NULL OR (
             s.read_at IS NULL AND s.error IS NOT NULL AND s.next_read_at <= now()
             AND NOT EXISTS (SELECT FROM wanted WHERE account_id = s.account_id AND region = s.region)))
         RETURNING s.kind"
    ))
    .bind(&readers.kinds)
    .bind(&readers.readers)
    .fetch_all(db)
    .await
}

/// Makes the account's sources due at once: all, or only those whose last read failed. Cancels their claims.
pub async fn make_due(db: &mut Db, account: Uuid, only_failed: bool) -> Result<()> {
    sqlx::query(
        "UPDATE price_sources SET next_read_at = now(), claim = NULL
         WHERE account_id = $1 AND origin = 'fetched' AND (error IS NOT NULL OR NOT $2)",
    )
    .bind(account)
    .bind(only_failed)
    .execute(db)
    .await
    .map(drop)
}

/// Claims up to `most` due sources of working accounts. Each is due again after `lease`, in case its reader dies.
pub async fn claim_due(db: &mut Db, among: Among<'_>, most: u16, lease: Duration) -> Result<Vec<Claim>> {
    sqlx::query_as(
        "WITH due AS MATERIALIZED (
             SELECT s.id FROM price_sources s JOIN accounts a ON a.id = s.account_id
             WHERE s.next_read_at <= now() AND a.status = 'ok' AND a.deleted_at IS NULL
               AND s.kind = coalesce($1, s.kind) AND a.id = coalesce($2, a.id)
             ORDER BY s.next_read_at LIMIT $3 FOR NO KEY UPDATE OF s SKIP LOCKED)
         UPDATE price_sources SET claim = gen_random_uuid(), next_read_at = now() + make_interval(secs => $4)
         WHERE id IN (SELECT id FROM due) RETURNING id, kind, account_id, region, claim",
    )
    .bind(among.kind)
    .bind(among.account)
    .bind(i64::from(most))
    .bind(lease.as_secs_f64())
    .fetch_all(db)
    .await
}

/// Records a successful read and locks the source. Returns whether the claim still held.
pub async fn mark_read(db: &mut Db, claim: &Claim, simulated: bool, again_in: Duration) -> Result<bool> {
    sqlx::query(
        "UPDATE price_sources SET read_at = now(), simulated = $3, error = NULL, claim = NULL,
             next_read_at = now() + make_interval(secs => $4)
         WHERE id = $1 AND claim = $2",
    )
    .bind(claim.id)
    .bind(claim.claim)
    .bind(simulated)
    .bind(again_in.as_secs_f64())
    .execute(db)
    .await
    .map(|done| done.rows_affected() > 0)
}

/// Gives up a claim, and leaves the prices as they were.
pub async fn release(db: &mut Db, claim: &Claim, error: Option<&str>, again_in: Duration) -> Result<()> {
    sqlx::query(
        "UPDATE price_sources SET error = coalesce($3, error), claim = NULL,
             next_read_at = now() + make_interval(secs => $4)
         WHERE id = $1 AND claim = $2",
    )
    .bind(claim.id)
    .bind(claim.claim)
    .bind(error)
    .bind(again_in.as_secs_f64())
    .execute(db)
    .await
    .map(drop)
}
