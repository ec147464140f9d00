//! What a team's policy says about a change. No network, database or clock.
//!
//! Rules judge what a document says, and limits how much a change adds. Both leave alone what was there before the
//! policy, and neither ever stands in the way of shrinking.

mod demand;
mod footprint;
mod limits;
mod rules;
mod selector;

pub use demand::Demand;
pub use footprint::Footprint;
pub use limits::{Growth, Others, approval_reason, budget_message, cluster_quota, limit_violations};
pub use rules::{Before, Rulebook, check_rules};
