//! Runs a policy, a fixed size and Dataproc's autoscaler over the same load, on a simulated cluster.

mod choice;
mod cluster;
mod dataproc;
mod replay;
mod right_size;
mod sharing;
#[cfg(test)]
mod tests;
mod trace;

use std::time::Duration;

pub use self::{
    cluster::SIMULATED,
    right_size::{RightSize, right_size},
    trace::read_trace,
};
use self::{
    cluster::{Machines, Outcome, View},
    dataproc::Dataproc,
};
use super::{
    AutomationSpec, GroupAutomationState, Metrics, Seconds, check,
    group::{self, Setting},
};
use crate::model::{
    Autoscaling, Backtest, BacktestMoment, BacktestOption, BacktestPolicy, BacktestResult, BacktestSettings, Issue,
    Issues, MetricCadence, MetricSource, NODES_BUSY, NODES_PENDING,
};

pub const CORES_PER_NODE: u32 = 8;
const UP_FACTORS: [f64; 3] = [0.05, 0.25, 1.0];
const DOWN_FACTORS: [f64; 3] = [0.1, 0.5, 1.0];
const MOMENTS: usize = 300;
/// The most samples that a policy may read in one run, over all of its decisions.
const MAX_READS: f64 = 5e8;
const MAX_DECISIONS: f64 = 1e6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Job {
    pub submit: Seconds,
    pub core_seconds: f64,
    pub max_cores: u32,
}

/// The workload that the policies are tested on.
#[derive(Default)]
pub struct Load {
    /// Sorted by submission time.
    jobs: Vec<Job>,
    /// Series that do not depend on the cluster's size, such as a queue's depth, as they were recorded.
    recorded: Metrics,
    /// The minimum duration of the simulation.
    length: Seconds,
    /// Workers that the policy does not size. They do not count towards its node hours.
    other_nodes: u32,
}

impl Load {
    pub fn of_jobs(jobs: Vec<Job>) -> Self {
        Self { jobs, ..Self::default() }
    }

    /// In core seconds.
    fn work(&self) -> f64 {
        self.jobs.iter().map(|job| job.core_seconds).sum()
    }
}

/// The paths of validation errors start at `policy`. A `present` policy that cannot be simulated gets no result.
pub fn run(
    policy: &Autoscaling,
    present: Option<&Autoscaling>,
    load: &Load,
    settings: &BacktestSettings,
) -> Result<Backtest, Vec<Issue>> {
    check_policy(policy, load)?;
    let machines_for = |policy: &Autoscaling| {
        let spec = AutomationSpec { autoscaling: vec![policy.clone()], ..AutomationSpec::default() };
        Machines::of(settings, load, spec.most(&policy.group).unwrap_or(policy.max))
    };
    let (machines, fixed_nodes) = (machines_for(policy), settings.fixed_nodes.unwrap_or(policy.max));
    let yours = follow(policy, load, &machines)?;
    let fixed = machines.run(load, fixed_nodes, &[], &mut |view| view.size)?;
    let price = settings.node_hourly_cost;
    let mut results = vec![row(BacktestPolicy::Yours, &yours, price), row(BacktestPolicy::Fixed, &fixed, price)];
    let factors = UP_FACTORS.into_iter().flat_map(|up| DOWN_FACTORS.map(|down| (up, down)));
    for (up, down) in factors.filter(|_| !load.jobs.is_empty()) {
        let mut rival = Dataproc::new(up, down, (policy.min, policy.max), load.other_nodes);
        let outcome = machines.run(load, policy.min, &[NODES_BUSY, NODES_PENDING], &mut |view| rival.decide(view))?;
        results.push(BacktestResult {
            up_factor: Some(up),
            down_factor: Some(down),
            ..row(BacktestPolicy::Dataproc, &outcome, price)
        });
    }
    let tried = |autoscaling: &Autoscaling| {
        let (machines, is_fixed) =
            (machines_for(autoscaling), autoscaling.min == autoscaling.max && autoscaling.rules.is_empty());
        let (sort, outcome) = match is_fixed {
            true => (BacktestPolicy::Fixed, machines.run(load, autoscaling.max, &[], &mut |view| view.size)),
            false => (
                BacktestPolicy::Yours,
                check_policy(autoscaling, load).and_then(|()| follow(autoscaling, load, &machines)),
            ),
        };
        Some(BacktestOption { autoscaling: autoscaling.clone(), result: row(sort, &outcome.ok()?, price) })
    };
    let mut alternatives: Vec<_> =
        choice::alternatives(policy, present, load, &machines).iter().filter_map(tried).collect();
    // A bound that the load never reaches changes nothing.
    alternatives.retain(|it| it.result != results[0]);
    let own = BacktestOption { autoscaling: policy.clone(), result: results[0].clone() };
    let present = present.and_then(tried);
    let mut outcome = Backtest {
        recommended: choice::recommended(&own, present.as_ref(), &alternatives, &machines).cloned(),
        present,
        alternatives,
        work_node_hours: tidy(load.work() / machines.cores / 3600.0),
        saving_percent: saving(&results),
        results,
        jobs: load.jobs.len(),
        settings: BacktestSettings { fixed_nodes: Some(fixed_nodes), node_hourly_cost: price, ..machines.settings() },
        started_at: None,
        timeline: yours.timeline.chunks(yours.timeline.len().div_ceil(MOMENTS).max(1)).map(average).collect(),
    };
    if outcome.is_short() {
        outcome.recommended = None;
    }
    Ok(outcome)
}

