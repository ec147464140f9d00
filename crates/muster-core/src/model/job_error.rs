//! Why a job or a step failed or was cancelled, or what it is waiting for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultClass};
use crate::word_enum;

/// How the message begins when the provider has ended a cluster during a job.
const HAS_ENDED: &str = "The cluster has ended. ";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobError {
    // A plain string in the API, so that a new code breaks no generated client.
    #[schemars(with = "String")]
    pub code: JobErrorCode,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

word_enum! {
    /// Jobs and steps store these codes, so none may be renamed or removed.
    pub enum JobErrorCode {
        Cancelled, ClusterEnded, Credentials, Forgotten, Gone, HasWork, Internal, NoCapacity, ObserveOnly,
        OutcomeUnknown, Postponed, Protected, ProviderRefused, ProviderUnavailable, ReadOnly, Rejected, ReplacementRequired,
        Restored, Skipped, StepCancelled, StepFailed, Superseded, Throttled, TimedOut,
    }
}

impl JobError {
    /// Whether a step's program ran, and is known to have ended badly.
    pub fn is_failure_of_program(&self) -> bool {
        matches!(self.code, JobErrorCode::StepFailed | JobErrorCode::TimedOut)
    }

    pub fn new(code: JobErrorCode, message: impl Into<String>, hint: Option<&str>) -> Self {
        Self { code, message: message.into(), hint: hint.map(Into::into) }
    }

    pub fn cancelled_by(user: &str) -> Self {
        Self::new(JobErrorCode::Cancelled, format!("Cancelled by {user}."), None)
    }

    pub(super) fn cluster_ended(reason: &str, hint: &str) -> Self {
        Self::new(JobErrorCode::ClusterEnded, format!("{HAS_ENDED}{reason}"), Some(hint))
    }

    /// The message, for a sentence that already says that the cluster has ended.
    pub fn reason(&self) -> &str {
        self.message.trim_start_matches(HAS_ENDED)
    }

    pub(super) fn leaves_outcome_unknown(&self) -> bool {
        matches!(self.code, JobErrorCode::Forgotten | JobErrorCode::OutcomeUnknown)
    }
}

impl From<FaultClass> for JobErrorCode {
    fn from(class: FaultClass) -> Self {
        match class {
            FaultClass::Throttled { .. } => Self::Throttled,
            FaultClass::Transient => Self::ProviderUnavailable,
            FaultClass::OutcomeUnknown => Self::OutcomeUnknown,
            FaultClass::NoCapacity => Self::NoCapacity,
            FaultClass::Gone => Self::Gone,
            FaultClass::Credentials => Self::Credentials,
            FaultClass::NotYet | FaultClass::Permanent => Self::ProviderRefused,
        }
    }
}

impl From<&Fault> for JobError {
    fn from(fault: &Fault) -> Self {
        Self::new(fault.class.into(), &fault.message, fault.hint.as_deref())
    }
}
