//! Templates: cluster documents with typed, bounded parameters.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use uuid::Uuid;

use super::{Issue, Timestamp, annotations::slug};
use crate::word_enum;

/// Whole numbers up to this size are exact as floats.
const LARGEST_BOUND: i64 = 1_000_000_000_000;
const DEFAULT_MAX_LENGTH: usize = 200;

/// One version of a template.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    pub id: Uuid,
    /// The kind of cluster that the template launches.
    pub kind: String,
    pub version: i32,
    /// Who saved this version.
    pub author: String,
    pub saved_at: Timestamp,
    /// With secrets redacted.
    #[serde(flatten)]
    pub definition: TemplateDefinition,
    /// Only in the answer to a save: launches that a team's policy would refuse, and secrets that a team lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Issue>,
}

/// A template as a maintainer writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["id", "kind", "version", "author", "saved_at", "warnings"]))]
pub struct TemplateDefinition {
    /// Unique within the template's team, or among the templates that all teams share.
    #[schemars(transform = slug)]
    pub name: String,
    /// The only team that may use the template. If left out: all teams for an admin, or a maintainer's only team.
    pub team: Option<String>,
    /// Defaults to the name.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000))]
    pub description: Option<String>,
    /// The values that a user fills in to launch the template.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub parameters: Vec<Parameter>,
    /// A cluster document without `name` and `team`. It may have `variables`. A parameter overwrites any value at its paths.
    pub document: Value,
}

word_enum! {
    pub enum ParameterType { Integer, Number, Boolean, String, Choice }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TemplateParameter")]
pub struct Parameter {
    #[schemars(pattern(r"^[a-z][a-z0-9_]{0,39}$"))]
    #[schemars(extend("x-expected" = "1 to 40 of a-z, 0-9 and _, starting with a letter"))]
    pub name: String,
    #[serde(rename = "type")]
    pub value_type: ParameterType,
    /// The label in the launch form. Defaults to the name.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub description: Option<String>,
    /// Without a default, every launch must give a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<ParameterValue>,
    /// Required for an `integer` or a `number`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -LARGEST_BOUND, max = LARGEST_BOUND))]
    pub min: Option<Number>,
    /// Required for an `integer` or a `number`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -LARGEST_BOUND, max = LARGEST_BOUND))]
    pub max: Option<Number>,
    /// Required for a `choice`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 30), inner(length(max = 200)))]
    pub choices: Vec<String>,
    /// A regular expression that the whole of a `string` has to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200))]
    pub pattern: Option<String>,
    /// The most characters of a `string`; 200 unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_length: Option<usize>,
    /// The places in the document that get the value, such as `spec.core_instance_group.instance_count`, or the
    /// document's variables, such as `variables.env`.
    #[schemars(length(min = 1, max = 20), inner(length(max = 300)))]
    pub paths: Vec<String>,
}

/// A parameter's value, read as written: only the parameter's type can tell whether `2.10` is a number or text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ParameterValue(pub Value);

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LaunchRequest {
    /// The cluster's name.
    #[schemars(transform = slug)]
    pub name: String,
    /// Optional if the template belongs to a team, or if you are in only one team.
    pub team: Option<String>,
    /// Optional if the template names an account, or if the team has only one account of this kind.
    pub account: Option<String>,
    /// Parameters that are left out get their defaults. In an update, they keep the cluster's values.
    #[serde(default)]
    pub parameters: BTreeMap<String, ParameterValue>,
    /// The template version that you expect. If it is no longer the newest, the request fails with 412.
    #[schemars(range(min = 1))]
    pub version: Option<i32>,
    /// Launches `version` even if it is not the newest. Only for those who manage the template.
    #[serde(default)]
    pub allow_old: bool,
    /// Changes the live cluster of this name in place, if there is one.
    #[serde(default)]
    pub update: bool,
}

/// A template that comes with Muster, to copy and edit.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Starter {
    pub name: String,
    pub kind: String,
    pub title: String,
    pub description: String,
    /// The template, with comments on what to fill in.
    pub yaml: &'static str,
}

impl TemplateDefinition {
    pub fn kind(&self) -> &str {
        self.document["kind"].as_str().unwrap_or_default()
    }

    /// The account that the template's document names, if any.
    pub fn account(&self) -> Option<&str> {
        self.document["account"].as_str()
    }

    pub fn names_account(&self) -> bool {
        self.account().is_some()
    }
}

impl Parameter {
    pub fn longest(&self) -> usize {
        self.max_length.unwrap_or(DEFAULT_MAX_LENGTH)
    }

    /// Describes the allowed values in a few words.
    pub fn bounds(&self) -> String {
        match (self.value_type, &self.min, &self.max, &self.pattern) {
            (_, Some(min), Some(max), _) => format!("{min} to {max}"),
            (ParameterType::Choice, ..) => self.choices.join(", "),
            (ParameterType::Boolean, ..) => "true, false".into(),
            (.., Some(pattern)) => format!("up to {} characters that match `{pattern}`", self.longest()),
            _ => format!("up to {} characters", self.longest()),
        }
    }
}

impl fmt::Display for ParameterValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::String(text) => f.write_str(text),
            other => write!(f, "{other}"),
        }
    }
}

impl JsonSchema for ParameterValue {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ParameterValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}
