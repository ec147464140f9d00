//! Combines versions of a value.

use serde_json::Value;

use super::{ListOrder, Shape, diff, diff::items, overlay::without_nulls};

/// Applies a JSON merge patch (RFC 7386).
pub fn patched(base: &Value, patch: &Value) -> Value {
    let Value::Object(patch) = patch else { return patch.clone() };
    let mut entries = base.as_object().cloned().unwrap_or_default();
    entries.extend(patch.iter().map(|(key, value)| (key.clone(), patched(&base[key], value))));
    without_nulls(entries.into_iter())
}

/// A three-way merge of the changes that `winner` and `other` made to `base`. In a conflict, `winner` wins.
pub fn merge(shape: &Shape, base: &Value, winner: &Value, other: &Value) -> Value {
    match shape {
        _ if diff(shape, base, winner).is_empty() => other.clone(),
        _ if winner.is_null() || other.is_null() => winner.clone(),
        Shape::Json(inner) => merge(inner, base, winner, other),
        Shape::Object(object) => without_nulls(object.fields.iter().map(|field| {
            let name = &field.name;
            (name.clone(), merge(&field.shape, &base[name], &winner[name], &other[name]))
        })),
        Shape::Map { value, .. } => {
            let keys = [winner, other].into_iter().filter_map(Value::as_object).flat_map(|entries| entries.keys());
            without_nulls(keys.map(|key| (key.clone(), merge(value, &base[key], &winner[key], &other[key]))))
        }
        Shape::List { item, order, .. } => {
            merge_items(item, order, [base, winner, other].map(items)).map_or_else(|| winner.clone(), Value::Array)
        }
        _ => winner.clone(),
    }
}

/// `None` if the items of the three lists cannot be matched up.
fn merge_items(shape: &Shape, order: &ListOrder, [base, winner, other]: [&[Value]; 3]) -> Option<Vec<Value>> {
    let is_aligned = base.len() == winner.len() && base.len() == other.len();
    if *order == ListOrder::Unordered || (*order == ListOrder::Ordered && !is_aligned) {
        return None;
    }
    let partners = |among: &[Value], of: &[Value]| -> Vec<Value> {
        order.pair(among, of).into_iter().map(|index| index.map_or(Value::Null, |it| among[it].clone())).collect()
    };
    let of_winner = winner.iter().zip(partners(base, winner)).zip(partners(other, winner));
    let kept = of_winner.map(|((winner, base), other)| merge(shape, &base, winner, &other));
    let of_other = other.iter().zip(partners(base, other)).zip(partners(winner, other));
    let added =
        of_other.filter(|((_, base), winner)| base.is_null() && winner.is_null()).map(|((it, _), _)| it.clone());
    Some(kept.chain(added).filter(|item| !item.is_null()).collect())
}
