//! What BytePlus would refuse or ignore is caught first, by the name of the field.

use super::*;

const GROUPS: &str = "node_group_attributes";

fn spec(patch: Value) -> Value {
    with_spec(&minimal(), patch)
}

fn core(patch: Value) -> Value {
    with_group(&minimal(), 1, patch)
}

fn of_core(field: &str) -> String {
    format!("{GROUPS}[1].{field}")
}

fn script(patch: Value) -> Value {
    spec(json!({"bootstrap_scripts": [with(&json!({"script_name": "a", "script_path": "tos://b/a.sh"}), patch)]}))
}

#[track_caller]
fn assert_only(issues: &Value, path: &str, words: &str) {
    assert_eq!(issues.as_array().unwrap().len(), 1, "{path}: {issues}");
    assert_eq!(issues[0]["path"], format!("spec.{path}"));
    assert_says(&issues[0]["message"], words);
}

#[tokio::test]
async fn each_rule_names_its_field() {
    let muster = Muster::start().await;
    let tags = |keys: &[&str]| spec(json!({"tags": keys.iter().map(|key| json!({"key": key})).collect::<Value>()}));
    let contradiction = with_spec(&prepaid(), json!({"charge_pre_config": {"charge_type": "POST"}}));
    let cases = [
        (spec(json!({"charge_type": "PRE"})), "charge_pre_config".into(), "is required"),
        (contradiction, "charge_pre_config.charge_type".into(), "contradicts"),
        (core(json!({"charge_type": "PRE"})), of_core("charge_type"), "must be the cluster's"),
        (with_group(&prepaid(), 1, json!({"charge_type": "POST"})), of_core("charge_type"), "only a task group"),
        (with_groups(&minimal(), |groups| _ = groups.remove(0)), GROUPS.into(), "MASTER"),
        (core(json!({"node_group_name": "master"})), of_core("node_group_name"), "already called"),
        (core(json!({"node_count": 1001})), of_core("node_count"), "at most 1000"),
        (core(json!({"subnet_ids": ["subnet-other"]})), of_core("subnet_ids"), "same subnet"),
        (core(json!({"ecs_instance_types": ["a", "b"]})), of_core("ecs_instance_types"), "limit is 1"),
        (core(json!({"data_disks": [{"size": 59}]})), of_core("data_disks[0].size"), "at least 60"),
        (script(json!({"script_path": "s3://b/a.sh"})), "bootstrap_scripts[0].script_path".into(), "tos://"),
        (script(json!({"priority": 0})), "bootstrap_scripts[0].priority".into(), "1 to 1000"),
        (
            script(json!({"effective_scope": {"effective_type": "NODE_NAME"}})),
            "bootstrap_scripts[0].effective_scope.node_names".into(),
            "is required",
        ),
        (tags(&["volc:x"]), "tags[0].key".into(), "belong to BytePlus"),
        (tags(&["muster:token"]), "tags[0].key".into(), "reserved"),
        (tags(&["a", "a"]), "tags[1].key".into(), "twice"),
        (with(&tags(&["a"]), json!({"labels": {"a": "b"}})), "tags[0].key".into(), "also a label"),
    ];
    for (document, path, words) in cases {
        let problem = muster.api.post("/clusters", document).await.refused(422, "invalid_document");
        assert_only(&problem["errors"], &path, words);
    }
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn the_doubtful_gets_a_warning_and_the_examples_get_none() {
    let muster = Muster::start().await;
    for document in [minimal(), example("hive")] {
        assert_eq!(muster.api.post("/plans", document).await.expect(200)["warnings"], json!([]));
    }
    let stray = json!({"application_extras": [{"application_name": "HIVE"}]});
    let cases = [
        (spec(json!({"deploy_mode": "HIGH_AVAILABLE"})), format!("{GROUPS}[0].node_count"), "3 masters"),
        (spec(json!({"charge_pre_config": {"charge_period": 2}})), "charge_pre_config".into(), "counts only"),
        (spec(json!({"region": "cn-hongkong"})), "node_attribute.zone_id".into(), "cn-hongkong"),
        (spec(stray), "application_extras[0].application_name".into(), "not among"),
        (core(json!({"system_disk": {"volume_type": "gp3"}})), of_core("system_disk.volume_type"), "ESSD_PL0"),
        (prepaid(), "charge_type".into(), "up front"),
    ];
    for (document, path, words) in cases {
        assert_only(&muster.api.post("/plans", document).await.expect(200)["warnings"], &path, words);
    }
}

#[tokio::test]
async fn what_a_running_cluster_cannot_do_is_refused_and_another_spelling_is_no_change() {
    let muster = Muster::start().await;
    muster.running(&minimal()).await;
    let disks = |size: u32, count: u32| {
        core(json!({"data_disks": [{"volume_type": "essd_flexpl", "size": size, "count": count}]}))
    };
    let impossible = [
        (with_group(&minimal(), 0, json!({"node_count": 3})), format!("{GROUPS}[0].node_count"), "cannot change"),
        (with_groups(&minimal(), |groups| groups.truncate(1)), GROUPS.into(), "must keep `core`"),
        (core(json!({"node_group_name": "data", "node_count": 3})), of_core("node_group_name"), "by itself"),
        (disks(60, 1), of_core("data_disks[0].size"), "cannot shrink"),
    ];
    for (document, path, words) in impossible {
        assert_only(&muster.put(&document).await.refused(422, "invalid_document")["errors"], &path, words);
    }
    for document in [disks(80, 2), core(json!({"with_public_ip": true})), script(json!({}))] {
        muster.put(&document).await.refused(409, "replacement_required");
    }

    let respelled =
        with_spec(&disks(80, 1), json!({"project_name": "default", "application_names": "spark3, yarn, hdfs"}));
    let reordered = with_groups(&respelled, |groups| groups.reverse());
    assert_eq!(muster.api.post("/plans", reordered).await.expect(200)["changes"], json!([]));
    assert!(muster.cloud.take_writes().await.0.is_empty());
}
