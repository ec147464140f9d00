//! Periodic maintenance. Any number of workers can run each chore at the same time.

use crate::{
    app::{
        App, Result,
        accounts::{catalog, own_host},
        automation::lifetime,
        context::{counters::Counter, supervisor::Supervisor},
        costs::{self, prices},
        findings,
        operations::pauses,
        pipelines, policies,
        steps::diagnoses,
    },
    auth::sign_on,
    store::{
        access_keys, backoffs, descriptions, exchanges, idempotency, metrics, read_claims, retention, sign_in_failures,
        sign_ins, visits,
    },
    worker::Retention,
};

pub fn start(loops: &mut Supervisor, retention: Retention) {
    loops.every("due_times", 1, |app| async move { pipelines::schedule::advance_due(&app).await });
    loops.every("pipelines", 1, |app| async move { pipelines::start::start_waiting(&app).await });
    loops.every("diagnoses", 1, |app| async move { diagnoses::look_at_due(&app).await });
    loops.every("expiry", 5, |app| async move { lifetime::enforce(&app).await });
    loops.every("prices", 5, |app| async move { prices::read_due(&app).await });
    loops.every("repricing", 5, |app| async move { costs::finish_repricing(&app).await });
    loops.every("catalogs", 5, |app| async move { catalog::read_due(&app).await });
    loops.every("findings", 5, |app| async move { findings::assess_due(&app).await });
    loops.every("absent_hosts", 5, |app| async move { own_host::explain_waits(&app).await });
    loops.every("paused_jobs", 5, |app| async move { pauses::explain_waits(&app).await });
    loops.every("heartbeat", 5, |app| async move {
        app.counts.add(Counter::WorkerBeats, &[]);
        Ok(())
    });
    loops.every("budgets", 60, |app| async move { policies::report_budgets(&app).await });
    loops.every("cost_summaries", 15, |app| async move { costs::sum_past_days(&app).await });
    loops.every("kept_roles", 60, |app| async move { sign_on::end_kept_roles(&app).await });
    loops.every("pruning", 3600, move |app| async move { prune(&app, retention).await });
}

async fn prune(app: &App, ages: Retention) -> Result<()> {
    let mut db = app.db().await?;
    retention::prune(&mut db, ages.history).await?;
    metrics::prune(&mut db, ages.metrics).await?;
    idempotency::prune(&mut db).await?;
    backoffs::prune(&mut db).await?;
    exchanges::prune(&mut db).await?;
    descriptions::prune(&mut db).await?;
    read_claims::prune(&mut db).await?;
    access_keys::prune(&mut db).await?;
    sign_in_failures::prune(&mut db).await?;
    visits::prune(&mut db).await?;
    Ok(sign_ins::prune(&mut db).await?)
}
