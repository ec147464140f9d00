//! One turn towards a goal on one resource: observe, ask the adapter what comes next, and do that.

use muster_core::model::{
    Demise, Document, Ending, Fault, FaultClass, JobError, JobType, Observed, Phase, Provisioning, Tags,
};
use muster_providers::{Goal, Next, Order, Sight, Want, Wish};
use serde_json::Value;

use super::{
    attempts::{self, Failure},
    lease::{Halt, Lease},
    observations, pace,
};
use crate::{
    app::{self, Transaction, Urgency, cloud::Cloud, drift, history::History},
    store::{
        clusters::ClusterRow,
        intents,
        resources::{self, ResourceRow, Role},
    },
};

pub enum Turn {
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
pub struct Pursuit<'a> {
    pub lease: &'a Lease<'a>,
    pub cloud: &'a Cloud<'a>,
    pub cluster: &'a ClusterRow,
}

impl Pursuit<'_> {
    /// Does what the job is for to a resource that has this history, making it first if need be.
    pub async fn follow(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Turn, Halt> {
        if let Some(remains) = resource.filter(|resource| resource.demise.is_some()) {
            return self.tear_down(remains).await;
        }
        let goal = self.goal(resource, history).await?;
        match (resource.filter(|resource| resource.memo.is_some()), &goal) {
            (Some(resource), _) => self.pursue(resource, &goal, Some(history)).await,
            (None, Goal::Run(want)) if self.lease.job.job_type.applies_document() => {
                match self.send(resource, &history.kind.create(&want.now)?, &goal).await {
                    Err(Halt::Error(app::Error::Provider(fault))) if fault.class == FaultClass::NoCapacity => {
                        self.refused(resource, fault, history).await
                    }
                    result => result,
                }
            }
            (None, _) => Ok(Turn::Done),
        }
    }

    async fn goal(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Goal<Value>, Halt> {
        let job = self.lease.job;
        let is_new = resource.is_none_or(|resource| resource.ready_at.is_none());
        if job.job_type == JobType::Terminate {
            return Ok(Goal::End(history.want().ok().map(|want| Want { is_new, ..want })));
        }
        let mut want = history.want()?;
        let is_untagged = resource.is_some_and(|resource| !resource.tagged) && !self.cluster.observe_only;
        let untagged = is_untagged.then(|| Wish { tags: Tags::new(), ..want.now.clone() });
        Ok(match job.job_type {
            JobType::Stop | JobType::Start => Goal::Power { on: job.job_type == JobType::Start, want },
            JobType::Adopt | JobType::Retag => Goal::Run(Want { earlier: untagged.into_iter().collect(), ..want }),
            job_type if job_type.applies_document() => {
                let reverted = self.reverted().await?.map(|actual| history.wish_as_is(actual));
                want.earlier.extend(reverted.into_iter().chain(untagged));
                Goal::Run(Want { resize: job.resize.clone(), is_new, ..want })
            }
            // It must not send again what an earlier change failed to.
            JobType::Autoscale => Goal::Run(Want { earlier: Vec::new(), resize: job.resize.clone(), ..want }),
            // With nothing earlier to differ from, an adapter only tidies up after Muster's own late calls.
            _ => Goal::Run(Want { earlier: Vec::new(), ..want }),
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
    pub async fn pursue(
        &self,
        resource: &ResourceRow,
        goal: &Goal<Value>,
        history: Option<&History>,
    ) -> Result<Turn, Halt> {
        let (job, cloud) = (self.lease.job, self.cloud);
        let sent = intents::sent(&mut *self.lease.app.db().await?, resource.id, job.id).await?;
        let looked = cloud.connection.look(&cloud.gate(urgency_of(goal)), &resource.handle(), goal, &sent).await;
        let (mut sight, next) = observations::split(looked);

        let is_running = matches!(goal, Goal::Run(_));
        let only_looking = is_running
            && (job.job_type == JobType::Refresh || (job.job_type == JobType::Adopt && self.cluster.observe_only));
        let provisioning = history.and_then(|history| history.newest().provisioning.as_ref());
        let failure = match &sight {
            Ok(sight) if is_running && resource.on_trial && goal.want().is_some_and(|want| want.is_new) => {
                self.failure(sight, &next, resource, provisioning).await?
            }
            _ => None,
        };
        let is_through = only_looking || (is_running && next == Next::Done);
        let reading = sight.as_mut().ok().and_then(|sight| sight.reading.take());
        let reading = reading.filter(|_| is_through && resource.role == Role::Current && resource.ready_at.is_some());
        let reverted = if reading.is_some() { self.reverted().await? } else { None };

        let mut tx = self.lease.begin().await?;
        let observed = observations::record(&mut tx, cloud, self.cluster, resource, sight).await?;
        if let (Some(reading), Some(history)) = (reading, history) {
            drift::note(&mut tx, self.cluster, history, reverted.as_slice(), reading).await?;
        }
        let resource = resources::get(&mut tx, resource.id).await?;
        let after_failure = match &failure {
            Some(failure) => self.give_up(&mut tx, &resource, failure, provisioning).await?,
            None => None,
        };
        tx.commit().await?;

        let Some(observed) = observed else { return Ok(Turn::Wait(observations::UNKNOWN.into())) };
        let overdue = matches!(goal, Goal::Run(_) | Goal::Power { .. })
            && observed.phase != Phase::Starting
            && sent.iter().map(|sent| sent.age).min().unwrap_or(job.age()) > pace::CHANGE_TIMEOUT;
        Ok(match (after_failure, next) {
            (Some(turn), _) => turn,
            _ if observed.has_ended() => Turn::Again,
            _ if resource.demise.is_some() && !matches!(goal, Goal::Discard(_)) => Turn::Again,
            _ if only_looking => Turn::Done,
            (_, Next::Done) => Turn::Done,
            (_, Next::Wait(progress)) if overdue => {
                let hint = "The provider may still get there. Apply again to go on waiting.";
                Turn::Failed(JobError::new(
                    "timed_out",
                    format!("Not finished after two hours. {progress}"),
                    Some(hint),
                ))
            }
            (_, Next::Wait(progress)) => Turn::Wait(progress),
            (_, Next::Send(order)) => match self.work_in_the_way(&resource, &observed).await? {
                Some(work) => Turn::Failed(work),
                None => self.send(Some(&resource), &order, goal).await?,
            },
            (_, Next::Failed(fault) | Next::Abandon(fault)) => Turn::Failed((&fault.scrubbed(&cloud.scrubber)).into()),
        })
    }

    async fn failure(
        &self,
        sight: &Sight,
        next: &Next<Order>,
        resource: &ResourceRow,
        provisioning: Option<&Provisioning>,
    ) -> Result<Option<Failure>, Halt> {
        let timeout = provisioning.and_then(|provisioning| provisioning.timeout);
        let Some(mut failure) = attempts::failure(&sight.observed, next, resource.age(), timeout) else {
            return Ok(None);
        };
        self.cloud.scrubber.scrub(&mut failure.cause.message);
        // A cluster that is short of some nodes may already be in use.
        let may_be_in_use = failure.is_usable && provisioning.is_some() && sight.observed.phase == Phase::Ready;
        let gate = self.cloud.gate(Urgency::Asked);
        let is_in_use = may_be_in_use && self.cloud.connection.holds_other_work(&gate, &sight.handle).await?;
        Ok((!is_in_use).then_some(failure))
    }

    /// Moves on to the next attempt, or has the last one ended. `None` leaves the resource as it is.
    async fn give_up(
        &self,
        tx: &mut Transaction<'_>,
        resource: &ResourceRow,
        failure: &Failure,
        provisioning: Option<&Provisioning>,
    ) -> Result<Option<Turn>, Halt> {
        let job = self.lease.job;
        if attempts::try_again(tx, job.id, resource, failure, provisioning).await? {
            return Ok(Some(Turn::Wait("About to try again".into())));
        }
        let was_told_to = provisioning.is_some() && failure.setback.is_some();
        let stays = failure.is_usable && !was_told_to && resource.role == Role::Current;
        if stays || resource.ended_at.is_some() || resource.demise.is_some() {
            return Ok(None);
        }
        resources::set_demise(tx, resource.id, &Demise { ending: Ending::Failed, cause: failure.cause.clone() })
            .await?;
        let message = format!("The create failed, and Muster ends what it left. {}", failure.cause.message);
        tx.emit(job.cluster_id, Some(job.id), "job.progress", message);
        Ok(Some(Turn::Again))
    }

    /// The provider would not even take the create, for lack of capacity.
    async fn refused(&self, resource: Option<&ResourceRow>, fault: Fault, history: &History) -> Result<Turn, Halt> {
        let failure = Failure::of_fault(&fault.clone().scrubbed(&self.cloud.scrubber), false);
        let role = resource.map_or(Role::Current, |resource| resource.role);
        let mut tx = self.lease.begin_unless_stopped().await?;
        let unmade = resources::of_cluster(&mut tx, self.cluster.id).await?.into_iter().find(|it| it.role == role);
        let provisioning = history.newest().provisioning.as_ref();
        let goes_on = match &unmade {
            Some(unmade) => attempts::try_again(&mut tx, self.lease.job.id, unmade, &failure, provisioning).await?,
            None => false,
        };
        tx.commit().await?;
        Ok(if goes_on { Turn::Wait("About to try again".into()) } else { Turn::Failed(failure.cause) })
    }
}

pub fn urgency_of(goal: &Goal<Value>) -> Urgency {
    if goal.destroys() { Urgency::Urgent } else { Urgency::Asked }
}

/// How a resource ended, and what to tell a job that needed it.
pub fn cause_of_end(resource: Option<&ResourceRow>) -> (Phase, JobError) {
    let observed = resource.and_then(|resource| resource.observed.clone()).unwrap_or_else(Observed::gone);
    match resource.and_then(|resource| resource.demise.clone()) {
        Some(Demise { ending, cause }) => (Phase::Ended(ending), cause),
        None => (observed.phase, observed.end_as_error()),
    }
}
