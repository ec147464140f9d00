//! Finds what a request names. What the actor may not see is not found.

use muster_core::model::{Account, Code, Issue, PauseReason, Team, UNREADABLE};

use crate::{
    app::{Actor, App, Error, LockedCluster, Result},
    store::{
        Db,
        accounts::{self, AccountRow},
        clusters::{self, ClusterRow},
        installation, teams,
    },
};

pub const NEEDS_TEAM: &str = "is required, since you are not in exactly one team";

/// How a request names a cluster.
#[derive(Debug, Clone)]
pub struct Target {
    pub name_or_id: String,
    /// Picks the team when two of the caller's teams use the name.
    pub team: Option<String>,
    /// The revisions that the caller has seen. A change is refused if the cluster is at any other revision.
    pub if_revision: Option<Vec<i32>>,
}

impl Target {
    pub fn new(name_or_id: impl ToString) -> Self {
        Self { name_or_id: name_or_id.to_string(), team: None, if_revision: None }
    }

    /// The cluster to which a list is narrowed, if any.
    pub fn of_filter(cluster: Option<&str>, team: Option<&str>) -> Result<Option<Self>> {
        if cluster.is_none() && team.is_some() {
            return Err(Issue::new("team", "only settles the name in `cluster`, which is not given").into());
        }
        Ok(cluster.map(|name| Self { team: team.map(Into::into), ..Self::new(name) }))
    }

    pub(in crate::app) fn check_revision(&self, revision: Option<i32>) -> Result<()> {
        match (&self.if_revision, revision) {
            (Some(seen), Some(revision)) if !seen.contains(&revision) => Err(Error::refused(
                Code::StaleRevision,
                format!("The cluster is at revision {revision} now. Plan again."),
            )),
            (Some(_), None) => Err(Error::refused(Code::StaleRevision, "No cluster of this name is live. Plan again.")),
            _ => Ok(()),
        }
    }
}

pub async fn find_cluster(db: &mut Db, actor: &Actor, target: &Target) -> Result<ClusterRow> {
    let teams = actor.visible_teams();
    let mut found = match clusters::find(db, &target.name_or_id, target.team.as_deref(), teams.as_deref()).await {
        Err(error @ sqlx::Error::ColumnDecode { .. }) => {
            tracing::error!(%error, cluster = target.name_or_id, "cannot read a cluster's record");
            return Err(Error::refused(Code::Internal, format!("`{}`: {UNREADABLE}", target.name_or_id)));
        }
        found => found?.into_iter(),
    };
    match (found.next(), found.next()) {
        (None, _) => Err(Error::not_found("cluster", &target.name_or_id)),
        (Some(first), Some(second)) if !second.state.has_ended() => {
            let message = format!("is required: teams `{}` and `{}` both use this name", first.team, second.team);
            Err(Issue::new("team", message).into())
        }
        (Some(first), _) => Ok(first),
    }
}

pub async fn lock_cluster<'a>(app: &'a App, actor: &Actor, target: &Target) -> Result<(LockedCluster<'a>, ClusterRow)> {
    let mut tx = app.begin().await?;
    let id = find_cluster(&mut tx, actor, target).await?.id;
    let mut tx = tx.lock_cluster(id).await?;
    let cluster = clusters::get(&mut tx, id).await?;
    actor.may_change(&cluster)?;
    target.check_revision(Some(cluster.revision))?;
    Ok((tx, cluster))
}

/// The teams that a list covers: the named team, or else those that the actor sees. `None` is all teams.
pub async fn teams_to_list(db: &mut Db, actor: &Actor, named: Option<&str>) -> Result<Option<Vec<uuid::Uuid>>> {
    Ok(match named {
        Some(team) => Some(vec![find_team(db, actor, team).await?.id]),
        None => actor.visible_teams(),
    })
}

/// Answers "not found" for a team that the actor cannot see.
pub async fn find_team(db: &mut Db, actor: &Actor, name_or_id: &str) -> Result<Team> {
    let team = teams::find(db, name_or_id).await?;
    team.filter(|team| actor.role_in(team.id).is_some()).ok_or_else(|| Error::not_found("team", name_or_id))
}

/// The team that a request names, or else the only team in which the actor may create things.
pub async fn team_to_work_in(db: &mut Db, actor: &Actor, named: Option<&str>) -> Result<Team> {
    let name = named.or(actor.only_team().map(|team| &*team.name));
    let name = name.ok_or_else(|| Issue::new("team", NEEDS_TEAM))?;
    let team = find_team(db, actor, name).await?;
    actor.may_plan_in(team.id).map(|()| team)
}

pub async fn visible_accounts(app: &App, actor: &Actor) -> Result<Vec<Account>> {
    let mut all = accounts::all(&mut *app.db().await?).await?;
    all.retain(|account| actor.is_in_any(&account.teams));
    Ok(all)
}

pub async fn view_account(app: &App, actor: &Actor, name_or_id: &str) -> Result<Account> {
    Ok(find_account(app, actor, name_or_id).await?.account)
}

pub async fn find_account(app: &App, actor: &Actor, name_or_id: &str) -> Result<AccountRow> {
    let row = accounts::find(&mut *app.db().await?, name_or_id).await?;
    row.filter(|row| actor.is_in_any(&row.account.teams)).ok_or_else(|| Error::not_found("account", name_or_id))
}

pub async fn pause_reason(app: &App) -> Result<Option<PauseReason>> {
    Ok(installation::get(&mut *app.db().await?).await?.pause_reason)
}
