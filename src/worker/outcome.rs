//! How one iteration of a job ends.

use muster_core::model::JobError;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// Something has changed, so the next iteration starts at once.
    Again,
    /// As `Again`, after a call that the provider accepted. That resets the count of faults.
    Sent,
    /// As `Again`, after a leftover that kept failing was postponed. That resets the count of faults too.
    Postponed,
    /// The job goes back into the queue, with this text as its progress.
    Wait(String),
    /// Like `Wait`, after a poll that the request limit held back.
    HeldBack(String),
    Done,
    Failed(JobError),
    Cancelled(JobError),
}
