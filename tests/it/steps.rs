//! What holds for steps on every kind that runs them. EMR stands in, since it takes no token.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    aws_emr::{
        console::Console,
        steps::{STEPS, advance, job, logging_to, step_is},
    },
    every_kind::minimal,
    harness::*,
};

/// As long as a simulated step can be: it ends when a test moves the clock.
pub const LONG: &str = "seconds=604800";
pub const LONG_SECONDS: u64 = 604_800;

/// The names of the steps that reached EMR since its calls were last forgotten, without their tokens.
pub async fn submitted(muster: &Muster) -> Vec<String> {
    let calls = muster.cloud.calls().await.into_iter().filter(|call| call["operation"] == "AddJobFlowSteps");
    calls.map(|call| text(&call["request"]["Steps"][0]["Name"]).split(' ').next().unwrap().into()).collect()
}

/// Oldest first, each as "name state", with the code of its error if it has one.
pub async fn outcomes(muster: &Muster) -> Vec<String> {
    let words = |step: &Value| {
        let words = [&step["name"], &step["state"], &step["error"]["code"]].map(Value::as_str);
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    muster.api.items(STEPS).await.iter().rev().map(words).collect()
}

async fn submit(muster: &Muster, step: Value) -> Value {
    muster.api.post(STEPS, step).await.expect(202)["job"].take()
}

#[tokio::test]
async fn steps_wait_for_the_cluster_and_reach_it_in_order_after_those_of_the_document() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let document = with(&emr(), json!({"steps": [job("a", &[]), job("b", &["fail"]), job("c", &[])]}));
    let create = muster.api.post("/clusters", &document).await.expect(202)["job"].take();
    let mut jobs = Vec::new();
    for name in ["d", "withdrawn", "e", "f"] {
        jobs.push(submit(&muster, job(name, &[])).await);
    }
    muster.api.post(&format!("{STEPS}/withdrawn/cancel"), "").await.expect(202);
    assert_eq!(muster.ended(&jobs[1]).await["error"]["message"], "Cancelled by admin.");
    muster.cloud.thaw().await;

    assert_eq!([&create["type"], &muster.ended(&create).await["state"]], ["create", "succeeded"]);
    for job in &jobs {
        muster.ended(job).await;
    }
    assert_eq!(submitted(&muster).await, ["a", "b", "d", "e", "f"]);
    assert_eq!(
        outcomes(&muster).await.join(", "),
        "a succeeded, b failed step_failed, c cancelled skipped, d succeeded, withdrawn cancelled cancelled, \
         e succeeded, f succeeded"
    );
    assert_eq!(muster.api.items("/jobs?type=step").await.len(), 7);
    assert_says(muster.has_event("etl", "step.failed").await, "Step `b` failed");

    // Neither an edit of them nor a new resource runs them again.
    let edited = with(&document, json!({"steps": [job("g", &[])]}));
    assert_says(&muster.api.post("/plans", &edited).await.expect(200)["warnings"], "neither runs nor stops any");
    muster.put(&edited).await.expect(200);
    muster.succeeds(muster.replace(&with_spec(&edited, json!({"release_label": "emr-7.4.0"}))).await).await;
    assert_eq!((submitted(&muster).await.len(), outcomes(&muster).await.len()), (5, 7));
}

