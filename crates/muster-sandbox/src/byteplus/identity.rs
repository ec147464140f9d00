//! The sandbox's access keys, and the check of a request's signature.

use axum::http::StatusCode;
use chrono::NaiveDateTime;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::protocol::{self, Error};
use crate::{
    cloud::{Caller, Request},
    escaping::percent_encode,
};

/// An access key is this prefix followed by the account number.
pub const KEY_PREFIX: &str = "AKLTSANDBOX";
const TEMPORARY_KEY_PREFIX: &str = "AKTPSANDBOX";
pub const SECRET: &str = "sandbox-secret";
const SESSION_TOKEN: &str = "sandbox-session-token";
const MAX_SKEW_SECONDS: f64 = 900.0;

pub fn authenticate(request: &Request, service: &str, wall: f64) -> Result<Caller, Error> {
    let denied = |code: &str, message: &str| Error::new(StatusCode::UNAUTHORIZED, code, message);
    let claim = Claim::of(request).ok_or_else(|| denied("InvalidAuthorization", "The request is not signed."))?;
    let temporary = claim.key.strip_prefix(TEMPORARY_KEY_PREFIX);
    let account = temporary.or(claim.key.strip_prefix(KEY_PREFIX)).filter(|number| number.parse::<u32>().is_ok());
    let account = account.ok_or_else(|| denied("InvalidAccessKey", "There is no such access key."))?;
    if request.header("x-security-token") != temporary.map(|_| SESSION_TOKEN) {
        return Err(denied("InvalidSecretToken", "The session token does not go with the access key."));
    }
    let signed_at = NaiveDateTime::parse_from_str(claim.time, "%Y%m%dT%H%M%SZ");
    if !signed_at.is_ok_and(|at| (at.and_utc().timestamp() as f64 - wall).abs() <= MAX_SKEW_SECONDS) {
        return Err(Error::new(StatusCode::BAD_REQUEST, "InvalidTimestamp", "The signature has expired."));
    }
    if claim.scope[2] != service || !claim.holds(request, SECRET) {
        return Err(denied("SignatureDoesNotMatch", "The signature is not that of the request."));
    }
    let principal = format!("trn:iam::{account}:user/sandbox");
    Ok(Caller { account: account.into(), region: claim.scope[1].into(), principal })
}

/// What the `Authorization` and `X-Date` headers say.
struct Claim<'a> {
    key: &'a str,
    /// The day, the region, the service and `request`.
    scope: [&'a str; 4],
    headers: &'a str,
    signature: &'a str,
    time: &'a str,
}

impl<'a> Claim<'a> {
    fn of(request: &'a Request) -> Option<Self> {
        let parts = request.header("authorization")?.strip_prefix("HMAC-SHA256 ")?;
        let part = |name: &str| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
        let (key, scope) = part("Credential=")?.split_once('/')?;
        Some(Self {
            key,
            scope: scope.split('/').collect::<Vec<_>>().try_into().ok()?,
            headers: part("SignedHeaders=")?,
            signature: part("Signature=")?,
            time: request.header("x-date")?,
        })
    }

    fn holds(&self, request: &Request, secret: &str) -> bool {
        let mut query = protocol::query(request);
        query.sort();
        let query: Vec<_> =
            query.iter().map(|(name, value)| format!("{}={}", percent_encode(name), percent_encode(value))).collect();
        let line = |name| format!("{name}:{}\n", request.header(name).unwrap_or_default().trim());
        let canonical = format!(
            "{}\n{}\n{}\n{}\n{}\n{}",
            request.method,
            request.uri.path(),
            query.join("&"),
            self.headers.split(';').map(line).collect::<String>(),
            self.headers,
            hex::encode(Sha256::digest(&request.body)),
        );
        let digest = hex::encode(Sha256::digest(canonical));
        let to_sign = format!("HMAC-SHA256\n{}\n{}\n{digest}", self.time, self.scope.join("/"));
        let signature = self.scope.into_iter().chain([to_sign.as_str()]).fold(Vec::from(secret), |key, message| {
            let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
            mac.chain_update(message).finalize().into_bytes().to_vec()
        });
        hex::encode(signature) == self.signature
    }
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderName, HeaderValue, Method};

    use super::*;

    fn signed_by_the_official_signer(body: &'static str) -> Request {
        let authorization = "HMAC-SHA256 Credential=AKTESTEXAMPLE/20260102/ap-southeast-1/cloudcontrol/request, \
            SignedHeaders=content-type;host;x-content-sha256;x-date, \
            Signature=e44617d1ae8fba777c70dbf881081c4e54c26ef2f75f369b32fa0a22348d63ca";
        let headers = [
            ("authorization", authorization),
            ("content-type", "application/json"),
            ("host", "cloudcontrol.ap-southeast-1.byteplusapi.com"),
            ("x-content-sha256", "df11f2a981d7ba1be974a1e9f7c196269b3053eb0c01ec6a5d092a8cdf000186"),
            ("x-date", "20260102T030405Z"),
        ];
        let headers = headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        let uri = "/?Version=2025-06-01&Action=GetResource".parse().unwrap();
        Request {
            method: Method::POST,
            uri,
            headers: headers.into_iter().collect(),
            body: body.into(),
            large_body: None,
        }
    }

    #[test]
    fn the_official_signature_holds_only_for_its_body_and_secret() {
        let holds = |body, secret| {
            let request = signed_by_the_official_signer(body);
            Claim::of(&request).unwrap().holds(&request, secret)
        };
        let body = r#"{"TypeName":"Byteplus::EMR::Cluster","Identifier":"emr-1"}"#;
        assert!(holds(body, "test-secret-key"));
        assert!(!holds(body, "another-secret"));
        assert!(!holds("{}", "test-secret-key"));
    }
}
