//! Finds the secrets in a value, to hide them, to put them back, or to scrub them from a provider's messages.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Field, Shape, references};
use crate::model::{Issue, REDACTED, path};

pub const NOTHING_TO_KEEP: &str = "there is no stored secret to keep; give its value";

/// `value` with each secret replaced by `[redacted]`. A reference to a team's secret reads as it was written.
pub fn redact(shape: &Shape, value: &Value) -> Value {
    let mut shown = value.clone();
    visit(shape, &mut shown, &Value::Null, "", &mut |secret, _, _| {
        *secret = references::readable(secret).unwrap_or(REDACTED.into())
    });
    shown
}

pub fn secrets_in(shape: &Shape, value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    visit(shape, &mut value.clone(), &Value::Null, "", &mut |secret, _, _| {
        found.extend(secret.as_str().map(str::to_owned))
    });
    found
}

pub fn secret_paths(shape: &Shape, value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    visit(shape, &mut value.clone(), &Value::Null, "", &mut |_, _, at| found.push(at.to_owned()));
    found
}

/// Puts the secrets of `stored` where `value` says `[redacted]`, and reports the places that `stored` cannot fill.
pub fn restore(shape: &Shape, value: &mut Value, stored: &Value) -> Vec<Issue> {
    let mut unfilled = Vec::new();
    visit(shape, value, stored, "", &mut |secret, stored, at| match (*secret == REDACTED, stored) {
        (true, Value::Null) => unfilled.push(Issue::new(at, NOTHING_TO_KEEP)),
        (true, stored) => *secret = stored.clone(),
        (false, _) => {}
    });
    unfilled
}

/// The shape of a map's entry under `key`. It is a secret if the key or either version in `values` looks like one.
pub fn entry_shape<'a>(map: &'a Shape, key: &str, values: [&Value; 2]) -> &'a Shape {
    match map {
        Shape::Map { properties: true, .. } | Shape::Any if is_secret_property(key, values) => &Shape::Secret,
        Shape::Map { value, .. } => value,
        _ => &Shape::Any,
    }
}

/// The shape of a field. It is a secret if its `named_by` key or its value looks like one in either of `objects`.
pub(super) fn field_shape<'a>(field: &'a Field, objects: [&Value; 2]) -> &'a Shape {
    let mut keys =
        field.named_by.iter().flat_map(|name| objects.map(|object| object[name].as_str().unwrap_or_default()));
    let is_secret = keys.any(|key| is_secret_property(key, objects.map(|object| &object[&field.name])));
    if is_secret { &Shape::Secret } else { &field.shape }
}

/// Whether the key, or either version of its value, looks like that of a secret.
pub fn is_secret_property(key: &str, values: [&Value; 2]) -> bool {
    static URL_WITH_PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)://[^/@:\s]+:[^/@\s]+@|[?;&](password|pwd)=").expect("a valid pattern"));
    static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
        let ending =
            r"(password|passwd|passphrase|pwd|secret|token|(secret|access|private|api)[._-]?key|jaas\.config)$";
        Regex::new(&format!(r"(?i){ending}|\.account\.key\.")).expect("a valid pattern")
    });
    let looks_secret =
        |value: &Value| value.as_str().is_some_and(|text| text == REDACTED || URL_WITH_PASSWORD.is_match(text));
    SECRET_KEY.is_match(key) || values.into_iter().any(looks_secret)
}

/// Calls `found` with each secret, the value at the same place in `other`, and the path.
pub(super) fn visit(
    shape: &Shape,
    value: &mut Value,
    other: &Value,
    at: &str,
    found: &mut dyn FnMut(&mut Value, &Value, &str),
) {
    if let Some(object) = shape.object_for(value) {
        for field in &object.fields {
            let shape = field_shape(field, [value, other]);
            if let Some(child) = value.get_mut(&field.name) {
                visit(shape, child, &other[&field.name], &path::field(at, &field.name), found);
            }
        }
        return;
    }
    match (shape, value) {
        (_, Value::Null) => {}
        (Shape::Secret, value) => found(value, other, at),
        (Shape::Json(inner) | Shape::Patch(inner), value) => visit(inner, value, other, at, found),
        (Shape::Map { .. } | Shape::Any, Value::Object(entries)) => {
            for (key, child) in entries {
                visit(entry_shape(shape, key, [child, &other[key]]), child, &other[key], &path::key(at, key), found);
            }
        }
        (Shape::List { item, order, .. }, Value::Array(items)) => {
            let partners = order.pair(other.as_array().map_or(&[], Vec::as_slice), items);
            for (index, (child, partner)) in items.iter_mut().zip(partners).enumerate() {
                visit(item, child, partner.map_or(&Value::Null, |index| &other[index]), &path::item(at, index), found);
            }
        }
        (Shape::Any, Value::Array(items)) => {
            for (index, child) in items.iter_mut().enumerate() {
                visit(shape, child, &other[index], &path::item(at, index), found);
            }
        }
        _ => {}
    }
}
