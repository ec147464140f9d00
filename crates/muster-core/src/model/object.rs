//! Objects: the things besides clusters that a file can describe, and the plans for those files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Issue, Plan, Policy, Problem, Refusal, Role, Secret, UserRequest, annotations::slug};
use crate::word_enum;

/// The key of a file that names its type of object. A cluster's document has no such key.
pub const OBJECT_KEY: &str = "object";
pub const MAX_BATCH_ITEMS: usize = 1000;
pub const MAX_BATCH_BYTES: usize = 32 << 20;

word_enum! {
    /// In the order in which objects are applied. Each can name only the earlier ones.
    #[derive(PartialOrd, Ord)]
    pub enum ObjectType { User, Team, Account, Template, Webhook, Pipeline }
}

impl ObjectType {
    /// Whether it holds a cluster's document, which has the variables.
    pub fn has_document(self) -> bool {
        matches!(self, Self::Template | Self::Pipeline)
    }

    /// Whether the plans of later files depend on a change to such an object. Only pipelines name templates.
    pub fn is_rehearsed(self, has_pipelines: bool) -> bool {
        self <= Self::Account || (self == Self::Template && has_pipelines)
    }
}

/// A team, as a file describes it. A part that is left out stays as it is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TeamFile {
    #[schemars(transform = slug)]
    pub name: String,
    /// Each user's role. Other members are removed, except those whose role comes from single sign-on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<BTreeMap<String, Role>>,
    /// The whole policy. `{}` removes the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    /// The value of each secret, written as `${env.NAME}`. The team's other secrets stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Secret>,
}

/// A user, as a file describes it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct UserFile {
    #[serde(flatten)]
    pub user: UserRequest,
    /// Disabling ends their tokens and sign-ins at once. Left out: stays as it is.
    pub disabled: Option<bool>,
}

/// An object that exists, as the file that describes it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ExportedObject {
    pub object: ObjectType,
    pub name: String,
    /// The team of a pipeline, a template or a webhook, unless that is for all teams.
    pub team: Option<String>,
    /// With `[redacted]` for each secret.
    pub file: Value,
}

/// What applying the file of an object would do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ObjectPlan {
    pub object: ObjectType,
    pub name: String,
    /// The team of a pipeline, a template or a webhook, unless that is for all teams.
    pub team: Option<String>,
    /// The account that a pipeline runs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// `create`, `update` or `none`.
    pub action: Action,
    /// The revision that this plan starts from. `null` for a new object.
    pub base_revision: Option<String>,
    /// Secrets are `[redacted]`.
    pub changes: Vec<Change>,
    pub warnings: Vec<Issue>,
    /// What a policy or a template would refuse after this change, and does not refuse now.
    pub refusals: Vec<Refusal>,
    /// The file as Muster read it, encrypted with this installation's key.
    pub sealed: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct BatchRequest {
    /// Cluster documents and files with `object`, each as a structure or as text. An item can also be
    /// `{"plan": …}` or `{"object_plan": …}` from an earlier answer, to check whether that plan is stale.
    #[schemars(length(max = MAX_BATCH_ITEMS))]
    pub items: Vec<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BatchPlan {
    /// In the order of the request.
    pub items: Vec<BatchItem>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BatchItem {
    Plan(Box<Plan>),
    ObjectPlan(Box<ObjectPlan>),
    Problem(Box<Problem>),
}

impl ObjectPlan {
    /// Such as "template data/spark".
    pub fn title(&self) -> String {
        let team = self.team.as_ref().map(|team| format!("{team}/")).unwrap_or_default();
        format!("{} {team}{}", self.object, self.name)
    }
}
