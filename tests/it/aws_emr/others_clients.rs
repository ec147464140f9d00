//! The adapter against moto, and the sandbox against boto3: each side held to something that others wrote.

use serde_json::{Value, json};

use super::*;
use crate::harness::process::{Running, python, run};

#[tokio::test]
async fn boto3_confirms_each_stage_on_moto_with_signatures_checked() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    let mut moto = Running::start(python("moto_emr.py", home.path()).env("INITIAL_NO_AUTH_ACTION_COUNT", "3"));
    let mut account: Value = serde_json::from_str(&moto.says("account:").await).unwrap();
    account = with(&account, json!({"name": "moto", "kind": "aws-emr", "rate_factor": 100}));
    let mut seen_by_boto3 = async |cluster: &Value| {
        moto.tell(text(&cluster["provider_id"])).await;
        serde_json::from_str::<Value>(&moto.says("cluster:").await).unwrap()
    };

    let forged = with(&account, json!({"credentials": {"secret_access_key": "not-the-secret"}}));
    assert_says(muster.api.post("/accounts?verify=true", forged).await.expect(422), "SignatureDoesNotMatch");
    assert_eq!(muster.api.post("/accounts", account).await.expect(201)["status"]["state"], "ok");

    let document = with(&emr(), json!({"account": "moto", "spec": {"tags": {"env": "test", "old": "1"}}}));
    let cluster = muster.running(&document).await;
    let created = json!({"name": "etl", "state": "WAITING", "counts": {"MASTER": 1, "CORE": 2}, "tags": {"env": "test", "old": "1"}});
    assert_eq!(seen_by_boto3(&cluster).await, created);

    let document = muster.succeeds(muster.scale("etl", "core", 5).await).await["document"].clone();
    let scaled = with(&created, json!({"counts": {"CORE": 5}}));
    assert_eq!(seen_by_boto3(&cluster).await, scaled);

    let new_tags = json!({"tags": {"env": "prod", "old": null}});
    let document = with_spec(&document, new_tags.clone());
    muster.succeeds(muster.put(&document).await).await;
    let retagged = with(&scaled, new_tags);
    assert_eq!(seen_by_boto3(&cluster).await, retagged);

    muster
        .succeeds(muster.put(&with_spec(&document, json!({"task_instance_groups": [task_group("burst", 3)]}))).await)
        .await;
    assert_eq!(seen_by_boto3(&cluster).await, with(&retagged, json!({"counts": {"TASK": 3}})));

    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
    assert_eq!(seen_by_boto3(&cluster).await["state"], "TERMINATED");
}

#[tokio::test]
async fn boto3_works_as_a_client_of_the_sandbox() {
    let (cloud, home) = (Cloud::start_with(Default::default()).await, tempfile::TempDir::new().unwrap());
    let ran = run(python("sandbox_emr.py", home.path()).env("SANDBOX_URL", cloud.url()), "").await.exits(0);
    assert!(ran.err.trim_end().ends_with("OK") && !ran.err.contains("Ran 0 tests"), "{}", ran.err);
}
