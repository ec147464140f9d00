//! Whether a condition holds.

use super::{Metrics, Point, Seconds, plain, roughly};
use crate::model::{COMMON_METRICS, Condition, MetricCadence, MetricSource, Operator, Statistic};

/// A sample stays fresh at least this long, however short the period, so that it has time to reach an evaluation.
const LEAST_FRESHNESS: Seconds = 15.0;
/// A pause between samples of up to this length never counts as a gap.
const SHORTEST_GAP: Seconds = 300.0;

pub struct Examination {
    pub holds: bool,
    /// The time of the newest sample.
    pub as_of: Option<Seconds>,
    /// The values seen, or why there are too few samples.
    pub account: String,
}

/// How far back from now a condition reads samples.
pub fn reach(condition: &Condition, cadence: &MetricCadence) -> Seconds {
    length(condition) + freshness(condition, cadence)
}

fn freshness(condition: &Condition, cadence: &MetricCadence) -> Seconds {
    let (period, is_collected) = (
        condition.period().seconds(),
        cadence.source != MetricSource::None && COMMON_METRICS.contains(&&*condition.metric),
    );
    if is_collected { period + cadence.fresh_for.as_secs_f64() } else { (2.0 * period).max(LEAST_FRESHNESS) }
}

pub fn examine(condition: &Condition, metrics: &Metrics, cadence: &MetricCadence, now: Seconds) -> Examination {
    judge(condition, metrics.since(&condition.metric, now - reach(condition, cadence)), cadence, now)
}

/// Like `examine`, but the samples must cover the condition's whole duration. Used before removing nodes or
/// terminating, where one sample must not stand for a whole hour. Samples before `from` are ignored.
pub fn prove(
    condition: &Condition,
    metrics: &Metrics,
    cadence: &MetricCadence,
    from: Seconds,
    now: Seconds,
) -> Examination {
    let points = metrics.since(&condition.metric, from.max(now - reach(condition, cadence)));
    let (examination, length) = (judge(condition, points, cadence, now), length(condition));
    match examination.as_of {
        Some(newest) if examination.holds && has_gap(points, newest - length, cadence) => {
            unknown(format!("the samples of `{}` do not cover the last {}", condition.metric, roughly(length)))
        }
        _ => examination,
    }
}

/// Whether the samples start well after `from`, or have a pause that is both long and over twice the median pause.
fn has_gap(points: &[Point], from: Seconds, cadence: &MetricCadence) -> bool {
    let mut pauses: Vec<Seconds> = points.array_windows().map(|[a, b]| b.at - a.at).collect();
    pauses.sort_by(f64::total_cmp);
    let usual = if pauses.len() < 2 { 0.0 } else { pauses[(pauses.len() - 1) / 2] };
    let longest = (2.0 * usual).max(SHORTEST_GAP).max(cadence.fresh_for.as_secs_f64());
    let is_gap = |[a, b]: &[Point; 2]| b.at - a.at.max(from) > longest;
    points.first().is_none_or(|first| first.at - from > 2.0 * usual) || points.array_windows().any(is_gap)
}

/// Whether the condition's duration is short enough for a single sample to represent it.
pub fn is_brief(condition: &Condition) -> bool {
    length(condition) <= SHORTEST_GAP
}

fn length(condition: &Condition) -> Seconds {
    condition.period().seconds() * f64::from(condition.periods())
}

fn unknown(account: String) -> Examination {
    Examination { holds: false, as_of: None, account }
}

/// Periods count back from the newest sample, not from `now`, so that a provider's lag does not leave them empty.
fn judge(condition: &Condition, points: &[Point], cadence: &MetricCadence, now: Seconds) -> Examination {
    let name = &condition.metric;
    let Some(newest) = points.last() else { return unknown(format!("`{name}` has no recent sample")) };
    if now - newest.at > freshness(condition, cadence) {
        return unknown(format!("the newest sample of `{name}` is {} old", roughly(now - newest.at)));
    }
    let Some(values) = per_period(condition, points) else {
        let (periods, period) = (condition.periods(), condition.period());
        return unknown(format!("`{name}` lacks a sample in one of the last {periods} periods of {period}"));
    };
    let holds = values.iter().all(|value| passes(condition, *value));
    let seen = values.iter().map(|value| plain(*value)).collect::<Vec<_>>().join(", ");
    let account = match holds {
        true => format!("{condition} (it was {seen})"),
        false => format!("it waits until {condition} (it was {seen})"),
    };
    Examination { holds, as_of: Some(newest.at), account }
}

/// The statistic of each period, oldest first. `None` if any period has no sample.
fn per_period(condition: &Condition, points: &[Point]) -> Option<Vec<f64>> {
    let (period, newest) = (condition.period().seconds(), points.last()?.at);
    // Put period boundaries between samples, so that jitter cannot leave a period without its sample.
    let shift = points.iter().nth_back(1).map_or(0.0, |before| ((newest - before.at) / 2.0).min(period / 4.0));
    let after = |back: u32| points.partition_point(|point| point.at <= newest + shift - period * f64::from(back));
    let of_period = |back: u32| statistic(condition.statistic(), &points[after(back + 1)..after(back)]);
    (0..condition.periods()).rev().map(of_period).collect()
}

fn statistic(statistic: Statistic, points: &[Point]) -> Option<f64> {
    let (values, count) = (points.iter().map(|point| point.value), points.len() as f64);
    match statistic {
        Statistic::Average => values.reduce(|a, b| a + b).map(|sum| sum / count),
        Statistic::Sum => values.reduce(|a, b| a + b),
        Statistic::Minimum => values.reduce(f64::min),
        Statistic::Maximum => values.reduce(f64::max),
        Statistic::SampleCount => (count > 0.0).then_some(count),
    }
}

fn passes(condition: &Condition, value: f64) -> bool {
    match condition.operator {
        Operator::Gt => value > condition.threshold,
        Operator::Gte => value >= condition.threshold,
        Operator::Lt => value < condition.threshold,
        Operator::Lte => value <= condition.threshold,
    }
}
