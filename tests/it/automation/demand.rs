//! Metrics from each provider, and following the demand that they show.

use super::*;
use crate::{
    aws_emr::{console::Console, steps::advance},
    every_kind::*,
    steps::{LONG, LONG_SECONDS},
};

async fn newest(muster: &Muster) -> Value {
    let all = muster.api.items(METRICS).await;
    all.iter()
        .map(|it| (text(&it["name"]).to_owned(), it["samples"].as_array().unwrap().last().unwrap()["value"].clone()))
        .collect()
}

#[tokio::test]
async fn a_step_grows_each_kind_that_has_metrics_and_it_shrinks_back_and_ends_when_idle() {
    let follows = async |name: &str, (file, scaled, others): (&str, &str, u32)| {
        let muster = Muster::start().await;
        let document = json!({"autoscaling": [{"group": scaled, "min": 1, "max": 10, "cooldown": "1s"}]});
        let document = with(&minimal(muster_providers::kind_named(name).unwrap()), document);
        let cluster = muster.running(&document).await;
        muster.set_account(name, json!({"refresh_seconds": 1})).await;
        match file {
            "" => {
                muster.cloud.meddle(&cluster, json!({"action": "run_step", "seconds": LONG_SECONDS, "nodes": 8})).await
            }
            _ => {
                let step = json!({"name": "wide", "type": "pyspark", "file": file, "args": [LONG, "nodes=8"]});
                muster.api.post("/clusters/etl/steps", step).await.expect(202);
            }
        }
        muster.settles_at(scaled, 8 - others).await;
        let busy = json!({
            "nodes_busy": 8.0, "nodes_pending": 0.0, "nodes_active": 8.0, "utilization_percent": 100.0,
            "tasks_pending": 0.0, "apps_running": 1.0, "apps_pending": 0.0, "hdfs_used_percent": 10.0,
        });
        eventually("the common metrics", async || (newest(&muster).await == busy).then_some(())).await;
        assert_says(muster.messages("scaling.decided").await.concat(), "and can use 8 nodes");

        advance(&muster, LONG_SECONDS).await;
        muster.settles_at(scaled, 1).await;
        muster.put(&with(&document, json!({"lifetime": {"idle": "2s"}}))).await.expect(200);
        muster.reaches("etl", "terminated").await;
        assert_eq!(muster.messages("cluster.expiring").await.len(), 1, "{name}");
        assert_says(&muster.messages("cluster.expired").await[0], "no step and no application for 2s");
    };
    tokio::join!(
        follows("aws-emr", ("s3://etl/wide.py", "core", 0)),
        follows("gcp-dataproc", ("gs://etl/wide.py", "secondary", 2)),
        follows("spot-mrscaler", ("", "task", 1)),
    );
}

#[tokio::test]
async fn what_boto3_puts_into_cloudwatch_on_moto_is_read_under_the_common_names() {
    let (muster, (mut boto3, account)) = (Muster::start().await, Console::of_moto().await);
    muster.api.post("/accounts", account).await.expect(201);
    let id = muster.running(&with(&emr(), json!({"account": "moto"}))).await["provider_id"].take();
    let values = json!({
        "MRActiveNodes": 2, "MemoryTotalMB": 24_576, "MemoryAllocatedMB": 18_432, "ContainerAllocated": 3,
        "ContainerPending": 6, "AppsRunning": 1, "AppsPending": 2, "HDFSUtilization": 7.5,
    });
    boto3.call("put_metrics", json!({"Cluster": id, "Values": values})).await;
    muster.set_account("moto", json!({"refresh_seconds": 1})).await;
    let expected = json!({
        "nodes_busy": 2.0, "nodes_pending": 3.0, "nodes_active": 2.0, "utilization_percent": 75.0,
        "tasks_pending": 6.0, "apps_running": 1.0, "apps_pending": 2.0, "hdfs_used_percent": 7.5,
    });
    assert_eq!(
        eventually("the metrics", async || Some(newest(&muster).await).filter(|it| *it != json!({}))).await,
        expected
    );
}

#[tokio::test]
async fn metrics_that_cannot_be_read_say_why_and_leave_the_account_and_the_size_alone() {
    let muster = Muster::start().await;
    let denied =
        json!({"reject": {"code": "AccessDenied", "message": "not authorized to perform: cloudwatch:GetMetricData"}});
    muster.cloud.fail("GetMetricData", denied, 1000).await;
    muster
        .running(&with(
            &emr(),
            json!({"autoscaling": [{"group": "core", "min": 1, "max": 5}], "lifetime": {"idle": "1s"}}),
        ))
        .await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    let outlook =
        eventually("the error", async || Some(muster.outlook().await).filter(|it| it["metrics_error"].is_string()))
            .await;
    assert_says(&outlook["metrics_error"], "cloudwatch:GetMetricData");
    assert_says(&outlook["groups"][0]["status"], "no fresh samples");
    assert_says(&outlook["idle"]["status"], "does not count as idle");
    muster.steer().await;
    assert_eq!(muster.settles_at("core", 2).await["state"], "running");
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["state"], "ok");

    muster.cloud.clear_faults().await;
    muster.reaches("etl", "terminated").await;
    assert_eq!(muster.outlook().await["metrics_error"], Value::Null);
}
