//! A backfill runs the days that have not succeeded, and no more of them at once than the pipeline allows.

use muster::server::Server;

use super::*;

const BACKFILLS: &str = "/pipelines/nightly/backfills";

fn daily(max_concurrent: u32) -> Value {
    with(&yearly(&[dated()]), json!({"cron": null, "max_concurrent": max_concurrent}))
}

/// The most runs that were under way at one moment.
fn most_at_once(runs: &[Value]) -> usize {
    let at = |run: &Value, field: &str| text(&run[field]).parse::<muster_core::model::Timestamp>().unwrap();
    let during =
        |moment| runs.iter().filter(|run| at(run, "started_at") <= moment && moment < at(run, "ended_at")).count();
    runs.iter().map(|run| during(at(run, "started_at"))).max().unwrap()
}

#[tokio::test]
async fn thirty_days_run_three_at_a_time_and_a_repeat_runs_only_those_that_failed() {
    let muster = Muster::start().await;
    let second = Server::start(&muster.settings).await.unwrap();
    save(&muster.api, &daily(3)).await;
    let refusal = json!({"reject": {"code": "ValidationException", "message": "not today"}});
    muster.cloud.fail("AddJobFlowSteps", refusal, 4).await;
    let june = json!({"from": "2026-06-01", "to": "2026-06-30"});
    let (one, other) = tokio::join!(muster.api.post(BACKFILLS, &june), muster.api.post(BACKFILLS, &june));
    let queued = [one, other].map(|reply| reply.expect(202)["queued"].as_array().unwrap().len());
    assert_eq!(queued[0] + queued[1], 30);
    for done in [10, 20, 30] {
        let has_ended = |it: &&String| it.ends_with("succeeded") || it.ends_with("failed");
        let is_reached = async || {
            assert!(muster.cloud.live().await.len() <= 3);
            (history(&muster).await.iter().filter(has_ended).count() >= done).then_some(())
        };
        eventually(&format!("{done} days"), is_reached).await;
    }
    assert_eq!(most_at_once(&muster.api.items("/runs").await), 3);

    let failed =
        history(&muster).await.iter().filter_map(|it| it.strip_suffix(" failed").map(String::from)).collect::<Vec<_>>();
    let again = muster.api.post(BACKFILLS, &june).await.expect(202);
    let days: Vec<_> = again["queued"].as_array().unwrap().iter().map(|at| &text(at)[..10]).collect();
    assert_eq!((days, failed.len(), &again["succeeded"]), (failed.iter().map(String::as_str).collect(), 4, &json!(26)));
    is_idle(&muster).await;
    assert_eq!(arguments(&muster).await, Vec::from_iter((1..=30).map(|day| format!("2026-06-{day:02}"))));
    assert_eq!((muster.cloud.inventory().await.len(), muster.cloud.live().await.len()), (34, 0));
    second.stop().await;
}

#[tokio::test]
async fn a_day_that_a_retry_has_made_good_stays_done_when_its_runs_are_deleted() {
    let mut muster = Muster::start().await;
    save(&muster.api, &daily(1)).await;
    let refusal = json!({"reject": {"code": "ValidationException", "message": "not today"}});
    muster.cloud.fail_once("AddJobFlowSteps", refusal).await;
    let day = json!({"from": "2026-06-01", "to": "2026-06-01"});
    muster.api.post(BACKFILLS, &day).await.expect(202);
    is_idle(&muster).await;
    let failed = muster.api.items("/runs").await.remove(0);
    ended(&muster, &muster.api.post(&format!("/runs/{}/retry", text(&failed["id"])), "").await.expect(202)["run"])
        .await;
    assert_eq!(history(&muster).await, ["2026-06-01 succeeded"]);

    muster.database.run("UPDATE jobs SET ended_at = ended_at - interval '100 days'").await;
    muster.restart().await;
    eventually("the deletion", async || muster.api.items("/runs").await.is_empty().then_some(())).await;
    assert_eq!(
        muster.api.post(BACKFILLS, &day).await.expect(202),
        json!({"queued": [], "succeeded": 1, "under_way": 0})
    );
}

#[tokio::test]
async fn a_failed_day_needs_attention_until_all_of_its_steps_have_succeeded() {
    let muster = Muster::start().await;
    let failing = json!({"document": {"steps": [job("load", &["fail"]), job("report", &[])]}});
    save(&muster.api, &with(&daily(2), failing)).await;
    muster.api.post(BACKFILLS, json!({"from": "2026-06-01", "to": "2026-06-02"})).await.expect(202);
    is_idle(&muster).await;
    let browser = Browser::signed_in(&muster).await;
    let listed = async || browser.get("/").await.text.matches(">run failed<").count();
    assert_eq!(listed().await, 1);

    let failed = muster.api.items("/runs").await;
    let retry =
        muster.api.post(&format!("/runs/{}/retry", text(&failed[0]["id"])), json!({"from_step": "report"})).await;
    assert_eq!(ended(&muster, &retry.expect(202)["run"]).await["state"], "succeeded");
    assert_eq!(history(&muster).await, ["2026-06-01 failed", "2026-06-02 failed"]);

    save(&muster.api, &daily(2)).await;
    let question =
        browser.press(&browser.get(&format!("/runs/{}", text(&failed[1]["id"]))).await, "Backfill this day").await;
    browser.press(&question, "Start the backfill").await;
    is_idle(&muster).await;
    assert_eq!((listed().await, history(&muster).await[0].as_str()), (1, "2026-06-01 succeeded"));
    muster.api.post(BACKFILLS, json!({"from": "2026-06-01", "to": "2026-06-02"})).await.expect(202);
    is_idle(&muster).await;
    assert_eq!(listed().await, 0);
}

#[tokio::test]
async fn a_backfill_can_be_taken_back_and_bad_days_are_refused_by_their_field() {
    let muster = Muster::start().await;
    save(&muster.api, &daily(1)).await;
    for (from, to, field) in [
        ("June", "2026-06-02", "from"),
        ("2026-06-03", "2026-06-02", "to"),
        ("2026-06-01", "2999-01-01", "to"),
        ("2020-01-01", "2026-01-01", "to"),
    ] {
        let problem = muster.api.post(BACKFILLS, json!({"from": from, "to": to})).await.expect(422);
        assert_eq!(problem["errors"][0]["path"], field, "{problem}");
    }
    muster.cloud.freeze().await;
    muster.api.post(BACKFILLS, json!({"from": "2026-06-01", "to": "2026-06-03"})).await.expect(202);
    eventually("the first run", async || muster.api.items("/runs").await.pop()).await;
    muster.api.delete(BACKFILLS).await.expect(204);
    muster.cloud.thaw().await;
    is_idle(&muster).await;
    assert_eq!(history(&muster).await, ["2026-06-01 succeeded", "2026-06-02 missed", "2026-06-03 missed"]);
}
