//! Updates a cluster's `hourly_cost` and open usage spans when its document, its nodes or the prices change.

use muster_core::{
    cost::{GroupCost, Machines, Rates, Sizing},
    model::{ClusterState, GroupSpec, JobGoal, JobType, Observed, Phase, rounded},
};
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::prices;
use crate::{
    app::{App, Error, LockedCluster, Result, documents::history::History},
    store::{
        Db,
        clusters::{self, ClusterRow},
        findings,
        resources::{ResourceRole, ResourceRow},
        snapshots::{self, Snapshot},
        usage::{self, Span, Usage},
    },
};

/// Brings the hourly cost and the open usage in line with what is stored now.
pub async fn meter(tx: &mut LockedCluster<'_>) -> Result<()> {
    let id = tx.id();
    let Snapshot { cluster, resources, job } = snapshots::of(tx, id).await?;
    meter_loaded(tx, &cluster, &resources, job).await
}

/// Like `meter`, for a caller that has the rows. Runs no query unless something that affects cost has changed.
pub async fn meter_loaded(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    resources: &[ResourceRow],
    job: Option<JobType>,
) -> Result<()> {
    let basis = Basis::new(cluster, resources, job);
    if cluster.cost_basis == Some(basis.digest()) { Ok(()) } else { basis.record(tx).await }
}

/// Like `meter`, after a change of prices.
pub(super) async fn meter_anew(tx: &mut LockedCluster<'_>) -> Result<()> {
    let id = tx.id();
    let Snapshot { cluster, resources, job } = snapshots::of(tx, id).await?;
    Basis::new(&cluster, &resources, job).record(tx).await
}

/// The parts of a cluster's `hourly_cost`.
#[derive(Default)]
pub struct Parts {
    /// The groups of the resource that the cluster runs on, or is about to.
    pub groups: Vec<GroupCost>,
    pub others: Vec<OtherResource>,
}

/// Another resource that a cluster has at the provider, such as the old cluster of a replacement.
pub struct OtherResource {
    pub provider_id: String,
    pub nodes: u32,
    pub hourly: Option<f64>,
}

pub async fn parts(app: &App, db: &mut Db, id: Uuid) -> Result<Parts> {
    let Snapshot { cluster, resources, job } = snapshots::of(db, id).await?;
    let basis = Basis::new(&cluster, &resources, job);
    let (layouts, rates) = basis.load(app, db).await?;
    let mut parts = Parts::default();
    for (resource, machines) in basis.machines(&layouts) {
        let sizing = |_: &GroupSpec| basis.sizing(resource);
        match resource.filter(|resource| resource.role != ResourceRole::Current) {
            Some(other) => parts.others.push(OtherResource {
                provider_id: other.provider_id.clone().unwrap_or_default(),
                nodes: machines.running(&rates).map_or(0, |running| running.priced_nodes + running.unpriced_nodes),
                hourly: machines.hourly(&rates, sizing),
            }),
            None => parts.groups = machines.costs(&rates, sizing),
        }
    }
    Ok(parts)
}

/// All that a cluster's cost depends on, besides prices.
struct Basis<'a> {
    cluster: &'a ClusterRow,
    /// The resources that exist, or may exist, at the provider.
    resources: Vec<&'a ResourceRow>,
    /// The cluster has no current resource yet, and a job is about to create that resource.
    awaits_resource: bool,
    /// The job that is applying a document or a size.
    job: Option<JobType>,
}

impl<'a> Basis<'a> {
    fn new(cluster: &'a ClusterRow, all: &'a [ResourceRow], job: Option<JobType>) -> Self {
        let resources: Vec<_> = all.iter().filter(|resource| resource.exists()).collect();
        let has_current = resources.iter().any(|resource| resource.role == ResourceRole::Current);
        let awaits_resource = job.is_some_and(JobType::applies_document) && !has_current;
        Self {
            cluster,
            resources,
            awaits_resource,
            job: job.filter(|job| job.applies_document() || job.goal() == JobGoal::ApplySizes),
        }
    }

    fn digest(&self) -> Vec<u8> {
        let of_resource = |resource: &&ResourceRow| {
            let observed = resource.observed.as_ref();
            let (phase, groups) = (observed.map(|it| it.phase), observed.map(|it| &it.groups));
            json!([
                resource.id,
                resource.role,
                resource.was_accepted(),
                phase,
                self.sizing(Some(resource)) as u8,
                observed.map(Observed::zone),
                groups
            ])
        };
        let resources: Vec<_> = self.resources.iter().map(of_resource).collect();
        let ClusterRow { revision, groups, owner_id, simulated, state, provider_name, team_id, .. } = self.cluster;
        let all = json!([
            revision,
            groups,
            team_id,
            owner_id,
            provider_name,
            simulated,
            state.has_ended(),
            self.awaits_resource,
            resources
        ]);
        Sha256::digest(all.to_string()).to_vec()
    }

