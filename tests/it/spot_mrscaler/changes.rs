//! Changes to a running scaler, each with the exact calls that it takes.

use super::*;

#[tokio::test]
async fn each_setting_changes_in_place_with_one_exact_update_and_is_cleared_with_null() {
    let muster = Muster::start().await;
    muster.running(&example("minimal")).await;
    let disks = json!([{"volume_type": "gp3", "size_in_gb": 50}]);
    let sent_disks = json!({"ebsBlockDeviceConfigs": [{"volumesPerInstance": 1, "volumeSpecification": {"volumeType": "gp3", "sizeInGB": 50}}]});
    let task = json!({"isEnabled": true, "taskType": "setCapacity", "instanceGroupType": "task", "cronExpression": "0 22 * * *", "targetCapacity": 0});
    let statement = json!({"namespace": "AWS/ElasticMapReduce", "metricName": "AppsRunning", "threshold": 0.0});
    let cases = [
        (json!({"name": "other"}), "name", json!("other"), json!("etl")),
        (json!({"termination_protected": true}), "cluster.terminationProtected", json!(true), json!(false)),
        (json!({"scheduled_tasks": schedule(json!({}))}), "scheduling.tasks", json!([task]), Value::Null),
        (
            json!({"termination_policies": when_idle()}),
            "terminationPolicies",
            json!([{"statements": [statement]}]),
            Value::Null,
        ),
        (
            json!({"provisioning_timeout": {"timeout": 30, "timeout_action": "terminate"}}),
            "strategy.provisioningTimeout",
            json!({"timeout": 30, "timeoutAction": "terminate"}),
            Value::Null,
        ),
        (
            json!({"instance_weights": [{"instance_type": "m5.xlarge", "weighted_capacity": 4}]}),
            "compute.instanceWeights",
            json!([{"instanceType": "m5.xlarge", "weightedCapacity": 4}]),
            Value::Null,
        ),
        (
            json!({"master_ebs_optimized": false}),
            "compute.instanceGroups.masterGroup.ebsConfiguration.ebsOptimized",
            json!(false),
            Value::Null,
        ),
        (
            json!({"core_ebs_block_devices": disks}),
            "compute.instanceGroups.coreGroup.ebsConfiguration",
            sent_disks,
            Value::Null,
        ),
        (
            json!({"task_ebs_optimized": true}),
            "compute.instanceGroups.taskGroup.ebsConfiguration",
            json!({"ebsOptimized": true}),
            Value::Null,
        ),
    ];
    for (patch, place, set, cleared) in cases {
        for (document, value) in [(minimal(patch), set), (example("minimal"), cleared)] {
            muster.succeeds(muster.put(&document).await).await;
            assert_eq!(bodies(&muster).await, [place.rsplit('.').fold(value, |value, key| json!({key: value}))]);
        }
    }
}

#[tokio::test]
async fn a_new_description_keeps_the_mark_of_the_create() {
    let muster = Muster::start().await;
    let (_, body) = create(&muster, &example("minimal")).await;
    muster.succeeds(muster.put(&minimal(json!({"description": "Reports"}))).await).await;
    assert_eq!(bodies(&muster).await, [json!({"description": format!("Reports {}", text(&body["description"]))})]);
}

#[tokio::test]
async fn policies_of_every_action_type_reach_their_group_and_direction() {
    let muster = Muster::start().await;
    let base = minimal(json!({"core_max_size": 4}));
    muster.running(&base).await;
    let cases = [
        ("task", "up", "adjustment", json!({"adjustment": "2"}), json!({"adjustment": "2"})),
        ("task", "down", "percentageAdjustment", json!({"adjustment": "25"}), json!({"adjustment": "25"})),
        ("core", "up", "setMinTarget", json!({"min_target_capacity": "3"}), json!({"minTargetCapacity": "3"})),
        ("core", "down", "setMaxTarget", json!({"max_target_capacity": "1"}), json!({"maxTargetCapacity": "1"})),
        ("task", "up", "updateCapacity", json!({"minimum": 0, "target": 4}), json!({"minimum": "0", "target": "4"})),
    ];
    for (role, direction, action, numbers, sent) in cases {
        let policies = json!([policy(with(&numbers, json!({"action_type": action})))]);
        let document = with_spec(&base, json!({format!("{role}_scaling_{direction}_policies"): policies}));
        muster.succeeds(muster.put(&document).await).await;
        muster.succeeds(muster.put(&base).await).await;

        let key = if role == "core" { "coreScaling" } else { "scaling" };
        let sent = json!({
            "policyName": "p", "namespace": "AWS/ElasticMapReduce", "metricName": "AppsPending", "unit": "count",
            "threshold": 0.0, "action": with(&sent, json!({"type": action})),
        });
        assert_eq!(bodies(&muster).await, [json!({key: {direction: [sent]}}), json!({key: {direction: null}})]);
    }
}

