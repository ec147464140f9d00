//! The other ways to give a group its machines, and what each costs.

use super::*;
use crate::prices_billing::groups_of;

fn of_types(types: &[&str]) -> Value {
    json!({"instance_selection_lists": [{"machine_types": types}]})
}

/// In the sandbox, an hour of `n2-standard-4` is $0.20, or $0.05 as spot, and the fee adds $0.04.
#[tokio::test]
async fn flexible_types_a_type_of_the_secondary_workers_and_the_spot_mix_are_priced() {
    let muster = Muster::start().await.without_disk_prices().await;
    let secondary = |patch| dataproc(json!({"preemptible_worker_config": patch}));
    let mix =
        json!({"provisioning_model_mix": {"standard_capacity_base": 2, "standard_capacity_percent_above_base": 30}});
    let flexible =
        json!({"machine_type": null, "instance_flexibility_policy": of_types(&["n2-standard-4", "n2-standard-8"])});
    let flexible = dataproc(json!({"worker_config": flexible}));
    // The secondary workers follow the primary ones, and a plan counts both as the larger type.
    assert_eq!(muster.api.post("/plans", &flexible).await.expect(200)["hourly_cost"]["to"], 1.56);
    let cases = [
        (dataproc(json!({})), json!(0.9)),
        (secondary(json!({"machine_type": "n2-standard-8"})), json!(1.08)),
        // 2 and 3 of the other 8 are on demand.
        (
            secondary(json!({"num_instances": 10, "preemptibility": "SPOT", "instance_flexibility_policy": mix})),
            json!(2.37),
        ),
        // The sandbox picks the first type.
        (flexible.clone(), json!(0.9)),
        (dataproc(json!({"engine": "LIGHTNING"})), Value::Null),
    ];
    for (index, (document, cost)) in cases.into_iter().enumerate() {
        let cluster = muster.running(&with(&document, json!({"name": format!("etl-{index}")}))).await;
        assert_eq!(cluster["hourly_cost"], cost, "{document}");
    }
}

#[tokio::test]
async fn a_cluster_that_is_given_by_its_cores_is_scaled_and_drifts_in_its_own_fields() {
    let muster = Muster::start().await;
    let config = json!({"master_flexible_config": {"core_count": 4}, "worker_flexible_config": {"core_count": 8, "hardware_class": "PERFORMANCE"}});
    let document = json!({"name": "etl", "kind": KIND, "spec": {"cluster_config": config}});
    let types = groups_of(&document).remove(1).instance_types;
    assert!(types.len() == 6 && types.iter().all(|it| it.ends_with("-highmem-8")), "{types:?}");
    let cluster = muster.running(&document).await;
    for (name, part) in [("worker", "worker"), ("secondary", "secondary_worker")] {
        assert_eq!(group(&muster.succeeds(muster.scale("etl", name, 3).await).await, name)["running"], 3);
        assert_eq!(take_patches(&muster).await[0][0], format!("config.{part}_flexible_config.num_instances"));
    }
    assert_eq!(muster.drift("etl").await, []);
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "worker", "count": 5})).await;
    eventually("the resize", async || (muster.cloud.only().await["state"] == "RUNNING").then_some(())).await;
    assert_eq!(muster.drift("etl").await, [drift::in_config("worker_flexible_config.num_instances", 3, 5)]);
}

#[tokio::test]
async fn the_types_without_primary_workers_run_and_are_adopted() {
    let muster = Muster::start().await;
    let secondary = json!({"num_instances": 1, "instance_flexibility_policy": of_types(&["n2-standard-4"])});
    let cases = [
        ("alone", json!({"cluster_type": "SINGLE_NODE"}), 1),
        ("lone-master", json!({"master_flexible_config": {"core_count": 4}}), 1),
        ("zero", json!({"cluster_type": "ZERO_SCALE", "preemptible_worker_config": secondary}), 2),
    ];
    for (name, config, nodes) in cases {
        let cluster = muster.running(&json!({"name": name, "kind": KIND, "spec": {"cluster_config": config}})).await;
        assert_eq!(muster.api.items(&format!("/clusters/{name}/nodes")).await.len(), nodes);
        assert_eq!(muster.drift(name).await, []);
        muster.forget(name).await;
        muster.succeeds(muster.adopt(&cluster, json!({})).await).await;
        assert_eq!(muster.drift(name).await, []);
        muster.scale(name, "worker", 2).await.refused(422, "unsupported");
    }
    assert_eq!(group(&muster.succeeds(muster.scale("zero", "secondary", 0).await).await, "secondary")["running"], 0);
}

#[tokio::test]
async fn driver_nodes_never_get_an_autoscaling_policy() {
    let muster = Muster::start().await;
    let both = with_config(&example("driver-nodes"), json!({"autoscaling_config": policy("batch")}));
    assert_says(&plan(&muster, &both).await["warnings"], "cannot autoscale");
    muster.running(&example("driver-nodes")).await;
    for document in [with_config(&both, json!({"engine": "LIGHTNING"})), both] {
        assert_says(&muster.replace(&document).await.expect(422)["errors"], "cannot autoscale");
    }
}

#[tokio::test]
async fn a_stored_document_that_todays_rules_refuse_can_still_be_edited_scaled_and_ended() {
    let muster = Muster::start().await;
    let mut cluster = muster.running(&example("driver-nodes")).await;
    let patch = json!({
        "schedules": [{"cron": "0 0 29 2 *", "action": "stop"}],
        "spec": {"cluster_config": {"autoscaling_config": policy("batch"), "lifecycle_config": {"auto_delete_time": in_hours(1000)}}},
    });
    let old = with(&cluster["document"].take(), patch);
    muster.put(&old).await.expect(422);
    let sealed = muster.server().app().key.seal(&format!("revision 1 of cluster {}", text(&cluster["id"])), &old);
    muster.database.run(&format!("UPDATE revisions SET document = '\\x{}'", hex::encode(sealed.unwrap()))).await;

    muster.succeeds(muster.put(&with(&old, json!({"labels": {"stage": "prod"}}))).await).await;
    assert_eq!(group(&muster.succeeds(muster.scale("etl", "drivers", 2).await).await, "drivers")["running"], 2);
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}
