//! Ends what a cluster no longer runs on: a replaced resource, a late twin, or what a failed create left.
//!
//! Nobody is watching by then, so these are ended with more care than a user's terminate. One that somebody has
//! protected or given work stays. One that cannot be ended is tried again later, and holds up nothing else.

use muster_core::model::{FaultClass, JobError, JobType, Observed, Phase, counted};
use muster_providers::{DesiredChange, Goal};

use super::{
    lease::Halt,
    reconciler::{Outcome, Reconciler},
    retry::{self, AfterFault},
};
use crate::{
    app::{
        self, Priority,
        context::backoff::{self, Item, Notice, Task},
        documents::history::History,
    },
    store::resources::{ResourceRole, ResourceRow},
};

/// Faults in a row after which a job goes on without ending a leftover. That takes about 7 seconds.
const FAULTS_BEFORE_POSTPONING: i32 = 3;
/// The same for a job that fails if it cannot end it: about 2 minutes.
const FAULTS_BEFORE_FAILING: i32 = 7;

/// What a job makes of a leftover that cannot be ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    /// It goes on, and leaves the leftover to a later cleanup.
    Optional,
    /// It fails, although the cluster has a resource to run on.
    Required,
    /// Nothing else is left to do, so it keeps trying for as long as any job would.
    Essential,
}

impl Need {
    pub fn of(job_type: JobType, has_current: bool) -> Self {
        match (job_type, has_current) {
            (JobType::Cleanup, _) => Self::Optional,
            (JobType::Terminate, _) | (_, false) => Self::Essential,
            (JobType::Replace | JobType::Forget, true) => Self::Required,
            (_, true) => Self::Optional,
        }
    }

    fn gives_up(self, class: FaultClass, faults: i32) -> bool {
        let limit = match self {
            Self::Optional => FAULTS_BEFORE_POSTPONING,
            Self::Required => FAULTS_BEFORE_FAILING,
            Self::Essential => i32::MAX,
        };
        let is_final = retry::after_fault(class, faults + 1, true, 1.0) == AfterFault::GiveUp;
        is_final || (faults >= limit && !matches!(class, FaultClass::Throttled { .. }))
    }
}

impl Reconciler<'_> {
    pub async fn tear_down(&self, resource: &ResourceRow) -> Result<Outcome, Halt> {
        let app = self.lease.app;
        // Without its documents no protection counts as Muster's own.
        let change = match History::along(app, &mut *app.db().await?, self.cluster, resource.lineage).await {
            Err(error @ app::Error::Database(_)) => return Err(error.into()),
            history => history.and_then(|history| history.change()).ok(),
        };
        let change = change.map(|change| DesiredChange { is_new: resource.ready_at.is_none(), ..change });
        let was_in_service = resource.role == ResourceRole::Retired && resource.pending_teardown.is_none();
        self.reconcile(resource, &if was_in_service { Goal::End(change) } else { Goal::Discard(change) }, None).await
    }

    /// Asked just before each call to a leftover. Whoever terminates the cluster has agreed to lose its work.
    pub async fn work_in_the_way(&self, resource: &ResourceRow, observed: &Observed) -> Result<Option<JobError>, Halt> {
        let is_leftover = matches!(resource.role, ResourceRole::Retired | ResourceRole::Surplus);
        if !is_leftover || observed.phase != Phase::Ready || self.lease.job.job_type == JobType::Terminate {
            return Ok(None);
        }
        let (connection, limiter, handle) =
            (&self.cloud.connection, self.cloud.limiter(Priority::Urgent), resource.handle());
        let unfinished = connection.unfinished_work(&limiter, &handle).await?;
        // The steps of a twin's own spec are a second run of the same work, which is what has to stop.
        if unfinished == 0
            || (resource.role == ResourceRole::Surplus && !connection.holds_other_work(&limiter, &handle).await?)
        {
            return Ok(None);
        }
        let message = format!("Somebody has given it work: {} to finish.", counted(unfinished as u64, "step"));
        Ok(Some(JobError::new("has_work", message, Some("Let the work finish, or cancel it at the provider."))))
    }

    /// Takes the outcome of a turn on a leftover, and postpones the leftover if it cannot be ended now.
    pub async fn postpone_if_stuck(
        &self,
        leftover: &ResourceRow,
        turn: Result<Outcome, Halt>,
        (need, faults): (Need, i32),
    ) -> Result<Outcome, Halt> {
        let (error, notice) = match turn {
            Ok(Outcome::Failed(error)) => (error, Notice::Now),
            Err(Halt::Error(app::Error::Provider(fault))) if need.gives_up(fault.class, faults) => {
                let notice = if fault.class == FaultClass::Permanent { Notice::Now } else { Notice::IfItLasts };
                ((&fault.scrubbed(&self.cloud.scrubber)).into(), notice)
            }
            turn => return turn,
        };
        let what = if leftover.role == ResourceRole::Retired { "The old cluster" } else { "The unwanted cluster" };
        let id = leftover.provider_id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
        let message = format!("{what}{id} still runs, and is billed. {}.", error.message.trim_end_matches('.'));
        let mut tx = self.lease.begin().await?;
        let item = Item { task: Task::Cleanup, id: leftover.id, cluster_id: leftover.cluster_id };
        backoff::record(&mut tx, item, &message, if need == Need::Optional { notice } else { Notice::Given }).await?;
        tx.commit().await?;
        Ok(if need == Need::Optional { Outcome::Postponed } else { Outcome::Failed(JobError { message, ..error }) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminate_or_a_cluster_with_nothing_to_run_on_waits_out_a_long_outage() {
        for (job_type, has_current, gives_up) in [
            (JobType::Cleanup, false, true),
            (JobType::Scale, true, true),
            (JobType::Replace, true, true),
            (JobType::Replace, false, false),
            (JobType::Terminate, true, false),
        ] {
            let need = Need::of(job_type, has_current);
            assert_eq!(need.gives_up(FaultClass::Transient, 100), gives_up, "{job_type}");
            assert!(need.gives_up(FaultClass::Permanent, 0) && !need.gives_up(FaultClass::Transient, 0), "{job_type}");
        }
    }
}
