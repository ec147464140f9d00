//! Whether a condition holds.

use super::{Metrics, Point, Seconds, plain, roughly};
use crate::model::{COMMON_METRICS, Condition, MetricCadence, MetricSource, Operator, Statistic};

/// Room for a sample to get from its sender to a decision, however short the period.
const LEAST_FRESHNESS: Seconds = 15.0;
/// So long a time without a sample is never a gap.
const SHORTEST_GAP: Seconds = 300.0;

pub struct Finding {
    pub holds: bool,
    /// The time of the newest sample.
    pub as_of: Option<Seconds>,
    /// The values seen, or why there are too few.
    pub account: String,
}

/// How far back from now a condition can look.
pub fn reach(condition: &Condition, pace: &MetricCadence) -> Seconds {
    length(condition) + freshness(condition, pace)
}

fn freshness(condition: &Condition, pace: &MetricCadence) -> Seconds {
    let (period, is_collected) = (
        condition.period().seconds(),
        pace.source != MetricSource::None && COMMON_METRICS.contains(&&*condition.metric),
    );
    if is_collected { period + pace.fresh_for.as_secs_f64() } else { (2.0 * period).max(LEAST_FRESHNESS) }
}

pub fn examine(condition: &Condition, metrics: &Metrics, pace: &MetricCadence, now: Seconds) -> Finding {
    judge(condition, metrics.since(&condition.metric, now - reach(condition, pace)), pace, now)
}

/// For what takes nodes away or ends a cluster: one sample is no proof of a whole hour. None before `from` counts.
pub fn prove(condition: &Condition, metrics: &Metrics, pace: &MetricCadence, from: Seconds, now: Seconds) -> Finding {
    let points = metrics.since(&condition.metric, from.max(now - reach(condition, pace)));
    let (finding, length) = (judge(condition, points, pace, now), length(condition));
    match finding.as_of {
        Some(newest) if finding.holds && has_gap(points, newest - length, pace) => {
            unknown(format!("the samples of `{}` do not cover the last {}", condition.metric, roughly(length)))
        }
        _ => finding,
    }
}

/// Whether the samples start well after `from`, or stay away for long and for twice as long as is usual for them.
fn has_gap(points: &[Point], from: Seconds, pace: &MetricCadence) -> bool {
    let mut pauses: Vec<Seconds> = points.array_windows().map(|[a, b]| b.at - a.at).collect();
    pauses.sort_by(f64::total_cmp);
    let usual = if pauses.len() < 2 { 0.0 } else { pauses[(pauses.len() - 1) / 2] };
    let longest = (2.0 * usual).max(SHORTEST_GAP).max(pace.fresh_for.as_secs_f64());
    let is_gap = |[a, b]: &[Point; 2]| b.at - a.at.max(from) > longest;
    points.first().is_none_or(|first| first.at - from > 2.0 * usual) || points.array_windows().any(is_gap)
}

/// Over no more than this, a single sample can stand for the whole.
pub fn is_brief(condition: &Condition) -> bool {
    length(condition) <= SHORTEST_GAP
}

fn length(condition: &Condition) -> Seconds {
    condition.period().seconds() * f64::from(condition.periods())
}

fn unknown(account: String) -> Finding {
    Finding { holds: false, as_of: None, account }
}

/// Periods count back from the newest sample, so that neither a provider's lag nor silence changes what they hold.
fn judge(condition: &Condition, points: &[Point], pace: &MetricCadence, now: Seconds) -> Finding {
    let name = &condition.metric;
    let Some(newest) = points.last() else { return unknown(format!("`{name}` has no recent sample")) };
    if now - newest.at > freshness(condition, pace) {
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
    Finding { holds, as_of: Some(newest.at), account }
}

/// Oldest first. `None` if any period is empty.
fn per_period(condition: &Condition, points: &[Point]) -> Option<Vec<f64>> {
    let (period, newest) = (condition.period().seconds(), points.last()?.at);
    // Borders lie between samples, so one that comes each minute, give or take, falls in each period of a minute.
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