#[tokio::test]
async fn a_step_outlasts_changes_and_faults_but_not_its_time_or_its_cluster() {
    let muster = Muster::start().await;
    muster.running(&with_spec(&emr(), json!({"step_concurrency_level": 5}))).await;
    let long = submit(&muster, job("long", &[LONG])).await;
    step_is(&muster, "long", "running").await;
    muster.cloud.fail("DescribeStep", json!({"reject": {"code": "ValidationException", "message": "no"}}), 1).await;
    assert_eq!(muster.succeeds(muster.scale("etl", "core", 3).await).await["state"], "running");

    let timed = submit(&muster, with(&job("timed", &[LONG]), json!({"timeout": "1s"}))).await;
    let error = muster.ended(&timed).await["error"].take();
    assert_eq!([&error["code"], &error["message"]], ["timed_out", "It reached its `timeout` of 1s, and was stopped."]);
    assert_eq!(step_is(&muster, "timed", "failed").await["provider_state"], "CANCELLED");

    // Cancelling its job stops a step, and retrying that submits a new one.
    muster.api.post(&format!("/jobs/{}/cancel", text(&long["id"])), "").await.expect(200);
    assert_eq!(muster.ended(&long).await["state"], "cancelled");
    muster.api.post(&format!("{STEPS}/long/cancel"), "").await.expect(202);
    muster.api.post(&format!("{STEPS}/timed/cancel"), "").await.refused(409, "conflict");
    let again = muster.api.post(&format!("/jobs/{}/retry", text(&long["id"])), "").await.expect(202);
    assert_eq!(step_is(&muster, "long", "running").await["job_id"], again["id"]);

    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    assert_eq!(muster.ended(&again).await["state"], "cancelled");
    assert_eq!(submitted(&muster).await, ["long", "timed", "long"]);
    muster.api.post(STEPS, job("late", &[])).await.refused(409, "conflict");
}

#[tokio::test]
async fn a_worker_that_stops_in_the_middle_of_a_submit_leaves_one_step() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!({"delay": {"ms": 20_000}})).await;
    let accepted = muster.api.post(STEPS, job("once", &[])).await;
    muster.cloud.has_been_asked("AddJobFlowSteps").await;
    muster.database.run("UPDATE jobs SET lease_until = now() WHERE state = 'running'").await;
    muster.succeeds(accepted).await;
    assert_eq!((submitted(&muster).await, outcomes(&muster).await.len()), (vec!["once".into()], 1));

    // A refusal is known to have had no effect.
    muster.cloud.fail_once("AddJobFlowSteps", json!("throttle")).await;
    muster.succeeds(muster.api.post(STEPS, job("throttled", &[])).await).await;
    let refusal = json!({"reject": {"code": "ValidationException", "message": "not today"}});
    muster.cloud.fail_once("AddJobFlowSteps", refusal).await;
    assert_says(muster.fails(muster.api.post(STEPS, job("refused", &[])).await).await, "not today");
    assert_eq!(outcomes(&muster).await, ["once succeeded", "throttled succeeded", "refused failed provider_refused"]);
}

#[tokio::test]
async fn a_step_that_arrives_after_it_was_given_up_is_taken_back_by_the_sync() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    assert_eq!(
        muster.fails(muster.api.post(STEPS, with(&job("tardy", &[LONG]), json!({"timeout": "1s"}))).await).await["code"],
        "outcome_unknown"
    );
    let request = muster.cloud.take_writes().await.1.remove(0);
    Console::of(&muster.cloud).call("add_job_flow_steps", request).await;

    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    muster.has_event("etl", "call.late").await;
    let has_timed_out = async || (outcomes(&muster).await == ["tardy failed timed_out"]).then_some(());
    eventually("its timeout", has_timed_out).await;
}

#[tokio::test]
async fn a_cancelled_create_takes_its_steps_along_and_only_the_front_of_a_queue_is_asked_about() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let accepted = muster.api.post("/clusters", with(&emr(), json!({"steps": [job("first", &[])]}))).await.expect(202);
    muster.reaches("etl", "creating").await;
    muster.api.post(&format!("/jobs/{}/cancel", text(&accepted["job"]["id"])), "").await.expect(200);
    assert_says(&step_is(&muster, "first", "cancelled").await["error"]["message"], "did not come up");
    advance(&muster, 600).await;
    muster.cloud.thaw().await;
    muster.drift("etl").await;

    let mut last = submit(&muster, job("long", &[LONG])).await;
    for name in ["a", "b", "c", "d"] {
        last = submit(&muster, job(name, &[])).await;
    }
    let is_queued = async || muster.job(&last).await["progress"].to_string().contains("at the provider").then_some(());
    eventually("the last step's turn", is_queued).await;
    assert_eq!(step_is(&muster, "d", "pending").await["observed_at"], Value::Null);
    advance(&muster, LONG_SECONDS).await;
    assert_eq!(muster.ended(&last).await["state"], "succeeded");
}

