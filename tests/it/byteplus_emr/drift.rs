//! Changes in the console, adoption, replacement and fallbacks.

use super::*;

const CORE: &str = "spec.node_group_attributes[1]";

fn tag(key: &str, value: Option<&str>) -> Value {
    json!({"action": "tag", "key": key, "value": value})
}

fn edit(group: &str, property: &str, value: Value) -> Value {
    json!({"action": "edit_group", "group": group, "property": property, "value": value})
}

/// Does each in the console, and waits until no group is changing.
async fn in_console(muster: &Muster, cluster: &Value, actions: &[Value]) {
    for action in actions {
        muster.cloud.meddle(cluster, action.clone()).await;
    }
    let is_quiet = |item: Value| item["groups"].as_array().unwrap().iter().all(|group| group["state"] == "RUNNING");
    eventually("quiet groups", async || is_quiet(muster.cloud.only().await).then_some(())).await;
}

async fn drifted_paths(muster: &Muster) -> Vec<String> {
    let mut paths: Vec<_> = muster.drift("etl").await.into_iter().map(|(path, ..)| path).collect();
    paths.sort();
    paths
}

async fn accept(muster: &Muster) {
    muster.api.post("/clusters/etl/drift/accept", "").await.expect(200);
}

/// A cluster made from `document` that bears no trace of Muster.
async fn stranger(muster: &Muster, document: &Value) -> Value {
    let cluster = muster.running(document).await;
    muster.forget("etl").await;
    for key in muster.cloud.only().await["tags"].as_object().unwrap().keys().filter(|key| key.starts_with("muster")) {
        muster.cloud.meddle(&cluster, tag(key, None)).await;
    }
    cluster
}

