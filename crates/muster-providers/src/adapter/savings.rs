//! What a kind knows about making a spec cheaper. Without it, the only findings are `idle` and `end_of_support`.

use muster_core::{model::FindingType, savings::Edit};

use super::Adapter;

/// A change to the machines of one group.
#[derive(Debug, Clone, Copy)]
pub enum Alteration<'a> {
    Spot,
    /// To a type that has the same vCPUs and memory.
    InstanceType(&'a str),
    CheaperDisks,
}

/// A cluster as a user names it to the provider's own command line.
#[derive(Debug, Clone, Copy)]
pub struct Located<'a> {
    pub provider_id: &'a str,
    pub name: &'a str,
    pub region: &'a str,
    /// The cloud identity, which on Google Cloud is the project.
    pub identity: &'a str,
}

pub trait SuggestsSavings: Adapter {
    /// The provider's word for a cluster that runs a step. The step may work outside YARN, where no metric shows it.
    const BUSY_STATE: Option<&'static str> = None;

    /// The edits to the document. `None` if the change does not apply to the group, or is not safe for it.
    fn alter(spec: &Self::Spec, group: &str, alteration: Alteration) -> Option<Vec<Edit>>;

    /// Whether the provider ends or stops the cluster by a timer of its own.
    fn has_timer(spec: &Self::Spec) -> bool;

    /// The fewest nodes that the provider allows the group.
    fn least_nodes(spec: &Self::Spec, group: &str) -> u32;

    /// What to do at the provider about a cluster that Muster only watches.
    fn advice(finding_type: FindingType, cluster: Located) -> String;
}
