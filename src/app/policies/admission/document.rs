//! Checks a document against the team's policy, without regard to the team's other clusters.

use std::collections::{BTreeMap, BTreeSet};

use muster_core::{
    model::{Document, Issue, JobType, Policy},
    policy::{Before, Growth, Rulebook},
    schema::{Difference, diff, references::unpinned},
};

use super::{
    AdmissionRequest,
    sizes::{Layouts, with_each_fallback},
};
use crate::app::{
    Result,
    documents::{self, sizes::with_size},
};

pub fn violations(
    subject: &AdmissionRequest,
    policy: &Policy,
    layouts: &Layouts,
    growth: &Growth,
) -> Result<Vec<Issue>> {
    // Starting does not count as growth. A stopped cluster cannot be edited, so it could never be made to comply.
    let grows = growth.is_any() && subject.job_type != Some(JobType::Start);
    let mut found = against_rules(subject, policy, layouts, grows)?;
    if policy.max_nodes.is_some() && grows && layouts.proposed().is_empty() {
        found
            .push(Issue::new("policy.max_nodes", "the spec does not size its machines, so no limit on nodes can hold"));
    }
    if policy.max_nodes.is_some() || policy.max_hourly_cost.is_some() || policy.approval_above_hourly_cost.is_some() {
        found.extend(
            layouts
                .unbounded()
                .take(1)
                .map(|group| Issue::new(&group.count.path, crate::app::policies::ceilings::UNREAD)),
        );
    }

    found.extend(against_lifetime(subject, policy, grows)?);
    Ok(found)
}

/// The violations of a new cluster that depend on no price, and on nothing that is read from a provider.
pub fn against_settings(subject: &AdmissionRequest, policy: &Policy, layouts: &Layouts) -> Result<Vec<Issue>> {
    Ok([against_rules(subject, policy, layouts, true)?, against_lifetime(subject, policy, true)?].concat())
}

fn against_lifetime(subject: &AdmissionRequest, policy: &Policy, grows: bool) -> Result<Vec<Issue>> {
    let mut found = against_expiry(subject, policy, grows)?;
    let age =
        subject.document.max_age().filter(|age| subject.live.is_none_or(|(_, it)| it.newest().max_age() != Some(*age)));
    if let Some((_, limit)) = age.zip(policy.max_age).filter(|(age, limit)| age.0 > limit.0 && expires(subject)) {
        found.push(Issue::new("lifetime.max_age", format!("can be at most {limit}, the team's maximum age")));
    }
    Ok(found)
}

pub fn warnings(subject: &AdmissionRequest, policy: &Policy, layouts: &Layouts) -> Vec<Issue> {
    let life = policy.max_age.filter(|_| subject.job_type == Some(JobType::Create) && subject.live.is_none());
    let life = life.map(|age| Issue::new("policy.max_age", format!("The cluster is terminated after {age}.")));
    let is_limited = policy.max_nodes.is_some() || policy.max_hourly_cost.is_some();
    let unbounded = layouts.proposed().iter().filter(|group| is_limited && group.billing.ceiling.is_none());
    // Skip groups whose policy is new and unreadable: they get an error instead of a warning.
    let unbounded = unbounded.filter(|group| layouts.unbounded().all(|new| new.name != group.name));
    let unbounded = unbounded.filter_map(|group| {
        let message =
            format!("Muster cannot see the maximum of {}, which may pass the team's limits", group.scaled_by.as_ref()?);
        Some(Issue::new(&group.count.path, message))
    });
    life.into_iter().chain(unbounded).collect()
}

