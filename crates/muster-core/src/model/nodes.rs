//! Nodes as they are billed: by instance type, market and disks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Timestamp;

/// In a price list, a name with this prefix is a disk's. Its price is for a month, and not for an hour.
pub const DISK_PREFIX: &str = "disk.";
pub const HOURS_IN_A_MONTH: f64 = 730.0;

/// The billed storage of one node. A disk type maps to its GiB. `TYPE.iops` and `TYPE.throughput` map to the
/// operations and MiB a second that cost extra.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Disks(pub BTreeMap<String, u32>);

impl Disks {
    pub fn add(&mut self, item: &str, amount: u32) {
        if amount > 0 {
            let total = self.0.entry(item.to_lowercase()).or_default();
            *total = total.saturating_add(amount);
        }
    }

    pub fn with(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(item, amount)| self.add(item, *amount));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each item's name in a price list, with its amount.
    pub fn priced(&self) -> impl Iterator<Item = (String, u32)> {
        self.0.iter().map(|(item, amount)| (format!("{DISK_PREFIX}{item}"), *amount))
    }
}

impl<'a> FromIterator<(&'a str, u32)> for Disks {
    fn from_iter<I: IntoIterator<Item = (&'a str, u32)>>(items: I) -> Self {
        let mut disks = Self::default();
        items.into_iter().for_each(|(item, amount)| disks.add(item, amount));
        disks
    }
}

/// Nodes that are billed alike.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeSet {
    pub instance_type: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spot: bool,
    /// Empty if the provider does not report disks.
    #[serde(default, skip_serializing_if = "Disks::is_empty")]
    pub disks: Disks,
    pub count: u32,
}

impl NodeSet {
    /// Joins the sets that differ only in their count, and drops the empty sets.
    pub fn merged(sets: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut counts = BTreeMap::<Self, u32>::new();
        for set in sets.into_iter().filter(|set| set.count > 0) {
            *counts.entry(Self { count: 0, ..set }).or_default() += set.count;
        }
        counts.into_iter().map(|(set, count)| Self { count, ..set }).collect()
    }

    /// The names that a price list needs for these nodes.
    pub fn priced_names(&self) -> impl Iterator<Item = String> {
        self.disks.priced().map(|(name, _)| name).chain([self.instance_type.clone()])
    }
}

/// When some nodes ran, as their provider remembers it.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeLife {
    pub nodes: NodeSet,
    pub from: Timestamp,
    /// `None` if the nodes still run.
    pub to: Option<Timestamp>,
}
