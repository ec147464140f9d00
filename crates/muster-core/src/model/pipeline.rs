//! A pipeline: a saved run, with a schedule.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Issue, JobState, Paging, ParameterValue, Timestamp, annotations::slug};
use crate::{automation::cron::Times, word_enum};

/// The variable that every run of a pipeline has: the local day of its due time.
pub const DATE_VARIABLE: &str = "date";
pub const MAX_BACKFILL: usize = 1000;

/// What a user saves as a pipeline.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = [
    "id", "owner", "saved_at", "stopped_because", "next_due_times", "under_way", "waiting", "last_results", "warnings",
]))]
pub struct PipelineDefinition {
    /// Also the name of its runs. In a request, the address gives the name.
    #[schemars(transform = slug)]
    pub name: String,
    /// Optional if you are in only one team.
    pub team: Option<String>,
    /// Minute, hour, day of the month, month and day of the week. Without it, the pipeline runs only when asked to.
    #[schemars(length(max = 200), extend("examples" = ["0 2 * * *"]))]
    pub cron: Option<String>,
    /// The name of a time zone, such as Europe/Berlin.
    #[schemars(length(max = 100), extend("default" = "UTC"))]
    pub timezone: Option<String>,
    /// The most runs that are under way at once.
    #[schemars(range(min = 1, max = 100), extend("default" = 1))]
    pub max_concurrent: Option<u32>,
    /// Turns the schedule off. Left out: stays as it is.
    pub paused: Option<bool>,
    /// The document of a run. It can use `${var.date}`, the local day of the due time.
    pub document: Option<Value>,
    /// In place of `document`: a template with `steps`. Each run uses its newest version.
    pub template: Option<String>,
    /// For `template`. A value can use `${var.date}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, ParameterValue>,
    /// For `template`, if the team has several accounts of its kind.
    pub account: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pipeline {
    pub id: Uuid,
    /// With `[redacted]` for each secret.
    #[serde(flatten)]
    pub definition: PipelineDefinition,
    /// Who saved it last. Its schedule and its backfills run with this user's rights.
    pub owner: String,
    pub saved_at: Timestamp,
    /// Why Muster starts none of its runs at present.
    pub stopped_because: Option<String>,
    /// The next five. Empty while it is paused.
    pub next_due_times: Vec<Timestamp>,
    /// How many of its runs have not ended.
    pub under_way: i64,
    /// How many due times wait for their turn.
    pub waiting: i64,
    /// The states of its ten newest runs, newest first.
    pub last_results: Vec<JobState>,
    /// Only in the answer to a save.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Issue>,
    /// Increases with each change.
    #[serde(skip)]
    pub version: i32,
}

word_enum! {
    /// `waiting` is for a free place under `max_concurrent`, or under the team's limits. `missed` means that no run was
    /// started. The other states are those of the due time's newest run.
    pub enum DueState { Waiting, Missed, AwaitingApproval, Running, Succeeded, Failed, Cancelled }
}

impl DueState {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// One time at which a pipeline was due, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct DueTime {
    pub due_at: Timestamp,
    /// The value of the variable `date`.
    pub date: NaiveDate,
    pub state: DueState,
    /// Why it was missed, or what it waits for.
    pub reason: Option<String>,
    /// Its newest run, until that is deleted with old jobs.
    pub run_id: Option<Uuid>,
    /// Whether a backfill asked for it last.
    pub backfill: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PipelineFilter {
    pub team: Option<String>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct DueTimeFilter {
    /// Picks the team when several of your teams use the pipeline's name.
    pub team: Option<String>,
    pub state: Option<DueState>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PipelineRunRequest {
    /// Values for the document's variables, or for the template's parameters. `date` is today unless you give it.
    #[serde(default)]
    pub variables: BTreeMap<String, ParameterValue>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct BackfillRequest {
    /// The first day, such as 2027-01-31, in the pipeline's time zone.
    pub from: String,
    /// The last day. It is included.
    pub to: String,
    /// Only say what would be queued.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backfill {
    /// The due times that now wait for a run, oldest first.
    pub queued: Vec<Timestamp>,
    /// How many due times were left out because they have succeeded.
    pub succeeded: usize,
    /// How many were left out because they are waiting or running already.
    pub under_way: usize,
}

impl PipelineDefinition {
    /// Without a schedule, a backfill has one due time at the start of each day.
    pub fn times(&self) -> Result<Times, Vec<Issue>> {
        Times::new(self.cron.as_deref().unwrap_or("0 0 * * *"), self.zone())
    }

    pub fn zone(&self) -> &str {
        self.timezone.as_deref().map_or("UTC", str::trim)
    }

    pub fn is_paused(&self) -> bool {
        self.paused == Some(true)
    }

    pub fn most_at_once(&self) -> i64 {
        self.max_concurrent.unwrap_or(1).into()
    }

    pub fn team_name(&self) -> &str {
        self.team.as_deref().unwrap_or_default()
    }

    /// The due times of its schedule. None while it is paused.
    pub fn due_after(&self, at: Timestamp, count: usize) -> Vec<Timestamp> {
        let times = self.times().ok().filter(|_| self.cron.is_some() && !self.is_paused());
        times.map(|times| times.after(at).take(count).collect()).unwrap_or_default()
    }

    /// A due time as the clock in its time zone shows it.
    pub fn local_time(&self, at: &Timestamp) -> String {
        self.times().map_or_else(|_| at.to_string(), |times| times.in_words(*at))
    }
}

impl Pipeline {
    /// One word for lists.
    pub fn standing(&self) -> &'static str {
        match (&self.stopped_because, self.definition.is_paused(), &self.definition.cron) {
            (Some(_), ..) => "stopped",
            (_, true, _) => "paused",
            (.., None) => "manual",
            _ => "scheduled",
        }
    }

    /// For whoever is about to delete it.
    pub fn effect_of_delete(&self) -> &'static str {
        "Its schedule, its backfills and its record of which days have succeeded are deleted. Runs that are under way go on."
    }
}

impl Backfill {
    /// Such as "28 runs. Left out: 2 already succeeded."
    pub fn in_words(&self) -> String {
        let left_out = [(self.succeeded, "already succeeded"), (self.under_way, "waiting or running already")];
        let left_out = left_out
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, why)| format!(" Left out: {count} {why}."));
        format!("{}.{}", super::counted(self.queued.len() as u64, "run"), left_out.collect::<String>())
    }
}

/// A day as users write it.
pub fn read_day(text: &str) -> Result<NaiveDate, &'static str> {
    let day = NaiveDate::parse_from_str(text.trim(), "%F").ok();
    day.filter(|day| (1970..=9999).contains(&chrono::Datelike::year(day)))
        .ok_or("expected a day that exists, written as in 2027-01-31")
}
