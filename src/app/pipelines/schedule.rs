//! Turns the passing of time into due times.
//!
//! A due time waits for its run until the next due time comes. After an outage, the newest one therefore runs late, and
//! the others are missed.

use std::{iter::once, time::Duration};

use anyhow::Context;
use muster_core::model::{EventType, MAX_BACKFILL, Paging, Timestamp, counted};
use uuid::Uuid;

use crate::{
    app::{Actor, App, Result, Transaction, context::backoff::without_panic},
    store::{
        due_times::{self, Waiting},
        pipelines::{self, PipelineRow},
    },
};

/// A clock that goes back by less only delays the next due time a little.
const CLOCK_SLACK: Duration = Duration::from_secs(30);

pub async fn advance_due(app: &App) -> Result<()> {
    let due = pipelines::due(&mut *app.db().await?, CLOCK_SLACK).await?;
    for id in due {
        let one = async {
            let mut tx = app.begin().await?;
            if let Some(row) = pipelines::lock(&mut tx, id).await? {
                advance(&mut tx, &row).await?;
            }
            tx.commit().await
        };
        without_panic(one).await.unwrap_or_else(|error| app.report("due_times", &error));
    }
    Ok(())
}

/// Records the due times that have come. Call it before a change to the schedule, so that none of them is lost.
pub(super) async fn advance(tx: &mut Transaction<'_>, row: &PipelineRow) -> Result<()> {
    // The time for which earlier due times were held must not count against new ones.
    if row.waiting == 0 && row.held_since.is_some() {
        pipelines::set_outcome(tx, row.id, row.refusal.as_deref(), None).await?;
    }
    let Some(newest) = queue_due(tx, row).await? else { return Ok(()) };
    let reason = match row.is_full() {
        true => format!(
            "The pipeline still had {} under way when the next due time came, and its `max_concurrent` is {}.",
            counted(row.under_way.unsigned_abs(), "run"),
            row.definition().most_at_once()
        ),
        false if row.held_since.is_some() => "The run was still being refused when the next due time came.".into(),
        false => "Muster was not running, or was paused, until the next due time had come.".into(),
    };
    miss(tx, row, Waiting::OfScheduleBefore(newest), &reason).await
}

/// Returns the newest due time that has come, if any has.
async fn queue_due(tx: &mut Transaction<'_>, row: &PipelineRow) -> Result<Option<Timestamp>> {
    let (definition, now) = (row.definition(), row.read_at);
    let next = definition.due_after(now, 1).pop();
    if row.advanced_at > now + CLOCK_SLACK {
        // The due times that have run keep their rows, and so do not run again.
        due_times::forget_unstarted_after(tx, row.id, now).await?;
        return Ok(pipelines::set_next_due(tx, row.id, next, now).await.map(|()| None)?);
    }
    let Some(first) = row.next_due_at.filter(|first| *first <= now) else { return Ok(None) };
    let times = definition.times()?;
    let newest = times.latest(first, now).unwrap_or(first);
    let earlier = once(first).chain(times.after(first)).take_while(|at| *at < newest).take(MAX_BACKFILL);
    let all: Vec<_> = earlier.chain([newest]).map(|at| (at, times.day_of(at))).collect();
    due_times::queue(tx, row.id, &all, false).await?;
    pipelines::set_next_due(tx, row.id, next, now).await?;
    Ok(Some(newest))
}

/// Call after a save or a pause. Returns the pipeline as it is then.
pub(super) async fn restart(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    id: Uuid,
    old: Option<&PipelineRow>,
) -> Result<PipelineRow> {
    let row = pipelines::get(tx, id).await?.context("the pipeline is locked")?;
    let schedule = |row: &PipelineRow| {
        (row.definition().cron.clone(), row.definition().zone().to_owned(), row.definition().is_paused())
    };
    // An unchanged schedule keeps its place, since a due time may come in the middle of a save.
    if old.map(schedule) != Some(schedule(&row)) {
        pipelines::set_next_due(tx, id, row.definition().due_after(row.read_at, 1).pop(), row.read_at).await?;
    }
    if row.definition().is_paused() {
        due_times::miss(tx, id, Waiting::OfSchedule, &format!("{} paused the pipeline.", actor.me.name)).await?;
    }
    Ok(pipelines::get(tx, id).await?.context("the pipeline is locked")?)
}

/// Marks waiting due times as missed, and reports them in one event.
pub(super) async fn miss(tx: &mut Transaction<'_>, row: &PipelineRow, which: Waiting, reason: &str) -> Result<()> {
    let local = |at| row.definition().local_time(at);
    let missed = due_times::miss(tx, row.id, which, reason).await?;
    let what = match &missed[..] {
        [] => return Ok(()),
        [only] => format!("its due time {}", local(only)),
        [first, .., last] if missed.len() < MAX_BACKFILL => {
            format!("{} due times, from {} to {}", missed.len(), local(first), local(last))
        }
        [first, ..] => format!("{} due times or more, from {} on", missed.len(), local(first)),
    };
    let message = format!("The pipeline `{}` missed {what}. {reason}", row.name);
    tx.emit_to_pipeline(row.team_id, Some(row.id), EventType::PipelineMissed, message);
    Ok(())
}

/// What has been due since the backup was made may have run already, so none of it starts by itself.
pub(in crate::app) async fn after_restore(tx: &mut Transaction<'_>) -> Result<()> {
    let reason = "Muster was restored from a backup. The run may have happened after that backup was made.";
    for row in pipelines::list(tx, None, &Paging::all().window()?).await? {
        queue_due(tx, &row).await?;
        miss(tx, &row, Waiting::All, reason).await?;
    }
    Ok(())
}
