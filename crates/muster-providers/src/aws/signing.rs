//! Requests that are signed and sent without an SDK. Muster makes too few such calls to justify building their
//! SDKs.

use std::{
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use aws_config::SdkConfig;
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{
        PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode, sign,
    },
    sign::v4::SigningParams,
};
use muster_core::model::Fault;
use reqwest::{Method, Request, RequestBuilder};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{errors, partition::Partition};
use crate::http::{CALL_TIMEOUT, Http};

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(300);

pub struct Signer {
    config: SdkConfig,
    /// Made on first use, since loading the root certificates takes a while.
    http: OnceLock<Result<Http, Fault>>,
    /// Kept, or each request would assume the role again.
    keys: Mutex<Option<Credentials>>,
}

/// An AWS service whose API is a POST to `/`.
pub struct Service<'a> {
    pub name: &'static str,
    pub host: &'static str,
    pub region: &'a str,
    pub headers: &'static [(&'static str, &'static str)],
}

impl Signer {
    pub fn new(config: SdkConfig) -> Self {
        Self { config, http: OnceLock::new(), keys: Mutex::default() }
    }

    pub fn region(&self) -> &str {
        self.config.region().map_or("", |region| region.as_ref())
    }

    pub fn http(&self) -> Result<&Http, Fault> {
        self.http.get_or_init(|| Http::new("AWS", self.config.endpoint_url())).as_ref().map_err(Fault::clone)
    }

    /// Where a service is, unless the account names an endpoint. No `/` follows.
    pub fn origin(&self, host: &str, region: &str) -> String {
        let domain = Partition::of(region).domain;
        let own = || match (host, region) {
            ("iam", "us-east-1") => format!("https://iam.{domain}"),
            ("iam", "us-gov-west-1") => format!("https://iam.us-gov.{domain}"),
            _ => format!("https://{host}.{region}.{domain}"),
        };
        self.config.endpoint_url().map_or_else(own, Into::into)
    }

    /// A POST if there is a body, and otherwise a GET.
    pub async fn request(
        &self,
        service: &str,
        region: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<String>,
    ) -> Result<Request, Fault> {
        let (method, body) = body.map_or((Method::GET, String::new()), |body| (Method::POST, body));
        let request =
            self.signed((service, region), method, url, headers, SignableBody::Bytes(body.as_bytes())).await?;
        if body.is_empty() { request } else { request.body(body) }.build().map_err(|error| unsigned(error.into()))
    }

    /// The caller adds the body that `payload` stands for.
    pub async fn signed(
        &self,
        (service, region): (&str, &str),
        method: Method,
        url: &str,
        headers: &[(&str, &str)],
        payload: SignableBody<'_>,
    ) -> Result<RequestBuilder, Fault> {
        let (identity, client) = (self.keys().await?.into(), &self.http()?.client);
        let signed = || -> anyhow::Result<RequestBuilder> {
            let parameters = SigningParams::builder().identity(&identity).region(region).name(service);
            let parameters = parameters.time(SystemTime::now()).settings(settings(service)).build()?.into();
            let signable = SignableRequest::new(method.as_str(), url, headers.iter().copied(), payload)?;
            let (added, _) = sign(signable, &parameters)?.into_parts();
            let all = added.headers().chain(headers.iter().copied());
            Ok(all.fold(client.request(method, url), |request, (name, value)| request.header(name, value)))
        };
        signed().map_err(unsigned)
    }

    pub async fn post(&self, service: &Service<'_>, body: String) -> Result<String, Fault> {
        let url = format!("{}/", self.origin(service.host, service.region));
        let request = self.request(service.name, service.region, &url, service.headers, Some(body)).await?;
        let (status, _, reply) = self.http()?.exchange(Ok(request)).await?;
        let reply = String::from_utf8_lossy(&reply).into_owned();
        if status.is_success() {
            return Ok(reply);
        }
        let error: Value = serde_json::from_str(&reply).unwrap_or_default();
        let code = error["__type"].as_str().and_then(|name| name.rsplit('#').next());
        Err(errors::of_reply(status.as_u16(), code, error["Message"].as_str().or(error["message"].as_str()), &reply))
    }

    async fn keys(&self) -> Result<Credentials, Fault> {
        let mut kept = self.keys.lock().await;
        // Keys without an expiry cost nothing to ask for, and may be changed in their file at any time.
        let lasts = |keys: &Credentials| keys.expiry().is_some_and(|at| at > SystemTime::now() + RENEW_BEFORE_EXPIRY);
        if let Some(keys) = kept.clone().filter(lasts) {
            return Ok(keys);
        }
        let provider = self.config.credentials_provider();
        let provider = provider.ok_or_else(|| Fault::permanent("The account has no credentials."))?;
        // A profile's process may wait for a person, and every other request waits for this lock.
        let keys = tokio::time::timeout(CALL_TIMEOUT, provider.provide_credentials()).await;
        let keys = keys.map_err(anyhow::Error::from).and_then(|keys| Ok(keys?));
        let keys = keys.map_err(|error| Fault::permanent(errors::no_credentials(&error.root_cause().to_string())))?;
        Ok(kept.insert(keys).clone())
    }
}

fn unsigned(error: anyhow::Error) -> Fault {
    Fault::permanent(format!("Cannot sign the request: {error}"))
}

/// S3 signs the path exactly as it is sent, and wants the body's hash in a header.
fn settings(service: &str) -> SigningSettings {
    let mut settings = SigningSettings::default();
    if service == "s3" {
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iam_has_one_endpoint_in_each_partition() {
        let signer = Signer::new(SdkConfig::builder().build());
        for (region, origin) in [
            ("eu-west-1", "https://iam.amazonaws.com"),
            ("us-gov-east-1", "https://iam.us-gov.amazonaws.com"),
            ("cn-northwest-1", "https://iam.cn-north-1.amazonaws.com.cn"),
            ("eusc-de-east-1", "https://iam.eusc-de-east-1.amazonaws.eu"),
        ] {
            assert_eq!(signer.origin("iam", Partition::of(region).iam_region()), origin);
        }
    }

    #[test]
    fn each_partition_has_its_domain_and_an_endpoint_replaces_it() {
        let signer = Signer::new(SdkConfig::builder().build());
        assert_eq!(signer.origin("s3", "eu-west-1"), "https://s3.eu-west-1.amazonaws.com");
        assert_eq!(signer.origin("s3", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn");
        assert_eq!(signer.origin("ec2", "us-gov-west-1"), "https://ec2.us-gov-west-1.amazonaws.com");
        assert_eq!(signer.origin("monitoring", "eusc-de-east-1"), "https://monitoring.eusc-de-east-1.amazonaws.eu");
        let signer = Signer::new(SdkConfig::builder().endpoint_url("http://127.0.0.1:1").build());
        assert_eq!(signer.origin("s3", "cn-north-1"), "http://127.0.0.1:1");
    }
}
