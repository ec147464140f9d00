//! What holds a resize back.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub struct Limit {
    /// Tells one limit from another. The text cannot: its figures move, such as what the team has spent.
    pub key: String,
    /// For users, such as "its maximum is 8".
    pub text: String,
}

impl Limit {
    pub fn new(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), text: text.into() }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
