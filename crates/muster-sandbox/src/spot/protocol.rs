//! Spot's routes, and the envelope around its answers.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::{
    clock::{timestamp, wall_time},
    cloud::Request,
};

/// Spot's blocks last up to a minute. A short one keeps demos and tests moving.
const BLOCK_SECONDS: &str = "2";

#[derive(Clone, Copy, PartialEq, VariantArray)]
pub enum Route {
    Create,
    List,
    Get,
    Update,
    Delete,
    Cluster,
    Instances,
}

impl Route {
    /// Returns the route and the scaler's id. The id is empty on routes that have none.
    pub fn of(request: &Request) -> Option<(Self, &str)> {
        let parts: Vec<_> = request.uri.path().strip_prefix("/aws/emr/")?.split('/').collect();
        match (request.method.as_str(), parts.as_slice()) {
            ("POST", ["mrScaler"]) => Some((Self::Create, "")),
            ("GET", ["mrScaler"]) => Some((Self::List, "")),
            ("GET", ["mrScaler", id]) => Some((Self::Get, id)),
            ("PUT", ["mrScaler", id]) => Some((Self::Update, id)),
            ("DELETE", ["mrScaler", id]) => Some((Self::Delete, id)),
            ("GET", ["mrScaler", id, "cluster"]) => Some((Self::Cluster, id)),
            ("GET", ["mrScaler", id, "instance"]) => Some((Self::Instances, id)),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "spot.CreateScaler",
            Self::List => "spot.ListScalers",
            Self::Get => "spot.GetScaler",
            Self::Update => "spot.UpdateScaler",
            Self::Delete => "spot.DeleteScaler",
            Self::Cluster => "spot.GetCluster",
            Self::Instances => "spot.ListInstances",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|route| route.name() == name)
    }
}

pub struct Error {
    status: StatusCode,
    code: String,
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    pub fn bad_request(code: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn invalid(field: &str, complaint: &str) -> Self {
        Self::bad_request("VALIDATION_ERROR", format!("{field} {complaint}"))
    }

    pub fn reply(self, request: &Request) -> Response {
        envelope(request, self.status, json!({"errors": [{"code": self.code, "message": self.message}]}))
    }
}

pub fn account(request: &Request) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find(|(name, _)| name == "accountId").map(|(_, account)| account.into_owned())
}

pub fn body(request: &Request) -> Result<Value, Error> {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    body.get("mrScaler").filter(|it| it.is_object()).cloned().ok_or_else(|| Error::invalid("mrScaler", "is required"))
}

pub fn success(request: &Request, items: Option<Vec<Value>>) -> Response {
    let listing =
        |items: Vec<Value>| json!({"kind": "spotinst:aws:emr:mrScaler", "count": items.len(), "items": items});
    envelope(request, StatusCode::OK, items.map_or_else(|| json!({}), listing))
}

pub fn throttled(request: &Request) -> Response {
    let reply = envelope(request, StatusCode::TOO_MANY_REQUESTS, json!({"data": "Rate limit exceeded"}));
    ([("x-ratelimit-reset", BLOCK_SECONDS)], reply).into_response()
}

fn envelope(request: &Request, status: StatusCode, mut response: Value) -> Response {
    response["status"] = json!({"code": status.as_u16(), "message": status.canonical_reason()});
    let request = json!({
        "id": uuid::Uuid::new_v4(),
        "url": request.uri.to_string(),
        "method": request.method.as_str(),
        "timestamp": timestamp(wall_time()),
    });
    (status, Json(json!({"request": request, "response": response}))).into_response()
}
