//! The simulated cluster. Nodes take time to start and to drain, and a policy sees only past samples.

use std::collections::VecDeque;

use super::{Load, sharing::Sharing};
use crate::{
    automation::{Metrics, Point, Seconds},
    model::{
        APPS_PENDING, APPS_RUNNING, BacktestMoment, BacktestSettings, Issue, NODES_ACTIVE, NODES_BUSY, NODES_PENDING,
        TASKS_PENDING, UTILIZATION,
    },
};

/// The metrics that the simulation computes from its jobs and nodes.
pub const SIMULATED: [&str; 7] =
    [NODES_BUSY, NODES_PENDING, NODES_ACTIVE, UTILIZATION, TASKS_PENDING, APPS_RUNNING, APPS_PENDING];
/// Limits the work of one run: the number of distinct job widths, summed over all simulation steps.
const MAX_EFFORT: usize = 200_000_000;

pub struct Machines {
    pub cores: f64,
    pub start: Seconds,
    pub drain: Seconds,
    pub interval: Seconds,
    /// When the simulation gives up. Any policy that provides nodes finishes well before this time.
    pub horizon: Seconds,
}

/// The input to a policy's decision.
pub struct View<'a> {
    pub now: Seconds,
    pub size: u32,
    /// When the last resize finishes starting or draining its nodes.
    pub settled_at: Seconds,
    pub metrics: &'a Metrics,
}

#[derive(Default)]
pub struct Outcome {
    pub node_hours: f64,
    pub delays: Vec<Seconds>,
    pub peak_nodes: u32,
    pub resizes: u32,
    pub unfinished_jobs: usize,
    pub timeline: Vec<BacktestMoment>,
}

#[derive(Default)]
struct Nodes {
    ready: u32,
    /// When each starting node will be ready.
    starting: VecDeque<Seconds>,
    settled_at: Seconds,
}

impl Nodes {
    fn size(&self) -> u32 {
        self.ready + self.starting.len() as u32
    }
}

impl Machines {
    /// `most` is the largest size that the group can have.
    pub fn of(settings: &BacktestSettings, load: &Load, most: u32) -> Self {
        let cores = f64::from(settings.cores_per_node.unwrap_or(super::CORES_PER_NODE));
        let all_cores = cores * f64::from((most + load.other_nodes).max(1));
        let work: f64 = load.jobs.iter().map(|job| job.core_seconds).sum();
        let last_end = load
            .jobs
            .iter()
            .map(|it| it.submit + it.core_seconds / f64::from(it.max_cores))
            .fold(load.length, f64::max);
        Self {
            cores,
            start: settings.start_seconds.unwrap_or(180).into(),
            drain: settings.drain_seconds.unwrap_or(60).into(),
            interval: settings.metrics_seconds.unwrap_or(60).into(),
            horizon: last_end + 10.0 * work / all_cores + 86_400.0,
        }
    }

    pub fn settings(&self) -> BacktestSettings {
        let [cores_per_node, start_seconds, drain_seconds, metrics_seconds] =
            [self.cores, self.start, self.drain, self.interval].map(|value| Some(value as u32));
        BacktestSettings {
            cores_per_node,
            start_seconds,
            drain_seconds,
            metrics_seconds,
            ..BacktestSettings::default()
        }
    }

