//! Applying a plan that was made earlier, and may have been through a review since.

use base64::{Engine, prelude::BASE64_STANDARD};
use muster_core::{
    model::{Accepted, Code, Document, Issue, Plan},
    schema::Tree,
};

use super::apply::carry_out;
use crate::app::{
    Actor, App, Error, Result, Transaction,
    context::kinds,
    documents,
    plans::{self, Draft, Purpose},
};

/// Does exactly what `reviewed` shows, or nothing.
pub async fn apply_plan(app: &App, actor: &Actor, reviewed: &Plan, replace: bool) -> Result<Accepted> {
    actor.may_write()?;
    plans::read_policies(app, actor, &Tree::from(&reviewed.document.to_value())).await?;
    let mut tx = app.begin().await?;
    let draft = redraft(&mut tx, actor, reviewed, Purpose::Apply).await?;
    carry_out(app, tx, actor, draft, replace).await
}

/// Refuses a plan that is stale.
pub async fn check_plan(app: &App, actor: &Actor, reviewed: &Plan) -> Result<Plan> {
    check_plan_in(&mut app.begin().await?, actor, reviewed).await
}

/// The same, against what `tx` sees.
pub(in crate::app) async fn check_plan_in(tx: &mut Transaction<'_>, actor: &Actor, reviewed: &Plan) -> Result<Plan> {
    redraft(tx, actor, reviewed, Purpose::Plan).await?.shown(tx.app(), tx, actor).await
}

async fn redraft(tx: &mut Transaction<'_>, actor: &Actor, reviewed: &Plan, purpose: Purpose) -> Result<Draft> {
    let app = tx.app();
    let document = match &reviewed.sealed {
        Some(sealed) => unseal(app, sealed, &reviewed.document)?,
        None => reviewed.document.clone(),
    };
    let draft = plans::draft(app, tx, actor, &Tree::from(&document.to_value()), purpose).await?;
    let (fresh, name) = (&draft.plan, &document.name);
    let why = match (reviewed.cluster_id, fresh.cluster_id, fresh.base_revision) {
        (None, Some(_), _) => format!("`{name}` has been created since the plan was made."),
        (Some(old), new, _) if new != Some(old) => format!("The `{name}` that the plan was made for has ended."),
        (_, _, Some(now)) if reviewed.base_revision != Some(now) => format!("`{name}` is at revision {now} now."),
        _ if (fresh.action, &fresh.changes, &fresh.replacement)
            != (reviewed.action, &reviewed.changes, &reviewed.replacement) =>
        {
            format!("Applying the document would not change `{name}` in the way that the plan shows.")
        }
        _ => return Ok(draft),
    };
    Err(Error::refused(Code::StaleRevision, format!("The plan is stale. {why} Plan again.")))
}

/// The sealed document must match the document that the reviewers saw.
fn unseal(app: &App, sealed: &str, shown: &Document) -> Result<Document> {
    let opened: Option<Document> =
        BASE64_STANDARD.decode(sealed).ok().and_then(|it| app.key.open(plans::SEAL, &it).ok());
    let is_shown = |document: &Document| {
        kinds::stored(&document.kind).and_then(|kind| documents::redacted(kind, document)).is_ok_and(|it| it == *shown)
    };
    let message = "does not belong to this plan's document, or comes from another installation";
    Ok(opened.filter(is_shown).ok_or_else(|| Issue::new("sealed", message))?)
}
