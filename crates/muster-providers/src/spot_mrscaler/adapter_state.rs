//! What the adapter remembers about a scaler, and the calls that it makes. Both are stored as JSON, so their serde
//! names must not change.

use std::fmt;

use muster_core::model::{Repeat, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spec::{Capacity, Role};
use crate::adapter::AdapterCall;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AdapterState {
    /// The token of the create, which stays in the description. Empty on a scaler that Muster did not make.
    pub token: String,
    /// Every EMR cluster that the scaler was seen with. A retry makes another.
    pub clusters: Vec<String>,
    /// The cluster has had all its machines, so the provisioning timeout no longer applies.
    pub provisioned: bool,
    /// A cluster has been up, if only with some of its machines, so its steps may have started.
    pub was_up: bool,
    /// Since when the scaler has been seen with only an ended cluster.
    pub down_since: Option<Timestamp>,
    /// Spot has accepted the delete.
    pub deleted: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Call {
    Create,
    Update { settings: Vec<String>, patch: Value },
    Resize { role: Role, capacity: Capacity },
    LiftProtection,
    Delete,
}

impl AdapterCall for Call {
    fn repeat(&self) -> Repeat {
        if *self == Self::Create { Repeat::FindFirst } else { Repeat::Safe }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create => write!(f, "create the scaler"),
            Self::Update { settings, .. } => write!(f, "change the {}", settings.join(", ")),
            Self::Resize { role, capacity: Capacity { minimum, target, maximum } } => {
                write!(f, "resize {role} to {target}, within {minimum} to {maximum}")
            }
            Self::LiftProtection => write!(f, "turn termination protection off"),
            Self::Delete => write!(f, "delete the scaler"),
        }
    }
}
