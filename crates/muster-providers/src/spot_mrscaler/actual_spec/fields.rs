//! From Spot's JSON to the fields of a spec. Values stay as Spot spells them.

use serde_json::{Map, Value, json};

use super::Fields;
use crate::spot_mrscaler::{
    markers,
    replies::Summary,
    settings::{self, list_of, number},
    spec::{Role, Strategy},
};

/// The fields that are the same at Spot but for their place.
const PLAIN: &[(&str, &str)] = &[
    ("name", "/name"),
    ("region", "/region"),
    ("release_label", "/strategy/new/releaseLabel"),
    ("job_flow_role", "/cluster/jobFlowRole"),
    ("service_role", "/cluster/serviceRole"),
    ("keep_job_flow_alive", "/cluster/keepJobFlowAliveWhenNoSteps"),
    ("termination_protected", "/cluster/terminationProtected"),
    ("additional_info", "/cluster/additionalInfo"),
    ("log_uri", "/cluster/logUri"),
    ("security_config", "/cluster/securityConfiguration"),
    ("custom_ami_id", "/compute/customAmiId"),
    ("repo_upgrade_on_boot", "/compute/repoUpgradeOnBoot"),
    ("ebs_root_volume_size", "/compute/ebsRootVolumeSize"),
    ("ec2_key_name", "/compute/ec2KeyName"),
    ("managed_primary_security_group", "/compute/emrManagedMasterSecurityGroup"),
    ("managed_replica_security_group", "/compute/emrManagedSlaveSecurityGroup"),
    ("service_access_security_group", "/compute/serviceAccessSecurityGroup"),
    ("additional_primary_security_groups", "/compute/additionalMasterSecurityGroups"),
    ("additional_replica_security_groups", "/compute/additionalSlaveSecurityGroups"),
];

pub fn of(scaler: &Value) -> Fields {
    let compute = &scaler["compute"];
    let application = |it: &Value| json!({"name": it["name"], "version": it["version"], "args": it["args"]});
    let weight = |it: &Value| json!({"instance_type": it["instanceType"], "weighted_capacity": it["weightedCapacity"]});
    let termination_policy = |it: &Value| json!({"statements": each(&it["statements"], comparison)});
    let tags = markers::user_tags(&Summary::of(scaler)).into_iter().filter(|(_, value)| !value.trim().is_empty());
    let reshaped = [
        ("description", json!(markers::description(&Summary::of(scaler)))),
        ("applications", each(&compute["applications"], application)),
        ("availability_zones", each(&compute["availabilityZones"], zone)),
        ("instance_weights", each(&compute["instanceWeights"], weight)),
        ("scheduled_tasks", each(&scaler["scheduling"]["tasks"], scheduled_task)),
        ("termination_policies", each(&scaler["terminationPolicies"], termination_policy)),
        ("steps_files", files(&compute["steps"])),
        ("bootstrap_actions_files", files(&compute["bootstrapActions"])),
        ("configurations_files", files(&compute["configurations"])),
        ("tags", tags.map(|(key, value)| json!({"key": key, "value": value})).collect()),
    ];
    let plain = PLAIN.iter().map(|(name, place)| (*name, scaler.pointer(place).cloned().unwrap_or_default()));
    let own = strategy(&scaler["strategy"]).into_iter().chain(plain).chain(reshaped);
    let groups = Role::ALL.into_iter().flat_map(|role| group(scaler, role));
    own.map(|(name, value)| (name.to_owned(), value)).chain(groups).collect()
}

