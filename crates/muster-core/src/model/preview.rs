//! What a policy or a template would refuse if it were saved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Issue;
use crate::word_enum;

word_enum! {
    pub enum RefusedType { Team, Cluster, Schedule, Template }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub items: Vec<Refusal>,
}

/// Something that exists, and would be refused. Saving never ends or changes a cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    #[serde(rename = "type")]
    pub refused_type: RefusedType,
    pub team: String,
    /// For a schedule, the name of its cluster.
    pub name: String,
    /// What could no longer be done.
    pub effect: String,
    pub violations: Vec<Issue>,
    /// `false` if all of the violations hold already.
    pub new: bool,
}

impl Refusal {
    /// Such as "cluster data/etl".
    pub fn title(&self) -> String {
        match self.refused_type {
            RefusedType::Team => format!("team {}", self.team),
            RefusedType::Schedule => format!("schedule of {}/{}", self.team, self.name),
            other => format!("{other} {}/{}", self.team, self.name),
        }
    }
}
