//! What one resource of a cluster costs. Every cost of a cluster that Muster shows or records comes from here.

use super::Rates;
use crate::model::{GroupSpec, Observed, ObservedGroup, Phase, rounded};

/// The groups that a resource is asked to have, beside what its provider last reported.
#[derive(Clone, Copy)]
pub struct Machines<'a> {
    pub groups: &'a [GroupSpec],
    pub observed: Option<&'a Observed>,
}

/// Which size of a group is priced.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sizing {
    Running,
    /// What runs, and the nodes that a change under way will add.
    Growing,
    /// The size that the group will have once a change has finished.
    Asked,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GroupCost {
    pub group: String,
    pub nodes: u32,
    pub hourly: Option<f64>,
    /// The hourly cost of one more node.
    pub each: Option<f64>,
}

/// The nodes that run at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Running {
    /// The total for the nodes that have a price.
    pub hourly_cost: f64,
    pub priced_nodes: u32,
    pub unpriced_nodes: u32,
}

impl Machines<'_> {
    /// The document's groups, followed by the groups that exist only at the provider.
    pub fn all_groups(&self) -> Vec<GroupSpec> {
        self.groups.iter().cloned().chain(ObservedGroup::outside(self.seen(), self.groups)).collect()
    }

    /// `sizing` applies to the document's groups. Other groups are priced at their running size.
    pub fn costs(&self, rates: &Rates, sizing: impl Fn(&GroupSpec) -> Sizing) -> Vec<GroupCost> {
        let cost = |(index, mut group): (usize, GroupSpec)| {
            let (running, asked) = (self.running_size(&group), group.meant_size(self.seen(), true));
            let sizing = if index < self.groups.len() { sizing(&group) } else { Sizing::Running };
            let size = if sizing == Sizing::Asked || (sizing == Sizing::Growing && asked > running) {
                asked
            } else {
                let running_spot = self.seen_as(&group).and_then(|seen| seen.running_spot);
                if let Some((spot, running_spot)) = group.spot_count.as_mut().zip(running_spot) {
                    (group.count.value, spot.value) = (running.saturating_sub(running_spot), running_spot);
                }
                running
            };
            let [hourly, grown] = [size, size.saturating_add(1)].map(|size| rates.hourly(&group, size).map(rounded));
            let each = grown.zip(hourly).map(|(to, from)| rounded(to - from));
            GroupCost { nodes: group.nodes(size), hourly, each, group: group.name }
        };
        self.all_groups().into_iter().enumerate().map(cost).collect()
    }

    /// `None` if any node has no price.
    pub fn hourly(&self, rates: &Rates, sizing: impl Fn(&GroupSpec) -> Sizing) -> Option<f64> {
        // A spec without groups leaves its machines to something else, such as a Kubernetes cluster.
        self.groups.first()?;
        self.costs(rates, sizing).iter().map(|cost| cost.hourly).sum::<Option<f64>>().map(rounded)
    }

    /// `None` if no node runs.
    pub fn running(&self, rates: &Rates) -> Option<Running> {
        let mut running = Running::default();
        for GroupCost { nodes, hourly, .. } in self.costs(rates, |_| Sizing::Running) {
            running.hourly_cost = rounded(running.hourly_cost + hourly.unwrap_or(0.0));
            *(if hourly.is_some() { &mut running.priced_nodes } else { &mut running.unpriced_nodes }) += nodes;
        }
        (running != Running::default()).then_some(running)
    }

    fn seen(&self) -> &[ObservedGroup] {
        self.observed.map_or(&[], |observed| &observed.groups)
    }

    fn seen_as(&self, group: &GroupSpec) -> Option<&ObservedGroup> {
        self.seen().iter().find(|seen| seen.name == group.name)
    }

    fn running_size(&self, group: &GroupSpec) -> u32 {
        match self.observed.map(|observed| observed.phase) {
            None | Some(Phase::Stopped | Phase::EndedNeedsDelete(_) | Phase::Ended(_)) => 0,
            Some(Phase::Ready) if self.seen().is_empty() => group.total(),
            _ => self.seen_as(group).map_or(0, |seen| seen.running),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cost::rates::tests::{group, rates},
        model::GroupState,
    };

    fn seen(phase: Phase, groups: &[(&str, u32, u32)]) -> Observed {
        let group = |&(name, requested, running): &(&str, u32, u32)| {
            ObservedGroup::new(name, requested, running, GroupState::Ready)
        };
        Observed { phase, groups: groups.iter().map(group).collect(), ..Observed::gone() }
    }

    fn running(groups: &[GroupSpec], observed: &Observed) -> Option<(f64, u32, u32)> {
        let running = Machines { groups, observed: Some(observed) }.running(&rates())?;
        Some((running.hourly_cost, running.priced_nodes, running.unpriced_nodes))
    }

    #[test]
    fn a_change_never_lowers_the_cost_below_what_runs() {
        let observed = seen(Phase::Ready, &[("core", 7, 5)]);
        let hourly =
            |group, sizing| Machines { groups: &[group], observed: Some(&observed) }.hourly(&rates(), |_| sizing);
        let by_sizing =
            |size| [Sizing::Running, Sizing::Growing, Sizing::Asked].map(|it| hourly(group(&["small"], size), it));
        assert_eq!([by_sizing(2), by_sizing(9)], [[5.0, 5.0, 2.0], [5.0, 9.0, 9.0]].map(|costs| costs.map(Some)));
        let autoscaled = GroupSpec { scaled_by: Some("a policy".into()), ..group(&["small"], 2) };
        assert_eq!(hourly(autoscaled, Sizing::Growing), Some(7.0));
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
