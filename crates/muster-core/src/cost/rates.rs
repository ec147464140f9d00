//! From prices of machines and disks to the cost of a node group.

use std::collections::{BTreeMap, HashMap};

use super::{Part, total};
use crate::model::{Disks, GroupSpec, HOURS_IN_A_MONTH, ListPrice, NodeSet};

/// US dollars for an hour of one node, the service's fee included. For a disk, an hour of one unit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rate {
    pub on_demand: f64,
    /// In the most expensive zone.
    pub spot: Option<f64>,
    pub spot_by_zone: BTreeMap<String, f64>,
}

/// The rates of one account in one region, by their names in a price list. An unknown price is missing.
#[derive(Debug, Clone, Default)]
pub struct Rates(pub HashMap<String, Rate>);

impl Rates {
    pub fn of<'a>(prices: impl IntoIterator<Item = &'a ListPrice>, discount_percent: f64) -> Self {
        let rate = |price: &ListPrice| {
            let (hours, fee) = if price.is_disk() { (HOURS_IN_A_MONTH, 0.0) } else { (1.0, price.fee?) };
            let paid = |listed: f64| (listed + fee) / hours * (1.0 - discount_percent / 100.0);
            let spot_by_zone = price.spot_by_zone.iter().map(|(zone, spot)| (zone.clone(), paid(*spot))).collect();
            let rate = Rate { on_demand: paid(price.on_demand), spot: price.spot.map(paid), spot_by_zone };
            Some((price.instance_type.clone(), rate))
        };
        Self(prices.into_iter().filter_map(rate).collect())
    }

    /// The same rates, with the spot prices of one zone.
    pub fn in_zone(&self, zone: Option<&str>) -> Self {
        let mut rates = self.clone();
        for rate in rates.0.values_mut() {
            rate.spot = zone.and_then(|zone| rate.spot_by_zone.get(zone).copied()).or(rate.spot);
        }
        rates
    }

    /// Uses the on-demand price where the spot price is unknown.
    pub fn part(&self, nodes: NodeSet) -> Part {
        let rate = self.0.get(&nodes.instance_type);
        let machine = rate.map(|rate| rate.spot.filter(|_| nodes.spot).unwrap_or(rate.on_demand));
        let (disks, lacks_disks) = self.of_disks(&nodes.disks);
        let hourly = match nodes.count {
            0 => Some(disks),
            count => machine.map(|machine| (machine + disks) * f64::from(count)),
        };
        Part { hourly, lacks_disks, nodes }
    }

    /// The hourly cost of the disks that have a price, and whether any has none.
    fn of_disks(&self, disks: &Disks) -> (f64, bool) {
        let cost = |(name, amount): (String, u32)| Some(self.0.get(&name)?.on_demand * f64::from(amount));
        disks.priced().map(cost).fold((0.0, false), |(sum, lacks), it| (sum + it.unwrap_or(0.0), lacks || it.is_none()))
    }

    pub fn hourly(&self, group: &GroupSpec, size: u32) -> Option<f64> {
        total(&self.assumed(group, size))
    }

    /// The nodes that `group` is taken to have at `size`. Where the provider has a choice, this assumes the most
    /// expensive instance type.
    pub fn assumed(&self, group: &GroupSpec, size: u32) -> Vec<Part> {
        let on_demand = match &group.spot_count {
            Some(spot) if spot.value > 0 => size.saturating_sub(spot.value).max(size.min(group.count.value)),
            _ if group.billing.spot => group.billing.on_demand_share.map_or(0, |share| share.of(size)),
            _ => size,
        };
        let first = group.nodes(on_demand);
        let markets = [(false, on_demand, first), (true, size - on_demand, group.nodes(size) - first)];
        let part = |(spot, units, count): (bool, u32, u32)| {
            let unit = self.dearest_unit(group, spot);
            let hourly = unit.hourly.map(|each| each * provisioned(group, units));
            Part {
                nodes: NodeSet { count, ..unit.nodes },
                hourly: hourly.or(group.billing.is_free.then_some(0.0)),
                ..unit
            }
        };
        markets.into_iter().filter(|(_, units, _)| *units > 0).map(part).collect()
    }

    /// One unit of the group's size. A type without a price counts as the most expensive.
    fn dearest_unit(&self, group: &GroupSpec, spot: bool) -> Part {
        let unit = |(index, instance_type): (usize, String)| {
            let node = self.part(NodeSet { instance_type, spot, disks: group.billing.disks(index), count: 1 });
            Part { hourly: node.hourly.map(|each| each / f64::from(group.billing.weight(index))), ..node }
        };
        let cost = |part: &Part| part.hourly.unwrap_or(f64::INFINITY);
        let dearest = group.priced_types().into_iter().enumerate().map(unit).max_by(|a, b| cost(a).total_cmp(&cost(b)));
        dearest.unwrap_or_else(|| unit((0, String::new())))
    }
}

