//! One scaler in the place of another: after a change that takes a new cluster, or for lack of capacity.

use super::*;

const CREATE: &str = "spot.CreateScaler";
const DELETE: &str = "spot.DeleteScaler";

fn falling_back(patch: Value) -> Value {
    with(&minimal(patch), json!({"provisioning": {"fallbacks": [{"core_instance_types": ["r5.xlarge"]}]}}))
}

/// Starts a cluster whose core nodes never come, on a frozen clock.
async fn starving(muster: &Muster, patch: Value) -> Reply {
    let timeout = json!({"timeout": 15, "timeout_action": "terminate"});
    let starved = json!({"core_instance_types": ["x9.unavailable"], "provisioning_timeout": timeout});
    muster.cloud.freeze().await;
    let accepted = muster.api.post("/clusters", falling_back(with(&starved, patch))).await;
    muster.cloud.has_been_asked(CREATE).await;
    accepted
}

async fn time_out(muster: &Muster) {
    advance(muster, 15 * 60).await;
    muster.cloud.thaw().await;
}

#[tokio::test]
async fn the_new_scaler_comes_first_unless_both_wrap_one_cluster() {
    let other_type = json!({"task_instance_types": ["r5.xlarge"]});
    for (name, patch, order) in [
        ("minimal", json!({"tags": [{"key": "a", "value": "b"}]}), [CREATE, DELETE]),
        ("clone", other_type.clone(), [CREATE, DELETE]),
        ("wrap", json!({"cluster_id": "j-OTHER"}), [CREATE, DELETE]),
        ("wrap", other_type, [DELETE, CREATE]),
    ] {
        let muster = Muster::start().await;
        let old = muster.running(&example(name)).await;
        let new = muster.succeeds(muster.replace(&with_spec(&example(name), patch.clone())).await).await;
        assert_eq!(muster.cloud.take_writes().await.0, order, "{name}: {patch}");
        assert_ne!(new["provider_id"], old["provider_id"]);
        let [left] = muster.cloud.live().await.try_into().unwrap();
        assert_eq!(left["id"], new["provider_id"]);
    }
}

#[tokio::test]
async fn the_plan_of_a_replacement_says_what_is_lost() {
    for (name, words) in [("minimal", "HDFS"), ("wrap", "Only one scaler at a time may wrap j-7F6E5D4C3B2A1")] {
        let muster = Muster::start().await;
        muster.running(&example(name)).await;
        assert_says(plan(&muster, &with_spec(&example(name), json!({"task_lifecycle": "ON_DEMAND"}))).await, words);
    }
}

#[tokio::test]
async fn the_old_cluster_stays_while_it_runs_a_step() {
    let muster = Muster::start().await;
    let old = muster.running(&example("minimal")).await;
    muster.cloud.meddle(&old, json!({"action": "run_step", "seconds": 86_400})).await;
    let accepted = muster.replace(&minimal(json!({"task_lifecycle": "ON_DEMAND"}))).await;
    let job = accepted.expect(202)["job"].clone();
    let awaits_step = async || muster.job(&job).await["progress"].as_str()?.contains("step").then_some(());
    eventually("the wait for the step", awaits_step).await;
    assert_eq!(muster.cloud.live().await.len(), 2);

    advance(&muster, 86_400).await;
    muster.succeeds(accepted).await;
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE, DELETE]);
}

#[tokio::test]
async fn a_cluster_that_is_already_wrapped_gets_no_second_scaler() {
    let muster = Muster::start().await;
    let first = muster.running(&example("wrap")).await;
    let error = muster.fails(muster.api.post("/clusters", with(&example("wrap"), json!({"name": "two"}))).await).await;
    assert_says(error, &format!("{} already wraps", text(&first["provider_id"])));
    assert!(bodies(&muster).await.is_empty());
}

#[tokio::test]
async fn a_fallback_wins_after_a_refusal_for_quota() {
    let muster = Muster::start().await;
    let cluster = muster.running(&falling_back(json!({"core_instance_types": ["x9.overquota"]}))).await;
    assert_eq!(cluster["fallback"], 0);
    assert_eq!(muster.cloud.only().await["id"], cluster["provider_id"]);
}

#[tokio::test]
async fn a_fallback_wins_after_the_provisioning_timeout() {
    let muster = Muster::start().await;
    let accepted = starving(&muster, json!({})).await;
    time_out(&muster).await;
    assert_eq!(muster.succeeds(accepted).await["fallback"], 0);
    let (operations, requests) = muster.cloud.take_writes().await;
    assert_eq!(operations, [CREATE, DELETE, CREATE]);
    assert_eq!(
        requests[2]["mrScaler"]["compute"]["instanceGroups"]["coreGroup"]["instanceTypes"],
        json!(["r5.xlarge"])
    );
    assert_eq!(muster.drift("etl").await, []);
}

#[tokio::test]
async fn no_fallback_follows_a_cluster_that_somebody_ended() {
    let muster = Muster::start().await;
    let accepted = starving(&muster, json!({})).await;
    let cluster = json!({"provider_id": muster.cloud.only().await["id"]});
    muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
    muster.cloud.thaw().await;
    assert_eq!(muster.fails(accepted).await["code"], "provider_refused");
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE, DELETE]);
}

#[tokio::test]
async fn no_fallback_follows_a_cluster_that_may_have_run_its_steps() {
    let muster = Muster::start().await;
    let steps = json!({"steps_files": [{"bucket": "jobs", "key": "steps.json"}], "keep_job_flow_alive": false});
    let accepted = starving(&muster, steps).await;
    time_out(&muster).await;
    muster.fails(accepted).await;
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE, DELETE]);
}
