//! Transient clusters: one job that creates, runs the steps, and terminates whatever happens.

mod alerts;
mod failures;
pub mod named;

use serde_json::{Value, json};

use crate::{
    aws_emr::{
        step,
        steps::{STEPS, advance, job, step_is},
    },
    harness::*,
    steps::{LONG, LONG_SECONDS, outcomes, submitted},
};

pub fn transient(steps: &[Value]) -> Value {
    with(&emr(), json!({"steps": steps, "lifetime": {"after_steps": true}}))
}

async fn start(muster: &Muster, document: &Value) -> Value {
    let run = muster.api.post("/clusters", document).await.expect(202)["job"].take();
    assert_eq!(run["type"], "run");
    run
}

/// The run's state and the code of its error, after checking that it left nothing behind.
async fn result(muster: &Muster, run: &Value) -> (String, Value) {
    let run = muster.ended(run).await;
    assert!(!muster.cluster(text(&run["cluster_id"])).await["ended_at"].is_null(), "{run}");
    assert_eq!(muster.cloud.live().await, [Value::Null; 0], "{run}");
    (text(&run["state"]).into(), run["error"]["code"].clone())
}

async fn says(muster: &Muster, run: &Value, words: &str) {
    eventually(words, async || muster.job(run).await["progress"].to_string().contains(words).then_some(())).await;
}

#[tokio::test]
async fn a_run_outlasts_a_scale_a_second_apply_and_a_restart_and_runs_each_step_once() {
    let mut muster = Muster::start().await;
    let document = transient(&[job("a", &[LONG]), job("b", &[])]);
    muster.cloud.freeze().await;
    let run = start(&muster, &document).await;
    assert_eq!(muster.put(&document).await.expect(202)["job"]["id"], run["id"]);
    let tomorrow = muster.put(&transient(&[job("a", &["tomorrow"])])).await.refused(422, "invalid_document");
    assert_says(tomorrow, "cannot change while the run is under way");
    muster.scale("etl", "core", 3).await.expect(202);
    muster.cloud.thaw().await;

    step_is(&muster, "a", "running").await;
    says(&muster, &run, "Step 1 of 2: `a`").await;
    muster.restart().await;
    advance(&muster, LONG_SECONDS).await;
    assert_eq!(result(&muster, &run).await, ("succeeded".into(), Value::Null));
    assert_eq!(submitted(&muster).await, ["a", "b"]);
    assert_eq!(muster.cluster("etl").await["state"], "terminated");
    let jobs = muster.api.items("/jobs").await;
    let parts: Vec<_> = jobs.iter().rev().filter(|job| job["part_of"] == run["id"]).map(|job| &job["type"]).collect();
    assert_eq!(parts, ["create", "step", "step", "terminate"]);
}

#[tokio::test]
async fn the_cluster_ends_whatever_goes_wrong() {
    let muster = Muster::start().await;
    let steps = |first: Value| transient(&[first, job("never", &[])]);
    let failed = |code: &str| ("failed".to_owned(), json!(code));

    let run = start(&muster, &steps(job("a", &["fail"]))).await;
    assert_eq!(result(&muster, &run).await, failed("step_failed"));
    assert_says(&muster.job(&run).await["error"]["message"], "Step `a` failed");
    assert_eq!(outcomes(&muster).await, ["a failed step_failed", "never cancelled skipped"]);
    muster.api.post(&format!("/jobs/{}/retry", text(&run["id"])), "").await.refused(409, "conflict");

    let run = start(&muster, &steps(with(&job("a", &[LONG]), json!({"timeout": "1s"})))).await;
    assert_eq!(result(&muster, &run).await, failed("timed_out"));

    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    assert_eq!(result(&muster, &start(&muster, &steps(job("a", &[]))).await).await, failed("outcome_unknown"));

    let run = start(&muster, &steps(job("a", &[LONG]))).await;
    step_is(&muster, "a", "running").await;
    muster.api.post(&format!("/jobs/{}/cancel", text(&run["id"])), "").await.expect(200);
    assert_eq!(result(&muster, &run).await, ("cancelled".into(), json!("cancelled")));

    let run = start(&muster, &steps(job("a", &[LONG]))).await;
    step_is(&muster, "a", "running").await;
    muster.api.delete("/clusters/etl").await.expect(202);
    assert_eq!(result(&muster, &run).await, failed("cluster_ended"));
    assert_says(&muster.job(&run).await["error"]["message"], "The cluster was terminated by admin");
    assert_eq!(submitted(&muster).await, ["a"; 5]);

    let unbootable = json!({"bootstrap_actions": [{"name": "x", "path": "s3://b/fail.sh"}]});
    let run = start(&muster, &with_spec(&steps(job("a", &[])), unbootable)).await;
    assert_eq!(result(&muster, &run).await, failed("cluster_ended"));
    assert_says(&muster.job(&run).await["error"]["message"], "The cluster did not come up");

    // A create that is cancelled rolls nothing back, so it is the run that has to end what it made.
    muster.cloud.freeze().await;
    let run = start(&muster, &steps(job("a", &[]))).await;
    muster.reaches("etl", "creating").await;
    let create = &muster.api.items("/jobs?type=create").await[0];
    muster.api.post(&format!("/jobs/{}/cancel", text(&create["id"])), "").await.expect(200);
    muster.reaches("etl", "terminating").await;
    muster.cloud.thaw().await;
    assert_eq!(result(&muster, &run).await.0, "cancelled");
    assert_eq!(submitted(&muster).await.len(), 5);
}

