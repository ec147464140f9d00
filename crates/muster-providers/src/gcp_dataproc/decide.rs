//! What to do next. Dataproc runs one operation on a cluster at a time, so each call waits for the one before.

use std::time::Duration;

use muster_core::model::Fault;

use super::{
    adapter_state::Call,
    errors, labels,
    live::{Live, trouble},
    replies::Cluster,
    spec::{Role, Spec, in_utc, seconds, short_name},
};
use crate::{DesiredChange, Goal, Next, Sent, age_of};

/// How long a cluster's description may trail an operation that has finished.
const READ_LAG: Duration = Duration::from_secs(60);
/// Secondary workers come after their operation, and never if Google has none to spare.
const MACHINE_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Dataproc's own default is 0, which kills the work on the nodes that go.
const DEFAULT_GRACE: &str = "3600s";

pub fn next(goal: &Goal<Spec>, live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
    let Some(cluster) = &live.cluster else { return Next::Wait("Waiting for Dataproc to begin".into()) };
    match goal {
        Goal::End(_) | Goal::Discard(_) => end(live, sent),
        _ if live.is_busy() => Next::Wait(progress(cluster)),
        Goal::Converge(change) if change.is_new && !is_adoption(change) && cluster.status.state == "ERROR" => {
            let cause = live.failure().or_else(|| trouble(cluster).map(|(reason, _)| errors::of_failure(&reason)));
            Next::Abandon(cause.unwrap_or_else(|| Fault::permanent("Dataproc gave no reason.")))
        }
        // The failure of an earlier job's call is not this job's.
        _ if !sent.is_empty() && live.failure().is_some() => live.failure().map_or(Next::Done, Next::Failed),
        Goal::Converge(change) => run(change, cluster, sent),
        Goal::Power { on, .. } => power(*on, cluster, sent),
    }
}

fn end(live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
    match (age_of(&Call::Delete, sent), live.failure()) {
        (None, _) => Next::Send(Call::Delete),
        (Some(_), Some(fault)) => Next::Failed(fault),
        (Some(age), None) if live.is_busy() || age < READ_LAG => Next::Wait("Shutting down".into()),
        (Some(_), None) => Next::Send(Call::Delete),
    }
}

fn power(on: bool, cluster: &Cluster, sent: &[Sent<Call>]) -> Next<Call> {
    match (cluster.status.state.as_str(), on) {
        ("RUNNING", true) | ("STOPPED", false) => Next::Done,
        ("STOPPED", true) => once(Call::Start, sent),
        ("RUNNING", false) => once(Call::Stop, sent),
        ("ERROR" | "ERROR_DUE_TO_UPDATE", _) => Next::Failed(unchangeable(cluster)),
        _ => Next::Wait(progress(cluster)),
    }
}

fn run(change: &DesiredChange<Spec>, cluster: &Cluster, sent: &[Sent<Call>]) -> Next<Call> {
    let call = settings(change, cluster).or_else(|| resize(change, cluster));
    let asks_nothing = change.earlier.is_empty() && change.resize.is_empty();
    match (cluster.status.state.as_str(), call) {
        ("RUNNING", Some(call)) => once(call, sent),
        ("RUNNING", None) => machines(change, cluster, sent),
        ("STOPPED", None) => Next::Done,
        // Only a running cluster takes labels, and the lack of them is no reason to turn one away.
        ("STOPPED" | "ERROR" | "ERROR_DUE_TO_UPDATE", _) if is_adoption(change) => Next::Done,
        ("ERROR" | "ERROR_DUE_TO_UPDATE", _) if asks_nothing => Next::Done,
        ("STOPPED" | "ERROR" | "ERROR_DUE_TO_UPDATE", _) => Next::Failed(unchangeable(cluster)),
        _ => Next::Wait(progress(cluster)),
    }
}

/// All that is asked is to label a cluster that Muster has not labelled before.
fn is_adoption(change: &DesiredChange<Spec>) -> bool {
    matches!(&change.earlier[..], [found] if found.tags.is_empty() && found.spec == change.now.spec && change.resize.is_empty())
}

/// A call that succeeded and changed nothing would do the same again.
fn once(call: Call, sent: &[Sent<Call>]) -> Next<Call> {
    match age_of(&call, sent) {
        None => Next::Send(call),
        Some(age) if age < READ_LAG => Next::Wait(format!("Waiting for Dataproc to {call}")),
        Some(_) => Next::Failed(
            Fault::permanent(format!("Dataproc took the request to {call}, but the cluster does not show it."))
                .with_hint("Someone else may be changing the cluster. Apply again to repeat the request."),
        ),
    }
}

