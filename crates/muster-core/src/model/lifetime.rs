//! What ends a cluster without anybody asking.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, HumanDuration, Timestamp};
use crate::word_enum;

/// When Muster terminates the cluster by itself. `protected` holds it back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lifetime {
    /// After this long with no step and no application, as fresh metrics show. It ends nothing on a cluster with
    /// services whose work YARN does not see, such as Trino or HBase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<HumanDuration>,
    /// This long after it was created or adopted, whatever it is doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<HumanDuration>,
    /// Once `steps` have ended, however they end. The create is then a job of type `run`, which has their result.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    pub after_steps: Option<bool>,
    /// As soon as all of these hold and no step is unfinished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10))]
    pub when: Vec<Condition>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ExtendRequest {
    /// How much later the cluster is to end.
    pub by: HumanDuration,
}

word_enum! {
    /// `provider` is the provider's own timer.
    pub enum EndReason { Idle, MaxAge, Schedule, Provider }
}

/// The earliest end of a cluster that is known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ends {
    pub at: Timestamp,
    pub reason: EndReason,
}

impl EndReason {
    /// Completes "The cluster ends at 12:00, …".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Idle => "if it stays idle",
            Self::MaxAge => "at its maximum age",
            Self::Schedule => "by a schedule",
            Self::Provider => "by the provider's own timer",
        }
    }
}

impl Ends {
    /// What a user who extends the cluster has to know, if this end stays where it is.
    pub fn despite_extension(&self) -> Option<String> {
        matches!(self.reason, EndReason::Schedule | EndReason::Provider)
            .then(|| format!("The cluster still ends at {self}. An extension does not move that end."))
    }
}

impl std::fmt::Display for Ends {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", self.at.format("%F %R UTC"), self.reason.in_words())
    }
}
