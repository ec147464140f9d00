//! Settings that terminate a cluster automatically.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, HumanDuration, Timestamp};
use crate::word_enum;

/// When Muster terminates the cluster by itself. `protected` prevents this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lifetime {
    /// Terminate after this long with no step and no application, as shown by fresh metrics. Has no effect on a cluster
    /// with services whose work YARN does not see, such as Trino or HBase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<HumanDuration>,
    /// Terminate this long after the cluster was created or adopted, even if it is busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<HumanDuration>,
    /// Terminate when `steps` have ended, whatever their result. The cluster is then created by a job of type `run`,
    /// which reports the result of the steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    pub after_steps: Option<bool>,
    /// With `after_steps`: if a step fails, keep the cluster for this long, so that somebody can look at it. 24h at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_on_failure: Option<HumanDuration>,
    /// Terminate as soon as all of these conditions are true and no step is running or waiting.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10))]
    pub when: Vec<Condition>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ExtendRequest {
    /// How much later the cluster should end.
    pub by: HumanDuration,
}

word_enum! {
    /// `provider` is the provider's own timer.
    pub enum EndReason { Idle, MaxAge, Schedule, Provider }
}

/// The earliest known time at which a cluster will end, and why.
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
    /// A warning for a user who extends the cluster, if an extension does not move this end.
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
