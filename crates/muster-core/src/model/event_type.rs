//! The types of events. Their names are a contract with webhooks and streams, so none may change.

use super::{ClusterState, JobState, StepState};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumString, strum::VariantArray,
)]
pub enum EventType {
    #[strum(serialize = "approval.approved")]
    ApprovalApproved,
    #[strum(serialize = "approval.rejected")]
    ApprovalRejected,
    #[strum(serialize = "approval.requested")]
    ApprovalRequested,
    #[strum(serialize = "budget.exceeded")]
    BudgetExceeded,
    #[strum(serialize = "budget.warning")]
    BudgetWarning,
    #[strum(serialize = "call.abandoned")]
    CallAbandoned,
    #[strum(serialize = "call.found")]
    CallFound,
    #[strum(serialize = "call.late")]
    CallLate,
    #[strum(serialize = "call.sent")]
    CallSent,
    #[strum(serialize = "call.unknown")]
    CallUnknown,
    #[strum(serialize = "cluster.adopted")]
    ClusterAdopted,
    #[strum(serialize = "cluster.blocked")]
    ClusterBlocked,
    #[strum(serialize = "cluster.creating")]
    ClusterCreating,
    #[strum(serialize = "cluster.custody")]
    ClusterCustody,
    #[strum(serialize = "cluster.expired")]
    ClusterExpired,
    #[strum(serialize = "cluster.expiring")]
    ClusterExpiring,
    #[strum(serialize = "cluster.extended")]
    ClusterExtended,
    #[strum(serialize = "cluster.failed")]
    ClusterFailed,
    #[strum(serialize = "cluster.forgotten")]
    ClusterForgotten,
    #[strum(serialize = "cluster.found")]
    ClusterFound,
    #[strum(serialize = "cluster.handed_over")]
    ClusterHandedOver,
    #[strum(serialize = "cluster.observed")]
    ClusterObserved,
    #[strum(serialize = "cluster.pending")]
    ClusterPending,
    #[strum(serialize = "cluster.replaced")]
    ClusterReplaced,
    #[strum(serialize = "cluster.revised")]
    ClusterRevised,
    #[strum(serialize = "cluster.running")]
    ClusterRunning,
    #[strum(serialize = "cluster.starting")]
    ClusterStarting,
    #[strum(serialize = "cluster.stopped")]
    ClusterStopped,
    #[strum(serialize = "cluster.stopping")]
    ClusterStopping,
    #[strum(serialize = "cluster.terminated")]
    ClusterTerminated,
    #[strum(serialize = "cluster.terminating")]
    ClusterTerminating,
    #[strum(serialize = "cluster.updating")]
    ClusterUpdating,
    #[strum(serialize = "drift.cleared")]
    DriftCleared,
    #[strum(serialize = "drift.found")]
    DriftFound,
    #[strum(serialize = "job.cancelled")]
    JobCancelled,
    #[strum(serialize = "job.delayed")]
    JobDelayed,
    #[strum(serialize = "job.failed")]
    JobFailed,
    #[strum(serialize = "job.progress")]
    JobProgress,
    #[strum(serialize = "job.queued")]
    JobQueued,
    #[strum(serialize = "job.succeeded")]
    JobSucceeded,
    #[strum(serialize = "pipeline.missed")]
    PipelineMissed,
    #[strum(serialize = "provider.warning")]
    ProviderWarning,
    #[strum(serialize = "provisioning.failed")]
    ProvisioningFailed,
    #[strum(serialize = "run.cancelled")]
    RunCancelled,
    #[strum(serialize = "run.failed")]
    RunFailed,
    #[strum(serialize = "run.succeeded")]
    RunSucceeded,
    #[strum(serialize = "scaling.bounds")]
    ScalingBounds,
    #[strum(serialize = "scaling.decided")]
    ScalingDecided,
    #[strum(serialize = "scaling.held")]
    ScalingHeld,
    #[strum(serialize = "scaling.limited")]
    ScalingLimited,
    #[strum(serialize = "schedule.due")]
    ScheduleDue,
    #[strum(serialize = "schedule.skipped")]
    ScheduleSkipped,
    #[strum(serialize = "step.cancelled")]
    StepCancelled,
    #[strum(serialize = "step.failed")]
    StepFailed,
    #[strum(serialize = "step.running")]
    StepRunning,
    #[strum(serialize = "step.succeeded")]
    StepSucceeded,
    #[strum(serialize = "twin.found")]
    TwinFound,
    #[strum(serialize = "twin.reported")]
    TwinReported,
}

impl EventType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of_cluster_state(state: ClusterState) -> Self {
        match state {
            ClusterState::Pending => Self::ClusterPending,
            ClusterState::Creating => Self::ClusterCreating,
            ClusterState::Running => Self::ClusterRunning,
            ClusterState::Updating => Self::ClusterUpdating,
            ClusterState::Stopping => Self::ClusterStopping,
            ClusterState::Stopped => Self::ClusterStopped,
            ClusterState::Starting => Self::ClusterStarting,
            ClusterState::Terminating => Self::ClusterTerminating,
            ClusterState::Terminated => Self::ClusterTerminated,
            ClusterState::Failed => Self::ClusterFailed,
            ClusterState::Forgotten => Self::ClusterForgotten,
        }
    }

    /// `None` for a state that is not an end.
    pub fn of_job_end(state: JobState) -> Option<Self> {
        match state {
            JobState::Succeeded => Some(Self::JobSucceeded),
            JobState::Failed => Some(Self::JobFailed),
            JobState::Cancelled => Some(Self::JobCancelled),
            JobState::Queued | JobState::Running | JobState::Waiting | JobState::AwaitingApproval => None,
        }
    }

    /// `None` for a state that is not an end.
    pub fn of_run_end(state: JobState) -> Option<Self> {
        Self::of_job_end(state).map(|of_job| match of_job {
            Self::JobSucceeded => Self::RunSucceeded,
            Self::JobFailed => Self::RunFailed,
            _ => Self::RunCancelled,
        })
    }

    /// `None` for a pending step, which its job's `job.queued` has announced.
    pub fn of_step_state(state: StepState) -> Option<Self> {
        match state {
            StepState::Pending => None,
            StepState::Running => Some(Self::StepRunning),
            StepState::Succeeded => Some(Self::StepSucceeded),
            StepState::Failed => Some(Self::StepFailed),
            StepState::Cancelled => Some(Self::StepCancelled),
        }
    }
}
