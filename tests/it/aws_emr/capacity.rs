//! EMR does not fail when machines are short: it waits, or starts without them.

use serde_json::{Value, json};

use super::{
    console::Console,
    steps::{job, step_is},
    *,
};

const LATE: &str = "UPDATE resources SET accepted_at = now() - interval '31 minutes' WHERE accepted_at IS NOT NULL";

fn subnet(id: &str) -> Value {
    json!({"ec2_attributes": {"subnet_id": id}})
}

/// Waits for three more reads. Of two jobs, one has then finished a whole iteration.
async fn looks_again(muster: &Muster) {
    muster.cloud.forget_calls().await;
    eventually("three more reads", async || {
        let calls = muster.cloud.calls().await;
        (calls.iter().filter(|call| call["operation"] == "DescribeCluster").count() >= 3).then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_batch_starter_runs_its_steps_without_spot_capacity() {
    let muster = Muster::start().await;
    let mut starter = document_in(&file("starters/emr-spot-batch.yaml"));
    starter["document"] = with_spec(&starter["document"], subnet("subnet-nospot"));
    starter["document"]["steps"] = json!([job("load", &[])]);
    muster.api.post("/templates", with(&starter, json!({"team": "default"}))).await.expect(201);
    let launch = json!({"name": "etl", "account": "aws-emr"});
    muster.succeeds(muster.api.post("/templates/emr-spot-batch/launch", launch).await).await;

    step_is(&muster, "load", "succeeded").await;
    let cluster = muster.cluster("etl").await;
    assert_eq!((&group(&cluster, "spot")["requested"], &group(&cluster, "spot")["running"]), (&json!(4), &json!(0)));
}

#[tokio::test]
async fn a_cluster_that_waits_reaches_its_fallback_by_default_and_the_last_attempt_is_never_timed_out() {
    let muster = Muster::start().await;
    let fallbacks = json!({"provisioning": {"fallbacks": [subnet("subnet-b")]}});
    let accepted = muster.api.post("/clusters", with(&with_spec(&emr(), subnet("subnet-scarce")), fallbacks)).await;
    eventually("word of the fallback", async || {
        let events = json!(muster.api.items("/clusters/etl/events").await).to_string();
        events.contains("If this takes more than 30m, Muster tries fallbacks[0]").then_some(())
    })
    .await;
    muster.database.run(LATE).await;
    assert_eq!(muster.succeeds(accepted).await["fallback"], 0);
    assert_says(muster.has_event("etl", "provisioning.failed").await, "Not running after 30m");

    let slow = [("plain", Value::Null), ("last", json!({"fallbacks": [subnet("subnet-scarce-too")]}))];
    for (name, provisioning) in slow {
        let document =
            with(&with_spec(&emr(), subnet("subnet-scarce")), json!({"name": name, "provisioning": provisioning}));
        muster.api.post("/clusters", document).await.expect(202);
    }
    eventually("the last attempt", async || {
        muster.database.run(LATE).await;
        (muster.cloud.inventory().await.len() == 5).then_some(())
    })
    .await;
    looks_again(&muster).await;
    muster.database.run(LATE).await;
    for _ in 0..3 {
        looks_again(&muster).await;
    }
    for name in ["plain", "last"] {
        assert_eq!(muster.cluster(name).await["state"], "creating");
    }
    let states: Vec<Value> = muster.cloud.live().await.iter().map(|cluster| cluster["state"].clone()).collect();
    assert_eq!(states, ["WAITING", "STARTING", "STARTING"]);
}

#[tokio::test]
async fn a_fleet_whose_resize_times_out_is_asked_twice_and_no_more() {
    let muster = Muster::start().await;
    let resizing = json!({"spot_resize_specification": {"timeout_duration_minutes": 5}});
    let spec = json!({"ec2_attributes": {"subnet_ids": ["subnet-nospot"]}, "core_instance_fleet": {"resize_specifications": resizing}});
    muster.running(&with_spec(&fleets(), spec)).await;
    muster.cloud.control(reqwest::Method::POST, "/clock", json!({"speed": 10_000})).await;

    let scale = muster.api.post("/clusters/etl/scale", json!({"group": "core", "count": 2, "spot_count": 3})).await;
    assert_says(&ended_in_time(&muster, scale).await["error"], "asked for 5 units in `core`, and EMR's target is 2");
    assert_eq!(muster.cloud.take_writes().await.0, ["ModifyInstanceFleet"; 2]);
}

#[tokio::test]
async fn a_fleet_resize_that_comes_with_its_timeout_fails_too() {
    let muster = Muster::start().await;
    let document = with_spec(&fleets(), json!({"ec2_attributes": {"subnet_ids": ["subnet-nospot"]}}));
    muster.running(&document).await;
    muster.cloud.control(reqwest::Method::POST, "/clock", json!({"speed": 10_000})).await;

    let resizing = json!({"spot_resize_specification": {"timeout_duration_minutes": 5}});
    let fleet = json!({"core_instance_fleet": {"target_spot_capacity": 3, "resize_specifications": resizing}});
    let edit = muster.put(&with_spec(&document, fleet)).await;
    assert_says(&ended_in_time(&muster, edit).await["error"], "asked for 5 units in `core`");
}

#[tokio::test]
async fn a_replacement_without_its_spot_nodes_never_ends_the_old_cluster() {
    let muster = Muster::start().await;
    let spot = with(&task_group("spot", 2), json!({"market": "SPOT"}));
    let document = with_spec(&emr(), json!({"task_instance_groups": [spot]}));
    let old = muster.running(&document).await;
    muster.cloud.control(reqwest::Method::POST, "/clock", json!({"speed": 10_000})).await;

    let replacement = muster.replace(&with_spec(&document, subnet("subnet-nospot"))).await;
    let job = replacement.expect(202)["job"].take();
    eventually("the wait for spot nodes", async || {
        muster.job(&job).await["progress"].as_str()?.contains("spot: 0 of 2").then_some(())
    })
    .await;
    looks_again(&muster).await;
    let cluster = muster.cluster("etl").await;
    assert_eq!((&cluster["provider_id"], &group(&cluster, "spot")["running"]), (&old["provider_id"], &json!(2)));
}

#[tokio::test]
async fn a_task_group_of_zero_follows_the_create_and_a_group_of_managed_scaling_is_shown_and_priced() {
    let muster = Muster::start().await.without_disk_prices().await;
    let limits = json!({"unit_type": "Instances", "minimum_capacity_units": 2, "maximum_capacity_units": 9});
    let spec =
        json!({"task_instance_groups": [task_group("idle", 0)], "managed_scaling_policy": {"compute_limits": limits}});
    let cluster = muster.succeeds(muster.api.post("/clusters", with_spec(&emr(), spec)).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow", "AddInstanceGroups"]);
    assert_eq!((&group(&cluster, "idle")["requested"], &cluster["hourly_cost"]), (&json!(0), &json!(0.72)));

    let own = json!({"Name": "managed", "InstanceRole": "TASK", "InstanceType": "r5.xlarge", "InstanceCount": 2});
    let request = json!({"JobFlowId": cluster["provider_id"], "InstanceGroups": [own]});
    Console::of(&muster.cloud).call("add_instance_groups", request).await;
    let cluster = eventually("the group's nodes", async || {
        assert_eq!(muster.drift("etl").await, []);
        Some(muster.cluster("etl").await).filter(|cluster| group(cluster, "managed")["running"] == 2)
    })
    .await;
    assert_eq!((&group(&cluster, "managed")["in_document"], &cluster["hourly_cost"]), (&json!(false), &json!(1.32)));
}
