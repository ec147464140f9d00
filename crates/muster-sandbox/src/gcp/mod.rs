//! Simulated Google Cloud: Dataproc, its prices, its jobs' output, and enough of OAuth and IAM to get a token.

mod change;
mod cluster;
mod dataproc;
mod describe;
mod error;
mod estate;
mod identity;
mod job;
mod jobs;
mod launch;
mod logging;
mod nodes;
mod prices;
mod route;
mod storage;
mod timers;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::DemoAccount;
use super::buckets::Limit;
use super::clock::Moment;
use super::cloud::{Caller, Cloud, Conditions, ControlError, InventoryItem, Operation, Refusal, Request};
use super::table::Durable;
use dataproc::Dataproc;
use error::Error;
use route::{Call, Rpc};

const NAME: &str = "gcp";
const MUTATIONS: Limit = Limit { bucket: "cluster-mutations", burst: 200.0, per_second: 200.0 / 60.0 };
const JOB_MUTATIONS: Limit = Limit { bucket: "job-mutations", burst: 400.0, per_second: 400.0 / 60.0 };
const JOB_READS: Limit = Limit { bucket: "job-reads", ..OTHERS };
const LOG_SEARCHES: Limit = Limit { bucket: "log-searches", burst: 60.0, per_second: 1.0 };
const OTHERS: Limit = Limit { bucket: "requests", burst: 7500.0, per_second: 7500.0 / 60.0 };

#[derive(Default)]
pub struct Gcp {
    dataproc: Dataproc,
    uploads: storage::Uploads,
}

impl Cloud for Gcp {
    fn name(&self) -> &'static str {
        NAME
    }

    fn demo_account(&self) -> DemoAccount {
        DemoAccount {
            kind: "gcp-dataproc",
            region: "us-central1",
            project: Some(identity::PROJECT),
            credentials: json!({"type": "service_account", "key": *identity::DEMO_KEY}),
        }
    }

    fn has_operation(&self, name: &str) -> bool {
        Rpc::named(name).is_some()
    }

    fn recognise(&self, request: &Request) -> Option<Operation> {
        let call = Call::of(request)?;
        let name = format!("{}{}", route::PREFIX, <&str>::from(call.rpc));
        Some(Operation { name, mutating: call.rpc.is_mutating(), input: call.logged() })
    }

    fn authenticate(&self, request: &Request, wall: f64) -> Result<Caller, Box<Response>> {
        let refuse = |error: Error| Box::new(error.into_response());
        let call = routed(request).map_err(refuse)?;
        let principal = match call.rpc {
            Rpc::Token => grantee(&call, wall)?,
            _ => bearer(request, &call, wall).map_err(refuse)?,
        };
        Ok(Caller { account: call.project, region: call.region, principal })
    }

    fn limits(&self, operation: &str) -> Vec<Limit> {
        match Rpc::named(operation) {
            None | Some(Rpc::Token | Rpc::GenerateAccessToken | Rpc::ListSkus | Rpc::ListMachineTypes) => Vec::new(),
            Some(Rpc::ListObjects | Rpc::GetObject | Rpc::InsertObject) => Vec::new(),
            Some(Rpc::ListLogEntries) => vec![LOG_SEARCHES],
            Some(Rpc::SubmitJob | Rpc::CancelJob) => vec![JOB_MUTATIONS],
            Some(Rpc::GetJob) => vec![JOB_READS],
            Some(rpc) => vec![if rpc.is_mutating() { MUTATIONS } else { OTHERS }],
        }
    }

    fn serve(&mut self, request: &Request, caller: &Caller, conditions: Conditions) -> Response {
        let wall = conditions.now.wall;
        let call = routed(request);
        if let Some(reply) = call.as_ref().ok().and_then(|call| storage::serve_upload(&mut self.uploads, call, request))
        {
            return reply.into_response();
        }
        if let Ok(call @ Call { rpc: Rpc::ListObjects | Rpc::GetObject, .. }) = &call {
            self.dataproc.catch_up(conditions.now);
            return storage::serve(&self.dataproc, call, request, &caller.principal, conditions.now).into_response();
        }
        let reply = call.and_then(|call| match call.rpc {
            Rpc::Token => {
                let token = identity::token_for(&caller.principal, wall);
                Ok(json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}))
            }
            Rpc::GenerateAccessToken => {
                launch::require(call.body["scope"][0].is_string(), "A scope is required.")?;
                let expires = super::clock::timestamp(wall + identity::TOKEN_SECONDS);
                Ok(json!({"accessToken": identity::token_for(&call.name, wall), "expireTime": expires}))
            }
            Rpc::GetAutoscalingPolicy if call.name.contains("missing") => {
                Err(Error::not_found(&format!("Autoscaling policy {}", call.name)))
            }
            Rpc::GetAutoscalingPolicy => Ok(json!({
                "id": call.name,
                "workerConfig": {"minInstances": 2, "maxInstances": 10, "weight": 1},
                "secondaryWorkerConfig": {"maxInstances": 40, "weight": 1},
            })),
            Rpc::ListLogEntries => logging::entries(&self.dataproc, &call, &caller.principal, conditions.now),
            Rpc::ListSkus => prices::skus(&call),
            Rpc::ListMachineTypes => prices::machine_types(&call),
            _ => estate::serve(&call).map_or_else(|| self.dataproc.serve(&call, conditions), Ok),
        });
        reply.map(Json).into_response()
    }

    fn refuse(&self, _: &Request, refusal: Refusal) -> Response {
        Error::from(refusal).into_response()
    }

    fn inventory(&mut self, now: Moment) -> Vec<InventoryItem> {
        self.dataproc.catch_up(now);
        let mut clusters: Vec<_> = self.dataproc.clusters.rows().collect();
        clusters.sort_by(|a, b| a.created.wall.total_cmp(&b.created.wall));
        let jobs_of = |uuid: &str| {
            self.dataproc.jobs.rows().filter(|job| job.cluster_uuid == uuid).map(|job| job.arguments.clone()).collect()
        };
        clusters.into_iter().map(|cluster| describe::inventory_item(cluster, jobs_of(&cluster.uuid))).collect()
    }

    fn intervene(&mut self, cluster: &str, action: Value, now: Moment) -> Result<(), ControlError> {
        self.dataproc.intervene(cluster, serde_json::from_value(action).map_err(ControlError::invalid)?, now)
    }

    fn state(&mut self) -> &mut dyn Durable {
        &mut self.dataproc
    }
}

