//! What a change means for a cluster that runs.

use muster_core::model::{Issues, path};

use super::check_new_limits;
use crate::{
    aws::names::release_of,
    aws_emr::spec::{CORE, NodeRole, OnFailure, Spec},
};

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    check_new_limits(from, to, issues);
    for old in from.pools().iter().filter(|pool| pool.role == NodeRole::Task) {
        match to.pool(old.name) {
            None => issues.warn(&old.path, format!("EMR cannot delete `{}`, so it is drained to zero", old.name)),
            Some(new) if new.hardware() != old.hardware() => {
                issues.warn(new.path, "EMR cannot change a group's hardware: a new group starts and this one drains");
            }
            Some(_) => {}
        }
    }
    let (first, label) = if to.has_three_masters() { ((5, 27), "emr-5.27.0") } else { ((5, 21), "emr-5.21.0") };
    let is_too_old =
        from.release_label == to.release_label && release_of(&to.release_label).is_some_and(|it| it < first);
    for new in to.pools() {
        let Some(old) = from.pool(new.name) else { continue };
        let restarts_fleet = new.reconfigures_types_of(&old);
        let at = path::field(&new.path, if restarts_fleet { "instance_type_configs" } else { "configurations_json" });
        if is_too_old && (restarts_fleet || old.configurations != new.configurations) {
            issues.error(at, format!("EMR reconfigures only from {label} on"));
        } else if restarts_fleet {
            let message = "new `configurations` restart applications on the running nodes, a few nodes at a time, and \
                           running jobs can be lost. If one node fails, EMR puts the old settings back";
            issues.warn(at, message);
        }
        let removals = [
            ("resize_specifications", old.resizing.is_some() && new.resizing.is_none()),
            ("context", old.context.is_some() && new.context.is_none()),
        ];
        for (field, _) in removals.into_iter().filter(|removal| removal.1) {
            issues.warn(path::field(&new.path, field), "EMR cannot remove this, so the running fleet keeps its values");
        }
    }
    for new in to.pools().iter().filter(|pool| pool.scaled_by.is_none()) {
        if let Some(autoscaler) = from.pool(new.name).and_then(|old| old.scaled_by) {
            issues.warn(
                new.count_path(),
                format!("without {autoscaler}, `{}` goes back to {}", new.name, new.size.total()),
            );
        }
    }
    if let (Some(old), Some(new)) = (from.pool(CORE), to.pool(CORE))
        && new.size.total() < old.size.total()
    {
        let message = "shrinking core moves HDFS data first, and never goes below the number of copies that HDFS keeps";
        issues.warn(new.count_path(), message);
    }
    for (index, step) in to.steps.iter().enumerate().filter(|(_, step)| !from.steps.contains(step)) {
        let at = path::item("spec.steps", index);
        if to.step_concurrency() > 1 && step.action_on_failure != OnFailure::Continue {
            issues.error(format!("{at}.action_on_failure"), "must be CONTINUE while steps run side by side");
        }
        issues.warn(at, "runs on the live cluster as soon as this is applied");
    }
}

/// EMR lets clusters share a name, and nearly everything else.
pub fn coexistence_conflict(old: &Spec, new: &Spec) -> Option<String> {
    let root = hbase_root(old).filter(|root| hbase_root(new) == Some(root))?;
    Some(format!("Only one cluster at a time may write HBase's data in {root}."))
}

/// The folder in S3 that the cluster's HBase writes to.
fn hbase_root(spec: &Spec) -> Option<&str> {
    let writes = spec.property("hbase", "hbase.emr.storageMode") == Some("s3")
        && spec.property("hbase", "hbase.emr.readreplica.enabled") != Some("true");
    spec.property("hbase-site", "hbase.rootdir").filter(|_| writes).map(|root| root.trim_end_matches('/'))
}
