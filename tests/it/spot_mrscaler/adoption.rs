//! Finding scalers, and taking over those that Muster did not make or has forgotten.

use super::*;

/// Creates a scaler as another tool would, and returns it in the form of a cluster called `etl`.
async fn foreign(muster: &Muster, scaler: Value) -> Value {
    let spot = Http::new(muster.cloud.url(), Some("sandbox-spot-token"));
    let scaler = with(&json!({"name": "theirs", "region": "us-west-2"}), scaler);
    let made = spot.post("/aws/emr/mrScaler?accountId=act-12345678", json!({"mrScaler": scaler})).await.expect(200);
    advance(muster, 15).await;
    muster.cloud.forget_calls().await;
    json!({"name": "etl", "account": "spot-mrscaler", "provider_id": made["response"]["items"][0]["id"]})
}

fn task_group() -> Value {
    json!({"instanceTypes": ["c5.xlarge"], "lifeCycle": "SPOT", "capacity": {"minimum": 0, "target": 0, "maximum": 8}})
}

/// With a bare `target` for core, as older tools write it.
fn whole_cluster(strategy: Value) -> Value {
    let fixed = |target| json!({"instanceTypes": ["m5.xlarge"], "lifeCycle": "ON_DEMAND", "target": target});
    let groups = json!({"masterGroup": fixed(1), "coreGroup": fixed(2), "taskGroup": task_group()});
    json!({"strategy": strategy, "compute": {"instanceGroups": groups}})
}

fn new_cluster() -> Value {
    whole_cluster(json!({"new": {"releaseLabel": "emr-6.15.0"}}))
}

fn wrap_of(cluster: &str) -> Value {
    json!({"strategy": {"wrapping": {"sourceClusterId": cluster}}, "compute": {"instanceGroups": {"taskGroup": task_group()}}})
}

#[tokio::test]
async fn a_foreign_scaler_of_each_strategy_is_adopted_untouched_and_then_managed() {
    let clone = whole_cluster(json!({"cloning": {"originClusterId": "j-1"}}));
    for (scaler, strategy, cluster_id) in
        [(new_cluster(), "new", None), (clone, "clone", Some("j-1")), (wrap_of("j-2"), "wrap", Some("j-2"))]
    {
        let muster = Muster::start().await;
        let cluster = muster.succeeds(muster.adopt(&foreign(&muster, scaler).await, json!({})).await).await;
        let spec = &cluster["document"]["spec"];
        assert_eq!((text(&spec["strategy"]), spec["cluster_id"].as_str()), (strategy, cluster_id));
        assert_eq!([&spec["task_desired_capacity"], &spec["task_max_size"]], [0, 8]);
        assert_eq!((text(&cluster["state"]), &spec["retries"]), ("running", &Value::Null));
        assert_eq!(muster.drift("etl").await, []);
        assert!(bodies(&muster).await.is_empty());

        muster.succeeds(muster.scale("etl", "task", 3).await).await;
        assert_eq!(bodies(&muster).await, [resize("task", [0, 3, 8])]);
        assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
    }
}

#[tokio::test]
async fn every_field_of_each_strategy_is_read_back_as_it_was_written() {
    // A size is read back even where it was left to its default.
    let sizes = json!({"core_desired_capacity": 1, "task_desired_capacity": 0});
    for (strategy, patch) in [("new", json!({})), ("clone", sizes), ("wrap", json!({}))] {
        let (muster, document) = (Muster::start().await, with_spec(&everything(strategy), patch));
        let cluster = muster.running(&document).await;
        for given in [&document, &Value::Null] {
            assert_eq!(muster.drift("etl").await, [], "{strategy}");
            muster.forget("etl").await;
            let dry_run = muster.adopt(&cluster, json!({"document": given, "dry_run": true})).await.expect(200);
            assert!(!dry_run["warnings"].to_string().contains("cannot hold"), "{dry_run}");
            muster.succeeds(muster.adopt(&cluster, json!({"document": given})).await).await;
            assert_eq!(plan(&muster, &document).await["changes"], json!([]), "{strategy}");
        }
        assert!(bodies(&muster).await.is_empty());
    }
}

#[tokio::test]
async fn limits_that_spot_filled_in_do_not_pin_an_adopted_group() {
    let muster = Muster::start().await;
    muster.succeeds(muster.adopt(&foreign(&muster, new_cluster()).await, json!({})).await).await;
    for count in [1, 4] {
        assert_eq!(group(&muster.succeeds(muster.scale("etl", "core", count).await).await, "core")["running"], count);
    }
}

#[tokio::test]
async fn the_description_of_a_foreign_scaler_gets_no_mark() {
    let muster = Muster::start().await;
    let theirs = foreign(&muster, with(&new_cluster(), json!({"description": "Theirs"}))).await;
    let document = muster.succeeds(muster.adopt(&theirs, json!({})).await).await["document"].clone();
    assert_eq!(document["spec"]["description"], "Theirs");
    for description in [json!("Ours"), Value::Null] {
        muster.succeeds(muster.put(&with_spec(&document, json!({"description": description}))).await).await;
        assert_eq!(bodies(&muster).await, [json!({"description": description})]);
    }
}

