//! Stored documents: sealing and opening them. `history` turns them into what an adapter is given.

use anyhow::{anyhow, ensure};
use muster_core::{
    automation::AutomationSpec,
    model::{Document, GroupSpec, Issue, RevisionCause},
    schema,
};
use muster_providers::{Kind, Outline, SpecContext};
use serde_json::Value;
use uuid::Uuid;

use super::{Actor, App, Result, Transaction, automation, changes::expiry, costs, history::History};
use crate::store::{
    Db, clusters, jobs,
    revisions::{self, NewRevision, RevisionRow},
};

/// The format in which documents are stored.
const FORMAT: i16 = 1;

/// Why a revision is written.
pub enum Cause<'a> {
    Create,
    Adopt,
    Update,
    Replace,
    Scale { group: &'a str },
    Drift,
}

pub async fn write(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    cluster_id: Uuid,
    document: &Document,
    groups: &[GroupSpec],
    cause: Cause<'_>,
) -> Result<i32> {
    let before = match cause {
        Cause::Create | Cause::Adopt => None,
        _ => Some(clusters::get(tx, cluster_id).await?),
    };
    if let Some(before) = &before {
        automation::sizes::drop_void(tx, before).await?;
    }
    let revision = clusters::revise(tx, cluster_id, document, groups).await?;
    let (cause, scaled_group) = match cause {
        Cause::Create => (RevisionCause::Create, None),
        Cause::Adopt => (RevisionCause::Adopt, None),
        Cause::Update => (RevisionCause::Update, None),
        Cause::Replace => (RevisionCause::Replace, None),
        Cause::Drift => (RevisionCause::Drift, None),
        Cause::Scale { group } => (RevisionCause::Scale, Some(group)),
    };
    let sealed = tx.app().key.seal(&place(cluster_id, revision), document)?;
    let new = NewRevision {
        cluster_id,
        revision,
        format: FORMAT,
        document: sealed,
        cause,
        scaled_group,
        author: &actor.me.name,
    };
    revisions::insert(tx, new).await?;
    automation::edits::follow(tx, cluster_id, before.as_ref(), document).await?;
    // Queueing a job meters the cluster too, but only the first revision is sure to get one.
    if revision > 1 {
        expiry::follow(tx, cluster_id, document).await?;
        costs::meter(tx, cluster_id).await?;
    }
    // A run may be waiting for protection to be turned off.
    if revision > 1 && document.is_transient() {
        jobs::wake(tx, cluster_id, &[]).await?;
    }
    Ok(revision)
}

/// A stored document is not validated again: rules may have tightened since it was accepted.
pub fn open(app: &App, row: &RevisionRow) -> anyhow::Result<Document> {
    let place = place(row.cluster_id, row.revision);
    ensure!(row.format == FORMAT, "{place} is in format {}, which this version of Muster cannot read", row.format);
    app.key.open(&place, &row.document)
}

/// With its secrets.
pub async fn load(app: &App, db: &mut Db, cluster: Uuid, revision: i32) -> Result<Document> {
    let row = revisions::range(db, cluster, revision..=revision).await?.pop();
    Ok(open(app, &row.ok_or_else(|| anyhow!("{} is missing", place(cluster, revision)))?)?)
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
    SpecContext { name, labels, region: region.into(), identity: None, protected: document.is_protected() }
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

/// The settings that forbid ending what the cluster runs on, if `new` were its document.
pub fn locks(history: &History, new: &Document) -> Result<Vec<Issue>> {
    let is_protected = history.newest().is_protected() || new.is_protected();
    let own = is_protected.then(protection);
    Ok(own.into_iter().chain(history.outline(&history.current)?.termination_lock).collect())
}

pub fn protection() -> Issue {
    Issue::new("protected", "is on; apply the document with it off first")
}

fn place(cluster: Uuid, revision: i32) -> String {
    format!("revision {revision} of cluster {cluster}")
}
