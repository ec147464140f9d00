//! Logins of the command line that wait for their user.

use std::time::Duration;

use muster_core::model::LoginState;
use uuid::Uuid;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct LoginRow {
    pub user_code: String,
    pub name: String,
    /// Where the request came from.
    pub address: String,
    pub state: LoginState,
    pub user_id: Option<Uuid>,
}

/// Also drops the logins that have expired.
pub async fn insert(db: &mut Db, digest: &[u8], login: &LoginRow, life: Duration) -> Result<()> {
    sqlx::query(
        "WITH expired AS (DELETE FROM logins WHERE expires_at < now())
         INSERT INTO logins (digest, user_code, name, address, expires_at)
         VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5))",
    )
    .bind(digest)
    .bind(&login.user_code)
    .bind(&login.name)
    .bind(&login.address)
    .bind(life.as_secs_f64())
    .execute(db)
    .await
    .map(drop)
}

/// Locks the login until the commit.
pub async fn pending(db: &mut Db, user_code: &str) -> Result<Option<LoginRow>> {
    let query = "SELECT * FROM logins WHERE user_code = $1 AND state = 'pending' AND expires_at > now() FOR UPDATE";
    sqlx::query_as(query).bind(user_code).fetch_optional(db).await
}

pub async fn decide(db: &mut Db, user_code: &str, state: LoginState, user: Uuid) -> Result<()> {
    let update = sqlx::query("UPDATE logins SET state = $2, user_id = $3 WHERE user_code = $1");
    update.bind(user_code).bind(state).bind(user).execute(db).await.map(drop)
}

/// A login that has been decided is deleted, so only one of two racing callers gets it.
pub async fn take(db: &mut Db, digest: &[u8]) -> Result<Option<LoginRow>> {
    sqlx::query_as(
        "WITH decided AS (DELETE FROM logins WHERE digest = $1 AND state <> 'pending' AND expires_at > now() RETURNING *)
         SELECT * FROM decided UNION ALL SELECT * FROM logins WHERE digest = $1 AND state = 'pending' AND expires_at > now()",
    )
    .bind(digest)
    .fetch_optional(db)
    .await
}
