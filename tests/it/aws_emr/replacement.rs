//! New clusters in place of old ones, and in place of those that found no machines.

use serde_json::json;

use super::*;

fn newer(document: &Value) -> Value {
    with_spec(document, json!({"release_label": "emr-7.6.0"}))
}

#[tokio::test]
async fn the_new_cluster_runs_before_the_old_one_ends() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    assert_says(muster.put(&newer(&emr())).await.refused(409, "replacement_required"), "HDFS");

    let new = muster.succeeds(muster.replace(&newer(&emr())).await).await;
    assert_eq!(new["id"], old["id"]);
    assert_ne!(new["provider_id"], old["provider_id"]);
    let calls = muster.cloud.calls().await;
    let place = |operation: &str| calls.iter().position(|call| call["operation"] == operation).unwrap();
    assert!(place("RunJobFlow") < place("ListSteps") && place("ListSteps") < place("TerminateJobFlows"));
    assert_eq!(muster.cloud.live().await.len(), 1);
}

#[tokio::test]
async fn the_old_cluster_ends_first_if_both_would_write_one_hbase_folder() {
    let muster = Muster::start().await;
    let on_s3 = json!([
        {"Classification": "hbase", "Properties": {"hbase.emr.storageMode": "s3"}},
        {"Classification": "hbase-site", "Properties": {"hbase.rootdir": "s3://b/hbase"}},
    ]);
    let document = with_spec(&emr(), json!({"applications": ["HBase"], "configurations_json": on_s3}));
    muster.running(&document).await;
    muster.succeeds(muster.replace(&newer(&document)).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["TerminateJobFlows", "RunJobFlow"]);
}

#[tokio::test]
async fn a_fallback_wins_after_a_refusal_over_quota_and_a_full_subnet() {
    let muster = Muster::start().await;
    let refusal =
        json!({"code": "ValidationException", "message": "The number of vCPUs exceeds the EC2 service quota."});
    muster.cloud.fail_once("RunJobFlow", json!({"reject": refusal})).await;
    let subnet = |id: &str| json!({"ec2_attributes": {"subnet_id": id}});
    let document = with(
        &with_spec(&emr(), json!({"steps": [step("load")]})),
        json!({"provisioning": {"fallbacks": [subnet("subnet-full"), subnet("subnet-roomy")]}}),
    );
    let cluster = muster.running(&document).await;
    assert_eq!((&cluster["fallback"], &cluster["outputs"]["subnet_id"]), (&json!(1), &json!("subnet-roomy")));
    assert_eq!(muster.cloud.live().await.len(), 1);
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn a_failed_bootstrap_action_is_no_reason_for_a_fallback() {
    let muster = Muster::start().await;
    let action = json!({"name": "check", "path": "s3://b/fail_if_no_capacity.sh"});
    let document = with(
        &with_spec(&emr(), json!({"bootstrap_actions": [action]})),
        json!({"provisioning": {"fallbacks": [{"ec2_attributes": {"subnet_id": "subnet-roomy"}}]}}),
    );
    assert_says(muster.fails(muster.api.post("/clusters", document).await).await, "BOOTSTRAP_FAILURE");
    assert_eq!(muster.cloud.inventory().await.len(), 1);
}
