//! The job of a step: waits for its turn, submits the step once, and follows it to its end.
//!
//! The submission is recorded before it is sent, with the step's id as the token. If no answer is recorded, the job
//! looks for the token at the provider. It resends only if the provider deduplicates by token.

mod admission;
mod following;
mod sending;

use anyhow::anyhow;
use muster_core::model::{ClusterState, Fault, FaultClass, JobError, JobErrorCode, StepSpec, StepState};

use self::admission::Admission;
use super::{
    lease::{Halt, Lease},
    outcome::Outcome,
    retry::RetryContext,
};
use crate::{
    app::{self, LockedCluster, context::cloud::Cloud, documents, steps::records},
    store::{
        clusters::{self, ClusterRow},
        resources::{self, ResourceRow},
        steps::{self, StepRow},
    },
};

/// What one iteration works with. `sending` and `following` add methods to it.
struct StepJob<'a> {
    lease: &'a Lease<'a>,
    cloud: &'a Cloud<'a>,
    cluster: &'a ClusterRow,
    resource: &'a ResourceRow,
    step: &'a StepRow,
    spec: Option<&'a StepSpec>,
}

pub async fn iterate(lease: &Lease<'_>, retry: &mut RetryContext) -> Result<Outcome, Halt> {
    // A job never gives up on a step that may be running, so set this before anything can fail.
    retry.must_finish = true;
    let mut tx = lease.begin().await?;
    let step = steps::of_job(&mut tx, lease.job.id).await?.ok_or_else(|| anyhow!("the job has no step"))?;
    let cluster = clusters::get(&mut tx, step.cluster_id).await?;
    if step.state.has_ended() {
        return Ok(result_of(step.state, step.error));
    }
    let resource = match step.resource_id {
        Some(_) if cluster.state == ClusterState::Forgotten => {
            let why = "The cluster was forgotten. Muster did not stop the step, and no longer follows it.";
            return close(tx, &step, StepState::Cancelled, &JobError::new(JobErrorCode::Forgotten, why, None)).await;
        }
        Some(id) => resources::get(&mut tx, id).await?,
        None => match admission::of(&mut tx, &cluster, &step).await? {
            Admission::To(resource) => *resource,
            Admission::Wait(progress) => return Ok(Outcome::Wait(progress)),
            Admission::End(state, why) => return close(tx, &step, state, &why).await,
        },
    };
    drop(tx);
    let may_be_there = step.resource_id.is_some();
    (retry.must_finish, retry.is_settling) = (may_be_there, may_be_there && step.provider_id.is_none());

    let outcome = async {
        let spec = records::spec_to_send(lease.app, &step).await?;
        let mut cloud = crate::app::steps::cloud_holding(lease.app, &cluster, &resource).await?;
        cloud.scrubber.learn(documents::steps::passwords(spec.as_ref()));
        retry.rate_factor = cloud.account.rate_factor;
        let job =
            StepJob { lease, cloud: &cloud, cluster: &cluster, resource: &resource, step: &step, spec: spec.as_ref() };
        match &step.provider_id {
            Some(provider_id) => job.follow(provider_id).await,
            None if may_be_there => job.settle().await,
            None => job.send().await,
        }
    };
    match outcome.await {
        Err(Halt::Error(app::Error::Provider(fault))) if may_be_there => {
            handle_unreadable(lease, &step, &resource, fault).await
        }
        outcome => outcome,
    }
}

/// Faults in a row after which a step counts as lost.
const FAULTS_BEFORE_LOST: i32 = 3;
/// For this many seconds after a step is sent, the provider's reads may not show the step.
const READS_LAG: f64 = 120.0;

/// Handles a fault in reading a step. While the cluster runs, the step may still be running too.
async fn handle_unreadable(
    lease: &Lease<'_>,
    step: &StepRow,
    resource: &ResourceRow,
    fault: Fault,
) -> Result<Outcome, Halt> {
    // As with a cluster, "not found" must come twice, and is ignored for a step so new that reads may lag.
    let was_gone = lease.job.error.as_ref().is_some_and(|error| error.code == fault.class.into());
    let is_known = step.observed_at.is_some() || step.seconds_since(step.first_sent_at) > Some(READS_LAG);
    let is_over = resource.has_ended() || (fault.class == FaultClass::Gone && was_gone && is_known);
    match fault.class {
        FaultClass::Throttled { .. } => Err(fault.into()),
        _ if is_over && lease.job.faults >= FAULTS_BEFORE_LOST => {
            let why = "It is no longer running, and the provider does not tell how it ended.";
            let why = JobError::new(
                JobErrorCode::OutcomeUnknown,
                why,
                Some("Check what it was to produce before you run it again."),
            );
            close(lease.begin().await?, step, StepState::Failed, &why).await
        }
        FaultClass::Credentials | FaultClass::Gone => Err(fault.into()),
        _ => Err(Fault { class: FaultClass::Transient, ..fault }.into()),
    }
}

async fn close(mut tx: LockedCluster<'_>, step: &StepRow, state: StepState, why: &JobError) -> Result<Outcome, Halt> {
    records::close(&mut tx, step, state, why).await?;
    tx.commit().await?;
    Ok(Outcome::Again)
}

fn result_of(state: StepState, error: Option<JobError>) -> Outcome {
    match (state, error) {
        (StepState::Cancelled, Some(why)) => Outcome::Cancelled(why),
        (_, Some(error)) => Outcome::Failed(error),
        (_, None) => Outcome::Done,
    }
}
