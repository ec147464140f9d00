//! One evaluation of one cluster: what its schedules, its autoscaler and its lifetime ask for now.

mod lifetime;
mod schedules;
mod sizes;

use super::{AutomationSpec, AutomationState, Limit, Metrics, Seconds};
use crate::model::{ClusterState, EventType, JobGoal, JobType, MetricCadence, Scaling, ScheduledAction};

/// A cluster as it is now.
pub struct Snapshot<'a> {
    pub now: Seconds,
    pub state: ClusterState,
    /// The job that has the cluster's goal.
    pub job: Option<JobType>,
    pub is_only_watched: bool,
    /// The workers that the provider has.
    pub groups: Vec<GroupSnapshot>,
    pub has_unfinished_steps: bool,
    /// When it became ready, or its last step ended.
    pub worked_until: Option<Seconds>,
    pub metrics: &'a Metrics,
    pub cadence: MetricCadence,
}

pub struct GroupSnapshot {
    pub name: String,
    /// What Muster last asked for.
    pub asked: u32,
    /// What the provider aims at, and what it has.
    pub requested: u32,
    pub running: u32,
    /// The fewest and the most capacity units that one node counts as.
    pub weights: (u32, u32),
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub state: AutomationState,
    pub resizes: Vec<Resize>,
    /// Groups that were resized outside Muster, each with the new size, which automation accepts.
    pub adopted_sizes: Vec<(String, u32)>,
    pub command: Option<Command>,
    /// Events to emit, each with its type.
    pub news: Vec<(EventType, String)>,
    /// The status to show. Schedules' next runs are left out, since they are expensive to compute.
    pub outlook: Scaling,
}

#[derive(Debug)]
pub struct Resize {
    pub group: String,
    pub from: u32,
    pub to: u32,
    pub why: String,
    /// The bound that kept it from going further.
    pub held_back: Option<Limit>,
}

/// A stop, a start or a terminate.
#[derive(Debug)]
pub struct Command {
    pub action: ScheduledAction,
    pub cause: Cause,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    Schedule,
    Lifetime,
}

pub fn evaluate(plan: &AutomationSpec, state: AutomationState, snapshot: &Snapshot) -> Verdict {
    let mut verdict = Verdict { state, ..Verdict::default() };
    schedules::take_in(plan, snapshot, &mut verdict);
    schedules::warn(plan, snapshot, &mut verdict);
    lifetime::judge(plan, snapshot, &mut verdict);
    schedules::pay(snapshot, &mut verdict);
    sizes::judge(plan, snapshot, &mut verdict);
    verdict
}

impl Snapshot<'_> {
    /// Why automation must not act on the cluster now. Automation never supersedes a user's job.
    fn obstacle(&self) -> Option<String> {
        match (self.state, self.job.filter(|job| job.goal() != JobGoal::ApplySizes)) {
            _ if self.is_only_watched => Some("Muster only watches the cluster.".into()),
            (ClusterState::Running, None) => None,
            (ClusterState::Running, Some(job)) => Some(format!("A job of type {job} is under way.")),
            (state, _) => Some(format!("The cluster is {state}.")),
        }
    }
}

impl Verdict {
    /// Whether the verdict needs any action besides saving the automation state.
    pub fn asks_for_anything(&self) -> bool {
        !(self.resizes.is_empty() && self.adopted_sizes.is_empty() && self.command.is_none() && self.news.is_empty())
    }
}