/// Simulates Muster's own autoscaler with `policy`.
fn follow(policy: &Autoscaling, load: &Load, machines: &Machines) -> Result<Outcome, Vec<Issue>> {
    let cadence = MetricCadence {
        node_start: Duration::from_secs_f64(machines.start),
        fresh_for: Duration::from_secs_f64(3.0 * machines.interval),
        source: MetricSource::WithCluster,
    };
    let reads = group::reads(policy, &cadence);
    let decisions = machines.horizon / machines.interval;
    if decisions > MAX_DECISIONS
        || decisions * reads.iter().map(|(_, back)| back / machines.interval).sum::<f64>() > MAX_READS
    {
        let message = "the load lasts too long to simulate with metrics this often; shorten it, or raise `metrics_seconds` or `max`";
        return Err(vec![Issue::new("", message)]);
    }

    let (mut state, names): (_, Vec<&str>) =
        (GroupAutomationState::default(), reads.iter().map(|(name, _)| *name).collect());
    machines.run(load, policy.min, &names, &mut |&View { now, size, metrics, .. }| {
        let others = load.other_nodes.into();
        let setting = Setting { now, size, others, others_up: others, units_per_node: 1.0, metrics, cadence: &cadence };
        let to = group::decide(policy, &mut state, &setting).to;
        if to != size {
            state.resized(size, to, now);
        }
        to
    })
}

fn check_policy(policy: &Autoscaling, load: &Load) -> Result<(), Vec<Issue>> {
    let mut issues = Issues::default();
    check::entry(policy, policy.max, "policy", &mut issues);
    for (index, rule) in policy.rules.iter().enumerate() {
        let name = &*rule.condition.metric;
        if load.recorded.of(name).is_empty() && (load.jobs.is_empty() || !SIMULATED.contains(&name)) {
            let message =
                format!("this load has no samples of `{name}`; a load with demand provides {}", SIMULATED.join(", "));
            issues.error(format!("policy.rules[{index}].metric"), message);
        }
    }
    if policy.rules.is_empty() && load.jobs.is_empty() {
        issues.error(
            "policy",
            format!("follows demand, but `{NODES_BUSY}` and `{NODES_PENDING}` show no demand in this period"),
        );
    }
    if issues.errors.is_empty() { Ok(()) } else { Err(issues.errors) }
}

fn row(policy: BacktestPolicy, outcome: &Outcome, price: Option<f64>) -> BacktestResult {
    let mut delays = outcome.delays.clone();
    delays.sort_by(f64::total_cmp);
    let p95 = delays.get((delays.len() * 95).div_ceil(100).saturating_sub(1));
    BacktestResult {
        policy,
        up_factor: None,
        down_factor: None,
        node_hours: tidy(outcome.node_hours),
        cost: price.map(|price| tidy(price * outcome.node_hours)),
        delay_p95_seconds: p95.copied().map(tidy),
        delay_mean_seconds: p95.map(|_| tidy(delays.iter().sum::<f64>() / delays.len() as f64)),
        peak_nodes: outcome.peak_nodes,
        resizes: outcome.resizes,
        unfinished_jobs: outcome.unfinished_jobs,
    }
}

fn saving(results: &[BacktestResult]) -> Option<f64> {
    let yours = results.first().filter(|yours| yours.unfinished_jobs == 0)?;
    let is_rival =
        |it: &&BacktestResult| it.policy == BacktestPolicy::Dataproc && it.delay_p95_seconds <= yours.delay_p95_seconds;
    let cheapest = results.iter().filter(is_rival).map(|rival| rival.node_hours).reduce(f64::min)?;
    Some(if cheapest > 0.0 { tidy(100.0 * (1.0 - yours.node_hours / cheapest)) } else { 0.0 })
}

fn average(moments: &[BacktestMoment]) -> BacktestMoment {
    let mean = |of: fn(&BacktestMoment) -> f64| tidy(moments.iter().map(of).sum::<f64>() / moments.len() as f64);
    let last = moments.last().copied().unwrap_or_default();
    BacktestMoment {
        demand: mean(|it| it.demand),
        nodes: mean(|it| it.nodes),
        node_hours: tidy(last.node_hours),
        ..last
    }
}

fn tidy(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
