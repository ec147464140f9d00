//! Faults that do not pass: each affects only its own item, with one notice and a growing pause.

use reqwest::Method;

use super::*;
use crate::harness::process::Running;

/// Returns the old cluster, which EMR has refused to end.
async fn replaced_in_vain(muster: &Muster) -> Value {
    let old = muster.running(&emr()).await;
    muster.cloud.fail("TerminateJobFlows", refusal(), FOR_GOOD).await;
    muster.fails(muster.replace(&needing_replacement(kind("aws-emr"))).await).await;
    old
}

#[tokio::test]
async fn an_old_cluster_that_an_operator_has_protected_or_given_work_stays() {
    for (protects, words) in [(true, "Termination protection is on"), (false, "given it work")] {
        let muster = Muster::start().await;
        let old = replaced_in_vain(&muster).await;
        match protects {
            true => muster.cloud.meddle(&old, json!({"action": "protect", "on": true})).await,
            false => Console::of(&muster.cloud).add_long_step(&old).await,
        }
        muster.cloud.clear_faults().await;
        muster.cloud.forget_calls().await;
        muster.sync_again().await;
        assert_eq!((muster.cloud.live().await.len(), muster.cloud.take_writes().await.0), (2, vec![]));
        let worries = muster.worries().await.concat();
        assert_says(&worries, &format!("etl blocked The old cluster {} still runs", text(&old["provider_id"])));
        assert_says(&worries, words);

        muster.cloud.meddle(&old, json!({"action": "protect", "on": false})).await;
        crate::aws_emr::steps::advance(&muster, crate::steps::LONG_SECONDS).await;
        muster.sync_again().await;
        assert_eq!(muster.cloud.live().await.len(), 1);
        assert!(!muster.worries().await.concat().contains("blocked"));
    }
}

#[tokio::test]
async fn a_refusal_that_lasts_gets_one_notice_and_a_growing_pause_and_the_sync_goes_on() {
    let muster = Muster::start().await;
    replaced_in_vain(&muster).await;
    let pause = "SELECT (retry_at > now() + interval '1 minute')::text FROM backoffs";
    assert_eq!(muster.database.texts(pause).await, ["false"]);
    for _ in 0..5 {
        muster.sync_again().await;
    }
    assert_eq!(muster.database.texts(pause).await, ["true"]);
    let cleanups = muster.api.items("/jobs?type=cleanup").await.len();

    let new = muster.cluster("etl").await;
    muster.cloud.meddle(&new, json!({"action": "resize", "group": "core", "count": 6})).await;
    for _ in 0..3 {
        muster::worker::read_everything(muster.server().app()).await.unwrap();
    }
    assert_eq!(group(&muster.cluster("etl").await, "core")["requested"], 6);
    assert_eq!(muster.api.items("/jobs?type=cleanup").await.len(), cleanups);
    assert_eq!([muster.messages("job.failed").await.len(), muster.messages("cluster.blocked").await.len()], [1, 0]);
}

#[tokio::test]
async fn a_region_that_is_denied_does_not_keep_a_twin_in_another_alive() {
    let muster = Muster::start().await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    for (name, region) in [("denied", "eu-west-1"), ("etl", "eu-west-2")] {
        muster.cloud.fail_once("RunJobFlow", json!("drop_reply")).await;
        muster.running(&with_spec(&emr_of(name, 1), json!({"region": region}))).await;
    }
    let denial = json!({"reject": {"code": "AccessDeniedException", "message": "Not in this region"}});
    let fault = json!({"operation": "*", "region": "eu-west-1", "effect": denial, "times": FOR_GOOD});
    muster.cloud.control(Method::POST, "/faults", fault).await;
    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    for _ in 0..4 {
        muster.sync_again().await;
    }
    let regions: Vec<_> = muster.cloud.live().await.iter().map(|item| text(&item["region"]).to_owned()).collect();
    assert_eq!(regions, ["eu-west-1", "eu-west-1", "eu-west-2"]);
    let events = muster.api.items("/clusters/denied/events?limit=500").await;
    assert_eq!(events.iter().filter(|event| event["type"] == "cluster.blocked").count(), 1);
}

/// Returns once Muster has given up on a create in eu-west-1, and so searches for it in every round.
async fn with_a_lost_create() -> Muster {
    let muster = Muster::start().await;
    muster.cloud.fail_once("RunJobFlow", json!("drop_request")).await;
    muster.running(&with_spec(&emr_of("lost", 1), json!({"region": "eu-west-1"}))).await;
    muster
}

#[tokio::test]
async fn a_slow_search_for_a_lost_create_leaves_the_sync_its_time() {
    let muster = with_a_lost_create().await;
    let cluster = muster.running(&emr()).await;
    let slow = json!({"delay": {"ms": 11_000}});
    let fault = json!({"operation": "ListClusters", "region": "eu-west-1", "effect": slow, "times": FOR_GOOD});
    muster.cloud.control(Method::POST, "/faults", fault).await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 4})).await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    eventually("the drift", async || (muster.cluster("etl").await["drifted"] == true).then_some(())).await;
}

