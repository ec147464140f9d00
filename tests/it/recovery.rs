//! Whatever becomes of a call, there is one cluster, one group and one step.

use serde_json::{Value, json};

use crate::{
    aws_emr::step,
    harness::{
        process::{python, run},
        *,
    },
};

const UNCLEAR: [&str; 4] = ["drop_reply", "drop_request", "server_error", "server_error_after"];

#[tokio::test]
async fn a_create_with_an_unclear_answer_leaves_one_cluster() {
    let muster = Muster::start().await;
    for (index, effect) in UNCLEAR.into_iter().enumerate() {
        muster.cloud.fail_once("RunJobFlow", json!(effect)).await;
        // The same name at the provider every time: only the token tells them apart.
        let cluster =
            muster.running(&with(&emr(), json!({"name": format!("etl-{index}"), "spec": {"name": "same"}}))).await;
        let all = muster.cloud.inventory().await;
        assert_eq!((all.len(), &all[index]["id"]), (index + 1, &cluster["provider_id"]), "{effect}");
    }
}

#[tokio::test]
async fn a_create_that_the_list_does_not_show_yet_is_waited_for() {
    let muster = Muster::start().await;
    muster.set_account("aws-emr", json!({"settle_seconds": 600})).await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    let accepted = muster.api.post("/clusters", emr()).await;
    eventually("several empty scans", async || {
        (!muster.database.texts("SELECT summary FROM intents WHERE empty_scans >= 3").await.is_empty()).then_some(())
    })
    .await;

    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    assert_eq!(muster.succeeds(accepted).await["provider_id"], muster.cloud.only().await["id"]);
}

#[tokio::test]
async fn a_twin_that_turns_up_after_the_settling_time_is_ended() {
    let muster = Muster::start().await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    let cluster = muster.running(&with_spec(&emr(), json!({"termination_protection": true}))).await;
    assert_eq!(muster.cloud.live().await.len(), 2);

    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    let left =
        eventually("the twin's end", async || Some(muster.cloud.live().await).filter(|live| live.len() == 1)).await;
    assert_eq!(left[0]["id"], cluster["provider_id"]);
    assert_eq!(muster.cluster("etl").await["state"], "running");
}

#[tokio::test]
async fn a_late_twin_that_somebody_gave_work_is_reported_and_stays() {
    let muster = Muster::start().await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    muster.running(&emr()).await;
    let twin = muster.cloud.inventory().await[0]["id"].clone();
    let home = tempfile::TempDir::new().unwrap();
    run(python("add_step.py", home.path()).args([muster.cloud.url(), text(&twin)]), "").await.exits(0);

    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    assert_says(muster.has_event("etl", "twin.reported").await, text(&twin));
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    assert_eq!(muster.cloud.live().await.iter().map(|cluster| &cluster["id"]).collect::<Vec<_>>(), [&twin]);
}

#[tokio::test]
async fn a_terminate_settles_a_create_in_doubt_before_it_counts_as_done() {
    let muster = Muster::start().await;
    create_in_doubt(&muster).await;

    let terminate = muster.api.delete("/clusters/etl").await;
    let job = &terminate.expect(202)["job"];
    eventually("the search", async || muster.job(job).await["progress"].as_str().map(drop)).await;
    assert_eq!(muster.cluster("etl").await["state"], "terminating");
    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    muster.succeeds(terminate).await;
    assert_eq!(muster.cloud.only().await["ended"], true);
}

#[tokio::test]
async fn a_cancelled_create_in_doubt_is_still_tracked() {
    let muster = Muster::start().await;
    muster.set_account("aws-emr", json!({"settle_seconds": 600, "refresh_seconds": 1})).await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    let job = muster.api.post("/clusters", emr()).await.expect(202)["job"].clone();
    muster.has_event("etl", "call.unknown").await;
    muster.api.post(&format!("/jobs/{}/cancel", text(&job["id"])), "").await.expect(200);
    assert_eq!(muster.ended(&job).await["state"], "cancelled");
    assert_eq!(muster.cluster("etl").await["state"], "creating");

    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    assert_eq!(muster.reaches("etl", "running").await["provider_id"], muster.cloud.only().await["id"]);
}

