//! The sizes of all of a cluster's groups together.

use super::{GroupSnapshot, Resize, Snapshot, Verdict};
use crate::{
    automation::{
        AutomationSpec, GroupAutomationState, Limit, Seconds,
        group::{self, Decision, Setting},
        in_utc, timestamp,
    },
    model::{AutoscaledGroup, Autoscaling, EventType, NODES_ACTIVE},
};

/// For this long after a resize, what Muster asked for counts as the size, whatever the provider shows. That covers
/// reads that lag, and is the pause before a resize that failed is tried again.
const TRUSTED_FOR: Seconds = 300.0;

pub fn judge(plan: &AutomationSpec, snapshot: &Snapshot, verdict: &mut Verdict) {
    let obstacle = snapshot.obstacle().or(verdict.command.as_ref().map(|command| command.why.clone()));
    let size_of = |group: &GroupSnapshot| {
        let resized_at = verdict.state.groups.get(&group.name).and_then(|state| state.resized_at);
        let is_recent = snapshot.job.is_some() || resized_at.is_some_and(|at| snapshot.now - at < TRUSTED_FOR);
        if is_recent { group.asked } else { group.requested }
    };
    let sizes: Vec<u32> = snapshot.groups.iter().map(size_of).collect();
    // Groups that follow demand are filled in the order of the list: each counts on no more than the minimum of those after it.
    let counted_on =
        |(group, size): (&GroupSnapshot, &u32)| match plan.entry(&group.name).filter(|it| it.rules.is_empty()) {
            Some(entry) => verdict.state.groups.get(&group.name).map_or(entry.min, |state| state.bounds(entry).0),
            None => *size,
        };
    let mut shares: Vec<u32> = snapshot.groups.iter().zip(&sizes).map(counted_on).collect();

    for entry in &plan.autoscaling {
        let mut state = verdict.state.groups.get(&entry.group).cloned().unwrap_or_default();
        let held_until = state.held_until.filter(|until| *until > snapshot.now);
        let index = snapshot.groups.iter().position(|group| group.name == entry.group);
        let status = match (&obstacle, held_until, index) {
            (Some(obstacle), ..) => obstacle.clone(),
            (_, _, None) => "The provider does not have this group yet.".into(),
            (_, Some(until), Some(index)) => {
                shares[index] = sizes[index];
                format!("It was scaled by hand, and is held until {}.", in_utc(until))
            }
            (_, _, Some(index)) => {
                let others = f64::from(shares.iter().sum::<u32>() - shares[index]);
                let up = |at: usize| f64::from(shares[at].min(snapshot.groups[at].running));
                let others_up = (0..shares.len()).filter(|at| *at != index).map(up).sum();
                let (now, size, metrics, cadence) = (snapshot.now, sizes[index], snapshot.metrics, &snapshot.cadence);
                let units_per_node = units_per_node(snapshot);
                let setting = Setting { now, size, others, others_up, units_per_node, metrics, cadence };
                let decision = owed(entry, &mut state).unwrap_or_else(|| group::decide(entry, &mut state, &setting));
                shares[index] = decision.to;
                act_on(decision, &snapshot.groups[index], &setting, &mut state, verdict)
            }
        };
        let (min, max) = state.bounds(entry);
        let held_until = held_until.map(timestamp);
        verdict.outlook.groups.push(AutoscaledGroup { group: entry.group.clone(), min, max, held_until, status });
        verdict.state.groups.insert(entry.group.clone(), state);
    }

    for (group, from) in
        snapshot.groups.iter().zip(sizes).filter(|(it, _)| obstacle.is_none() && plan.entry(&it.name).is_none())
    {
        match verdict.state.groups.get_mut(&group.name).and_then(|state| state.owed_size.take()) {
            Some((to, why)) if to != group.requested || to != group.asked => {
                let from = if from == to { group.requested } else { from };
                verdict.resizes.push(Resize { group: group.name.clone(), from, to, why, held_back: None });
            }
            _ => {}
        }
    }
}

/// A scheduled size stays within the bounds too.
fn owed(entry: &Autoscaling, state: &mut GroupAutomationState) -> Option<Decision> {
    let ((wanted, why), (min, max)) = (state.owed_size.take()?, state.bounds(entry));
    let to = wanted.clamp(min, max);
    state.refusal = None;
    let held_back = (to != wanted).then(|| Limit::new("bounds", format!("its bounds are {min} and {max}")));
    Some(Decision { to, why: format!("{why} It asks for {wanted}."), held_back, moved_bounds: Vec::new() })
}

/// Returns the group's status.
fn act_on(
    decision: Decision,
    group: &GroupSnapshot,
    setting: &Setting,
    state: &mut GroupAutomationState,
    verdict: &mut Verdict,
) -> String {
    let (Decision { to, why, held_back, moved_bounds }, &Setting { now, size, .. }) = (decision, setting);
    let name = &group.name;
    verdict.news.extend(moved_bounds.iter().map(|moved| (EventType::ScalingBounds, format!("`{name}`: {moved}"))));
    let refusal = state.recent_refusal(to > size, now).filter(|_| to != size).map(String::from);
    // A rule that was refused asks no more until the next sample.
    let last_refusal = state.recent_refusal(true, now).filter(|_| to == size);
    let status = match refusal.as_deref().or(held_back.as_ref().map(|limit| limit.text.as_str())).or(last_refusal) {
        Some(limit) => format!("{why} The group is held back: {limit}."),
        None => why.clone(),
    };
    if to != size && refusal.is_none() {
        verdict.resizes.push(Resize { group: name.clone(), from: size, to, why, held_back });
    } else if size != group.asked {
        verdict.adopted_sizes.push((name.clone(), size));
    } else if refusal.is_none() && held_back.is_some_and(|limit| state.is_news(&limit, now)) {
        verdict.news.push((EventType::ScalingLimited, format!("`{name}` stays at {size}. {status}")));
    }
    status
}

/// Metrics count nodes, and a fleet counts units. Where nodes weigh differently, the ones that run give the average.
fn units_per_node(snapshot: &Snapshot) -> f64 {
    let least = snapshot.groups.iter().map(|group| group.weights.0).min().unwrap_or(1);
    let most = snapshot.groups.iter().map(|group| group.weights.1).max().unwrap_or(1);
    let units = f64::from(snapshot.groups.iter().map(|group| group.running).sum::<u32>());
    let nodes = snapshot.metrics.latest(NODES_ACTIVE, snapshot.now - snapshot.cadence.fresh_for.as_secs_f64());
    nodes.filter(|nodes| *nodes > 0.0).map_or(most.into(), |nodes| (units / nodes).clamp(least.into(), most.into()))
}
