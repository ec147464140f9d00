//! Changes made behind Muster's back, and what is not one.

use serde_json::{Value, json};

use super::{console::Console, *};

/// Expects drift at exactly these paths, and that exactly these calls undo it.
async fn reverts(muster: &Muster, paths: &[&str], calls: &[&str]) {
    let drift = muster.drift("etl").await;
    assert_eq!(drift.iter().map(|(path, ..)| path).collect::<Vec<_>>(), paths);
    muster.cloud.forget_calls().await;
    muster.revert("etl").await;
    assert_eq!(muster.cloud.take_writes().await.0, calls);
    assert_eq!(muster.drift("etl").await, []);
}

fn managed_scaling(most: u32) -> Value {
    json!({"compute_limits": {"unit_type": "Instances", "minimum_capacity_units": 2, "maximum_capacity_units": most}})
}

#[tokio::test]
async fn each_setting_of_a_cluster_drifts_and_is_reverted_with_its_own_call() {
    let muster = Muster::start().await;
    let settings = json!({
        "termination_protection": false, "unhealthy_node_replacement": true, "step_concurrency_level": 2,
        "auto_termination_policy": {"idle_timeout": 604800}, "managed_scaling_policy": managed_scaling(9),
        "visible_to_all_users": false, "tags": {"env": "prod"},
    });
    let document = with(&with_spec(&emr(), settings), json!({"labels": {"env": "prod"}}));
    let id = muster.running(&document).await["provider_id"].clone();
    let mut console = Console::of(&muster.cloud);

    let limits =
        json!({"ComputeLimits": {"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 5}});
    #[rustfmt::skip]
    let changes = [
        ("set_termination_protection", json!({"JobFlowIds": [id], "TerminationProtected": true}),
            "spec.termination_protection", "SetTerminationProtection"),
        ("set_unhealthy_node_replacement", json!({"JobFlowIds": [id], "UnhealthyNodeReplacement": false}),
            "spec.unhealthy_node_replacement", "SetUnhealthyNodeReplacement"),
        ("modify_cluster", json!({"ClusterId": id, "StepConcurrencyLevel": 7}),
            "spec.step_concurrency_level", "ModifyCluster"),
        ("put_auto_termination_policy", json!({"ClusterId": id, "AutoTerminationPolicy": {"IdleTimeout": 600000}}),
            "spec.auto_termination_policy.idle_timeout", "PutAutoTerminationPolicy"),
        ("remove_auto_termination_policy", json!({"ClusterId": id}),
            "spec.auto_termination_policy", "PutAutoTerminationPolicy"),
        ("put_managed_scaling_policy", json!({"ClusterId": id, "ManagedScalingPolicy": limits}),
            "spec.managed_scaling_policy.compute_limits.maximum_capacity_units", "PutManagedScalingPolicy"),
        ("remove_managed_scaling_policy", json!({"ClusterId": id}),
            "spec.managed_scaling_policy", "PutManagedScalingPolicy"),
        ("remove_tags", json!({"ResourceId": id, "TagKeys": ["env"]}), r#"spec.tags["env"]"#, "AddTags"),
    ];
    for (operation, input, path, call) in changes {
        console.call(operation, input).await;
        reverts(&muster, &[path], &[call]).await;
    }
}

#[tokio::test]
async fn a_groups_size_policy_and_settings_drift_and_are_reverted() {
    let muster = Muster::start().await;
    let yarn = |value: &str| json!([{"Classification": "yarn-site", "Properties": {"a": value}}]);
    let core = json!({"autoscaling_policy": policy(2, 8), "configurations_json": yarn("b")});
    let spec = json!({"autoscaling_role": "scaler", "core_instance_group": core, "task_instance_groups": [task_group("burst", 1)]});
    let cluster = muster.running(&with_spec(&emr(), spec)).await;
    let (mut console, id) = (Console::of(&muster.cloud), &cluster["provider_id"]);
    let core = console.group_id(id, "CORE").await;
    let target = json!({"ClusterId": id, "InstanceGroupId": core});

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "burst", "count": 0})).await;
    reverts(&muster, &["spec.task_instance_groups[0].instance_count"], &["ModifyInstanceGroups"]).await;

    console.call("put_auto_scaling_policy", with(&target, json!({"AutoScalingPolicy": policy(2, 4)}))).await;
    let bound = "spec.core_instance_group.autoscaling_policy.Constraints.MaxCapacity";
    reverts(&muster, &[bound], &["PutAutoScalingPolicy"]).await;

    console.call("remove_auto_scaling_policy", target).await;
    reverts(&muster, &["spec.core_instance_group.autoscaling_policy"], &["PutAutoScalingPolicy"]).await;

    let change = json!({"InstanceGroupId": core, "Configurations": yarn("c")});
    console.call("modify_instance_groups", json!({"ClusterId": id, "InstanceGroups": [change]})).await;
    reverts(
        &muster,
        &[r#"spec.core_instance_group.configurations_json[0].Properties["a"]"#],
        &["ModifyInstanceGroups"],
    )
    .await;
}

#[tokio::test]
async fn a_fleets_targets_and_types_drift_and_are_reverted_in_place() {
    let muster = Muster::start().await;
    let cluster = muster.running(&fleets()).await;
    let (mut console, id) = (Console::of(&muster.cloud), &cluster["provider_id"]);

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 3})).await;
    reverts(&muster, &["spec.core_instance_fleet.target_on_demand_capacity"], &["ModifyInstanceFleet"]).await;

    let core = group(&muster.cloud.only().await, "core")["id"].clone();
    let change = json!({"InstanceFleetId": core, "InstanceTypeConfigs": [{"InstanceType": "r5.xlarge"}]});
    console.call("modify_instance_fleet", json!({"ClusterId": id, "InstanceFleet": change})).await;
    reverts(&muster, &["spec.core_instance_fleet.instance_type_configs[1]"], &["ModifyInstanceFleet"]).await;
    assert_eq!(&muster.cloud.only().await["id"], id);
}

