//! Chooses how a job goes on after it has observed its resource and asked the adapter.

use std::time::Duration;

use muster_core::model::{JobError, JobErrorCode, Phase};
use muster_providers::{Goal, Next, PlannedCall};
use serde_json::Value;

use crate::{
    app::clusters::observations,
    worker::{outcome::Outcome, retry},
};

pub struct Facts<'a> {
    pub goal: &'a Goal<Value>,
    /// `None` after the provider's first "no such cluster", which is too little to act on.
    pub phase: Option<Phase>,
    pub is_tearing_down: bool,
    /// The job may not send anything.
    pub only_observes: bool,
    /// The time since the job's last call, or since the job was queued.
    pub waited: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Outcome(Outcome),
    Send(PlannedCall),
}

impl Facts<'_> {
    /// The observation overrules the adapter's `next`. For example, an ended resource starts another iteration.
    pub fn decide(&self, next: Next<PlannedCall>) -> Decision {
        Decision::Outcome(match (self.phase, next) {
            (None, _) => Outcome::Wait(observations::UNKNOWN.into()),
            (Some(Phase::Ended(_)), _) => Outcome::Again,
            _ if self.is_tearing_down && !matches!(self.goal, Goal::Discard(_)) => Outcome::Again,
            _ if self.only_observes => Outcome::Done,
            (_, Next::Done) => Outcome::Done,
            (_, Next::Wait(progress)) if self.is_overdue() => {
                let hint = "The provider may still finish. Apply again to go on waiting.";
                let message = format!("Not finished after two hours. {progress}");
                Outcome::Failed(JobError::new(JobErrorCode::TimedOut, message, Some(hint)))
            }
            (_, Next::Wait(progress)) => Outcome::Wait(progress),
            (_, Next::Send(call)) => return Decision::Send(call),
            (_, Next::Failed(fault) | Next::Abandon(fault)) => Outcome::Failed((&fault).into()),
        })
    }

    /// A create has its own time limit in `provisioning`, and an end has none.
    fn is_overdue(&self) -> bool {
        !self.goal.destroys() && self.phase != Some(Phase::Starting) && self.waited > retry::CHANGE_TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use muster_core::model::{Ending, Fault, Repeat, Tags};
    use muster_providers::{DesiredChange, DesiredSpec};

    use super::*;

    fn in_words(decision: Decision) -> String {
        match decision {
            Decision::Send(_) => "send".into(),
            Decision::Outcome(Outcome::Failed(error)) => error.code.to_string(),
            Decision::Outcome(Outcome::Wait(_)) => "wait".into(),
            Decision::Outcome(outcome) => format!("{outcome:?}").to_lowercase(),
        }
    }

    #[test]
    fn the_adapter_is_followed_unless_the_resource_has_gone_or_the_job_has_waited_too_long() {
        let now = DesiredSpec { spec: Value::Null, tags: Tags::new() };
        let converge = Goal::Converge(DesiredChange {
            now,
            earlier: Vec::new(),
            resize: Vec::new(),
            is_new: false,
            is_successor: false,
        });
        let (end, discard) = (Goal::End(None), Goal::Discard(None));
        let (send, wait) = (
            Next::Send(PlannedCall { call: Value::Null, repeat: Repeat::Safe, summary: String::new() }),
            Next::Wait("Resizing".into()),
        );
        let ready = Facts {
            goal: &converge,
            phase: Some(Phase::Ready),
            is_tearing_down: false,
            only_observes: false,
            waited: Duration::ZERO,
        };
        let late = Facts { waited: retry::CHANGE_TIMEOUT + Duration::from_secs(1), ..ready };
        for (row, (facts, next, expected)) in [
            (Facts { ..ready }, &Next::Done, "done"),
            (Facts { ..ready }, &send, "send"),
            (Facts { ..ready }, &wait, "wait"),
            (Facts { ..ready }, &Next::Failed(Fault::permanent("No.")), "provider_refused"),
            (Facts { phase: None, ..ready }, &Next::Done, "wait"),
            (Facts { phase: Some(Phase::Ended(Ending::Failed)), ..ready }, &Next::Done, "again"),
            (Facts { only_observes: true, ..ready }, &send, "done"),
            (Facts { is_tearing_down: true, ..ready }, &send, "again"),
            (Facts { is_tearing_down: true, goal: &discard, ..ready }, &send, "send"),
            (Facts { ..late }, &wait, "timed_out"),
            (Facts { phase: Some(Phase::Starting), ..late }, &wait, "wait"),
            (Facts { goal: &end, ..late }, &wait, "wait"),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(in_words(facts.decide(next.clone())), expected, "row {row}");
        }
    }
}
