//! The examples of `docs/pipelines.md`, run as they are.

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, copy, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::harness::{process::*, *};

/// A service user's token, got as the guide says.
async fn token(muster: &Muster) -> String {
    muster.api.post("/users", json!({"name": "nightly", "service": true})).await.expect(201);
    muster.api.put("/teams/default/members/nightly", json!({"role": "member"})).await.expect(200);
    let request = json!({"name": "cron", "user": "nightly", "expires_in": "365d"});
    text(&muster.api.post("/tokens", request).await.expect(201)["token"]).into()
}

/// The address of a way to Muster on which the answer to the first request is lost.
async fn losing_the_first_answer(muster: &Muster) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, server) =
        (format!("http://{}", listener.local_addr().unwrap()), muster.server().url.replace("http://", ""));
    tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        let (mut answer, mut request) = TcpStream::connect(&server).await.unwrap().into_split();
        tokio::select! { _ = copy(&mut client, &mut request) => {}, _ = answer.read_u8() => {} }
        drop(client);
        while let Ok((mut client, _)) = listener.accept().await {
            if let Ok(mut server) = TcpStream::connect(&server).await {
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    url
}

/// Writes the example's document into `folder`, with one more argument for its first step.
fn write_document(folder: &TempDir, argument: &str) {
    let mut document = document_in(&file("examples/nightly/cluster.json"));
    document["steps"][0]["args"].as_array_mut().unwrap().push(argument.into());
    std::fs::write(folder.path().join("cluster.json"), document.to_string()).unwrap();
}

#[tokio::test]
async fn the_script_runs_a_day_once_whatever_is_lost_and_shows_a_failure() {
    let (mut muster, home) = (Muster::start().await, TempDir::new().unwrap());
    let (url, token) = (losing_the_first_answer(&muster).await, token(&muster).await);
    let script = |document: &std::path::Path| {
        let mut command = isolated(file("examples/nightly/nightly.sh"), home.path());
        command.env("MUSTER_URL", &url).env("MUSTER_TOKEN", &token).arg(document).arg("2026-01-31");
        command
    };
    let example = file("examples/nightly/cluster.json");
    muster.cloud.freeze().await;
    let mut first = Running::start(&mut script(&example));
    first.says("/clusters/").await;
    muster.restart_in_place().await;
    muster.cloud.thaw().await;
    first.says("nightly-2026-01-31: succeeded").await;
    assert!(first.child.wait().await.unwrap().success());
    assert_says(run(&mut script(&example), "").await.exits(0).out, "succeeded");
    assert_eq!(muster.cloud.only().await["ended"], true);
    assert_eq!(muster.api.items("/clusters/nightly-2026-01-31/steps").await[0]["spec"]["args"], json!(["2026-01-31"]));

    write_document(&home, "fail");
    let mut failing = script("cluster.json".as_ref());
    assert_says(run(&mut failing, "").await.exits(1).err, "set ATTEMPT=2");
    let ran = run(failing.env("ATTEMPT", "2"), "").await.exits(1);
    assert_says(&ran.err, "failed: Step `load` failed");
    assert_says(&ran.err, "argument: fail");

    let lasting = with(&document_in(&example), json!({"name": "lasting", "lifetime": {"after_steps": false}}));
    for (content, why) in [(lasting.to_string(), "after_steps must be true"), ("name: x".into(), "read as JSON")] {
        std::fs::write(home.path().join("cluster.json"), content).unwrap();
        assert_says(run(&mut failing, "").await.exits(1).err, why);
    }
    assert_says(run(&mut script("absent.json".as_ref()), "").await.exits(1).err, "absent.json: cannot be read");
    assert!(muster.cloud.live().await.is_empty());
}

#[tokio::test]
async fn airflow_takes_up_its_run_again_fails_with_it_and_cancels_what_it_leaves() {
    let (muster, home, dags) = (Muster::start().await, TempDir::new().unwrap(), TempDir::new().unwrap());
    for name in ["nightly_dag.py", "cluster.json"] {
        std::fs::copy(file("examples/nightly").join(name), dags.path().join(name)).unwrap();
    }
    let (host, password) = (losing_the_first_answer(&muster).await, token(&muster).await);
    let python = std::env::var("MUSTER_TEST_AIRFLOW").expect("run the tests with scripts/test, which installs Airflow");
    let mut airflow = isolated(python, home.path());
    airflow.arg(file("tests/python/airflow_nightly.py")).env("AIRFLOW__CORE__DAGS_FOLDER", dags.path());
    airflow.env("AIRFLOW_CONN_MUSTER", json!({"conn_type": "generic", "host": host, "password": password}).to_string());
    airflow.envs([("AIRFLOW__CORE__LOAD_EXAMPLES", "false"), ("SCARF_ANALYTICS", "false"), ("DO_NOT_TRACK", "true")]);
    let mut airflow = Running::start(&mut airflow);
    let ended = async |airflow: &mut Running| serde_json::from_str::<Value>(&airflow.says("OUTCOME").await).unwrap();

    airflow.tell("2026-01-29").await;
    let run = ended(&mut airflow).await;
    assert_eq!((&run["state"], &run["start"]), (&json!("success"), &json!(["success", 2])), "{run}");
    assert_eq!(muster.cloud.only().await["ended"], true);

    write_document(&dags, "fail");
    airflow.tell("2026-01-30").await;
    airflow.says("argument: fail").await;
    let run = ended(&mut airflow).await;
    assert_eq!((&run["state"], &run["wait"]), (&json!("failed"), &json!(["failed", 1])), "{run}");

    write_document(&dags, "seconds=600000");
    airflow.tell("2026-01-31 wait").await;
    ended(&mut airflow).await;
    let left = muster.api.items("/jobs?cluster=nightly-2026-01-31&type=run").await.remove(0);
    assert_eq!(muster.ended(&left).await["error"]["message"], "Step `load` was cancelled: Cancelled by nightly.");
    assert!(muster.cloud.live().await.is_empty());
}
