//! Timeouts, retries and fallbacks. Each kind's own signs of a lack of capacity are tested in its folder.

use serde_json::{Value, json};

use crate::harness::*;

fn subnet(id: &str) -> Value {
    json!({"ec2_attributes": {"subnet_id": id}})
}

fn short_of_capacity(provisioning: Value) -> Value {
    with(&with_spec(&emr(), subnet("subnet-full")), json!({"provisioning": provisioning}))
}

async fn subnets_tried(muster: &Muster) -> Vec<Value> {
    let bodies = muster.cloud.take_writes().await.1;
    bodies.iter().filter_map(|body| body["Instances"].get("Ec2SubnetId").cloned()).collect()
}

#[tokio::test]
async fn the_fallback_that_wins_is_neither_drift_nor_a_change() {
    let muster = Muster::start().await;
    let winner =
        json!({"ec2Attributes": {"subnetId": "subnet-b"}, "core_instance_group": {"instance_type": "r5.xlarge"}});
    let document = short_of_capacity(json!({"fallbacks": [subnet("subnet-full-too"), winner, subnet("subnet-c")]}));
    let cluster = muster.succeeds(muster.api.post("/clusters", &document).await).await;
    assert_eq!(subnets_tried(&muster).await, ["subnet-full", "subnet-full-too", "subnet-b"]);
    assert_eq!((&cluster["fallback"], &group(&cluster, "core")["instance_types"]), (&json!(1), &json!(["r5.xlarge"])));
    assert_eq!(muster.cloud.live().await.len(), 1);

    let events = muster.api.items("/clusters/etl/events?limit=500").await;
    let of_type = |name: &str| events.iter().filter(|event| event["type"] == name).collect::<Vec<_>>();
    assert_eq!((of_type("provisioning.failed").len(), of_type("cluster.terminating").len()), (2, 0));
    assert_says(of_type("provisioning.failed")[0], "capacity");
    assert_says(of_type("provisioning.failed")[0], "Next is fallbacks[1]");

    assert_eq!(muster.drift("etl").await, []);
    assert_eq!(muster.api.post("/plans", &document).await.expect(200)["action"], "none");
    // Neither dropping the list nor spelling out what won touches the cluster.
    muster.put(&with(&document, json!({"provisioning": null}))).await.expect(200);
    muster.put(&with_spec(&emr(), subnet("subnet-b"))).await.expect(200);
    muster.put(&with_spec(&emr(), subnet("subnet-c"))).await.refused(409, "replacement_required");
    assert_eq!(
        group(&muster.succeeds(muster.scale("etl", "core", 3).await).await, "core")["instance_types"][0],
        "r5.xlarge"
    );
    assert_eq!(muster.cloud.take_writes().await.0, ["ModifyInstanceGroups"]);
}

#[tokio::test]
async fn a_group_from_a_fallbacks_list_still_scales() {
    let muster = Muster::start().await;
    let tasks =
        |size: &str| json!({"task_instance_groups": [{"name": "burst", "instance_type": size, "instance_count": 1}]});
    let fallback = with(&tasks("r5.xlarge"), subnet("subnet-b"));
    muster.running(&with_spec(&short_of_capacity(json!({"fallbacks": [fallback]})), tasks("m5.xlarge"))).await;
    for count in [3, 1] {
        let cluster = muster.succeeds(muster.scale("etl", "burst", count).await).await;
        assert_eq!(group(&cluster, "burst")["running"], count);
        assert_eq!(muster.api.post("/plans", &cluster["document"]).await.expect(200)["action"], "none");
        assert_eq!(muster.cloud.take_writes().await.0, ["ModifyInstanceGroups"]);
    }
}

#[tokio::test]
async fn when_all_attempts_fail_nothing_is_left_and_the_last_cause_is_given() {
    let muster = Muster::start().await;
    let document = short_of_capacity(json!({"retries": 1, "fallbacks": [subnet("subnet-full-too")]}));
    assert_says(muster.fails(muster.api.post("/clusters", document).await).await, "capacity");
    assert_eq!(subnets_tried(&muster).await, ["subnet-full", "subnet-full-too"].repeat(2));
    assert_eq!((&muster.cluster("etl").await["state"], muster.cloud.live().await), (&json!("failed"), Vec::new()));
}

