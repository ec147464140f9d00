//! The OpenAPI 3.1 document, generated from the route table.
//!
//! It is built as plain JSON, because the typed models of the OpenAPI crates drop the schemas' `x-` annotations.

use axum::{
    http::{Method, StatusCode, header},
    response::IntoResponse,
};
use heck::ToPascalCase;
use muster_core::{
    model::Problem,
    schema::{Field, Shape, variables},
};
use muster_providers::KINDS;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    PREFIX,
    route::{Body, Route},
};
use crate::app::objects::schemas;

const SCHEMAS: &str = "/components/schemas/";
const INTRODUCTION: &str = "Creates, scales and ends data clusters. Bodies are JSON or YAML, with or without a content \
                            type. Clients should tolerate new fields and new enum values.";

pub fn routes() -> Vec<Route> {
    // The generated file, since building the document takes 20 MiB. A test keeps the file current.
    let serve = || async {
        ([(header::CONTENT_TYPE, "application/json")], include_str!("../../openapi/openapi.json")).into_response()
    };
    vec![
        Route::new(Method::GET, "/openapi.json", serve)
            .named("openapi_view", "Read this document")
            .gives::<Map<String, Value>>(StatusCode::OK)
            .without_token(),
    ]
}

/// The text of `openapi/openapi.json`.
pub fn document() -> String {
    format!("{:#}\n", Builder::new().build())
}

/// Optional fields are always present in a reply but not in a request, so each direction has its own schema generator.
struct Builder {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Builder {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = SCHEMAS.into());
        Self { requests: settings.clone().into_generator(), replies: settings.for_serialize().into_generator() }
    }

    fn build(mut self) -> Value {
        let mut paths = json!({});
        for route in super::routes() {
            paths[format!("{PREFIX}{}", route.path)][route.method.as_str().to_lowercase()] = self.operation(&route);
        }
        let mut schemas = self.replies.take_definitions(true);
        schemas.extend(self.requests.take_definitions(true));
        schemas.extend(documents_of_kinds());
        schemas.sort_keys();
        schemas.values_mut().for_each(spell_out_any);
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Muster",
                "version": env!("CARGO_PKG_VERSION"),
                "description": INTRODUCTION,
                "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
            },
            "security": [{"token": []}],
            "paths": paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
                "schemas": schemas,
            },
        })
    }

    fn operation(&mut self, route: &Route) -> Value {
        let tag = route.path.split(['/', '.']).nth(1);
        let mut operation = json!({"operationId": route.id, "tags": [tag], "summary": route.summary});
        if !route.details.is_empty() {
            operation["description"] = route.details.into();
        }
        if !route.needs_token {
            operation["security"] = json!([]);
        }
        operation["parameters"] = parameters(route).into();
        if let Some(body) = &route.body {
            let schema = match body {
                Body::Of(schema_of) => schema_of(&mut self.requests).to_value(),
                Body::Document => json!({"$ref": format!("#{SCHEMAS}AnyDocument")}),
                Body::Csv => json!({"type": "string"}),
                Body::File => json!({"type": "string", "format": "binary"}),
            };
            let content = match body {
                Body::Csv => json!({"text/csv": {"schema": schema}}),
                Body::File => json!({"application/octet-stream": {"schema": schema}}),
                _ => json!({"application/json": {"schema": schema}, "application/yaml": {"schema": schema}}),
            };
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        let is_of_cluster = route.path.starts_with("/clusters") && !route.path.contains("/steps");
        for (status, schema_of) in &route.replies {
            let reply = &mut operation["responses"][status.as_str()];
            reply["description"] = status.canonical_reason().into();
            if let Some(schema_of) = schema_of {
                reply["content"]["application/json"]["schema"] = schema_of(&mut self.replies).to_value();
            }
            if route.streams {
                reply["content"]["text/event-stream"]["schema"] = json!({"type": "string"});
            }
            if route.is_text {
                reply["content"]["text/plain"]["schema"] = json!({"type": "string"});
            }
            if route.has_csv {
                reply["content"]["text/csv"]["schema"] = json!({"type": "string"});
            }
            if *status == StatusCode::ACCEPTED {
                reply["headers"]["Location"] =
                    json!({"description": "The job's address", "schema": {"type": "string"}});
            }
            if route.has_revision && schema_of.is_some() {
                reply["headers"]["ETag"] =
                    json!({"description": "The revision, to send as If-Match", "schema": {"type": "string"}});
            }
            if route.id == "cluster_view" || (route.changes_something && is_of_cluster) {
                reply["headers"]["ETag"] =
                    json!({"description": "The cluster's revision", "schema": {"type": "string"}});
            }
        }
        let problem = json!({"application/problem+json": {"schema": self.replies.subschema_for::<Problem>()}});
        operation["responses"]["default"] = json!({"description": "Why the request was refused", "content": problem});
        operation
    }
}

