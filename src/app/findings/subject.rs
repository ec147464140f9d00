//! All that is known about the cluster whose findings are being worked out.

use std::sync::Arc;

use muster_core::{
    automation::{Metrics, Seconds},
    cost::Rates,
    model::{Document, FindingType, GroupSpec, ListPrice, Observed, path},
    savings::{Edit, Remedy, hourly_with},
    schema::patched,
};
use muster_providers::{Kind, Outline};
use serde_json::{Value, json};

use crate::{
    app::{Result, documents},
    store::clusters::ClusterRow,
};

/// A region's list prices, and its rates after the discount.
pub type PriceList = Arc<(Vec<ListPrice>, Rates)>;

pub struct Subject {
    pub kind: &'static dyn Kind,
    pub cluster: ClusterRow,
    /// The cloud identity in which the cluster runs.
    pub identity: String,
    pub observed: Observed,
    pub document: Document,
    /// The document's spec, with its defaults filled in.
    pub spec: Value,
    pub outline: Outline,
    /// For each group that holds HDFS, the copies that it keeps of a block.
    pub replication: Vec<(String, u32)>,
    pub has_unfinished_steps: bool,
    pub prices: PriceList,
    /// The region's rates, with the spot prices of the cluster's zone.
    pub rates: Arc<Rates>,
    pub metrics: Metrics,
    pub now: Seconds,
}

/// A finding before it is priced.
pub struct Candidate {
    pub finding_type: FindingType,
    pub summary: String,
    pub evidence: Value,
    pub remedy: Remedy,
}

impl Subject {
    /// The document's groups that have running nodes, each with their number.
    pub fn running_groups(&self) -> impl Iterator<Item = (&GroupSpec, u32)> {
        let running = |group: &GroupSpec| {
            self.observed.groups.iter().find(|seen| seen.name == group.name).map(|seen| seen.running)
        };
        self.outline.groups.iter().filter_map(move |group| Some((group, running(group).filter(|nodes| *nodes > 0)?)))
    }

    /// The hourly cost once all of `remedies` have been applied. `None` if that is unknown.
    pub fn hourly_with(&self, remedies: &[&Remedy]) -> Option<f64> {
        // A new size is priced as a part of the nodes that run, and not from the document.
        let edits: Vec<Edit> =
            remedies.iter().filter(|it| it.shrinks.is_none()).flat_map(|it| it.edits.clone()).collect();
        let groups = match edits.is_empty() {
            true => self.outline.groups.clone(),
            false => {
                documents::outline(self.kind, &edited(&self.document, &edits).ok()?, &self.cluster.region).ok()?.groups
            }
        };
        hourly_with(remedies, &groups, &self.observed.groups, &self.rates)
    }

    /// Whether the document stays as valid as it was.
    pub fn accepts(&self, edits: &[Edit]) -> bool {
        let faults = |new| documents::validation::new_faults(self.kind, &self.document, &new, &self.cluster.region);
        edited(&self.document, edits).and_then(faults).is_ok_and(|faults| faults.is_empty())
    }
}

pub fn edited(document: &Document, edits: &[Edit]) -> Result<Document> {
    let mut value = document.to_value();
    for (at, new) in edits {
        path::set(&mut value, at, without_nulls(new));
    }
    documents::from_value(value)
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        value => patched(&json!({}), value),
    }
}
