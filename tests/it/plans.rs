//! Plans that hold: against random specs, and between review and apply.

use muster_core::schema::{Tree, read};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{every_field::variations, every_kind::*, harness::*};

/// A seeded walk over each kind's valid specs: from an example, a few random leaves at a time.
#[tokio::test]
async fn a_spec_against_itself_is_an_empty_plan_and_applying_a_plan_empties_the_next() {
    const APPLIED: usize = 12;
    for_each_kind(async |muster, kind| {
        let (mut random, name) = (StdRng::seed_from_u64(4), kind.about().name);
        let shape = &kind.document_shape().field("spec").unwrap().shape;
        let examples: Vec<Value> = files_in(&format!("examples/{name}")).iter().map(|it| document_in(it)).collect();
        // Protection forbids a replacement, and a cluster with steps may end by itself.
        let stays =
            |spec: &Value| !["termination_protect", "keep_job_flow"].iter().any(|it| spec.to_string().contains(it));
        let (mut spec, mut applied) = (minimal(kind)["spec"].clone(), 0);
        for _ in 0..400 {
            let mut next = if random.random_ratio(1, 5) {
                examples.choose(&mut random).unwrap()["spec"].clone()
            } else {
                spec.clone()
            };
            next = read(shape, &Tree::from(&next)).0;
            for _ in 0..random.random_range(1..=3) {
                next = variations(shape, &next, "spec").choose(&mut random).unwrap().1.clone();
            }
            let document = json!({"name": "etl", "kind": name, "spec": next});
            if !stays(&next) || muster.api.post("/plans", &document).await.status != 200 {
                continue;
            }
            let reply = muster.replace(&document).await;
            // The simulated provider may refuse what Muster's rules let pass.
            if reply.status == 202 && muster.ended(&reply.expect(202)["job"]).await["state"] == "failed" {
                continue;
            }
            assert!(reply.status < 300, "{}", reply.text);
            for same in [&document, &muster.cluster("etl").await["document"]] {
                let plan = muster.api.post("/plans", same).await.expect(200);
                assert_eq!((&plan["action"], &plan["changes"]), (&json!("none"), &json!([])), "{document}");
            }
            assert_eq!(muster.drift("etl").await, [], "{document}");
            (spec, applied) = (next, applied + 1);
            if applied == APPLIED {
                return;
            }
        }
        panic!("only {applied} specs of {name} could be applied");
    })
    .await;
}

#[tokio::test]
async fn a_reviewed_plan_applies_exactly_once_with_secrets_that_it_does_not_show() {
    let muster = Muster::start().await;
    let secret = json!([{"Classification": "hive-site", "Properties": {"db.password": "hunter2"}}]);
    let document = with_spec(&emr(), json!({"configurations_json": secret}));
    let plan = muster.api.post("/plans?seal=true", &document).await.expect(200);
    assert!(!plan.to_string().contains("hunter2"));

    let forged = with(&plan, json!({"document": {"spec": {"release_label": "emr-7.6.0"}}}));
    assert_says(muster.api.post("/plans/apply", forged).await.refused(422, "invalid_request"), "sealed");
    muster.api.post("/plans/apply", with(&plan, json!({"changes": []}))).await.refused(412, "stale_revision");
    muster.api.post("/plans/apply", &document).await.refused(422, "invalid_request");
    muster.api.post("/plans/check", &plan).await.expect(200);
    muster.succeeds(muster.api.post("/plans/apply", &plan).await).await;
    assert_says(&muster.cloud.take_writes().await.1[0], "hunter2");
    assert_says(muster.api.post("/plans/apply", &plan).await.refused(412, "stale_revision"), "has been created");
}

#[tokio::test]
async fn a_plan_is_stale_after_another_revision_and_after_another_cluster_of_its_name() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let plan = muster.api.post("/plans", with_spec(&emr(), json!({"release_label": "emr-7.6.0"}))).await.expect(200);
    muster.api.post("/plans/apply", &plan).await.refused(409, "replacement_required");
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_says(muster.api.post("/plans/apply?replace=true", &plan).await.expect(412), "at revision 2");

    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    muster.running(&emr()).await;
    assert_says(muster.api.post("/plans/apply?replace=true", &plan).await.expect(412), "has ended");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn each_revision_has_its_author_and_its_changes_on_any_page() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    muster.succeeds(muster.scale("etl", "core", 4).await).await;
    let summary = |it: &Value| json!([it["revision"], it["author"], it["changes"][0]["from"], it["changes"][0]["to"]]);
    let listed: Vec<Value> = muster.api.items("/clusters/etl/revisions?limit=2").await.iter().map(summary).collect();
    assert_eq!(listed[..2], [json!([3, "admin", 3, 4]), json!([2, "admin", 2, 3])]);
    for unknown in ["0", "4", "2147483647", "two"] {
        muster.api.get(&format!("/clusters/etl/revisions/{unknown}")).await.refused(404, "not_found");
    }

    let first = muster.api.get("/clusters/etl/revisions/1").await.expect(200);
    assert_eq!(first["changes"], json!([]));
    assert_eq!(group(&muster.succeeds(muster.put(&first["document"]).await).await, "core")["running"], 2);
}
