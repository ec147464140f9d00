//! Hints and reclassing that several adapters need.

use muster_core::model::{Fault, FaultClass};

pub const FIX_ACCOUNT: &str = "Fix the account's credentials. Its waiting jobs then resume by themselves.";
pub const FIX_REQUEST: &str = "Change what the message names, and try again.";

/// For reads to which "no such thing" is an answer.
pub fn unless_gone<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault { class: FaultClass::Gone, .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// The same message and provider code in another class. The hint is dropped, because it was advice for the old class.
pub fn reclassed(fault: Fault, class: FaultClass) -> Fault {
    Fault { class, hint: None, ..fault }
}

/// For the fault of a read. A read changes nothing, so its failure must not leave the write that follows in doubt.
pub fn without_effect(fault: Fault) -> Fault {
    match fault.class {
        FaultClass::OutcomeUnknown => Fault { class: FaultClass::Transient, ..fault },
        _ => fault,
    }
}

/// Adds the provider's error code, if the reply had one.
pub fn with_code(fault: Fault, code: Option<&str>) -> Fault {
    match code.filter(|code| !code.is_empty()) {
        Some(code) => fault.with_provider_code(code),
        None => fault,
    }
}
