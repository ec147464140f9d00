//! The HTTP client that `openidconnect` reaches the provider with.

use std::time::Duration;

use futures::future::BoxFuture;
use muster_core::model::{check_endpoint, is_on_loopback};
use muster_providers::http::{Http, root_cause};
use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CallError(String);

pub struct Caller {
    issuer_is_on_loopback: bool,
}

impl Caller {
    pub fn new(issuer: &str) -> Self {
        Self { issuer_is_on_loopback: is_on_loopback(Some(issuer)) }
    }

    /// Checks a provider URL by the same rules as the issuer URL, except that a query is allowed.
    pub fn check(&self, url: &Url) -> Result<(), CallError> {
        let mut bare = url.clone();
        bare.set_query(None);
        let fault = match check_endpoint(bare.as_str()) {
            Ok(()) if self.issuer_is_on_loopback || !is_on_loopback(Some(bare.as_str())) => return Ok(()),
            Ok(()) => "must not be on loopback, since the issuer is not",
            Err(fault) => fault,
        };
        Err(CallError(format!("`{bare}` {fault}")))
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, CallError> {
        let mut request = reqwest::Request::try_from(request).map_err(|error| CallError(root_cause(error)))?;
        *request.timeout_mut() = Some(TIMEOUT);
        let url = request.url().clone();
        self.check(&url)?;
        let failed = |what: String| CallError(format!("`{url}` {what}"));
        let unanswered = |error| failed(format!("did not answer: {}", root_cause(error)));

        let http = Http::new("the provider", Some(url.as_str())).map_err(|fault| CallError(fault.message))?;
        let mut response = http.client.execute(request).await.map_err(unanswered)?;
        let mut reply = HttpResponse::default();
        (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
        while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
            if reply.body().len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(failed(format!("answered with more than the limit of {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            reply.body_mut().extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

impl<'c> AsyncHttpClient<'c> for Caller {
    type Error = CallError;
    type Future = BoxFuture<'c, Result<HttpResponse, CallError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_provider_cannot_use_plain_http_or_loopback_urls() {
        let allows = |issuer, url: &str| Caller::new(issuer).check(&url.parse().unwrap()).is_ok();
        let (remote, local) = ("https://login.example.com", "http://localhost:8081");
        assert!(allows(remote, "https://keys.example.com/keys?policy=staff"));
        assert!(allows(local, "http://127.0.0.1:8081/token"));
        for url in ["http://login.example.com/token", "javascript:alert(1)", "file:///keys", "https://a:b@example.com"]
        {
            assert!(!allows(remote, url) && !allows(local, url), "{url}");
        }
        assert!(!allows(remote, "http://127.0.0.1:8081/token"));
    }
}
