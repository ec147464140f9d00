//! Quotas, budgets and the maximum age, on every path that grows a cluster.

use futures::future::join_all;
use muster_providers::KINDS;
use serde_json::{Value, json};

use crate::{every_kind::minimal, harness::*};

const NODES: [&str; 1] = ["policy.max_nodes"];
const BUDGET: [&str; 1] = ["policy.monthly_budget"];

#[tokio::test]
async fn twenty_racing_creates_cannot_pass_a_quota() {
    for (limit, size, room) in [("max_nodes", 10, 3), ("max_hourly_cost", 13, 4), ("max_clusters_per_user", 2, 2)] {
        let muster = Muster::with_policy(json!({limit: size})).await;
        let documents: Vec<Value> = (0..20).map(|number| emr_of(&format!("c{number}"), 2)).collect();
        let replies = join_all(documents.iter().map(|document| muster.api.post("/clusters", document))).await;
        let (accepted, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 202);
        assert_eq!(accepted.len(), room, "{limit}");
        refused.iter().for_each(|reply| assert_eq!(reply.against_policy(), [format!("policy.{limit}")]));
        join_all(accepted.into_iter().map(|reply| muster.succeeds(reply))).await;
        assert_eq!(muster.cloud.live().await.len(), room);
    }
}

#[tokio::test]
async fn racing_scales_share_what_is_left_and_a_shrink_frees_it_only_once_it_is_through() {
    let muster = Muster::with_policy(json!({"max_nodes": 15})).await;
    let names = ["a", "b", "c", "d"];
    join_all(names.map(async |name| muster.running(&emr_of(name, 2)).await)).await;
    let replies = join_all(names.map(|name| muster.scale(name, "core", 4))).await;
    let mut winners = replies.into_iter().filter(|reply| reply.status == 202);
    let winner = muster.succeeds(winners.next().unwrap()).await;
    assert!(winners.next().is_none());

    muster.cloud.fail("ModifyInstanceGroups", json!("throttle"), 1000).await;
    let shrinking = muster.scale(text(&winner["name"]), "core", 2).await;
    assert_eq!(muster.api.post("/clusters", emr()).await.against_policy(), NODES);
    muster.cloud.clear_faults().await;
    muster.succeeds(shrinking).await;
    muster.running(&emr()).await;
    assert_eq!(muster.api.get("/teams/default/usage").await.expect(200)["nodes"], 15);
}

#[tokio::test]
async fn a_budget_warns_at_80_percent_and_past_100_lets_clusters_only_shrink_and_end() {
    let mut muster = Muster::with_policy(json!({"monthly_budget": 1000})).await;
    muster.running(&emr_of("etl", 6)).await;
    let told = async |muster: &Muster, count| {
        let types = "SELECT type FROM events WHERE team_id IS NOT NULL ORDER BY id";
        eventually("a word on the budget", async || {
            Some(muster.database.texts(types).await).filter(|it| it.len() >= count)
        })
        .await
    };
    muster.spend("default", 800.0).await;
    muster.restart().await;
    assert_eq!(told(&muster, 1).await, ["budget.warning"]);
    assert_says(
        &muster.api.post("/plans", emr_of("etl", 7)).await.expect(200)["warnings"],
        "of its budget of $1,000.00",
    );

    muster.spend("default", 200.0).await;
    muster.set_policy(json!({"monthly_budget": 1000})).await;
    muster.set_policy(json!({"monthly_budget": 1000})).await;
    assert_eq!(told(&muster, 2).await, ["budget.warning", "budget.exceeded"]);
    assert_eq!(muster.api.post("/clusters", emr_of("other", 1)).await.against_policy(), BUDGET);
    assert_eq!(muster.scale("etl", "core", 7).await.against_policy(), BUDGET);
    assert_eq!(muster.put(&emr_of("etl", 7)).await.against_policy(), BUDGET);
    let replacement = with_spec(&emr_of("etl", 6), json!({"release_label": "emr-7.6.0"}));
    assert_eq!(muster.replace(&replacement).await.against_policy(), BUDGET);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    muster.succeeds(muster.scale("etl", "core", 4).await).await;
    muster.succeeds(muster.put(&with(&emr_of("etl", 3), json!({"labels": {"a": "b"}}))).await).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn putting_back_what_failed_or_drifted_is_growth_too() {
    let muster = Muster::with_policy(json!({})).await;
    let cluster = muster.running(&emr_of("etl", 5)).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 2})).await;
    eventually("drift", async || muster.drift("etl").await.pop()).await;
    let cost = muster.api.post("/plans", emr_of("etl", 4)).await.expect(200)["hourly_cost"].take();
    assert_eq!([&muster.cluster("etl").await["hourly_cost"], &cost["from"], &cost["to"]], [3.0, 3.0, 5.0]);
    muster.set_policy(json!({"monthly_budget": 0})).await;
    assert_eq!(muster.api.post("/clusters/etl/drift/revert", "").await.against_policy(), BUDGET);
    assert_eq!(muster.scale("etl", "core", 4).await.against_policy(), BUDGET);
    muster.api.post("/clusters/etl/drift/accept", "").await.expect(200);

    muster.set_policy(json!({})).await;
    muster
        .cloud
        .fail_once("ModifyInstanceGroups", json!({"reject": {"code": "ValidationException", "message": "No"}}))
        .await;
    let failed = muster.ended(&muster.scale("etl", "core", 8).await.expect(202)["job"]).await;
    muster.set_policy(json!({"monthly_budget": 0})).await;
    assert_eq!(muster.api.post(&format!("/jobs/{}/retry", text(&failed["id"])), "").await.against_policy(), BUDGET);
    assert_eq!(muster.put(&emr_of("etl", 8)).await.against_policy(), BUDGET);
    assert_eq!(muster.scale("etl", "core", 7).await.against_policy(), BUDGET);
    muster.succeeds(muster.scale("etl", "core", 2).await).await;
}

