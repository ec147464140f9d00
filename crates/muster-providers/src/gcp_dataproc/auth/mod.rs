//! Turns credentials into access tokens, and keeps each until shortly before it expires.

mod ambient;
mod credentials;
mod key;

use std::time::Duration;

use muster_core::model::{Fault, FaultClass};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use self::key::SigningKey;
use crate::{
    faults::{FIX_ACCOUNT, with_code},
    http::Http,
};

pub use self::credentials::Credentials;

const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const IAM_CREDENTIALS: &str = "https://iamcredentials.googleapis.com";
const METADATA_TOKEN_URL: &str =
    "http://metadata.google.internal/computeMetadata/v1/instance/service-accounts/default/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LIFETIME_SECONDS: u64 = 3600;
const MARGIN_SECONDS: u64 = 120;

enum Source {
    Key(SigningKey),
    User { client_id: String, client_secret: String, refresh_token: String },
    MetadataServer,
}

pub struct Tokens {
    credentials: Credentials,
    endpoint: Option<String>,
    /// The token and the time to renew it. The lock is held during a renewal, so that many jobs make one request.
    cached: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    pub fn new(credentials: Credentials, endpoint: Option<String>) -> Self {
        Self { credentials, endpoint, cached: Mutex::default() }
    }

    pub async fn current(&self, http: &Http) -> Result<String, Fault> {
        let mut cached = self.cached.lock().await;
        if let Some((token, _)) = cached.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let (token, seconds) = self.renew(http).await?;
        let usable = Duration::from_secs(seconds.min(LIFETIME_SECONDS).saturating_sub(MARGIN_SECONDS));
        *cached = Some((token.clone(), Instant::now() + usable));
        Ok(token)
    }

    pub async fn forget(&self) {
        *self.cached.lock().await = None;
    }

    /// A new token, and the seconds that it lasts.
    async fn renew(&self, http: &Http) -> Result<(String, u64), Fault> {
        let (source, impersonate) = match &self.credentials {
            Credentials::ServiceAccount { key, impersonate } => {
                (Source::Key(SigningKey::read(key).map_err(refused)?), impersonate)
            }
            Credentials::Ambient { impersonate } => (ambient::source().await.map_err(refused)?, impersonate),
        };
        let grant = self.grant(http, source).await?;
        let own = token_in(&grant["access_token"])?;
        let Some(email) = impersonate else { return Ok((own, grant["expires_in"].as_u64().unwrap_or(0))) };

        let base = self.endpoint.as_deref().unwrap_or(IAM_CREDENTIALS).trim_end_matches('/');
        let request = http.client.post(format!("{base}/v1/projects/-/serviceAccounts/{email}:generateAccessToken"));
        let body = json!({"scope": [SCOPE], "lifetime": format!("{LIFETIME_SECONDS}s")});
        let borrowed = ask(http, request.bearer_auth(own).json(&body)).await?;
        Ok((token_in(&borrowed["accessToken"])?, LIFETIME_SECONDS))
    }

    async fn grant(&self, http: &Http, source: Source) -> Result<Value, Fault> {
        let post = |form: &[(&str, &str)]| http.client.post(token_url(self.endpoint.as_deref())).form(form);
        match source {
            Source::Key(key) => {
                let assertion = key.assertion(chrono::Utc::now().timestamp()).map_err(refused)?;
                ask(
                    http,
                    post(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)]),
                )
                .await
            }
            Source::User { client_id, client_secret, refresh_token } => {
                let form = [
                    ("grant_type", "refresh_token"),
                    ("client_id", &client_id),
                    ("client_secret", &client_secret),
                    ("refresh_token", &refresh_token),
                ];
                ask(http, post(&form)).await
            }
            Source::MetadataServer => {
                // A client of its own, which goes through no proxy.
                let direct = Http::new("Google's metadata server", Some(METADATA_TOKEN_URL))?;
                ask(&direct, direct.client.get(METADATA_TOKEN_URL).header("Metadata-Flavor", "Google")).await
            }
        }
    }
}

fn token_url(endpoint: Option<&str>) -> String {
    endpoint.map_or_else(|| GOOGLE_TOKEN_URL.into(), |endpoint| format!("{}/token", endpoint.trim_end_matches('/')))
}

/// No fault here leaves an outcome unknown: the call that wanted the token has not been sent.
async fn ask(http: &Http, request: RequestBuilder) -> Result<Value, Fault> {
    let reply = http.send(request.build()).await.map_err(|fault| Fault { class: FaultClass::Transient, ..fault })?;
    if reply.status.is_success() {
        return Ok(reply.json);
    }
    // OAuth and Google's other APIs each have their own form of error.
    let error = &reply.json["error"];
    let provider_code = error.as_str().or(error["status"].as_str());
    let code = provider_code.unwrap_or(reply.status.as_str());
    let reason = reply.json["error_description"].as_str().or(error["message"].as_str()).unwrap_or("no reason given");
    let message = format!("Google gave no access token ({code}): {reason}");
    let is_transient = reply.status.is_server_error() || reply.status.as_u16() == 429;
    let fault = if is_transient { Fault::new(FaultClass::Transient, message) } else { refused(message) };
    Err(with_code(fault, provider_code))
}

fn token_in(field: &Value) -> Result<String, Fault> {
    field
        .as_str()
        .map(Into::into)
        .ok_or_else(|| Fault::new(FaultClass::Transient, "Google's answer held no access token."))
}

fn refused(why: impl ToString) -> Fault {
    Fault::new(FaultClass::Credentials, why.to_string()).with_hint(FIX_ACCOUNT)
}
