//! Creating, replacing and deleting templates.

use muster_core::{
    model::{Code, Issue, Issues, Membership, Problem, Role, Template, TemplateDefinition},
    schema::Tree,
};
use serde_json::json;
use uuid::Uuid;

use super::{Address, check, find, may_manage, shown, verdict};
use crate::{
    app::{
        Actor, App, Error, Result, Transaction,
        documents::{
            templates::{open, place},
            validation,
        },
    },
    store::{
        self, Db, audit, teams,
        templates::{self, TemplateRow},
    },
};

pub async fn create(app: &App, actor: &Actor, input: &Tree) -> Result<Template> {
    actor.may_write()?;
    let (team_id, team) = team_of_new_template(&mut *app.db().await?, actor, input.text_of("team")).await?.unzip();
    let definition = TemplateDefinition { team, ..checked(input.clone(), None).await? };

    let (mut tx, id) = (app.begin().await?, Uuid::now_v7());
    let warnings = admit(app, &mut tx, &definition, None).await?;
    match templates::insert(&mut tx, id, &definition.name, team_id).await {
        Err(error) if store::violates(&error, templates::NAME_INDEX) => {
            let message = format!("there is already a template called `{}`", definition.name);
            return Err(Error::of_field(Code::NameTaken, "name", message));
        }
        result => result?,
    }
    let row = append(&mut tx, actor, id, 1, &definition).await?;
    commit(tx, actor, "template.create", row, warnings).await
}

/// Makes a new version, unless nothing differs from the newest.
pub async fn replace(app: &App, actor: &Actor, address: &Address, input: &Tree) -> Result<Template> {
    let newest = to_replace(&mut *app.db().await?, actor, &address.or_team(input.text_of("team"))).await?;
    actor.may_write()?;
    may_manage(actor, &newest)?;
    actor.check_revision(&shown(app, &newest)?)?;
    let (stored, input) = (open(app, &newest)?, addressed(input, &newest)?);
    let definition = checked(input, Some(stored.clone())).await?;
    let definition = TemplateDefinition { team: newest.team.clone(), ..definition };

    let mut tx = app.begin().await?;
    let warnings = admit(app, &mut tx, &definition, Some(&stored)).await?;
    let row = match definition == stored {
        true => newest,
        false => append(&mut tx, actor, newest.id, newest.version + 1, &definition).await?,
    };
    commit(tx, actor, "template.replace", row, warnings).await
}

/// A template as it would be saved.
pub(in crate::app) struct Drafted {
    /// The newest version of the template with this name and team, if there is one.
    pub stored: Option<(TemplateRow, TemplateDefinition)>,
    pub definition: TemplateDefinition,
}

/// Reads and checks a template without saving it. The input's name and team say which template it would replace.
pub(in crate::app) async fn draft(app: &App, db: &mut Db, actor: &Actor, input: &Tree) -> Result<Drafted> {
    let (team_id, team) = team_of_new_template(db, &actor.for_planning(), input.text_of("team")).await?.unzip();
    let name = input.text_of("name").filter(|name| !name.contains('\0')).unwrap_or_default();
    let found = templates::find(db, name, Some(team_id.as_slice())).await?;
    let row = found.into_iter().find(|row| row.team == team && row.name == name);
    let stored = row.map(|row| open(app, &row).map(|definition| (row, definition))).transpose()?;
    let definition = checked(input.clone(), stored.as_ref().map(|(_, definition)| definition.clone())).await?;
    Ok(Drafted { stored, definition: TemplateDefinition { team, ..definition } })
}

impl Drafted {
    /// Saves it in a transaction that is never committed.
    pub async fn rehearse(&self, tx: &mut Transaction<'_>, actor: &Actor) -> Result<()> {
        let (id, version) = self.stored.as_ref().map_or((Uuid::now_v7(), 0), |(row, _)| (row.id, row.version));
        if self.stored.is_none() {
            let team = teams::id_of(tx, self.definition.team.as_deref().unwrap_or_default()).await?;
            templates::insert(tx, id, &self.definition.name, team).await?;
        }
        append(tx, actor, id, version + 1, &self.definition).await.map(drop)
    }

    /// Refuses what a save would refuse, and returns the warnings that a save would give.
    pub async fn admit(&self, app: &App, db: &mut Db) -> Result<Vec<Issue>> {
        admit(app, db, &self.definition, self.stored.as_ref().map(|(_, stored)| stored)).await
    }
}

