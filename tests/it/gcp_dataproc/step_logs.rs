//! The output of jobs, from the sandbox's Cloud Storage.

use super::{steps::*, *};

/// Fails if following does not end by itself.
async fn followed(muster: &Muster, name: &str) -> String {
    let path = format!("{STEPS}/{name}/logs?follow=true");
    tokio::time::timeout(PATIENCE, muster.api.get(&path)).await.unwrap().text
}

#[tokio::test]
async fn a_late_log_in_many_parts_is_followed_to_its_end_packed_or_not() {
    let muster = Muster::start().await;
    muster.running(&dataproc(json!({}))).await;
    muster.cloud.freeze().await;
    // A packed part shows only once it is full.
    for (form, lines_seen) in [("plain", [10, 15, 600, 999]), ("gzip", [5, 5, 400, 900])] {
        muster.api.post(STEPS, job(form, &[form, "seconds=1000", "lines=1000"])).await.expect(202);
        muster.cloud.has_been_asked("dataproc.SubmitJob").await;
        advance(&muster, 1).await;
        step_is(&muster, form, "running").await;

        let path = format!("{STEPS}/{form}/logs");
        let mut following = muster.api.request(Method::GET, &format!("{path}?follow=true")).send().await.unwrap();
        let mut bytes = Vec::new();
        muster.cloud.fail_once("dataproc.GetObject", json!("expired_credentials")).await;
        // By the last stretch the job has ended, and its last line has not arrived.
        for (seconds, line) in [12, 5, 585, 399].into_iter().zip(lines_seen) {
            advance(&muster, seconds).await;
            while !String::from_utf8_lossy(&bytes).contains(&format!("line {line} of 1000\n")) {
                bytes.extend(tokio::time::timeout(PATIENCE, following.chunk()).await.unwrap().unwrap().unwrap());
            }
        }
        step_is(&muster, form, "succeeded").await;
        assert!(!muster.api.get(&path).await.text.contains("line 1000 of"));
        advance(&muster, 1).await;
        bytes.extend(tokio::time::timeout(PATIENCE, following.bytes()).await.unwrap().unwrap());

        let arguments = format!("argument: {form}\nargument: seconds=1000\nargument: lines=1000\n");
        let lines: String = (1..=1000).map(|line| format!("line {line} of 1000\n")).collect();
        let whole = format!("Simulated: no program runs.\n{arguments}{lines}");
        assert_eq!(String::from_utf8(bytes).unwrap(), whole, "{form}");
        assert_eq!(muster.api.get(&format!("{path}?offset=5000")).await.text, whole[5000..], "{form}");
        muster.cloud.forget_calls().await;
    }
}

#[tokio::test]
async fn a_failure_has_its_reason_and_a_log_that_ends_even_if_the_cluster_stopped_under_it() {
    let muster = Muster::start().await;
    let cluster = muster.running(&dataproc(json!({}))).await;
    let error = muster.fails(muster.api.post(STEPS, job("faulty", &["fail"])).await).await;
    assert_says(&error["message"], "Job failed with message [RuntimeError");
    advance(&muster, 2).await;
    let step = step_is(&muster, "faulty", "failed").await;
    assert!(text(&step["log_tail"]).ends_with("line 3 of 3\nRuntimeError: this simulated step was told to fail\n"));
    let times =
        ["started_at", "ended_at"].map(|field| text(&step[field]).parse::<muster_core::model::Timestamp>().unwrap());
    assert!(times.is_sorted(), "{step}");

    muster.api.post(STEPS, job("begun", &[LONG])).await.expect(202);
    step_is(&muster, "begun", "running").await;
    muster.cloud.freeze().await;
    muster.cloud.forget_calls().await;
    muster.api.post(STEPS, job("unbegun", &[])).await.expect(202);
    muster.cloud.has_been_asked("dataproc.SubmitJob").await;
    muster.cloud.meddle(&cluster, json!({"action": "stop"})).await;
    assert_eq!(step_is(&muster, "unbegun", "failed").await["started_at"], Value::Null);
    assert_eq!(followed(&muster, "unbegun").await, "");

    muster.cloud.thaw().await;
    assert_says(&step_is(&muster, "begun", "failed").await["error"]["message"], "cluster was stopped");
    assert_eq!(followed(&muster, "begun").await, format!("Simulated: no program runs.\nargument: {LONG}\n"));
}

#[tokio::test]
async fn a_closed_bucket_names_the_missing_permission_and_leaves_the_account_alone() {
    let muster = Muster::start().await;
    muster.running(&dataproc(json!({"staging_bucket": "denied"}))).await;
    muster.succeeds(muster.api.post(STEPS, job("load", &[])).await).await;
    let refusal = muster.api.get(&format!("{STEPS}/load/logs?follow=true")).await.refused(502, "provider_error");
    assert_says(&refusal["detail"], "storage.objects.list on the bucket denied");
    assert_eq!(muster.api.get(&format!("/accounts/{KIND}")).await.expect(200)["status"]["state"], "ok");
}
