//! A cluster's lifecycle: when each event is due, and its effects.
//!
//! Nothing runs in the background. Each read first replays the events that are due, in order, so one jump of an hour
//! has the same outcome as an hour of polling.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Role, Timeline, configuration,
    ending::Ending,
    new_id,
    policy::ManagedScalingPolicy,
    pool::Pool,
    setup::Setup,
    step::{OnFailure, Step, StepState},
};
use crate::{aws::partition, clock::Moment, cloud::Caller};

const STARTING: Duration = Duration::from_secs(4);
const BOOTSTRAPPING: Duration = Duration::from_secs(6);
/// Short enough that a failing cluster has ended by the time a healthy one would be ready.
const FAILED_BOOTSTRAPPING: Duration = Duration::from_secs(2);
const TERMINATING: Duration = Duration::from_secs(3);
const REMEMBERED: Duration = Duration::from_secs(60 * 24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ClusterState {
    Starting,
    Bootstrapping,
    Running,
    Waiting,
    Terminating,
    Terminated,
    TerminatedWithErrors,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    pub account: String,
    pub region: String,
    pub name: String,
    pub setup: Setup,
    pub tags: BTreeMap<String, String>,
    pub pools: Vec<Pool>,
    pub steps: Vec<Step>,
    pub step_concurrency: usize,
    pub keep_alive: bool,
    pub protected: bool,
    pub replaces_unhealthy_nodes: bool,
    pub managed_scaling: Option<ManagedScalingPolicy>,
    /// The busy nodes of a routine. Empty for none.
    #[serde(default)]
    pub routine: Vec<u32>,
    pub state: ClusterState,
    pub ending: Option<Ending>,
    pub timeline: Timeline,
    /// The moment up to which the cluster has been simulated.
    pub now: Moment,
    /// When the current state began, in simulated time.
    since: Duration,
    idle_policy: Option<IdlePolicy>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct IdlePolicy {
    timeout: Duration,
    attached: Duration,
}

enum Event {
    Pool(usize),
    Step(usize),
    /// The current state has run its course.
    State,
}

impl Cluster {
    /// A cluster that is starting, as yet without pools.
    pub fn new(name: String, setup: Setup, owner: &Caller, now: Moment) -> Self {
        Self {
            id: new_id("j"),
            account: owner.account.clone(),
            region: owner.region.clone(),
            name,
            setup,
            tags: BTreeMap::new(),
            pools: Vec::new(),
            steps: Vec::new(),
            step_concurrency: 1,
            keep_alive: false,
            protected: false,
            replaces_unhealthy_nodes: true,
            managed_scaling: None,
            routine: Vec::new(),
            state: ClusterState::Starting,
            ending: None,
            timeline: Timeline::starting(now),
            now,
            since: now.simulated,
            idle_policy: None,
        }
    }

    pub fn arn(&self) -> String {
        let (partition, _) = partition::of(&self.region);
        format!("arn:{partition}:elasticmapreduce:{}:{}:cluster/{}", self.region, self.account, self.id)
    }

    pub fn created(&self) -> f64 {
        self.timeline.created
    }

    /// Moves everything that has happened to the cluster into the past.
    pub fn age(&mut self, seconds: f64) {
        let of_pool = |pool: &'_ mut Pool| {
            pool.timeline.age(seconds);
            pool.nodes.iter_mut().for_each(|node| node.timeline.age(seconds));
        };
        self.timeline.age(seconds);
        self.pools.iter_mut().for_each(of_pool);
    }

    pub fn belongs_to(&self, caller: &Caller) -> bool {
        self.account == caller.account && self.region == caller.region
    }

    pub fn uses_fleets(&self) -> bool {
        self.pools.iter().any(|pool| pool.fleet().is_some())
    }

    pub fn pool(&self, role: Role) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.role == role)
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, ClusterState::Running | ClusterState::Waiting)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, ClusterState::Terminated | ClusterState::TerminatedWithErrors)
    }

    pub fn is_forgotten(&self) -> bool {
        self.has_ended() && self.now.simulated >= self.since + REMEMBERED
    }

    pub fn idle_timeout(&self) -> Option<Duration> {
        self.idle_policy.map(|policy| policy.timeout)
    }

    pub fn set_idle_timeout(&mut self, timeout: Option<Duration>) {
        self.idle_policy = timeout.map(|timeout| IdlePolicy { timeout, attached: self.now.simulated });
    }

    /// Applies every event that is due by `now`. Returns whether there were any.
    pub fn catch_up(&mut self, now: Moment) -> bool {
        let mut eventful = false;
        while let Some((due, event)) = self.next_event().filter(|(due, _)| *due <= now.simulated) {
            self.now = self.now.towards(now, due);
            match event {
                Event::Pool(index) => {
                    let floor = if self.pools[index].role == Role::Core { self.hdfs_replication() } else { 0 };
                    self.pools[index].progress(floor, self.now);
                }
                Event::Step(index) => self.finish_step(index),
                Event::State => self.leave_state(),
            }
            self.settle();
            eventful = true;
        }
        self.now = now;
        eventful
    }

    /// Starts the steps that have room to run, and notices when there is nothing left to do.
    pub fn settle(&mut self) {
        if !self.is_ready() {
            return;
        }
        let room = self.step_concurrency.saturating_sub(self.steps.iter().filter(|step| step.holds_slot()).count());
        for step in self.steps.iter_mut().filter(|step| step.state == StepState::Pending).take(room) {
            step.start(self.now);
        }
        if self.steps.iter().any(Step::is_active) {
            self.enter(ClusterState::Running);
        } else if self.keep_alive {
            self.enter(ClusterState::Waiting);
        } else {
            self.terminate(Ending::StepsCompleted);
        }
    }

    /// Begins to shut down, unless that has begun already.
    pub fn terminate(&mut self, ending: Ending) {
        if self.ending.is_some() {
            return;
        }
        self.ending = Some(ending);
        self.enter(ClusterState::Terminating);
        self.pools.iter_mut().for_each(Pool::shut_down);
        self.steps.iter_mut().filter(|step| step.is_active()).for_each(|step| step.abandon(self.now));
    }

    /// Of events that are due together, the first listed wins: pools are up before their cluster is ready.
    fn next_event(&self) -> Option<(Duration, Event)> {
        let pools = self.pools.iter().enumerate().filter_map(|(index, pool)| Some((pool.due()?, Event::Pool(index))));
        let steps = self.steps.iter().enumerate().filter_map(|(index, step)| Some((step.due?, Event::Step(index))));
        pools.chain(steps).chain(self.state_ends().map(|due| (due, Event::State))).min_by_key(|(due, _)| *due)
    }

    fn state_ends(&self) -> Option<Duration> {
        match self.state {
            ClusterState::Starting if self.waits_for_capacity() => None,
            ClusterState::Starting => Some(self.since + STARTING),
            ClusterState::Bootstrapping if Ending::of_bootstrapping(self).is_some() => {
                Some(self.since + FAILED_BOOTSTRAPPING)
            }
            ClusterState::Bootstrapping => Some(self.since + BOOTSTRAPPING),
            ClusterState::Waiting if self.routine.iter().any(|busy| *busy > 0) => None,
            ClusterState::Waiting => self.idle_policy.map(|policy| self.since.max(policy.attached) + policy.timeout),
            ClusterState::Terminating => Some(self.since + TERMINATING),
            ClusterState::Running | ClusterState::Terminated | ClusterState::TerminatedWithErrors => None,
        }
    }

    /// EMR does not start without all masters and core nodes, and does not give up on them. Task nodes can come later.
    fn waits_for_capacity(&self) -> bool {
        self.setup.network.has_subnet_with("scarce")
            || self.pools.iter().any(|pool| pool.role != Role::Task && pool.lacks_spot())
    }

    fn leave_state(&mut self) {
        let now = self.now;
        match self.state {
            ClusterState::Starting => match Ending::of_starting(self) {
                Some(ending) => self.terminate(ending),
                None => {
                    self.enter(ClusterState::Bootstrapping);
                    self.pools.iter_mut().for_each(|pool| pool.bootstrap(BOOTSTRAPPING, now));
                }
            },
            ClusterState::Bootstrapping => match Ending::of_bootstrapping(self) {
                Some(ending) => self.terminate(ending),
                None => {
                    self.enter(ClusterState::Running);
                    self.timeline.ready = Some(now.wall);
                }
            },
            ClusterState::Waiting => self.terminate(Ending::Idle),
            ClusterState::Terminating => {
                let failed = self.ending.as_ref().is_some_and(Ending::is_failure);
                self.enter(if failed { ClusterState::TerminatedWithErrors } else { ClusterState::Terminated });
                self.timeline.ended = Some(now.wall);
                self.pools.iter_mut().for_each(|pool| pool.end(now));
            }
            ClusterState::Running | ClusterState::Terminated | ClusterState::TerminatedWithErrors => {}
        }
    }

    fn enter(&mut self, state: ClusterState) {
        if self.state != state {
            (self.state, self.since) = (state, self.now.simulated);
        }
    }

    fn finish_step(&mut self, index: usize) {
        let step = &mut self.steps[index];
        step.finish(self.now);
        if step.state != StepState::Failed {
            return;
        }
        // Termination protection applies only to a cluster that is kept alive after its steps.
        let shielded = self.protected && self.keep_alive;
        match step.on_failure {
            OnFailure::Continue => {}
            OnFailure::TerminateCluster | OnFailure::TerminateJobFlow if !shielded => {
                let ending = Ending::StepFailed { step: step.id.clone() };
                self.terminate(ending);
            }
            _ => {
                let pending = self.steps.iter_mut().filter(|step| step.state == StepState::Pending);
                pending.for_each(|step| step.abandon(self.now));
            }
        }
    }

    /// The number of core nodes below which HDFS would lose copies. A group's own setting beats the cluster's.
    fn hdfs_replication(&self) -> usize {
        let groups = [Role::Core, Role::Master].into_iter().filter_map(|role| self.pool(role)?.group());
        let mut layers = groups.map(|group| &group.applied.configurations).chain([&self.setup.configurations]);
        let configured = layers.find_map(|layer| configuration::property(layer, "hdfs-site", "dfs.replication"));
        configured.and_then(|value| value.parse().ok()).unwrap_or_else(|| {
            match self.pool(Role::Core).map_or(0, |core| core.first_size) {
                0..=3 => 1,
                4..=9 => 2,
                _ => 3,
            }
        })
    }
}
