//! The adapter against moto, and the sandbox against boto3: each side held to something that others wrote.

use serde_json::{Value, json};

use super::{console::Console, *};
use crate::harness::process::{python, run};

#[tokio::test]
async fn boto3_confirms_each_stage_on_moto_with_signatures_checked() {
    let (muster, (mut boto3, account)) = (Muster::start().await, Console::of_moto().await);
    let mut seen_by_boto3 = async |cluster: &Value| boto3.sees(&cluster["provider_id"]).await;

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
async fn what_boto3_changes_on_moto_is_drift_and_is_reverted_on_request() {
    let (muster, (mut boto3, account)) = (Muster::start().await, Console::of_moto().await);
    muster.api.post("/accounts", account).await.expect(201);
    let document =
        with(&emr(), json!({"account": "moto", "labels": {"unit": "data"}, "spec": {"tags": {"env": "test"}}}));
    let id = &muster.running(&document).await["provider_id"];
    let declared = boto3.sees(id).await;
    assert_eq!(muster.drift("etl").await, []);

    let resize = json!({"InstanceGroupId": boto3.group_id(id, "CORE").await, "InstanceCount": 6});
    boto3.call("modify_instance_groups", json!({"ClusterId": id, "InstanceGroups": [resize]})).await;
    let tags = json!([{"Key": "env", "Value": "prod"}, {"Key": "theirs", "Value": "1"}]);
    boto3.call("add_tags", json!({"ResourceId": id, "Tags": tags})).await;
    boto3.call("remove_tags", json!({"ResourceId": id, "TagKeys": ["unit"]})).await;
    let mut drift = muster.drift("etl").await;
    drift.sort_by(|a, b| a.0.cmp(&b.0));
    let expected = json!([
        [r#"labels["unit"]"#, "data", null],
        ["spec.core_instance_group.instance_count", 2, 6],
        [r#"spec.tags["env"]"#, "test", "prod"],
    ]);
    assert_eq!(json!(drift), expected);
    assert_eq!(boto3.sees(id).await["counts"]["CORE"], 6, "seeing drift changes nothing");

    muster.revert("etl").await;
    assert_eq!(boto3.sees(id).await, with(&declared, json!({"tags": {"theirs": "1"}})));
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn a_cluster_that_boto3_made_on_moto_is_discovered_adopted_and_scaled() {
    let (muster, (mut boto3, account)) = (Muster::start().await, Console::of_moto().await);
    muster.api.post("/accounts", account).await.expect(201);
    let id = boto3.launch(&[json!({}), json!({})], json!({})).await;
    let found = muster.api.items("/accounts/moto/discover").await;
    assert_eq!((found.len(), &found[0]["provider_id"], &found[0]["name"]), (1, &id, &json!("Made by hand")));

    // moto answers HTTP 500 when asked for either policy.
    let adoption = json!({"account": "moto", "provider_id": id, "name": "etl"});
    let plan = muster.api.post("/adoptions", with(&adoption, json!({"dry_run": true}))).await.expect(200);
    assert_says(&plan, "could not be read from EMR");
    let adopted = muster.succeeds(muster.api.post("/adoptions", adoption).await).await;
    let plan = muster.api.post("/plans", &adopted["document"]).await.expect(200);
    assert_eq!((&plan["action"], &plan["changes"]), (&json!("none"), &json!([])));
    assert_eq!(muster.drift("etl").await, []);

    muster.succeeds(muster.scale("etl", "core", 4).await).await;
    muster.succeeds(muster.scale("etl", "Task instance group-2", 3).await).await;
    let mut counts: Vec<Value> =
        boto3.groups(&id).await.iter().map(|it| it["RequestedInstanceCount"].clone()).collect();
    counts.sort_by_key(Value::as_u64);
    assert_eq!(counts, [1, 1, 3, 4]);
}

#[tokio::test]
async fn boto3_works_as_a_client_of_the_sandbox() {
    let (cloud, home) = (Cloud::start_with(Default::default()).await, tempfile::TempDir::new().unwrap());
    let ran = run(python("sandbox_emr.py", home.path()).env("SANDBOX_URL", cloud.url()), "").await.exits(0);
    assert!(ran.err.trim_end().ends_with("OK") && !ran.err.contains("Ran 0 tests"), "{}", ran.err);
}
