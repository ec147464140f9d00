//! The YARN and HDFS metrics that come with a cluster. They have no timestamp, and are absent in the cluster's first
//! minutes.

use serde_json::Value;

use crate::load::{Yarn, share};

/// Demand is that for memory or for cores, whichever is more, as in Dataproc's own autoscaler.
pub fn yarn(metrics: &Value) -> Yarn {
    // A 64-bit number comes as text.
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let yarn = |name: &str| number(&metrics["yarnMetrics"][format!("yarn-{name}")]);
    let hdfs = |name: &str| number(&metrics["hdfsMetrics"][format!("dfs-capacity-{name}")]);
    let part = |state: &str| {
        let of = |resource: &str| share(yarn(&format!("{resource}-{state}")), yarn(&format!("{resource}-total")));
        ["memory-mb", "vcores"].into_iter().filter_map(of).reduce(f64::max)
    };
    Yarn {
        nodes: yarn("nodes-active"),
        used: part("allocated").map(|allocated| (allocated + part("reserved").unwrap_or(0.0)).min(1.0)),
        pending: part("pending"),
        containers_pending: yarn("containers-pending"),
        apps_running: yarn("apps-running"),
        apps_pending: yarn("apps-pending"),
        hdfs_used_percent: share(hdfs("used"), hdfs("total")).map(|used| 100.0 * used),
    }
}
