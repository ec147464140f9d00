//! `POST /runs`, and runs in the API, on pages and at the command line.

use reqwest::Method;
use serde_json::{Value, json};

use super::transient;
use crate::{
    aws_emr::steps::{advance, job, logging_to, step_is},
    harness::{process::*, *},
    pages::Browser,
    steps::{LONG, LONG_SECONDS, submitted},
};

pub fn nightly(steps: &[Value]) -> Value {
    with(&logging_to("s3://logs/"), json!({"name": "nightly", "steps": steps}))
}

pub async fn started(api: &Http, document: &Value) -> Value {
    api.post("/runs", document).await.expect(202)["run"].take()
}

pub async fn ended(muster: &Muster, run: &Value) -> Value {
    let look = async || Some(muster.api.get(&format!("{}?wait=60", path(run, ""))).await.expect(200));
    eventually("the run's end", async || look().await.filter(|run| run["ended_at"].is_string())).await
}

pub fn path(run: &Value, below: &str) -> String {
    format!("/runs/{}{below}", text(&run["id"]))
}

/// Each attempt as "name state".
pub fn states(run: &Value) -> Vec<String> {
    run["steps"].as_array().unwrap().iter().map(|it| format!("{} {}", text(&it["name"]), text(&it["state"]))).collect()
}

#[tokio::test]
async fn runs_of_one_name_go_side_by_side_and_cost_one_row() {
    let muster = Muster::start().await;
    let on_dataproc = with(
        &document_in(&file("examples/gcp-dataproc/minimal.yaml")),
        json!({"name": "nightly", "steps": [with(&job("load", &[]), json!({"file": "gs://etl/job.py"}))]}),
    );
    let documents = [nightly(&[job("load", &[])]), nightly(&[job("load", &[])]), on_dataproc.clone(), on_dataproc];
    muster.cloud.freeze().await;
    let mut runs = Vec::new();
    for document in &documents {
        runs.push(started(&muster.api, document).await);
    }
    eventually("four clusters", async || (muster.cloud.live().await.len() == 4).then_some(())).await;
    assert_eq!(muster.api.items("/runs?state=running&name=nightly").await.len(), 4);
    muster.cloud.thaw().await;
    for run in &runs {
        let run = ended(&muster, run).await;
        assert_eq!((text(&run["state"]), states(&run)), ("succeeded", vec!["load succeeded".into()]));
        let phases = run["phases"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(phases.iter().map(|it| text(&it["type"]))),
            ["waiting", "starting", "step", "ending"]
        );
        assert!(text(&run["cluster_name"]).starts_with("nightly-"));
    }
    assert_eq!(muster.cloud.live().await, [Value::Null; 0]);

    // The clusters lived for moments, which cost too little to compare.
    muster.database.run("UPDATE usage_spans SET started_at = started_at - interval '1 hour'").await;
    let report = muster
        .api
        .items(&format!("/costs?group_by=run&from={}", chrono::Utc::now().date_naive() - chrono::Days::new(1)))
        .await;
    let costs: Vec<f64> = muster.api.items("/runs").await.iter().map(|run| run["cost"].as_f64().unwrap()).collect();
    assert!(
        report.len() == 1 && report[0]["group"]["run"] == "nightly" && costs.iter().all(|cost| *cost > 0.1),
        "{report:?}"
    );
    assert!((report[0]["cost"].as_f64().unwrap() - costs.iter().sum::<f64>()).abs() < 1e-3, "{report:?} {costs:?}");

    let old_way = muster.api.post("/clusters", transient(&[job("a", &[])])).await.expect(202)["job"].take();
    assert_eq!(ended(&muster, &old_way).await["name"], "etl");
    assert_eq!(muster.api.items("/runs?name=etl&state=succeeded&team=default").await.len(), 1);
    muster.has_event("etl", "run.succeeded").await;
}

