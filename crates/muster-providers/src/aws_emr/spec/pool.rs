//! One view of the six places where a spec asks for nodes. "Pool" is this adapter's word for a group or a fleet.

use muster_core::{
    model::{Count, GroupSpec},
    schema::JsonField,
};
use serde::{Deserialize, Serialize};

use super::{
    AutoscalingPolicy, Configuration, Configurations, FleetType, Launch, Market, NodeRole, Resizing, ShrinkPolicy,
    Spec, SpotTimeout, Volume,
};

pub const MASTER: &str = "master";
pub const CORE: &str = "core";
pub const TASK_FLEET: &str = "task";

#[derive(Debug, Clone)]
pub struct Pool<'a> {
    /// What Muster calls it.
    pub name: &'a str,
    /// What the spec wants EMR to call it.
    pub label: Option<&'a str>,
    pub role: NodeRole,
    /// Where it stands in the document.
    pub path: String,
    pub size: Size,
    pub nodes: Nodes<'a>,
    /// EMR's autoscaler that owns the size.
    pub scaled_by: Option<&'static str>,
    pub policy: Option<&'a AutoscalingPolicy>,
    pub configurations: &'a [Configuration],
    pub shrink_policy: Option<&'a ShrinkPolicy>,
    pub resizing: Option<&'a Resizing>,
    pub context: Option<&'a str>,
}

/// A group's count is `count`, whatever its market. A fleet's is on-demand units, beside its spot units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub count: u32,
    pub spot: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Nodes<'a> {
    Group(Hardware),
    Fleet { types: &'a [FleetType], launch: Option<&'a Launch> },
}

/// What EMR cannot change about a group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    pub instance_type: String,
    pub market: Market,
    pub bid_price: Option<String>,
    pub volumes: Vec<Volume>,
    pub ebs_optimized: Option<bool>,
    pub custom_ami_id: Option<String>,
}

impl Size {
    pub fn total(self) -> u32 {
        self.count + self.spot
    }
}

impl Hardware {
    /// Spelled one way, so that equal hardware compares equal.
    fn new(
        instance_type: &str,
        bid_price: &Option<String>,
        volumes: &[Volume],
        ebs_optimized: Option<bool>,
        image: &Option<String>,
    ) -> Self {
        let counted =
            |volume: &Volume| Volume { volumes_per_instance: volume.volumes_per_instance.or(Some(1)), ..*volume };
        let mut volumes: Vec<Volume> = volumes.iter().map(counted).collect();
        volumes.sort_by_key(|v| (v.volume_type.word(), v.size, v.iops, v.throughput, v.volumes_per_instance));
        let market = if bid_price.is_some() { Market::Spot } else { Market::OnDemand };
        Self {
            instance_type: instance_type.into(),
            market,
            bid_price: bid_price.clone(),
            volumes,
            ebs_optimized,
            custom_ami_id: image.clone(),
        }
    }
}

impl Spec {
    pub fn pool(&self, name: &str) -> Option<Pool<'_>> {
        self.pools().into_iter().find(|pool| pool.name == name)
    }

    pub fn pools(&self) -> Vec<Pool<'_>> {
        let master = self.master_instance_group.iter().map(|group| {
            let hardware = Hardware::new(
                &group.instance_type,
                &group.bid_price,
                &group.ebs_configs,
                group.ebs_optimized,
                &group.custom_ami_id,
            );
            Pool::new(MASTER, group.name.as_deref(), NodeRole::Master, "master_instance_group", Nodes::Group(hardware))
                .sized_as_group(group.instance_count, &None, &group.configurations_json)
        });
        let core = self.core_instance_group.iter().map(|group| {
            let hardware = Hardware::new(
                &group.instance_type,
                &group.bid_price,
                &group.ebs_configs,
                group.ebs_optimized,
                &group.custom_ami_id,
            );
            let pool =
                Pool::new(CORE, group.name.as_deref(), NodeRole::Core, "core_instance_group", Nodes::Group(hardware));
            Pool { shrink_policy: group.shrink_policy.as_ref(), ..pool }.sized_as_group(
                group.instance_count,
                &group.autoscaling_policy,
                &group.configurations_json,
            )
        });
        let tasks = self.task_instance_groups.iter().enumerate().map(|(index, group)| {
            let mut hardware = Hardware::new(
                &group.instance_type,
                &group.bid_price,
                &group.ebs_configs,
                group.ebs_optimized,
                &group.custom_ami_id,
            );
            hardware.market = group.market.unwrap_or(hardware.market);
            let field = format!("task_instance_groups[{index}]");
            let pool = Pool::new(&group.name, Some(&group.name), NodeRole::Task, &field, Nodes::Group(hardware));
            Pool { shrink_policy: group.shrink_policy.as_ref(), ..pool }.sized_as_group(
                group.instance_count,
                &group.autoscaling_policy,
                &group.configurations_json,
            )
        });
        let master_fleet = self.master_instance_fleet.iter().map(|fleet| {
            let nodes =
                Nodes::Fleet { types: &fleet.instance_type_configs, launch: fleet.launch_specifications.as_ref() };
            let pool = Pool::new(MASTER, fleet.name.as_deref(), NodeRole::Master, "master_instance_fleet", nodes);
            Pool { context: fleet.context.as_deref(), ..pool }
                .sized_as_fleet(fleet.target_on_demand_capacity, fleet.target_spot_capacity)
        });
        let fleets = [
            (CORE, NodeRole::Core, "core_instance_fleet", &self.core_instance_fleet),
            (TASK_FLEET, NodeRole::Task, "task_instance_fleet", &self.task_instance_fleet),
        ];
        let fleets = fleets.into_iter().filter_map(|(name, role, field, fleet)| {
            let fleet = fleet.as_ref()?;
            let nodes =
                Nodes::Fleet { types: &fleet.instance_type_configs, launch: fleet.launch_specifications.as_ref() };
            let pool = Pool::new(name, fleet.name.as_deref(), role, field, nodes);
            let pool =
                Pool { resizing: fleet.resize_specifications.as_ref(), context: fleet.context.as_deref(), ..pool };
            Some(pool.sized_as_fleet(fleet.target_on_demand_capacity, fleet.target_spot_capacity))
        });

        let mut pools: Vec<Pool> = master.chain(core).chain(tasks).chain(master_fleet).chain(fleets).collect();
        if self.managed_scaling_policy.is_some() {
            let workers = pools.iter_mut().filter(|pool| pool.role != NodeRole::Master);
            workers.for_each(|pool| pool.scaled_by = Some(MANAGED_SCALING));
        }
        pools
    }
}

