//! Queues the past due times of a pipeline that have not succeeded.

use muster_core::{
    backfill,
    model::{Backfill, BackfillRequest, Code},
};
use serde_json::json;

use super::{entry, lock, lost_right, schedule};
use crate::{
    app::{Actor, App, Error, Result, templates::Address},
    store::due_times::{self, Waiting},
};

/// The runs have the owner's rights, as the schedule's do.
pub async fn queue(app: &App, actor: &Actor, address: &Address, request: &BackfillRequest) -> Result<Backfill> {
    let (mut tx, row) = lock(app, actor, address).await?;
    if let Some(why) = lost_right(&row) {
        return Err(Error::refused(Code::Conflict, why));
    }
    schedule::advance(&mut tx, &row).await?;
    let times = row.definition().times()?;
    let days = backfill::days(request, times.day_of(row.read_at))?;
    let planned = backfill::plan(&times, days, row.read_at, &due_times::in_days(&mut tx, row.id, days).await?)?;
    if request.dry_run {
        return tx.commit_unaudited(actor, planned).await;
    }
    due_times::queue(&mut tx, row.id, &Vec::from_iter(planned.queued.iter().map(|at| (*at, times.day_of(*at)))), true)
        .await?;
    let detail = json!({"from": days.0, "to": days.1, "queued": planned.queued.len()});
    tx.commit_for(actor, entry("pipeline.backfill", &row, detail), planned).await
}

/// Takes back the due times that backfills have queued, and that have not started. Runs that are under way go on.
pub async fn cancel(app: &App, actor: &Actor, address: &Address) -> Result<()> {
    let (mut tx, row) = lock(app, actor, address).await?;
    let reason = format!("{} cancelled the backfill.", actor.me.name);
    let cancelled = due_times::miss(&mut tx, row.id, Waiting::OfBackfills, &reason).await?.len();
    tx.commit_for(actor, entry("pipeline.cancel_backfill", &row, json!({"cancelled": cancelled})), ()).await
}
