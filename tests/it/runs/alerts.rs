//! One alert for a failure, with its cause, on each kind of cloud that runs steps.

use serde_json::{Value, json};

use super::named::{ended, nightly, path, started, states};
use crate::{
    aws_emr::steps::job,
    harness::{process::*, *},
    pages::Browser,
    uploads::allow_uploads,
};

const EXCEPTION: &str = "RuntimeError: this simulated step was told to fail";
const OF_BOOTSTRAP: &str = "E: this simulated bootstrap action was told to fail";

fn on_both_clouds(steps: &[Value]) -> [Value; 2] {
    let of_dataproc = document_in(&file("examples/gcp-dataproc/minimal.yaml"));
    let steps_there: Value = serde_json::from_str(&json!(steps).to_string().replace("s3://", "gs://")).unwrap();
    [nightly(steps), with(&of_dataproc, json!({"name": "nightly", "steps": steps_there}))]
}

async fn with_chat() -> (Shell, Receiver) {
    let (mut shell, receiver) = (Shell::new().await, Receiver::start().await);
    Receiver::allow(&mut shell.muster.settings);
    shell.muster.restart_in_place().await;
    let hook = json!({"name": "chat", "type": "slack", "url": receiver.url("/")});
    shell.muster.api.post("/webhooks", hook).await.expect(201);
    (shell, receiver)
}

/// The alerts that link to the run.
async fn alerts(muster: &Muster, receiver: &Receiver, run: &Value) -> Vec<String> {
    muster.has_notified().await;
    receiver.at("/").into_iter().map(|it| it.body).filter(|it| it.contains(&path(run, ""))).collect()
}

#[tokio::test]
async fn a_script_is_uploaded_and_run_and_its_failure_is_one_alert_and_a_retry_runs_the_rest() {
    let (shell, receiver) = with_chat().await;
    let muster = &shell.muster;
    allow_uploads(muster).await;
    shell.write("job.py", "print(1)");
    let local = |step: Value| with(&step, json!({"file": "./job.py"}));
    let steps = [local(job("extract", &["${var.day}"])), local(job("load", &["${var.mode}"]))];
    for (number, document) in on_both_clouds(&steps).iter().enumerate() {
        shell.write("run.json", with(document, json!({"variables": {"day": "-", "mode": "good"}})));
        assert_says(shell.run("run -f run.json --var day=2027-01-31").await.exits(0).out, "argument: 2027-01-31");
        let ran = shell.run("run -f run.json --var mode=fail -o json").await.exits(1);
        let run: Value = serde_json::from_str(&ran.out).unwrap();
        let [alert] = &alerts(muster, &receiver, &run).await[..] else { panic!("not one alert") };
        ["nightly: run failed", "Step `load` failed", EXCEPTION, "so far"]
            .iter()
            .for_each(|words| assert_says(alert, words));
        assert_eq!((receiver.at("/").len(), muster.cloud.live().await.len()), (2 * number + 1, 0));

        let retry = shell.run("run retry nightly --from-step load -o json").await.exits(1);
        assert_eq!(states(&serde_json::from_str(&retry.out).unwrap()), ["load failed"]);
    }
}

#[tokio::test]
async fn in_cluster_mode_the_cause_comes_from_the_log_of_the_driver() {
    let (Shell { muster, .. }, receiver) = with_chat().await;
    let step = with(&job("load", &["fail"]), json!({"properties": {"spark.submit.deployMode": "cluster"}}));
    for document in on_both_clouds(&[step]) {
        let run = ended(&muster, &started(&muster.api, &document).await).await;
        assert_says(&run["error"]["message"], EXCEPTION);
        let [alert] = &alerts(&muster, &receiver, &run).await[..] else { panic!("not one alert") };
        assert_says(alert, EXCEPTION);
    }
    assert_eq!(receiver.at("/").len(), 2);
}

#[tokio::test]
async fn a_bootstrap_failure_is_one_alert_with_the_end_of_that_log() {
    let (Shell { muster, .. }, receiver) = with_chat().await;
    let [emr, dataproc] = on_both_clouds(&[job("load", &[])]);
    let emr = with_spec(&emr, json!({"bootstrap_actions": [{"name": "x", "path": "s3://b/fail.sh"}]}));
    let script = json!({"initialization_actions": [{"script": "gs://sandbox/fail.sh"}]});
    for document in [emr, with_spec(&dataproc, json!({"cluster_config": script}))] {
        let run = ended(&muster, &started(&muster.api, &document).await).await;
        assert_says(&run["error"]["message"], OF_BOOTSTRAP);
        let [alert] = &alerts(&muster, &receiver, &run).await[..] else { panic!("not one alert") };
        assert_says(alert, OF_BOOTSTRAP);
        assert_says(Browser::signed_in(&muster).await.get(&path(&run, "")).await.text, "log of the bootstrap action");
    }
    assert_eq!((receiver.at("/").len(), muster.cloud.live().await.len()), (2, 0));
}

#[tokio::test]
async fn a_log_that_cannot_be_read_delays_neither_the_alert_for_ever_nor_the_end_of_the_cluster() {
    let (Shell { muster, .. }, receiver) = with_chat().await;
    for operation in ["ListObjectsV2", "GetObject"] {
        muster.cloud.fail(operation, json!("drop_request"), 100_000).await;
    }
    let run = started(&muster.api, &nightly(&[job("load", &["fail", "unexplained"])])).await;
    muster.reaches(text(&run["cluster_id"]), "terminated").await;
    assert_eq!(receiver.at("/").len(), 0);
    muster.database.run("UPDATE diagnoses SET began_at = began_at - interval '10 minutes', look_at = now()").await;
    assert_eq!(ended(&muster, &run).await["state"], "failed");
    assert_eq!(alerts(&muster, &receiver, &run).await.len(), 1);
}
