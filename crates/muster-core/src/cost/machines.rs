//! What one resource of a cluster costs. Every cost of a cluster that Muster shows or records comes from here.

use super::{Part, Rates, Running, total};
use crate::model::{GroupSpec, GroupState, NodeSet, Observed, ObservedGroup, Phase, rounded};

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
    pub parts: Vec<Part>,
}

impl Machines<'_> {
    /// The document's groups, followed by the groups that exist only at the provider.
    pub fn all_groups(&self) -> Vec<GroupSpec> {
        self.groups.iter().cloned().chain(ObservedGroup::outside(self.seen(), self.groups)).collect()
    }

    /// The names that a price list needs for these machines.
    pub fn priced_names(&self) -> Vec<String> {
        let of_group = |group: &GroupSpec| {
            let real = self.real_nodes(group);
            group.priced_names().chain(real.iter().flat_map(NodeSet::priced_names)).collect::<Vec<_>>()
        };
        self.all_groups().iter().flat_map(of_group).collect()
    }

    /// `sizing` applies to the document's groups. Other groups are priced at their running size.
    pub fn costs(&self, rates: &Rates, sizing: impl Fn(&GroupSpec) -> Sizing) -> Vec<GroupCost> {
        let rates = rates.in_zone(self.observed.and_then(Observed::zone));
        let cost = |(index, group): (usize, GroupSpec)| {
            let sizing = if index < self.groups.len() { sizing(&group) } else { Sizing::Running };
            self.cost(&rates, group, sizing)
        };
        self.all_groups().into_iter().enumerate().map(cost).collect()
    }

    fn cost(&self, rates: &Rates, mut group: GroupSpec, sizing: Sizing) -> GroupCost {
        let (running, asked) = (self.running_size(&group), group.meant_size(self.seen(), true));
        let is_asked = sizing == Sizing::Asked || (sizing == Sizing::Growing && asked > running);
        let real = self.real_nodes(&group);
        // The provider has chosen the type that the document leaves open.
        if let (true, Some(chosen)) = (group.instance_types.is_empty(), self.seen_nodes(&group).first()) {
            group.instance_types.push(chosen.instance_type.clone());
        }
        let running_spot = self.seen_as(&group).and_then(|seen| seen.running_spot).filter(|_| !is_asked);
        if let Some((spot, running_spot)) = group.spot_count.as_mut().zip(running_spot) {
            (group.count.value, spot.value) = (running.saturating_sub(running_spot), running_spot);
        }
        let size = if is_asked { asked } else { running };
        let parts = match self.observed.map(|observed| observed.phase) {
            Some(Phase::Stopping | Phase::Stopped | Phase::Resuming) if size == 0 => {
                let disks_alone = |Part { mut nodes, .. }| {
                    nodes.disks.0.values_mut().for_each(|amount| *amount = amount.saturating_mul(nodes.count));
                    rates.part(NodeSet { count: 0, ..nodes })
                };
                rates.assumed(&group, group.meant_size(self.seen(), false)).into_iter().map(disks_alone).collect()
            }
            _ if is_asked || size == 0 || real.is_empty() => rates.assumed(&group, size),
            _ => real.into_iter().map(|nodes| rates.part(nodes)).collect::<Vec<_>>(),
        };
        let [now, grown] = [size, size.saturating_add(1)].map(|size| rates.hourly(&group, size));
        GroupCost {
            nodes: parts.iter().map(|part| part.nodes.count).sum(),
            hourly: total(&parts),
            each: grown.zip(now).map(|(to, from)| rounded(to - from)),
            group: group.name,
            parts,
        }
    }

    /// `None` if any node has no price.
    pub fn hourly(&self, rates: &Rates, sizing: impl Fn(&GroupSpec) -> Sizing) -> Option<f64> {
        // A spec without groups leaves its machines to something else, such as a Kubernetes cluster.
        self.groups.first()?;
        total(&self.parts(rates, sizing))
    }

    /// `None` if nothing runs and nothing is billed.
    pub fn running(&self, rates: &Rates) -> Option<Running> {
        Running::of(self.parts(rates, |_| Sizing::Running))
    }

    /// Like `running`, with the nodes of a cluster that is starting, since providers bill a machine from its launch.
    /// Spot nodes may never come, so they count only once the provider has found them.
    pub fn billed(&self, rates: &Rates) -> Option<Running> {
        if self.observed.is_some_and(|observed| !matches!(observed.phase, Phase::Starting | Phase::Resuming)) {
            return self.running(rates);
        }
        let [asked, running] = [Sizing::Growing, Sizing::Running].map(|sizing| self.costs(rates, |_| sizing));
        let of_group = |(asked, running): (GroupCost, GroupCost)| {
            let seen = self.seen().iter().find(|seen| seen.name == asked.group);
            let is_launched = |part: &Part| match seen {
                Some(seen) if seen.state == GroupState::Pending => false,
                _ => !part.nodes.spot || seen.is_some_and(|seen| seen.is_launched),
            };
            let launched = asked.parts.into_iter().filter(is_launched);
            launched.chain(running.parts.into_iter().filter(|part| !is_launched(part))).collect::<Vec<_>>()
        };
        Running::of(std::iter::zip(asked, running).flat_map(of_group))
    }

    pub fn parts(&self, rates: &Rates, sizing: impl Fn(&GroupSpec) -> Sizing) -> Vec<Part> {
        self.costs(rates, sizing).into_iter().flat_map(|cost| cost.parts).collect()
    }

    /// The nodes that the provider reports, named as in a price list. Empty if they are not what `group` asks for, as
    /// when a plan changes the group's instance type.
    fn real_nodes(&self, group: &GroupSpec) -> Vec<NodeSet> {
        let real = |set: &NodeSet| {
            let index = group.instance_types.iter().position(|name| *name == set.instance_type);
            let index = index.or(group.instance_types.is_empty().then_some(0))?;
            let disks = if set.disks.is_empty() { group.billing.disks(index) } else { set.disks.clone() };
            Some(NodeSet { instance_type: group.priced_type(&set.instance_type), disks, ..*set })
        };
        self.seen_nodes(group).iter().map(real).collect::<Option<_>>().unwrap_or_default()
    }

    fn seen_nodes(&self, group: &GroupSpec) -> &[NodeSet] {
        self.seen_as(group).map_or(&[], |seen| &seen.nodes)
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
    use crate::cost::rates::tests::{group, rates};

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
    fn the_nodes_that_really_run_are_priced_unless_the_group_asks_for_others() {
        let mut observed = seen(Phase::Ready, &[("core", 3, 3)]);
        let set = |name: &str, spot, count| NodeSet { instance_type: name.into(), spot, count, ..NodeSet::default() };
        observed.groups[0].nodes = vec![set("small", false, 2), set("small", true, 1)];
        let cost_as = |types: &[&str]| running(&[group(types, 3)], &observed).unwrap().0;
        assert_eq!([cost_as(&["small", "large"]), cost_as(&[]), cost_as(&["large"])], [2.25, 2.25, 18.0]);
    }

    #[test]
    fn a_starting_cluster_pays_for_the_nodes_that_the_provider_has_launched() {
        let mut spot = GroupSpec { name: "task".into(), ..group(&["small"], 4) };
        spot.billing.spot = true;
        let groups = [group(&["small"], 2), spot];
        let nodes = |observed: Option<&Observed>| {
            Machines { groups: &groups, observed }.billed(&rates()).map_or(0, |billed| billed.priced_nodes)
        };
        let mut observed = seen(Phase::Starting, &[("core", 2, 0), ("task", 4, 1)]);
        assert_eq!([nodes(None), nodes(Some(&observed))], [2, 3]);
        observed.groups[1].is_launched = true;
        assert_eq!(nodes(Some(&observed)), 6);
        observed.groups = vec![ObservedGroup::new("core", 2, 0, GroupState::Pending)];
        assert_eq!(nodes(Some(&observed)), 0);
    }

    #[test]
    fn a_stopped_group_pays_for_its_disks() {
        let mut rates = rates();
        rates.0.insert("disk.ssd".into(), crate::cost::Rate { on_demand: 0.001, ..Default::default() });
        let mut group = group(&["small"], 2);
        group.billing.disks = vec![[("ssd", 100)].into_iter().collect()];
        let observed = seen(Phase::Stopped, &[("core", 2, 0)]);
        let running = Machines { groups: &[group], observed: Some(&observed) }.running(&rates).unwrap();
        assert_eq!((running.hourly_cost, running.priced_nodes), (0.2, 0));
    }

    #[test]
    fn nothing_runs_while_stopped_and_everything_where_a_ready_resource_names_no_group() {
        let groups = [group(&["small"], 2)];
        assert_eq!(running(&groups, &seen(Phase::Stopped, &[("core", 2, 2)])), None);
        assert_eq!(running(&groups, &seen(Phase::Starting, &[("core", 2, 0)])), None);
        assert_eq!(running(&groups, &seen(Phase::Ready, &[])), Some((2.0, 2, 0)));
    }
}
