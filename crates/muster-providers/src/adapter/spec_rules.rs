//! What an adapter knows about a spec without calling the provider.

use muster_core::model::{GroupSpec, Issue, Issues, Tags};
use serde_json::Value;

use super::Adapter;
use crate::{DifferingDefault, Replication};

pub trait SpecRules: Adapter {
    /// Fills in the fields whose default comes from outside the spec, such as the name and the region.
    fn resolve(spec: &mut Self::Spec, context: &SpecContext);

    /// The rules that span fields. Errors are for what the provider is certain to refuse.
    fn check(spec: &Self::Spec, context: &SpecContext, issues: &mut Issues);

    /// What a user should know before changing a running cluster from one spec to another.
    fn check_change(from: &Self::Spec, to: &Self::Spec, issues: &mut Issues);

    /// What a user should know before changing labels. Only a provider whose tags cannot change needs this.
    fn check_relabel(_spec: &Self::Spec, _findings: &mut Issues) {}

    /// Reports what forbids ending the resource that `old` made, in order to make one from `new`.
    fn check_replacement(_old: &Self::Spec, _state: &Self::AdapterState, _new: &Self::Spec, _findings: &mut Issues) {}

    fn outline(spec: &Self::Spec) -> Outline;

    /// Whether `found` is only another way to write the `declared` value of a field. Drift and plans both use this.
    fn means_the_same(_field: &str, _declared: &str, _found: &str) -> bool {
        false
    }

    /// `spec` is JSON, because a converted spec can be incomplete.
    fn differing_default(_spec: &Value) -> Option<DifferingDefault> {
        None
    }

    /// Why a cluster made from `new` cannot run beside the one made from `old`, as a whole sentence. `None` if it can.
    fn coexistence_conflict(_old: &Self::Spec, _new: &Self::Spec) -> Option<String> {
        None
    }

    /// How many copies of each block HDFS keeps, if `group` holds HDFS. `made_from` is the resource's first spec.
    fn replication(_made_from: &Self::Spec, _state: &Self::AdapterState, _group: &str) -> Option<Replication> {
        None
    }
}

/// The parts of a document and its account that bear on the spec.
#[derive(Debug, Clone, Default)]
pub struct SpecContext {
    pub name: String,
    pub region: String,
    /// The cloud identity that a live cluster runs in.
    pub identity: Option<String>,
    pub labels: Tags,
    /// Those of `labels` that a change brings to a live cluster.
    pub added_labels: Tags,
    pub protected: bool,
    /// The spec is about to make a new cluster. A rule that running clusters may break is an error only then.
    pub is_new: bool,
}

/// What the rest of Muster needs to know about a spec.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub region: String,
    pub groups: Vec<GroupSpec>,
    /// The setting that forbids terminating, if one does.
    pub termination_lock: Option<Issue>,
    /// The setting that rules out stopping, taken from [`StopsAndStarts`](super::StopsAndStarts) and not set by
    /// adapters.
    pub stop_obstacle: Option<Issue>,
    /// What goes with the cluster when it ends, in a sentence or two.
    pub loss: String,
    /// The spec has steps of its own.
    pub has_steps: bool,
    /// The provider ends the cluster once it has no step left to run.
    pub ends_by_itself: bool,
    /// The provider queues the create until it has machines, with a time limit of its own.
    pub is_queued: bool,
    /// The services that work outside YARN, so that the cluster can be busy while YARN is idle.
    pub unseen_services: Vec<String>,
}

/// Those of a cluster's applications that serve queries or data without YARN.
pub fn outside_yarn<'a>(applications: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    const SERVICES: [&str; 9] = ["trino", "presto", "hbase", "phoenix", "impala", "druid", "solr", "kafka", "pinot"];
    let is_service = |name: &&String| SERVICES.iter().any(|service| name.to_lowercase().starts_with(service));
    applications.into_iter().filter(is_service).cloned().collect()
}
