//! The request that each call stands for.

use heck::ToUpperCamelCase;
use muster_core::model::{Fault, Tags};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    adapter_state::{Call, GroupChange},
    client::{CLUSTER, NODE_GROUP},
    spec::{ChargeType, Spec},
    tags,
};
use crate::{DesiredSpec, Intent};

/// What a group can be created with as part of a cluster, but not by itself.
pub const ONLY_WITH_THE_CLUSTER: [&str; 3] = ["ecs_key_pair_name", "ecs_password", "bandwidth"];

/// 32 characters, which is the length that BytePlus's own tools send.
pub fn client_token(token: Uuid) -> String {
    token.simple().to_string()
}

pub fn group_identifier(cluster: &str, group: &str) -> String {
    format!("{cluster}|{group}")
}

/// The action and its body.
pub fn request(
    intent: &Intent<Call>,
    cluster: Option<&str>,
    desired: Option<&DesiredSpec<Spec>>,
) -> Result<(&'static str, Value), Fault> {
    let token = client_token(intent.token);
    let cluster = cluster.ok_or_else(|| Fault::permanent("BytePlus has not named this cluster yet."));
    let desired = desired.ok_or_else(|| Fault::permanent("The document that this call comes from cannot be read."));
    let create =
        |type_name: &str, state: Value| ("CreateResource", json!({"TypeName": type_name, "TargetState": state}));
    let update = |type_name: &str, id: &str, patch: Value| {
        ("UpdateResource", json!({"TypeName": type_name, "Identifier": id, "PatchDocument": patch}))
    };
    let delete = |type_name: &str, id: &str| ("DeleteResource", json!({"TypeName": type_name, "Identifier": id}));

    let (action, mut body) = match &intent.call {
        Call::Create { .. } => create(CLUSTER, new_cluster(desired?, &token)),
        Call::Rename { name } => update(CLUSTER, cluster?, json!([replace("/ClusterName", json!(name))])),
        Call::Retag { tags } => update(CLUSTER, cluster?, json!([set("/Tags", tag_list(tags))])),
        Call::AddGroup { name } => create(NODE_GROUP, new_group(&desired?.spec, name, cluster?)?),
        Call::ChangeGroup { id, change, .. } => update(NODE_GROUP, &group_identifier(cluster?, id), patch(change)),
        Call::RemoveGroup { id, .. } => delete(NODE_GROUP, &group_identifier(cluster?, id)),
        Call::Release => delete(CLUSTER, cluster?),
    };
    body["ClientToken"] = token.into();
    Ok((action, body))
}

fn new_cluster(desired: &DesiredSpec<Spec>, token: &str) -> Value {
    let mut tags = tags::desired_tags(desired);
    tags.insert(tags::TOKEN_TAG.into(), token.into());
    let mut state = properties(json!(Spec { region: None, ..desired.spec.clone() }));
    state["Tags"] = tag_list(&tags);
    state
}

fn new_group(spec: &Spec, name: &str, cluster: &str) -> Result<Value, Fault> {
    let group =
        spec.group(name).ok_or_else(|| Fault::permanent(format!("The document has no group called {name}.")))?;
    let (mut state, charge_type) = (json!(group), spec.charge_type_of(group));
    for field in ONLY_WITH_THE_CLUSTER {
        state[field] = Value::Null;
    }
    state["cluster_id"] = cluster.into();
    state["charge_type"] = json!(charge_type);
    if charge_type == ChargeType::Prepaid {
        state["charge_pre_config"] = json!(spec.charge_pre_config);
    }
    Ok(properties(state))
}

fn patch(change: &GroupChange) -> Value {
    match change {
        GroupChange::Name(name) => json!([replace("/NodeGroupName", json!(name))]),
        GroupChange::Count(count) => json!([replace("/NodeCount", json!(count))]),
        GroupChange::InstanceType(instance_type) => json!([replace("/EcsInstanceTypes", json!([instance_type]))]),
        GroupChange::DiskSize(size) => json!([set("/TargetDiskSize", json!(size))]),
        GroupChange::Billing(charge_type, terms) => {
            let terms = terms.iter().map(|terms| set("/ChargePreConfig", properties(json!(terms))));
            [replace("/ChargeType", json!(charge_type))].into_iter().chain(terms).collect()
        }
    }
}

fn replace(path: &str, value: Value) -> Value {
    json!({"op": "replace", "path": path, "value": value})
}

/// For a property that a read may lack: in JSON Patch, `add` also overwrites, while `replace` needs something there.
fn set(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn tag_list(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// Part of a spec as Cloud Control spells it, without what is unset. No key in a spec is the user's own.
fn properties(value: Value) -> Value {
    let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| is_set(value));
            set.map(|(name, value)| (name.to_upper_camel_case(), properties(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(properties).collect(),
        scalar => scalar,
    }
}
