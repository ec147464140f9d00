//! The hourly cost of a cluster, and the ledger that follows its nodes.

use serde_json::{Value, json};

use crate::{harness::*, pages::Browser};

async fn priced() -> Muster {
    let muster = Muster::start().await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0), ("r5.xlarge", 10.0)]).await;
    muster
}

/// The rate and the priced and unpriced nodes of each span that `condition` holds for, oldest first.
async fn spans(muster: &Muster, condition: &str) -> Vec<String> {
    let columns = "format('$%s %s+%s', hourly_cost, priced_nodes, unpriced_nodes)";
    muster.database.texts(&format!("SELECT {columns} FROM usage_spans WHERE {condition} ORDER BY id")).await
}

async fn open_spans(muster: &Muster) -> Vec<String> {
    spans(muster, "ended_at = 'infinity'").await
}

/// Those that were open while [`Muster::pass_hours`] passed some.
async fn long_spans(muster: &Muster) -> Vec<String> {
    spans(muster, "least(ended_at, now()) - started_at >= interval '1 hour'").await
}

async fn ask(muster: &Muster, verb: &str) -> Reply {
    muster.api.post(&format!("/clusters/etl/{verb}"), "").await
}

fn promised(reply: &Reply) -> Value {
    reply.expect(202)["cluster"]["hourly_cost"].clone()
}

#[tokio::test]
async fn cost_follows_sizes_prices_and_labels_and_leaves_the_past_alone() {
    let muster = priced().await;
    muster.cloud.freeze().await;
    let create = muster.api.post("/clusters", emr()).await;
    assert_eq!(promised(&create), 3.0);
    muster.reaches("etl", "creating").await;
    let billed = async || Some(open_spans(&muster).await).filter(|spans| !spans.is_empty());
    assert_eq!(eventually("the cost of nodes that start", billed).await, ["$3 3+0"]);
    assert_eq!(muster.api.get("/inventory").await.expect(200)["total"]["nodes"], 0, "no node runs yet");
    muster.cloud.thaw().await;
    muster.succeeds(create).await;
    muster.pass_hours(100).await;

    let scale = muster.scale("etl", "core", 5).await;
    assert_eq!(promised(&scale), 6.0);
    let scaled = muster.succeeds(scale).await;
    muster.pass_hours(100).await;

    muster.set_prices("aws-emr", &[("m5.xlarge", 2.0)]).await;
    assert_eq!(muster.api.items("/clusters").await[0]["hourly_cost"], 12.0);
    assert_says(Browser::signed_in(&muster).await.get("/clusters").await.text, "$12.00/h");
    muster.pass_hours(100).await;

    muster.succeeds(muster.put(&with(&scaled["document"], json!({"labels": {"env": "prod"}}))).await).await;
    muster.pass_hours(100).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["hourly_cost"], 0.0);
    muster.pass_hours(100).await;

    assert_eq!(long_spans(&muster).await, ["$3 3+0", "$6 6+0", "$12 6+0", "$12 6+0"]);
    assert_eq!(spans(&muster, "labels ? 'env' AND ended_at - started_at > '1 hour'").await, ["$12 6+0"]);
    assert!(open_spans(&muster).await.is_empty());
    assert_says(Browser::signed_in(&muster).await.get("/clusters/etl").await.text, "$3,300.");
}

#[tokio::test]
async fn a_run_costs_its_nodes_from_their_start_until_they_have_shut_down() {
    let muster = priced().await;
    muster.cloud.freeze().await;
    let document = with(&emr(), json!({"steps": [crate::aws_emr::steps::job("load", &[])]}));
    let run = crate::runs::named::started(&muster.api, &document).await;
    eventually("the start", async || open_spans(&muster).await.pop()).await;
    muster.pass_hours(10).await;
    muster.api.post(&crate::runs::named::path(&run, "/cancel"), "").await.expect(202);
    let is_ending = async || muster.cluster(text(&run["cluster_id"])).await["provider_state"] == "TERMINATING";
    eventually("the shutdown", async || is_ending().await.then_some(())).await;
    muster.pass_hours(5).await;
    muster.cloud.thaw().await;
    crate::runs::named::ended(&muster, &run).await;
    muster.pass_hours(100).await;
    assert_eq!(muster.api.items("/runs").await[0]["cost"].as_f64().unwrap().round(), 3.0 * 15.0);
}

#[tokio::test]
async fn a_look_that_finds_nothing_new_writes_nothing_and_a_resize_from_outside_accrues() {
    let muster = priced().await;
    let cluster = muster.running(&emr()).await;
    let versions = "SELECT xmin::text FROM usage_spans UNION ALL SELECT xmin::text FROM clusters";
    let before = muster.database.texts(versions).await;
    muster.succeeds(ask(&muster, "refresh").await).await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0)]).await;
    assert_eq!(muster.database.texts(versions).await, before);

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 4})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    eventually("the new nodes", async || (open_spans(&muster).await == ["$5 5+0"]).then_some(())).await;
    assert_eq!(muster.cluster("etl").await["hourly_cost"], 5.0);

    // With the drift accepted there is a new revision, and no job.
    muster.drift("etl").await;
    assert_eq!(ask(&muster, "drift/accept").await.expect(200)["cluster"]["hourly_cost"], 5.0);
    assert_eq!(muster.forget("etl").await["hourly_cost"], Value::Null);
    assert!(open_spans(&muster).await.is_empty());

    assert_eq!(promised(&muster.adopt(&cluster, json!({"observe_only": true})).await), 5.0);
    assert_eq!(open_spans(&muster).await, ["$5 5+0"]);
}

