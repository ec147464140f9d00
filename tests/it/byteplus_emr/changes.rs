//! What a create and each change in place send.

use super::*;

fn patches(bodies: &[Value]) -> Value {
    bodies.iter().map(|body| body["PatchDocument"].clone()).collect()
}

fn replace(path: &str, value: Value) -> Value {
    json!({"op": "replace", "path": path, "value": value})
}

#[tokio::test]
async fn settings_layouts_and_scripts_go_out_as_cloud_control_spells_them() {
    let muster = Muster::start().await;
    let (names, bodies) = apply(&muster, &example("hive")).await;
    assert_eq!(names, [CREATE]);
    assert_eq!([&bodies[0]["TypeName"], &bodies[0]["RegionID"]], ["Byteplus::EMR::Cluster", "ap-southeast-1"]);
    assert_eq!(text(&bodies[0]["ClientToken"]).len(), 32);
    let hive = json!({
        "ApplicationName": "HIVE", "ConnectionType": "EXTERNAL_MYSQL", "ConnectionId": "conn-0a1b2c3d",
        "ApplicationConfigs": [{
            "ConfigFileName": "hive-site.xml", "ConfigItemKey": "hive.metastore.warehouse.dir",
            "ConfigItemValue": "tos://lake/tables", "EffectiveScope": {"EffectiveType": "CLUSTER"},
        }],
        "ApplicationComponentLayouts": [{
            "ComponentName": "HiveServer2",
            "EffectiveScope": {"EffectiveType": "NODE_GROUP_NAME", "NodeGroupNames": ["master"]},
        }],
    });
    let script = json!({
        "ScriptName": "install-drivers", "ScriptType": "BOOTSTRAP", "ScriptPath": "tos://lake/setup/drivers.sh",
        "ScriptArgs": "--quiet", "Priority": "10", "ExecutionMoment": "BEFORE_APPLICATION_INSTALL",
        "EffectiveScope": {"EffectiveType": "NODE_GROUP_TYPE", "NodeGroupTypes": ["CORE"]},
    });
    assert_eq!(bodies[0]["TargetState"]["ApplicationExtras"], json!([hive]));
    assert_eq!(bodies[0]["TargetState"]["BootstrapScripts"], json!([script]));

    let cluster = muster.cluster("etl").await;
    assert_eq!(cluster["outputs"]["cluster_id"], cluster["provider_id"]);
    assert_eq!(cluster["outputs"]["applications"][2]["application_name"], "HIVE");
    assert_eq!(cluster["endpoints"][0]["url"], "http://10.0.0.2:8088/");
}

#[tokio::test]
async fn going_back_and_forth_between_two_sizes_replays_nothing() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    let identifier =
        format!("{}|{}", text(&cluster["provider_id"]), text(&group(&muster.cloud.only().await, "core")["id"]));
    for count in [5, 3, 5] {
        muster.succeeds(muster.scale("etl", "core", count).await).await;
        let (_, bodies) = muster.cloud.take_writes().await;
        assert_eq!(patches(&bodies), json!([[replace("/NodeCount", json!(count))]]));
        assert_eq!([&bodies[0]["TypeName"], &bodies[0]["Identifier"]], ["Byteplus::EMR::NodeGroup", &identifier]);
        assert_eq!(group(&muster.cloud.only().await, "core")["running"], count);
    }
    assert_says(muster.scale("etl", "core", 0).await.expect(422), "at least 1");
    assert_says(muster.scale("etl", "master", 3).await.text, "masters are fixed");
}

