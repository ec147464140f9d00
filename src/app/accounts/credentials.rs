//! Edits credentials through a form. The form cannot show the stored keys and secrets.

use muster_core::{
    model::REDACTED,
    schema::{Field, Shape, Tree, redact},
};
use serde_json::{Value, json};

use crate::{
    app::{
        Actor, App, Result,
        context::{cloud, kinds, lookup::find_account},
    },
    store::accounts::AccountRow,
};

/// Pairs of a secret and the setting that it belongs to. The secret is kept while that setting is unchanged.
const GOES_WITH: [(&str, &str); 1] = [("external_id", "role_arn")];

/// An account's credentials, with their secrets redacted.
pub struct StoredCredentials {
    value: Value,
    fields: Vec<Field>,
}

impl StoredCredentials {
    pub async fn of(app: &App, actor: &Actor, name_or_id: &str) -> Result<Self> {
        let row = find_account(app, actor, name_or_id).await?;
        actor.may_oversee()?;
        Self::of_row(app, &row)
    }

    pub(in crate::app) fn of_row(app: &App, row: &AccountRow) -> Result<Self> {
        let shape = kinds::stored(&row.account.kind)?.account_shape();
        // Ignore the error, so that an admin can replace credentials that cannot be decrypted.
        let settings = cloud::settings_of(app, row).map(|settings| json!(settings)).unwrap_or_default();
        let value = redact(shape, &settings)["credentials"].take();
        let object = shape.field("credentials").and_then(|field| field.shape.object_for(&value));
        Ok(Self { fields: object.map(|object| object.fields.clone()).unwrap_or_default(), value })
    }

    /// The values that a form shows: the credentials' type, and settings that are not keys or secrets, such as a role.
    pub fn shown(&self) -> Vec<(&str, &str)> {
        let settings = self.fields.iter().filter(|field| is_setting(field)).map(|field| field.name.as_str());
        ["type"].into_iter().chain(settings).filter_map(|name| Some((name, self.value[name].as_str()?))).collect()
    }

    /// The credentials with `[redacted]` for all that a form does not show.
    pub(in crate::app) fn for_export(&self) -> Value {
        let (shown, set) = (self.shown(), self.value.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null()));
        let text_of = |name: &str| shown.iter().find(|(own, _)| *own == name).map_or(REDACTED, |(_, text)| text);
        set.map(|(name, _)| (name.clone(), text_of(name))).collect()
    }

    /// Fills the blanks in `typed` with the stored values that the form could not show, if those values still apply.
    pub fn complete(&self, mut typed: Tree) -> Tree {
        if typed.get("type").is_none() && self.value["type"].is_string() {
            typed.set("type", Tree::from(&self.value["type"]));
        }
        let is_unchanged = |name: &str| typed.text_of(name) == self.value[name].as_str();
        let is_typed = |field: &Field| field.name != "type" && typed.get(&field.name).is_some();
        let has_new_keys = self.fields.iter().any(|field| field.required && is_typed(field));
        let stays = |field: &&Field| match GOES_WITH.iter().find(|(secret, _)| *secret == field.name) {
            _ if is_setting(field) || is_typed(field) || self.value[&field.name].is_null() => false,
            Some((_, setting)) => is_unchanged(setting),
            // A session token is of no use with other keys.
            None => is_unchanged("type") && (field.required || !has_new_keys),
        };
        let kept: Vec<&Field> = self.fields.iter().filter(stays).collect();
        kept.into_iter().for_each(|field| typed.set(&field.name, Tree::from(&self.value[&field.name])));
        typed
    }
}

fn is_setting(field: &Field) -> bool {
    !field.required && matches!(field.shape, Shape::Text { .. })
}
