//! `muster step`, and `muster apply` with steps, run as the real binary.

use std::process::Stdio;

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::harness::{process::*, *};

/// On standard error of every simulated step, and in no reason for a failure.
const IN_STDERR: &str = "INFO Starting the simulated step.";

/// `emr()`, with somewhere to keep logs.
pub fn logged() -> Value {
    with_spec(&emr(), json!({"log_uri": "s3://logs/"}))
}

/// Runs `load` with these arguments and then `report`, and ends.
pub fn transient(args: &[&str]) -> Value {
    let step = |name: &str, args: &[&str]| json!({"name": name, "type": "pyspark", "file": "a.py", "args": args});
    with(&logged(), json!({"steps": [step("load", args), step("report", &[])], "lifetime": {"after_steps": true}}))
}

impl Shell {
    async fn advance(&self, seconds: u32) {
        self.muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": seconds})).await;
    }
}

#[tokio::test]
async fn steps_are_submitted_followed_shown_and_cancelled() {
    let shell = Shell::new().await;
    let first = json!([{"name": "first", "type": "script", "file": "s3://etl/first.sh"}]);
    let document = with(&logged(), json!({"steps": first})).to_string();
    assert_says(run(&mut shell.command("apply -y -f -"), &document).await.exits(0).out, "muster step list etl");
    assert_says(shell.run("step submit etl s3://etl/a.jar").await.exits(1).err, "--type spark or --type jar");
    assert_says(shell.run("step submit etl a.py --timeout soon").await.exits(1).err, "timeout: expected a duration");
    shell.run("step submit etl --from step.yaml --name other").await.exits(2);

    let ran = shell.run("step submit etl s3://etl/load.py --follow -- --day 'a \"b\" $(c)' '\u{9b}2J' lines=1").await;
    let log = "Simulated: no program runs.\nargument: --day\nargument: a \"b\" $(c)\nargument: \u{9b}2J\n\
               argument: lines=1\nline 1 of 1\n";
    let ran = ran.exits(0);
    assert_eq!(ran.out, log);
    assert_says(ran.err, "etl: step `load` succeeded");
    assert_eq!(shell.run("step logs etl load --tail 1").await.exits(0).out, "line 1 of 1\n");
    let mut on_terminal = shell.signed_in(python("on_terminal.py", shell.home.path()));
    let shown = run(on_terminal.args([MUSTER, "step", "logs", "etl", "load"]), "").await.exits(0).out;
    assert_says(shown, "argument: \u{fffd}2J");

    let failing = "{name: broken, type: pyspark, file: a.py, args: [fail, lines=100000]}";
    let ran = run(&mut shell.command("step submit etl --from - -o json"), failing).await.exits(1);
    let ended: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!((&ended["step"]["state"], &ended["job"]["state"]), (&json!("failed"), &json!("failed")));
    assert_says(&ran.err, text(&ended["step"]["error"]["message"]));
    assert_says(&ran.err, IN_STDERR);
    assert_says(&ran.err, "warning: file: is not uploaded");
    assert_says(shell.run("step show etl broken").await.exits(0).out, IN_STDERR);
    let ran = shell.run("step logs etl broken").await.exits(0);
    assert!(ran.err.contains(IN_STDERR) && !ran.out.contains(IN_STDERR) && ran.out.ends_with("100000 of 100000\n"));
    assert_says(shell.run("step logs etl broken --stream stderr").await.exits(0).out, IN_STDERR);
    assert_says(shell.run("step logs etl broken --stream other").await.exits(1).err, "stream: must be one of");

    let mut unread = shell.command("step logs -f etl broken --stream stdout").stderr(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    let unread = unread.wait_with_output().await.unwrap();
    assert_eq!((unread.status.code(), unread.stderr), (Some(0), Vec::new()));

    let mut waiting = Running::start(&mut shell.command("step submit etl long.py -- seconds=600000 2>&1"));
    waiting.says("etl: Running").await;
    waiting.signal(Signal::SIGINT);
    assert_eq!(waiting.says("Stopped waiting.").await, "The step continues.");
    assert_eq!(waiting.child.wait().await.unwrap().code(), Some(130));
    assert_says(shell.run("step list etl --state running").await.exits(0).out, "long  running, simulated");
    assert_says(shell.run("step cancel etl long").await.exits(1).err, "pass --yes");
    assert_says(shell.run("step cancel etl long --yes").await.exits(0).out, "step `long` was cancelled");
    assert_says(shell.run("show etl").await.exits(0).out, "broken  failed, simulated");
    assert_eq!(shell.muster.api.items("/clusters/etl/steps").await.len(), 4);
}

#[tokio::test]
async fn a_run_and_its_log_are_followed_through_a_restart() {
    let mut shell = Shell::new().await;
    std::fs::write(shell.home.path().join("etl.json"), transient(&["seconds=90000", "lines=9000"]).to_string())
        .unwrap();
    let mut first = Running::start(&mut shell.command("apply -y -f etl.json 2>&1"));
    first.says("runs 2 steps. It is then terminated").await;
    first.says("etl: Step 1 of 2: `load` · Running").await;
    let mut second = Running::start(&mut shell.command("apply -f etl.json 2>&1"));
    second.says("etl: Step 1 of 2").await;

    let mut reader = shell.command("step logs -f etl load").spawn().unwrap();
    let (mut output, mut log) = (BufReader::new(reader.stdout.take().unwrap()), String::new());
    shell.advance(4000).await;
    while !log.contains("line 300 of") {
        assert!(output.read_line(&mut log).await.unwrap() > 0);
    }
    shell.muster.restart_in_place().await;
    shell.advance(90_000).await;
    output.read_to_string(&mut log).await.unwrap();
    assert!(reader.wait().await.unwrap().success());
    assert!(log.lines().skip(3).eq((1..=9000).map(|line| format!("line {line} of 9000"))));

    for mut apply in [first, second] {
        apply.says("etl is terminated").await;
        assert_says(apply.says("report").await, "succeeded");
        assert!(apply.child.wait().await.unwrap().success());
    }
    assert_eq!(shell.muster.cloud.only().await["ended"], true);
}

#[tokio::test]
async fn a_run_whose_step_fails_exits_with_its_reason_and_log() {
    let shell = Shell::new().await;
    let template = json!({"name": "nightly", "document": with(&transient(&["fail"]), json!({"name": null}))});
    shell.muster.api.post("/templates", template).await.expect(201);
    let ran = shell.run("launch nightly etl --yes").await.exits(1);
    assert_says(ran.out, "report  cancelled");
    assert_says(&ran.err, "etl: run failed: Step `load` failed");
    assert_says(&ran.err, IN_STDERR);
    assert!(shell.muster.cloud.live().await.is_empty());

    // That there is no log does not get into the JSON.
    let unlogged = with_spec(&transient(&["fail"]), json!({"log_uri": null})).to_string();
    let ran = run(&mut shell.command("apply -y -f - -o json"), &unlogged).await.exits(1);
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["job"]["state"], "failed");
    assert_says(ran.err, "No log: This cluster keeps no logs");
}
