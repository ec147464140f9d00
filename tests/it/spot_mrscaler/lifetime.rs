//! The ways in which a scaler's cluster fails to start, ends, or is kept from ending.

use super::*;

/// Starts a cluster whose core nodes are of a magic type, on a frozen clock, and takes it past its first timeout.
async fn after_one_timeout(muster: &Muster, instance_type: &str) -> (Reply, Value) {
    let timeout = json!({"timeout": 15, "timeout_action": "terminateAndRetry"});
    let document =
        minimal(json!({"core_instance_types": [instance_type], "provisioning_timeout": timeout, "retries": 1}));
    muster.cloud.freeze().await;
    let accepted = muster.api.post("/clusters", document).await;
    muster.cloud.has_been_asked("spot.CreateScaler").await;
    advance(muster, 15 * 60).await;
    let look = async || Some(muster.cluster("etl").await).filter(|cluster| cluster["provider_state"] == "terminated");
    (accepted, eventually("the end of the first attempt", look).await)
}

#[tokio::test]
async fn a_create_outlasts_a_timeout_when_spot_tries_again() {
    let muster = Muster::start().await;
    let (accepted, between) = after_one_timeout(&muster, "x9.scarce").await;
    assert_eq!(between["state"], "creating");
    muster.cloud.thaw().await;
    let cluster = muster.succeeds(accepted).await;
    assert_ne!(cluster["outputs"]["output_cluster_id"], between["outputs"]["output_cluster_id"]);
    assert_eq!(muster.cloud.take_writes().await.0, ["spot.CreateScaler"]);
}

#[tokio::test]
async fn after_the_last_timeout_the_create_fails_and_the_scaler_is_deleted() {
    let muster = Muster::start().await;
    let (accepted, _) = after_one_timeout(&muster, "x9.unavailable").await;
    advance(&muster, 16 * 60).await;
    muster.cloud.thaw().await;
    assert_says(muster.fails(accepted).await, "before it had all its machines");
    assert_eq!(muster.cloud.take_writes().await.0, ["spot.CreateScaler", "spot.DeleteScaler"]);
    assert_eq!(muster.cluster("etl").await["state"], "failed");
}

#[tokio::test]
async fn what_a_failed_bootstrap_leaves_is_deleted_despite_its_protection() {
    let muster = Muster::start().await;
    let files = json!([{"bucket": "jobs", "key": "fail.json"}]);
    let document = minimal(json!({"bootstrap_actions_files": files, "termination_protected": true}));
    assert_says(muster.fails(muster.api.post("/clusters", document).await).await, "terminated_with_errors");
    assert_eq!(muster.cloud.take_writes().await.0, ["spot.CreateScaler", "spot.UpdateScaler", "spot.DeleteScaler"]);
}

#[tokio::test]
async fn an_instance_profile_that_stays_unknown_is_tried_a_few_times() {
    let muster = Muster::start().await;
    let error = muster.fails(muster.api.post("/clusters", minimal(json!({"job_flow_role": "missing"}))).await).await;
    assert_says(error, "job_flow_role");
    assert!(bodies(&muster).await.len() > 1);
}

#[tokio::test]
async fn a_cluster_that_spot_ends_or_whose_scaler_is_deleted_has_ended() {
    for (action, calls) in [("terminate", &["spot.DeleteScaler"][..]), ("delete", &[])] {
        let muster = Muster::start().await;
        let cluster = muster.running(&minimal(json!({"termination_policies": when_idle()}))).await;
        muster.cloud.meddle(&cluster, json!({"action": action})).await;
        advance(&muster, 10).await;
        assert_eq!(refresh(&muster).await["state"], "terminated", "{action}");
        assert_eq!(muster.cloud.take_writes().await.0, calls, "no scaler is left behind");
    }
}

#[tokio::test]
async fn a_bad_request_does_not_mean_gone_while_the_list_has_the_scaler() {
    let muster = Muster::start().await;
    muster.running(&example("minimal")).await;
    muster.cloud.fail("spot.GetScaler", json!({"reject": {"code": "GENERAL_ERROR", "message": "No"}}), 2).await;
    assert_eq!(refresh(&muster).await["state"], "running");
}

#[tokio::test]
async fn protection_stops_a_terminate_whoever_turned_it_on() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal(json!({"termination_protected": true}))).await;
    assert_says(muster.api.delete("/clusters/etl").await.expect(409), "spec.termination_protected");
    muster.succeeds(muster.put(&example("minimal")).await).await;
    muster.cloud.forget_calls().await;

    muster.cloud.meddle(&cluster, json!({"action": "protect"})).await;
    assert_says(muster.fails(muster.api.delete("/clusters/etl").await).await, "outside Muster");
    assert!(bodies(&muster).await.is_empty());
}
