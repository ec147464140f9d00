//! The interface that each simulated cloud implements.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::DemoAccount;
use super::buckets::Limit;
use super::clock::Moment;
use super::load::Load;
use super::table::Durable;

/// A call goes through `recognise`, `authenticate`, `limits` and `serve`, in that order.
pub trait Cloud: Send {
    /// The name in the control API and the state file.
    fn name(&self) -> &'static str;

    fn demo_account(&self) -> DemoAccount;

    fn has_operation(&self, name: &str) -> bool;

    /// Names the operation if the request is meant for this cloud. All clouds share one listener.
    fn recognise(&self, request: &Request) -> Option<Operation>;

    /// Checks the request's credentials. The error is the reply that refuses the request.
    fn authenticate(&self, request: &Request, wall: f64) -> Result<Caller, Box<Response>>;

    /// The request limits that an operation counts against, for each account and region.
    fn limits(&self, operation: &str) -> Vec<Limit>;

    fn serve(&mut self, request: &Request, caller: &Caller, conditions: Conditions) -> Response;

    /// The EMR clusters whose load is needed to answer a request. They may belong to another cloud, such as Spot.
    fn needs_loads(&self, _request: &Request) -> Vec<String> {
        Vec::new()
    }

    fn emr_load(&mut self, _cluster: &str, _now: Moment) -> Option<Load> {
        None
    }

    /// Receives the loads that `needs_loads` asked for, before `serve` is called.
    fn take_loads(&mut self, _loads: BTreeMap<String, Load>) {}

    /// Formats one of the sandbox's generic refusals as this cloud's own error.
    fn refuse(&self, request: &Request, refusal: Refusal) -> Response;

    /// The truth about every cluster, free of the lag and stale reads that the cloud's own API has.
    fn inventory(&mut self, now: Moment) -> Vec<InventoryItem>;

    /// Simulates a change to a cluster by someone other than the caller.
    fn intervene(&mut self, cluster: &str, action: Value, now: Moment) -> Result<(), ControlError>;

    /// Starts the clusters that other tools run in an account of their own, unless that has been done. Returns the
    /// account, and its regions besides its own.
    fn start_others(&mut self, _now: Moment) -> Option<(DemoAccount, &'static [&'static str])> {
        None
    }

    /// The state to keep across restarts.
    fn state(&mut self) -> &mut dyn Durable;
}

/// An HTTP request, read to its end.
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Set for a body that is too large to keep. `body` is then empty.
    pub large_body: Option<Fingerprint>,
}

#[derive(Clone, Serialize)]
pub struct Fingerprint {
    pub size: usize,
    pub sha256: String,
}

impl Request {
    pub fn fingerprint(&self) -> Fingerprint {
        let of_body = || Fingerprint { size: self.body.len(), sha256: hex::encode(Sha256::digest(&self.body)) };
        self.large_body.clone().unwrap_or_else(of_body)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub struct Operation {
    pub name: String,
    pub mutating: bool,
    /// The request's parameters, for the call log.
    pub input: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    pub account: String,
    pub region: String,
    /// Who in the account is calling, in the cloud's own notation.
    pub principal: String,
}

/// The circumstances under which a call is served.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub now: Moment,
    /// For how many real seconds list calls omit a new cluster.
    pub list_lag_seconds: f64,
}

pub enum Refusal {
    Throttled,
    ServerError,
    ExpiredCredentials,
    Rejected { code: String, message: String },
}

#[derive(Debug, Serialize)]
pub struct InventoryItem {
    pub cloud: &'static str,
    pub account: String,
    pub region: String,
    pub id: String,
    pub name: String,
    pub state: String,
    pub ended: bool,
    pub tags: BTreeMap<String, String>,
    pub groups: Vec<InventoryGroup>,
    /// Every machine that the cluster has had, on the clouds that have a price API.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<InventoryNode>,
    /// The arguments of each step or job that the cluster was given.
    pub steps: Vec<Vec<String>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct InventoryNode {
    pub instance_type: String,
    pub spot: bool,
    pub zone: String,
    /// Each disk's type and GiB.
    pub disks: Vec<(String, u32)>,
    /// In seconds since 1970.
    pub started: f64,
    pub ended: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct InventoryGroup {
    pub id: String,
    pub name: String,
    pub role: String,
    pub requested: u32,
    pub running: u32,
    pub state: String,
}

/// Why a request to the control API was refused.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
}

impl ControlError {
    pub fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }
}
