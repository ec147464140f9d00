//! `object: team`, with its members, its policy and its secrets.

use std::collections::BTreeMap;

use muster_core::{
    model::{Issue, Member, Paging, Policy, REDACTED, Role, Secret, Team, TeamFile, TeamRequest, path},
    schema::{Tree, diff, read_as, shape_of},
};
use serde_json::{Value, json};

use super::{Comparison, NOTHING_TO_KEEP, change, changes_below, secret_change};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::idempotency::Revisioned,
        documents,
        identity::teams,
        policies, previews,
        secrets::{self, IfTaken},
    },
    store::{self, Db, users},
};

/// The parts that differ.
#[derive(Default)]
pub struct Edit {
    name: String,
    is_new: bool,
    /// With the revision of the policy that it replaces.
    policy: Option<(Policy, String)>,
    /// `None` removes the member.
    roles: Vec<(String, Option<Role>)>,
    secrets: Vec<(String, Secret)>,
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    let file = read_file(body)?;
    let team = store::teams::find(db, &file.name).await?.filter(|team| actor.role_in(team.id).is_some());
    team.as_ref().map_or_else(|| actor.may_administer(), |team| actor.may_maintain(team.id))?;
    let (policy, members) = match &team {
        Some(team) => (store::policies::of(db, team.id).await?, members_of(db, team).await?),
        None => Default::default(),
    };
    let revision = team.as_ref().map(|team| team.revision() + &policy.revision());
    let mut draft = Draft {
        comparison: Comparison { name: file.name.clone(), revision, ..Comparison::default() },
        edit: Edit { name: file.name, is_new: team.is_none(), ..Edit::default() },
        errors: Vec::new(),
    };
    if let Some(wanted) = &file.members {
        draft.members(db, &members, wanted).await?;
    }
    if let Some(wanted) = file.policy {
        let differences = diff(shape_of::<Policy>(), &json!(policy), &json!(wanted));
        if !differences.is_empty() {
            actor.may_administer()?;
            if let Some(team) = &team {
                draft.comparison.refusals = previews::under_policy(app, db, team, &wanted).await?;
            }
            draft.comparison.changes.extend(changes_below("policy.", differences));
            draft.edit.policy = Some((wanted, policy.revision()));
        }
    }
    draft.secrets(app, db, team.as_ref(), file.secrets).await?;
    if draft.errors.is_empty() {
        Ok((draft.comparison, super::Edit::Team(draft.edit)))
    } else {
        Err(draft.errors.into())
    }
}

/// Reports the errors of the policy together with the others.
fn read_file(body: &Tree) -> Result<TeamFile> {
    let mut rest = body.clone();
    let written = rest.remove("policy").filter(|policy| *policy != Tree::Null);
    let policy = match written.map(|policy| policies::read_policy(&policy)).transpose() {
        Err(Error::Refused(problem)) => Err(problem.errors.into_iter().map(|it| it.below("policy")).collect()),
        policy => Ok(policy?),
    };
    match (read_as::<TeamFile>(&rest), policy) {
        (Ok(file), Ok(policy)) => Ok(TeamFile { policy, ..file }),
        (file, policy) => {
            Err([file.err(), policy.err()].into_iter().flatten().flatten().collect::<Vec<Issue>>().into())
        }
    }
}

async fn members_of(db: &mut Db, team: &Team) -> Result<Vec<Member>> {
    Ok(store::teams::members(db, team.id, &Paging::all().window()?).await?)
}

struct Draft {
    comparison: Comparison,
    edit: Edit,
    errors: Vec<Issue>,
}

