//! Text that must not be shown, and the secrets that a team stores.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Timestamp;

/// Shown in place of a secret. Sending this text back keeps the stored value.
pub const REDACTED: &str = "[redacted]";

/// A secret field. It serializes as plain text so that it can be encrypted; responses go through `schema::redact`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// A value from a file, a form or the environment. People rarely mean the line end that follows it.
    pub fn as_typed(text: &str) -> Self {
        Self::new(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

impl JsonSchema for Secret {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "password", "x-secret": true})
    }
}

pub const SECRET_NAME_PATTERN: &str = "[A-Za-z][A-Za-z0-9._-]{0,63}";

/// A value that a team's documents refer to as `${secret.NAME}`. The value is never returned.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TeamSecret {
    pub name: String,
    pub team: String,
    pub updated_by: String,
    pub updated_at: Timestamp,
    /// The live clusters that use the secret.
    pub clusters: Vec<SecretUser>,
    /// The names of the templates that refer to the secret.
    pub templates: Vec<String>,
    /// The names of the pipelines whose documents refer to the secret.
    pub pipelines: Vec<String>,
    /// The id of the present value.
    #[serde(skip)]
    pub value_id: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretUser {
    pub id: Uuid,
    pub name: String,
    /// Whether the cluster has an earlier value. Its next plan shows what the new value takes.
    pub outdated: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct SecretRequest {
    /// Up to 16 KiB of text. The provider gets exactly this text.
    pub value: Secret,
}

impl TeamSecret {
    pub fn has_outdated_users(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.outdated)
    }

    /// Such as "the cluster `etl`, the template `spark`". `None` if nothing uses the secret.
    pub fn users(&self) -> Option<String> {
        let clusters = self.clusters.iter().map(|cluster| format!("the cluster `{}`", cluster.name));
        let templates = self.templates.iter().map(|name| format!("the template `{name}`"));
        let pipelines = self.pipelines.iter().map(|name| format!("the pipeline `{name}`"));
        let all: Vec<_> = clusters.chain(templates).chain(pipelines).collect();
        (!all.is_empty()).then(|| all.join(", "))
    }
}

/// Removes known secrets from text that a provider wrote.
#[derive(Default, Clone)]
pub struct Scrubber(Vec<String>);

impl Scrubber {
    /// Shorter secrets are not scrubbed: they would match all over the message, and the matches would reveal them.
    const SHORTEST: usize = 4;

    pub fn learn(&mut self, secrets: impl IntoIterator<Item = String>) {
        for secret in secrets.into_iter().filter(|secret| secret.len() >= Self::SHORTEST) {
            // A provider that quotes a request shows quotes and backslashes as JSON spells them.
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            self.0.extend(Some(&quoted[1..quoted.len() - 1]).filter(|it| *it != secret).map(String::from));
            self.0.push(secret);
        }
        // Longest first, so that a secret that contains another is hidden in full.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub fn secrets(&self) -> &[String] {
        &self.0
    }

    pub fn scrub(&self, text: &mut String) {
        for secret in &self.0 {
            *text = text.replace(secret, REDACTED);
        }
        // PostgreSQL cannot store NUL.
        text.retain(|c| c != '\0');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_contains_another_is_hidden_whole() {
        let mut scrubber = Scrubber::default();
        scrubber.learn(["hunter2".to_owned(), "hunter2-and-more".to_owned(), "a".to_owned()]);
        let mut text = "bad value hunter2-and-more".to_owned();
        scrubber.scrub(&mut text);
        assert_eq!(text, "bad value [redacted]");
    }
}