    /// Simulates from `size` nodes until the last job ends. `policy` sees the metrics in `names`, and returns a size.
    pub fn run(
        &self,
        load: &Load,
        size: u32,
        names: &[&str],
        policy: &mut dyn FnMut(&View) -> u32,
    ) -> Result<Outcome, Vec<Issue>> {
        let (mut nodes, mut outcome) =
            (Nodes { ready: size, ..Nodes::default() }, Outcome { peak_nodes: size, ..Outcome::default() });
        let (mut sharing, mut metrics, mut coming) =
            (Sharing::default(), Metrics::default(), load.jobs.iter().peekable());
        let (mut now, mut poll_interval, mut effort) = (0.0, self.interval, 0);

        while (coming.peek().is_some() || !sharing.is_empty() || now < load.length) && now < self.horizon {
            let cores = |nodes: &Nodes| self.cores * f64::from(nodes.ready + load.other_nodes);
            let others = [
                coming.peek().map(|job| job.submit),
                nodes.starting.front().copied(),
                (now < load.length).then_some(load.length),
            ];
            let next_event = others.into_iter().flatten().fold(poll_interval, f64::min);
            let passed = sharing.work(cores(&nodes), next_event - now);
            now = if passed < next_event - now { now + passed } else { next_event };
            outcome.node_hours += passed * f64::from(nodes.size()) / 3600.0;

            while let Some(job) = coming.next_if(|job| job.submit <= now) {
                sharing.admit(*job);
            }
            outcome.delays.extend(sharing.take_finished().iter().map(|job| delay(job, now)));
            while nodes.starting.pop_front_if(|up_at| *up_at <= now).is_some() {
                nodes.ready += 1;
            }
            if now >= poll_interval {
                poll_interval += self.interval;
                self.sample(&sharing, cores(&nodes), names, now, &mut metrics);
                reveal(&load.recorded, now, &mut metrics);
                let to = policy(&View { now, size: nodes.size(), settled_at: nodes.settled_at, metrics: &metrics });
                self.resize(&mut nodes, to, now, &mut outcome);
                let (demand, nodes) = (sharing.demand() / self.cores, f64::from(to + load.other_nodes));
                outcome.timeline.push(BacktestMoment { seconds: now, demand, nodes, node_hours: outcome.node_hours });
            }
            effort += sharing.widths();
            if effort > MAX_EFFORT {
                return Err(vec![Issue::new(
                    "",
                    "too many different jobs wait at once to simulate; raise `max`, or shorten the trace",
                )]);
            }
        }
        outcome.unfinished_jobs = sharing.jobs();
        outcome.delays.extend(sharing.unfinished().map(|job| delay(job, now)));
        Ok(outcome)
    }

    fn sample(&self, sharing: &Sharing, cores: f64, names: &[&str], at: Seconds, metrics: &mut Metrics) {
        let (used, jobs) = (sharing.demand().min(cores), sharing.jobs() as f64);
        let (pending, running) = (sharing.demand() - used, if cores > 0.0 { jobs } else { 0.0 });
        let utilization = if cores > 0.0 { 100.0 * used / cores } else { 0.0 };
        let values = [
            used / self.cores,
            pending / self.cores,
            cores / self.cores,
            utilization,
            pending,
            running,
            jobs - running,
        ];
        for (name, value) in SIMULATED.into_iter().zip(values).filter(|(name, _)| names.contains(name)) {
            metrics.add(name, Point { at, value });
        }
    }

    /// A shrink removes starting nodes first. A draining node takes no work, but is still billed.
    fn resize(&self, nodes: &mut Nodes, to: u32, now: Seconds, outcome: &mut Outcome) {
        let from = nodes.size();
        if to == from {
            return;
        }
        nodes.starting.extend((from..to).map(|_| now + self.start));
        nodes.starting.truncate(to.saturating_sub(nodes.ready) as usize);
        nodes.ready = nodes.ready.min(to);
        nodes.settled_at = nodes.settled_at.max(now + if to > from { self.start } else { self.drain });
        outcome.node_hours += f64::from(from.saturating_sub(to)) * self.drain / 3600.0;
        outcome.peak_nodes = outcome.peak_nodes.max(to);
        outcome.resizes += 1;
    }
}

fn delay(job: &super::Job, end: Seconds) -> Seconds {
    (end - job.submit - job.core_seconds / f64::from(job.max_cores)).max(0.0)
}

fn reveal(recorded: &Metrics, now: Seconds, metrics: &mut Metrics) {
    for (name, points) in &recorded.0 {
        let shown = metrics.of(name).len();
        points[shown..].iter().take_while(|point| point.at <= now).for_each(|point| metrics.add(name, *point));
    }
}