/// Rounds `units` up to whole nodes: a fleet overshoots a target that its weights cannot add up to.
fn provisioned(group: &GroupSpec, units: u32) -> f64 {
    fn common_divisor(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { common_divisor(b, a % b) }
    }
    let weights = (0..group.instance_types.len()).map(|index| group.billing.weight(index));
    let grain = weights.reduce(common_divisor).unwrap_or(1);
    f64::from(units.div_ceil(grain)) * f64::from(grain)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::model::{Billing, Count};

    pub fn rates() -> Rates {
        let all = [("small", 1.0, Some(0.25)), ("large", 6.0, Some(0.5)), ("rare", 2.0, None)];
        let rate = |(name, on_demand, spot): (&str, _, _)| (name.into(), Rate { on_demand, spot, ..Rate::default() });
        Rates(all.into_iter().map(rate).collect())
    }

    pub fn group(instance_types: &[&str], size: u32) -> GroupSpec {
        GroupSpec {
            name: "core".into(),
            instance_types: instance_types.iter().map(|name| name.to_string()).collect(),
            count: count(size),
            spot_count: None,
            fixed_because: None,
            scaled_by: None,
            is_autoscaled: false,
            billing: Billing::default(),
        }
    }

    fn count(value: u32) -> Count {
        Count { value, path: String::new() }
    }

    fn fleet(instance_types: &[&str], weights: &[u32], on_demand: u32, spot: u32) -> GroupSpec {
        let billing = Billing { weights: weights.into(), ..Billing::default() };
        GroupSpec { spot_count: Some(count(spot)), billing, ..group(instance_types, on_demand) }
    }

    #[test]
    fn spot_nodes_cost_the_spot_price_or_else_the_full_one() {
        let spot = |name| GroupSpec { billing: Billing { spot: true, ..Billing::default() }, ..group(&[name], 4) };
        let costs = [group(&["small"], 4), spot("small"), spot("rare")].map(|group| rates().hourly(&group, 4));
        assert_eq!(costs, [4.0, 1.0, 8.0].map(Some));
    }

    #[test]
    fn a_fleet_is_on_demand_up_to_its_target_and_again_beyond_its_spot_target() {
        let fleet = fleet(&["small"], &[], 2, 4);
        assert_eq!([1, 2, 4, 6, 8].map(|size| rates().hourly(&fleet, size)), [1.0, 2.0, 2.5, 3.0, 5.0].map(Some));
    }

    #[test]
    fn weights_price_the_most_expensive_unit_and_nodes_come_whole() {
        assert_eq!(rates().hourly(&fleet(&["small", "large"], &[1, 4], 3, 4), 7), Some(3.0 * 1.5 + 4.0 * 0.25));
        assert_eq!(rates().hourly(&fleet(&["large"], &[4], 5, 0), 5), Some(12.0));
        assert_eq!(rates().hourly(&fleet(&["rare", "large"], &[2, 4], 5, 0), 5), Some(6.0 * 1.5));
    }

    #[test]
    fn the_discount_covers_fee_and_disks_and_a_disk_without_a_price_is_left_out() {
        let machine = ListPrice {
            instance_type: "small".into(),
            on_demand: 0.8,
            spot: Some(0.4),
            spot_by_zone: [("a".into(), 0.2), ("b".into(), 0.4)].into(),
            fee: Some(0.2),
            ..ListPrice::default()
        };
        let rates = Rates::of(&[machine, ListPrice::of_disk("gp3", 7.3)], 50.0);
        let mut group = group(&["small"], 2);
        group.billing.disks = vec![Disks::from_iter([("gp3", 100), ("io1", 100)])];
        assert_eq!(rates.hourly(&group, 2), Some(2.0 * (1.0 + 1.0) / 2.0));
        assert!(rates.assumed(&group, 2)[0].lacks_disks);
        group.billing.spot = true;
        let in_zone = |zone| rates.in_zone(zone).hourly(&group, 2);
        assert_eq!([Some("a"), Some("c"), None].map(in_zone), [1.4, 1.6, 1.6].map(Some));
    }

    #[test]
    fn one_unknown_type_makes_the_cost_unknown_unless_there_is_no_node() {
        for group in [group(&["small", "unknown"], 2), group(&[], 2)] {
            assert_eq!([2, 0].map(|size| rates().hourly(&group, size)), [None, Some(0.0)]);
        }
    }
}
