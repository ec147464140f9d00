//! Sizes that the autoscaler and schedules have set. `History` lays them over each document that leaves the size to them.

use muster_core::model::{Count, Document, GroupSpec, SetSize, SetSizes, path};
use serde_json::{Value, json};

use crate::{
    app::{Result, Transaction, costs, documents, history::History},
    store::clusters::{self, ClusterRow},
};

/// The size that `group`, as `document` has it written, is to have in place of that.
pub fn set_for(sizes: &SetSizes, document: &Document, group: &GroupSpec) -> Option<u32> {
    let set = sizes.get(&group.name).filter(|_| document.automates(&group.name))?;
    (document.autoscales(&group.name) || set.written == group.total()).then_some(set.size)
}

/// Writes a size into a document. A fleet that asks for spot capacity, or names spot alone, keeps its on-demand
/// capacity and varies the rest. Any other varies on-demand.
pub fn write(document: &mut Value, group: &GroupSpec, size: u32) {
    let varies = |spot: &&Count| {
        spot.value > 0 || (group.count.value == 0 && path::get(document, &spot.path).is_some_and(Value::is_number))
    };
    let on_demand = if group.spot_count.as_ref().filter(varies).is_some() { size.min(group.count.value) } else { size };
    for (count, value) in
        group.counts().zip([on_demand, size - on_demand]).filter(|(count, value)| count.value != *value)
    {
        path::set(document, &count.path, json!(value));
    }
}

/// The same, on a group.
pub fn give(group: &mut GroupSpec, size: u32) {
    let has_spot = group.spot_count.as_ref().is_some_and(|spot| spot.value > 0);
    group.count.value = if has_spot { size.min(group.count.value) } else { size };
    group.spot_count.iter_mut().for_each(|spot| spot.value = size - group.count.value);
}

/// The current document, with this size written into it.
pub fn resized(history: &History, group: &str, size: u32) -> Result<Document> {
    with_size(&history.current, &history.written_groups(&history.current)?, group, size)
}

pub fn with_size(document: &Document, groups: &[GroupSpec], name: &str, size: u32) -> Result<Document> {
    let mut value = document.to_value();
    groups.iter().filter(|group| group.name == name).for_each(|group| write(&mut value, group, size));
    documents::from_value(value)
}

/// Before a new revision, which might otherwise bring back a size that an edit has done away with.
pub async fn drop_void(tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<()> {
    if !cluster.set_sizes.is_empty() {
        let standing = History::of(tx.app(), tx, cluster).await?.set_sizes;
        clusters::set_sizes(tx, cluster.id, &standing).await?;
    }
    Ok(())
}

/// Sets sizes, and brings the groups that lists show in line. The cluster must be locked.
pub async fn save(
    tx: &mut Transaction<'_>,
    cluster: &ClusterRow,
    mut history: History,
    new: &[(String, u32)],
) -> Result<()> {
    for group in history.written_groups(history.newest())? {
        if let Some((name, size)) = new.iter().find(|(name, _)| *name == group.name) {
            history.set_sizes.insert(name.clone(), SetSize { size: *size, written: group.total() });
        }
    }
    clusters::set_sizes(tx, cluster.id, &history.set_sizes).await?;
    // Those of a document that takes a replacement are put right when that is made.
    if history.replacement.is_none() {
        clusters::set_groups(tx, cluster.id, &history.outline(&history.current)?.groups).await?;
    }
    costs::meter(tx, cluster.id).await
}
