//! Which settings Spot takes, which it lets change, and how it rewrites them.

use serde_json::{Value, json};

use super::protocol::Error;

pub const ROLES: [&str; 3] = ["master", "core", "task"];

const CHANGEABLE: &[&str] = &[
    "/name",
    "/description",
    "/scaling",
    "/coreScaling",
    "/scheduling",
    "/terminationPolicies",
    "/strategy/provisioningTimeout",
    "/cluster/terminationProtected",
    "/compute/instanceWeights",
    "/compute/instanceGroups/masterGroup/ebsConfiguration/ebsOptimized",
    "/compute/instanceGroups/coreGroup/ebsConfiguration",
    "/compute/instanceGroups/coreGroup/capacity",
    "/compute/instanceGroups/taskGroup/ebsConfiguration",
    "/compute/instanceGroups/taskGroup/capacity",
];

pub fn group<'a>(settings: &'a Value, role: &str) -> &'a Value {
    &settings["compute"]["instanceGroups"][format!("{role}Group")]
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> Option<u32> {
    value.as_str().map_or_else(|| value.as_u64()?.try_into().ok(), |text| text.parse().ok())
}

pub fn of_new(mut settings: Value) -> Result<Value, Error> {
    check(&settings)?;
    let origin = ["/strategy/cloning/originClusterId", "/strategy/wrapping/sourceClusterId"];
    if origin.iter().any(|place| settings.pointer(place).is_some_and(|id| id == "j-MISSING")) {
        return Err(Error::bad_request("InvalidRequestException", "Cluster id 'j-MISSING' is not valid."));
    }
    if settings["cluster"]["jobFlowRole"] == "missing" {
        return Err(Error::bad_request("InvalidParameterValue", "Invalid IAM Instance Profile name"));
    }
    if ROLES.iter().any(|role| group(&settings, role)["instanceTypes"][0] == "x9.overquota") {
        return Err(Error::bad_request("VcpuLimitExceeded", "The account's vCPU limit does not allow this request"));
    }
    rewrite(&mut settings);
    Ok(settings)
}

pub fn patched(settings: &Value, patch: &Value) -> Result<Value, Error> {
    check_changeable(patch, "")?;
    let mut changed = settings.clone();
    merge(&mut changed, patch);
    check(&changed)?;
    let unit = |settings, role| group(settings, role)["capacity"]["unit"] == "weight";
    if ROLES.iter().any(|role| unit(settings, role) != unit(&changed, role)) {
        return Err(Error::invalid("capacity.unit", "cannot be updated"));
    }
    rewrite(&mut changed);
    Ok(changed)
}

fn check_changeable(patch: &Value, at: &str) -> Result<(), Error> {
    match patch.as_object() {
        _ if CHANGEABLE.contains(&at) => Ok(()),
        Some(members) => members.iter().try_for_each(|(key, value)| check_changeable(value, &format!("{at}/{key}"))),
        None => Err(Error::invalid(at, "cannot be updated")),
    }
}

fn merge(settings: &mut Value, patch: &Value) {
    let Some(members) = patch.as_object() else { return settings.clone_from(patch) };
    if !settings.is_object() {
        *settings = json!({});
    }
    members.iter().for_each(|(key, value)| merge(&mut settings[key], value));
}

