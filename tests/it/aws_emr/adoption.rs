//! Clusters that Muster did not make, or has forgotten.

use serde_json::{Value, json};

use super::{console::Console, *};

fn adoption(id: &Value) -> Value {
    json!({"account": "aws-emr", "provider_id": id, "name": "etl"})
}

async fn requested(muster: &Muster) -> Vec<Value> {
    muster.cloud.only().await["groups"].as_array().unwrap().iter().map(|group| group["requested"].clone()).collect()
}

#[tokio::test]
async fn task_groups_with_no_name_or_the_same_name_are_told_apart() {
    let muster = Muster::start().await;
    let tasks =
        [json!({}), json!({"Name": "spot"}), json!({"Name": "spot", "Market": "SPOT"}), json!({"Name": "core"})];
    let id = Console::of(&muster.cloud).launch(&tasks, json!({})).await;
    muster.cloud.forget_calls().await;

    let adopted = muster.succeeds(muster.api.post("/adoptions", adoption(&id)).await).await;
    let groups = adopted["document"]["spec"]["task_instance_groups"].as_array().unwrap();
    assert_eq!(groups.iter().map(|group| &group["name"]).collect::<Vec<_>>(), ["task", "spot", "spot-2", "core-2"]);
    assert_eq!(muster.cloud.take_writes().await.0, ["AddTags"]);
    assert_eq!(muster.drift("etl").await, []);
    assert!(muster.api.items("/clusters/etl/nodes").await.iter().any(|node| node["group"] == "spot-2"));

    let mut document = muster.succeeds(muster.scale("etl", "spot-2", 3).await).await["document"].take();
    document["spec"]["task_instance_groups"].as_array_mut().unwrap().remove(0);
    muster.succeeds(muster.put(&document).await).await;
    assert_eq!(requested(&muster).await, [1, 2, 0, 1, 3, 1]);
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn a_document_is_read_without_what_emr_filled_in_and_without_steps() {
    let muster = Muster::start().await;
    let extra = json!({
        "Steps": [{"Name": "theirs", "HadoopJarStep": {"Jar": "theirs.jar"}}],
        "BootstrapActions": [{"Name": "prepare", "ScriptBootstrapAction": {"Path": "s3://b/prepare.sh"}}],
        "AutoTerminationPolicy": {"IdleTimeout": 604800},
        "AutoScalingRole": "scaler",
    });
    let id = Console::of(&muster.cloud).launch(&[json!({"AutoScalingPolicy": policy(1, 4)})], extra).await;
    let arn = json!(format!("arn:aws:elasticmapreduce:us-east-1:123456789012:cluster/{}", text(&id)));
    let elsewhere = json!(text(&arn).replace("us-east-1", "eu-west-1"));
    assert_says(muster.api.post("/adoptions", adoption(&elsewhere)).await.expect(422), "has no cluster");

    let adopted = muster.succeeds(muster.api.post("/adoptions", adoption(&arn)).await).await;
    assert_eq!(adopted["provider_id"], id);
    let spec = &adopted["document"]["spec"];
    assert_eq!((&spec["log_uri"], &spec["tags"]), (&json!("s3://logs/emr/"), &json!({"env": "test"})));
    assert_eq!(spec["bootstrap_actions"][0]["path"], "s3://b/prepare.sh");
    assert_eq!(spec["auto_termination_policy"]["idle_timeout"], 604800);
    assert_eq!(spec["task_instance_groups"][0]["autoscaling_policy"]["Constraints"]["MaxCapacity"], 4);
    for filling in ["theirs", "gp2", "sg-", "TERMINATE_AT", "JobFlowId"] {
        assert!(!spec.to_string().contains(filling), "{filling} in {spec}");
    }
}

#[tokio::test]
async fn steps_and_groups_that_a_document_names_are_not_made_again() {
    let muster = Muster::start().await;
    let id = Console::of(&muster.cloud).launch(&[json!({"InstanceType": "r5.xlarge"}), json!({})], json!({})).await;
    let spec =
        json!({"name": "Made by hand", "steps": [step("load")], "task_instance_groups": [task_group("burst", 1)]});
    let document = with_spec(&emr(), spec);
    muster.cloud.forget_calls().await;
    muster.succeeds(muster.api.post("/adoptions", with(&adoption(&id), json!({"document": document}))).await).await;

    let more = json!({"steps": [step("load"), step("report")], "task_instance_groups": [task_group("burst", 4)]});
    muster.succeeds(muster.put(&with_spec(&document, more)).await).await;
    let (names, bodies) = muster.cloud.take_writes().await;
    assert_eq!(names, ["AddTags", "ModifyInstanceGroups", "AddJobFlowSteps"]);
    assert_says(&bodies[2], "report");
    assert_eq!(requested(&muster).await, [1, 2, 1, 4]);
}

#[tokio::test]
async fn a_group_that_muster_once_added_stays_though_the_document_leaves_it_out() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    let grown = with_spec(&emr(), json!({"task_instance_groups": [task_group("burst", 3)]}));
    muster.succeeds(muster.put(&grown).await).await;
    muster.forget("etl").await;

    muster.succeeds(muster.adopt(&cluster, json!({"document": emr()})).await).await;
    muster.succeeds(muster.scale("etl", "core", 4).await).await;
    assert_eq!(requested(&muster).await, [1, 4, 3]);
}

#[tokio::test]
async fn a_cluster_that_sets_every_field_is_adopted_unchanged_with_and_without_its_document() {
    for spec in files_in("tests/specs/aws-emr") {
        let muster = Muster::start().await;
        let document = json!({"name": "etl", "kind": "aws-emr", "spec": document_in(&spec)});
        let document = with_spec(&document, json!({"auto_termination_policy": {"idle_timeout": 604800}}));
        let cluster = muster.running(&document).await;
        assert_eq!(muster.drift("etl").await, [], "{spec:?}");

        for given in [json!({"document": document}), json!({})] {
            muster.forget("etl").await;
            muster.succeeds(muster.adopt(&cluster, given).await).await;
            assert_eq!(muster.drift("etl").await, [], "{spec:?}");
        }
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{spec:?}");
    }
}
