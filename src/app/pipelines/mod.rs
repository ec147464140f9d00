//! Pipelines: saved runs with schedules. This file finds and reads them.
//!
//! `schedule` gives each due time a row, and `start` gives each waiting row a run. Both hold the pipeline's lock.

pub mod backfills;
mod recipe;
mod save;
pub mod schedule;
pub mod start;

use muster_core::model::{Code, DueTime, DueTimeFilter, Issue, Page, Pipeline, PipelineFilter, Role};
pub(super) use save::draft;
pub use save::{delete, save, set_paused};
use serde_json::{Value, json};

use super::{
    Actor, App, Error, Result, Transaction,
    context::lookup::{find_team, teams_to_list},
    policies::admission::is_limited_to_templates,
    templates::Address,
};
use crate::store::{
    Db, audit, due_times,
    pipelines::{self, PipelineRow},
};

const DUE_TIMES_SHOWN: usize = 5;

pub async fn list(app: &App, actor: &Actor, filter: &PipelineFilter) -> Result<Page<Pipeline>> {
    let (mut db, window) = (app.db().await?, filter.paging.window()?);
    let teams = teams_to_list(&mut db, actor, filter.team.as_deref()).await?;
    let page = window.page(pipelines::list(&mut db, teams.as_deref(), &window).await?, |row| row.key.clone());
    Ok(page.map(|row| shown(&row)))
}

pub async fn view(app: &App, actor: &Actor, address: &Address) -> Result<Pipeline> {
    Ok(shown(&find(&mut *app.db().await?, actor, address).await?))
}

/// Newest first.
pub async fn due_times(app: &App, actor: &Actor, name_or_id: &str, filter: &DueTimeFilter) -> Result<Page<DueTime>> {
    let (mut db, window) = (app.db().await?, filter.paging.window()?);
    let row = find(&mut db, actor, &Address { team: filter.team.clone(), ..Address::new(name_or_id) }).await?;
    Ok(window.page(due_times::list(&mut db, row.id, filter.state, &window).await?, |it| it.due_at))
}

/// Refuses an actor who may not change or start the pipeline.
pub fn may_change(actor: &Actor, pipeline: &Pipeline) -> Result<()> {
    actor.may_write()?;
    let (team, detail) =
        (pipeline.definition.team_name(), "Only its owner and the team's maintainers may change or start a pipeline.");
    let refusal = || muster_core::model::Problem::new(Code::Forbidden, detail).in_team(team).into();
    if actor.has_say_over(team, &pipeline.owner) { Ok(()) } else { Err(refusal()) }
}

/// Refuses an actor who may not start a run by hand, so that a page need not offer it.
pub async fn may_start(app: &App, actor: &Actor, pipeline: &Pipeline) -> Result<()> {
    may_change(actor, pipeline)?;
    let mut db = app.db().await?;
    let team = find_team(&mut db, actor, pipeline.definition.team_name()).await?;
    let policy = crate::store::policies::of(&mut db, team.id).await?;
    if pipeline.definition.template.is_none() && is_limited_to_templates(actor, &team.name, &policy) {
        let detail = "The team's members may only launch templates, and this pipeline has a document.";
        return Err(Error::refused(Code::Forbidden, detail));
    }
    Ok(())
}

/// The pipeline as a file has it. With `paused: false`, each apply would undo a pause.
pub fn file_of(pipeline: &Pipeline) -> Value {
    let mut file = json!(pipeline.definition);
    file.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null() && *value != false));
    file
}

async fn find(db: &mut Db, actor: &Actor, address: &Address) -> Result<PipelineRow> {
    let mut found = pipelines::find(db, &address.name_or_id, actor.visible_teams().as_deref()).await?;
    found.retain(|row| address.team.as_ref().is_none_or(|team| *team == row.team));
    if found.len() > 1 {
        let teams = found.iter().map(|row| &*row.team).collect::<Vec<_>>().join(", ");
        return Err(Issue::new("team", format!("is required, since several teams use this name: {teams}")).into());
    }
    found.pop().ok_or_else(|| Error::not_found("pipeline", &address.name_or_id))
}

/// Finds a pipeline that the actor may change, and locks it.
async fn lock<'a>(app: &'a App, actor: &Actor, address: &Address) -> Result<(Transaction<'a>, PipelineRow)> {
    let mut tx = app.begin().await?;
    let id = find(&mut tx, actor, address).await?.id;
    let row = pipelines::lock(&mut tx, id).await?.ok_or_else(|| Error::not_found("pipeline", &address.name_or_id))?;
    may_change(actor, &shown(&row)).map(|()| (tx, row))
}

pub(super) fn shown(row: &PipelineRow) -> Pipeline {
    let of_refusal =
        |why: &String| format!("Its last due time could not start, and Muster tries again at the next. {why}");
    Pipeline {
        id: row.id,
        definition: row.definition().clone(),
        owner: row.owner.clone(),
        saved_at: row.saved_at,
        stopped_because: lost_right(row).or(row.refusal.as_ref().map(of_refusal)),
        next_due_times: row.definition().due_after(row.read_at, DUE_TIMES_SHOWN),
        under_way: row.under_way,
        waiting: row.waiting,
        last_results: row.last_results.clone(),
        warnings: Vec::new(),
        version: row.version,
    }
}

/// Why the owner may start no run in the team, if that is so.
fn lost_right(row: &PipelineRow) -> Option<String> {
    let what = match row.owner_role {
        _ if row.owner_is_disabled => "has been disabled".into(),
        None => format!("is no longer in the team `{}`", row.team),
        Some(Role::Viewer) => format!("is now only a viewer in the team `{}`", row.team),
        Some(_) => return None,
    };
    Some(format!("Its owner, {}, {what}. A maintainer can take the pipeline over by saving it.", row.owner))
}

fn entry<'a>(action: &'static str, row: &'a PipelineRow, mut detail: Value) -> audit::Entry<'a> {
    detail["id"] = json!(row.id);
    audit::Entry { action, team: Some(&row.team), target: &row.name, detail }
}
