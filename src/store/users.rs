//! Users, teams and who is in which.

use uuid::Uuid;

use super::{Db, Result};
use crate::model::Me;

/// The columns of a `Me` but for `read_only`, from `users u`.
macro_rules! me_columns {
    () => {
        "u.id, u.name, u.admin,
         (SELECT coalesce(jsonb_agg(jsonb_build_object('id', t.id, 'name', t.name, 'role', m.role) ORDER BY t.name), '[]')
          FROM memberships m JOIN teams t ON t.id = m.team_id WHERE m.user_id = u.id) AS teams"
    };
}
pub(super) use me_columns;

#[derive(sqlx::FromRow)]
pub struct User {
    #[sqlx(flatten)]
    pub me: Me,
    pub password_hash: Option<String>,
}

pub async fn named(db: &mut Db, name: &str) -> Result<Option<User>> {
    sqlx::query_as(concat!(
        "SELECT ",
        me_columns!(),
        ", false AS read_only, password_hash FROM users u WHERE name = $1"
    ))
    .bind(name)
    .fetch_optional(db)
    .await
}

pub async fn set_password(db: &mut Db, user: Uuid, hash: &str) -> Result<()> {
    sqlx::query("UPDATE users SET password_hash = $2 WHERE id = $1").bind(user).bind(hash).execute(db).await.map(drop)
}

pub async fn team_id(db: &mut Db, name: &str) -> Result<Option<Uuid>> {
    sqlx::query_scalar("SELECT id FROM teams WHERE name = $1").bind(name).fetch_optional(db).await
}
