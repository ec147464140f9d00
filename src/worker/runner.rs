//! Runs one job until it ends or has to wait.
//!
//! A job is a loop of short iterations, each of which starts from the database. To wait, the job goes back into the
//! queue, so it holds no task, connection or lock.

use std::{sync::Arc, time::Duration};

use muster_core::model::{DEFAULT_RATE_FACTOR, Fault, FaultClass, JobError, JobErrorCode, JobGoal};

use super::{
    lease::{Halt, Lease},
    outcome::Outcome,
    reconcile,
    retry::{self, AfterFault, RetryContext},
    runs, steps,
};
use crate::{
    app::{
        self, App,
        context::{
            backoff::{self, without_panic},
            cloud,
            counters::Counter,
        },
        documents::recording,
    },
    store::queue::{self, Claim, Snooze},
};

#[tracing::instrument(name = "job", skip_all, fields(job_id = %job.id, cluster_id = %job.cluster_id))]
pub async fn run(app: Arc<App>, job: Claim) {
    let lease = Lease { app: &app, job: &job };
    let must_finish = job.job_type.traits().must_finish;
    let retry = RetryContext { faults: job.faults, is_settling: false, must_finish, rate_factor: DEFAULT_RATE_FACTOR };
    let runner = Runner { lease: &lease, retry };
    // Poll the work first: once it has released the job, the heartbeat would report the lease as lost.
    let result = tokio::select! {
        biased;
        result = without_panic(runner.run()) => result,
        () = lease.keep() => Err(Halt::LeaseLost),
    };
    match result {
        Ok(()) | Err(Halt::Stopped) => {}
        Err(Halt::LeaseLost) => tracing::warn!("another worker has taken the job over"),
        Err(Halt::Error(error)) => {
            app.report("jobs", &error);
            // After an outage the lease runs out, and the job resumes.
            if error.outage().is_none()
                && let Err(error) = put_off(&app, &job, &error).await
            {
                app.report("jobs", &error);
            }
        }
    }
}

/// Delays a job that has panicked or cannot record its own failure, so that it is not retried in a tight loop.
async fn put_off(app: &App, job: &Claim, error: &app::Error) -> app::Result<()> {
    let (first, longest) = backoff::PAUSES;
    let snooze = longest.min(first * (1 << job.faults.clamp(0, 16)));
    let error = JobError::new(JobErrorCode::Internal, backoff::cause_for_users(error), None);
    Ok(queue::put_off(&mut *app.db().await?, job, snooze, &error).await?)
}

struct Runner<'a> {
    lease: &'a Lease<'a>,
    retry: RetryContext,
}

impl<'a> Runner<'a> {
    async fn run(mut self) -> Result<(), Halt> {
        let snooze =
            |duration, progress, faults| Snooze { duration, progress, error: None, faults, costs_attempt: false };
        loop {
            let Lease { app, job } = *self.lease;
            let outcome = recording::during(app, job.cluster_id, job.is_recorded, self.iterate()).await;
            if matches!(outcome, Ok(Outcome::Sent | Outcome::Postponed))
                || (matches!(outcome, Ok(Outcome::Wait(_) | Outcome::HeldBack(_))) && !self.retry.is_settling)
            {
                self.retry.faults = 0;
            }
            return match outcome {
                Ok(Outcome::Again | Outcome::Sent | Outcome::Postponed) if !self.lease.app.shutdown.is_cancelled() => {
                    continue;
                }
                Ok(Outcome::Again | Outcome::Sent | Outcome::Postponed) | Err(Halt::Stopped) => {
                    self.lease.snooze(snooze(Duration::ZERO, None, self.retry.faults)).await
                }
                Ok(Outcome::Wait(progress)) => {
                    let duration = retry::poll_interval(self.lease.job.age(), self.retry.rate_factor);
                    self.lease.snooze(snooze(duration, Some(&progress), self.retry.faults)).await
                }
                Ok(Outcome::HeldBack(progress)) => {
                    // Jobs that poll together would otherwise meet the limit together each time.
                    let interval = retry::poll_interval(self.lease.job.age(), self.retry.rate_factor);
                    let duration = interval.mul_f64(rand::random_range(0.3..1.0));
                    self.lease.snooze(snooze(duration, Some(&progress), self.retry.faults)).await
                }
                Ok(Outcome::Done) => self.lease.finish(Ok(())).await,
                Ok(Outcome::Failed(error)) => self.lease.finish(Err(error)).await,
                Ok(Outcome::Cancelled(why)) => self.lease.finish_as_cancelled(why).await,
                Err(Halt::Error(app::Error::Provider(fault))) => self.handle_fault(fault).await,
                Err(Halt::Error(error)) if error.outage().is_some() => Err(error.into()),
                Err(Halt::Error(error)) => {
                    tracing::error!("a job failed: {:#}", anyhow::Error::from(error));
                    self.handle_fault(Fault::new(
                        FaultClass::Transient,
                        "Muster failed. The cause is in the worker's log.",
                    ))
                    .await
                }
                Err(Halt::LeaseLost) => Err(Halt::LeaseLost),
            };
        }
    }

    async fn iterate(&mut self) -> Result<Outcome, Halt> {
        match self.lease.job.job_type.goal() {
            JobGoal::FollowStep => steps::iterate(self.lease, &mut self.retry).await,
            JobGoal::FollowRun => runs::iterate(self.lease).await,
            JobGoal::ApplyDocument
            | JobGoal::ApplySizes
            | JobGoal::ApplyTags
            | JobGoal::Start
            | JobGoal::Stop
            | JobGoal::Terminate
            | JobGoal::Forget
            | JobGoal::Observe
            | JobGoal::CleanUp => reconcile::iterate(self.lease, &mut self.retry).await,
        }
    }

    async fn handle_fault(&self, fault: Fault) -> Result<(), Halt> {
        let job = self.lease.job;
        if fault.class == FaultClass::Credentials {
            cloud::suspect(self.lease.app, job.account_id).await?;
        }
        let error = JobError::from(&fault);
        self.lease.app.counts.add(Counter::ProviderFaults, &[("code", &error.code.to_string())]);
        let throttled = matches!(fault.class, FaultClass::Throttled { .. });
        let faults = self.retry.faults + i32::from(!throttled);
        match retry::after_fault(fault.class, faults, self.retry.must_finish, self.retry.rate_factor) {
            AfterFault::GiveUp => self.lease.finish(Err(error)).await,
            AfterFault::Retry { after, costs_attempt } => {
                // Add jitter, so that jobs that failed together do not retry together.
                let duration = after.mul_f64(rand::random_range(1.0..1.25));
                let error = (!throttled).then_some(&error);
                let progress =
                    (throttled && job.progress.is_none()).then_some("Waiting for the provider's request limit");
                self.lease.snooze(Snooze { duration, progress, error, faults, costs_attempt }).await
            }
        }
    }
}
