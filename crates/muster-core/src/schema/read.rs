//! Reads a tree against a shape: forgiving about spelling, strict about meaning, and reporting every fault at once.

use std::{collections::HashSet, fmt::Display, ops::RangeInclusive};

use heck::{ToLowerCamelCase, ToSnakeCase};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Field, Object, Shape, Tree, parse_text, shape_of, variables};
use crate::model::{Issue, Issues, nearest, path};

/// More errors than this suggest the wrong input altogether, so the rest are not listed.
const MAX_FAULTS: usize = 100;

/// Converts `tree` to a value of `shape`. Each invalid part is replaced by a placeholder of the right shape, so that
/// the rest can still be validated.
pub fn read(shape: &Shape, tree: &Tree) -> (Value, Issues) {
    let mut reader = Reader::default();
    (reader.value(shape, tree, ""), reader.issues)
}

/// Like `read`, but a value that mentions a variable stays text, whatever the field takes.
pub fn read_with_variables(shape: &Shape, tree: &Tree) -> (Value, Issues) {
    let mut reader = Reader { keeps_variables: true, ..Reader::default() };
    (reader.value(shape, tree, ""), reader.issues)
}

pub fn read_as<T: JsonSchema + DeserializeOwned + 'static>(tree: &Tree) -> Result<T, Vec<Issue>> {
    let (value, issues) = read(shape_of::<T>(), tree);
    if !issues.errors.is_empty() {
        return Err(issues.errors);
    }
    serde_json::from_value(value).map_err(|error| vec![Issue::new("", error.to_string())])
}

#[derive(Default)]
struct Reader {
    issues: Issues,
    keeps_variables: bool,
}

impl Reader {
    fn value(&mut self, shape: &Shape, tree: &Tree, at: &str) -> Value {
        let result = match (shape, tree) {
            (Shape::Patch(inner), Tree::Map(_)) => Ok(self.patch(inner, tree, at)),
            (Shape::Object(object), Tree::Map(entries)) => Ok(self.object(object, entries, at)),
            (Shape::Variants(variants), Tree::Map(entries)) => Ok(self.variant(variants, tree, entries, at)),
            (Shape::Map { value, .. }, Tree::Map(entries)) => Ok(self.map(value, entries, at)),
            (Shape::List { item, length, .. }, Tree::List(items)) if shape.is_word_set() => {
                let trimmed = |word: &Tree| word.as_text().map_or_else(|| word.clone(), |text| Tree::text(text.trim()));
                self.list(item, length, &items.iter().map(trimmed).collect::<Vec<_>>(), at)
            }
            (Shape::List { item, length, .. }, Tree::List(items)) => self.list(item, length, items, at),
            (Shape::List { item, length, .. }, Tree::Scalar { text, .. }) if shape.is_word_set() => {
                let words: Vec<Tree> = text.split([',', ' ']).filter(|word| !word.is_empty()).map(Tree::text).collect();
                self.list(item, length, &words, at)
            }
            (Shape::Json(inner), Tree::Scalar { text, .. }) => embedded(text).map(|tree| self.value(inner, &tree, at)),
            (Shape::Json(inner), _) => Ok(self.value(inner, tree, at)),
            (_, Tree::Scalar { text, .. }) if text.contains('\0') => Err("must not hold a NUL character".into()),
            (Shape::Any, Tree::Map(entries)) => Ok(self.map(shape, entries, at)),
            (Shape::Any, Tree::List(items)) => self.list(shape, &(0..=usize::MAX), items, at),
            (Shape::Any, _) => Ok(tree.literal().unwrap_or_else(|| tree.as_text().into())),
            (_, Tree::Scalar { text, .. }) if shape.is_scalar() => match text.contains(variables::OPENING) {
                true if self.keeps_variables => Ok(text.as_str().into()),
                _ => scalar(shape, text),
            },
            _ => Err(format!("expected {}, found {}", expectation(shape), sort_of(tree))),
        };
        result.unwrap_or_else(|message| {
            self.fault(at, message);
            stand_in(shape)
        })
    }

    fn patch(&mut self, shape: &Shape, tree: &Tree, at: &str) -> Value {
        match (shape, tree) {
            (_, Tree::Null) => Value::Null,
            (Shape::Object(object), Tree::Map(entries)) => {
                let given = object.fields.iter().zip(self.given(object, entries, at));
                let mut read = |field: &Field, tree| match is_unset(field, tree) {
                    true => Value::Null,
                    false => self.patch(&field.shape, tree, &path::field(at, &field.name)),
                };
                Value::Object(
                    given.filter_map(|(field, tree)| Some((field.name.clone(), read(field, tree?)))).collect(),
                )
            }
            (Shape::Map { .. }, Tree::Map(entries)) => {
                let mut values = self.value(shape, tree, at);
                entries.iter().filter(|(_, tree)| *tree == Tree::Null).for_each(|(key, _)| values[key] = Value::Null);
                values
            }
            _ => self.value(shape, tree, at),
        }
    }