    /// `None` stands for the resource that a job is about to create.
    fn sizing(&self, resource: Option<&ResourceRow>) -> Sizing {
        let Some(resource) = resource else { return Sizing::Growing };
        let phase = resource.observed.as_ref().map_or(Phase::Starting, |observed| observed.phase);
        let is_growing = match resource.role {
            _ if phase == Phase::Stopped && self.cluster.state != ClusterState::Starting => false,
            _ if phase.is_over() || self.cluster.state == ClusterState::Terminating => false,
            ResourceRole::Retired | ResourceRole::Surplus => false,
            ResourceRole::Successor => true,
            ResourceRole::Current => {
                let is_changing = self.job.is_some_and(|job| job != JobType::Replace || !resource.has_been_ready());
                is_changing || phase == Phase::Starting || self.cluster.state == ClusterState::Starting
            }
        };
        if is_growing { Sizing::Growing } else { Sizing::Running }
    }

    /// Loads each resource's groups, and the rates for all those groups.
    async fn load(&self, app: &App, db: &mut Db) -> Result<(Vec<Vec<GroupSpec>>, Rates)> {
        let mut layouts = Vec::new();
        for resource in &self.resources {
            layouts.push(self.groups_of(app, db, resource).await?);
        }
        let names = self.machines(&layouts).iter().flat_map(|(_, machines)| machines.priced_names()).collect();
        let rates = prices::rates_named(db, self.cluster.account_id, &self.cluster.region, names).await?;
        Ok((layouts, rates))
    }

    fn machines<'b>(&'b self, layouts: &'b [Vec<GroupSpec>]) -> Vec<(Option<&'b ResourceRow>, Machines<'b>)> {
        let existing = std::iter::zip(&self.resources, layouts)
            .map(|(resource, groups)| (Some(*resource), Machines { groups, observed: resource.observed.as_ref() }));
        let awaited = self.awaits_resource.then_some((None, Machines { groups: &self.cluster.groups, observed: None }));
        existing.chain(awaited).collect()
    }

    async fn record(&self, tx: &mut LockedCluster<'_>) -> Result<()> {
        let (cluster, (layouts, rates)) = (self.cluster, self.load(tx.app(), tx).await?);
        let all_machines = self.machines(&layouts);
        let (hourly_cost, digest) = (self.hourly_cost(&all_machines, &rates), self.digest());
        if hourly_cost != cluster.hourly_cost || cluster.cost_basis.as_ref() != Some(&digest) {
            clusters::set_cost(tx, cluster.id, hourly_cost, &digest).await?;
        }
        findings::outdate(tx, cluster.id).await?;
        let usage_of = |(resource, machines): &(Option<&ResourceRow>, Machines)| {
            let resource = resource.filter(|it| it.was_accepted() && !is_shutting_down(it))?;
            Some(Usage::new(cluster, resource.id, machines.billed(&rates)?))
        };
        let present: Vec<_> = all_machines.iter().filter_map(usage_of).collect();
        let kept: Vec<_> = self.resources.iter().filter(|it| is_shutting_down(it)).map(|it| it.id).collect();
        turn_ledger(tx, cluster.id, &present, &kept).await
    }

    /// The groups of one resource. The cluster's row has the groups of the newest document, which do not apply to a
    /// resource that is being replaced.
    async fn groups_of(&self, app: &App, db: &mut Db, resource: &ResourceRow) -> Result<Vec<GroupSpec>> {
        let (cluster, is_catching_up) = (self.cluster, self.job.is_some_and(|job| job != JobType::Replace));
        let is_up_to_date = resource.lineage.applied_revision.is_none_or(|applied| applied == cluster.revision);
        if resource.role == ResourceRole::Current && (is_up_to_date || is_catching_up) {
            return Ok(cluster.groups.clone());
        }
        let outline = History::along(app, db, cluster, resource.lineage).await.and_then(|history| {
            let is_left_behind = matches!(resource.role, ResourceRole::Retired | ResourceRole::Surplus);
            history.outline(history.earlier.first().filter(|_| is_left_behind).unwrap_or(&history.current))
        });
        match outline {
            Ok(outline) => Ok(outline.groups),
            Err(error @ Error::Database(_)) => Err(error),
            // A document that cannot be read must not keep a cluster from being terminated.
            Err(_) => Ok(cluster.groups.clone()),
        }
    }

    fn hourly_cost(&self, all_machines: &[(Option<&ResourceRow>, Machines)], rates: &Rates) -> Option<f64> {
        if self.cluster.state.has_ended() {
            return Some(0.0);
        }
        let costs = all_machines.iter().map(|(resource, machines)| machines.hourly(rates, |_| self.sizing(*resource)));
        costs.sum::<Option<f64>>().map(rounded)
    }
}

/// Its nodes are still billed, although providers no longer report them.
fn is_shutting_down(resource: &ResourceRow) -> bool {
    resource.observed.as_ref().is_some_and(|observed| observed.phase == Phase::Ending)
}

/// Closes the open spans that do not match `present`, except those of the resources in `kept`. Opens the missing spans.
async fn turn_ledger(tx: &mut LockedCluster<'_>, cluster: Uuid, present: &[Usage], kept: &[Uuid]) -> Result<()> {
    let open = usage::open_spans(tx, cluster).await?;
    for past in open.iter().filter(|it| !present.contains(it) && !kept.contains(&it.resource_id)) {
        usage::close(tx, past.resource_id).await?;
    }
    for new in present.iter().filter(|it| !open.contains(it)) {
        usage::insert(tx, cluster, &[Span { usage: new, started_at: None, ended_at: None, is_assumed: false }]).await?;
    }
    Ok(())
}
