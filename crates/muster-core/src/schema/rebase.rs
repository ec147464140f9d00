//! Applies an edit to a newer version of the edited value. It uses no schema, so values stay as they were written.

use serde_json::Value;

/// `theirs` with what `mine` has changed since `original`. `mine` wins a conflict.
pub fn rebased(original: &Value, mine: &Value, theirs: &Value) -> Value {
    match (mine, theirs) {
        _ if mine == original => theirs.clone(),
        _ if theirs == original => mine.clone(),
        (Value::Object(own), Value::Object(other)) => {
            let keys = own.keys().chain(other.keys().filter(|key| !own.contains_key(*key)));
            let entries = keys.map(|key| (key.clone(), rebased(&original[key], &mine[key], &theirs[key])));
            Value::Object(entries.filter(|(_, value)| !value.is_null()).collect())
        }
        // Only lists of objects are merged. A list of scalars, such as a program's arguments, is replaced as a whole.
        (Value::Array(own), Value::Array(other))
            if is_short_list_of_objects(own) && is_short_list_of_objects(other) =>
        {
            rebased_items(original.as_array().map_or(&[], Vec::as_slice), own, other).into()
        }
        _ => mine.clone(),
    }
}

/// The length is limited because pairing items takes quadratic time.
fn is_short_list_of_objects(items: &[Value]) -> bool {
    items.len() <= 256 && items.iter().all(Value::is_object)
}

fn rebased_items(original: &[Value], mine: &[Value], theirs: &[Value]) -> Vec<Value> {
    let (of_mine, of_theirs) = (origins(original, mine), origins(original, theirs));
    let kept = mine.iter().zip(of_mine).filter_map(|(item, origin)| {
        let Some(origin) = origin else { return Some(item.clone()) };
        match of_theirs.iter().position(|it| *it == Some(origin)) {
            Some(index) => Some(rebased(&original[origin], item, &theirs[index])),
            None => (*item != original[origin]).then(|| item.clone()),
        }
    });
    let added = theirs.iter().zip(&of_theirs).filter(|(item, origin)| origin.is_none() && !mine.contains(item));
    kept.chain(added.map(|(item, _)| item.clone())).collect()
}

/// For each of `items`, the index of the item in `original` that it came from. The most similar pairs match first.
fn origins(original: &[Value], items: &[Value]) -> Vec<Option<usize>> {
    let all = (0..items.len()).flat_map(|item| (0..original.len()).map(move |origin| (item, origin)));
    let mut pairs: Vec<_> =
        all.filter_map(|(item, origin)| Some((distance(&items[item], &original[origin])?, item, origin))).collect();
    pairs.sort_by_key(|&(distance, item, origin)| (distance, item.abs_diff(origin)));
    let mut found = vec![None; items.len()];
    for (_, item, origin) in pairs {
        if found[item].is_none() && !found.contains(&Some(origin)) {
            found[item] = Some(origin);
        }
    }
    found
}

/// The number of fields in which two items differ. `None` if their names differ or, without names, most fields do.
fn distance(a: &Value, b: &Value) -> Option<usize> {
    let (own, other) = (a.as_object()?, b.as_object()?);
    let keys: Vec<_> = own.keys().chain(other.keys().filter(|key| !own.contains_key(*key))).collect();
    let differing: Vec<_> = keys.iter().filter(|key| a[key.as_str()] != b[key.as_str()]).collect();
    let is_name = |key: &&String| ["name", "node_group_name", "group"].contains(&key.as_str());
    let is_same = match keys.iter().any(is_name) {
        true => !differing.iter().copied().any(is_name),
        false => differing.len() * 2 <= keys.len(),
    };
    is_same.then_some(differing.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn edits_of_one_list_are_both_kept() {
        let group = |name: &str, count: u32, key: &str| json!({"name": name, "count": count, "key": key});
        let (a, b, c) = (group("a", 1, "k"), group("b", 3, "k"), group("c", 3, "k"));
        let cases = [
            (
                json!([group("a", 1, "new"), b]),
                json!([a, group("b", 6, "k")]),
                json!([group("a", 1, "new"), group("b", 6, "k")]),
            ),
            (json!([group("a", 2, "k"), b]), json!([a, b, c]), json!([group("a", 2, "k"), b, c])),
            (json!([a, b, c]), json!([b]), json!([b, c])),
            (json!([b]), json!([a, group("b", 6, "k")]), json!([group("b", 6, "k")])),
            // An edit to a removed item is never applied to the item that took its place.
            (json!([a, group("b", 4, "k")]), json!([a, c]), json!([a, group("b", 4, "k"), c])),
            (json!([a, b, c]), json!([a, b, c]), json!([a, b, c])),
        ];
        for (mine, theirs, expected) in cases {
            assert_eq!(rebased(&json!([a, b]), &mine, &theirs), expected, "{mine} on {theirs}");
        }
        assert_eq!(rebased(&json!(["-a"]), &json!(["-b"]), &json!(["-a", "1"])), json!(["-b"]));
    }
}
