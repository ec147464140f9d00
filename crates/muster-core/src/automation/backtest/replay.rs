//! From a cluster's recorded metrics to a load.
//!
//! Recorded demand cannot be replayed directly: with fewer nodes it would have lasted longer. So it is split into jobs.
//! Each rise in demand starts a job, each fall ends the oldest, and a job's work is its share of the busy cores.

use std::collections::VecDeque;

use super::{Job, Load, cluster::SIMULATED};
use crate::{
    automation::{Metrics, Point, Seconds},
    model::{NODES_BUSY, NODES_PENDING},
};

impl Load {
    /// Returns the load and the time of the first sample, or `None` if there are no samples.
    pub fn of_metrics(
        mut metrics: Metrics,
        cores_per_node: f64,
        other_nodes: u32,
        fresh_for: Seconds,
    ) -> Option<(Self, Seconds)> {
        let start = metrics.0.values().filter_map(|points| Some(points.first()?.at)).reduce(f64::min)?;
        metrics.0.values_mut().flatten().for_each(|point| point.at -= start);
        let length = metrics.0.values().filter_map(|points| Some(points.last()?.at)).fold(0.0, f64::max);
        let jobs = jobs_in(metrics.of(NODES_BUSY), metrics.of(NODES_PENDING), cores_per_node, fresh_for);
        if !jobs.is_empty() {
            metrics.0.retain(|name, _| !SIMULATED.contains(&name.as_str()));
        }
        Some((Self { jobs, recorded: metrics, length, other_nodes }, start))
    }
}

fn jobs_in(busy: &[Point], pending: &[Point], cores_per_node: f64, fresh_for: Seconds) -> Vec<Job> {
    // Each open job is stored with the value of `per_core` (cumulative work per core) at its start.
    let (mut open, mut done, mut width, mut per_core) = (VecDeque::<(Job, f64)>::new(), Vec::new(), 0, 0.0);
    let ended = |(job, before): (Job, f64), max_cores: u32, per_core: f64| Job {
        max_cores,
        core_seconds: (per_core - before) * f64::from(max_cores),
        ..job
    };
    for [point, next] in busy.array_windows() {
        let nearest = pending[..pending.partition_point(|it| it.at < (point.at + next.at) / 2.0)].last();
        let in_cores = |nodes: f64| (nodes * cores_per_node).clamp(0.0, 1e6);
        let is_known = next.at - point.at <= fresh_for;
        let demand =
            if is_known { in_cores(point.value + nearest.map_or(0.0, |it| it.value)).ceil() as u32 } else { 0 };
        if demand > width {
            open.push_back((Job { submit: point.at, core_seconds: 0.0, max_cores: demand - width }, per_core));
        }
        let mut ending = width.saturating_sub(demand);
        while let Some(oldest) = open.front_mut().filter(|_| ending > 0) {
            let cores = ending.min(oldest.0.max_cores);
            done.push(ended(*oldest, cores, per_core));
            (oldest.0.max_cores, ending) = (oldest.0.max_cores - cores, ending - cores);
            open.pop_front_if(|(oldest, _)| oldest.max_cores == 0);
        }
        width = demand;
        per_core += in_cores(point.value) * (next.at - point.at) / f64::from(width.max(1));
    }
    done.extend(open.into_iter().map(|it| ended(it, it.0.max_cores, per_core)));
    done.retain(|job| job.core_seconds > 0.0);
    done.sort_by(|a, b| a.submit.total_cmp(&b.submit));
    done
}
