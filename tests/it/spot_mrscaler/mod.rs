//! Kind `spot-mrscaler`.

mod adoption;
mod changes;
mod credentials;
mod drift;
mod lifetime;
mod others_clients;
mod pitfalls;
mod replacement;
mod rules;
mod strategies;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// One of the examples, called `etl`.
fn example(name: &str) -> Value {
    with(&document_in(&file(&format!("examples/spot-mrscaler/{name}.yaml"))), json!({"name": "etl"}))
}

/// One master, one core node, and two of at most ten task nodes.
fn minimal(patch: Value) -> Value {
    with_spec(&example("minimal"), patch)
}

/// Sets every field that the strategy takes.
fn everything(strategy: &str) -> Value {
    let spec = document_in(&file(&format!("tests/specs/spot-mrscaler/{strategy}.yaml")));
    json!({"name": "etl", "kind": "spot-mrscaler", "spec": spec})
}

fn policy(action: Value) -> Value {
    let metric = json!({"policy_name": "p", "namespace": "AWS/ElasticMapReduce", "metric_name": "AppsPending"});
    with(&with(&metric, json!({"unit": "count", "threshold": 0})), action)
}

fn growth() -> Value {
    json!([policy(json!({"action_type": "adjustment", "adjustment": "1"}))])
}

fn schedule(patch: Value) -> Value {
    let task = json!({"cron": "0 22 * * *", "task_type": "setCapacity", "instance_group_type": "task"});
    json!([with(&with(&task, json!({"desired_capacity": "0"})), patch)])
}

fn when_idle() -> Value {
    json!([{"statements": [{"namespace": "AWS/ElasticMapReduce", "metric_name": "AppsRunning", "threshold": 0}]}])
}

fn resize(group: &str, [minimum, target, maximum]: [u32; 3]) -> Value {
    let capacity = json!({"minimum": minimum, "target": target, "maximum": maximum});
    json!({"compute": {"instanceGroups": {format!("{group}Group"): {"capacity": capacity}}}})
}

/// What the mutating calls since the last look said about the scaler.
async fn bodies(muster: &Muster) -> Vec<Value> {
    muster.cloud.take_writes().await.1.into_iter().map(|request| request["mrScaler"].clone()).collect()
}

/// The running cluster, and the body that created it.
async fn create(muster: &Muster, document: &Value) -> (Value, Value) {
    let cluster = muster.succeeds(muster.api.post("/clusters", document).await).await;
    let [body] = bodies(muster).await.try_into().unwrap();
    (cluster, body)
}

async fn plan(muster: &Muster, document: &Value) -> Value {
    muster.api.post("/plans", document).await.expect(200)
}

async fn refresh(muster: &Muster) -> Value {
    muster.succeeds(muster.api.post("/clusters/etl/refresh", "").await).await
}

async fn advance(muster: &Muster, seconds: u32) {
    muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": seconds})).await;
}

#[track_caller]
fn assert_names(issues: &Value, path: &str, words: &str) {
    let is_it = |issue: &Value| issue["path"] == path && text(&issue["message"]).contains(words);
    assert!(issues.as_array().unwrap().iter().any(is_it), "expected {path}: {words:?} in {issues}");
}
