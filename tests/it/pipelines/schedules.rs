//! Each due time runs once, or is reported as missed.

use chrono::Datelike;
use muster::server::Server;

use super::*;

fn year() -> i32 {
    chrono::Utc::now().year()
}

/// As if no worker had looked since before that New Year.
async fn make_due_since(muster: &Muster, year: i32) {
    muster.database.run(&format!("UPDATE pipelines SET next_due_at = '{year}-01-01Z' WHERE NOT paused")).await;
}

async fn has_history(muster: &Muster, expected: &[(i32, &str)]) {
    let expected: Vec<_> = expected.iter().map(|(year, state)| format!("{year}-01-01 {state}")).collect();
    eventually(&format!("{expected:?}"), async || (history(muster).await == expected).then_some(())).await;
}

async fn has_looked(muster: &Muster) {
    let behind = "SELECT name FROM pipelines WHERE next_due_at < now() OR advanced_at > now()";
    eventually("the schedule", async || muster.database.texts(behind).await.is_empty().then_some(())).await;
}

async fn reports(muster: &Muster) -> Vec<String> {
    muster.database.texts("SELECT message FROM events WHERE type = 'pipeline.missed' ORDER BY id").await
}

#[tokio::test]
async fn a_due_time_runs_once_with_two_servers_a_restart_and_a_clock_that_goes_back() {
    let mut muster = Muster::start().await;
    let second = Server::start(&muster.settings).await.unwrap();
    let saved = save(&muster.api, &with(&yearly(&[dated()]), json!({"max_concurrent": 5}))).await;
    assert_eq!(saved["next_due_times"][0], format!("{}-01-01T00:00:00Z", year() + 1));
    muster.cloud.freeze().await;
    make_due_since(&muster, year()).await;
    has_history(&muster, &[(year(), "running")]).await;
    muster.restart().await;
    muster.cloud.thaw().await;
    has_history(&muster, &[(year(), "succeeded")]).await;

    // The clock passes the same due time again.
    make_due_since(&muster, year()).await;
    has_looked(&muster).await;
    // The clock was years ahead, and has been set right.
    let ahead =
        "UPDATE pipelines SET next_due_at = now() + interval '9 years', advanced_at = now() + interval '8 years'";
    muster.database.run(ahead).await;
    has_looked(&muster).await;
    let next =
        muster.database.texts("SELECT to_char(next_due_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') FROM pipelines").await;
    assert_eq!(next, [format!("{}-01-01", year() + 1)]);
    is_idle(&muster).await;
    assert_eq!((arguments(&muster).await, reports(&muster).await), (vec![format!("{}-01-01", year())], vec![]));
    second.stop().await;
}

#[tokio::test]
async fn after_an_outage_the_newest_due_time_runs_and_the_others_are_one_alert() {
    let (muster, receiver) = (Muster::start_with(Receiver::allow).await, Receiver::start().await);
    muster.api.post("/webhooks", json!({"name": "chat", "type": "slack", "url": receiver.url("/")})).await.expect(201);
    let saved = save(&muster.api, &yearly(&[dated()])).await;
    make_due_since(&muster, year() - 2).await;
    has_history(&muster, &[(year() - 2, "missed"), (year() - 1, "missed"), (year(), "succeeded")]).await;
    muster.has_notified().await;
    let [alert] = &receiver.at("/")[..] else { panic!("{} alerts", receiver.at("/").len()) };
    for words in ["missed 2 due times", "Muster was not running", &format!("/pipelines/{}", text(&saved["id"]))] {
        assert_says(alert.json(), words);
    }
    let days = json!({"from": format!("{}-01-01", year() - 2), "to": format!("{}-01-01", year())});
    muster.api.post("/pipelines/nightly/backfills", days).await.expect(202);
    has_history(&muster, &[(year() - 2, "succeeded"), (year() - 1, "succeeded"), (year(), "succeeded")]).await;
    assert_eq!(arguments(&muster).await.len(), 3);
}

#[tokio::test]
async fn each_day_has_one_due_time_when_daylight_saving_time_starts_and_when_it_ends() {
    let muster = Muster::start().await;
    // In Berlin 02:30 does not exist on 2026-03-29, and comes twice on 2026-10-25.
    let schedule = json!({"cron": "30 2 25,29 3,10 *", "timezone": "Europe/Berlin"});
    save(&muster.api, &with(&yearly(&[dated()]), schedule)).await;
    muster.database.run("UPDATE pipelines SET next_due_at = '2026-03-25 01:30Z'").await;
    has_looked(&muster).await;
    let all = muster.api.items("/pipelines/nightly/due-times").await;
    let times: Vec<_> = all.iter().rev().take(4).map(|it| text(&it["due_at"])).collect();
    assert_eq!(times, ["2026-03-25T01:30:00Z", "2026-03-29T01:00:00Z", "2026-10-25T00:30:00Z", "2026-10-29T01:30:00Z"]);
}

