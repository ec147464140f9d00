//! A maximum age, conditions and idleness, and extending them.

use super::*;
use crate::{
    aws_emr::steps::advance,
    every_kind::minimal,
    steps::{LONG, LONG_SECONDS},
};

async fn extend(muster: &Muster, by: &str) -> Reply {
    muster.api.post("/clusters/etl/extend", json!({"by": by})).await
}

/// From its creation to its end, in whole minutes.
fn life(cluster: &Value) -> i64 {
    let time = |field: &str| text(&cluster[field]).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    (time("expires_at") - time("created_at")).num_minutes()
}

fn aged(max_age: &str) -> Value {
    with(&emr(), json!({"lifetime": {"max_age": max_age}}))
}

#[tokio::test]
async fn a_maximum_age_is_extended_up_to_the_teams_and_ends_the_cluster_after_a_warning() {
    let muster = Muster::with_policy(json!({"max_age": "8h"})).await;
    assert_eq!(muster.api.post("/clusters", aged("9h")).await.against_policy(), ["lifetime.max_age"]);
    assert_eq!(life(&muster.running(&aged("2h")).await), 120);
    assert_eq!(life(&extend(&muster, "3h").await.expect(200)), 300);
    assert_eq!(extend(&muster, "4h").await.against_policy(), ["policy.max_age"]);
    assert_eq!(
        life(&muster.put(&with(&aged("2h"), json!({"description": "edited"}))).await.expect(200)["cluster"]),
        300
    );
    assert_eq!(life(&muster.put(&emr()).await.expect(200)["cluster"]), 480);
    muster.set_policy(json!({})).await;
    extend(&muster, "1h").await.refused(409, "conflict");

    muster.database.run("UPDATE clusters SET created_at = now() - interval '5 hours'; UPDATE expiries SET started_at = now() - interval '5 hours'").await;
    assert_says(
        &muster.api.post("/plans", aged("1h")).await.expect(200)["warnings"],
        "terminated 15m after this is applied",
    );
    let protected = with(&aged("1h"), json!({"protected": true}));
    assert_eq!(life(&muster.put(&protected).await.expect(200)["cluster"]), 315);
    assert_says(
        &muster.has_event("etl", "cluster.expiring").await["message"],
        "protection holds it. `protected` is on",
    );
    muster.database.run("UPDATE expiries SET own_at = now(), look_at = now()").await;
    assert_says(&muster.has_event("etl", "cluster.expired").await["message"], "runs on");
    assert_says(&muster.api.post("/plans", aged("1h")).await.expect(200)["warnings"], "so this terminates it");
    muster.put(&aged("1h")).await.expect(200);
    muster.reaches("etl", "terminated").await;
}

#[tokio::test]
async fn a_condition_ends_a_cluster_but_not_during_an_extension_or_a_step_that_muster_has_yet_to_hear_of() {
    let muster = Muster::start().await;
    let when =
        json!({"lifetime": {"when": [{"metric": "queue_depth", "operator": "lte", "threshold": 0, "period": "1s"}]}});
    let cluster = muster.running(&with(&minimal(muster_providers::kind_named("gcp-dataproc").unwrap()), when)).await;
    let stays = async || {
        // It takes samples that span the period.
        muster.push("queue_depth", 0.0).await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        muster.push("queue_depth", 0.0).await;
        muster.steer().await;
        assert_eq!(muster.cluster("etl").await["state"], "running");
    };
    extend(&muster, "1h").await.expect(200);
    stays().await;
    muster.cloud.meddle(&cluster, json!({"action": "submit", "id": "theirs", "args": [LONG]})).await;
    muster.backdate("extended_until", 1).await;
    stays().await;

    advance(&muster, LONG_SECONDS).await;
    eventually("the step's end", async || {
        (muster.api.items("/clusters/etl/steps").await[0]["state"] == "succeeded").then_some(())
    })
    .await;
    muster.cloud.fail("dataproc.ListJobs", json!("server_error"), 1000).await;
    stays().await;
    assert_says(&muster.messages("cluster.extended").await[1], "does not list its steps");
    muster.cloud.clear_faults().await;
    muster.backdate("extended_until", 1).await;
    muster.push("queue_depth", 0.0).await;
    assert_says(&muster.reaches("etl", "terminated").await["state_reason"], "Muster ended it");
    assert_says(
        &muster.messages("cluster.expired").await[0],
        "the average of `queue_depth` is at most 0 for 1s (it was 0)",
    );
}

#[tokio::test]
async fn a_cluster_that_passed_its_age_while_it_was_watched_is_warned_of_before_it_ends() {
    let muster = Muster::start().await;
    muster.running(&aged("2h")).await;
    muster.api.patch("/clusters/etl", json!({"observe_only": true})).await.expect(200);
    muster
        .database
        .run("UPDATE expiries SET started_at = now() - interval '2 hours', own_at = now(), look_at = now()")
        .await;
    assert_says(&muster.has_event("etl", "cluster.expired").await["message"], "runs on");
    muster.api.patch("/clusters/etl", json!({"observe_only": false})).await.expect(200);
    muster.has_event("etl", "cluster.expiring").await;
    assert_eq!(life(&muster.cluster("etl").await), 30);
}
