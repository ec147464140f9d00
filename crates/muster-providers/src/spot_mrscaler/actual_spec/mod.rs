//! A scaler, converted to the form of a spec, for drift and adoption.

mod fields;
mod gaps;
mod sizes;

use muster_core::{
    model::{Issue, Issues},
    schema::{Tree, read_as},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    markers,
    replies::Summary,
    rules,
    settings::list_of,
    spec::{Spec, Strategy},
    wire,
};
use crate::{ActualSpec, DesiredSpec, SpecContext};

/// The fields of a spec that Spot reports, by name.
type Fields = Map<String, Value>;

pub fn read(scaler: &Value, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
    let found = parseable(fields::of(scaler));
    let document = valid(sizes::without_implied_bounds(found.clone(), scaler));
    let gaps = gaps::between(scaler, typed(&document));
    let spec = declared.map_or(document, |desired| beside(desired, found, scaler));
    // Labels cannot drift: Spot takes tags only at creation.
    ActualSpec { spec: spec.into(), tags: None, installation: markers::installation(&Summary::of(scaler)), gaps }
}

/// Parses `fields` like a document, which normalises letter case and numbers in text. Fields that fail are left out.
fn parseable(mut fields: Fields) -> Fields {
    match read_as::<Spec>(&Tree::from(&json!(fields))) {
        Ok(spec) => {
            let spec = json!(spec);
            fields.keys().map(|name| (name.clone(), spec[name].clone())).collect()
        }
        Err(faults) if leave_out(&mut fields, &faults) => parseable(fields),
        Err(_) => Fields::new(),
    }
}

/// Without what the rules refuse, such as the settings that Spot shows on a clone although only `new` sends them.
fn valid(mut fields: Fields) -> Fields {
    let mut issues = Issues::default();
    if let Some(spec) = typed(&fields) {
        rules::check(&spec, &SpecContext::default(), &mut issues);
    }
    if leave_out(&mut fields, &issues.errors) { valid(fields) } else { fields }
}

/// Removes the fields that `faults` are in, and says whether there were any.
fn leave_out(fields: &mut Fields, faults: &[Issue]) -> bool {
    let before = fields.len();
    for name in faults.iter().filter_map(|fault| fault.path.trim_start_matches("spec.").split(['.', '[']).next()) {
        fields.shift_remove(name);
    }
    fields.len() < before
}

fn typed(fields: &Fields) -> Option<Spec> {
    Spec::deserialize(json!(fields)).ok()
}

/// `found`, ready to compare with the user's document.
fn beside(desired: &DesiredSpec<Spec>, mut found: Fields, scaler: &Value) -> Fields {
    let body = wire::scaler(desired, "");
    let (declared, sent) = (json!(desired.spec), Value::from(parseable(fields::of(&body))));
    for (name, value) in found.iter_mut().filter(|(name, _)| *name != "tags") {
        *value = as_written(&declared[name], &sent[name], value);
    }
    if desired.spec.strategy == Strategy::Wrap {
        found.shift_remove("tags");
    } else if let Some(Value::Array(tags)) = found.get_mut("tags") {
        // A label of the same key was sent in place of these.
        let shadowed: Vec<_> = desired.spec.tags.iter().filter(|tag| desired.tags.contains_key(&tag.key)).collect();
        tags.retain(|tag| shadowed.iter().all(|it| tag["key"] != it.key));
        tags.extend(shadowed.iter().map(|tag| json!(tag)));
    }
    sizes::without_moved(found, &desired.spec, [scaler, &body])
}

/// `found`, in the declared spelling wherever it equals what was `sent`. For example "08" is sent as 8, and some
/// settings are never sent.
fn as_written(declared: &Value, sent: &Value, found: &Value) -> Value {
    match found {
        _ if declared.is_null() => found.clone(),
        _ if found == sent || (found.is_null() && *sent == false) => declared.clone(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key.clone(), as_written(&declared[key], &sent[key], value))).collect()
        }
        Value::Array(items) => {
            let item = |(index, item): (usize, &Value)| {
                let partner = match item.get("policy_name") {
                    Some(name) => list_of(sent).iter().position(|policy| policy["policy_name"] == *name),
                    None => Some(index),
                };
                partner.map_or_else(|| item.clone(), |at| as_written(&declared[at], &sent[at], item))
            };
            items.iter().enumerate().map(item).collect()
        }
        _ => found.clone(),
    }
}
