//! What to do when a job has sent a call and the provider does not show the effect.
//!
//! Reads lag behind writes, so for a while the missing effect means nothing and the job waits. After that, the adapter
//! chooses between sending the call again and failing.

use std::time::Duration;

use muster_core::model::Fault;

use crate::{Next, Sent};

/// How long ago this job last sent `call`, if it has.
pub fn age_of<C: PartialEq>(call: &C, sent: &[Sent<C>]) -> Option<Duration> {
    sent.iter().filter(|sent| sent.call == *call).map(|sent| sent.age).min()
}

pub fn was_sent<C: PartialEq>(call: &C, sent: &[Sent<C>]) -> bool {
    age_of(call, sent).is_some()
}

/// For how long after a call a provider may still show the state before the call.
#[derive(Debug, Clone, Copy)]
pub struct ReadLag(pub Duration);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallState {
    Unsent,
    /// Sent so recently that a read may be stale.
    Recent,
    /// Sent long enough ago for any read to show the effect.
    Overdue,
}

impl ReadLag {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn has_passed(self, age: Duration) -> bool {
        age >= self.0
    }

    pub fn state_of<C: PartialEq>(self, call: &C, sent: &[Sent<C>]) -> CallState {
        match age_of(call, sent) {
            None => CallState::Unsent,
            Some(age) if self.has_passed(age) => CallState::Overdue,
            Some(_) => CallState::Recent,
        }
    }

    /// Sends `call`, waits out the lag with the progress text `waiting`, and sends the call again.
    pub fn send_repeatedly<C: PartialEq>(self, call: C, sent: &[Sent<C>], waiting: impl Into<String>) -> Next<C> {
        match self.state_of(&call, sent) {
            CallState::Unsent | CallState::Overdue => Next::Send(call),
            CallState::Recent => Next::Wait(waiting.into()),
        }
    }

    /// Sends `call`, waits out the lag, and fails with `no_effect`. For calls where a repeat would only fail the same
    /// way, or would undo somebody else's change.
    pub fn send_once<C: PartialEq>(
        self,
        call: C,
        sent: &[Sent<C>],
        waiting: impl Into<String>,
        no_effect: Fault,
    ) -> Next<C> {
        match self.state_of(&call, sent) {
            CallState::Unsent => Next::Send(call),
            CallState::Recent => Next::Wait(waiting.into()),
            CallState::Overdue => Next::Failed(no_effect),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_send_of_the_same_call_decides() {
        let (lag, fault) = (ReadLag::seconds(60), Fault::permanent("No effect."));
        let (send, wait) = (Next::Send("grow"), Next::Wait("waiting".into()));
        let cases = [
            (vec![], &send, &send),
            (vec![("shrink", 1)], &send, &send),
            (vec![("grow", 59)], &wait, &wait),
            (vec![("grow", 600), ("grow", 1)], &wait, &wait),
            (vec![("grow", 60)], &send, &Next::Failed(fault.clone())),
        ];
        for (calls, repeatedly, once) in cases {
            let sent: Vec<_> = calls.iter().map(|&(call, age)| Sent { call, age: Duration::from_secs(age) }).collect();
            assert_eq!(&lag.send_repeatedly("grow", &sent, "waiting"), repeatedly, "{calls:?}");
            assert_eq!(&lag.send_once("grow", &sent, "waiting", fault.clone()), once, "{calls:?}");
        }
    }
}