/// Checks the document against the policy's rules, and also the spec that each fallback would produce.
fn against_rules(subject: &AdmissionRequest, policy: &Policy, layouts: &Layouts, grows: bool) -> Result<Vec<Issue>> {
    let &AdmissionRequest { kind, region, document, .. } = subject;
    let rules = Rulebook::new(&policy.rules, kind.about().name, kind.document_shape());
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let as_written = |document: &Document| unpinned(document.to_value());
    let judge = |new: &Document, old: Option<&Document>| -> Result<Vec<Issue>> {
        let shrunk = layouts.counts().filter(|(count, old)| count.value < *old).map(|(count, _)| &*count.path);
        let old = old.map(as_written);
        let before = old.as_ref().map(|document| Before { document, grows, shrunk: shrunk.collect() });
        Ok(rules.violations(&as_written(new), &as_written(&documents::resolved(kind, new, region)?), before.as_ref()))
    };
    let stored = subject.live.map(|(_, history)| history.newest());
    let stored_fallbacks = stored.map(|it| with_each_fallback(kind, it, region)).transpose()?.unwrap_or_default();
    let own = judge(document, stored)?;
    let mut found = own.clone();
    for (index, variant) in with_each_fallback(kind, document, region)?.iter().enumerate() {
        for Issue { path, message } in judge(variant, stored_fallbacks.get(index).or(stored))? {
            if let (Some(within), false) = (path.strip_prefix("spec"), own.iter().any(|known| known.path == path)) {
                found.push(Issue::new(format!("provisioning.fallbacks[{index}]{within}"), message));
            }
        }
    }
    // Also check the largest automated size. Otherwise automation could exceed a rule on a count.
    for group in layouts.raised_ceilings().filter(|group| document.automates(&group.name)) {
        let written = documents::outline(kind, document, region)?.groups;
        let at_most = judge(&with_size(document, &written, &group.name, group.largest())?, None)?;
        let is_news = |it: &Issue| {
            group.counts().any(|count| count.path == it.path) && own.iter().all(|known| known.path != it.path)
        };
        let key = if group.is_autoscaled { "autoscaling" } else { "schedules" };
        let reworded = |it: Issue| Issue::new(key, format!("can make `{}` {}, but {it}", group.name, group.largest()));
        found.extend(at_most.into_iter().filter(is_news).map(reworded));
    }
    Ok(found)
}

/// Checks a change by a member who is limited to templates. Such a member may still resize within the template's
/// bounds, and make the edits that are needed to shrink or terminate the cluster.
pub fn beyond_template(
    subject: &AdmissionRequest,
    bounds: &BTreeMap<String, u32>,
    layouts: &Layouts,
    growth: &Growth,
) -> Result<Vec<Issue>> {
    let refusal = || Issue::new("policy.templates_only", "the team's members may only launch templates");
    let Some((_, history)) = subject.live else { return Ok(vec![refusal()]) };
    let mut found = Vec::new();
    for (count, old) in layouts.counts() {
        let most = bounds.get(&count.path).map_or(old, |it| old.max(*it));
        if count.value > most {
            found.push(Issue::new(
                &count.path,
                format!("can be at most {most}, since the team is limited to templates"),
            ));
        }
    }
    for group in layouts.raised_ceilings().filter(|_| subject.job_type == Some(JobType::Scale)) {
        let allowed = bounds.get(&group.count.path);
        if allowed.is_none_or(|most| group.largest() > *most) {
            found
                .push(Issue::new(&group.count.path, "cannot pass its maximum, since the team is limited to templates"));
        }
    }
    let old = Document { account: subject.document.account.clone(), ..history.newest().clone() };
    let edits = diff(subject.kind.document_shape(), &old.to_value(), &subject.document.to_value());
    let lock = history.outline(&history.current)?.termination_lock;
    let shrinks =
        subject.job_type.is_none_or(|job| job == JobType::Update) && !growth.is_any() && layouts.lowers_a_ceiling();
    let is_harmless = |edit: &Difference| match edit.path.as_str() {
        "description" => true,
        "protected" => !subject.document.is_protected(),
        path if layouts.counts().any(|(count, _)| count.path == path) => true,
        path if lock.as_ref().is_some_and(|lock| lock.path == path) => edit.to != true,
        _ => shrinks && edit.to.as_f64().zip(edit.from.as_f64()).is_some_and(|(to, from)| to < from),
    };
    found.extend((subject.job_type != Some(JobType::Scale) && !edits.iter().all(is_harmless)).then(refusal));
    Ok(found)
}

/// Whether the team's maximum age, if there is one, holds for the cluster.
fn expires(subject: &AdmissionRequest) -> bool {
    subject.live.map_or(subject.job_type == Some(JobType::Create), |(cluster, _)| cluster.policy_at.is_some())
}

/// Refuses protection while `max_age` applies, since Muster never ends a protected cluster.
fn against_expiry(subject: &AdmissionRequest, policy: &Policy, grows: bool) -> Result<Vec<Issue>> {
    let &AdmissionRequest { kind, region, document, live, .. } = subject;
    let Some(age) = policy.max_age.filter(|_| expires(subject)) else { return Ok(Vec::new()) };
    let locks = |document: &Document| -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::from_iter(document.is_protected().then(|| "protected".to_owned()));
        for variant in with_each_fallback(kind, document, region)?.iter().chain([document]) {
            paths.extend(documents::outline(kind, variant, region)?.termination_lock.map(|lock| lock.path));
        }
        Ok(paths)
    };
    let excused = live.filter(|_| !grows).map(|(_, history)| locks(history.newest())).transpose()?.unwrap_or_default();
    let why = format!("must be off, since the team's clusters end after {age}");
    Ok(locks(document)?.difference(&excused).map(|path| Issue::new(path, &why)).collect())
}
