//! Signed requests to Cloud Control and STS.

use muster_core::model::Fault;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Position, Url};

use super::{
    errors::{self, Purpose},
    replies::CallerIdentity,
    signing::{Unsigned, sign},
};
use crate::{
    Access, Limit, RateLimiter,
    http::Http,
    keys::Credentials,
    rate_limiter::{OnThrottle, within_limits},
};

pub const CLUSTER: &str = "Byteplus::EMR::Cluster";
pub const NODE_GROUP: &str = "Byteplus::EMR::NodeGroup";

// Both are guesses: no limits are known for Cloud Control.
const READS: Limit = Limit { name: "read", burst: 20, per_second: 10.0 };
const WRITES: Limit = Limit { name: "write", burst: 10, per_second: 2.0 };

struct Service {
    name: &'static str,
    version: &'static str,
    content_type: &'static str,
}

const CLOUD_CONTROL: Service =
    Service { name: "cloudcontrol", version: "2025-06-01", content_type: "application/json" };
const STS: Service = Service { name: "sts", version: "2018-01-01", content_type: "application/x-www-form-urlencoded" };

pub struct Client {
    http: Http,
    access: Access<Credentials>,
}

/// The client, with the rate limiter for its requests.
pub struct Session<'a> {
    client: &'a Client,
    limiter: &'a dyn RateLimiter,
}

impl Client {
    pub fn new(access: Access<Credentials>) -> Result<Self, Fault> {
        Ok(Self { http: Http::new("BytePlus", access.endpoint.as_deref())?, access })
    }

    pub fn through<'a>(&'a self, limiter: &'a dyn RateLimiter) -> Session<'a> {
        Session { client: self, limiter }
    }

    pub async fn account_id(&self) -> Result<String, Fault> {
        let caller: CallerIdentity = self.post(&STS, Purpose::Read, "GetCallerIdentity", String::new()).await?;
        Ok(caller.account_id)
    }

    async fn post<T: DeserializeOwned>(
        &self,
        service: &Service,
        purpose: Purpose,
        action: &str,
        body: String,
    ) -> Result<T, Fault> {
        let Access { credentials, region, endpoint, .. } = &self.access;
        let base = endpoint.clone().unwrap_or_else(|| public_endpoint(service.name, region));
        let mut url = Url::parse(&base).map_err(|error| Fault::permanent(format!("Cannot use {base}: {error}")))?;
        let query = format!("Action={action}&Version={}", service.version);
        url.set_query(Some(&query));
        let unsigned = Unsigned {
            service: service.name,
            region,
            host: &url[Position::BeforeHost..Position::AfterPort],
            path: url.path(),
            query: &query,
            content_type: service.content_type,
            body: &body,
        };
        let headers = sign(credentials, &unsigned, chrono::Utc::now());
        let request = self.http.client.post(url).body(body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let reply = self.http.send(request.build()).await?;
        errors::result_of(purpose, reply.status.as_u16(), &reply.json)
    }
}

impl Session<'_> {
    pub fn region(&self) -> &str {
        &self.client.access.region
    }

    /// One Cloud Control action, and its `Result`.
    pub async fn call<T: DeserializeOwned>(&self, purpose: Purpose, action: &str, mut body: Value) -> Result<T, Fault> {
        let limit = if purpose == Purpose::Read { READS } else { WRITES };
        if body.get("TypeName").is_some() {
            body["RegionID"] = self.region().into();
        }
        let request = self.client.post(&CLOUD_CONTROL, purpose, action, body.to_string());
        within_limits(self.limiter, &[limit], OnThrottle::Drain, request).await
    }
}

fn public_endpoint(service: &str, region: &str) -> String {
    let in_mainland_china = region.starts_with("cn-") && region != "cn-hongkong";
    format!("https://{service}.{region}.byteplusapi.com{}", if in_mainland_china { ".cn" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mainland_china_has_a_domain_of_its_own() {
        assert_eq!(public_endpoint("sts", "cn-beijing"), "https://sts.cn-beijing.byteplusapi.com.cn");
        assert_eq!(public_endpoint("sts", "cn-hongkong"), "https://sts.cn-hongkong.byteplusapi.com");
    }
}