    /// Matches the entries to the fields of `object`, and reports unknown and duplicate keys.
    fn given<'a>(&mut self, object: &Object, entries: &'a [(String, Tree)], at: &str) -> Vec<Option<&'a Tree>> {
        let mut given: Vec<Option<&Tree>> = vec![None; object.fields.len()];
        for (key, tree) in entries {
            match object.fields.iter().position(|field| spells(key, &field.name)) {
                Some(index) if given[index].replace(tree).is_some() => {
                    self.fault(&path::field(at, &object.fields[index].name), "is given twice");
                }
                Some(_) => {}
                None => self.stranger(object, key, at),
            }
        }
        given
    }

    fn object(&mut self, object: &Object, entries: &[(String, Tree)], at: &str) -> Value {
        let mut values = Map::new();
        for (field, tree) in object.fields.iter().zip(self.given(object, entries, at)) {
            let at = path::field(at, &field.name);
            match tree.filter(|tree| !is_unset(field, tree)) {
                Some(tree) => {
                    let value = self.value(&field.shape, tree, &at);
                    // Leave out an invalid optional value with a pattern, such as a duration: `""` would not parse.
                    if field.required || value != "" || !matches!(field.shape, Shape::Text { pattern: Some(_), .. }) {
                        values.insert(field.name.clone(), value);
                    }
                }
                None if field.required => {
                    self.fault(&at, "is required");
                    values.insert(field.name.clone(), stand_in(&field.shape));
                }
                None => {}
            }
        }
        values.into()
    }

    fn stranger(&mut self, object: &Object, key: &str, parent: &str) {
        if self.issues.errors.len() >= MAX_FAULTS {
            return;
        }
        let at = path::field(parent, key);
        let holds_it = |field: &&Field| matches!(&field.shape, Shape::Object(inner) if inner.fields.iter().any(|it| spells(key, &it.name)));
        let home =
            object.fields.iter().find(holds_it).map(|field| format!("; did you mean it under `{}`?", field.name));
        if object.computed.iter().any(|name| spells(key, name)) {
            self.issues.warn(at, "is filled in by the provider, so the value given here was dropped");
        } else {
            let names = || object.fields.iter().map(|field| field.name.as_str());
            let advice = match nearest(key, names()) {
                Some(name) => format!("; did you mean `{name}`?"),
                None if (1..=12).contains(&object.fields.len()) => format!("; the fields here are {}", listed(names())),
                None => String::new(),
            };
            self.fault(&at, format!("unknown field{}", home.unwrap_or(advice)));
        }
    }

    fn variant(&mut self, variants: &[(String, Object)], tree: &Tree, entries: &[(String, Tree)], at: &str) -> Value {
        let tag = tree.text_of(Shape::TAG).unwrap_or_default();
        match variants.iter().find(|(name, _)| same_word(name, tag)) {
            Some((_, object)) => self.object(object, entries, at),
            None => {
                let names = listed(variants.iter().map(|(name, _)| name.as_str()));
                self.fault(&path::field(at, Shape::TAG), format!("must be one of {names}"));
                stand_in_object(&variants[0].1)
            }
        }
    }

    fn map(&mut self, shape: &Shape, entries: &[(String, Tree)], at: &str) -> Value {
        let (mut values, mut seen) = (Map::new(), HashSet::new());
        for (key, tree) in entries {
            let at = path::key(at, key);
            if key.is_empty() || key.contains('\0') {
                self.fault(&at, "a key must not be empty or hold a NUL character");
            } else if !seen.insert(key) {
                self.fault(&at, "is given twice");
            } else if *tree != Tree::Null {
                values.insert(key.clone(), self.value(shape, tree, &at));
            }
        }
        values.into()
    }

    fn list(
        &mut self,
        shape: &Shape,
        length: &RangeInclusive<usize>,
        items: &[Tree],
        at: &str,
    ) -> Result<Value, String> {
        if items.len() > *length.end() {
            return Err(format!("has {} items; the limit is {}", items.len(), length.end()));
        }
        if items.len() < *length.start() {
            return Err(format!("has {} items; it needs at least {}", items.len(), length.start()));
        }
        Ok(items.iter().enumerate().map(|(index, item)| self.value(shape, item, &path::item(at, index))).collect())
    }

    fn fault(&mut self, at: &str, message: impl Into<String>) {
        if self.issues.errors.len() < MAX_FAULTS {
            self.issues.error(at, message);
        }
    }
}

