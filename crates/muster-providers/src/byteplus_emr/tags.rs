//! Which tags a cluster gets, how they change, and how they read back.

use muster_core::model::{Issues, Tags, path, reserved_key_fault};

use super::spec::{Spec, Tag};
use crate::{DesiredSpec, actual_spec::tags_as_found};

/// Holds the client token of the create, by which the cluster is found should BytePlus have forgotten the token.
pub const TOKEN_TAG: &str = "muster:token";

pub fn desired_tags(desired: &DesiredSpec<Spec>) -> Tags {
    of_spec(&desired.spec).chain(desired.tags.iter().map(|(key, value)| (adapted(key), adapted(value)))).collect()
}

fn of_spec(spec: &Spec) -> impl Iterator<Item = (String, String)> {
    spec.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone().unwrap_or_default()))
}

/// `spec.tags` as they are in `live`. Without a document, that is every tag but BytePlus's and Muster's own.
pub fn of_spec_as_found(live: &Tags, declared: Option<&DesiredSpec<Spec>>) -> Vec<Tag> {
    let Some(desired) = declared else {
        let of_users = live.clone().into_iter().filter(|(key, _)| !is_system(key) && reserved_key_fault(key).is_none());
        return of_users.map(|(key, value)| Tag { key, value: Some(value).filter(|it| !it.is_empty()) }).collect();
    };
    let found = as_found(&of_spec(&desired.spec).collect(), live, desired, str::to_owned);
    found.into_iter().map(|(key, value)| Tag { key, value: Some(value) }).collect()
}

pub fn labels_as_found(live: &Tags, desired: &DesiredSpec<Spec>) -> Tags {
    as_found(&desired.tags, live, desired, adapted)
}

/// Where two keys come out the same, only one of the values was sent.
fn as_found(declared: &Tags, live: &Tags, desired: &DesiredSpec<Spec>, worded: fn(&str) -> String) -> Tags {
    let sent = desired_tags(desired);
    tags_as_found(declared, live, |key, value| {
        Some((worded(key), worded(value))).filter(|(key, value)| sent.get(key) == Some(value))
    })
}

pub fn check(spec: &Spec, labels: &Tags, issues: &mut Issues) {
    const THEIRS: &str = "keys that start with `sys:` or `volc:` belong to BytePlus";
    for (index, tag) in spec.tags.iter().enumerate() {
        let at = format!("spec.tags[{index}].key");
        if is_system(&tag.key) {
            issues.error(at, THEIRS);
        } else if let Some(fault) = reserved_key_fault(&tag.key) {
            issues.error(at, fault);
        } else if spec.tags[..index].iter().any(|other| other.key == tag.key) {
            issues.error(at, "is given twice");
        } else if labels.get(&tag.key).is_some_and(|label| Some(label) != tag.value.as_ref()) {
            issues.error(at, "is also a label, with another value");
        }
    }
    for (key, value) in labels {
        let (at, sent) = (path::key("labels", key), (adapted(key), adapted(value)));
        if is_system(key) {
            issues.error(at, THEIRS);
        } else if (&sent.0, &sent.1) != (key, value) {
            issues.warn(at, format!("becomes the tag `{}={}`, for the characters that BytePlus takes", sent.0, sent.1));
        }
    }
}

fn is_system(key: &str) -> bool {
    ["sys:", "volc:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix))
}

fn adapted(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !" _.:/=+-@".contains(c), "_")
}
