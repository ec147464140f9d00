//! Keys, assumed roles and the server's own identity.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn an_assumed_role_acts_in_its_own_account() {
    let muster = Muster::start().await;
    let as_role = |role: &str, external_id: Value| {
        let credentials =
            json!({"role_arn": format!("arn:aws:iam::210987654321:role/{role}"), "external_id": external_id});
        with(&muster.account("assumed", "aws-emr"), json!({"credentials": credentials}))
    };
    for refused in [as_role("denied", Value::Null), as_role("external", json!("wrong-id"))] {
        let problem = muster.api.post("/accounts?verify=true", refused).await.refused(422, "invalid_request");
        assert_says(&problem["detail"], "Cannot assume the role. AccessDenied");
    }
    let account = muster.api.post("/accounts", as_role("external", json!("sandbox-external-id"))).await.expect(201);
    assert_eq!(account["status"]["identity"], "210987654321");

    muster.running(&with(&emr(), json!({"account": "assumed"}))).await;
    assert_eq!(muster.cloud.only().await["account"], "210987654321");
}

#[tokio::test]
async fn the_servers_own_identity_is_used_only_by_an_account_that_asks_for_it() {
    let muster = Muster::start().await;
    let keys = [("AWS_ACCESS_KEY_ID", "SANDBOX555555555555"), ("AWS_SECRET_ACCESS_KEY", "sandbox-secret")];
    let (server, api) = muster.server_with(&keys).await;

    let mut ambient = muster.account("ambient", "aws-emr");
    ambient["credentials"] = json!({"type": "ambient"});
    assert_eq!(api.post("/accounts", ambient).await.expect(201)["status"]["identity"], "555555555555");
    assert_eq!(api.post("/accounts/aws-emr/check", "").await.expect(200)["status"]["identity"], "123456789012");
    assert_eq!(server.end(Signal::SIGTERM).await, Some(0));
}

#[tokio::test]
async fn a_role_that_is_seconds_old_is_waited_for_but_not_for_ever() {
    let muster = Muster::start().await;
    let unknown_profile =
        json!({"reject": {"code": "ValidationException", "message": "Invalid InstanceProfile: new."}});
    muster.cloud.fail("RunJobFlow", unknown_profile.clone(), 2).await;
    let job = muster.ended(&muster.api.post("/clusters", emr()).await.expect(202)["job"]).await;
    assert_eq!((&job["state"], &job["attempts"]), (&json!("succeeded"), &json!(3)));

    muster.cloud.fail("RunJobFlow", unknown_profile, 100).await;
    let error = muster.fails(muster.api.post("/clusters", with(&emr(), json!({"name": "typo"}))).await).await;
    assert_says(&error["message"], "Invalid InstanceProfile");
    assert_eq!(muster.cluster("typo").await["state"], "failed");
}
