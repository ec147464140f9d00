//! What the provider's claims say about a person.

use anyhow::{Context, Result};
use muster_core::{
    model::{SignOnSettings, UserPatch},
    schema::{Tree, read_as},
};
use serde_json::Value;

use super::names;

/// The limit that OpenID Connect sets.
const MAX_SUBJECT_BYTES: usize = 255;

#[derive(Debug)]
pub struct Identity {
    pub subject: String,
    /// A valid user name, which may already be taken.
    pub name: String,
    /// Set only if the provider has verified the address.
    pub email: Option<String>,
    pub groups: Vec<String>,
}

impl Identity {
    /// Takes each claim from the first of `sources` that has it.
    pub fn read(settings: &SignOnSettings, sources: &[Value]) -> Result<Self> {
        let first = |name: &str| sources.iter().find_map(|claims| claim(claims, name));
        let text = |name: &str| first(name).and_then(Value::as_str);
        let subject = text("sub").filter(|it| (1..=MAX_SUBJECT_BYTES).contains(&it.len()) && !it.contains('\0'));
        let groups = match first(&settings.groups_claim) {
            Some(Value::Array(groups)) => groups.iter().filter_map(group).collect(),
            lone => Vec::from_iter(lone.and_then(group)),
        };
        Ok(Self {
            subject: subject.context("The provider's ID token has no usable subject")?.into(),
            name: names::derive([settings.name_claim.as_str(), "email", "name"].into_iter().filter_map(text)),
            email: sources.iter().find_map(verified_email),
            groups,
        })
    }

    pub fn is_all_in(settings: &SignOnSettings, claims: &Value) -> bool {
        let wanted = [settings.name_claim.as_str(), &settings.groups_claim, "email", "email_verified"];
        wanted.into_iter().all(|name| claim(claims, name).is_some())
    }
}

/// Looks up `name` literally, as for `https://example.com/groups`, and otherwise as a path with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let found = claims.get(name).or_else(|| name.split('.').try_fold(claims, |within, step| within.get(step)));
    found.filter(|value| !value.is_null())
}

fn group(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or_else(|| value.as_number().map(ToString::to_string))
}

/// `email_verified` applies only to the `email` in the same set of claims. The address must also pass validation.
fn verified_email(claims: &Value) -> Option<String> {
    let email = claims["email"].as_str().filter(|_| claims["email_verified"] == true)?;
    read_as::<UserPatch>(&Tree::from_pairs([("email".into(), email.into())])).ok()?.email.filter(|read| read == email)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(groups_claim: &str, sources: &[Value]) -> Result<Identity> {
        let settings = json!({"issuer": "https://example.com", "client_id": "muster", "groups_claim": groups_claim});
        Identity::read(&serde_json::from_value(settings).unwrap(), sources)
    }

    #[test]
    fn groups_are_one_or_many_at_a_name_or_a_path_and_the_token_comes_first() {
        let token = json!({
            "sub": "1", "one": "Data Team", "empty": [], "realm_access": {"roles": ["a", 7, {}]},
            "https://example.com/groups": ["b"],
        });
        let sources = [token, json!({"empty": ["late"], "more": ["c"]})];
        let groups = |claim| read(claim, &sources).unwrap().groups;
        assert_eq!(groups("one"), ["Data Team"]);
        assert_eq!(groups("realm_access.roles"), ["a", "7"]);
        assert_eq!(groups("https://example.com/groups"), ["b"]);
        assert_eq!(groups("more"), ["c"]);
        assert!(groups("empty").is_empty() && groups("one.missing").is_empty());
    }

    #[test]
    fn an_address_needs_email_verified_in_the_same_claims() {
        let email = |more: Value| read("groups", &[json!({"sub": "1", "email": "a@example.com"}), more]).unwrap().email;
        assert_eq!(email(json!({"email": "b@example.com", "email_verified": true})).unwrap(), "b@example.com");
        assert_eq!(email(json!({"email_verified": true})), None);
        assert_eq!(email(json!({"email": "b@example.com", "email_verified": false})), None);
        assert_eq!(email(json!({"email": "b@example.com\r\nBcc: c", "email_verified": true})), None);
    }

    #[test]
    fn a_subject_that_cannot_be_stored_is_refused() {
        for subject in ["", "a\0b", &"a".repeat(256)] {
            assert!(read("groups", &[json!({"sub": subject})]).is_err());
        }
    }
}