#[tokio::test]
async fn another_failure_is_retried_as_it_was_and_a_failed_step_never() {
    let step = json!({"name": "s", "action_on_failure": "TERMINATE_CLUSTER", "hadoop_jar_step": {"jar": "a", "args": ["fail"]}});
    let cases =
        [(json!({"bootstrap_actions": [{"name": "x", "path": "s3://b/fail.sh"}]}), 3), (json!({"steps": [step]}), 1)];
    for (spec, creates) in cases {
        let muster = Muster::start().await;
        let provisioning = json!({"provisioning": {"retries": 2, "fallbacks": [subnet("subnet-b")]}});
        // So fast that the step has failed before Muster first sees the cluster.
        muster.cloud.control(reqwest::Method::POST, "/clock", json!({"speed": 10_000})).await;
        muster.fails(muster.api.post("/clusters", with(&with_spec(&emr(), spec), provisioning)).await).await;
        assert_eq!(subnets_tried(&muster).await, vec!["subnet-0a1b2c3d"; creates]);
    }
}

#[tokio::test]
async fn an_attempt_that_takes_too_long_is_ended_before_the_next() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let document = with(&emr(), json!({"provisioning": {"timeout": "30m", "fallbacks": [subnet("subnet-b")]}}));
    let accepted = muster.api.post("/clusters", document).await;
    muster.has_event("etl", "call.sent").await;
    muster.database.run("UPDATE resources SET accepted_at = now() - interval '31 minutes'").await;
    assert_says(muster.has_event("etl", "provisioning.failed").await, "Not running after 30m");
    muster.cloud.has_been_asked("TerminateJobFlows").await;
    muster.cloud.thaw().await;
    assert_eq!(muster.succeeds(accepted).await["fallback"], 0);
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow", "TerminateJobFlows", "RunJobFlow"]);
}

#[tokio::test]
async fn the_timeout_never_ends_a_cluster_whose_create_was_cancelled_long_ago() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let job = muster.api.post("/clusters", with(&emr(), json!({"provisioning": {"timeout": "30m"}}))).await.expect(202);
    muster.has_event("etl", "call.sent").await;
    muster.api.post(&format!("/jobs/{}/cancel", text(&job["job"]["id"])), "").await.expect(200);
    muster.ended(&job["job"]).await;
    muster.database.run("UPDATE resources SET accepted_at = now() - interval '7 days'").await;
    muster.cloud.thaw().await;
    assert_eq!(group(&muster.succeeds(muster.scale("etl", "core", 4).await).await, "core")["running"], 4);
}

#[tokio::test]
async fn a_replacement_falls_back_too() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let new =
        muster.succeeds(muster.replace(&short_of_capacity(json!({"fallbacks": [subnet("subnet-b")]}))).await).await;
    assert_eq!((&new["fallback"], &new["outputs"]["subnet_id"]), (&json!(0), &json!("subnet-b")));
    assert_eq!(muster.cloud.live().await.len(), 1);
    assert_eq!(muster.api.post("/plans", &new["document"]).await.expect(200)["action"], "none");
}

#[tokio::test]
async fn a_fallback_is_checked_when_it_is_written() {
    let muster = Muster::start().await;
    let cases = [
        (json!({"ec2_attributes": {"subnet": "a"}}), ".ec2_attributes.subnet", "did you mean `subnet_id`"),
        (json!({"service_role": null}), ".service_role", "is required"),
        (json!({"core_instance_group": {"instance_count": 9}}), ".core_instance_group.instance_count", "a size"),
        (json!({"core_instance_group": null}), "", "must keep the groups"),
        (json!({"region": "eu-west-1"}), ".region", "another region"),
        (json!({"tags": {"muster:team": "x"}}), r#".tags["muster:team"]"#, "reserved"),
        (json!("subnet-b"), "", "expected an object"),
    ];
    for (fallback, path, message) in cases {
        let reply = muster.api.post("/plans", with(&emr(), json!({"provisioning": {"fallbacks": [fallback]}}))).await;
        let error = &reply.refused(422, "invalid_document")["errors"][0];
        assert_eq!(error["path"], format!("provisioning.fallbacks[0]{path}"));
        assert_says(error, message);
    }
    for timeout in [json!(30), json!("0s"), json!("1h30")] {
        let reply = muster.api.post("/plans", with(&emr(), json!({"provisioning": {"timeout": timeout}}))).await;
        assert_says(reply.refused(422, "invalid_document"), "provisioning.timeout: expected a duration");
    }
    let mut unsetting = emr();
    unsetting["provisioning"] = json!({"fallbacks": [{"log_uri": null}]});
    assert_says(&muster.api.post("/plans", unsetting).await.expect(200)["changes"], r#""to":{"log_uri":null}"#);

    let secret = json!({"configurations_json": [{"Classification": "x", "Properties": {"db.password": "hunter2"}}]});
    let plan = muster.api.post("/plans", with(&emr(), json!({"provisioning": {"fallbacks": [secret]}}))).await;
    assert!(!plan.expect(200).to_string().contains("hunter2"), "{}", plan.text);
}
