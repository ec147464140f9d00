//! Prints a step's log as it comes. Each stream has a request of its own, so that it can be resumed at its offset.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use muster_core::model::{Problem, Step};
use reqwest::Method;

use super::request;
use crate::{
    api::steps::LOG_OFFSET_HEADER,
    cli::{
        client::{Client, is_refusal, persistently},
        terminal::Harmless,
    },
};

/// Give up after this many consecutive replies that are cut off without any new bytes.
const FRUITLESS_TRIES: u32 = 5;
const NOTICEABLE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct LogOptions {
    /// Keep printing until the step has ended and all of its log has arrived
    #[arg(short, long)]
    follow: bool,
    /// Start with the last N lines of each stream
    #[arg(long, value_name = "N")]
    tail: Option<u32>,
    /// Only this stream, such as stderr, and on standard output
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
}

impl LogOptions {
    pub const LIVE: Self = Self { follow: true, tail: None, stream: None };

    /// Returns whether the log has any text.
    pub async fn print(&self, client: &Client, step: &Step) -> Result<bool> {
        let streams = self.stream.as_ref().map_or(&step.log_streams[..], std::slice::from_ref);
        let copies = streams.iter().enumerate().map(|(index, stream)| async move {
            let out = if index == 0 && !client.prints_json { fit(io::stdout()) } else { fit(io::stderr()) };
            self.copy(client, step, stream, out).await
        });
        let copied = match self.follow {
            true => try_join_all(copies).await,
            false => stream::iter(copies).then(|copy| copy).try_collect().await,
        };
        let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if copied.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(is_closed)) {
            return Ok(true);
        }
        let has_text = copied?.iter().any(|length| *length > 0);
        match (has_text, self.follow) {
            (true, _) => {}
            _ if step.state.has_ended() && step.started_at.is_none() => eprintln!("The step never started."),
            (false, true) => eprintln!("The log is empty, or the cluster keeps none: EMR needs `spec.log_uri`."),
            (false, false) => eprintln!("The log is empty so far. It can arrive minutes late, and -f waits for it."),
        }
        Ok(has_text)
    }

    /// Returns the offset reached in the stream.
    async fn copy(&self, client: &Client, step: &Step, stream: &str, mut out: Box<dyn Write>) -> Result<u64> {
        let (mut offset, mut fruitless) = (None, 0);
        loop {
            let (before, tail) = (offset, self.tail.filter(|_| offset.is_none()));
            let get = request(client, Method::GET, step, &["logs"]).query(&[("stream", stream)]);
            let get = get.query(&[("follow", self.follow)]).query(&[("offset", offset), ("tail", tail.map(u64::from))]);
            let error = match pass_on(client, get, &mut offset, &mut out).await {
                Ok(()) => return Ok(offset.unwrap_or_default()),
                Err(error) if error.is::<reqwest::Error>() => error,
                // An earlier request for this stream succeeded, so the error may be transient.
                Err(error) if error.is::<Problem>() && !is_refusal(&error) && offset.is_some() => error,
                Err(error) => return Err(error),
            };
            let was_silent = error.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_timeout);
            fruitless = if was_silent || offset != before { 0 } else { fruitless + 1 };
            if fruitless == FRUITLESS_TRIES {
                return Err(
                    error.context(format!("`{stream}` is repeatedly interrupted at byte {}", offset.unwrap_or(0)))
                );
            }
            tokio::time::sleep(Duration::from_secs(fruitless.into())).await;
        }
    }
}

/// Says why if a log takes more than a moment to arrive.
pub async fn explaining_delay<T>(what_ended: &str, arrival: impl Future<Output = T>) -> T {
    let mut arrival = std::pin::pin!(arrival);
    if let Ok(arrived) = tokio::time::timeout(NOTICEABLE, &mut arrival).await {
        return arrived;
    }
    eprintln!("{what_ended}\nWaiting for the end of its log, which can arrive minutes late");
    arrival.await
}

/// Waits until the log is complete.
pub async fn has_arrived(client: &Client, step: &Step) -> Result<()> {
    let only_news = LogOptions { tail: Some(0), ..LogOptions::LIVE };
    let copies = step.log_streams.iter().map(|stream| only_news.copy(client, step, stream, Box::new(io::sink())));
    try_join_all(copies).await.map(drop)
}

/// Copies one reply to `out`, and keeps `offset` just past the last byte written.
async fn pass_on(
    client: &Client,
    get: reqwest::RequestBuilder,
    offset: &mut Option<u64>,
    out: &mut dyn Write,
) -> Result<()> {
    let client = client.quiet();
    let mut response = persistently(&get, |get| client.open(get)).await?;
    let start = response.headers().get(LOG_OFFSET_HEADER).and_then(|value| value.to_str().ok()?.parse().ok());
    let offset = offset.insert(start.context("the answer lacks the header Muster-Log-Offset")?);
    while let Some(chunk) = response.chunk().await? {
        out.write_all(&chunk).and_then(|()| out.flush())?;
        *offset += chunk.len() as u64;
    }
    Ok(())
}

fn fit(out: impl Write + IsTerminal + 'static) -> Box<dyn Write> {
    if out.is_terminal() { Box::new(Harmless::new(out)) } else { Box::new(out) }
}
