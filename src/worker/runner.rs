//! Runs one job until it ends or has to wait.
//!
//! All goals go the same way: settle any call in doubt, observe, ask the adapter what comes next, do that, and
//! record it. Waiting gives the job back to the queue, so it holds no task, connection or lock.

use std::{sync::Arc, time::Duration};

use muster_core::model::{DEFAULT_RATE_FACTOR, Ending, Fault, FaultClass, JobError, JobType, Phase, Scrubber};
use muster_providers::Goal;

use super::{
    lease::{Halt, Lease},
    reconciler::{Outcome, Reconciler, cause_of_end},
    retry::{self, AfterFault},
    runs, steps,
    teardown::Need,
};
use crate::{
    app::{
        self, App,
        context::{
            backoff::{self, without_panic},
            cloud::{self, Cloud},
            counters::Counter,
        },
        documents::history::History,
    },
    store::{
        clusters::{self, ClusterRow},
        queue::{self, Claim, Snooze},
        resources::{self, ResourceRole, ResourceRow},
    },
};

#[tracing::instrument(name = "job", skip_all, fields(job_id = %job.id, cluster_id = %job.cluster_id))]
pub async fn run(app: Arc<App>, job: Claim) {
    let lease = Lease { app: &app, job: &job };
    let retry = RetryContext {
        is_settling: false,
        // Giving up on these would leave a bill running.
        must_finish: matches!(job.job_type, JobType::Terminate | JobType::Cleanup | JobType::Run),
        rate_factor: DEFAULT_RATE_FACTOR,
        scrubber: Scrubber::default(),
    };
    let runner = Runner { lease: &lease, faults: job.faults, retry };
    // The work comes first: once it has given the job back, the heartbeat would report the lease as lost.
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

/// For a job that has panicked, or cannot even record its own failure. It must not be taken up again at once, for ever.
async fn put_off(app: &App, job: &Claim, error: &app::Error) -> app::Result<()> {
    let (first, longest) = backoff::PAUSES;
    let snooze = longest.min(first * (1 << job.faults.clamp(0, 16)));
    let error = JobError::new("internal", backoff::cause_for_users(error), None);
    Ok(queue::put_off(&mut *app.db().await?, job, snooze, &error).await?)
}

struct Runner<'a> {
    lease: &'a Lease<'a>,
    /// In a row. Only a call that works, or a look that finds nothing to send, ends the row.
    faults: i32,
    retry: RetryContext,
}

/// What a turn finds out that bears on how the job goes on after it.
pub struct RetryContext {
    /// The turn was about a call in doubt.
    pub is_settling: bool,
    pub must_finish: bool,
    rate_factor: f64,
    scrubber: Scrubber,
}

impl RetryContext {
    pub fn take_from(&mut self, cloud: &Cloud) {
        (self.rate_factor, self.scrubber) = (cloud.account.rate_factor, cloud.scrubber.clone());
    }
}

/// What the database says, read afresh for every turn.
struct Facts {
    cluster: ClusterRow,
    resources: Vec<ResourceRow>,
    /// An error matters only to jobs that need the document. A terminate does not.
    history: app::Result<History>,
}

