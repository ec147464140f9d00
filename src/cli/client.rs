//! The REST client behind the client commands.

use std::{
    io::{IsTerminal, Write},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use muster_core::model::{Code, Problem};
use reqwest::{Method, RequestBuilder, Response, StatusCode, redirect::Policy};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::login::Saved;
use super::terminal::harmless;
use crate::api;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the server's longest wait, and than the pause between a stream's keep-alives.
const READ_TIMEOUT: Duration = Duration::from_secs(90);
/// The answer to an upload comes only when the file has gone to Muster, and from there to the provider.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);
const TRIES_WHEN_LIMITED: usize = 5;
/// Jobs and steps go on while their server restarts, so a wait for them does too.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct ClientSettings {
    /// The server [default: the one that `login` or a first `serve` saved]
    #[arg(long, env = "MUSTER_URL", global = true)]
    url: Option<String>,
    /// `json` prints the API's own answer
    #[arg(short, long, global = true, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

impl ClientSettings {
    pub fn prints_json(&self) -> bool {
        self.output == Format::Json
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    api: Url,
    token: String,
    pub prints_json: bool,
}

/// A successful answer.
pub struct Answer(pub Value);

impl Client {
    pub fn new(settings: ClientSettings) -> Result<Self> {
        let (url, token) = (settings.url.as_deref().map(base_url).transpose()?, token_from_environment());
        let saved = if url.is_some() && token.is_some() { None } else { Saved::load()? };
        let url = url.or(saved.as_ref().map(|saved| saved.url.clone()));
        let url = url.context("no server is known; run `muster login URL`, or set MUSTER_URL and MUSTER_TOKEN")?;
        // A saved token goes only to the server that it was saved for.
        let token = token.or(saved.filter(|saved| saved.url == url).map(|saved| saved.token));
        let token = token
            .with_context(|| format!("no token is known for {url}; run `muster login {url}`, or set MUSTER_TOKEN"))?;
        Self::to(&url, &token, settings.prints_json())
    }

    pub fn to(url: &str, token: &str, prints_json: bool) -> Result<Self> {
        ensure!(
            !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic()),
            "that is not a token; copy it whole, on one line"
        );
        Ok(Self {
            http: http_for(url, READ_TIMEOUT)?,
            api: format!("{url}{}", api::PREFIX).parse()?,
            token: token.into(),
            prints_json,
        })
    }

    pub fn get(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    /// Each part of `path` is one segment, whatever characters it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.api.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        self.http.request(method, url).bearer_auth(&self.token)
    }

    /// `path` is as a user typed it, with any query. It cannot lead to another host, which would get the token.
    pub fn request_as_typed(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let below = path.strip_prefix(&self.server()).unwrap_or(path);
        ensure!(!below.split('?').next().unwrap_or_default().contains("://"), "give only the path, such as /clusters");
        let below = below.trim_start_matches('/');
        let below = below.strip_prefix(&format!("{}/", &api::PREFIX[1..])).unwrap_or(below);
        Ok(self.http.request(method, format!("{}/{below}", self.api)).bearer_auth(&self.token))
    }

    pub fn server(&self) -> String {
        self.api.origin().ascii_serialization()
    }

    pub fn printing_json(&self) -> Self {
        Self { prints_json: true, ..self.clone() }
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let response = self.open(request).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(Answer(Value::Null));
        }
        Ok(Answer(response.json().await.with_context(|| self.is_not_muster())?))
    }

    /// Sends a request whose answer has no body, and then says `done`.
    pub async fn delete(&self, request: RequestBuilder, done: &str) -> Result<()> {
        self.send(request).await.map(|_| self.tell(done))
    }

    /// For a request that is safe to repeat, once the server is known to be there.
    pub async fn persist(&self, request: RequestBuilder) -> Result<Answer> {
        let quiet = self.quiet();
        persistently(&request, |request| quiet.send(request)).await.map_err(|error| self.report(error))
    }

    /// For a request that must act once, even if its answer is lost. `doubt` says what may have happened if no answer comes.
    pub async fn send_once(&self, request: RequestBuilder, doubt: impl FnOnce() -> String) -> Result<Answer> {
        let sent = self.persist(request.header("idempotency-key", Uuid::new_v4().to_string())).await;
        sent.map_err(|error| if error.is::<Problem>() { error } else { error.context(doubt()) })
    }

    /// For the error of a quiet request that turns out to be the command's result.
    pub fn report(&self, error: anyhow::Error) -> anyhow::Error {
        if let Some(problem) = error.downcast_ref::<Problem>().filter(|_| self.prints_json) {
            Answer(json!(problem)).print();
        }
        error
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// For requests whose refusal is not the command's result, and so does not belong in its JSON.
    pub fn quiet(&self) -> Self {
        Self { prints_json: false, ..self.clone() }
    }

    /// Every page of a list, as one. Totals beside the items are those of the last page.
    pub async fn all(&self, request: RequestBuilder) -> Result<Answer> {
        self.all_pages(request.query(&[("limit", 500)])).await
    }

    /// Like `all`, with the page size that the request has.
    pub async fn all_pages(&self, request: RequestBuilder) -> Result<Answer> {
        #[derive(serde::Deserialize)]
        struct Cursor {
            next_cursor: Option<String>,
        }
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let request = request.try_clone().context("a list request has no body")?;
            let body = self.open(request.query(&[("cursor", cursor)])).await?.bytes().await?;
            cursor = serde_json::from_slice::<Cursor>(&body).with_context(|| self.is_not_muster())?.next_cursor;
            // The server makes the next page while this one is parsed.
            pages.push(tokio::task::spawn_blocking(move || serde_json::from_slice::<Value>(&body)));
            if cursor.is_none() {
                break;
            }
        }
        let (mut last, mut items) = (Value::Null, Vec::new());
        for page in pages {
            last = page.await??;
            items.append(last["items"].as_array_mut().context("the answer is not a list")?);
        }
        last["items"] = items.into();
        Ok(Answer(last))
    }

    fn is_not_muster(&self) -> String {
        format!("{} does not answer as Muster does", self.api)
    }

    /// Prints the list as the server's CSV file.
    pub async fn print_csv(&self, request: RequestBuilder) -> Result<()> {
        let text = self.open(request.query(&[("format", "csv")])).await?.text().await?;
        let text = if std::io::stdout().is_terminal() { harmless(&text) } else { text };
        _ = std::io::stdout().write_all(text.as_bytes());
        Ok(())
    }

    /// The response to a request that was not refused, with its body still unread.
    pub async fn open(&self, request: RequestBuilder) -> Result<Response> {
        let mut tries = 1;
        let response = loop {
            let response = request
                .try_clone()
                .context("a body in memory")?
                .send()
                .await
                .map_err(|error| self.unreachable(error))?;
            if response.status() != StatusCode::TOO_MANY_REQUESTS || tries == TRIES_WHEN_LIMITED {
                break response;
            }
            tries += 1;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        self.unless_refused(response).await
    }

    /// Sends a file, which `fill` adds to the request.
    pub async fn upload(&self, fill: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Result<Answer> {
        let patient = Self { http: http_for(&self.server(), UPLOAD_TIMEOUT)?, ..self.clone() };
        let response =
            fill(patient.request(Method::POST, &["files"])).send().await.map_err(|error| self.unreachable(error))?;
        Ok(Answer(self.unless_refused(response).await?.json().await?))
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        anyhow!("cannot reach Muster at {}: {}", self.server(), anyhow::Error::from(error).root_cause())
    }

    async fn unless_refused(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let header = response.headers().get(api::CONFLICTING_CLUSTER);
        let conflicting_cluster = header.and_then(|name| name.to_str().ok()).map(String::from);
        let answer = Answer(response.json().await.unwrap_or_default());
        let problem: Problem = answer.read().map_err(|_| anyhow!("{} answered {status}", self.api))?;
        if self.prints_json {
            answer.print();
        }
        Err(Problem { conflicting_cluster, ..problem }.into())
    }

    /// Prints the answer as JSON or, through `text`, for people.
    pub fn show<T: DeserializeOwned>(&self, answer: &Answer, text: impl FnOnce(T) -> String) -> Result<()> {
        match self.prints_json {
            true => answer.print(),
            false => say!("{}", text(answer.read()?)),
        }
        Ok(())
    }

    /// Prints a cluster's document as JSON or YAML, exactly as the server gave it.
    pub fn show_document(&self, document: &Answer) -> Result<()> {
        match self.prints_json {
            true => document.print(),
            false => say!("{}", serde_saphyr::to_string(&document.0)?.trim_end()),
        }
        Ok(())
    }

    /// Prints what is not the result. With JSON on standard output, it goes to standard error.
    pub fn tell(&self, text: &str) {
        if self.prints_json { eprintln!("{text}") } else { say!("{text}") }
    }
}

impl Answer {
    /// Parses the answer for display, without control characters, so that other people's text cannot control the
    /// terminal.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        if has_control(&self.0) { serde_json::from_value(printable(&self.0)) } else { T::deserialize(&self.0) }
            .context("the server's answer is not what this version of Muster expects")
    }

    pub fn print(&self) {
        say!("{:#}", self.0);
    }
}

fn http_for(url: &str, read_timeout: Duration) -> Result<reqwest::Client> {
    let http =
        reqwest::Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT).read_timeout(read_timeout);
    Ok(if muster_core::model::is_on_loopback(Some(url)) { http.no_proxy() } else { http }.build()?)
}

