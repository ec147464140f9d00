//! Reads a log that is kept in parts, some of them compressed, as one text that grows. It holds one chunk at a time.

use std::{collections::HashMap, io};

use async_compression::tokio::bufread::GzipDecoder;
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use muster_core::model::Fault;
use muster_providers::{ByteStream, LogPart, SideLog};
use tokio_util::io::{ReaderStream, StreamReader};

const CHUNK_BYTES: usize = 64 << 10;
const MAX_TAIL_BYTES: usize = 1 << 20;

#[async_trait]
pub trait Shelf: Sync {
    async fn open(&self, part: &LogPart, offset: u64) -> Result<ByteStream, Fault>;
}

#[async_trait]
pub trait Sink: Send {
    async fn take(&mut self, chunk: Bytes) -> Result<(), Fault>;
}

#[derive(Default)]
pub struct Cursor {
    /// How many bytes of the text have been passed to a sink or skipped.
    pub position: u64,
    /// The text length of each compressed part, which is known only after the part has been read.
    lengths: HashMap<LogPart, u64>,
}

impl Cursor {
    pub fn at(position: u64) -> Self {
        Self { position, ..Self::default() }
    }

    /// Sends all text after `position` to `sink`. After a fault, the next call continues with no loss or repetition.
    pub async fn advance(&mut self, shelf: &dyn Shelf, parts: &[LogPart], sink: &mut dyn Sink) -> Result<(), Fault> {
        self.lengths.retain(|known, _| parts.contains(known));
        let mut start = 0;
        for part in parts {
            let length = if part.is_gzip && part.size > 0 { self.lengths.get(part).copied() } else { Some(part.size) };
            if let Some(length) = length.filter(|length| start + length <= self.position.max(start)) {
                start += length;
                continue;
            }
            let skipped = if part.is_gzip { 0 } else { self.position.saturating_sub(start) };
            let stored = shelf.open(part, skipped).await?;
            let (mut text, mut at) = (if part.is_gzip { gunzipped(stored) } else { stored }, start + skipped);
            while let Some(chunk) = text.try_next().await? {
                let known = usize::try_from(self.position.saturating_sub(at)).unwrap_or(usize::MAX);
                at += chunk.len() as u64;
                if known < chunk.len() {
                    sink.take(chunk.slice(known..)).await?;
                    self.position = at;
                }
            }
            if part.is_gzip {
                self.lengths.insert(part.clone(), at - start);
            }
            start = at;
        }
        Ok(())
    }

    /// Goes to the end of `parts`, and returns their last lines.
    pub async fn tail(&mut self, shelf: &dyn Shelf, parts: &[LogPart], lines: u32) -> Result<Bytes, Fault> {
        let plain = parts.iter().all(|part| !part.is_gzip).then(|| parts.iter().map(|part| part.size).sum::<u64>());
        self.position = plain.map_or(0, |length| length.saturating_sub(MAX_TAIL_BYTES as u64));
        let mut window = Window(Vec::new());
        self.advance(shelf, parts, &mut window).await?;
        Ok(window.last_lines(lines))
    }
}

/// The last lines of a log that is one stream.
pub async fn tail_of(log: SideLog, lines: u32) -> Result<Bytes, Fault> {
    let (mut text, mut window) = (if log.is_gzip { gunzipped(log.bytes) } else { log.bytes }, Window(Vec::new()));
    while let Some(chunk) = text.try_next().await? {
        window.take(chunk).await?;
    }
    Ok(window.last_lines(lines))
}

/// A sink that keeps at least the last [`MAX_TAIL_BYTES`] that it received.
struct Window(Vec<u8>);

impl Window {
    fn last_lines(&self, lines: u32) -> Bytes {
        let text = &self.0[self.0.len().saturating_sub(MAX_TAIL_BYTES)..];
        let length: usize =
            text.split_inclusive(|byte| *byte == b'\n').rev().take(lines as usize).map(<[u8]>::len).sum();
        Bytes::copy_from_slice(&text[text.len() - length..])
    }
}

