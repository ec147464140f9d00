//! The size of one autoscaled group.

use super::{GroupAutomationState, Limit, Metrics, Seconds, condition, demand, roughly};
use crate::model::{
    Autoscaling, HumanDuration, MetricCadence, NODES_BUSY, NODES_PENDING, ScalingAction, ScalingActionType, ScalingRule,
};

const COOLDOWN_OF_RULES: Seconds = 300.0;

/// The input to the sizing decision for one group.
pub struct Setting<'a> {
    pub now: Seconds,
    /// Includes nodes that are still starting, and excludes nodes that are draining.
    pub size: u32,
    /// How much of the cluster's demand other groups meet, in the unit of `size`.
    pub others: f64,
    /// The part of `others` that is running. The rest may be refused, or may never start.
    pub others_up: f64,
    /// How many units of `size` one node counts as. This is 1 except in a fleet.
    pub units_per_node: f64,
    pub metrics: &'a Metrics,
    pub cadence: &'a MetricCadence,
}

#[derive(Debug)]
pub struct Decision {
    /// The new size, within the bounds. Equals the current size if nothing should change.
    pub to: u32,
    /// An explanation for users: the values seen, and what followed from them.
    pub why: String,
    /// The bound that limited the size, if that is worth reporting.
    pub held_back: Option<Limit>,
    /// A sentence for each bound that a rule has moved.
    pub moved_bounds: Vec<String>,
}

/// The metrics that `decide` reads, each with the length of history that it needs.
pub fn reads<'a>(entry: &'a Autoscaling, cadence: &MetricCadence) -> Vec<(&'a str, Seconds)> {
    let of_rule = |rule: &'a ScalingRule| (&*rule.condition.metric, condition::reach(&rule.condition, cadence));
    match entry.rules.is_empty() {
        true => [NODES_BUSY, NODES_PENDING].map(|name| (name, demand::reach(cooldown(entry, cadence), cadence))).into(),
        false => entry.rules.iter().map(of_rule).collect(),
    }
}

fn cooldown(entry: &Autoscaling, cadence: &MetricCadence) -> Seconds {
    let usual = if entry.rules.is_empty() { cadence.node_start.as_secs_f64() } else { COOLDOWN_OF_RULES };
    entry.cooldown.map_or(usual, HumanDuration::seconds)
}

/// A caller that acts on the decision must record the resize with `GroupAutomationState::resized`.
pub fn decide(entry: &Autoscaling, state: &mut GroupAutomationState, setting: &Setting) -> Decision {
    let (size, mut moved_bounds) = (setting.size, Vec::new());
    let (wanted, mut why) = match entry.rules.is_empty() {
        true => by_demand(entry, state, setting),
        false => by_rules(entry, state, setting, &mut moved_bounds),
    };
    let (min, max) = state.bounds(entry);
    let to = wanted.clamp(min, max);
    if to != size && to.cmp(&size) != wanted.cmp(&size) {
        why = format!("It was outside its bounds, {min} to {max}.");
        return Decision { to, why, held_back: None, moved_bounds };
    }
    // Demand below the minimum is normal, so it is reported only with a resize, or when a rule asked for less.
    let held_back = match wanted {
        _ if wanted > max => Some(Limit::new("max", format!("its maximum is {max}"))),
        _ if wanted < min && (to != size || !entry.rules.is_empty()) => {
            Some(Limit::new("min", format!("its minimum is {min}")))
        }
        _ => None,
    };
    // The reason for following demand already names the size, unless other groups have a part of it.
    if held_back.is_some() && (!entry.rules.is_empty() || setting.others > 0.0 || wanted < min) {
        why += &format!(" That makes {wanted}.");
    }
    Decision { to, why, held_back, moved_bounds }
}

