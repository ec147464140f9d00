//! Spot's routes: how a request is made, how fast, and what a refusal means.

use std::time::Duration;

use muster_core::model::{Fault, FaultClass, Secret, annotations::basic};
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Access, Limit, RateLimiter, aws,
    faults::{FIX_ACCOUNT, FIX_REQUEST, reclassed},
    http::{Http, Reply},
};

const ENDPOINT: &str = "https://api.spotinst.io";
/// Spot counts requests over a minute, so a block that states no length is taken to last that long.
const WINDOW: Duration = Duration::from_secs(60);
const LONGEST_BLOCK: Duration = Duration::from_secs(3600);
/// How AWS says that it has no machines or quota. Spot passes AWS's refusals on.
const NO_CAPACITY: &[&str] =
    &["InsufficientInstanceCapacity", "InstanceLimitExceeded", "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Credentials {
    /// An API token.
    Token {
        /// The token, best that of a programmatic user.
        #[schemars(transform = basic)]
        token: Secret,
        /// The Spot account that is linked to your AWS account.
        #[schemars(pattern("^act-[A-Za-z0-9]{1,40}$"), extend("x-expected" = "a Spot account id such as act-1a2b3c4d"))]
        #[schemars(transform = basic)]
        account_id: String,
        /// Spot passes on no metrics. With these, Muster reads them from CloudWatch in the linked AWS account.
        aws: Option<Box<aws::credentials::Credentials>>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum Route {
    Create,
    List,
    Get,
    Cluster,
    Instances,
    Update,
    Delete,
}

impl Route {
    fn method(self) -> Method {
        match self {
            Self::Create => Method::POST,
            Self::Update => Method::PUT,
            Self::Delete => Method::DELETE,
            Self::List | Self::Get | Self::Cluster | Self::Instances => Method::GET,
        }
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Cluster => "/cluster",
            Self::Instances => "/instance",
            _ => "",
        }
    }

    /// Spot limits each route by itself and publishes no numbers. These are a guess: at most 100 in any minute.
    fn limit(self) -> Limit {
        Limit { name: self.into(), burst: 10, per_second: 1.5 }
    }
}

pub struct Api {
    http: Http,
    base: String,
    token: Secret,
    pub account_id: String,
}

impl Api {
    pub fn new(access: Access<Credentials>) -> Result<Self, Fault> {
        let Credentials::Token { token, account_id, .. } = access.credentials;
        let endpoint = access.endpoint.as_deref();
        let base = format!("{}/aws/emr/mrScaler", endpoint.unwrap_or(ENDPOINT).trim_end_matches('/'));
        Ok(Self { http: Http::new("Spot", endpoint)?, base, token, account_id })
    }

    /// Returns the new scaler's id.
    pub async fn create(&self, limiter: &dyn RateLimiter, scaler: Value) -> Result<String, Fault> {
        let reply = self.exchange(limiter, Route::Create, &self.base, Some(scaler)).await?;
        let id = items(&reply)?.first().and_then(|scaler| scaler["id"].as_str()).map(str::to_owned);
        id.ok_or_else(|| Fault::new(FaultClass::OutcomeUnknown, "Spot answered without naming the scaler."))
    }

    /// Every scaler of the account, in all regions.
    pub async fn list(&self, limiter: &dyn RateLimiter) -> Result<Vec<Value>, Fault> {
        let reply = self.exchange(limiter, Route::List, &self.base, None).await?;
        let scalers = items(&reply)?.to_vec();
        // Absence is concluded from this list, so a page from some gateway must not pass for an empty one.
        match reply.json["response"].is_object() {
            true => Ok(scalers),
            false => Err(Fault::new(FaultClass::Transient, "The answer to a list of scalers is not Spot's.")),
        }
    }

    /// A request about one scaler. Spot answers for a missing one as for any bad request, so the list decides.
    pub async fn ask(
        &self,
        limiter: &dyn RateLimiter,
        route: Route,
        id: &str,
        patch: Option<Value>,
    ) -> Result<Vec<Value>, Fault> {
        let reply = self.exchange(limiter, route, &format!("{}/{id}{}", self.base, route.suffix()), patch).await?;
        let refusal = match items(&reply) {
            Ok([]) if route == Route::Get => Fault::permanent(format!("Spot did not describe {id}.")),
            Ok(items) => return Ok(items.to_vec()),
            Err(fault) if fault.class == FaultClass::Permanent => fault,
            Err(fault) => return Err(fault),
        };
        let is_read = route.method() == Method::GET;
        match self.list(limiter).await {
            Ok(all) if all.iter().all(|scaler| scaler["id"] != id) => Err(reclassed(refusal, FaultClass::Gone)),
            Ok(_) if is_read => Err(reclassed(refusal, FaultClass::Transient)),
            Ok(_) => Err(refusal),
            Err(fault) => Err(fault),
        }
    }

    async fn exchange(
        &self,
        limiter: &dyn RateLimiter,
        route: Route,
        url: &str,
        scaler: Option<Value>,
    ) -> Result<Reply, Fault> {
        limiter.pass(&[route.limit()]).await?;
        let mut request = self.http.client.request(route.method(), url);
        request = request.query(&[("accountId", &self.account_id)]).bearer_auth(self.token.expose().trim());
        if let Some(scaler) = scaler {
            request = request.json(&json!({"mrScaler": scaler}));
        }
        let reply = self.http.send(request.build()).await?;
        // A request that comes too early makes the block longer, so every worker has to keep to it.
        if let Some(pause) = block(&reply) {
            limiter.exhaust(route.limit(), pause).await;
        }
        Ok(reply)
    }
}

fn items(reply: &Reply) -> Result<&[Value], Fault> {
    if reply.status.is_success() { Ok(list_of(&reply.json["response"]["items"])) } else { Err(classify(reply)) }
}

/// Spot writes an empty list as `null`, or leaves it out.
pub fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How long the route is closed, if the reply is a throttle.
fn block(reply: &Reply) -> Option<Duration> {
    let errors = list_of(&reply.json["response"]["errors"]);
    let throttled = reply.status == 429 || errors.iter().any(|error| error["code"] == "RateLimitExceeded");
    let stated = reply.headers.get("x-ratelimit-reset").and_then(|value| value.to_str().ok()?.trim().parse().ok());
    let stated = stated.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    throttled.then(|| stated.unwrap_or(WINDOW).clamp(Duration::from_secs(1), LONGEST_BLOCK))
}

fn classify(reply: &Reply) -> Fault {
    let words = |error: &Value| {
        ["code", "field", "message"].iter().filter_map(|key| error[key].as_str()).collect::<Vec<_>>().join(": ")
    };
    let mut message = list_of(&reply.json["response"]["errors"]).iter().map(words).collect::<Vec<_>>().join("; ");
    if message.is_empty() {
        message = format!("Spot answered HTTP {}.", reply.status);
    }
    if let Some(retry_after) = block(reply) {
        return Fault::new(FaultClass::Throttled { retry_after }, message);
    }
    match reply.status.as_u16() {
        401 | 403 => Fault::new(FaultClass::Credentials, message).with_hint(FIX_ACCOUNT),
        408 | 500.. => Fault::new(FaultClass::OutcomeUnknown, message),
        _ if message.contains("Invalid IAM Instance Profile") => {
            Fault::new(FaultClass::NotYet, message).with_hint("Check that `job_flow_role` names an instance profile.")
        }
        _ if NO_CAPACITY.iter().any(|code| message.contains(code)) => Fault::new(FaultClass::NoCapacity, message)
            .with_hint("Offer more instance types or zones, or raise the AWS account's quota."),
        _ => Fault::permanent(message).with_hint(FIX_REQUEST),
    }
}

#[cfg(test)]
mod tests {
    use reqwest::{StatusCode, header::HeaderMap};

    use super::*;

    fn class(status: u16, reset: Option<&str>, code: &str) -> FaultClass {
        let mut headers = HeaderMap::new();
        if let Some(reset) = reset {
            headers.insert("x-ratelimit-reset", reset.parse().unwrap());
        }
        let json = json!({"response": {"errors": [{"code": code}]}});
        classify(&Reply { status: StatusCode::from_u16(status).unwrap(), headers, json }).class
    }

    #[test]
    fn a_block_lasts_as_long_as_spot_says_within_reason() {
        for (reset, seconds) in [(Some("17"), 17), (None, 60), (Some("-3"), 60), (Some("0"), 1), (Some("1e12"), 3600)] {
            assert_eq!(class(429, reset, ""), FaultClass::Throttled { retry_after: Duration::from_secs(seconds) });
        }
    }

    #[test]
    fn a_bad_request_is_a_throttle_only_by_its_code() {
        assert_eq!(class(400, None, "RateLimitExceeded"), FaultClass::Throttled { retry_after: WINDOW });
        assert_eq!(class(400, Some("17"), "ValidationError"), FaultClass::Permanent);
    }
}
