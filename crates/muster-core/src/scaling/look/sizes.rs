//! The sizes of all of a cluster's groups together.

use super::{GroupScene, Resize, Scene, Verdict};
use crate::{
    model::{AutoscaledGroup, Autoscaling, NODES_ACTIVE},
    scaling::{
        GroupMemory, Seconds, Steering,
        group::{self, Decision, Setting},
        in_utc, timestamp,
    },
};

/// For this long after a resize, what Muster asked for counts as the size, whatever the provider shows. That covers
/// reads that lag, and is the pause before a resize that failed is tried again.
const TRUSTED_FOR: Seconds = 300.0;

pub fn judge(plan: &Steering, scene: &Scene, verdict: &mut Verdict) {
    let obstacle = scene.obstacle().or(verdict.order.as_ref().map(|order| order.why.clone()));
    let size_of = |group: &GroupScene| {
        let resized_at = verdict.memory.groups.get(&group.name).and_then(|memory| memory.resized_at);
        let is_recent = scene.job.is_some() || resized_at.is_some_and(|at| scene.now - at < TRUSTED_FOR);
        if is_recent { group.asked } else { group.requested }
    };
    let sizes: Vec<u32> = scene.groups.iter().map(size_of).collect();
    // Groups that follow demand are filled in the order of the list: each counts on no more than the minimum of those after it.
    let counted_on = |(group, size): (&GroupScene, &u32)| match plan.entry(&group.name).filter(|it| it.rules.is_empty())
    {
        Some(entry) => verdict.memory.groups.get(&group.name).map_or(entry.min, |memory| memory.bounds(entry).0),
        None => *size,
    };
    let mut shares: Vec<u32> = scene.groups.iter().zip(&sizes).map(counted_on).collect();

    for entry in &plan.autoscaling {
        let mut memory = verdict.memory.groups.get(&entry.group).cloned().unwrap_or_default();
        let held_until = memory.held_until.filter(|until| *until > scene.now);
        let index = scene.groups.iter().position(|group| group.name == entry.group);
        let status = match (&obstacle, held_until, index) {
            (Some(obstacle), ..) => obstacle.clone(),
            (_, _, None) => "The provider does not have this group yet.".into(),
            (_, Some(until), Some(index)) => {
                shares[index] = sizes[index];
                format!("It was scaled by hand, and is held until {}.", in_utc(until))
            }
            (_, _, Some(index)) => {
                let others = f64::from(shares.iter().sum::<u32>() - shares[index]);
                let up = |at: usize| f64::from(shares[at].min(scene.groups[at].running));
                let others_up = (0..shares.len()).filter(|at| *at != index).map(up).sum();
                let (now, size, metrics, pace) = (scene.now, sizes[index], scene.metrics, &scene.pace);
                let units_per_node = units_per_node(scene);
                let setting = Setting { now, size, others, others_up, units_per_node, metrics, pace };
                let decision = owed(entry, &mut memory).unwrap_or_else(|| group::decide(entry, &mut memory, &setting));
                shares[index] = decision.to;
                act_on(decision, &scene.groups[index], &setting, &mut memory, verdict)
            }
        };
        let (min, max) = memory.bounds(entry);
        let held_until = held_until.map(timestamp);
        verdict.outlook.groups.push(AutoscaledGroup { group: entry.group.clone(), min, max, held_until, status });
        verdict.memory.groups.insert(entry.group.clone(), memory);
    }

    for (group, from) in
        scene.groups.iter().zip(sizes).filter(|(it, _)| obstacle.is_none() && plan.entry(&it.name).is_none())
    {
        match verdict.memory.groups.get_mut(&group.name).and_then(|memory| memory.owed_size.take()) {
            Some((to, why)) if to != group.requested || to != group.asked => {
                let from = if from == to { group.requested } else { from };
                verdict.resizes.push(Resize { group: group.name.clone(), from, to, why, held_back: None });
            }
            _ => {}
        }
    }
}

/// A scheduled size stays within the bounds too.
fn owed(entry: &Autoscaling, memory: &mut GroupMemory) -> Option<Decision> {
    let ((wanted, why), (min, max)) = (memory.owed_size.take()?, memory.bounds(entry));
    let to = wanted.clamp(min, max);
    memory.refusal = None;
    let held_back = (to != wanted).then(|| format!("its bounds are {min} and {max}"));
    Some(Decision { to, why: format!("{why} It asks for {wanted}."), held_back, moved_bounds: Vec::new() })
}

/// Returns the group's status.
fn act_on(
    decision: Decision,
    group: &GroupScene,
    setting: &Setting,
    memory: &mut GroupMemory,
    verdict: &mut Verdict,
) -> String {
    let (Decision { to, why, held_back, moved_bounds }, &Setting { now, size, .. }) = (decision, setting);
    let name = &group.name;
    verdict.news.extend(moved_bounds.iter().map(|moved| ("scaling.bounds", format!("`{name}`: {moved}"))));
    let refusal = memory.recent_refusal(to > size, now).filter(|_| to != size).map(String::from);
    // A rule that was refused asks no more until the next sample.
    let last_refusal = memory.recent_refusal(true, now).filter(|_| to == size);
    let status = match refusal.as_deref().or(held_back.as_deref()).or(last_refusal) {
        Some(limit) => format!("{why} It is held back: {limit}."),
        None => why.clone(),
    };
    if to != size && refusal.is_none() {
        verdict.resizes.push(Resize { group: name.clone(), from: size, to, why, held_back });
    } else if size != group.asked {
        verdict.adopted_sizes.push((name.clone(), size));
    } else if refusal.is_none() && held_back.is_some_and(|limit| memory.is_news(&limit, now)) {
        verdict.news.push(("scaling.limited", format!("`{name}` stays at {size}. {status}")));
    }
    status
}

/// Metrics count nodes, and a fleet counts units. Where nodes weigh differently, the ones that run give the average.
fn units_per_node(scene: &Scene) -> f64 {
    let least = scene.groups.iter().map(|group| group.weights.0).min().unwrap_or(1);
    let most = scene.groups.iter().map(|group| group.weights.1).max().unwrap_or(1);
    let units = f64::from(scene.groups.iter().map(|group| group.running).sum::<u32>());
    let nodes = scene.metrics.latest(NODES_ACTIVE, scene.now - scene.pace.fresh_for.as_secs_f64());
    nodes.filter(|nodes| *nodes > 0.0).map_or(most.into(), |nodes| (units / nodes).clamp(least.into(), most.into()))
}
