//! A step. It runs nothing, and simulates the outcome that its program's arguments ask for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::new_id;
use crate::{clock::Moment, pretence::Pretence};

const CANCELLING: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StepState {
    Pending,
    CancelPending,
    Running,
    Completed,
    Cancelled,
    Failed,
    /// Valid as a filter. No simulated step is ever in this state.
    Interrupted,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OnFailure {
    TerminateJobFlow,
    TerminateCluster,
    CancelAndWait,
    Continue,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Program {
    pub jar: String,
    pub main_class: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub properties: Vec<Property>,
}

impl Program {
    /// The arguments that reach the user's program, without those that a runner and its command take for themselves.
    pub fn pretence(&self) -> Pretence<'_> {
        let position = |from: usize, is_it: fn(&str) -> bool| {
            (from..self.args.len()).step_by(2).find(|index| is_it(&self.args[*index]))
        };
        // The commands' options are taken to come in pairs.
        let file = match (self.runner(), self.args.first().map(String::as_str)) {
            (Some("script"), _) => Some(0),
            (Some(_), Some("spark-submit")) => position(1, |word| !word.starts_with('-')),
            (Some(_), Some("hive")) => position(1, |word| word == "-f").map(|option| option + 1),
            _ => None,
        };
        Pretence(self.args.get(file.map_or(0, |file| file + 1)..).unwrap_or_default())
    }

    pub fn is_in_cluster_mode(&self) -> bool {
        self.args.first().is_some_and(|it| it == "spark-submit")
            && self.args.windows(2).any(|it| it == ["--deploy-mode", "cluster"])
    }

    /// `command` or `script`, unless the JAR is the user's own.
    pub fn runner(&self) -> Option<&str> {
        self.jar.rsplit('/').next()?.strip_suffix("-runner.jar").filter(|name| ["command", "script"].contains(name))
    }

    pub fn characters(&self) -> usize {
        let properties = self.properties.iter().flat_map(|property| [&property.key, &property.value]);
        let strings = [&self.jar].into_iter().chain(&self.main_class).chain(&self.args).chain(properties);
        strings.map(|text| text.chars().count()).sum()
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Property {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub name: String,
    pub program: Program,
    pub on_failure: OnFailure,
    pub execution_role: Option<String>,
    pub state: StepState,
    /// When it will finish, or finish being cancelled.
    pub due: Option<Duration>,
    pub created: f64,
    pub started: Option<f64>,
    pub ended: Option<f64>,
    /// `started` and `ended` in simulated time.
    pub ran_from: Option<Duration>,
    pub ran_until: Option<Duration>,
    /// Why it was cancelled.
    pub reason: Option<String>,
}

impl Step {
    pub fn new(name: String, program: Program, on_failure: OnFailure, role: Option<String>, now: Moment) -> Self {
        Self {
            id: new_id("s"),
            name,
            program,
            on_failure,
            execution_role: role,
            state: StepState::Pending,
            due: None,
            created: now.wall,
            started: None,
            ended: None,
            ran_from: None,
            ran_until: None,
            reason: None,
        }
    }

    pub fn is_active(&self) -> bool {
        self.ended.is_none()
    }

    /// Whether it counts against the cluster's step concurrency.
    pub fn holds_slot(&self) -> bool {
        self.started.is_some() && self.is_active()
    }

    pub fn start(&mut self, now: Moment) {
        (self.state, self.started, self.ran_from) = (StepState::Running, Some(now.wall), Some(now.simulated));
        self.due = Some(now.simulated + self.program.pretence().duration());
    }

    /// Asks the step to stop. Returns false if it has already ended.
    pub fn cancel(&mut self, now: Moment) -> bool {
        if matches!(self.state, StepState::Pending | StepState::Running) {
            (self.state, self.due) = (StepState::CancelPending, Some(now.simulated + CANCELLING));
            self.reason = Some("Cancelled by user request.".into());
        }
        self.state == StepState::CancelPending
    }

    pub fn finish(&mut self, now: Moment) {
        let outcome = match self.state {
            StepState::CancelPending => StepState::Cancelled,
            _ if self.program.pretence().fails() => StepState::Failed,
            _ => StepState::Completed,
        };
        self.end(outcome, now);
    }

    /// Cancels the step at once, because its cluster will not run it.
    pub fn abandon(&mut self, now: Moment) {
        self.reason.get_or_insert_with(|| "The cluster is ending, or an earlier step has failed.".into());
        self.end(StepState::Cancelled, now);
    }

    fn end(&mut self, state: StepState, now: Moment) {
        (self.state, self.ended, self.due) = (state, Some(now.wall), None);
        self.ran_until = Some(now.simulated);
    }
}
