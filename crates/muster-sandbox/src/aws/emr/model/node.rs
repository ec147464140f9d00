//! One EC2 instance of a cluster.

use std::{net::Ipv4Addr, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Market, Timeline};
use crate::clock::Moment;

const REMEMBERED: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum NodeState {
    /// Valid as a filter. Simulated requests are fulfilled at once, so no node is ever in this state.
    AwaitingFulfillment,
    Provisioning,
    Bootstrapping,
    Running,
    Terminated,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    /// The source of all the node's ids and its address.
    serial: u64,
    pub instance_type: String,
    pub market: Market,
    /// What the node counts towards its pool's target.
    pub weight: u32,
    pub state: NodeState,
    pub timeline: Timeline,
    remembered_until: Option<Duration>,
}

impl Node {
    pub fn launch(instance_type: &str, market: Market, weight: u32, now: Moment) -> Self {
        Self {
            serial: rand::random(),
            instance_type: instance_type.to_owned(),
            market,
            weight,
            state: NodeState::Provisioning,
            timeline: Timeline::starting(now),
            remembered_until: None,
        }
    }

    pub fn id(&self) -> String {
        format!("ci-{:016X}", self.serial)
    }

    pub fn ec2_id(&self) -> String {
        format!("i-0{:016x}", self.serial.swap_bytes())
    }

    pub fn address(&self) -> Ipv4Addr {
        let [second, third, fourth, ..] = self.serial.to_be_bytes();
        Ipv4Addr::new(10, second, third, fourth.clamp(4, 254))
    }

    pub fn host_name(&self, region: &str) -> String {
        format!("ip-{}.{region}.compute.internal", self.address().to_string().replace('.', "-"))
    }

    pub fn is_alive(&self) -> bool {
        self.state != NodeState::Terminated
    }

    pub fn is_pending(&self) -> bool {
        self.is_alive() && self.state != NodeState::Running
    }

    pub fn is_remembered(&self, now: Moment) -> bool {
        self.remembered_until.is_none_or(|until| now.simulated < until)
            && self.timeline.ended.is_none_or(|ended| now.wall - ended < REMEMBERED.as_secs_f64())
    }

    pub fn come_up(&mut self, now: Moment) {
        self.state = NodeState::Running;
        self.timeline.ready = Some(now.wall);
    }

    pub fn end(&mut self, now: Moment) {
        self.state = NodeState::Terminated;
        self.timeline.ended = Some(now.wall);
        self.remembered_until = Some(now.simulated + REMEMBERED);
    }
}
