//! Faults that other tools for EMR have had. Each test holds the right result.

use reqwest::Method;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_count_that_an_autoscaler_moved_is_not_planned_back() {
    let muster = Muster::start().await;
    let scaled = with(&task_group("elastic", 5), json!({"autoscaling_policy": policy(2, 10)}));
    let document = with_spec(&emr(), json!({"autoscaling_role": "scaler", "task_instance_groups": [scaled]}));
    let cluster = muster.running(&document).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "elastic", "count": 8})).await;

    let retagged = muster.succeeds(muster.put(&with_spec(&document, json!({"tags": {"env": "prod"}}))).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["AddTags"]);
    assert_eq!(group(&muster.cloud.only().await, "elastic")["requested"], 8);
    assert_eq!(group(&retagged, "elastic")["desired"], 8);

    muster.scale("etl", "elastic", 3).await.refused(409, "autoscaled");
    let mut recounted = retagged["document"].clone();
    recounted["spec"]["task_instance_groups"][0]["instance_count"] = json!(3);
    let plan = muster.api.post("/plans", recounted).await.expect(200);
    assert_eq!(plan["action"], "none");
    assert_says(&plan["warnings"], "owns this count");
}

#[tokio::test]
async fn a_fleet_target_changes_in_place_and_both_targets_are_sent() {
    let muster = Muster::start().await;
    let on_demand =
        |count: u32| with_spec(&fleets(), json!({"core_instance_fleet": {"target_on_demand_capacity": count}}));
    let before = muster.running(&on_demand(1)).await;
    let after = muster.succeeds(muster.put(&on_demand(2)).await).await;

    let (names, bodies) = muster.cloud.take_writes().await;
    assert_eq!(names, ["ModifyInstanceFleet"]);
    let fleet = &bodies[0]["InstanceFleet"];
    assert_eq!((&fleet["TargetOnDemandCapacity"], &fleet["TargetSpotCapacity"]), (&json!(2), &json!(0)));
    assert_eq!(after["provider_id"], before["provider_id"]);
}

#[tokio::test]
async fn a_slow_group_is_not_added_again_after_a_restart() {
    let mut muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.freeze().await;
    let document = with_spec(&emr(), json!({"task_instance_groups": [task_group("spot", 2)]}));
    let job = muster.put(&document).await.expect(202)["job"].clone();
    muster.has_event("etl", "call.sent").await;
    muster.cloud.has_been_asked("AddInstanceGroups").await;

    // The sandbox's clock stands still while Muster's records age by a quarter of an hour.
    muster.restart().await;
    muster
        .database
        .run("UPDATE jobs SET created_at = created_at - interval '15 min'; UPDATE intents SET settled_at = settled_at - interval '15 min'")
        .await;
    assert_eq!(muster.put(&document).await.expect(202)["job"]["id"], job["id"], "applying again joins the job");
    muster.cloud.has_been_asked("ListInstanceGroups").await;
    muster.cloud.thaw().await;

    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    assert_eq!(muster.cloud.take_writes().await.0, ["AddInstanceGroups"]);
    assert_eq!(muster.cloud.only().await["groups"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_task_group_of_zero_launches_nothing() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster
        .succeeds(muster.put(&with_spec(&emr(), json!({"task_instance_groups": [task_group("idle", 0)]}))).await)
        .await;
    let (names, bodies) = muster.cloud.take_writes().await;
    assert_eq!(
        (names, &bodies[0]["InstanceGroups"][0]["InstanceCount"]),
        (vec!["AddInstanceGroups".to_owned()], &json!(0))
    );
    assert_eq!(group(&muster.cloud.only().await, "task")["running"], 0);
}

#[tokio::test]
async fn removing_a_group_of_a_dead_cluster_ends_without_a_retry_loop() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_spec(&emr(), json!({"task_instance_groups": [task_group("burst", 1)]}))).await;
    muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;

    let job = muster.ended(&muster.put(&emr()).await.expect(202)["job"]).await;
    assert_eq!((&job["error"]["code"], &job["attempts"]), (&json!("cluster_ended"), &json!(1)));
    assert_eq!(muster.cluster("etl").await["state"], "terminated");
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn a_purged_cluster_is_gone_and_blocks_no_other() {
    let muster = Muster::start().await;
    let purged = muster.running(&emr()).await;
    let other = muster.running(&with(&emr(), json!({"name": "other"}))).await;
    muster.cloud.meddle(&purged, json!({"action": "purge"})).await;
    muster.cloud.meddle(&other, json!({"action": "resize", "group": "core", "count": 3})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;

    assert_says(&muster.reaches("etl", "terminated").await["state_reason"], "no longer knows");
    let denials = muster.cloud.calls().await.into_iter().filter(|call| call["status"] == 400).count();
    assert_eq!(denials, 2, "gone takes the provider's word twice");
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    eventually("the other's new size", async || {
        (group(&muster.cluster("other").await, "core")["running"] == 3).then_some(())
    })
    .await;
}

/// The limits are the real ones, so this takes about 20 seconds.
#[tokio::test]
async fn refreshing_27_clusters_stays_within_the_request_limit() {
    let muster = Muster::start().await;
    let names: Vec<String> = (0..27).map(|index| format!("etl-{index}")).collect();
    let documents: Vec<_> = names.iter().map(|name| with(&emr(), json!({"name": name}))).collect();
    futures::future::join_all(documents.iter().map(|document| muster.running(document))).await;
    muster.cloud.control(Method::PATCH, "/settings", json!({"rate_factor": 1})).await;
    // Straight in the database: an edit through the API would start a sync that competes for the tokens.
    muster.database.run("UPDATE accounts SET rate_factor = 1").await;
    muster.cloud.forget_calls().await;

    let refresh =
        async |name: &String| muster.succeeds(muster.api.post(&format!("/clusters/{name}/refresh"), "").await).await;
    for cluster in futures::future::join_all(names.iter().map(refresh)).await {
        assert_eq!(cluster["state"], "running");
    }
    let calls = muster.cloud.calls().await;
    assert!(calls.iter().filter(|call| call["operation"] == "DescribeCluster").count() >= 27);
    assert_eq!(calls.iter().filter(|call| call["throttled"] == true).count(), 0);
}
