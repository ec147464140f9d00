//! Backtests through the command line and the API, and the commands for metrics and extending.

use super::*;
use crate::harness::process::{MUSTER, Ran, isolated, run};

pub const TRACE: &str = "examples/backtest/trace.csv";
const POLICY: &str = "examples/backtest/policy.yaml";

impl Muster {
    /// Two hours in which ten minutes of every thirty have more work than two nodes can do.
    pub async fn push_bursts(&self) {
        let samples = (0..120).flat_map(|minute| {
            let (busy, pending) = if minute % 30 < 10 { (2.0, 6.0) } else { (0.5, 0.0) };
            let at = ago(60 * (120 - minute));
            [("nodes_busy", busy), ("nodes_pending", pending), ("nodes_active", 2.0), ("queue_depth", 50.0 * pending)]
                .map(|(name, value)| json!({"name": name, "value": value, "at": at}))
        });
        self.api.post(METRICS, json!({"samples": Vec::from_iter(samples)})).await.expect(204);
    }

    async fn client(&self, arguments: &[&str]) -> Ran {
        let mut command = self.command();
        command.env("MUSTER_URL", &self.server().url).env("MUSTER_TOKEN", self.api.token.as_ref().unwrap());
        run(command.args(arguments), "").await
    }
}

#[tokio::test]
async fn a_trace_gives_the_same_results_with_no_server_as_through_the_api() {
    let home = tempfile::tempdir().unwrap();
    let backtest = async |trace: &str, flags: &[&str], input: &str| {
        run(
            isolated(MUSTER, home.path())
                .arg("backtest")
                .arg("--policy")
                .arg(file(POLICY))
                .args(["--trace", trace])
                .args(flags),
            input,
        )
        .await
    };
    let (path, trace) = (file(TRACE).display().to_string(), std::fs::read_to_string(file(TRACE)).unwrap());
    let offline: Value = serde_json::from_str(&backtest(&path, &["-o", "json"], "").await.exits(0).out).unwrap();
    let policies: Vec<_> =
        offline["results"].as_array().unwrap().iter().map(|result| text(&result["policy"])).collect();
    assert_eq!(policies, [&["yours", "fixed"][..], &["dataproc"; 9]].concat());
    assert!(offline["saving_percent"].as_f64().unwrap() >= 15.0, "{}", offline["results"]);
    assert_says(backtest("-", &["--node-hourly-cost", "0.5"], &trace).await.exits(0).out, "fewer node hours");
    assert_says(
        backtest("-", &[], "submit_seconds,core_seconds,max_cores\n1,2,many").await.exits(1).err,
        "line 2, column `max_cores`",
    );
    for flag in ["--cores-per-node", "--start-seconds", "--drain-seconds", "--metrics-seconds", "--fixed-nodes"] {
        let other: Value =
            serde_json::from_str(&backtest(&path, &["-o", "json", flag, "30"], "").await.exits(0).out).unwrap();
        assert_ne!(other["results"], offline["results"], "{flag}");
    }

    let muster = Muster::start().await;
    let request = |trace: String| json!({"policy": document_in(&file(POLICY)), "trace": trace});
    let padded = format!("{trace}{}", "# A trace may be larger than other bodies.\n".repeat(60_000));
    assert_eq!(muster.api.post("/backtests", request(padded)).await.expect(200), offline);
    assert_says(muster.api.post("/backtests", request("x".repeat(32 << 20))).await.refused(413, "too_large"), "32 MiB");
    let bad = muster.api.post("/backtests", request(format!("{trace}1,2\n"))).await.refused(422, "invalid_request");
    assert_eq!(paths(&bad["errors"]), ["trace"]);
}

#[tokio::test]
async fn no_setting_has_a_size_that_the_provider_refuses() {
    let muster = Muster::start().await;
    muster.running(&with(&document_in(&file("examples/gcp-dataproc/minimal.yaml")), json!({"name": "etl"}))).await;
    muster.push_bursts().await;
    let request = json!({"policy": {"group": "worker", "min": 1, "max": 8}});
    let outcome = muster.api.post("/clusters/etl/backtests", request).await.expect(200);
    let least =
        outcome["alternatives"].as_array().unwrap().iter().filter_map(|it| it["autoscaling"]["min"].as_u64()).min();
    assert_eq!(least, Some(2), "{outcome}");
}

#[tokio::test]
async fn a_clusters_recorded_load_is_replayed_at_its_own_prices_and_the_commands_work() {
    let muster = Muster::with_policy(json!({})).await;
    muster
        .running(&with(
            &emr(),
            json!({"lifetime": {"max_age": "1h"}, "schedules": [{"cron": "0 3 1 1 *", "action": "terminate"}]}),
        ))
        .await;
    let replay = async |policy: Value| muster.api.post("/clusters/etl/backtests", json!({"policy": policy})).await;
    let following = json!({"group": "core", "min": 1, "max": 8});
    replay(following.clone()).await.refused(409, "conflict");
    assert_eq!(paths(&replay(Value::Null).await.expect(422)["errors"]), ["policy"]);

    muster.push_bursts().await;
    let outcome = replay(following.clone()).await.expect(200);
    let (yours, fixed) = (&outcome["results"][0], &outcome["results"][1]);
    assert_eq!(
        json!([outcome["settings"]["start_seconds"], outcome["settings"]["metrics_seconds"], yours["cost"]]),
        json!([300, 60, yours["node_hours"]])
    );
    assert!(
        yours["node_hours"].as_f64() < fixed["node_hours"].as_f64() && yours["peak_nodes"].as_u64() > Some(2),
        "{outcome}"
    );
    let rule =
        json!({"metric": "queue_depth", "operator": "gt", "threshold": 100, "action": {"type": "set", "value": 7}});
    assert_eq!(replay(with(&following, json!({"rules": [rule]}))).await.expect(200)["results"][0]["peak_nodes"], 7);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "autoscaling:\n  - {group: core, min: 1, max: 8}\n").unwrap();
    let printed = muster
        .client(&["backtest", "--cluster", "etl", "--policy", policy.path().to_str().unwrap(), "--since", "3h"])
        .await;
    assert_says(printed.exits(0).out, &format!("{:.1}", yours["node_hours"].as_f64().unwrap()));
    muster.client(&["metric", "push", "etl", "lag=12.5"]).await.exits(0);
    assert_says(muster.client(&["metric", "list", "etl"]).await.exits(0).out, "12.5");
    assert_says(muster.client(&["extend", "etl", "2h"]).await.exits(0).out, "is extended by 2h. It ends at");
    assert_says(muster.client(&["show", "etl"]).await.exits(0).out, "-01-01 03:00 UTC");
}
