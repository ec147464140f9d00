//! Puts a new resource in the place of a cluster's current one.
//!
//! Until the switch the old one is only read, so a failure or a cancel leaves it as it was, and the successor is ended.
//! After the switch it is `Retired`, and any job, or the sync, sees to its end.

use muster_core::model::{Ending, HAS_ENDED, JobError, counted};
use muster_providers::{Goal, Next, Want};

use super::{
    lease::Halt,
    observations, pace,
    pursuit::{Pursuit, Turn, cause_of_end},
};
use crate::{
    app::{
        Transaction, Urgency,
        history::{self, History},
    },
    store::{
        clusters, drifts,
        resources::{self, ResourceRow, Role},
        steps,
    },
};

impl Pursuit<'_> {
    pub async fn replace(
        &self,
        old: &ResourceRow,
        successor: Option<&ResourceRow>,
        history: &History,
    ) -> Result<Turn, Halt> {
        if let Some(successor) = successor {
            match self.bring_up(successor).await? {
                Turn::Done => {}
                Turn::Failed(error) => {
                    let message = format!("The new one failed. {}", error.message.trim_start_matches(HAS_ENDED));
                    return Ok(untouched(JobError { message, ..error }));
                }
                Turn::Wait(progress) => return Ok(Turn::Wait(format!("The new cluster: {progress}"))),
                turn => return Ok(turn),
            }
        }

        let want = Want { is_new: old.ready_at.is_none(), ..history.want()? };
        // Asks what ending the old one would take, without doing it.
        let (gate, goal) = (self.cloud.gate(Urgency::Asked), Goal::End(Some(want)));
        let (sight, next) = observations::split(self.cloud.connection.look(&gate, &old.handle(), &goal, &[]).await);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let observed = observations::record(&mut tx, self.cloud, self.cluster, old, sight).await?;
        if observed.as_ref().is_some_and(|observed| observed.phase.is_over()) {
            return self.switch(tx, old, successor).await;
        }
        tx.commit().await?;

        match (observed, next) {
            (None, _) => return Ok(Turn::Wait(observations::UNKNOWN.into())),
            (_, Next::Failed(fault)) => return Ok(untouched((&fault.scrubbed(&self.cloud.scrubber)).into())),
            _ => {}
        }
        let has_been_ready = old.ready_at.is_some();
        let builds_first = successor.is_none() && history.rivalry(history.newest(), has_been_ready)?.is_none();
        if has_been_ready && !builds_first {
            let unfinished = self.cloud.connection.unfinished_work(&gate, &old.handle()).await?;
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
        resources::insert(&mut tx, old.sibling(Role::Successor)).await?;
        tx.commit().await?;
        Ok(Turn::Again)
    }

    async fn bring_up(&self, successor: &ResourceRow) -> Result<Turn, Halt> {
        if successor.ended_at.is_some() {
            return Ok(Turn::Failed(cause_of_end(Some(successor)).1));
        }
        let app = self.lease.app;
        let history = History::along(app, &mut *app.db().await?, self.cluster, successor.lineage).await?;
        let turn = self.follow(Some(successor), &history).await?;
        if matches!(turn, Turn::Done) && successor.ready_at.is_none() {
            let mut tx = self.lease.begin().await?;
            resources::set_ready(&mut tx, successor.id).await?;
            tx.commit().await?;
        }
        Ok(turn)
    }

    fn await_work(&self, unfinished: usize) -> Turn {
        let progress = format!("The old cluster has {} to finish", counted(unfinished as u64, "step"));
        if self.lease.job.age() < pace::CHANGE_TIMEOUT {
            return Turn::Wait(progress);
        }
        let hint = "Stop its work, or let it finish, and apply again.";
        untouched(JobError::new("timed_out", format!("{progress}, after two hours."), Some(hint)))
    }

    async fn switch(
        &self,
        mut tx: Transaction<'_>,
        old: &ResourceRow,
        successor: Option<&ResourceRow>,
    ) -> Result<Turn, Halt> {
        let (cluster, old_id) = (old.cluster_id, old.provider_id.as_deref().unwrap_or("the old cluster"));
        resources::set_role(&mut tx, old.id, Role::Retired).await?;
        let message = match successor {
            Some(new) => {
                resources::set_role(&mut tx, new.id, Role::Current).await?;
                resources::set_applied(&mut tx, cluster).await?;
                let new_id = resources::get(&mut tx, new.id).await?.provider_id;
                format!("{} takes over from {old_id}", new_id.as_deref().unwrap_or("The new cluster"))
            }
            None => {
                resources::insert(&mut tx, old.sibling(Role::Current)).await?;
                format!("Ending {old_id} to make way for the new cluster")
            }
        };
        history::regroup(self.lease.app, &mut tx, cluster).await?;
        drifts::clear(&mut tx, cluster).await?;
        tx.emit(cluster, Some(self.lease.job.id), "cluster.replaced", message);
        tx.commit().await?;
        Ok(Turn::Again)
    }
}

fn untouched(error: JobError) -> Turn {
    let hint = "Apply a mended document with consent to replace, or go back to the revision that is running.";
    Turn::Failed(JobError {
        message: format!("The old cluster is untouched. {}", error.message),
        hint: error.hint.or(Some(hint.into())),
        ..error
    })
}