#[tokio::test]
async fn write_only_fields_and_their_parents_are_no_drift() {
    let muster = Muster::start().await;
    let document = with_group(&example("hive"), 0, json!({"ecs_password": "Correct-Horse-9", "bandwidth": 20}));
    muster.running(&document).await;
    for _ in 0..2 {
        assert_eq!(muster.drift("etl").await, []);
    }
    assert_eq!(muster.api.post("/plans", &document).await.expect(200)["action"], "none");

    let cluster = muster.forget("etl").await;
    let adopted = muster.succeeds(muster.adopt(&cluster, json!({})).await).await;
    assert_eq!(adopted["document"]["spec"]["charge_pre_config"], Value::Null);
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn a_spec_with_every_field_is_adopted_with_and_without_its_document() {
    let muster = Muster::start().await;
    let spec = document_in(&file("tests/specs/byteplus-emr/everything.yaml"));
    let document = json!({"name": "etl", "kind": "byteplus-emr", "spec": spec});
    let cluster = muster.running(&document).await;
    for extra in [json!({}), json!({"document": document})] {
        assert_eq!(muster.drift("etl").await, []);
        muster.forget("etl").await;
        let adopted = muster.succeeds(muster.adopt(&cluster, extra).await).await;
        for field in ["cluster_name", "project_name", "security_mode", "history_server_mode", "tags"] {
            assert_eq!(adopted["document"]["spec"][field], spec[field]);
        }
    }
    assert_eq!(muster.drift("etl").await, []);
    assert_eq!(muster.api.post("/plans", &document).await.expect(200)["changes"], json!([]));
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn only_declared_tags_drift_and_a_revert_keeps_the_others() {
    let muster = Muster::start().await;
    let tags = json!([{"key": "env", "value": "a"}, {"key": "bare"}, {"key": "a_b", "value": "shadowed"}]);
    let labels = json!({"a,b": "wins", "cost": "x,y"});
    let cluster = muster.running(&with(&minimal(), json!({"labels": labels, "spec": {"tags": tags}}))).await;
    in_console(&muster, &cluster, &["sys:x", "volc:y", "console"].map(|key| tag(key, Some("1")))).await;
    assert_eq!(muster.drift("etl").await, []);
    let before = muster.cloud.only().await["tags"].clone();

    in_console(&muster, &cluster, &[tag("env", Some("b")), tag("bare", None), tag("cost", Some("z"))]).await;
    let drift = muster.drift("etl").await;
    assert_eq!(drift.len(), 3, "{drift:?}");
    assert!(drift.contains(&("spec.tags[0].value".into(), json!("a"), json!("b"))), "{drift:?}");
    muster.revert("etl").await;
    assert_eq!(muster.cloud.take_writes().await.0, [UPDATE]);
    assert_eq!(muster.cloud.only().await["tags"], before);
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn the_name_and_each_setting_of_a_group_drift_and_are_reverted() {
    let muster = Muster::start().await;
    let cluster = muster.running(&prepaid()).await;
    let actions = [
        json!({"action": "rename", "name": "lake"}),
        json!({"action": "resize", "group": "core", "count": 6}),
        edit("core", "EcsInstanceTypes", json!(["ecs.r3i.xlarge"])),
        edit("burst", "ChargeType", json!("PRE")),
    ];
    in_console(&muster, &cluster, &actions).await;
    let expected = [
        "spec.cluster_name".into(),
        format!("{CORE}.ecs_instance_types"),
        format!("{CORE}.node_count"),
        "spec.node_group_attributes[2].charge_type".into(),
    ];
    assert_eq!(drifted_paths(&muster).await, expected);
    muster.revert("etl").await;
    assert_eq!(muster.cloud.take_writes().await.0, [UPDATE; 4]);
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn grown_disks_can_be_accepted_but_not_reverted() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    let actions = [edit("master", "TargetDiskSize", json!(200)), edit("core", "NodeCount", json!(5))];
    in_console(&muster, &cluster, &actions).await;
    assert_eq!(muster.drift("etl").await.len(), 2);
    assert_says(muster.fails(muster.api.post("/clusters/etl/drift/revert", "").await).await, "cannot shrink to 80");
    let size = "spec.node_group_attributes[0].data_disks[0].size";
    assert_eq!(muster.drift("etl").await, [(size.into(), json!(80), json!(200))]);

    accept(&muster).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn a_deleted_group_is_added_again_or_leaves_the_document() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_task_group(&minimal(), "burst")).await;
    let deletion = [json!({"action": "delete_group", "group": "burst"})];
    in_console(&muster, &cluster, &deletion).await;
    assert_eq!(drifted_paths(&muster).await, ["spec.node_group_attributes[2]"]);
    muster.revert("etl").await;
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE]);
    assert_eq!(muster.drift("etl").await, []);

    in_console(&muster, &cluster, &deletion).await;
    assert_eq!(muster.drift("etl").await.len(), 1);
    accept(&muster).await;
    assert_eq!(muster.api.post("/plans", minimal()).await.expect(200)["changes"], json!([]));
    assert_eq!(apply(&muster, &with_task_group(&minimal(), "burst")).await.0, [CREATE]);
}

#[tokio::test]
async fn a_renamed_group_is_followed_even_if_another_takes_its_name() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_task_group(&minimal(), "burst")).await;
    let renames = [edit("core", "NodeGroupName", json!("storage")), edit("burst", "NodeGroupName", json!("core"))];
    in_console(&muster, &cluster, &renames).await;
    assert_eq!(muster.drift("etl").await, []);
    assert_says(&group(&muster.cluster("etl").await, "core")["state_reason"], "calls it storage");

    in_console(&muster, &cluster, &[edit("storage", "NodeCount", json!(7))]).await;
    assert_eq!(muster.drift("etl").await, [(format!("{CORE}.node_count"), json!(2), json!(7))]);
    muster.revert("etl").await;
    assert_eq!(apply(&muster, &minimal()).await.0, [UPDATE, DELETE]);
    assert_eq!(group(&muster.cloud.only().await, "storage")["requested"], 2);
}

#[tokio::test]
async fn a_document_catches_up_with_renamed_groups_without_a_call() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_task_group(&minimal(), "burst")).await;
    let renames = [edit("core", "NodeGroupName", json!("storage")), edit("burst", "NodeGroupName", json!("night"))];
    in_console(&muster, &cluster, &renames).await;
    let document = with_group(&with_task_group(&minimal(), "night"), 1, json!({"node_group_name": "storage"}));
    assert!(apply(&muster, &document).await.0.is_empty());
    assert_eq!(muster.drift("etl").await, []);
    assert_eq!(group(&muster.cluster("etl").await, "night")["state_reason"], Value::Null);
}

