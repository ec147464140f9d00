//! Kind `byteplus-emr`.

mod accounts;
mod changes;
mod drift;
mod failures;
mod pitfalls;
mod rules;

use serde_json::{Value, json};

use crate::harness::*;

const CREATE: &str = "byteplus.CreateResource";
const UPDATE: &str = "byteplus.UpdateResource";
const DELETE: &str = "byteplus.DeleteResource";

/// A file of `examples/byteplus-emr`, called `etl`.
fn example(name: &str) -> Value {
    with(&document_in(&file(&format!("examples/byteplus-emr/{name}.yaml"))), json!({"name": "etl"}))
}

/// The groups `master`, of one, and `core`, of two.
fn minimal() -> Value {
    example("minimal")
}

/// The groups `master` and `core`, and `burst`, which is paid by the hour.
fn prepaid() -> Value {
    example("prepaid-high-availability")
}

fn with_groups(document: &Value, edit: impl FnOnce(&mut Vec<Value>)) -> Value {
    let mut document = document.clone();
    edit(document["spec"]["node_group_attributes"].as_array_mut().unwrap());
    document
}

fn with_group(document: &Value, index: usize, patch: Value) -> Value {
    with_groups(document, |groups| groups[index] = with(&groups[index], patch))
}

fn with_task_group(document: &Value, name: &str) -> Value {
    let patch = json!({"node_group_name": name, "node_group_type": "TASK", "node_count": 3});
    with_groups(document, |groups| groups.push(with(&groups[1], patch)))
}

/// Applies `document`, and returns the writes that it took.
async fn apply(muster: &Muster, document: &Value) -> (Vec<String>, Vec<Value>) {
    muster.succeeds(muster.put(document).await).await;
    muster.cloud.take_writes().await
}
