//! How many nodes a cluster's load calls for.
//!
//! Pending work shows how many nodes could be used, but not for how long. Nodes that are ready only after the work has
//! ended are wasted, so this module learns from recent history how long work lasts, and picks a [`Pace`]. At any pace,
//! demand that stays gets all the nodes that it can use.
//!
//! Times are multiples of how long a node takes to start, so the same figures serve local Spark and EMR. The figures
//! were tuned on the traces that `docs/backtests.md` names.

use super::{Metrics, Seconds, plain, roughly};
use crate::model::{MetricCadence, NODES_BUSY, NODES_PENDING, counted};

const MEMORY: f64 = 40.0;
const LONGEST_MEMORY: Seconds = 7200.0;
/// The prior for the duration of work. It has the weight of one node's finished work.
const ASSUMED_WORK: f64 = 5.0;
/// Until demand has fallen this often, too little is known, and work counts as long.
const FALLS_TO_LEARN_FROM: usize = 3;
const SHORT_WORK: f64 = 1.3;
const LONG_WORK: f64 = 4.0;
/// Demand that has stayed for this long is met in full.
const PATIENCE: f64 = 10.0;
/// The same, if no work has ended meanwhile.
const PATIENCE_WITHOUT_PROGRESS: f64 = 3.0;
/// The same, for a steady load.
const PATIENCE_WHEN_STEADY: f64 = 2.0;
/// After this many cooldowns with no demand at all, the reserve is released too.
const QUIET_COOLDOWNS: f64 = 5.0;

/// What the whole cluster needs. All figures are in nodes.
pub struct Need {
    pub nodes: f64,
    /// The most that were busy within the cooldown.
    pub busy: f64,
    /// The most that are worth starting. With no work at all, a past peak keeps nodes but starts none.
    pub worth_starting: f64,
    /// The highest demand in recent history.
    pub peak: f64,
    /// Whether unbroken samples cover the whole cooldown.
    pub is_well_founded: bool,
    pub account: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Work is over before a new node is ready. A reserve does most of it, and a backlog gets a part of what it asks for.
    Short,
    /// Demand swings around its average faster than nodes can follow, so the size stays a little above that average.
    Steady,
    /// Work gets all the nodes that it can use, at once.
    Long,
}

#[derive(Clone, Copy)]
struct Load {
    at: Seconds,
    busy: f64,
    pending: f64,
}

impl Load {
    fn demand(&self) -> f64 {
        self.busy + self.pending
    }

    /// Ignores floating-point error, which would count as work that has ended.
    fn fall_to(&self, next: &Load) -> f64 {
        Some(self.demand() - next.demand()).filter(|fall| *fall > 1e-9).unwrap_or(0.0)
    }
}

/// What recent history says of the work.
struct Habits {
    /// The average number of busy nodes.
    usual: f64,
    /// How long one node's worth of work lasts.
    duration: Seconds,
    falls: usize,
}

/// How far back from now `need` reads samples.
pub fn reach(cooldown: Seconds, cadence: &MetricCadence) -> Seconds {
    history_window(cadence).max(quiet(cooldown)) + 2.0 * cadence.fresh_for.as_secs_f64()
}

fn start(cadence: &MetricCadence) -> Seconds {
    cadence.node_start.as_secs_f64().max(1.0)
}

fn history_window(cadence: &MetricCadence) -> Seconds {
    (MEMORY * start(cadence)).min(LONGEST_MEMORY).max(PATIENCE * start(cadence))
}

fn quiet(cooldown: Seconds) -> Seconds {
    (QUIET_COOLDOWNS * cooldown).min(LONGEST_MEMORY).max(cooldown)
}