/// Sends again and again while the server is away.
pub async fn persistently<T, F: Future<Output = Result<T>>>(
    request: &RequestBuilder,
    send: impl Fn(RequestBuilder) -> F,
) -> Result<T> {
    let is_outage = |error: &anyhow::Error| {
        !is_refusal(error) && error.downcast_ref::<Problem>().is_none_or(|it| it.code != Code::ProviderError)
    };
    let start = Instant::now();
    loop {
        match send(request.try_clone().context("a body in memory")?).await {
            Err(error) if is_outage(&error) && start.elapsed() < LONGEST_OUTAGE => {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            result => return result,
        }
    }
}

/// Whether to ask again would get the same answer.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Problem>().is_some_and(|problem| problem.status < 429)
}

fn is_control(sign: char) -> bool {
    sign.is_control() && !matches!(sign, '\n' | '\t')
}

/// Spares a long list the copy that `printable` makes.
fn has_control(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(is_control),
        Value::Array(items) => items.iter().any(has_control),
        Value::Object(entries) => entries.iter().any(|(key, value)| key.contains(is_control) || has_control(value)),
        _ => false,
    }
}

fn printable(value: &Value) -> Value {
    let clean = |text: &str| text.replace(is_control, "\u{fffd}");
    match value {
        Value::String(text) => clean(text).into(),
        Value::Array(items) => items.iter().map(printable).collect(),
        Value::Object(entries) => {
            Value::Object(entries.iter().map(|(key, value)| (clean(key), printable(value))).collect())
        }
        other => other.clone(),
    }
}

pub fn token_from_environment() -> Option<String> {
    std::env::var("MUSTER_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// Takes any address of the server, such as one copied from the browser.
pub fn base_url(text: &str) -> Result<String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    Ok(url
        .with_context(|| format!("`{text}` is not an address such as http://127.0.0.1:8080"))?
        .origin()
        .ascii_serialization())
}
