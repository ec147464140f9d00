//! What holds an autoscaler back: the team's policy, HDFS, and the provider's own limits.

use super::*;
use crate::every_kind::minimal;

fn up_to(max: u32) -> Value {
    with(&emr(), obedient("core", (1, max), &[1, 8]))
}

#[tokio::test]
async fn a_maximum_counts_against_quotas_rules_and_approvals_as_if_it_were_reached() {
    let muster = Muster::with_policy(json!({"max_nodes": 10})).await;
    assert_eq!(muster.api.post("/clusters", up_to(10)).await.against_policy(), ["policy.max_nodes"]);
    muster.running(&up_to(8)).await;
    assert_eq!(muster.put(&up_to(10)).await.against_policy(), ["policy.max_nodes"]);
    assert_eq!(muster.api.post("/clusters", emr_of("other", 1)).await.against_policy(), ["policy.max_nodes"]);
    let by_night = json!({"schedules": [{"cron": "@daily", "action": "scale", "group": "core", "max": 20}]});
    assert_eq!(muster.put(&with(&up_to(8), by_night)).await.against_policy(), ["policy.max_nodes"]);
    let held = json!({"group": "core", "count": 10, "hold": "1h"});
    assert_eq!(muster.api.post("/clusters/etl/scale", &held).await.against_policy(), ["policy.max_nodes"]);

    muster.set_policy(json!({"rules": [{"path": "spec.core_instance_group.instance_count", "max": 8}]})).await;
    assert_eq!(muster.put(&up_to(9)).await.against_policy(), ["autoscaling"]);
    muster.put(&up_to(7)).await.expect(200);

    muster.set_policy(json!({"approval_above_hourly_cost": 8})).await;
    let member = muster.person("bo", "default", "maintainer").await;
    let job = member.post("/clusters/etl/scale", &held).await.expect(202)["job"].take();
    assert_eq!(
        (&job["state"], &muster.outlook().await["groups"][0]["held_until"]),
        (&json!("awaiting_approval"), &Value::Null)
    );
    muster.api.post(&format!("/approvals/{}/approve", text(&job["id"])), "").await.expect(200);
    muster.settles_at("core", 10).await;
    assert_eq!(member.put("/clusters/etl", up_to(20)).await.expect(202)["job"]["state"], "awaiting_approval");
}

#[tokio::test]
async fn a_lowered_quota_and_a_spent_budget_hold_growth_back_and_say_so_once() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&up_to(9)).await;
    muster.set_policy(json!({"max_nodes": 6})).await;
    muster.ask_for(8).await;
    muster.settles_at("core", 5).await;
    let decided = &muster.messages("scaling.decided").await[0];
    assert_says(decided, "`core` grows from 2 to 5.");
    assert_says(decided, "The group is held back from 8: `policy.max_nodes`: the team may have 6 nodes");
    assert_says(&muster.outlook().await["groups"][0]["status"], "held back");

    muster.set_policy(json!({"monthly_budget": 0})).await;
    for _ in 0..2 {
        muster.backdate("groups,core,refusal,at", 600).await;
        muster.ask_for(8).await;
        muster.steer().await;
    }
    let limited = muster.messages("scaling.limited").await;
    assert!(
        limited.len() == 1 && limited[0].contains("`core` stays at 5.") && limited[0].contains("budget"),
        "{limited:?}"
    );
    let held = json!({"group": "core", "count": 6, "hold": "1h"});
    assert_eq!(muster.api.post("/clusters/etl/scale", held).await.against_policy(), ["policy.monthly_budget"]);
    muster.ask_for(1).await;
    muster.settles_at("core", 1).await;
}

#[tokio::test]
async fn shrinking_stops_at_the_copies_and_the_data_in_hdfs_and_at_the_providers_minimum() {
    let muster = Muster::start().await;
    muster.running(&with(&emr_of("etl", 10), obedient("core", (1, 10), &[1]))).await;
    muster.push("hdfs_used_percent", 50.0).await;
    muster.ask_for(1).await;
    muster.settles_at("core", 6).await;
    // The sample is still that of ten nodes.
    muster.backdate("groups,core,refusal,at", 600).await;
    muster.ask_for(1).await;
    muster.steer().await;
    assert_eq!(group(&muster.cluster("etl").await, "core")["desired"], 6);
    muster.push("hdfs_used_percent", 1.0).await;
    muster.backdate("groups,core,refusal,at", 600).await;
    muster.ask_for(1).await;
    muster.settles_at("core", 3).await;
    let decided = muster.messages("scaling.decided").await;
    assert_says(&decided[0], "HDFS is 50% full");
    assert_says(&decided[1], "HDFS keeps 3 of each block");
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;

    let one_copy = json!({"software_config": {"override_properties": {"hdfs:dfs.replication": "1"}}, "worker_config": {"num_instances": 5}});
    let dataproc =
        with_spec(&minimal(muster_providers::kind_named("gcp-dataproc").unwrap()), json!({"cluster_config": one_copy}));
    let dataproc = with(&dataproc, obedient("worker", (0, 5), &[0]));
    assert!(paths(&muster.api.post("/plans", &dataproc).await.expect(200)["warnings"]).contains(&"autoscaling[0].min"));
    muster.running(&dataproc).await;
    muster.ask_for(0).await;
    muster.settles_at("worker", 2).await;
    assert_says(muster.messages("scaling.decided").await.concat(), "worker_config.num_instances");
}
