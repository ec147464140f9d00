//! HTTP for the adapters that have no SDK: one attempt for each request, and no redirects.

use std::time::Duration;

use futures::stream;
use muster_core::model::{Fault, FaultClass};
use reqwest::{
    Body, Client, Request, RequestBuilder, Response, StatusCode,
    header::{CONTENT_LENGTH, HeaderMap},
    redirect,
};
use serde_json::Value;
use tokio::{fs::File, time::timeout};
use tokio_util::io::ReaderStream;

use crate::{ByteStream, ReceivedFile, recording::Pending};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Enough for the largest file at 2.5 Mbit/s.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);
pub(crate) const MAX_REPLY_BYTES: usize = 64 << 20;

/// The provider's answer, whatever its status. The adapter classes it.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `null` when the body is empty or is not JSON, as from a gateway.
    pub json: Value,
}

pub struct Http {
    /// For building requests. Send them through [`Http::send`].
    pub client: Client,
    /// The provider's name, for messages.
    provider: &'static str,
}

impl Http {
    pub fn new(provider: &'static str, endpoint: Option<&str>) -> Result<Self, Fault> {
        let mut builder = Client::builder()
            .user_agent(concat!("muster/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT);
        if endpoint.is_some_and(|endpoint| endpoint.starts_with("http:")) {
            // Muster allows plain HTTP only on loopback, which needs no root certificates and must not go through a
            // proxy.
            builder = builder.tls_certs_only([]).no_proxy();
        }
        let client =
            builder.build().map_err(|error| Fault::permanent(format!("Cannot set up HTTP: {}", root_cause(error))))?;
        Ok(Self { client, provider })
    }

    /// Fails only when no whole answer came. Unless no connection was made at all, the outcome is then unknown.
    pub async fn send(&self, request: reqwest::Result<Request>) -> Result<Reply, Fault> {
        let (status, headers, body) = self.exchange(request).await?;
        Ok(Reply { status, headers, json: serde_json::from_slice(&body).unwrap_or_default() })
    }

    /// The same, for an answer that need not be JSON.
    pub async fn exchange(&self, request: reqwest::Result<Request>) -> Result<(StatusCode, HeaderMap, Vec<u8>), Fault> {
        let pending = request.as_ref().ok().and_then(|request| {
            let target = request.headers().get("x-amz-target").and_then(|target| target.to_str().ok());
            let body = request.body().and_then(reqwest::Body::as_bytes);
            Pending::of(request.method().as_str(), request.url().as_str(), target, body)
        });
        let response = self.open(request, Some(CALL_TIMEOUT)).await?;
        let (status, headers, body) = (response.status(), response.headers().clone(), self.whole(response).await?);
        if let Some(pending) = pending {
            pending.finish(status.as_u16(), &body);
        }
        Ok((status, headers, body))
    }

    /// Streams a body of any size at the reader's pace. The only timeout is on a silence of the provider. An answer
    /// that is not a success is read whole, and returned as the inner error.
    pub(crate) async fn download(
        &self,
        request: reqwest::Result<Request>,
    ) -> Result<Result<ByteStream, (StatusCode, Vec<u8>)>, Fault> {
        let provider = self.provider;
        let silent = move |_| unanswered(provider, "no data came in time");
        let response = timeout(CALL_TIMEOUT, self.open(request, None)).await.map_err(silent)??;
        if !response.status().is_success() {
            return Ok(Err((response.status(), timeout(CALL_TIMEOUT, self.whole(response)).await.map_err(silent)??)));
        }
        let chunks = stream::try_unfold(response, move |mut response| async move {
            let chunk = timeout(CALL_TIMEOUT, response.chunk()).await.map_err(silent)?;
            Ok(chunk.map_err(|error| failed(provider, error))?.map(|chunk| (chunk, response)))
        });
        Ok(Ok(Box::pin(chunks)))
    }

    async fn open(&self, request: reqwest::Result<Request>, limit: Option<Duration>) -> Result<Response, Fault> {
        let mut request =
            request.map_err(|error| Fault::permanent(format!("Cannot build the request: {}", root_cause(error))))?;
        *request.timeout_mut() = request.timeout().copied().or(limit);
        self.client.execute(request).await.map_err(|error| failed(self.provider, error))
    }

    async fn whole(&self, mut response: Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| failed(self.provider, error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(unanswered(self.provider, &format!("its reply is over {} MiB", MAX_REPLY_BYTES >> 20)));
            }
        }
        Ok(body)
    }
}

/// The request, with the file streamed as its body.
pub(crate) async fn with_file(request: RequestBuilder, file: &ReceivedFile<'_>) -> Result<RequestBuilder, Fault> {
    let unreadable = |error| Fault::permanent(format!("Cannot read Muster's copy of the file: {error}"));
    let chunks = ReaderStream::with_capacity(File::open(file.path).await.map_err(unreadable)?, 256 << 10);
    Ok(request.header(CONTENT_LENGTH, file.size).timeout(UPLOAD_TIMEOUT).body(Body::wrap_stream(chunks)))
}

fn failed(provider: &str, error: reqwest::Error) -> Fault {
    match error.is_connect() {
        true => unreachable(provider, &root_cause(error)),
        false => unanswered(provider, &root_cause(error)),
    }
}

fn unanswered(provider: &str, cause: &str) -> Fault {
    Fault::new(FaultClass::OutcomeUnknown, format!("{provider} did not answer: {cause}"))
}

pub(crate) fn unreachable(provider: &str, cause: &str) -> Fault {
    Fault::new(FaultClass::Transient, format!("Cannot reach {provider}: {cause}"))
        .with_hint("Check the account's region and endpoint, and the server's network.")
}

pub fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}
