//! What Spot is certain to refuse is refused first, and what it would not get is never dropped in silence.

use super::*;

fn up(action: Value) -> Value {
    minimal(json!({"task_scaling_up_policies": [policy(action)]}))
}

fn wrap(patch: Value) -> Value {
    with_spec(&example("wrap"), patch)
}

#[tokio::test]
async fn each_rule_names_its_field() {
    let muster = Muster::start().await;
    let clone = |patch| with_spec(&example("clone"), patch);
    let scheduled = |patch| minimal(json!({"scheduled_tasks": schedule(patch)}));
    let weight = json!({"instance_type": "m5.xlarge", "weighted_capacity": 1});
    let cases = [
        (minimal(json!({"cluster_id": "j-1"})), "cluster_id", "does not send"),
        (clone(json!({"release_label": "emr-6.15.0"})), "release_label", "does not send"),
        (clone(json!({"termination_protected": true})), "termination_protected", "does not send"),
        (clone(json!({"cluster_id": null})), "cluster_id", "is required"),
        (wrap(json!({"core_min_size": 0})), "core_min_size", "does not send"),
        (wrap(json!({"availability_zones": ["us-west-2a"]})), "availability_zones", "does not send"),
        (wrap(json!({"task_instance_types": null})), "task_instance_types", "is required"),
        (wrap(json!({"termination_policies": when_idle()})), "termination_policies", "not Muster's"),
        (minimal(json!({"release_label": null})), "release_label", "is required"),
        (minimal(json!({"region": "us-west-2a"})), "region", "AWS region"),
        (minimal(json!({"master_instance_types": null})), "master_instance_types", "is required"),
        (minimal(json!({"core_instance_types": null})), "core_instance_types", "is required"),
        (minimal(json!({"task_instance_types": ["large"]})), "task_instance_types[0]", "m5.xlarge"),
        (minimal(json!({"master_target": 2})), "master_target", "1 or 3"),
        (minimal(json!({"master_target": 3, "master_lifecycle": "SPOT"})), "master_lifecycle", "ON_DEMAND"),
        (minimal(json!({"master_target": 3, "release_label": "emr-5.9.0"})), "release_label", "5.23"),
        (minimal(json!({"task_min_size": 3})), "task_desired_capacity", "below"),
        (minimal(json!({"task_min_size": 11})), "task_min_size", "above"),
        (minimal(json!({"retries": 2})), "retries", "terminateAndRetry"),
        (
            minimal(json!({"provisioning_timeout": {"timeout": 14, "timeout_action": "terminate"}})),
            "provisioning_timeout.timeout",
            "15",
        ),
        (
            minimal(json!({"core_ebs_block_devices": [{"volume_type": "io1", "size_in_gb": 10}]})),
            "core_ebs_block_devices[0].iops",
            "is required",
        ),
        (minimal(json!({"instance_weights": [weight, weight]})), "instance_weights[1].instance_type", "already"),
        (minimal(json!({"core_scaling_up_policies": growth()})), "core_max_size", "is required"),
        (up(json!({"action_type": "adjustment"})), "task_scaling_up_policies[0].adjustment", "is required"),
        (up(json!({"action_type": "setMaxTarget"})), "task_scaling_up_policies[0].action_type", "cannot scale up"),
        (
            up(json!({"action_type": "updateCapacity", "target": "9", "maximum": "3"})),
            "task_scaling_up_policies[0].target",
            "order",
        ),
        (scheduled(json!({"cron": "daily"})), "scheduled_tasks[0].cron", "cron expression"),
        (scheduled(json!({"cron": "0 25 * * *"})), "scheduled_tasks[0].cron", "cron expression"),
        (scheduled(json!({"min_capacity": "1"})), "scheduled_tasks[0].desired_capacity", "order"),
        (minimal(json!({"tags": [{"key": "muster:owner", "value": "me"}]})), "tags[0].key", "reserved"),
    ];
    muster.cloud.forget_calls().await;
    for (document, field, words) in cases {
        let problem = muster.api.post("/clusters", document).await.expect(422);
        assert_names(&problem["errors"], &format!("spec.{field}"), words);
    }
    assert!(bodies(&muster).await.is_empty());
}

#[tokio::test]
async fn what_is_doubtful_or_goes_unsent_gets_a_warning() {
    let muster = Muster::start().await;
    let cases = [
        (wrap(json!({"tags": [{"key": "a", "value": "b"}]})), "spec.tags", "sends no tags"),
        (with(&example("wrap"), json!({"labels": {"a": "b"}})), "labels", "sends no tags"),
        (up(json!({"action_type": "", "adjustment": "1"})), "spec.task_scaling_up_policies[0].adjustment", "not sent"),
        (up(json!({"unit": ""})), "spec.task_scaling_up_policies[0].unit", "not set"),
        (minimal(json!({"visible_to_all_users": true})), "spec.visible_to_all_users", "not sent"),
        (minimal(json!({"additional_info": "{'a': 1}"})), "spec.additional_info", "not JSON"),
        (minimal(json!({"task_unit": "weight"})), "spec.task_unit", "instance_weights"),
        (minimal(json!({"availability_zones": ["eu-west-1a"]})), "spec.availability_zones[0]", "us-west-2"),
    ];
    for (document, field, words) in cases {
        assert_names(&plan(&muster, &document).await["warnings"], field, words);
    }
}
