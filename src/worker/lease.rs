//! A worker's hold on a job. Every write goes through [`Lease::begin`], which fails once another worker has the job.

use std::time::Duration;

use muster_core::model::{EventType, JobError, JobGoal, JobState, JobType, StepState};

use crate::{
    app::{
        self, App, LockedCluster,
        documents::history,
        jobs::{cluster_state, queue::announce_end, runs},
        steps::{diagnoses, records},
    },
    store::{
        queue::{self, Claim, Snooze},
        resources, steps,
    },
};

/// Workers poll every second, so a dead worker's job resumes within 11 seconds.
pub const LIFE: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_secs(3);

/// Why a worker cannot go on with a job.
#[derive(Debug)]
pub enum Halt {
    /// Another worker has the job.
    LeaseLost,
    /// The job was cancelled or superseded.
    Stopped,
    Error(app::Error),
}

impl<E: Into<app::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub struct Lease<'a> {
    pub app: &'a App,
    pub job: &'a Claim,
}

impl<'a> Lease<'a> {
    /// Begins a transaction that records what has happened. It works even after the job was told to stop.
    pub async fn begin(&self) -> Result<LockedCluster<'a>, Halt> {
        Ok(self.fence().await?.0)
    }

    /// Begins a transaction that starts new work. It fails if the job was told to stop.
    pub async fn begin_unless_stopped(&self) -> Result<LockedCluster<'a>, Halt> {
        match self.fence().await? {
            (tx, None) => Ok(tx),
            (_, Some(_)) => Err(Halt::Stopped),
        }
    }

    /// Returns only when the lease is lost.
    pub async fn keep(&self) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            if let Ok(mut db) = self.app.db().await
                && let Ok(None) = queue::renew(&mut db, self.job, LIFE).await
            {
                return;
            }
        }
    }

    pub async fn snooze(&self, snooze: Snooze<'_>) -> Result<(), Halt> {
        let (mut tx, stop) = self.fence().await?;
        if stop.is_some() {
            return self.end(tx, JobState::Cancelled, stop).await;
        }
        let Claim { id, job_type, concurrent, .. } = *self.job;
        if let Some(error) = snooze.error.filter(|error| self.job.error.as_ref() != Some(error)) {
            tx.emit(Some(id), EventType::JobDelayed, &error.message);
        }
        // A step has events of its own.
        let is_news = |progress: &&str| self.job.progress.as_deref() != Some(progress) && job_type != JobType::Step;
        if let Some(progress) = snooze.progress.filter(is_news) {
            tx.emit(Some(id), EventType::JobProgress, progress);
        }
        queue::snooze(&mut tx, self.job, snooze).await?;
        if !concurrent {
            cluster_state::update(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// A job that was told to stop ends as cancelled whatever its result, since the document may have changed.
    pub async fn finish(&self, result: Result<(), JobError>) -> Result<(), Halt> {
        match (self.fence().await?, result) {
            ((tx, Some(stop)), _) => self.end(tx, JobState::Cancelled, Some(stop)).await,
            ((tx, None), Err(error)) => self.end(tx, JobState::Failed, Some(error)).await,
            ((mut tx, None), Ok(())) => {
                let cluster = tx.id();
                match self.job.job_type.goal() {
                    JobGoal::ApplyDocument => resources::set_applied(&mut tx, cluster).await?,
                    JobGoal::ApplyTags => resources::set_tagged(&mut tx, cluster).await?,
                    JobGoal::Forget => resources::release(&mut tx, cluster).await?,
                    JobGoal::ApplySizes
                    | JobGoal::Start
                    | JobGoal::Stop
                    | JobGoal::Terminate
                    | JobGoal::Observe
                    | JobGoal::CleanUp
                    | JobGoal::FollowStep
                    | JobGoal::FollowRun => {}
                }
                self.end(tx, JobState::Succeeded, None).await
            }
        }
    }

    pub async fn finish_as_cancelled(&self, why: JobError) -> Result<(), Halt> {
        self.end(self.begin().await?, JobState::Cancelled, Some(why)).await
    }

    async fn end(&self, mut tx: LockedCluster<'_>, state: JobState, error: Option<JobError>) -> Result<(), Halt> {
        let Claim { id, cluster_id, job_type, concurrent, .. } = *self.job;
        // If a job gives up before sending its step, the step fails too.
        if let (JobType::Step, Some(error)) = (job_type, &error)
            && let Some(step) = steps::of_job(&mut tx, id).await?
            && step.resource_id.is_none()
            && !step.state.has_ended()
        {
            records::close(&mut tx, &step, StepState::Failed, error).await?;
        }
        queue::finish(&mut tx, id, state, error.as_ref()).await?;
        if job_type == JobType::Replace && state != JobState::Succeeded {
            history::regroup_if_readable(self.app, &mut tx, cluster_id).await?;
        }
        if !concurrent {
            cluster_state::update(&mut tx).await?;
        }
        announce_end(&mut tx, id, job_type, state, error.as_ref());
        if (job_type, state) == (JobType::Step, JobState::Failed) {
            runs::terminate_if_asked(&mut tx, id).await?;
        }
        if matches!(job_type, JobType::Create | JobType::Replace) && state == JobState::Failed {
            diagnoses::begin(&mut tx, id, None).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Locks the cluster and the job, and says whether the job was told to stop.
    async fn fence(&self) -> Result<(LockedCluster<'a>, Option<JobError>), Halt> {
        let (tx, held) = self.app.begin().await?.fence(self.job, LIFE).await?.ok_or(Halt::LeaseLost)?;
        Ok((tx, held.stop))
    }
}
