//! Paths into a document, written like `spec.steps[0].name` and `spec.tags["app.tier"]`.

use serde_json::Value;

pub fn field(parent: &str, name: &str) -> String {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match (plain, parent) {
        (true, "") => name.to_owned(),
        (true, _) => format!("{parent}.{name}"),
        (false, _) => key(parent, name),
    }
}

pub fn key(parent: &str, key: &str) -> String {
    format!("{parent}[{}]", Value::from(key))
}

pub fn item(parent: &str, index: usize) -> String {
    format!("{parent}[{index}]")
}

/// Whether `path` is `ancestor` or lies below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Whether one of the two is, or lies below, the other.
pub fn overlaps(a: &str, b: &str) -> bool {
    is_within(a, b) || is_within(b, a)
}

/// Writes `value` at a path of fields and list items, making missing objects on the way.
/// `None` if the path names an item that is not there, or runs through a scalar.
pub fn set(root: &mut Value, path: &str, value: Value) -> Option<()> {
    let mut place = root;
    for step in path.split(['.', '[']) {
        place = match step.strip_suffix(']') {
            Some(index) => place.get_mut(index.parse::<usize>().ok()?)?,
            None => {
                if place.is_null() {
                    *place = Value::Object(Default::default());
                }
                place.as_object_mut()?.entry(step).or_insert(Value::Null)
            }
        };
    }
    *place = value;
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn keys_are_quoted_and_escaped() {
        assert_eq!(key("spec.tags", "app.\"tier\""), r#"spec.tags["app.\"tier\""]"#);
        assert_eq!(field("spec", "two words"), r#"spec["two words"]"#);
    }

    #[test]
    fn a_longer_name_is_not_a_child() {
        assert!(is_within("spec.steps[0].name", "spec.steps"));
        assert!(!is_within("spec.configurations_json", "spec.configurations"));
    }

    #[test]
    fn set_makes_objects_but_never_items() {
        let mut value = json!({"groups": [{"name": "a"}]});
        assert_eq!(set(&mut value, "groups[0].size.count", json!(3)), Some(()));
        assert_eq!(set(&mut value, "groups[1].size", json!(3)), None);
        assert_eq!(value, json!({"groups": [{"name": "a", "size": {"count": 3}}]}));
    }
}
