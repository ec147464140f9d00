//! Simulated time, which can run fast, jump ahead or stand still while the wall clock goes on.

use std::time::Duration;

use anyhow::ensure;
use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};

/// Slow enough that simulated time cannot overflow in any run.
const MAX_SPEED: f64 = 1e6;

pub fn timestamp(wall: f64) -> String {
    let time = DateTime::from_timestamp_millis((wall * 1000.0) as i64).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// One instant on both clocks. Simulated time decides what happens; the wall clock dates it on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// Since the sandbox first started.
    pub simulated: Duration,
    /// Seconds since the Unix epoch.
    pub wall: f64,
}

impl Moment {
    /// The moment between this one and `later` at which simulated time read `simulated`.
    ///
    /// Nothing runs in the background, so events are noticed after the fact. Dating them in proportion keeps their
    /// timestamps in order and in the past, however the clock was driven in between.
    pub fn towards(self, later: Moment, simulated: Duration) -> Moment {
        let whole = later.simulated.saturating_sub(self.simulated);
        let part = simulated.saturating_sub(self.simulated);
        let share = if whole.is_zero() { 1.0 } else { part.div_duration_f64(whole) };
        let wall = self.wall + (later.wall - self.wall) * share;
        Moment { simulated, wall: (wall * 1000.0).round() / 1000.0 }
    }
}

/// Seconds since the Unix epoch, to the millisecond.
pub fn wall_time() -> f64 {
    chrono::Utc::now().timestamp_millis() as f64 / 1000.0
}

/// Simulated time as a function of wall time. A stored clock therefore keeps running while the sandbox is down.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    anchor: Moment,
    speed: f64,
}

impl Clock {
    pub fn starting_at(wall: f64) -> Self {
        Self { anchor: Moment { simulated: Duration::ZERO, wall }, speed: 1.0 }
    }

    pub fn at(&self, wall: f64) -> Moment {
        let elapsed = Duration::try_from_secs_f64((wall - self.anchor.wall) * self.speed).unwrap_or_default();
        Moment { simulated: self.anchor.simulated.saturating_add(elapsed), wall }
    }

    pub fn speed(&self) -> f64 {
        self.speed
    }

    pub fn set_speed(&mut self, speed: f64, wall: f64) -> anyhow::Result<()> {
        ensure!((0.0..=MAX_SPEED).contains(&speed), "speed must be between 0 and {MAX_SPEED}, not {speed}");
        *self = Self { anchor: self.at(wall), speed };
        Ok(())
    }

    pub fn advance(&mut self, by: Duration) {
        self.anchor.simulated = self.anchor.simulated.saturating_add(by);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_speed_applies_from_then_on() {
        let mut clock = Clock::starting_at(100.0);
        clock.set_speed(10.0, 102.0).unwrap();
        assert_eq!(clock.at(103.0).simulated, Duration::from_secs(12));
    }

    #[test]
    fn a_frozen_clock_moves_only_when_advanced() {
        let mut clock = Clock::starting_at(100.0);
        clock.set_speed(0.0, 100.0).unwrap();
        clock.advance(Duration::from_secs(900));
        assert_eq!(clock.at(500.0), Moment { simulated: Duration::from_secs(900), wall: 500.0 });
    }

    #[test]
    fn impossible_speeds_are_refused() {
        for speed in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(Clock::starting_at(0.0).set_speed(speed, 0.0).is_err(), "{speed}");
        }
    }

    #[test]
    fn an_event_noticed_late_is_dated_in_proportion() {
        let before = Moment { simulated: Duration::ZERO, wall: 100.0 };
        let after = Moment { simulated: Duration::from_secs(1000), wall: 102.0 };
        assert_eq!(before.towards(after, Duration::from_secs(250)).wall, 100.5);
    }
}
