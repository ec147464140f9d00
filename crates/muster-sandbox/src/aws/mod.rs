//! Simulated AWS: EMR, its prices, its logs in S3, its metrics, and enough of STS to assume a role.

mod cloudwatch;
mod emr;
mod error;
mod estate;
mod identity;
mod partition;
mod prices;
mod protocol;
mod s3;
mod sigv4;
mod sts;

use std::collections::BTreeMap;

use axum::response::Response;
use serde_json::{Value, json};

use super::DemoAccount;
use super::buckets::Limit;
use super::clock::Moment;
use super::cloud::{Caller, Cloud, Conditions, ControlError, InventoryItem, Operation, Refusal, Request};
use super::load::Load;
use super::table::Durable;
use emr::Emr;
use error::Error;
use protocol::Service;

const NAME: &str = "aws";

#[derive(Default)]
pub struct Aws {
    emr: Emr,
    uploads: s3::Uploads,
    /// The cluster loads needed for the current request.
    loads: BTreeMap<String, Load>,
}

impl Cloud for Aws {
    fn name(&self) -> &'static str {
        NAME
    }

    fn demo_account(&self) -> DemoAccount {
        let access_key_id = format!("{}123456789012", identity::KEY_PREFIX);
        DemoAccount {
            kind: "aws-emr",
            region: "us-east-1",
            project: None,
            credentials: json!({"type": "keys", "access_key_id": access_key_id, "secret_access_key": identity::SECRET}),
        }
    }

    fn has_operation(&self, name: &str) -> bool {
        emr::has_operation(name)
            || [
                &sts::OPERATIONS[..],
                &prices::OPERATIONS[..],
                &s3::OPERATIONS[..],
                &estate::OPERATIONS[..],
                &[cloudwatch::OPERATION],
            ]
            .concat()
            .contains(&name)
    }

    fn recognise(&self, request: &Request) -> Option<Operation> {
        match Service::of(request) {
            Service::Emr | Service::PriceList | Service::CloudWatch => {
                let name = protocol::json_operation(request);
                let input = serde_json::from_slice(&request.body).unwrap_or_default();
                Some(Operation { name: name.to_owned(), mutating: emr::is_mutating(name), input })
            }
            Service::S3 => Some(s3::operation(request)),
            Service::Sts | Service::Ec2 | Service::Iam => {
                let form = protocol::form(request);
                form.get("Version").filter(|version| {
                    [sts::VERSION, prices::EC2_VERSION, estate::IAM_VERSION].contains(&version.as_str())
                })?;
                Some(Operation { name: form.get("Action")?.clone(), mutating: false, input: json!(form) })
            }
        }
    }

    fn authenticate(&self, request: &Request, wall: f64) -> Result<Caller, Box<Response>> {
        let service = Service::of(request);
        identity::authenticate(request, service.signing_name(), wall)
            .map_err(|denial| Box::new(service.error_reply(Error::denied(denial, service))))
    }

    fn limits(&self, operation: &str) -> Vec<Limit> {
        emr::limits(operation)
    }

    fn serve(&mut self, request: &Request, caller: &Caller, conditions: Conditions) -> Response {
        let service = Service::of(request);
        let reply = match service {
            Service::Emr => {
                let operation = protocol::json_operation(request);
                self.emr.serve(operation, &request.body, caller, conditions).map(protocol::json_reply)
            }
            Service::Sts => sts::serve(&protocol::form(request), caller, conditions.now.wall),
            Service::PriceList => prices::serve_price_list(protocol::json_operation(request), &request.body, caller),
            Service::CloudWatch => {
                cloudwatch::serve(protocol::json_operation(request), &request.body, &self.loads, conditions.now.wall)
            }
            Service::Ec2 => match protocol::form(request) {
                form if form.get("Action").is_some_and(|action| prices::OPERATIONS.contains(&action.as_str())) => {
                    prices::serve_ec2(&form, caller, conditions.now.wall)
                }
                form => estate::serve_ec2(&form, caller),
            },
            Service::Iam => estate::serve_iam(&protocol::form(request), caller),
            Service::S3 => s3::serve(&mut self.emr, &mut self.uploads, request, caller, conditions.now),
        };
        reply.unwrap_or_else(|error| service.error_reply(error))
    }

    fn needs_loads(&self, request: &Request) -> Vec<String> {
        if Service::of(request) == Service::CloudWatch { cloudwatch::clusters_in(&request.body) } else { Vec::new() }
    }

    fn emr_load(&mut self, cluster: &str, now: Moment) -> Option<Load> {
        self.emr.load(cluster, now)
    }

    fn start_others(&mut self, now: Moment) -> Option<(DemoAccount, &'static [&'static str])> {
        const ACCOUNT: &str = "210987654321";
        self.emr.start_others(ACCOUNT, now);
        let mut account = self.demo_account();
        account.credentials["access_key_id"] = format!("{}{ACCOUNT}", identity::KEY_PREFIX).into();
        Some((account, &["eu-west-1"]))
    }

    fn take_loads(&mut self, loads: BTreeMap<String, Load>) {
        self.loads = loads;
    }

    fn refuse(&self, request: &Request, refusal: Refusal) -> Response {
        let service = Service::of(request);
        service.error_reply(Error::refused(refusal, service))
    }

    fn inventory(&mut self, now: Moment) -> Vec<InventoryItem> {
        self.emr.inventory(now)
    }

    fn intervene(&mut self, cluster: &str, action: Value, now: Moment) -> Result<(), ControlError> {
        self.emr.intervene(cluster, serde_json::from_value(action).map_err(ControlError::invalid)?, now)
    }

    fn state(&mut self) -> &mut dyn Durable {
        self.emr.state()
    }
}
