//! Simulated Spot: the MrScaler routes, and the EMR clusters behind them as far as Spot shows them.

mod outside;
mod protocol;
mod scaler;
mod settings;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::DemoAccount;
use super::buckets::Limit;
use super::clock::Moment;
use super::cloud::{Caller, Cloud, Conditions, ControlError, InventoryItem, Operation, Refusal, Request};
use super::load::Load;
use super::table::{Durable, Table};
use protocol::{Error, Route};
use scaler::Scaler;

const NAME: &str = "spot";
const TOKEN: &str = "sandbox-spot-token";

#[derive(Default)]
pub struct Spot {
    scalers: Table<Scaler>,
}

impl Spot {
    fn answer(
        &mut self,
        request: &Request,
        caller: &Caller,
        conditions: Conditions,
    ) -> Result<Option<Vec<Value>>, Error> {
        let now = conditions.now;
        let (route, id) = Route::of(request).ok_or_else(|| Error::invalid("route", "is unknown"))?;
        let is_visible = |scaler: &&Scaler| scaler.account == caller.account && !scaler.is_gone(now);
        let named = || {
            let missing = || Error::bad_request("MRSCALER_DOESNT_EXIST", format!("MrScaler {id} does not exist"));
            self.scalers.get(id).filter(is_visible).cloned().ok_or_else(missing)
        };
        let changed = match route {
            Route::List => {
                let has_shown = |scaler: &&Scaler| now.wall - scaler.created.wall >= conditions.list_lag_seconds;
                return Ok(Some(
                    self.scalers.rows().filter(is_visible).filter(has_shown).map(Scaler::describe).collect(),
                ));
            }
            Route::Get => return Ok(Some(vec![named()?.describe()])),
            Route::Cluster => return Ok(Some(named()?.cluster(now).into_iter().collect())),
            Route::Instances => return Ok(Some(named()?.instances(now))),
            Route::Create => Scaler::new(&caller.account, settings::of_new(protocol::body(request)?)?, now),
            Route::Update => named()?.updated(&protocol::body(request)?, now)?,
            Route::Delete => named()?.deleted(now)?,
        };
        let items = (route != Route::Delete).then(|| vec![changed.describe()]);
        self.scalers.put(&changed.id.clone(), changed);
        Ok(items)
    }
}

impl Cloud for Spot {
    fn name(&self) -> &'static str {
        NAME
    }

    fn demo_account(&self) -> DemoAccount {
        let aws = super::aws::Aws::default().demo_account().credentials;
        let credentials = json!({"type": "token", "token": TOKEN, "account_id": "act-12345678", "aws": aws});
        DemoAccount { kind: "spot-mrscaler", region: "us-west-2", project: None, credentials }
    }

    fn has_operation(&self, name: &str) -> bool {
        Route::named(name).is_some()
    }

    fn recognise(&self, request: &Request) -> Option<Operation> {
        let (route, id) = Route::of(request)?;
        let mut input = json!({"accountId": protocol::account(request)});
        if !id.is_empty() {
            input["id"] = id.into();
        }
        if let Ok(scaler) = protocol::body(request) {
            input["mrScaler"] = scaler;
        }
        let mutating = matches!(route, Route::Create | Route::Update | Route::Delete);
        Some(Operation { name: route.name().into(), mutating, input })
    }

    fn authenticate(&self, request: &Request, _: f64) -> Result<Caller, Box<Response>> {
        let denied = |status, code, message: &str| Box::new(Error::new(status, code, message).reply(request));
        if request.header("authorization").and_then(|header| header.strip_prefix("Bearer ")) != Some(TOKEN) {
            return Err(denied(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", "The token is not valid"));
        }
        let account = protocol::account(request).filter(|account| account.starts_with("act-"));
        let account = account.ok_or_else(|| denied(StatusCode::FORBIDDEN, "FORBIDDEN", "No such account"))?;
        Ok(Caller { principal: account.clone(), account, region: "global".into() })
    }

    /// Spot publishes no numbers. This is 100 a minute for each route.
    fn limits(&self, operation: &str) -> Vec<Limit> {
        let limit = |route: Route| Limit { bucket: route.name(), burst: 100.0, per_second: 100.0 / 60.0 };
        Route::named(operation).map(limit).into_iter().collect()
    }

    fn serve(&mut self, request: &Request, caller: &Caller, conditions: Conditions) -> Response {
        match self.answer(request, caller, conditions) {
            Ok(items) => protocol::success(request, items),
            Err(error) => error.reply(request),
        }
    }

    fn emr_load(&mut self, cluster: &str, now: Moment) -> Option<Load> {
        let has_it =
            |scaler: &&Scaler| !scaler.is_gone(now) && scaler.cluster(now).is_some_and(|it| it["id"] == cluster);
        let scaler = self.scalers.rows().find(has_it)?;
        let step = scaler.busy_until.filter(|end| now.simulated < *end).map(|_| scaler.busy_nodes);
        Some(Load::of(scaler.machines("core", now) + scaler.machines("task", now), step))
    }

    fn refuse(&self, request: &Request, refusal: Refusal) -> Response {
        let error = match refusal {
            Refusal::Throttled => return protocol::throttled(request),
            Refusal::ServerError => Error::new(StatusCode::INTERNAL_SERVER_ERROR, "GENERAL_ERROR", "Something failed"),
            Refusal::ExpiredCredentials => {
                Error::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", "The token has expired")
            }
            Refusal::Rejected { code, message } => Error::bad_request(&code, message),
        };
        error.reply(request)
    }

    fn inventory(&mut self, now: Moment) -> Vec<InventoryItem> {
        self.scalers.rows().map(|scaler| outside::inventory_item(scaler, now)).collect()
    }

    fn intervene(&mut self, cluster: &str, action: Value, now: Moment) -> Result<(), ControlError> {
        let action = serde_json::from_value(action).map_err(ControlError::invalid)?;
        let scaler = self.scalers.get(cluster).ok_or_else(|| ControlError::NotFound(format!("no scaler {cluster}")))?;
        let changed = outside::intervene(scaler.clone(), action, now)?;
        self.scalers.put(cluster, changed);
        Ok(())
    }

    fn state(&mut self) -> &mut dyn Durable {
        &mut self.scalers
    }
}
