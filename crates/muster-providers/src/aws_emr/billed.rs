//! The nodes that EMR reports, as they are billed.

use aws_sdk_emr::{primitives::DateTime, types as sdk};
use muster_core::model::{Disks, NodeLife, NodeSet, Timestamp};

use super::{live::Live, pool::LivePool, spec::unsigned};
use crate::aws::disks;

/// An instance type that a pool may launch.
struct Offer<'a> {
    instance_type: &'a str,
    weight: u32,
    devices: &'a [sdk::EbsBlockDevice],
}

impl LivePool {
    fn offers(&self) -> Vec<Offer<'_>> {
        let of_group = self.group().map(|group| (group.instance_type(), None, group.ebs_block_devices()));
        let types = self.fleet().into_iter().flat_map(|fleet| fleet.instance_type_specifications());
        let of_fleet = types.map(|it| (it.instance_type(), it.weighted_capacity, it.ebs_block_devices()));
        let all = of_group.into_iter().chain(of_fleet);
        all.map(|(name, weight, devices)| Offer {
            instance_type: name.unwrap_or_default(),
            weight: unsigned(weight).unwrap_or(1).max(1),
            devices,
        })
        .collect()
    }

    /// Whether only `ListInstances` tells which types the pool runs.
    pub fn hides_its_types(&self) -> bool {
        self.running.total() > 0 && self.offers().len() > 1
    }

    fn has(&self, instance: &sdk::Instance) -> bool {
        instance.instance_group_id().or(instance.instance_fleet_id()) == Some(&self.id)
    }
}

impl Live {
    /// The pool's running nodes. Empty if their types are unknown.
    pub fn nodes_of(&self, pool: &LivePool) -> Vec<NodeSet> {
        if !pool.hides_its_types() {
            return self.as_first_type(pool, pool.running.count, pool.running.spot);
        }
        let runs = |it: &&sdk::Instance| it.status().and_then(|it| it.state()) == Some(&sdk::InstanceState::Running);
        let instances = self.instances.iter().flatten().filter(|instance| pool.has(instance)).filter(runs);
        let (nodes, offers) = (NodeSet::merged(instances.map(|instance| self.billed(instance))), pool.offers());
        let weight =
            |set: &NodeSet| offers.iter().find(|it| it.instance_type == set.instance_type).map_or(1, |it| it.weight);
        // The two lists are read at different moments, and may disagree during a resize.
        let units: u32 = nodes.iter().map(|set| set.count * weight(set)).sum();
        if units == pool.running.total() { nodes } else { Vec::new() }
    }

    /// The nodes that the pools ask for. They stand in for the nodes that EMR no longer lists.
    pub fn requested_nodes(&self) -> Vec<NodeSet> {
        self.pools.iter().flat_map(|pool| self.as_first_type(pool, pool.requested.count, pool.requested.spot)).collect()
    }

    /// Of every node that `ListInstances` gave. EC2 bills from the launch, and a request that was never met has no id.
    pub fn node_lives(&self) -> Vec<NodeLife> {
        let life = |instance: &sdk::Instance| {
            let timeline = instance.ec2_instance_id().filter(|id| !id.is_empty()).and(instance.status()?.timeline())?;
            let (from, to) = (time(timeline.creation_date_time)?, time(timeline.end_date_time));
            Some(NodeLife { nodes: self.billed(instance), from, to })
        };
        self.instances.iter().flatten().filter_map(life).collect()
    }

    /// The disks of each of the pool's instance types.
    pub fn disks_of(&self, pool: &LivePool) -> Vec<Disks> {
        pool.offers().iter().map(|offer| self.disks(offer.instance_type, offer.devices)).collect()
    }

    fn as_first_type(&self, pool: &LivePool, units: u32, spot_units: u32) -> Vec<NodeSet> {
        let Some(Offer { instance_type, weight, devices }) = pool.offers().into_iter().next() else {
            return Vec::new();
        };
        let is_spot = pool.group().is_some_and(|group| group.market == Some(sdk::MarketType::Spot));
        NodeSet::merged([(is_spot, units), (true, spot_units)].map(|(spot, units)| NodeSet {
            instance_type: instance_type.into(),
            spot,
            disks: self.disks(instance_type, devices),
            count: units.div_ceil(weight),
        }))
    }

    fn billed(&self, instance: &sdk::Instance) -> NodeSet {
        let instance_type = instance.instance_type().unwrap_or_default();
        let mut offers = self.pools.iter().filter(|pool| pool.has(instance)).flat_map(LivePool::offers);
        let devices = offers.find(|offer| offer.instance_type == instance_type).map_or(&[][..], |offer| offer.devices);
        NodeSet {
            instance_type: instance_type.into(),
            spot: instance.market == Some(sdk::MarketType::Spot),
            disks: self.disks(instance_type, devices),
            count: 1,
        }
    }

    fn disks(&self, instance_type: &str, devices: &[sdk::EbsBlockDevice]) -> Disks {
        let cluster = &self.cluster;
        let [gib, iops, throughput] =
            [cluster.ebs_root_volume_size, cluster.ebs_root_volume_iops, cluster.ebs_root_volume_throughput]
                .map(unsigned);
        let billed = |device: &sdk::EbsBlockDevice| {
            let volume = device.volume_specification()?;
            let (volume_type, gib) = (volume.volume_type()?.to_lowercase(), unsigned(volume.size_in_gb)?);
            Some(disks::volumes(&volume_type, gib, unsigned(volume.iops), unsigned(volume.throughput), 1))
        };
        let root = disks::root(cluster.release_label().unwrap_or_default(), gib, iops, throughput);
        disks::of_node(instance_type, &root, devices.iter().filter_map(billed))
    }
}

pub fn time(at: Option<DateTime>) -> Option<Timestamp> {
    at.and_then(|at| Timestamp::from_timestamp(at.secs(), at.subsec_nanos()))
}
