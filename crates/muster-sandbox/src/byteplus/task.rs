//! A task of Cloud Control. Its outcome is decided when it starts, and is reported when its time is up.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{clock::Moment, cloud::Caller};

pub const ID_PREFIX: &str = "task-";

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl Failure {
    /// Cloud Control passes on what EMR said only in the message.
    pub fn of_emr(message: impl Into<String>) -> Self {
        Self { code: "GeneralServiceException".into(), message: message.into() }
    }

    pub fn conflict() -> Self {
        Self { code: "ResourceConflict".into(), message: "Another operation is under way on the cluster.".into() }
    }
}

/// The outcome and the duration of a write.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub identifier: Option<String>,
    pub takes: Duration,
    pub failure: Option<Failure>,
}

impl Work {
    pub fn on(identifier: &str, takes: Duration) -> Self {
        Self { identifier: Some(identifier.into()), takes, failure: None }
    }

    pub fn failing(identifier: Option<&str>, takes: Duration, failure: Failure) -> Self {
        Self { identifier: identifier.map(Into::into), takes, failure: Some(failure) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub account: String,
    pub operation: String,
    pub type_name: String,
    pub started: Moment,
    pub work: Work,
}

impl Task {
    /// The id derives from the client token, so a repeated request finds the same task.
    pub fn id_for(caller: &Caller, token: &str) -> String {
        let digest = Sha256::digest(format!("{}/{}/{token}", caller.account, caller.region));
        format!("{ID_PREFIX}{}", hex::encode(&digest[..12]))
    }

    pub fn event(&self, now: Moment) -> Value {
        let time = chrono::DateTime::from_timestamp(now.wall as i64, 0).unwrap_or_default();
        let mut event = json!({
            "TaskID": self.id,
            "Operation": self.operation,
            "TypeName": self.type_name,
            "Identifier": self.work.identifier.as_deref().unwrap_or_default(),
            "OperationStatus": "IN_PROGRESS",
            "EventTime": time,
        });
        match &self.work.failure {
            _ if now.simulated < self.started.simulated + self.work.takes => {}
            None => event["OperationStatus"] = "SUCCESS".into(),
            Some(Failure { code, message }) => {
                event["OperationStatus"] = "FAILED".into();
                event["ErrorCode"] = code.as_str().into();
                event["StatusMessage"] = message.as_str().into();
            }
        }
        event
    }

    /// The answer to the write itself, which does not yet name what is being created.
    pub fn receipt(&self, now: Moment) -> Value {
        let mut event = self.event(now);
        if self.operation == "CREATE" && event["OperationStatus"] == "IN_PROGRESS" {
            event["Identifier"] = "".into();
        }
        event
    }
}
