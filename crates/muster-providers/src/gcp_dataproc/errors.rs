//! Classes Google's refusals and Dataproc's failed operations.

use std::time::Duration;

use muster_core::model::{Fault, FaultClass};

use super::replies::OperationError;
use crate::http::{MEND_ACCOUNT, MEND_REQUEST, Reply};

const NO_CAPACITY: &str = "Ask for fewer machines, another machine type or another zone, or have the quota raised.";
const CANCELLED: i32 = 1;
const RESOURCE_EXHAUSTED: i32 = 8;
const ABORTED: i32 = 10;
const UNAVAILABLE: i32 = 14;

pub fn of_reply(reply: &Reply) -> Fault {
    let error = &reply.json["error"];
    let (code, said) = (error["status"].as_str(), error["message"].as_str());
    let message = match said {
        Some(said) => format!("{}: {said}", code.unwrap_or("Google")),
        None => format!("Google answered {}.", reply.status),
    };
    let fault = |class| Fault::new(class, &message);
    let says = |words: &str| said.is_some_and(|said| said.to_lowercase().contains(words));
    match reply.status.as_u16() {
        400 | 403 | 429 if said.is_some_and(tells_of_scarcity) => fault(FaultClass::NoCapacity).with_hint(NO_CAPACITY),
        429 => {
            let asked = reply.headers.get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
            fault(FaultClass::Throttled { retry_after: Duration::from_secs(asked.unwrap_or(1).min(60)) })
        }
        401 | 403 => fault(FaultClass::Credentials).with_hint(MEND_ACCOUNT),
        // A bare 404 comes from something on the way, and says nothing about the cluster.
        404 if code == Some("NOT_FOUND") => fault(FaultClass::Gone),
        404 => fault(FaultClass::Transient).with_hint("Check the account's endpoint."),
        408 | 499..=599 => fault(FaultClass::OutcomeUnknown),
        409 if code == Some("ABORTED") => fault(FaultClass::Transient),
        400 if says("other pending") => fault(FaultClass::Transient),
        _ => fault(FaultClass::Permanent).with_hint(MEND_REQUEST),
    }
}

/// Tells the refusals of a job that mean "not now" from those that stand.
pub fn of_submit(fault: Fault) -> Fault {
    let message = fault.message.to_lowercase();
    let says = |words: &str| message.contains(words);
    let is_beyond_help = says("in state error") || says("in state deleting");
    let is_unready = says("cannot accept jobs") || says("no agent on master") || says("too many");
    match fault.class {
        // The quota that a job can exceed is that of active jobs.
        FaultClass::NoCapacity => Fault::new(FaultClass::Transient, fault.message),
        FaultClass::Permanent if is_beyond_help => Fault::permanent(fault.message),
        FaultClass::Permanent if is_unready => Fault::new(FaultClass::Transient, fault.message),
        _ => fault,
    }
}

pub fn of_operation(error: &OperationError) -> Fault {
    match error.code {
        RESOURCE_EXHAUSTED | UNAVAILABLE => Fault::new(FaultClass::NoCapacity, &error.message).with_hint(NO_CAPACITY),
        _ => of_failure(&error.message),
    }
}

/// For a failure of which only the words are known.
pub fn of_failure(message: &str) -> Fault {
    match tells_of_scarcity(message) {
        true => Fault::new(FaultClass::NoCapacity, message).with_hint(NO_CAPACITY),
        false => Fault::permanent(message).with_hint(MEND_REQUEST),
    }
}

/// Whether the operation ended because somebody cancelled it, or deleted its cluster.
pub fn was_called_off(error: &OperationError) -> bool {
    matches!(error.code, CANCELLED | ABORTED)
}

/// Compute Engine's words for a full zone or a spent quota of machines, which come under all sorts of codes.
fn tells_of_scarcity(message: &str) -> bool {
    let message = message.to_lowercase();
    let says = |words: &str| message.contains(words);
    let is_quota = (says("insufficient '") && says("quota")) || (says("quota '") && says("exceeded"));
    is_quota || says("not have enough resources") || says("resource_pool_exhausted")
}

pub fn is_name_taken(fault: &Fault) -> bool {
    fault.message.starts_with("ALREADY_EXISTS")
}

/// Whether the call was refused for the state that its subject is in.
pub fn is_untimely(fault: &Fault) -> bool {
    fault.message.starts_with("FAILED_PRECONDITION")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn replies_are_classed_by_status_and_wording() {
        let cases = [
            (400_u16, json!({"message": "Insufficient 'CPUS' quota."}), FaultClass::NoCapacity),
            (429, json!({"message": "Quota 'N2_CPUS' exceeded. Limit: 24.0"}), FaultClass::NoCapacity),
            (
                429,
                json!({"message": "Quota exceeded for quota metric 'Requests'."}),
                FaultClass::Throttled { retry_after: Duration::from_secs(1) },
            ),
            (400, json!({"message": "… while it has other pending delete operations."}), FaultClass::Transient),
            (400, json!({"message": "Bad machine type."}), FaultClass::Permanent),
            (403, json!({"status": "PERMISSION_DENIED"}), FaultClass::Credentials),
            (404, json!({"status": "NOT_FOUND"}), FaultClass::Gone),
            (404, json!(null), FaultClass::Transient),
            (503, json!(null), FaultClass::OutcomeUnknown),
        ];
        for (status, error, class) in cases {
            let reply = Reply {
                status: status.try_into().unwrap(),
                headers: Default::default(),
                json: json!({"error": error}),
            };
            assert_eq!(of_reply(&reply).class, class, "{status} {error}");
        }
    }

    #[test]
    fn a_job_waits_for_a_cluster_that_may_yet_take_it() {
        let cases = [
            ("Unable to submit job, cluster 'a' is in state STARTING and cannot accept jobs.", FaultClass::Transient),
            ("No agent on master node(s) reported to be active", FaultClass::Transient),
            ("Too many active jobs.", FaultClass::Transient),
            ("No agent on master node(s) … is in state ERROR and cannot accept jobs.", FaultClass::Permanent),
            ("Invalid label.", FaultClass::Permanent),
        ];
        for (message, class) in cases {
            assert_eq!(of_submit(Fault::permanent(message)).class, class, "{message}");
        }
        assert_eq!(of_submit(of_failure("Quota 'ActiveJobs' exceeded.")).class, FaultClass::Transient);
    }
}
