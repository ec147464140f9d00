//! One contract for all kinds: each goes through the same life, starting from its `minimal.yaml`.

use muster_core::schema::redact;
use muster_providers::Kind;
use serde_json::{Value, json};

use crate::harness::*;

pub fn minimal(kind: &dyn Kind) -> Value {
    with(&document_in(&file(&format!("examples/{}/minimal.yaml", kind.about().name))), json!({"name": "etl"}))
}

/// The minimal example, with one change that a running cluster cannot take.
pub fn needing_replacement(kind: &dyn Kind) -> Value {
    let change = match kind.about().name {
        "aws-emr" | "spot-mrscaler" => json!({"release_label": "emr-7.6.0"}),
        "gcp-dataproc" => json!({"cluster_config": {"master_config": {"num_instances": 3}}}),
        "byteplus-emr" => json!({"security_group_id": "sg-another"}),
        "flexibleengine-cce" => json!({"flavor_id": "s3.2xlarge.4"}),
        other => panic!("name a change that replaces a cluster of kind {other}"),
    };
    with_spec(&minimal(kind), change)
}

/// The group that a kind's minimal example is there to have scaled. It starts at 2.
pub fn group_to_scale(cluster: &Value) -> &str {
    let group = cluster["groups"].as_array().unwrap().iter().rfind(|group| group["scalable"] == true).unwrap();
    text(&group["name"])
}

