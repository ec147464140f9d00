//! The costs of an estate, against a sum over the sandbox's nodes that shares no code with Muster.

use chrono::{TimeDelta, Utc};

use super::*;

fn since() -> String {
    (Utc::now() - TimeDelta::days(61)).format("from=%F").to_string()
}

pub async fn total(muster: &Muster, query: &str) -> f64 {
    number(&muster.api.get(&format!("/costs?{}&{query}", since())).await.expect(200)["total"]["cost"])
}

/// From the prices that `docs/sandbox.md` gives.
fn hourly(item: &Value, node: &Value) -> f64 {
    let (name, is_spot) = (text(&node["instance_type"]), node["spot"] == true);
    let disks = node["disks"].as_array().unwrap().iter().map(|disk| {
        let monthly = match text(&disk[0]) {
            "gp2" | "pd-balanced" => 0.10,
            "gp3" => 0.08,
            "pd-standard" => 0.04,
            "pd-ssd" => 0.17,
            other => panic!("name the price of {other}"),
        };
        monthly * number(&disk[1]) / 730.0
    });
    if item["cloud"] == "aws" {
        let price = match name {
            "m5.xlarge" => 0.192,
            "c5.2xlarge" => 0.32,
            "r5.2xlarge" => 0.48,
            "r5.4xlarge" => 0.96,
            other => panic!("name the price of {other}"),
        };
        let share = if !is_spot {
            1.0
        } else if text(&node["zone"]).ends_with('a') {
            0.25
        } else {
            0.5
        };
        return price * (share + 0.25) + disks.sum::<f64>();
    }
    let (vcpus, price) = match name {
        "n2-standard-4" => (4.0, 0.20),
        "e2-highmem-8" => (8.0, 0.32),
        other => panic!("name the price of {other}"),
    };
    let place = if text(&item["region"]).starts_with("europe") { 1.1 } else { 1.0 };
    (price * if is_spot { 0.25 } else { 1.0 } + disks.sum::<f64>()) * place + 0.01 * vcpus
}

/// What the nodes that `counts` picks have cost up to now.
fn billed(items: &[Value], counts: impl Fn(&Value, &Value) -> bool) -> f64 {
    let now = Utc::now().timestamp_millis() as f64 / 1000.0;
    let of = |item: &Value| -> f64 {
        let hours = |node: &Value| (node["ended"].as_f64().unwrap_or(now) - number(&node["started"])) / 3600.0;
        let nodes = item["nodes"].as_array().unwrap().iter().filter(|node| counts(item, node));
        nodes.map(|node| hourly(item, node) * hours(node)).sum()
    };
    items.iter().map(of).sum()
}

#[tokio::test]
async fn the_total_and_each_grouping_agree_with_the_sandboxs_nodes() {
    let muster = Muster::start().await;
    estate(&muster, json!({"discount_percent": 12})).await;
    let items = muster.cloud.inventory().await;
    let expected = 0.88 * billed(&items, |_, _| true);
    let found = eventually("the prices", async || {
        let report = muster.api.get(&format!("/costs?{}", since())).await.expect(200);
        (report["leaves_out"].as_array()?.len() <= 2 && report["total"]["unpriced_node_hours"] == 0.0).then_some(report)
    });
    let found = number(&found.await["total"]["cost"]);
    println!("Muster: ${found:.2}, the sandbox's nodes: ${expected:.2}");
    assert_near(found, expected, 0.01);

    for cluster in muster.api.items("/clusters?ended=false").await {
        let item =
            items.iter().find(|it| it["id"] == cluster["provider_id"] && it["region"] == cluster["region"]).unwrap();
        let running = item["nodes"].as_array().unwrap().iter().filter(|node| node["ended"].is_null());
        assert_near(number(&cluster["hourly_cost"]), 0.88 * running.map(|node| hourly(item, node)).sum::<f64>(), 1e-4);
    }
    for dimension in ["region", "market", "instance_type", "provider_name", "label:expect"] {
        let value_of = |item: &Value, node: &Value| match dimension {
            "market" => json!(if node["spot"] == true { "spot" } else { "on_demand" }),
            "instance_type" => node["instance_type"].clone(),
            "region" => item["region"].clone(),
            "provider_name" => item["name"].clone(),
            _ => item["tags"]["expect"].clone(),
        };
        // Dataproc's clusters are seconds old, so the time of the request would matter.
        let rows = muster.api.items(&format!("/costs?{}&account=aws&group_by={dimension}", since())).await;
        assert!(rows.len() > 1, "{rows:?}");
        for row in rows {
            let counts =
                |item: &Value, node: &Value| item["cloud"] == "aws" && value_of(item, node) == row["group"][dimension];
            assert_near(number(&row["cost"]), 0.88 * billed(&items, counts), 0.01);
        }
    }
    let unowned = billed(&items, |item, _| item["tags"]["expect"] == "data_unknown");
    assert_near(total(&muster, "label=expect=data_unknown").await, 0.88 * unowned, 0.01);
}

