//! Classes what BytePlus refuses, and what its tasks fail with.

use std::time::Duration;

use muster_core::model::{Fault, FaultClass};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::replies::{ApiError, Envelope};
use crate::{
    decode::{Unreadable, decode},
    faults::{FIX_ACCOUNT, FIX_REQUEST, with_code},
};

const BAD_KEYS: &[&str] =
    &["InvalidAccessKey", "SignatureDoesNotMatch", "InvalidSecretToken", "InvalidCredential", "InvalidAuthorization"];
const THROTTLED: &[&str] = &["FlowLimitExceeded", "Throttling"];
const BROKEN: &[&str] = &["InternalError", "InternalServiceError", "InternalServiceTimeout", "ServiceInternalError"];
const NO_CAPACITY: &[&str] =
    &["Insufficient", "NotEnough", "OutOfStock", "QuotaExceed", "ServiceLimitExceeded", "SoldOut"];

/// What a request does, which decides what a bad answer means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    /// There is no cluster yet, so "not found" is about something that the spec names, such as its subnet.
    CreateCluster,
}

impl Purpose {
    pub fn unreadable(self, why: Unreadable) -> Fault {
        if self == Self::Read { why.of_read("BytePlus's answer") } else { why.of_write("BytePlus's answer") }
    }
}

/// The `Result` of a reply. An error may come with any status, 200 included.
pub fn result_of<T: DeserializeOwned>(purpose: Purpose, status: u16, reply: &Value) -> Result<T, Fault> {
    let envelope: Envelope = decode(reply).unwrap_or_default();
    let ApiError { code, message } = &envelope.response_metadata.error;
    if !code.is_empty() || !message.is_empty() {
        return Err(with_code(refusal(purpose, status, code, message), Some(code)));
    }
    if !(200..300).contains(&status) {
        let fault = refusal(purpose, status, &format!("HTTP {status}"), "BytePlus gave no reason.");
        return Err(Fault { provider_code: None, ..fault });
    }
    let result = envelope.result.ok_or_else(|| purpose.unreadable(Unreadable::missing("Result")))?;
    decode(&result).map_err(|why| purpose.unreadable(why.within("Result")))
}

fn refusal(purpose: Purpose, status: u16, code: &str, message: &str) -> Fault {
    let fault = |class| Fault::new(class, format!("{code}: {message}"));
    if status == 429 || THROTTLED.contains(&code) {
        fault(FaultClass::Throttled { retry_after: Duration::ZERO })
    } else if status == 401 || BAD_KEYS.contains(&code) {
        fault(FaultClass::Credentials).with_hint(FIX_ACCOUNT)
    } else if code == "InvalidTimestamp" {
        fault(FaultClass::Transient).with_hint("Correct the clock of the Muster server.")
    } else if code == "NotFound" || code.ends_with(".NotFound") || message.contains("HandlerErrorCode: NotFound") {
        // The status says nothing here: an unknown service or action is a 404 too.
        if purpose == Purpose::CreateCluster { failure(code, message) } else { fault(FaultClass::Gone) }
    } else if status >= 500 || BROKEN.contains(&code) {
        fault(FaultClass::OutcomeUnknown)
    } else {
        failure(code, message)
    }
}

/// Why work that BytePlus understood was not done. The cause may be in the message alone.
pub fn failure(code: &str, message: &str) -> Fault {
    let words = [code, message].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    let mentions = |causes: &[&str]| causes.iter().any(|cause| words.contains(cause));
    let (class, hint) = if mentions(&["AccessDenied", "LackPolicy"]) {
        (FaultClass::Permanent, "Give the account's key the permissions that Muster lists for this kind.")
    } else if mentions(&["Balance"]) {
        // The code looks like a lack of machines, but no fallback would help.
        (FaultClass::Permanent, "Check the account's balance in the BytePlus console.")
    } else if mentions(NO_CAPACITY) {
        (
            FaultClass::NoCapacity,
            "Try fewer nodes, another instance type or another zone, or check the account's quota.",
        )
    } else if mentions(THROTTLED) || mentions(BROKEN) || mentions(&["ResourceConflict"]) {
        (FaultClass::NotYet, "Try again in a while.")
    } else {
        (FaultClass::Permanent, FIX_REQUEST)
    };
    let message = if words.is_empty() { "BytePlus gave no reason.".into() } else { words };
    with_code(Fault::new(class, message).with_hint(hint), Some(code))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_code_counts_for_more_than_the_status() {
        let cases = [
            (200, "InvalidParameter", "", FaultClass::Permanent),
            (200, "InternalError", "", FaultClass::OutcomeUnknown),
            (200, "FlowLimitExceeded", "", FaultClass::Throttled { retry_after: Duration::ZERO }),
            (404, "ServiceNotFound", "", FaultClass::Permanent),
            (404, "InvalidActionOrVersion", "", FaultClass::Permanent),
            (400, "InvalidCluster.NotFound", "", FaultClass::Gone),
            (500, "InternalError", "HandlerErrorCode: NotFound", FaultClass::Gone),
            (401, "SignatureDoesNotMatch", "", FaultClass::Credentials),
            (403, "AccessDenied", "", FaultClass::Permanent),
            (400, "ServiceLimitExceeded", "", FaultClass::NoCapacity),
            (400, "InsufficientBalance", "", FaultClass::Permanent),
        ];
        for (status, code, message, class) in cases {
            let reply = json!({"ResponseMetadata": {"Error": {"Code": code, "Message": message}}, "Result": {}});
            let fault = result_of::<Value>(Purpose::Write, status, &reply).unwrap_err();
            assert_eq!((fault.class, fault.provider_code.as_deref()), (class, Some(code)));
        }
    }

    #[test]
    fn a_page_from_a_gateway_is_neither_a_result_nor_a_lost_cluster() {
        let classes =
            [200, 404, 503].map(|status| result_of::<Value>(Purpose::Write, status, &Value::Null).unwrap_err().class);
        assert_eq!(classes, [FaultClass::OutcomeUnknown, FaultClass::Permanent, FaultClass::OutcomeUnknown]);
        assert_eq!(result_of::<Value>(Purpose::Read, 200, &Value::Null).unwrap_err().class, FaultClass::Transient);
    }

    #[test]
    fn a_missing_subnet_is_not_a_lost_cluster() {
        let reply = json!({"ResponseMetadata": {"Error": {"Code": "InvalidSubnet.NotFound", "Message": "No."}}});
        let fault = result_of::<Value>(Purpose::CreateCluster, 404, &reply).unwrap_err();
        assert_eq!((fault.class, fault.message.as_str()), (FaultClass::Permanent, "InvalidSubnet.NotFound: No."));
    }
}
