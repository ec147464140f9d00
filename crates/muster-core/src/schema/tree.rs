//! Input as it was written.
//!
//! `serde_json::Value` would not do: it turns `2.10` into `2.1` and keeps only one of two equal keys.

use std::{fmt, iter::zip};

use serde_json::Value;

use super::{parse_text, read::spells};

#[derive(Debug, Clone, PartialEq)]
pub enum Tree {
    Null,
    /// The shape decides a scalar's type. Without a shape, unquoted text may be a number or a boolean.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Tree {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Scalar { text: text.into(), quoted: true }
    }

    pub fn bare(text: impl ToString) -> Self {
        Self::Scalar { text: text.to_string(), quoted: false }
    }

    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self::Map(pairs.into_iter().map(|(key, text)| (key, Self::text(text))).collect())
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Tree> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|(key, _)| spells(key, name)).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Tree> {
        let Self::Map(entries) = self else { return None };
        entries.iter_mut().find(|(key, _)| spells(key, name)).map(|(_, value)| value)
    }

    /// The text under `name`, unless it is blank.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text().map(str::trim).filter(|text| !text.is_empty())
    }

    /// Sets `name` in a map. Anything else is left for the reader to refuse.
    pub fn set(&mut self, name: &str, value: Tree) {
        if let Some(place) = self.get_mut(name) {
            *place = value;
        } else if let Self::Map(entries) = self {
            entries.push((name.to_owned(), value));
        }
    }

    /// Takes `name` out of a map.
    pub fn remove(&mut self, name: &str) -> Option<Tree> {
        let Self::Map(entries) = self else { return None };
        entries.iter().position(|(key, _)| spells(key, name)).map(|index| entries.remove(index).1)
    }

    /// This map, with the fields of `base` that it does not name.
    pub fn over(&self, base: &Value) -> Self {
        let (Self::Map(given), Self::Map(mut entries)) = (self, Self::from(base)) else { return self.clone() };
        entries.retain(|(name, _)| !given.iter().any(|(key, _)| spells(key, name)));
        Self::Map([entries, given.clone()].concat())
    }

    /// Quotes each number whose spelling would change if it were parsed, such as the version `2.10`.
    pub fn keep_spelling(&mut self) {
        let is_respelled = self.literal().is_some_and(|literal| Some(literal.to_string().as_str()) != self.as_text());
        match self {
            Self::Scalar { quoted, .. } => *quoted |= is_respelled,
            Self::List(items) => items.iter_mut().for_each(Self::keep_spelling),
            Self::Map(entries) => entries.iter_mut().for_each(|(_, value)| value.keep_spelling()),
            Self::Null => {}
        }
    }

    /// Whether the two trees are equal, ignoring quotes.
    pub fn reads_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => a.len() == b.len() && zip(a, b).all(|(a, b)| a.reads_as(b)),
            (Self::Map(a), Self::Map(b)) => {
                a.len() == b.len() && zip(a, b).all(|(a, b)| a.0 == b.0 && a.1.reads_as(&b.1))
            }
            (Self::Scalar { text: a, .. }, Self::Scalar { text: b, .. }) => a == b,
            _ => self == other,
        }
    }

    /// YAML that parses back to this tree. Falls back to JSON in the rare case that YAML cannot, such as a repeated
    /// key.
    pub fn to_yaml(&self) -> String {
        let mut spelled = self.clone();
        spelled.keep_spelling();
        let json = spelled.to_string();
        let yaml = serde_json::from_str::<Value>(&json).ok().and_then(|value| serde_saphyr::to_string(&value).ok());
        yaml.filter(|yaml| parse_text(yaml).is_ok_and(|back| back.reads_as(self))).unwrap_or(json)
    }

    /// The number or boolean that unquoted text spells in JSON.
    pub(super) fn literal(&self) -> Option<Value> {
        let Self::Scalar { text, quoted: false } = self else { return None };
        serde_json::from_str(text).ok().filter(|value: &Value| value.is_number() || value.is_boolean())
    }

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Null | Self::Scalar { .. } => 0,
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(entries) => 1 + entries.iter().map(|(_, value)| value.depth()).max().unwrap_or(0),
        }
    }
}

impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::text(text),
            Value::Bool(_) | Value::Number(_) => Self::bare(value),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => {
                Self::Map(entries.iter().map(|(key, value)| (key.clone(), value.into())).collect())
            }
        }
    }
}

/// JSON that reads back as this tree does, with numbers spelled as they were and repeated keys repeated.
impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index: usize| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Scalar { text, .. } if self.literal().is_some() => f.write_str(text),
            Self::Scalar { text, .. } => write!(f, "{}", Value::from(text.as_str())),
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_str("]")
            }
            Self::Map(entries) => {
                f.write_str("{")?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), Value::from(key.as_str()))?;
                }
                f.write_str("}")
            }
        }
    }
}