#[tokio::test]
async fn a_stopped_cluster_leaves_room_and_needs_it_to_start() {
    let muster = Muster::with_policy(json!({"max_nodes": 5})).await;
    muster.running(&minimal(*KINDS.iter().find(|kind| kind.about().can_stop).unwrap())).await;
    assert_eq!(muster.api.post("/clusters", emr_of("other", 2)).await.against_policy(), NODES);
    muster.succeeds(muster.api.post("/clusters/etl/stop", "").await).await;
    muster.running(&emr_of("other", 2)).await;
    assert_eq!(muster.api.post("/clusters/etl/start", "").await.against_policy(), NODES);
    muster.succeeds(muster.api.delete("/clusters/other").await).await;
    muster.succeeds(muster.api.post("/clusters/etl/start", "").await).await;
}

#[tokio::test]
async fn a_plan_counts_autoscalers_fallbacks_and_both_halves_of_a_replacement() {
    let muster = Muster::with_policy(json!({"max_nodes": 5, "max_hourly_cost": 5})).await;
    let plan = async |document: Value| muster.api.post("/plans", document).await.expect(200);
    let broken =
        |plan: &Value| plan["violations"].as_array().unwrap().iter().map(|it| it["path"].clone()).collect::<Value>();
    assert_eq!(plan(emr()).await["hourly_cost"], json!({"from": 0.0, "to": 3.0, "at_most": null}));

    let limits = json!({"unit_type": "Instances", "minimum_capacity_units": 2, "maximum_capacity_units": 9});
    let managed = plan(with_spec(&emr(), json!({"managed_scaling_policy": {"compute_limits": limits}}))).await;
    assert_eq!(managed["hourly_cost"], json!({"from": 0.0, "to": 3.0, "at_most": 10.0}));
    assert_eq!(broken(&managed), json!(["policy.max_nodes", "policy.max_hourly_cost"]));
    let tasks = ["m5.xlarge", "r5.xlarge"].map(|it| json!({"name": it, "instance_type": it, "instance_count": 0}));
    let either = with_spec(&managed["document"], json!({"task_instance_groups": tasks}));
    assert_eq!(plan(either).await["hourly_cost"]["at_most"], 17.0);
    let pricier = json!({"provisioning": {"fallbacks": [{"core_instance_group": {"instance_type": "r5.xlarge"}}]}});
    assert_eq!(broken(&plan(with(&emr_of("etl", 3), pricier)).await), json!(["policy.max_hourly_cost"]));
    let unknown = plan(with_spec(&emr(), json!({"core_instance_group": {"instance_type": "zz9.huge"}}))).await;
    assert_eq!(unknown["hourly_cost"]["to"], json!(null));
    assert_says(&unknown["violations"], "no price for zz9.huge");

    let on_gke =
        json!({"name": "gke", "kind": "gcp-dataproc", "spec": document_in(&file("tests/specs/gcp-dataproc/gke.yaml"))});
    let on_gke = plan(on_gke).await;
    assert_eq!(
        (&on_gke["hourly_cost"]["to"], broken(&on_gke)),
        (&json!(null), json!(["policy.max_nodes", "policy.max_hourly_cost"]))
    );
    let cards = json!([{"accelerator_type": "nvidia-tesla-t4", "accelerator_count": 2}]);
    let workers = json!({"machine_type": "n1-standard-8", "accelerators": cards});
    let with_gpus =
        plan(json!({"name": "gpu", "kind": "gcp-dataproc", "spec": {"cluster_config": {"worker_config": workers}}}))
            .await;
    assert_says(&with_gpus["violations"], "n1-standard-8_2x_nvidia-tesla-t4");

    muster.running(&emr()).await;
    assert_eq!(plan(emr_of("etl", 4)).await["hourly_cost"], json!({"from": 3.0, "to": 5.0, "at_most": null}));
    let replacing = plan(with_spec(&emr(), json!({"release_label": "emr-7.6.0"}))).await;
    assert_says(&replacing["violations"], "This cluster would take 6");
}

