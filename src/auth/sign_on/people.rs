//! Finds or creates the user for an identity, and updates the user's roles to match their groups.

use muster_core::model::{Code, SignOnSettings, User, UserRequest};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    identity::Identity,
    names, quotable,
    rights::{Admin, Rights, RoleChange},
};
use crate::{
    app::{Error, Result},
    store::{
        Db,
        identities::{self, Addressee},
        sign_ins, teams, users,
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
    let rights = Rights::of(settings, &identity.groups);
    let (id, arrival) = match identities::user_of(tx, &settings.issuer, &identity.subject).await? {
        Some(id) => (id, Arrival::Known),
        None => first_sign_on(tx, settings, identity, &rights).await?,
    };
    let user = users::get(tx, id).await?;
    if user.disabled {
        let detail = format!("The user `{}` is disabled. An admin of Muster can enable it.", user.name);
        return Err(Error::refused(Code::Forbidden, detail));
    }

    let roles = align_roles(tx, id, &rights).await?;
    let admin = align_admin(tx, &user, &rights, admins == [id]).await?;
    let detail = json!({
        "issuer": settings.issuer, "subject": identity.subject, "user": arrival, "roles": roles, "admin": admin,
    });
    Ok((user, detail))
}

async fn first_sign_on(
    tx: &mut Db,
    settings: &SignOnSettings,
    identity: &Identity,
    rights: &Rights,
) -> Result<(Uuid, Arrival)> {
    let addressees = match &identity.email {
        Some(email) => identities::addressees(tx, &settings.issuer, email).await?,
        None => Vec::new(),
    };
    let (id, arrival) = match to_link(&addressees) {
        Some(id) => (id, Arrival::Linked),
        None if rights.is_empty() => return Err(in_no_group(settings, identity)),
        None => (create(tx, identity).await?, Arrival::Created),
    };
    identities::insert(tx, &settings.issuer, &identity.subject, id).await?;
    // An unused invitation link would let the user set a password and bypass single sign-on.
    sign_ins::delete_links_of(tx, id).await?;
    Ok((id, arrival))
}

/// The existing user to link by verified address. The match must be unique, and an admin must have set the address.
fn to_link(addressees: &[Addressee]) -> Option<Uuid> {
    match addressees {
        [Addressee { id, service: false, email_by_admin: true, is_linked: false }] => Some(*id),
        _ => None,
    }
}

async fn create(tx: &mut Db, identity: &Identity) -> Result<Uuid> {
    let name = names::free(&identity.name, &identities::names_starting_with(tx, &identity.name).await?);
    Ok(users::insert(tx, &UserRequest { name, email: identity.email.clone(), service: None, admin: None }).await?)
}

async fn align_roles(tx: &mut Db, user: Uuid, rights: &Rights) -> Result<Vec<RoleChange>> {
    let changes = rights.role_changes(&identities::lock_roles(tx, user).await?);
    for change in &changes {
        let team = teams::id_of(tx, &change.team).await?.ok_or_else(|| Error::not_found("team", &change.team))?;
        match change.to {
            Some(role) => identities::set_role_by_groups(tx, team, user, role).await?,
            None => _ = teams::remove_member(tx, team, user).await?,
        }
    }
    Ok(changes)
}

async fn align_admin(tx: &mut Db, user: &User, rights: &Rights, is_last: bool) -> Result<Option<bool>> {
    let held = match (user.admin, identities::is_admin_by_groups(tx, user.id).await?) {
        (false, _) => Admin::No,
        (true, false) => Admin::ByHand,
        (true, true) => Admin::ByGroups { is_last },
    };
    let change = rights.admin_change(held);
    if let Some(admin) = change {
        identities::set_admin_by_groups(tx, user.id, admin).await?;
    }
    Ok(change)
}

fn in_no_group(settings: &SignOnSettings, identity: &Identity) -> Error {
    let named = match identity.groups.as_slice() {
        [] => format!("no group in the claim `{}`", settings.groups_claim),
        groups => format!("these groups: `{}`", groups.join("`, `")),
    };
    let detail = format!(
        "You are in no group that gives access to Muster. Ask an admin to map one of yours to a team, or to add you \
         with your address. The provider named {named}."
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