fn strategy(strategy: &Value) -> [(&'static str, Value); 4] {
    let keys = [(Strategy::New, "new"), (Strategy::Clone, "cloning"), (Strategy::Wrap, "wrapping")];
    let chosen = keys.into_iter().find(|(_, key)| strategy[key].is_object());
    let chosen_part = chosen.map_or(&Value::Null, |(_, key)| &strategy[key]);
    let timeout = Some(&strategy["provisioningTimeout"]).filter(|it| !it["timeout"].is_null());
    let timeout = timeout.map(|it| json!({"timeout": it["timeout"], "timeout_action": it["timeoutAction"]}));
    [
        ("strategy", json!(chosen.map(|(strategy, _)| strategy))),
        ("cluster_id", json!(chosen_part["originClusterId"].as_str().or(chosen_part["sourceClusterId"].as_str()))),
        // Spot fills in 0.
        ("retries", json!(number(&chosen_part["numberOfRetries"]).filter(|retries| *retries > 0))),
        ("provisioning_timeout", json!(timeout)),
    ]
}

fn group(scaler: &Value, role: Role) -> Vec<(String, Value)> {
    let (group, capacity) = (settings::group(scaler, role), settings::capacity(scaler, role));
    let disks = &group["ebsConfiguration"];
    let mut fields = vec![
        ("instance_types", group["instanceTypes"].clone()),
        ("lifecycle", group["lifeCycle"].clone()),
        ("ebs_block_devices", each(&disks["ebsBlockDeviceConfigs"], volume)),
        ("ebs_optimized", disks["ebsOptimized"].clone()),
    ];
    let target = json!(capacity.map(|it| it.target));
    match role.scaling_key() {
        None => fields.push(("target", target)),
        Some(scaling) => fields.extend([
            ("desired_capacity", target),
            ("min_size", json!(capacity.map(|it| it.minimum))),
            ("max_size", json!(capacity.map(|it| it.maximum))),
            ("unit", group["capacity"]["unit"].clone()),
            ("scaling_up_policies", each(&scaler[scaling]["up"], policy)),
            ("scaling_down_policies", each(&scaler[scaling]["down"], policy)),
        ]),
    }
    fields.into_iter().map(|(name, value)| (role.field(name), value)).collect()
}

fn volume(volume: &Value) -> Value {
    let disk = &volume["volumeSpecification"];
    json!({
        "volume_type": disk["volumeType"],
        "size_in_gb": disk["sizeInGB"],
        "iops": disk["iops"],
        "volumes_per_instance": volume["volumesPerInstance"],
    })
}

fn zone(zone: &Value) -> Value {
    let parts = [&zone["name"], &zone["subnetId"]].into_iter().filter_map(Value::as_str);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(":").into()
}

fn files(source: &Value) -> Value {
    let file = Some(&source["file"]).filter(|file| file.is_object());
    file.into_iter().map(|file| json!({"bucket": file["bucket"], "key": file["key"]})).collect()
}

/// A statement of a termination policy, and the part of a scaling policy that says when it acts.
fn comparison(it: &Value) -> Value {
    json!({
        "namespace": it["namespace"],
        "metric_name": it["metricName"],
        "statistic": it["statistic"],
        "unit": it["unit"].as_str().map(str::to_lowercase),
        "operator": it["operator"],
        "threshold": it["threshold"],
        "period": it["period"],
        "evaluation_periods": it["evaluationPeriods"],
    })
}

fn policy(policy: &Value) -> Value {
    let dimension = |it: &Value| Some((it["name"].as_str()?.to_owned(), it["value"].clone()));
    let dimensions: Map<_, _> = list_of(&policy["dimensions"]).iter().filter_map(dimension).collect();
    // The short way to write an adjustment.
    let short = json!({"type": "adjustment", "adjustment": policy["adjustment"].as_i64().map(|it| it.to_string())});
    let is_short = policy["action"].is_null() && policy["adjustment"].is_i64();
    let (mut fields, action) = (comparison(policy), if is_short { &short } else { &policy["action"] });
    for (name, value) in [
        ("policy_name", &policy["policyName"]),
        ("dimensions", &dimensions.into()),
        ("cooldown", &policy["cooldown"]),
        ("action_type", &action["type"]),
        ("adjustment", &action["adjustment"]),
        ("min_target_capacity", &action["minTargetCapacity"]),
        ("max_target_capacity", &action["maxTargetCapacity"]),
        ("target", &action["target"]),
        ("minimum", &action["minimum"]),
        ("maximum", &action["maximum"]),
    ] {
        fields[name] = value.clone();
    }
    fields
}

fn scheduled_task(task: &Value) -> Value {
    json!({
        "cron": task["cronExpression"],
        "task_type": task["taskType"],
        "instance_group_type": task["instanceGroupType"],
        "is_enabled": task["isEnabled"],
        "desired_capacity": task["targetCapacity"],
        "min_capacity": task["minCapacity"],
        "max_capacity": task["maxCapacity"],
    })
}

fn each(list: &Value, item: impl Fn(&Value) -> Value) -> Value {
    list_of(list).iter().map(item).collect()
}
