//! Checks a document's `steps` and `lifetime.after_steps`, for a new cluster or an existing one.

use muster_core::model::{Document, HumanDuration, Issue, Issues, path};
use muster_providers::{Kind, Outline};

use super::Purpose;
use crate::app::{Result, steps::rules};

/// `resolved` is the new document with its defaults, and `stored` is the live cluster's document. Adds errors and
/// warnings to `issues`, and also returns the errors about steps that the kind does not support.
pub fn check(
    kind: &dyn Kind,
    (resolved, outline): (&Document, &Outline),
    stored: Option<&Document>,
    purpose: Purpose,
    issues: &mut Issues,
) -> Result<Vec<Issue>> {
    let (mut own, mut unsupported) = (Issues::default(), Vec::new());
    for (index, step) in resolved.steps.iter().enumerate() {
        let below = |Issue { path, message }| match path.as_str() {
            "" => Issue::new(path::item("steps", index), message),
            spec if path::is_within(spec, "spec") => Issue { path, message },
            _ => Issue::new(format!("{}.{path}", path::item("steps", index)), message),
        };
        if let Err(issue) = rules::abilities(kind, step.step_type) {
            unsupported.push(below(issue));
            continue;
        }
        let Issues { errors, warnings } = rules::check(kind, &resolved.spec, step)?;
        for (found, all) in [(errors, &mut own.errors), (warnings, &mut own.warnings)] {
            // An issue about the cluster would repeat for every step, so only the first step reports it.
            let is_news = |issue: &Issue| !(issue.path.is_empty() || issue.path.starts_with("spec")) || index == 0;
            all.extend(found.into_iter().filter(is_news).map(below));
        }
    }
    own.errors.extend(unsupported.clone());
    if stored.is_some() || purpose == Purpose::Adopt {
        check_edit(stored, resolved, &mut own);
    }
    check_lifetime(resolved, outline, &mut own);
    issues.follow_with(own);
    Ok(unsupported)
}

const AFTER_STEPS: &str = "lifetime.after_steps";
const KEEP: &str = "lifetime.keep_on_failure";
const LONGEST_KEEP: HumanDuration = HumanDuration::days(1);

/// `stored` is `None` for a cluster that is being adopted.
fn check_edit(stored: Option<&Document>, new: &Document, issues: &mut Issues) {
    let was_transient = stored.is_some_and(Document::is_transient);
    if new.is_transient() && !was_transient {
        issues.error(AFTER_STEPS, "can be turned on only for a new cluster, since it would end this one at once");
    }
    if new.steps == stored.map_or(&[][..], |stored| &stored.steps) {
        return;
    }
    if was_transient {
        let why = "cannot change while the run is under way. Wait for it to end, or give this run another `name`";
        issues.error("steps", why);
    } else {
        let why =
            "are for a new cluster, so on this one the edit neither runs nor stops any. Submit or cancel them singly";
        issues.warn("steps", why);
    }
}

fn check_lifetime(document: &Document, outline: &Outline, issues: &mut Issues) {
    match document.keep_on_failure() {
        Some(_) if !document.is_transient() => {
            issues.error(KEEP, "needs `after_steps`, since any other cluster is kept anyway")
        }
        Some(_) if document.steps.is_empty() => {
            issues.error(KEEP, "needs `steps`, since the provider ends this cluster")
        }
        Some(keep) if keep.0 > LONGEST_KEEP.0 => issues.error(KEEP, "is over the limit of 24h"),
        _ => {}
    }
    if !document.is_transient() {
        return;
    }
    if document.steps.is_empty() && !(outline.has_steps && outline.ends_by_itself) {
        issues.error(AFTER_STEPS, "needs at least one step in `steps`");
    }
    let protection = document.is_protected().then_some("protected");
    for lock in protection.into_iter().chain(outline.termination_lock.as_ref().map(|lock| &*lock.path)) {
        issues.warn(lock, "keeps the cluster running after its steps, and the run from ending, until it is turned off");
    }
}
