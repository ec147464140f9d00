//! A step's log: the last lines for the page, and the full text for `static/log.js` and for download.

use std::time::Duration;

use axum::extract::State;
use futures::TryStreamExt;
use muster_core::{
    model::{Code, LogQuery, Step},
    schema::read_as,
};

use crate::{
    api::steps::log_reply,
    app::{
        Result,
        context::lookup::Target,
        steps::logs::{self, LogText},
    },
    auth::sign_in,
    web::{
        Site,
        page::Outcome,
        visitor::{Fields, NamedPair, Visitor},
    },
};

pub const TAIL_LINES: u32 = 500;
/// After this long, the page is shown without the log.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Tail {
    pub text: String,
    /// The offset just behind `text`. `None` if the log could not be read.
    pub end: Option<u64>,
    pub fault: Option<String>,
    /// There is no log, and none will come.
    pub is_absent: bool,
}

impl Tail {
    pub async fn of(site: &Site, visitor: &Visitor, step: &Step, stream: &str) -> Self {
        let query = LogQuery { stream: Some(stream.into()), tail: Some(TAIL_LINES), ..LogQuery::default() };
        let read = async {
            let names = (&Target::new(step.cluster_id), &*step.id.to_string());
            let LogText { offset, body } =
                logs::open(&site.app, &visitor.actor, names, &query, reader(visitor)).await?;
            Result::<_>::Ok(Self::from_bytes(offset.unwrap_or(0), &body.try_collect::<Vec<_>>().await?.concat()))
        };
        match tokio::time::timeout(PATIENCE, read).await {
            Ok(Ok(tail)) => tail,
            Ok(Err(error)) => {
                let problem = error.into_problem();
                Self { is_absent: problem.code == Code::Unsupported, fault: Some(problem.detail), ..Self::default() }
            }
            Err(_) => Self { fault: Some("The log is slow to read.".into()), ..Self::default() },
        }
    }

    /// Drops an incomplete character at the end. The script resumes at `end`, and so reads that character whole.
    fn from_bytes(start: u64, bytes: &[u8]) -> Self {
        let whole = &bytes[..bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())];
        Self { text: String::from_utf8_lossy(whole).into(), end: Some(start + whole.len() as u64), ..Self::default() }
    }
}

pub async fn text(
    State(site): State<Site>,
    visitor: Visitor,
    NamedPair(cluster, step): NamedPair,
    query: Fields,
) -> Outcome {
    let query = read_as(&query.tree(&["stream", "follow", "offset", "tail"]))?;
    let names = (&Target::new(cluster), &*step);
    Ok(log_reply(logs::open(&site.app, &visitor.actor, names, &query, reader(&visitor)).await?))
}

fn reader(visitor: &Visitor) -> logs::Reader {
    let cookie = visitor.cookie.clone();
    Box::new(move |app| {
        let cookie = cookie.clone();
        Box::pin(async move { Some(sign_in::holder(&app, &cookie).await.ok()??.me.into()) })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_ends_before_half_a_character() {
        let tail = Tail::from_bytes(10, &"é€".as_bytes()[..4]);
        assert_eq!((&*tail.text, tail.end), ("é", Some(12)));
    }
}
