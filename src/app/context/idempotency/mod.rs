//! Answers a repeated request as the first one was answered.
//!
//! The record is written in the change's own transaction. Of two requests that race, the second fails to commit,
//! and is then answered from the first one's record.

pub mod drafts;
mod revisions;
pub mod submissions;

use muster_core::model::{Code, Me};
pub use revisions::Revisioned;
use serde::Serialize;
use serde_json::Value;

use crate::{
    app::{App, Error, Result},
    store::{Db, idempotency},
};

/// A request with an `Idempotency-Key`, as digests: the body may hold secrets.
#[derive(Clone)]
pub struct Repeatable {
    key: [u8; 32],
    request: [u8; 32],
}

impl Repeatable {
    /// A read-only token has separate keys. Otherwise it could replay a response that holds a new token of the same
    /// user.
    pub fn new(app: &App, user: &Me, route: &str, key: &[u8], request: &[u8]) -> Self {
        let key = [&user.id.as_bytes()[..], &[user.read_only.into()], route.as_bytes(), b"\0", key].concat();
        Self { key: app.key.digest("idempotency key", &key), request: app.key.digest("idempotent request", request) }
    }

    fn place(&self) -> String {
        format!("the reply to {}", hex::encode(self.key))
    }
}

pub async fn first_reply(app: &App, repeatable: &Repeatable) -> Result<Option<Value>> {
    match idempotency::find(&mut *app.db().await?, &repeatable.key).await? {
        None => Ok(None),
        Some((request, reply)) if request == repeatable.request => Ok(Some(app.key.open(&repeatable.place(), &reply)?)),
        Some(_) => {
            Err(Error::refused(Code::IdempotencyKeyReused, "This Idempotency-Key was first sent with another body."))
        }
    }
}

pub async fn record(app: &App, db: &mut Db, repeatable: &Repeatable, reply: &impl Serialize) -> Result<()> {
    let sealed = app.key.seal(&repeatable.place(), reply)?;
    match idempotency::insert(db, &repeatable.key, &repeatable.request, &sealed).await? {
        true => Ok(()),
        false => Err(Error::refused(Code::Conflict, "A request with this Idempotency-Key has just been answered.")),
    }
}
