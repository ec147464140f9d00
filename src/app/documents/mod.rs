//! Stored documents: sealing and opening them. `history` turns them into what an adapter is given.

pub mod descriptions;
pub mod drift;
pub mod history;
pub mod recording;
pub mod secrets;
pub mod sizes;
pub mod steps;
pub mod templates;
pub mod validation;

use std::borrow::Cow;

use anyhow::{anyhow, ensure};
use history::History;
use muster_core::{
    automation::AutomationSpec,
    model::{Cluster, Document, Issue},
    schema::{self, Shape, Tree, shape_of, variables},
};
use muster_providers::{Kind, Outline, SpecContext, kind_named};
use serde_json::Value;
use uuid::Uuid;

use super::{App, Result, context::kinds, documents};
use crate::store::{
    Db,
    clusters::ClusterRow,
    revisions::{self, Sealed},
};

/// The format in which documents are stored.
pub(super) const FORMAT: i16 = 1;

/// A stored document is not validated again: rules may have tightened since it was accepted.
pub fn open(app: &App, cluster: Uuid, (revision, format, document): &Sealed) -> anyhow::Result<Document> {
    let place = place(cluster, *revision);
    ensure!(*format == FORMAT, "{place} is in format {format}, which this version of Muster cannot read");
    app.key.open(&place, document)
}

/// Loads one revision of a cluster's document, with its secrets.
pub async fn load(app: &App, db: &mut Db, cluster: Uuid, revision: i32) -> Result<Document> {
    let row = revisions::get(db, cluster, revision).await?;
    Ok(open(app, cluster, &row.ok_or_else(|| anyhow!("{} is missing", place(cluster, revision)))?)?)
}

/// A user's document with its variables replaced.
pub fn without_variables(input: &Tree) -> Result<Cow<'_, Tree>> {
    with_kinds_shape(input, shape_of::<Document>(), |kind| kind.document_shape())
}

/// Replaces the variables of an input whose shape depends on its `kind`, which may itself be a variable.
pub(super) fn with_kinds_shape<'a>(
    input: &'a Tree,
    neutral: &'static Shape,
    shape_for: fn(&dyn Kind) -> &'static Shape,
) -> Result<Cow<'a, Tree>> {
    let head = ["kind", variables::KEY].into_iter().filter_map(|key| Some((key.to_owned(), input.get(key)?.clone())));
    let head = Tree::Map(head.collect());
    let kind = variables::resolve(neutral, &head).ok().and_then(|head| kind_named(head.text_of("kind")?));
    variables::resolve(kind.map_or(neutral, shape_for), input).map_err(validation::invalid)
}

pub fn redacted(kind: &dyn Kind, document: &Document) -> Result<Document> {
    from_value(schema::redact(kind.document_shape(), &document.to_value()))
}

pub fn secrets(kind: &dyn Kind, document: &Document) -> Vec<String> {
    schema::secrets_in(kind.document_shape(), &document.to_value())
}

pub fn from_value(value: Value) -> Result<Document> {
    Ok(serde_json::from_value(value).map_err(|_| anyhow!("a document does not fit its own shape"))?)
}

pub fn spec_context(document: &Document, region: &str) -> SpecContext {
    let (name, labels) = (document.name.clone(), document.labels.clone());
    SpecContext { name, labels, region: region.into(), protected: document.is_protected(), ..SpecContext::default() }
}

/// `document` with the defaults of its spec filled in, which is the form in which documents are compared.
pub fn resolved(kind: &dyn Kind, document: &Document, region: &str) -> Result<Document> {
    Ok(Document { spec: kind.resolve(&document.spec, &spec_context(document, region))?, ..document.clone() })
}

pub fn outline(kind: &dyn Kind, document: &Document, region: &str) -> Result<Outline> {
    let mut outline = kind.outline(&resolved(kind, document, region)?.spec)?;
    AutomationSpec::of(document).mark(&mut outline.groups);
    Ok(outline)
}

/// The settings that would forbid ending the cluster's current resource, if `new` were the cluster's document.
pub fn locks(history: &History, new: &Document) -> Result<Vec<Issue>> {
    let is_protected = history.newest().is_protected() || new.is_protected();
    let own = is_protected.then(protection);
    Ok(own.into_iter().chain(history.outline(&history.current)?.termination_lock).collect())
}

pub fn protection() -> Issue {
    Issue::new("protected", "is on; apply the document with it off first")
}

pub(super) fn place(cluster: Uuid, revision: i32) -> String {
    format!("revision {revision} of cluster {cluster}")
}

/// A document that cannot be read is left out, so that the cluster can still be seen and terminated.
pub async fn with_document(app: &App, db: &mut Db, row: ClusterRow) -> Result<Cluster> {
    let document = shown_document(app, db, &row, row.revision).await?;
    let applied_document = match row.lineage.applied_revision.filter(|it| *it != row.revision && !row.state.has_ended())
    {
        Some(applied) => shown_document(app, db, &row, applied).await?,
        None => None,
    };
    let outline =
        document.as_ref().and_then(|it| documents::outline(kinds::stored(&row.kind).ok()?, it, &row.region).ok());
    Ok(Cluster { document, applied_document, loss: outline.map(|outline| outline.loss), ..row.into() })
}

/// A watched cluster's team follows its tags, so its stored document names none.
fn as_placed(document: Document, cluster: &ClusterRow) -> Document {
    Document { team: cluster.found_by_watch.then(|| cluster.team.clone()).or(document.team), ..document }
}

async fn shown_document(app: &App, db: &mut Db, cluster: &ClusterRow, revision: i32) -> Result<Option<Document>> {
    let stored = revisions::get(db, cluster.id, revision).await?;
    let shown = stored.map(|stored| {
        documents::redacted(
            kinds::stored(&cluster.kind)?,
            &as_placed(documents::open(app, cluster.id, &stored)?, cluster),
        )
    });
    Ok(shown.and_then(|shown| shown.inspect_err(|error| tracing::error!(%error, "unreadable document")).ok()))
}
