//! Changes made in Spot's console, and those that Spot makes by itself.

use super::*;

async fn in_console(muster: &Muster, cluster: &Value, settings: Value) {
    muster.cloud.meddle(cluster, json!({"action": "update", "settings": settings})).await;
}

async fn drifted_paths(muster: &Muster) -> Vec<String> {
    let mut paths: Vec<_> = muster.drift("etl").await.into_iter().map(|(path, ..)| path).collect();
    paths.sort();
    paths
}

async fn accept(muster: &Muster) -> Value {
    muster.api.post("/clusters/etl/drift/accept", "").await.expect(200);
    muster.cluster("etl").await["document"].clone()
}

fn foreign_policy() -> Value {
    let action = json!({"type": "adjustment", "adjustment": "3"});
    json!({"policyName": "theirs", "namespace": "AWS/ElasticMapReduce", "metricName": "IsIdle", "threshold": 1, "action": action})
}

#[tokio::test]
async fn zero_is_a_size_and_a_limit_like_any_other() {
    let muster = Muster::start().await;
    let sizes = json!({"core_min_size": 0, "core_desired_capacity": 2, "core_max_size": 5, "task_min_size": 1});
    let cluster = muster.running(&minimal(sizes)).await;
    assert_eq!(muster.drift("etl").await, []);

    in_console(&muster, &cluster, with(&resize("core", [1, 2, 5]), resize("task", [0, 0, 10]))).await;
    let drift = muster.drift("etl").await;
    assert_eq!(drift.len(), 3, "{drift:?}");
    for (field, from, to) in [("core_min_size", 0, 1), ("task_min_size", 1, 0), ("task_desired_capacity", 2, 0)] {
        assert!(drift.contains(&(format!("spec.{field}"), json!(from), json!(to))), "{drift:?}");
    }
    muster.revert("etl").await;
    assert_eq!(bodies(&muster).await, [resize("core", [0, 2, 5]), resize("task", [1, 2, 10])]);
}

