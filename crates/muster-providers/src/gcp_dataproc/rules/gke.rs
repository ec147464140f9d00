//! The rules of a virtual cluster.

use muster_core::model::Issues;

use super::VIRTUAL;
use crate::gcp_dataproc::spec::{PoolRole, VirtualCluster};

pub fn check(cluster: &VirtualCluster, issues: &mut Issues) {
    let at = format!("{VIRTUAL}.kubernetes_cluster_config");
    let Some(kubernetes) = &cluster.kubernetes_cluster_config else { return issues.error(at, "is required") };
    if kubernetes.kubernetes_software_config.component_version.is_empty() {
        issues.error(format!("{at}.kubernetes_software_config.component_version"), "needs at least one component");
    }
    let (gke, at) = (&kubernetes.gke_cluster_config, format!("{at}.gke_cluster_config"));
    let pools = &gke.node_pool_targets;
    if gke.gke_cluster_target.is_none() && pools.iter().any(|pool| !pool.node_pool.contains('/')) {
        issues.error(format!("{at}.gke_cluster_target"), "is required when a pool is given by its short name");
    }
    let is_given = |role| pools.iter().any(|pool| pool.roles.contains(&role));
    if !pools.is_empty() && !is_given(PoolRole::Default) {
        issues.error(format!("{at}.node_pool_targets"), "one pool must have the role DEFAULT");
    }
    let controller = if is_given(PoolRole::Controller) { PoolRole::Controller } else { PoolRole::Default };
    for (index, target) in pools.iter().enumerate() {
        let at = format!("{at}.node_pool_targets[{index}]");
        if let Some(role) = target.roles.iter().find(|role| pools[..index].iter().any(|it| it.roles.contains(role))) {
            issues.error(format!("{at}.roles"), format!("another pool already has the role {}", role.word()));
        }
        let Some(pool) = &target.node_pool_config else { continue };
        if pool
            .autoscaling
            .as_ref()
            .is_some_and(|it| it.max_node_count.is_some_and(|max| it.min_node_count > Some(max)))
        {
            issues.error(format!("{at}.node_pool_config.autoscaling.min_node_count"), "is above `max_node_count`");
        }
        let may_vanish = pool.config.as_ref().is_some_and(|it| it.spot == Some(true) || it.preemptible == Some(true));
        if may_vanish && target.roles.contains(&controller) {
            issues.error(
                format!("{at}.node_pool_config.config"),
                "the controller cannot run on spot or preemptible nodes",
            );
        }
    }
}
