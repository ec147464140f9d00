//! Drives `evaluate` through time, on a cluster that resizes instantly.

mod demand;
mod lifetime;
mod properties;
mod rules;
mod schedules;

use serde_json::{Value, json};

use super::*;
use crate::model::{ClusterState, EventType, JobType, MetricCadence, MetricSource, NODES_BUSY, NODES_PENDING};

const PACE: MetricCadence = MetricCadence::new(180, 300, MetricSource::WithCluster);

struct Rig {
    plan: AutomationSpec,
    state: AutomationState,
    metrics: Metrics,
    now: Seconds,
    cluster_state: ClusterState,
    job: Option<JobType>,
    has_steps: bool,
    /// The sizes of `task` and `core`.
    sizes: [u32; 2],
}

impl Rig {
    fn new(plan: Value, size: u32) -> Self {
        Self::at("2026-01-05T00:00:00Z", plan, size)
    }

    fn at(start: &str, plan: Value, size: u32) -> Self {
        let (plan, now) = (serde_json::from_value(plan).unwrap(), seconds(start.parse().unwrap()));
        let state = AutomationState::default().after_edit(&AutomationSpec::default(), &plan, now);
        let (metrics, cluster_state) = (Metrics::default(), ClusterState::Running);
        Self { plan, state, metrics, now, cluster_state, job: None, has_steps: false, sizes: [size, 0] }
    }

    /// Advances the clock, adds these samples, and evaluates.
    fn after(&mut self, time: Seconds, samples: &[(&str, f64)]) -> Verdict {
        self.now += time;
        samples.iter().for_each(|(name, value)| self.metrics.add(name, Point { at: self.now, value: *value }));
        let group = |(name, size): (&str, u32)| GroupSnapshot {
            name: name.into(),
            asked: size,
            requested: size,
            running: size,
            weights: (1, 1),
        };
        let snapshot = Snapshot {
            now: self.now,
            state: self.cluster_state,
            job: self.job,
            is_only_watched: false,
            groups: ["task", "core"].into_iter().zip(self.sizes).map(group).collect(),
            has_unfinished_steps: self.has_steps,
            worked_until: None,
            metrics: &self.metrics,
            cadence: PACE,
        };
        let verdict = evaluate(&self.plan, self.state.clone(), &snapshot);
        self.state = verdict.state.clone();
        for Resize { group, from, to, .. } in &verdict.resizes {
            self.state.group(group).resized(*from, *to, self.now);
            self.sizes[usize::from(group == "core")] = *to;
        }
        verdict
    }

    /// Simulates a minute with this demand on the current nodes. Returns the new size of `task`.
    fn minute_of(&mut self, demand: f64) -> u32 {
        let busy = demand.min(self.sizes.iter().sum::<u32>().into());
        self.after(60.0, &[(NODES_BUSY, busy), (NODES_PENDING, demand - busy)]);
        self.sizes[0]
    }
}

fn following(min: u32, max: u32) -> Value {
    json!({"autoscaling": [{"group": "task", "min": min, "max": max}]})
}

fn rule(operator: &str, threshold: f64, action: &str, value: i32) -> Value {
    json!({"metric": "depth", "operator": operator, "threshold": threshold, "action": {"type": action, "value": value}})
}

fn ruled(min: u32, max: u32, cooldown: &str, rules: &[Value]) -> Value {
    json!({"autoscaling": [{"group": "task", "min": min, "max": max, "cooldown": cooldown, "rules": rules}]})
}

fn news(verdict: &Verdict) -> Vec<EventType> {
    verdict.news.iter().map(|(event_type, _)| *event_type).collect()
}
