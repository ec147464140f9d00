//! A cluster, its operations, and how they unfold in time.

use std::{collections::BTreeMap, time::Duration};

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::clock::Moment;

pub const MASTER: &str = "master";
pub const WORKER: &str = "worker";
pub const SECONDARY: &str = "secondary";
/// Secondary workers join this long after their operation has finished.
const SECONDARY_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Creating,
    Running,
    Updating,
    Error,
    ErrorDueToUpdate,
    Stopping,
    Stopped,
    Starting,
    Deleting,
    /// Never on the wire: the cluster is then not found.
    Deleted,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cluster {
    pub uuid: String,
    pub project: String,
    pub region: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// As Dataproc rewrote it. `null` for a virtual cluster.
    pub config: Value,
    pub virtual_config: Value,
    pub groups: Vec<Group>,
    pub state: State,
    pub since: Moment,
    pub created: Moment,
    pub detail: Option<String>,
    pub operations: Vec<Operation>,
    /// When the cluster last began stopping or deleting, which ends its jobs.
    pub halted: Option<Moment>,
    /// The simulated time before which preempted secondary workers do not come back.
    #[serde(default)]
    pub short_until: Duration,
    /// For each timer with a time that was given as a duration, the simulated time at which it runs out.
    #[serde(default)]
    pub countdowns: BTreeMap<String, Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    /// Where the group's settings are in the cluster's `config`, as a JSON pointer.
    pub pointer: String,
    pub requested: u32,
    pub present: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Operation {
    pub id: String,
    pub request_id: Option<String>,
    /// The cluster's state while the operation runs.
    pub during: State,
    pub due: Duration,
    pub outcome: Outcome,
    pub done: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub state: State,
    /// A gRPC code and a message.
    pub error: Option<(u8, String)>,
}

impl Outcome {
    pub fn success(state: State) -> Self {
        Self { state, error: None }
    }

    pub fn failure(state: State, code: u8, message: impl Into<String>) -> Self {
        Self { state, error: Some((code, message.into())) }
    }
}

impl Cluster {
    pub fn path(&self) -> String {
        format!("projects/{}/regions/{}/clusters/{}", self.project, self.region, self.name)
    }

    /// The GKE cluster and the namespace of a virtual cluster.
    pub fn place_on_gke(&self) -> Option<(&str, &str)> {
        let kubernetes = &self.virtual_config["kubernetesClusterConfig"];
        kubernetes["gkeClusterConfig"]["gkeClusterTarget"].as_str().zip(kubernetes["kubernetesNamespace"].as_str())
    }

    pub fn staging_bucket(&self) -> &str {
        self.config["configBucket"].as_str().or(self.virtual_config["stagingBucket"].as_str()).unwrap_or_default()
    }

    /// The name in the staging bucket of the first initialization action's output.
    pub fn initialization_output(&self) -> String {
        format!("google-cloud-dataproc-metainfo/{}/{}-m/dataproc-initialization-script-0_output", self.uuid, self.name)
    }

    pub fn size_of(&self, group: &str) -> Option<u32> {
        self.groups.iter().find(|it| it.name == group).map(|it| it.requested)
    }

    pub fn resize(&mut self, group: &str, size: u32) {
        self.groups.iter_mut().filter(|it| it.name == group).for_each(|it| it.requested = size);
    }

    /// Starts an operation, which cuts short any other.
    pub fn begin(&mut self, during: State, outcome: Outcome, request_id: Option<&str>, now: Moment) {
        for overtaken in self.operations.iter_mut().filter(|it| !it.done) {
            overtaken.outcome.error = Some((10, "The operation was aborted by a later one.".into()));
            overtaken.done = true;
        }
        let seconds = match during {
            State::Creating => 10,
            State::Deleting => 3,
            _ => 5,
        };
        let (id, request_id) = (Uuid::new_v4().to_string(), request_id.map(Into::into));
        let due = now.simulated + Duration::from_secs(seconds);
        self.operations.push(Operation { id, request_id, during, due, outcome, done: false });
        if matches!(during, State::Stopping | State::Deleting)
            && !matches!(self.state, State::Stopping | State::Stopped)
        {
            self.halted = Some(now);
        }
        (self.state, self.since) = (during, now);
    }

    pub fn delete(&mut self, request_id: Option<&str>, now: Moment) {
        self.begin(State::Deleting, Outcome::success(State::Deleted), request_id, now);
    }

    /// Applies all that is due by `now`, and returns whether anything changed. The cluster has jobs until `busy_until`.
    pub fn catch_up(&mut self, now: Moment, busy_until: Duration) -> bool {
        let mut changed = false;
        while self.step(now, busy_until) {
            changed = true;
        }
        changed
    }

    fn step(&mut self, now: Moment, busy_until: Duration) -> bool {
        if let Some(operation) = self.operations.last_mut().filter(|it| !it.done && it.due <= now.simulated) {
            operation.done = true;
            let (Outcome { state, error }, at) = (operation.outcome.clone(), self.since.towards(now, operation.due));
            (self.state, self.since, self.detail) = (state, at, error.map(|(_, message)| message));
            match state {
                State::Deleting => self.delete(None, at),
                State::Deleted => self.groups.iter_mut().for_each(|it| it.present = 0),
                State::ErrorDueToUpdate => self.groups.iter_mut().for_each(|it| it.requested = it.present),
                _ => self.groups.iter_mut().filter(|it| it.name != SECONDARY).for_each(|it| it.present = it.requested),
            }
            return true;
        }
        let joins_at = (self.since.simulated + SECONDARY_DELAY).max(self.short_until);
        let may_join = self.state == State::Running && joins_at <= now.simulated;
        if let Some(late) = self.groups.iter_mut().find(|it| may_join && it.present != it.requested) {
            late.present = late.requested;
            return true;
        }
        self.obey_timers(now, busy_until)
    }
}

pub fn duration(value: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(value.as_str()?.strip_suffix('s')?.parse().ok()?).ok()
}

/// In seconds since the epoch.
pub fn time(value: &Value) -> Option<f64> {
    Some(DateTime::parse_from_rfc3339(value.as_str()?).ok()?.timestamp() as f64)
}
