//! The accounts whose clusters still need new prices, and how far that work has come.

use uuid::Uuid;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct Repricing {
    pub account_id: Uuid,
    pub kind: String,
    pass: Uuid,
    /// The clusters up to this id have the new prices.
    pub done_up_to: Uuid,
}

/// Starts over for the accounts of these kinds, and for `account`.
pub async fn begin(db: &mut Db, kinds: &[&str], account: Option<Uuid>) -> Result<Vec<Repricing>> {
    sqlx::query_as(
        "INSERT INTO repricings (account_id) SELECT id FROM accounts WHERE kind = ANY($1) OR id = $2 ORDER BY id FOR KEY SHARE
         ON CONFLICT (account_id) DO UPDATE SET pass = DEFAULT, done_up_to = DEFAULT
         RETURNING *, (SELECT kind FROM accounts WHERE id = account_id)",
    )
    .bind(kinds)
    .bind(account)
    .fetch_all(db)
    .await
}

pub async fn all(db: &mut Db) -> Result<Vec<Repricing>> {
    sqlx::query_as("SELECT r.*, a.kind FROM repricings r JOIN accounts a ON a.id = r.account_id").fetch_all(db).await
}

/// The next clusters that are live, or that still cost something, by id.
pub async fn next_clusters(db: &mut Db, repricing: &Repricing, most: usize) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(
        "SELECT id FROM clusters WHERE account_id = $1 AND ended_at IS NULL AND id > $2
         UNION SELECT cluster_id FROM usage_spans WHERE account_id = $1 AND ended_at = 'infinity' AND cluster_id > $2
         ORDER BY 1 LIMIT $3",
    )
    .bind(repricing.account_id)
    .bind(repricing.done_up_to)
    .bind(most as i64)
    .persistent(false)
    .fetch_all(db)
    .await
}

/// Does nothing if the prices have changed again.
pub async fn advance(db: &mut Db, repricing: &Repricing, done_up_to: Uuid) -> Result<()> {
    let update =
        sqlx::query("UPDATE repricings SET done_up_to = $3 WHERE account_id = $1 AND pass = $2 AND done_up_to < $3");
    update.bind(repricing.account_id).bind(repricing.pass).bind(done_up_to).execute(db).await.map(drop)
}

/// Does nothing if the prices have changed again.
pub async fn finish(db: &mut Db, repricing: &Repricing) -> Result<()> {
    let delete = sqlx::query("DELETE FROM repricings WHERE account_id = $1 AND pass = $2");
    delete.bind(repricing.account_id).bind(repricing.pass).execute(db).await.map(drop)
}
