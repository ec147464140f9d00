//! What a cluster remembers of the template that it was launched from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateUse {
    pub name: String,
    pub version: i32,
    /// The values that it was launched with.
    pub parameters: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub template: TemplateUse,
    /// `None` only in what 0.1.0 stored, where the name has to do.
    pub template_id: Option<Uuid>,
    /// For the path of each group's size, the most that this version of the template can give it.
    pub largest: BTreeMap<String, u32>,
}
