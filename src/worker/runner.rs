//! Runs one job until it ends or has to wait.
//!
//! All goals take the same steps: settle any call in doubt, observe, ask the adapter what comes next, do that, and
//! record it. Waiting gives the job back to the queue, so it holds no task, connection or lock.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    calls::Calls,
    lease::{Halt, Lease},
    observations,
    pace::{self, AfterFault},
};
use crate::{
    app::{
        self, App, Urgency,
        cloud::{self, Cloud},
        documents::{self, History},
    },
    model::*,
    providers::{Goal, Next, Want},
    store::{
        self, clusters,
        clusters::ClusterRow,
        intents,
        queue::{Claim, Pause},
        resources::{self, ResourceRow},
    },
};

pub enum Step {
    /// Something changed: take the next step at once.
    Again,
    /// With the job's progress.
    Wait(String),
    Done,
    Failed(JobError),
}

pub async fn run(app: Arc<App>, job: Claim) {
    let lease = Lease { app: &app, job: &job };
    let runner =
        Runner { lease: &lease, faults: job.faults, rate_factor: DEFAULT_RATE_FACTOR, scrubber: Scrubber::default() };
    // The work comes first: once it has given the job back, the heartbeat would report the lease as lost.
    let result = tokio::select! {
        biased;
        result = runner.run() => result,
        () = lease.keep() => Err(Halt::LeaseLost),
    };
    match result {
        Ok(()) | Err(Halt::Stopped) => {}
        Err(Halt::LeaseLost) => tracing::warn!(job = %job.id, "another worker has taken the job over"),
        Err(Halt::Error(error)) => tracing::warn!(job = %job.id, %error, "the job resumes when its lease runs out"),
    }
}

struct Runner<'a> {
    lease: &'a Lease<'a>,
    /// In a row. Only a call that works, or a look that finds nothing to send, ends the row.
    faults: i32,
    rate_factor: f64,
    scrubber: Scrubber,
}