#[tokio::test]
async fn a_task_group_is_added_replaced_and_removed() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    let plan = muster.api.post("/plans", with_task_group(&minimal(), "burst")).await.expect(200);
    assert_eq!(plan["warnings"][0]["path"], "spec.node_group_attributes[2].ecs_key_pair_name");

    let (names, bodies) = apply(&muster, &with_task_group(&minimal(), "burst")).await;
    let target = json!({
        "ClusterId": cluster["provider_id"], "NodeGroupName": "burst", "NodeGroupType": "TASK", "NodeCount": 3,
        "ChargeType": "POST", "EcsInstanceTypes": ["ecs.g3i.xlarge"], "SubnetIds": ["subnet-0a1b2c3d"],
        "SystemDisk": {"VolumeType": "ESSD_FlexPL", "Size": 80},
        "DataDisks": [{"VolumeType": "ESSD_FlexPL", "Size": 80, "Count": 1}],
    });
    assert_eq!((names, &bodies[0]["TargetState"]), (vec![CREATE.into()], &target));
    assert_eq!(group(&muster.cluster("etl").await, "burst")["running"], 3);

    assert_eq!(apply(&muster, &with_task_group(&minimal(), "night")).await.0, [CREATE, DELETE]);
    assert_eq!(group(&muster.cloud.only().await, "night")["running"], 3);
    assert_eq!(apply(&muster, &minimal()).await.0, [DELETE]);
    assert_eq!(muster.cloud.only().await["groups"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn hardware_changes_before_the_size_does() {
    let muster = Muster::start().await;
    muster.running(&minimal()).await;
    let disks = json!([{"volume_type": "ESSD_FlexPL", "size": 200, "count": 1}]);
    let bigger = json!({"node_count": 4, "ecs_instance_types": ["ecs.g3i.2xlarge"], "data_disks": disks});
    let expected = json!([
        [replace("/EcsInstanceTypes", json!(["ecs.g3i.2xlarge"]))],
        [{"op": "add", "path": "/TargetDiskSize", "value": 200}],
        [replace("/NodeCount", json!(4))],
    ]);
    assert_eq!(patches(&apply(&muster, &with_group(&minimal(), 1, bigger)).await.1), expected);
}

#[tokio::test]
async fn renaming_does_not_undo_a_resize_from_the_console() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 7})).await;
    let renamed = with_spec(&minimal(), json!({"cluster_name": "lake"}));
    assert_eq!(patches(&apply(&muster, &renamed).await.1), json!([[replace("/ClusterName", json!("lake"))]]));

    eventually("the resize", async || (group(&muster.cloud.only().await, "core")["running"] == 7).then_some(())).await;
    let renamed = with_group(&renamed, 1, json!({"node_group_name": "storage"}));
    assert_eq!(patches(&apply(&muster, &renamed).await.1), json!([[replace("/NodeGroupName", json!("storage"))]]));
    assert_eq!(group(&muster.cloud.only().await, "storage")["requested"], 7);
}

#[tokio::test]
async fn prepaid_groups_get_the_terms_of_their_cluster() {
    let muster = Muster::start().await;
    let terms = json!({"ChargePeriod": 1, "ChargePeriodUnit": "Year", "AutoRenew": true});
    let target = apply(&muster, &prepaid()).await.1[0]["TargetState"].clone();
    assert_eq!((&target["ChargePreConfig"], &target["DeployMode"]), (&terms, &json!("HIGH_AVAILABLE")));
    assert_eq!(group(&muster.cluster("etl").await, "master")["running"], 3);

    let all_prepaid = with_group(&prepaid(), 2, json!({"charge_type": null}));
    let expected =
        json!([[replace("/ChargeType", json!("PRE")), {"op": "add", "path": "/ChargePreConfig", "value": terms}]]);
    assert_eq!(patches(&apply(&muster, &all_prepaid).await.1), expected);

    let added = apply(&muster, &with_task_group(&all_prepaid, "night")).await.1[0]["TargetState"].clone();
    assert_eq!((&added["ChargeType"], &added["ChargePreConfig"]), (&json!("PRE"), &terms));
}

#[tokio::test]
async fn a_password_reaches_byteplus_and_nobody_else() {
    let muster = Muster::start().await;
    let (_, bodies) = apply(&muster, &with_group(&minimal(), 0, json!({"ecs_password": "Correct-Horse-9"}))).await;
    assert_eq!(bodies[0]["TargetState"]["NodeGroupAttributes"][0]["EcsPassword"], "Correct-Horse-9");
    let kept = muster.cluster("etl").await.to_string() + &muster.database.dump().await;
    assert!(!kept.contains("Correct-Horse-9"));
}

#[tokio::test]
async fn a_password_among_the_application_settings_is_hidden_and_kept() {
    let muster = Muster::start().await;
    let setting = |key: &str, value: &str| json!({"config_file_name": "hive-site.xml", "config_item_key": key, "config_item_value": value});
    let settings = [setting("ConnectionUserName", "hive-user"), setting("ConnectionPassword", "Correct-Horse-9")];
    let document = with_spec(
        &minimal(),
        json!({"application_extras": [{"application_name": "HDFS", "application_configs": settings}]}),
    );
    let plan = muster.api.post("/plans", &document).await.expect(200);
    assert_says(&apply(&muster, &document).await.1[0], "Correct-Horse-9");

    let mut shown = muster.cluster("etl").await["document"].clone();
    for text in [plan.to_string(), shown.to_string()] {
        assert!(text.contains("hive-user") && !text.contains("Correct-Horse-9"), "{text}");
    }
    shown["spec"]["application_extras"][0]["application_configs"].as_array_mut().unwrap().reverse();
    assert_eq!(muster.api.post("/plans", shown).await.expect(200)["action"], "none");
}