fn by_demand(entry: &Autoscaling, state: &GroupAutomationState, setting: &Setting) -> (u32, String) {
    let (&Setting { now, size, .. }, cooldown) = (setting, cooldown(entry, setting.cadence));
    let Some(need) = demand::need(setting.metrics, entry.cooldown.map(HumanDuration::seconds), setting.cadence, now)
    else {
        return (size, format!("There are no fresh samples of `{NODES_BUSY}` and `{NODES_PENDING}`."));
    };
    // Subtract an epsilon, so that 3.0000000001 nodes do not round up to 4.
    let beside = |others: f64, nodes: f64| (nodes * setting.units_per_node - others - 1e-6).ceil() as u32;
    let own = |nodes: f64| beside(setting.others, nodes);
    let (wanted, mut why) = (own(need.nodes), need.account);
    if setting.others > 0.0 {
        why += &format!(" Other groups have {:.0}.", setting.others);
    }
    if wanted >= size {
        return (own(need.worth_starting).max(size), why);
    }
    if !need.is_well_founded || state.grown_at.is_some_and(|at| now - at < cooldown) {
        return (size, format!("{why} Nodes go only after they have been spare for {}.", roughly(cooldown)));
    }
    // Load fluctuates by about the square root of its size. To avoid flapping, a smaller drop shrinks the group only as
    // far as the recent peak.
    let wanted = beside(setting.others_up, need.nodes.max(need.busy));
    let is_wavering = f64::from(wanted) > f64::from(size) - f64::from(size).sqrt();
    let to = if is_wavering { beside(setting.others_up, need.peak) } else { wanted }.min(size);
    if to > own(need.nodes) {
        why += " More nodes stay for now, since they are busy or were needed a short while ago.";
    }
    (to, why)
}

fn by_rules(
    entry: &Autoscaling,
    state: &mut GroupAutomationState,
    setting: &Setting,
    moved: &mut Vec<String>,
) -> (u32, String) {
    let &Setting { now, size, metrics, cadence, .. } = setting;
    let examine = |rule: &ScalingRule| match shrinks(rule.action, size) && !condition::is_brief(&rule.condition) {
        true => condition::prove(&rule.condition, metrics, cadence, f64::MIN, now),
        false => condition::examine(&rule.condition, metrics, cadence, now),
    };
    let issues: Vec<_> = entry.rules.iter().map(examine).collect();
    let holding = || (1..).zip(entry.rules.iter().zip(&issues)).filter(|(_, (_, examination))| examination.holds);
    let cite = |number: u32, rule: &ScalingRule, examination: &condition::Examination| {
        format!("Rule {number} says to {}, since {}.", rule.action, examination.account)
    };

    for (action_type, written, bound) in
        [(ScalingActionType::SetMin, entry.min, &mut state.min), (ScalingActionType::SetMax, entry.max, &mut state.max)]
    {
        if let Some((number, (rule, examination))) =
            holding().filter(|(_, (it, _))| it.action.action_type == action_type).last()
            && bound.unwrap_or(written) != rule.action.value.unsigned_abs()
        {
            moved.push(format!("{} It was {}.", cite(number, rule, examination), bound.unwrap_or(written)));
            *bound = Some(rule.action.value.unsigned_abs());
        }
    }

    let sized = holding()
        .filter_map(|(number, (rule, examination))| Some((size_after(rule.action, size)?, number, rule, examination)));
    let Some((wanted, number, rule, examination)) = sized.max_by_key(|(wanted, ..)| *wanted) else {
        let accounts: Vec<_> = issues.iter().filter(|it| !it.holds).map(|it| it.account.as_str()).collect();
        let detail = if accounts.is_empty() { String::new() } else { format!(": {}", accounts.join("; ")) };
        return (size, format!("No rule asks for another size{detail}."));
    };
    let (why, metric) = (cite(number, rule, examination), &rule.condition.metric);
    let cooling = state.resized_at.map_or(0.0, |at| at + cooldown(entry, cadence) - now);
    if cooling > 0.0 {
        return (size, format!("{why} The cooldown has {} to go.", roughly(cooling)));
    }
    if state.acted_on.get(metric).copied() >= examination.as_of {
        return (size, format!("{why} It has acted on those samples, and waits for a new one."));
    }
    let (min, max) = state.bounds(entry);
    if wanted.clamp(min, max) != size {
        state.acted_on.extend(examination.as_of.map(|at| (metric.clone(), at)));
    }
    (wanted, why)
}

fn shrinks(action: ScalingAction, size: u32) -> bool {
    let most = (action.action_type == ScalingActionType::SetMax).then_some(action.value.unsigned_abs());
    size_after(action, size).or(most).is_some_and(|after| after < size)
}

/// The size that `action` asks for. A percentage moves at least one node, so that a small group can still change.
fn size_after(action: ScalingAction, size: u32) -> Option<u32> {
    let nodes = match action.action_type {
        ScalingActionType::Adjust => action.value.unsigned_abs(),
        ScalingActionType::Percent => (size * action.value.unsigned_abs()).div_ceil(100).max(1),
        ScalingActionType::Set => return Some(action.value.unsigned_abs()),
        ScalingActionType::SetMin | ScalingActionType::SetMax => return None,
    };
    Some(if action.value < 0 { size.saturating_sub(nodes) } else { size + nodes })
}
