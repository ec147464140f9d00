//! Errors and warnings about an input, each with its path.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Scrubber, path};

/// An error or a warning about one field of a request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    /// The field, such as `spec.steps[0].name`. Empty when the message is about the whole input.
    pub path: String,
    pub message: String,
}

impl Issue {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The same issue, for an input that has this one's input under `parent`.
    pub fn below(self, parent: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        Self { path: format!("{parent}{dot}{}", self.path), ..self }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

/// The result of validating an input. Any error refuses the input; warnings go into the plan.
#[derive(Debug, Default, Clone)]
pub struct Issues {
    pub errors: Vec<Issue>,
    pub warnings: Vec<Issue>,
}

impl Issues {
    pub fn error(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.errors.push(Issue::new(path, message));
    }

    pub fn warn(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.warnings.push(Issue::new(path, message));
    }

    /// Removes these secrets from the messages.
    pub fn scrub(&mut self, secrets: impl IntoIterator<Item = String>) {
        let mut scrubber = Scrubber::default();
        scrubber.learn(secrets);
        self.errors.iter_mut().chain(&mut self.warnings).for_each(|issue| scrubber.scrub(&mut issue.message));
    }

    /// Adds a later check's issues, except for values that were already refused: that check only saw placeholders.
    pub fn follow_with(&mut self, later: Issues) {
        let refused: Vec<String> = self.errors.iter().map(|issue| issue.path.clone()).collect();
        let is_news = |issue: &Issue| !refused.iter().any(|known| path::is_within(&issue.path, known));
        self.errors.extend(later.errors.into_iter().filter(is_news));
        self.warnings.extend(later.warnings.into_iter().filter(is_news));
    }
}

/// The candidate that `word` is most likely a typo of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(80).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = word.len() >= 4 && candidate.contains(&word);
        strsim::normalized_damerau_levenshtein(&word, &candidate).max(if contained { 0.6 } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
