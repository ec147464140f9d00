//! Muster as real processes: its private PostgreSQL, its key, and being killed.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use nix::{
    sys::signal::Signal,
    unistd::{User, geteuid},
};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::{process::*, *};

const SERVE: [&str; 6] = ["serve", "--sandbox", "--sandbox-speed", "50", "--listen", "127.0.0.1:0"];

/// Starts, creates a cluster, is killed, starts again, and stops.
async fn survives_being_killed(muster: impl Fn() -> Command, data: &Path) {
    let command = |arguments: &[&str]| {
        let mut command = muster();
        command.env("MUSTER_DATA_DIR", data).args(arguments);
        command
    };
    let mut first = Running::start(&mut command(&SERVE));
    let link = first.says("works once):").await;
    let curl = first.says("Call the API:").await;
    Http::new(&link, None).get("").await.expect(303);
    assert_says(run(isolated("sh", Path::new("/")).args(["-c", &curl]), "").await.exits(0).out, r#"{"items":[]"#);
    run(&mut command(&["apply", "--yes", "-f", "-"]), &emr().to_string()).await.exits(0);
    let sandbox = first.says("Simulated clouds:").await;
    assert_says(run(&mut command(&SERVE), "").await.exits(1).err, "already running the sandbox");
    assert_eq!(first.end(Signal::SIGKILL).await, None);

    let mut second = Running::start(&mut command(&SERVE));
    let url = second.says("running at").await;
    assert_eq!(second.says("Simulated clouds:").await, sandbox);
    assert_says(run(&mut command(&["admin", "link"]), "").await.exits(0).out, &url);
    let token = run(&mut command(&["admin", "token"]), "").await.exits(0).out;
    let api = Http::new(&format!("{url}/api/v1"), Some(token.strip_suffix('\n').unwrap()));
    assert_eq!(api.get("/clusters/etl").await.expect(200)["state"], "running");
    assert_says(run(&mut command(&["scale", "etl", "core", "3", "--yes"]), "").await.exits(0).out, "core 3");

    assert_eq!(second.end(Signal::SIGTERM).await, Some(0));
    assert!(!data.join("postgres/data/postmaster.pid").exists(), "the last one out stops PostgreSQL");
}

/// For root this also shows that PostgreSQL's user gets past a folder that is closed to it.
#[tokio::test]
async fn the_private_postgres_works_with_a_long_path_in_a_closed_home() {
    let home = TempDir::new().unwrap();
    fs::set_permissions(&home, fs::Permissions::from_mode(0o700)).unwrap();
    let data = home.path().join("a rather long name, with spaces and it's own quote/".repeat(5));
    survives_being_killed(|| isolated(MUSTER, home.path()), &data).await;
}

#[tokio::test]
async fn the_private_postgres_works_for_an_ordinary_user() {
    let home = TempDir::new().unwrap();
    // Root plays one. The build folder may be closed to it, so the binary moves too.
    let nobody = geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
    let binary = home.path().join("muster");
    run(isolated("cp", home.path()).arg(MUSTER).arg(&binary), "").await.exits(0);
    nobody.iter().for_each(|user| nix::unistd::chown(home.path(), Some(user.uid), Some(user.gid)).unwrap());
    let as_ordinary_user = || {
        let mut command = isolated(&binary, home.path());
        nobody.iter().for_each(|user| _ = command.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
        command
    };
    survives_being_killed(as_ordinary_user, &home.path().join("data")).await;
}

#[tokio::test]
async fn start_up_says_what_is_missing() {
    let (muster, home) = (Muster::start().await, TempDir::new().unwrap());
    let fails_with = async |settings: &[(&str, &str)], words: &str| {
        let mut command = isolated(MUSTER, home.path());
        assert_says(run(command.envs(settings.iter().copied()).args(["admin", "token"]), "").await.exits(1).err, words);
    };
    let database = ("DATABASE_URL", muster.database.url.as_str());
    fails_with(&[("MUSTER_POSTGRES_BIN", home.path().to_str().unwrap())], "apt-get install postgresql").await;
    fails_with(&[("DATABASE_URL", "localhost")], "DATABASE_URL must look like").await;
    fails_with(&[database], "a secret key that is not here").await;
    fails_with(&[database, ("MUSTER_SECRET_KEY", "c2hvcnQ=")], "32 bytes in base64").await;
    fails_with(
        &[database, ("MUSTER_SECRET_KEY", &muster::crypto::SecretKey::generate().to_base64())],
        "does not match this database",
    )
    .await;
}

#[tokio::test]
async fn a_worker_killed_in_the_middle_of_a_create_leaves_one_cluster() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let worker = || Running::start(muster.command().env("MUSTER_LOG", "error").arg("worker"));
    muster.cloud.fail_once("RunJobFlow", json!({"delay": {"ms": 25_000}})).await;
    let create = muster.api.post("/clusters", emr()).await;
    let doomed = worker();
    muster.cloud.has_been_asked("RunJobFlow").await;
    doomed.end(Signal::SIGKILL).await;

    let successors = [worker(), worker()];
    assert_eq!(muster.succeeds(create).await["provider_id"], muster.cloud.only().await["id"]);
    muster.has_event("etl", "call.found").await;
    for successor in successors {
        assert_eq!(successor.end(Signal::SIGTERM).await, Some(0));
    }
}