#[tokio::test]
async fn a_stranger_is_adopted_by_its_name_and_then_managed() {
    let muster = Muster::start().await;
    let cluster = stranger(&muster, &prepaid()).await;
    let found = muster.api.items("/accounts/byteplus-emr/discover").await;
    assert_eq!((&found[0]["name"], &found[0]["provider_id"]), (&json!("etl"), &cluster["provider_id"]));
    let plan = muster.adopt(&cluster, json!({"dry_run": true})).await.expect(200);
    for gap in ["spec.bootstrap_scripts", "spec.charge_pre_config", "ecs_key_pair_name"] {
        assert_says(&plan["warnings"], gap);
    }

    let adopted = muster.succeeds(muster.adopt(&cluster, json!({"provider_id": "etl"})).await).await;
    assert_eq!(adopted["provider_id"], cluster["provider_id"]);
    let spec = &adopted["document"]["spec"];
    assert_eq!(spec["tags"], json!([{"key": "cost-centre", "value": "analytics"}]));
    assert_eq!((&spec["charge_pre_config"]["auto_renew"], &spec["project_name"]), (&json!(true), &Value::Null));
    let mut declared = prepaid()["spec"].clone();
    for group in declared["node_group_attributes"].as_array_mut().unwrap() {
        *group = with(group, json!({"ecs_key_pair_name": null}));
    }
    for field in ["application_names", "deploy_mode", "node_attribute", "node_group_attributes"] {
        assert_eq!(spec[field], declared[field]);
    }
    assert_eq!(muster.cloud.take_writes().await.0, [UPDATE]);

    in_console(&muster, &cluster, &[edit("burst", "NodeGroupName", json!("night"))]).await;
    muster.succeeds(muster.scale("etl", "burst", 4).await).await;
    assert_eq!(group(&muster.cloud.only().await, "night")["running"], 4);
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn a_name_that_two_clusters_share_adopts_neither() {
    let muster = Muster::start().await;
    let cluster = stranger(&muster, &minimal()).await;
    muster.running(&with(&minimal(), json!({"name": "other", "spec": {"cluster_name": "etl"}}))).await;
    assert_says(muster.adopt(&cluster, json!({"provider_id": "etl"})).await.text, "Several clusters");
}

#[tokio::test]
async fn a_replacement_warns_of_prepaid_fees_and_starts_the_new_cluster_first() {
    let muster = Muster::start().await;
    let old = muster.running(&prepaid()).await;
    let newer = with_spec(&prepaid(), json!({"release_version": "3.20.0"}));
    let plan = muster.api.post("/plans", &newer).await.expect(200);
    for words in ["HDFS", "may keep the fees"] {
        assert_says(&plan["warnings"], words);
    }
    let new = muster.succeeds(muster.replace(&newer).await).await;
    let (names, bodies) = muster.cloud.take_writes().await;
    assert_eq!(names, [CREATE, DELETE]);
    assert_eq!(bodies[1]["Identifier"], old["provider_id"]);
    let live = muster.cloud.live().await;
    assert_eq!((live.len(), &live[0]["id"]), (1, &new["provider_id"]));
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn each_way_of_lacking_capacity_leads_to_the_next_fallback() {
    let muster = Muster::start().await;
    let on = |instance_type: &str| with_group(&minimal(), 1, json!({"ecs_instance_types": [instance_type]}));
    let fallback = |name| json!({"node_group_attributes": on(name)["spec"]["node_group_attributes"]});
    let fallbacks = ["ecs.soldout.xlarge", "ecs.scarce.xlarge", "ecs.c3i.xlarge"].map(fallback);
    muster.cloud.fail_once(CREATE, json!({"reject": {"code": "QuotaExceeded.Cpu", "message": "No cores."}})).await;
    apply(&muster, &with(&minimal(), json!({"provisioning": {"fallbacks": fallbacks}}))).await;
    assert_eq!(muster.cluster("etl").await["fallback"], 2);
    assert_eq!((muster.cloud.inventory().await.len(), muster.cloud.live().await.len()), (3, 1));
    assert_eq!(muster.drift("etl").await, []);
}
