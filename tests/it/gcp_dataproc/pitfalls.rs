//! Faults that other tools have had with Dataproc.

use super::*;

#[tokio::test]
async fn what_dataproc_rewrites_or_leaves_out_is_no_change() {
    let muster = Muster::start().await;
    let document = dataproc(json!({
        "gce_cluster_config": {"service_account_scopes": ["cloud-platform"]},
        "software_config": {"image_version": "2.2"},
        "preemptible_worker_config": {"num_instances": 0, "disk_config": {"boot_disk_size_gb": 50}},
    }));
    muster.running(&document).await;
    let cluster = muster.succeeds(ask(&muster, "refresh").await).await;
    assert_eq!(cluster["outputs"]["image_version"], "2.2.47-debian12");
    assert_eq!(group(&cluster, "secondary")["requested"], 0);
    let in_full =
        json!({"gce_cluster_config": {"service_account_scopes": ["https://www.googleapis.com/auth/cloud-platform"]}});
    for same in [document.clone(), with_config(&document, in_full)] {
        assert_eq!(plan(&muster, &same).await["changes"], json!([]));
    }
    assert_eq!(take_patches(&muster).await, json!([]));
}

#[tokio::test]
async fn another_image_or_fewer_masters_take_a_new_cluster() {
    let muster = Muster::start().await;
    let document = dataproc(json!({"master_config": {"num_instances": 3}}));
    muster.running(&document).await;
    for patch in [json!({"software_config": {"image_version": "2.1"}}), json!({"master_config": {"num_instances": 1}})]
    {
        let problem = muster.put(&with_config(&document, patch)).await.refused(409, "replacement_required");
        assert_eq!(problem["plan"]["action"], "replace");
    }
    assert_eq!(take_patches(&muster).await, json!([]));
}

#[tokio::test]
async fn one_more_worker_is_one_patch_even_if_the_document_had_no_config() {
    let muster = Muster::start().await;
    let bare = json!({"name": "etl", "kind": KIND, "spec": {}});
    let before = muster.running(&bare).await;
    let after =
        muster.succeeds(muster.put(&with_config(&bare, json!({"worker_config": {"num_instances": 3}}))).await).await;
    assert_eq!(after["provider_id"], before["provider_id"]);
    let body = json!({"config": {"workerConfig": {"numInstances": 3}}});
    assert_eq!(take_patches(&muster).await, json!([["config.worker_config.num_instances", body]]));
}

#[tokio::test]
async fn a_name_is_used_again_only_once_it_is_free_and_its_new_holder_is_left_alone() {
    let muster = Muster::start().await;
    let first = muster.running(&dataproc(json!({}))).await;
    let namesake = with(&dataproc(json!({})), json!({"name": "second", "spec": {"name": "etl"}}));
    assert_says(muster.fails(muster.api.post("/clusters", &namesake).await).await, "Set `spec.name`");

    muster.cloud.freeze().await;
    muster.cloud.meddle(&first, json!({"action": "terminate"})).await;
    muster.cloud.forget_calls().await;
    let accepted = muster.api.post("/clusters", &namesake).await;
    muster.cloud.has_been_asked("dataproc.GetCluster").await;
    muster.cloud.thaw().await;
    let second = muster.succeeds(accepted).await;

    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
    let live = muster.cloud.live().await;
    assert_eq!((live.len(), &live[0]["id"], &live[0]["state"]), (1, &second["provider_id"], &json!("RUNNING")));
}

#[tokio::test]
async fn a_create_that_ends_in_error_is_explained_and_cleared_away() {
    let muster = Muster::start().await;
    let error = muster.fails(muster.api.post("/clusters", running_script("gs://sandbox/fail.sh")).await).await;
    assert_says(error, "Initialization action failed");
    let (cluster, leftover) = (muster.cluster("etl").await, muster.cloud.only().await);
    assert_eq!((&cluster["state"], &leftover["ended"]), (&json!("failed"), &json!(true)));
    assert_says(&cluster["state_reason"], "Initialization action failed");
    let (names, calls) = muster.cloud.take_writes().await;
    assert_eq!(names, ["dataproc.CreateCluster", "dataproc.DeleteCluster"]);
    assert_eq!(calls[1]["query"]["clusterUuid"], leftover["id"]);

    assert_eq!(muster.succeeds(muster.put(&dataproc(json!({}))).await).await["state"], "running");
    assert_ne!(muster.cloud.take_writes().await.1[0]["query"]["requestId"], calls[0]["query"]["requestId"]);
}

#[tokio::test]
async fn a_failed_create_is_cleared_away_after_a_lost_answer_and_in_a_full_zone() {
    let muster = Muster::start().await;
    let crowded = dataproc(json!({"gce_cluster_config": {"zone": "us-central1-x"}}));
    assert_eq!(muster.fails(muster.api.post("/clusters", &crowded).await).await["code"], "no_capacity");
    muster.cloud.fail_once("dataproc.CreateCluster", json!("drop_reply")).await;
    muster.cloud.fail_once("dataproc.DeleteCluster", json!("drop_reply")).await;
    assert_says(muster.fails(muster.api.post("/clusters", &crowded).await).await, "enough resources");
    assert_eq!((muster.cloud.inventory().await.len(), muster.cloud.live().await.len()), (2, 0));
}

#[tokio::test]
async fn a_cluster_deleted_as_its_create_succeeds_is_never_running() {
    let muster = Muster::start().await;
    let document = running_script("gs://sandbox/delete-cluster.sh");
    assert_eq!(muster.fails(muster.api.post("/clusters", document).await).await["code"], "cluster_ended");
    let events = muster.api.items("/clusters/etl/events?limit=500").await;
    assert!(events.iter().all(|event| event["type"] != "cluster.running"), "{events:?}");
}

#[tokio::test]
async fn a_restart_while_the_answer_is_on_its_way_makes_no_second_cluster() {
    let mut muster = Muster::start().await;
    muster.cloud.fail_once("dataproc.CreateCluster", json!({"delay": {"ms": 500}})).await;
    let accepted = muster.api.post("/clusters", dataproc(json!({}))).await;
    muster.cloud.has_been_asked("dataproc.CreateCluster").await;
    muster.restart().await;
    assert_eq!(muster.succeeds(accepted).await["provider_id"], muster.cloud.only().await["id"]);
}
