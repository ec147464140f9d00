//! Reads a provider's JSON into typed structs.
//!
//! `serde_json` cannot be used directly. Its errors quote values, which can be secrets, and do not say where the
//! value is. This reader names the field and quotes nothing. It also absorbs two habits of Spot and BytePlus:
//!
//! - a field that is `null` or an empty text counts as absent;
//! - a number may come as text, and an id as a number.

use std::fmt;

use muster_core::model::{Fault, FaultClass};
use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeOwned, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Value;

pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, Unreadable> {
    T::deserialize(Reader::new(value))
}

/// For `deserialize_with` on a field that Muster can do without: a value of the wrong type counts as absent.
pub fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    Ok(decode(&Value::deserialize(field)?).unwrap_or_default())
}

/// For `deserialize_with` on a list that others add to: an odd item is skipped, so that the rest stays usable.
pub fn readable_items<'de, D: Deserializer<'de>, T: DeserializeOwned>(list: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Value>::deserialize(list)?.iter().filter_map(|item| decode(item).ok()).collect())
}

/// Where a reply differs from its type. Holds only field names from Muster's own structs, and nothing of the reply.
#[derive(Debug, Default, PartialEq)]
pub struct Unreadable {
    path: Vec<&'static str>,
    is_missing: bool,
}

impl Unreadable {
    pub fn missing(field: &'static str) -> Self {
        Self { path: vec![field], is_missing: true }
    }

    pub fn within(mut self, parent: &'static str) -> Self {
        self.path.insert(0, parent);
        self
    }

    /// For the reply to a read, which can simply be asked again. `subject` starts the sentence.
    pub fn of_read(self, subject: &str) -> Fault {
        Fault::new(FaultClass::Transient, format!("{subject} cannot be read: {self}."))
    }

    /// For the reply to a mutating call, which the provider may have carried out.
    pub fn of_write(self, subject: &str) -> Fault {
        Fault { class: FaultClass::OutcomeUnknown, ..self.of_read(subject) }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path.join(".").as_str(), self.is_missing) {
            ("", _) => f.write_str("the JSON does not have the documented form"),
            (field, true) => write!(f, "the field `{field}` is missing"),
            (field, false) => write!(f, "the field `{field}` has an unexpected value"),
        }
    }
}

impl std::error::Error for Unreadable {}

impl de::Error for Unreadable {
    /// Drops serde's message, which may quote the value.
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::default()
    }

    fn missing_field(field: &'static str) -> Self {
        Self::missing(field)
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    value: &'a Value,
    /// The struct field that holds the value. Errors gain it on their way out.
    field: Option<&'static str>,
}

impl<'a> Reader<'a> {
    fn new(value: &'a Value) -> Self {
        Self { value, field: None }
    }

    fn located<T>(self, result: Result<T, Unreadable>) -> Result<T, Unreadable> {
        result.map_err(|error| self.field.into_iter().fold(error, Unreadable::within))
    }

    fn integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        match self.value.as_str().and_then(|text| text.parse().ok()) {
            Some(number) => self.located(visitor.visit_i64(number)),
            None => self.deserialize_any(visitor),
        }
    }
}

impl<'a> IntoDeserializer<'a, Unreadable> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Unreadable;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        self.located(match self.value {
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Reader::new))),
            other => other.deserialize_any(visitor).map_err(de::Error::custom),
        })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Unreadable> {
        let Value::Object(members) = self.value else { return self.located(Err(Unreadable::default())) };
        let present = fields.iter().filter_map(|&field| {
            let value = members.get(field).filter(|value| !value.is_null() && **value != "")?;
            Some((field, Reader { value, field: Some(field) }))
        });
        self.located(visitor.visit_map(MapDeserializer::new(present)))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        match self.value {
            Value::Number(number) => self.located(visitor.visit_string(number.to_string())),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_u32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        self.integer(visitor)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unreadable> {
        self.integer(visitor)
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 u8 u16 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Cluster {
        id: String,
        #[serde(default)]
        groups: Vec<Group>,
        #[serde(default, deserialize_with = "readable_items")]
        foreign: Vec<Group>,
        #[serde(default, deserialize_with = "or_default")]
        note: Option<String>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Group {
        size: u32,
    }

    #[test]
    fn an_error_names_the_field_and_quotes_nothing() {
        let cases = [
            (json!({}), "the field `id` is missing"),
            (json!({"id": null}), "the field `id` is missing"),
            (json!({"id": ""}), "the field `id` is missing"),
            (json!({"id": "a", "groups": [{}]}), "the field `groups.size` is missing"),
            (json!({"id": "a", "groups": [{"size": "hunter2"}]}), "the field `groups.size` has an unexpected value"),
            (json!({"id": "a", "groups": [{"size": -1}]}), "the field `groups.size` has an unexpected value"),
            (json!({"id": "a", "groups": {"hunter2": 1}}), "the field `groups` has an unexpected value"),
            (json!("hunter2"), "the JSON does not have the documented form"),
        ];
        for (reply, message) in cases {
            assert_eq!(decode::<Cluster>(&reply).unwrap_err().to_string(), message, "{reply}");
        }
    }

    #[test]
    fn odd_spellings_and_odd_foreign_items_are_absorbed() {
        let reply = json!({"id": 7, "groups": null, "foreign": [{"size": "2"}, {}, 3], "note": [], "new": true});
        let expected = Cluster { id: "7".into(), groups: Vec::new(), foreign: vec![Group { size: 2 }], note: None };
        assert_eq!(decode(&reply), Ok(expected));
    }
}
