//! Keeps list prices fresh, and reads those of regions that have come into use.

use std::time::Duration;

use crate::app::{App, prices};

const POLL: Duration = Duration::from_secs(5);

pub async fn run(app: &App) {
    loop {
        tokio::time::sleep(POLL).await;
        if let Err(error) = prices::read_due(app).await
            && !*app.signals.outage.borrow()
        {
            tracing::warn!(%error, "cannot refresh prices");
        }
    }
}
