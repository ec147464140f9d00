//! A field that holds JSON.

use std::{borrow::Cow, ops::Deref};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A `T` that users may also give as a string of JSON, which is how Terraform and Pulumi take it.
/// It is checked, stored and compared as a structure either way.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JsonField<T>(pub T);

impl<T> Deref for JsonField<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: JsonSchema> JsonSchema for JsonField<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("JsonField_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let as_text = json_schema!({"type": "string", "contentMediaType": "application/json"});
        json_schema!({"anyOf": [generator.subschema_for::<T>(), as_text], "x-json": true})
    }
}
