//! Brings a cluster's resources to a job's goal, one call at a time.
//!
//! Each iteration reads the stored facts, has `action` choose what to do, observes the resource, and has `progress`
//! choose how to go on. Those two are pure. This file does what they decide, and records it.

mod action;
mod attempts;
mod calls;
mod progress;
mod replacement;
mod teardown;

use std::time::Duration;

use action::{Action, Documents};
use attempts::Failure;
use muster_core::model::{
    Document, Ending, EventType, Fault, FaultClass, IfStuck, JobError, JobErrorCode, JobGoal, JobType, Observed,
    PendingTeardown, Phase, Provisioning, ResourceState, Tags, Transition,
};
use muster_providers::{DesiredChange, DesiredSpec, Goal, Next, Observation, PlannedCall};
use progress::Decision;
use serde_json::Value;

use super::{
    lease::{Halt, Lease},
    outcome::Outcome,
    retry::RetryContext,
};
use crate::{
    app::{
        self, LockedCluster, Priority,
        clusters::{observations, watch},
        context::cloud::Cloud,
        documents::{drift, history::History},
    },
    store::{
        clusters::ClusterRow,
        intents,
        resources::{self, ResourceRole, ResourceRow},
        snapshots::{self, JobSnapshot, Snapshot},
        step_sends,
    },
};

const JUST_AFTER: Duration = Duration::from_secs(1);

/// What one iteration works with. `calls`, `replacement` and `teardown` add methods to it.
struct Reconciler<'a> {
    lease: &'a Lease<'a>,
    cloud: &'a Cloud<'a>,
    cluster: &'a ClusterRow,
}

/// One iteration of a job that has a goal for its cluster. It starts from the database, as it would after a crash.
pub async fn iterate(lease: &Lease<'_>, retry: &mut RetryContext) -> Result<Outcome, Halt> {
    let (cluster, resources, history) = load(lease).await?;
    let documents = match &history {
        Ok(history) if history.replacement.is_some() => Documents::NeedReplacement,
        Ok(_) => Documents::ApplyInPlace,
        Err(_) => Documents::Unreadable,
    };
    let job_type = lease.job.job_type;
    let facts = action::Facts { job_type, resources: &resources, is_held: cluster.hold().is_some(), documents };
    let outcome = match facts.next_action() {
        Action::Finish(outcome) => outcome,
        action => {
            let mut cloud = Cloud::open(lease.app, cluster.account_id, &cluster.region).await?;
            cloud.scrubber.learn(history.iter().flat_map(History::secrets));
            retry.rate_factor = cloud.account.rate_factor;
            resources.iter().filter(|it| !it.has_ended()).try_for_each(|it| cloud.check_reaches(it))?;
            // Its only job is a refresh.
            if let (true, Some(resource)) = (cluster.found_by_watch, resources.iter().find(|it| !it.has_ended())) {
                watch::read_again(lease.app, &cloud, &cluster, resource, Priority::Asked).await?;
                return Ok(Outcome::Done);
            }
            retry.is_settling = matches!(action, Action::Settle(_) | Action::SettleLeftover(_));
            let reconciler = Reconciler { lease, cloud: &cloud, cluster: &cluster };
            reconciler.carry_out(action, history, (facts.if_stuck(), retry.faults)).await?
        }
    };
    Ok(action::unless_postponed(outcome, job_type, &resources))
}

/// Returns an unreadable history as a value, since some jobs, such as a terminate, can work without documents.
async fn load(lease: &Lease<'_>) -> Result<(ClusterRow, Vec<ResourceRow>, app::Result<History>), Halt> {
    let mut db = lease.app.db().await?;
    let JobSnapshot { snapshot, revisions, stop } =
        snapshots::of_job(&mut db, lease.job).await?.ok_or(Halt::LeaseLost)?;
    if stop.is_some() {
        return Err(Halt::Stopped);
    }
    let Snapshot { cluster, resources, .. } = snapshot;
    match History::with_revisions(lease.app, &mut db, &cluster, &revisions).await {
        Err(error @ app::Error::Database(_)) => Err(error.into()),
        history => Ok((cluster, resources, history)),
    }
}