#[tokio::test]
async fn a_count_that_an_autoscaler_moved_is_no_drift_whoever_attached_it() {
    let muster = Muster::start().await;
    let scaled = with(&task_group("elastic", 5), json!({"autoscaling_policy": policy(2, 10)}));
    let document = with_spec(&emr(), json!({"autoscaling_role": "scaler", "task_instance_groups": [scaled]}));
    let cluster = muster.running(&document).await;
    let (mut console, id) = (Console::of(&muster.cloud), &cluster["provider_id"]);
    let core = console.group_id(id, "CORE").await;
    let attach = json!({"ClusterId": id, "InstanceGroupId": core, "AutoScalingPolicy": policy(2, 10)});
    console.call("put_auto_scaling_policy", attach).await;

    for name in ["elastic", "core"] {
        muster.cloud.meddle(&cluster, json!({"action": "resize", "group": name, "count": 8})).await;
    }
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn a_policy_is_asked_for_only_if_declared_and_never_fails_a_refresh() {
    let muster = Muster::start().await;
    let calls_of_refresh = async || {
        muster.cloud.forget_calls().await;
        assert_eq!(muster.drift("etl").await, []);
        muster.cloud.calls().await.iter().map(|call| call["operation"].clone()).collect::<Vec<_>>()
    };
    let cluster = muster.running(&emr()).await;
    assert_eq!(calls_of_refresh().await, ["DescribeCluster", "ListInstanceGroups"]);

    muster.succeeds(muster.put(&with_spec(&emr(), json!({"managed_scaling_policy": managed_scaling(9)}))).await).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 8})).await;
    muster.cloud.fail_once("GetManagedScalingPolicy", json!("server_error")).await;
    for _ in ["unanswered", "answered"] {
        assert_eq!(calls_of_refresh().await, ["DescribeCluster", "ListInstanceGroups", "GetManagedScalingPolicy"]);
    }
}

#[tokio::test]
async fn a_size_that_managed_scaling_moves_is_no_drift_even_if_somebody_else_turned_that_on() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    let limits =
        json!({"ComputeLimits": {"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 9}});
    let request = json!({"ClusterId": cluster["provider_id"], "ManagedScalingPolicy": limits});
    Console::of(&muster.cloud).call("put_managed_scaling_policy", request).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 6})).await;
    eventually("the new size", async || {
        assert_eq!(muster.drift("etl").await, []);
        (group(&muster.cluster("etl").await, "core")["requested"] == 6).then_some(())
    })
    .await;
}