impl Draft {
    async fn members(&mut self, db: &mut Db, present: &[Member], wanted: &BTreeMap<String, Role>) -> Result<()> {
        let role_of = |name: &str| present.iter().find(|member| member.user == name).map(|member| member.role);
        for (name, role) in wanted.iter().filter(|(name, role)| role_of(name) != Some(**role)) {
            if users::find(db, name).await?.is_none_or(|row| row.user.name != *name) {
                let message = "there is no such user; add one with `muster user create`, or a file with `object: user`";
                self.errors.push(Issue::new(path::field("members", name), message));
            }
            self.edit.roles.push((name.clone(), Some(*role)));
        }
        let leavers = present.iter().filter(|member| !member.by_groups && !wanted.contains_key(&member.user));
        self.edit.roles.extend(leavers.map(|member| (member.user.clone(), None)));
        let changes = self
            .edit
            .roles
            .iter()
            .map(|(name, role)| change(path::field("members", name), json!(role_of(name)), json!(role)));
        self.comparison.changes.extend(changes);
        Ok(())
    }

    async fn secrets(
        &mut self,
        app: &App,
        db: &mut Db,
        team: Option<&Team>,
        wanted: BTreeMap<String, Secret>,
    ) -> Result<()> {
        for (name, value) in wanted {
            let at = path::field("secrets", &name);
            let stored = match team {
                Some(team) => store::secrets::current(db, team.id, &[&name]).await?.pop(),
                None => None,
            };
            let fault = match (value.expose(), &stored) {
                (REDACTED, Some(_)) => continue,
                (REDACTED, None) => Some(NOTHING_TO_KEEP.into()),
                _ => secrets::name_fault(&name).or(secrets::value_fault(&value)),
            };
            self.errors.extend(fault.map(|fault| Issue::new(&at, fault)));
            if stored.as_ref().is_some_and(|row| documents::secrets::open(app, row).is_ok_and(|it| it == value)) {
                continue;
            }
            if let Some(team) = team
                && let Some(users) = secrets::load(app, db, team, Some(&name)).await?.pop().and_then(|it| it.users())
            {
                let message =
                    format!("is used by {users}. A cluster keeps the old value until its document is applied");
                self.comparison.warnings.push(Issue::new(&at, message));
            }
            self.comparison.changes.push(secret_change(at, stored.is_some()));
            self.edit.secrets.push((name, value));
        }
        Ok(())
    }
}

impl Edit {
    /// Members are left out: the plans of later files depend only on the roles that the actor has now.
    pub async fn rehearse(&self, app: &App, db: &mut Db, actor: &Actor) -> Result<()> {
        let team = match store::teams::id_of(db, &self.name).await? {
            Some(id) => id,
            None => store::teams::insert(db, &self.name).await?.id,
        };
        if let Some((policy, _)) = &self.policy {
            store::policies::set(db, team, policy).await?;
        }
        for (name, value) in &self.secrets {
            secrets::write(app, db, actor, (team, name), value).await?;
        }
        Ok(())
    }

    /// The policy comes first, so that no new member is ever without it.
    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        let team = &self.name;
        if self.is_new {
            teams::create(app, actor, &TeamRequest { name: team.clone() }).await?;
        }
        if let Some((policy, revision)) = self.policy {
            let actor = Actor { if_match: Some(vec![revision]), ..actor.clone() };
            policies::set(app, &actor, team, &Tree::from(&json!(policy))).await?;
        }
        for (name, value) in &self.secrets {
            secrets::set(app, actor, (team, name), value, IfTaken::Overwrite).await?;
        }
        for (user, role) in &self.roles {
            match role {
                Some(role) => teams::set_member(app, actor, team, user, *role).await.map(drop)?,
                None => teams::remove_member(app, actor, team, user).await?,
            }
        }
        Ok(())
    }
}

pub async fn export(db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let mut files = Vec::new();
    for team in store::teams::list(db, actor.maintained_teams().as_deref(), &Paging::all().window()?).await? {
        let members = members_of(db, &team).await?.into_iter().filter(|member| !member.by_groups);
        let secrets = store::secrets::list(db, team.id, None).await?.into_iter();
        let mut file = json!(TeamFile {
            members: Some(members.map(|member| (member.user, member.role)).collect()),
            policy: Some(store::policies::of(db, team.id).await?),
            secrets: secrets.map(|row| (row.name, Secret::new(REDACTED))).collect(),
            name: team.name,
        });
        if file["policy"]["rules"] == json!([]) {
            file["policy"]["rules"] = Value::Null;
        }
        files.push(file);
    }
    Ok(files)
}
