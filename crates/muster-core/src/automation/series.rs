//! Time series of metric samples.

use std::collections::BTreeMap;

use crate::model::Timestamp;

/// A duration, or a point in time counted from the Unix epoch or from the start of a backtest.
pub type Seconds = f64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub at: Seconds,
    pub value: f64,
}

/// One cluster's series by name, each oldest first.
#[derive(Debug, Clone, Default)]
pub struct Metrics(pub BTreeMap<String, Vec<Point>>);

impl Metrics {
    pub fn of(&self, name: &str) -> &[Point] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn since(&self, name: &str, from: Seconds) -> &[Point] {
        let all = self.of(name);
        &all[all.partition_point(|point| point.at < from)..]
    }

    /// The newest value, or `None` if there is no sample at or after `from`.
    pub fn latest(&self, name: &str, from: Seconds) -> Option<f64> {
        self.since(name, from).last().map(|point| point.value)
    }

    /// `point` must be the newest of its series.
    pub fn add(&mut self, name: &str, point: Point) {
        match self.0.get_mut(name) {
            Some(series) => series.push(point),
            None => _ = self.0.insert(name.into(), vec![point]),
        }
    }
}

pub fn seconds(at: Timestamp) -> Seconds {
    at.timestamp_millis() as f64 / 1000.0
}

pub fn timestamp(at: Seconds) -> Timestamp {
    Timestamp::from_timestamp_millis((at * 1000.0).round() as i64).unwrap_or_default()
}

/// Downsamples to one average per `step`, dated at the last sample in that step. Empty steps give no point.
pub fn averaged(points: &[Point], step: Seconds) -> Vec<Point> {
    let average = |run: &[Point]| Point {
        at: run[run.len() - 1].at,
        value: run.iter().map(|point| point.value).sum::<f64>() / run.len() as f64,
    };
    points.chunk_by(|a, b| (a.at / step).floor() == (b.at / step).floor()).map(average).collect()
}
