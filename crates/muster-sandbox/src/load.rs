//! What YARN would say of a simulated cluster. Its load is that of its running steps.

pub const NODE_MEMORY_MB: u32 = 12_288;
pub const NODE_CONTAINERS: u32 = 4;
pub const HDFS_USED_PERCENT: u32 = 10;

#[derive(Debug, Clone, Copy)]
pub struct Load {
    /// The workers that are up.
    pub nodes: u32,
    pub apps: u32,
    /// In nodes.
    pub busy: u32,
    pub pending: u32,
}

impl Load {
    /// `steps` gives the number of nodes that each running step would keep busy.
    pub fn of(nodes: u32, steps: impl IntoIterator<Item = u32>) -> Self {
        let (apps, demand) = steps.into_iter().fold((0, 0), |(apps, demand), nodes| (apps + 1, demand + nodes));
        Self { nodes, apps, busy: nodes.min(demand), pending: demand.saturating_sub(nodes) }
    }
}
