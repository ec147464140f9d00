//! Shows what a policy or a template would refuse, before it is saved. Nothing here changes anything.

mod policy;
mod template;

use muster_core::model::{Issue, Refusal, RefusedType};
pub use policy::of_policy;
pub(super) use policy::under_policy;
pub use template::of_template;
pub(super) use template::under_template;

/// The violations of one thing, before they are compared with those that it has now.
struct Refused {
    refused_type: RefusedType,
    team: String,
    name: String,
    effect: String,
    violations: Vec<Issue>,
}

/// The things in `then` that have violations. A violation is new unless `now` has one for the same field.
fn compared(now: &[Refused], then: Vec<Refused>) -> Vec<Refusal> {
    let compare = |Refused { refused_type, team, name, effect, violations }| {
        let same = now
            .iter()
            .filter(|it| (it.refused_type, &it.team, &it.name, &it.effect) == (refused_type, &team, &name, &effect));
        let known: Vec<&str> = same.flat_map(|it| &it.violations).map(|it| &*it.path).collect();
        let new = violations.iter().any(|it: &Issue| !known.contains(&&*it.path));
        Refusal { refused_type, team, name, effect, violations, new }
    };
    then.into_iter().filter(|it| !it.violations.is_empty()).map(compare).collect()
}
