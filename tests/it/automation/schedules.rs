//! Schedules. Time passes by setting back how far they have been seen to.

use chrono::{TimeDelta, Utc};

use super::*;
use crate::{every_kind::minimal, harness::process::Running};

/// Due every day at what was the time so many hours ago in Kathmandu.
fn daily(hours_ago: i64, rest: Value) -> Value {
    let cron = (Utc::now() - TimeDelta::hours(hours_ago) + TimeDelta::minutes(345)).format("%M %H * * *").to_string();
    with(&json!({"cron": cron, "timezone": "Asia/Kathmandu"}), rest)
}

#[tokio::test]
async fn with_three_workers_the_latest_missed_size_applies_once_and_is_neither_drift_nor_a_change() {
    let muster = Muster::start().await;
    let _workers = [(); 2].map(|()| Running::start(muster.command().arg("worker")));
    let scale = |count| json!({"action": "scale", "group": "core", "count": count});
    let document = with(&emr(), json!({"schedules": [daily(1, scale(5)), daily(2, scale(9))]}));
    muster.running(&document).await;
    let next = text(&muster.outlook().await["schedules"][0]["next_runs"][0]).parse::<chrono::DateTime<Utc>>().unwrap();
    assert_eq!((next - Utc::now()).num_hours(), 22);

    muster.backdate("scheduled_until", 3 * 86_400).await;
    tokio::join!(muster.steer(), muster.steer(), muster.steer());
    assert_eq!(muster.settles_at("core", 5).await["revision"], 1);
    assert_eq!((muster.messages("schedule.due").await.len(), muster.cloud.take_writes().await.0.len()), (1, 1));
    assert_eq!(muster.drift("etl").await, []);
    assert_eq!(muster.put(&document).await.expect(200)["job"], Value::Null);

    muster.cloud.meddle(&muster.cluster("etl").await, json!({"action": "resize", "group": "core", "count": 7})).await;
    assert_eq!(muster.drift("etl").await.len(), 1);

    muster.succeeds(muster.scale("etl", "core", 2).await).await;
    muster.settles_at("core", 2).await;
    muster.backdate("scheduled_until", 86_400).await;
    muster.settles_at("core", 5).await;
    // An edit of the count wins until the next due time, and so does going back on it.
    for (from, to) in [(5, 3), (3, 2)] {
        let edited = with_spec(&document, json!({"core_instance_group": {"instance_count": to}}));
        let change = muster.api.post("/plans", &edited).await.expect(200)["changes"][0].take();
        assert_eq!([&change["from"], &change["to"]], [from, to]);
        muster.succeeds(muster.put(&edited).await).await;
        muster.settles_at("core", to).await;
    }
}

#[tokio::test]
async fn schedules_move_bounds_stop_start_and_terminate_unless_it_is_protected() {
    let muster = Muster::start().await;
    let base = minimal(muster_providers::kind_named("gcp-dataproc").unwrap());
    let base = with(&base, obedient("secondary", (0, 9), &[1]));
    muster.running(&base).await;
    let comes_due = async |schedule: Value, protected: bool| {
        muster.put(&with(&base, json!({"schedules": [daily(1, schedule)], "protected": protected}))).await.expect(200);
        muster.backdate("scheduled_until", 7200).await;
    };
    comes_due(json!({"action": "scale", "group": "secondary", "min": 4}), false).await;
    muster.settles_at("secondary", 4).await;
    assert_eq!(muster.outlook().await["groups"][0]["min"], 4);
    comes_due(json!({"action": "stop"}), false).await;
    muster.reaches("etl", "stopped").await;
    comes_due(json!({"action": "start"}), false).await;
    muster.reaches("etl", "running").await;

    comes_due(json!({"action": "terminate"}), true).await;
    assert_says(&muster.has_event("etl", "schedule.skipped").await["message"], "protected");
    comes_due(json!({"action": "terminate"}), false).await;
    muster.reaches("etl", "terminated").await;
    assert_says(&muster.api.items("/audit?action=cluster.terminate").await[0], "Schedule 1");
    assert_eq!(muster.database.texts("SELECT cluster_id::text FROM steering").await, [""; 0]);
}
