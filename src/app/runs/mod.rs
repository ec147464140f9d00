//! Runs as users see them. `jobs::runs` and `worker::runs` carry a run out.

mod retry;
mod start;

use std::{collections::HashMap, time::Duration};

use muster_core::model::{
    Code, JobState, Milestones, Page, Run, RunAccepted, RunFilter, Spending, Step, StepState, Sums,
};
pub use retry::{may_retry, retry};
use serde_json::json;
pub(super) use start::{Prepared, check_account_of_pipeline, refuse_if_full};
pub use start::{plan, start};
use uuid::Uuid;

use super::{
    Actor, App, Error, LockedCluster, Result, context::lookup::teams_to_list, jobs, policies::admission, steps,
};
use crate::store::{
    self, Db, audit,
    runs::{self, RunRow},
};

pub async fn list(app: &App, actor: &Actor, filter: &RunFilter) -> Result<Page<Run>> {
    let (mut db, window) = (app.db().await?, filter.paging.window()?);
    let teams = teams_to_list(&mut db, actor, filter.team.as_deref()).await?;
    let page = window.page(runs::list(&mut db, teams.as_deref(), filter, &window).await?, |row| row.id);
    Ok(Page { items: all_shown(app, &mut db, page.items).await?, next_cursor: page.next_cursor })
}

/// Returns the run when it has ended, or after `wait` at the latest.
pub async fn view(app: &App, actor: &Actor, id: &str, wait: Duration) -> Result<Run> {
    let run = find(app, &mut *app.db().await?, actor, id).await?;
    if run.state.has_ended() || wait.is_zero() {
        return Ok(run);
    }
    jobs::view(app, actor, id, wait).await?;
    find(app, &mut *app.db().await?, actor, id).await
}

pub async fn cancel(app: &App, actor: &Actor, id: &str) -> Result<RunAccepted> {
    let run = view(app, actor, id, Duration::ZERO).await?;
    if run.state.has_ended() {
        admission::may_change(app, actor, run.cluster_id).await?;
        return Err(Error::refused(Code::Conflict, format!("The run has already ended, as {}.", run.state)));
    }
    let (tx, _, id) = jobs::cancel_uncommitted(app, actor, id).await?;
    accept(tx, actor, "run.cancel", id).await
}

pub(super) async fn accept(
    mut tx: LockedCluster<'_>,
    actor: &Actor,
    action: &'static str,
    id: Uuid,
) -> Result<RunAccepted> {
    let run = find(tx.app(), &mut tx, actor, &id.to_string()).await?;
    let mut detail = json!({"id": run.cluster_id, "job": id, "cluster": run.cluster_name, "retry_of": run.retry_of});
    if run.pipeline_id.is_some() {
        (detail["pipeline"], detail["due_at"]) = (json!(run.pipeline_id), json!(run.due_at));
    }
    if run.state == JobState::AwaitingApproval {
        detail["awaits_approval"] = true.into();
    }
    let (team, name) = (run.team.clone(), run.name.clone());
    tx.commit_for(actor, audit::Entry { action, team: Some(&team), target: &name, detail }, RunAccepted { run }).await
}

async fn find(app: &App, db: &mut Db, actor: &Actor, id: &str) -> Result<Run> {
    let row = match Uuid::try_parse(id) {
        Ok(id) => runs::find(db, id, actor.visible_teams().as_deref()).await?,
        Err(_) => None,
    };
    all_shown(app, db, Vec::from_iter(row)).await?.pop().ok_or_else(|| Error::not_found("run", id))
}

async fn all_shown(app: &App, db: &mut Db, rows: Vec<RunRow>) -> Result<Vec<Run>> {
    let mut of_cluster = HashMap::<Uuid, Vec<_>>::new();
    for step in store::steps::of_runs(db, &Vec::from_iter(rows.iter().map(|row| row.cluster_id))).await? {
        of_cluster.entry(step.cluster_id).or_default().push(step);
    }
    let with_steps = |row: RunRow| {
        let own = of_cluster.remove(&row.cluster_id).unwrap_or_default().into_iter();
        let own = own.map(|step| steps::shown_on(app, &row.kind, row.simulated, step)).collect::<Result<_>>()?;
        Ok(shown(row, own))
    };
    rows.into_iter().map(with_steps).collect()
}

fn shown(row: RunRow, steps: Vec<Step>) -> Run {
    let got_its_turn = |step: &&Step| step.state != StepState::Cancelled || step.started_at.is_some();
    let milestones = Milestones {
        started_at: row.started_at,
        accepted_at: row.accepted_at,
        ready_at: row.ready_at,
        steps: steps.iter().filter(got_its_turn).map(|step| (step.id, step.ended_at)).collect(),
        until: row.ended_at.unwrap_or(row.read_at),
    };
    let [cost, priced_node_hours, unpriced_node_hours] = row.usage.unwrap_or_default();
    let spending = Spending::from(Sums { cost, priced_node_hours, unpriced_node_hours, ..Sums::default() });
    Run {
        phases: milestones.phases(),
        steps,
        cost: spending.cost,
        unpriced_node_hours: spending.unpriced_node_hours,
        progress: row.progress.filter(|_| !row.state.has_ended()),
        id: row.id,
        name: row.name,
        team: row.team,
        state: row.state,
        error: row.error,
        variables: row.variables,
        cluster_id: row.cluster_id,
        cluster_name: row.cluster_name,
        pipeline_id: row.pipeline_id,
        due_at: row.due_at,
        retry_of: row.retry_of,
        retried_as: row.retried_as,
        requested_by: row.requested_by,
        simulated: row.simulated,
        started_at: row.started_at,
        ended_at: row.ended_at,
    }
}
