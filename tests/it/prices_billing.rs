//! What each kind says about the market, the weights and the ceiling of its groups.

use muster_core::{
    model::GroupSpec,
    schema::{Tree, read},
};
use muster_providers::{SpecContext, kind_named};
use serde_json::{Value, json};

use crate::harness::*;

fn example(path: &str, patch: Value) -> Value {
    with_spec(&document_in(&file(&format!("examples/{path}.yaml"))), patch)
}

pub fn groups_of(document: &Value) -> Vec<GroupSpec> {
    let kind = kind_named(text(&document["kind"])).unwrap();
    let (read, _) = read(kind.document_shape(), &Tree::from(document));
    kind.outline(&kind.resolve(&read["spec"], &SpecContext::default()).unwrap()).unwrap().groups
}

#[test]
fn groups_carry_their_market_weights_and_ceiling() {
    let schedule = |enabled: bool| {
        let task = json!({"cron": "0 8 * * *", "task_type": "setCapacity", "instance_group_type": "task"});
        json!({"scheduled_tasks": [with(&task, json!({"desired_capacity": "30", "is_enabled": enabled}))]})
    };
    let kept = json!({"cluster_config": {"preemptible_worker_config": {"preemptibility": "NON_PREEMPTIBLE"}}});
    let cases = [
        ("aws-emr/minimal", json!({}), "core", false, vec![], None),
        ("aws-emr/spot-tasks", json!({}), "burst", true, vec![], None),
        ("aws-emr/spot-tasks", json!({}), "elastic", true, vec![], Some(20)),
        ("aws-emr/fleets", json!({}), "task", false, vec![2, 4], None),
        ("gcp-dataproc/minimal", json!({}), "worker", false, vec![], None),
        ("gcp-dataproc/minimal", json!({}), "secondary", true, vec![], None),
        ("gcp-dataproc/minimal", kept, "secondary", false, vec![], None),
        ("spot-mrscaler/minimal", schedule(false), "task", true, vec![], None),
        ("spot-mrscaler/minimal", schedule(true), "task", true, vec![], Some(30)),
        ("spot-mrscaler/minimal", schedule(true), "core", false, vec![], None),
        ("flexibleengine-cce/autoscaled", json!({}), "pool", false, vec![], Some(20)),
    ];
    for (path, patch, name, spot, weights, ceiling) in cases {
        let group = groups_of(&example(path, patch)).into_iter().find(|group| group.name == name).unwrap();
        assert_eq!(
            (group.billing.spot, group.billing.weights, group.billing.ceiling),
            (spot, weights, ceiling),
            "{name} of {path}"
        );
    }
    let task = groups_of(&example("spot-mrscaler/autoscaled", json!({}))).pop().unwrap();
    let large = task.instance_types.iter().position(|name| name == "r5.2xlarge").unwrap();
    assert_eq!((task.billing.weight(large), task.billing.ceiling, task.nodes(64)), (8, Some(64), 16));
}

#[test]
fn the_ceilings_under_managed_scaling_add_up_to_its_limit() {
    let ceilings = |path: &str, unit: &str, most: u32, core: Option<u32>| -> Vec<Option<u32>> {
        let limits = json!({
            "unit_type": unit, "minimum_capacity_units": 1, "maximum_capacity_units": most, "maximum_core_capacity_units": core,
        });
        let document = example(path, json!({"managed_scaling_policy": {"compute_limits": limits}}));
        groups_of(&document).iter().map(|group| group.billing.ceiling).collect()
    };
    assert_eq!(ceilings("aws-emr/minimal", "Instances", 10, Some(3)), [None, Some(10)]);
    assert_eq!(ceilings("aws-emr/minimal", "VCPU", 42, None), [None, Some(10)]);
    assert_eq!(ceilings("aws-emr/fleets", "InstanceFleetUnits", 20, None), [None, Some(16), Some(4)]);
    assert_eq!(ceilings("aws-emr/fleets", "InstanceFleetUnits", 20, Some(5)), [None, Some(5), Some(15)]);
}
