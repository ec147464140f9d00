//! A new value of a secret, for a cluster that must not be replaced.

use std::collections::BTreeMap;

use muster_core::{
    model::{Document, Issues},
    schema::{Update, references},
};

use crate::app::{
    Result,
    documents::{self, history::History},
};

/// Pins a protected cluster to each old value whose change would need a replacement. Otherwise the edit that turns
/// protection off would be a replacement too, and be refused.
pub fn spare_protected(history: &History, new: Document, issues: &mut Issues) -> Result<Document> {
    let (shape, value) = (history.kind.document_shape(), new.to_value());
    let found = references::find(shape, &value);
    if found.is_empty() || documents::locks(history, &new)?.is_empty() {
        return Ok(new);
    }
    let running = references::find(shape, &history.current.to_value());
    let mut kept: BTreeMap<_, _> = running.into_iter().filter_map(|it| Some((it.name, it.pin?))).collect();
    kept.retain(|name, old| found.iter().any(|it| it.name == *name && it.pin != Some(*old)));
    let with_pins = |pins: &BTreeMap<String, i64>| {
        let mut value = value.clone();
        references::pin(&mut value, pins);
        documents::from_value(value)
    };
    let replaces = |pins: &BTreeMap<String, i64>| -> Result<bool> {
        Ok(history.differences(&history.current, &with_pins(pins)?)?.iter().any(|it| it.update == Update::Replace))
    };
    if kept.is_empty() || replaces(&kept)? {
        return Ok(new);
    }
    for (name, old) in kept.clone() {
        kept.remove(&name);
        if replaces(&kept)? {
            let message = format!(
                "the secret `{name}` has a new value, which takes a replacement. The cluster is protected, and keeps \
                 the old value. Apply the document with protection off, and then apply it again"
            );
            issues.warn(found.iter().find(|it| it.name == name).map_or("", |it| &it.path), message);
            kept.insert(name, old);
        }
    }
    with_pins(&kept)
}
