//! Actions that a document schedules for set times.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_GROUP_NODES;
use crate::word_enum;

/// Something to do at set times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    /// Minute, hour, day of the month, month and day of the week.
    #[schemars(length(max = 200), extend("examples" = ["0 8 * * MON-FRI"]))]
    pub cron: String,
    /// The name of a time zone, such as Europe/Berlin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), extend("default" = "UTC"))]
    pub timezone: Option<String>,
    pub action: ScheduledAction,
    /// For `scale`, the name of one of the cluster's `groups`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// For `scale`, the new size.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub count: Option<u32>,
    /// For `scale` on an autoscaled group, its new smallest size.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub min: Option<u32>,
    /// For `scale` on an autoscaled group, its new largest size.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub max: Option<u32>,
}

word_enum! {
    pub enum ScheduledAction { Scale, Stop, Start, Terminate }
}

impl Schedule {
    pub(crate) fn is_about(&self, group: &str) -> bool {
        self.action == ScheduledAction::Scale && self.group.as_deref() == Some(group)
    }

    /// The sizes that the schedule sets, each with the name of its field.
    pub fn sizes(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let all = [("count", self.count), ("min", self.min), ("max", self.max)];
        all.into_iter().filter_map(|(field, size)| Some((field, size?)))
    }

    pub fn zone(&self) -> &str {
        self.timezone.as_deref().map_or("UTC", str::trim)
    }
}

/// Describes the action, as in "scale `burst` to min 5".
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(group) = &self.group else { return write!(f, "{}", self.action) };
        let spell = |(field, size)| if field == "count" { format!("{size}") } else { format!("{field} {size}") };
        write!(f, "scale `{group}` to {}", self.sizes().map(spell).collect::<Vec<_>>().join(", "))
    }
}
