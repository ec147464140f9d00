//! The rules and wording that instance groups and instance fleets share.

use serde_json::{Value, json};

use super::{Call, ClusterInput, require_name};
use crate::{
    aws::{
        emr::model::{
            Role,
            cluster::Cluster,
            hardware::{Hardware, Machine},
            pool::{Capacity, MAX_CAPACITY, Pool, PoolState, Reading},
            wire_name,
        },
        error::{Error, Result, require},
    },
    clock::Moment,
};

const MAX_TASK_GROUPS: usize = 48;
/// One for each device name from `/dev/sdb` to `/dev/sdz`.
const MAX_VOLUMES: usize = 25;

/// A cluster has groups or fleets, never both.
#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    Groups,
    Fleets,
}

impl Collection {
    pub fn require(self, cluster: &Cluster) -> Result<()> {
        let message = match (self, cluster.uses_fleets()) {
            (Self::Groups, true) => "The cluster uses instance fleets, so instance group operations do not apply.",
            (Self::Fleets, false) => "The cluster uses instance groups, so instance fleet operations do not apply.",
            _ => return Ok(()),
        };
        Err(Error::invalid_request(message))
    }
}

/// Adds a pool to a cluster that is starting or running, and gives its id.
pub fn create(
    cluster: &mut Cluster,
    name: Option<String>,
    role: Role,
    hardware: Hardware,
    target: Capacity,
) -> Result<String> {
    require_name(name.as_deref().unwrap_or_default())?;
    check_size(target)?;
    let (noun, limit) = match (&hardware, role) {
        (Hardware::Group(_), Role::Task) => ("instance groups", MAX_TASK_GROUPS),
        (Hardware::Group(_), _) => ("instance group", 1),
        (Hardware::Fleet(_), _) => ("instance fleet", 1),
    };
    let existing = cluster.pools.iter().filter(|pool| pool.role == role).count();
    require!(existing < limit, "A cluster may have at most {limit} {} {noun}.", wire_name(role));
    match role {
        Role::Master => require!(matches!(target.total(), 1 | 3), "A cluster must have 1 or 3 master instances."),
        Role::Core => require!(target.total() > 0, "The core {noun} needs at least one instance."),
        Role::Task => {}
    }

    let is_spot_sold_out = cluster.setup.network.has_subnet_with("nospot");
    let mut pool = Pool::new(name, role, hardware, target, is_spot_sold_out, cluster.now);
    if cluster.is_ready() {
        pool.join(cluster.now);
    }
    let id = pool.id.clone();
    cluster.pools.push(pool);
    Ok(id)
}

pub fn find<'a>(cluster: &'a mut Cluster, id: &str) -> Result<&'a mut Pool> {
    cluster.pools.iter_mut().find(|pool| pool.id == id).ok_or_else(|| unknown(id))
}

pub fn unknown(id: &str) -> Error {
    Error::invalid_request(format!("The cluster has no instance group or fleet '{id}'."))
}

/// Resizes on a client's request, after which the first listing still shows the pool as it was.
pub fn resize(pool: &mut Pool, target: Capacity, now: Moment) -> Result<()> {
    require!(pool.role != Role::Master || target == pool.target, "The master instances cannot be resized.");
    check_size(target)?;
    pool.stale = Some(pool.reading());
    pool.resize(target, now);
    Ok(())
}

/// Renders each of the cluster's pools with `view`, and consumes their stale readings. They always fit one page.
pub fn list(
    call: &mut Call,
    collection: Collection,
    view: fn(&Cluster, &Pool, Reading) -> Option<Value>,
) -> Result<Vec<Value>> {
    let ClusterInput { cluster_id } = call.input()?;
    let cluster = call.cluster(&cluster_id)?;
    collection.require(cluster)?;
    let views = cluster.pools.iter().filter_map(|pool| view(cluster, pool, pool.stale.unwrap_or(pool.reading())));
    let views = views.collect();
    call.emr
        .clusters
        .update(&cluster_id, |cluster| cluster.pools.iter_mut().filter_map(|pool| pool.stale.take()).count() > 0);
    Ok(views)
}

pub fn status(pool: &Pool, state: PoolState) -> Value {
    let reason = match state {
        PoolState::Suspended => json!({"Code": "INSTANCE_FAILURE", "Message": "Too many instances failed to start"}),
        PoolState::Terminating | PoolState::Terminated => {
            json!({"Code": "CLUSTER_TERMINATED", "Message": "Job flow terminated"})
        }
        _ => json!({"Message": ""}),
    };
    json!({"State": state, "StateChangeReason": reason, "Timeline": pool.timeline})
}

pub fn check_machine(machine: &Machine, cluster: &Cluster) -> Result<()> {
    let instance_type = &machine.instance_type;
    require!(looks_like_instance_type(instance_type), "Instance type '{instance_type}' is not supported.");
    let too_many_volumes = machine.volumes().nth(MAX_VOLUMES).is_some();
    require!(!too_many_volumes, "An instance may have at most {MAX_VOLUMES} EBS volumes.");
    let has_io2 = machine.volumes().any(|volume| volume.volume_type == "io2");
    require!(!has_io2, "The volume type io2 is not supported.");
    require!(
        machine.custom_ami_id.is_none() || cluster.setup.verbatim.custom_ami_id.is_none(),
        "A custom AMI cannot be given both for the cluster and for an instance type."
    );
    if let Some(bid) = &machine.bid_price {
        require!(bid.parse().is_ok_and(|price: f64| price.is_finite() && price > 0.0), "'{bid}' is not a bid price.");
    }
    Ok(())
}

pub fn machine_view(machine: &Machine) -> Value {
    let ebs = &machine.ebs_configuration;
    let device = |(volume, letter)| json!({"VolumeSpecification": volume, "Device": format!("/dev/sd{letter}")});
    json!({
        "InstanceType": machine.instance_type,
        "BidPrice": machine.bid_price,
        "CustomAmiId": machine.custom_ami_id,
        "EbsBlockDevices": machine.volumes().zip('b'..='z').map(device).collect::<Vec<_>>(),
        "EbsOptimized": ebs.ebs_optimized,
    })
}

fn check_size(target: Capacity) -> Result<()> {
    require!(target.total() <= MAX_CAPACITY, "The requested capacity exceeds the limit of {MAX_CAPACITY}.");
    Ok(())
}

fn looks_like_instance_type(text: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
    };
    text.split_once('.').is_some_and(|(family, size)| is_word(family) && is_word(size))
}
