//! The record of the template that a cluster was launched from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateUse {
    pub name: String,
    pub version: i32,
    /// The parameter values that the cluster was launched with.
    pub parameters: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub template: TemplateUse,
    /// `None` only in records stored by 0.1.0. The template is then looked up by name.
    pub template_id: Option<Uuid>,
    /// The largest size that this version of the template allows for each group, keyed by the path of the size.
    pub largest: BTreeMap<String, u32>,
}
