//! From a spec to Spot's JSON.

use muster_core::model::{RESERVED_TAG_PREFIX, Tags};
use serde_json::{Map, Value, json};

use super::{
    markers,
    settings::list_of,
    spec::{
        Application, Capacity, Group, Operator, RepoUpgrade, Role, S3File, ScalingPolicy, ScheduledTask, Spec,
        Statement, Statistic, Strategy, Unit, Volume, Weight, number,
    },
};
use crate::DesiredSpec;

/// What a running scaler can change besides its sizes: a name for the timeline, and the place in the body.
const CHANGEABLE: &[(&str, &str)] = &[
    ("name", "/name"),
    ("description", "/description"),
    ("provisioning timeout", "/strategy/provisioningTimeout"),
    ("termination protection", "/cluster/terminationProtected"),
    ("instance weights", "/compute/instanceWeights"),
    ("master EBS optimization", "/compute/instanceGroups/masterGroup/ebsConfiguration/ebsOptimized"),
    ("core disks", "/compute/instanceGroups/coreGroup/ebsConfiguration"),
    ("task disks", "/compute/instanceGroups/taskGroup/ebsConfiguration"),
    ("core scale-up policies", "/coreScaling/up"),
    ("core scale-down policies", "/coreScaling/down"),
    ("task scale-up policies", "/scaling/up"),
    ("task scale-down policies", "/scaling/down"),
    ("schedule", "/scheduling/tasks"),
    ("termination policies", "/terminationPolicies"),
];

/// The whole scaler, as it is created. `token` is that of the create.
pub fn scaler(desired: &DesiredSpec<Spec>, token: &str) -> Value {
    let spec = &desired.spec;
    let scaling = |role| spec.group(role).map(|group| json!({"up": policies(group.up), "down": policies(group.down)}));
    let termination_policies =
        each(&spec.termination_policies, |it| json!({"statements": each(&it.statements, statement)}));
    pruned(json!({
        "name": spec.name,
        "description": markers::with_marker(spec.description.as_deref(), token),
        "region": spec.region,
        "strategy": strategy(spec),
        "compute": compute(desired, token),
        "cluster": (spec.strategy == Strategy::New).then(|| cluster(spec)),
        "scaling": scaling(Role::Task),
        "coreScaling": scaling(Role::Core),
        "scheduling": {"tasks": each(&spec.scheduled_tasks, scheduled_task)},
        "terminationPolicies": termination_policies,
    }))
}

/// The settings in which `now` differs from any of `earlier`, and the update that sets them. `null` clears one.
pub fn changes(earlier: &[Value], now: &Value, live: &Value) -> (Vec<String>, Value) {
    let (mut names, mut patch) = (Vec::new(), Value::Null);
    for (name, place) in CHANGEABLE {
        let value = now.pointer(place);
        if earlier.iter().all(|earlier| earlier.pointer(place) == value) {
            continue;
        }
        let mut value = value.cloned().unwrap_or_default();
        // An update merges objects, so a member that has gone must be cleared by name.
        if let Some(members) = value.as_object_mut() {
            for (key, _) in earlier.iter().filter_map(|earlier| earlier.pointer(place)?.as_object()).flatten() {
                members.entry(key).or_insert(Value::Null);
            }
        }
        // An update replaces a whole list, so the items that others have added must be sent too.
        let others = added_outside(place, live, earlier.iter().chain([now]));
        if !others.is_empty() {
            value = list_of(&value).iter().chain(others).cloned().collect();
        }
        *place.split('/').skip(1).fold(&mut patch, |parent, key| &mut parent[key]) = value;
        names.push((*name).to_owned());
    }
    (names, patch)
}

/// The policies or weights at `place` whose name is in none of `ours`.
fn added_outside<'a>(place: &str, live: &'a Value, ours: impl Iterator<Item = &'a Value>) -> Vec<&'a Value> {
    let items = |scaler: &'a Value| list_of(scaler.pointer(place).unwrap_or(&Value::Null));
    let name = |item: &'a Value| item["policyName"].as_str().or(item["instanceType"].as_str());
    let known: Vec<_> = ours.flat_map(items).filter_map(name).collect();
    items(live).iter().filter(|item| name(item).is_some_and(|name| !known.contains(&name))).collect()
}

pub fn resize(role: Role, capacity: Capacity) -> Value {
    json!({"compute": {"instanceGroups": {role.key(): {"capacity": capacity}}}})
}

fn strategy(spec: &Spec) -> Value {
    let retries = spec.retries.filter(|retries| *retries > 0);
    let timeout = spec.provisioning_timeout.as_ref();
    let timeout = timeout.map(|it| json!({"timeout": it.timeout, "timeoutAction": it.timeout_action.word()}));
    match spec.strategy {
        Strategy::New => {
            json!({"new": {"releaseLabel": spec.release_label, "numberOfRetries": retries}, "provisioningTimeout": timeout})
        }
        Strategy::Clone => {
            json!({"cloning": {"originClusterId": spec.cluster_id, "numberOfRetries": retries}, "provisioningTimeout": timeout})
        }
        Strategy::Wrap => json!({"wrapping": {"sourceClusterId": spec.cluster_id}}),
    }
}

