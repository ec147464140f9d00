//! What follows when a step fails: `retries`, `on_failure`, `keep_on_failure` and the alert.

use serde_json::{Value, json};

use super::named::{ended, nightly, path, started, states};
use crate::{
    aws_emr::steps::{STEPS, advance, job, step_is},
    harness::{process::*, *},
    steps::{LONG, LONG_SECONDS, submitted},
};

fn failing(name: &str, patch: Value) -> Value {
    with(&job(name, &["fail"]), patch)
}

async fn when(muster: &Muster, run: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(what, async || Some(muster.api.get(&path(run, "")).await.expect(200)).filter(&holds)).await
}

#[tokio::test]
async fn each_retry_runs_before_the_next_step_and_each_failure_alerts_once() {
    let (muster, receiver) = (Muster::start_with(Receiver::allow).await, Receiver::start().await);
    for sort in ["slack", "webhook"] {
        let hook =
            json!({"name": sort, "type": sort, "url": receiver.url(&format!("/{sort}")), "events": ["*.failed"]});
        muster.api.post("/webhooks", hook).await.expect(201);
    }
    let steps = [
        failing("a", json!({"retries": 2, "on_failure": "continue"})),
        job("b", &[]),
        job("c", &[]),
        job("d", &["fail"]),
    ];
    let run = ended(&muster, &started(&muster.api, &nightly(&steps)).await).await;
    assert_eq!(submitted(&muster).await, ["a", "a", "a", "b", "c", "d"]);
    assert_eq!(states(&run), ["a failed", "a failed", "a failed", "b succeeded", "c succeeded", "d failed"]);
    assert_eq!(
        json!([run["state"], run["steps"][2]["attempt"], run["steps"][0]["retried_as"]]),
        json!(["failed", 3, run["steps"][1]["id"]])
    );

    muster.has_notified().await;
    let in_chat = receiver.at("/slack");
    assert_eq!(in_chat.len(), 2, "one for `a` and its run, and one for `d`");
    assert_says(in_chat[0].json(), &path(&run, ""));
    let mut signed: Vec<String> = receiver.at("/webhook").iter().map(|it| text(&it.json()["type"]).into()).collect();
    signed.sort();
    assert_eq!(signed, ["job.failed", "job.failed", "job.failed", "run.failed", "step.failed", "step.failed"]);
}

#[tokio::test]
async fn a_cancelled_step_is_not_retried_and_does_not_continue() {
    let muster = Muster::start().await;
    let patient = with(&job("a", &[LONG]), json!({"retries": 3, "on_failure": "continue"}));
    let document = with(&nightly(&[patient, job("b", &[])]), json!({"lifetime": {"keep_on_failure": "1h"}}));
    let run = started(&muster.api, &document).await;
    when(&muster, &run, "a", |run| run["steps"][0]["state"] == "running").await;
    muster.api.post(&format!("/clusters/{}/steps/a/cancel", text(&run["cluster_id"])), "").await.expect(202);
    assert_eq!(states(&ended(&muster, &run).await), ["a cancelled", "b cancelled"]);
    assert_eq!(submitted(&muster).await, ["a"]);
}

#[tokio::test]
async fn a_step_whose_outcome_is_unknown_is_not_retried() {
    let muster = Muster::start().await;
    muster.set_account("aws-emr", json!({"settle_seconds": 1})).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    let steps = [with(&job("a", &[]), json!({"retries": 3, "on_failure": "continue"})), job("b", &[])];
    let run = ended(&muster, &started(&muster.api, &nightly(&steps)).await).await;
    assert_eq!(
        (states(&run), text(&run["error"]["code"])),
        (vec!["a failed".into(), "b cancelled".into()], "outcome_unknown")
    );
}