fn settings(change: &DesiredChange<Spec>, cluster: &Cluster) -> Option<Call> {
    let (spec, labels) = (&change.now.spec, change.tags_over(&cluster.labels, labels::of));
    let owned = |text: Option<&str>| text.map(str::to_owned);
    if labels != cluster.labels {
        Some(Call::SetLabels { labels })
    } else if change.changed(Spec::policy) && spec.policy().map(short_name) != cluster.policy().map(short_name) {
        Some(Call::SetPolicy { uri: owned(spec.policy()) })
    } else if change.changed(Spec::idle_ttl)
        && spec.idle_ttl().map(seconds) != cluster.timer("idleDeleteTtl").map(seconds)
    {
        Some(Call::SetIdleTtl { ttl: owned(spec.idle_ttl()) })
    } else if change.changed(Spec::delete_time)
        && spec.delete_time().map(in_utc) != cluster.timer("autoDeleteTime").map(in_utc)
    {
        Some(Call::SetDeleteTime { time: owned(spec.delete_time()) })
    } else {
        None
    }
}

/// Groups grow before others shrink, so that work has somewhere to go.
fn resize(change: &DesiredChange<Spec>, cluster: &Cluster) -> Option<Call> {
    let spec = &change.now.spec;
    let ours = spec.groups().into_iter().filter(|group| group.role != Role::Master && !group.is_autoscaled);
    let asked = ours.filter(|group| {
        change.resize.contains(&group.name)
            || change.changed(|spec| spec.group(&group.name).map(|it| (it.size, it.is_autoscaled)))
    });
    let off = asked.filter_map(|group| {
        let size = cluster.size_of(&group.name).filter(|size| *size != group.size)?;
        Some((group.size < size, group))
    });
    let (shrinks, group) = off.min_by_key(|(shrinks, _)| *shrinks)?;
    let grace = shrinks.then(|| spec.graceful_decommission_timeout.as_deref().unwrap_or(DEFAULT_GRACE).into());
    Some(Call::Resize { group: group.name, size: group.size, grace })
}

/// Waits for the machines of the groups that this job is about.
fn machines(change: &DesiredChange<Spec>, cluster: &Cluster, sent: &[Sent<Call>]) -> Next<Call> {
    let is_awaited = |name: &str| {
        let mut recent = sent.iter().filter(|sent| sent.age < MACHINE_PATIENCE);
        recent.any(|sent| change.is_new || matches!(&sent.call, Call::Resize { group, .. } if group == name))
    };
    let short = cluster.groups().into_iter().find(|(name, it)| it.named() != it.num_instances && is_awaited(name));
    short.map_or(Next::Done, |(name, it)| Next::Wait(format!("{name}: {} of {} running", it.named(), it.num_instances)))
}

fn unchangeable(cluster: &Cluster) -> Fault {
    let stopped =
        || ("The cluster is stopped, and Dataproc changes only a running one.".into(), "Start it, and apply again.");
    let (reason, hint) = trouble(cluster).unwrap_or_else(stopped);
    Fault::permanent(reason).with_hint(hint)
}

fn progress(cluster: &Cluster) -> String {
    match cluster.status.state.as_str() {
        "SCHEDULED" => "Waiting for capacity",
        "CREATING" => "Starting machines",
        "UPDATING" => "Updating",
        "REPAIRING" => "Dataproc is repairing the cluster",
        "STOPPING" => "Stopping machines",
        "STARTING" => "Starting machines again",
        _ => "Waiting for Dataproc",
    }
    .into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::DesiredSpec;

    fn scaling_secondary_to_two(secondary: Value, seconds_ago: u64) -> Next<Call> {
        let spec = json!({"cluster_config": {"preemptible_worker_config": {"num_instances": 2}}});
        let now = DesiredSpec { spec: serde_json::from_value(spec).unwrap(), tags: Default::default() };
        let change = DesiredChange { now, earlier: Vec::new(), resize: vec!["secondary".into()], is_new: false };
        let cluster = json!({"status": {"state": "RUNNING"}, "config": {"secondaryWorkerConfig": secondary}});
        let live =
            Live { cluster: serde_json::from_value(cluster).unwrap(), operation: None, is_in_other_project: false };
        let call = Call::Resize { group: "secondary".into(), size: 2, grace: None };
        next(&Goal::Converge(change), &live, &[Sent { call, age: Duration::from_secs(seconds_ago) }])
    }

    #[test]
    fn secondary_workers_are_awaited_but_not_for_ever() {
        let short = json!({"numInstances": 2, "instanceNames": ["a"]});
        assert_eq!(scaling_secondary_to_two(short.clone(), 5), Next::Wait("secondary: 1 of 2 running".into()));
        assert_eq!(scaling_secondary_to_two(short, 3600), Next::Done);
    }

    #[test]
    fn a_call_that_had_no_effect_is_not_repeated() {
        assert!(matches!(scaling_secondary_to_two(json!({}), 5), Next::Wait(_)));
        assert!(matches!(scaling_secondary_to_two(json!({}), 3600), Next::Failed(_)));
    }
}
