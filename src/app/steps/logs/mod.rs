//! A step's logs, read from where the provider keeps them and passed on. Muster stores none of them.

mod cursor;
mod excerpts;
mod mask;
mod source;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{future::BoxFuture, stream};
use muster_core::model::{Code, Fault, FaultClass, Issue, LogQuery, StepState};
use muster_providers::ByteStream;
use tokio::{sync::mpsc, time::Instant};

pub(in crate::app) use self::excerpts::{Excerpts, last_words};
use self::{
    cursor::{Cursor, Sink},
    mask::Mask,
    source::Source,
};
use super::locate;
use crate::{
    app::{
        Actor, App, Error, Result,
        context::{kinds, lookup::Target},
    },
    store::{
        clusters::ClusterRow,
        steps::{self, StepRow},
    },
};

/// Seconds after which a log counts as complete even if the provider has not said so. EMR uploads every five minutes.
const ARRIVES_WITHIN: f64 = 600.0;
/// The pause between two polls of a log: short after new text, and longer while there is none.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const MAX_FAULTS: u32 = 5;
const READER_CHECKED_FOR: Duration = Duration::from_secs(1);

/// Authenticates the reader. It is called repeatedly, so that a revoked token or an ended sign-in ends the stream.
pub type Reader = Box<dyn Fn(Arc<App>) -> BoxFuture<'static, Option<Actor>> + Send + Sync>;

pub struct LogText {
    /// The offset of the text in its stream. `None` if the text comes from several streams.
    pub offset: Option<u64>,
    /// The stream ends with an error if it could not deliver all that was asked for.
    pub body: ByteStream,
}

pub(in crate::app) fn streams_of(kind: &str) -> Result<&'static [&'static str]> {
    Ok(kinds::stored(kind)?.about().steps.map_or(&[], |abilities| abilities.log_streams))
}

/// Opens a step's log. A fault that prevents any reading is returned here, before any text is sent.
pub async fn open(
    app: &Arc<App>,
    actor: &Actor,
    (target, name_or_id): (&Target, &str),
    query: &LogQuery,
    reader: Reader,
) -> Result<LogText> {
    let (cluster, step) = locate(app, actor, target, name_or_id).await?;
    let streams = chosen(streams_of(&cluster.kind)?, query)?;
    if step.log_uri.is_none() && step.started_at.is_some() {
        let detail =
            "This cluster keeps no logs of its steps. Its spec has to say where they go, as in `spec.log_uri`.";
        return Err(Error::refused(Code::Unsupported, detail));
    }
    let at_offset = |name: &&'static str| Stream { name, cursor: Cursor::at(query.offset.unwrap_or(0)), mask: None };
    let mut streams: Vec<_> = streams.iter().map(at_offset).collect();
    let (mut tails, mut offset) = (Vec::new(), query.offset.unwrap_or(0));
    if let Some(source) = Source::of(app, &cluster, &step).await? {
        for stream in &mut streams {
            let log = source.log(stream.name).await?;
            if let Some(lines) = query.tail {
                let tail = stream.cursor.tail(&source, &log.parts, lines).await?;
                offset = stream.cursor.position - tail.len() as u64;
                let mask = stream.mask.insert(Mask::new(source.scrubber()));
                tails.push(mask.push(&tail));
                tails.extend(log.is_complete.then(|| mask.finish()));
            }
        }
    }
    let offset = (streams.len() == 1).then_some(offset);

    let (sender, mut receiver) = mpsc::channel(2);
    let outlet = Outlet { app: app.clone(), sender, reader, team: cluster.team_id, checked_at: Instant::now() };
    tokio::spawn(Relay { cluster, step, streams, outlet }.run(tails, query.follow == Some(true)));
    Ok(LogText { offset, body: Box::pin(stream::poll_fn(move |context| receiver.poll_recv(context))) })
}

