//! A sandbox on loopback, and its control API.

use muster_sandbox::{Options, Sandbox};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Http, Reply, eventually, text};

pub struct Cloud(Http);

impl Cloud {
    pub const RATE_FACTOR: f64 = 1000.0;
    const SPEED: f64 = 100.0;

    pub async fn start() -> Self {
        Self::start_with(Options { speed: Self::SPEED, rate_factor: Self::RATE_FACTOR, state_file: None }).await
    }

    pub async fn start_with(options: Options) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Sandbox::open(options).unwrap().router()).into_future());
        Self(Http::new(&url, None))
    }

    pub fn url(&self) -> &str {
        &self.0.base
    }

    pub async fn control(&self, method: Method, path: &str, body: Value) {
        Reply::to(self.0.request(method, &format!("/_sandbox{path}")).json(&body)).await.expect(200);
    }

    pub async fn fail_once(&self, operation: &str, effect: Value) {
        self.fail(operation, effect, 1).await;
    }

    pub async fn fail(&self, operation: &str, effect: Value, times: u32) {
        self.control(Method::POST, "/faults", json!({"operation": operation, "effect": effect, "times": times})).await;
    }

    pub async fn clear_faults(&self) {
        self.0.delete("/_sandbox/faults").await.expect(200);
    }

    pub async fn freeze(&self) {
        self.control(Method::POST, "/clock", json!({"speed": 0})).await;
    }

    pub async fn thaw(&self) {
        self.control(Method::POST, "/clock", json!({"speed": Self::SPEED})).await;
    }

    pub async fn set(&self, settings: Value) {
        self.control(Method::PATCH, "/settings", settings).await;
    }

    /// Does something to a cluster behind Muster's back.
    pub async fn meddle(&self, cluster: &Value, action: Value) {
        let item = self.inventory().await.into_iter().find(|item| item["id"] == cluster["provider_id"]).unwrap();
        let path = format!("/{}/clusters/{}", text(&item["cloud"]), text(&item["id"]).replace('/', "%2F"));
        self.control(Method::POST, &path, action).await;
    }

    pub async fn calls(&self) -> Vec<Value> {
        self.0.items("/_sandbox/calls").await
    }

    pub async fn forget_calls(&self) {
        self.0.delete("/_sandbox/calls").await.expect(200);
    }

    /// The mutating calls since they were last taken: their names, and their bodies.
    pub async fn take_writes(&self) -> (Vec<String>, Vec<Value>) {
        let writes = self.calls().await.into_iter().filter(|call| call["mutating"] == true);
        self.forget_calls().await;
        writes.map(|call| (text(&call["operation"]).to_owned(), call["request"].clone())).unzip()
    }

    pub async fn has_been_asked(&self, operation: &str) {
        eventually(operation, async || self.calls().await.into_iter().find(|call| call["operation"] == operation))
            .await;
    }

    /// Every cluster there has been.
    pub async fn inventory(&self) -> Vec<Value> {
        self.0.items("/_sandbox/inventory").await
    }

    pub async fn live(&self) -> Vec<Value> {
        self.inventory().await.into_iter().filter(|cluster| cluster["ended"] == false).collect()
    }

    /// Fails unless exactly one cluster was ever made.
    pub async fn only(&self) -> Value {
        let mut all = self.inventory().await;
        assert_eq!(all.len(), 1, "{all:?}");
        all.remove(0)
    }
}