/// `None` without fresh samples. `own_cooldown` is the one that the user has set.
pub fn need(metrics: &Metrics, own_cooldown: Option<Seconds>, cadence: &MetricCadence, now: Seconds) -> Option<Need> {
    let (fresh_for, start) = (cadence.fresh_for.as_secs_f64(), start(cadence));
    let cooldown = own_cooldown.unwrap_or(cadence.node_start.as_secs_f64());
    let all = loads(metrics, now - reach(cooldown, cadence), fresh_for);
    let newest = *all.last().filter(|newest| now - newest.at <= fresh_for)?;
    // A sample holds until the next one, so a span includes the sample from before its start.
    let last = |span: Seconds| &all[all.partition_point(|it| it.at <= newest.at - span).saturating_sub(1)..];
    let unbroken = all.chunk_by(|a, b| b.at - a.at <= fresh_for).next_back()?;
    let covered = |span: Seconds| (newest.at - unbroken[0].at >= span).then(|| last(span));

    if covered(quiet(cooldown)).is_some_and(|all| all.iter().all(|load| load.demand() == 0.0)) {
        let account = format!("Nothing has run or waited for {}.", roughly(quiet(cooldown)));
        return Some(Need { nodes: 0.0, worth_starting: 0.0, busy: 0.0, peak: 0.0, is_well_founded: true, account });
    }
    let history = last(history_window(cadence));
    let habits = Habits::of(history, start, fresh_for);
    let pace = habits.pace(newest.demand(), start);
    let peak = most(last(history_window(cadence).max(cooldown)), Load::demand);
    let (called_for, reserve) = match pace {
        Pace::Short => {
            // The shorter the work, the less the last minutes say about the next ones, and the less a backlog holds.
            let length = habits.duration / (0.5 * start);
            let lately = lately_busy(history, 5.0 * start / length.powf(3.5));
            // The small exponent keeps a few nodes through a lull.
            let reserve = 0.55 * lately + 4.2 * lately.powf(0.2) * length.powf(0.25);
            ((newest.demand() - lately).max(0.0) * length.sqrt().min(1.0) / 5.0, reserve)
        }
        Pace::Steady => (0.0, 1.25 * habits.usual),
        // As in staffing a call centre, the reserve grows with the square root of the load. Longer work comes less often.
        Pace::Long => {
            let reserve = 3.3 * lately_busy(history, 6.0 * start).sqrt() / (1.0 + habits.duration / (MEMORY * start));
            (most(last(cooldown), Load::demand), reserve)
        }
    };

    let patience = start * if pace == Pace::Steady { PATIENCE_WHEN_STEADY } else { PATIENCE };
    let stayed = covered(patience).map_or(0.0, |all| all.iter().map(Load::demand).fold(f64::MAX, f64::min));
    let is_stalled = |all: &&[Load]| all.array_windows().all(|[before, load]| before.fall_to(load) == 0.0);
    let stalled = covered(PATIENCE_WITHOUT_PROGRESS * start).filter(is_stalled).map_or(0.0, |all| all[0].demand());
    let nodes = called_for.max(stayed).max(stalled).max(reserve.min(peak));
    let worth_starting = if newest.demand() == 0.0 { reserve.min(peak) } else { nodes };

    let count = counted((nodes - 1e-6).ceil() as u64, "node");
    let why = match pace {
        _ if nodes == 0.0 => "No node is needed.".into(),
        Pace::Long if nodes == newest.demand() && habits.falls < FALLS_TO_LEARN_FROM => {
            format!("The work may last, and can use {count}.")
        }
        Pace::Long if nodes == newest.demand() => format!("The work lasts long enough to use {count}."),
        Pace::Long if nodes == called_for => format!("The last {} needed up to {count}.", roughly(cooldown)),
        _ if nodes == stayed || nodes == stalled => format!("Work for {count} has stayed long enough to start them."),
        Pace::Steady => {
            format!("The load swings around {}, so the cluster stays at {count}.", plain(habits.usual.round()))
        }
        Pace::Short if nodes < newest.demand() => format!(
            "Past work has ended after about {}, and a new node takes {} to start, so {count} will do for now. \
             Work that stays gets all its nodes after {}, or after {} if none of it ends.",
            roughly(habits.duration),
            roughly(start),
            roughly(patience),
            roughly(PATIENCE_WITHOUT_PROGRESS * start)
        ),
        _ => format!("New work often comes sooner than a node could start, so the cluster keeps {count}."),
    };
    let account = match newest {
        Load { busy: 0.0, pending: 0.0, .. } => format!("No work is running or waiting. {why}"),
        Load { busy, pending, .. } => {
            format!("Work for {} nodes is running, and work for {} more is waiting. {why}", plain(busy), plain(pending))
        }
    };
    // With short work every node is busy now and then, so by default only the reserve keeps nodes.
    let held = last(own_cooldown.unwrap_or(if pace == Pace::Long { cooldown } else { 0.0 }));
    Some(Need {
        nodes,
        worth_starting,
        busy: most(held, |it| it.busy),
        peak,
        is_well_founded: covered(cooldown).is_some(),
        account,
    })
}

fn most(loads: &[Load], of: impl Fn(&Load) -> f64) -> f64 {
    loads.iter().map(of).fold(0.0, f64::max)
}

/// The average of busy nodes, in which a sample's weight falls by a factor of e with each `fading` of its age.
fn lately_busy(history: &[Load], fading: Seconds) -> f64 {
    let now = history.last().map_or(0.0, |newest| newest.at);
    let weighted = history.iter().map(|load| (((load.at - now) / fading).exp(), load.busy));
    let (weights, sum) =
        weighted.fold((0.0, 0.0), |(weights, sum), (weight, busy)| (weights + weight, sum + weight * busy));
    sum / weights
}

impl Habits {
    fn of(history: &[Load], start: Seconds, fresh_for: Seconds) -> Self {
        let (mut time, mut work, mut finished, mut falls) = (0.0, 0.0, 0.0, 0);
        for [before, load] in history.array_windows().filter(|[before, load]| load.at - before.at <= fresh_for) {
            time += load.at - before.at;
            work += load.busy * (load.at - before.at);
            finished += before.fall_to(load);
            falls += usize::from(before.fall_to(load) > 0.0);
        }
        let usual = if time > 0.0 { work / time } else { 0.0 };
        Self { usual, duration: (work + ASSUMED_WORK * start) / (finished + 1.0), falls }
    }

    fn pace(&self, demand: f64, start: Seconds) -> Pace {
        match self.duration / start {
            _ if self.falls < FALLS_TO_LEARN_FROM => Pace::Long,
            ..=SHORT_WORK => Pace::Short,
            ..LONG_WORK if demand > 0.0 && demand < 2.0 * self.usual => Pace::Steady,
            _ => Pace::Long,
        }
    }
}

/// Pairs each sample of busy nodes with the nearest sample of pending nodes. If pushed separately, their times differ.
fn loads(metrics: &Metrics, from: Seconds, fresh_for: Seconds) -> Vec<Load> {
    let mut pending = metrics.since(NODES_PENDING, from - fresh_for);
    let paired = metrics.since(NODES_BUSY, from).iter().filter_map(|busy| {
        while let [this, next, ..] = pending
            && (next.at - busy.at).abs() <= (this.at - busy.at).abs()
        {
            pending = &pending[1..];
        }
        let nearest = pending.first().filter(|nearest| (nearest.at - busy.at).abs() <= fresh_for)?;
        Some(Load { at: busy.at, busy: busy.value.max(0.0), pending: nearest.value.max(0.0) })
    });
    paired.collect()
}
