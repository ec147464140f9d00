//! How one value is typed into one control.

use std::collections::HashSet;

use muster_core::{
    model::REDACTED,
    schema::{Shape, Tree, parse_all},
};

use super::items_of;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spelling {
    Line,
    /// Text that has line ends.
    Paragraph,
    /// Never shown. A placeholder indicates that a value is stored.
    Secret,
    /// With commas between.
    Words,
    /// An item on each line.
    Lines,
    /// `key=value` on each line.
    Pairs,
    Yaml,
}

impl Spelling {
    /// The simplest format in which `value` survives a round trip.
    pub fn of(shape: &Shape, value: &Tree) -> Self {
        let plain: &[Self] = match (shape, value.as_text()) {
            (Shape::Secret, _) => return Self::Secret,
            (shape, Some(text)) if shape.is_scalar() && text.contains(['\r', '\n']) => return Self::Paragraph,
            (shape, Some(_)) if shape.is_scalar() => return Self::Line,
            (shape, _) if shape.is_scalar() => &[Self::Line],
            (shape, _) if shape.is_word_set() => &[Self::Words, Self::Lines],
            (Shape::List { item, .. }, _) if item.is_scalar() => &[Self::Lines],
            (Shape::Map { value, .. }, _) if value.is_scalar() => &[Self::Pairs],
            _ => &[],
        };
        let is_empty = [Tree::Null, Tree::List(Vec::new()), Tree::Map(Vec::new())].contains(value);
        let gives_back =
            |it: &&Self| is_empty || it.read(shape, &it.write(value)).is_ok_and(|back| back.reads_as(value));
        plain.iter().find(gives_back).copied().unwrap_or(Self::Yaml)
    }

    pub fn write(self, value: &Tree) -> String {
        let text = |value: &Tree| value.as_text().unwrap_or_default().to_owned();
        let joined = |between| items_of(value).iter().map(text).collect::<Vec<_>>().join(between);
        match (self, value) {
            (_, Tree::Null) => String::new(),
            (Self::Secret, _) => REDACTED.into(),
            (Self::Words, _) => joined(", "),
            (Self::Lines, _) => joined("\n"),
            (Self::Pairs, Tree::Map(entries)) => {
                entries.iter().map(|(key, value)| format!("{key}={}", text(value))).collect::<Vec<_>>().join("\n")
            }
            (Self::Yaml, Tree::List(_) | Tree::Map(_)) => value.to_yaml(),
            _ => text(value),
        }
    }

    /// A blank control is `Null`.
    pub fn read(self, shape: &Shape, typed: &str) -> Result<Tree, String> {
        let typed = &with_plain_line_ends(typed);
        let scalar = |shape: &Shape, text: &str| match shape {
            Shape::Boolean | Shape::Integer(_) | Shape::Number(_) => Tree::bare(text),
            _ => Tree::text(text),
        };
        Ok(match self {
            _ if typed.trim().is_empty() => Tree::Null,
            Self::Line => scalar(shape, typed.trim()),
            Self::Paragraph | Self::Secret => Tree::text(typed),
            Self::Words => Tree::List(typed.split([',', ' ']).filter(|it| !it.is_empty()).map(Tree::text).collect()),
            Self::Lines => Tree::List(filled_lines(typed).map(Tree::text).collect()),
            Self::Pairs => pairs(typed)?,
            Self::Yaml => match &mut *parse_all(typed).map_err(|issue| issue.message)? {
                [] => Tree::Null,
                [only] => std::mem::replace(only, Tree::Null),
                _ => return Err("holds several YAML documents".into()),
            },
        })
    }
}

/// Browsers submit every line end in a text area as CRLF.
pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Also takes `key: value`, as it stands in a document.
fn pairs(text: &str) -> Result<Tree, String> {
    let (mut entries, mut keys) = (Vec::new(), HashSet::new());
    for line in filled_lines(text) {
        let split = ["=", ": "].into_iter().filter_map(|sign| line.split_once(sign)).min_by_key(|(key, _)| key.len());
        let (key, value) = split.ok_or_else(|| format!("expected `key=value` on each line, found `{line}`"))?;
        if !keys.insert(key.trim()) {
            return Err(format!("`{}` is given twice", key.trim()));
        }
        entries.push((key.trim().to_owned(), value.trim().to_owned()));
    }
    Ok(Tree::from_pairs(entries))
}
