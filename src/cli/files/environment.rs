//! Fills in `${env.NAME}`, so that the files of objects need not hold secrets.
//!
//! A cluster's document is left alone: Hadoop has an `${env.NAME}` of its own.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use muster_core::{
    model::{Issue, ObjectType, REDACTED, Secret, path},
    schema::{Tree, references, spells, variables},
};
use regex::{Captures, Regex};

use super::Source;

pub const OPENING: &str = "${env.";

/// The top-level key under which an object has its secrets.
pub fn places_of_secrets(object: ObjectType) -> Option<&'static str> {
    match object {
        ObjectType::Account => Some("credentials"),
        ObjectType::Webhook => Some("url"),
        ObjectType::Team => Some("secrets"),
        ObjectType::User | ObjectType::Template | ObjectType::Pipeline => None,
    }
}

/// With `keeps`, a value whose variable is not set becomes `[redacted]`, which keeps the stored value.
pub fn fill_all(sources: &mut [Source], keeps: bool) -> Result<()> {
    let mut faults = Vec::new();
    for source in sources {
        let Some(object) = source.object().filter(|object| !object.has_document()) else { continue };
        let mut filler = Filler { keeps, escapes: variables::are_declared(&source.tree), faults: Vec::new() };
        if let Tree::Map(entries) = &mut source.tree {
            for (key, value) in entries {
                let is_secret = places_of_secrets(object).is_some_and(|place| spells(key, place));
                filler.fill(value, &path::field("", key), is_secret);
            }
        }
        faults.extend(filler.faults.iter().map(|fault| source.origin.locate(fault)));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

struct Filler {
    keeps: bool,
    /// Whether the server will look for variables in the values.
    escapes: bool,
    faults: Vec<Issue>,
}

impl Filler {
    fn fill(&mut self, tree: &mut Tree, at: &str, is_secret: bool) {
        match tree {
            Tree::Scalar { text, .. } if text.contains(OPENING) => match self.filled(text, is_secret) {
                Ok(text) => *tree = Tree::text(text),
                Err(why) => self.faults.push(Issue::new(at, why)),
            },
            Tree::Scalar { text, .. } if is_secret && self.is_left_unfilled(text) => {
                let message = "looks like a placeholder, and would be stored as written. Write `${env.NAME}`";
                self.faults.push(Issue::new(at, message));
            }
            Tree::List(items) => {
                (0..).zip(items).for_each(|(index, item)| self.fill(item, &path::item(at, index), is_secret))
            }
            Tree::Map(entries) => {
                entries.iter_mut().for_each(|(key, value)| self.fill(value, &path::field(at, key), is_secret))
            }
            _ => {}
        }
    }

    fn is_left_unfilled(&self, text: &str) -> bool {
        references::looks_like_placeholder(text) && !(self.escapes && text.contains(variables::OPENING))
    }

    fn filled(&self, text: &str, is_secret: bool) -> Result<String, String> {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{env\.([A-Za-z_][A-Za-z0-9_]*)\}").expect("a valid pattern"));
        if !is_secret {
            let places = "an account's `credentials`, a webhook's `url` and a team's `secrets`";
            return Err(format!("`${{env.NAME}}` is only for {places}. Declare a variable, and set it with --var"));
        }
        if VARIABLE.find_iter(text).count() < text.matches(OPENING).count() {
            return Err("expected `${env.NAME}`, where NAME has letters, digits and `_`".into());
        }
        let mut unset = None;
        let filled = VARIABLE.replace_all(text, |found: &Captures| {
            // A CI service gives an empty variable for a secret that it does not have.
            let value = Secret::as_typed(&std::env::var(&found[1]).unwrap_or_default()).expose().to_owned();
            unset = unset.take().or(value.is_empty().then(|| found[1].to_owned()));
            if self.escapes { variables::escaped(&value) } else { value }
        });
        match unset {
            None => Ok(filled.into()),
            Some(_) if self.keeps => Ok(REDACTED.into()),
            Some(name) => Err(format!(
                "the environment variable {name} is not set. Set it, or plan and apply with --keep-secrets to keep the stored value"
            )),
        }
    }
}
