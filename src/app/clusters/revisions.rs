//! Writes a cluster's next revision, and lists its revisions.

use muster_core::{
    model::{Change, Document, GroupSpec, Page, Paging, Revision, RevisionCause},
    schema::diff,
};

use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result,
        automation::{self, lifetime},
        context::{
            kinds,
            lookup::{Target, find_cluster},
        },
        costs, documents,
    },
    store::{
        clusters, jobs,
        revisions::{self, NewRevision},
        secrets::Holder,
    },
};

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
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    document: &Document,
    groups: &[GroupSpec],
    cause: Cause<'_>,
) -> Result<i32> {
    let cluster_id = tx.id();
    let before = match cause {
        Cause::Create | Cause::Adopt => None,
        _ => Some(clusters::get(tx, cluster_id).await?),
    };
    if let Some(before) = &before {
        automation::edits::drop_void_sizes(tx, before).await?;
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
    let sealed = tx.app().key.seal(&documents::place(cluster_id, revision), document)?;
    let new = NewRevision {
        cluster_id,
        revision,
        format: documents::FORMAT,
        document: sealed,
        cause,
        scaled_group,
        author: &actor.me.name,
    };
    revisions::insert(tx, new).await?;
    documents::secrets::note_document(tx, cluster_id, Holder::Revision(revision), document).await?;
    automation::edits::follow(tx, before.as_ref(), document).await?;
    // Queueing a job also updates the cost, but only a create and an adoption always get a job.
    if before.is_some() {
        lifetime::follow(tx, cluster_id, document).await?;
        costs::meter(tx).await?;
    }
    // A run may be waiting for protection to be turned off.
    if revision > 1 && document.is_transient() {
        jobs::wake(tx, cluster_id, &[]).await?;
    }
    Ok(revision)
}

pub async fn list(app: &App, actor: &Actor, target: &Target, paging: &Paging) -> Result<Page<Revision>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let cluster = find_cluster(&mut db, actor, target).await?;
    let page = window.page(revisions::list(&mut db, cluster.id, &window).await?, |row| row.revision);
    let before = match page.items.last().filter(|oldest| oldest.revision > 1) {
        Some(oldest) => Some(documents::load(app, &mut db, cluster.id, oldest.revision - 1).await?),
        None => None,
    };
    let stored = page.items.iter().map(|row| documents::open(app, cluster.id, &row.document)).chain(before.map(Ok));
    let (stored, kind) = (stored.collect::<anyhow::Result<Vec<_>>>()?, kinds::stored(&cluster.kind)?);
    let mut items = Vec::new();
    for (index, row) in page.items.into_iter().enumerate() {
        let revisions::RevisionRow { revision, cause, author, created_at, .. } = row;
        let resolved = |document| documents::resolved(kind, document, &cluster.region).map(|it| it.to_value());
        let differences = match stored.get(index + 1) {
            Some(before) => diff(kind.document_shape(), &resolved(before)?, &resolved(&stored[index])?),
            None => Vec::new(),
        };
        let (changes, document) =
            (differences.into_iter().map(Change::from).collect(), documents::redacted(kind, &stored[index])?);
        items.push(Revision { cluster_id: cluster.id, revision, cause, author, created_at, changes, document });
    }
    Ok(Page { items, next_cursor: page.next_cursor })
}

pub async fn view(app: &App, actor: &Actor, target: &Target, number: i32) -> Result<Revision> {
    let paging = Paging { limit: Some(1), cursor: Some(number.saturating_add(1).to_string()) };
    let found = list(app, actor, target, &paging).await?.items.pop();
    found.filter(|it| it.revision == number).ok_or_else(|| Error::not_found("revision", number))
}