impl<'a> Runner<'a> {
    async fn run(mut self) -> Result<(), Halt> {
        let snooze =
            |duration, progress, faults| Snooze { duration, progress, error: None, faults, costs_attempt: false };
        loop {
            let turn = match self.lease.job.job_type {
                JobType::Step => steps::turn(self.lease, &mut self.retry).await,
                JobType::Run => runs::turn(self.lease).await,
                _ => self.turn().await,
            };
            if matches!(turn, Ok(Outcome::Sent | Outcome::Postponed))
                || (matches!(turn, Ok(Outcome::Wait(_))) && !self.retry.is_settling)
            {
                self.faults = 0;
            }
            return match turn {
                Ok(Outcome::Again | Outcome::Sent | Outcome::Postponed) if !self.lease.app.shutdown.is_cancelled() => {
                    continue;
                }
                Ok(Outcome::Again | Outcome::Sent | Outcome::Postponed) | Err(Halt::Stopped) => {
                    self.lease.snooze(snooze(Duration::ZERO, None, self.faults)).await
                }
                Ok(Outcome::Wait(progress)) => {
                    let duration = retry::next_look(self.lease.job.age(), self.retry.rate_factor);
                    self.lease.snooze(snooze(duration, Some(&progress), self.faults)).await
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

    async fn handle_fault(&self, fault: Fault) -> Result<(), Halt> {
        let (job, fault) = (self.lease.job, fault.scrubbed(&self.retry.scrubber));
        if fault.class == FaultClass::Credentials {
            cloud::suspect(self.lease.app, job.account_id).await?;
        }
        let error = JobError::from(&fault);
        self.lease.app.counts.add(Counter::ProviderFaults, &[("code", &error.code)]);
        let throttled = matches!(fault.class, FaultClass::Throttled { .. });
        let faults = self.faults + i32::from(!throttled);
        match retry::after_fault(fault.class, faults, self.retry.must_finish, self.retry.rate_factor) {
            AfterFault::GiveUp => self.lease.finish(Err(error)).await,
            AfterFault::Retry { after, costs_attempt } => {
                // Spread out, or jobs that failed together would come back together.
                let duration = after.mul_f64(rand::random_range(1.0..1.25));
                let error = (!throttled).then_some(&error);
                let progress =
                    (throttled && job.progress.is_none()).then_some("Waiting for the provider's request limit");
                self.lease.snooze(Snooze { duration, progress, error, faults, costs_attempt }).await
            }
        }
    }

    async fn turn(&mut self) -> Result<Outcome, Halt> {
        let facts = self.facts().await?;
        let postponed = facts.resources.iter().filter(|it| it.exists()).find_map(|it| it.postponed_because.clone());
        Ok(match (self.advance(facts).await?, postponed) {
            // It has not succeeded, and the cause has had its one notice.
            (Outcome::Done, Some(why)) if self.lease.job.job_type == JobType::Cleanup => {
                Outcome::Cancelled(JobError::new("postponed", why, Some("Muster tries again later.")))
            }
            (turn, _) => turn,
        })
    }

    async fn advance(&mut self, Facts { cluster, resources, history }: Facts) -> Result<Outcome, Halt> {
        let job_type = self.lease.job.job_type;
        let with_role = |role| resources.iter().find(|resource| resource.role == role);
        let current = with_role(ResourceRole::Current);
        let has_current = current.is_some_and(ResourceRow::exists);
        let need = Need::of(job_type, has_current);
        let is_leftover = |it: &&ResourceRow| {
            matches!(it.role, ResourceRole::Retired | ResourceRole::Surplus)
                || (it.pending_teardown.is_some() && job_type == JobType::Cleanup)
        };
        let is_skipped =
            |it: &&ResourceRow| need == Need::Optional && is_leftover(it) && it.postponed_because.is_some();
        let existing = resources.iter().filter(|it| it.exists() && !is_skipped(it));
        let unsettled = existing.clone().find(|resource| resource.unsettled);
        let leftover = existing.clone().find(|it| ends_first(job_type, it.role, has_current, cluster.hold().is_some()));
        let leftover = leftover.or(existing.clone().find(|it| it.role == ResourceRole::Current && is_leftover(it)));

        let has_remains = current.is_some_and(|resource| resource.exists() && resource.pending_teardown.is_some());
        let is_idle = match current {
            _ if job_type == JobType::Forget => !has_remains,
            Some(resource) if resource.exists() => is_skipped(&resource),
            _ => !job_type.applies_document() || current.is_some_and(|resource| resource.ended_at.is_some()),
        };
        if is_idle && unsettled.or(leftover).is_none() {
            return Ok(outcome_of_end(job_type, current));
        }

        let mut cloud = Cloud::open(self.lease.app, cluster.account_id, &cluster.region).await?;
        cloud.scrubber.learn(history.iter().flat_map(History::secrets));
        self.retry.take_from(&cloud);
        resources.iter().filter(|it| it.ended_at.is_none()).try_for_each(|it| cloud.check_reaches(it))?;
        let reconciler = Reconciler { lease: self.lease, cloud: &cloud, cluster: &cluster };

        self.retry.is_settling = unsettled.is_some();
        if let Some(resource) = unsettled {
            let turn = reconciler.settle(resource).await;
            return match is_leftover(&resource) {
                true => reconciler.postpone_if_stuck(resource, turn, (need, self.faults)).await,
                false => turn,
            };
        }
        if let Some(leftover) = leftover {
            let turn = reconciler.tear_down(leftover).await;
            return Ok(match reconciler.postpone_if_stuck(leftover, turn, (need, self.faults)).await? {
                Outcome::Wait(_) => {
                    Outcome::Wait(format!("Ending {}", leftover.provider_id.as_deref().unwrap_or("what is left")))
                }
                turn => turn,
            });
        }
        match (current, history) {
            (Some(old), Ok(history)) if history.replacement.is_some() && job_type == JobType::Replace => {
                reconciler.replace(old, with_role(ResourceRole::Successor), &history).await
            }
            (_, Ok(history)) if history.replacement.is_some() && job_type.applies_document() => {
                let hint = Some("Apply it again, with consent to replace.");
                Ok(Outcome::Failed(JobError::new("replacement_required", "The document takes a new cluster.", hint)))
            }
            (_, Ok(history)) => reconciler.follow(current, &history).await,
            (Some(resource), Err(_)) if has_remains => reconciler.tear_down(resource).await,
            (Some(resource), Err(_)) if job_type == JobType::Terminate => {
                reconciler.reconcile(resource, &Goal::End(None), None).await
            }
            (_, Err(error)) => Err(error.into()),
        }
    }

    async fn facts(&self) -> Result<Facts, Halt> {
        let (app, id) = (self.lease.app, self.lease.job.cluster_id);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let cluster = clusters::get(&mut tx, id).await?;
        let resources = resources::of_cluster(&mut tx, id).await?;
        let history = match History::of(app, &mut tx, &cluster).await {
            Err(app::Error::Database(error)) => return Err(error.into()),
            history => history,
        };
        Ok(Facts { cluster, resources, history })
    }
}

/// Whether a job ends a resource in this role before it sees to the current one. One that the provider refuses to end
/// must not keep the current one from being scaled or terminated.
fn ends_first(job_type: JobType, role: ResourceRole, has_current: bool, is_held: bool) -> bool {
    match (role, job_type) {
        (ResourceRole::Current | ResourceRole::Successor, _) => false,
        _ if !has_current => true,
        (_, JobType::Terminate) => false,
        (ResourceRole::Surplus, _) | (ResourceRole::Retired, JobType::Replace) => true,
        (ResourceRole::Retired, JobType::Cleanup | JobType::Forget) => !is_held,
        (ResourceRole::Retired, _) => false,
    }
}

/// How a job ends that has nothing left to do at the provider.
fn outcome_of_end(job_type: JobType, resource: Option<&ResourceRow>) -> Outcome {
    match (job_type, cause_of_end(resource)) {
        (JobType::Terminate | JobType::Forget, _) => Outcome::Done,
        _ if job_type.is_upkeep() => Outcome::Done,
        (JobType::Create | JobType::Replace, (Phase::Ended(Ending::Finished), _)) => Outcome::Done,
        (_, (_, error)) => Outcome::Failed(error),
    }
}