#[tokio::test]
async fn a_run_waits_for_other_work_and_for_protection_and_can_be_told_to_keep_its_cluster() {
    let muster = Muster::start().await;
    let mut of_spec = step("of-spec");
    of_spec["hadoop_jar_step"]["args"] = json!([LONG, "fail"]);
    of_spec["action_on_failure"] = "CONTINUE".into();
    let document = with_spec(&transient(&[job("a", &[])]), json!({"steps": [of_spec], "step_concurrency_level": 2}));
    let protected = with(&document, json!({"protected": true}));
    assert_says(&muster.api.post("/plans", &protected).await.expect(200)["warnings"], "keeps the cluster running");
    let run = start(&muster, &protected).await;
    says(&muster, &run, "the cluster runs on").await;
    assert_eq!(muster.put(&document).await.expect(202)["job"]["id"], run["id"]);
    says(&muster, &run, "Waiting for step `of-spec`").await;
    advance(&muster, LONG_SECONDS).await;
    assert_eq!(result(&muster, &run).await, ("failed".into(), json!("step_failed")));

    for (method, state) in [("cancel", "cancelled"), ("terminate", "failed")] {
        let run = start(&muster, &document).await;
        says(&muster, &run, "Waiting for step `of-spec`").await;
        muster.cloud.freeze().await;
        if method == "cancel" {
            muster.api.post(&format!("/jobs/{}/cancel", text(&run["id"])), "").await.expect(200);
        } else {
            muster.api.delete("/clusters/etl").await.expect(202);
            assert_eq!(muster.put(&document).await.expect(202)["job"]["id"], run["id"]);
        }
        muster.cloud.thaw().await;
        assert_eq!(result(&muster, &run).await.0, state);
    }

    let document = transient(&[job("a", &[LONG])]);
    let run = start(&muster, &document).await;
    step_is(&muster, "a", "running").await;
    muster.put(&with(&document, json!({"lifetime": null}))).await.expect(200);
    advance(&muster, LONG_SECONDS).await;
    assert_eq!([&muster.ended(&run).await["state"], &muster.cluster("etl").await["state"]], ["succeeded", "running"]);
    assert_says(muster.put(&document).await.refused(422, "invalid_document"), "only for a new cluster");
    let stepless = with(&transient(&[]), json!({"name": "other"}));
    assert_says(muster.put(&stepless).await.refused(422, "invalid_document"), "needs at least one step");
}

#[tokio::test]
async fn a_terminate_that_fails_is_tried_again() {
    let muster = Muster::start().await;
    let refusal = json!({"reject": {"code": "ValidationException", "message": "not today"}});
    muster.cloud.fail_once("TerminateJobFlows", refusal).await;
    let run = start(&muster, &transient(&[job("a", &[])])).await;
    says(&muster, &run, "not today").await;
    muster.database.run("UPDATE jobs SET ended_at = ended_at - interval '10 minutes', run_at = now()").await;
    assert_eq!(result(&muster, &run).await.0, "succeeded");
}

#[tokio::test]
async fn a_run_that_needs_approval_is_the_job_that_awaits_it() {
    let muster = Muster::with_policy(json!({"approval_above_hourly_cost": 0})).await;
    let ada = muster.person("ada", "default", "member").await;
    let document = transient(&[job("a", &[])]);
    for (verb, state, made) in [("reject", "cancelled", 0), ("approve", "succeeded", 1)] {
        let run = ada.post("/clusters", &document).await.expect(202)["job"].take();
        assert_eq!([&run["type"], &run["state"]], ["run", "awaiting_approval"]);
        assert_eq!(ada.put("/clusters/etl", &document).await.expect(202)["job"]["id"], run["id"]);
        ada.post(STEPS, job("early", &[])).await.refused(409, "conflict");
        muster.api.post(&format!("/approvals/{}/{verb}", text(&run["id"])), "").await.expect(200);
        assert_eq!(result(&muster, &run).await.0, state);
        assert_eq!((muster.cloud.inventory().await.len(), submitted(&muster).await.len()), (made, made));
        assert_eq!(muster.cluster("etl").await["state"], "terminated");
    }
}
