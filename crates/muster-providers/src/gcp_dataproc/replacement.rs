//! What stands in the way of running two clusters at once, and what goes with the one that ends.

use super::spec::Spec;

pub fn coexistence_conflict(old: &Spec, new: &Spec) -> Option<String> {
    // An unset project is the account's, which may be the one that the other names.
    let may_share_project = old.project.is_none() || new.project.is_none() || old.project == new.project;
    if may_share_project && old.region == new.region && old.name == new.name {
        let name = new.name.as_deref().unwrap_or_default();
        return Some(format!(
            "Dataproc allows one cluster called `{name}` in a project and region. With another `spec.name`, the new \
             cluster would start first."
        ));
    }
    let (_, namespace) = place_on_gke(new).filter(|place| place_on_gke(old) == Some(*place))?;
    Some(format!("Only one virtual cluster can run in the namespace `{namespace}` of a GKE cluster."))
}

/// The GKE cluster and the namespace.
fn place_on_gke(spec: &Spec) -> Option<(&str, &str)> {
    let kubernetes = spec.virtual_cluster_config.as_ref()?.kubernetes_cluster_config.as_ref()?;
    let gke = &kubernetes.gke_cluster_config;
    let of_pools = || Some(gke.node_pool_targets.first()?.node_pool.split_once("/nodePools/")?.0);
    let cluster = gke.gke_cluster_target.as_deref().or_else(of_pools)?;
    Some((cluster, kubernetes.kubernetes_namespace.as_deref().or(spec.name.as_deref())?))
}

pub fn loss(spec: &Spec) -> &'static str {
    match spec.virtual_cluster_config {
        Some(_) => "Its pods are removed, and the jobs in them fail. The GKE cluster and its node pools stay.",
        None => "All data in HDFS and on the nodes' disks is lost, and running jobs fail. Its buckets stay.",
    }
}
