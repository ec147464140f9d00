//! A run: a cluster that lives for its steps, with their result and what they cost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{JobError, JobState, Paging, Step, StepSource, StepState, Timestamp, time_taken};
use crate::word_enum;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// Also the id of its job.
    pub id: Uuid,
    /// Many runs can have the same name.
    pub name: String,
    pub team: String,
    pub state: JobState,
    /// What the run is doing, until it has ended.
    pub progress: Option<String>,
    pub error: Option<JobError>,
    /// The variables that its document used, as text. One that is used in a secret is `[redacted]`.
    pub variables: BTreeMap<String, String>,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    /// In the order in which they run, with every attempt.
    pub steps: Vec<Step>,
    /// Where the time went so far. The parts add up to the run's duration.
    pub phases: Vec<RunPhase>,
    /// What its cluster has cost so far: an estimate in US dollars. `null` if no node had a price.
    pub cost: Option<f64>,
    /// The hours of the nodes that had no price, and are missing from `cost`.
    pub unpriced_node_hours: f64,
    /// The pipeline that the run belongs to, unless that has been deleted.
    pub pipeline_id: Option<Uuid>,
    /// The due time of the pipeline that the run is for. `null` for a run that somebody started by hand.
    pub due_at: Option<Timestamp>,
    pub retry_of: Option<Uuid>,
    /// The run that retries this one.
    pub retried_as: Option<Uuid>,
    pub requested_by: String,
    pub simulated: bool,
    /// When it was requested.
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

word_enum! {
    /// `waiting` lasts until the provider accepts the cluster, and `starting` until the cluster is ready. A `step` includes
    /// the wait for its turn. `ending` includes the time for which a failed run keeps its cluster.
    pub enum RunPhaseType { Waiting, Starting, Step, Ending }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunPhase {
    #[serde(rename = "type")]
    pub phase_type: RunPhaseType,
    pub step_id: Option<Uuid>,
    pub seconds: i64,
}

/// The answer to starting, cancelling or retrying a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunAccepted {
    pub run: Run,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct RunFilter {
    pub team: Option<String>,
    pub name: Option<String>,
    pub pipeline_id: Option<Uuid>,
    /// `running` also finds the runs that are `queued` or `waiting`, since a run under way switches between the three.
    pub state: Option<JobState>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct RetryRequest {
    /// A step's name or id. The steps before it are left out.
    pub from_step: Option<String>,
}

/// The moments that divide a run's time.
pub struct Milestones {
    pub started_at: Timestamp,
    pub accepted_at: Option<Timestamp>,
    pub ready_at: Option<Timestamp>,
    /// The id and the end of each step that has got its turn.
    pub steps: Vec<(Uuid, Option<Timestamp>)>,
    /// The run's end, or now.
    pub until: Timestamp,
}

impl Milestones {
    /// A step's times come from the provider's clock, so each moment is held between the one before it and `until`.
    pub fn phases(&self) -> Vec<RunPhase> {
        use RunPhaseType::*;
        let before = [(Waiting, None, self.accepted_at), (Starting, None, self.ready_at)];
        let steps = self.steps.iter().map(|(id, end)| (Step, Some(*id), *end));
        let (total, mut passed, mut all) = ((self.until - self.started_at).num_seconds().max(0), 0, Vec::new());
        for (phase_type, step_id, end) in before.into_iter().chain(steps).chain([(Ending, None, None)]) {
            let reached = end.map_or(total, |end| (end - self.started_at).num_seconds().clamp(passed, total));
            all.push(RunPhase { phase_type, step_id, seconds: reached - passed });
            passed = reached;
            if end.is_none() {
                break;
            }
        }
        all
    }
}

impl JobState {
    /// The state of a run's job as pages show it. The job switches between `queued`, `running` and `waiting` at each look.
    pub fn for_people(self) -> Self {
        if matches!(self, Self::Queued | Self::Waiting) { Self::Running } else { self }
    }
}

impl Run {
    pub fn seconds(&self) -> i64 {
        self.phases.iter().map(|phase| phase.seconds).sum()
    }

    /// For a pipeline's run: the day that it is for.
    pub fn day(&self) -> &str {
        self.variables.get(super::DATE_VARIABLE).map_or("", String::as_str)
    }

    pub fn took(&self) -> String {
        time_taken(self.seconds())
    }

    /// Such as "Starting", or "load, attempt 2".
    pub fn title_of(&self, phase: &RunPhase) -> String {
        match (phase.phase_type, self.steps.iter().find(|step| Some(step.id) == phase.step_id)) {
            (_, Some(step)) => step.title(),
            (RunPhaseType::Waiting, _) => "Waiting".into(),
            (RunPhaseType::Starting, _) => "Starting the cluster".into(),
            _ if self.failed_step().is_some() => "After the failure, until the cluster has ended".into(),
            _ => "Ending the cluster".into(),
        }
    }

    /// The document's first step that has failed in its last attempt.
    pub fn failed_step(&self) -> Option<&Step> {
        self.own_steps().find(|step| step.state == StepState::Failed)
    }

    /// The first step that did not succeed, if a retry from there would leave any step out.
    pub fn resumable_step(&self) -> Option<&Step> {
        let (index, step) = self.own_steps().enumerate().find(|(_, step)| step.error.is_some())?;
        (index > 0).then_some(step)
    }

    /// The last attempt at each of the document's steps.
    pub fn own_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.source == StepSource::Document && step.retried_as.is_none())
    }

    pub fn standing(&self) -> JobState {
        self.state.for_people()
    }

    /// Whether `cost` has some of the nodes, but not all.
    pub fn lacks_prices(&self) -> bool {
        self.cost.is_some() && self.unpriced_node_hours > 0.0
    }

    pub fn can_be_retried(&self) -> bool {
        matches!(self.state, JobState::Failed | JobState::Cancelled) && self.retried_as.is_none()
    }

    /// For whoever is about to cancel it.
    pub fn effect_of_cancel(&self) -> &'static str {
        "Cancelling stops its steps, and terminates its cluster. What the steps have written elsewhere stays."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(accepted: Option<i64>, ready: Option<i64>, steps: &[Option<i64>], until: i64) -> Vec<i64> {
        let at = |second| Timestamp::from_timestamp(1000 + second, 0).unwrap();
        let milestones = Milestones {
            started_at: at(0),
            accepted_at: accepted.map(at),
            ready_at: ready.map(at),
            steps: steps.iter().map(|end| (Uuid::nil(), end.map(at))).collect(),
            until: at(until),
        };
        milestones.phases().iter().map(|phase| phase.seconds).collect()
    }

    #[test]
    fn the_phases_add_up_and_stop_at_the_one_that_is_under_way() {
        assert_eq!(seconds(Some(2), Some(10), &[Some(30), Some(70)], 100), [2, 8, 20, 40, 30]);
        assert_eq!(seconds(Some(2), Some(10), &[None, None], 25), [2, 8, 15]);
        assert_eq!(seconds(Some(2), None, &[], 50), [2, 48]);
        assert_eq!(seconds(None, None, &[], 5), [5]);
    }

    #[test]
    fn a_providers_wrong_clock_makes_no_phase_negative_or_too_long() {
        assert_eq!(seconds(Some(2), Some(10), &[Some(-50), Some(900)], 100), [2, 8, 0, 90, 0]);
    }
}
