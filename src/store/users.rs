//! Users. Their memberships are in `teams`.

use muster_core::model::{User, UserRequest, Window};
use uuid::Uuid;

use super::{Db, Result};

pub const NAME_INDEX: &str = "users_name_key";

/// The columns of a `Me`, except `read_only`, from `users u`.
macro_rules! me_columns {
    () => {
        "u.id, u.name, u.admin, u.reads_costs,
         (SELECT coalesce(jsonb_agg(jsonb_build_object('id', t.id, 'name', t.name, 'role', m.role) ORDER BY t.name), '[]')
          FROM memberships m JOIN teams t ON t.id = m.team_id WHERE m.user_id = u.id) AS teams"
    };
}
pub(super) use me_columns;

macro_rules! select_users {
    ($rest:literal) => {
        concat!("SELECT ", me_columns!(), ", email, service, disabled, created_at, password_hash FROM users u ", $rest)
    };
}

#[derive(sqlx::FromRow)]
pub struct UserRow {
    #[sqlx(flatten)]
    pub user: User,
    pub password_hash: Option<String>,
}

pub async fn insert(db: &mut Db, new: &UserRequest) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO users (name, email, admin, reads_costs, service) VALUES ($1, $2, $3, $4, $5) RETURNING id",
    )
    .bind(&new.name)
    .bind(&new.email)
    .bind(new.admin == Some(true))
    .bind(new.reads_costs == Some(true))
    .bind(new.service == Some(true))
    .fetch_one(db)
    .await
}

pub async fn update(db: &mut Db, user: &User) -> Result<()> {
    let statement = "UPDATE users SET email = $2, admin = $3, admin_by_groups = admin_by_groups AND $3, disabled = $4, reads_costs = $5 WHERE id = $1";
    sqlx::query(statement)
        .bind(user.id)
        .bind(&user.email)
        .bind(user.admin)
        .bind(user.disabled)
        .bind(user.reads_costs)
        .execute(db)
        .await
        .map(drop)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<User> {
    sqlx::query_as(select_users!("WHERE u.id = $1")).bind(id).fetch_one(db).await
}

pub async fn find(db: &mut Db, name_or_id: &str) -> Result<Option<UserRow>> {
    let query = sqlx::query_as(select_users!("WHERE u.name = $1 OR u.id = $2 ORDER BY u.name = $1"));
    query.bind(name_or_id).bind(Uuid::try_parse(name_or_id).ok()).fetch_optional(db).await
}

pub async fn oldest_admin(db: &mut Db) -> Result<Option<UserRow>> {
    sqlx::query_as(select_users!("WHERE admin AND NOT disabled AND NOT service ORDER BY created_at"))
        .fetch_optional(db)
        .await
}

/// By name.
pub async fn list(db: &mut Db, window: &Window<String>) -> Result<Vec<User>> {
    let query = sqlx::query_as(select_users!("WHERE u.name > coalesce($1, '') ORDER BY u.name LIMIT $2"));
    query.bind(&window.after).bind(window.rows()).fetch_all(db).await
}

/// The enabled users who have an email address.
pub async fn reachable(db: &mut Db) -> Result<Vec<User>> {
    sqlx::query_as(select_users!("WHERE email IS NOT NULL AND NOT disabled ORDER BY u.name")).fetch_all(db).await
}

/// Keeps others from changing any user until the commit, and returns the admins who can sign in.
pub async fn lock_admins(db: &mut Db) -> Result<Vec<Uuid>> {
    sqlx::query("SELECT pg_advisory_xact_lock('users'::regclass::oid::bigint)").execute(&mut *db).await?;
    admins(db).await
}

/// The admins who can sign in.
pub async fn admins(db: &mut Db) -> Result<Vec<Uuid>> {
    sqlx::query_scalar("SELECT id FROM users WHERE admin AND NOT disabled AND NOT service").fetch_all(db).await
}

pub async fn set_password(db: &mut Db, user: Uuid, hash: Option<&str>) -> Result<()> {
    sqlx::query("UPDATE users SET password_hash = $2 WHERE id = $1").bind(user).bind(hash).execute(db).await.map(drop)
}
