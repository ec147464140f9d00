//! One turn towards a goal on one resource: observe, ask the adapter what comes next, and do that.

use muster_core::model::{
    Document, Ending, Fault, FaultClass, JobError, JobType, Observed, PendingTeardown, Phase, Provisioning, Tags,
};
use muster_providers::{DesiredChange, DesiredSpec, Goal, Next, Observation, PlannedCall};
use serde_json::Value;

use super::{
    attempts::{self, Failure},
    lease::{Halt, Lease},
    observations, retry,
};
use crate::{
    app::{
        self, Priority, Transaction,
        context::cloud::Cloud,
        documents::{drift, history::History},
    },
    store::{
        clusters::ClusterRow,
        intents,
        resources::{self, ResourceRole, ResourceRow},
    },
};

pub enum Outcome {
    /// Something changed: take the next turn at once.
    Again,
    /// The same, and the provider has just taken a call.
    Sent,
    /// The same, and what kept failing has been set aside.
    Postponed,
    /// With the job's progress.
    Wait(String),
    Done,
    Failed(JobError),
    Cancelled(JobError),
}

/// What one turn works with. `calls` and `replacement` add to it.
pub struct Reconciler<'a> {
    pub lease: &'a Lease<'a>,
    pub cloud: &'a Cloud<'a>,
    pub cluster: &'a ClusterRow,
}

