//! The cluster document: what a user wants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{
    Autoscaling, Change, HumanDuration, Lifetime, Provisioning, Schedule, StepSpec, Tags, Timestamp, annotations::*,
};
use crate::word_enum;

/// Tag keys that start with this belong to Muster.
pub const RESERVED_TAG_PREFIX: &str = "muster";
/// The tag that holds the id of the installation that created or adopted a cluster.
pub const INSTALLATION_TAG: &str = "muster:installation";
pub const MAX_GROUP_NODES: u32 = 10_000;

/// The error message for a tag key that is reserved for Muster, or `None` if the key is allowed.
pub fn reserved_key_fault(key: &str) -> Option<String> {
    let is_reserved = key.to_lowercase().starts_with(RESERVED_TAG_PREFIX);
    is_reserved.then(|| format!("keys that start with `{RESERVED_TAG_PREFIX}` are reserved"))
}

/// The description of one cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Document")]
pub struct Document<Spec = Value> {
    /// Unique among the team's clusters that have not ended.
    #[schemars(transform = slug, transform = basic, extend("examples" = ["nightly-etl"]))]
    pub name: String,
    /// Which sort of cluster this is, as listed by `GET /kinds`.
    pub kind: String,
    /// The team that owns the cluster. Optional if you are in only one team.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// The cloud account to run the cluster in. Optional if the team has only one account of this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// What the cluster is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000), transform = local)]
    pub description: Option<String>,
    /// Labels for finding the cluster. They are also sent to the provider as tags.
    #[serde(default, skip_serializing_if = "Tags::is_empty")]
    #[schemars(transform = in_place)]
    pub labels: Tags,
    /// While this is on, Muster refuses to terminate or replace the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = local, extend("default" = false))]
    pub protected: Option<bool>,
    /// The provider's own settings. `GET /kinds/{kind}/schema` describes them.
    #[schemars(transform = basic)]
    pub spec: Spec,
    /// The groups that Muster sizes by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), transform = local, extend("x-key" = "group"))]
    pub autoscaling: Vec<Autoscaling>,
    /// Actions at set times: change a group's size or bounds, or stop, start or terminate the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), transform = local)]
    pub schedules: Vec<Schedule>,
    /// Steps to run once, in order, when the cluster is first ready. If one does not succeed, the rest are cancelled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), transform = local)]
    pub steps: Vec<StepSpec>,
    /// When Muster terminates the cluster by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = local)]
    pub lifetime: Option<Lifetime>,
    /// A time limit, retries and fallbacks for creating the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = local)]
    pub provisioning: Option<Provisioning<Spec>>,
}

impl Document {
    pub fn is_protected(&self) -> bool {
        self.protected == Some(true)
    }

    pub fn keep_on_failure(&self) -> Option<HumanDuration> {
        self.lifetime.as_ref()?.keep_on_failure
    }

    /// Whether the cluster exists only to run its steps.
    pub fn is_transient(&self) -> bool {
        self.lifetime.as_ref().is_some_and(|lifetime| lifetime.after_steps == Some(true))
    }

    pub fn max_age(&self) -> Option<HumanDuration> {
        self.lifetime.as_ref()?.max_age
    }

    pub fn autoscales(&self, group: &str) -> bool {
        self.autoscaling.iter().any(|entry| entry.group == group)
    }

    /// Whether the autoscaler or a schedule sets the group's size.
    pub fn automates(&self, group: &str) -> bool {
        self.autoscales(group) || self.schedules.iter().any(|it| it.is_about(group) && it.count.is_some())
    }

    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string(self).unwrap_or_else(|_| self.to_value().to_string())
    }

    pub fn to_value(&self) -> Value {
        serde_json::json!(self)
    }
}

word_enum! {
    /// A `drift` revision accepted changes that were made outside Muster.
    pub enum RevisionCause { Create, Adopt, Update, Replace, Scale, Drift }
}

/// One version of a cluster's document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub cluster_id: Uuid,
    pub revision: i32,
    pub cause: RevisionCause,
    pub author: String,
    pub created_at: Timestamp,
    /// What differs from the revision before. Empty for the first.
    pub changes: Vec<Change>,
    /// With secrets redacted.
    pub document: Document,
}
