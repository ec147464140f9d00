//! A pause of the whole installation.

use std::time::Duration;

use serde::Serialize;

use super::HumanDuration;
use crate::word_enum;

word_enum! {
    pub enum PauseReason { Asked, Restored }
}

impl PauseReason {
    /// The least time that owners get, once it ends, before a cluster's age terminates it.
    pub fn grace(self) -> HumanDuration {
        match self {
            Self::Asked => HumanDuration(Duration::from_secs(3600)),
            Self::Restored => HumanDuration::days(1),
        }
    }
}

/// Something to know before resuming.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Disparity {
    /// A cluster as `team/name`, or an account.
    pub subject: String,
    pub text: String,
}