#[tokio::test]
async fn a_fallback_that_has_lost_its_room_is_passed_over() {
    let muster = Muster::with_policy(json!({"max_hourly_cost": 7})).await;
    let subnet = |id: &str| json!({"ec2_attributes": {"subnet_id": id}});
    let pricier = with(&subnet("subnet-a"), json!({"core_instance_group": {"instance_type": "r5.xlarge"}}));
    let document = with(
        &with_spec(&emr(), subnet("subnet-full")),
        json!({"provisioning": {"fallbacks": [pricier, subnet("subnet-b")]}}),
    );
    muster.cloud.freeze().await;
    let accepted = muster.api.post("/clusters", document).await;
    muster.api.post("/clusters", emr_of("other", 2)).await.expect(202);
    muster.cloud.thaw().await;
    assert_eq!(muster.succeeds(accepted).await["fallback"], 1);
    assert_says(
        muster.has_event("etl", "provisioning.failed").await,
        "passes over fallbacks[0] (policy.max_hourly_cost",
    );
}

#[tokio::test]
async fn letting_go_adopting_and_handing_over_are_no_way_round_a_quota() {
    let muster = Muster::with_policy(json!({"max_nodes": 6, "max_clusters_per_user": 1})).await;
    let ada = muster.person("ada", "default", "member").await;
    let cluster = muster.succeeds(ada.post("/clusters", emr()).await).await;
    muster.running(&emr_of("other", 2)).await;
    ada.delete("/clusters/etl?forget=true").await.against_policy();
    ada.patch("/clusters/etl", json!({"observe_only": true})).await.against_policy();
    assert_eq!(
        ada.patch("/clusters/etl", json!({"owner": "admin"})).await.against_policy(),
        ["policy.max_clusters_per_user"]
    );

    muster.forget("etl").await;
    muster.set_policy(json!({"max_nodes": 5, "monthly_budget": 0})).await;
    assert_says(&muster.adopt(&cluster, json!({"dry_run": true})).await.expect(200)["violations"], "max_nodes");
    assert_eq!(muster.adopt(&cluster, json!({})).await.against_policy(), NODES);
    muster.succeeds(muster.adopt(&cluster, json!({"observe_only": true})).await).await;
    assert_eq!(muster.api.patch("/clusters/etl", json!({"observe_only": false})).await.against_policy(), NODES);
    muster.set_policy(json!({"max_nodes": 6, "monthly_budget": 0})).await;
    muster.api.patch("/clusters/etl", json!({"observe_only": false})).await.expect(200);
}

