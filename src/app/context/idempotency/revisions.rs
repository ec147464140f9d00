//! Stops a save from overwriting a change that the sender has not seen.
//!
//! A revision is a digest of what a save can change. The API sends it as `ETag`, and a form as a hidden field.

use muster_core::model::{
    Account, Code, Pipeline, Policy, Problem, SignOnSettings, Team, TeamSecret, Template, User, Webhook,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::app::{Actor, Result};

pub trait Revisioned {
    const NOUN: &str;

    /// Differs after each save that changes something.
    fn state(&self) -> Value;

    fn revision(&self) -> String {
        hex::encode(&Sha256::digest(self.state().to_string())[..8])
    }
}

impl Actor {
    /// Refuses a request that started from another revision. Call it with `current` locked.
    pub fn check_revision<T: Revisioned>(&self, current: &T) -> Result<()> {
        match &self.if_match {
            Some(seen) if !seen.contains(&current.revision()) => Err(stale::<T>().into()),
            _ => Ok(()),
        }
    }

    /// The error for a save that finds, while writing, that another save came first.
    pub(in crate::app) fn lost_race<T: Revisioned>(&self) -> Problem {
        match self.if_match {
            Some(_) => stale::<T>(),
            None => Problem::new(Code::Conflict, format!("The {} was changed meanwhile. Try again.", T::NOUN)),
        }
    }
}

fn stale<T: Revisioned>() -> Problem {
    let detail = format!("Somebody has saved the {} since you read it, so your change was not saved.", T::NOUN);
    Problem { title: format!("The {} has changed meanwhile", T::NOUN), ..Problem::new(Code::StaleRevision, detail) }
}

impl Revisioned for Template {
    const NOUN: &str = "template";

    fn state(&self) -> Value {
        json!([self.id, self.version])
    }
}

impl Revisioned for Pipeline {
    const NOUN: &str = "pipeline";

    fn state(&self) -> Value {
        json!([self.id, self.version])
    }
}

impl Revisioned for Policy {
    const NOUN: &str = "policy";

    fn state(&self) -> Value {
        json!(self)
    }
}

impl Revisioned for User {
    const NOUN: &str = "user";

    fn state(&self) -> Value {
        json!([self.id, self.email, self.admin, self.reads_costs, self.disabled])
    }
}

impl Revisioned for Team {
    const NOUN: &str = "team";

    fn state(&self) -> Value {
        json!([self.id, self.members_digest])
    }
}

impl Revisioned for TeamSecret {
    const NOUN: &str = "secret";

    fn state(&self) -> Value {
        json!(self.value_id)
    }
}

impl Revisioned for Account {
    const NOUN: &str = "account";

    fn state(&self) -> Value {
        json!([self.id, self.version])
    }
}

impl Revisioned for Webhook {
    const NOUN: &str = "webhook";

    fn state(&self) -> Value {
        json!([self.id, self.version])
    }
}

/// The revision covers the settings as users see them, without the secret. `None` means single sign-on is off.
impl Revisioned for Option<SignOnSettings> {
    const NOUN: &str = "sign-on configuration";

    fn state(&self) -> Value {
        json!(self)
    }
}
