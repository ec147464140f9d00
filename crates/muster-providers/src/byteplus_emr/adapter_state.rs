//! The calls that change a cluster, and what is remembered of them.

use std::fmt;

use muster_core::model::{Repeat, Tags};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    names::Names,
    spec::{ChargeType, Subscription},
};
use crate::adapter::AdapterCall;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AdapterState {
    /// The last task that Muster started, until it is seen to have succeeded. Muster runs one at a time.
    pub task: Option<Task>,
    #[serde(default)]
    pub names: Names,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub token: Uuid,
    pub call: Call,
}

/// A patch is held whole, so that a repeated token goes with the same content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Create {
        name: String,
    },
    Rename {
        name: String,
    },
    /// All the tags that the cluster is to have, BytePlus's own included.
    Retag {
        tags: Tags,
    },
    AddGroup {
        name: String,
    },
    ChangeGroup {
        name: String,
        id: String,
        change: GroupChange,
    },
    RemoveGroup {
        name: String,
        id: String,
    },
    Release,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupChange {
    Name(String),
    Count(u32),
    InstanceType(String),
    DiskSize(u32),
    Billing(ChargeType, Option<Subscription>),
}

impl AdapterCall for Call {
    fn repeat(&self) -> Repeat {
        Repeat::SameToken
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { name } => write!(f, "create {name}"),
            Self::Rename { name } => write!(f, "rename the cluster to {name}"),
            Self::Retag { .. } => f.write_str("change the tags"),
            Self::AddGroup { name } => write!(f, "add the group {name}"),
            Self::ChangeGroup { name, change, .. } => match change {
                GroupChange::Name(new) => write!(f, "rename {name} to {new}"),
                GroupChange::Count(count) => write!(f, "resize {name} to {count}"),
                GroupChange::InstanceType(instance_type) => write!(f, "move {name} to {instance_type}"),
                GroupChange::DiskSize(size) => write!(f, "grow the data disks of {name} to {size} GB"),
                GroupChange::Billing(charge_type, _) => write!(f, "bill {name} as {}", charge_type.word()),
            },
            Self::RemoveGroup { name, .. } => write!(f, "remove the group {name}"),
            Self::Release => f.write_str("release the cluster"),
        }
    }
}
