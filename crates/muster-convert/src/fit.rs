//! Converts a value from another tool to a kind's shape, and records everything that does not fit.

use muster_core::{
    model::{Issue, Unresolved, path},
    schema::{Field, Object, Shape, Tree, read},
};
use serde_json::{Map, Value};

use super::{dialect::means, value::Val};

/// What providers and tools fill in besides the computed fields that a shape knows.
const ALSO_COMPUTED: [&str; 4] = ["id", "terraform_labels", "goog_labels", "__meta"];

/// A document may set these fields to 0, but in a state 0 means unset.
const ZERO_IS_UNSET: [&str; 3] = ["iops", "bandwidth", "cooldown"];

#[derive(Default)]
pub struct Fit {
    /// Whether the value comes from a state, which writes `""`, `0` and `[]` for unset fields.
    pub is_state: bool,
    pub unresolved: Vec<Unresolved>,
    pub warnings: Vec<Issue>,
    /// The paths of values that the provider has filled in.
    pub computed: Vec<String>,
}

impl Fit {
    /// `None` if the value is unset or unknown. An invalid value is kept, so that the user can fix it.
    pub fn value(&mut self, shape: &Shape, value: &Val, at: &str) -> Option<Value> {
        let is_single = matches!(shape, Shape::Object(_) | Shape::Map { .. });
        match (shape, value) {
            (_, Val::Null) => None,
            (_, Val::Unknown(_) | Val::Instance(_)) => self.lack(value, at),
            (_, Val::List(blocks)) if is_single => {
                if blocks.all.len() > 1 {
                    self.warnings
                        .push(Issue::new(at, format!("is given {} times; only the first was taken", blocks.all.len())));
                }
                self.value(shape, blocks.all.first()?, at)
            }
            (Shape::Object(object), Val::Map(_)) => self.object(object, value, at),
            (Shape::Map { value: inner, .. }, Val::Map(entries)) => {
                let fitted =
                    |(key, value): (&String, _)| Some((key.clone(), self.value(inner, value, &path::key(at, key))?));
                Some(entries.all.iter().filter_map(fitted).collect::<Map<_, _>>())
                    .filter(|it| !it.is_empty())
                    .map(Into::into)
            }
            (Shape::List { item, .. }, Val::Map(_)) if !item.is_scalar() => {
                self.value(shape, &Val::list([value.clone()]), at)
            }
            (Shape::List { item, .. }, Val::List(items) | Val::Set(items)) if !item.is_scalar() => {
                let fitted = |(index, it)| self.value(item, it, &path::item(at, index)).unwrap_or(Map::new().into());
                let present = items.all.iter().filter(|it| **it != Val::Null);
                Some(present.enumerate().map(fitted).collect::<Vec<_>>()).filter(|it| !it.is_empty()).map(Into::into)
            }
            // One unknown item makes the whole list unresolved: dropping it would shift the other arguments.
            _ if !value.is_known() => self.lack(value, at),
            (Shape::List { .. }, Val::List(items) | Val::Set(items)) => {
                // Before Terraform 0.12, a list was written as `["${var.list}"]`.
                let flat = items.all.iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
                let flat = Val::list(flat.filter(|it| **it != Val::Null).cloned());
                (!flat.as_list().ok()?.is_empty()).then(|| typed(shape, &flat))
            }
            _ => Some(typed(shape, value)),
        }
    }

    fn object(&mut self, object: &Object, value: &Val, at: &str) -> Option<Value> {
        let (entries, mut fitted) = (value.as_map().ok()?, Map::new());
        for field in &object.fields {
            let at = path::field(at, &field.name);
            let is_state = self.is_state;
            let mut given =
                entries.iter().filter(|(key, it)| means(key, &field.name) && !is_unset(field, it, is_state));
            let value = given.next().and_then(|(_, value)| self.value(&field.shape, value, &at));
            fitted.extend(value.map(|value| (field.name.clone(), value)));
            let again = |(key, _)| Issue::new(&at, format!("is given again as `{key}`, which was left out"));
            self.warnings.extend(given.map(again));
        }
        for (key, value) in entries.iter().filter(|(key, _)| !object.fields.iter().any(|it| means(key, &it.name))) {
            if is_blank(value, self.is_state) || key == "__defaults" {
                continue;
            }
            let at = path::field(at, key);
            if object.computed.iter().map(String::as_str).chain(ALSO_COMPUTED).any(|name| means(key, name)) {
                self.computed.push(at);
            } else {
                self.warnings.push(Issue::new(at, "has no place in a document, and was left out"));
            }
        }
        (!fitted.is_empty() || !self.is_state).then(|| fitted.into())
    }

    fn lack(&mut self, value: &Val, at: &str) -> Option<Value> {
        let Val::Unknown(unknown) = Val::unknown_among([value])? else { return None };
        self.warnings.extend(unknown.problem.iter().map(|problem| Issue::new(at, problem)));
        let (expression, needs) = (unknown.expression.clone(), unknown.needs.iter().cloned().collect());
        self.unresolved.push(Unresolved { path: at.into(), expression, needs });
        None
    }
}

fn typed(shape: &Shape, value: &Val) -> Value {
    let given = value.to_json();
    let (typed, issues) = read(shape, &Tree::from(&given));
    if issues.errors.is_empty() { typed } else { given }
}

fn is_unset(field: &Field, value: &Val, is_state: bool) -> bool {
    match (&field.shape, value) {
        (_, Val::Null) => true,
        (_, Val::Text(text)) => text.trim().is_empty(),
        (Shape::Integer(range), Val::Number(0.0)) => {
            is_state && (!range.contains(&0) || ZERO_IS_UNSET.contains(&&*field.name))
        }
        (Shape::Number(_), Val::Number(0.0)) => is_state && !field.required,
        _ => false,
    }
}

fn is_blank(value: &Val, is_state: bool) -> bool {
    match value {
        Val::Null => true,
        Val::Text(text) => text.is_empty(),
        Val::Bool(false) | Val::Number(0.0) => is_state,
        Val::List(items) | Val::Set(items) => items.all.iter().all(|item| is_blank(item, is_state)),
        Val::Map(entries) => entries.all.values().all(|item| is_blank(item, is_state)),
        _ => false,
    }
}
