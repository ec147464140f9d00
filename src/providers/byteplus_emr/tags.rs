//! Which tags a cluster gets, and how they change.

use super::spec::Spec;
use crate::{
    model::{Findings, Tags, path, reserved_key_fault},
    providers::{Want, Wish},
};

/// Holds the client token of the create, by which the cluster is found should BytePlus have forgotten the token.
pub const TOKEN_TAG: &str = "muster:token";

pub fn wished(wish: &Wish<Spec>) -> Tags {
    let of_spec = wish.spec.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone().unwrap_or_default()));
    of_spec.chain(wish.tags.iter().map(|(key, value)| (adapted(key), adapted(value)))).collect()
}

/// `live` with the edits between the revisions. Other tags stay, whether BytePlus or a person put them there.
pub fn edited(live: &Tags, want: &Want<Spec>) -> Tags {
    let (now, mut tags) = (wished(&want.now), live.clone());
    for earlier in want.earlier.iter().map(wished) {
        tags.retain(|key, _| now.contains_key(key) || !earlier.contains_key(key));
        tags.extend(now.clone().into_iter().filter(|(key, value)| earlier.get(key) != Some(value)));
    }
    tags
}

pub fn check(spec: &Spec, labels: &Tags, findings: &mut Findings) {
    const THEIRS: &str = "keys that start with `sys:` or `volc:` belong to BytePlus";
    for (index, tag) in spec.tags.iter().enumerate() {
        let at = format!("spec.tags[{index}].key");
        if is_system(&tag.key) {
            findings.error(at, THEIRS);
        } else if let Some(fault) = reserved_key_fault(&tag.key) {
            findings.error(at, fault);
        } else if spec.tags[..index].iter().any(|other| other.key == tag.key) {
            findings.error(at, "is given twice");
        } else if labels.get(&tag.key).is_some_and(|label| Some(label) != tag.value.as_ref()) {
            findings.error(at, "is also a label, with another value");
        }
    }
    for (key, value) in labels {
        let (at, sent) = (path::key("labels", key), (adapted(key), adapted(value)));
        if is_system(key) {
            findings.error(at, THEIRS);
        } else if (&sent.0, &sent.1) != (key, value) {
            findings
                .warn(at, format!("becomes the tag `{}={}`, for the characters that BytePlus takes", sent.0, sent.1));
        }
    }
}

fn is_system(key: &str) -> bool {
    ["sys:", "volc:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix))
}

fn adapted(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !" _.:/=+-@".contains(c), "_")
}
