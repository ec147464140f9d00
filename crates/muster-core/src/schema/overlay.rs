//! Overlays the provider's values on the user's, so that only fields that both of them have can differ.

use serde_json::{Map, Value};

use super::{
    ListOrder, Shape, Update,
    diff::{items, same_set},
    read::same_word,
    secrets::{entry_shape, field_shape},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Only fields that can change on a running cluster. The others cannot drift, so a difference is just rewording.
    Changeable,
}

/// `declared`, with each value replaced by the one in `found` where they differ. Secrets stay as declared.
pub fn overlay(shape: &Shape, declared: &Value, found: &Value, scope: Scope) -> Value {
    scope.value(shape, declared, found, Update::Replace)
}

impl Scope {
    fn value(self, shape: &Shape, declared: &Value, found: &Value, update: Update) -> Value {
        let may_differ = update == Update::InPlace || (self == Self::All && update == Update::Replace);
        let whole = || if may_differ { found } else { declared }.clone();
        match (shape, declared) {
            (Shape::Secret, _) => declared.clone(),
            _ if is_blank(declared) || declared == found => declared.clone(),
            _ if found.is_null() => whole(),
            (Shape::Json(inner), _) => self.value(inner, declared, found, update),
            (Shape::Object(object), _) => {
                let fields = object.fields.iter().map(|field| {
                    let ours = &declared[&field.name];
                    let is_default = |theirs: &Value| theirs.is_null() && field.default.as_ref() == Some(ours);
                    let value = match found.get(&field.name).filter(|theirs| !is_default(theirs)) {
                        Some(theirs) => {
                            let shape = field_shape(field, [declared, found]);
                            self.value(shape, ours, theirs, field.update.unwrap_or(update))
                        }
                        None => ours.clone(),
                    };
                    (field.name.clone(), value)
                });
                without_nulls(fields)
            }
            (Shape::Map { .. }, Value::Object(entries)) => without_nulls(entries.iter().map(|(key, ours)| {
                (key.clone(), self.value(entry_shape(shape, key, [ours, &found[key]]), ours, &found[key], update))
            })),
            (Shape::List { item, order, .. }, Value::Array(ours)) => {
                self.list(item, order, ours, items(found), update).unwrap_or_else(whole)
            }
            _ if same_scalar(shape, declared, found) => declared.clone(),
            _ => whole(),
        }
    }

    /// `None` if the items of the two lists cannot be matched up.
    fn list(self, item: &Shape, order: &ListOrder, ours: &[Value], theirs: &[Value], update: Update) -> Option<Value> {
        let over = |ours: &Value, theirs: &Value| self.value(item, ours, theirs, update);
        match order {
            ListOrder::Keyed(_) => {
                let partners = order.pair(theirs, ours).into_iter().map(|index| index.map(|index| &theirs[index]));
                let laid = ours.iter().zip(partners).map(|(ours, theirs)| over(ours, theirs.unwrap_or(&Value::Null)));
                Some(laid.filter(|item| !item.is_null()).collect())
            }
            _ if ours.len() != theirs.len() => None,
            ListOrder::Ordered => Some(ours.iter().zip(theirs).map(|(ours, theirs)| over(ours, theirs)).collect()),
            ListOrder::Unordered if item.is_scalar() => same_set(item, ours, theirs).then(|| ours.into()),
            ListOrder::Unordered => {
                let mut free: Vec<&Value> = theirs.iter().collect();
                let mut take = |ours: &Value| {
                    let agrees = |theirs: &&Value| super::diff(item, ours, &over(ours, theirs)).is_empty();
                    free.iter().position(agrees).map(|index| free.swap_remove(index))
                };
                ours.iter().all(|ours| take(ours).is_some()).then(|| ours.into())
            }
        }
    }
}

/// `given`, with its unset fields filled in from `found`. For a partial document.
pub fn completed(shape: &Shape, given: &Value, found: &Value) -> Value {
    match (shape, given) {
        (_, Value::Null) => found.clone(),
        (Shape::Object(object), _) if found.is_object() => without_nulls(
            object.fields.iter().map(|it| (it.name.clone(), completed(&it.shape, &given[&it.name], &found[&it.name]))),
        ),
        _ => given.clone(),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

pub(super) fn without_nulls(entries: impl Iterator<Item = (String, Value)>) -> Value {
    Value::Object(entries.filter(|(_, value)| !value.is_null()).collect())
}

/// Providers may return numbers as text, and enum values in any letter case.
fn same_scalar(shape: &Shape, a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    match shape {
        Shape::Choice(_) | Shape::Boolean => same_word(&a, &b),
        Shape::Integer(_) | Shape::Number(_) => a.parse::<f64>().is_ok_and(|a| Ok(a) == b.parse()),
        _ => a == b,
    }
}
