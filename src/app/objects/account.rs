//! `object: account`.

use muster_core::{
    model::{AccountSettings, Code, Issue, REDACTED, path},
    schema::{Shape, Tree, diff, shape_of},
};
use muster_providers::Kind;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Comparison, NOTHING_TO_KEEP, changes_below, secret_change};
use crate::{
    app::{
        Actor, App, Error, Result,
        accounts::{self, IfRefused, StoredCredentials},
        context::{cloud, hosts, idempotency::Revisioned, kinds},
    },
    store::{self, Db, accounts::AccountRow},
};

const CREDENTIALS: &str = "credentials";

pub struct Edit {
    old: Option<AccountRow>,
    kind: &'static dyn Kind,
    settings: AccountSettings,
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    actor.may_administer()?;
    let kind = kinds::named_in(body, shape_of::<AccountSettings>())?;
    let name = body.text_of("name").filter(|name| !name.contains('\0')).unwrap_or_default();
    let old = store::accounts::find(db, name).await?.filter(|row| row.account.name == name);
    match (&old, hosts::obstacle(app, kind)) {
        (Some(row), _) if row.account.kind != kind.about().name => {
            return Err(
                Issue::new("kind", format!("is {} for this account, and cannot change", row.account.kind)).into()
            );
        }
        (None, Some(obstacle)) => return Err(Error::of_field(Code::Unsupported, "kind", obstacle)),
        _ => {}
    }
    let stored = old.as_ref().map(|row| cloud::settings_of(app, row)).transpose()?;
    let kept = json!(stored);
    let settings = accounts::read_settings(kind, &with_kept_credentials(body, &kept[CREDENTIALS])?, &kept)?;
    accounts::team_ids(db, kind, &settings).await?;

    let before = stored.as_ref().map(|it| comparable(kind, it)).unwrap_or_default();
    let mut changes = changes_below("", diff(kind.account_shape(), &before, &comparable(kind, &settings)));
    changes.retain(|change| change.path != "name");
    if kept[CREDENTIALS] != settings.credentials {
        changes.push(secret_change(CREDENTIALS, stored.is_some()));
    }
    let revision = old.as_ref().map(|row| row.account.revision());
    let comparison = Comparison { name: name.into(), revision, changes, ..Comparison::default() };
    Ok((comparison, super::Edit::Account(Edit { old, kind, settings }.into())))
}

/// No part of the credentials is ever shown, so `[redacted]` can stand for any part, and not only for a secret.
fn with_kept_credentials(body: &Tree, stored: &Value) -> Result<Tree> {
    let (mut body, mut faults) = (body.clone(), Vec::new());
    if let Some(Tree::Map(entries)) = body.get_mut(CREDENTIALS) {
        for (key, value) in entries.iter_mut().filter(|(_, value)| value.as_text() == Some(REDACTED)) {
            match Tree::from(stored).get(key) {
                Some(kept) => *value = kept.clone(),
                None => faults.push(Issue::new(path::field(CREDENTIALS, key), NOTHING_TO_KEEP)),
            }
        }
    }
    if faults.is_empty() { Ok(body) } else { Err(faults.into()) }
}

/// The settings without the credentials, and without those that are at their defaults.
fn comparable(kind: &dyn Kind, settings: &AccountSettings) -> Value {
    let (teams, is_simulated) = (accounts::team_names(kind, settings), settings.is_simulated());
    let follows_endpoint = is_simulated == AccountSettings { simulated: None, ..settings.clone() }.is_simulated();
    let simulated = (!follows_endpoint).then_some(is_simulated);
    let mut value =
        json!(AccountSettings { teams: Some(teams), simulated, credentials: Value::Null, ..settings.clone() });
    let Shape::Object(object) = kind.account_shape() else { return value };
    for (name, default) in object.fields.iter().filter_map(|field| Some((&field.name, field.default.as_ref()?))) {
        if value[name] == *default || default.as_f64().is_some_and(|number| value[name].as_f64() == Some(number)) {
            value[name] = Value::Null;
        }
    }
    value
}

impl Edit {
    /// A plan calls no provider, so the credentials count as working.
    pub async fn rehearse(&self, app: &App, db: &mut Db) -> Result<()> {
        let (old, settings) = (self.old.as_ref().map(|row| &row.account), &self.settings);
        let id = old.map_or_else(Uuid::now_v7, |account| account.id);
        let identity = old.and_then(|account| account.status.identity.clone()).unwrap_or_default();
        let sealed = app.key.seal(&cloud::credentials_place(id), &settings.credentials)?;
        let host = app.host_id().filter(|_| self.kind.is_local());
        store::accounts::save(db, id, host, settings, &sealed, &Ok(identity)).await?;
        let teams = accounts::team_ids(db, self.kind, settings).await?;
        Ok(store::accounts::grant_to(db, id, &teams).await?)
    }

    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        accounts::save(app, actor, self.old, self.kind, self.settings, IfRefused::Reject).await.map(drop)
    }
}

/// An account for Muster's own host is left out, since no other installation has that host.
pub async fn export(app: &App, db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let mut files = Vec::new();
    for account in store::accounts::all(db).await?.iter().filter(|it| actor.me.admin && it.host.is_none()) {
        let row = store::accounts::get(db, account.id).await?;
        let mut file = comparable(kinds::stored(&account.kind)?, &cloud::settings_of(app, &row)?);
        file[CREDENTIALS] = StoredCredentials::of_row(app, &row)?.for_export();
        if account.regions.is_empty() {
            file["regions"] = Value::Null;
        }
        files.push(file);
    }
    Ok(files)
}
