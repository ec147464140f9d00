//! Accounts, and what their state means for jobs.

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn wrong_keys_name_the_cause_and_leave_jobs_waiting_until_they_are_mended() {
    let muster = Muster::start().await;
    let right = muster.account("new", "aws-emr");
    let wrong = with(&right, json!({"credentials": {"secret_access_key": "wrong-secret"}}));
    let problem = muster.api.post("/accounts?verify=true", &wrong).await.refused(422, "invalid_request");
    assert_says(&problem["detail"], "credentials: SignatureDoesNotMatch");
    muster.api.get("/accounts/new").await.refused(404, "not_found");

    assert_eq!(muster.api.post("/accounts", &wrong).await.expect(201)["status"]["state"], "error");
    let document = with(&emr(), json!({"account": "new"}));
    assert_says(&muster.api.post("/plans", &document).await.expect(200)["warnings"], "does not work at present");
    let create = muster.api.post("/clusters", &document).await;
    muster.has_event("etl", "job.delayed").await;
    let job = muster.job(&create.expect(202)["job"]).await;
    assert_eq!((&job["error"]["code"], &job["attempts"]), (&json!("credentials"), &json!(1)));
    assert!(muster.cloud.inventory().await.is_empty());

    assert_eq!(muster.set_account("new", json!({"credentials": right["credentials"]})).await["status"]["state"], "ok");
    muster.succeeds(create).await;
}

#[tokio::test]
async fn credentials_that_expire_mark_the_account_and_recover() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail("*", json!("expired_credentials"), 10_000).await;
    let scale = muster.scale("etl", "core", 3).await;
    muster.has_event("etl", "job.delayed").await;
    assert_says(&muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["error"], "ExpiredToken");

    muster.cloud.clear_faults().await;
    muster.succeeds(scale).await;
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["state"], "ok");
}

#[tokio::test]
async fn an_account_with_live_clusters_keeps_its_identity_and_cannot_be_removed() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let elsewhere = json!({"credentials": {"type": "keys", "access_key_id": "SANDBOX999999999999", "secret_access_key": "[redacted]"}});
    muster.api.patch("/accounts/aws-emr", elsewhere.clone()).await.refused(409, "conflict");
    muster.api.delete("/accounts/aws-emr").await.refused(409, "conflict");

    // Neither a new name nor a new default region moves the cluster.
    muster.set_account("aws-emr", json!({"name": "renamed", "region": "eu-west-1"})).await;
    assert_eq!(muster.api.post("/plans", emr()).await.expect(200)["action"], "none");
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;

    assert_eq!(muster.set_account("renamed", elsewhere).await["status"]["identity"], "999999999999");
    muster.api.delete("/accounts/renamed").await.expect(204);
    assert_eq!(muster.cluster("etl").await["account"], "renamed");
    assert_says(muster.api.post("/plans", emr()).await.expect(422), "has no aws-emr account");
}

#[tokio::test]
async fn bad_settings_are_named_all_at_once() {
    let muster = Muster::start().await;
    let patch =
        json!({"endpoint": "ftp://localhost", "project": "p", "rate_factor": 0, "credentials": {"secret_key": "x"}});
    let problem = muster
        .api
        .post("/accounts", with(&muster.account("bad", "aws-emr"), patch))
        .await
        .refused(422, "invalid_request");
    let paths: Vec<_> = problem["errors"].as_array().unwrap().iter().map(|error| text(&error["path"])).collect();
    assert_eq!(paths, ["rate_factor", "credentials.secret_key", "endpoint", "project"]);

    muster.api.post("/accounts", muster.account("aws-emr", "aws-emr")).await.refused(409, "name_taken");
    assert_says(muster.api.patch("/accounts/aws-emr", json!({"teams": ["nobody"]})).await.expect(422), "teams[0]");
    muster.api.post("/accounts", muster.account("second", "aws-emr")).await.expect(201);
    assert_says(muster.api.post("/plans", emr()).await.expect(422), "several of this kind: aws-emr, second");
}

#[tokio::test]
async fn an_account_out_of_reach_says_so_and_holds_up_no_other() {
    let muster = Muster::start().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let broken = with(&muster.account("broken", "aws-emr"), json!({"endpoint": format!("http://{closed}")}));
    assert_says(&muster.api.post("/accounts", broken).await.expect(201)["status"]["error"], "Cannot reach AWS");
    muster.api.post("/clusters", with(&emr(), json!({"name": "stuck", "account": "broken"}))).await.expect(202);
    muster.running(&with(&emr(), json!({"account": "aws-emr"}))).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/stuck").await).await["state"], "terminated");
}