impl Reconciler<'_> {
    async fn carry_out(
        &self,
        action: Action<'_>,
        history: app::Result<History>,
        stuck: (IfStuck, i32),
    ) -> Result<Outcome, Halt> {
        match action {
            Action::Finish(outcome) => Ok(outcome),
            Action::Settle(resource) => self.settle(resource).await,
            Action::SettleLeftover(leftover) => {
                self.postpone_if_stuck(leftover, self.settle(leftover).await, stuck).await
            }
            Action::EndLeftover(leftover) => {
                Ok(match self.postpone_if_stuck(leftover, self.tear_down(leftover).await, stuck).await? {
                    Outcome::Wait(_) => {
                        Outcome::Wait(format!("Ending {}", leftover.provider_id.as_deref().unwrap_or("what is left")))
                    }
                    outcome => outcome,
                })
            }
            Action::TearDown(resource) => self.tear_down(resource).await,
            Action::Replace { old, successor } => self.replace(old, successor, &history?).await,
            Action::RefuseReplacement => {
                let (message, hint) = ("The document takes a new cluster.", "Apply it again, with consent to replace.");
                Ok(Outcome::Failed(JobError::new(JobErrorCode::ReplacementRequired, message, Some(hint))))
            }
            Action::Converge(resource) => self.converge(resource, &history?).await,
            Action::TerminateWithoutDocument(resource) => self.reconcile(resource, &Goal::End(None), None).await,
        }
    }

    /// Works towards the job's goal on a resource, and sends the create if the provider does not have the resource yet.
    async fn converge(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Outcome, Halt> {
        let goal = self.goal(resource, history).await?;
        match (resource.filter(|resource| resource.was_accepted()), &goal) {
            (Some(resource), _) => match self.tag_adopted(resource, history, &goal).await? {
                Some(outcome) => Ok(outcome),
                None => self.reconcile(resource, &goal, Some(history)).await,
            },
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

    /// An adoption has just read the cluster, so its job's first try need not read it again if one call sets the tags.
    /// `None` if the job has to go the usual way.
    async fn tag_adopted(
        &self,
        resource: &ResourceRow,
        history: &History,
        goal: &Goal<Value>,
    ) -> Result<Option<Outcome>, Halt> {
        let job = self.lease.job;
        let is_ready = resource.observed.as_ref().is_some_and(|observed| observed.phase == Phase::Ready);
        let is_first_try = job.error.is_none() && history.earlier.is_empty();
        let Some(missing) = job.missing_tags.as_ref().filter(|_| is_ready && is_first_try) else { return Ok(None) };
        let mut desired = history.desired(&history.current)?;
        desired.tags.retain(|key, _| missing.contains(key));
        Ok(match history.kind.tag_adopted(&desired)? {
            Some(_) if missing.is_empty() || self.cluster.observe_only => Some(Outcome::Done),
            Some(call) => match self.send(Some(resource), &call, goal).await? {
                Outcome::Sent => Some(Outcome::Done),
                outcome => Some(outcome),
            },
            None => None,
        })
    }

    /// An adapter sends only what differs between `earlier` and `now`, so `earlier` limits what a job can change.
    async fn goal(&self, resource: Option<&ResourceRow>, history: &History) -> Result<Goal<Value>, Halt> {
        let job = self.lease.job;
        let is_new = resource.is_none_or(|resource| !resource.has_been_ready());
        let is_untagged = resource.is_some_and(|resource| !resource.tagged) && !self.cluster.observe_only;
        let untagged = |change: &DesiredChange<Value>| {
            is_untagged.then(|| DesiredSpec { tags: Tags::new(), ..change.now.clone() })
        };
        let change = history.change();
        Ok(match job.job_type.goal() {
            JobGoal::Terminate => Goal::End(change.ok().map(|change| DesiredChange { is_new, ..change })),
            JobGoal::Start => Goal::Power { on: true, change: change? },
            JobGoal::Stop => Goal::Power { on: false, change: change? },
            JobGoal::ApplyDocument => {
                let (mut change, reverted) = (change?, self.reverted().await?);
                let more = reverted.map(|actual| history.desired_as_is(actual)).into_iter().chain(untagged(&change));
                change.earlier.extend(more);
                let is_successor = resource.is_some_and(|resource| resource.role == ResourceRole::Successor);
                Goal::Converge(DesiredChange { resize: job.resize.clone(), is_new, is_successor, ..change })
            }
            JobGoal::ApplyTags => {
                let change = change?;
                Goal::Converge(DesiredChange { earlier: untagged(&change).into_iter().collect(), ..change })
            }
            JobGoal::ApplySizes => {
                Goal::Converge(DesiredChange { earlier: Vec::new(), resize: job.resize.clone(), ..change? })
            }
            // With no earlier documents, the adapter only cleans up after Muster's own late calls.
            JobGoal::Observe | JobGoal::CleanUp | JobGoal::Forget | JobGoal::FollowStep | JobGoal::FollowRun => {
                Goal::Converge(DesiredChange { earlier: Vec::new(), ..change? })
            }
        })
    }

    /// For a revert, the document with the provider's drifted values. The adapter gets it as another earlier document.
    async fn reverted(&self) -> Result<Option<Document>, Halt> {
        if self.lease.job.job_type != JobType::Revert {
            return Ok(None);
        }
        let app = self.lease.app;
        Ok(drift::found(app, &mut *app.db().await?, self.cluster.id).await?.map(|(_, actual)| actual))
    }

    /// Observes a resource that the provider has accepted, records that, and does what the adapter says comes next.
    async fn reconcile(
        &self,
        resource: &ResourceRow,
        goal: &Goal<Value>,
        history: Option<&History>,
    ) -> Result<Outcome, Halt> {
        let (job, cloud) = (self.lease.job, self.cloud);
        let sent = intents::sent(&mut *self.lease.app.db().await?, resource.id, job.id).await?;
        let (mut observation, mut next) =
            observations::split(cloud.observe_and_plan(priority_of(goal), &resource.handle(), goal, &sent).await);

        let converges = matches!(goal, Goal::Converge(_));
        let only_observes = converges && self.only_observes();
        let provisioning = history.and_then(|history| history.newest().provisioning.as_ref());
        let is_attempt =
            resource.state() == ResourceState::Provisioning && matches!(goal, Goal::Converge(it) if it.is_new);
        let timeout = match history.zip(provisioning).filter(|_| is_attempt) {
            Some((history, it)) => attempts::Timeout::of(it, history.outline(&history.current)?.is_queued),
            None => None,
        };
        let failure = match &observation {
            Ok(observation) if is_attempt => self.failure(observation, &next, resource, provisioning, timeout).await?,
            _ => None,
        };
        // Until the job has finished, changes that it has not sent yet would look like drift.
        let is_through = only_observes || (converges && next == Next::Done);
        let actual_spec = observation.as_mut().ok().and_then(|observation| observation.actual_spec.take());
        let actual_spec =
            actual_spec.filter(|_| is_through && resource.role == ResourceRole::Current && resource.has_been_ready());
        let reverted = if actual_spec.is_some() { self.reverted().await? } else { None };

        // A read just before or after a call is not worth a transaction if it found no change. A later one is recorded.
        let is_beside_call = match next {
            // After an earlier call, the EMR endpoint needs the reply to know what has taken effect.
            Next::Send(_) => sent.is_empty() && history.is_some_and(|history| history.earlier.len() <= 1),
            Next::Wait(_) => sent.iter().any(|sent| sent.age < JUST_AFTER),
            _ => false,
        };
        let may_skip = is_beside_call && failure.is_none() && actual_spec.is_none();
        let (resource, observed, after_failure) = match observation {
            Ok(seen) if may_skip && seen.gauges.is_empty() && resource.has_seen(&seen) => {
                (resource.clone(), Some(seen.observed), None)
            }
            observation => {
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
                (resource, observed, after_failure)
            }
        };

        if observed.as_ref().is_some_and(|observed| observed.phase == Phase::Starting)
            && let Next::Wait(progress) = &mut next
            && let Some((provisioning, timeout)) = provisioning.zip(timeout)
            && let Some(outlook) = attempts::outlook(&resource, provisioning, timeout)
        {
            *progress = format!("{progress}. {outlook}");
        }

        let facts = progress::Facts {
            goal,
            phase: observed.map(|observed| observed.phase),
            is_tearing_down: resource.state() == ResourceState::TearingDown,
            only_observes,
            waited: sent.iter().map(|sent| sent.age).min().unwrap_or(job.age()),
        };
        match after_failure.map_or_else(|| facts.decide(next), Decision::Outcome) {
            Decision::Outcome(outcome) => Ok(outcome),
            Decision::Send(_) if converges && self.must_await_steps(history).await? => {
                Ok(Outcome::Wait("Waiting for the provider to get the cluster's steps".into()))
            }
            Decision::Send(call) => match self.work_in_the_way(&resource, facts.phase).await? {
                Some(work) => Ok(Outcome::Failed(work)),
                None => self.send(Some(&resource), &call, goal).await,
            },
        }
    }

    /// A change that lets the cluster end by itself must not overtake the steps that a client has submitted before it.
    async fn must_await_steps(&self, history: Option<&History>) -> Result<bool, Halt> {
        let Some((history, applied)) = history.and_then(|it| Some((it, it.earlier.first()?))) else { return Ok(false) };
        Ok(history.outline(&history.current)?.ends_by_itself
            && !history.outline(applied)?.ends_by_itself
            && step_sends::has_unsent_batch(&mut *self.lease.app.db().await?, self.cluster.id).await?)
    }

    fn only_observes(&self) -> bool {
        let job_type = self.lease.job.job_type;
        job_type.goal() == JobGoal::Observe || (job_type == JobType::Adopt && self.cluster.observe_only)
    }

    async fn failure(
        &self,
        observation: &Observation,
        next: &Next<PlannedCall>,
        resource: &ResourceRow,
        provisioning: Option<&Provisioning>,
        timeout: Option<attempts::Timeout>,
    ) -> Result<Option<Failure>, Halt> {
        let Some(failure) = attempts::failure(&observation.observed, next, resource.age(), timeout) else {
            return Ok(None);
        };
        // A cluster that is short of some nodes may already be in use.
        let may_be_in_use = failure.is_usable && provisioning.is_some() && observation.observed.phase == Phase::Ready;
        let priority = Priority::Asked;
        let is_in_use = may_be_in_use && self.cloud.holds_other_work(priority, &observation.handle).await?;
        Ok((!is_in_use).then_some(failure))
    }

    /// Starts the next attempt, or begins the teardown of the last attempt. `None` means the resource stays as it is.
    async fn give_up(
        &self,
        tx: &mut LockedCluster<'_>,
        resource: &ResourceRow,
        failure: &Failure,
        provisioning: Option<&Provisioning>,
    ) -> Result<Option<Outcome>, Halt> {
        let job = self.lease.job;
        if attempts::try_again(tx, job.id, resource, failure, provisioning).await? {
            return Ok(Some(Outcome::Wait("About to try again".into())));
        }
        let teardown =
            Transition::BeginTeardown(PendingTeardown { ending: Ending::Failed, cause: failure.cause.clone() });
        if failure.leaves_resource(resource.role, provisioning) || resource.state().after(&teardown).is_none() {
            return Ok(None);
        }
        resources::transition(tx, resource, &teardown).await?;
        let message = format!("The create failed, and Muster ends what it left. {}", failure.cause.message);
        tx.emit(Some(job.id), EventType::JobProgress, message);
        Ok(Some(Outcome::Again))
    }

    /// Handles a create that the provider refused for lack of capacity: starts the next attempt, or fails.
    async fn refused(&self, resource: Option<&ResourceRow>, fault: Fault, history: &History) -> Result<Outcome, Halt> {
        let failure = Failure::of_fault(&fault, false);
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

fn priority_of(goal: &Goal<Value>) -> Priority {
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
