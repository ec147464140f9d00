//! Browser cookies and one-time links, by their digests.

use std::time::Duration;

use muster_core::{
    model::{Me, PauseReason},
    word_enum,
};
use uuid::Uuid;

use super::{Db, Result, users::me_columns};

word_enum! {
    pub enum Purpose { Link, LinkCookie, PasswordCookie, SignOnCookie }
}

#[derive(sqlx::FromRow)]
pub struct SignIn {
    #[sqlx(flatten)]
    pub me: Me,
    pub purpose: Purpose,
    pub has_password: bool,
    /// Why the installation is paused, which every page shows.
    pub pause_reason: Option<PauseReason>,
}

pub async fn insert(db: &mut Db, digest: &[u8], user: Uuid, purpose: Purpose, life: Duration) -> Result<()> {
    sqlx::query("INSERT INTO sign_ins VALUES ($1, $2, $3, now() + make_interval(secs => $4))")
        .bind(digest)
        .bind(user)
        .bind(purpose)
        .bind(life.as_secs_f64())
        .execute(db)
        .await
        .map(drop)
}

pub async fn find(db: &mut Db, digest: &[u8]) -> Result<Option<SignIn>> {
    sqlx::query_as(concat!(
        "SELECT ",
        me_columns!(),
        ", false AS read_only, s.purpose, u.password_hash IS NOT NULL AS has_password,
           (SELECT pause_reason FROM installation)
         FROM sign_ins s JOIN users u ON u.id = s.user_id WHERE s.digest = $1 AND s.expires_at > now()
           AND NOT u.disabled"
    ))
    .bind(digest)
    .fetch_optional(db)
    .await
}

/// Returns whether the row existed. Of two racing callers, only one gets true.
pub async fn delete(db: &mut Db, digest: &[u8]) -> Result<bool> {
    let deleted = sqlx::query("DELETE FROM sign_ins WHERE digest = $1").bind(digest).execute(db).await?;
    Ok(deleted.rows_affected() == 1)
}

pub async fn delete_all_of(db: &mut Db, user: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM sign_ins WHERE user_id = $1").bind(user).execute(db).await.map(drop)
}

pub async fn delete_links_of(db: &mut Db, user: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM sign_ins WHERE user_id = $1 AND purpose = 'link'").bind(user).execute(db).await.map(drop)
}

pub async fn prune(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM sign_ins WHERE expires_at < now()").execute(db).await.map(drop)
}
