//! The settings of an adopted scaler that its spec leaves out, as notes for the user.

use muster_core::model::{Issue, Tags, path};
use serde_json::Value;

use crate::{
    DesiredSpec,
    spot_mrscaler::{markers, replies::Summary, spec::Spec, wire},
};

/// The fields that Spot adds to a scaler, and those that Muster sends in another form than Spot returns.
const NOT_COMPARED: &[&str] =
    &["id", "createdAt", "updatedAt", "description", "compute.tags", "compute.instanceGroups.coreGroup.target"];

/// Holds the scaler against the one that `spec` would create.
pub fn between(scaler: &Value, spec: Option<Spec>) -> Vec<Issue> {
    let Some(spec) = spec else { return vec![Issue::new("spec.strategy", "is none that Muster knows")] };
    let remade = wire::scaler(&DesiredSpec { spec, tags: Tags::new() }, "");
    let gap = |at, what| Issue::new(at, format!("a document cannot hold {what}, so a replacement would lack it"));
    let settings = lacking(scaler, &remade, "").into_iter().map(|place| gap("spec", format!("Spot's `{place}`")));
    let kept = Summary::of(&remade).tags();
    let tags = markers::user_tags(&Summary::of(scaler)).into_keys().filter(|key| !kept.contains_key(key));
    settings.chain(tags.map(|key| gap("spec.tags", format!("the tag `{key}`")))).collect()
}

/// The places at which `scaler` sets something and `remade` does not.
fn lacking(scaler: &Value, remade: &Value, at: &str) -> Vec<String> {
    match scaler {
        _ if NOT_COMPARED.contains(&at) => Vec::new(),
        Value::Object(members) => {
            members.iter().flat_map(|(key, value)| lacking(value, &remade[key], &path::field(at, key))).collect()
        }
        // A dimension that has only a name has no place in a spec.
        Value::Array(policies) if at.to_lowercase().contains("scaling") => {
            let count = |policy: &Value| policy["dimensions"].as_array().map_or(0, Vec::len);
            let has_more = |(index, policy): &(usize, &Value)| count(policy) > count(&remade[*index]);
            policies.iter().enumerate().filter(has_more).map(|(index, _)| format!("{at}[{index}].dimensions")).collect()
        }
        _ if remade.is_null() && !is_placeholder(scaler) => vec![at.into()],
        _ => Vec::new(),
    }
}

/// What Spot writes where nothing was set.
fn is_placeholder(value: &Value) -> bool {
    value.is_null() || *value == false || *value == 0 || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dimension_that_a_spec_cannot_hold_is_a_gap() {
        let with = |dimensions: Value| json!({"scaling": {"up": [{"dimensions": dimensions}]}});
        let scaler = with(json!([{"name": "JobFlowId"}]));
        assert_eq!(lacking(&scaler, &with(Value::Null), ""), ["scaling.up[0].dimensions"]);
        assert!(lacking(&scaler, &scaler, "").is_empty());
    }
}
