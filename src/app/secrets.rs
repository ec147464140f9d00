//! A team's secrets. Its maintainers set them, and nobody reads a value back.

use std::sync::LazyLock;

use muster_core::{
    model::{Code, Issue, Page, Paging, REDACTED, SECRET_NAME_PATTERN, Secret, Team, TeamSecret},
    schema::references,
};
use regex::Regex;
use serde_json::json;
use uuid::Uuid;

use super::{
    Actor, App, Error, Result, Transaction,
    context::{kinds, lookup::find_team},
    documents,
};
use crate::store::{Db, audit, pipelines, secrets, templates};

const MAX_VALUE_BYTES: usize = 16 << 10;

/// What to do when the team has a secret of that name.
#[derive(Clone, Copy, PartialEq)]
pub enum IfTaken {
    Overwrite,
    Refuse,
}

pub async fn list(app: &App, actor: &Actor, team: &str, paging: &Paging) -> Result<Page<TeamSecret>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let team = maintained(&mut db, actor, team).await?;
    Ok(window.page_of_all(load(app, &mut db, &team, None).await?, |secret| secret.name.clone()))
}

pub async fn view(app: &App, actor: &Actor, team: &str, name: &str) -> Result<TeamSecret> {
    let mut db = app.db().await?;
    let team = maintained(&mut db, actor, team).await?;
    find(app, &mut db, &team, name).await
}

/// Changes no cluster. Those that use the secret keep the old value until their next apply.
pub async fn set(
    app: &App,
    actor: &Actor,
    (team, name): (&str, &str),
    value: &Secret,
    if_taken: IfTaken,
) -> Result<TeamSecret> {
    let (mut tx, team) = lock(app, actor, team).await?;
    let faults = [("name", name_fault(name)), ("value", value_fault(value))];
    let faults: Vec<_> = faults.into_iter().filter_map(|(field, fault)| Some(Issue::new(field, fault?))).collect();
    if !faults.is_empty() {
        return Err(faults.into());
    }
    match load(app, &mut tx, &team, Some(name)).await?.pop() {
        Some(_) if if_taken == IfTaken::Refuse => {
            let message = format!("the team already has a secret `{name}`; change its value in its row");
            return Err(Error::of_field(Code::NameTaken, "name", message));
        }
        Some(old) => actor.check_revision(&old)?,
        None if actor.if_match.is_some() => return Err(actor.lost_race::<TeamSecret>().into()),
        None => {}
    }
    write(app, &mut tx, actor, (team.id, name), value).await?;
    let secret = find(app, &mut tx, &team, name).await?;
    tx.commit_for(actor, entry("secret.set", &team, &secret), secret.clone()).await
}

/// With `force`, also deletes a secret that is in use. Its clusters keep running, and their plans fail.
pub async fn delete(app: &App, actor: &Actor, (team, name): (&str, &str), force: bool) -> Result<()> {
    let (mut tx, team) = lock(app, actor, team).await?;
    let secret = find(app, &mut tx, &team, name).await?;
    actor.check_revision(&secret)?;
    if let Some(users) = secret.users().filter(|_| !force) {
        let detail = format!("`{name}` is used by {users}. Remove those references first, or delete it with `force`.");
        return Err(Error::refused(Code::Conflict, detail));
    }
    secrets::retire(&mut tx, team.id, name).await?;
    tx.commit_for(actor, entry("secret.delete", &team, &secret), ()).await
}

pub(super) fn name_fault(name: &str) -> Option<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^{SECRET_NAME_PATTERN}$")).expect("a valid pattern"));
    (!NAME.is_match(name)).then(|| "expected 1 to 64 letters, digits, `.`, `_` and `-`, starting with a letter".into())
}

pub(super) fn value_fault(value: &Secret) -> Option<String> {
    match value.expose() {
        text if text.trim().is_empty() => Some("is required".into()),
        REDACTED => Some(format!("cannot be `{REDACTED}`; give the value itself")),
        text if text.len() > MAX_VALUE_BYTES => Some(format!("is over the limit of {} KiB", MAX_VALUE_BYTES >> 10)),
        _ => None,
    }
}

/// A value that the secret had before gets its old id, so that clusters which still have that value are up to date.
pub(super) async fn write(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    (team, name): (Uuid, &str),
    value: &Secret,
) -> Result<()> {
    let kept = secrets::values_of(db, team, name).await?;
    let same = kept.iter().find(|row| documents::secrets::open(app, row).is_ok_and(|known| known == *value));
    if same.is_none_or(|row| !row.is_current) {
        let sealed = app.key.seal(&documents::secrets::place(team, name), value)?;
        secrets::retire(db, team, name).await?;
        secrets::set(db, (team, name), same.map(|row| row.id), &sealed, &actor.me.name).await?;
    }
    Ok(())
}

pub(super) async fn load(app: &App, db: &mut Db, team: &Team, name: Option<&str>) -> Result<Vec<TeamSecret>> {
    let (rows, mut in_templates) = (secrets::list(db, team.id, name).await?, Vec::new());
    if !rows.is_empty() {
        for row in templates::list(db, Some(&[team.id]), &Paging::all().window()?).await? {
            let definition = documents::templates::open(app, &row)?;
            let found = references::find(kinds::stored(definition.kind())?.document_shape(), &definition.document);
            in_templates.push((row.name, found));
        }
    }
    let in_pipelines = pipelines::secrets_in_use(db, team.id).await?;
    let shown = |row: secrets::SecretRow| {
        let pipelines = in_pipelines.iter().filter(|(_, names)| names.contains(&row.name));
        let templates = in_templates.iter().filter(|(_, found)| found.iter().any(|it| it.name == row.name));
        TeamSecret {
            templates: templates.map(|(name, _)| name.clone()).collect(),
            pipelines: pipelines.map(|(name, _)| name.clone()).collect(),
            name: row.name,
            team: team.name.clone(),
            updated_by: row.updated_by,
            updated_at: row.updated_at,
            clusters: row.clusters,
            value_id: row.id,
        }
    };
    Ok(rows.into_iter().map(shown).collect())
}

async fn find(app: &App, db: &mut Db, team: &Team, name: &str) -> Result<TeamSecret> {
    load(app, db, team, Some(name)).await?.pop().ok_or_else(|| Error::not_found("secret", name))
}

/// A read-only token may list the secrets too.
async fn maintained(db: &mut Db, actor: &Actor, team: &str) -> Result<Team> {
    let team = find_team(db, actor, team).await?;
    actor.for_planning().may_maintain(team.id).map(|()| team)
}

async fn lock<'a>(app: &'a App, actor: &Actor, team: &str) -> Result<(Transaction<'a>, Team)> {
    let mut tx = app.begin().await?;
    let team = maintained(&mut tx, actor, team).await?;
    actor.may_write()?;
    secrets::lock(&mut tx, team.id).await?;
    Ok((tx, team))
}

fn entry<'a>(action: &'static str, team: &'a Team, secret: &'a TeamSecret) -> audit::Entry<'a> {
    let clusters: Vec<_> = secret.clusters.iter().map(|cluster| &cluster.name).collect();
    let detail = json!({"clusters": clusters, "templates": secret.templates, "pipelines": secret.pipelines});
    audit::Entry { action, team: Some(&team.name), target: &secret.name, detail }
}
