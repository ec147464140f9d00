//! The findings that need a cluster's recorded load. Missing data gives none.

use muster_core::{
    automation::{
        backtest::{CORES_PER_NODE, Load, RightSize, right_size},
        timestamp,
    },
    model::{BacktestSettings, FindingType, GroupSpec, HDFS_USED, NODES_BUSY, counted},
    savings::{Remedy, coverage, idle_since},
};
use serde_json::json;

use super::{
    by_settings::idle_timeout,
    subject::{Candidate, Subject},
};

/// A group that holds HDFS is not made so small that its disks would be fuller than this.
const FULLEST_HDFS_PERCENT: f64 = 70.0;

pub fn idle(subject: &Subject) -> Option<Candidate> {
    let busy_state = subject.kind.saving_rules().and_then(|rules| rules.busy_state);
    let runs_a_step = subject.has_unfinished_steps || busy_state == Some(&subject.observed.provider_state);
    if runs_a_step || subject.ends_when_unused() || !subject.outline.unseen_services.is_empty() {
        return None;
    }
    let (since, until) =
        idle_since(&subject.metrics, subject.kind.about().cadence.fresh_for.as_secs_f64(), subject.now)?;
    let (hours, time) = (((until - since) / 3600.0) as u32, |at| timestamp(at).format("%FT%TZ").to_string());
    Some(Candidate {
        finding_type: FindingType::Idle,
        summary: format!("It has run no application for at least {}.", counted(hours, "hour")),
        evidence: json!({"idle_hours": hours, "idle_since": time(since), "last_sample": time(until)}),
        // A timeout cannot end a protected cluster.
        remedy: Remedy {
            edits: if subject.is_protected() { Vec::new() } else { idle_timeout() },
            ends_cluster: true,
            shrinks: None,
        },
    })
}

/// Of the one group whose change would save most.
pub fn oversized(subject: &Subject) -> Option<Candidate> {
    let (rules, cadence) = (subject.kind.saving_rules()?, subject.kind.about().cadence);
    let is_automated = |group: &GroupSpec| group.scaled_by.is_some() || subject.document.automates(&group.name);
    // An autoscaler would answer a smaller group with more nodes in its own.
    if subject.outline.groups.iter().any(is_automated) || !subject.outline.unseen_services.is_empty() {
        return None;
    }
    let covered = coverage(&subject.metrics, cadence.fresh_for.as_secs_f64(), subject.now)?;
    let settings = BacktestSettings {
        start_seconds: Some(cadence.node_start.as_secs() as u32),
        metrics_seconds: Some(covered.interval as u32),
        ..BacktestSettings::default()
    };
    let workers: Vec<_> = subject.running_groups().filter(|(group, _)| group.is_worker()).collect();
    // The load is in nodes, which says little where some nodes are larger than others.
    let sizes_of = |group: &GroupSpec| {
        group
            .priced_types()
            .into_iter()
            .map(|name| subject.prices.0.iter().find(|it| it.instance_type == name).and_then(|it| it.memory_gib))
            .collect::<Vec<_>>()
    };
    let sizes: Vec<_> = workers.iter().flat_map(|(group, _)| sizes_of(group)).collect();
    if sizes.array_windows().any(|[a, b]| a != b) || workers.iter().any(|(group, _)| !group.billing.weights.is_empty())
    {
        return None;
    }
    let all_nodes: u32 = workers.iter().map(|(_, size)| size).sum();
    let try_group = |&(group, size): &(&GroupSpec, u32)| {
        let has_two_markets = group.counts().filter(|count| count.value > 0).count() > 1;
        let least = (rules.least_nodes)(&subject.spec, &group.name).max(least_for_hdfs(subject, group, size)?);
        let others = all_nodes - size;
        let (load, _) =
            Load::of_metrics(subject.metrics.clone(), CORES_PER_NODE.into(), others, cadence.fresh_for.as_secs_f64())?;
        let found = right_size(&group.name, (least, size), &load, &settings)
            .filter(|_| size == group.total() && !has_two_markets)?;
        let candidate = described(subject, (group, size), &found, covered.length / 3600.0);
        Some((subject.hourly_with(&[&candidate.remedy]).unwrap_or(f64::from(others) + found.mean_nodes), candidate))
    };
    workers.iter().filter_map(try_group).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// `None` if the group holds HDFS and nothing tells how full it is.
fn least_for_hdfs(subject: &Subject, group: &GroupSpec, size: u32) -> Option<u32> {
    let Some((_, copies)) = subject.replication.iter().find(|(name, _)| *name == group.name) else { return Some(0) };
    let fullest = subject.metrics.of(HDFS_USED).iter().map(|point| point.value).reduce(f64::max)?;
    Some(((f64::from(size) * fullest / FULLEST_HDFS_PERCENT).ceil() as u32).max(*copies))
}

fn described(subject: &Subject, (group, size): (&GroupSpec, u32), found: &RightSize, hours: f64) -> Candidate {
    let (name, hours, nodes) = (&group.name, hours.round(), (found.mean_nodes * 10.0).round() / 10.0);
    let count = group.counts().find(|count| count.value > 0).unwrap_or(&group.count);
    let (edit, advice) = match &found.policy {
        None => {
            ((count.path.clone(), json!(nodes as u32)), format!("would have done its work as quickly with {nodes}"))
        }
        Some(policy) => (
            ("autoscaling".into(), json!([policy])),
            format!(
                "would have used {nodes} on average with autoscaling from {} to {}. 95% of the jobs would have taken at most {:.0} min longer",
                policy.min,
                policy.max,
                (found.added_delay / 60.0).ceil()
            ),
        ),
    };
    let peak = subject.metrics.of(NODES_BUSY).iter().map(|point| point.value).fold(0.0, f64::max);
    Candidate {
        finding_type: FindingType::Oversized,
        summary: format!(
            "The group `{name}` has {}. In a replay of the last {hours} hours it {advice}.",
            counted(size, "node")
        ),
        evidence: json!({
            "group": name, "nodes": size, "nodes_needed": nodes, "most_busy_nodes_in_the_cluster": (peak * 10.0).round() / 10.0,
            "hours_replayed": hours as u32, "added_p95_delay_seconds": found.added_delay.round() as u32,
        }),
        remedy: Remedy {
            edits: vec![edit],
            shrinks: Some((name.clone(), found.mean_nodes / f64::from(size))),
            ends_cluster: false,
        },
    }
}