/// It stays in doubt until the list lag is taken away.
pub async fn create_in_doubt(muster: &Muster) {
    muster.set_account("aws-emr", json!({"settle_seconds": 600})).await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    muster.api.post("/clusters", emr()).await.expect(202);
    muster.has_event("etl", "call.unknown").await;
}

fn with_groups(count: usize) -> Value {
    let groups = (0..count).map(|index| json!({"name": format!("g{index}"), "instance_type": "m5.xlarge"}));
    with_spec(&emr(), json!({"task_instance_groups": groups.collect::<Vec<_>>()}))
}

#[tokio::test]
async fn an_added_group_with_an_unclear_answer_is_there_once() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    for (index, effect) in UNCLEAR.into_iter().enumerate() {
        muster.cloud.fail_once("AddInstanceGroups", json!(effect)).await;
        muster.succeeds(muster.put(&with_groups(index + 1)).await).await;
        assert_eq!(muster.cloud.only().await["groups"].as_array().unwrap().len(), index + 3, "{effect}");
    }
}

#[tokio::test]
async fn a_group_that_arrives_late_is_drained() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.cloud.fail_once("AddInstanceGroups", json!({"late": {"ms": 5000}})).await;
    muster.succeeds(muster.put(&with_groups(1)).await).await;
    muster.has_event("etl", "call.late").await;
    eventually("the drain", async || (muster.cloud.only().await["groups"][3]["requested"] == 0).then_some(())).await;
    assert_eq!(muster.cloud.only().await["groups"][2]["requested"], 1);
}

#[tokio::test]
async fn a_resize_that_overtakes_a_newer_one_is_undone() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.cloud.fail_once("ModifyInstanceGroups", json!({"late": {"ms": 5000}})).await;
    muster.scale("etl", "core", 8).await.expect(202);
    muster.has_event("etl", "job.delayed").await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;

    assert_says(muster.has_event("etl", "call.late").await, "resize core to 8");
    assert_eq!(muster.ended(&muster.api.items("/jobs").await[0]).await["requested_by"], "muster");
    assert_eq!(group(&muster.cloud.only().await, "core")["running"], 3);
}

#[tokio::test]
async fn a_step_is_never_sent_twice() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_reply")).await;
    muster.succeeds(muster.put(&with_spec(&emr(), json!({"steps": [step("found")]}))).await).await;

    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    let document = with_spec(&emr(), json!({"steps": [step("found"), step("lost")]}));
    assert_eq!(muster.fails(muster.put(&document).await).await["code"], "outcome_unknown");
    muster
        .succeeds(muster.put(&with_spec(&document, json!({"core_instance_group": {"instance_count": 3}}))).await)
        .await;
    assert_eq!(muster.cloud.take_writes().await.0, ["AddJobFlowSteps", "AddJobFlowSteps", "ModifyInstanceGroups"]);
}

#[tokio::test]
async fn calls_that_are_safe_to_repeat_get_through_passing_faults() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("DescribeCluster", json!("server_error")).await;
    muster.cloud.fail_once("ModifyInstanceGroups", json!("throttle")).await;
    muster.cloud.fail_once("ModifyInstanceGroups", json!("drop_request")).await;
    let job = muster.ended(&muster.scale("etl", "core", 3).await.expect(202)["job"]).await;
    assert_eq!((&job["state"], &job["attempts"]), (&json!("succeeded"), &json!(3)), "throttling costs no attempt");

    muster.cloud.fail_once("TerminateJobFlows", json!("drop_reply")).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn a_cluster_whose_document_cannot_be_read_can_still_be_terminated() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.database.run("UPDATE revisions SET format = 999").await;
    let cluster = muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    assert_eq!((&cluster["state"], &cluster["document"]), (&json!("terminated"), &Value::Null));
    assert!(muster.cloud.live().await.is_empty());
}
