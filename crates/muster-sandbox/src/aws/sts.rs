//! STS: `GetCallerIdentity` and `AssumeRole`.

use std::ops::RangeInclusive;

use axum::{http::StatusCode, response::Response};
use chrono::{DateTime, SecondsFormat};

use super::{
    error::{Error, Result},
    identity::{Session, is_account_id},
    protocol::{Form, elements, xml_reply},
    sigv4::sha256_hex,
};
use crate::cloud::Caller;

pub const VERSION: &str = "2011-06-15";
pub const OPERATIONS: [&str; 2] = ["GetCallerIdentity", "AssumeRole"];

const EXTERNAL_ID: &str = "sandbox-external-id";
const SESSION_SECONDS: RangeInclusive<i64> = 900..=43_200;
const DEFAULT_SESSION_SECONDS: i64 = 3600;

pub fn serve(form: &Form, caller: &Caller, wall: f64) -> Result<Response> {
    let action = parameter(form, "Action");
    let result = match action {
        "GetCallerIdentity" => {
            let Caller { account, principal, .. } = caller;
            elements(&[("Arn", principal), ("UserId", &user_id(principal)), ("Account", account)])
        }
        "AssumeRole" => assume_role(form, caller, wall)?,
        _ => return Err(Error::new("InvalidAction", format!("The sandbox does not simulate {action}."))),
    };
    Ok(xml_reply(action, &result))
}

fn assume_role(form: &Form, caller: &Caller, wall: f64) -> Result<String> {
    let role_arn = parameter(form, "RoleArn");
    let (account, role) =
        parse_role_arn(role_arn).ok_or_else(|| invalid(format!("{role_arn} is not a role's ARN.")))?;
    let session_name = session_name(form)?;
    let expires_at = wall as i64 + session_seconds(form)?;

    let lacks_external_id = role.contains("external") && parameter(form, "ExternalId") != EXTERNAL_ID;
    if role.contains("denied") || lacks_external_id {
        let user = &caller.principal;
        let message = format!("User: {user} is not authorized to perform: sts:AssumeRole on resource: {role_arn}");
        return Err(Error::new("AccessDenied", message).with_status(StatusCode::FORBIDDEN));
    }

    let arn = format!("arn:aws:sts::{account}:assumed-role/{role}/{session_name}");
    let user = elements(&[("Arn", &arn), ("AssumedRoleId", &user_id(&arn))]);
    let keys = Session { account: account.to_owned(), arn, expires_at: expires_at as f64 }.keys();
    let expiration = DateTime::from_timestamp(expires_at, 0).unwrap_or_default();
    let credentials = elements(&[
        ("AccessKeyId", &keys.access_key_id),
        ("SecretAccessKey", &keys.secret),
        ("SessionToken", &keys.token),
        ("Expiration", &expiration.to_rfc3339_opts(SecondsFormat::Secs, true)),
    ]);
    Ok(format!("<Credentials>{credentials}</Credentials><AssumedRoleUser>{user}</AssumedRoleUser>"))
}

/// The account and the role's name, without its path.
fn parse_role_arn(arn: &str) -> Option<(&str, &str)> {
    let ["arn", _partition, "iam", "", account, resource] = arn.split(':').collect::<Vec<_>>()[..] else { return None };
    let name = resource.strip_prefix("role/")?.rsplit('/').next()?;
    (is_account_id(account) && !name.is_empty()).then_some((account, name))
}

fn session_name(form: &Form) -> Result<&str> {
    let name = parameter(form, "RoleSessionName");
    let allowed = |character: char| character.is_ascii_alphanumeric() || "_+=,.@-".contains(character);
    if !(2..=64).contains(&name.len()) || !name.chars().all(allowed) {
        return Err(invalid("RoleSessionName must be 2 to 64 letters, digits or any of _+=,.@-"));
    }
    Ok(name)
}

fn session_seconds(form: &Form) -> Result<i64> {
    let Some(text) = form.get("DurationSeconds") else { return Ok(DEFAULT_SESSION_SECONDS) };
    let seconds = text.parse().ok().filter(|seconds| SESSION_SECONDS.contains(seconds));
    seconds.ok_or_else(|| invalid("DurationSeconds must be between 900 and 43200."))
}

fn user_id(arn: &str) -> String {
    let id_of = |name: &str| sha256_hex(name.as_bytes())[..17].to_uppercase();
    match arn.rsplit_once('/') {
        Some((role, session)) if role.contains(":assumed-role/") => format!("AROA{}:{session}", id_of(role)),
        _ => format!("AIDA{}", id_of(arn)),
    }
}

fn parameter<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("ValidationError", message)
}