#[tokio::test]
async fn a_stopped_cluster_costs_nothing_until_it_is_asked_to_start() {
    let muster = Muster::start().await;
    muster.set_prices("gcp-dataproc", &[("n2-standard-4", 1.0)]).await;
    let minimal = document_in(&file("examples/gcp-dataproc/minimal.yaml"));
    let spec = json!({"cluster_config": {"preemptible_worker_config": null}});
    assert_eq!(muster.running(&with(&minimal, json!({"name": "etl", "spec": spec}))).await["hourly_cost"], 3.0);

    assert_eq!(muster.succeeds(ask(&muster, "stop").await).await["hourly_cost"], 0.0);
    assert!(open_spans(&muster).await.is_empty());
    let start = ask(&muster, "start").await;
    assert_eq!(promised(&start), 3.0);
    muster.succeeds(start).await;
    assert_eq!(open_spans(&muster).await, ["$3 3+0"]);
}

#[tokio::test]
async fn a_replacement_costs_both_resources_each_with_its_own_machines() {
    let muster = priced().await;
    muster.running(&emr()).await;
    let pricier = with_spec(&emr(), json!({"master_instance_group": {"instance_type": "r5.xlarge"}}));
    let broken = with_spec(&pricier, json!({"bootstrap_actions": [{"name": "x", "path": "s3://b/fail.sh"}]}));
    muster.fails(muster.replace(&broken).await).await;
    let costs = async |amount: f64| (muster.cluster("etl").await["hourly_cost"] == amount).then_some(());
    eventually("the cost of the old one alone", async || costs(3.0).await).await;
    // The failed one is billed while it shuts down, and a frozen sandbox would keep it in that state.
    eventually("the end of the failed one", async || (open_spans(&muster).await.len() == 1).then_some(())).await;

    muster.cloud.freeze().await;
    let replace = muster.replace(&pricier).await;
    assert_eq!(promised(&replace), 3.0);
    eventually("the cost of both", async || costs(15.0).await).await;
    // The new one is billed from the first read that shows it starting.
    eventually("both spans", async || (open_spans(&muster).await == ["$3 3+0", "$12 3+0"]).then_some(())).await;

    muster.cloud.fail("TerminateJobFlows", json!("throttle"), 100_000).await;
    muster.cloud.thaw().await;
    muster.cloud.forget_calls().await;
    muster.cloud.has_been_asked("TerminateJobFlows").await;
    assert_eq!(open_spans(&muster).await, ["$3 3+0", "$12 3+0"]);
    assert_eq!(muster.cluster("etl").await["hourly_cost"], 15.0);
    assert_says(Browser::signed_in(&muster).await.get("/clusters/etl").await.text, "and 3 more at the provider");

    muster.cloud.clear_faults().await;
    assert_eq!(muster.succeeds(replace).await["hourly_cost"], 12.0);
    assert_eq!(open_spans(&muster).await, ["$12 3+0"]);
}

#[tokio::test]
async fn an_unknown_price_is_null_and_its_hours_are_counted_apart() {
    let muster = priced().await;
    let rare = with_spec(&emr(), json!({"core_instance_group": {"instance_type": "c5.xlarge"}}));
    assert_eq!(muster.running(&rare).await["hourly_cost"], Value::Null);
    muster.pass_hours(100).await;
    muster.set_prices("aws-emr", &[]).await;
    muster.pass_hours(100).await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0), ("c5.xlarge", 0.5)]).await;

    assert_eq!(muster.cluster("etl").await["hourly_cost"], 2.0);
    assert_eq!(long_spans(&muster).await, ["$1 1+2", "$0 0+3"]);
    assert_says(Browser::signed_in(&muster).await.get("/clusters/etl").await.text, "node hours have no price");
}

#[tokio::test]
async fn a_month_counts_what_is_accruing_and_nothing_from_before_it() {
    let muster = priced().await;
    muster.team("data").await;
    muster.running(&with(&emr(), json!({"team": "data"}))).await;
    muster.pass_hours(24 * 40).await;
    muster.spend("data", 80.0).await;
    muster.spend("default", 5000.0).await;

    let team = text(&muster.api.get("/teams/data").await.expect(200)["id"]).parse().unwrap();
    let hours = "SELECT (date_part('epoch', now() - date_trunc('month', now(), 'UTC')) / 3600)::text";
    let hours: f64 = muster.database.texts(hours).await[0].parse().unwrap();
    let spent = muster::app::costs::spent_this_month(&mut muster.database.connect().await, team).await.unwrap();
    let reported = muster.api.get("/costs?team=data").await.expect(200)["total"]["cost"].as_f64().unwrap();
    for amount in [spent, reported] {
        assert!((amount - (80.0 + 3.0 * hours)).abs() < 0.5, "{amount} after {hours} hours");
    }
}
