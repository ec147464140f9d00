//! The findings that need only a cluster's settings and the prices.

use chrono::{Days, NaiveDate};
use muster_core::{
    model::{FindingType, GroupSpec, ListPrice, ScheduledAction, counted},
    savings::{Edit, Remedy},
};
use muster_providers::{Alteration, SavingRules};
use serde_json::json;

use super::subject::{Candidate, Subject};

/// Enough time to test jobs on a newer release.
const SUPPORT_NOTICE: Days = Days::new(90);
/// A smaller difference is not worth a new cluster.
const LEAST_PRICE_CUT: f64 = 0.03;

pub fn idle_timeout() -> Vec<Edit> {
    vec![("lifetime.idle".into(), json!("1h"))]
}

impl Subject {
    /// Whether something would end or stop the cluster once its work is done.
    pub fn ends_when_unused(&self) -> bool {
        let has_own = self.document.lifetime.as_ref().is_some_and(|it| it.idle.is_some() || !it.when.is_empty());
        let has_timer = self.kind.saving_rules().is_some_and(|rules| (rules.has_timer)(&self.spec));
        let ends = |action| matches!(action, ScheduledAction::Stop | ScheduledAction::Terminate);
        let has_own = has_own || self.document.schedules.iter().any(|it| ends(it.action));
        self.is_transient() || has_timer || (has_own && !self.is_protected() && self.cluster.ban_on_changes().is_none())
    }

    pub fn is_transient(&self) -> bool {
        self.document.is_transient() || self.outline.ends_by_itself
    }

    pub fn is_protected(&self) -> bool {
        self.document.is_protected() || self.outline.termination_lock.is_some() || self.observed.is_protected
    }
}

/// A protected cluster is meant to stay, and so is one with a service whose work YARN does not see.
pub fn no_idle_timeout(subject: &Subject) -> Option<Candidate> {
    subject.kind.saving_rules()?;
    let has_end = subject.cluster.expires_at.is_some();
    let is_meant_to_stay =
        subject.is_protected() || !subject.outline.unseen_services.is_empty() || subject.outline.groups.is_empty();
    (!has_end && !is_meant_to_stay && !subject.ends_when_unused()).then(|| Candidate {
        finding_type: FindingType::NoIdleTimeout,
        summary: "Nothing ends the cluster after its work, so it is billed until somebody remembers it.".into(),
        evidence: json!({"running_since": subject.cluster.created_at.format("%F").to_string(), "hourly_cost": subject.cluster.hourly_cost}),
        remedy: Remedy { edits: idle_timeout(), ..Remedy::default() },
    })
}

