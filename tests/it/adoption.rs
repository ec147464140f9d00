//! Discovering, adopting and forgetting.

use serde_json::{Value, json};

use crate::{every_kind::*, harness::*};

/// No drift, no change and no mutating call.
async fn assert_at_rest(muster: &Muster, document: &Value, context: &str) {
    assert_eq!(muster.drift(text(&document["name"])).await, [], "{context}");
    assert_eq!(muster.api.post("/plans", document).await.expect(200)["changes"], json!([]), "{context}");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{context}");
}

#[tokio::test]
async fn every_example_is_at_rest_when_created_and_when_adopted_with_or_without_its_document() {
    for_each_kind(async |muster, kind| {
        for example in files_in(&format!("examples/{}", kind.about().name)) {
            let (document, context) = (document_in(&example), example.display().to_string());
            let name = text(&document["name"]);
            let cluster = muster.succeeds(muster.api.post("/clusters", &document).await).await;
            // The one example that ends by itself is held up, so that there is something to look at.
            muster.cloud.freeze().await;
            muster.cloud.forget_calls().await;
            if muster
                .cloud
                .live()
                .await
                .iter()
                .any(|it| it["id"] == cluster["provider_id"] && it["state"] != "TERMINATING")
            {
                assert_at_rest(&muster, &document, &context).await;
                for given in [document.clone(), cluster["document"].clone(), Value::Null] {
                    assert_eq!(muster.forget(name).await["state"], "forgotten", "{context}");
                    let plan = muster.adopt(&cluster, json!({"document": given, "dry_run": true})).await.expect(200);
                    assert_eq!((&plan["action"], &plan["changes"]), (&json!("none"), &json!([])), "{context}");

                    let adopted = muster.succeeds(muster.adopt(&cluster, json!({"document": given})).await).await;
                    assert_eq!(adopted["document"], plan["document"], "{context}");
                    assert_eq!(sizes(&adopted), sizes(&cluster), "{context}");
                    assert_at_rest(&muster, if given.is_null() { &adopted["document"] } else { &given }, &context)
                        .await;
                }
            } else {
                assert!(context.ends_with("one-job.json"), "{context} has ended");
            }
            muster.cloud.thaw().await;
        }
    })
    .await;
}

/// By name, since a provider lists an empty group that was added after the create last.
fn sizes(cluster: &Value) -> std::collections::BTreeMap<&str, &Value> {
    cluster["groups"].as_array().unwrap().iter().map(|group| (text(&group["name"]), &group["desired"])).collect()
}

#[tokio::test]
async fn a_cluster_is_discovered_adopted_under_a_new_name_scaled_and_terminated() {
    for_each_kind(async |muster, kind| {
        let (cluster, context) = (muster.running(&minimal(kind)).await, kind.about().name);
        let discover = async || muster.api.items(&format!("/accounts/{context}/discover")).await;
        let found = discover().await;
        assert_eq!(found.len(), 1, "{context}: {found:?}");
        assert_eq!([&found[0]["provider_id"], &found[0]["cluster_id"]], [&cluster["provider_id"], &cluster["id"]]);
        muster.forget("etl").await;
        assert_eq!([&discover().await[0]["managed"], &found[0]["suggested_name"]], [&json!(false), &json!("etl")]);

        let adopted = muster.succeeds(muster.adopt(&cluster, json!({"name": "taken-in"})).await).await;
        // Dataproc's outputs show its labels, one of which holds the name.
        let outputs = |cluster: &Value| with(&cluster["outputs"], json!({"effective_labels": null}));
        assert_eq!((&adopted["state"], outputs(&adopted)), (&json!("running"), outputs(&cluster)), "{context}");
        let name = group_to_scale(&adopted);
        muster.succeeds(muster.scale("taken-in", name, 5).await).await;
        assert_eq!(group(&muster.cloud.only().await, name)["running"], 5, "{context}");
        assert_eq!(muster.drift("taken-in").await, [], "{context}");
        muster.succeeds(muster.api.delete("/clusters/taken-in").await).await;
        assert_eq!((muster.cloud.live().await, discover().await), (Vec::new(), Vec::new()), "{context}");
        assert_says(muster.adopt(&cluster, json!({})).await.refused(422, "invalid_request"), "provider_id");
    })
    .await;
}

#[tokio::test]
async fn an_unknown_or_owned_id_is_refused_and_leaves_no_record() {
    for_each_kind(async |muster, kind| {
        let (cluster, context) = (muster.running(&minimal(kind)).await, kind.about().name);
        let owned = muster.adopt(&cluster, json!({"name": "second"})).await.refused(409, "conflict");
        assert_says(owned, "already belongs to the cluster `etl`");
        let id = text(&cluster["provider_id"]);
        for unknown in [&format!("{}0", &id[..id.len() - 2]), "nothing", "../..", "a/b?c#d", "ünï çödé", "/"] {
            let reply = muster.adopt(&cluster, json!({"name": "second", "provider_id": unknown})).await;
            let problem = reply.refused(422, "invalid_request");
            assert_eq!(problem["errors"][0]["path"], "provider_id", "{context}: {unknown}");
        }
        let counts = "SELECT (SELECT count(*) FROM clusters) || ' ' || (SELECT count(*) FROM resources)";
        assert_eq!(muster.database.texts(counts).await, ["1 1"], "{context}");
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{context}");
    })
    .await;
}

