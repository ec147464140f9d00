//! Dataproc's autoscaler as Google's guide describes it, with its default cooldown and worker fractions.

use super::cluster::View;
use crate::{
    automation::Seconds,
    model::{NODES_BUSY, NODES_PENDING},
};

const COOLDOWN: Seconds = 120.0;

pub struct Dataproc {
    up_factor: f64,
    down_factor: f64,
    bounds: (u32, u32),
    other_nodes: u32,
    evaluated: Seconds,
}

impl Dataproc {
    pub fn new(up_factor: f64, down_factor: f64, bounds: (u32, u32), other_nodes: u32) -> Self {
        Self { up_factor, down_factor, bounds, other_nodes, evaluated: 0.0 }
    }

    /// Decides once per cooldown. The cooldown counts from the end of the last resize.
    pub fn decide(&mut self, view: &View) -> u32 {
        if view.now - self.evaluated.max(view.settled_at) < COOLDOWN {
            return view.size;
        }
        self.evaluated = view.now;
        let mean = |name| {
            let points = view.metrics.since(name, view.now - COOLDOWN + 0.5);
            points.iter().map(|point| point.value).sum::<f64>() / points.len() as f64
        };
        // The guide adds available capacity while work is pending. With fair sharing, none is available then.
        let estimate = rounded_up(mean(NODES_BUSY) + mean(NODES_PENDING));
        let change = self.change(estimate - f64::from(view.size + self.other_nodes));
        ((f64::from(view.size) + change) as u32).clamp(self.bounds.0, self.bounds.1)
    }

    /// Growth is rounded up, and shrinking towards zero.
    pub fn change(&self, difference: f64) -> f64 {
        match difference > 0.0 {
            true => rounded_up(difference * self.up_factor),
            false => -(-difference * self.down_factor + 1e-9).floor(),
        }
    }
}

/// Ignores floating-point error, which could turn an exact 3 into 4.
fn rounded_up(value: f64) -> f64 {
    (value - 1e-9).ceil()
}