/// What the database says, read afresh for every step.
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
            return match self.step().await {
                Ok(Step::Again) if !self.lease.app.shutdown.is_cancelled() => continue,
                Ok(Step::Again) | Err(Halt::Stopped) => {
                    self.lease.pause(pause(Duration::ZERO, None, self.faults)).await
                }
                Ok(Step::Wait(progress)) => {
                    let duration = pace::next_look(self.lease.job.age(), self.rate_factor);
                    self.lease.pause(pause(duration, Some(&progress), self.faults)).await
                }
                Ok(Step::Done) => self.lease.finish(Ok(())).await,
                Ok(Step::Failed(error)) => self.lease.finish(Err(error)).await,
                Err(Halt::Error(app::Error::Provider(fault))) => self.suffer(fault).await,
                Err(Halt::Error(app::Error::Database(error))) if store::is_outage(&error) => Err(error.into()),
                Err(Halt::Error(error)) => {
                    tracing::error!(job = %self.lease.job.id, "a job failed: {:#}", anyhow::Error::from(error));
                    self.suffer(Fault::new(FaultClass::Passing, "Muster failed. The cause is in the worker's log."))
                        .await
                }
                Err(Halt::LeaseLost) => Err(Halt::LeaseLost),
            };
        }
    }

    async fn suffer(&self, fault: Fault) -> Result<(), Halt> {
        let (job, fault) = (self.lease.job, fault.scrubbed(&self.scrubber));
        if fault.class == FaultClass::Credentials {
            cloud::suspect(self.lease.app, job.account_id).await?;
        }
        let error = JobError::from(&fault);
        let throttled = matches!(fault.class, FaultClass::Throttled { .. });
        let faults = self.faults + i32::from(!throttled);
        match pace::after_fault(fault.class, faults, job.job_type, self.rate_factor) {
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

    async fn step(&mut self) -> Result<Step, Halt> {
        let Facts { cluster, resources, history } = self.facts().await?;
        let job_type = self.lease.job.job_type;
        let current = resources.iter().find(|resource| !resource.surplus);
        let mut live = resources.iter().filter(|resource| resource.ended_at.is_none());
        let at_provider = live.clone().any(|resource| resource.memo.is_some() || resource.unsettled);
        let to_create =
            job_type.applies_document() && current.is_none_or(|it| it.memo.is_none() && it.ended_at.is_none());
        if !at_provider && !to_create {
            return Ok(outcome_of_end(job_type, current));
        }

        let mut cloud = Cloud::open(self.lease.app, cluster.account_id, &cluster.region).await?;
        let documents = history.iter().flat_map(|history| history.earlier.iter().chain([&history.current]));
        let kind = cloud.kind;
        cloud.scrubber.learn(documents.flat_map(|document| documents::secrets(kind, document)));
        (self.rate_factor, self.scrubber) = (cloud.account.rate_factor, cloud.scrubber.clone());
        if let Some(other) = live.clone().find(|resource| resource.identity != cloud.identity) {
            let message =
                format!("The account now signs in to {}, but the cluster is in {}.", cloud.identity, other.identity);
            return Err(Fault::new(FaultClass::Credentials, message).into());
        }
        let calls = Calls { lease: self.lease, cloud: &cloud, cluster: &cluster };

        if let Some(resource) = live.clone().find(|resource| resource.unsettled) {
            return calls.settle(resource).await;
        }
        if let Some(twin) = live.find(|resource| resource.surplus) {
            return match self.pursue(&calls, twin, &Goal::Discard).await? {
                Step::Wait(_) => Ok(Step::Wait("Ending a twin that arrived late".into())),
                step => Ok(step),
            };
        }
        let is_leftover = current.is_some_and(|resource| resource.demise.is_some());
        let goal = if is_leftover { Goal::Discard } else { self.goal(&cluster, current, history)? };
        match (current.filter(|resource| resource.memo.is_some()), &goal) {
            (Some(resource), _) => self.pursue(&calls, resource, &goal).await,
            (None, Goal::Run(want)) => self.sent(calls.send(current, &kind.create(&want.now)?, &goal).await),
            (None, _) => Ok(Step::Done),
        }
    }

    async fn facts(&self) -> Result<Facts, Halt> {
        let (app, id) = (self.lease.app, self.lease.job.cluster_id);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let cluster = clusters::get(&mut tx, id).await?;
        let resources = resources::of_cluster(&mut tx, id).await?;
        let history = match documents::history(app, &mut tx, &cluster).await {
            Err(app::Error::Database(error)) => return Err(error.into()),
            history => history,
        };
        Ok(Facts { cluster, resources, history })
    }

    fn goal(
        &self,
        cluster: &ClusterRow,
        resource: Option<&ResourceRow>,
        history: app::Result<History>,
    ) -> app::Result<Goal<Value>> {
        let job = self.lease.job;
        let want = history.and_then(|history| documents::want(self.lease.app, cluster, &history));
        match job.job_type {
            JobType::Terminate => Ok(Goal::End(want.ok())),
            JobType::Stop | JobType::Start => Ok(Goal::Power { on: job.job_type == JobType::Start, want: want? }),
            JobType::Create | JobType::Update | JobType::Scale => {
                let is_new = resource.is_none_or(|resource| resource.ready_at.is_none());
                Ok(Goal::Run(Want { resize: job.resize.clone(), is_new, ..want? }))
            }
            // With nothing earlier to differ from, an adapter only tidies up after Muster's own late calls.
            JobType::Refresh | JobType::Cleanup => Ok(Goal::Run(Want { earlier: Vec::new(), ..want? })),
        }
    }

    /// One step towards `goal` on a resource that the provider has accepted.
    async fn pursue(&mut self, calls: &Calls<'_>, resource: &ResourceRow, goal: &Goal<Value>) -> Result<Step, Halt> {
        let (job, cloud) = (self.lease.job, calls.cloud);
        let sent = intents::sent(&mut *self.lease.app.db().await?, resource.id, job.id).await?;
        let looked = cloud.connection.look(&cloud.gate(urgency_of(goal)), &resource.handle(), goal, &sent).await;
        let (sight, next) = match looked {
            Ok((sight, next)) => (Ok(sight), next),
            Err(fault) => (Err(fault), Next::Done),
        };
        let mut tx = self.lease.begin().await?;
        let observed = observations::record(&mut tx, cloud, resource, sight).await?;
        let resource = resources::get(&mut tx, resource.id).await?;
        tx.commit().await?;

        let Some(observed) = observed else {
            return Ok(Step::Wait("The provider does not know the cluster; asking again".into()));
        };
        let only_looking = job.job_type == JobType::Refresh && !matches!(goal, Goal::Discard);
        let overdue = matches!(goal, Goal::Run(_) | Goal::Power { .. })
            && observed.phase != Phase::Starting
            && sent.iter().map(|sent| sent.age).min().unwrap_or(job.age()) > pace::CHANGE_TIMEOUT;
        match next {
            _ if observed.has_ended() => Ok(Step::Again),
            _ if resource.demise.is_some() && !matches!(goal, Goal::Discard) => Ok(Step::Again),
            _ if only_looking => Ok(Step::Done),
            Next::Done => Ok(Step::Done),
            Next::Wait(progress) if overdue => {
                let hint = "The provider may still get there. Apply again to go on waiting.";
                Ok(Step::Failed(JobError::new(
                    "timed_out",
                    format!("Not finished after two hours. {progress}"),
                    Some(hint),
                )))
            }
            Next::Wait(progress) => {
                self.faults = 0;
                Ok(Step::Wait(progress))
            }
            Next::Send(order) => self.sent(calls.send(Some(&resource), &order, goal).await),
            Next::Abandon(fault) if resource.ready_at.is_none() && resource.demise.is_none() => {
                let demise = Demise { ending: Ending::Failed, cause: JobError::from(&fault.scrubbed(&self.scrubber)) };
                let mut tx = self.lease.begin().await?;
                resources::set_demise(&mut tx, resource.id, &demise).await?;
                let message = format!("The create failed, and Muster ends what it left. {}", demise.cause.message);
                tx.emit(job.cluster_id, Some(job.id), "job.progress", message);
                tx.commit().await?;
                Ok(Step::Again)
            }
            Next::Failed(fault) | Next::Abandon(fault) => {
                Ok(Step::Failed(JobError::from(&fault.scrubbed(&self.scrubber))))
            }
        }
    }

    fn sent(&mut self, result: Result<(), Halt>) -> Result<Step, Halt> {
        result?;
        self.faults = 0;
        Ok(Step::Again)
    }
}

pub fn urgency_of(goal: &Goal<Value>) -> Urgency {
    if matches!(goal, Goal::End(_) | Goal::Discard) { Urgency::Urgent } else { Urgency::Asked }
}

/// How a job ends when nothing of its cluster is at the provider.
fn outcome_of_end(job_type: JobType, resource: Option<&ResourceRow>) -> Step {
    let observed = resource.and_then(|resource| resource.observed.clone()).unwrap_or_else(Observed::gone);
    let (phase, error) = match resource.and_then(|resource| resource.demise.clone()) {
        Some(Demise { ending, cause }) => (Phase::Ended(ending), cause),
        None => (observed.phase, observed.end_as_error()),
    };
    match job_type {
        JobType::Terminate | JobType::Refresh | JobType::Cleanup => Step::Done,
        JobType::Create if phase == Phase::Ended(Ending::Finished) => Step::Done,
        _ => Step::Failed(error),
    }
}
