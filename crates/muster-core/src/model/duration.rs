//! Durations as people write them: `90s`, `30m`, `1h30m`, `7d`.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

/// The pattern of a duration such as `1h30m`.
pub(super) const SEVERAL_UNITS: &str = "^[1-9][0-9]{0,5}[smhd]( ?[0-9]{1,5}[smh]){1,3}$";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HumanDuration(pub Duration);

/// Such as `4m 05s`.
pub fn time_taken(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3_600, seconds % 3_600 / 60),
    }
}

impl HumanDuration {
    pub const fn days(days: u64) -> Self {
        Self(Duration::from_secs(days * 86_400))
    }

    pub fn seconds(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl TryFrom<String> for HumanDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let seconds_in = |part: &str| {
            UNITS
                .into_iter()
                .find_map(|(unit, size)| Some(u64::from(part.strip_suffix(unit)?.parse::<u32>().ok()?) * size))
        };
        let parts = text.split_inclusive(char::is_alphabetic).map(|part| seconds_in(part.trim_start()));
        let seconds = parts.reduce(|sum, part| sum?.checked_add(part?)).flatten();
        seconds
            .map(|seconds| Self(Duration::from_secs(seconds)))
            .ok_or_else(|| format!("`{text}` is not a duration such as 90s, 30m, 1h30m or 7d"))
    }
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let divides = |(_, size): &(char, u64)| seconds > 0 && seconds.is_multiple_of(*size);
        let (unit, size) = UNITS.into_iter().find(divides).unwrap_or(('s', 1));
        // The schema's pattern allows six digits in each part.
        if seconds / size > 999_999 && unit != 'd' {
            return write!(f, "{}d{}{unit}", seconds / 86_400, seconds % 86_400 / size);
        }
        write!(f, "{}{unit}", seconds / size)
    }
}

impl From<HumanDuration> for String {
    fn from(span: HumanDuration) -> Self {
        span.to_string()
    }
}

impl JsonSchema for HumanDuration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": format!("^[1-9][0-9]{{0,5}}[smhd]$|{SEVERAL_UNITS}"),
            "x-expected": "a duration such as 90s, 30m, 1h30m or 7d",
        })
    }
}
