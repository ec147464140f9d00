//! Google's labels, which are stricter than Muster's.

use muster_core::model::{Issues, Tags, path, reserved_key_fault};

use super::spec::Spec;
use crate::{DesiredSpec, actual_spec::tags_as_found};

/// Holds the create's token, by which the cluster is recognised after a lost answer.
pub const INTENT: &str = "muster-intent";
const INSTALLATION: &str = "muster-installation";
const LONGEST: usize = 63;
/// Dataproc allows 32 labels, of which Muster needs 5.
const MOST: usize = 27;
/// About how many Dataproc adds.
const GOOGLES_OWN: usize = 5;

pub fn of(desired: &DesiredSpec<Spec>) -> Tags {
    let adapted = desired.tags.iter().map(|(name, text)| (key(name), value(text)));
    adapted.chain(desired.spec.labels.clone()).collect()
}

/// The document's labels and Muster's own tags, as the cluster has them.
pub fn as_found(desired: &DesiredSpec<Spec>, live: &Tags) -> Tags {
    let sent = of(desired);
    tags_as_found(&desired.tags, live, |name, text| {
        // A tag that another label shadows was never sent, and Google may overwrite its own keys.
        Some((key(name), value(text))).filter(|(key, value)| sent.get(key) == Some(value) && !key.starts_with("goog-"))
    })
}

pub fn installation(live: &Tags) -> Option<String> {
    live.get(INSTALLATION).cloned()
}

pub fn check(spec: &Spec, of_document: &Tags, issues: &mut Issues) {
    for (name, text) in &spec.labels {
        let at = path::key("spec.labels", name);
        if let Some(fault) = reserved_key_fault(name) {
            issues.error(at, fault);
        } else if key(name) != *name || value(text) != *text {
            issues
                .error(at, "Google takes up to 63 lower-case letters, digits, - and _, and a key starts with a letter");
        } else if name.starts_with("goog-") {
            issues.warn(at, "keys that start with `goog-` are Google's, which may refuse or overwrite this one");
        }
    }
    let mut sent = spec.labels.clone();
    for (name, text) in of_document.iter().rev() {
        let (at, key, value) = (path::key("labels", name), key(name), value(text));
        match sent.get(&key) {
            Some(other) if *other != value => issues.warn(at, format!("Google gets `{key}: {other}` instead")),
            _ if key != *name || value != *text => issues.warn(at, format!("goes to Google as `{key}: {value}`")),
            _ => {}
        }
        sent.entry(key).or_insert(value);
    }
    if sent.len() > MOST {
        issues.error("spec.labels", format!("makes {} with `labels`; there is room for {MOST}", sent.len()));
    } else if sent.len() > MOST - GOOGLES_OWN {
        issues.warn("spec.labels", "leaves little room for the labels that Dataproc adds");
    }
}

fn key(name: &str) -> String {
    value(&if name.starts_with(char::is_alphabetic) { name.to_owned() } else { format!("x{name}") })
}

fn value(text: &str) -> String {
    let allowed = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    text.to_lowercase().chars().map(allowed).take(LONGEST).collect()
}
