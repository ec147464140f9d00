//! Pins the references in a document or a step to the team's secrets, and loads the values that they are pinned to.

use std::collections::BTreeMap;

use muster_core::{
    model::{Document, Issue, Secret, nearest},
    schema::{
        Shape,
        references::{self, SecretValues},
    },
};
use serde_json::Value;
use uuid::Uuid;

use crate::{
    app::{App, Result, context::kinds},
    store::{
        Db,
        secrets::{self, Holder, ValueRow},
    },
};

/// Each error about an unknown secret takes a query.
const MAX_UNKNOWN: usize = 20;

/// Pins each reference in `value` to the present value of its secret, and returns those values.
pub async fn pin(
    app: &App,
    db: &mut Db,
    (team_id, team): (Uuid, &str),
    (shape, value): (&Shape, &mut Value),
    errors: &mut Vec<Issue>,
) -> Result<SecretValues> {
    errors.extend(references::faults(shape, value));
    let written = references::find(shape, value);
    if written.is_empty() {
        return Ok(SecretValues::default());
    }
    let rows = secrets::current(db, team_id, &Vec::from_iter(written.iter().map(|it| &*it.name))).await?;
    let ids: BTreeMap<_, _> = rows.iter().map(|row| (row.name.clone(), row.id)).collect();
    for unknown in written.iter().filter(|it| !ids.contains_key(&it.name)).take(MAX_UNKNOWN) {
        let known = secrets::list(db, team_id, None).await?;
        let meant = nearest(&unknown.name, known.iter().map(|row| &*row.name));
        let advice = meant.map(|meant| format!(". Did you mean `{meant}`?")).unwrap_or_default();
        errors.push(Issue::new(&unknown.path, lacking(team, &unknown.name) + &advice));
    }
    references::pin(value, &ids);
    opened(app, &rows)
}

pub fn lacking(team: &str, name: &str) -> String {
    format!(
        "the team `{team}` has no secret `{name}`; a maintainer can add it with `muster secret set {name} --team {team}`"
    )
}

/// Call it before `pin` in a transaction that stores `value`.
pub async fn hold_for(db: &mut Db, team: Uuid, value: &Value) -> Result<()> {
    if references::mentions_any(value) { Ok(secrets::hold(db, team).await?) } else { Ok(()) }
}

/// Records that the cluster uses the values that `value` is pinned to.
pub async fn note_uses(db: &mut Db, cluster: Uuid, holder: Holder, shape: &Shape, value: &Value) -> Result<()> {
    let ids: Vec<i64> = references::find(shape, value).iter().filter_map(|it| it.pin).collect();
    if ids.is_empty() { Ok(()) } else { Ok(secrets::note_uses(db, cluster, holder, &ids).await?) }
}

pub async fn note_document(db: &mut Db, cluster: Uuid, holder: Holder, document: &Document) -> Result<()> {
    note_uses(db, cluster, holder, kinds::stored(&document.kind)?.document_shape(), &document.to_value()).await
}

/// Every value that the cluster's documents and steps have been pinned to.
pub async fn of_cluster(app: &App, db: &mut Db, cluster: Uuid) -> Result<SecretValues> {
    opened(app, &secrets::of_cluster(db, cluster).await?)
}

pub fn open(app: &App, row: &ValueRow) -> Result<Secret> {
    Ok(app.key.open(&place(row.team_id, &row.name), &row.value)?)
}

pub fn place(team: Uuid, name: &str) -> String {
    format!("secret {name} of team {team}")
}

fn opened(app: &App, rows: &[ValueRow]) -> Result<SecretValues> {
    rows.iter().map(|row| Ok((row.id, open(app, row)?))).collect::<Result<_>>().map(SecretValues)
}
