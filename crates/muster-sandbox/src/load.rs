//! What YARN would say of a simulated cluster. Its load is that of its running steps.

pub const NODE_MEMORY_MB: u32 = 12_288;
pub const NODE_CONTAINERS: u32 = 4;
pub const HDFS_USED_PERCENT: u32 = 10;

#[derive(Debug, Clone)]
pub struct Load {
    /// The workers that are up.
    pub nodes: u32,
    pub apps: u32,
    /// In nodes.
    pub busy: u32,
    pub pending: u32,
    pub routine: Option<Routine>,
}

/// Work that other people give a cluster, the same every day.
#[derive(Debug, Clone)]
pub struct Routine {
    /// In seconds since 1970.
    pub since: f64,
    /// The nodes that the work keeps busy, in equal parts of a day in UTC.
    pub busy_nodes: Vec<u32>,
}

impl Load {
    /// `steps` gives the number of nodes that each running step would keep busy.
    pub fn of(nodes: u32, steps: impl IntoIterator<Item = u32>) -> Self {
        let (apps, demand) = steps.into_iter().fold((0, 0), |(apps, demand), nodes| (apps + 1, demand + nodes));
        Self { nodes, apps, busy: nodes.min(demand), pending: demand.saturating_sub(nodes), routine: None }
    }

    /// The load that the routine alone gave at the time `wall`.
    pub fn of_routine_at(&self, wall: f64) -> Option<Self> {
        let routine = self.routine.as_ref().filter(|routine| routine.since <= wall)?;
        let part = (wall % 86_400.0 / 86_400.0 * routine.busy_nodes.len() as f64) as usize;
        Some(Self::of(self.nodes, routine.busy_nodes.get(part).copied().filter(|nodes| *nodes > 0)))
    }
}