#[tokio::test]
async fn a_forgotten_scaler_is_read_without_musters_marks_and_keeps_them() {
    let muster = Muster::start().await;
    let groups =
        json!({"additional_primary_security_groups": ["sg-a"], "additional_replica_security_groups": ["sg-b"]});
    let (cluster, sent) = create(&muster, &with(&minimal(groups), json!({"labels": {"stage": "test"}}))).await;
    muster.forget("etl").await;
    let document = muster.succeeds(muster.adopt(&cluster, json!({})).await).await["document"].clone();
    let spec = &document["spec"];
    assert_eq!((&spec["description"], &spec["tags"]), (&Value::Null, &json!([{"key": "stage", "value": "test"}])));
    assert_eq!(spec["additional_primary_security_groups"], json!(["sg-a"]));
    assert_eq!(spec["additional_replica_security_groups"], json!(["sg-b"]));

    muster.succeeds(muster.put(&with_spec(&document, json!({"description": "Reports"}))).await).await;
    assert_eq!(bodies(&muster).await, [json!({"description": format!("Reports {}", text(&sent["description"]))})]);
}

#[tokio::test]
async fn tags_that_were_never_sent_do_not_set_a_scaler_apart_from_its_document() {
    let muster = Muster::start().await;
    for name in ["minimal", "wrap"] {
        let tagged = with_spec(&example(name), json!({"tags": [{"key": "stage", "value": "shadowed"}]}));
        let document = with(&tagged, json!({"labels": {"stage": "test"}}));
        let cluster = muster.running(&document).await;
        muster.forget("etl").await;
        let plan = muster.adopt(&cluster, json!({"document": document, "dry_run": true})).await.expect(200);
        assert_eq!(plan["changes"], json!([]), "{name}");
    }
}

#[tokio::test]
async fn what_no_document_can_hold_is_left_out_with_a_warning() {
    let muster = Muster::start().await;
    let statement = json!({"namespace": "AWS/ElasticMapReduce", "metricName": "AppsRunning", "threshold": 0});
    let extras = json!({
        "terminationPolicies": [{"statements": [statement]}],
        "scheduling": {"tasks": [{"taskType": "somethingNew", "instanceGroupType": "task", "cronExpression": "0 0 * * *"}]},
        "compute": {"tags": [{"tagKey": "bare", "tagValue": ""}]},
    });
    let theirs = foreign(&muster, with(&wrap_of("j-2"), extras)).await;
    let plan = muster.adopt(&theirs, json!({"dry_run": true})).await.expect(200);
    for (path, words) in [("spec", "`terminationPolicies`"), ("spec", "`scheduling.tasks`"), ("spec.tags", "`bare`")] {
        assert_names(&plan["warnings"], path, words);
    }
}

#[tokio::test]
async fn a_scaler_is_also_known_by_its_name_or_its_emr_cluster_if_no_other_is() {
    let muster = Muster::start().await;
    let theirs = foreign(&muster, wrap_of("j-2")).await;
    let called = |id: &str| with(&theirs, json!({"provider_id": id}));
    muster.adopt(&called("theirs"), json!({"dry_run": true})).await.expect(200);

    foreign(&muster, wrap_of("j-3")).await;
    assert_says(muster.adopt(&called("theirs"), json!({})).await.text, "Several scalers match");
    assert_eq!(
        muster.succeeds(muster.adopt(&called("j-2"), json!({})).await).await["provider_id"],
        theirs["provider_id"]
    );
}

#[tokio::test]
async fn a_scaler_in_another_region_or_with_an_ended_cluster_is_not_adopted() {
    let muster = Muster::start().await;
    let elsewhere = foreign(&muster, with(&new_cluster(), json!({"region": "eu-west-1"}))).await;
    let ended = foreign(&muster, new_cluster()).await;
    muster.cloud.meddle(&ended, json!({"action": "terminate"})).await;
    advance(&muster, 10).await;
    for (scaler, words) in [(elsewhere, "has no cluster"), (ended, "has ended")] {
        assert_says(muster.adopt(&scaler, json!({})).await.expect(422), words);
    }
    assert!(bodies(&muster).await.is_empty());
}

#[tokio::test]
async fn discovery_shows_the_scalers_of_the_region() {
    let muster = Muster::start().await;
    let ours = muster.running(&example("minimal")).await;
    let theirs = foreign(&muster, new_cluster()).await;
    foreign(&muster, with(&new_cluster(), json!({"region": "eu-west-1"}))).await;
    let found = muster.api.items("/accounts/spot-mrscaler/discover").await;
    assert_eq!(found.len(), 2, "{found:?}");
    for (scaler, name) in [(ours, "etl"), (theirs, "theirs")] {
        let item = found.iter().find(|item| item["provider_id"] == scaler["provider_id"]).unwrap();
        assert!(item["name"] == name && item["created_at"].is_string(), "{item}");
    }
}
