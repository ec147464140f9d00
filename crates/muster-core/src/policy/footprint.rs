//! How much of a team's limits a set of node groups uses.

use std::{collections::BTreeSet, iter::Sum, ops::Add};

use crate::{
    cost::Rates,
    model::{GroupSpec, ObservedGroup, rounded},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Footprint {
    pub nodes: u64,
    /// The hourly cost of the nodes that have a price.
    pub hourly: f64,
    pub unpriced_nodes: u64,
    /// The instance types that have no price, or the group where the spec names no type.
    pub unpriced: BTreeSet<String>,
}

impl Footprint {
    pub fn of(groups: &[GroupSpec], rates: &Rates, size: impl Fn(&GroupSpec) -> u32) -> Self {
        if groups.is_empty() {
            return Self { unpriced: ["machines that the spec does not size".into()].into(), ..Self::default() };
        }
        let of_group = |group: &GroupSpec| {
            let room = if size(group) == group.largest() { group.largest() - group.total() } else { 0 };
            let takers = groups.iter().filter(|other| room > 0 && other.billing.takes_others_room);
            let elsewhere =
                takers.map(|other| Self::of_group(group, rates, group.total()) + Self::of_group(other, rates, room));
            elsewhere.fold(Self::of_group(group, rates, size(group)), Self::or)
        };
        groups.iter().map(of_group).sum()
    }

    /// Adds the observed groups that are not in `groups`. Groups added by the provider's autoscaler count only where
    /// they exceed the autoscaler's maximum, which the footprint already includes.
    pub fn with_outside(self, groups: &[GroupSpec], observed: &[ObservedGroup], rates: &Rates) -> Self {
        let requested = |group: &GroupSpec| Self::of_group(group, rates, group.meant_size(observed, false));
        let (managed, others): (Vec<_>, Vec<_>) =
            ObservedGroup::outside(observed, groups).partition(|it| it.scaled_by.is_some());
        let is_first = |(index, group): &(usize, &GroupSpec)| groups[..*index].iter().all(|it| it.name != group.name);
        let distinct = groups.iter().enumerate().filter(is_first).map(|(_, group)| group);
        let at_present = managed.first().map(|_| managed.iter().chain(distinct).map(requested).sum());
        self.or(at_present.unwrap_or_default()) + others.iter().map(requested).sum()
    }

    fn of_group(group: &GroupSpec, rates: &Rates, size: u32) -> Self {
        let nodes = group.nodes(size).into();
        if let Some(hourly) = rates.hourly(group, size) {
            return Self { nodes, hourly, ..Self::default() };
        }
        let types = group.priced_types().into_iter().filter(|name| !rates.0.contains_key(name));
        let unnamed = group.instance_types.is_empty().then(|| format!("the machines of `{}`", group.name));
        Self { nodes, hourly: 0.0, unpriced_nodes: nodes, unpriced: types.chain(unnamed).collect() }
    }

    /// The field-by-field maximum of the two footprints.
    pub fn or(mut self, other: Self) -> Self {
        self.unpriced.extend(other.unpriced);
        Self {
            nodes: self.nodes.max(other.nodes),
            hourly: self.hourly.max(other.hourly),
            unpriced_nodes: self.unpriced_nodes.max(other.unpriced_nodes),
            unpriced: self.unpriced,
        }
    }

    pub fn cost(&self) -> Option<f64> {
        self.unpriced.is_empty().then_some(self.hourly)
    }

    /// Whether this footprint costs more than `other`, or might because it has more unpriced nodes or types.
    pub(crate) fn costs_more_than(&self, other: &Self) -> bool {
        self.hourly > other.hourly || self.has_more_unpriced_than(other)
    }

    pub(crate) fn has_more_unpriced_than(&self, other: &Self) -> bool {
        self.unpriced_nodes > other.unpriced_nodes || !self.unpriced.is_subset(&other.unpriced)
    }

    pub(crate) fn unpriced_types(&self) -> String {
        self.unpriced.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.unpriced.extend(other.unpriced);
        Self {
            nodes: self.nodes + other.nodes,
            hourly: rounded(self.hourly + other.hourly),
            unpriced_nodes: self.unpriced_nodes + other.unpriced_nodes,
            unpriced: self.unpriced,
        }
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
