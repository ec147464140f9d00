//! `object: pipeline`.

use muster_core::{
    model::{Change, Paging, PipelineDefinition, path},
    schema::Tree,
};
use serde_json::{Value, json};

use super::{Comparison, change, changed_fields};
use crate::{
    app::{Actor, App, Result, context::idempotency::Revisioned, pipelines, secrets::IfTaken},
    store::{self, Db},
};

pub struct Edit {
    body: Tree,
    if_taken: IfTaken,
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    let drafted = pipelines::draft(app, db, actor, body).await?;
    let (old, new) = (drafted.old.as_ref().map(pipelines::shown), &drafted.definition);
    let before = old
        .as_ref()
        .map_or_else(|| PipelineDefinition { paused: Some(false), ..Default::default() }, |it| it.definition.clone());
    let settings = |it: &PipelineDefinition, account: Option<&String>| {
        let PipelineDefinition { cron, timezone, max_concurrent, paused, template, .. } = it;
        json!({"cron": cron, "timezone": timezone, "max_concurrent": max_concurrent, "paused": paused, "template": template, "account": account})
    };
    let old_account = drafted.old.as_ref().and_then(|old| old.account.as_ref());
    let mut changes = changed_fields(&settings(&before, old_account), &settings(new, Some(&drafted.account)));
    let work = |it: &PipelineDefinition| json!({"document": it.document, "parameters": (!it.parameters.is_empty()).then_some(&it.parameters)});
    changes.extend(changed_leaves("", &work(&before), &work(new)));
    if drafted.has_new_document && changes.iter().all(|it| !it.path.starts_with("document")) {
        changes.push(change("document", "as it was", "with another secret, or in other words"));
    }
    // An unchanged file leaves a working pipeline with its owner.
    if let Some(old) =
        old.as_ref().filter(|old| old.owner != actor.me.name && (!changes.is_empty() || old.stopped_because.is_some()))
    {
        changes.push(change("owner", old.owner.clone(), actor.me.name.clone()));
    }
    let edit = Edit { body: body.clone(), if_taken: if old.is_some() { IfTaken::Overwrite } else { IfTaken::Refuse } };
    let comparison = Comparison {
        name: new.name.clone(),
        team: new.team.clone(),
        account: Some(drafted.account.clone()),
        revision: old.map(|old| old.revision()),
        changes,
        warnings: drafted.warnings,
        refusals: Vec::new(),
    };
    Ok((comparison, super::Edit::Pipeline(edit)))
}

/// The document still has its variables, so the shape of its kind cannot compare it.
fn changed_leaves(at: &str, old: &Value, new: &Value) -> Vec<Change> {
    let is_nested = |items: &[Value]| items.iter().any(Value::is_object);
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(_) | Value::Null, Value::Object(fields)) => {
            let removed =
                old.as_object().into_iter().flat_map(|it| it.keys()).filter(|name| !fields.contains_key(*name));
            let of_field = |name: &String| changed_leaves(&path::field(at, name), &old[name], &new[name]);
            fields.keys().chain(removed).flat_map(of_field).collect()
        }
        (Value::Array(_) | Value::Null, Value::Array(items)) if is_nested(items) => {
            let count = items.len().max(old.as_array().map_or(0, Vec::len));
            (0..count).flat_map(|index| changed_leaves(&path::item(at, index), &old[index], &new[index])).collect()
        }
        _ => vec![change(at, old.clone(), new.clone())],
    }
}

impl Edit {
    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        pipelines::save(app, actor, None, &self.body, self.if_taken).await.map(drop)
    }
}

pub async fn export(db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let rows = store::pipelines::list(db, actor.visible_teams().as_deref(), &Paging::all().window()?).await?;
    let managed = rows.iter().filter(|row| actor.has_say_over(&row.team, &row.owner));
    Ok(managed.map(|row| pipelines::file_of(&pipelines::shown(row))).collect())
}
