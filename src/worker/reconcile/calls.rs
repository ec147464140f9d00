//! Sends mutating calls, so that no call is lost or made twice.
//!
//! A call is committed as an intent, with a fresh token, and only then sent. If the outcome is never recorded, the
//! intent stays open, and the next iteration first searches for the token at the provider. The intent is abandoned, and
//! another call made, only if the token is not found within the account's `settle_seconds`. `tasks::late_calls` handles
//! a call that takes effect even later.

use std::time::Duration;

use muster_core::model::{Attempt, EventType, Fault, FaultClass, JobError, JobErrorCode, Repeat};
use muster_providers::{Goal, Handle, PlannedCall};
use serde_json::Value;
use tokio::time::Instant;

use super::{Reconciler, priority_of};
use crate::{
    app::{LockedCluster, Priority, documents::history::History, jobs::cluster_state},
    store::{
        clusters::{self, ClusterRow},
        intents::{self, IntentRow, NewIntent},
        resources::{self, Lineage, NewResource, ResourceRole, ResourceRow},
    },
    worker::{
        lease::Halt,
        outcome::Outcome,
        retry::{self, SEND_WITHIN},
    },
};

/// How long the sync keeps searching for an abandoned call.
const WATCH: Duration = Duration::from_secs(3600);

impl Reconciler<'_> {
    pub async fn send(
        &self,
        resource: Option<&ResourceRow>,
        call: &PlannedCall,
        goal: &Goal<Value>,
    ) -> Result<Outcome, Halt> {
        // Computed before the intent's deadline, so that this deadline is never the later one.
        let timing = (priority_of(goal), Some(Instant::now() + SEND_WITHIN));
        let intent = match self.open(resource, call, goal).await? {
            Ok(intent) => intent,
            Err(hold) => return Ok(Outcome::Failed(hold)),
        };
        let handle = resource.map(ResourceRow::handle).unwrap_or_default();
        let result = self.cloud.send(timing, &handle, &intent.intent(), goal.change().map(|change| &change.now)).await;

        let which = handle
            .provider_id
            .filter(|_| resource.is_some_and(|resource| resource.role != ResourceRole::Current))
            .map(|id| format!(" ({id})"))
            .unwrap_or_default();
        let mut tx = self.lease.begin().await?;
        match &result {
            Ok(handle) => {
                self.done(
                    &mut tx,
                    &intent,
                    handle,
                    EventType::CallSent,
                    format!("Asked the provider to {}{which}", call.summary),
                )
                .await?
            }
            Err(fault) if fault.class == FaultClass::OutcomeUnknown && call.repeat != Repeat::Safe => {
                intents::set_unanswered(&mut tx, intent.token).await?;
                let message =
                    format!("No clear answer to \"{}\". Looking for its effect before anything else", call.summary);
                self.emit(&mut tx, EventType::CallUnknown, message);
            }
            Err(fault) if fault.class == FaultClass::OutcomeUnknown => {
                intents::abandon(&mut tx, intent.token, WATCH).await?
            }
            Err(_) => intents::delete(&mut tx, intent.token).await?,
        }
        tx.commit().await?;
        Ok(result.map(|_| Outcome::Sent)?)
    }

    /// Commits the intent. Reads `protected` and `observe_only` again, since this is their last
    /// chance to stop the call.
    async fn open(
        &self,
        resource: Option<&ResourceRow>,
        call: &PlannedCall,
        goal: &Goal<Value>,
    ) -> Result<Result<IntentRow, JobError>, Halt> {
        let ClusterRow { id: cluster_id, revision, region, .. } = self.cluster;
        let mut tx = self.lease.begin_unless_stopped().await?;
        let cluster = clusters::get(&mut tx, *cluster_id).await?;
        let is_waste = resource.is_some_and(|it| it.role == ResourceRole::Surplus || it.pending_teardown.is_some());
        let hold = if goal.destroys() { cluster.hold() } else { cluster.ban_on_changes() };
        if let Some(hold) = hold.filter(|_| !is_waste || cluster.read_only) {
            return Ok(Err(hold));
        }
        let resource_id = match resource {
            Some(resource) => resource.id,
            None => {
                let (identity, role, attempt) = (&self.cloud.identity, ResourceRole::Current, Attempt::default());
                resources::insert(&mut tx, NewResource { cluster_id: *cluster_id, identity, region, role, attempt })
                    .await?
            }
        };
        let creates = matches!(goal, Goal::Converge(_)) && resource.is_none_or(|resource| !resource.was_accepted());
        let new = NewIntent {
            resource_id,
            job_id: self.lease.job.id,
            revision: *revision,
            call,
            creates,
            send_within: SEND_WITHIN,
        };
        let intent = intents::open(&mut tx, new).await?;
        cluster_state::update(&mut tx).await?;
        tx.commit().await?;
        Ok(Ok(intent))
    }

    /// Finds out what became of the resource's open intent.
    pub async fn settle(&self, resource: &ResourceRow) -> Result<Outcome, Halt> {
        let intent = intents::open_on(&mut *self.lease.app.db().await?, resource.id).await?;
        let summary = &intent.summary;
        let found = match intent.repeat {
            Repeat::Safe => Ok(Vec::new()),
            _ => self.cloud.find(Priority::Urgent, &resource.handle(), &intent.intent()).await,
        };
        // If the cluster is gone, the call's effect on that cluster is gone too.
        let found = found.or_else(|fault| if fault.class == FaultClass::Gone { Ok(Vec::new()) } else { Err(fault) })?;

        if found.is_empty() && intent.repeat == Repeat::SameToken && !self.cloud.account.read_only {
            return self.send_again(resource, &intent).await;
        }

        let mut tx = self.lease.begin().await?;
        let outcome = if let Some(handle) = found.first() {
            self.done(&mut tx, &intent, handle, EventType::CallFound, format!("Found the effect of \"{summary}\""))
                .await?;
            // The token was sent once, so any second cluster that has it is somebody's copy.
            for copy in found[1..].iter().filter(|_| intent.creates).filter_map(|copy| copy.provider_id.as_ref()) {
                self.emit(
                    &mut tx,
                    EventType::TwinReported,
                    format!("{copy} carries this cluster's tags, but Muster did not make it"),
                );
            }
            Outcome::Again
        } else if intent.repeat == Repeat::Safe {
            intents::abandon(&mut tx, intent.token, WATCH).await?;
            Outcome::Again
        } else if retry::is_lost(intent.empty_scans + 1, intent.silence, self.cloud.account.settle_seconds) {
            self.abandon(&mut tx, &intent).await?
        } else {
            intents::count_empty_scan(&mut tx, intent.token).await?;
            Outcome::Wait(format!("Finding out whether the provider got \"{summary}\""))
        };
        tx.commit().await?;
        Ok(outcome)
    }

    /// Resends the call with the same token and content. A provider that got the first call replays its answer.
    async fn send_again(&self, resource: &ResourceRow, intent: &IntentRow) -> Result<Outcome, Halt> {
        let app = self.lease.app;
        // Use the intent's revision and fallback, since the first request may have created the resource from them.
        let (mut db, then) = (app.db().await?, ClusterRow { revision: intent.revision, ..self.cluster.clone() });
        let lineage = Lineage {
            applied_revision: resource.lineage.applied_revision.min(Some(intent.revision)),
            ..resource.lineage
        };
        let desired = History::along(app, &mut db, &then, lineage).await.and_then(|it| it.desired(&it.current)).ok();
        drop(db);
        let timing = (Priority::Urgent, None);
        let result = self.cloud.send(timing, &resource.handle(), &intent.intent(), desired.as_ref()).await;

        let mut tx = self.lease.begin().await?;
        match result {
            Ok(handle) => {
                self.done(
                    &mut tx,
                    intent,
                    &handle,
                    EventType::CallFound,
                    format!("Got the answer to \"{}\"", intent.summary),
                )
                .await?
            }
            // The provider rejects the call itself, so it rejected the first request too. The next iteration plans
            // again.
            Err(Fault {
                class: FaultClass::Permanent | FaultClass::NoCapacity | FaultClass::NotYet | FaultClass::Gone,
                ..
            }) => {
                intents::abandon(&mut tx, intent.token, WATCH).await?;
            }
            Err(fault) => return Err(fault.into()),
        }
        tx.commit().await?;
        Ok(Outcome::Again)
    }

    async fn abandon(&self, tx: &mut LockedCluster<'_>, intent: &IntentRow) -> Result<Outcome, Halt> {
        let summary = &intent.summary;
        intents::abandon(tx, intent.token, WATCH).await?;
        self.emit(tx, EventType::CallAbandoned, format!("\"{summary}\" left no trace at the provider"));
        if intent.repeat == Repeat::Never && self.lease.job.job_type.applies_document() {
            let message =
                format!("It is unknown whether the provider got \"{summary}\", and Muster never sends that twice.");
            let hint =
                "The timeline will say if it arrives within the hour. To send it anyway, rename it in the document.";
            return Ok(Outcome::Failed(JobError::new(JobErrorCode::OutcomeUnknown, message, Some(hint))));
        }
        Ok(Outcome::Again)
    }

    async fn done(
        &self,
        tx: &mut LockedCluster<'_>,
        intent: &IntentRow,
        handle: &Handle<Value>,
        event_type: EventType,
        message: String,
    ) -> Result<(), Halt> {
        intents::set_done(tx, intent.token).await?;
        resources::set_handle(tx, intent.resource_id, handle, intent.revision).await?;
        let id = handle.provider_id.as_ref().filter(|_| intent.creates).map(|id| format!(": {id}")).unwrap_or_default();
        self.emit(tx, event_type, message + &id);
        Ok(())
    }

    fn emit(&self, tx: &mut LockedCluster<'_>, event_type: EventType, message: String) {
        tx.emit(Some(self.lease.job.id), event_type, message);
    }
}
