//! Templates. This file finds and reads them.

mod check;
mod launch;
mod origin;
mod save;
pub mod starters;
pub(super) mod verdict;

pub(super) use launch::{for_pipeline, values_in_use};
pub use launch::{launch, plan};
use muster_core::{
    model::{Code, Issue, Page, Paging, Template},
    schema::redact,
};
pub use origin::of_cluster;
pub(super) use save::{Drafted, draft};
pub use save::{create, delete, replace};

use super::{Actor, App, Error, Result, context::kinds, documents::templates::open};
use crate::store::{
    Db,
    templates::{self, TemplateRow},
};

/// How a request names a template.
#[derive(Debug, Clone)]
pub struct Address {
    pub name_or_id: String,
    /// Picks the team when several of the caller's teams use the name.
    pub team: Option<String>,
}

impl Address {
    pub fn new(name_or_id: impl ToString) -> Self {
        Self { name_or_id: name_or_id.to_string(), team: None }
    }

    /// Falls back to `team`, from the request body, if the address names no team.
    fn or_team(&self, team: Option<&str>) -> Self {
        Self { team: self.team.as_deref().or(team).map(Into::into), ..self.clone() }
    }
}

pub async fn list(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<Template>> {
    let window = paging.window()?;
    let rows = templates::list(&mut *app.db().await?, actor.visible_teams().as_deref(), &window).await?;
    shown_page(app, window.page(rows, |row| row.key.clone()))
}

pub async fn view(app: &App, actor: &Actor, address: &Address) -> Result<Template> {
    shown(app, &find(&mut *app.db().await?, actor, address).await?)
}

pub async fn versions(app: &App, actor: &Actor, address: &Address, paging: &Paging) -> Result<Page<Template>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let newest = find(&mut db, actor, address).await?;
    may_manage(actor, &newest)?;
    shown_page(app, window.page(templates::versions(&mut db, newest.id, &window).await?, |row| row.version))
}

pub async fn version(app: &App, actor: &Actor, address: &Address, number: i32) -> Result<Template> {
    let mut db = app.db().await?;
    let newest = find(&mut db, actor, address).await?;
    shown(app, &earlier(&mut db, actor, &newest, number).await?)
}

/// Whether the actor manages the templates of `team`. `None` means the templates for all teams.
pub fn manages(actor: &Actor, team: Option<&str>) -> bool {
    team.map_or(actor.me.admin, |team| actor.maintains_named(team))
}

/// Refuses unless the actor manages the templates of `team`. The error says who manages them.
pub fn may_manage_those_of(actor: &Actor, team: Option<&str>) -> Result<()> {
    let detail = match team {
        _ if manages(actor, team) => return Ok(()),
        Some(_) => "Only the team's maintainers may do this.",
        None => "The template is for all teams, so only an admin may do this.",
    };
    Err(Error::refused(Code::Forbidden, detail))
}

fn may_manage(actor: &Actor, row: &TemplateRow) -> Result<()> {
    may_manage_those_of(actor, row.team.as_deref())
}

/// Finds a template's newest version. On a name clash the actor's own teams come first, then templates for all teams,
/// then other teams that an admin can see.
async fn find(db: &mut Db, actor: &Actor, address: &Address) -> Result<TemplateRow> {
    let mut found = templates::find(db, &address.name_or_id, actor.visible_teams().as_deref()).await?;
    let is_named = |row: &TemplateRow| row.name == address.name_or_id;
    found.retain(|row| !is_named(row) || row.team.is_none() || address.team.is_none() || row.team == address.team);
    let distance = |row: &TemplateRow| match &row.team {
        Some(team) if address.team.is_some() || actor.me.teams.iter().any(|own| own.name == *team) => 0,
        None => 1,
        Some(_) => 2,
    };
    let nearest = found.iter().map(distance).min();
    found.retain(|row| Some(distance(row)) == nearest);
    if found.len() > 1 {
        let teams = found.iter().filter_map(|row| row.team.as_deref()).collect::<Vec<_>>().join(", ");
        return Err(Issue::new("team", format!("is required, since several teams use this name: {teams}")).into());
    }
    found.pop().ok_or_else(|| Error::not_found("template", &address.name_or_id))
}

/// Only a template's managers get earlier versions. Otherwise members could avoid bounds that were tightened.
async fn earlier(db: &mut Db, actor: &Actor, newest: &TemplateRow, number: i32) -> Result<TemplateRow> {
    may_manage(actor, newest)?;
    templates::version(db, newest.id, number).await?.ok_or_else(|| Error::not_found("version", number))
}

pub(super) fn shown(app: &App, row: &TemplateRow) -> Result<Template> {
    let mut definition = open(app, row)?;
    let kind = definition.kind().to_owned();
    definition.document = redact(kinds::stored(&kind)?.document_shape(), &definition.document);
    Ok(Template {
        id: row.id,
        kind,
        version: row.version,
        author: row.author.clone(),
        saved_at: row.saved_at,
        definition,
        warnings: Vec::new(),
    })
}

fn shown_page(app: &App, rows: Page<TemplateRow>) -> Result<Page<Template>> {
    let items = rows.items.iter().map(|row| shown(app, row)).collect::<Result<_>>()?;
    Ok(Page { items, next_cursor: rows.next_cursor })
}
