//! What a cluster's recorded load shows. Time without samples shows nothing.

use crate::{
    automation::{Metrics, Point, Seconds},
    model::{APPS_PENDING, APPS_RUNNING, NODES_BUSY},
};

const IDLE_AFTER: Seconds = 2.0 * 3600.0;
/// The load of a watched cluster is fetched only every half hour.
const STALE_AFTER: Seconds = 3600.0;
/// Nearly a day, so that a nightly peak is in it.
const SHORTEST_RECORD: Seconds = 23.0 * 3600.0;
const MOST_MISSING: f64 = 0.05;

/// When the cluster's present run of samples without work began, if that is hours ago, and when the last of them was taken.
pub fn idle_since(metrics: &Metrics, fresh_for: Seconds, now: Seconds) -> Option<(Seconds, Seconds)> {
    let work = [APPS_RUNNING, APPS_PENDING, NODES_BUSY].into_iter().flat_map(|name| metrics.of(name));
    let worked_at = work.filter(|point| point.value > 0.0).map(|point| point.at).fold(f64::MIN, f64::max);
    let samples = metrics.of(APPS_RUNNING);
    let until = samples.last().filter(|last| now - last.at <= STALE_AFTER && last.at > worked_at)?.at;
    let is_unbroken = |[a, b]: &&[Point; 2]| a.at > worked_at && b.at - a.at <= fresh_for;
    let since = samples.array_windows().rev().take_while(is_unbroken).last()?[0].at;
    (until - since >= IDLE_AFTER).then_some((since, until))
}

pub struct Coverage {
    pub length: Seconds,
    /// The usual time between two samples.
    pub interval: Seconds,
}

/// `None` unless the record of busy nodes is long, whole and recent enough to size the cluster by.
pub fn coverage(metrics: &Metrics, fresh_for: Seconds, now: Seconds) -> Option<Coverage> {
    let samples = metrics.of(NODES_BUSY);
    let (first, last) = (samples.first()?.at, samples.last()?.at);
    let mut gaps: Vec<Seconds> = samples.array_windows().map(|[a, b]| b.at - a.at).collect();
    gaps.sort_by(f64::total_cmp);
    let (length, missing) = (last - first, gaps.iter().filter(|gap| **gap > fresh_for).sum::<f64>());
    let is_enough = length >= SHORTEST_RECORD && missing <= MOST_MISSING * length && now - last <= STALE_AFTER;
    is_enough.then(|| Coverage { length, interval: gaps[gaps.len() / 2].clamp(60.0, 3600.0) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: f64 = 3600.0;

    /// A sample every 5 minutes for `hours`. `value` gets the hour, and `None` leaves the sample out.
    fn recorded(name: &str, hours: u32, value: impl Fn(f64) -> Option<f64>) -> Metrics {
        let point = |index: u32| Some(Point { at: f64::from(index) * 300.0, value: value(f64::from(index) / 12.0)? });
        Metrics([(name.to_owned(), (0..=hours * 12).filter_map(point).collect())].into())
    }

    #[test]
    fn only_an_unbroken_and_recent_run_without_work_is_idle() {
        let idle =
            |value: fn(f64) -> Option<f64>, now| idle_since(&recorded(APPS_RUNNING, 6, value), 900.0, now * HOUR);
        assert_eq!(idle(|hour| Some(if hour < 3.0 { 1.0 } else { 0.0 }), 6.0), Some((3.0 * HOUR, 6.0 * HOUR)));
        assert_eq!(idle(|hour| Some(if hour == 5.0 { 1.0 } else { 0.0 }), 6.0), None);
        assert_eq!(idle(|hour| (!(4.0..5.0).contains(&hour)).then_some(0.0), 6.0), None);
        assert_eq!([idle(|_| Some(0.0), 8.0), idle(|_| None, 6.0)], [None, None]);
    }

    #[test]
    fn a_short_old_or_holed_record_sizes_nothing() {
        let covers = |hours, value: fn(f64) -> Option<f64>, now| {
            coverage(&recorded(NODES_BUSY, hours, value), 900.0, now * HOUR).is_some()
        };
        assert!(covers(24, |_| Some(1.0), 24.0));
        assert!(!covers(12, |_| Some(1.0), 12.0));
        assert!(!covers(24, |_| Some(1.0), 26.0));
        assert!(!covers(24, |hour| (!(2.0..5.0).contains(&hour)).then_some(1.0), 24.0));
    }
}
