//! Tokens, accounts and request limits.

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use muster_core::model::{Fault, FaultClass};
use muster_providers::{Access, Handle, Limit, RateLimiter, kind_named};
use muster_sandbox::demo_accounts;

use super::*;

#[tokio::test]
async fn wrong_credentials_are_refused_without_being_repeated() {
    let muster = Muster::start().await;
    for (credentials, words) in [
        (json!({"token": "not-the-secret"}), "UNAUTHORIZED"),
        (json!({"token": "Bearer not-the-secret"}), "credentials.token"),
        (json!({"account_id": "12345678"}), "credentials.account_id"),
    ] {
        let account = with(&muster.account("other", "spot-mrscaler"), json!({"credentials": credentials}));
        let problem = muster.api.post("/accounts?verify=true", account).await.expect(422).to_string();
        assert!(problem.contains(words) && !problem.contains("not-the-secret"), "{problem}");
    }
}

/// Lets everything pass, and notes what was drawn on and what was blocked.
#[derive(Default)]
struct Recorder {
    passed: Mutex<Vec<Limit>>,
    blocked: Mutex<Vec<(Limit, Duration)>>,
}

#[async_trait]
impl RateLimiter for Recorder {
    async fn pass(&self, limits: &[Limit]) -> Result<(), Fault> {
        self.passed.lock().unwrap().extend(limits);
        Ok(())
    }

    async fn exhaust(&self, limit: Limit, pause: Duration) {
        self.blocked.lock().unwrap().push((limit, pause));
    }
}

#[tokio::test]
async fn a_throttle_blocks_the_shared_bucket_of_its_route_for_as_long_as_spot_says() {
    let (cloud, gate) = (Cloud::start().await, Recorder::default());
    let demo = demo_accounts().into_iter().find(|demo| demo.kind == "spot-mrscaler").unwrap();
    let endpoint = Some(cloud.url().into());
    let access =
        Access { credentials: demo.credentials, region: demo.region.into(), project: None, endpoint, host: None };
    let connection = kind_named(demo.kind).unwrap().connect(access).await.unwrap();
    cloud.fail_once("spot.GetScaler", json!("throttle")).await;

    let handle = Handle { provider_id: Some("simrs-1".into()), adapter_state: Value::Null };
    let retry_after = Duration::from_secs(2);
    assert_eq!(connection.nodes(&gate, &handle).await.unwrap_err().class, FaultClass::Throttled { retry_after });
    let [drawn] = gate.passed.into_inner().unwrap().try_into().unwrap();
    assert_eq!(gate.blocked.into_inner().unwrap(), [(drawn, retry_after)]);
}

#[tokio::test]
async fn a_throttled_create_is_sent_again_and_makes_one_scaler() {
    let muster = Muster::start().await;
    muster.cloud.fail_once("spot.CreateScaler", json!("throttle")).await;
    let cluster = muster.running(&example("minimal")).await;
    assert_eq!(muster.cloud.only().await["id"], cluster["provider_id"]);
}
