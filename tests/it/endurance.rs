//! Muster over time and under stress: outages, shutdowns, pruning, and short runs of the tools in `tools/`.

use eventsource_stream::Eventsource;
use futures::StreamExt;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, UnixStream};
use tokio_util::sync::CancellationToken;

use crate::harness::{process::*, *};

const SHORT: [&str; 6] = ["--operations", "120", "--faults", "12", "--users", "6"];

#[tokio::test]
async fn a_short_chaos_campaign_finds_nothing() {
    let home = TempDir::new().unwrap();
    let out = run(tool("chaos", home.path()).args(SHORT), "").await.exits(0).out;
    assert_says(&out, "violations: 0");
    assert_says(out, "emr create");
}

#[tokio::test]
async fn the_campaign_fails_without_recovery() {
    let home = TempDir::new().unwrap();
    let flags = ["--without-recovery", "--operations", "40", "--faults", "1", "--patience", "5"];
    let ran = run(tool("chaos", home.path()).args(flags), "").await.exits(1);
    // A cluster that is merely on its way out when the patience ends would be called leaked too.
    assert_says(ran.out + &ran.err, "unknown to the database");
}

#[tokio::test]
async fn on_moto_no_job_makes_more_calls_than_it_may_and_a_plan_makes_none() {
    let home = TempDir::new().unwrap();
    assert_eq!(run(tool("bench", home.path()).arg("calls"), "").await.exits(0).out.matches(": met").count(), 4);
}

#[tokio::test]
async fn sigterm_lets_the_call_in_flight_be_recorded() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    muster.cloud.fail_once("RunJobFlow", json!({"delay": {"ms": 2000}})).await;
    let job = muster.api.post("/clusters", emr()).await.expect(202)["job"].clone();
    let worker = Running::start(muster.command().env("MUSTER_LOG", "error").arg("worker"));
    muster.cloud.has_been_asked("RunJobFlow").await;
    assert_eq!(worker.end(Signal::SIGTERM).await, Some(0));

    assert_eq!(muster.cluster("etl").await["provider_id"], muster.cloud.only().await["id"]);
    assert_eq!(muster.job(&job).await["state"], "waiting", "the job is given back, and not left to its lease");
}

/// Passes connections on to the database's socket, until `cut`.
fn relay(listener: TcpListener, socket: String, cut: CancellationToken) {
    tokio::spawn(cut.clone().run_until_cancelled_owned(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = UnixStream::connect(&socket).await.unwrap();
            let both_ways = async move { tokio::io::copy_bidirectional(&mut near, &mut far).await };
            tokio::spawn(cut.clone().run_until_cancelled_owned(both_ways));
        }
    }));
}

#[tokio::test]
async fn without_its_database_muster_answers_503_and_afterwards_carries_on() {
    let mut muster = Muster::start().await;
    let (direct, folder) = muster.database.url.split_once("?host=").unwrap();
    let (listener, socket) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), format!("{folder}/.s.PGSQL.5432"));
    let (address, cut) = (listener.local_addr().unwrap(), CancellationToken::new());
    muster.settings.storage.database_url = Some(direct.replace("localhost:5432", &address.to_string()));
    relay(listener, socket.clone(), cut.clone());
    muster.restart().await;
    muster.cloud.freeze().await;
    let create = muster.api.post("/clusters", emr()).await;
    muster.has_event("etl", "call.sent").await;

    cut.cancel();
    let (site, mut outage) = (Http::new(&muster.server().url, None), muster.server().app().signals.outage.subscribe());
    outage.wait_for(Option::is_some).await.unwrap();
    assert_says(site.get("/readyz").await.refused(503, "unavailable"), "database is out of reach");
    muster.api.get("/clusters").await.refused(503, "unavailable");
    muster.scale("etl", "core", 3).await.refused(503, "unavailable");
    site.get("/healthz").await.expect(200);

    relay(TcpListener::bind(address).await.unwrap(), socket, CancellationToken::new());
    outage.wait_for(Option::is_none).await.unwrap();
    muster.cloud.thaw().await;
    site.get("/readyz").await.expect(200);
    assert_eq!(muster.succeeds(create).await["provider_id"], muster.cloud.only().await["id"]);
}

#[tokio::test]
async fn old_history_is_pruned_and_the_cluster_is_none_the_worse() {
    let mut muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    let with_step = with_spec(&emr(), json!({"steps": [crate::aws_emr::step("lost")]}));
    muster.fails(muster.put(&with_step).await).await;
    muster.succeeds(muster.put(&emr()).await).await;
    let keyed = muster.api.request(reqwest::Method::POST, "/clusters/etl/scale").header("Idempotency-Key", "a");
    muster.succeeds(Reply::to(keyed.json(&json!({"group": "core", "count": 3}))).await).await;
    muster.drift("etl").await;
    let age = "UPDATE jobs SET ended_at = ended_at - interval '91 days'; UPDATE intents SET watch_until = NULL;
               UPDATE events SET created_at = created_at - interval '91 days';
               UPDATE idempotency_records SET expires_at = now()";
    muster.database.run(age).await;
    let recent = muster.ended(&muster.api.post("/clusters/etl/refresh", "").await.expect(202)["job"]).await;

    muster.restart().await;
    let keys =
        async || muster.database.texts("SELECT key::text FROM idempotency_records").await.is_empty().then_some(());
    eventually("the pruning", keys).await;
    let types: Vec<Value> = muster.api.items("/jobs").await.iter().map(|job| job["type"].clone()).collect();
    // The recent one, the last user job, and the one whose step may have been sent.
    assert_eq!(types, ["refresh", "scale", "update"]);
    assert!(muster.api.items("/events").await.iter().all(|event| event["job_id"] == recent["id"]));
    assert_eq!(muster.api.items("/clusters/etl/revisions").await.len(), 4);
    muster.cloud.forget_calls().await;
    muster.succeeds(muster.put(&with_step).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["ModifyInstanceGroups"]);
}

#[tokio::test]
async fn a_stream_that_starts_far_back_catches_up_without_a_gap() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let filler = "INSERT INTO events (cluster_id, type, message, actor)
                  SELECT id, 'job.progress', 'filler', 'muster' FROM clusters, generate_series(1, 1700)";
    muster.database.run(filler).await;
    let all = muster.database.texts("SELECT id::text FROM events ORDER BY events.id").await;
    let request = muster.api.request(reqwest::Method::GET, "/events?cursor=0").header("Accept", "text/event-stream");
    let events = request.send().await.unwrap().bytes_stream().eventsource();
    let ids = events.take(all.len()).map(|event| event.unwrap().id);
    assert_eq!(tokio::time::timeout(PATIENCE, ids.collect::<Vec<_>>()).await.unwrap(), all);
}