#[tokio::test]
async fn a_new_discount_changes_the_hourly_cost_and_no_recorded_cost() {
    let muster = Muster::start().await;
    let before = number(&muster.running(&emr()).await["hourly_cost"]);
    // Three m5.xlarge, each with the 64 GiB that EMR attaches by itself and a root disk of 15.
    assert_near(before, 3.0 * (0.24 + (64.0 * 0.10 + 15.0 * 0.08) / 730.0), 1e-5);
    muster.pass_hours(100).await;
    let spent = total(&muster, "").await;
    muster.set_account("aws-emr", json!({"discount_percent": 25})).await;
    let is_lower = |it: &f64| *it < before;
    let after =
        eventually("the discount", async || Some(number(&muster.cluster("etl").await["hourly_cost"])).filter(is_lower));
    assert_near(after.await, 0.75 * before, 1e-5);
    assert_near(total(&muster, "").await, spent, 1e-3);
    assert_near(
        number(&muster.api.post("/plans", emr_of("new", 2)).await.expect(200)["hourly_cost"]["to"]),
        0.75 * before,
        1e-5,
    );
}

#[tokio::test]
async fn a_disk_without_a_price_leaves_the_cost_known_and_is_named() {
    let muster = Muster::start().await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0)]).await;
    let plan = muster.api.post("/plans", emr()).await.expect(200);
    assert_eq!(plan["hourly_cost"]["to"], 3.0);
    assert_says(&plan["warnings"], "`disk.gp2`, `disk.gp3` has no price");
    muster.running(&emr()).await;
    muster.pass_hours(1).await;
    assert_says(
        &muster.api.get(&format!("/costs?{}", since())).await.expect(200)["leaves_out"],
        "without some of their disks",
    );

    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0), ("disk.gp2", 0.73), ("disk.gp3", 7.3)]).await;
    assert_near(number(&muster.cluster("etl").await["hourly_cost"]), 3.0 * (1.0 + 0.064 + 0.15), 1e-6);
}

#[tokio::test]
async fn a_history_that_is_set_later_reaches_the_live_clusters_too() {
    let muster = Muster::start().await;
    estate(&muster, json!({"watch": {"history": null}})).await;
    assert!(total(&muster, "").await < 1.0);
    muster.set_account("aws", json!({"watch": {"history": "60d"}})).await;
    let expected = billed(&muster.cloud.inventory().await, |_, _| true);
    let found = eventually("the past", async || Some(total(&muster, "").await).filter(|it| *it > 0.99 * expected));
    assert_near(found.await, expected, 0.01);
}