fn chosen(all: &[&'static str], query: &LogQuery) -> Result<Vec<&'static str>, Issue> {
    let is_asked = |stream: &&str| query.stream.as_ref().is_none_or(|asked| asked.eq_ignore_ascii_case(stream));
    let streams: Vec<_> = all.iter().copied().filter(is_asked).collect();
    match (streams.len(), query.offset, query.tail) {
        (0, _, _) => Err(Issue::new("stream", format!("must be one of {}", all.join(", ")))),
        (_, Some(_), Some(_)) => Err(Issue::new("offset", "cannot go together with `tail`")),
        (2.., Some(_), _) => Err(Issue::new("stream", format!("is required with `offset`: {}", all.join(" or ")))),
        _ => Ok(streams),
    }
}

/// Passes a log on, no faster than its reader takes it.
struct Relay {
    cluster: ClusterRow,
    step: StepRow,
    streams: Vec<Stream>,
    outlet: Outlet,
}

struct Stream {
    name: &'static str,
    cursor: Cursor,
    /// Made on the first read, when the secrets are known.
    mask: Option<Mask>,
}

struct Masked<'a>(&'a mut Mask, &'a mut Outlet);

#[async_trait]
impl Sink for Masked<'_> {
    async fn take(&mut self, chunk: Bytes) -> Result<(), Fault> {
        self.1.take(self.0.push(&chunk)).await
    }
}

impl Relay {
    async fn run(mut self, tails: Vec<Bytes>, follows: bool) {
        let (sender, shutdown) = (self.outlet.sender.clone(), self.outlet.app.shutdown.clone());
        let fault = tokio::select! {
            result = self.pass_on(tails, follows) => result.err().map(|error| Fault::permanent(error.into_problem().detail)),
            () = shutdown.cancelled() => Some(Fault::permanent("Muster is stopping.")),
            () = sender.closed() => None,
        };
        if let Some(fault) = fault {
            _ = sender.send(Err(fault)).await;
        }
    }

    async fn pass_on(&mut self, tails: Vec<Bytes>, follows: bool) -> Result<()> {
        let is_answered = !tails.is_empty() && !follows;
        for tail in tails {
            self.outlet.take(tail).await?;
        }
        if is_answered {
            return Ok(());
        }
        let (mut pause, mut faults) = (SHORTEST_PAUSE, 0);
        loop {
            let before = self.position();
            match self.look().await {
                Ok(true) => return self.finish().await,
                Ok(false) if !follows => return Ok(()),
                Ok(false) => faults = 0,
                Err(Error::Provider(Fault { class: FaultClass::Throttled { .. }, .. })) => {}
                Err(Error::Provider(fault)) if fault.class != FaultClass::Permanent && faults < MAX_FAULTS => {
                    faults += 1
                }
                Err(error) => return Err(error),
            }
            pause = if self.position() > before { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 3 / 2) };
            tokio::time::sleep(pause).await;
            self.outlet.check_reader().await?;
        }
    }

    async fn finish(&mut self) -> Result<()> {
        for mask in self.streams.iter_mut().filter_map(|stream| stream.mask.as_mut()) {
            self.outlet.take(mask.finish()).await?;
        }
        Ok(())
    }

    fn position(&self) -> u64 {
        self.streams.iter().map(|stream| stream.cursor.position).sum()
    }

    /// Sends the unsent text to the reader. Returns true if no more text will come.
    async fn look(&mut self) -> Result<bool> {
        let app = self.outlet.app.clone();
        self.step = steps::get(&mut *app.db().await?, self.step.id).await?;
        let Some(source) = Source::of(&app, &self.cluster, &self.step).await? else {
            return Ok(self.step.state.has_ended());
        };
        let mut is_complete = true;
        for Stream { name, cursor, mask } in &mut self.streams {
            let log = source.log(name).await?;
            let mask = mask.get_or_insert_with(|| {
                let mut mask = Mask::new(source.scrubber());
                cursor.position = mask.start_before(cursor.position);
                mask
            });
            cursor.advance(&source, &log.parts, &mut Masked(mask, &mut self.outlet)).await?;
            is_complete &= log.is_complete;
        }
        // Wait for the job to record the step's end, so that a client that asks for the result next finds it.
        let is_recorded = self.step.state.has_ended() || !self.step.is_followed;
        let never_ran = self.step.state == StepState::Cancelled && self.step.started_at.is_none();
        Ok((is_complete && is_recorded)
            || never_ran
            || self.step.seconds_since(self.step.ended_at) > Some(ARRIVES_WITHIN))
    }
}

struct Outlet {
    app: Arc<App>,
    sender: mpsc::Sender<Result<Bytes, Fault>>,
    reader: Reader,
    team: uuid::Uuid,
    checked_at: Instant,
}

impl Outlet {
    async fn check_reader(&mut self) -> Result<(), Fault> {
        if self.checked_at.elapsed() > READER_CHECKED_FOR {
            let role = (self.reader)(self.app.clone()).await.and_then(|actor| actor.role_in(self.team));
            role.ok_or_else(|| Fault::permanent("The reader may no longer see this log."))?;
            self.checked_at = Instant::now();
        }
        Ok(())
    }
}

#[async_trait]
impl Sink for Outlet {
    async fn take(&mut self, chunk: Bytes) -> Result<(), Fault> {
        if chunk.is_empty() {
            return Ok(());
        }
        self.check_reader().await?;
        self.sender.send(Ok(chunk)).await.map_err(|_| Fault::permanent("The reader has gone."))
    }
}
