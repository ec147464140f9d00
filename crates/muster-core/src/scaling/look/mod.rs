//! One look at one cluster: what its schedules, its autoscaler and its lifetime ask for now.

mod lifetime;
mod schedules;
mod sizes;

use super::{Memory, Metrics, Seconds, Steering};
use crate::model::{ClusterState, JobType, Pace, Scaling, ScheduledAction};

/// A cluster as it is now.
pub struct Scene<'a> {
    pub now: Seconds,
    pub state: ClusterState,
    /// The job that has the cluster's goal.
    pub job: Option<JobType>,
    pub is_only_watched: bool,
    /// The workers that the provider has.
    pub groups: Vec<GroupScene>,
    pub has_unfinished_steps: bool,
    /// When it became ready, or its last step ended.
    pub worked_until: Option<Seconds>,
    pub metrics: &'a Metrics,
    pub pace: Pace,
}

pub struct GroupScene {
    pub name: String,
    /// What Muster last asked for.
    pub asked: u32,
    /// What the provider aims at, and what it has.
    pub requested: u32,
    pub running: u32,
    /// The least and the most of those that one node counts as.
    pub weights: (u32, u32),
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub memory: Memory,
    pub resizes: Vec<Resize>,
    /// Groups that have been given another size outside Muster, which is now theirs.
    pub adopted_sizes: Vec<(String, u32)>,
    pub order: Option<Order>,
    /// Events to emit, each with its type.
    pub news: Vec<(&'static str, String)>,
    /// What there is to show. Schedules' next runs are left out, since they are dear to work out.
    pub outlook: Scaling,
}

#[derive(Debug)]
pub struct Resize {
    pub group: String,
    pub from: u32,
    pub to: u32,
    pub why: String,
    /// The bound that kept it from going further.
    pub held_back: Option<String>,
}

/// A stop, a start or a terminate.
#[derive(Debug)]
pub struct Order {
    pub action: ScheduledAction,
    pub cause: Cause,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    Schedule,
    Lifetime,
}

pub fn steer(plan: &Steering, memory: Memory, scene: &Scene) -> Verdict {
    let mut verdict = Verdict { memory, ..Verdict::default() };
    schedules::take_in(plan, scene, &mut verdict);
    schedules::warn(plan, scene, &mut verdict);
    lifetime::judge(plan, scene, &mut verdict);
    schedules::pay(scene, &mut verdict);
    sizes::judge(plan, scene, &mut verdict);
    verdict
}

impl Scene<'_> {
    /// Why Muster leaves it alone for now. Nothing here takes over from a job that somebody asked for.
    fn obstacle(&self) -> Option<String> {
        match (self.state, self.job.filter(|job| *job != JobType::Autoscale)) {
            _ if self.is_only_watched => Some("Muster only watches the cluster.".into()),
            (ClusterState::Running, None) => None,
            (ClusterState::Running, Some(job)) => Some(format!("A job of type {job} is under way.")),
            (state, _) => Some(format!("The cluster is {state}.")),
        }
    }
}

impl Verdict {
    /// Whether it takes more than to save its memory.
    pub fn asks_for_anything(&self) -> bool {
        !(self.resizes.is_empty() && self.adopted_sizes.is_empty() && self.order.is_none() && self.news.is_empty())
    }
}
