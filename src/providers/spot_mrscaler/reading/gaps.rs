//! What a scaler has that a document read from it lacks.

use serde_json::Value;

use crate::{
    model::{Issue, Tags, path},
    providers::{
        Wish,
        spot_mrscaler::{marks, spec::Spec, wire},
    },
};

/// What Spot adds to a scaler, and what does not go back as it came.
const NOT_COMPARED: &[&str] =
    &["id", "createdAt", "updatedAt", "description", "compute.tags", "compute.instanceGroups.coreGroup.target"];

/// Holds the scaler against the one that `spec` would create.
pub fn between(scaler: &Value, spec: Option<Spec>) -> Vec<Issue> {
    let Some(spec) = spec else { return vec![Issue::new("spec.strategy", "is none that Muster knows")] };
    let remade = wire::scaler(&Wish { spec, tags: Tags::new() }, "");
    let gap = |at, what| Issue::new(at, format!("a document cannot hold {what}, so a replacement would lack it"));
    let settings = lacking(scaler, &remade, "").into_iter().map(|place| gap("spec", format!("Spot's `{place}`")));
    let kept = marks::tags(&remade);
    let tags = marks::user_tags(scaler).into_keys().filter(|key| !kept.contains_key(key));
    settings.chain(tags.map(|key| gap("spec.tags", format!("the tag `{key}`")))).collect()
}

/// The places at which `scaler` sets something and `remade` does not.
fn lacking(scaler: &Value, remade: &Value, at: &str) -> Vec<String> {
    match scaler {
        _ if NOT_COMPARED.contains(&at) => Vec::new(),
        Value::Object(members) => {
            members.iter().flat_map(|(key, value)| lacking(value, &remade[key], &path::field(at, key))).collect()
        }
        _ if remade.is_null() && !is_filler(scaler) => vec![at.into()],
        _ => Vec::new(),
    }
}

/// What Spot writes where nothing was set.
fn is_filler(value: &Value) -> bool {
    value.is_null() || *value == false || *value == 0 || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}
