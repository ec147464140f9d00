//! What a cluster would cost once some findings have been followed.

use serde_json::Value;

use crate::{
    cost::Rates,
    model::{GroupSpec, ObservedGroup},
};

/// A path in a document, and its new value.
pub type Edit = (String, Value);

/// What following a finding does.
#[derive(Debug, Clone, Default)]
pub struct Remedy {
    /// The changes to the document. Empty if no document would help.
    pub edits: Vec<Edit>,
    /// A group, and the part of its node hours that would be left.
    pub shrinks: Option<(String, f64)>,
    pub ends_cluster: bool,
}

/// The hourly cost of the nodes that run now, if their groups were `changed` and sized by `remedies`. `None` if a
/// node has no price.
pub fn hourly_with(
    remedies: &[&Remedy],
    changed: &[GroupSpec],
    observed: &[ObservedGroup],
    rates: &Rates,
) -> Option<f64> {
    if remedies.iter().any(|remedy| remedy.ends_cluster) {
        return Some(0.0);
    }
    let of_group = |group: &GroupSpec| {
        let Some(seen) = observed.iter().find(|seen| seen.name == group.name) else { return Some(0.0) };
        let shrinks =
            remedies.iter().filter_map(|remedy| remedy.shrinks.as_ref()).filter(|(name, _)| *name == group.name);
        // A fleet runs more than its target where whole nodes do not add up to it. Pricing the target allows for that.
        let overshoots =
            group.billing.weights.iter().any(|weight| seen.running < group.total().saturating_add(*weight));
        let size = if overshoots { seen.running.min(group.total()) } else { seen.running };
        Some(rates.hourly(&as_running(group, seen), size)? * shrinks.map(|(_, left)| left).product::<f64>())
    };
    changed.iter().map(of_group).sum()
}

/// A group with several instance types, narrowed to those that run.
fn as_running(group: &GroupSpec, seen: &ObservedGroup) -> GroupSpec {
    let runs = |index: &usize| seen.nodes.iter().any(|set| set.instance_type == group.instance_types[*index]);
    let (running, mut group): (Vec<usize>, _) = ((0..group.instance_types.len()).filter(runs).collect(), group.clone());
    if !running.is_empty() {
        group.billing.weights = running.iter().map(|index| group.billing.weight(*index)).collect();
        group.billing.disks = running.iter().map(|index| group.billing.disks(*index)).collect();
        group.instance_types = running.iter().map(|index| group.instance_types[*index].clone()).collect();
    } else if group.instance_types.is_empty() {
        group.instance_types.extend(seen.nodes.first().map(|set| set.instance_type.clone()));
    }
    group
}