fn routed(request: &Request) -> Result<Call, Error> {
    Call::of(request).ok_or_else(|| Error::not_found(request.uri.path()))
}

/// The token endpoint refuses in OAuth's form, not in that of Google's APIs.
fn grantee(call: &Call, wall: f64) -> Result<String, Box<Response>> {
    let refuse = |error: &str, why: &str| {
        Box::new((StatusCode::BAD_REQUEST, Json(json!({"error": error, "error_description": why}))).into_response())
    };
    if call.parameter("grant_type") != Some("urn:ietf:params:oauth:grant-type:jwt-bearer") {
        return Err(refuse("unsupported_grant_type", "The sandbox grants tokens only to service accounts."));
    }
    identity::signer_of(call.parameter("assertion").unwrap_or_default(), wall)
        .map_err(|why| refuse("invalid_grant", why))
}

fn bearer(request: &Request, call: &Call, wall: f64) -> Result<String, Error> {
    let token = request.header("authorization").and_then(|header| header.strip_prefix("Bearer "));
    let email = token.and_then(|token| identity::bearer_of(token, wall)).ok_or_else(Error::unauthenticated)?;
    match call.rpc {
        Rpc::GenerateAccessToken if call.name.starts_with("forbidden@") => {
            Err(Error::denied("Permission 'iam.serviceAccounts.getAccessToken' denied on resource."))
        }
        Rpc::GenerateAccessToken | Rpc::ListSkus | Rpc::ListObjects | Rpc::GetObject => Ok(email),
        Rpc::InsertObject | Rpc::ListLogEntries => Ok(email),
        Rpc::TestIamPermissions if call.project.is_empty() => Ok(email),
        _ if identity::may_act_in(&email, &call.project) => Ok(email),
        _ => Err(Error::denied(format!("{email} has no permission on the project {}.", call.project))),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::http::Method;

    use super::*;
    use crate::{Options, Sandbox};

    #[test]
    fn a_job_and_its_request_id_survive_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let options = Options { speed: 0.0, state_file: Some(folder.path().join("state")), ..Options::default() };
        let post_after_restart = |path: &str, body: Value| {
            let uri = format!("/v1/projects/p/regions/r/{path}").parse().unwrap();
            let request = Request {
                method: Method::POST,
                uri,
                headers: Default::default(),
                body: body.to_string().into(),
                large_body: None,
            };
            let caller = Caller { account: "p".into(), region: "r".into(), principal: String::new() };
            Sandbox::open(options.clone()).unwrap().with_world(|world| {
                world.clock.advance(Duration::from_secs(10));
                let conditions = world.conditions();
                world.cloud(NAME).unwrap().serve(&request, &caller, conditions).status().as_u16()
            })
        };
        let program = json!({"mainPythonFileUri": "gs://a/b.py"});
        let job = json!({"reference": {"jobId": "a"}, "placement": {"clusterName": "etl"}, "pysparkJob": program});
        assert_eq!(post_after_restart("clusters", json!({"clusterName": "etl", "config": {}})), 200);
        let submit = |id| post_after_restart("jobs:submit", json!({"requestId": id, "job": job}));
        assert_eq!(["first", "first", "second"].map(submit), [200, 200, 409]);
    }
}
