//! Who is calling: the keys that the sandbox knows, and the temporary ones that it hands out.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sigv4::{Signature, sha256_hex};
use crate::cloud::{Caller, Request};

/// A long-term key is this prefix followed by the account id.
pub const KEY_PREFIX: &str = "SANDBOX";
pub const SECRET: &str = "sandbox-secret";
const MAX_SKEW_SECONDS: f64 = 300.0;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("The request carries no authentication token.")]
    Unsigned,
    #[error("The Authorization or X-Amz-Date header is not a complete Signature Version 4.")]
    Malformed,
    #[error("The security token included in the request is invalid.")]
    UnknownKey,
    #[error("The security token included in the request is expired.")]
    ExpiredToken,
    #[error("The credential is not scoped to this service, a region and the day of signing.")]
    WrongScope,
    #[error("Signature expired or not yet current: it was made more than 5 minutes from now.")]
    Skewed,
    #[error("The signature does not match the request. Check the secret access key and the signing method.")]
    WrongSignature,
}

/// An assumed role. The token encodes the whole session and the keys derive from the token, so nothing is stored.
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub account: String,
    pub arn: String,
    /// In wall-clock time, because clients renew credentials by that clock.
    pub expires_at: f64,
}

pub struct TemporaryKeys {
    pub access_key_id: String,
    pub secret: String,
    pub token: String,
}

impl Session {
    pub fn keys(&self) -> TemporaryKeys {
        TemporaryKeys::for_token(BASE64.encode(json!(self).to_string()))
    }

    fn from_token(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(token).ok()?).ok()
    }
}

impl TemporaryKeys {
    fn for_token(token: String) -> Self {
        let hash = sha256_hex(token.as_bytes());
        Self { access_key_id: format!("ASIA{}", hash[..16].to_uppercase()), secret: hash[24..].to_owned(), token }
    }
}

/// The account and the principal of an access key, and its secret.
struct KeyHolder {
    account: String,
    arn: String,
    secret: String,
}

pub fn authenticate(request: &Request, service: &str, wall: f64) -> Result<Caller, Denial> {
    request.header("authorization").ok_or(Denial::Unsigned)?;
    let signature = Signature::of(request).ok_or(Denial::Malformed)?;
    let holder = match request.header("x-amz-security-token") {
        Some(token) => temporary_holder(signature.access_key_id, token, wall)?,
        None => long_term_holder(signature.access_key_id)?,
    };
    if !signature.is_scoped_to(service) {
        return Err(Denial::WrongScope);
    }
    if (wall - signature.signed_at).abs() > MAX_SKEW_SECONDS {
        return Err(Denial::Skewed);
    }
    if !signature.matches(request, &holder.secret) {
        return Err(Denial::WrongSignature);
    }
    Ok(Caller { account: holder.account, region: signature.region.to_owned(), principal: holder.arn })
}

pub fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn long_term_holder(access_key_id: &str) -> Result<KeyHolder, Denial> {
    let account = access_key_id.strip_prefix(KEY_PREFIX).filter(|id| is_account_id(id)).ok_or(Denial::UnknownKey)?;
    let arn = format!("arn:aws:iam::{account}:user/sandbox");
    Ok(KeyHolder { account: account.to_owned(), arn, secret: SECRET.to_owned() })
}

fn temporary_holder(access_key_id: &str, token: &str, wall: f64) -> Result<KeyHolder, Denial> {
    let keys = TemporaryKeys::for_token(token.to_owned());
    let session = Session::from_token(token).filter(|_| keys.access_key_id == access_key_id);
    let session = session.ok_or(Denial::UnknownKey)?;
    if wall >= session.expires_at {
        return Err(Denial::ExpiredToken);
    }
    Ok(KeyHolder { account: session.account, arn: session.arn, secret: keys.secret })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aws::sigv4::tests::{SIGNED_AT, signed_by_botocore};

    #[test]
    fn the_key_names_the_account_and_the_scope_names_the_region() {
        let caller = authenticate(&signed_by_botocore(), "elasticmapreduce", SIGNED_AT).unwrap();
        assert_eq!((caller.account.as_str(), caller.region.as_str()), ("123456789012", "eu-west-1"));
    }

    #[test]
    fn a_signature_is_good_for_five_minutes_either_way() {
        let denial = |skew: f64| authenticate(&signed_by_botocore(), "elasticmapreduce", SIGNED_AT + skew).err();
        assert_eq!(
            [-301.0, -299.0, 299.0, 301.0].map(denial),
            [Some(Denial::Skewed), None, None, Some(Denial::Skewed)]
        );
    }

    #[test]
    fn a_signature_for_another_service_is_refused() {
        assert_eq!(authenticate(&signed_by_botocore(), "sts", SIGNED_AT), Err(Denial::WrongScope));
    }

    #[test]
    fn temporary_keys_need_their_own_token_and_expire() {
        let keys = |account: &str| Session { account: account.into(), arn: "arn".into(), expires_at: 100.0 }.keys();
        let (mine, other) = (keys("111111111111"), keys("222222222222"));
        let account = |token, wall| temporary_holder(&mine.access_key_id, token, wall).map(|holder| holder.account);
        assert_eq!(account(&mine.token, 99.0), Ok("111111111111".into()));
        assert_eq!(account(&mine.token, 100.0), Err(Denial::ExpiredToken));
        assert_eq!(account(&other.token, 99.0), Err(Denial::UnknownKey));
    }
}
