//! Generates forms from a shape, and reads them back into a tree for the same parser that the API uses.
//!
//! A control's name is the path of its field. A document's form is laid out from a tree and read as changes to that
//! tree, so untouched values stay exactly as they were. A settings form is flat, and starts from an empty tree.

mod control;
mod layout;
mod reading;
mod rules;
mod spelling;
#[cfg(test)]
mod tests;

pub use control::Widget;
pub use layout::Form;
use muster_core::{
    model::path,
    schema::{Field, Shape, Tree},
};
pub use reading::{Edited, edit, read, resize};
use serde_json::Value;
pub use spelling::with_plain_line_ends;

use self::spelling::Spelling;
use super::visitor::Fields;

/// How a form shows a list of objects.
#[derive(Clone, Copy, PartialEq)]
enum Lists {
    AsYaml,
    /// Each item has controls of its own, and buttons add and remove them.
    Itemised,
}

/// How a value appears in a form. Layout and reading both use this, so they always agree.
enum Piece<'a> {
    Object(Vec<Field>),
    List { item: &'a Shape, most: usize },
    Control(Spelling),
}

impl<'a> Piece<'a> {
    fn of(shape: &'a Shape, value: &Tree, lists: Lists) -> Self {
        let is_itemised = lists == Lists::Itemised;
        match (shape, value) {
            (Shape::Json(inner), Tree::Null | Tree::List(_) | Tree::Map(_)) if is_itemised => {
                Self::of(inner, value, lists)
            }
            (Shape::Object(_) | Shape::Variants(_), Tree::Null | Tree::Map(_)) => Self::Object(members(shape)),
            (Shape::List { item, length, .. }, Tree::Null | Tree::List(_)) if is_itemised && !item.is_scalar() => {
                Self::List { item, most: *length.end() }
            }
            _ => Self::Control(Spelling::of(shape, value)),
        }
    }
}

/// The controls of a flat form that show `value`. Only scalars and lists of them are filled in.
pub fn filled(shape: &Shape, value: &Value) -> Fields {
    let mut fields = Fields::default();
    for field in members(shape).iter() {
        let value = &value[&field.name];
        match &field.shape {
            inner @ Shape::Object(_) => {
                let inner = filled(inner, value);
                inner
                    .with_prefix("")
                    .into_iter()
                    .for_each(|name| fields.set(&format!("{}.{name}", field.name), inner.raw(name)));
            }
            _ => fields.set(&field.name, as_typed(value)),
        }
    }
    fields
}

/// The example values of the basic fields, without the paths in `except`.
pub fn examples(shape: &Shape, except: &[String]) -> Tree {
    fn below(shape: &Shape, at: &str, except: &[String]) -> Tree {
        let entry = |field: &Field| {
            let at = path::field(at, &field.name);
            let value = field.example.as_ref().map_or_else(|| below(&field.shape, &at, except), Tree::from);
            (field.basic && value != Tree::Null && !except.contains(&at)).then(|| (field.name.clone(), value))
        };
        let entries: Vec<_> = members(shape).iter().filter_map(entry).collect();
        if entries.is_empty() { Tree::Null } else { Tree::Map(entries) }
    }
    below(shape, "", except)
}

/// The fields of an object. For variants: the `type` tag, followed by the fields of every variant.
fn members(shape: &Shape) -> Vec<Field> {
    match shape {
        Shape::Object(object) => object.fields.clone(),
        Shape::Variants(variants) => {
            let mut all = vec![Field::tag(variants)];
            for field in variants.iter().flat_map(|(_, variant)| &variant.fields) {
                if all.iter().all(|known| known.name != field.name) {
                    all.push(Field { required: false, ..field.clone() });
                }
            }
            all
        }
        _ => Vec::new(),
    }
}

fn items_of(list: &Tree) -> &[Tree] {
    if let Tree::List(items) = list { items } else { &[] }
}

fn as_typed(value: &Value) -> String {
    match value {
        Value::Null | Value::Object(_) => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_typed).collect::<Vec<_>>().join(", "),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Bool(boolean) => boolean.to_string(),
    }
}
