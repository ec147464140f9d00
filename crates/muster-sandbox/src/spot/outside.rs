//! The control API for scalers: their true state, and changes from outside.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    NAME,
    scaler::Scaler,
    settings::{self, ROLES, items},
};
use crate::{
    clock::Moment,
    cloud::{ControlError, InventoryGroup, InventoryItem},
};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Resizes a group, as a policy, a schedule or the console would. The group's limits are widened if necessary.
    Resize { group: String, count: u32 },
    /// Ends the EMR cluster and leaves the scaler, as a termination policy would.
    Terminate,
    /// Deletes the scaler.
    Delete,
    /// Turns termination protection on.
    Protect,
    /// As the console would. `settings` is what an update has under `mrScaler`.
    Update { settings: Value },
    /// Keeps the EMR cluster busy with a step for so many simulated seconds.
    RunStep { seconds: u32, nodes: Option<u16> },
}

pub fn intervene(mut scaler: Scaler, action: Action, now: Moment) -> Result<Scaler, ControlError> {
    if has_ended(&scaler, now) {
        return Err(ControlError::Conflict(format!("{} has ended", scaler.id)));
    }
    let changed = match action {
        Action::Resize { group, count } => {
            let role = group.to_lowercase();
            let bound = |key: &str| settings::number(&settings::group(&scaler.settings, &role)["capacity"][key]);
            let (minimum, maximum) = bound("minimum")
                .zip(bound("maximum"))
                .ok_or_else(|| ControlError::NotFound(format!("no group {group} that can be resized")))?;
            let capacity = json!({"minimum": minimum.min(count), "target": count, "maximum": maximum.max(count)});
            scaler
                .updated(&json!({"compute": {"instanceGroups": {format!("{role}Group"): {"capacity": capacity}}}}), now)
        }
        Action::Terminate => {
            scaler.terminated_at.get_or_insert(now.simulated);
            Ok(scaler)
        }
        Action::Delete => scaler.deleted(now),
        Action::Protect => scaler.updated(&json!({"cluster": {"terminationProtected": true}}), now),
        Action::Update { settings } => scaler.updated(&settings, now),
        Action::RunStep { seconds, nodes } => {
            scaler.busy_nodes = nodes.unwrap_or(1).into();
            scaler.busy_until = Some(now.simulated + Duration::from_secs(seconds.into()));
            Ok(scaler)
        }
    };
    changed.map_err(|error| ControlError::Conflict(error.message))
}

fn has_ended(scaler: &Scaler, now: Moment) -> bool {
    scaler.is_gone(now) || scaler.state(now).starts_with("terminated")
}

pub fn inventory_item(scaler: &Scaler, now: Moment) -> InventoryItem {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let group = |role: &str| {
        let machines = scaler.machines(role, now);
        Some(InventoryGroup {
            id: scaler.group_id(role),
            name: role.into(),
            role: role.to_uppercase(),
            requested: scaler.target(role)?,
            running: machines.saturating_mul(scaler.weight(role)),
            state: if machines == scaler.machines_wanted(role) { "running" } else { "resizing" }.into(),
        })
    };
    let tags = items(&scaler.settings["compute"]["tags"]).iter();
    InventoryItem {
        nodes: Vec::new(),
        cloud: NAME,
        account: scaler.account.clone(),
        region: text(&scaler.settings["region"]),
        id: scaler.id.clone(),
        name: text(&scaler.settings["name"]),
        state: if scaler.is_gone(now) { "deleted" } else { scaler.state(now) }.into(),
        ended: has_ended(scaler, now),
        tags: tags.map(|tag| (text(&tag["tagKey"]), text(&tag["tagValue"]))).collect(),
        groups: ROLES.into_iter().filter_map(group).collect(),
        steps: Vec::new(),
    }
}
