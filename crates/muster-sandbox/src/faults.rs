//! Faults that a test has injected, waiting for the calls that they will hit.

use std::num::NonZeroU32;

use serde::Deserialize;

pub const ANY_OPERATION: &str = "*";

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Effect {
    /// The connection breaks and the call has no effect.
    DropRequest,
    /// The call takes effect, then the connection breaks.
    DropReply,
    /// HTTP 500, with no effect.
    ServerError,
    /// The call takes effect, then answers HTTP 500.
    ServerErrorAfter,
    Throttle,
    ExpiredCredentials,
    /// The call takes effect at once and its reply comes late.
    Delay {
        ms: u32,
    },
    /// The connection breaks at once and the call takes effect later.
    Late {
        ms: u32,
    },
    /// HTTP 400 with this error, and no effect.
    Reject {
        code: String,
        message: String,
    },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub operation: String,
    effect: Effect,
    /// Without a region, the fault hits calls in every region.
    region: Option<String>,
    #[serde(default = "once")]
    times: NonZeroU32,
    /// Matching calls to let through first.
    #[serde(default)]
    skip: u32,
}

fn once() -> NonZeroU32 {
    NonZeroU32::MIN
}

#[derive(Default)]
pub struct Faults {
    waiting: Vec<Fault>,
    /// How many calls the faults have hit.
    pub struck: u64,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        self.waiting.push(fault);
    }

    /// Removes all faults, or with a `region` only that region's. An empty region matches the faults that have none.
    pub fn clear(&mut self, region: Option<&str>) {
        self.waiting.retain(|fault| region.is_some_and(|region| fault.region.as_deref().unwrap_or_default() != region));
    }

    /// Counts a call against every matching fault that is still skipping, and fires the oldest one that is due.
    pub fn strike(&mut self, operation: &str, region: &str) -> Option<Effect> {
        let mut due = None;
        for (index, fault) in self.waiting.iter_mut().enumerate() {
            let is_elsewhere = fault.region.as_ref().is_some_and(|only| only != region);
            if is_elsewhere || (fault.operation != operation && fault.operation != ANY_OPERATION) {
                continue;
            }
            match fault.skip.checked_sub(1) {
                Some(left) => fault.skip = left,
                None => due = due.or(Some(index)),
            }
        }
        let index = due?;
        self.struck += 1;
        let fault = &mut self.waiting[index];
        let Some(left) = NonZeroU32::new(fault.times.get() - 1) else {
            return Some(self.waiting.remove(index).effect);
        };
        fault.times = left;
        Some(fault.effect.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn ordered<const N: usize>(faults: [Value; N]) -> Faults {
        Faults { waiting: faults.map(|fault| from_value(fault).unwrap()).into(), struck: 0 }
    }

    #[test]
    fn a_fault_skips_then_strikes_then_is_spent() {
        let mut faults = ordered([json!({"operation": "Create", "effect": "throttle", "skip": 1, "times": 2})]);
        let struck = ["Create", "List", "Create", "Create", "Create"].map(|call| faults.strike(call, "here").is_some());
        assert_eq!(struck, [false, false, true, true, false]);
    }

    #[test]
    fn faults_on_one_call_take_turns() {
        let mut faults = ordered([
            json!({"operation": "*", "effect": "drop_reply"}),
            json!({"operation": "Create", "effect": {"late": {"ms": 5}}}),
        ]);
        assert_eq!(faults.strike("Create", "here"), Some(Effect::DropReply));
        assert_eq!(faults.strike("Create", "here"), Some(Effect::Late { ms: 5 }));
    }
}