impl Reconciler<'_> {
    /// Does what the job is for to a resource that has this history, making it first if need be.
    pub async fn follow(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Outcome, Halt> {
        if let Some(remains) = resource.filter(|resource| resource.pending_teardown.is_some()) {
            return self.tear_down(remains).await;
        }
        let goal = self.goal(resource, history).await?;
        match (resource.filter(|resource| resource.adapter_state.is_some()), &goal) {
            (Some(resource), _) => self.reconcile(resource, &goal, Some(history)).await,
            (None, Goal::Converge(change)) if self.lease.job.job_type.applies_document() => {
                match self.send(resource, &history.kind.create(&change.now)?, &goal).await {
                    Err(Halt::Error(app::Error::Provider(fault))) if fault.class == FaultClass::NoCapacity => {
                        self.refused(resource, fault, history).await
                    }
                    result => result,
                }
            }
            (None, _) => Ok(Outcome::Done),
        }
    }

    async fn goal(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Goal<Value>, Halt> {
        let job = self.lease.job;
        let is_new = resource.is_none_or(|resource| resource.ready_at.is_none());
        if job.job_type == JobType::Terminate {
            return Ok(Goal::End(history.change().ok().map(|change| DesiredChange { is_new, ..change })));
        }
        let mut change = history.change()?;
        let is_untagged = resource.is_some_and(|resource| !resource.tagged) && !self.cluster.observe_only;
        let untagged = is_untagged.then(|| DesiredSpec { tags: Tags::new(), ..change.now.clone() });
        Ok(match job.job_type {
            JobType::Stop | JobType::Start => Goal::Power { on: job.job_type == JobType::Start, change },
            JobType::Adopt | JobType::Retag => {
                Goal::Converge(DesiredChange { earlier: untagged.into_iter().collect(), ..change })
            }
            job_type if job_type.applies_document() => {
                let reverted = self.reverted().await?.map(|actual| history.desired_as_is(actual));
                change.earlier.extend(reverted.into_iter().chain(untagged));
                Goal::Converge(DesiredChange { resize: job.resize.clone(), is_new, ..change })
            }
            // It must not send again what an earlier change failed to.
            JobType::Autoscale => {
                Goal::Converge(DesiredChange { earlier: Vec::new(), resize: job.resize.clone(), ..change })
            }
            // With nothing earlier to differ from, an adapter only tidies up after Muster's own late calls.
            _ => Goal::Converge(DesiredChange { earlier: Vec::new(), ..change }),
        })
    }

    /// For a revert, the document as the provider had it. To an adapter, that is just another earlier one.
    async fn reverted(&self) -> Result<Option<Document>, Halt> {
        if self.lease.job.job_type != JobType::Revert {
            return Ok(None);
        }
        let app = self.lease.app;
        Ok(drift::found(app, &mut *app.db().await?, self.cluster.id).await?.map(|(_, actual)| actual))
    }

    /// For a resource that the provider has accepted. Without a history it can only be ended.
    pub async fn reconcile(
        &self,
        resource: &ResourceRow,
        goal: &Goal<Value>,
        history: Option<&History>,
    ) -> Result<Outcome, Halt> {
        let (job, cloud) = (self.lease.job, self.cloud);
        let sent = intents::sent(&mut *self.lease.app.db().await?, resource.id, job.id).await?;
        let looked = cloud.connection.look(&cloud.limiter(priority_of(goal)), &resource.handle(), goal, &sent).await;
        let (mut observation, next) = observations::split(looked);

        let is_running = matches!(goal, Goal::Converge(_));
        let only_looking = is_running
            && (job.job_type == JobType::Refresh || (job.job_type == JobType::Adopt && self.cluster.observe_only));
        let provisioning = history.and_then(|history| history.newest().provisioning.as_ref());
        let failure = match &observation {
            Ok(observation)
                if is_running && resource.is_provisioning && goal.change().is_some_and(|change| change.is_new) =>
            {
                self.failure(observation, &next, resource, provisioning).await?
            }
            _ => None,
        };
        let is_through = only_looking || (is_running && next == Next::Done);
        let actual_spec = observation.as_mut().ok().and_then(|observation| observation.actual_spec.take());
        let actual_spec =
            actual_spec.filter(|_| is_through && resource.role == ResourceRole::Current && resource.ready_at.is_some());
        let reverted = if actual_spec.is_some() { self.reverted().await? } else { None };

        let mut tx = self.lease.begin().await?;
        let observed = observations::record(&mut tx, cloud, self.cluster, resource, observation).await?;
        if let (Some(actual_spec), Some(history)) = (actual_spec, history) {
            drift::note(&mut tx, self.cluster, history, reverted.as_slice(), actual_spec).await?;
        }
        let resource = resources::get(&mut tx, resource.id).await?;
        let after_failure = match &failure {
            Some(failure) => self.give_up(&mut tx, &resource, failure, provisioning).await?,
            None => None,
        };
        tx.commit().await?;

        let Some(observed) = observed else { return Ok(Outcome::Wait(observations::UNKNOWN.into())) };
        let overdue = matches!(goal, Goal::Converge(_) | Goal::Power { .. })
            && observed.phase != Phase::Starting
            && sent.iter().map(|sent| sent.age).min().unwrap_or(job.age()) > retry::CHANGE_TIMEOUT;
        Ok(match (after_failure, next) {
            (Some(turn), _) => turn,
            _ if observed.has_ended() => Outcome::Again,
            _ if resource.pending_teardown.is_some() && !matches!(goal, Goal::Discard(_)) => Outcome::Again,
            _ if only_looking => Outcome::Done,
            (_, Next::Done) => Outcome::Done,
            (_, Next::Wait(progress)) if overdue => {
                let hint = "The provider may still get there. Apply again to go on waiting.";
                Outcome::Failed(JobError::new(
                    "timed_out",
                    format!("Not finished after two hours. {progress}"),
                    Some(hint),
                ))
            }
            (_, Next::Wait(progress)) => Outcome::Wait(progress),
            (_, Next::Send(call)) => match self.work_in_the_way(&resource, &observed).await? {
                Some(work) => Outcome::Failed(work),
                None => self.send(Some(&resource), &call, goal).await?,
            },
            (_, Next::Failed(fault) | Next::Abandon(fault)) => {
                Outcome::Failed((&fault.scrubbed(&cloud.scrubber)).into())
            }
        })
    }

    async fn failure(
        &self,
        observation: &Observation,
        next: &Next<PlannedCall>,
        resource: &ResourceRow,
        provisioning: Option<&Provisioning>,
    ) -> Result<Option<Failure>, Halt> {
        let timeout = provisioning.and_then(|provisioning| provisioning.timeout);
        let Some(mut failure) = attempts::failure(&observation.observed, next, resource.age(), timeout) else {
            return Ok(None);
        };
        self.cloud.scrubber.scrub(&mut failure.cause.message);
        // A cluster that is short of some nodes may already be in use.
        let may_be_in_use = failure.is_usable && provisioning.is_some() && observation.observed.phase == Phase::Ready;
        let limiter = self.cloud.limiter(Priority::Asked);
        let is_in_use = may_be_in_use && self.cloud.connection.holds_other_work(&limiter, &observation.handle).await?;
        Ok((!is_in_use).then_some(failure))
    }

    /// Moves on to the next attempt, or has the last one ended. `None` leaves the resource as it is.
    async fn give_up(
        &self,
        tx: &mut Transaction<'_>,
        resource: &ResourceRow,
        failure: &Failure,
        provisioning: Option<&Provisioning>,
    ) -> Result<Option<Outcome>, Halt> {
        let job = self.lease.job;
        if attempts::try_again(tx, job.id, resource, failure, provisioning).await? {
            return Ok(Some(Outcome::Wait("About to try again".into())));
        }
        let was_told_to = provisioning.is_some() && failure.setback.is_some();
        let stays = failure.is_usable && !was_told_to && resource.role == ResourceRole::Current;
        if stays || resource.ended_at.is_some() || resource.pending_teardown.is_some() {
            return Ok(None);
        }
        resources::set_demise(
            tx,
            resource.id,
            &PendingTeardown { ending: Ending::Failed, cause: failure.cause.clone() },
        )
        .await?;
        let message = format!("The create failed, and Muster ends what it left. {}", failure.cause.message);
        tx.emit(job.cluster_id, Some(job.id), "job.progress", message);
        Ok(Some(Outcome::Again))
    }

    /// The provider would not even take the create, for lack of capacity.
    async fn refused(&self, resource: Option<&ResourceRow>, fault: Fault, history: &History) -> Result<Outcome, Halt> {
        let failure = Failure::of_fault(&fault.clone().scrubbed(&self.cloud.scrubber), false);
        let role = resource.map_or(ResourceRole::Current, |resource| resource.role);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let unmade = resources::of_cluster(&mut tx, self.cluster.id).await?.into_iter().find(|it| it.role == role);
        let provisioning = history.newest().provisioning.as_ref();
        let goes_on = match &unmade {
            Some(unmade) => attempts::try_again(&mut tx, self.lease.job.id, unmade, &failure, provisioning).await?,
            None => false,
        };
        tx.commit().await?;
        Ok(if goes_on { Outcome::Wait("About to try again".into()) } else { Outcome::Failed(failure.cause) })
    }
}

pub fn priority_of(goal: &Goal<Value>) -> Priority {
    if goal.destroys() { Priority::Urgent } else { Priority::Asked }
}

/// How a resource ended, and what to tell a job that needed it.
pub fn cause_of_end(resource: Option<&ResourceRow>) -> (Phase, JobError) {
    let observed = resource.and_then(|resource| resource.observed.clone()).unwrap_or_else(Observed::gone);
    match resource.and_then(|resource| resource.pending_teardown.clone()) {
        Some(PendingTeardown { ending, cause }) => (Phase::Ended(ending), cause),
        None => (observed.phase, observed.end_as_error()),
    }
}
