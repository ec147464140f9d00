//! Every decision that Muster takes by metrics and the clock, as pure functions.
//!
//! ```text
//! Steering (from the document) + Memory + Scene (the cluster now) ── steer ──▶ Verdict
//! ```
//!
//! The worker carries verdicts out. A backtest asks [`group::decide`], the same function, about a simulated cluster.

pub mod backtest;
pub mod check;
mod condition;
pub mod cron;
mod demand;
mod evaluate;
pub mod group;
mod idle;
mod series;
mod spec;
mod state;
#[cfg(test)]
mod tests;

pub use evaluate::{Cause, Command, GroupSnapshot, Resize, Snapshot, Verdict, evaluate};
pub use series::{Metrics, Point, Seconds, averaged, seconds, timestamp};
pub use spec::AutomationSpec;
pub use state::{AutomationState, GroupAutomationState};

/// So that the warning of even a short life falls between two looks.
pub const SHORTEST_NOTICE: Seconds = 60.0;

/// How long before an end users are warned of it.
pub fn notice(life: Seconds) -> Seconds {
    (life / 4.0).min(3600.0)
}

/// A number for a sentence: whole, or with as many decimals as matter.
pub fn plain(value: f64) -> String {
    let scale = if value.abs() < 1.0 { 1000.0 } else { 100.0 };
    ((value * scale).round() / scale + 0.0).to_string()
}

/// A length of time for a sentence.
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
