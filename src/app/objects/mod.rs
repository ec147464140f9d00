//! Users, teams, accounts, templates, webhooks and pipelines from files: planning them, applying them and exporting them.
//!
//! Each type of object has a file here. It compares a file with what exists, and applies the difference through the
//! same use cases as the object's own routes. No file ever deletes an object.

mod account;
mod batch;
mod pipeline;
pub mod schemas;
mod team;
mod template;
mod user;
mod webhook;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use batch::{plan_batch, reviewed};
use muster_core::{
    model::{
        AccountSettings, Action, Change, Code, Effect, ExportedObject, Issue, OBJECT_KEY, ObjectPlan, ObjectType, Page,
        Paging, Problem, REDACTED, Refusal, TeamFile, UserFile, WebhookRequest,
    },
    schema::{Difference, NOTHING_TO_KEEP, Tree, parse_text, patched, read_as, references, shape_of, variables},
};
use serde_json::{Value, json};

use super::{Actor, App, Error, Result, documents};
use crate::store::Db;

/// The place for which a plan's file is encrypted.
const SEAL: &str = "the file of an object";

/// How a file differs from what exists.
#[derive(Default)]
struct Comparison {
    name: String,
    team: Option<String>,
    account: Option<String>,
    /// `None` for a new object.
    revision: Option<String>,
    changes: Vec<Change>,
    warnings: Vec<Issue>,
    refusals: Vec<Refusal>,
}

/// All that is needed to apply a file.
enum Edit {
    User(user::Edit),
    Team(team::Edit),
    Account(Box<account::Edit>),
    Template(Box<template::Edit>),
    Webhook(webhook::Edit),
    Pipeline(pipeline::Edit),
}

/// Does exactly what `reviewed` shows, or refuses. Returns the plan that was carried out.
pub async fn apply(app: &App, actor: &Actor, reviewed: &ObjectPlan) -> Result<ObjectPlan> {
    actor.may_write()?;
    let (plan, edit) = redraft(app, &mut *app.db().await?, actor, reviewed).await?;
    // One file can take several use cases, and only the last commit below stores the answer for a repeat.
    let doer = Actor { if_match: plan.base_revision.clone().map(|it| vec![it]), ..actor.me.clone().into() };
    match edit {
        _ if plan.action == Action::None => {}
        Edit::User(edit) => edit.apply(app, &doer).await?,
        Edit::Team(edit) => edit.apply(app, &actor.me.clone().into()).await?,
        Edit::Account(edit) => edit.apply(app, &doer).await?,
        Edit::Template(edit) => edit.apply(app, &doer).await?,
        Edit::Webhook(edit) => edit.apply(app, &doer).await?,
        Edit::Pipeline(edit) => edit.apply(app, &doer).await?,
    }
    app.begin().await?.commit_unaudited(actor, plan).await
}