#[async_trait]
impl Sink for Window {
    async fn take(&mut self, chunk: Bytes) -> Result<(), Fault> {
        if self.0.len() > 2 * MAX_TAIL_BYTES {
            self.0.drain(..self.0.len() - MAX_TAIL_BYTES);
        }
        self.0.extend_from_slice(&chunk);
        Ok(())
    }
}

fn gunzipped(stored: ByteStream) -> ByteStream {
    let mut decoder = GzipDecoder::new(StreamReader::new(stored.map_err(io::Error::other)));
    decoder.multiple_members(true);
    let fault = |error: io::Error| {
        error
            .downcast()
            .unwrap_or_else(|error| Fault::permanent(format!("A part of the log is not valid gzip: {error}")))
    };
    Box::pin(ReaderStream::with_capacity(decoder, CHUNK_BYTES).map_err(fault))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use futures::{executor::block_on, stream};
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    /// A shelf that returns three bytes at a time. With `breaks`, reading a part fails after the first few chunks.
    #[derive(Default)]
    struct Memory {
        objects: Vec<(LogPart, Vec<u8>)>,
        breaks: bool,
    }

    impl Memory {
        fn of(text: &[u8], part_length: usize, is_gzip: bool) -> Self {
            let object = |(index, text): (usize, &[u8])| {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(text).unwrap();
                let stored = if is_gzip { encoder.finish().unwrap() } else { text.to_vec() };
                // The text's length is in the name, since a longer text can compress to the same size.
                (LogPart { uri: format!("{index}/{}", text.len()), size: stored.len() as u64, is_gzip }, stored)
            };
            Self { objects: text.chunks(part_length).enumerate().map(object).collect(), breaks: false }
        }

        fn parts(&self) -> Vec<LogPart> {
            self.objects.iter().map(|(part, _)| part.clone()).collect()
        }
    }

    #[async_trait]
    impl Shelf for Memory {
        async fn open(&self, part: &LogPart, offset: u64) -> Result<ByteStream, Fault> {
            let (_, stored) = self.objects.iter().find(|(it, _)| it == part).unwrap();
            let mut chunks: Vec<_> = stored[offset as usize..].chunks(3).map(|it| Ok(it.to_vec().into())).collect();
            if self.breaks && chunks.len() > 8 {
                chunks.splice(8.., [Err(Fault::permanent("cut"))]);
            }
            Ok(Box::pin(stream::iter(chunks)))
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 64, ..Config::default() })]

        #[test]
        fn a_log_that_grows_and_breaks_off_is_passed_on_exactly_once(
            text in "[a-z\n]{0,300}",
            growth in prop::collection::vec((0..100usize, any::<bool>()), 0..8),
            (part_length, from, is_gzip) in (10..200usize, 0..40usize, any::<bool>()),
        ) {
            let (mut cursor, mut passed, mut length) = (Cursor::at(from as u64), Window(Vec::new()), 0);
            for (more, breaks) in growth.into_iter().chain([(text.len(), false)]) {
                length = text.len().min(length + more);
                let shelf = Memory { breaks, ..Memory::of(&text.as_bytes()[..length], part_length, is_gzip) };
                let result = block_on(cursor.advance(&shelf, &shelf.parts(), &mut passed));
                prop_assert!(result.is_ok() || (breaks && result == Err(Fault::permanent("cut"))), "{result:?}");
            }
            prop_assert_eq!(String::from_utf8(passed.0).unwrap(), &text[from.min(text.len())..]);
        }
    }

    #[test]
    fn a_tail_counts_lines_across_parts_and_ends_at_the_end() {
        for is_gzip in [false, true] {
            let shelf = Memory::of(b"one\ntwo\nthree\nunfinished", 5, is_gzip);
            for (lines, expected) in [(0, ""), (2, "three\nunfinished"), (9, "one\ntwo\nthree\nunfinished")] {
                let mut cursor = Cursor::default();
                assert_eq!(block_on(cursor.tail(&shelf, &shelf.parts(), lines)).unwrap(), expected);
                assert_eq!(cursor.position, 24);
            }
        }
    }
}
