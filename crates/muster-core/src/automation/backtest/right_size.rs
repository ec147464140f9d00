//! Replays a load to find whether a group would do the same work with fewer nodes.

use super::{
    Load,
    cluster::{Machines, Outcome},
    follow, row,
};
use crate::model::{Autoscaling, BacktestPolicy, BacktestSettings};

/// A fixed size is as quick if no job takes longer than this many more seconds.
const TOLERANCE: f64 = 60.0;
/// Autoscaling makes jobs wait for nodes, so it has to save at least this part of the node hours.
const LEAST_AUTOSCALED_SAVING: f64 = 0.25;
/// And at least this many nodes on average.
const LEAST_AUTOSCALED_NODES: f64 = 1.0;
/// A fixed size is preferred if it saves at least this part of what autoscaling would.
const FIXED_IS_ENOUGH: f64 = 0.7;

#[derive(Debug, Clone, PartialEq)]
pub struct RightSize {
    /// `None` for a fixed size.
    pub policy: Option<Autoscaling>,
    pub mean_nodes: f64,
    /// How much longer than now 95% of the jobs take at most, in seconds.
    pub added_delay: f64,
}

/// `None` if `group` needs its `size`. The group cannot have fewer nodes than `least`.
pub fn right_size(
    group: &str,
    (least, size): (u32, u32),
    load: &Load,
    settings: &BacktestSettings,
) -> Option<RightSize> {
    if load.jobs.is_empty() || least >= size {
        return None;
    }
    let machines = Machines::of(settings, load, size);
    let fixed_at =
        |nodes| machines.run(load, nodes, &[], &mut |view| view.size).ok().filter(|it| it.unfinished_jobs == 0);
    let now = fixed_at(size)?;
    let longest = |outcome: &Outcome| outcome.delays.iter().copied().fold(0.0, f64::max);
    // Jobs already wait, and less would make them wait longer.
    if longest(&now) > TOLERANCE {
        return None;
    }
    let p95 = |outcome: &Outcome| row(BacktestPolicy::Fixed, outcome, None).delay_p95_seconds.unwrap_or(0.0);
    let added_delay = |outcome: &Outcome| (p95(outcome) - p95(&now)).max(0.0);

    let sizes: Vec<u32> = (least..size).collect();
    let is_too_few = |nodes: &u32| fixed_at(*nodes).is_none_or(|outcome| longest(&outcome) > longest(&now) + TOLERANCE);
    let fixed = sizes.get(sizes.partition_point(is_too_few)).and_then(|nodes| {
        Some(RightSize { policy: None, mean_nodes: (*nodes).into(), added_delay: added_delay(&fixed_at(*nodes)?) })
    });

    let policy = Autoscaling::following_demand(group, least, size);
    let autoscaled =
        follow(&policy, load, &machines).ok().filter(|outcome| outcome.unfinished_jobs == 0).map(|outcome| {
            let mean_nodes = f64::from(size) * outcome.node_hours / now.node_hours;
            RightSize { policy: Some(policy), mean_nodes, added_delay: added_delay(&outcome) }
        });
    let saved = |found: &Option<RightSize>| found.as_ref().map_or(0.0, |it| 1.0 - it.mean_nodes / f64::from(size));
    // A job has to be noticed and its nodes have to start, so no autoscaler can be quicker than this.
    let autoscaled = autoscaled.filter(|it| it.added_delay <= machines.start + 2.0 * machines.interval);
    let autoscaled = autoscaled.filter(|it| f64::from(size) - it.mean_nodes >= LEAST_AUTOSCALED_NODES);
    let is_better =
        saved(&autoscaled) >= LEAST_AUTOSCALED_SAVING && saved(&fixed) < FIXED_IS_ENOUGH * saved(&autoscaled);
    if is_better { autoscaled } else { fixed }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        automation::{Metrics, Point},
        model::NODES_BUSY,
    };

    /// For a group of 10 under two days of this load, in busy nodes by the hour of the day.
    fn advice(busy: fn(u32) -> u32) -> Option<RightSize> {
        let points =
            (0..=576).map(|index: u32| Point { at: f64::from(index) * 300.0, value: busy(index / 12 % 24).into() });
        let metrics = Metrics([(NODES_BUSY.to_owned(), points.collect())].into());
        let (load, _) = Load::of_metrics(metrics, 8.0, 0, 900.0)?;
        let settings = BacktestSettings { start_seconds: Some(300), metrics_seconds: Some(300), ..Default::default() };
        right_size("task", (1, 10), &load, &settings)
    }

    #[test]
    fn a_low_load_needs_fewer_nodes_a_daily_peak_needs_autoscaling_and_a_full_group_nothing() {
        assert_eq!(advice(|hour| 2 + hour % 2), Some(RightSize { policy: None, mean_nodes: 3.0, added_delay: 0.0 }));
        let peaky = advice(|hour| if (2..5).contains(&hour) { 10 } else { 1 }).unwrap();
        assert!(peaky.policy.is_some() && (2.1..5.0).contains(&peaky.mean_nodes), "{peaky:?}");
        assert_eq!([advice(|hour| 9 + hour % 2), advice(|_| 0)], [None, None]);
    }
}
