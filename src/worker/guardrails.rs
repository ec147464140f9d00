//! The parts of teams' policies that act with the passing of time.

use std::time::Duration;

use crate::app::{App, Result, changes::expiry, policies};

const EXPIRIES_EVERY: Duration = Duration::from_secs(5);
const BUDGETS_EVERY: Duration = Duration::from_secs(60);

pub async fn run(app: &App) {
    tokio::join!(
        repeat(app, "end expired clusters", EXPIRIES_EVERY, || expiry::enforce(app)),
        repeat(app, "check budgets", BUDGETS_EVERY, || policies::report_budgets(app)),
    );
}

async fn repeat<F: Future<Output = Result<()>>>(app: &App, what: &str, every: Duration, chore: impl Fn() -> F) {
    loop {
        if let Err(error) = chore().await
            && !*app.signals.outage.borrow()
        {
            tracing::warn!(%error, "cannot {what}");
        }
        tokio::time::sleep(every).await;
    }
}
