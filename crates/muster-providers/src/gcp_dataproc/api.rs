//! Requests to Dataproc's REST API: signed in, within its limits, and read into types.

use std::time::Duration;

use muster_core::model::{Ceilings, Fault, FaultClass};
use reqwest::{Method, Request, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;

use super::{
    Dataproc, GOOGLE, errors,
    live::{Live, is_past_create},
    memo::{Address, Memo},
    replies::{Cluster, Operation, Page},
    spec,
};
use crate::{Gate, Handle, Limit, http::Reply, unless_gone};

// Google states these by the minute, for each project and region. The split is a guess: a tenth at once, the rest spread out.
const MUTATIONS: Limit = Limit { name: "cluster-mutations", burst: 20, per_second: 180.0 / 60.0 };
const READS: Limit = Limit { name: "requests", burst: 750, per_second: 6750.0 / 60.0 };
pub const JOB_MUTATIONS: Limit = Limit { name: "job-mutations", burst: 40, per_second: 360.0 / 60.0 };
pub const JOB_READS: Limit = Limit { name: "job-reads", ..READS };

impl Dataproc {
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.client.request(method, format!("{}/v1/{path}", self.base))
    }

    /// An account's endpoint stands in for every one of Google's services.
    pub(super) fn base_of<'a>(&'a self, service: &'a str) -> &'a str {
        if self.base == GOOGLE { service } else { &self.base }
    }

    pub(super) async fn mutate(&self, gate: &dyn Gate, request: RequestBuilder) -> Result<Operation, Fault> {
        parsed(self.exchange(gate, MUTATIONS, request).await?)
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        gate: &dyn Gate,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, Fault> {
        parsed(self.read(gate, READS, || self.request(Method::GET, path).query(query)).await?)
    }

    /// For a request that changes nothing.
    pub(super) async fn read(
        &self,
        gate: &dyn Gate,
        limit: Limit,
        request: impl Fn() -> RequestBuilder + Send,
    ) -> Result<Reply, Fault> {
        let reply = self.exchange(gate, limit, request()).await?;
        match reply.status {
            // The token may have been revoked before its time. The second try gets a new one.
            StatusCode::UNAUTHORIZED => self.exchange(gate, limit, request()).await,
            _ => Ok(reply),
        }
    }

    pub(super) async fn exchange(
        &self,
        gate: &dyn Gate,
        limit: Limit,
        request: RequestBuilder,
    ) -> Result<Reply, Fault> {
        let reply = self.http.send(self.admitted(gate, limit, request).await?).await?;
        self.heed(gate, limit, reply.status).await;
        Ok(reply)
    }

    /// Signs the request in, and waits for its turn.
    pub(super) async fn admitted(
        &self,
        gate: &dyn Gate,
        limit: Limit,
        request: RequestBuilder,
    ) -> Result<reqwest::Result<Request>, Fault> {
        let token = self.tokens.current(&self.http).await?;
        gate.pass(&[limit]).await?;
        Ok(request.bearer_auth(token).build())
    }

    /// Draws from an answer what bears on later requests.
    pub(super) async fn heed(&self, gate: &dyn Gate, limit: Limit, status: StatusCode) {
        match status {
            StatusCode::UNAUTHORIZED => self.tokens.forget().await,
            StatusCode::TOO_MANY_REQUESTS => gate.exhaust(limit, Duration::ZERO).await,
            _ => {}
        }
    }

    /// Whichever cluster has the name at present.
    pub(super) async fn holder_of(&self, gate: &dyn Gate, address: &Address) -> Result<Option<Cluster>, Fault> {
        unless_gone(self.get(gate, &address.cluster(), &[]).await)
    }

    /// The handle's own cluster, and never a later one of its name.
    pub(super) async fn cluster(&self, gate: &dyn Gate, handle: &Handle<Memo>) -> Result<Cluster, Fault> {
        let (id, holder) = (handle.id()?, self.holder_of(gate, &handle.memo.address).await?);
        holder.filter(|cluster| cluster.cluster_uuid == id).ok_or_else(gone)
    }

    pub(super) async fn describe(&self, gate: &dyn Gate, handle: &mut Handle<Memo>) -> Result<Live, Fault> {
        // The operation first: a cluster that is read after its end shows its effect.
        let operation = match &handle.memo.operation {
            Some(name) => unless_gone(self.get::<Operation>(gate, name, &[]).await)?,
            None => None,
        };
        let operation = operation.filter(|it| !it.done || it.error.is_some());
        let cluster = unless_gone(self.cluster(gate, handle).await)?;

        let memo = &mut handle.memo;
        if operation.is_none() {
            memo.operation = None;
        }
        match &cluster {
            Some(cluster) => {
                memo.has_run |= is_past_create(&cluster.status.state);
                memo.is_deleting |= cluster.status.state == "DELETING";
            }
            None if memo.is_deleting || (operation.is_some() && !memo.has_run) => {}
            None => return Err(gone()),
        }
        Ok(Live { cluster, operation, is_in_other_project: memo.address.project != self.project })
    }

    pub(super) async fn policy_ceilings(&self, gate: &dyn Gate, path: &str) -> Result<Ceilings, Fault> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Bounds {
            max_instances: u32,
        }
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Policy {
            worker_config: Bounds,
            #[serde(default)]
            secondary_worker_config: Bounds,
        }
        let path = path.replacen("projects/-/", &format!("projects/{}/", self.project), 1);
        let Policy { worker_config, secondary_worker_config } = self.get(gate, &path, &[]).await?;
        let groups = [(spec::WORKER, worker_config), (spec::SECONDARY, secondary_worker_config)];
        Ok(groups.into_iter().map(|(name, bounds)| (name.into(), bounds.max_instances)).collect())
    }

    pub(super) async fn page(&self, gate: &dyn Gate, size: &str, token: &str) -> Result<Page, Fault> {
        let here = Address { project: self.project.clone(), region: self.region.clone(), name: String::new() };
        self.get(gate, &here.clusters(), &[("pageSize", size), ("pageToken", token)]).await
    }
}

pub fn parsed<T: DeserializeOwned>(reply: Reply) -> Result<T, Fault> {
    if !reply.status.is_success() {
        return Err(errors::of_reply(&reply));
    }
    serde_json::from_value(reply.json)
        .map_err(|_| Fault::new(FaultClass::OutcomeUnknown, "Dataproc's answer could not be read."))
}

pub fn gone() -> Fault {
    Fault::new(FaultClass::Gone, "Dataproc has no such cluster.")
}