/// Returns the warnings. A save that changes nothing passes, also if the policy has changed since the last save.
async fn admit(
    app: &App,
    db: &mut Db,
    definition: &TemplateDefinition,
    stored: Option<&TemplateDefinition>,
) -> Result<Vec<Issue>> {
    let Issues { errors, warnings } = verdict::on_saving(app, db, definition).await?;
    match &definition.team {
        Some(team) if !errors.is_empty() && stored != Some(definition) => {
            Err(Problem::of_fields(Code::PolicyViolation, errors).in_team(team).into())
        }
        _ => Ok([errors, warnings].concat()),
    }
}

/// Deletes the template and all its versions. Clusters that were launched from the template do not change.
pub async fn delete(app: &App, actor: &Actor, address: &Address) -> Result<()> {
    let mut tx = app.begin().await?;
    let row = find(&mut tx, actor, address).await?;
    actor.may_write()?;
    may_manage(actor, &row)?;
    actor.check_revision(&shown(app, &row)?)?;
    if !templates::delete(&mut tx, row.id).await? {
        return Err(Error::not_found("template", &address.name_or_id));
    }
    tx.commit_for(actor, entry("template.delete", &row), ()).await
}

/// The team of a new template. With no team named, an admin's template is for all teams.
async fn team_of_new_template(db: &mut Db, actor: &Actor, named: Option<&str>) -> Result<Option<(Uuid, String)>> {
    let fault = |message: String| validation::invalid(vec![Issue::new("team", message)]);
    if let Some(name) = named {
        let id = if name.contains('\0') { None } else { teams::id_of(db, name).await? };
        let id =
            id.filter(|id| actor.role_in(*id).is_some()).ok_or_else(|| fault(format!("there is no team `{name}`")))?;
        actor.may_maintain(id)?;
        return Ok(Some((id, name.into())));
    }
    let maintained: Vec<&Membership> = actor.me.teams.iter().filter(|team| team.role == Role::Maintainer).collect();
    match maintained.as_slice() {
        _ if actor.me.admin => Ok(None),
        [] => Err(Error::refused(Code::Forbidden, "Only maintainers and admins may save templates.")),
        [only] => Ok(Some((only.id, only.name.clone()))),
        _ => Err(fault("is required, since you maintain several teams; only an admin saves for all".into())),
    }
}

/// An admin who names no team means the template for all teams, not a team's template of the same name.
async fn to_replace(db: &mut Db, actor: &Actor, address: &Address) -> Result<TemplateRow> {
    if actor.me.admin
        && address.team.is_none()
        && let Some(for_all) = templates::find(db, &address.name_or_id, Some(&[])).await?.pop()
    {
        return Ok(for_all);
    }
    find(db, actor, address).await
}

/// Adds the template's name to the input. Refuses input that would rename the template or change its team.
fn addressed(input: &Tree, row: &TemplateRow) -> Result<Tree> {
    let kept = [("name", Some(row.name.as_str())), ("team", row.team.as_deref())];
    let moved = kept.into_iter().filter(|(field, kept)| input.text_of(field).is_some_and(|given| Some(given) != *kept));
    let errors: Vec<Issue> =
        moved.map(|(field, _)| Issue::new(field, "cannot change; save a copy as a new template instead")).collect();
    if errors.is_empty() { Ok(input.over(&json!({"name": row.name}))) } else { Err(validation::invalid(errors)) }
}

/// The check may try hundreds of documents, so it runs on a blocking thread and holds no connection.
async fn checked(input: Tree, stored: Option<TemplateDefinition>) -> Result<TemplateDefinition> {
    let checking = tokio::task::spawn_blocking(move || check::definition(input, stored.as_ref()));
    checking.await.map_err(anyhow::Error::from)?
}

async fn append(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    id: Uuid,
    version: i32,
    definition: &TemplateDefinition,
) -> Result<TemplateRow> {
    let sealed = tx.app().key.seal(&place(id, version), definition)?;
    let row = match templates::append(tx, id, version, &sealed, &actor.me.name).await? {
        true => templates::version(tx, id, version).await?,
        false => None,
    };
    row.ok_or_else(|| actor.lost_race::<Template>().into())
}

async fn commit(
    tx: Transaction<'_>,
    actor: &Actor,
    action: &'static str,
    row: TemplateRow,
    warnings: Vec<Issue>,
) -> Result<Template> {
    let template = Template { warnings, ..shown(tx.app(), &row)? };
    tx.commit_for(actor, entry(action, &row), template).await
}

fn entry<'a>(action: &'static str, row: &'a TemplateRow) -> audit::Entry<'a> {
    let detail = json!({"id": row.id, "version": row.version});
    audit::Entry { action, team: row.team.as_deref(), target: &row.name, detail }
}
