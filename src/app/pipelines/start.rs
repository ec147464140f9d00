//! Starts a pipeline's runs: for a user who asks, and for the due times that wait.

use std::time::Duration;

use futures::{StreamExt, stream};
use muster_core::model::{
    Code, DATE_VARIABLE, Issue, Me, Pipeline, PipelineRunRequest, RunAccepted, Timestamp, read_day,
};
use uuid::Uuid;

use super::{
    find, lost_right, may_change,
    recipe::{Recipe, Values},
    schedule, shown,
};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::backoff::{cause_for_users, without_panic},
        policies::ceilings,
        runs,
        templates::Address,
    },
    store::{
        due_times::{self, Waiting},
        pipelines::{self, PipelineRow},
        runs::NewRun,
        users,
    },
};

const PIPELINES_AT_ONCE: usize = 4;
/// A start that is refused for a reason that may pass is tried this often, and for this long.
const PAUSE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(3600);

/// One run with the actor's own rights. It belongs to no due time.
pub async fn by_hand(app: &App, actor: &Actor, address: &Address, request: &PipelineRunRequest) -> Result<RunAccepted> {
    let row = find(&mut *app.db().await?, actor, address).await?;
    may_change(actor, &shown(&row))?;
    let mut given = request.variables.clone();
    let date = match given.remove(DATE_VARIABLE) {
        Some(date) => read_day(&date.to_string()).map_err(|why| Issue::new("variables.date", why))?,
        None => row.definition().times()?.day_of(row.read_at),
    };
    start(app, actor, &row, None, (date, &given)).await?.ok_or_else(|| actor.lost_race::<Pipeline>().into())
}

/// `None` if the pipeline has changed since `row` was read, or another worker has taken the due time or its place.
async fn start(
    app: &App,
    actor: &Actor,
    row: &PipelineRow,
    due_at: Option<Timestamp>,
    values: (chrono::NaiveDate, &Values),
) -> Result<Option<RunAccepted>> {
    let recipe = Recipe::of(app, row)?;
    let (mut prepared, variables) = recipe.prepare(app, &mut *app.db().await?, actor, values).await?;
    prepared.account_id = Some(row.account_id);
    prepared.read_policies(app, actor).await?;

    let mut tx = app.begin().await?;
    let Some(row) = pipelines::lock(&mut tx, row.id).await?.filter(|now| now.version == row.version) else {
        return Ok(None);
    };
    if due_at.is_none() {
        runs::refuse_if_full(&row)?;
    } else if row.is_full() || due_times::next_waiting(&mut tx, row.id).await?.map(|(at, _)| at) != due_at {
        return Ok(None);
    } else if row.refusal.is_some() || row.held_since.is_some() {
        pipelines::set_outcome(&mut tx, row.id, None, None).await?;
    }
    let new = NewRun { variables, pipeline_id: Some(row.id), due_at, ..NewRun::default() };
    let (tx, id) = prepared.start(tx, actor, new).await.map_err(|error| recipe.reworded(error))?;
    runs::accept(tx, actor, "run.create", id).await.map(Some)
}

pub async fn start_waiting(app: &App) -> Result<()> {
    let startable = pipelines::startable(&mut *app.db().await?, app.host_id(), PAUSE).await?;
    let fill = async |id| loop {
        match start_next(app, id).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => return app.report("pipelines", &error),
        }
    };
    stream::iter(startable).for_each_concurrent(PIPELINES_AT_ONCE, fill).await;
    Ok(())
}

/// Returns whether a run was started. It has the rights that the owner has now.
async fn start_next(app: &App, id: Uuid) -> Result<bool> {
    let mut db = app.db().await?;
    let Some(row) = pipelines::get(&mut db, id).await?.filter(|row| !row.is_full()) else { return Ok(false) };
    let Some((due_at, date)) = due_times::next_waiting(&mut db, id).await? else { return Ok(false) };
    let owner = Actor::from(Me::from(users::get(&mut db, row.owner_id).await?));
    drop(db);
    let started = match lost_right(&row) {
        Some(why) => Err(Error::refused(Code::Forbidden, why)),
        None => without_panic(start(app, &owner, &row, Some(due_at), (date, &Values::new()))).await,
    };
    match started {
        Err(error) if error.outage().is_none() => hold_or_miss(app, &row, due_at, &error).await.map(|()| false),
        started => Ok(started?.is_some()),
    }
}

/// The waiting due times differ only in their day, so a lasting refusal of one is a refusal of all.
async fn hold_or_miss(app: &App, seen: &PipelineRow, due_at: Timestamp, error: &Error) -> Result<()> {
    let is_passing = match error {
        Error::Refused(problem) if problem.code == Code::PolicyViolation => problem.errors.iter().all(may_pass),
        Error::Refused(problem) => matches!(problem.code, Code::Conflict | Code::NameTaken),
        _ => {
            app.report("pipelines", error);
            true
        }
    };
    let mut tx = app.begin().await?;
    let Some(row) = pipelines::lock(&mut tx, seen.id).await?.filter(|row| row.version == seen.version) else {
        return Ok(());
    };
    // Another worker may have started the due time since.
    if due_times::next_waiting(&mut tx, row.id).await?.map(|(at, _)| at) != Some(due_at) {
        return Ok(());
    }
    let reason = cause_for_users(error);
    // While its own runs fill the team's limits, a backfill is not stuck.
    let since = row.held_since.filter(|_| row.under_way == 0).unwrap_or(row.read_at);
    if is_passing && row.read_at < since + PATIENCE {
        due_times::set_reason(&mut tx, row.id, due_at, reason).await?;
        pipelines::set_outcome(&mut tx, row.id, None, Some(since)).await?;
    } else {
        schedule::miss(&mut tx, &row, Waiting::All, reason).await?;
        // The owner's rights are shown as they are at each read.
        pipelines::set_outcome(&mut tx, row.id, lost_right(&row).is_none().then_some(reason), None).await?;
    }
    tx.commit().await
}

/// Whether the violation is of a limit that has room again when another cluster ends, or of a failed read at the provider.
pub(super) fn may_pass(violation: &Issue) -> bool {
    let shared = ["policy.max_nodes", "policy.max_hourly_cost", "policy.max_clusters_per_user"];
    shared.contains(&violation.path.as_str()) || violation.message == ceilings::UNREAD
}