#[tokio::test]
async fn a_replacement_waits_for_a_running_step_and_a_new_one_for_the_replacement() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    submit(&muster, job("before", &[LONG])).await;
    step_is(&muster, "before", "running").await;
    let replace = muster.replace(&with_spec(&emr(), json!({"release_label": "emr-7.4.0"}))).await;
    let after = submit(&muster, job("after", &[])).await;
    let replace_job = replace.expect(202)["job"].take();
    let waits = async || muster.job(&replace_job).await["progress"].to_string().contains("1 step").then_some(());
    eventually("the wait for the step", waits).await;
    advance(&muster, LONG_SECONDS).await;

    let new = muster.succeeds(replace).await;
    muster.ended(&after).await;
    step_is(&muster, "before", "succeeded").await;
    let calls = muster.cloud.calls().await.into_iter().filter(|call| call["operation"] == "AddJobFlowSteps");
    let targets: Vec<_> = calls.map(|call| call["request"]["JobFlowId"].clone()).collect();
    assert_eq!(targets, [old["provider_id"].clone(), new["provider_id"].clone()]);
}

#[tokio::test]
async fn a_cluster_that_is_only_watched_or_is_forgotten_has_no_step_sent_or_stopped() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let long = submit(&muster, job("long", &[LONG])).await;
    step_is(&muster, "long", "running").await;
    muster.api.patch("/clusters/etl", json!({"observe_only": true})).await.expect(200);
    muster.api.post(STEPS, job("other", &[])).await.refused(409, "observe_only");
    muster.api.post(&format!("{STEPS}/long/cancel"), "").await.refused(409, "observe_only");
    muster.forget("etl").await;
    assert_eq!(muster.ended(&long).await["error"]["code"], "forgotten");
    assert_eq!(muster.cloud.take_writes().await.0, ["AddJobFlowSteps"]);
}