#[tokio::test]
async fn a_due_time_waits_for_a_free_place_and_a_pause_gives_it_up_without_an_alert() {
    let muster = Muster::start().await;
    save(&muster.api, &yearly(&[dated()])).await;
    muster.cloud.freeze().await;
    muster.api.post("/pipelines/nightly/runs", "").await.expect(202);
    make_due_since(&muster, year()).await;
    has_history(&muster, &[(year(), "waiting")]).await;
    assert_eq!(muster.api.post("/pipelines/nightly/pause", "").await.expect(200)["next_due_times"], json!([]));
    muster.api.post("/pipelines/nightly/resume", "").await.expect(200);
    muster.cloud.thaw().await;
    is_idle(&muster).await;
    has_history(&muster, &[(year(), "missed")]).await;
    assert_eq!((arguments(&muster).await.len(), reports(&muster).await.len()), (1, 0));
}

#[tokio::test]
async fn a_pipeline_whose_owner_has_lost_the_right_stops_and_says_why() {
    let (muster, [mia, ada, _]) = data_team().await;
    let pipeline = yearly(&[dated()]);
    save(&ada, &pipeline).await;
    muster.api.put("/teams/data/members/ada", json!({"role": "viewer"})).await.expect(200);
    make_due_since(&muster, year()).await;
    has_history(&muster, &[(year(), "missed")]).await;
    let why = "Its owner, ada, is now only a viewer in the team `data`.";
    assert_says(&reports(&muster).await[0], why);
    assert_says(&mia.get(NIGHTLY).await.expect(200)["stopped_because"], why);
    assert_says(Browser::signed_in(&muster).await.get(NIGHTLY).await.text, "is now only a viewer");
    assert_says(Browser::signed_in(&muster).await.get("/").await.text, ">pipeline stopped<");
    let day = json!({"from": format!("{}-01-01", year()), "to": format!("{}-01-01", year())});
    assert_says(mia.post("/pipelines/nightly/backfills", &day).await.refused(409, "conflict"), why);

    muster.api.delete("/teams/data/members/ada").await.expect(204);
    assert_says(&mia.get(NIGHTLY).await.expect(200)["stopped_because"], "is no longer in the team");
    muster.api.patch("/users/ada", json!({"disabled": true})).await.expect(200);
    assert_says(&mia.get(NIGHTLY).await.expect(200)["stopped_because"], "has been disabled");
    assert_eq!(muster.cloud.inventory().await.len(), 0);

    let taken_over = save(&mia, &pipeline).await;
    assert_eq!((text(&taken_over["owner"]), &taken_over["stopped_because"]), ("mia", &Value::Null));
    mia.post("/pipelines/nightly/backfills", &day).await.expect(202);
    has_history(&muster, &[(year(), "succeeded")]).await;
    assert_eq!(muster.api.items("/runs").await[0]["requested_by"], "mia");
}

#[tokio::test]
async fn a_limit_with_room_later_holds_a_due_time_and_a_rule_misses_it() {
    let muster = Muster::with_policy(json!({"max_nodes": 4})).await;
    save(&muster.api, &yearly(&[dated()])).await;
    muster.running(&emr()).await;
    // Left by a backfill that was held, and then cancelled.
    muster
        .database
        .run("UPDATE pipelines SET held_since = now() - interval '1 day', tried_at = now() - interval '1 day'")
        .await;
    make_due_since(&muster, year()).await;
    let reason =
        async || muster.api.items("/pipelines/nightly/due-times").await.pop()?["reason"].as_str().map(String::from);
    assert_says(eventually("a reason", reason).await, "max_nodes");
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    has_history(&muster, &[(year(), "succeeded")]).await;

    muster.set_policy(at_most_core_nodes(1)).await;
    let days = json!({"from": format!("{}-01-01", year() - 2), "to": format!("{}-01-01", year())});
    muster.api.post("/pipelines/nightly/backfills", days).await.expect(202);
    has_history(&muster, &[(year() - 2, "missed"), (year() - 1, "missed"), (year(), "succeeded")]).await;
    assert_says(&is_idle(&muster).await["stopped_because"], "instance_count");
    assert_eq!(reports(&muster).await.len(), 1);
}

#[tokio::test]
async fn what_was_due_since_a_backup_does_not_start_by_itself_after_a_restore() {
    let mut muster = Muster::start().await;
    save(&muster.api, &yearly(&[dated()])).await;
    muster.stop().await;
    make_due_since(&muster, year()).await;
    muster.operate("admin backup saved.gz").await.exits(0);
    muster.lose_database().await;
    muster.operate("admin restore saved.gz").await.exits(0);
    muster.operate("admin resume --yes").await.exits(0);
    muster.restart().await;
    has_history(&muster, &[(year(), "missed")]).await;
    assert_says(&reports(&muster).await[0], "restored from a backup");
    ended(&muster, &muster.api.post("/pipelines/nightly/runs", "").await.expect(202)["run"]).await;
    assert_eq!(arguments(&muster).await.len(), 1);
}
