//! A pause of the whole installation.

use std::time::Duration;

use serde::Serialize;

use super::HumanDuration;
use crate::word_enum;

word_enum! {
    pub enum PauseReason { Asked, Restored }
}

impl PauseReason {
    /// The minimum time between the end of a pause and a termination for maximum age, so that owners can react.
    pub fn grace(self) -> HumanDuration {
        match self {
            Self::Asked => HumanDuration(Duration::from_secs(3600)),
            Self::Restored => HumanDuration::days(1),
        }
    }
}

/// A problem or a difference from the provider that an operator should know about before resuming.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Disparity {
    /// A cluster as `team/name`, or an account.
    pub subject: String,
    pub text: String,
}
