//! Everything as files: variables, overlays, secrets, objects, previews and rollouts.

mod example;
mod objects;
mod previews;
mod rollouts;
mod secrets;
mod variables;

use serde_json::{Value, json};

use crate::harness::*;

/// `etl` with these properties of Hive.
fn with_hive(properties: Value) -> Value {
    with_spec(&emr(), json!({"configurations_json": [{"Classification": "hive-site", "Properties": properties}]}))
}

/// A template of the team `default` that launches `document`.
fn template_of(document: &Value, parameters: Value) -> Value {
    json!({"name": "spark", "team": "default", "parameters": parameters, "document": with(document, json!({"name": null}))})
}

fn errors(reply: Reply) -> String {
    reply.refused(422, "invalid_document")["errors"].to_string()
}