fn compute(desired: &DesiredSpec<Spec>, token: &str) -> Value {
    let spec = &desired.spec;
    let groups: Map<_, _> = spec.groups().map(|it| (it.role.key(), group(&it))).collect();
    let weight = |it: &Weight| json!({"instanceType": it.instance_type, "weightedCapacity": it.weighted_capacity});
    let file = |files: &[S3File]| json!({"file": files.first()});
    let application = |it: &Application| json!({"name": it.name, "version": it.version, "args": it.args});

    let mut members =
        vec![("instanceGroups", groups.into()), ("instanceWeights", each(&spec.instance_weights, weight))];
    if spec.strategy != Strategy::Wrap {
        members.extend([
            ("availabilityZones", each(&spec.availability_zones, |it| zone(it))),
            ("tags", tags(desired, token)),
            ("steps", file(&spec.steps_files)),
            ("bootstrapActions", file(&spec.bootstrap_actions_files)),
            ("configurations", file(&spec.configurations_files)),
        ]);
    }
    if spec.strategy == Strategy::New {
        members.extend([
            ("applications", each(&spec.applications, application)),
            ("customAmiId", json!(spec.custom_ami_id)),
            ("repoUpgradeOnBoot", json!(spec.repo_upgrade_on_boot.map(RepoUpgrade::word))),
            ("ebsRootVolumeSize", json!(spec.ebs_root_volume_size)),
            ("ec2KeyName", json!(spec.ec2_key_name)),
            ("emrManagedMasterSecurityGroup", json!(spec.managed_primary_security_group)),
            ("emrManagedSlaveSecurityGroup", json!(spec.managed_replica_security_group)),
            ("serviceAccessSecurityGroup", json!(spec.service_access_security_group)),
            ("additionalMasterSecurityGroups", json!(spec.additional_primary_security_groups)),
            ("additionalSlaveSecurityGroups", json!(spec.additional_replica_security_groups)),
        ]);
    }
    members.into_iter().collect()
}

fn cluster(spec: &Spec) -> Value {
    json!({
        "logUri": spec.log_uri,
        "additionalInfo": spec.additional_info,
        "jobFlowRole": spec.job_flow_role,
        "serviceRole": spec.service_role,
        "securityConfiguration": spec.security_config,
        "terminationProtected": spec.termination_protected.unwrap_or(false),
        "keepJobFlowAliveWhenNoSteps": spec.keep_job_flow_alive.unwrap_or(true),
    })
}

fn group(group: &Group) -> Value {
    let volume = |it: &Volume| {
        json!({
            "volumesPerInstance": it.volumes_per_instance.unwrap_or(1),
            "volumeSpecification": {"volumeType": it.volume_type.word(), "sizeInGB": it.size_in_gb, "iops": it.iops},
        })
    };
    let mut body = json!({
        "instanceTypes": group.instance_types,
        "lifeCycle": group.lifecycle.word(),
        "ebsConfiguration": {"ebsOptimized": group.ebs_optimized, "ebsBlockDeviceConfigs": each(group.volumes, volume)},
    });
    if group.role == Role::Master {
        body["target"] = group.capacity.target.into();
    } else {
        body["capacity"] = json!(group.capacity);
        body["capacity"]["unit"] = json!(group.unit.map(Unit::word));
    }
    body
}

fn zone(place: &str) -> Value {
    let mut parts = place.split(':');
    json!({"name": parts.next(), "subnetId": parts.next()})
}

fn tags(desired: &DesiredSpec<Spec>, token: &str) -> Value {
    let mut tags: Tags = desired.spec.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect();
    tags.extend(desired.tags.clone());
    tags.insert(format!("{RESERVED_TAG_PREFIX}:intent"), token.into());
    tags.iter().map(|(key, value)| json!({"tagKey": key, "tagValue": value})).collect()
}

fn policies(policies: &[ScalingPolicy]) -> Value {
    each(policies, |policy| {
        let dimensions: Value =
            policy.dimensions.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let action = policy.action_type.map(|action| {
            json!({
                "type": action.word(),
                "adjustment": policy.adjustment,
                "minTargetCapacity": policy.min_target_capacity,
                "maxTargetCapacity": policy.max_target_capacity,
                "target": policy.target,
                "minimum": policy.minimum,
                "maximum": policy.maximum,
            })
        });
        json!({
            "policyName": policy.policy_name,
            "namespace": policy.namespace,
            "metricName": policy.metric_name,
            "dimensions": dimensions,
            "statistic": policy.statistic.map(Statistic::word),
            "unit": policy.unit,
            "operator": policy.operator.map(Operator::word),
            "threshold": policy.threshold,
            "period": policy.period,
            "evaluationPeriods": policy.evaluation_periods,
            "cooldown": policy.cooldown,
            "action": action,
        })
    })
}

fn scheduled_task(task: &ScheduledTask) -> Value {
    json!({
        "isEnabled": task.is_enabled.unwrap_or(true),
        "taskType": task.task_type.word(),
        "instanceGroupType": task.instance_group_type.word(),
        "cronExpression": task.cron,
        "targetCapacity": number(&task.desired_capacity),
        "minCapacity": number(&task.min_capacity),
        "maxCapacity": number(&task.max_capacity),
    })
}

fn statement(statement: &Statement) -> Value {
    json!({
        "namespace": statement.namespace,
        "metricName": statement.metric_name,
        "statistic": statement.statistic.map(Statistic::word),
        "unit": statement.unit,
        "operator": statement.operator.map(Operator::word),
        "threshold": statement.threshold,
        "period": statement.period,
        "evaluationPeriods": statement.evaluation_periods,
    })
}

fn each<T>(items: &[T], body: impl Fn(&T) -> Value) -> Value {
    items.iter().map(body).collect()
}

/// Drops what is unset or empty. Zero and `false` are settings, and stay.
fn pruned(value: Value) -> Value {
    match value {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.into_iter().map(pruned).collect(),
        Value::Object(members) => {
            let members = members.into_iter().map(|(key, value)| (key, pruned(value)));
            let members: Map<_, _> = members.filter(|(_, value)| !value.is_null()).collect();
            if members.is_empty() { Value::Null } else { members.into() }
        }
        scalar => scalar,
    }
}
