//! The queue: newer wishes, cancel and retry, leases, and the sync.

use std::time::Duration;

use muster::store::queue;
use muster_core::model::JobType;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::harness::*;

#[tokio::test]
async fn the_newest_size_wins_even_when_it_is_the_one_before() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    for last in [3, 3] {
        muster.cloud.freeze().await;
        muster.cloud.forget_calls().await;
        // Stopped before it looks again, so the stale read that follows a resize is left for the next job.
        muster.cloud.fail_once("ModifyInstanceGroups", json!({"delay": {"ms": 500}})).await;
        let first = muster.scale("etl", "core", 8).await.expect(202)["job"].clone();
        muster.cloud.has_been_asked("ModifyInstanceGroups").await;
        let second = muster.put(&with_spec(&emr(), json!({"core_instance_group": {"instance_count": last}}))).await;
        let superseded = muster.ended(&first).await;
        assert_eq!(
            (&superseded["state"], &superseded["superseded_by"]),
            (&json!("cancelled"), &second.expect(202)["job"]["id"])
        );

        muster.cloud.thaw().await;
        muster.succeeds(second).await;
        assert_eq!(group(&muster.cloud.only().await, "core")["running"], last);
    }
}

#[tokio::test]
async fn a_terminate_does_not_queue_behind_a_stuck_create() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    muster.api.post("/clusters", emr()).await.expect(202);
    muster.has_event("etl", "job.progress").await;
    let terminate = muster.api.delete("/clusters/etl").await;
    muster.cloud.has_been_asked("TerminateJobFlows").await;

    assert_eq!(muster.api.delete("/clusters/etl").await.expect(202)["job"]["id"], terminate.expect(202)["job"]["id"]);
    muster.scale("etl", "core", 3).await.refused(409, "conflict");
    muster.put(&emr()).await.refused(409, "conflict");
    muster.cloud.thaw().await;
    assert_eq!(muster.succeeds(terminate).await["state"], "terminated");
}

#[tokio::test]
async fn a_scale_during_the_create_is_carried_out_after_it() {
    let muster = Muster::start().await;
    muster.cloud.fail_once("RunJobFlow", json!({"delay": {"ms": 500}})).await;
    muster.api.post("/clusters", emr()).await.expect(202);
    muster.cloud.has_been_asked("RunJobFlow").await;
    assert_eq!(group(&muster.succeeds(muster.scale("etl", "core", 4).await).await, "core")["running"], 4);
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow", "ModifyInstanceGroups"]);
}

#[tokio::test]
async fn jobs_wait_in_the_database_until_there_is_a_worker() {
    let mut muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let kept = muster.api.post("/clusters", emr()).await;
    let cancelled = muster.api.post("/clusters", with(&emr(), json!({"name": "cancelled"}))).await.expect(202);
    let cancel = format!("/jobs/{}/cancel", text(&cancelled["job"]["id"]));
    assert_eq!(muster.api.post(&cancel, "").await.expect(200)["state"], "cancelled");
    muster.api.post(&cancel, "").await.refused(409, "conflict");
    muster.api.post("/clusters", with(&emr(), json!({"name": "terminated"}))).await.expect(202);
    let terminate = muster.api.delete("/clusters/terminated").await;
    assert_eq!(muster.cluster("etl").await["state"], "pending");

    muster.settings.no_worker = false;
    muster.restart().await;
    assert_eq!(muster.succeeds(terminate).await["state"], "terminated");
    assert_eq!(muster.succeeds(kept).await["provider_id"], muster.cloud.only().await["id"]);
    assert_eq!(muster.cluster("cancelled").await["state"], "failed");
}

#[tokio::test]
async fn a_failed_change_stays_visible_and_can_be_tried_again() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let refusal = json!({"reject": {"code": "ValidationException", "message": "Not today."}});
    muster.cloud.fail("ModifyInstanceGroups", refusal, 2).await;
    let first = muster.scale("etl", "core", 4).await;
    let first_id = first.expect(202)["job"]["id"].clone();
    assert_says(muster.fails(first).await, "Not today.");

    let cluster = muster.cluster("etl").await;
    assert_eq!(
        (&cluster["state"], &cluster["revision"], &cluster["applied_revision"]),
        (&json!("running"), &json!(2), &json!(1))
    );
    let change = json!({"path": "spec.core_instance_group.instance_count", "from": 2, "to": 4, "effect": "in_place"});
    assert_eq!(muster.api.post("/plans", &cluster["document"]).await.expect(200)["changes"], json!([change]));

    let again = muster.ended(&muster.put(&cluster["document"]).await.expect(202)["job"]).await;
    muster.api.post(&format!("/jobs/{}/retry", text(&first_id)), "").await.refused(409, "conflict");
    let retry = muster.api.post(&format!("/jobs/{}/retry", text(&again["id"])), "").await.expect(202);
    assert_eq!(muster.ended(&retry).await["state"], "succeeded");
    let cluster = muster.cluster("etl").await;
    assert_eq!((&cluster["applied_revision"], &cluster["state_reason"]), (&json!(2), &Value::Null));
}

