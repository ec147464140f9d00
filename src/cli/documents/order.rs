//! Decides which clusters of an apply go ahead of the others.

use muster_core::model::{Action, Plan};

/// The clusters of an apply, as indexes of their plans.
pub struct Order {
    /// The new clusters that must run before any other changes.
    pub new: Vec<usize>,
    /// The candidates for the replacement that goes alone, the best first. They are in `rest` too.
    pub firsts: Vec<usize>,
    pub rest: Vec<usize>,
}

impl Order {
    pub fn of(plans: &[&Plan]) -> Self {
        // A replacement that failed after the old cluster had ended is a create next time. If that did not go first,
        // each try would end one more cluster.
        let is_risky = plans.iter().any(|plan| ends_first(plan));
        let (new, mut rest): (Vec<_>, Vec<_>) =
            (0..plans.len()).partition(|it| is_risky && plans[*it].action == Action::Create);
        // Unchanged documents are sent too, because a job for the same document may still be running.
        rest.sort_by_key(|it| plans[*it].action == Action::None);
        let mut firsts: Vec<usize> = rest.iter().copied().filter(|it| plans[*it].action == Action::Replace).collect();
        firsts.sort_by_key(|it| (ends_first(plans[*it]), plans[*it].approval.is_some()));
        Self { new, firsts: if firsts.len() > 1 { firsts } else { Vec::new() }, rest }
    }
}

/// Whether the plan is a replacement whose failure leaves no cluster.
pub fn ends_first(plan: &Plan) -> bool {
    plan.replacement.as_ref().is_some_and(|it| !it.new_before_old)
}
