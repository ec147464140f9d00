//! `admin pause`, `admin status` and `admin resume`.

use anyhow::Result;
use muster_core::model::PauseReason;

use super::Shared;
use crate::{
    app::{context::lookup, operations::pauses},
    cli::{confirm, terminal::harmless},
    store, worker,
};

pub async fn pause(app: &Shared) -> Result<()> {
    eprintln!("Waiting for the calls in flight…");
    pauses::pause(app).await?;
    say!("Paused. Muster changes nothing at providers, and ends no cluster, until `muster admin resume`.");
    Ok(())
}

pub async fn status(app: &Shared) -> Result<Option<PauseReason>> {
    let Some(reason) = lookup::pause_reason(app).await? else {
        say!("Muster is not paused.");
        return Ok(None);
    };
    say!(
        "Muster is paused{}. Reading the providers…",
        if reason == PauseReason::Restored { " after a restore" } else { "" }
    );
    let since = store::now(&mut *app.db().await?).await?;
    worker::read_everything(app).await?;
    let all = pauses::disparities(app, since).await?;
    if all.is_empty() {
        say!("Nothing differs, and no job waits.");
    }
    for of_one in all.chunk_by(|a, b| a.subject == b.subject) {
        say!("\n{}", of_one[0].subject);
        of_one.iter().for_each(|disparity| say!("  {}", harmless(&disparity.text)));
    }
    Ok(Some(reason))
}

pub async fn resume(app: &Shared, yes: bool) -> Result<()> {
    let Some(reason) = status(app).await? else { return Ok(()) };
    let missed = match reason {
        PauseReason::Asked => "The latest schedule that was missed applies",
        PauseReason::Restored => "Schedules that were missed are dropped",
    };
    say!("\n{missed}, idle time counts from now, and no maximum age ends a cluster within {}.", reason.grace());
    confirm("Resume?", yes)?;
    pauses::resume(app).await?;
    say!("Resumed.");
    Ok(())
}
