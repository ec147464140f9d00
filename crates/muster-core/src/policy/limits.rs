//! Quotas, the budget and the approval threshold. Each applies only to a change that increases what it limits.

use super::Footprint;
use crate::model::{BudgetState, Issue, Policy, counted, dollars};

/// One cluster's footprint before a change, and its largest footprint during and after the change.
#[derive(Debug, Clone, Default)]
pub struct Growth {
    pub before: Footprint,
    pub after: Footprint,
}

/// The rest of the team.
#[derive(Debug, Clone, Default)]
pub struct Others {
    pub footprint: Footprint,
    /// The team's spending this month. `None` for a change that adds no spending, such as an adoption.
    pub spent: Option<f64>,
}

impl Growth {
    pub fn is_any(&self) -> bool {
        self.after.nodes > self.before.nodes || self.after.costs_more_than(&self.before)
    }
}

const RESERVED: &str = ". Each cluster counts at its largest requested size, even if that resize failed or awaits approval, and a group that \
     autoscales counts at its maximum";

pub fn limit_violations(policy: &Policy, growth: &Growth, others: &Others) -> Vec<Issue> {
    let (Growth { before, after }, mut found) = (growth, Vec::new());
    let all = others.footprint.clone() + after.clone();
    if let Some(limit) = policy.max_nodes.filter(|limit| after.nodes > before.nodes && all.nodes > (*limit).into()) {
        let (limit, nodes, rest) = (counted(limit, "node"), after.nodes, others.footprint.nodes);
        let message =
            format!("the team may have {limit}. This cluster would take {nodes}, and the others have {rest}{RESERVED}");
        found.push(Issue::new("policy.max_nodes", message));
    }
    if let Some(limit) = policy.max_hourly_cost.filter(|limit| after.hourly > before.hourly && all.hourly > *limit) {
        let [limit, own, rest] = [limit, after.hourly, others.footprint.hourly].map(dollars);
        let message = format!(
            "the team may spend {limit} an hour. This cluster would cost {own}, and the others cost {rest}{RESERVED}"
        );
        found.push(Issue::new("policy.max_hourly_cost", message));
    }
    if policy.limits_cost() && after.has_more_unpriced_than(before) {
        let limit = if policy.max_hourly_cost.is_some() { "policy.max_hourly_cost" } else { "policy.monthly_budget" };
        let types = after.unpriced_types();
        let message = format!(
            "there is no price for {types}, so the cost limit cannot be checked. \
             An admin can read the region's prices, or upload some"
        );
        found.push(Issue::new(limit, message));
    }
    if let Some((budget, spent)) = policy.monthly_budget.zip(others.spent)
        && growth.is_any()
        && BudgetState::of(spent, budget) == BudgetState::Exceeded
    {
        found.extend(budget_message(spent, budget).map(|message| Issue::new("policy.monthly_budget", message)));
    }
    found
}

/// The limits that `footprint` is over by itself. `subject` starts a clause, such as "it has".
pub fn exceeded_limits(policy: &Policy, footprint: &Footprint, subject: &str) -> Vec<Issue> {
    let nodes = policy.max_nodes.filter(|limit| footprint.nodes > (*limit).into()).map(|limit| {
        let message = format!("the team may have {}, and {subject} {}", counted(limit, "node"), footprint.nodes);
        Issue::new("policy.max_nodes", message)
    });
    let cost = policy.max_hourly_cost.filter(|limit| footprint.hourly > *limit).map(|limit| {
        let message =
            format!("the team may spend {} an hour, and {subject} {}", dollars(limit), dollars(footprint.hourly));
        Issue::new("policy.max_hourly_cost", message)
    });
    nodes.into_iter().chain(cost).collect()
}

/// The violation, if any, of giving one more cluster to a user who already has `owned`.
pub fn cluster_quota(policy: &Policy, owner: &str, owned: usize) -> Option<Issue> {
    let limit = policy.max_clusters_per_user.filter(|limit| owned >= *limit as usize)?;
    let message = format!("one person may have {}, and {owner} has {owned}", counted(limit, "live cluster"));
    Some(Issue::new("policy.max_clusters_per_user", message))
}

/// Why a change needs approval, if it does. `growth` compares the most that the old and the new document allow.
pub fn approval_reason(policy: &Policy, growth: &Growth) -> Option<String> {
    let (threshold, Growth { before, after }) = (policy.approval_above_hourly_cost?, growth);
    let why = match after.hourly > threshold && after.hourly > before.hourly {
        true => format!("It can cost {} an hour", dollars(after.hourly)),
        false if after.has_more_unpriced_than(before) => format!("There is no price for {}", after.unpriced_types()),
        false => return None,
    };
    Some(format!("{why}, and the team asks for approval above {}.", dollars(threshold)))
}

/// The warning for a team that is near or over its budget.
pub fn budget_message(spent: f64, budget: f64) -> Option<String> {
    let standing = format!(
        "The team has spent {} of its budget of {} this month",
        crate::model::dollars_spent(spent),
        dollars(budget)
    );
    match BudgetState::of(spent, budget) {
        BudgetState::Within => None,
        BudgetState::Warning => Some(format!("{standing}. Once it is used up, nothing can grow.")),
        BudgetState::Exceeded => Some(format!("{standing}. Clusters go on running, but nothing can grow.")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::rounded;

    fn priced(nodes: u64) -> Footprint {
        Footprint { nodes, hourly: rounded(nodes as f64 * 0.1), ..Footprint::default() }
    }

    fn broken(policy: serde_json::Value, growth: &Growth, others: u64) -> Vec<String> {
        let others = Others { footprint: priced(others), spent: Some(100.0) };
        let found = limit_violations(&serde_json::from_value(policy).unwrap(), growth, &others);
        found.into_iter().map(|issue| issue.path).collect()
    }

    #[test]
    fn a_limit_can_be_reached_exactly() {
        let (policy, growth) =
            (json!({"max_nodes": 3, "max_hourly_cost": 0.3}), Growth { after: priced(2), ..Growth::default() });
        assert_eq!(broken(policy.clone(), &growth, 1), [""; 0]);
        assert_eq!(broken(policy, &growth, 2), ["policy.max_nodes", "policy.max_hourly_cost"]);
    }

    #[test]
    fn an_unknown_price_passes_no_limit_on_cost() {
        let after = Footprint { nodes: 1, hourly: 0.0, unpriced_nodes: 1, unpriced: ["x1".into()].into() };
        let growth = Growth { after, ..Growth::default() };
        assert_eq!(broken(json!({"monthly_budget": 1e6}), &growth, 0), ["policy.monthly_budget"]);
        assert_eq!(broken(json!({"max_nodes": 1}), &growth, 0), [""; 0]);
        let policy = Policy { approval_above_hourly_cost: Some(1e6), ..Policy::default() };
        assert!(approval_reason(&policy, &growth).is_some_and(|why| why.contains("no price for x1")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_limit_is_in_the_way_of_shrinking(after in 0..50_u64, less in 0..50_u64, others in 0..50_u64, limit in 0..50_u32) {
            let growth = Growth { before: priced(after + less), after: priced(after) };
            let policy = json!({
                "max_nodes": limit, "max_hourly_cost": limit, "monthly_budget": limit, "approval_above_hourly_cost": 0,
            });
            prop_assert_eq!(approval_reason(&serde_json::from_value(policy.clone()).unwrap(), &growth), None);
            prop_assert!(broken(policy, &growth, others).is_empty());
        }
    }
}
