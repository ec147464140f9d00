//! The JSON Schemas with which an editor checks and completes files.
//!
//! They accept more than the API's schemas do. A file may be one part of a document, so no field is required and `null`
//! unsets a field. Any value may be a variable.

use muster_core::{
    model::{
        AccountSettings, Code, Document, OBJECT_KEY, ObjectType, PipelineDefinition, TeamFile, TemplateDefinition,
        UserFile, WebhookRequest,
    },
    schema::{schema_of, variables},
};
use muster_providers::{KINDS, Kind, kind_named};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use crate::app::{Error, Result};

/// The schema for a file of any sort.
const ANY: &str = "any";
const VARIABLE: &str = r"\$\{(var|env)\.";

pub fn names() -> Vec<String> {
    let objects = ObjectType::VARIANTS.iter().map(ToString::to_string);
    [ANY.into()].into_iter().chain(objects).chain(KINDS.iter().map(|kind| kind.about().name.into())).collect()
}

pub fn named(name: &str) -> Result<Value> {
    let mut builder = Builder::default();
    let object = ObjectType::VARIANTS.iter().find(|object| object.to_string() == name);
    let mut schema = match (object, kind_named(name)) {
        (Some(object), _) => builder.object(*object),
        (_, Some(kind)) => builder.cluster(Some(kind), true),
        _ if name == ANY => builder.any(),
        _ => return Err(Error::refused(Code::NotFound, format!("The schemas are {}.", names().join(", ")))),
    };
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = format!("Muster file: {name}").into();
    schema["$defs"] = builder.definitions.into();
    Ok(schema)
}

#[derive(Default)]
struct Builder {
    definitions: Map<String, Value>,
}

impl Builder {
    fn any(&mut self) -> Value {
        let mut cases: Vec<_> =
            ObjectType::VARIANTS.iter().map(|it| when(OBJECT_KEY, json!(it), self.object(*it))).collect();
        // An overlay that has neither `object` nor `kind` can be of any sort.
        let is_unknown = json!({"required": ["extends"], "not": {"required": ["kind"]}});
        cases.push(json!({"if": {"anyOf": [{"required": [OBJECT_KEY]}, is_unknown]}, "else": self.any_cluster(true)}));
        json!({"type": "object", "properties": {OBJECT_KEY: {"enum": ObjectType::VARIANTS}}, "allOf": cases})
    }

    fn any_cluster(&mut self, is_file: bool) -> Value {
        let of_kind = |kind: &&dyn Kind| when("kind", kind.about().name.into(), self.cluster(Some(*kind), is_file));
        let cases: Vec<_> = KINDS.iter().map(of_kind).collect();
        let mut schema = self.cluster(None, is_file);
        schema["allOf"] = cases.into();
        schema
    }

    fn cluster(&mut self, kind: Option<&dyn Kind>, is_file: bool) -> Value {
        let mut schema = match kind {
            Some(kind) => self.hoisted(kind.about().name, kind.document_schema()),
            None => self.hoisted("cluster", with_kind_names(schema_of::<Document>())),
        };
        schema["properties"][variables::KEY] = declarations();
        if is_file {
            add_keys_of_files(&mut schema);
        }
        schema
    }

    fn object(&mut self, object: ObjectType) -> Value {
        let schema = match object {
            ObjectType::User => schema_of::<UserFile>(),
            ObjectType::Team => schema_of::<TeamFile>(),
            ObjectType::Account => with_kind_names(schema_of::<AccountSettings>()),
            ObjectType::Template => schema_of::<TemplateDefinition>(),
            ObjectType::Webhook => schema_of::<WebhookRequest>(),
            ObjectType::Pipeline => schema_of::<PipelineDefinition>(),
        };
        let mut schema = self.hoisted(&object.to_string(), schema);
        schema["properties"][OBJECT_KEY] = json!({"const": object, "description": "What the file describes."});
        add_keys_of_files(&mut schema);
        match object {
            ObjectType::Template | ObjectType::Pipeline => schema["properties"]["document"] = self.any_cluster(false),
            _ => schema["properties"][variables::KEY] = declarations(),
        }
        if object == ObjectType::Account {
            let mut of_kind = |kind: &&dyn Kind| {
                let name = kind.about().name;
                let credentials = self.hoisted(&format!("{name}-credentials"), kind.credentials_schema());
                when("kind", name.into(), json!({"properties": {"credentials": credentials}}))
            };
            schema["allOf"] = KINDS.iter().map(&mut of_kind).collect();
        }
        schema
    }

