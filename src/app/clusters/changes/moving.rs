//! Moves a cluster to another team. Its costs so far stay with the old team.

use muster_core::model::{Code, Document, EventType, Issue, JobType, Placement, Role, User};
use uuid::Uuid;

use crate::{
    app::{
        Actor, Error, LockedCluster, Result,
        clusters::revisions::{self, Cause},
        context::{lookup::find_team, preconditions::refuse_if_over},
        costs,
        documents::history::History,
        plans,
        policies::admission::AdmissionRequest,
    },
    store::{
        self, Db, accounts,
        clusters::{self, ClusterRow},
        expiries, jobs, resources, users,
    },
};

pub async fn to_team(
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    cluster: &ClusterRow,
    team: &str,
    owner: Option<&str>,
) -> Result<()> {
    refuse_if_over(cluster)?;
    actor.may_maintain(cluster.team_id)?;
    let team = match find_team(tx, actor, team).await {
        Err(Error::Refused(_)) => return Err(Issue::new("team", format!("there is no team `{team}`")).into()),
        found => found?,
    };
    actor.may_maintain(team.id)?;
    if !actor.may_use(&accounts::get(tx, cluster.account_id).await?.account, &team.name) {
        let message =
            format!("`{}` may not use the account `{}`; an admin has to grant it first", team.name, cluster.account);
        return Err(Issue::new("team", message).into());
    }
    // Each job was admitted under the old team's policy, and an approval belongs to the old team's maintainers.
    if jobs::has_unfinished_change(tx, cluster.id).await? {
        return Err(Error::refused(
            Code::Conflict,
            "A change is under way or awaits approval. Move the cluster after that.",
        ));
    }
    let in_use = store::secrets::names_in_use(tx, cluster.id).await?.join("`, `");
    if !in_use.is_empty() {
        let detail = format!(
            "The cluster refers to secrets of `{}`: `{in_use}`. Apply a document without them first.",
            cluster.team
        );
        return Err(Error::refused(Code::Conflict, detail));
    }
    let (owner_id, owner) = match (owner_in(tx, (team.id, &team.name), owner.unwrap_or(&cluster.owner)).await, owner) {
        (Ok(user), _) => (Some(user.id), user.name),
        (Err(Error::Refused(_)), None) if cluster.found_by_watch => (None, String::new()),
        (Err(Error::Refused(_)), None) => (Some(actor.me.id), actor.me.name.clone()),
        (Err(error), _) => return Err(error),
    };
    let moved = ClusterRow { team_id: team.id, team: team.name.clone(), owner_id, owner, ..cluster.clone() };
    let document = if cluster.found_by_watch { None } else { Some(admit(tx, actor, &moved).await?) };
    match clusters::place(tx, cluster.id, Placement { team_id: team.id, owner_id }).await {
        Err(error) if store::violates(&error, clusters::NAME_INDEX) => return Err(plans::name_taken(&cluster.name)),
        result => result?,
    }
    if let Some(document) = document {
        revisions::write(tx, actor, &document, &cluster.groups, Cause::Update).await?;
        resources::carry_applied(tx, cluster.id, cluster.revision).await?;
        expiries::drop_policy_limit(tx, cluster.id).await?;
    }
    tx.emit(None, EventType::ClusterHandedOver, format!("Moved from the team {} to {}.", cluster.team, team.name));
    costs::meter(tx).await
}

/// For the new team, the move is an adoption. Returns the document with that team.
async fn admit(tx: &mut LockedCluster<'_>, actor: &Actor, moved: &ClusterRow) -> Result<Document> {
    let history = History::of(tx.app(), tx, moved).await?;
    if !moved.observe_only {
        let adoption =
            AdmissionRequest { live: None, ..AdmissionRequest::of(tx.app(), moved, &history, JobType::Adopt) };
        adoption.admit_in_place_of(tx, actor, Some(moved)).await?;
    }
    Ok(Document { team: Some(moved.team.clone()), ..history.newest().clone() })
}

/// The user of this name, who must be able to own a cluster of the team.
pub async fn owner_in(db: &mut Db, (team_id, team): (Uuid, &str), name: &str) -> Result<User> {
    let can_own = |user: &User| user.teams.iter().any(|it| it.id == team_id && it.role >= Role::Member);
    match users::find(db, name).await?.map(|row| row.user).filter(can_own) {
        Some(user) if !user.disabled => Ok(user),
        Some(_) => Err(Issue::new("owner", format!("`{name}` is disabled")).into()),
        None => Err(Issue::new("owner", format!("`{name}` is not a member or maintainer of `{team}`")).into()),
    }
}
