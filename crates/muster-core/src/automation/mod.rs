//! Every decision that Muster makes from metrics and the clock, as pure functions.
//!
//! ```text
//! AutomationSpec (from the document) + AutomationState + Snapshot (the cluster now) ── evaluate ──▶ Verdict
//! ```
//!
//! The worker carries out each verdict. A backtest calls the same [`group::decide`] on a simulated cluster.

pub mod backtest;
pub mod check;
mod condition;
pub mod cron;
mod demand;
mod evaluate;
pub mod group;
mod idle;
mod limit;
mod series;
mod spec;
mod state;
#[cfg(test)]
mod tests;

pub use evaluate::{Cause, Command, GroupSnapshot, Resize, Snapshot, Verdict, evaluate};
pub use limit::Limit;
pub use series::{Metrics, Point, Seconds, averaged, seconds, timestamp};
pub use spec::AutomationSpec;
pub use state::{AutomationState, GroupAutomationState};

/// The minimum warning time, so that a check happens within it even for a short-lived cluster.
pub const SHORTEST_NOTICE: Seconds = 60.0;

/// How long before termination users are warned: a quarter of `life`, and at most an hour.
pub fn notice(life: Seconds) -> Seconds {
    (life / 4.0).min(3600.0)
}

/// Formats a number for a message, with at most two decimals, or three below 1.
pub fn plain(value: f64) -> String {
    let scale = if value.abs() < 1.0 { 1000.0 } else { 100.0 };
    ((value * scale).round() / scale + 0.0).to_string()
}

/// Formats a duration for a message, rounded to one unit.
fn roughly(length: Seconds) -> String {
    match length {
        ..120.0 => format!("{length:.0}s"),
        ..7200.0 => format!("{:.0}m", length / 60.0),
        _ => format!("{:.0}h", length / 3600.0),
    }
}

pub fn in_utc(at: Seconds) -> String {
    timestamp(at).format("%F %T UTC").to_string()
}
