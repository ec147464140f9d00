//! Keys and regions, and BytePlus's own SDK as a client of the sandbox.

use muster_sandbox::Options;

use super::*;
use crate::harness::process::{python, run};

#[tokio::test]
async fn temporary_keys_need_their_session_token() {
    let muster = Muster::start().await;
    let account = |token: Value| {
        let credentials = json!({"access_key_id": "AKTPSANDBOX42", "session_token": token});
        with(&muster.account("temporary", "byteplus-emr"), json!({"credentials": credentials}))
    };
    assert_says(muster.api.post("/accounts?verify=true", account(Value::Null)).await.expect(422), "InvalidSecretToken");
    assert_says(muster.api.post("/accounts", account(json!("two\nlines"))).await.expect(422), "session_token");

    let accepted = muster.api.post("/accounts", account(json!("sandbox-session-token\n"))).await.expect(201);
    assert_eq!(accepted["status"]["identity"], "42");
    muster.running(&with(&minimal(), json!({"account": "temporary"}))).await;
    assert_eq!(muster.cloud.only().await["account"], "42");
}

#[tokio::test]
async fn the_region_of_the_spec_wins_and_the_name_is_the_documents() {
    let muster = Muster::start().await;
    muster.running(&with_spec(&minimal(), json!({"region": "ap-southeast-3"}))).await;
    let cluster = muster.cloud.only().await;
    assert_eq!([&cluster["region"], &cluster["name"]], ["ap-southeast-3", "etl"]);
}

#[tokio::test]
async fn the_official_sdk_works_as_a_client_of_the_sandbox() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    let (_, bodies) = apply(&muster, &example("hive")).await;
    let frozen = Cloud::start_with(Options { speed: 0.0, rate_factor: Cloud::RATE_FACTOR, state_file: None }).await;
    let mut script = python("sandbox_byteplus.py", home.path());
    script.env("SANDBOX_URL", frozen.url()).env("TARGET_STATE", bodies[0]["TargetState"].to_string());
    let ran = run(&mut script, "").await.exits(0);
    assert!(ran.err.trim_end().ends_with("OK") && !ran.err.contains("Ran 0 tests"), "{}", ran.err);
}
