//! Mistakes that other tools for MrScaler have made.

use super::*;

#[tokio::test]
async fn a_core_minimum_of_zero_is_sent_and_the_size_is_not_read_from_it() {
    let muster = Muster::start().await;
    let document = minimal(json!({"core_min_size": 0, "core_desired_capacity": 2, "core_max_size": 5}));
    let (_, body) = create(&muster, &document).await;
    assert_eq!(
        body["compute"]["instanceGroups"]["coreGroup"]["capacity"],
        json!({"minimum": 0, "target": 2, "maximum": 5})
    );

    let cluster = refresh(&muster).await;
    assert_eq!([&group(&cluster, "core")["requested"], &group(&cluster, "core")["running"]], [2, 2]);
    assert_eq!(plan(&muster, &document).await["changes"], json!([]));
    assert!(bodies(&muster).await.is_empty());
}

#[tokio::test]
async fn a_wrap_sends_only_its_task_group_on_create_and_on_update() {
    let muster = Muster::start().await;
    let (_, body) = create(&muster, &example("wrap")).await;
    let capacity = json!({"minimum": 0, "target": 2, "maximum": 20});
    let task = json!({"instanceTypes": ["c5.2xlarge", "c5a.2xlarge"], "lifeCycle": "SPOT", "capacity": capacity});
    let strategy = json!({"wrapping": {"sourceClusterId": "j-7F6E5D4C3B2A1"}});
    assert_eq!(
        with(&body, json!({"description": null})),
        json!({"name": "etl", "region": "us-west-2", "strategy": strategy, "compute": {"instanceGroups": {"taskGroup": task}}})
    );

    let cluster = muster.succeeds(muster.scale("etl", "task", 1).await).await;
    assert_eq!(bodies(&muster).await, [resize("task", [0, 1, 20])]);
    assert_eq!(group(&cluster, "task")["running"], 1);
}

#[tokio::test]
async fn workers_get_their_own_security_groups() {
    let muster = Muster::start().await;
    let groups =
        json!({"additional_primary_security_groups": ["sg-a"], "additional_replica_security_groups": ["sg-b"]});
    let (_, body) = create(&muster, &minimal(groups)).await;
    assert_eq!(body["compute"]["additionalMasterSecurityGroups"], json!(["sg-a"]));
    assert_eq!(body["compute"]["additionalSlaveSecurityGroups"], json!(["sg-b"]));
}
