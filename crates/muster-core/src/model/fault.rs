//! A failed call to a provider, classed once by its adapter so that the job engine need not know the provider.

use std::time::Duration;

use super::Scrubber;
use crate::word_enum;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultClass {
    /// Refused for its rate, by the provider or by Muster's own buckets. Costs no attempt.
    Throttled {
        retry_after: Duration,
    },
    /// Had no effect, and may well work later.
    Transient,
    /// Refused over something that may be only seconds old, such as a new role. Worth a few tries.
    NotYet,
    /// May or may not have taken effect.
    OutcomeUnknown,
    /// The provider has no machines or quota to spare.
    NoCapacity,
    /// The provider says that it has no such cluster.
    Gone,
    /// The provider rejects the account's credentials. Fixing the account resumes the job.
    Credentials,
    Permanent,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub class: FaultClass,
    /// In the provider's words, where it said any.
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
    /// The provider's own code for the error, such as `NoSuchKey`, where the provider gave one.
    pub provider_code: Option<String>,
}

impl Fault {
    pub fn new(class: FaultClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), hint: None, provider_code: None }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self::new(FaultClass::Permanent, message)
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_provider_code(self, code: impl Into<String>) -> Self {
        Self { provider_code: Some(code.into()), ..self }
    }

    pub fn has_provider_code(&self, code: &str) -> bool {
        self.provider_code.as_deref() == Some(code)
    }

    pub fn scrubbed(mut self, scrubber: &Scrubber) -> Self {
        scrubber.scrub(&mut self.message);
        self
    }
}

word_enum! {
    /// What may be done after a call's outcome is unknown.
    pub enum Repeat {
        /// Send it again: twice is the same as once.
        Safe,
        /// The provider replays its first answer to a token. Look for the effect, and failing that send the same token again.
        SameToken,
        /// Look for its token first, and send a new one only when it is not to be found.
        FindFirst,
        /// Look for its token, and fail if it is not to be found.
        Never,
    }
}