#[tokio::test]
async fn a_bad_step_is_refused_by_its_field_and_a_kind_without_steps_says_why() {
    let rules =
        json!([{"path": "steps[*].file", "pattern": "s3://etl/.*"}, {"path": "steps[*].timeout", "fixed": "1h"}]);
    let muster = Muster::with_policy(json!({"rules": rules})).await;
    muster.running(&logging_to("s3://logs/")).await;
    let cases = [
        (json!({"type": "presto"}), "type"),
        (json!({"name": "a\nb"}), "name"),
        (json!({"file": "--master=evil.py"}), "file"),
        (json!({"main_class": "a.Main"}), "main_class"),
        (json!({"type": "script", "properties": {"a": "b"}}), "properties"),
        (json!({"py_files": ["a.py", "-x"]}), "py_files[1]"),
        (json!({"timeout": "soon"}), "timeout"),
        (json!({"properties": {"spark.db.password": "[redacted]"}}), r#"properties["spark.db.password"]"#),
    ];
    for (patch, path) in cases {
        let problem = muster.api.post(STEPS, with(&job("bad", &[]), patch)).await.refused(422, "invalid_request");
        assert_eq!(problem["errors"][0]["path"], path, "{problem}");
    }
    let elsewhere = with(&job("bad", &[]), json!({"file": "s3://other/job.py"}));
    assert_eq!(muster.api.post(STEPS, elsewhere).await.against_policy(), ["file"]);
    assert_eq!(muster.api.post(STEPS, job("good", &[])).await.expect(202)["step"]["spec"]["timeout"], "1h");

    for kind in muster_providers::KINDS {
        let Err(why) = kind.about().steps else { continue };
        let document = with(&minimal(*kind), json!({"name": kind.about().name}));
        muster.set_policy(json!({})).await;
        let with_steps = with(&document, json!({"steps": [job("load", &[])]}));
        assert_says(&muster.api.post("/plans", with_steps).await.refused(422, "unsupported")["detail"], why);
        muster.api.post("/clusters", document).await.expect(202);
        let steps = format!("/clusters/{}/steps", kind.about().name);
        assert_eq!(muster.api.post(&steps, job("load", &[])).await.refused(422, "unsupported")["detail"], why);
        assert!(muster.api.items(&steps).await.is_empty());
    }
}

#[tokio::test]
async fn a_steps_secret_reaches_the_provider_and_nobody_else() {
    const SECRET: &str = "planted-in-a-step";
    let muster = Muster::start().await;
    let step = with(&job("load", &["fail"]), json!({"properties": {"spark.db.password": SECRET}}));
    let document = with(&logging_to("s3://logs/"), json!({"steps": [step]}));
    let mut shown = vec![muster.api.post("/clusters", &document).await.text];
    step_is(&muster, "load", "failed").await;
    let quoted = json!({"reject": {"code": "ValidationException", "message": format!("bad {SECRET}")}});
    muster.cloud.fail_once("AddJobFlowSteps", quoted).await;
    let keyed = muster.api.request(Method::POST, STEPS).header("Idempotency-Key", "a").json(&step);
    let (first, repeat) = (Reply::to(keyed.try_clone().unwrap()).await, Reply::to(keyed).await);
    assert_eq!(first.expect(202), repeat.expect(202));
    assert_says(muster.fails(first).await, "bad [redacted]");

    assert_says(json!(muster.cloud.calls().await), &format!("spark.db.password={SECRET}"));
    shown.extend([repeat.text, muster.database.dump().await]);
    let first_step = format!("{STEPS}/{}", text(&muster.api.items(STEPS).await[1]["id"]));
    for path in [STEPS, &first_step, "/clusters/etl", "/events", "/jobs", "/audit"] {
        shown.push(muster.api.get(path).await.expect(200).to_string());
    }
    assert_eq!(shown.iter().find(|text| text.contains(SECRET) || text.contains(&hex::encode(SECRET))), None);
}

#[tokio::test]
async fn a_log_can_be_resumed_and_tailed_and_breaks_off_for_a_reader_who_has_lost_the_right() {
    let muster = Muster::start().await;
    muster.running(&logging_to("s3://logs/")).await;
    muster.succeeds(muster.api.post(STEPS, job("done", &["lines=50"])).await).await;
    let log = async |query: &str| muster.api.get(&format!("{STEPS}/done/logs?{query}")).await;
    let whole = log("stream=stdout&follow=true").await;
    assert_eq!(whole.header("content-type"), "text/plain; charset=utf-8");
    assert_eq!(log("stream=stdout&offset=40").await.text, whole.text[40..]);
    let tail = log("stream=stdout&tail=2").await;
    assert_eq!(tail.text, "line 49 of 50\nline 50 of 50\n");
    assert_eq!(tail.header("muster-log-offset"), (whole.text.len() - tail.text.len()).to_string());
    for (query, path) in
        [("offset=1", "stream"), ("stream=video", "stream"), ("stream=stdout&offset=1&tail=1", "offset")]
    {
        assert_eq!(log(query).await.refused(422, "invalid_request")["errors"][0]["path"], path);
    }

    let viewer = muster.person("vic", "default", "viewer").await;
    submit(&muster, job("long", &[LONG])).await;
    let mut followed = viewer.request(Method::GET, &format!("{STEPS}/long/logs?follow=true")).send().await.unwrap();
    followed.chunk().await.unwrap().unwrap();
    muster.api.patch("/users/vic", json!({"disabled": true})).await.expect(200);
    assert!(tokio::time::timeout(PATIENCE, followed.bytes()).await.unwrap().is_err());
}
