//! Teams and their members.

use muster_core::model::{Member, Role, Team, Window};
use uuid::Uuid;

use super::{Db, Result};

pub const NAME_INDEX: &str = "teams_name_key";

macro_rules! select_teams {
    ($rest:literal) => {
        concat!(
            "SELECT t.*, (SELECT count(*) FROM memberships WHERE team_id = t.id) AS members,
                    (SELECT md5(coalesce(string_agg(user_id || role, ',' ORDER BY user_id), ''))
                     FROM memberships WHERE team_id = t.id) AS members_digest,
                    ARRAY(SELECT a.name FROM account_teams g JOIN accounts a ON a.id = g.account_id
                          WHERE g.team_id = t.id AND a.deleted_at IS NULL ORDER BY a.name) AS accounts
             FROM teams t ",
            $rest
        )
    };
}

pub async fn insert(db: &mut Db, name: &str) -> Result<Team> {
    let statement = "INSERT INTO teams (name) VALUES ($1) RETURNING *, 0::bigint AS members, '{}'::text[] AS accounts,
                     md5('') AS members_digest";
    sqlx::query_as(statement).bind(name).fetch_one(db).await
}

pub async fn id_of(db: &mut Db, name: &str) -> Result<Option<Uuid>> {
    sqlx::query_scalar("SELECT id FROM teams WHERE name = $1").bind(name).fetch_optional(db).await
}

pub async fn find(db: &mut Db, name_or_id: &str) -> Result<Option<Team>> {
    let query = sqlx::query_as(select_teams!("WHERE t.name = $1 OR t.id = $2 ORDER BY t.name = $1"));
    query.bind(name_or_id).bind(Uuid::try_parse(name_or_id).ok()).fetch_optional(db).await
}

/// By name.
pub async fn list(db: &mut Db, teams: Option<&[Uuid]>, window: &Window<String>) -> Result<Vec<Team>> {
    sqlx::query_as(select_teams!(
        "WHERE ($1::uuid[] IS NULL OR t.id = ANY($1)) AND t.name > coalesce($2, '') ORDER BY t.name LIMIT $3"
    ))
    .bind(teams)
    .bind(&window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}

/// Ids and names, by name. Much cheaper than [`list`].
pub async fn names(db: &mut Db, teams: Option<&[Uuid]>) -> Result<Vec<(Uuid, String)>> {
    let query = sqlx::query_as("SELECT id, name FROM teams WHERE $1::uuid[] IS NULL OR id = ANY($1) ORDER BY name");
    query.bind(teams).fetch_all(db).await
}

/// By name.
pub async fn members(db: &mut Db, team: Uuid, window: &Window<String>) -> Result<Vec<Member>> {
    sqlx::query_as(
        "SELECT u.name AS user, m.role, u.service, u.disabled, m.by_groups FROM memberships m JOIN users u ON u.id = m.user_id
         WHERE m.team_id = $1 AND u.name > coalesce($2, '') ORDER BY u.name LIMIT $3",
    )
    .bind(team)
    .bind(&window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}

pub async fn set_role(db: &mut Db, team: Uuid, user: Uuid, role: Role) -> Result<()> {
    sqlx::query(
        "INSERT INTO memberships (team_id, user_id, role) VALUES ($1, $2, $3)
         ON CONFLICT (user_id, team_id) DO UPDATE SET role = $3",
    )
    .bind(team)
    .bind(user)
    .bind(role)
    .execute(db)
    .await
    .map(drop)
}

pub async fn role_of(db: &mut Db, team: Uuid, user: Uuid) -> Result<Option<Role>> {
    let query = sqlx::query_scalar("SELECT role FROM memberships WHERE team_id = $1 AND user_id = $2");
    query.bind(team).bind(user).fetch_optional(db).await
}

/// Whether the user was in the team.
pub async fn remove_member(db: &mut Db, team: Uuid, user: Uuid) -> Result<bool> {
    let delete = sqlx::query("DELETE FROM memberships WHERE team_id = $1 AND user_id = $2").bind(team).bind(user);
    Ok(delete.execute(db).await?.rows_affected() == 1)
}
