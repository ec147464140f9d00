//! The small, closed set of forms that a value can take.

use std::ops::RangeInclusive;

use regex::Regex;
use serde_json::Value;

#[derive(Debug, Clone)]
pub enum Shape {
    Boolean,
    Integer(RangeInclusive<i64>),
    Number(RangeInclusive<f64>),
    Text {
        max_length: usize,
        /// The pattern, and its description for error messages.
        pattern: Option<(Regex, String)>,
    },
    Secret,
    Choice(Vec<String>),
    List {
        item: Box<Shape>,
        order: ListOrder,
        length: RangeInclusive<usize>,
    },
    /// Keys are the user's own. In a property map, a key such as `…Password` makes its value a secret.
    Map {
        value: Box<Shape>,
        properties: bool,
    },
    Object(Object),
    /// One of several objects, told apart by their field `type`.
    Variants(Vec<(String, Object)>),
    /// The inner shape, or a string that holds it as JSON.
    Json(Box<Shape>),
    /// A JSON merge patch on the inner shape: no field of an object is required, and `null` is kept.
    Patch(Box<Shape>),
    Any,
}

#[derive(Debug, Clone, Default)]
pub struct Object {
    pub description: String,
    pub fields: Vec<Field>,
    /// Filled in by the provider, and dropped from input with a warning.
    pub computed: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub description: String,
    pub required: bool,
    /// `None` inherits from the field above.
    pub update: Option<Update>,
    pub basic: bool,
    /// Whether the field names instance types.
    pub is_machine: bool,
    pub unconfirmed: bool,
    /// The sibling field that holds this value's key, where a property is written as an object with a key and a value.
    pub named_by: Option<String>,
    pub default: Option<Value>,
    pub example: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    InPlace,
    Replace,
    Local,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ListOrder {
    Ordered,
    Unordered,
    /// Items are identified by these fields, whatever their position.
    Keyed(Vec<String>),
}

impl Shape {
    /// The field that names a variant.
    pub const TAG: &str = "type";

    /// The fields that `value` can have, if this is an object or a variant.
    pub fn object_for(&self, value: &Value) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            Self::Variants(variants) => variants.iter().find(|(name, _)| value[Self::TAG] == **name).map(|(_, o)| o),
            _ => None,
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.object_for(&Value::Null)?.fields.iter().find(|field| field.name == name)
    }

    /// A set of names, which may be written on one line with commas.
    pub fn is_word_set(&self) -> bool {
        matches!(self, Self::List { item, order: ListOrder::Unordered, .. } if item.is_scalar())
    }

    pub fn is_scalar(&self) -> bool {
        use Shape::*;
        matches!(self, Boolean | Integer(_) | Number(_) | Text { .. } | Secret | Choice(_))
    }
}

impl Field {
    /// The field that chooses among variants.
    pub fn tag(variants: &[(String, Object)]) -> Self {
        Self {
            name: Shape::TAG.into(),
            shape: Shape::Choice(variants.iter().map(|(name, _)| name.clone()).collect()),
            description: variants
                .iter()
                .map(|(name, object)| format!("`{name}`: {}", object.description))
                .collect::<Vec<_>>()
                .join(" "),
            required: true,
            update: None,
            basic: true,
            is_machine: false,
            unconfirmed: false,
            named_by: None,
            default: None,
            example: None,
        }
    }
}

impl ListOrder {
    /// For each item of `new`, the index of the same item in `old`. Items with equal keys pair up in order.
    pub(super) fn pair(&self, old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
        let Self::Keyed(keys) = self else {
            return (0..new.len()).map(|index| (index < old.len()).then_some(index)).collect();
        };
        let mut free: Vec<usize> = (0..old.len()).collect();
        let partner = |item: &Value| {
            let found = free.iter().position(|&index| keys.iter().all(|key| old[index][key] == item[key]))?;
            Some(free.remove(found))
        };
        new.iter().map(partner).collect()
    }
}
