//! What the adapter remembers about a cluster, and the calls that it makes.

use std::fmt;

use muster_core::model::{Repeat, Tags};
use serde::{Deserialize, Serialize};

use crate::adapter::AdapterCall;

/// Dataproc addresses a cluster by a name that can be used again. The handle's id is the UUID, which cannot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AdapterState {
    pub address: Address,
    /// The operation of the newest call, until it has succeeded.
    pub operation: Option<String>,
    /// The cluster got through its create.
    pub has_run: bool,
    /// A delete has begun, so "not found" needs no second opinion.
    pub is_deleting: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub project: String,
    pub region: String,
    pub name: String,
}

impl Address {
    pub fn clusters(&self) -> String {
        format!("projects/{}/regions/{}/clusters", self.project, self.region)
    }

    pub fn cluster(&self) -> String {
        format!("{}/{}", self.clusters(), self.name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Call {
    /// Without a project, in the account's.
    Create {
        project: Option<String>,
        region: String,
        name: String,
    },
    Resize {
        group: String,
        size: u32,
        grace: Option<String>,
    },
    SetLabels {
        labels: Tags,
    },
    SetPolicy {
        uri: Option<String>,
    },
    SetIdleTtl {
        ttl: Option<String>,
    },
    SetDeleteTime {
        time: Option<String>,
    },
    Stop,
    Start,
    Delete,
}

impl AdapterCall for Call {
    /// Every call takes a `requestId`.
    fn repeat(&self) -> Repeat {
        Repeat::SameToken
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { name, .. } => write!(f, "create {name}"),
            Self::Resize { group, size, .. } => write!(f, "resize {group} to {size}"),
            Self::SetLabels { .. } => f.write_str("update the labels"),
            Self::SetPolicy { uri: Some(_) } => f.write_str("attach the autoscaling policy"),
            Self::SetPolicy { uri: None } => f.write_str("detach the autoscaling policy"),
            Self::SetIdleTtl { ttl: Some(ttl) } => write!(f, "delete the cluster once idle for {ttl}"),
            Self::SetIdleTtl { ttl: None } => f.write_str("remove the idle timer"),
            Self::SetDeleteTime { time: Some(time) } => write!(f, "delete the cluster at {time}"),
            Self::SetDeleteTime { time: None } => f.write_str("remove the time of deletion"),
            Self::Stop => f.write_str("stop the cluster"),
            Self::Start => f.write_str("start the cluster"),
            Self::Delete => f.write_str("delete the cluster"),
        }
    }
}
