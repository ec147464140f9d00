//! [`SuggestsSavings`] on specs that are JSON.

use muster_core::{model::FindingType, savings::Edit};
use serde_json::Value;

use super::json::typed;
use crate::adapter::{Alteration, Located, SuggestsSavings};

/// Each function takes a resolved spec. One that cannot be read gives the answer that leads to no finding.
#[derive(Clone, Copy)]
pub struct SavingRules {
    pub busy_state: Option<&'static str>,
    pub alter: fn(&Value, &str, Alteration) -> Option<Vec<Edit>>,
    pub has_timer: fn(&Value) -> bool,
    pub least_nodes: fn(&Value, &str) -> u32,
    pub advice: fn(FindingType, Located) -> String,
}

impl SavingRules {
    pub(super) const fn of<A: SuggestsSavings>() -> Self {
        Self {
            busy_state: A::BUSY_STATE,
            alter: |spec, group, alteration| A::alter(&typed(spec).ok()?, group, alteration),
            has_timer: |spec| typed(spec).map_or(true, |spec| A::has_timer(&spec)),
            least_nodes: |spec, group| typed(spec).map_or(u32::MAX, |spec| A::least_nodes(&spec, group)),
            advice: A::advice,
        }
    }
}
