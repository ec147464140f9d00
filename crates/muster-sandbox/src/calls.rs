//! The log of calls that the clouds received, for tests to assert on.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::Value;

const MAX_CALLS: usize = 50_000;
const MAX_BODY_BYTES: usize = 16 << 20;

/// The status logged for a call whose connection was broken instead of answered.
pub const NO_STATUS: u16 = 0;

#[derive(Debug, Clone, Serialize)]
pub struct LoggedCall {
    pub cloud: &'static str,
    pub operation: String,
    pub mutating: bool,
    pub request: Value,
    pub status: u16,
    pub throttled: bool,
    /// Whether an injected fault hit the call.
    pub faulted: bool,
    /// When it arrived, in seconds since 1970.
    pub at: f64,
    #[serde(skip)]
    pub body_bytes: usize,
}

/// Keeps the newest calls, within a bound on both their number and their size.
#[derive(Default)]
pub struct CallLog {
    calls: VecDeque<LoggedCall>,
    body_bytes: usize,
}

impl CallLog {
    pub fn record(&mut self, call: LoggedCall) {
        self.body_bytes += call.body_bytes;
        self.calls.push_back(call);
        while (self.calls.len() > MAX_CALLS || self.body_bytes > MAX_BODY_BYTES)
            && let Some(oldest) = self.calls.pop_front()
        {
            self.body_bytes -= oldest.body_bytes;
        }
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &LoggedCall> {
        self.calls.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_calls_make_room() {
        let mut log = CallLog::default();
        for operation in ["first", "second", "third"] {
            log.record(LoggedCall {
                cloud: "aws",
                operation: operation.into(),
                mutating: false,
                request: Value::Null,
                status: 200,
                throttled: false,
                faulted: false,
                at: 0.0,
                body_bytes: MAX_BODY_BYTES / 2,
            });
        }
        assert_eq!(log.oldest_first().map(|call| &call.operation).collect::<Vec<_>>(), ["second", "third"]);
    }
}
