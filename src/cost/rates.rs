//! From prices of machines to the cost of a node group.

use std::collections::HashMap;

use crate::model::GroupSpec;

/// US dollars for an hour of one node, the service's fee included.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rate {
    pub on_demand: f64,
    pub spot: Option<f64>,
}

/// The rates of one account in one region, by instance type. A type whose price is unknown is missing.
#[derive(Debug, Clone, Default)]
pub struct Rates(pub HashMap<String, Rate>);

impl Rates {
    /// What an hour of `group` costs at `size`. Where the provider has a choice, this takes the dearest: of several
    /// instance types, and the on-demand price where the spot price is unknown.
    pub fn hourly(&self, group: &GroupSpec, size: u32) -> Option<f64> {
        let on_demand = match &group.spot_count {
            Some(spot) if spot.value > 0 => size.saturating_sub(spot.value).max(size.min(group.count.value)),
            _ if group.billing.spot => 0,
            _ => size,
        };
        let part = |units: u32, spot: bool| match units {
            0 => Some(0.0),
            _ => Some(f64::from(units) * self.per_unit(group, spot)?),
        };
        Some(part(on_demand, false)? + part(size - on_demand, true)?)
    }

    fn per_unit(&self, group: &GroupSpec, spot: bool) -> Option<f64> {
        let of_type = |(index, instance_type): (usize, &String)| {
            let rate = self.0.get(instance_type)?;
            Some(rate.spot.filter(|_| spot).unwrap_or(rate.on_demand) / f64::from(group.billing.weight(index)))
        };
        let all: Vec<f64> = group.instance_types.iter().enumerate().map(of_type).collect::<Option<_>>()?;
        all.into_iter().reduce(f64::max)
    }
}
