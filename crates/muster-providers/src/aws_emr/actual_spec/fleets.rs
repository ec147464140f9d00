//! Instance fleets, read back.

use aws_sdk_emr::types as sdk;
use serde::de::DeserializeOwned;

use super::{
    Reader, configurations,
    machines::{price, volumes},
    parsed, setting, text,
};
use crate::aws_emr::spec::{
    Configuration, Fleet, FleetType, Launch, MasterFleet, NodeRole, OnDemandLaunch, Pool, SpotLaunch, SpotStrategy,
    TypeConfiguration,
};

impl Reader<'_> {
    pub(super) fn master_fleet(&self) -> Option<MasterFleet> {
        let fleet = self.fleet(NodeRole::Master)?;
        Some(MasterFleet {
            name: fleet.name,
            target_on_demand_capacity: fleet.target_on_demand_capacity,
            target_spot_capacity: fleet.target_spot_capacity,
            instance_type_configs: fleet.instance_type_configs,
            launch_specifications: fleet.launch_specifications,
        })
    }

    pub(super) fn fleet(&self, role: NodeRole) -> Option<Fleet> {
        let live = self.pool(role)?;
        let (fleet, declared) = (live.fleet()?, self.declared.and_then(|spec| spec.pool(live.name())));
        let size = self.size(live, declared.as_ref());
        let types = declared.as_ref().map_or(&[][..], Pool::fleet_types);
        let offers = fleet.instance_type_specifications().iter();
        Some(Fleet {
            name: text(fleet.name()),
            target_on_demand_capacity: Some(size.count),
            target_spot_capacity: Some(size.spot),
            instance_type_configs: offers.filter_map(|offer| fleet_type(offer, types)).collect(),
            launch_specifications: fleet.launch_specifications().and_then(launch),
        })
    }
}

fn fleet_type(found: &sdk::InstanceTypeSpecification, declared: &[FleetType]) -> Option<FleetType> {
    let instance_type = text(found.instance_type())?;
    let written = declared.iter().find(|written| written.instance_type == instance_type);
    let files: Vec<_> = written.iter().flat_map(|written| &written.configurations).map(Configuration::from).collect();
    let flat =
        |file: Configuration| TypeConfiguration { classification: file.classification, properties: file.properties };
    Some(FleetType {
        weighted_capacity: setting(found.weighted_capacity, written.and_then(|written| written.weighted_capacity), 1),
        priority: found.priority,
        bid_price: price(found.bid_price(), written.and_then(|written| written.bid_price.as_deref())),
        bid_price_as_percentage_of_on_demand_price: setting(
            found.bid_price_as_percentage_of_on_demand_price,
            written.and_then(|written| written.bid_price_as_percentage_of_on_demand_price),
            100.0,
        ),
        ebs_configs: volumes(found.ebs_block_devices(), &instance_type, written.map(|written| &*written.ebs_configs)),
        configurations: configurations(found.configurations.as_deref(), &files).into_iter().map(flat).collect(),
        instance_type,
    })
}

fn launch(found: &sdk::InstanceFleetProvisioningSpecifications) -> Option<Launch> {
    let on_demand = |found: &sdk::OnDemandProvisioningSpecification| {
        Some(OnDemandLaunch { allocation_strategy: strategy(found.allocation_strategy()?)? })
    };
    let spot = |found: &sdk::SpotProvisioningSpecification| {
        Some(SpotLaunch {
            // Given no strategy, EMR goes by price.
            allocation_strategy: found.allocation_strategy().map_or(Some(SpotStrategy::LowestPrice), strategy)?,
            timeout_duration_minutes: found.timeout_duration_minutes?,
            timeout_action: parsed(found.timeout_action()?)?,
            block_duration_minutes: found.block_duration_minutes.filter(|minutes| *minutes > 0),
        })
    };
    let (on_demand, spot) =
        (found.on_demand_specification().and_then(on_demand), found.spot_specification().and_then(spot));
    (on_demand.is_some() || spot.is_some()).then(|| Launch {
        on_demand_specifications: on_demand.into_iter().collect(),
        spot_specifications: spot.into_iter().collect(),
    })
}

/// EMR takes `capacity-optimized` and returns `CAPACITY_OPTIMIZED`.
fn strategy<T: DeserializeOwned>(word: impl AsRef<str>) -> Option<T> {
    parsed(word.as_ref().to_lowercase().replace('_', "-"))
}
