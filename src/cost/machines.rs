//! What one resource of a cluster is meant to cost, and what its running nodes do cost.

use super::Rates;
use crate::model::{GroupSpec, Observed, Phase, rounded};

/// The groups that a resource is asked to have, beside what its provider last reported.
#[derive(Clone, Copy)]
pub struct Machines<'a> {
    pub groups: &'a [GroupSpec],
    pub observed: Option<&'a Observed>,
}

/// The nodes that run at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Running {
    /// Of the priced nodes together.
    pub hourly_cost: f64,
    pub priced_nodes: u32,
    pub unpriced_nodes: u32,
}

impl Machines<'_> {
    /// At the provider's sizes, or while a change is under way at those that it asks for.
    pub fn hourly(&self, rates: &Rates, is_changing: bool) -> Option<f64> {
        let size = |group: &GroupSpec| group.meant_size(self.observed.map_or(&[], |it| &it.groups), is_changing);
        // A spec without groups leaves its machines to something else, such as a Kubernetes cluster.
        self.groups.first()?;
        self.groups.iter().map(|group| rates.hourly(group, size(group))).sum()
    }

    /// `None` if no node runs.
    pub fn running(&self, rates: &Rates) -> Option<Running> {
        let mut running = Running::default();
        for (name, size) in self.running_sizes() {
            let group = self.groups.iter().find(|group| group.name == name);
            let nodes = group.map_or(size, |group| group.nodes(size));
            match group.and_then(|group| rates.hourly(group, size)) {
                Some(cost) => {
                    running.hourly_cost = rounded(running.hourly_cost + cost);
                    running.priced_nodes += nodes;
                }
                None => running.unpriced_nodes += nodes,
            }
        }
        (running != Running::default()).then_some(running)
    }

    fn running_sizes(&self) -> Vec<(&str, u32)> {
        let Some(observed) = self.observed else { return Vec::new() };
        match observed.phase {
            Phase::Stopped | Phase::Spent(_) | Phase::Ended(_) => Vec::new(),
            // EMR's adapter names groups by the spec, and has none for a resource that it is only to end.
            Phase::Ready if observed.groups.is_empty() => {
                self.groups.iter().map(|group| (&*group.name, group.total())).collect()
            }
            _ => observed.groups.iter().map(|group| (&*group.name, group.running)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cost::rates::tests::{group, rates},
        model::{GroupState, ObservedGroup},
    };

    fn seen(phase: Phase, groups: &[(&str, u32, u32)]) -> Observed {
        let group = |&(name, requested, running): &(&str, u32, u32)| ObservedGroup {
            name: name.into(),
            requested,
            running,
            state: GroupState::Ready,
            reason: None,
        };
        Observed { phase, groups: groups.iter().map(group).collect(), ..Observed::gone() }
    }

    fn running(groups: &[GroupSpec], observed: &Observed) -> Option<(f64, u32, u32)> {
        let running = Machines { groups, observed: Some(observed) }.running(&rates())?;
        Some((running.hourly_cost, running.priced_nodes, running.unpriced_nodes))
    }

    #[test]
    fn during_a_change_only_an_autoscaled_group_has_the_providers_size() {
        let observed = seen(Phase::Ready, &[("core", 7, 5)]);
        let hourly = |group| Machines { groups: &[group], observed: Some(&observed) }.hourly(&rates(), true);
        assert_eq!(hourly(group(&["small"], 2)), Some(2.0));
        assert_eq!(hourly(GroupSpec { scaled_by: Some("a policy".into()), ..group(&["small"], 2) }), Some(7.0));
    }

    #[test]
    fn nodes_of_an_unknown_type_or_group_are_counted_without_a_price() {
        let groups = [group(&["small"], 2), GroupSpec { name: "task".into(), ..group(&["unknown"], 4) }];
        let observed = seen(Phase::Ready, &[("core", 2, 1), ("task", 4, 3), ("added-by-hand", 5, 5)]);
        assert_eq!(running(&groups, &observed), Some((1.0, 1, 8)));
    }

    #[test]
    fn nothing_runs_while_stopped_and_everything_where_a_ready_resource_names_no_group() {
        let groups = [group(&["small"], 2)];
        assert_eq!(running(&groups, &seen(Phase::Stopped, &[("core", 2, 2)])), None);
        assert_eq!(running(&groups, &seen(Phase::Starting, &[("core", 2, 0)])), None);
        assert_eq!(running(&groups, &seen(Phase::Ready, &[])), Some((2.0, 2, 0)));
    }
}