/// The objects that the actor manages, in the order in which they are applied.
pub async fn export(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<ExportedObject>> {
    let (db, window) = (&mut *app.db().await?, paging.window()?);
    let all = [
        (ObjectType::User, user::export(db, actor).await?),
        (ObjectType::Team, team::export(db, actor).await?),
        (ObjectType::Account, account::export(app, db, actor).await?),
        (ObjectType::Template, template::export(app, db, actor).await?),
        (ObjectType::Webhook, webhook::export(db, actor).await?),
        (ObjectType::Pipeline, pipeline::export(db, actor).await?),
    ];
    let exported = |object: ObjectType, file: Value| ExportedObject {
        object,
        name: file["name"].as_str().unwrap_or_default().into(),
        team: file["team"].as_str().map(Into::into),
        file: without_unset(&json!({OBJECT_KEY: object}), file),
    };
    let all = all.into_iter().flat_map(|(object, files)| files.into_iter().map(move |file| exported(object, file)));
    let key =
        |it: &ExportedObject| format!("{}/{}/{}", it.object as u8, it.team.as_deref().unwrap_or_default(), it.name);
    Ok(window.page_of_all(all.collect(), key))
}

/// `head` followed by the fields of `file` that are set. A template's document keeps the nulls of its fallbacks.
fn without_unset(head: &Value, mut file: Value) -> Value {
    let document = file.as_object_mut().and_then(|fields| fields.shift_remove("document"));
    let mut whole = patched(head, &file);
    document.into_iter().for_each(|document| whole["document"] = document);
    whole
}

/// `None` for a cluster's document.
fn type_of(input: &Tree) -> Result<Option<ObjectType>> {
    let fault = |faults: Vec<Issue>| {
        let reword =
            |it: Issue| Issue::new(OBJECT_KEY, format!("{}. A cluster's document has no `object`", it.message));
        Error::from(faults.into_iter().map(reword).collect::<Vec<_>>())
    };
    input.get(OBJECT_KEY).map(read_as).transpose().map_err(fault)
}

/// Refuses what the actor could not apply, even with a token that can write.
async fn draft(app: &App, db: &mut Db, actor: &Actor, input: &Tree) -> Result<(ObjectPlan, Edit)> {
    let object = type_of(input)?.ok_or_else(|| Issue::new(OBJECT_KEY, "is required"))?;
    let (actor, body) = (&actor.for_planning(), body_of(object, input)?);
    if matches!(object, ObjectType::Account | ObjectType::Webhook) && body.to_string().contains(references::OPENING) {
        return Err(Issue::new("", "a team's secrets are only for its clusters; here, write `${env.NAME}`").into());
    }
    let (comparison, edit) = match object {
        ObjectType::User => user::draft(db, actor, &body).await?,
        ObjectType::Team => team::draft(app, db, actor, &body).await?,
        ObjectType::Account => account::draft(app, db, actor, &body).await?,
        ObjectType::Template => template::draft(app, db, actor, &body).await?,
        ObjectType::Webhook => webhook::draft(app, db, actor, &body).await?,
        ObjectType::Pipeline => pipeline::draft(app, db, actor, &body).await?,
    };
    let Comparison { name, team, account, revision, changes, warnings, mut refusals } = comparison;
    refusals.retain(|refusal| refusal.new);
    let action = if revision.is_none() { Action::Create } else { Action::of(&changes) };
    let sealed = BASE64_STANDARD.encode(app.key.seal(SEAL, &input.to_string())?);
    Ok((
        ObjectPlan {
            object,
            name,
            team,
            account,
            action,
            base_revision: revision,
            changes,
            warnings,
            refusals,
            sealed,
        },
        edit,
    ))
}

/// The body of the object's own route: the file with its variables replaced, and without `object`.
pub fn body_of(object: ObjectType, file: &Tree) -> Result<Tree> {
    let input = &mut file.clone();
    input.remove(OBJECT_KEY);
    let shape = match object {
        ObjectType::User => shape_of::<UserFile>(),
        ObjectType::Team => shape_of::<TeamFile>(),
        ObjectType::Webhook => shape_of::<WebhookRequest>(),
        ObjectType::Account => {
            let resolved = documents::with_kinds_shape(input, shape_of::<AccountSettings>(), |it| it.account_shape());
            return Ok(resolved?.into_owned());
        }
        ObjectType::Template | ObjectType::Pipeline if input.get(variables::KEY).is_some() => {
            return Err(Issue::new(variables::KEY, format!("belongs under `document` in a {object}")).into());
        }
        ObjectType::Template | ObjectType::Pipeline => return Ok(input.clone()),
    };
    Ok(variables::resolve(shape, input)?.into_owned())
}

/// Refuses a plan that is stale.
async fn redraft(app: &App, db: &mut Db, actor: &Actor, reviewed: &ObjectPlan) -> Result<(ObjectPlan, Edit)> {
    let file: Option<String> =
        BASE64_STANDARD.decode(&reviewed.sealed).ok().and_then(|it| app.key.open(SEAL, &it).ok());
    let file = file.ok_or_else(|| Issue::new("sealed", "is damaged, or comes from another installation"))?;
    let (fresh, edit) = draft(app, db, actor, &parse_text(&file)?).await?;
    let gist = |it: &ObjectPlan| (it.title(), it.action, it.base_revision.clone(), it.changes.clone());
    if gist(&fresh) == gist(reviewed) {
        return Ok((fresh, edit));
    }
    let detail = format!("The plan is stale. The {} has changed since the plan was made. Plan again.", fresh.title());
    Err(Problem { title: "The plan is stale".into(), ..Problem::new(Code::StaleRevision, detail) }.into())
}

/// An object always changes in place.
fn change(path: impl Into<String>, from: impl Into<Value>, to: impl Into<Value>) -> Change {
    Change { path: path.into(), from: from.into(), to: to.into(), effect: Effect::InPlace }
}

fn secret_change(path: impl Into<String>, was_set: bool) -> Change {
    change(path, was_set.then_some(REDACTED), REDACTED)
}

fn changes_below(prefix: &str, differences: Vec<Difference>) -> Vec<Change> {
    differences.into_iter().map(|it| change(format!("{prefix}{}", it.path), it.from, it.to)).collect()
}

/// A change for each of the fields of `new` that `old` has otherwise.
fn changed_fields(old: &Value, new: &Value) -> Vec<Change> {
    let fields = new.as_object().into_iter().flatten().filter(|(name, value)| old[name] != **value);
    fields.map(|(name, value)| change(name, old[name].clone(), value.clone())).collect()
}