#[tokio::test]
async fn each_setting_that_changes_in_place_drifts_and_is_reverted() {
    let muster = Muster::start().await;
    let (cluster, sent) = create(&muster, &everything("new")).await;
    let edited = |list: &Value, patch| json!([with(&list[0], patch)]);
    let disks = |group: &str, it| json!({"compute": {"instanceGroups": {group: {"ebsConfiguration": it}}}});
    let weights = edited(&sent["compute"]["instanceWeights"], json!({"weightedCapacity": 2}));
    let cases = [
        (json!({"name": "other"}), "name"),
        (json!({"description": null}), "description"),
        (json!({"cluster": {"terminationProtected": true}}), "termination_protected"),
        (json!({"strategy": {"provisioningTimeout": {"timeout": 45}}}), "provisioning_timeout.timeout"),
        (json!({"compute": {"instanceWeights": weights}}), "instance_weights[0].weighted_capacity"),
        (disks("masterGroup", json!({"ebsOptimized": true})), "master_ebs_optimized"),
        (disks("coreGroup", json!({"ebsBlockDeviceConfigs": null})), "core_ebs_block_devices"),
        (disks("taskGroup", json!({"ebsOptimized": true})), "task_ebs_optimized"),
        (json!({"coreScaling": {"down": null}}), "core_scaling_down_policies[0]"),
        (
            json!({"scaling": {"up": edited(&sent["scaling"]["up"], json!({"threshold": 5}))}}),
            "task_scaling_up_policies[0].threshold",
        ),
        (
            json!({"scheduling": {"tasks": edited(&sent["scheduling"]["tasks"], json!({"isEnabled": true}))}}),
            "scheduled_tasks[0].is_enabled",
        ),
        (json!({"terminationPolicies": null}), "termination_policies[0]"),
    ];
    for (settings, field) in cases {
        in_console(&muster, &cluster, settings).await;
        assert_eq!(drifted_paths(&muster).await, [format!("spec.{field}")]);
        assert_eq!(muster.revert("etl").await["drifted"], false, "{field}");
        assert_eq!(bodies(&muster).await.len(), 1, "{field}");
    }
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn what_was_reworded_or_never_sent_is_no_drift() {
    let muster = Muster::start().await;
    let patch = json!({
        "description": "Reports ",
        "task_ebs_optimized": false,
        "task_scaling_up_policies": [policy(json!({"adjustment": "1"}))],
        "scheduled_tasks": schedule(json!({"desired_capacity": "08"})),
    });
    let (cluster, sent) = create(&muster, &minimal(patch)).await;
    let reworded = with(&sent["scaling"]["up"][0], json!({"unit": "Count", "threshold": "0", "statistic": "average"}));
    let settings = json!({
        "scaling": {"up": [foreign_policy(), reworded]},
        "compute": {"instanceGroups": {"taskGroup": {"ebsConfiguration": null}}},
    });
    in_console(&muster, &cluster, settings).await;
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn the_numbers_that_a_policy_or_schedule_moves_are_no_drift_and_the_others_are() {
    let raises_maximum = policy(json!({"action_type": "updateCapacity", "target": "7", "maximum": "12"}));
    let cases = [
        (json!({"task_scaling_up_policies": growth()}), &["spec.task_max_size", "spec.task_min_size"][..]),
        (json!({"task_scaling_up_policies": [raises_maximum]}), &["spec.task_min_size"]),
        (json!({"scheduled_tasks": schedule(json!({"min_capacity": "0"}))}), &["spec.task_max_size"]),
        (
            json!({"scheduled_tasks": schedule(json!({"is_enabled": false}))}),
            &["spec.task_desired_capacity", "spec.task_max_size", "spec.task_min_size"],
        ),
    ];
    for (patch, paths) in cases {
        let muster = Muster::start().await;
        let cluster = muster.running(&minimal(with(&patch, json!({"task_min_size": 0})))).await;
        in_console(&muster, &cluster, resize("task", [1, 7, 12])).await;
        assert_eq!(drifted_paths(&muster).await, paths, "{patch}");
        muster.revert("etl").await;
        assert_eq!(muster.drift("etl").await, [], "{patch}");
    }
}

#[tokio::test]
async fn a_policy_added_in_the_console_owns_the_size_of_its_group_alone() {
    let muster = Muster::start().await;
    let cluster = muster.running(&example("minimal")).await;
    let sizes = with(&resize("core", [0, 3, 3]), resize("task", [0, 7, 10]));
    in_console(&muster, &cluster, with(&sizes, json!({"scaling": {"up": [foreign_policy()]}}))).await;
    assert_eq!(drifted_paths(&muster).await, ["spec.core_desired_capacity"]);
    muster.revert("etl").await;
    assert_eq!(bodies(&muster).await, [resize("core", [0, 1, 1])]);
}

#[tokio::test]
async fn a_revert_brings_a_policy_back_and_keeps_one_that_was_added() {
    let muster = Muster::start().await;
    let (cluster, sent) = create(&muster, &minimal(json!({"task_scaling_up_policies": growth()}))).await;
    in_console(&muster, &cluster, json!({"scaling": {"up": [foreign_policy()]}})).await;
    assert_eq!(drifted_paths(&muster).await, ["spec.task_scaling_up_policies[0]"]);
    muster.revert("etl").await;
    assert_eq!(bodies(&muster).await, [json!({"scaling": {"up": [sent["scaling"]["up"][0], foreign_policy()]}})]);
}

#[tokio::test]
async fn a_limit_below_the_size_of_a_scheduled_group_can_be_accepted() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal(json!({"scheduled_tasks": schedule(json!({}))}))).await;
    in_console(&muster, &cluster, resize("task", [0, 1, 1])).await;
    assert_eq!(drifted_paths(&muster).await, ["spec.task_desired_capacity", "spec.task_max_size"]);
    assert_eq!(plan(&muster, &accept(&muster).await).await["action"], "none");
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn the_mark_is_no_part_of_the_description_and_comes_back_with_a_revert() {
    let muster = Muster::start().await;
    let (cluster, sent) = create(&muster, &minimal(json!({"description": "Reports"}))).await;
    in_console(&muster, &cluster, json!({"description": format!("{} for sales", text(&sent["description"]))})).await;
    assert_eq!(muster.drift("etl").await, [("spec.description".into(), json!("Reports"), json!("Reports for sales"))]);
    muster.revert("etl").await;
    assert_eq!(bodies(&muster).await, [json!({"description": sent["description"]})]);
}

#[tokio::test]
async fn a_wrap_is_reverted_through_its_task_group_alone() {
    let muster = Muster::start().await;
    let cluster = muster.running(&example("wrap")).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "task", "count": 5})).await;
    assert_eq!(drifted_paths(&muster).await, ["spec.task_desired_capacity"]);
    muster.revert("etl").await;
    assert_eq!(bodies(&muster).await, [resize("task", [0, 2, 20])]);
}

#[tokio::test]
async fn a_label_that_spot_never_got_is_no_drift() {
    let muster = Muster::start().await;
    muster.running(&with(&example("minimal"), json!({"labels": {"stage": "test"}}))).await;
    muster.succeeds(muster.put(&with(&example("minimal"), json!({"labels": {"stage": "prod", "a": "b"}}))).await).await;
    assert_eq!(muster.drift("etl").await, []);
}
