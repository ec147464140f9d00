//! The types of events, and the patterns that choose among them.

use muster_core::model::nearest;

/// Every type that Muster emits. A test holds this against the source.
pub const TYPES: &[&str] = &[
    "approval.approved",
    "approval.rejected",
    "approval.requested",
    "budget.exceeded",
    "budget.warning",
    "call.abandoned",
    "call.found",
    "call.late",
    "call.sent",
    "call.unknown",
    "cluster.adopted",
    "cluster.blocked",
    "cluster.creating",
    "cluster.custody",
    "cluster.expired",
    "cluster.expiring",
    "cluster.extended",
    "cluster.failed",
    "cluster.forgotten",
    "cluster.handed_over",
    "cluster.observed",
    "cluster.pending",
    "cluster.replaced",
    "cluster.revised",
    "cluster.running",
    "cluster.starting",
    "cluster.stopped",
    "cluster.stopping",
    "cluster.terminated",
    "cluster.terminating",
    "cluster.updating",
    "drift.cleared",
    "drift.found",
    "job.cancelled",
    "job.delayed",
    "job.failed",
    "job.progress",
    "job.queued",
    "job.succeeded",
    "provisioning.failed",
    "scaling.bounds",
    "scaling.decided",
    "scaling.held",
    "scaling.limited",
    "schedule.due",
    "schedule.skipped",
    "step.cancelled",
    "step.failed",
    "step.running",
    "step.succeeded",
    "twin.found",
    "twin.reported",
];

/// What a webhook hears of unless it asks for something else.
pub const USUAL: &[&str] = &[
    "cluster.failed",
    "cluster.blocked",
    "job.failed",
    "cluster.running",
    "cluster.terminated",
    "drift.found",
    "approval.*",
    "budget.*",
    "cluster.expiring",
    "cluster.expired",
    "schedule.skipped",
];

/// One `*` in a pattern stands for any text.
pub fn matches(pattern: &str, event_type: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => event_type.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == event_type,
    }
}

/// A pattern that can never match is a slip, which would otherwise show only as silence.
pub fn check(pattern: &str) -> Result<(), String> {
    if TYPES.iter().any(|known| matches(pattern, known)) {
        return Ok(());
    }
    let families: Vec<String> =
        TYPES.iter().filter_map(|known| known.split_once('.')).map(|(family, _)| format!("{family}.*")).collect();
    let meant = match pattern.contains('*') || !pattern.contains('.') {
        true => nearest(pattern, families.iter().map(String::as_str)),
        false => None,
    };
    Err(match meant.or_else(|| nearest(pattern, TYPES.iter().copied())) {
        Some(meant) => format!("matches no type of event; did you mean `{meant}`?"),
        None => "matches no type of event; give one such as `cluster.failed`, or a pattern such as `approval.*`".into(),
    })
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use muster_core::model::ClusterState;
    use regex::Regex;
    use strum::VariantArray;

    use super::*;

    fn source_in(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| source_in(&entry.unwrap().path())).collect(),
            Err(_) => fs::read_to_string(path).unwrap(),
        }
    }

    #[test]
    fn every_type_that_the_source_emits_is_listed_and_documented() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let source = source_in(&root.join("src"));
        let call = Regex::new(r#"\.(?:emit|emit_to_team|done)\([^;"]*"([a-z]+\.[a-z_]+)""#).unwrap();
        let mut emitted: Vec<String> = call.captures_iter(&source).map(|found| found[1].to_owned()).collect();
        assert!(emitted.len() > 20, "the search no longer finds the calls");
        emitted.extend(ClusterState::VARIANTS.iter().map(|state| format!("cluster.{state}")));
        emitted.retain(|event_type| !TYPES.contains(&event_type.as_str()));
        assert!(emitted.is_empty(), "add to TYPES: {emitted:?}");

        let manual = fs::read_to_string(root.join("docs/notifications.md")).unwrap();
        for (family, name) in TYPES.iter().filter_map(|known| known.split_once('.')) {
            let row = manual.lines().find(|line| line.starts_with(&format!("| `{family}.`")));
            assert!(row.is_some_and(|row| row.contains(&format!("`{name}`"))), "document {family}.{name}");
        }
    }

    #[test]
    fn a_pattern_that_matches_nothing_gets_a_suggestion() {
        for pattern in USUAL.iter().chain(&["*", "*.failed", "cluster.expir*"]) {
            assert_eq!(check(pattern), Ok(()), "{pattern}");
        }
        for (slip, meant) in
            [("cluster.faild", "`cluster.failed`?"), ("approvals.*", "`approval.*`?"), ("budget", "`budget.*`?")]
        {
            assert!(check(slip).unwrap_err().ends_with(meant), "{slip}");
        }
    }
}