/// Runs `test` for all kinds side by side, each on a Muster of its own.
pub async fn for_each_kind(test: impl AsyncFn(Muster, &'static dyn Kind)) {
    futures::future::join_all(cloud_kinds().map(async |kind| test(Muster::start().await, kind).await)).await;
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    Create,
    Grow,
    Shrink,
    Relabel,
    Terminate,
}

/// Takes the cluster through `stage`, checks that Muster and the cloud agree, and returns the mutating calls made.
async fn go_through(muster: &Muster, kind: &dyn Kind, stage: Stage) -> Vec<String> {
    let context = format!("{}, {stage:?}", kind.about().name);
    let (accepted, size) = match stage {
        Stage::Create => (muster.api.post("/clusters", minimal(kind)).await, 2),
        Stage::Grow => (muster.scale("etl", group_to_scale(&muster.cluster("etl").await), 5).await, 5),
        Stage::Shrink => (muster.scale("etl", group_to_scale(&muster.cluster("etl").await), 3).await, 3),
        Stage::Relabel => {
            let document = with(&muster.cluster("etl").await["document"], json!({"labels": {"tier": "gold"}}));
            (muster.put(&document).await, 3)
        }
        Stage::Terminate => (muster.api.delete("/clusters/etl").await, 0),
    };
    let cluster = muster.succeeds(accepted).await;
    let (live, writes) = (muster.cloud.live().await, muster.cloud.take_writes().await.0);
    if let Stage::Terminate = stage {
        assert_eq!((&cluster["state"], live), (&json!("terminated"), Vec::new()), "{context}");
        return writes;
    }

    let name = group_to_scale(&cluster);
    assert_eq!(cluster["state"], "running", "{context}");
    assert_eq!(live.iter().map(|item| &item["id"]).collect::<Vec<_>>(), [&cluster["provider_id"]], "{context}");
    assert_eq!([&group(&cluster, name)["running"], &group(&live[0], name)["running"]], [size, size], "{context}");
    let nodes = muster.api.items("/clusters/etl/nodes").await;
    assert_eq!(nodes.iter().filter(|node| node["group"] == name).count(), size, "{context}");
    assert_eq!(muster.api.post("/plans", &cluster["document"]).await.expect(200)["action"], "none", "{context}");
    writes
}

#[tokio::test]
async fn each_kind_lives_the_same_life_whichever_answer_is_lost() {
    use Stage::*;
    for_each_kind(async |muster, kind| {
        let mut calls_of = Vec::new();
        for stage in [Create, Grow, Shrink, Relabel, Terminate] {
            let calls = go_through(&muster, kind, stage).await;
            // A provider that cannot change tags gets no call for a label.
            assert!(calls.len() == 1 || (calls.is_empty() && matches!(stage, Relabel)), "{stage:?}: {calls:?}");
            calls_of.push((stage, calls));
        }
        let effects = ["drop_reply", "drop_request", "server_error_after"];
        for effect in effects {
            for (stage, calls) in &calls_of {
                for call in calls {
                    muster.cloud.fail_once(call, json!(effect)).await;
                }
                go_through(&muster, kind, *stage).await;
            }
        }
        assert_eq!(muster.api.items("/clusters").await.len(), 1 + effects.len());
    })
    .await;
}

#[tokio::test]
async fn looking_changes_nothing_and_an_end_from_outside_is_seen() {
    for_each_kind(async |muster, kind| {
        let cluster = muster.running(&minimal(kind)).await;
        let refreshed = muster.succeeds(muster.api.post("/clusters/etl/refresh", "").await).await;
        assert_eq!((&refreshed["state"], &refreshed["groups"]), (&cluster["state"], &cluster["groups"]));
        assert_ne!(refreshed["outputs"], json!({}), "{}", kind.about().name);
        assert_eq!(muster.put(&minimal(kind)).await.expect(200)["job"], Value::Null);

        assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

        muster.set_account(kind.about().name, json!({"refresh_seconds": 1})).await;
        muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
        muster.reaches("etl", "terminated").await;
        assert_eq!(muster.cloud.live().await, Vec::<Value>::new(), "{}", kind.about().name);
    })
    .await;
}

#[tokio::test]
async fn a_resize_that_is_taken_back_at_once_ends_at_the_old_size() {
    for_each_kind(async |muster, kind| {
        go_through(&muster, kind, Stage::Create).await;
        go_through(&muster, kind, Stage::Grow).await;
        let resize = &go_through(&muster, kind, Stage::Shrink).await[0];
        muster.cloud.fail_once(resize, json!({"delay": {"ms": 500}})).await;
        muster.scale("etl", group_to_scale(&muster.cluster("etl").await), 5).await.expect(202);
        muster.cloud.has_been_asked(resize).await;

        go_through(&muster, kind, Stage::Shrink).await;
        let name = group_to_scale(&muster.cluster("etl").await).to_owned();
        assert_eq!(group(&muster.cloud.only().await, &name)["requested"], 3, "{}", kind.about().name);
    })
    .await;
}

#[tokio::test]
async fn a_terminate_in_the_middle_of_a_create_leaves_nothing() {
    for_each_kind(async |muster, kind| {
        muster.cloud.freeze().await;
        muster.api.post("/clusters", minimal(kind)).await.expect(202);
        muster.has_event("etl", "call.sent").await;
        let terminate = muster.api.delete("/clusters/etl").await;
        let job = &terminate.expect(202)["job"];
        eventually("the terminate's first step", async || (muster.job(job).await["state"] != "queued").then_some(()))
            .await;
        muster.cloud.thaw().await;
        assert_eq!(muster.succeeds(terminate).await["state"], "terminated");
        assert_eq!(muster.cloud.live().await, Vec::<Value>::new(), "{}", kind.about().name);
    })
    .await;
}

#[tokio::test]
async fn each_kind_refuses_wrong_secrets_and_says_what_it_can_do() {
    let muster = Muster::start().await;
    for kind in cloud_kinds() {
        let name = kind.about().name;
        let wrong = redact(kind.account_shape(), &muster.account("wrong", name)).to_string();
        assert_says(&wrong, "[redacted]");
        let refused = muster.api.post("/accounts?verify=true", wrong.replace("[redacted]", "not-the-secret")).await;
        assert!(text(&refused.refused(422, "invalid_request")["errors"][0]["path"]).starts_with("credentials"));
        assert!(!refused.text.contains("not-the-secret"), "{}", refused.text);

        assert_ne!(muster.api.get(&format!("/kinds/{name}/permissions")).await.expect(200), json!({}));
        let features = muster.api.get(&format!("/kinds/{name}")).await.expect(200)["features"].clone();
        muster.running(&with(&minimal(kind), json!({"name": name}))).await;
        let stop = muster.api.post(&format!("/clusters/{name}/stop"), "").await;
        match features.as_array().unwrap().contains(&json!("stop")) {
            true => assert_eq!(muster.succeeds(stop).await["state"], "stopped"),
            false => _ = stop.refused(422, "unsupported"),
        }
    }
}
