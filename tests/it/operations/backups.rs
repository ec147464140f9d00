//! Backing up, restoring, pausing and resuming.

use std::fs;

use serde_json::json;

use super::{rows_of, tables, with_everything};
use crate::{
    harness::{process::run, *},
    pages::Browser,
};

/// Where a restore cancels what was under way, and says so.
const SETTLED: [&str; 15] = [
    "assessments",
    "audit_log",
    "clusters",
    "counters",
    "events",
    "installation",
    "intents",
    "jobs",
    "notifier",
    "resources",
    "sign_ins",
    "steering",
    "steps",
    "usage_spans",
    "visits",
];

async fn restored(muster: &mut Muster) {
    muster.lose_database().await;
    assert_says(muster.operate("admin restore saved.gz").await.exits(0).out, "Muster is paused");
    muster.restart().await;
}

#[tokio::test]
async fn a_backup_holds_every_row_and_a_bad_one_restores_nothing() {
    let mut muster = with_everything().await;
    muster.stop().await;
    // A worker would have finished this at once.
    muster.database.run("INSERT INTO repricings (account_id) SELECT id FROM accounts ON CONFLICT DO NOTHING").await;
    let mut before = Vec::new();
    for table in tables(&muster.database).await {
        before.push((rows_of(&muster.database, &table).await, table));
    }
    muster.operate("admin backup saved.gz").await.exits(0);
    assert_says(muster.operate("admin backup secret.key").await.exits(1).err, "is not a backup");
    assert_says(muster.operate("admin restore saved.gz").await.exits(1).err, "never overwrites");

    muster.lose_database().await;
    assert_says(muster.operate("admin backup saved.gz").await.exits(1).err, "holds no installation");
    let whole = fs::read(muster.data_file("saved.gz")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for (bytes, cause) in
        [(&whole[..whole.len() / 2], "damaged"), (&flipped, "damaged"), (b"name: etl\n", "not the gzip file that")]
    {
        fs::write(muster.data_file("bad.gz"), bytes).unwrap();
        assert_says(muster.operate("admin restore bad.gz").await.exits(1).err, cause);
    }
    let other_key = muster::crypto::SecretKey::generate().to_base64();
    let refused =
        run(muster.command().env("MUSTER_SECRET_KEY", other_key).args(["admin", "restore", "saved.gz"]), "").await;
    assert_says(refused.exits(1).err, "another secret key");
    assert_eq!(tables(&muster.database).await, [""; 0]);

    muster.operate("admin restore saved.gz").await.exits(0);
    for (rows, table) in before {
        let after = rows_of(&muster.database, &table).await;
        assert!(!rows.is_empty(), "{table} has no row to test with");
        match SETTLED.contains(&table.as_str()) {
            true => assert!(after.len() >= rows.len() || ["sign_ins", "visits"].contains(&table.as_str()), "{table}"),
            false => assert_eq!(after, rows, "{table}"),
        }
    }
}

#[tokio::test]
async fn nothing_from_a_backup_acts_on_the_clusters_of_today() {
    let mut muster = Muster::start().await;
    let aging = with(&emr_of("aging", 2), json!({"lifetime": {"max_age": "1h"}}));
    let nightly = json!({"schedules": [{"cron": "0 0 1 1 *", "action": "terminate"}]});
    for document in
        [aging, with(&emr_of("scheduled", 2), nightly), emr_of("scaled", 2), emr_of("replaced", 2), emr_of("gone", 2)]
    {
        muster.running(&document).await;
    }
    muster.cloud.freeze().await;
    muster.cloud.forget_calls().await;
    let replacing = muster.replace(&with_spec(&emr_of("replaced", 2), json!({"release_label": "emr-7.6.0"}))).await;
    muster.cloud.has_been_asked("RunJobFlow").await;
    muster.operate("admin pause").await.exits(0);
    let scaling = muster.scale("scaled", "core", 3).await;
    let creating = muster.api.post("/clusters", emr_of("new", 2)).await;
    muster.operate("admin backup saved.gz").await.exits(0);

    // The world moves on.
    muster.cloud.thaw().await;
    muster.operate("admin resume --yes").await.exits(0);
    for accepted in [replacing, scaling, creating] {
        muster.succeeds(accepted).await;
    }
    muster.succeeds(muster.scale("scaled", "core", 7).await).await;
    muster.succeeds(muster.api.delete("/clusters/gone").await).await;
    let today = muster.cloud.live().await;

    restored(&mut muster).await;
    let overdue = "UPDATE expiries SET own_at = now() - interval '1 hour', look_at = now();
                   UPDATE steering SET memory = memory || jsonb_build_object('scheduled_until', extract(epoch FROM now() - interval '2 years'))";
    muster.database.run(overdue).await;
    muster.cloud.forget_calls().await;
    let status = muster.operate("admin status").await.exits(0).out;
    for (subject, words) in [
        ("default/aging", "is past its maximum age"),
        ("default/gone", "has ended at the provider"),
        ("default/replaced", "its replace job from the backup was cancelled"),
        ("default/scaled", "instance_count is 7 at the provider"),
        ("default/new", "its create job from the backup was cancelled"),
        ("default/scaled", "`core` is set to 7 at the provider, and to 3 in Muster"),
        ("default/new", "`new` runs as j-"),
        ("default/replaced", "`replaced` runs as j-"),
    ] {
        assert_says(status.split("\n\n").find(|part| part.starts_with(subject)).unwrap_or(&status), words);
    }
    for path in ["/plans", "/clusters"] {
        assert_says(muster.api.post(path, emr_of("new", 2)).await.refused(422, "invalid_document"), "muster adopt");
    }
    let login = [("MUSTER_URL", muster.server().url.clone()), ("MUSTER_TOKEN", muster.api.token.clone().unwrap())];
    assert_says(run(muster.command().envs(login).args(["drift", "scaled"]), "").await.exits(0).out, "changed outside");
    assert_says(Browser::signed_in(&muster).await.get("/").await.text, "paused after a restore");
    assert_says(muster.operate("admin resume").await.exits(1).err, "nothing was changed");
    muster.operate("admin resume --yes").await.exits(0);

    let app = muster.server().app();
    muster::app::automation::lifetime::enforce(app).await.unwrap();
    muster::app::automation::act(
        app,
        text(&muster.cluster("scheduled").await["id"]).parse().unwrap(),
        &tokio::sync::Semaphore::new(1),
    )
    .await
    .unwrap();
    muster::worker::read_everything(app).await.unwrap();
    assert_eq!(muster.database.texts("SELECT type FROM jobs WHERE ended_at IS NULL").await, [""; 0]);
    assert_eq!((muster.cloud.take_writes().await.0, muster.cloud.live().await), (Vec::new(), today));
    assert_says(muster.has_event("aging", "cluster.extended").await, "ends it in 1d");
}

#[tokio::test]
async fn a_pause_holds_jobs_and_timers_and_goes_on_reading() {
    let muster = Muster::start().await;
    let watched = muster.running(&emr_of("watched", 2)).await;
    muster.running(&with(&emr(), json!({"lifetime": {"max_age": "1h"}}))).await;
    muster.operate("admin pause").await.exits(0);
    muster.database.run("UPDATE expiries SET own_at = now(), look_at = now()").await;
    let scaling = muster.scale("etl", "core", 4).await;
    let job = scaling.expect(202)["job"].take();
    let in_vain = muster.scale("watched", "core", 3).await;
    muster.cloud.meddle(&watched, json!({"action": "terminate"})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;

    muster.reaches("watched", "terminated").await;
    let progress =
        eventually("a word on the pause", async || muster.job(&job).await["progress"].as_str().map(String::from));
    assert_says(progress.await, "Muster is paused");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    assert_says(muster.operate("admin resume --yes").await.exits(0).out, "its scale job, asked for by admin, goes on");
    assert_eq!(group(&muster.succeeds(scaling).await, "core")["running"], 4);
    muster.fails(in_vain).await;
    assert_says(muster.operate("admin status").await.exits(0).out, "not paused");
}
