//! The cost of one resource at one moment, split by instance type and market.

use serde::{Deserialize, Serialize};

use crate::model::{NodeSet, rounded};

/// Nodes that are billed alike, with what all of them cost. Stored in the ledger, so a field keeps its serde name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The instance type is named as in a price list. For stopped nodes, the count is 0 and `disks` has those of all.
    #[serde(flatten)]
    pub nodes: NodeSet,
    /// `None` if the instance type has no price.
    pub hourly: Option<f64>,
    /// A disk has no price, and is missing from `hourly`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_disks: bool,
}

/// The nodes that run at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Running {
    /// The total for the nodes that have a price.
    pub hourly_cost: f64,
    pub priced_nodes: u32,
    pub unpriced_nodes: u32,
    pub parts: Vec<Part>,
}

impl Running {
    /// `None` if nothing runs and nothing is billed.
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Option<Self> {
        let mut running = Self::default();
        for part in parts.into_iter().filter(|part| part.nodes.count > 0 || part.hourly > Some(0.0)) {
            running.hourly_cost = rounded(running.hourly_cost + part.hourly.unwrap_or(0.0));
            let nodes = if part.hourly.is_some() { &mut running.priced_nodes } else { &mut running.unpriced_nodes };
            *nodes += part.nodes.count;
            running.parts.push(part);
        }
        (!running.parts.is_empty()).then_some(running)
    }

    pub fn lacks_disks(&self) -> bool {
        self.parts.iter().any(|part| part.lacks_disks)
    }
}

/// `None` if any part has no price.
pub fn total(parts: &[Part]) -> Option<f64> {
    parts.iter().map(|part| part.hourly).sum::<Option<f64>>().map(rounded)
}
