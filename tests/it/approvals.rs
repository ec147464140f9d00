//! Changes that wait for a maintainer.

use serde_json::{Value, json};

use crate::harness::*;

/// Above $4 an hour, which is four nodes, changes wait. Ada is a member and Bo a maintainer.
async fn team() -> (Muster, Http, Http) {
    let muster = Muster::with_policy(json!({"approval_above_hourly_cost": 4})).await;
    let (ada, bo) =
        (muster.person("ada", "default", "member").await, muster.person("bo", "default", "maintainer").await);
    (muster, ada, bo)
}

#[track_caller]
fn waiting(reply: Reply) -> Value {
    let job = reply.expect(202)["job"].take();
    assert_eq!(job["state"], "awaiting_approval", "{job}");
    job
}

async fn decide(api: &Http, job: &Value, verb: &str) -> Reply {
    api.post(&format!("/approvals/{}/{verb}", text(&job["id"])), "").await
}

async fn scale(api: &Http, count: u32) -> Reply {
    api.post("/clusters/etl/scale", json!({"group": "core", "count": count})).await
}

async fn state(muster: &Muster, job: &Value) -> Value {
    muster.api.get(&format!("/approvals/{}", text(&job["id"]))).await.expect(200)["state"].take()
}

#[tokio::test]
async fn a_create_waits_for_another_maintainer_and_nothing_else_starts_it() {
    let (muster, ada, bo) = team().await;
    let document = emr_of("etl", 9);
    assert_says(&bo.post("/plans", &document).await.expect(200)["approval"], "$10.00 an hour");
    let job = waiting(bo.post("/clusters", &document).await);
    assert_eq!(waiting(bo.put("/clusters/etl", &document).await)["id"], job["id"]);
    assert_eq!(waiting(bo.post("/clusters/etl/refresh", "").await)["id"], job["id"]);
    scale(&bo, 8).await.refused(409, "conflict");
    bo.put("/clusters/etl", with(&document, json!({"description": "x"}))).await.refused(409, "conflict");
    for unentitled in [&bo, &ada] {
        decide(unentitled, &job, "approve").await.refused(403, "forbidden");
    }
    muster.running(&emr_of("small", 3)).await;
    assert_eq!((muster.cloud.live().await.len(), &muster.cluster("etl").await["state"]), (1, &json!("pending")));

    let pending = ada.items("/approvals?state=pending").await;
    assert_eq!((pending.len(), &pending[0]["plan"]["hourly_cost"]["to"]), (1, &json!(10.0)));
    let twice = futures::future::join_all([0, 1].map(|_| decide(&muster.api, &job, "approve"))).await;
    assert_eq!(twice.iter().map(|reply| reply.status).sum::<u16>(), 200 + 409);
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    assert_eq!((muster.cloud.live().await.len(), &muster.cluster("etl").await["owner"]), (2, &json!("bo")));
}