    /// Moves the schema's definitions to the top, under names that start with `prefix`.
    fn hoisted(&mut self, prefix: &str, schema: Value) -> Value {
        let text = schema.to_string().replace("\"#/$defs/", &format!("\"#/$defs/{prefix}."));
        let mut schema: Map<String, Value> = serde_json::from_str(&text).expect("a schema is an object");
        schema.shift_remove("$schema");
        if let Some(Value::Object(own)) = schema.shift_remove("$defs") {
            self.definitions.extend(own.into_iter().map(|(name, it)| (format!("{prefix}.{name}"), loosened(it))));
        }
        loosened(schema.into())
    }
}

pub fn declarations() -> Value {
    json!({
        "description": "Values for `${var.NAME}`. A variable that is `null` must be given with `--var`.",
        "type": "object",
        "maxProperties": variables::MAX_VARIABLES,
        "propertyNames": {"pattern": format!("^{}$", variables::NAME_PATTERN)},
        "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
    })
}

/// The keys that only the command line reads.
fn add_keys_of_files(schema: &mut Value) {
    let description = "The path of a file, relative to this file. This file is a merge patch on that one.";
    schema["properties"]["extends"] = json!({"type": "string", "description": description});
    schema["properties"]["$schema"] = json!({"type": "string"});
}

fn with_kind_names(mut schema: Value) -> Value {
    schema["properties"]["kind"]["enum"] = KINDS.iter().map(|kind| kind.about().name).collect();
    schema
}

fn when(key: &str, value: Value, then: Value) -> Value {
    json!({"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then})
}

fn loosened(schema: Value) -> Value {
    let Value::Object(mut schema) = schema else { return schema };
    if let Some(whole) = schema.shift_remove("x-patch-of") {
        return loosened(whole);
    }
    schema.shift_remove("required");
    // Without required fields, a value can fit several variants.
    if let Some(variants) = schema.shift_remove("oneOf") {
        schema.insert("anyOf".into(), variants);
    }
    let is_word_set = schema.contains_key("x-unordered");
    schema.retain(|keyword, _| !keyword.starts_with("x-"));
    for (keyword, inner) in &mut schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(|it| *it = loosened(it.take())),
            ("anyOf", Value::Array(all)) => all.iter_mut().for_each(|it| *it = loosened(it.take())),
            ("items" | "additionalProperties", one) => *one = loosened(one.take()),
            _ => {}
        }
    }
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    let is_restricted = ["enum", "const"].iter().any(|keyword| schema.contains_key(*keyword));
    let sort = schema.get("type").and_then(|it| it.as_str().or(it[0].as_str())).map(String::from);
    let types = match sort.as_deref() {
        None => return schema.into(),
        Some("string") if !is_restricted => {
            if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
                *pattern = format!("{pattern}|{VARIABLE}");
            }
            json!(["string", "number", "boolean", "null"])
        }
        Some("array") if is_word_set => json!(["array", "string", "null"]),
        Some(sort @ ("object" | "array")) => json!([sort, "null"]),
        Some(_) => {
            let about =
                ["description", "default"].map(|keyword| Some((keyword.to_owned(), schema.shift_remove(keyword)?)));
            let others = json!({"type": ["string", "null"], "pattern": VARIABLE});
            return about.into_iter().flatten().chain([("anyOf".into(), json!([schema, others]))]).collect();
        }
    };
    schema.insert("type".into(), types);
    schema.into()
}