/// The running groups that `alteration` applies to, each with its size, and the edits for all of them.
fn altered<'a>(subject: &'a Subject, alteration: Alteration) -> Option<(Vec<(&'a GroupSpec, u32)>, Remedy)> {
    let rules = subject.kind.saving_rules()?;
    let alter = |(group, size): (&'a GroupSpec, u32)| {
        Some(((group, size), (rules.alter)(&subject.spec, &group.name, alteration)?))
    };
    let (groups, edits): (Vec<_>, Vec<_>) = subject.running_groups().filter_map(alter).unzip();
    (!groups.is_empty()).then(|| (groups, Remedy { edits: edits.concat(), ..Remedy::default() }))
}

fn names(groups: &[(&GroupSpec, u32)]) -> String {
    groups.iter().map(|(group, _)| &*group.name).collect::<Vec<_>>().join(", ")
}

pub fn on_demand_tasks(subject: &Subject) -> Option<Candidate> {
    let (groups, remedy) = altered(subject, Alteration::Spot)?;
    let nodes: u32 = groups
        .iter()
        .map(|(group, size)| group.nodes(size - group.spot_count.as_ref().map_or(0, |it| it.value).min(*size)))
        .sum();
    Some(Candidate {
        finding_type: FindingType::OnDemandTasks,
        summary: format!(
            "It pays on-demand prices for {} without data. Spot nodes cost less, but the provider can take them back, and their tasks then run again.",
            counted(nodes, "node")
        ),
        evidence: json!({"groups": names(&groups), "on_demand_nodes": nodes}),
        remedy,
    })
}

pub fn cheaper_disks(subject: &Subject) -> Option<Candidate> {
    let (groups, remedy) = altered(subject, Alteration::CheaperDisks)?;
    let changed = super::subject::edited(&subject.document, &remedy.edits).ok()?;
    let changed = crate::app::documents::outline(subject.kind, &changed, &subject.cluster.region).ok()?.groups;
    // A disk without a price would look free.
    if changed
        .iter()
        .flat_map(|group| &group.billing.disks)
        .flat_map(|disks| disks.priced())
        .any(|(name, _)| !subject.rates.0.contains_key(&name))
    {
        return None;
    }
    Some(Candidate {
        finding_type: FindingType::CheaperDisks,
        summary: "Its nodes have gp2 disks. A gp3 disk of the same size and speed costs less.".into(),
        evidence: json!({"groups": names(&groups), "from": "gp2", "to": "gp3"}),
        remedy,
    })
}

pub fn cheaper_instance_type(subject: &Subject) -> Option<Candidate> {
    let rules = subject.kind.saving_rules()?;
    let swaps: Vec<_> =
        subject.running_groups().filter_map(|(group, _)| cheapest_equal(subject, rules, group)).collect();
    let mut pairs: Vec<String> = swaps
        .iter()
        .map(|(_, from, to, _)| format!("{} in place of {}", to.instance_type, from.instance_type))
        .collect();
    pairs.sort();
    pairs.dedup();
    let described = |(group, from, to, _): &(&str, &ListPrice, &ListPrice, _)| {
        let size = format!("{} vCPUs, {} GiB", from.vcpus.unwrap_or_default(), from.memory_gib.unwrap_or_default());
        (format!("group_{group}"), json!(format!("{} → {} ({size})", from.instance_type, to.instance_type)))
    };
    (!swaps.is_empty()).then(|| Candidate {
        finding_type: FindingType::CheaperInstanceType,
        summary: format!(
            "Use {}: the same vCPUs and memory cost less. The processor may differ, so try a job first.",
            pairs.join(", and ")
        ),
        evidence: swaps.iter().map(described).collect(),
        remedy: Remedy { edits: swaps.iter().flat_map(|(.., edits)| edits.clone()).collect(), ..Remedy::default() },
    })
}

/// The group's name, its present type, the cheapest equal type, and the edits that lead there.
fn cheapest_equal<'a>(
    subject: &'a Subject,
    rules: SavingRules,
    group: &'a GroupSpec,
) -> Option<(&'a str, &'a ListPrice, &'a ListPrice, Vec<Edit>)> {
    let ([name], listed) = (&group.priced_types()[..], &subject.prices.0) else { return None };
    let present = listed.iter().find(|price| price.instance_type == *name)?;
    let size = present.vcpus.zip(present.memory_gib)?;
    // In the group's own markets.
    let cost = |price: &ListPrice| {
        subject.rates.hourly(
            &GroupSpec { instance_types: vec![price.instance_type.clone()], ..group.clone() },
            group.total().max(1),
        )
    };
    let ceiling = cost(present)? * (1.0 - LEAST_PRICE_CUT);
    let equals = listed.iter().filter(|price| price.vcpus.zip(price.memory_gib) == Some(size));
    let mut cheaper: Vec<_> =
        equals.filter_map(|price| Some((cost(price).filter(|cost| *cost < ceiling)?, price))).collect();
    // Of two with one price, the later name is the newer generation.
    cheaper.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.instance_type.cmp(&a.1.instance_type)));
    cheaper.into_iter().find_map(|(_, price)| {
        let edits = (rules.alter)(&subject.spec, &group.name, Alteration::InstanceType(&price.instance_type))?;
        Some((&*group.name, present, price, edits))
    })
}

pub fn end_of_support(subject: &Subject, today: NaiveDate) -> Option<Candidate> {
    let (releases, release) = (subject.kind.catalog_rules().releases?, subject.cluster.release.as_deref()?);
    let (end, soon) = (releases.end_of(release), today + SUPPORT_NOTICE);
    let coming = || Some(format!("its support ends on {}", end.filter(|end| *end <= soon)?.format("%B %-d, %Y")));
    let when = releases.past_support(release, today).or_else(coming)?;
    let successor = releases.successor(release, soon);
    let edit = successor.map(|name| (releases.path.to_owned(), json!(name)));
    Some(Candidate {
        finding_type: FindingType::EndOfSupport,
        summary: format!(
            "It runs {release}, and {when}. A release without support gets no fixes, or only for an extra fee."
        ),
        evidence: json!({"release": release, "support_ends": end, "supported_release": successor}),
        remedy: Remedy { edits: Vec::from_iter(edit), ..Remedy::default() },
    })
}