#[tokio::test]
async fn a_request_that_is_sent_again_starts_one_run_and_a_variable_in_a_secret_is_not_shown() {
    let muster = Muster::start().await;
    let step = with(&job("load", &["${var.day}"]), json!({"properties": {"spark.db.password": "${var.password}"}}));
    let variables = json!({"day": "2027-01-31", "password": "planted", "unused": "planted too"});
    let document = with(&nightly(&[step]), json!({"variables": variables}));
    let send = async || {
        let request = muster.api.request(Method::POST, "/runs").header("idempotency-key", "tonight").json(&document);
        Reply::to(request).await.expect(202)["run"].take()
    };
    let (run, again) = (send().await, send().await);
    assert_eq!(run["id"], again["id"]);
    let run = ended(&muster, &run).await;
    assert_eq!(run["variables"], json!({"day": "2027-01-31", "password": "[redacted]"}));
    assert!(!run.to_string().contains("planted") && submitted(&muster).await == ["load"], "{run}");
}

#[tokio::test]
async fn what_could_not_be_a_run_is_refused_by_its_field() {
    let muster = Muster::with_policy(json!({"max_nodes": 3})).await;
    let document = nightly(&[job("load", &[])]);
    for (patch, field) in [
        (json!({"steps": null}), "steps"),
        (json!({"name": "Nightly load"}), "name"),
        (json!({"name": "n".repeat(51)}), "name"),
        (json!({"lifetime": {"after_steps": false}}), "lifetime.after_steps"),
        (json!({"lifetime": {"keep_on_failure": "25h"}}), "lifetime.keep_on_failure"),
        (json!({"protected": true}), "protected"),
        (json!({"steps": [with(&job("load", &[]), json!({"retries": 11}))]}), "steps[0].retries"),
    ] {
        let problem = muster.api.post("/runs", with(&document, patch)).await.refused(422, "invalid_document");
        assert_eq!(problem["errors"][0]["path"], field, "{problem}");
    }
    let kept = with(&emr(), json!({"lifetime": {"keep_on_failure": "1h"}}));
    assert_says(muster.api.post("/plans", kept).await.refused(422, "invalid_document"), "needs `after_steps`");
    let large = with_spec(&document, json!({"core_instance_group": {"instance_count": 9}}));
    assert_eq!(muster.api.post("/runs", large).await.against_policy(), ["policy.max_nodes"]);
    assert_eq!(muster.api.items("/clusters").await.len(), 0);
    let longest = started(&muster.api, &with(&document, json!({"name": "n".repeat(50)}))).await;
    assert_eq!((text(&longest["name"]).len(), text(&longest["cluster_name"]).len()), (50, 50));
}

#[tokio::test]
async fn a_run_waits_for_approval_and_its_retry_does_too() {
    let muster = Muster::with_policy(json!({"approval_above_hourly_cost": 0})).await;
    let ada = muster.person("ada", "default", "member").await;
    let run = started(&ada, &nightly(&[job("load", &[])])).await;
    assert_eq!(run["state"], "awaiting_approval");
    muster.api.post(&format!("/approvals/{}/reject", text(&run["id"])), "").await.expect(200);
    let retry = ada.post(&path(&run, "/retry"), "").await.expect(202)["run"].take();
    assert_eq!((text(&retry["state"]), muster.cloud.inventory().await.len()), ("awaiting_approval", 0));
    muster.api.post(&format!("/approvals/{}/approve", text(&retry["id"])), "").await.expect(200);
    assert_eq!(ended(&muster, &retry).await["state"], "succeeded");
}

#[tokio::test]
async fn a_retry_from_a_step_runs_only_the_rest_and_only_once() {
    let muster = Muster::start().await;
    let run = started(&muster.api, &nightly(&[job("a", &[]), job("b", &[LONG]), job("c", &[])])).await;
    let retry = async |body: Value| muster.api.post(&path(&run, "/retry"), body).await;
    let is_at_b = async || {
        Some(muster.api.get(&path(&run, "")).await.expect(200)).filter(|it| it["steps"][1]["state"] == "running")
    };
    eventually("b", is_at_b).await;
    assert_says(retry(json!({})).await.refused(409, "conflict"), "has not ended");
    muster.api.post(&path(&run, "/cancel"), "").await.expect(202);
    let cancelled = ended(&muster, &run).await;
    assert_eq!(states(&cancelled), ["a succeeded", "b cancelled", "c cancelled"]);
    assert_says(retry(json!({"from_step": "d"})).await.refused(422, "invalid_request"), "`a`, `b`, `c`");

    muster.cloud.forget_calls().await;
    let (one, other) = tokio::join!(retry(json!({"from_step": "c"})), retry(json!({"from_step": "c"})));
    let (accepted, refused) = if one.status == 202 { (one, other) } else { (other, one) };
    assert_says(refused.refused(409, "conflict"), "already been retried");
    let second = ended(&muster, &accepted.expect(202)["run"]).await;
    assert_eq!(
        json!([second["state"], second["name"], second["retry_of"]]),
        json!(["succeeded", "nightly", run["id"]])
    );
    assert_eq!((submitted(&muster).await, muster.cloud.live().await.len()), (vec!["c".into()], 0));
    assert_eq!(ended(&muster, &run).await["retried_as"], second["id"]);
}

