//! Rules on pushed metrics, and how an autoscaled group gets on with everything else that changes a cluster.

use super::*;
use crate::every_kind::*;

#[tokio::test]
async fn every_kind_grows_and_shrinks_with_no_revision_no_drift_and_nothing_to_plan() {
    for_each_kind(async |muster, kind| {
        let name = group_to_scale(&muster.running(&minimal(kind)).await).to_owned();
        let document = with(&minimal(kind), obedient(&name, (2, 6), &[3, 9]));
        assert_eq!(muster.put(&document).await.expect(200)["job"], Value::Null);
        for (asked, size) in [(9, 6), (3, 3)] {
            muster.ask_for(asked).await;
            let cluster = muster.settles_at(&name, size).await;
            assert_eq!(
                json!([cluster["revision"], cluster["state"], group(&cluster, &name)["scaled_by"]]),
                json!([2, "running", "Muster's autoscaler"])
            );
            assert_eq!(group(&muster.cloud.only().await, &name)["running"], size, "{}", kind.about().name);
            assert_eq!(muster.cloud.take_writes().await.0.len(), 1, "{}", kind.about().name);
        }
        assert_eq!(muster.drift("etl").await, []);
        assert_eq!(muster.api.post("/plans", &document).await.expect(200)["changes"], json!([]));
        let why = "Rule 2 says to set the size to 9, since the maximum of `size` is at least 9 for 5m (it was 9)";
        assert_eq!(
            muster.messages("scaling.decided").await[0],
            format!("`{name}` grows from 2 to 6. {why}. That makes 9. The group is held back: its maximum is 6.")
        );
    })
    .await;
}

#[tokio::test]
async fn an_edit_leaves_the_size_alone_until_it_removes_the_entry_and_a_replacement_starts_at_it() {
    let muster = Muster::with_policy(json!({})).await;
    let document = with(&emr(), obedient("core", (1, 9), &[5]));
    let plan = muster.api.post("/plans", &document).await.expect(200);
    assert_eq!(plan["hourly_cost"], json!({"from": 0.0, "to": 3.0, "at_most": 10.0}));
    muster.running(&document).await;
    muster.ask_for(5).await;
    assert_eq!(muster.settles_at("core", 5).await["hourly_cost"], 6.0);
    muster.cloud.forget_calls().await;

    let edited = with(&document, json!({"labels": {"a": "b"}, "spec": {"core_instance_group": {"instance_count": 3}}}));
    assert_says(
        &muster.api.post("/plans", &edited).await.expect(200)["warnings"],
        "Muster's autoscaler owns this count",
    );
    muster.succeeds(muster.put(&edited).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["AddTags"]);

    let replaced = with_spec(&edited, json!({"release_label": "emr-7.6.0"}));
    muster.succeeds(muster.replace(&replaced).await).await;
    assert_eq!(group(&muster.cloud.live().await[0], "core")["running"], 5);
    muster.settles_at("core", 5).await;

    let fixed = with(&replaced, json!({"autoscaling": null}));
    let changes = muster.api.post("/plans", &fixed).await.expect(200)["changes"].take();
    assert_eq!(
        changes[0],
        json!({"path": "spec.core_instance_group.instance_count", "from": 5, "to": 3, "effect": "in_place"})
    );
    let cluster = muster.succeeds(muster.put(&fixed).await).await;
    assert_eq!(json!([group(&cluster, "core")["running"], group(&cluster, "core")["scaled_by"]]), json!([3, null]));
    assert_eq!(muster.put(&replaced).await.expect(200)["cluster"]["groups"][1]["desired"], 3);
}

#[tokio::test]
async fn scaling_by_hand_takes_a_hold_and_the_autoscaler_takes_over_after_it() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), obedient("core", (1, 5), &[3]))).await;
    assert_says(muster.scale("etl", "core", 8).await.refused(409, "autoscaled"), "hold");
    muster
        .succeeds(muster.api.post("/clusters/etl/scale", json!({"group": "core", "count": 8, "hold": "2h"})).await)
        .await;
    muster.ask_for(3).await;
    muster.steer().await;
    assert_eq!(muster.settles_at("core", 8).await["revision"], 2);
    assert!(muster.outlook().await["groups"][0]["held_until"].is_string());
    muster.backdate("groups,core,held_until", 1).await;
    muster.settles_at("core", 3).await;

    muster.running(&emr_of("plain", 1)).await;
    let needless = muster.api.post("/clusters/plain/scale", json!({"group": "core", "count": 2, "hold": "1h"})).await;
    assert_eq!(paths(&needless.refused(422, "invalid_request")["errors"]), ["hold"]);
}

#[tokio::test]
async fn it_grows_while_nodes_drain_sends_no_failed_edit_again_and_goes_on_from_a_size_set_outside() {
    let muster = Muster::start().await;
    let document = with(&emr_of("etl", 3), obedient("core", (1, 9), &[2, 7]));
    let cluster = muster.running(&document).await;
    muster.cloud.fail_once("AddTags", json!({"reject": {"code": "ValidationException", "message": "No"}})).await;
    muster.fails(muster.put(&with(&document, json!({"labels": {"a": "b"}}))).await).await;
    muster.cloud.forget_calls().await;

    muster.cloud.freeze().await;
    muster.ask_for(2).await;
    muster.cloud.has_been_asked("ModifyInstanceGroups").await;
    muster.ask_for(7).await;
    eventually("the growth", async || (group(&muster.cloud.only().await, "core")["requested"] == 7).then_some(()))
        .await;
    muster.cloud.thaw().await;
    assert_eq!(muster.settles_at("core", 7).await["applied_revision"], 1);
    assert_eq!(muster.cloud.take_writes().await.0, ["ModifyInstanceGroups"; 2]);

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 12})).await;
    muster.database.run("DELETE FROM metric_hours").await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.backdate("groups,core,resized_at", 600).await;
    assert_eq!(muster.settles_at("core", 9).await["drifted"], false);
    assert_eq!(
        muster.messages("scaling.decided").await[2],
        "`core` shrinks from 12 to 9. It was outside its bounds, 1 to 9."
    );
}

#[tokio::test]
async fn a_fleet_keeps_its_on_demand_capacity_and_varies_spot() {
    let muster = Muster::start().await;
    let fleets = with(&document_in(&file("examples/aws-emr/fleets.yaml")), json!({"name": "etl"}));
    let sized =
        with_spec(&fleets, json!({"task_instance_fleet": {"target_on_demand_capacity": 4, "target_spot_capacity": 4}}));
    muster.running(&with(&sized, obedient("task", (0, 40), &[24]))).await;
    muster.ask_for(24).await;
    assert_eq!(group(&muster.settles_at("task", 24).await, "task")["desired_spot"], 20);
    let sent = &muster.cloud.take_writes().await.1[0]["InstanceFleet"];
    assert_eq!([&sent["TargetOnDemandCapacity"], &sent["TargetSpotCapacity"]], [4, 20]);
}
