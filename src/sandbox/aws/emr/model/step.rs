//! A step: a job that does nothing, takes three seconds, and fails if one of its arguments is `fail`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::new_id;
use crate::sandbox::clock::Moment;

const RUNNING: Duration = Duration::from_secs(3);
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
    /// Valid as a filter. No simulated step is ever in it.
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
        (self.state, self.started, self.due) = (StepState::Running, Some(now.wall), Some(now.simulated + RUNNING));
    }

    /// Asks the step to stop, and answers whether it still could.
    pub fn cancel(&mut self, now: Moment) -> bool {
        if matches!(self.state, StepState::Pending | StepState::Running) {
            (self.state, self.due) = (StepState::CancelPending, Some(now.simulated + CANCELLING));
        }
        self.state == StepState::CancelPending
    }

    pub fn finish(&mut self, now: Moment) {
        let outcome = match self.state {
            StepState::CancelPending => StepState::Cancelled,
            _ if self.program.args.iter().any(|argument| argument == "fail") => StepState::Failed,
            _ => StepState::Completed,
        };
        self.end(outcome, now);
    }

    /// Cancels the step at once, because its cluster will not run it.
    pub fn abandon(&mut self, now: Moment) {
        self.end(StepState::Cancelled, now);
    }

    fn end(&mut self, state: StepState, now: Moment) {
        (self.state, self.ended, self.due) = (state, Some(now.wall), None);
    }
}
