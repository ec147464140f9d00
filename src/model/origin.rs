//! What a cluster remembers of the template that it was launched from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// For the path of each group's size, the most that the template can be made to give it.
    pub largest: BTreeMap<String, u32>,
}