#[tokio::test]
async fn a_create_that_is_rejected_or_taken_back_makes_nothing_and_frees_its_name() {
    let (muster, ada, bo) = team().await;
    let job = waiting(ada.post("/clusters", emr_of("etl", 9)).await);
    bo.post(&format!("/approvals/{}/reject", text(&job["id"])), json!({"comment": "Use spot"})).await.expect(200);
    assert_eq!(muster.ended(&job).await["error"]["message"], "bo rejected the request to create: Use spot");
    assert_says(&muster.reaches("etl", "terminated").await["state_reason"], "Use spot");
    ada.post(&format!("/jobs/{}/retry", text(&job["id"])), "").await.refused(409, "conflict");

    let job = waiting(ada.post("/clusters", emr_of("etl", 9)).await);
    muster.succeeds(ada.delete("/clusters/etl").await).await;
    assert_says(decide(&bo, &job, "approve").await.refused(409, "conflict"), "withdrawn");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn a_change_waits_outside_the_document_and_is_for_one_revision() {
    let (muster, ada, bo) = team().await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    let first = waiting(scale(&ada, 9).await);
    assert_eq!(waiting(scale(&ada, 9).await)["id"], first["id"]);
    let second = waiting(ada.put("/clusters/etl", emr_of("etl", 8)).await);
    assert_eq!(muster.drift("etl").await, []);
    assert_eq!((state(&muster, &first).await, state(&muster, &second).await), (json!("withdrawn"), json!("pending")));
    assert_eq!(group(&muster.succeeds(scale(&ada, 3).await).await, "core")["running"], 3);
    decide(&bo, &second, "approve").await.refused(409, "conflict");

    let rejected = waiting(scale(&ada, 7).await);
    decide(&bo, &rejected, "reject").await.expect(200);
    ada.post(&format!("/jobs/{}/retry", text(&rejected["id"])), "").await.refused(409, "conflict");
    assert_eq!(muster.cluster("etl").await["revision"], 2);

    let job = waiting(scale(&ada, 6).await);
    let approved = decide(&bo, &job, "approve").await.expect(200);
    assert_eq!(approved["plan"]["hourly_cost"], json!({"from": 4.0, "to": 7.0, "at_most": null}));
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    assert_eq!(group(&muster.cloud.only().await, "core")["running"], 6);
    assert_eq!(muster.api.items("/clusters/etl/revisions").await[0]["author"], "ada");
    // It stays above the threshold, and neither of these makes it pricier.
    muster.succeeds(scale(&ada, 5).await).await;
    muster.succeeds(ada.put("/clusters/etl", with(&emr_of("etl", 5), json!({"labels": {"a": "b"}}))).await).await;
}

#[tokio::test]
async fn a_late_approval_meets_the_policy_and_the_requesters_rights_as_they_are_by_then() {
    let (muster, ada, bo) = team().await;
    let old = muster.succeeds(ada.post("/clusters", emr()).await).await;
    let replacement = with_spec(&emr_of("etl", 5), json!({"release_label": "emr-7.6.0"}));
    ada.put("/clusters/etl", &replacement).await.refused(409, "replacement_required");
    let job = waiting(ada.put("/clusters/etl?replace=true", &replacement).await);

    muster.set_policy(json!({"max_nodes": 8})).await;
    assert_eq!(decide(&bo, &job, "approve").await.against_policy(), ["policy.max_nodes"]);
    muster.set_policy(json!({"max_nodes": 9})).await;
    bo.put("/teams/default/members/ada", json!({"role": "viewer"})).await.expect(200);
    assert_says(decide(&bo, &job, "approve").await.refused(409, "conflict"), "may no longer");
    bo.put("/teams/default/members/ada", json!({"role": "member"})).await.expect(200);
    decide(&bo, &job, "approve").await.expect(200);
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    assert_ne!(muster.cluster("etl").await["provider_id"], old["provider_id"]);
    assert_eq!(group(&muster.cloud.live().await[0], "core")["running"], 5);
}

#[tokio::test]
async fn an_edit_that_sends_nothing_cannot_slip_in_what_a_replacement_would_then_take_as_approved() {
    let (muster, ada, bo) = team().await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    let pricier = json!({"core_instance_group": {"instance_type": "r5.xlarge"}});
    let job = waiting(ada.put("/clusters/etl", with(&emr(), json!({"provisioning": {"fallbacks": [pricier]}}))).await);
    decide(&bo, &job, "approve").await.expect(200);
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    assert_eq!(muster.cluster("etl").await["revision"], 2);
}

#[tokio::test]
async fn forgetting_a_create_that_waits_does_not_free_it_for_another_job() {
    let (mut muster, ..) = team().await;
    muster.settings.no_worker = true;
    muster.restart().await;
    let accepted = muster.api.post("/clusters", emr_of("etl", 9)).await.expect(202);
    assert_eq!(accepted["cluster"]["hourly_cost"], 10.0);
    muster.api.delete("/clusters/etl?forget=true").await.expect(202);
    scale(&muster.api, 9).await.refused(409, "conflict");
}

#[tokio::test]
async fn a_request_follows_the_prices_until_it_is_decided_and_belongs_to_whoever_asked() {
    let (muster, ada, bo) = team().await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    let hers = waiting(scale(&ada, 9).await);
    let his = waiting(scale(&bo, 9).await);
    assert_eq!((state(&muster, &hers).await, &his["requested_by"]), (json!("withdrawn"), &json!("bo")));
    muster.set_prices("aws-emr", &[("m5.xlarge", 2.0)]).await;
    let cost = async || ada.items("/approvals").await[0]["plan"]["hourly_cost"]["to"].clone();
    assert_eq!(cost().await, 20.0);
    decide(&muster.api, &his, "approve").await.expect(200);
    muster.set_prices("aws-emr", &[("m5.xlarge", 3.0)]).await;
    assert_eq!(cost().await, 20.0);
}

#[tokio::test]
async fn an_approval_never_stands_in_for_consent_to_replace() {
    let (muster, ada, _) = team().await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    let replacement = with_spec(&emr(), json!({"release_label": "emr-7.6.0"}));
    muster.cloud.fail_once("RunJobFlow", json!({"reject": {"code": "ValidationException", "message": "No"}})).await;
    muster.fails(ada.put("/clusters/etl?replace=true", &replacement).await).await;

    let pricier = json!({"core_instance_group": {"instance_type": "r5.xlarge"}});
    let edited = with(&replacement, json!({"provisioning": {"fallbacks": [pricier]}}));
    ada.put("/clusters/etl", &edited).await.refused(409, "conflict");
    assert_eq!(waiting(ada.put("/clusters/etl?replace=true", &edited).await)["type"], "replace");
}
