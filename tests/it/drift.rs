//! Changes made outside Muster, on every kind. What is particular to one is in its own folder.

use serde_json::{Value, json};

use crate::{every_kind::*, harness::*};

/// Resizes the group to scale behind Muster's back, and returns its name.
async fn resized_outside(muster: &Muster, cluster: &Value, count: u32) -> String {
    let name = group_to_scale(cluster).to_owned();
    muster.cloud.meddle(cluster, json!({"action": "resize", "group": name, "count": count})).await;
    eventually("the resize", async || {
        let seen = muster.succeeds(muster.api.post("/clusters/etl/refresh", "").await).await;
        (group(&seen, &name)["running"] == count && group(&seen, &name)["state"] == "ready").then_some(())
    })
    .await;
    name
}

fn values(drift: &[(String, Value, Value)]) -> Vec<(&Value, &Value)> {
    drift.iter().map(|(_, from, to)| (from, to)).collect()
}

#[tokio::test]
async fn a_resize_is_reverted_or_accepted_on_request_and_otherwise_left_alone() {
    for_each_kind(async |muster, kind| {
        let (cluster, context) = (muster.running(&minimal(kind)).await, kind.about().name);
        let name = resized_outside(&muster, &cluster, 4).await;
        assert_eq!(values(&muster.drift("etl").await), [(&json!(2), &json!(4))], "{context}");
        assert_eq!(muster.api.items("/clusters?drifted=true").await.len(), 1);
        let plan = muster.api.post("/plans", minimal(kind)).await.expect(200);
        assert_eq!(plan["action"], "none");
        assert_says(&plan["warnings"], "changed outside Muster");
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{context}");

        let reverted = muster.revert("etl").await;
        assert_eq!((&reverted["drifted"], &reverted["revision"]), (&json!(false), &json!(1)), "{context}");
        assert_eq!(group(&muster.cloud.only().await, &name)["running"], 2, "{context}");
        assert_eq!(muster.cloud.take_writes().await.0.len(), 1, "{context}");

        resized_outside(&muster, &cluster, 3).await;
        let accepted = muster.api.post("/clusters/etl/drift/accept", "").await.expect(200)["cluster"].clone();
        assert_eq!((&accepted["drifted"], &group(&accepted, &name)["desired"]), (&json!(false), &json!(3)));
        let revision = muster.api.get("/clusters/etl/revisions/2").await.expect(200);
        assert_eq!((&revision["cause"], revision["changes"].as_array().unwrap().len()), (&json!("drift"), 1));
        assert_eq!(muster.drift("etl").await, [], "{context}");
        assert_eq!(muster.api.post("/plans", &accepted["document"]).await.expect(200)["action"], "none");
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{context}");
        assert_eq!(muster.api.post("/clusters/etl/drift/revert", "").await.expect(200)["job"], Value::Null);
    })
    .await;
}

#[tokio::test]
async fn a_label_that_was_changed_or_removed_is_drift_and_an_added_tag_is_not() {
    for_each_kind(async |muster, kind| {
        let labelled = |tier: &str| with(&minimal(kind), json!({"labels": {"tier": tier, "site": "north"}}));
        let (cluster, context) = (muster.running(&labelled("gold")).await, kind.about().name);
        // A kind whose tags are fixed at the create says so in the plan, and has none to drift.
        if muster.api.post("/plans", labelled("lead")).await.expect(200)["warnings"].to_string().contains("labels") {
            return assert_eq!(context, "spot-mrscaler");
        }
        for (key, value) in [("tier", json!("tin")), ("site", Value::Null), ("theirs", json!("kept"))] {
            muster.cloud.meddle(&cluster, json!({"action": "tag", "key": key, "value": value})).await;
        }
        let expected = [
            (r#"labels["site"]"#.into(), json!("north"), Value::Null),
            (r#"labels["tier"]"#.into(), json!("gold"), json!("tin")),
        ];
        assert_eq!(muster.drift("etl").await, expected, "{context}");
        muster.revert("etl").await;
        let tags = &muster.cloud.only().await["tags"];
        assert_eq!([&tags["tier"], &tags["site"], &tags["theirs"]], ["gold", "north", "kept"], "{context}");
        assert_eq!(muster.drift("etl").await, [], "{context}");
    })
    .await;
}

#[tokio::test]
async fn the_sync_finds_drift_and_sees_it_go() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 4})).await;
    assert_says(muster.has_event("etl", "drift.found").await, "spec.core_instance_group.instance_count");
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 2})).await;
    muster.has_event("etl", "drift.cleared").await;
    assert_eq!(muster.cluster("etl").await["drifted"], false);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn a_size_that_the_document_leaves_unset_can_drift() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_spec(&emr(), json!({"core_instance_group": {"instance_count": null}}))).await;
    resized_outside(&muster, &cluster, 3).await;
    assert_eq!(values(&muster.drift("etl").await), [(&Value::Null, &json!(3))]);
    assert_eq!(group(&muster.revert("etl").await, "core")["running"], 1);
}

#[tokio::test]
async fn another_change_leaves_drift_in_place_and_a_failed_one_is_no_drift() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    resized_outside(&muster, &cluster, 4).await;
    let tagged = with_spec(&emr(), json!({"tags": {"env": "a"}}));
    assert_eq!(muster.succeeds(muster.put(&tagged).await).await["drifted"], true);
    assert_eq!(muster.cloud.take_writes().await.0, ["AddTags"]);

    muster.cloud.fail_once("AddTags", json!({"reject": {"code": "ValidationException", "message": "no"}})).await;
    muster.fails(muster.put(&with_spec(&emr(), json!({"tags": {"env": "b"}}))).await).await;
    assert_eq!(values(&muster.drift("etl").await), [(&json!(2), &json!(4))]);
    for action in ["accept", "revert"] {
        muster.api.post(&format!("/clusters/etl/drift/{action}"), "").await.refused(409, "conflict");
    }
}

#[tokio::test]
async fn a_cluster_that_ends_outside_has_the_providers_reason_and_no_drift() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    resized_outside(&muster, &cluster, 4).await;
    muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    let ended = muster.reaches("etl", "terminated").await;
    assert_says(&ended["state_reason"], "user request");
    assert_eq!(ended["drifted"], false);
}

#[tokio::test]
async fn a_plan_that_touches_what_has_drifted_starts_from_there_and_an_older_one_is_stale() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    let grown = with_spec(&emr(), json!({"core_instance_group": {"instance_count": 3}}));
    let reviewed = muster.api.post("/plans", &grown).await.expect(200);
    resized_outside(&muster, &cluster, 9).await;
    let plan = muster.api.post("/plans", &grown).await.expect(200);
    assert_eq!([&plan["changes"][0]["from"], &plan["changes"][0]["to"]], [9, 3]);
    assert_says(&plan["warnings"], "HDFS");
    muster.api.post("/plans/apply", reviewed).await.refused(412, "stale_revision");
}