#[tokio::test]
async fn a_group_with_policies_keeps_the_size_that_spot_gave_it_until_they_are_removed() {
    let muster = Muster::start().await;
    let document = minimal(json!({"task_scaling_up_policies": growth()}));
    let cluster = muster.running(&document).await;
    muster.scale("etl", "task", 3).await.refused(409, "autoscaled");
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "task", "count": 7})).await;
    assert_eq!(group(&refresh(&muster).await, "task")["desired"], 7);
    assert_eq!(plan(&muster, &document).await["changes"], json!([]));

    for maximum in [12, 5] {
        muster.succeeds(muster.put(&with_spec(&document, json!({"task_max_size": maximum}))).await).await;
    }
    assert_eq!(bodies(&muster).await, [resize("task", [0, 7, 12]), resize("task", [0, 5, 5])]);

    muster.succeeds(muster.put(&minimal(json!({"task_max_size": 5}))).await).await;
    assert_eq!(bodies(&muster).await, [json!({"scaling": {"up": null}}), resize("task", [0, 2, 5])]);
}

#[tokio::test]
async fn what_a_schedule_did_outlasts_other_changes_but_not_a_scale() {
    let muster = Muster::start().await;
    let document = minimal(json!({"scheduled_tasks": schedule(json!({}))}));
    let cluster = muster.running(&document).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "task", "count": 0})).await;
    muster.succeeds(muster.put(&with_spec(&document, json!({"name": "other"}))).await).await;
    assert_eq!(bodies(&muster).await, [json!({"name": "other"})]);

    muster.succeeds(muster.scale("etl", "task", 2).await).await;
    assert_eq!(bodies(&muster).await, [resize("task", [0, 2, 10])]);
}

#[tokio::test]
async fn a_scale_stays_within_a_stated_maximum_and_takes_an_unstated_one_along() {
    let muster = Muster::start().await;
    muster.running(&example("minimal")).await;
    assert_says(muster.scale("etl", "task", 11).await.expect(422), "task_max_size");
    assert_says(muster.scale("etl", "master", 3).await.text, "fixed at creation");
    let cluster = muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(bodies(&muster).await, [resize("core", [0, 3, 3])]);
    assert_eq!(group(&cluster, "core")["running"], 3);
}

#[tokio::test]
async fn a_weighted_group_is_counted_in_units_and_may_overshoot() {
    let muster = Muster::start().await;
    let weights = [("m5.xlarge", 4), ("m5a.xlarge", 2)]
        .map(|(name, weight)| json!({"instance_type": name, "weighted_capacity": weight}));
    let (_, body) = create(&muster, &minimal(json!({"task_unit": "weight", "instance_weights": weights}))).await;
    assert_eq!(body["compute"]["instanceGroups"]["taskGroup"]["capacity"]["unit"], "weight");
    for (count, running) in [(10, 12), (4, 4), (0, 0)] {
        let cluster = muster.succeeds(muster.scale("etl", "task", count).await).await;
        assert_eq!(
            (&group(&cluster, "task")["running"], text(&group(&cluster, "task")["state"])),
            (&json!(running), "ready")
        );
    }
}

#[tokio::test]
async fn labels_change_in_muster_alone_and_the_plan_says_so() {
    let muster = Muster::start().await;
    let labelled = |stage: &str| with(&example("minimal"), json!({"labels": {"stage": stage}}));
    muster.running(&labelled("test")).await;
    assert_eq!(plan(&muster, &labelled("test")).await["warnings"], json!([]));
    assert_names(&plan(&muster, &labelled("prod")).await["warnings"], "labels", "Spot keeps the old tags");

    assert_eq!(muster.succeeds(muster.put(&labelled("prod")).await).await["labels"]["stage"], "prod");
    assert!(bodies(&muster).await.is_empty());
    assert_eq!(muster.cloud.only().await["tags"]["stage"], "test");
}

#[tokio::test]
async fn tags_types_lifecycles_and_units_take_a_new_cluster() {
    let muster = Muster::start().await;
    muster.running(&example("minimal")).await;
    for patch in [
        json!({"tags": [{"key": "a", "value": "b"}]}),
        json!({"task_instance_types": ["c5.xlarge"]}),
        json!({"task_lifecycle": "ON_DEMAND"}),
        json!({"task_unit": "weight"}),
    ] {
        assert_eq!(plan(&muster, &minimal(patch.clone())).await["action"], "replace", "{patch}");
    }
}