#[tokio::test]
async fn a_copy_with_this_installations_tag_is_listed_as_a_stray_and_a_forgotten_cluster_is_not() {
    for_each_kind(async |muster, kind| {
        let context = kind.about().name;
        muster.running(&with(&minimal(kind), json!({"name": "forgotten"}))).await;
        muster.forget("forgotten").await;
        muster.running(&with(&minimal(kind), json!({"name": "managed"}))).await;
        let lost = muster.running(&minimal(kind)).await;
        // As after restoring a backup that is older than the cluster.
        let lose = "UPDATE resources SET provider_id = 'x', observed = NULL, ended_at = now()
                    WHERE cluster_id = (SELECT id FROM clusters WHERE name = 'etl')";
        muster.database.run(lose).await;

        muster.set_account(context, json!({"refresh_seconds": 1})).await;
        let seen = async || {
            (muster.database.texts("SELECT provider_id FROM sightings WHERE has_our_tag IS NOT NULL").await.len() >= 2)
                .then_some(())
        };
        eventually("two sightings", seen).await;
        let strays = muster.api.items("/strays").await;
        assert_eq!(strays.iter().map(|it| &it["provider_id"]).collect::<Vec<_>>(), [&lost["provider_id"]], "{context}");
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{context}");

        muster.succeeds(muster.adopt(&lost, json!({"name": "found"})).await).await;
        assert_eq!(muster.api.items("/strays").await, Vec::<Value>::new(), "{context}");
    })
    .await;
}

#[tokio::test]
async fn a_watched_cluster_gets_no_write_until_it_is_managed() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.forget("etl").await;
    let request = json!({"name": "theirs", "observe_only": true, "document": {"labels": {"tier": "gold"}}});
    let watched = muster.succeeds(muster.adopt(&cluster, request).await).await;
    assert_eq!((&watched["observe_only"], muster.drift("theirs").await), (&json!(true), Vec::new()));

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 4})).await;
    eventually("drift", async || muster.drift("theirs").await.pop()).await;
    let document = &watched["document"];
    let refused = [
        muster.scale("theirs", "core", 3).await,
        muster.put(&with_spec(document, json!({"tags": {"a": "b"}}))).await,
        muster.replace(&with_spec(document, json!({"release_label": "emr-7.6.0"}))).await,
        muster.api.post("/clusters/theirs/drift/revert", "").await,
        muster.api.delete("/clusters/theirs").await,
    ];
    refused.iter().for_each(|reply| _ = reply.refused(409, "observe_only"));
    muster.put(&with(document, json!({"labels": {"tier": "lead"}, "description": "Theirs"}))).await.expect(200);
    let accepted = muster.api.post("/clusters/theirs/drift/accept", "").await.expect(200)["cluster"].clone();
    assert_eq!([&accepted["description"], &group(&accepted, "core")["desired"]], [&json!("Theirs"), &json!(4)]);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    assert_eq!(
        muster.api.patch("/clusters/theirs", json!({"observe_only": false})).await.expect(200)["observe_only"],
        false
    );
    muster.ended(&muster.api.items("/jobs?cluster=theirs").await[0]).await;
    let (calls, bodies) = muster.cloud.take_writes().await;
    let tags = json!([{"Key": "muster:cluster", "Value": "theirs"}, {"Key": "tier", "Value": "lead"}]);
    assert_eq!((calls, &bodies[0]["Tags"]), (vec!["AddTags".to_owned()], &tags));
}

#[tokio::test]
async fn where_the_document_differs_the_cluster_wins_and_the_dry_run_says_so() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.forget("etl").await;
    let stale = with_spec(&emr(), json!({"release_label": "emr-6.15.0", "core_instance_group": {"instance_count": 9}}));
    let plan = muster.adopt(&cluster, json!({"document": stale.to_string(), "dry_run": true})).await.expect(200);
    assert_eq!((&plan["action"], plan["changes"].as_array().unwrap().len()), (&json!("replace"), 2));
    assert_eq!(muster.cluster("etl").await["state"], "forgotten");

    let adopted = muster.succeeds(muster.adopt(&cluster, json!({"document": stale})).await).await;
    assert_eq!(adopted["document"], cluster["document"]);
    assert_eq!(muster.api.post("/plans", &stale).await.expect(200)["changes"], plan["changes"]);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    let misspelt = json!({"name": "other", "document": {"spec": {"releas_label": "emr-7.14.0"}}});
    assert_says(
        muster.adopt(&cluster, misspelt).await.refused(422, "invalid_document"),
        "did you mean `release_label`",
    );
}

#[tokio::test]
async fn forgetting_needs_no_working_account_and_is_never_taken_for_terminating() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"protected": true}))).await;
    muster.cloud.fail("*", json!("expired_credentials"), 1000).await;
    let forgotten = muster.forget("etl").await;
    assert_eq!((&forgotten["state"], muster.cloud.calls().await), (&json!("forgotten"), Vec::new()));
    assert_says(muster.api.delete("/clusters/etl").await.refused(409, "conflict"), "Adopt it again");
    assert_says(&muster.api.post("/plans", emr()).await.expect(200)["warnings"], "may still run");
    assert_eq!(muster.cloud.live().await.len(), 1);
}

#[tokio::test]
async fn forgetting_a_create_in_doubt_first_finds_out_what_it_made() {
    let muster = Muster::start().await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
    muster.api.post("/clusters", emr()).await.expect(202);
    muster.cloud.has_been_asked("RunJobFlow").await;
    assert_eq!(muster.forget("etl").await["provider_id"], muster.cloud.only().await["id"]);
}