fn check(settings: &Value) -> Result<(), Error> {
    let strategy = &settings["strategy"];
    let chosen: Vec<_> = ["new", "cloning", "wrapping"].into_iter().filter(|key| strategy[key].is_object()).collect();
    let (required, forbidden): (&[&str], &[&str]) = match chosen.as_slice() {
        ["new"] => (&["/strategy/new/releaseLabel", "/compute/instanceGroups/masterGroup"], &[]),
        ["cloning"] => (&["/strategy/cloning/originClusterId"], &["/cluster"]),
        ["wrapping"] => (
            &["/strategy/wrapping/sourceClusterId", "/compute/instanceGroups/taskGroup"],
            &["/cluster", "/coreScaling", "/compute/instanceGroups/masterGroup", "/compute/instanceGroups/coreGroup"],
        ),
        _ => return Err(Error::invalid("strategy", "must have one of new, cloning and wrapping")),
    };
    let has = |place: &str| settings.pointer(place).is_some_and(|value| !value.is_null());
    if let Some(place) = ["/name", "/region"].iter().chain(required).find(|place| !has(place)) {
        return Err(Error::invalid(place, "is required"));
    }
    if let Some(place) = forbidden.iter().find(|place| has(place)) {
        return Err(Error::invalid(place, "is not allowed with this strategy"));
    }

    let timeout = &strategy["provisioningTimeout"];
    if !timeout.is_null() && number(&timeout["timeout"]).is_none_or(|minutes| minutes < 15) {
        return Err(Error::invalid("provisioningTimeout.timeout", "must be at least 15"));
    }
    if retries(settings) > 0 && timeout["timeoutAction"] != "terminateAndRetry" {
        return Err(Error::invalid("numberOfRetries", "needs the timeoutAction terminateAndRetry"));
    }
    let is_text =
        |task: &Value| ["targetCapacity", "minCapacity", "maxCapacity"].iter().any(|key| task[key].is_string());
    if items(&settings["scheduling"]["tasks"]).iter().any(is_text) {
        return Err(Error::invalid("scheduling.tasks", "must have integers as capacities"));
    }
    ROLES.iter().try_for_each(|role| check_group(role, group(settings, role)))
}

fn check_group(role: &str, group: &Value) -> Result<(), Error> {
    if group.is_null() {
        return Ok(());
    }
    if items(&group["instanceTypes"]).is_empty() || !group["lifeCycle"].is_string() {
        return Err(Error::invalid(role, "needs instanceTypes and a lifeCycle"));
    }
    let stated = |key: &str| {
        if group["capacity"].is_null() { group["target"].as_u64() } else { group["capacity"][key].as_u64() }
    };
    match ["minimum", "target", "maximum"].map(stated) {
        [Some(minimum), Some(target), Some(maximum)]
            if minimum <= target && target <= maximum && maximum <= 100_000 =>
        {
            Ok(())
        }
        _ => Err(Error::invalid(role, "needs a minimum, a target and a maximum, in that order")),
    }
}

pub fn retries(settings: &Value) -> u32 {
    ["new", "cloning"].iter().find_map(|key| number(&settings["strategy"][key]["numberOfRetries"])).unwrap_or(0)
}

/// Applies the defaults and rewrites that make Spot return settings differently from how they were sent.
fn rewrite(settings: &mut Value) {
    let retries = retries(settings);
    let mut fill = |place: &str, key: &str, value: Value| {
        if let Some(object) = settings.pointer_mut(place).and_then(Value::as_object_mut) {
            object.entry(key).or_insert(value);
        }
    };
    fill("/strategy/new", "numberOfRetries", retries.into());
    fill("/strategy/cloning", "numberOfRetries", retries.into());
    fill("/compute", "tags", Value::Null);
    fill("/compute", "instanceWeights", Value::Null);

    if let Some(core) = settings.pointer_mut("/compute/instanceGroups/coreGroup").and_then(Value::as_object_mut) {
        let target = core.get("target").cloned();
        core.entry("capacity").or_insert_with(|| json!({"minimum": target, "target": target, "maximum": target}));
    }
    for place in ["/scaling/up", "/scaling/down", "/coreScaling/up", "/coreScaling/down"] {
        let policies = settings.pointer_mut(place).and_then(Value::as_array_mut).into_iter().flatten();
        let actions = policies.filter_map(|policy| policy.get_mut("action")?.as_object_mut());
        for value in actions.flat_map(|action| action.values_mut()).filter(|value| value.is_number()) {
            *value = value.to_string().into();
        }
    }
}