#[tokio::test]
async fn a_database_error_during_the_search_for_a_lost_create_raises_no_alarm() {
    let muster = with_a_lost_create().await;
    muster.database.run("ALTER FUNCTION draw_tokens RENAME TO missing").await;
    for _ in 0..4 {
        muster.sync_again().await;
    }
    assert_eq!(muster.database.texts("SELECT message FROM backoffs").await, [""; 0]);
}

#[tokio::test]
async fn credentials_that_expire_during_the_search_for_a_lost_create_are_a_fault_of_the_account_alone() {
    let muster = with_a_lost_create().await;
    muster.cloud.fail("*", json!("expired_credentials"), 10_000).await;
    muster.sync_again().await;
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["state"], "error");
    assert_eq!(muster.database.texts("SELECT message FROM backoffs").await, [""; 0]);
}

#[tokio::test]
async fn a_row_that_cannot_be_decoded_affects_only_its_own_cluster_and_is_named() {
    let muster = Muster::with_policy(json!({"max_nodes": 100})).await;
    for name in ["broken", "etl"] {
        muster.running(&with(&emr_of(name, 1), json!({"lifetime": {"max_age": "6h", "idle": "6h"}}))).await;
    }
    muster.database.run("UPDATE clusters SET groups = '[7]' WHERE name = 'broken'").await;
    let listed = muster.api.items("/clusters?sort=name").await;
    assert_eq!((&listed[0]["name"], &listed[1]["state_reason"]), (&json!("broken"), &Value::Null));
    assert_says(&listed[0]["state_reason"], "cannot read its record");
    assert_says(muster.api.get("/clusters/broken").await.refused(500, "internal"), "`broken`");
    muster.succeeds(muster.scale("etl", "core", 2).await).await;

    muster.database.run("UPDATE expiries SET own_at = now(), look_at = started_at").await;
    muster.reaches("etl", "terminated").await;
    for _ in 0..3 {
        muster.sync_again().await;
    }
    assert_says(muster.worries().await.concat(), "broken blocked");
}

#[tokio::test]
async fn a_job_whose_cluster_cannot_be_read_is_not_taken_up_again_at_once() {
    let mut muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let job = muster.api.post("/clusters", emr()).await.expect(202)["job"].clone();
    muster.database.run("UPDATE clusters SET groups = '[7]'; UPDATE jobs SET faults = 8").await;
    muster.settings.no_worker = false;
    muster.restart().await;
    let error =
        eventually("the pause", async || Some(muster.job(&job).await["error"].take()).filter(Value::is_object)).await;
    assert_says(error, "cannot read its record");
    let due = "SELECT concat(state, ' ', run_at > now() + interval '10 minutes') FROM jobs";
    assert_eq!(muster.database.texts(due).await, ["waiting t"]);
}

#[tokio::test]
async fn a_loop_that_panics_is_counted_and_restarted_and_the_others_go_on() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let folder = tempfile::TempDir::new().unwrap();
    let mut serve = muster.command();
    serve.env("MUSTER_TEST_PANICS", folder.path()).args(["serve", "--listen", "127.0.0.1:0"]);
    let mut server = Running::start(serve.stderr(std::process::Stdio::null()));
    let site = Http::new(&server.says("running at").await, muster.api.token.as_deref());
    let readiness = async |status| {
        eventually("readiness", async || Some(site.get("/readyz").await).filter(|it| it.status == status)).await
    };
    readiness(200).await;

    std::fs::write(folder.path().join("expiry"), "").unwrap();
    assert_says(readiness(503).await.text, "`expiry` has failed");
    muster.running(&with(&emr(), json!({"lifetime": {"max_age": "1s"}}))).await;
    assert_says(site.get("/metrics").await.text, r#"muster_background_failures_total{cause="panic",task="expiry"}"#);

    std::fs::remove_file(folder.path().join("expiry")).unwrap();
    muster.reaches("etl", "terminated").await;
    readiness(200).await;
}

#[tokio::test]
async fn accounts_that_hang_leave_room_for_another() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"account": "aws-emr"}))).await;
    let hang = json!({"operation": "RunJobFlow", "effect": {"delay": {"ms": 29_000}}, "times": FOR_GOOD});
    muster.cloud.control(Method::POST, "/faults", hang).await;
    for account in ["a", "b", "c", "d"] {
        muster.api.post("/accounts?verify=true", muster.account(account, "aws-emr")).await.expect(201);
        for number in 0..8 {
            muster
                .api
                .post("/clusters", with(&emr_of(&format!("{account}{number}"), 1), json!({"account": account})))
                .await
                .expect(202);
        }
    }
    let hanging = async || muster.database.texts("SELECT token::text FROM intents WHERE state = 'open'").await.len();
    eventually("32 calls that hang", async || (hanging().await == 32).then_some(())).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(hanging().await, 32);
}