#[tokio::test]
async fn a_cluster_that_is_found_while_it_starts_is_counted_from_its_launch() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    super::listing::many(&muster, 1).await;
    muster.watch("look", "aws-emr", json!({"watch": {"history": "60d"}, "refresh_seconds": 86_400})).await;
    let cluster = muster.watched("job 0").await;
    assert_eq!(cluster["state"], "creating");
    // Its whole life passes before Muster looks again.
    for action in [json!({"action": "age", "seconds": 1}), json!({"action": "terminate"})] {
        muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": 60})).await;
        muster.cloud.meddle(&cluster, action).await;
    }
    muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": 60})).await;
    muster.set_account("look", json!({"refresh_seconds": 1})).await;
    muster.reaches(text(&cluster["id"]), "terminated").await;
    assert!(total(&muster, "").await > 0.0);
}

#[tokio::test]
async fn a_scaler_and_its_emr_cluster_are_counted_once() {
    let muster = Muster::start().await;
    let example = |name: &str| document_in(&file(&format!("examples/spot-mrscaler/{name}.yaml")));
    muster.set_account("spot-mrscaler", json!({"region": "us-east-1"})).await;
    let [wrapped, made] = [foreign(&muster, &emr()).await, foreign(&muster, &emr_of("made", 2)).await];
    muster.cloud.meddle(&wrapped, json!({"action": "age", "seconds": 7200})).await;
    foreign(&muster, &with_spec(&example("wrap"), json!({"cluster_id": wrapped["provider_id"]}))).await;
    // The sandbox's Spot starts no cluster in the sandbox's EMR.
    let managed = muster.running(&example("minimal")).await;
    let (inner, id) = (text(&made["provider_id"]), text(&managed["id"]));
    let link = format!("UPDATE resources SET inner_id = '{inner}' WHERE cluster_id = '{id}'; DELETE FROM usage_spans");
    muster.database.run(&link).await;

    let history = json!({"region": "us-east-1", "watch": {"history": "60d"}, "refresh_seconds": 86_400});
    muster.watch("spot", "spot-mrscaler", history.clone()).await;
    muster.pass_hours(1).await;
    assert!(total(&muster, "account=spot").await > 0.1);
    muster.watch("emr", "aws-emr", history).await;
    let watched = muster.api.items("/clusters?ended=false&observe_only=true").await;
    assert_eq!(Vec::from_iter(watched.iter().map(|it| &it["provider_id"])), [&wrapped["provider_id"]]);
    let report = muster.api.get(&format!("/costs?{}&account=spot", since())).await.expect(200);
    assert_eq!(report["total"]["node_hours"], 0.0);
    assert_near(total(&muster, "account=emr").await, 2.0 * number(&wrapped["hourly_cost"]), 0.01);
}

#[tokio::test]
async fn a_report_says_that_it_lacks_the_clusters_that_could_not_be_read() {
    let muster = Muster::start().await;
    muster.cloud.control(Method::POST, "/others", json!({})).await;
    muster.cloud.fail("DescribeCluster", denied(), 100_000).await;
    let settings = json!({"credentials": {"access_key_id": "SANDBOX210987654321"}, "watch": {"history": "60d"}, "refresh_seconds": 600});
    muster.watch("look", "aws-emr", settings).await;
    let says = |it: &String| it.contains("lack 45 clusters") && it.contains("lack 7 watched clusters");
    eventually("the note", async || {
        Some(muster.api.get("/costs").await.expect(200)["leaves_out"].to_string()).filter(says)
    })
    .await;
}

#[tokio::test]
async fn the_past_goes_to_its_team_once_the_tags_key_is_corrected() {
    let muster = Muster::start().await;
    estate(&muster, json!({"watch": {"team_tag": "Squad"}})).await;
    assert_eq!(muster.api.items("/clusters?team=data").await, Vec::<Value>::new());
    muster.set_account("aws", json!({"watch": {"team_tag": "Team"}})).await;
    let has_all = |all: &Vec<Value>| all.len() == 10;
    eventually("the move", async || Some(muster.api.items("/clusters?team=data").await).filter(has_all)).await;
    let items = muster.cloud.inventory().await;
    let expected = billed(&items, |item, _| item["cloud"] == "aws" && item["tags"]["expect"] == "data_dana");
    assert_near(total(&muster, "team=data&owner=dana").await, expected, 0.01);
}