#[tokio::test]
async fn a_maximum_age_ends_new_clusters_after_a_warning_and_never_an_older_one() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&emr_of("older", 1)).await;
    muster.set_policy(json!({"max_age": "8h"})).await;
    let locked = with(&emr(), json!({"protected": true, "spec": {"termination_protection": true}}));
    assert_eq!(
        muster.api.post("/clusters", locked).await.against_policy(),
        ["protected", "spec.termination_protection"]
    );
    let locked_later = with(&emr(), json!({"provisioning": {"fallbacks": [{"termination_protection": true}]}}));
    assert_eq!(muster.api.post("/clusters", locked_later).await.against_policy(), ["spec.termination_protection"]);
    assert_says(&muster.api.post("/plans", emr()).await.expect(200)["warnings"], "terminated after 8h");
    let expires_at = async |name| muster.cluster(name).await["expires_at"].as_str().map(str::to_owned);
    muster.running(&emr()).await;
    assert_eq!(muster.put(&with(&emr(), json!({"protected": true}))).await.against_policy(), ["protected"]);

    let first = expires_at("etl").await;
    muster.set_policy(json!({"max_age": "1s"})).await;
    assert_eq!((expires_at("etl").await, expires_at("older").await), (first.clone(), None));
    muster.set_policy(json!({"max_age": "9h"})).await;
    assert!(first.is_some() && expires_at("etl").await > first);

    muster.database.run("UPDATE expiries SET look_at = now(), policy_at = now() + interval '50 seconds'").await;
    muster.has_event("etl", "cluster.expiring").await;
    assert_eq!(muster.cluster("etl").await["state"], "running");
    muster.cloud.freeze().await;
    muster.database.run("UPDATE expiries SET look_at = now(), policy_at = now()").await;
    muster.reaches("etl", "terminating").await;
    let cancel = format!("/jobs/{}/cancel", text(&muster.api.items("/jobs").await[0]["id"]));
    muster.person("bo", "default", "maintainer").await.post(&cancel, "").await.refused(403, "policy_violation");
    muster.cloud.thaw().await;
    muster.reaches("etl", "terminated").await;
    assert_eq!(muster.api.items("/audit?action=cluster.expire").await[0]["actor"], "muster");

    muster.running(&emr()).await;
    muster.set_policy(json!({})).await;
    assert_eq!((expires_at("etl").await, muster.cloud.live().await.len()), (None, 2));
}

#[tokio::test]
async fn a_replacement_that_failed_frees_nothing_of_what_still_runs() {
    let muster = Muster::with_policy(json!({"max_hourly_cost": 12})).await;
    muster.running(&with_spec(&emr_of("etl", 4), json!({"core_instance_group": {"instance_type": "r5.xlarge"}}))).await;
    muster.cloud.fail_once("RunJobFlow", json!({"reject": {"code": "ValidationException", "message": "No"}})).await;
    muster.fails(muster.replace(&emr_of("etl", 1)).await).await;
    assert_eq!(muster.api.get("/teams/default/usage").await.expect(200)["hourly_cost"], 9.0);
    assert_eq!(muster.api.post("/clusters", emr_of("other", 3)).await.against_policy(), ["policy.max_hourly_cost"]);
}

#[tokio::test]
async fn a_fallback_holds_no_room_that_a_cluster_could_grow_into_while_it_is_created() {
    let muster = Muster::with_policy(json!({"max_hourly_cost": 7})).await;
    muster.cloud.freeze().await;
    let pricier = json!({"provisioning": {"fallbacks": [{"core_instance_group": {"instance_type": "r5.xlarge"}}]}});
    muster.api.post("/clusters", with(&emr(), pricier)).await.expect(202);
    muster.api.post("/clusters", emr_of("other", 3)).await.expect(202);
    assert_eq!(muster.put(&emr_of("etl", 4)).await.against_policy(), ["policy.max_hourly_cost"]);
}

#[tokio::test]
async fn an_old_cluster_that_waits_to_be_ended_counts_against_the_one_that_replaced_it() {
    let muster = Muster::with_policy(json!({"max_nodes": 7})).await;
    muster.running(&emr()).await;
    muster.cloud.fail("TerminateJobFlows", json!("throttle"), 1000).await;
    muster.replace(&with_spec(&emr(), json!({"release_label": "emr-7.6.0"}))).await.expect(202);
    muster.has_event("etl", "cluster.replaced").await;
    assert_says(muster.scale("etl", "core", 4).await.refused(403, "policy_violation"), "the others have 3");
}
