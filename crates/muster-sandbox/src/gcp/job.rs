//! A job: its states over time, and the output that it has written so far.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::describe::without_zeros;
use crate::{
    clock::{Moment, timestamp},
    pretence::Pretence,
};

/// How long each transitional state lasts.
const PASSAGE: Duration = Duration::from_millis(500);
/// Output appears this long after it was written, which is less than a cluster takes to stop or be deleted.
const OUTPUT_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Pending,
    SetupDone,
    Running,
    CancelPending,
    CancelStarted,
    Cancelled,
    Done,
    Error,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub since: Moment,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The job's key in the table. Keys sort by age.
    pub key: String,
    pub project: String,
    pub region: String,
    pub id: String,
    pub uuid: String,
    pub request_id: Option<String>,
    pub cluster_name: String,
    pub cluster_uuid: String,
    pub bucket: String,
    pub labels: BTreeMap<String, String>,
    /// Such as `sparkJob`.
    pub sort: String,
    pub program: Value,
    pub arguments: Vec<String>,
    pub status: Status,
    pub history: Vec<Status>,
    /// Whether the cluster was stopped or deleted before the job ended.
    pub was_cut_off: bool,
}

/// What has arrived of a job's output.
pub struct Output {
    pub text: String,
    /// Nothing more will come.
    pub is_whole: bool,
}

impl Job {
    pub fn has_ended(&self) -> bool {
        self.next().is_none()
    }

    pub fn submitted(&self) -> Moment {
        self.history.first().unwrap_or(&self.status).since
    }

    pub fn enter(&mut self, state: State, since: Moment) {
        self.history.push(std::mem::replace(&mut self.status, Status { state, since }));
    }

    /// When the job ended, or will end if nothing interrupts it.
    pub fn end(&self) -> Duration {
        let stages = std::iter::successors(self.next(), |(state, _)| self.after(*state));
        self.status.since.simulated + stages.map(|(_, wait)| wait).sum::<Duration>()
    }

    /// Applies all that is due by `now`, and returns whether anything changed. `halt` is when the job's cluster last
    /// began stopping or deleting.
    pub fn catch_up(&mut self, now: Moment, halt: Option<Moment>) -> bool {
        let halt = halt.filter(|halt| halt.simulated >= self.submitted().simulated);
        let (until, before) = (halt.unwrap_or(now), self.history.len());
        while let Some((state, wait)) = self.next() {
            let due = self.status.since.simulated + wait;
            if due <= until.simulated {
                self.enter(state, self.status.since.towards(until, due));
            } else if let Some(halt) = halt {
                self.was_cut_off = true;
                self.enter(State::Error, halt);
            } else {
                break;
            }
        }
        self.history.len() > before
    }

    fn next(&self) -> Option<(State, Duration)> {
        self.after(self.status.state)
    }

    /// The state that follows, and how much later.
    fn after(&self, state: State) -> Option<(State, Duration)> {
        let pretence = Pretence(&self.arguments);
        Some(match state {
            State::Pending => (State::SetupDone, PASSAGE),
            State::SetupDone => (State::Running, PASSAGE),
            State::Running => (if pretence.fails() { State::Error } else { State::Done }, pretence.duration()),
            State::CancelPending => (State::CancelStarted, PASSAGE),
            State::CancelStarted => (State::Cancelled, PASSAGE),
            State::Cancelled | State::Done | State::Error => return None,
        })
    }

    /// The name prefix of the job's output objects.
    pub fn output_name(&self) -> String {
        format!("{}driveroutput", self.folder())
    }

    fn folder(&self) -> String {
        format!("google-cloud-dataproc-metainfo/{}/jobs/{}/", self.cluster_uuid, self.id)
    }

    /// Set if YARN runs the job's driver.
    pub fn application_number(&self) -> Option<String> {
        let is_in_cluster_mode = self.program["properties"]["spark.submit.deployMode"] == "cluster";
        is_in_cluster_mode.then(|| Pretence::application_number(self.submitted().wall))
    }

    /// What Dataproc keeps in Cloud Storage.
    pub fn output(&self, now: Moment) -> Option<Output> {
        let of_driver = self.driver_output(now)?;
        let Some(number) = self.application_number() else { return Some(of_driver) };
        let has_failed = of_driver.text.contains(Pretence::FAILURE);
        let failure = if has_failed { Pretence::failed_application(&number) } else { String::new() };
        Some(Output { text: format!("Submitted application application_{number}\n{failure}"), ..of_driver })
    }

    pub fn driver_output(&self, now: Moment) -> Option<Output> {
        let seen = now.simulated.checked_sub(OUTPUT_DELAY)?;
        let mut statuses = self.history.iter().chain([&self.status]).skip_while(|it| it.state != State::Running);
        let start = statuses.next()?.since.simulated;
        let stop = statuses.next().map_or(seen, |it| it.since.simulated.min(seen));
        let mut text = Pretence(&self.arguments).output(stop.checked_sub(start)?);
        let is_whole = self.has_ended() && self.status.since.simulated <= seen;
        if is_whole && self.status.state == State::Error && !self.was_cut_off {
            text = format!("{text}{}\n", Pretence::FAILURE);
        }
        Some(Output { text, is_whole })
    }

    pub fn describe(&self) -> Value {
        let in_bucket = |name: String| format!("gs://{}/{name}", self.bucket);
        let status = |it: &Status| {
            let details = (it.state == State::Error).then(|| match self.was_cut_off {
                true => "The job was aborted, because its cluster was stopped or deleted.".to_owned(),
                false if self.application_number().is_some() => {
                    "Google Cloud Dataproc Agent reports job failure.".into()
                }
                false => format!("Job failed with message [{}].", Pretence::FAILURE),
            });
            json!({"state": it.state.to_string(), "details": details, "stateStartTime": timestamp(it.since.wall)})
        };
        without_zeros(json!({
            "reference": {"projectId": self.project, "jobId": self.id},
            "placement": {"clusterName": self.cluster_name, "clusterUuid": self.cluster_uuid},
            "labels": self.labels,
            self.sort.as_str(): self.program,
            "status": status(&self.status),
            "statusHistory": self.history.iter().map(status).collect::<Value>(),
            "driverControlFilesUri": in_bucket(self.folder()),
            "driverOutputResourceUri": in_bucket(self.output_name()),
            "jobUuid": self.uuid,
            "done": self.has_ended(),
        }))
    }
}
