//! The shortcuts that keep a large or old installation quick give the same answers as the long way.

use serde_json::{Value, json};

use crate::harness::*;

async fn found(muster: &Muster, text: &str) -> Vec<Value> {
    let page = Reply::to(muster.api.request(reqwest::Method::GET, "/clusters").query(&[("q", text)])).await.expect(200);
    page["items"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
}

#[tokio::test]
async fn a_search_follows_each_change_and_takes_no_sign_for_a_wildcard() {
    let muster = Muster::start().await;
    let document = with(&emr_of("etl", 2), json!({"description": r"ÉCOLE (50%) a_b c\d"}));
    let first = muster.running(&document).await;
    for word in ["école", "ÉcO", "(50%)", "a_b", r"c\d", "admin", text(&first["provider_id"])] {
        assert_eq!(found(&muster, word).await, ["etl"], "{word}");
    }
    for word in ["e_l", "e%l", "é.ole", "é(", r"etl\"] {
        assert_eq!(found(&muster, word).await, [""; 0], "{word}");
    }

    let changed = with(
        &document,
        json!({"description": null, "labels": {"tier": "gold"}, "spec": {"release_label": "emr-7.5.0"}}),
    );
    let second = muster.succeeds(muster.replace(&changed).await).await;
    muster.person("grace", "default", "member").await;
    muster.api.patch("/clusters/etl", json!({"owner": "grace"})).await;
    for word in ["tier=gold", "grace", text(&first["provider_id"]), text(&second["provider_id"])] {
        assert_eq!(found(&muster, word).await, ["etl"], "{word}");
    }
    for word in ["école", "admin"] {
        assert_eq!(found(&muster, word).await, [""; 0], "{word}");
    }
}

#[tokio::test]
async fn the_sync_does_not_lock_a_cluster_that_has_not_changed_and_still_finds_a_change() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr_of("etl", 2)).await;
    let read = async || muster::worker::read_everything(muster.server().app()).await.unwrap();
    read().await;
    read().await;
    let (before, mut holder) = (muster.cluster("etl").await, muster.database.connect().await);
    sqlx::raw_sql("BEGIN; SELECT FROM clusters FOR NO KEY UPDATE").execute(&mut holder).await.unwrap();
    tokio::time::timeout(std::time::Duration::from_secs(60), read()).await.unwrap();
    assert_ne!(muster.cluster("etl").await["observed_at"], before["observed_at"]);
    drop(holder);

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 5})).await;
    read().await;
    assert_eq!(muster.cluster("etl").await["drifted"], true);
}

#[tokio::test]
async fn after_many_failed_scales_a_size_that_muster_asked_for_is_no_drift_and_the_next_scale_works() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr_of("etl", 2)).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    // As if that job had failed after its call, long enough ago for every read to show the call.
    muster
        .database
        .run("UPDATE resources SET applied_revision = 1; UPDATE intents SET settled_at = now() - interval '1 hour'")
        .await;
    muster
        .cloud
        .fail("ModifyInstanceGroups", json!({"reject": {"code": "ValidationException", "message": "No."}}), 25)
        .await;
    for count in 4..29 {
        muster.fails(muster.scale("etl", "core", count).await).await;
    }
    muster::worker::read_everything(muster.server().app()).await.unwrap();
    assert_eq!(muster.drift("etl").await, []);
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 40})).await;
    assert_eq!(muster.drift("etl").await, [("spec.core_instance_group.instance_count".into(), json!(28), json!(40))]);
    assert_eq!(group(&muster.succeeds(muster.scale("etl", "core", 2).await).await, "core")["running"], 2);
}

#[tokio::test]
async fn an_adoption_after_its_dry_run_makes_each_call_once_and_reads_again_unless_told() {
    let muster = Muster::start().await;
    // The sync's calls must not be counted.
    muster.database.run("UPDATE accounts SET next_sync_at = now() + interval '1 day'").await;
    for (read_once, reads) in [(true, 1), (false, 2)] {
        let name = format!("etl-{reads}");
        let cluster = muster.running(&emr_of(&name, 2)).await;
        muster.forget(&name).await;
        muster.cloud.forget_calls().await;
        muster.adopt(&cluster, json!({"dry_run": true, "read_once": true})).await.expect(200);
        muster
            .succeeds(
                muster.adopt(&cluster, json!({"read_once": read_once, "name": "adopted-".to_owned() + &name})).await,
            )
            .await;
        let calls = muster.cloud.calls().await;
        let count = |operation: &str| calls.iter().filter(|call| call["operation"] == operation).count();
        assert_eq!(["ListBootstrapActions", "ListInstanceGroups", "AddTags"].map(count), [reads, reads, 1]);
        assert_eq!(muster.drift(&format!("adopted-{name}")).await, []);
    }
}

#[tokio::test]
async fn new_prices_reach_more_clusters_than_a_request_waits_for_also_if_they_change_again() {
    let muster = Muster::start().await.without_disk_prices().await;
    let cluster = muster.running(&emr_of("etl", 2)).await;
    // Copies with smaller ids, so that the real cluster comes last.
    let copy = "INSERT INTO clusters SELECT (jsonb_populate_record(c, jsonb_build_object('id', lpad(n::text, 32, '0'), 'name', 'copy-' || n))).*
                FROM clusters c, generate_series(1, 250) AS n";
    muster.database.run(copy).await;
    let machine = text(&group(&cluster, "core")["instance_types"][0]);
    muster.set_prices("aws-emr", &[(machine, 1.0)]).await;
    muster.set_prices("aws-emr", &[(machine, 2.0)]).await;
    eventually("the end of the repricing", async || {
        muster.database.texts("SELECT pass::text FROM repricings").await.is_empty().then_some(())
    })
    .await;
    assert_eq!(muster.cluster("etl").await["hourly_cost"], 6.0);
}
