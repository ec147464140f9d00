//! The rules that span fields. An error is what CCE is certain to refuse; the merely doubtful gets a warning.

use std::{ops::RangeInclusive, sync::LazyLock};

use muster_core::{
    model::{Issues, REDACTED, counted, path, reserved_key_fault},
    schema::references,
};
use regex::Regex;

use super::{
    clouds::Profile,
    encoding,
    live::POOL_LABEL,
    spec::{ANY_ZONE, COUNT_PATH, Spec, Taint, TaintEffect, Volume},
    tags, wire,
};
use crate::SpecContext;

const MAX_LABELS: usize = 20;
/// For both scripts together, once encoded.
const MAX_SCRIPTS: usize = 10_240;
/// Hashing takes time by the square of the length.
const MAX_PASSWORD: usize = 256;

pub fn check(cloud: &Profile, spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    placement(cloud, spec, context, issues);
    login(spec, issues);
    autoscaling(spec, issues);
    volume("spec.root_volume", &spec.root_volume, 40..=1024, issues);
    for (index, disk) in spec.data_volumes.iter().enumerate() {
        volume(&path::item("spec.data_volumes", index), disk, 100..=32_768, issues);
    }
    scripts(spec, issues);
    extend_param(spec, issues);
    node_labels(spec, issues);
    taints(spec, issues);
    server_tags(spec, issues);
    labels_as_tags(spec, context, issues);
}

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    if let (None, Some(size)) = (from.fixed_size(), to.fixed_size()) {
        issues.warn(COUNT_PATH, format!("without the autoscaler, the pool goes back to {}", counted(size, "node")));
    }
    if let Some((_, most)) = to.bounds()
        && most < from.bounds().map_or(from.initial_node_count, |(_, most)| most)
    {
        issues.warn("spec.max_node_count", format!("any nodes beyond {most} are deleted at once"));
    }
    if from.labels != to.labels {
        issues.warn("spec.labels", "CCE also changes the labels of the nodes that run");
    }
    if wire::taints(from) != wire::taints(to) {
        let evicts = |taint: &Taint| taint.effect == TaintEffect::NoExecute && !from.taints.contains(taint);
        let message = match to.taints.iter().any(evicts) {
            true => "CCE also taints the nodes that run, so `NoExecute` evicts every pod that does not tolerate it",
            false => "CCE also changes the taints of the nodes that run",
        };
        issues.warn("spec.taints", message);
    }
}

pub fn region(cloud: &Profile, at: &str, region: &str, issues: &mut Issues) {
    if !(cloud.is_region)(region) {
        issues.error(at, format!("expected a region of {}, such as {}", cloud.name, cloud.example_region));
    }
}

fn placement(cloud: &Profile, spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    if spec.pool_name().ends_with('-') {
        issues.error("spec.name", "the name of a pool must not end in `-`");
    }
    let Some(own) = spec.region.as_deref() else { return };
    if own != context.region {
        region(cloud, "spec.region", own, issues);
        issues.warn("spec.region", "a project lies in one region, so this needs an account that names no `project`");
    }
    if spec.availability_zone.as_ref().is_some_and(|zone| zone != ANY_ZONE && !zone.starts_with(own)) {
        issues.warn("spec.availability_zone", format!("does not look like a zone of {own}"));
    }
}

fn login(spec: &Spec, issues: &mut Issues) {
    match (&spec.key_pair, spec.password.as_ref().map(|password| password.expose())) {
        (None, None) => issues.error("spec.key_pair", "is required unless there is a `password`"),
        (Some(_), Some(_)) => issues.error("spec.password", "give either this or `key_pair`, not both"),
        (None, Some(password)) if password == REDACTED || password.contains(references::OPENING) => {}
        (None, Some(password)) if password.len() > MAX_PASSWORD => {
            issues.error("spec.password", format!("is longer than the limit of {MAX_PASSWORD} characters"));
        }
        (None, Some(password)) if encoding::given_hash(password).is_none() && !is_strong(password) => {
            let message = "CCE asks for 8 to 26 characters with three of: capitals, small letters, digits and symbols";
            issues.warn("spec.password", message);
        }
        _ => {}
    }
}

fn is_strong(password: &str) -> bool {
    let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit, u8::is_ascii_punctuation];
    let used = classes.iter().filter(|is_in| password.as_bytes().iter().any(is_in)).count();
    (8..=26).contains(&password.len()) && used >= 3
}

fn autoscaling(spec: &Spec, issues: &mut Issues) {
    if spec.scall_enable.is_some() {
        issues.error("spec.scall_enable", "is an older spelling of `scale_enable`, and contradicts it");
    }
    match spec.bounds() {
        None if spec.min_node_count.max(spec.max_node_count) > Some(0) => {
            issues.warn("spec.scale_enable", "is off, so `min_node_count` and `max_node_count` do not limit the pool");
        }
        None => {}
        Some((_, 0)) => issues.error("spec.max_node_count", "must be at least 1 when `scale_enable` is on"),
        Some((least, most)) if least > most => issues.error("spec.min_node_count", "is above `max_node_count`"),
        Some(_) if spec.first_size() != spec.initial_node_count => {
            let size = counted(spec.first_size(), "node");
            issues.warn(COUNT_PATH, format!("is outside the autoscaler's bounds, so a new pool starts with {size}"));
        }
        Some(_) => {}
    }
}

