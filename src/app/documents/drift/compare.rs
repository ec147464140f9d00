//! Compares a document with what its provider reports.

use muster_core::{
    model::{Document, GroupSpec, path},
    schema::{Difference, Scope, Tree, diff, merge, overlay, read},
};
use muster_providers::{ActualSpec, Kind};
use serde_json::json;

use crate::app::{
    Result,
    documents::{self, history::set_sizes},
};

/// The resolved document `declared`, with the provider's values wherever they differ.
pub fn actual(kind: &dyn Kind, declared: &Document, actual_spec: &ActualSpec, scope: Scope) -> Result<Document> {
    let shape = kind.document_shape();
    let mut found = json!({"spec": actual_spec.spec});
    if let Some(tags) = &actual_spec.tags {
        found["labels"] = json!(tags);
    }
    let lay_over = |declared| {
        let laid = overlay(shape, declared, &found, scope);
        let (tidied, issues) = read(shape, &Tree::from(&laid));
        // A value that Muster would refuse from a user is still what the provider has.
        if issues.errors.is_empty() { tidied } else { laid }
    };

    // A group has a size even where the document leaves it to a default.
    let (written, groups) = (declared.to_value(), kind.outline(&declared.spec)?.groups);
    let mut sized = written.clone();
    for count in groups.iter().flat_map(GroupSpec::counts) {
        path::set(&mut sized, &count.path, count.value.into());
    }
    let mut laid = lay_over(&written);
    if let (Ok(outline), Ok(live)) = (kind.outline(&laid["spec"]), kind.outline(&lay_over(&sized)["spec"])) {
        let is_still_owned = |name: &str| outline.groups.iter().any(|it| it.name == name && it.scaled_by.is_some());
        let is_owned =
            |it: &GroupSpec| declared.autoscales(&it.name) || (it.scaled_by.is_some() && is_still_owned(&it.name));
        let autoscaled = groups.into_iter().filter(is_owned);
        set_sizes(&mut laid, &outline.groups, &autoscaled.chain(live.groups).collect::<Vec<_>>());
    }
    documents::from_value(laid)
}

/// Where `actual` differs from `declared`, and also from each of the `former` documents that the provider may still
/// be showing. All are resolved.
pub fn drift(kind: &dyn Kind, declared: &Document, former: &[Document], actual: &Document) -> Vec<Difference> {
    let against = |document: &Document| diff(kind.document_shape(), &document.to_value(), &actual.to_value());
    let mut differences = against(declared);
    for others in former.iter().map(against) {
        differences.retain(|it| others.iter().any(|other| path::overlaps(&it.path, &other.path)));
    }
    differences
}

/// Edits `written` as little as possible so that it resolves to `actual`.
pub fn rewritten(
    kind: &dyn Kind,
    written: &Document,
    actual: &Document,
    resolve: impl Fn(&Document) -> Result<Document>,
) -> Result<Document> {
    let (shape, target) = (kind.document_shape(), actual.to_value());
    let merged = documents::from_value(merge(shape, &resolve(written)?.to_value(), &target, &written.to_value()))?;
    // The merge can write a setting that has two names under both names, so check the result.
    let is_right = resolve(&merged).is_ok_and(|it| diff(shape, &it.to_value(), &target).is_empty());
    Ok(if is_right { merged } else { actual.clone() })
}
