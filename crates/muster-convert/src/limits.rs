//! What keeps a few lines of input from taking hours or gigabytes.

use std::cell::Cell;

use muster_core::{model::Issue, schema::MAX_NESTING};

use super::value::Val;

/// Of one `count` or `for_each`, and of clusters in all.
pub const MAX_INSTANCES: usize = 1000;
pub const MAX_VALUE_BYTES: usize = 4 << 20;
/// Expressions within expressions, through any number of references.
const MAX_DEPTH: usize = 500;
const MAX_STEPS: usize = 2_000_000;
/// Going through this much data counts as one step.
const BYTES_IN_A_STEP: usize = 64;

#[derive(Debug, Clone)]
pub struct Fail {
    pub message: String,
    /// The file and line.
    pub place: Option<String>,
    /// It ends the conversion. Any other is about one value, and `try` can catch it.
    pub is_fatal: bool,
    /// Terraform would have a value, so `try` must not take it for a fault.
    pub is_beyond_muster: bool,
}

pub type Evaluated<T = Val> = Result<T, Fail>;

pub fn wrong(message: impl Into<String>) -> Fail {
    Fail { message: message.into(), place: None, is_fatal: false, is_beyond_muster: false }
}

pub fn beyond_muster() -> Fail {
    Fail { is_beyond_muster: true, ..wrong("") }
}

pub fn refused(message: impl Into<String>) -> Fail {
    Fail { is_fatal: true, ..wrong(message) }
}

impl Fail {
    /// The innermost place is the one that is kept.
    pub fn at(self, place: impl FnOnce() -> String) -> Self {
        Self { place: self.place.or_else(|| Some(place())), ..self }
    }
}

impl From<Fail> for Issue {
    fn from(fail: Fail) -> Self {
        Self::new(fail.place.unwrap_or_default(), fail.message)
    }
}

/// To be asked before a value of this size is made.
pub fn room_for(bytes: usize) -> Evaluated<()> {
    match bytes > MAX_VALUE_BYTES {
        true => Err(refused(format!("a value grows past the limit of {} MiB", MAX_VALUE_BYTES >> 20))),
        false => Ok(()),
    }
}

#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    /// One step, on this much data.
    pub fn spend(&self, bytes: usize) -> Evaluated<()> {
        self.steps.set(self.steps.get() + 1 + bytes / BYTES_IN_A_STEP);
        match self.steps.get() > MAX_STEPS {
            true => Err(refused(format!("evaluating the files takes more than the limit of {MAX_STEPS} steps"))),
            false => Ok(()),
        }
    }

    /// Evaluates one level deeper, and holds the result to the limits.
    pub fn within(&self, evaluate: impl FnOnce() -> Evaluated) -> Evaluated {
        self.spend(0)?;
        if self.depth.get() == MAX_DEPTH {
            return Err(refused(format!("expressions and references go deeper than the limit of {MAX_DEPTH}")));
        }
        self.depth.set(self.depth.get() + 1);
        let value = evaluate();
        self.depth.set(self.depth.get() - 1);
        let value = value?;
        if value.depth() > MAX_NESTING {
            return Err(refused(format!("a value is nested deeper than the limit of {MAX_NESTING} levels")));
        }
        room_for(value.weight()).map(|()| value)
    }
}
