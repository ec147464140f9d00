//! Steps: what is sent for each, what is refused, and that none runs twice.

use reqwest::Method;
use serde_json::{Value, json};

use super::{console::Console, *};

pub const STEPS: &str = "/clusters/etl/steps";

/// `emr()` with logs, and with all that any type of step needs.
pub fn logging_to(log_uri: &str) -> Value {
    with_spec(&emr(), json!({"log_uri": log_uri, "applications": ["Spark", "Hive"]}))
}

pub fn job(name: &str, args: &[&str]) -> Value {
    json!({"name": name, "type": "pyspark", "file": "s3://etl/job.py", "args": args})
}

pub async fn step_is(muster: &Muster, name: &str, state: &str) -> Value {
    let look = async || Some(muster.api.get(&format!("{STEPS}/{name}")).await.expect(200));
    eventually(&format!("{name} being {state}"), async || look().await.filter(|step| step["state"] == state)).await
}

pub async fn advance(muster: &Muster, seconds: u64) {
    muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": seconds})).await;
}

#[tokio::test]
async fn each_type_becomes_its_command_and_odd_arguments_arrive_unchanged() {
    let muster = Muster::start().await;
    muster.running(&logging_to("s3://logs/")).await;
    let odd = ["two words", "it's \"quoted\"", "$(touch x) `y` $HOME", "--conf", "{\"a\":{\"b\":1}}", "ü\\n"];
    let runner = |args: &str| json!({"Jar": "command-runner.jar", "Args": args.split(' ').collect::<Vec<_>>()});
    let cases = [
        (
            json!({"type": "spark", "file": "a.jar", "main_class": "a.Main", "jars": ["b.jar", "c.jar"], "properties": {"spark.x": "1"}}),
            runner("spark-submit --deploy-mode client --class a.Main --jars b.jar,c.jar --conf spark.x=1 a.jar"),
        ),
        (
            json!({"type": "pyspark", "file": "a.py", "py_files": ["b.zip"], "files": ["c"], "archives": ["d.zip"]}),
            runner("spark-submit --deploy-mode client --py-files b.zip --files c --archives d.zip a.py"),
        ),
        (json!({"type": "hive", "file": "a.q", "properties": {"x": "1"}}), runner("hive --hiveconf x=1 -f a.q")),
        (
            json!({"type": "script", "file": "s3://etl/a.sh"}),
            json!({"Jar": "s3://us-east-1.elasticmapreduce/libs/script-runner/script-runner.jar", "Args": ["s3://etl/a.sh"]}),
        ),
        (
            json!({"type": "jar", "file": "a.jar", "main_class": "a.Main", "properties": {"x": "1"}}),
            json!({"Jar": "a.jar", "MainClass": "a.Main", "Args": [], "Properties": [{"Key": "x", "Value": "1"}]}),
        ),
    ];
    let name = "n".repeat(200);
    for (step, mut expected) in cases {
        let accepted = muster.api.post(STEPS, with(&step, json!({"name": name, "args": odd}))).await;
        let id = text(&accepted.expect(202)["step"]["id"]).to_owned();
        muster.succeeds(accepted).await;
        expected["Args"].as_array_mut().unwrap().extend(odd.map(Value::from));
        let label = format!("{name} #m{}", id.replace('-', ""));
        let sent = json!([{"Name": label, "ActionOnFailure": "CONTINUE", "HadoopJarStep": expected}]);
        assert_eq!(muster.cloud.take_writes().await.1[0]["Steps"], sent);
        let log = muster.api.get(&format!("{STEPS}/{id}/logs?stream=stdout&follow=true")).await.text;
        assert_eq!(log.lines().filter_map(|line| line.strip_prefix("argument: ")).collect::<Vec<_>>(), odd);
    }

    let on_yarn = with(&job("far", &[]), json!({"properties": {"spark.submit.deployMode": "cluster"}}));
    muster.succeeds(muster.api.post(STEPS, on_yarn).await).await;
    let expected = runner("spark-submit --deploy-mode cluster --conf spark.yarn.maxAppAttempts=1 s3://etl/job.py");
    assert_eq!(muster.cloud.take_writes().await.1[0]["Steps"][0]["HadoopJarStep"], expected);
}

#[tokio::test]
async fn the_end_of_a_step_is_seen_while_describe_step_is_throttled() {
    let muster = Muster::start().await;
    muster.running(&logging_to("s3://logs/")).await;
    muster.cloud.fail("DescribeStep", json!("throttle"), 100_000).await;
    muster.api.post(STEPS, job("load", &["fail"])).await.expect(202);
    assert_says(&step_is(&muster, "load", "failed").await["error"]["message"], "RuntimeError");
}

