//! EMR as the control API sees it: the true inventory, and what the outside world can do to a cluster.

use serde::Deserialize;

use super::{
    Emr,
    model::{
        Role,
        cluster::Cluster,
        ending::Ending,
        pool::{MAX_CAPACITY, Pool},
        wire_name,
    },
};
use crate::{
    aws::NAME,
    clock::Moment,
    cloud::{ControlError, InventoryGroup, InventoryItem, InventoryNode},
};

/// The empty braces make serde refuse stray fields, which it would let pass on a unit variant.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// EMR's own autoscaler moves a group.
    Resize { group: String, count: u32 },
    /// Nodes keep failing, and EMR gives up on the group.
    Suspend { group: String },
    /// Someone in the console sets a tag, or removes it.
    Tag { key: String, value: Option<String> },
    /// Someone in the console turns termination protection on or off.
    Protect { on: bool },
    /// Someone in the console ends the cluster, protected or not.
    Terminate {},
    /// All that has happened to the cluster happened this much earlier.
    Age { seconds: u32 },
    /// Other people have given the cluster the same work every day.
    Routine { busy_nodes: Vec<u32> },
    /// EMR forgets the cluster.
    Purge {},
}

impl Emr {
    /// Every cluster, oldest first.
    pub fn inventory(&mut self, now: Moment) -> Vec<InventoryItem> {
        let mut clusters: Vec<_> =
            self.clusters.rows().map(|cluster| (cluster.created(), cluster.id.clone())).collect();
        clusters.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        clusters.iter().filter_map(|(_, id)| self.current(id, now).map(item)).collect()
    }

    pub fn intervene(&mut self, id: &str, action: Action, now: Moment) -> Result<(), ControlError> {
        let unknown = || ControlError::NotFound(format!("there is no cluster {id}"));
        let mut cluster = self.current(id, now).ok_or_else(unknown)?.clone();
        match action {
            Action::Resize { group, count } => {
                let pool = running_pool(&mut cluster, &group)?;
                if pool.role == Role::Master || count > MAX_CAPACITY {
                    let rule = format!("only core and task groups can be resized, to {MAX_CAPACITY} at most");
                    return Err(ControlError::Invalid(rule));
                }
                pool.resize(pool.target_of(count), now);
            }
            Action::Suspend { group } => running_pool(&mut cluster, &group)?.suspend(now),
            Action::Tag { key, value: Some(value) } => _ = cluster.tags.insert(key, value),
            Action::Tag { key, value: None } => _ = cluster.tags.remove(&key),
            Action::Protect { on } => cluster.protected = on,
            Action::Terminate {} => cluster.terminate(Ending::UserRequest),
            Action::Age { seconds } => cluster.age(seconds.into()),
            Action::Routine { busy_nodes } => cluster.routine = busy_nodes,
            Action::Purge {} => {
                self.clusters.remove(id);
                return Ok(());
            }
        }
        self.store(cluster);
        Ok(())
    }
}

/// Finds a group or fleet by its id or name, or else by its role.
fn running_pool<'a>(cluster: &'a mut Cluster, wanted: &str) -> Result<&'a mut Pool, ControlError> {
    if !cluster.is_ready() {
        return Err(ControlError::Conflict(format!("the cluster is {}", wire_name(cluster.state))));
    }
    let named = |pool: &Pool| pool.id == wanted || pool.name.as_deref() == Some(wanted);
    let in_role = |pool: &Pool| wire_name(pool.role).eq_ignore_ascii_case(wanted);
    let index = cluster.pools.iter().position(named).or_else(|| cluster.pools.iter().position(in_role));
    let index = index.ok_or_else(|| ControlError::NotFound(format!("the cluster has no group `{wanted}`")))?;
    Ok(&mut cluster.pools[index])
}

fn item(cluster: &Cluster) -> InventoryItem {
    let group = |pool: &Pool| InventoryGroup {
        id: pool.id.clone(),
        name: pool.name.clone().unwrap_or_default(),
        role: wire_name(pool.role),
        requested: pool.target.total(),
        running: pool.running().total(),
        state: wire_name(pool.state),
    };
    InventoryItem {
        cloud: NAME,
        account: cluster.account.clone(),
        region: cluster.region.clone(),
        id: cluster.id.clone(),
        name: cluster.name.clone(),
        state: wire_name(cluster.state),
        ended: cluster.has_ended(),
        tags: cluster.tags.clone(),
        groups: cluster.pools.iter().map(group).collect(),
        nodes: cluster.pools.iter().flat_map(|pool| billed_nodes(cluster, pool)).collect(),
        steps: cluster.steps.iter().map(|step| step.program.args.clone()).collect(),
    }
}

fn billed_nodes(cluster: &Cluster, pool: &Pool) -> Vec<InventoryNode> {
    let setup = &cluster.setup;
    let root_type = if setup.release() >= Some([6, 15, 0]) { "gp3" } else { "gp2" };
    let root_gib =
        setup.verbatim.ebs_root_volume_size.unwrap_or(if setup.release() >= Some([6, 10, 0]) { 15 } else { 10 });
    let of_fleet = pool.fleet().into_iter().flat_map(|fleet| &fleet.offers).map(|offer| &offer.machine);
    let machines: Vec<_> = pool.group().map(|group| &group.machine).into_iter().chain(of_fleet).collect();
    let billed = |node: &super::model::node::Node| {
        let machine = machines.iter().find(|machine| machine.instance_type == node.instance_type);
        let volumes =
            machine.into_iter().flat_map(|machine| machine.volumes()).map(|it| (it.volume_type, it.size_in_gb));
        InventoryNode {
            instance_type: node.instance_type.clone(),
            spot: node.market == super::model::Market::Spot,
            zone: setup.network.zone(&cluster.region),
            disks: volumes.chain([(root_type.into(), root_gib)]).collect(),
            started: node.timeline.created,
            ended: node.timeline.ended,
        }
    };
    pool.nodes.iter().map(billed).collect()
}
