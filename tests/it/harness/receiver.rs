//! A receiver of webhooks on loopback, and a Muster that may reach it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Uri},
    response::{IntoResponse, Response},
};
use muster::server::ServeSettings;
use serde::Serialize;
use serde_json::Value;

use super::{Muster, eventually};

/// Answers 200 unless told otherwise. At [`Receiver::SILENT`] it never answers.
pub struct Receiver {
    pub port: u16,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    received: Vec<Received>,
    answers: VecDeque<Response>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Received {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Receiver {
    pub const SILENT: &str = "/silent";

    /// For [`Muster::start_with`].
    pub fn allow(settings: &mut ServeSettings) {
        settings.work.notify.webhook_allow = Some("127.0.0.0/8,::1".parse().unwrap());
    }

    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { port: listener.local_addr().unwrap().port(), log: Arc::default() };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(take).with_state(receiver.log.clone())).into_future(),
        );
        receiver
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn answer_once(&self, answer: impl IntoResponse) {
        self.log.lock().unwrap().answers.push_back(answer.into_response());
    }

    /// What has come to `path` so far.
    pub fn at(&self, path: &str) -> Vec<Received> {
        self.log.lock().unwrap().received.iter().filter(|received| received.path == path).cloned().collect()
    }
}

async fn take(State(log): State<Arc<Mutex<Log>>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect();
    log.lock().unwrap().received.push(Received { path: uri.path().into(), headers, body });
    if uri.path() == Receiver::SILENT {
        std::future::pending::<()>().await;
    }
    log.lock().unwrap().answers.pop_front().unwrap_or_default()
}

impl Muster {
    /// Waits until every event so far has become the deliveries that it calls for.
    pub async fn has_queued_notifications(&self) {
        let behind = "SELECT 'behind' FROM notifier WHERE event_id < (SELECT max(id) FROM events)";
        eventually("the notifier", async || self.database.texts(behind).await.is_empty().then_some(())).await;
    }

    /// And until none of those is pending.
    pub async fn has_notified(&self) {
        self.has_queued_notifications().await;
        let pending = "SELECT summary FROM deliveries WHERE state = 'pending'";
        eventually("the deliveries", async || self.database.texts(pending).await.is_empty().then_some(())).await;
    }
}
