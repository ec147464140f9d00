//! `object: user`.

use muster_core::{
    model::{Issue, Paging, RESERVED_NAMES, User, UserFile, UserRequest},
    schema::{Tree, read_as},
};
use serde_json::{Value, json};

use super::{Comparison, changed_fields};
use crate::{
    app::{Actor, App, Result, context::idempotency::Revisioned, identity::users},
    store::{self, Db, identities},
};

pub struct Edit {
    /// Set for a new user.
    request: Option<UserRequest>,
    name: String,
    /// The fields that change after that.
    patch: Value,
}

pub(super) async fn draft(db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    actor.may_administer()?;
    let UserFile { user: request, disabled } = read_as(body)?;
    let (name, is_service) = (request.name.clone(), request.service == Some(true));
    let Some(old) = store::users::find(db, &name).await?.map(|row| row.user) else {
        if RESERVED_NAMES.contains(&&*name) {
            return Err(Issue::new("name", format!("`{name}` is taken")).into());
        }
        let set = |flag: Option<bool>| flag.filter(|on| *on);
        let fields = json!({
            "email": request.email, "service": set(request.service), "admin": set(request.admin),
            "reads_costs": set(request.reads_costs), "disabled": set(disabled),
        });
        let advice =
            format!("An apply shows no invitation link. Unless it is mailed, run `muster user invite {name}`.");
        let comparison = Comparison {
            name: name.clone(),
            changes: changed_fields(&Value::Null, &fields),
            warnings: Vec::from_iter((!is_service).then(|| Issue::new("", advice))),
            ..Comparison::default()
        };
        let patch = if disabled == Some(true) { json!({"disabled": true}) } else { json!({}) };
        return Ok((comparison, super::Edit::User(Edit { request: Some(request), name, patch })));
    };
    if is_service != old.service {
        return Err(Issue::new("service", format!("is {} for this user, and cannot change", old.service)).into());
    }
    let new = User {
        admin: request.admin.unwrap_or(old.admin && identities::is_admin_by_groups(db, old.id).await?),
        reads_costs: request.reads_costs == Some(true),
        // People set their own address, and an old file must not enable somebody who has left.
        email: request.email.or(old.email.clone()),
        disabled: disabled.unwrap_or(old.disabled),
        ..old.clone()
    };
    users::keep_an_admin(&store::users::admins(db).await?, &new)?;
    let changes = changed_fields(&json!(old), &json!(new));
    let patch = changes.iter().map(|change| (change.path.clone(), change.to.clone())).collect();
    let comparison =
        Comparison { name: name.clone(), revision: Some(old.revision()), changes, ..Comparison::default() };
    Ok((comparison, super::Edit::User(Edit { request: None, name, patch })))
}

impl Edit {
    /// Later files need only a new user's name.
    pub async fn rehearse(&self, db: &mut Db) -> Result<()> {
        if let Some(request) = &self.request {
            store::users::insert(db, request).await?;
        }
        Ok(())
    }

    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        if let Some(request) = &self.request {
            users::create(app, actor, request).await?;
        }
        if self.patch != json!({}) {
            users::update(app, actor, &self.name, &Tree::from(&self.patch)).await?;
        }
        Ok(())
    }
}

pub async fn export(db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let (mut files, set) = (Vec::new(), |flag: bool| flag.then_some(true));
    for user in store::users::list(db, &Paging::all().window()?).await?.into_iter().filter(|_| actor.me.admin) {
        let admin = user.admin && !identities::is_admin_by_groups(db, user.id).await?;
        files.push(json!({
            "name": user.name, "email": user.email, "service": set(user.service), "admin": set(admin),
            "reads_costs": set(user.reads_costs), "disabled": set(user.disabled),
        }));
    }
    Ok(files)
}
