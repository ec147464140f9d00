//! Which of a group's three numbers are the user's, and which are Spot's to move or to fill in.

use serde_json::{Value, json};

use super::Fields;
use crate::spot_mrscaler::{
    settings::{self, is, list_of, number},
    spec::{Capacity, Role, Spec},
};

/// The numbers that one policy or scheduled task sets. Any policy or task may change the size, whichever numbers it
/// sets.
struct Mover {
    minimum: Option<u32>,
    target: Option<u32>,
    maximum: Option<u32>,
}

fn policies(scaler: &Value, role: Role) -> impl Iterator<Item = &Value> {
    let scaling = role.scaling_key().map_or(&Value::Null, |key| &scaler[key]);
    list_of(&scaling["up"]).iter().chain(list_of(&scaling["down"]))
}

fn movers(scaler: &Value, role: Role) -> impl Iterator<Item = Mover> {
    let by_policy = policies(scaler, role).map(|policy| &policy["action"]).map(|action| Mover {
        minimum: number(&action["minimum"]),
        target: ["target", "minTargetCapacity", "maxTargetCapacity"].iter().find_map(|key| number(&action[key])),
        maximum: number(&action["maximum"]),
    });
    let applies = move |task: &&Value| task["isEnabled"] != false && is(&task["instanceGroupType"], &role.to_string());
    let by_schedule = list_of(&scaler["scheduling"]["tasks"]).iter().filter(applies).map(|task| Mover {
        minimum: number(&task["minCapacity"]),
        target: number(&task["targetCapacity"]),
        maximum: number(&task["maxCapacity"]),
    });
    by_policy.chain(by_schedule)
}

/// Leaves out the numbers that a policy or schedule changes, so that they do not show as drift. Declared policies count
/// too, since Spot may have had them until recently.
pub fn without_moved(mut fields: Fields, spec: &Spec, [scaler, sent]: [&Value; 2]) -> Fields {
    let declared = json!(spec);
    for group in spec.groups() {
        let (role, asked) = (group.role, group.capacity);
        let movers: Vec<_> = movers(scaler, role).chain(movers(sent, role)).collect();
        let Some(live) = settings::capacity(scaler, role).filter(|_| !movers.is_empty()) else { continue };

        // Spot may move a limit to make room for a size outside it.
        let moves_minimum = |it: &Mover| it.minimum.is_some() || it.target.is_some_and(|size| size < asked.minimum);
        let moves_maximum = |it: &Mover| it.maximum.is_some() || it.target.is_some_and(|size| size > asked.maximum);
        let is_stated = |bound| !declared[role.field(bound)].is_null();
        let minimum_counts = is_stated("min_size") && !movers.iter().any(moves_minimum);
        let maximum_counts = is_stated("max_size") && !movers.iter().any(moves_maximum);
        let accepted = Capacity {
            minimum: if minimum_counts { live.minimum } else { asked.minimum },
            target: asked.target,
            maximum: if maximum_counts { live.maximum } else { asked.maximum },
        };
        // Limits that have drifted past the declared size make a valid document only with Spot's other numbers.
        if accepted.is_in_order() {
            let numbers = [("min_size", minimum_counts), ("desired_capacity", false), ("max_size", maximum_counts)];
            for (name, _) in numbers.into_iter().filter(|(_, counts)| !counts) {
                fields.shift_remove(&role.field(name));
            }
        }
    }
    fields
}

/// Leaves out the limits that only equal the size. In a document such limits would block every `scale`.
pub fn without_implied_bounds(mut fields: Fields, scaler: &Value) -> Fields {
    for role in Role::ALL.into_iter().filter(|role| policies(scaler, *role).next().is_none()) {
        let Some(capacity) = settings::capacity(scaler, role) else { continue };
        if capacity.maximum == capacity.target {
            fields.shift_remove(&role.field("max_size"));
        }
        // Spot makes all three numbers out of a bare `target`.
        if number(&settings::group(scaler, role)["target"]).map(Capacity::fixed) == Some(capacity) {
            fields.shift_remove(&role.field("min_size"));
        }
    }
    fields
}
