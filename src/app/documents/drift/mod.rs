//! Records and lists changes that were made outside Muster. `clusters::changes` accepts and reverts them.

pub(in crate::app) mod compare;

use muster_core::{
    model::{Change, Document, EventType, Page, Paging, paths_of},
    schema::Scope,
};
use muster_providers::ActualSpec;
use uuid::Uuid;

use super::history::{History, spec_shape};
use crate::{
    app::{
        Actor, App, LockedCluster, Result,
        context::lookup::{Target, find_cluster},
    },
    store::{
        Db,
        clusters::ClusterRow,
        drifts::{self, DriftRow},
    },
};

pub async fn list(app: &App, actor: &Actor, target: &Target, paging: &Paging) -> Result<Page<Change>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let cluster = find_cluster(&mut db, actor, target).await?;
    let changes = drifts::of(&mut db, cluster.id).await?.map(|drift| drift.changes).unwrap_or_default();
    // A removed list item has its old index, which another item may have now.
    Ok(window.page_of_all(changes, |change| format!("{}{}", change.path, change.sign())))
}

/// Compares `actual_spec` with the cluster's document, and records the drift.
///
/// A value from the history's earlier documents or from `fading` is not drift: it comes from a change by Muster that
/// has failed, or that the provider's reads do not show yet.
pub async fn note(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    history: &History,
    fading: &[Document],
    mut actual_spec: ActualSpec,
) -> Result<()> {
    actual_spec.tags.take_if(|_| cluster.tagged != Some(true));
    let declared = history.as_run(&history.current)?;
    let former = history.earlier.iter().chain(fading).map(|it| history.as_run(it)).collect::<Result<Vec<_>>>()?;
    for document in former.iter().chain([&declared]).rev() {
        history.secret_values.put_back(spec_shape(history.kind), &mut actual_spec.spec, &document.spec);
    }
    let actual = compare::actual(history.kind, &declared, &actual_spec, Scope::Changeable)?;
    let changes: Vec<Change> =
        compare::drift(history.kind, &declared, &former, &actual).into_iter().map(Change::from).collect();

    if changes.is_empty() {
        if cluster.drifted && drifts::clear(tx, cluster.id).await? {
            tx.emit(None, EventType::DriftCleared, "Nothing differs from the document any more");
        }
        return Ok(());
    }
    // The document of a cluster that `watch` brought in follows the provider.
    if cluster.found_by_watch {
        return Ok(crate::store::watches::make_due(tx, cluster.id).await?);
    }
    if drifts::of(tx, cluster.id).await?.is_none_or(|known| known.changes != changes) {
        tx.emit(None, EventType::DriftFound, format!("Changed outside Muster: {}", paths_of(&changes)));
    }
    let actual = tx.app().key.seal(&place(cluster.id), &actual)?;
    Ok(drifts::save(tx, cluster.id, &DriftRow { revision: cluster.revision, changes, actual }).await?)
}

/// The cluster's drift, with the resolved document that has the provider's values.
pub async fn found(app: &App, db: &mut Db, cluster: Uuid) -> Result<Option<(DriftRow, Document)>> {
    let Some(row) = drifts::of(db, cluster).await? else { return Ok(None) };
    let actual = app.key.open(&place(cluster), &row.actual)?;
    Ok(Some((row, actual)))
}

fn place(cluster: Uuid) -> String {
    format!("the drift of cluster {cluster}")
}
