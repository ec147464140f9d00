//! Runs one job until it ends or has to wait.
//!
//! All goals go the same way: settle any call in doubt, observe, ask the adapter what comes next, do that, and
//! record it. Waiting gives the job back to the queue, so it holds no task, connection or lock.

use std::{sync::Arc, time::Duration};

use muster_core::model::{DEFAULT_RATE_FACTOR, Ending, Fault, FaultClass, JobError, JobType, Phase, Scrubber};
use muster_providers::Goal;

use super::{
    lease::{Halt, Lease},
    pace::{self, AfterFault},
    pursuit::{Pursuit, Turn, cause_of_end},
    runs, steps,
    teardown::Need,
};
use crate::{
    app::{
        self, App,
        backoff::{self, without_panic},
        cloud::{self, Cloud},
        history::History,
        monitoring::Counter,
    },
    store::{
        clusters::{self, ClusterRow},
        queue::{self, Claim, Pause},
        resources::{self, ResourceRow, Role},
    },
};

#[tracing::instrument(name = "job", skip_all, fields(job_id = %job.id, cluster_id = %job.cluster_id))]
pub async fn run(app: Arc<App>, job: Claim) {
    let lease = Lease { app: &app, job: &job };
    let bearings = Bearings {
        is_settling: false,
        // Giving up on these would leave a bill running.
        must_finish: matches!(job.job_type, JobType::Terminate | JobType::Cleanup | JobType::Run),
        rate_factor: DEFAULT_RATE_FACTOR,
        scrubber: Scrubber::default(),
    };
    let runner = Runner { lease: &lease, faults: job.faults, bearings };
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
    let pause = longest.min(first * (1 << job.faults.clamp(0, 16)));
    let error = JobError::new("internal", backoff::cause_for_users(error), None);
    Ok(queue::put_off(&mut *app.db().await?, job, pause, &error).await?)
}

struct Runner<'a> {
    lease: &'a Lease<'a>,
    /// In a row. Only a call that works, or a look that finds nothing to send, ends the row.
    faults: i32,
    bearings: Bearings,
}

/// What a turn finds out that bears on how the job goes on after it.
pub struct Bearings {
    /// The turn was about a call in doubt.
    pub is_settling: bool,
    pub must_finish: bool,
    rate_factor: f64,
    scrubber: Scrubber,
}

