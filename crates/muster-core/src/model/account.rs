//! A cloud account: where clusters of one kind run, and with whose credentials.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Host, Url};
use uuid::Uuid;

use super::{Timestamp, Watch, annotations::*};
use crate::word_enum;

/// A cloud account. Its credentials are never returned.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Account {
    pub id: Uuid,
    pub name: String,
    pub kind: String,
    pub region: String,
    /// Where Muster looks besides `region`.
    #[serde(default)]
    pub regions: Vec<String>,
    pub project: Option<String>,
    /// Whether Muster sends no call that changes anything.
    #[serde(default)]
    pub read_only: bool,
    /// `null` unless the clusters that Muster did not make appear by themselves.
    #[sqlx(json(nullable))]
    pub watch: Option<Watch>,
    #[serde(skip)]
    pub watch_since: Option<Timestamp>,
    /// Taken off the list prices.
    #[serde(default)]
    pub discount_percent: f64,
    /// The folder that uploaded files go to.
    pub staging_uri: Option<String>,
    /// The teams that may use the account.
    pub teams: Vec<String>,
    pub endpoint: Option<String>,
    /// Whether the endpoint is a simulation, so that no real machine runs.
    pub simulated: bool,
    /// For `local-spark`: the id of the machine on which its clusters run.
    pub host: Option<Uuid>,
    #[sqlx(flatten)]
    pub status: AccountStatus,
    pub rate_factor: f64,
    pub settle_seconds: i32,
    pub refresh_seconds: i32,
    pub created_at: Timestamp,
    /// Increases with each save.
    #[serde(skip)]
    pub version: i32,
}

word_enum! {
    pub enum AccountState { Ok, Error }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct AccountStatus {
    #[sqlx(rename = "status")]
    pub state: AccountState,
    /// The identity that the credentials belong to, as last reported by the provider.
    pub identity: Option<String>,
    #[sqlx(rename = "status_error")]
    pub error: Option<String>,
    #[sqlx(rename = "status_since")]
    pub since: Timestamp,
}

/// What an admin sets on an account.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AccountSettings", extend("x-computed" = ["id", "host", "status", "created_at"]))]
pub struct AccountSettings<Credentials = Value> {
    /// The name by which documents refer to the account.
    #[schemars(transform = slug, transform = basic, extend("examples" = ["production"]))]
    pub name: String,
    /// The kind of cluster that the account runs.
    pub kind: String,
    /// Where clusters run unless their spec says otherwise.
    #[schemars(transform = region, transform = basic, extend("examples" = ["us-east-1"]))]
    pub region: String,
    /// More regions in which to look for clusters.
    #[serde(default)]
    #[schemars(length(max = 50), transform = unordered, transform = basic)]
    pub regions: Vec<String>,
    /// Muster only reads, and sends no call that changes anything.
    #[schemars(transform = basic, extend("default" = false))]
    pub read_only: Option<bool>,
    /// Makes every cluster that Muster did not make appear by itself, with its cost. Muster never changes those.
    #[schemars(transform = basic)]
    pub watch: Option<Watch>,
    /// Your discount on the provider's list prices.
    #[schemars(range(min = 0.0, max = 99.0), extend("default" = 0))]
    pub discount_percent: Option<f64>,
    /// The folder in S3 or Cloud Storage that takes the files which users upload for their steps. The account must be
    /// allowed to write there, and its clusters to read there.
    #[schemars(length(max = 500), transform = basic)]
    pub staging_uri: Option<String>,
    /// The project, for providers that have projects.
    #[schemars(length(max = 200))]
    pub project: Option<String>,
    /// The teams that may use the account. Defaults to the team `default`, or to no team for `local-spark`.
    #[schemars(transform = unordered)]
    pub teams: Option<Vec<String>>,
    /// An address to use instead of all the provider's service addresses. Must use https, or http on loopback.
    #[schemars(length(max = 2000))]
    pub endpoint: Option<String>,
    /// Labels the account and its clusters as simulated. Defaults to true when the endpoint is a loopback address.
    pub simulated: Option<bool>,
    /// Multiplies the provider's documented request limits.
    #[schemars(range(min = 0.01, max = 1_000_000), extend("default" = DEFAULT_RATE_FACTOR))]
    pub rate_factor: Option<f64>,
    /// When the reply to a create request is lost, how long to look for the cluster before sending the request again.
    #[schemars(range(min = 0, max = 86_400), extend("default" = DEFAULT_SETTLE_SECONDS))]
    pub settle_seconds: Option<i32>,
    /// How often to ask the provider about running clusters.
    #[schemars(range(min = 1, max = 86_400), extend("default" = DEFAULT_REFRESH_SECONDS))]
    pub refresh_seconds: Option<i32>,
    /// How Muster signs in to the provider. The fields depend on the kind.
    #[schemars(transform = basic)]
    pub credentials: Credentials,
}

pub const DEFAULT_RATE_FACTOR: f64 = 1.0;
pub const DEFAULT_SETTLE_SECONDS: i32 = 120;
pub const DEFAULT_REFRESH_SECONDS: i32 = 60;

impl Account {
    /// Its own region first.
    pub fn all_regions(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.region).chain(self.regions.iter().filter(|region| **region != self.region))
    }

    /// The `watch` that applies in `region`.
    pub fn watch_in(&self, region: &str) -> Option<&Watch> {
        self.watch.as_ref().filter(|_| self.all_regions().any(|own| own == region))
    }

    /// The earliest time for which `watch` counts costs.
    pub fn watched_from(&self) -> Option<Timestamp> {
        Some(self.watch_since? - self.watch.as_ref()?.history.map(|history| history.0).unwrap_or_default())
    }
}

impl AccountSettings {
    pub fn is_simulated(&self) -> bool {
        self.simulated.unwrap_or_else(|| is_on_loopback(self.endpoint.as_deref()))
    }
}

pub fn is_on_loopback(endpoint: Option<&str>) -> bool {
    endpoint.and_then(|text| Url::parse(text).ok()).is_some_and(|url| is_loopback(&url))
}

/// Validates an endpoint. Signed requests go there, so the connection must be encrypted or local.
pub fn check_endpoint(text: &str) -> Result<(), &'static str> {
    let url = Url::parse(text).ok().filter(Url::has_host).ok_or("must be a URL such as https://example.com")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err("must not hold a user, a password, a query or a fragment");
    }
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(&url) => Ok(()),
        _ => Err("must use https; http is for loopback addresses only"),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for good in ["https://emr.example.com", "http://127.0.0.1:5000", "http://localhost:1/", "http://[::1]:1"] {
            assert_eq!(check_endpoint(good), Ok(()), "{good}");
        }
        let bad = [
            "http://emr.example.com",
            "http://127.0.0.1.example.com",
            "http://127.0.0.1@example.com",
            "https://user:word@example.com",
            "file:///etc/passwd",
            "localhost:5000",
        ];
        for bad in bad {
            assert!(check_endpoint(bad).is_err(), "{bad}");
        }
    }
}
