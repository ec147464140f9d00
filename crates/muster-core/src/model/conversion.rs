//! Turning other tools' files into documents, and a cluster into theirs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Issue;
use crate::word_enum;

/// Of all files together.
pub const MAX_CONVERSION_BYTES: usize = 32 << 20;
pub const MAX_CONVERSION_FILES: usize = 5000;
/// Starts the comment on a value that a converted document lacks.
pub const UNRESOLVED_MARK: &str = "Unresolved:";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ConversionRequest {
    /// Their formats are recognised. Nothing else is read, by `file()` or as a module.
    #[schemars(length(min = 1, max = MAX_CONVERSION_FILES))]
    pub files: Vec<GivenFile>,
    /// Values for variables, and for whatever else is listed under `needs`.
    #[serde(default)]
    pub variables: BTreeMap<String, Value>,
    /// Which of the `.tfvars` files, or which of Pulumi's stack files, to use where there are several.
    #[serde(default)]
    pub var_files: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GivenFile {
    /// With its folder, as in `modules/emr/main.tf`.
    #[schemars(length(max = 1000))]
    pub name: String,
    #[serde(default)]
    pub content: String,
}

/// Nothing of it is stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Conversion {
    /// One for each cluster.
    pub items: Vec<Converted>,
    /// About the files as a whole. Each `path` is a file's name, or a variable's.
    pub warnings: Vec<Issue>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Converted {
    /// It lacks what is `unresolved`, and has in clear any secret that the files have.
    pub document: Value,
    /// Set if the files say that the cluster exists. Adopt it then: to apply the document would make a second one.
    pub provider_id: Option<String>,
    pub unresolved: Vec<Unresolved>,
    pub warnings: Vec<Issue>,
    /// The file that it comes from.
    pub file: String,
    /// What the other tool calls the cluster, and then each resource that was folded into it.
    pub addresses: Vec<String>,
}

/// A value that depends on something outside the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unresolved {
    pub path: String,
    /// As it is written.
    pub expression: String,
    /// The keys of `variables` that would settle it.
    pub needs: Vec<String>,
}

word_enum! {
    pub enum ExportFormat { Terraform, Pulumi, Yaml }
}

/// An export's reply has one for each warning, since its body is the file.
pub const WARNING_HEADER: &str = "muster-warning";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ExportQuery {
    #[schemars(extend("default" = "yaml"))]
    pub format: Option<ExportFormat>,
}

impl Conversion {
    /// What would settle all that is unresolved, each once.
    pub fn needs(&self) -> Vec<&str> {
        let all = self.items.iter().flat_map(|item| &item.unresolved).flat_map(|it| &it.needs);
        all.map(String::as_str).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

impl std::fmt::Display for Unresolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} = {}", self.path, self.expression)?;
        match &self.needs[..] {
            [] => Ok(()),
            [only] if *only == self.expression => Ok(()),
            needs => write!(f, ", which needs {}", needs.join(" and ")),
        }
    }
}

impl Converted {
    pub fn name(&self) -> &str {
        self.document["name"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.document["kind"].as_str().unwrap_or_default()
    }

    /// The document, below comments on what it lacks.
    pub fn as_yaml(&self) -> String {
        let running = self.provider_id.iter().map(|id| format!("It runs as {id}: adopt it, or you will have two."));
        let lacking = self.unresolved.iter().map(|it| format!("{UNRESOLVED_MARK} {} = {}", it.path, it.expression));
        let comments: String = running.chain(lacking).map(|line| comment(&line)).collect();
        comments + &serde_saphyr::to_string(&self.document).unwrap_or_default()
    }
}

/// One line of comment in YAML or HCL, whatever the text holds.
pub fn comment(text: &str) -> String {
    format!("# {}\n", on_one_line(text))
}

pub fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}
