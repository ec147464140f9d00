//! Teams and their members.

use muster_core::model::{Code, Member, Page, Paging, Role, Team, TeamRequest, User};
use serde_json::{Value, json};

use crate::{
    app::{Actor, App, Error, Result, Transaction, context::lookup::find_team},
    store::{self, Db, audit, identities, policies, teams, users},
};

pub async fn list(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<Team>> {
    let window = paging.window()?;
    let rows = teams::list(&mut *app.db().await?, actor.visible_teams().as_deref(), &window).await?;
    Ok(window.page(rows, |team| team.name.clone()))
}

pub async fn names(app: &App, actor: &Actor) -> Result<Vec<String>> {
    let teams = teams::names(&mut *app.db().await?, actor.visible_teams().as_deref()).await?;
    Ok(teams.into_iter().map(|(_, name)| name).collect())
}

/// The names of the teams in which the actor may create clusters. An admin's own teams come first.
pub async fn open_to(app: &App, actor: &Actor) -> Result<Vec<String>> {
    let mut teams = teams::names(&mut *app.db().await?, actor.visible_teams().as_deref()).await?;
    teams.retain(|(id, _)| actor.may_plan_in(*id).is_ok());
    teams.sort_by_key(|(id, _)| actor.me.teams.iter().all(|own| own.id != *id));
    Ok(teams.into_iter().map(|(_, name)| name).collect())
}

pub async fn view(app: &App, actor: &Actor, name_or_id: &str) -> Result<Team> {
    find_team(&mut *app.db().await?, actor, name_or_id).await
}

pub async fn create(app: &App, actor: &Actor, request: &TeamRequest) -> Result<Team> {
    actor.may_administer()?;
    let mut tx = app.begin().await?;
    let team = match teams::insert(&mut tx, &request.name).await {
        Err(error) if store::violates(&error, teams::NAME_INDEX) => {
            return Err(Error::of_field(
                Code::NameTaken,
                "name",
                format!("a team is already called `{}`", request.name),
            ));
        }
        result => result?,
    };
    tx.commit_for(actor, entry("team.create", &team, &team.name, json!({})), team.clone()).await
}

pub async fn members(app: &App, actor: &Actor, team: &str, paging: &Paging) -> Result<Page<Member>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let team = find_team(&mut db, actor, team).await?;
    Ok(window.page(teams::members(&mut db, team.id, &window).await?, |member| member.user.clone()))
}

/// Adds the user, or changes their role. Returns the team as it is then.
pub async fn set_member(app: &App, actor: &Actor, team: &str, user: &str, role: Role) -> Result<(Team, Member)> {
    let mut tx = app.begin().await?;
    let (team, user) = to_manage(&mut tx, actor, team, user).await?;
    give_role(tx, actor, team, user, role).await
}

/// Refuses a user who is already in the team, so that their role is not changed by accident.
pub async fn add_member(app: &App, actor: &Actor, team: &str, user: &str, role: Role) -> Result<(Team, Member)> {
    let mut tx = app.begin().await?;
    let (team, user) = to_manage(&mut tx, actor, team, user).await?;
    if let Some(role) = teams::role_of(&mut tx, team.id, user.id).await? {
        let detail = format!("`{}` is already in the team, as a {role}. Change the role in their row.", user.name);
        return Err(Error::refused(Code::Conflict, detail));
    }
    give_role(tx, actor, team, user, role).await
}

async fn give_role(
    mut tx: Transaction<'_>,
    actor: &Actor,
    team: Team,
    user: User,
    role: Role,
) -> Result<(Team, Member)> {
    teams::set_role(&mut tx, team.id, user.id, role).await?;
    // A role that is set by hand no longer follows sign-on groups. Users cannot do this to their own role.
    if user.id != actor.me.id {
        identities::detach_role_from_groups(&mut tx, team.id, user.id).await?;
    }
    let team = find_team(&mut tx, actor, &team.id.to_string()).await?;
    let roles = identities::lock_roles(&mut tx, user.id).await?;
    let by_groups = roles.iter().any(|held| held.team == team.name && held.by_groups);
    let member = Member { user: user.name.clone(), role, service: user.service, disabled: user.disabled, by_groups };
    let member = tx.commit_for(actor, entry("member.set", &team, &user.name, json!({"role": role})), member).await?;
    Ok((team, member))
}

/// The user still owns their clusters until a maintainer hands those over, but cannot see or change them.
pub async fn remove_member(app: &App, actor: &Actor, team: &str, user: &str) -> Result<()> {
    let mut tx = app.begin().await?;
    let (team, user) = to_manage(&mut tx, actor, team, user).await?;
    if !teams::remove_member(&mut tx, team.id, user.id).await? {
        return Err(Error::not_found("member", user.name));
    }
    tx.commit_for(actor, entry("member.remove", &team, &user.name, json!({})), ()).await
}

/// Locks the team.
async fn to_manage(db: &mut Db, actor: &Actor, team: &str, user: &str) -> Result<(Team, User)> {
    let team = find_team(db, actor, team).await?;
    actor.may_maintain(team.id)?;
    policies::lock(db, team.id).await?;
    let team = find_team(db, actor, &team.id.to_string()).await?;
    actor.check_revision(&team)?;
    Ok((team, users::find(db, user).await?.ok_or_else(|| Error::not_found("user", user))?.user))
}

fn entry<'a>(action: &'static str, team: &'a Team, target: &'a str, detail: Value) -> audit::Entry<'a> {
    audit::Entry { action, team: Some(&team.name), target, detail }
}
