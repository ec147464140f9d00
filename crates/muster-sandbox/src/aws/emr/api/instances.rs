//! `ListInstances`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, page, passes,
    pools::{self, Collection},
};
use crate::aws::{
    emr::model::{
        Role,
        cluster::Cluster,
        node::{Node, NodeState},
        pool::Pool,
    },
    error::Result,
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Input {
    cluster_id: String,
    instance_group_id: Option<String>,
    #[serde(default)]
    instance_group_types: Vec<Role>,
    instance_fleet_id: Option<String>,
    instance_fleet_type: Option<Role>,
    #[serde(default)]
    instance_states: Vec<NodeState>,
    marker: Option<String>,
}

pub fn list(call: &mut Call) -> Result<Value> {
    let input: Input = call.input()?;
    let cluster = call.cluster(&input.cluster_id)?;
    if input.instance_group_id.is_some() || !input.instance_group_types.is_empty() {
        Collection::Groups.require(cluster)?;
    }
    if input.instance_fleet_id.is_some() || input.instance_fleet_type.is_some() {
        Collection::Fleets.require(cluster)?;
    }
    let pool_id = input.instance_group_id.or(input.instance_fleet_id);
    if let Some(id) = pool_id.as_ref().filter(|id| !cluster.pools.iter().any(|pool| pool.id == **id)) {
        return Err(pools::unknown(id));
    }

    let roles = [&input.instance_group_types, input.instance_fleet_type.as_slice()].concat();
    let wanted = |(pool, node): &(&Pool, &Node)| {
        passes(pool_id.as_slice(), &pool.id)
            && passes(&roles, &pool.role)
            && passes(&input.instance_states, &node.state)
            && node.is_remembered(cluster.now)
    };
    let nodes = cluster.pools.iter().flat_map(|pool| pool.nodes.iter().map(move |node| (pool, node)));
    let (nodes, marker) = page(nodes, input.marker.as_deref(), |(_, node)| node.id(), wanted)?;
    let instances: Vec<_> = nodes.into_iter().map(|(pool, node)| view(cluster, pool, node)).collect();
    Ok(json!({"Instances": instances, "Marker": marker}))
}

fn view(cluster: &Cluster, pool: &Pool, node: &Node) -> Value {
    let ended_with_cluster = cluster.has_ended() && node.timeline.ended == cluster.timeline.ended;
    json!({
        "Id": node.id(),
        "Ec2InstanceId": node.ec2_id(),
        "InstanceGroupId": pool.group().map(|_| &pool.id),
        "InstanceFleetId": pool.fleet().map(|_| &pool.id),
        "InstanceType": node.instance_type,
        "Market": node.market,
        "PrivateIpAddress": node.address(),
        "PrivateDnsName": node.host_name(&cluster.region),
        "PublicDnsName": "",
        "Status": {
            "State": node.state,
            "StateChangeReason": {"Code": ended_with_cluster.then_some("CLUSTER_TERMINATED")},
            "Timeline": node.timeline,
        },
    })
}