#[tokio::test]
async fn a_failed_run_keeps_its_cluster_until_the_time_is_up_or_it_is_cancelled() {
    let muster = Muster::start().await;
    let keeping = |step: Value| with(&nightly(&[step]), json!({"lifetime": {"keep_on_failure": "1h"}}));
    for is_cancelled in [true, false] {
        let run = started(&muster.api, &keeping(failing("a", json!({})))).await;
        when(&muster, &run, "the hold", |run| run["progress"].to_string().contains("is kept until")).await;
        assert_eq!(muster.cloud.live().await.len(), 1);
        match is_cancelled {
            true => drop(muster.api.post(&path(&run, "/cancel"), "").await.expect(202)),
            false => muster.database.run("UPDATE steps SET observed_at = observed_at - interval '1 hour', ended_at = ended_at - interval '1 hour'").await,
        }
        assert_eq!(ended(&muster, &run).await["error"]["code"], "step_failed");
        assert_eq!(muster.cloud.live().await.len(), 0);
    }
    for step in [job("a", &[]), failing("a", json!({"on_failure": "terminate"}))] {
        ended(&muster, &started(&muster.api, &keeping(step)).await).await;
        assert_eq!(muster.cloud.live().await.len(), 0);
    }
}

#[tokio::test]
async fn a_submitted_step_is_retried_and_terminates_its_cluster_only_if_it_asks_and_may() {
    let shell = Shell::new().await;
    let muster = &shell.muster;
    let document = crate::aws_emr::steps::logging_to("s3://logs/");
    muster.running(&with(&document, json!({"protected": true}))).await;
    let ran = shell.run("step submit etl s3://etl/a.py --retries 1 -f -o json -- fail").await.exits(1);
    assert_says(ran.err, "==> a, attempt 2 <==");
    assert_says(ran.out, r#""attempt": 2"#);
    let refused = muster.api.post(STEPS, failing("b", json!({"on_failure": "skip_rest"}))).await;
    assert_says(refused.refused(422, "invalid_request"), "only for a document's steps");

    let fatal = failing("c", json!({"on_failure": "terminate"}));
    muster.fails(muster.api.post(STEPS, &fatal).await).await;
    assert_says(json!(muster.api.items("/clusters/etl/events").await), "But the cluster runs on");
    assert_eq!(muster.cluster("etl").await["state"], "running");
    muster.put(&document).await.expect(200);
    muster.fails(muster.api.post(STEPS, &fatal).await).await;
    muster.reaches("etl", "terminated").await;
    assert_eq!(submitted(muster).await, ["a", "a", "c", "c"]);
    assert_eq!(muster.api.items("/audit?action=cluster.terminate").await.len(), 1);
}

#[tokio::test]
async fn nothing_follows_from_a_step_that_fails_after_it_was_cancelled_or_restored() {
    for is_restored in [false, true] {
        let mut muster = Muster::start().await;
        muster.running(&emr()).await;
        let step = with(&job("a", &["fail", LONG]), json!({"retries": 2, "on_failure": "terminate"}));
        let of_step = muster.api.post(STEPS, step).await.expect(202)["job"].take();
        step_is(&muster, "a", "running").await;
        muster.settings.no_worker = true;
        muster.restart().await;
        if is_restored {
            muster.operate("admin backup saved.gz").await.exits(0);
            muster.lose_database().await;
            muster.operate("admin restore saved.gz").await.exits(0);
            muster.operate("admin resume --yes").await.exits(0);
        } else {
            muster.api.post(&format!("{STEPS}/a/cancel"), "").await.expect(202);
        }
        advance(&muster, LONG_SECONDS).await;
        muster.settings.no_worker = false;
        muster.restart().await;
        assert_eq!(muster.ended(&of_step).await["error"]["code"], "step_failed");
        assert_eq!(
            (submitted(&muster).await, text(&muster.cluster("etl").await["state"])),
            (vec!["a".into()], "running")
        );
    }
}

#[tokio::test]
async fn a_run_whose_cluster_may_still_work_is_not_retried() {
    let muster = Muster::start().await;
    let run = started(&muster.api, &nightly(&[job("a", &[LONG])])).await;
    when(&muster, &run, "a", |run| run["steps"][0]["state"] == "running").await;
    muster.forget(text(&run["cluster_name"])).await;
    ended(&muster, &run).await;
    assert_says(muster.api.post(&path(&run, "/retry"), "").await.refused(409, "conflict"), "may still be running");
}
