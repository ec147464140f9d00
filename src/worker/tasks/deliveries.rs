//! Turns events into notifications, and sends them. Deliveries use none of the slots for jobs.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    task::{self, JoinSet},
    time::MissedTickBehavior,
};
use uuid::Uuid;

use crate::{
    app::{
        App, Error, Result,
        context::lookup,
        notifications::{self, webhooks},
    },
    notifications::{Failure, SEND_TIMEOUT},
    store::deliveries::{self, Claim},
};

/// Each target gets one delivery at a time, so a slow target delays only itself.
const TARGETS_AT_ONCE: usize = 64;
/// No signal shortens this interval, so a busy second's events are handled in one batch.
const POLL: Duration = Duration::from_secs(1);
/// The lease is longer than any attempt to send, so it needs no heartbeat.
const LEASE: Duration = SEND_TIMEOUT.saturating_mul(3);

#[derive(Default)]
pub struct Deliveries {
    tasks: JoinSet<()>,
    /// The target of each task.
    targets: HashMap<task::Id, Uuid>,
}

impl Deliveries {
    /// Runs until shutdown, and then until the tries in flight are recorded.
    pub async fn run(mut self, app: &Arc<App>) {
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !app.shutdown.is_cancelled() {
            tokio::select! {
                Some(ended) = self.tasks.join_next_with_id() => {
                    self.targets.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                }
                _ = poll.tick() => match notifications::queue_new_events(app).await {
                    Ok(true) => poll.reset_immediately(),
                    Ok(false) => {}
                    Err(error) => app.report("notifications", &error),
                },
                () = app.shutdown.cancelled() => break,
            }
            if let Err(error) = self.fill(app).await {
                app.report("notifications", &error);
            }
        }
        while self.tasks.join_next().await.is_some() {}
    }

    async fn fill(&mut self, app: &Arc<App>) -> Result<()> {
        if lookup::pause_reason(app).await?.is_some() {
            return Ok(());
        }
        let busy: Vec<Uuid> = self.targets.values().copied().collect();
        let (can_mail, room) = (app.channels.mail.is_some(), TARGETS_AT_ONCE - busy.len());
        let claims = deliveries::claim(&mut *app.db().await?, LEASE, &busy, can_mail, room).await?;
        for claim in claims {
            let (app, target) = (app.clone(), claim.target);
            let task = self.tasks.spawn(async move {
                // After an error the lease runs out, and the delivery is sent again.
                if let Err(error) = deliver(&app, &claim).await {
                    app.report("notifications", &error);
                }
            });
            self.targets.insert(task.id(), target);
        }
        Ok(())
    }
}

async fn deliver(app: &App, claim: &Claim) -> Result<()> {
    let sent = AssertUnwindSafe(send(app, claim)).catch_unwind().await;
    let sent = sent.unwrap_or_else(|_| Err(Failure::new("Muster failed. The cause is in the worker's log.")));
    let Err(failure) = sent else { return Ok(deliveries::set_succeeded(&mut *app.db().await?, claim.id).await?) };
    if failure.is_gone {
        webhooks::disable_as_gone(app, claim.target, claim.endpoint.as_deref(), &failure.message).await?;
    }
    let pause = failure.pause_after(claim.attempts);
    if pause.is_none() {
        tracing::warn!(delivery = %claim.id, error = %failure.message, "gave up on a notification");
    }
    Ok(deliveries::set_missed(&mut *app.db().await?, claim, &failure.message, pause).await?)
}

async fn send(app: &App, claim: &Claim) -> Result<(), Failure> {
    let unreadable = |error: Error| Failure::new(format!("Muster {error}"));
    let body = notifications::body_of(app, claim).await.map_err(unreadable)?;
    if let (Some(to), Some(mailer)) = (&claim.recipient, &app.channels.mail) {
        return mailer.send(claim.id, to, &claim.summary, body).await;
    }
    let mut endpoint = webhooks::open_endpoint(app, claim.target, claim.endpoint.as_deref()).map_err(unreadable)?;
    if !claim.just_rotated {
        endpoint.forget_former_key();
    }
    app.channels.http.post(claim.form, &endpoint, claim.id, claim.now, body).await
}
