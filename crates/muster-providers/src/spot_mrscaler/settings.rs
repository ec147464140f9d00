//! Helpers for a scaler's settings as plain JSON. Drift and adoption compare every setting, including those that Muster
//! only passes through, and apply the same code to Spot's reply and to the body that Muster would send.

use serde_json::Value;

use super::{
    replies::Group,
    spec::{Capacity, Role},
};
use crate::decode::decode;

/// Spot writes an empty list as `null`, or leaves it out.
pub fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Spot writes some numbers as text.
pub fn number(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|number| number.try_into().ok()).or_else(|| value.as_str()?.parse().ok())
}

pub fn is(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word))
}

pub fn group(scaler: &Value, role: Role) -> &Value {
    &scaler["compute"]["instanceGroups"][role.key()]
}

pub fn capacity(scaler: &Value, role: Role) -> Option<Capacity> {
    decode::<Group>(group(scaler, role)).ok()?.capacity()
}
