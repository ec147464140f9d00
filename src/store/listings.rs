//! How far Muster has come through each provider's lists, so that a list goes on after a throttle or a restart.

use std::time::Duration;

use muster_core::model::{Account, Timestamp};
use uuid::Uuid;

use super::{Db, Result};

/// One list: a region's live clusters, or its ended ones.
#[derive(Clone, Copy)]
pub struct ListKey<'a> {
    pub account: Uuid,
    pub region: &'a str,
    pub of_ended: bool,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct ListingRow {
    pub region: String,
    pub of_ended: bool,
    /// Of the pass that is under way.
    pub cursor: Option<String>,
    pub pages: i32,
    /// When the last whole pass began, and when it finished.
    pub listed_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub listed_pages: i32,
    pub error: Option<String>,
    pub waiting: i32,
}

macro_rules! bound {
    ($query:expr, $key:expr) => {
        $query.bind($key.account).bind($key.region).bind($key.of_ended)
    };
}

/// Makes the row if there is none.
pub async fn get(db: &mut Db, key: ListKey<'_>) -> Result<ListingRow> {
    let insert =
        sqlx::query("INSERT INTO listings (account_id, region, of_ended) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    bound!(insert, key).execute(&mut *db).await?;
    let select = sqlx::query_as("SELECT * FROM listings WHERE account_id = $1 AND region = $2 AND of_ended = $3");
    bound!(select, key).fetch_one(db).await
}

pub async fn of_account(db: &mut Db, account: Uuid) -> Result<Vec<ListingRow>> {
    sqlx::query_as("SELECT * FROM listings WHERE account_id = $1").bind(account).fetch_all(db).await
}

/// Takes or keeps the right to read the list, and begins a pass unless one is under way. `None` if another has the right.
pub async fn hold(db: &mut Db, key: ListKey<'_>, holder: Uuid, lease: Duration) -> Result<Option<ListingRow>> {
    let update = sqlx::query_as(
        "UPDATE listings SET holder = $4, held_until = now() + make_interval(secs => $5),
             began_at = CASE WHEN cursor IS NULL THEN now() ELSE began_at END
         WHERE account_id = $1 AND region = $2 AND of_ended = $3 AND (holder = $4 OR held_until < now()) RETURNING *",
    );
    bound!(update, key).bind(holder).bind(lease.as_secs_f64()).fetch_optional(db).await
}

/// Records one more page, and returns when its pass began. Without `next`, that finishes the pass and frees the list.
/// `None` if the holder has lost its right.
pub async fn turn_page(db: &mut Db, key: ListKey<'_>, holder: Uuid, next: Option<&str>) -> Result<Option<Timestamp>> {
    let update = sqlx::query_scalar(match next {
        Some(_) => {
            "UPDATE listings SET cursor = $5, pages = pages + 1, error = NULL
             WHERE account_id = $1 AND region = $2 AND of_ended = $3 AND holder = $4 RETURNING began_at"
        }
        None => {
            "UPDATE listings SET cursor = $5, pages = 0, error = NULL, listed_pages = pages + 1, listed_at = began_at,
                 finished_at = now(), holder = NULL, held_until = '-infinity'
             WHERE account_id = $1 AND region = $2 AND of_ended = $3 AND holder = $4 RETURNING began_at"
        }
    });
    bound!(update, key).bind(holder).bind(next).fetch_optional(db).await
}

pub async fn release(db: &mut Db, key: ListKey<'_>, holder: Uuid) -> Result<()> {
    let update = sqlx::query(
        "UPDATE listings SET holder = NULL, held_until = '-infinity'
         WHERE account_id = $1 AND region = $2 AND of_ended = $3 AND holder = $4",
    );
    bound!(update, key).bind(holder).execute(db).await.map(drop)
}

/// With `start_over`, the next pass begins at the first page, since the provider may have refused the cursor.
pub async fn note_error(db: &mut Db, key: ListKey<'_>, error: &str, start_over: bool) -> Result<()> {
    let update = sqlx::query(
        "INSERT INTO listings AS old (account_id, region, of_ended, error) VALUES ($1, $2, $3, $4)
         ON CONFLICT (account_id, region, of_ended) DO UPDATE SET error = $4,
             cursor = CASE WHEN NOT $5 THEN old.cursor END, pages = CASE WHEN $5 THEN 0 ELSE old.pages END",
    );
    bound!(update, key).bind(error.replace('\0', "")).bind(start_over).execute(db).await.map(drop)
}

/// After an edit of the account, lists begin again, and what could not be read gets another try. What was listed
/// under another identity is dropped.
pub async fn reset(db: &mut Db, account: &Account) -> Result<()> {
    sqlx::query("DELETE FROM listings WHERE account_id = $1").bind(account.id).execute(&mut *db).await?;
    sqlx::query(
        "WITH dropped AS (DELETE FROM sightings WHERE account_id = $1 AND identity IS DISTINCT FROM $2)
         UPDATE sightings SET retry_at = '-infinity' WHERE account_id = $1 AND identity = $2 AND retry_at > now()",
    )
    .bind(account.id)
    .bind(&account.status.identity)
    .execute(db)
    .await
    .map(drop)
}

/// The regions in which the account's lists have shown a live cluster.
pub async fn regions(db: &mut Db, account: Uuid) -> Result<Vec<String>> {
    let query = "SELECT DISTINCT region FROM sightings WHERE account_id = $1 AND ended_at IS NULL";
    sqlx::query_scalar(query).bind(account).fetch_all(db).await
}

/// Of the watched accounts that any of `teams` has: the clusters that wait or could not be read, and the regions that are not fully listed.
pub async fn backlog(db: &mut Db, teams: Option<&[Uuid]>) -> Result<(i64, i64)> {
    sqlx::query_as(
        "SELECT (coalesce(sum(l.waiting), 0)
                 + coalesce(sum((SELECT count(*) FROM sightings s WHERE s.account_id = a.id AND s.region = w.region
                                   AND s.error IS NOT NULL AND s.retry_at > now())) FILTER (WHERE NOT l.of_ended), 0))::bigint,
                count(DISTINCT (a.id, w.region)) FILTER (WHERE l.listed_at IS NULL OR l.error IS NOT NULL)
         FROM accounts a CROSS JOIN LATERAL (SELECT DISTINCT unnest(a.regions || a.region)) AS w (region)
         LEFT JOIN listings l ON l.account_id = a.id AND l.region = w.region
         WHERE a.watch IS NOT NULL AND a.deleted_at IS NULL
           AND ($1::uuid[] IS NULL OR EXISTS (SELECT FROM account_teams WHERE account_id = a.id AND team_id = ANY($1)))",
    )
    .bind(teams)
    .fetch_one(db)
    .await
}
