//! Defaults that lose no work, leak nothing and double nothing.

use super::*;
use crate::aws_emr::steps::{STEPS, advance, logging_to, step_is};

#[tokio::test]
async fn idleness_that_yarn_cannot_see_ends_nothing() {
    let muster = Muster::start().await;
    let document = with(&emr(), json!({"lifetime": {"idle": "1s"}, "spec": {"applications": ["Spark", "Trino"]}}));
    assert_says(&muster.plan_of(&document).await["warnings"], "YARN does not see the work of Trino");
    muster.running(&document).await;
    // As 0.1.0 stored it.
    muster.database.run("UPDATE steering SET plan = plan - 'unseen_services'").await;
    muster.backdate("quiet,since", 600).await;
    for _ in 0..3 {
        muster.push("apps_running", 0.0).await;
        muster.steer().await;
    }
    assert_says(&muster.outlook().await["idle"]["status"], "cannot tell whether Trino is idle");
    assert_eq!(
        (muster.cluster("etl").await["ends"].take(), muster.messages("cluster.expiring").await),
        (Value::Null, vec![])
    );

    let components = json!({"cluster_config": {"software_config": {"optional_components": ["hbase"]}}});
    let dataproc =
        with(&minimal(kind("gcp-dataproc")), json!({"name": "other", "lifetime": {"idle": "1h"}, "spec": components}));
    assert_says(&muster.plan_of(&dataproc).await["warnings"], "the work of HBASE");
}

#[tokio::test]
async fn a_shrink_on_dataproc_drains_unless_told_not_to() {
    let muster = Muster::start().await;
    let workers = json!({"cluster_config": {"worker_config": {"num_instances": 5}}});
    let document = with_spec(&minimal(kind("gcp-dataproc")), workers);
    muster.running(&document).await;
    muster.succeeds(muster.scale("etl", "worker", 4).await).await;
    let hasty =
        json!({"graceful_decommission_timeout": "0s", "cluster_config": {"worker_config": {"num_instances": 3}}});
    assert_says(&muster.plan_of(&with_spec(&document, hasty.clone())).await["warnings"], "is killed");
    muster.succeeds(muster.put(&with_spec(&document, hasty)).await).await;
    let calls = muster.cloud.take_writes().await.1;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call["query"]["gracefulDecommissionTimeout"])), ["3600s", "0s"]);
}

#[tokio::test]
async fn a_known_secret_is_masked_in_a_log_from_any_offset() {
    const SECRET: &str = "hunter2-hunter2";
    let muster = Muster::start().await;
    let hive = json!([{"Classification": "hive-site", "Properties": {"javax.jdo.option.ConnectionPassword": SECRET}}]);
    muster.running(&with_spec(&logging_to("s3://logs"), json!({"configurations_json": hive}))).await;
    muster.succeeds(muster.api.post(STEPS, crate::aws_emr::steps::job("load", &[SECRET])).await).await;
    advance(&muster, 10).await;
    step_is(&muster, "load", "succeeded").await;

    let (viewer, path) = (muster.person("vera", "default", "viewer").await, format!("{STEPS}/load/logs?stream=stdout"));
    let whole = viewer.get(&path).await.text;
    let start = whole.find(&"*".repeat(SECRET.len())).unwrap_or_else(|| panic!("{whole}"));
    assert!(!whole.contains("hunter2"), "{whole}");
    assert_eq!(viewer.get(&format!("{path}&offset={}", start + 3)).await.text, whole[start + 3..]);
    assert_eq!(viewer.get(&format!("{path}&tail=100")).await.text, whole);
}

#[tokio::test]
async fn a_spot_cluster_cannot_be_replaced_by_a_wrap_of_its_own_emr_cluster() {
    let (muster, spot) = (Muster::start().await, minimal(kind("spot-mrscaler")));
    let own = muster.running(&spot).await["outputs"]["output_cluster_id"].clone();
    let wrap = with(&document_in(&file("tests/specs/spot-mrscaler/wrap.yaml")), json!({"cluster_id": own}));
    let document = with_spec(&with(&spot, json!({"spec": null})), wrap);
    assert_says(muster.replace(&document).await.refused(422, "invalid_document"), "own EMR cluster");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn the_maximum_of_a_dataproc_policy_counts_for_quotas_and_approvals() {
    let muster = Muster::start().await;
    let scaled = |name: &str, policy: &str| {
        let uri = format!("projects/sandbox-project/locations/us-central1/autoscalingPolicies/{policy}");
        let spec = json!({"cluster_config": {"autoscaling_config": {"policy_uri": uri}}});
        with(&minimal(kind("gcp-dataproc")), json!({"name": name, "spec": spec}))
    };
    // One master, and in the sandbox at most 10 primary and 40 secondary workers.
    muster.set_policy(json!({"max_nodes": 50})).await;
    assert_eq!(muster.api.post("/clusters", scaled("etl", "batch")).await.against_policy(), ["policy.max_nodes"]);
    let unread = muster.api.post("/clusters", scaled("etl", "missing")).await;
    assert_says(unread.refused(403, "policy_violation"), "cannot read the maximum");

    muster.set_policy(json!({"max_nodes": 52})).await;
    muster.running(&scaled("etl", "batch")).await;
    assert_eq!(muster.api.post("/clusters", emr_of("other", 1)).await.against_policy(), ["policy.max_nodes"]);
    let cost = muster.plan_of(&scaled("two", "batch")).await["hourly_cost"].clone();
    assert!(cost["at_most"].as_f64() > cost["to"].as_f64(), "{cost}");
}

#[tokio::test]
async fn an_endless_reply_from_aws_is_cut_off() {
    let endless = || async {
        axum::body::Body::from_stream(futures::stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b' '; 1 << 20])))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(endless)).into_future());
    let muster = Muster::start().await;
    let account = with(&muster.account("endless", "aws-emr"), json!({"endpoint": endpoint}));
    assert_says(muster.api.post("/accounts?verify=true", account).await.text, "limit exceeded");
}

#[tokio::test]
async fn text_that_is_not_valid_is_refused_with_its_line() {
    let muster = Muster::start().await;
    let send = async |bytes: Vec<u8>| Reply::to(muster.api.request(reqwest::Method::POST, "/plans").body(bytes)).await;
    let document = std::fs::read_to_string(file("examples/aws-emr/minimal.yaml")).unwrap();
    let mixed = ["description: Zürich\n".as_bytes(), b"# caf\xe9\n", document.as_bytes()].concat();
    assert_says(send(mixed).await.refused(422, "invalid_document"), "line 2 is not valid text; save the file as UTF-8");
    let utf16 = format!("\u{feff}description: Zürich\n{document}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(send(utf16).await.expect(200)["document"]["description"], "Zürich");
}
