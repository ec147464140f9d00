//! The patterns with which a webhook chooses types of events.

use muster_core::model::{EventType, nearest};
use strum::VariantArray;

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
    "pipeline.missed",
];

pub fn all_names() -> String {
    names().collect::<Vec<_>>().join(", ")
}

fn names() -> impl Iterator<Item = &'static str> {
    EventType::VARIANTS.iter().map(|known| known.name())
}

/// One `*` in a pattern stands for any text.
pub fn matches(pattern: &str, event_type: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => event_type.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == event_type,
    }
}

/// Rejects a pattern that matches no event type, since the typo would otherwise go unnoticed.
pub fn check(pattern: &str) -> Result<(), String> {
    if names().any(|known| matches(pattern, known)) {
        return Ok(());
    }
    let families: Vec<String> =
        names().filter_map(|known| known.split_once('.')).map(|(family, _)| format!("{family}.*")).collect();
    let meant = match pattern.contains('*') || !pattern.contains('.') {
        true => nearest(pattern, families.iter().map(String::as_str)),
        false => None,
    };
    Err(match meant.or_else(|| nearest(pattern, names())) {
        Some(meant) => format!("matches no type of event; did you mean `{meant}`?"),
        None => "matches no type of event; give one such as `cluster.failed`, or a pattern such as `approval.*`".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_is_in_the_manual() {
        let manual = include_str!("../../docs/notifications.md");
        for (family, name) in names().filter_map(|known| known.split_once('.')) {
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