#[tokio::test]
async fn what_emr_would_refuse_or_change_is_refused_by_its_field() {
    let muster = Muster::start().await;
    let plan = async |spec, step| {
        let document = with(&emr(), json!({"spec": spec, "steps": [with(&job("load", &[]), step)]}));
        muster.api.post("/plans", document).await
    };
    let on_yarn = json!({"spark.submit.deployMode": "cluster"});
    let of_steps = [
        (json!({"args": ["a", ""]}), "args[1]", "EMR drops"),
        (json!({"args": ["\u{1b}"]}), "args[0]", "U+001B"),
        (json!({"args": ["x".repeat(6000), "y".repeat(6000)]}), "args", "10240"),
        (json!({"args": ["`date`"], "properties": on_yarn}), "args[0]", "cluster mode"),
        (json!({"file": "s3://etl/job.zip"}), "file", ".py"),
        (json!({"py_files": ["a,b.zip"]}), "py_files[0]", "comma"),
        (json!({"properties": {"fs.x": "1"}}), r#"properties["fs.x"]"#, "spark."),
        (json!({"type": "jar", "archives": ["a.zip"]}), "archives", "`-archives`"),
        (json!({"type": "jar", "jars": ["a.jar"]}), "jars", "class path"),
    ];
    let of_steps = of_steps.map(|(step, path, words)| (json!({}), step, format!("steps[0].{path}"), words));
    let mortal = "keep_job_flow_alive_when_no_steps";
    let of_clusters = [
        (json!({mortal: false}), json!({}), format!("spec.{mortal}"), "must be on"),
        (json!({"release_label": "emr-5.20.0"}), json!({"timeout": "1h"}), "steps[0].timeout".into(), "emr-5.28.0"),
    ];
    for (spec, step, path, words) in of_steps.into_iter().chain(of_clusters) {
        let problem = plan(spec, step).await.expect(422);
        assert_eq!((problem["errors"].as_array().unwrap().len(), text(&problem["errors"][0]["path"])), (1, &*path));
        assert_says(&problem["errors"][0]["message"], words);
    }
    let doubtful = plan(json!({"applications": null}), json!({})).await.expect(200);
    assert_says(&doubtful["warnings"], "needs Spark");
    assert_says(&doubtful["warnings"], "no log to read");
    assert_says(&plan(json!({}), json!({"type": "hive", "file": "a.q"})).await.expect(200)["warnings"], "needs Hive");
}

#[tokio::test]
async fn the_list_has_the_steps_of_the_spec_and_of_the_console_under_their_plain_names() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with_spec(&emr(), json!({"steps": [step("first")]}))).await;
    muster.succeeds(muster.put(&with_spec(&emr(), json!({"steps": [step("first"), step("added")]}))).await).await;
    let theirs = vec![json!({"Name": "theirs #mine", "HadoopJarStep": {"Jar": "a.jar", "Args": ["seconds=0"]}}); 60];
    let request = json!({"JobFlowId": cluster["provider_id"], "Steps": theirs});
    Console::of(&muster.cloud).call("add_job_flow_steps", request).await;
    muster.succeeds(muster.api.post(STEPS, job("ours", &[])).await).await;

    let steps = muster.api.items(&format!("{STEPS}?limit=100")).await;
    let mut seen: Vec<_> = steps.iter().map(|it| [&it["name"], &it["source"], &it["state"]].map(text)).collect();
    seen.sort();
    seen.dedup();
    let found = |name| [name, "provider", "succeeded"];
    assert_eq!(seen, [found("added"), found("first"), ["ours", "request", "succeeded"], found("theirs #mine")]);
    assert_eq!(steps.len(), 63);
}

#[tokio::test]
async fn steps_run_side_by_side_as_far_as_the_cluster_allows_and_can_be_cancelled() {
    let (muster, document) = (Muster::start().await, logging_to("s3://logs/"));
    muster.running(&document).await;
    for name in ["a", "b", "c"] {
        muster.api.post(STEPS, job(name, &["seconds=600000"])).await.expect(202);
    }
    let is_at_emr = async |name: &str, state: &str| {
        let look = async || muster.api.get(&format!("{STEPS}/{name}")).await.expect(200);
        eventually(state, async || (look().await["provider_state"] == state).then_some(())).await
    };
    is_at_emr("a", "RUNNING").await;
    is_at_emr("b", "PENDING").await;
    muster.succeeds(muster.put(&with_spec(&document, json!({"step_concurrency_level": 2}))).await).await;
    is_at_emr("b", "RUNNING").await;
    is_at_emr("c", "PENDING").await;

    for name in ["c", "a"] {
        muster.api.post(&format!("{STEPS}/{name}/cancel"), "").await.expect(202);
        assert_eq!(step_is(&muster, name, "cancelled").await["provider_state"], "CANCELLED");
    }
    let never_started = muster.api.get(&format!("{STEPS}/c/logs?follow=true")).await;
    assert_eq!((never_started.status, never_started.text.as_str()), (200, ""));
    advance(&muster, 600_000).await;
    step_is(&muster, "b", "succeeded").await;
}

#[tokio::test]
async fn a_lost_reply_runs_one_step_and_a_lost_request_none() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr()).await;
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_reply")).await;
    muster.succeeds(muster.api.post(STEPS, job("load", &[])).await).await;

    // Its namesake of a moment ago must not be taken for it.
    muster.cloud.fail_once("AddJobFlowSteps", json!("drop_request")).await;
    assert_eq!(muster.fails(muster.api.post(STEPS, job("load", &[])).await).await["code"], "outcome_unknown");

    assert_eq!(muster.cloud.take_writes().await.0, ["AddJobFlowSteps"; 2]);
    let at_emr = Console::of(&muster.cloud).call("list_steps", json!({"ClusterId": cluster["provider_id"]})).await;
    assert_eq!(at_emr["Steps"].as_array().unwrap().len(), 1);
}
