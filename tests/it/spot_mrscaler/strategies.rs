//! New, clone and wrap, and whose cluster is whose.

use super::*;

#[tokio::test]
async fn a_clone_has_a_cluster_of_its_own_and_its_origin_is_named_only_once() {
    let muster = Muster::start().await;
    let (cluster, body) = create(&muster, &example("clone")).await;
    assert_eq!(body["strategy"], json!({"cloning": {"originClusterId": "j-1A2B3C4D5E6F7"}}));
    assert_eq!(body.get("cluster"), None);
    assert_eq!(body["compute"]["availabilityZones"], json!([{"name": "us-west-2a", "subnetId": "subnet-0a1b2c3d"}]));
    assert_ne!(text(&cluster["outputs"]["output_cluster_id"]), "j-1A2B3C4D5E6F7");
    assert_eq!(muster.cloud.only().await["tags"]["purpose"], "rehearsal");

    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    assert!(!json!(muster.cloud.calls().await).to_string().contains("j-1A2B3C4D5E6F7"));
}

#[tokio::test]
async fn of_a_wrapped_cluster_only_the_task_nodes_are_musters() {
    let muster = Muster::start().await;
    let cluster = muster.running(&example("wrap")).await;
    assert_says(&cluster["provider_id"], "simrs-");
    assert_eq!(cluster["outputs"]["output_cluster_id"], "j-7F6E5D4C3B2A1");
    let nodes = muster.api.items("/clusters/etl/nodes").await;
    assert_eq!(nodes.iter().map(|node| text(&node["group"])).collect::<Vec<_>>(), ["task", "task"]);
    assert_says(muster.scale("etl", "core", 3).await.expect(422), "there is no group");

    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
    let (operations, requests) = muster.cloud.take_writes().await;
    assert_eq!(operations, ["spot.DeleteScaler"]);
    assert_eq!(requests[0]["id"], cluster["provider_id"]);
}

#[tokio::test]
async fn a_wrap_whose_answer_was_lost_is_found_by_its_description() {
    let muster = Muster::start().await;
    muster.cloud.fail_once("spot.CreateScaler", json!("drop_reply")).await;
    let cluster = muster.running(&with_spec(&example("wrap"), json!({"description": "Extra nodes"}))).await;
    assert_eq!(muster.cloud.only().await["id"], cluster["provider_id"]);
}

#[tokio::test]
async fn a_missing_origin_fails_the_create_in_spots_words() {
    let muster = Muster::start().await;
    let document = with_spec(&example("clone"), json!({"cluster_id": "j-MISSING"}));
    assert_says(muster.fails(muster.api.post("/clusters", document).await).await, "'j-MISSING' is not valid");
    assert!(muster.cloud.inventory().await.is_empty());
}

#[tokio::test]
async fn the_id_of_the_emr_cluster_is_an_output_unless_it_is_hidden() {
    let muster = Muster::start().await;
    assert_says(&muster.running(&example("minimal")).await["outputs"]["output_cluster_id"], "j-");
    let cluster = muster.succeeds(muster.put(&minimal(json!({"expose_cluster_id": false}))).await).await;
    assert_eq!(cluster["outputs"], json!({"id": cluster["provider_id"], "availability_zone": "us-west-2a"}));
    assert!(bodies(&muster).await.is_empty());
}
