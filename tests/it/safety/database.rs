//! A database that is read-only, full, slow or gone: Muster names the cause, and recovers by itself.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sqlx::AssertSqlSafe;

use super::*;
use crate::harness::process::{MUSTER, Running, isolated};

async fn readiness(site: &Http, status: u16) -> String {
    eventually("readiness", async || Some(site.get("/readyz").await).filter(|reply| reply.status == status)).await.text
}

#[tokio::test]
async fn a_read_only_database_is_a_503_with_its_cause_until_it_takes_writes_again() {
    let muster = Muster::start().await;
    let (site, mut db) = (Http::new(&muster.server().url, None), muster.database.connect().await);
    let name = muster.database.texts("SELECT current_database()::text").await.remove(0);
    let failover = format!(
        "ALTER DATABASE {name} SET default_transaction_read_only = on; COMMIT;
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}' AND pid <> pg_backend_pid()"
    );
    sqlx::raw_sql(AssertSqlSafe(failover)).execute(&mut db).await.unwrap();
    eventually("the cause", async || readiness(&site, 503).await.contains("read-only").then_some(())).await;
    assert_says(muster.api.post("/clusters", emr()).await.refused(503, "unavailable"), "read-only");

    sqlx::raw_sql(AssertSqlSafe(format!("ALTER DATABASE {name} RESET ALL"))).execute(&mut db).await.unwrap();
    readiness(&site, 200).await;
    muster.running(&emr()).await;
}

#[tokio::test]
async fn a_full_disk_and_a_timeout_are_named() {
    let muster = Muster::start().await;
    let site = Http::new(&muster.server().url, None);
    for (code, words) in [("query_canceled", "statement_timeout"), ("disk_full", "disk is full")] {
        let refuse = format!(
            "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE {code}; END $$;
             CREATE OR REPLACE TRIGGER refuse BEFORE INSERT ON clusters EXECUTE FUNCTION refuse()"
        );
        muster.database.run(&refuse).await;
        assert_says(muster.api.post("/clusters", emr()).await.refused(503, "unavailable"), words);
    }
    assert_says(site.get("/readyz").await.refused(503, "unavailable"), "disk is full");
    muster.database.run("DROP TRIGGER refuse ON clusters").await;
    readiness(&site, 200).await;
}

#[tokio::test]
async fn a_database_error_in_the_rate_limiter_is_not_taken_for_throttling() {
    let muster = Muster::start().await;
    muster.database.run("ALTER FUNCTION draw_tokens RENAME TO missing").await;
    let create = muster.api.post("/clusters", emr()).await;
    assert_says(&muster.has_event("etl", "job.delayed").await["message"], "database failed");
    muster.database.run("ALTER FUNCTION missing RENAME TO draw_tokens").await;
    muster.succeeds(create).await;
}

#[tokio::test]
async fn musters_connections_have_jit_off() {
    let muster = Muster::start().await;
    let mut db = muster.server().app().db().await.unwrap();
    assert_eq!(sqlx::query_scalar::<_, String>("SHOW jit").fetch_one(&mut *db).await.unwrap(), "off");
}

#[tokio::test]
async fn ready_means_that_the_login_is_saved_and_the_private_database_is_started_again() {
    let (home, port) =
        (tempfile::TempDir::new().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let data = home.path().join("data");
    let mut serve = isolated(MUSTER, home.path());
    let server = Running::start(serve.env("MUSTER_DATA_DIR", &data).args(["serve", "--listen", &port.to_string()]));
    eventually("the port", async || tokio::net::TcpStream::connect(port).await.ok()).await;
    let site = Http::new(&format!("http://{port}"), None);
    readiness(&site, 200).await;
    let header = std::fs::read_to_string(data.join("admin.header")).unwrap();

    let pid_file = data.join("postgres/data/postmaster.pid");
    let postmaster = || Some(std::fs::read_to_string(&pid_file).ok()?.lines().next()?.parse::<i32>().unwrap());
    let first = postmaster().unwrap();
    kill(Pid::from_raw(first), Signal::SIGQUIT).unwrap();
    eventually("another PostgreSQL", async || postmaster().filter(|pid| *pid != first)).await;
    readiness(&site, 200).await;
    site.as_bearer_of(header.split_whitespace().last())
        .post("/api/v1/teams", json!({"name": "data"}))
        .await
        .expect(201);
    assert_eq!(server.end(Signal::SIGTERM).await, Some(0));
    assert_eq!(postmaster(), None);
}