fn volume(at: &str, volume: &Volume, sizes: RangeInclusive<u32>, issues: &mut Issues) {
    if !sizes.contains(&volume.size) {
        issues.warn(path::field(at, "size"), format!("CCE is known to take {} to {} GB", sizes.start(), sizes.end()));
    }
    if !["SATA", "SAS", "SSD", "GPSSD", "GPSSD2", "ESSD", "ESSD2"].contains(&volume.volumetype.as_str()) {
        issues.warn(path::field(at, "volumetype"), "is none of SATA, SAS, SSD, GPSSD, GPSSD2, ESSD and ESSD2");
    }
}

fn scripts(spec: &Spec, issues: &mut Issues) {
    let mut length = 0;
    for (at, script) in [("spec.preinstall", &spec.preinstall), ("spec.postinstall", &spec.postinstall)] {
        let Some(script) = script else { continue };
        if encoding::decoded_text(script).is_some_and(|text| text.contains([' ', '\n'])) {
            issues
                .warn(at, "looks like base64, but will run as it is written; decode it, or start the script with `#!`");
        }
        length += encoding::script_for_wire(script).len();
        if length > MAX_SCRIPTS {
            issues.warn(
                at,
                format!("in base64 the scripts come to {length} characters; CCE may take only {MAX_SCRIPTS}"),
            );
        }
    }
}

fn extend_param(spec: &Spec, issues: &mut Issues) {
    let fields = [
        (wire::MAX_PODS, "max_pods", spec.max_pods.is_some()),
        (wire::PREINSTALL, "preinstall", spec.preinstall.is_some()),
        (wire::POSTINSTALL, "postinstall", spec.postinstall.is_some()),
    ];
    for (key, value) in &spec.extend_param {
        let at = path::key("spec.extend_param", key);
        if let Some((_, field, _)) = fields.iter().find(|(known, _, is_set)| known == key && *is_set) {
            issues.error(at, format!("is the same setting as `{field}`; give only one of them"));
        } else if wire::takes_number(key) && value.trim().parse::<u32>().is_err() {
            issues.error(at, "expected a whole number");
        }
    }
}

fn node_labels(spec: &Spec, issues: &mut Issues) {
    if spec.labels.len() > MAX_LABELS {
        issues.error("spec.labels", format!("has {} labels; the limit is {MAX_LABELS}", spec.labels.len()));
    }
    for (key, value) in &spec.labels {
        let at = path::key("spec.labels", key);
        if key == POOL_LABEL {
            issues.error(&at, "CCE sets this label by itself");
        }
        kubernetes_pair((&at, key), (&at, value), issues);
    }
}

fn taints(spec: &Spec, issues: &mut Issues) {
    for (index, taint) in spec.taints.iter().enumerate() {
        let at = path::item("spec.taints", index);
        if spec.taints[..index].iter().any(|other| (&other.key, other.effect) == (&taint.key, taint.effect)) {
            issues.error(&at, "another taint has the same key and effect");
        }
        let value = taint.value.as_deref().unwrap_or_default();
        kubernetes_pair((&path::field(&at, "key"), &taint.key), (&path::field(&at, "value"), value), issues);
    }
}

/// The key and the value each come with their path in the document.
fn kubernetes_pair((key_at, key): (&str, &str), (value_at, value): (&str, &str), issues: &mut Issues) {
    const WORD: &str = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";
    const IN_WORDS: &str = "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    static SYNTAX: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [format!("^([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{WORD}$"), format!("^({WORD})?$")]
            .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
    });
    if !SYNTAX[0].is_match(key) {
        issues.error(key_at, format!("a Kubernetes key has {IN_WORDS}, and may follow a domain and `/`"));
    } else if !SYNTAX[1].is_match(value) {
        issues.error(value_at, format!("a Kubernetes value has {IN_WORDS}"));
    }
}

fn server_tags(spec: &Spec, issues: &mut Issues) {
    if spec.tags.len() > tags::ROOM {
        let message = format!("has {} tags; the limit is {}, since Muster needs one", spec.tags.len(), tags::ROOM);
        issues.error("spec.tags", message);
    }
    for (key, value) in &spec.tags {
        let at = path::key("spec.tags", key);
        if let Some(fault) = reserved_key_fault(key) {
            issues.error(at, fault);
        } else if tags::belongs_to_cce(key) {
            issues.error(at, "keys that start with `CCE-` or `__type_baremetal` are reserved by CCE");
        } else if key.starts_with("sys") {
            issues.warn(at, "some editions of CCE refuse every change to a pool with a key that starts with `sys`");
        } else if tags::adapted(key, value) != (key.clone(), value.clone()) {
            let (key, value) = (tags::MAX_KEY, tags::MAX_VALUE);
            issues.warn(
                at,
                format!("ECS may refuse special characters, a key over {key} characters or a value over {value}"),
            );
        }
    }
}

fn labels_as_tags(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    let chosen = tags::chosen(&spec.tags, &context.labels);
    for (label, given) in &context.labels {
        let (key, value) = tags::adapted(label, given);
        let message = match chosen.get(&key) {
            None if tags::belongs_to_cce(&key) => "is not sent as a tag: such keys are reserved by CCE".into(),
            None => format!("is not sent as a tag: a pool has room for only {}", tags::ROOM),
            Some(other) if *other != value => format!("is not sent as a tag: `{key}` already has another value"),
            Some(_) if (&key, &value) != (label, given) => format!("is sent as the tag `{key}={value}`"),
            Some(_) => continue,
        };
        issues.warn(path::key("labels", label), message);
    }
}
