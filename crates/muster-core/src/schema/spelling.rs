//! Keeps the old spelling of a value when a new document has an equivalent one.

use serde_json::Value;

use super::{Shape, diff::items};

/// Takes a field's name, its new text and its old text.
pub type MeansTheSame<'a> = &'a dyn Fn(&str, &str, &str) -> bool;

/// Replaces text in `new` with equivalent text from `old`. Maps are skipped: their keys are the user's, not fields.
pub fn keep_spelling(shape: &Shape, new: &mut Value, old: &Value, means_the_same: MeansTheSame) {
    respell("", shape, new, old, means_the_same);
}

fn respell(field: &str, shape: &Shape, new: &mut Value, old: &Value, means_the_same: MeansTheSame) {
    match (shape, new) {
        (Shape::Json(inner), new) => respell(field, inner, new, old, means_the_same),
        (Shape::Object(object), Value::Object(entries)) => {
            for field in &object.fields {
                if let Some(new) = entries.get_mut(&field.name) {
                    respell(&field.name, &field.shape, new, &old[&field.name], means_the_same);
                }
            }
        }
        (Shape::List { item, order, .. }, Value::Array(list)) => {
            let partners = order.pair(items(old), list);
            for (new, partner) in list.iter_mut().zip(partners) {
                respell(field, item, new, partner.map_or(&Value::Null, |index| &old[index]), means_the_same);
            }
        }
        (_, Value::String(text)) => {
            if let Some(old) = old.as_str().filter(|old| means_the_same(field, text, old)) {
                *text = old.into();
            }
        }
        _ => {}
    }
}
