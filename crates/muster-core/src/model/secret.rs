//! Text that must not be shown.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Shown in place of a secret. Sending this text back keeps the stored value.
pub const REDACTED: &str = "[redacted]";

/// A secret field. It serializes as plain text so that it can be encrypted; responses go through `schema::redact`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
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

/// Removes known secrets from text that a provider wrote.
#[derive(Default, Clone)]
pub struct Scrubber(Vec<String>);

impl Scrubber {
    /// Shorter secrets are not scrubbed: they would match all over the message, and the matches would reveal them.
    const SHORTEST: usize = 4;

    pub fn learn(&mut self, secrets: impl IntoIterator<Item = String>) {
        self.0.extend(secrets.into_iter().filter(|secret| secret.len() >= Self::SHORTEST));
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
