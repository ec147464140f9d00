//! Finds or creates the user for an identity.

use muster_core::model::{Code, SignOnSettings, User, UserRequest};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{identity::Identity, names, quotable, rights::Rights, roles};
use crate::{
    app::{Error, Result},
    store::{
        Db,
        identities::{self, Addressee},
        sign_ins, users,
    },
};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Arrival {
    Known,
    Linked,
    Created,
}

/// Returns the user, and the details of what changed for the audit log.
pub async fn admit(tx: &mut Db, settings: &SignOnSettings, identity: &Identity) -> Result<(User, Value)> {
    // The lock also stops concurrent first sign-ons from creating a user twice, or giving two users one name.
    let admins = users::lock_admins(tx).await?;
    let (id, arrival) = match identities::user_of(tx, &settings.issuer, &identity.subject).await? {
        Some(id) => (id, Arrival::Known),
        None => first_sign_on(tx, settings, identity).await?,
    };
    let user = users::get(tx, id).await?;
    if user.disabled {
        let detail = format!("The user `{}` is disabled. An admin of Muster can enable it.", user.name);
        return Err(Error::refused(Code::Forbidden, detail));
    }

    let mut detail = roles::follow_groups(tx, settings, identity, &user, &admins).await?;
    detail["issuer"] = json!(settings.issuer);
    detail["subject"] = json!(identity.subject);
    detail["user"] = json!(arrival);
    Ok((user, detail))
}

async fn first_sign_on(tx: &mut Db, settings: &SignOnSettings, identity: &Identity) -> Result<(Uuid, Arrival)> {
    // A user's name and link are permanent, so they are not made from half an answer.
    if let Some(cause) = &identity.nameless_because {
        return Err(Error::refused(Code::Unauthenticated, cause.clone()));
    }
    let addressees = match &identity.email {
        Some(email) => identities::addressees(tx, &settings.issuer, email).await?,
        None => Vec::new(),
    };
    let (id, arrival) = match to_link(&addressees) {
        Some(id) => (id, Arrival::Linked),
        None if Rights::of(settings, &identity.groups).is_empty() => return Err(in_no_group(settings, identity)),
        None => (create(tx, identity).await?, Arrival::Created),
    };
    identities::insert(tx, &settings.issuer, &identity.subject, id).await?;
    // An unused invitation link would let the user set a password and bypass single sign-on.
    sign_ins::delete_links_of(tx, id).await?;
    Ok((id, arrival))
}

/// The existing user to link by trusted address. The match must be unique, and an admin must have set the address.
fn to_link(addressees: &[Addressee]) -> Option<Uuid> {
    match addressees {
        [Addressee { id, service: false, email_by_admin: true, is_linked: false }] => Some(*id),
        _ => None,
    }
}

async fn create(tx: &mut Db, identity: &Identity) -> Result<Uuid> {
    let name = names::free(&identity.name, &identities::names_starting_with(tx, &identity.name).await?);
    let request = UserRequest { name, email: identity.email.clone(), service: None, admin: None, reads_costs: None };
    Ok(users::insert(tx, &request).await?)
}

fn in_no_group(settings: &SignOnSettings, identity: &Identity) -> Error {
    let claim = &settings.groups_claim;
    let groups = match (identity.groups_gap, identity.groups.as_slice()) {
        (Some(gap), _) => format!("The claim `{claim}` is missing. {}", gap.explanation()),
        (None, []) => format!("The provider named no group in the claim `{claim}`."),
        (None, groups) => format!("The provider named these groups: `{}`.", groups.join("`, `")),
    };
    let address = match identity.has_untrusted_email {
        true => " Your address cannot link you to a user, because the provider does not vouch for the address.",
        false => "",
    };
    let detail = format!(
        "You are in no group that gives access to Muster. Ask an admin to map one of yours to a team, or to add you \
         with your address.{address} {groups}"
    );
    Error::refused(Code::Forbidden, quotable(settings, detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_links_only_to_the_one_person_whom_an_admin_gave_it() {
        let person = Addressee { id: Uuid::new_v4(), service: false, email_by_admin: true, is_linked: false };
        assert_eq!(to_link(&[person]), Some(person.id));
        assert_eq!(to_link(&[]), None);
        assert_eq!(to_link(&[person, person]), None);
        assert_eq!(to_link(&[Addressee { service: true, ..person }]), None);
        assert_eq!(to_link(&[Addressee { email_by_admin: false, ..person }]), None);
        assert_eq!(to_link(&[Addressee { is_linked: true, ..person }]), None);
    }
}
