//! Converts a provider's load figures to the common metrics.

use muster_core::model::{
    APPS_PENDING, APPS_RUNNING, HDFS_USED, NODES_ACTIVE, NODES_BUSY, NODES_PENDING, TASKS_PENDING, UTILIZATION,
};

/// A metric's name and its value.
pub type Gauge = (&'static str, f64);

/// What YARN and HDFS say at one moment. What is missing is unknown, never 0.
#[derive(Debug, Default)]
pub struct Yarn {
    pub nodes: Option<f64>,
    /// As parts of what those nodes have together.
    pub used: Option<f64>,
    pub pending: Option<f64>,
    pub containers_pending: Option<f64>,
    pub apps_running: Option<f64>,
    pub apps_pending: Option<f64>,
    pub hdfs_used_percent: Option<f64>,
}

/// The fewest nodes that a group which holds HDFS can shrink to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Replication(pub u32);

impl Yarn {
    pub fn gauges(&self) -> Vec<Gauge> {
        // Containers that wait on a cluster which is at least half full do not fit into what is left.
        let taken =
            self.used.zip(self.pending).map(|(used, pending)| if pending > 0.0 && used >= 0.5 { 1.0 } else { used });
        let in_nodes = |part: Option<f64>| Some(part? * self.nodes?);
        let all = [
            (NODES_BUSY, in_nodes(taken)),
            (NODES_PENDING, in_nodes(taken.and(self.pending))),
            (NODES_ACTIVE, self.nodes),
            (UTILIZATION, self.used.map(|used| 100.0 * used)),
            (TASKS_PENDING, self.containers_pending),
            (APPS_RUNNING, self.apps_running),
            (APPS_PENDING, self.apps_pending),
            (HDFS_USED, self.hdfs_used_percent),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value.filter(|it| it.is_finite())?))).collect()
    }
}

/// `None` unless both are known, and the whole is more than nothing.
pub fn share(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole.filter(|whole| *whole > 0.0)?)
}

impl Replication {
    /// What EMR sets for a cluster that starts with so many core nodes.
    pub fn on_emr(core_nodes: u32) -> Self {
        Self(match core_nodes {
            ..4 => 1,
            4..10 => 2,
            10.. => 3,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(used: Option<f64>, pending: Option<f64>) -> Vec<Gauge> {
        let gauges = Yarn { nodes: Some(4.0), used, pending, ..Yarn::default() }.gauges();
        gauges.into_iter().filter(|(name, _)| [NODES_BUSY, NODES_PENDING].contains(name)).collect()
    }

    #[test]
    fn room_that_nothing_fits_into_counts_as_busy_and_half_a_report_as_none() {
        assert_eq!(demand(Some(0.75), Some(0.0)), [(NODES_BUSY, 3.0), (NODES_PENDING, 0.0)]);
        assert_eq!(demand(Some(0.75), Some(2.0)), [(NODES_BUSY, 4.0), (NODES_PENDING, 8.0)]);
        assert_eq!(demand(Some(0.25), Some(0.25)), [(NODES_BUSY, 1.0), (NODES_PENDING, 1.0)]);
        assert_eq!(demand(Some(0.0), None), []);
        assert_eq!(demand(share(Some(0.0), Some(0.0)), Some(0.0)), []);
    }
}
