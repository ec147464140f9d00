//! Forms made from a shape, and read back into a tree for the same reader that the API uses.
//!
//! A control is named by the path of its field. A scalar gets an input, a set of words gets one with commas, and
//! whatever has more structure gets a box of YAML.

mod layout;
mod rules;

pub use layout::{Form, Widget};
use serde_json::Value;

use super::visitor::Fields;
use crate::{
    model::{Issue, path},
    schema::{Field, Shape, Tree, parse_all},
};

/// What `fields` spells. Blank controls are left out, and so are objects that have nothing else.
pub fn read(shape: &Shape, fields: &Fields) -> Result<Tree, Vec<Issue>> {
    let mut errors = Vec::new();
    let tree = read_object(shape, "", fields, &mut errors).unwrap_or(Tree::Map(Vec::new()));
    if errors.is_empty() { Ok(tree) } else { Err(errors) }
}

/// The controls that show `value`. Only scalars and lists of them are filled in.
pub fn filled(shape: &Shape, value: &Value) -> Fields {
    let mut fields = Fields::default();
    members(shape).iter().for_each(|field| fields.set(&field.name, as_typed(&value[&field.name])));
    fields
}

/// The basic controls, filled in with their examples.
pub fn examples(shape: &Shape) -> Fields {
    fn fill(shape: &Shape, at: &str, fields: &mut Fields) {
        for field in members(shape).iter().filter(|field| field.basic) {
            let at = path::field(at, &field.name);
            fields.set(&at, example_of(field).unwrap_or_default());
            fill(&field.shape, &at, fields);
        }
    }
    let mut fields = Fields::default();
    fill(shape, "", &mut fields);
    fields
}

fn read_object(shape: &Shape, at: &str, fields: &Fields, errors: &mut Vec<Issue>) -> Option<Tree> {
    let mut entries = Vec::new();
    for field in members(shape) {
        let at = path::field(at, &field.name);
        let tree = match &field.shape {
            Shape::Object(_) | Shape::Variants(_) => read_object(&field.shape, &at, fields, errors),
            Shape::Secret => fields.get(&at).map(|_| Tree::text(fields.raw(&at))),
            shape if shape.is_scalar() || shape.is_word_set() => fields.get(&at).map(Tree::text),
            _ => match parse_all(fields.raw(&at)) {
                Ok(trees) if trees.len() <= 1 => trees.into_iter().next(),
                other => {
                    errors.push(Issue::new(
                        &at,
                        other.map_or_else(|issue| issue.message, |_| "holds several YAML documents".into()),
                    ));
                    None
                }
            },
        };
        entries.extend(tree.map(|tree| (field.name.clone(), tree)));
    }
    (!entries.is_empty()).then_some(Tree::Map(entries))
}

/// The fields of an object. Variants show those of all of them, after a choice of type.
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

/// The field's example, as it would be typed into its control.
fn example_of(field: &Field) -> Option<String> {
    let example = field.example.as_ref()?;
    let on_one_line = field.shape.is_scalar() || field.shape.is_word_set();
    if on_one_line { Some(as_typed(example)) } else { serde_saphyr::to_string(example).ok() }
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