fn scalar(shape: &Shape, text: &str) -> Result<Value, String> {
    let word = text.trim();
    let mismatch = || format!("expected {}, found {}", expectation(shape), quoted(text));
    let number = || word.parse::<f64>().ok().filter(|number| number.is_finite());
    match shape {
        Shape::Boolean => match word.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true.into()),
            "false" | "no" | "off" => Ok(false.into()),
            _ => Err(mismatch()),
        },
        Shape::Integer(range) => {
            within(number().filter(|number| number.fract() == 0.0).ok_or_else(mismatch)? as i64, range)
        }
        Shape::Number(range) => within(number().ok_or_else(mismatch)?, range),
        Shape::Choice(choices) => choices
            .iter()
            .find(|choice| same_word(choice, word))
            .map(|choice| choice.as_str().into())
            .ok_or_else(mismatch),
        Shape::Text { max_length, .. } if text.chars().count() > *max_length => {
            Err(format!("is longer than the limit of {max_length} characters"))
        }
        Shape::Text { pattern: Some((pattern, _)), .. } => {
            pattern.is_match(word).then(|| word.into()).ok_or_else(mismatch)
        }
        _ => Ok(text.into()),
    }
}

fn within<N: PartialOrd + Display + Into<Value>>(number: N, range: &RangeInclusive<N>) -> Result<Value, String> {
    if number < *range.start() {
        Err(format!("must be at least {}", range.start()))
    } else if number > *range.end() {
        Err(format!("must be at most {}", range.end()))
    } else {
        Ok(number.into())
    }
}

/// The structure inside a string of JSON.
fn embedded(text: &str) -> Result<Tree, String> {
    match parse_text(text) {
        Ok(Tree::Scalar { .. }) => Err("expected JSON itself; the server opens no file or URL".into()),
        Ok(tree) => Ok(tree),
        Err(issue) => Err(issue.message),
    }
}

fn is_unset(field: &Field, tree: &Tree) -> bool {
    let takes_text = field.shape.is_scalar() || matches!(field.shape, Shape::Json(_));
    *tree == Tree::Null || (takes_text && tree.as_text().is_some_and(|text| text.trim().is_empty()))
}

/// Whether `key` is the field `name`, in snake_case, camelCase or PascalCase.
pub fn spells(key: &str, name: &str) -> bool {
    let letters = |text: &str| text.bytes().filter(|byte| *byte != b'_').count();
    let recased = || key.to_snake_case() == name.to_snake_case() || key == name.to_lower_camel_case();
    key == name || (letters(key) == letters(name) && recased())
}

/// Providers spell one word as `capacity-optimized` and as `CAPACITY_OPTIMIZED`, so users do too.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    a.replace('-', "_").eq_ignore_ascii_case(&b.replace('-', "_"))
}

fn expectation(shape: &Shape) -> String {
    match shape {
        Shape::Boolean => "true or false".into(),
        Shape::Integer(_) => "a whole number".into(),
        Shape::Number(_) => "a number".into(),
        Shape::Text { pattern: Some((_, expected)), .. } => expected.clone(),
        Shape::Text { .. } | Shape::Secret => "text".into(),
        Shape::Choice(choices) => format!("one of {}", listed(choices.iter().map(String::as_str))),
        Shape::List { .. } => "a list".into(),
        Shape::Map { .. } => "a map of keys to values".into(),
        Shape::Object(_) | Shape::Variants(_) | Shape::Json(_) | Shape::Patch(_) | Shape::Any => {
            "an object with fields".into()
        }
    }
}

fn sort_of(tree: &Tree) -> &'static str {
    match tree {
        Tree::Null => "nothing",
        Tree::Scalar { .. } => "a single value",
        Tree::List(_) => "a list",
        Tree::Map(_) => "an object",
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown: String = text.chars().take(LONGEST).collect();
    format!("{}{}", Value::from(shown.as_str()), if shown.len() < text.len() { "…" } else { "" })
}

fn stand_in(shape: &Shape) -> Value {
    match shape {
        Shape::Boolean => false.into(),
        Shape::Integer(range) => 1.clamp(*range.start(), *range.end()).into(),
        Shape::Number(range) => 1.0_f64.clamp(*range.start(), *range.end()).into(),
        Shape::Text { .. } | Shape::Secret => "".into(),
        Shape::Choice(choices) => choices[0].as_str().into(),
        Shape::List { .. } => Value::Array(Vec::new()),
        Shape::Map { .. } | Shape::Patch(_) => Map::new().into(),
        Shape::Object(object) => stand_in_object(object),
        Shape::Variants(variants) => stand_in_object(&variants[0].1),
        Shape::Json(inner) => stand_in(inner),
        Shape::Any => Value::Null,
    }
}

fn stand_in_object(object: &Object) -> Value {
    let required = object.fields.iter().filter(|field| field.required);
    Value::Object(required.map(|field| (field.name.clone(), stand_in(&field.shape))).collect())
}