impl Bearings {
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
        let pause =
            |duration, progress, faults| Pause { duration, progress, error: None, faults, costs_attempt: false };
        loop {
            let turn = match self.lease.job.job_type {
                JobType::Step => steps::turn(self.lease, &mut self.bearings).await,
                JobType::Run => runs::turn(self.lease).await,
                _ => self.turn().await,
            };
            if matches!(turn, Ok(Turn::Sent | Turn::Postponed))
                || (matches!(turn, Ok(Turn::Wait(_))) && !self.bearings.is_settling)
            {
                self.faults = 0;
            }
            return match turn {
                Ok(Turn::Again | Turn::Sent | Turn::Postponed) if !self.lease.app.shutdown.is_cancelled() => continue,
                Ok(Turn::Again | Turn::Sent | Turn::Postponed) | Err(Halt::Stopped) => {
                    self.lease.pause(pause(Duration::ZERO, None, self.faults)).await
                }
                Ok(Turn::Wait(progress)) => {
                    let duration = pace::next_look(self.lease.job.age(), self.bearings.rate_factor);
                    self.lease.pause(pause(duration, Some(&progress), self.faults)).await
                }
                Ok(Turn::Done) => self.lease.finish(Ok(())).await,
                Ok(Turn::Failed(error)) => self.lease.finish(Err(error)).await,
                Ok(Turn::Cancelled(why)) => self.lease.finish_as_cancelled(why).await,
                Err(Halt::Error(app::Error::Provider(fault))) => self.suffer(fault).await,
                Err(Halt::Error(error)) if error.outage().is_some() => Err(error.into()),
                Err(Halt::Error(error)) => {
                    tracing::error!("a job failed: {:#}", anyhow::Error::from(error));
                    self.suffer(Fault::new(FaultClass::Passing, "Muster failed. The cause is in the worker's log."))
                        .await
                }
                Err(Halt::LeaseLost) => Err(Halt::LeaseLost),
            };
        }
    }

    async fn suffer(&self, fault: Fault) -> Result<(), Halt> {
        let (job, fault) = (self.lease.job, fault.scrubbed(&self.bearings.scrubber));
        if fault.class == FaultClass::Credentials {
            cloud::suspect(self.lease.app, job.account_id).await?;
        }
        let error = JobError::from(&fault);
        self.lease.app.counts.add(Counter::ProviderFaults, &[("code", &error.code)]);
        let throttled = matches!(fault.class, FaultClass::Throttled { .. });
        let faults = self.faults + i32::from(!throttled);
        match pace::after_fault(fault.class, faults, self.bearings.must_finish, self.bearings.rate_factor) {
            AfterFault::GiveUp => self.lease.finish(Err(error)).await,
            AfterFault::Retry { after, costs_attempt } => {
                // Spread out, or jobs that failed together would come back together.
                let duration = after.mul_f64(rand::random_range(1.0..1.25));
                let error = (!throttled).then_some(&error);
                let progress =
                    (throttled && job.progress.is_none()).then_some("Waiting for the provider's request limit");
                self.lease.pause(Pause { duration, progress, error, faults, costs_attempt }).await
            }
        }
    }

    async fn turn(&mut self) -> Result<Turn, Halt> {
        let facts = self.facts().await?;
        let postponed = facts.resources.iter().filter(|it| it.exists()).find_map(|it| it.postponed_because.clone());
        Ok(match (self.advance(facts).await?, postponed) {
            // It has not succeeded, and the cause has had its one notice.
            (Turn::Done, Some(why)) if self.lease.job.job_type == JobType::Cleanup => {
                Turn::Cancelled(JobError::new("postponed", why, Some("Muster tries again later.")))
            }
            (turn, _) => turn,
        })
    }

    async fn advance(&mut self, Facts { cluster, resources, history }: Facts) -> Result<Turn, Halt> {
        let job_type = self.lease.job.job_type;
        let with_role = |role| resources.iter().find(|resource| resource.role == role);
        let current = with_role(Role::Current);
        let has_current = current.is_some_and(ResourceRow::exists);
        let need = Need::of(job_type, has_current);
        let is_leftover = |it: &&ResourceRow| {
            matches!(it.role, Role::Retired | Role::Surplus) || (it.demise.is_some() && job_type == JobType::Cleanup)
        };
        let is_skipped =
            |it: &&ResourceRow| need == Need::Optional && is_leftover(it) && it.postponed_because.is_some();
        let existing = resources.iter().filter(|it| it.exists() && !is_skipped(it));
        let unsettled = existing.clone().find(|resource| resource.unsettled);
        let leftover = existing.clone().find(|it| ends_first(job_type, it.role, has_current, cluster.hold().is_some()));
        let leftover = leftover.or(existing.clone().find(|it| it.role == Role::Current && is_leftover(it)));

        let has_remains = current.is_some_and(|resource| resource.exists() && resource.demise.is_some());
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
        self.bearings.take_from(&cloud);
        resources.iter().filter(|it| it.ended_at.is_none()).try_for_each(|it| cloud.check_reaches(it))?;
        let pursuit = Pursuit { lease: self.lease, cloud: &cloud, cluster: &cluster };

        self.bearings.is_settling = unsettled.is_some();
        if let Some(resource) = unsettled {
            let turn = pursuit.settle(resource).await;
            return match is_leftover(&resource) {
                true => pursuit.postpone_if_stuck(resource, turn, (need, self.faults)).await,
                false => turn,
            };
        }
        if let Some(leftover) = leftover {
            let turn = pursuit.tear_down(leftover).await;
            return Ok(match pursuit.postpone_if_stuck(leftover, turn, (need, self.faults)).await? {
                Turn::Wait(_) => {
                    Turn::Wait(format!("Ending {}", leftover.provider_id.as_deref().unwrap_or("what is left")))
                }
                turn => turn,
            });
        }
        match (current, history) {
            (Some(old), Ok(history)) if history.replacement.is_some() && job_type == JobType::Replace => {
                pursuit.replace(old, with_role(Role::Successor), &history).await
            }
            (_, Ok(history)) if history.replacement.is_some() && job_type.applies_document() => {
                let hint = Some("Apply it again, with consent to replace.");
                Ok(Turn::Failed(JobError::new("replacement_required", "The document takes a new cluster.", hint)))
            }
            (_, Ok(history)) => pursuit.follow(current, &history).await,
            (Some(resource), Err(_)) if has_remains => pursuit.tear_down(resource).await,
            (Some(resource), Err(_)) if job_type == JobType::Terminate => {
                pursuit.pursue(resource, &Goal::End(None), None).await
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
fn ends_first(job_type: JobType, role: Role, has_current: bool, is_held: bool) -> bool {
    match (role, job_type) {
        (Role::Current | Role::Successor, _) => false,
        _ if !has_current => true,
        (_, JobType::Terminate) => false,
        (Role::Surplus, _) | (Role::Retired, JobType::Replace) => true,
        (Role::Retired, JobType::Cleanup | JobType::Forget) => !is_held,
        (Role::Retired, _) => false,
    }
}

/// How a job ends that has nothing left to do at the provider.
fn outcome_of_end(job_type: JobType, resource: Option<&ResourceRow>) -> Turn {
    match (job_type, cause_of_end(resource)) {
        (JobType::Terminate | JobType::Forget, _) => Turn::Done,
        _ if job_type.is_upkeep() => Turn::Done,
        (JobType::Create | JobType::Replace, (Phase::Ended(Ending::Finished), _)) => Turn::Done,
        (_, (_, error)) => Turn::Failed(error),
    }
}
