//! Compares two values by meaning: unset equals empty and equals the default, and order counts only where it matters.

use serde_json::Value;

use super::{
    Field, ListOrder, Shape, Update, redact,
    secrets::{entry_shape, field_shape},
};
use crate::model::{Change, Effect, path};

/// One changed place, with secrets already redacted.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub path: String,
    pub from: Value,
    pub to: Value,
    pub update: Update,
}

impl From<Difference> for Change {
    fn from(Difference { path, from, to, update }: Difference) -> Self {
        let effect = if update == Update::Replace { Effect::Replace } else { Effect::InPlace };
        Self { path, from, to, effect }
    }
}

pub fn diff(shape: &Shape, from: &Value, to: &Value) -> Vec<Difference> {
    let mut differ = Differ::default();
    differ.compare(shape, from, to, "", Update::Replace);
    differ.found
}

/// Everything that `value` sets, leaf by leaf, as the plan of a new cluster lists it.
pub fn leaves(shape: &Shape, value: &Value) -> Vec<Difference> {
    let mut differ = Differ { listing: true, ..Differ::default() };
    differ.compare(shape, &Value::Null, value, "", Update::InPlace);
    differ.found
}

#[derive(Default)]
struct Differ {
    found: Vec<Difference>,
    /// Descend to the leaves even where a whole object is new, and ignore annotations and defaults.
    listing: bool,
}

impl Differ {
    fn compare(&mut self, shape: &Shape, from: &Value, to: &Value, at: &str, update: Update) {
        if from == to {
            return;
        }
        match shape {
            Shape::Json(inner) => self.compare(inner, from, to, at, update),
            Shape::Object(object) => {
                for field in &object.fields {
                    self.field(field, [from, to], &path::field(at, &field.name), update);
                }
            }
            Shape::Map { .. } => {
                let added = keys(to).filter(|key| from.get(key).is_none());
                for key in keys(from).chain(added) {
                    self.compare(
                        entry_shape(shape, key, [&from[key], &to[key]]),
                        &from[key],
                        &to[key],
                        &path::key(at, key),
                        update,
                    );
                }
            }
            Shape::List { item, order, .. } => {
                let (old, new) = (items(from), items(to));
                match order {
                    ListOrder::Unordered if same_set(item, old, new) => {}
                    ListOrder::Ordered if old == new => {}
                    _ if item.is_scalar() || (*order == ListOrder::Unordered && !self.listing) => {
                        self.note(shape, from, to, at, update)
                    }
                    _ => self.items(item, order, old, new, at, update),
                }
            }
            Shape::Number(_) if from.as_f64() == to.as_f64() => {}
            _ => self.note(shape, from, to, at, update),
        }
    }

    fn field(&mut self, field: &Field, objects: [&Value; 2], at: &str, inherited: Update) {
        let (shape, [from, to]) = (field_shape(field, objects), objects.map(|object| &object[&field.name]));
        if self.listing {
            return self.compare(shape, from, to, at, inherited);
        }
        let update = field.update.unwrap_or(inherited);
        let is_default = |value: &Value| value.is_null() || field.default.as_ref() == Some(value);
        let is_object = match shape {
            Shape::Json(inner) => matches!(**inner, Shape::Object(_)),
            shape => matches!(shape, Shape::Object(_)),
        };
        if is_object && field.update.is_some() && from.is_null() != to.is_null() {
            // Adding or removing an annotated object is one change. The annotations of its fields do not apply.
            self.note(shape, from, to, at, update);
        } else if !(is_default(from) && is_default(to)) {
            self.compare(shape, from, to, at, update);
        }
    }

    fn items(&mut self, shape: &Shape, order: &ListOrder, old: &[Value], new: &[Value], at: &str, update: Update) {
        let partners = order.pair(old, new);
        for index in (0..old.len()).filter(|index| !partners.contains(&Some(*index))) {
            self.note(shape, &old[index], &Value::Null, &path::item(at, index), update);
        }
        for (index, (item, partner)) in new.iter().zip(partners).enumerate() {
            let at = path::item(at, index);
            match partner {
                Some(partner) => self.compare(shape, &old[partner], item, &at, update),
                None if self.listing => self.compare(shape, &Value::Null, item, &at, update),
                None => self.note(shape, &Value::Null, item, &at, update),
            }
        }
    }

    fn note(&mut self, shape: &Shape, from: &Value, to: &Value, at: &str, update: Update) {
        let shown =
            |value| if holds_patch(shape) { redact(shape, value) } else { without_blanks(redact(shape, value)) };
        self.found.push(Difference { path: at.to_owned(), from: shown(from), to: shown(to), update });
    }
}

fn keys(map: &Value) -> impl Iterator<Item = &String> {
    map.as_object().into_iter().flat_map(|entries| entries.keys())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn same_set(shape: &Shape, old: &[Value], new: &[Value]) -> bool {
    let same = |a: &Value, b: &Value| match (a.as_str(), b.as_str()) {
        (Some(a), Some(b)) => a.eq_ignore_ascii_case(b),
        _ => diff(shape, a, b).is_empty(),
    };
    let mut unmatched: Vec<&Value> = old.iter().collect();
    let mut take =
        |item| unmatched.iter().position(|known| same(known, item)).map(|index| unmatched.swap_remove(index));
    old.len() == new.len() && new.iter().all(|item| take(item).is_some())
}

/// Whether the shape contains a merge patch, where `null` means "unset" and must not be dropped.
fn holds_patch(shape: &Shape) -> bool {
    match shape {
        Shape::List { item, .. } => holds_patch(item),
        Shape::Object(object) => object.fields.iter().any(|field| holds_patch(&field.shape)),
        shape => matches!(shape, Shape::Patch(_)),
    }
}

/// Drops the nulls and empty collections that serializing a typed spec adds to what the user wrote.
fn without_blanks(value: Value) -> Value {
    let is_blank = |value: &Value| value.is_null() || value.as_object().is_some_and(|entries| entries.is_empty());
    match value {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        Value::Object(entries) => {
            let tidied = entries.into_iter().map(|(key, value)| (key, without_blanks(value)));
            Value::Object(tidied.filter(|(_, value)| !is_blank(value)).collect())
        }
        scalar => scalar,
    }
}
