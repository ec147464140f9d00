//! Questions about many clusters, through the API, the command line and a browser.

use super::*;
use crate::harness::process::Shell;

#[tokio::test]
async fn filters_counts_and_the_csv_file_agree_with_the_sandbox() {
    let shell = Shell::new().await;
    let muster = &shell.muster;
    let dana = estate(muster, json!({})).await;
    for (query, count) in [
        ("release=emr-6", 1),
        ("release=emr-7&region=eu-west-1", 4),
        ("release=%25", 0),
        ("account=gcp", 3),
        ("team=data&label=expect=data_unknown", 1),
        ("owner=unknown", 4),
        ("observe_only=false", 0),
        // Without the comma, two random ids can hold the words.
        ("q=ad+hoc,", 1),
    ] {
        assert_eq!(muster.api.items(&format!("/clusters?ended=false&{query}")).await.len(), count, "{query}");
        let total = muster.api.get(&format!("/inventory?ended=false&{query}")).await.expect(200)["total"].take();
        assert_eq!(total["clusters"], count, "{query}");
    }
    let items = muster.cloud.live().await;
    for row in muster.api.items("/inventory?ended=false&group_by=region").await {
        let there = items.iter().filter(|it| it["region"] == row["value"]);
        let nodes = there.clone().flat_map(|it| it["nodes"].as_array().unwrap()).filter(|it| it["ended"].is_null());
        assert_eq!((&row["clusters"], &row["nodes"]), (&json!(there.count()), &json!(nodes.count())), "{row}");
    }
    assert_eq!(dana.get("/inventory?ended=false").await.expect(200)["total"]["clusters"], 10);

    let file = shell.run("list --csv --region us-east-1").await.exits(0).out;
    let mut names: Vec<String> =
        csv::Reader::from_reader(file.as_bytes()).records().map(|it| it.unwrap()[2].into()).collect();
    names.sort();
    assert_eq!(names, ["'=Ad hoc, \"Ünï\" & 数据", "2024", "etl", "etl", "managed scaling", "not granted"]);
    assert_says(
        shell.run("inventory --group-by release --watched").await.exits(0).out,
        "In all: 13 clusters (13 only watched)",
    );
    assert_says(shell.run("list --release emr-6").await.exits(0).out, "cluster-2024-");
    assert_says(shell.run("costs --group-by market").await.exits(0).out, "on_demand");
    assert_says(shell.run("account regions aws").await.exits(0).out, "eu-west-1: 4 live clusters");
    assert_says(shell.run("discover aws").await.exits(0).out, "watched");
    let name = muster.watched("2024").await["name"].take();
    let moved = shell.run(&format!("hand-over {} --to-team data --to-owner dana", text(&name))).await.exits(0).out;
    assert_says(moved, "belongs to dana, in the team data");
}

#[tokio::test]
async fn chromium_goes_from_the_empty_overview_to_savings() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    muster.remove_accounts().await;
    muster.cloud.control(Method::POST, "/others", json!({})).await;
    let fields = json!({
        "name": "estate", "region": "us-east-1", "regions": "eu-west-1", "endpoint": muster.cloud.url(),
        "credentials.access_key_id": "SANDBOX210987654321", "credentials.secret_access_key": "sandbox-secret",
        "rate_factor": "1000", "refresh_seconds": "1",
    });
    let mut journey = python("browser_estate.py", home.path());
    journey.arg(muster.sign_in_link().await).args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"));
    run(&mut journey, &fields.to_string()).await.exits(0);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}