#[tokio::test]
async fn a_scale_does_not_revive_a_change_that_failed() {
    let muster = Muster::start().await;
    let document =
        with_spec(&emr(), json!({"task_instance_groups": [{"name": "burst", "instance_type": "m5.xlarge"}]}));
    muster.running(&document).await;
    muster
        .cloud
        .fail_once("ModifyInstanceGroups", json!({"reject": {"code": "ValidationException", "message": "Quota."}}))
        .await;
    muster.fails(muster.scale("etl", "burst", 2000).await).await;

    let problem = muster.scale("etl", "core", 3).await.refused(409, "conflict");
    assert_eq!(problem["errors"][0]["path"], "spec.task_instance_groups[0].instance_count");
    muster.succeeds(muster.scale("etl", "burst", 2).await).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
}

#[tokio::test]
async fn applying_again_does_not_pass_off_a_failed_create_as_done() {
    let muster = Muster::start().await;
    let pool = document_in(&file("examples/flexibleengine-cce/minimal.yaml"));
    let sold_out = with_spec(&pool, json!({"flavor_id": "soldout.large.4"}));
    for _ in 0..2 {
        assert_eq!(muster.fails(muster.put(&sold_out).await).await["code"], "no_capacity");
    }
    muster.cloud.only().await;
}

#[tokio::test]
async fn a_retried_scale_is_sent_even_if_the_document_had_that_size() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 3})).await;
    muster
        .cloud
        .fail_once("ModifyInstanceGroups", json!({"reject": {"code": "ValidationException", "message": "No."}}))
        .await;
    let failed = muster.ended(&muster.scale("etl", "core", 2).await.expect(202)["job"]).await;
    muster.ended(&muster.api.post(&format!("/jobs/{}/retry", text(&failed["id"])), "").await.expect(202)).await;
    assert_eq!(group(&muster.cloud.only().await, "core")["running"], 2);
}

#[tokio::test]
async fn a_change_that_never_finishes_times_out_and_keeps_the_cluster() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.freeze().await;
    let scale = muster.scale("etl", "core", 4).await;
    let job = &scale.expect(202)["job"];
    muster.cloud.has_been_asked("ModifyInstanceGroups").await;
    // After the stale first read, which would otherwise be a reason to send the size again.
    eventually("the resize", async || {
        (group(&muster.cluster("etl").await, "core")["state"] == "resizing").then_some(())
    })
    .await;
    muster.database.run("UPDATE intents SET settled_at = now() - interval '3 hours'").await;
    assert_eq!(muster.ended(job).await["error"]["code"], "timed_out");
    assert_eq!(muster.cluster("etl").await["state"], "running");
}

#[tokio::test]
async fn a_worker_whose_lease_ran_out_can_no_longer_write() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    muster.api.post("/clusters", emr()).await.expect(202);
    let (mut db, life) = (muster.database.connect().await, Duration::from_secs(600));
    let paused = queue::claim(&mut db, life, &[], None).await.unwrap().unwrap();
    assert!(queue::claim(&mut db, life, &[], None).await.unwrap().is_none());

    // Nor does a newer job of the cluster start beside the one that is running.
    muster.scale("etl", "core", 3).await.expect(202);
    assert!(queue::claim(&mut db, life, &[], None).await.unwrap().is_none());

    muster.database.run("UPDATE jobs SET lease_until = now() WHERE state = 'running'").await;
    let successor = queue::claim(&mut db, life, &[], None).await.unwrap().unwrap();
    assert_eq!(successor.id, paused.id);
    assert!(queue::renew(&mut db, &paused, life).await.unwrap().is_none());
    assert!(queue::renew(&mut db, &successor, life).await.unwrap().unwrap().stop.is_some());
}

#[tokio::test]
async fn the_sync_sees_what_happens_outside_and_changes_nothing() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 6})).await;
    assert_says(muster.has_event("etl", "cluster.observed").await, "of 6 running");

    muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
    assert_says(&muster.reaches("etl", "terminated").await["state_reason"], "user request");
    assert!(muster.cloud.take_writes().await.0.is_empty());
    assert_says(&muster.api.post("/plans", emr()).await.expect(200)["warnings"], "has ended");
}

#[tokio::test]
async fn the_database_agrees_with_the_table_of_job_types_on_what_is_maintenance() {
    let muster = Muster::start().await;
    let rule = "SELECT generation_expression::text FROM information_schema.columns
                WHERE table_name = 'jobs' AND column_name = 'upkeep'";
    let rule = muster.database.texts(rule).await.remove(0);
    for job_type in JobType::VARIANTS {
        let found =
            muster.database.texts(&format!("SELECT ({rule})::text FROM (SELECT '{job_type}'::text AS type) j")).await;
        assert_eq!(found, [job_type.traits().is_maintenance.to_string()], "{job_type}");
    }
}
