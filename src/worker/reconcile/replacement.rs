//! Replaces a cluster's current resource with a new one.
//!
//! Until the switch the old resource is only read, so a failure or a cancel leaves it intact and ends the successor.
//! After the switch the old resource is `Retired`, and any job, or the sync, has it torn down.

use muster_core::model::{EventType, JobError, JobErrorCode, ResourceState, Transition, counted};
use muster_providers::{DesiredChange, Goal, Next};

use super::{Reconciler, cause_of_end};
use crate::{
    app::clusters::observations,
    app::{
        LockedCluster, Priority,
        documents::history::{self, History},
    },
    store::{
        clusters, drifts,
        resources::{self, ResourceRole, ResourceRow},
        steps,
    },
    worker::{lease::Halt, outcome::Outcome, retry},
};

impl Reconciler<'_> {
    pub async fn replace(
        &self,
        old: &ResourceRow,
        successor: Option<&ResourceRow>,
        history: &History,
    ) -> Result<Outcome, Halt> {
        if let Some(successor) = successor {
            match self.bring_up(successor).await? {
                Outcome::Done => {}
                Outcome::Failed(error) => {
                    let message = format!("The new one failed. {}", error.reason());
                    return Ok(untouched(JobError { message, ..error }));
                }
                Outcome::Wait(progress) => return Ok(Outcome::Wait(format!("The new cluster: {progress}"))),
                outcome => return Ok(outcome),
            }
        }

        let change = DesiredChange { is_new: !old.has_been_ready(), ..history.change()? };
        // Ask the adapter how it would end the old resource. No call is sent.
        let (priority, goal) = (Priority::Asked, Goal::End(Some(change)));
        let (observation, next) =
            observations::split(self.cloud.observe_and_plan(priority, &old.handle(), &goal, &[]).await);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let observed = observations::record(&mut tx, self.cloud, self.cluster, old, observation).await?;
        if observed.as_ref().is_some_and(|observed| observed.phase.is_over()) {
            return self.switch(tx, old, successor).await;
        }
        tx.commit().await?;

        match (observed, next) {
            (None, _) => return Ok(Outcome::Wait(observations::UNKNOWN.into())),
            (_, Next::Failed(fault)) => return Ok(untouched((&fault).into())),
            _ => {}
        }
        let has_been_ready = old.has_been_ready();
        let builds_first =
            successor.is_none() && history.coexistence_conflict(history.newest(), has_been_ready)?.is_none();
        if has_been_ready && !builds_first {
            let unfinished = self.cloud.unfinished_work(priority, &old.handle()).await?;
            if unfinished > 0 {
                return Ok(self.await_work(unfinished));
            }
        }

        let mut tx = self.lease.begin_unless_stopped().await?;
        if let Some(error) = clusters::get(&mut tx, old.cluster_id).await?.hold() {
            return Ok(untouched(error));
        }
        if !builds_first {
            // The provider's list can lag behind a step that Muster has just sent.
            let in_flight = steps::in_flight(&mut tx, old.id).await?;
            if in_flight > 0 {
                return Ok(self.await_work(in_flight as usize));
            }
            return self.switch(tx, old, successor).await;
        }
        resources::insert(&mut tx, old.sibling(ResourceRole::Successor)).await?;
        tx.commit().await?;
        Ok(Outcome::Again)
    }

    async fn bring_up(&self, successor: &ResourceRow) -> Result<Outcome, Halt> {
        if successor.has_ended() {
            return Ok(Outcome::Failed(cause_of_end(Some(successor)).1));
        }
        if successor.state() == ResourceState::TearingDown {
            return self.tear_down(successor).await;
        }
        let app = self.lease.app;
        let history = History::along(app, &mut *app.db().await?, self.cluster, successor.lineage).await?;
        let outcome = self.converge(Some(successor), &history).await?;
        if matches!(outcome, Outcome::Done) && !successor.has_been_ready() {
            let mut tx = self.lease.begin().await?;
            resources::transition(&mut tx, successor, &Transition::BecomeReady).await?;
            tx.commit().await?;
        }
        Ok(outcome)
    }

    fn await_work(&self, unfinished: usize) -> Outcome {
        let progress = format!("The old cluster has {} to finish", counted(unfinished as u64, "step"));
        if self.lease.job.age() < retry::CHANGE_TIMEOUT {
            return Outcome::Wait(progress);
        }
        let hint = "Stop its work, or let it finish, and apply again.";
        untouched(JobError::new(JobErrorCode::TimedOut, format!("{progress}, after two hours."), Some(hint)))
    }

    async fn switch(
        &self,
        mut tx: LockedCluster<'_>,
        old: &ResourceRow,
        successor: Option<&ResourceRow>,
    ) -> Result<Outcome, Halt> {
        let (cluster, old_id) = (old.cluster_id, old.provider_id.as_deref().unwrap_or("the old cluster"));
        resources::set_role(&mut tx, old.id, ResourceRole::Retired).await?;
        let message = match successor {
            Some(new) => {
                resources::set_role(&mut tx, new.id, ResourceRole::Current).await?;
                resources::set_applied(&mut tx, cluster).await?;
                let new_id = resources::get(&mut tx, new.id).await?.provider_id;
                format!("{} takes over from {old_id}", new_id.as_deref().unwrap_or("The new cluster"))
            }
            None => {
                resources::insert(&mut tx, old.sibling(ResourceRole::Current)).await?;
                format!("Ending {old_id} to make way for the new cluster")
            }
        };
        history::regroup(self.lease.app, &mut tx, cluster).await?;
        drifts::clear(&mut tx, cluster).await?;
        tx.emit(Some(self.lease.job.id), EventType::ClusterReplaced, message);
        tx.commit().await?;
        Ok(Outcome::Again)
    }
}

fn untouched(error: JobError) -> Outcome {
    let hint = "Apply a corrected document with consent to replace, or go back to the revision that is running.";
    Outcome::Failed(JobError {
        message: format!("The old cluster is untouched. {}", error.message),
        hint: error.hint.or(Some(hint.into())),
        ..error
    })
}