/// Replaces the schema `true` with `{}`. Both mean any value, but client generators understand only `{}`.
fn spell_out_any(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(spell_out_any),
            ("anyOf" | "oneOf", Value::Array(all)) => all.iter_mut().for_each(spell_out_any),
            ("items", one) | ("additionalProperties", one @ Value::Object(_)) => spell_out_any(one),
            _ => {}
        }
    }
}

fn parameters(route: &Route) -> Vec<Value> {
    let text = |place: &str, name: &str, description: &str| json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": {"type": "string"}});
    let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let describe = |name| match name {
        "cluster" => "An id, or a name. A name finds the live cluster, else the last one that ended.",
        "account" | "team" | "user" => "An id or a name.",
        "template" => "An id or a name. A team's template has priority over one for all teams.",
        "step" => "Muster's id or the provider's, or a name. A name finds the newest step that has it.",
        "name" => "A name.",
        "version" => "A version's number.",
        "kind" => "A kind's name, such as `aws-emr`.",
        _ => "An id.",
    };
    let mut all: Vec<Value> = in_path.map(|name| text("path", name, describe(name))).collect();
    if let Some(Shape::Object(query)) = route.query {
        all.extend(query.fields.iter().map(query_parameter));
    }
    if route.names_a_cluster() {
        all.push(text("query", "team", "The team, if two of your teams use the same name."));
    }
    if (route.names_a_cluster() || route.has_revision) && route.changes_something {
        all.push(text("header", "If-Match", "The revision that you saw. 412 if the revision has changed."));
    }
    if route.method == Method::POST && route.needs_token {
        all.push(text("header", "Idempotency-Key", "For 24 hours, a repeat of this request gets the first answer."));
    }
    if route.streams {
        all.push(text("header", "Last-Event-ID", "The event after which a stream resumes."));
    }
    all
}

fn query_parameter(field: &Field) -> Value {
    let mut schema = match &field.shape {
        Shape::Boolean => json!({"type": "boolean"}),
        Shape::Integer(range) => json!({"type": "integer", "minimum": range.start(), "maximum": range.end()}),
        Shape::Choice(choices) => json!({"type": "string", "enum": choices}),
        _ => json!({"type": "string"}),
    };
    if let Some(default) = &field.default {
        schema["default"] = default.clone();
    }
    json!({"name": field.name, "in": "query", "required": field.required, "description": field.description, "schema": schema})
}

/// The schemas of each kind's document and its nested types, with the kind's name as a prefix.
fn documents_of_kinds() -> Map<String, Value> {
    let (mut schemas, mut any) = (Map::new(), Vec::new());
    for kind in KINDS {
        let prefix = kind.about().name.to_pascal_case();
        let text = kind.document_schema().to_string().replace("\"#/$defs/", &format!("\"#{SCHEMAS}{prefix}"));
        let mut document: Map<String, Value> = serde_json::from_str(&text).expect("a schema is an object");
        document["properties"][variables::KEY] = schemas::declarations();
        document.shift_remove("$schema");
        // Client generators would name the type after the title.
        document.shift_remove("title");
        if let Some(Value::Object(inner)) = document.shift_remove("$defs") {
            schemas.extend(inner.into_iter().map(|(name, schema)| (format!("{prefix}{name}"), schema)));
        }
        schemas.insert(format!("{prefix}Document"), document.into());
        any.push(json!({"$ref": format!("#{SCHEMAS}{prefix}Document")}));
    }
    schemas.insert("AnyDocument".into(), json!({"oneOf": any}));
    schemas
}