impl<'a> Pool<'a> {
    fn new(name: &'a str, label: Option<&'a str>, role: NodeRole, field: &str, nodes: Nodes<'a>) -> Self {
        let path = format!("spec.{field}");
        Self {
            name,
            label,
            role,
            path,
            nodes,
            size: Size::default(),
            scaled_by: None,
            policy: None,
            configurations: &[],
            shrink_policy: None,
            resizing: None,
            context: None,
        }
    }

    fn sized_as_group(
        self,
        count: Option<u32>,
        policy: &'a Option<JsonField<AutoscalingPolicy>>,
        configurations: &'a Option<Configurations>,
    ) -> Self {
        Self {
            size: Size { count: count.unwrap_or(1), spot: 0 },
            scaled_by: policy.as_ref().map(|_| "EMR autoscaling policy"),
            policy: policy.as_deref(),
            configurations: configurations.as_deref().map_or(&[], Vec::as_slice),
            ..self
        }
    }

    fn sized_as_fleet(self, on_demand: Option<u32>, spot: Option<u32>) -> Self {
        Self { size: Size { count: on_demand.unwrap_or(0), spot: spot.unwrap_or(0) }, ..self }
    }

    pub fn hardware(&self) -> Option<&Hardware> {
        match &self.nodes {
            Nodes::Group(hardware) => Some(hardware),
            Nodes::Fleet { .. } => None,
        }
    }

    pub fn fleet_types(&self) -> &'a [FleetType] {
        match self.nodes {
            Nodes::Group(_) => &[],
            Nodes::Fleet { types, .. } => types,
        }
    }

    /// Whether `RunJobFlow` can take the pool. It refuses a group without nodes, which `AddInstanceGroups` accepts.
    pub fn goes_with_create(&self) -> bool {
        self.hardware().is_none() || self.role != NodeRole::Task || self.size.count > 0
    }

    pub fn has_spot(&self) -> bool {
        self.size.spot > 0 || self.hardware().is_some_and(|hardware| hardware.market == Market::Spot)
    }

    /// Whether EMR ends a new cluster if this fleet does not get its spot capacity in time.
    pub fn insists_on_spot(&self) -> bool {
        let Nodes::Fleet { launch: Some(launch), .. } = self.nodes else { return false };
        launch.spot_specifications.iter().any(|spot| spot.timeout_action == SpotTimeout::TerminateCluster)
    }

    /// Whether a type that both versions of the fleet have gets other application settings.
    pub fn reconfigures_types_of(&self, old: &Pool) -> bool {
        let differs = |new: &FleetType, old: &FleetType| {
            new.instance_type == old.instance_type && new.configurations != old.configurations
        };
        self.fleet_types().iter().any(|new| old.fleet_types().iter().any(|old| differs(new, old)))
    }

    pub fn count_path(&self) -> String {
        let field = if self.hardware().is_some() { "instance_count" } else { "target_on_demand_capacity" };
        format!("{}.{field}", self.path)
    }

    pub(super) fn to_group_spec(&self) -> GroupSpec {
        let spot = Count { value: self.size.spot, path: format!("{}.target_spot_capacity", self.path) };
        GroupSpec {
            billing: self.billing(),
            name: self.name.into(),
            instance_types: self.machines().map(|(name, _)| name.into()).collect(),
            count: Count { value: self.size.count, path: self.count_path() },
            spot_count: self.hardware().is_none().then_some(spot),
            fixed_because: (self.role == NodeRole::Master)
                .then(|| "EMR fixes the number of masters when it creates a cluster".into()),
            scaled_by: self.scaled_by.map(Into::into),
            is_autoscaled: false,
        }
    }
}

pub const MANAGED_SCALING: &str = "EMR managed scaling";