#[tokio::test]
async fn the_command_prints_the_logs_and_exits_with_the_result_and_the_page_retries() {
    let shell = Shell::new().await;
    let steps = [job("extract", &["${var.day}"]), job("load", &["${var.mode}"])];
    let mut document = nightly(&steps);
    document["variables"] = json!({"day": null, "mode": "good"});
    shell.write("run.yaml", document);
    let ran = shell.run("run -f run.yaml --var day=2027-01-31").await.exits(0);
    assert_says(ran.out, "argument: 2027-01-31");
    assert_says(ran.err, "the run succeeded after");
    assert_says(shell.run("run -f run.yaml").await.exits(1).err, "variables.day: has no value");

    let ran = shell.run("run -f run.yaml --var day=x --var mode=fail -o json").await.exits(1);
    assert_says(&ran.err, "RuntimeError: this simulated step was told to fail");
    let failed: Value = serde_json::from_str(&ran.out).unwrap();
    let id = text(&failed["id"]);
    assert_says(&ran.err, &format!("muster run retry {id} --from-step {}", text(&failed["steps"][1]["id"])));
    assert_says(shell.run("run list --state failed").await.exits(0).out, id);
    assert_says(shell.run(&format!("run show {id}")).await.exits(0).out, "day=x, mode=fail");
    assert_says(shell.run(&format!("run cancel {id}")).await.exits(1).err, "already ended");

    let browser = Browser::signed_in(&shell.muster).await;
    assert_says(browser.get("/runs?state=failed").await.text, "day=x, mode=fail");
    let page = browser.get(&path(&failed, "")).await;
    assert_says(&page.text, "RuntimeError: this simulated step was told to fail");
    assert_says(browser.press(&page, "Retry from load").await.text, "an earlier run");
    let retry = ended(&shell.muster, &shell.muster.api.items("/runs").await[0]).await;
    assert_eq!(states(&retry), ["load failed"]);
    let last = shell.run(&format!("run retry {} --no-logs", text(&retry["id"]))).await.exits(1);
    assert_says(last.err, "RuntimeError");
}

/// The backup of 0.1.0 has no run, so this takes the migration back by hand.
#[tokio::test]
async fn a_run_from_before_the_table_of_runs_is_listed_with_its_costs() {
    let mut muster = Muster::start().await;
    let accepted = muster.api.post("/clusters", transient(&[job("a", &[LONG])])).await.expect(202);
    step_is(&muster, "a", "running").await;
    muster.stop().await;
    let undo = "DROP TABLE runs, due_times, pipelines; ALTER TABLE events DROP pipeline_id;
         DROP INDEX one_chat_message_for_one_happening; ALTER TABLE usage_spans DROP run;
                ALTER TABLE steps DROP on_failure, DROP retries_left, DROP attempt, DROP first_attempt, DROP retried_as,
                                  DROP was_cancelled;";
    let redo =
        [include_str!("../../../migrations/0022_runs.sql"), include_str!("../../../migrations/0024_pipelines.sql")];
    muster.database.run(&(undo.to_owned() + &redo.concat())).await;
    assert_eq!(muster.database.texts("SELECT DISTINCT run FROM usage_spans").await, ["etl"]);
    muster.restart().await;
    advance(&muster, LONG_SECONDS).await;
    let run = ended(&muster, &accepted["job"]).await;
    assert_eq!((text(&run["name"]), states(&run)), ("etl", vec!["a succeeded".into()]));
}
