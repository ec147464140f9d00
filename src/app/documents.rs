//! Stored documents: sealing and opening them, and turning them into what an adapter is given.

use anyhow::{anyhow, ensure};
use serde_json::Value;
use uuid::Uuid;

use super::{Actor, App, Result, kinds};
use crate::{
    model::*,
    providers::{Kind, Surroundings, Want, Wish},
    schema,
    store::{
        Db,
        clusters::{self, ClusterRow},
        revisions::{self, NewRevision, RevisionRow},
    },
};

/// The format in which documents are stored.
const FORMAT: i16 = 1;

/// Why a revision is written.
pub enum Cause<'a> {
    Create,
    Update,
    Scale { group: &'a str },
}

pub async fn write(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    cluster_id: Uuid,
    document: &Document,
    groups: &[GroupSpec],
    cause: Cause<'_>,
) -> Result<i32> {
    let revision = clusters::revise(db, cluster_id, document, groups).await?;
    let (cause, scaled_group) = match cause {
        Cause::Create => (RevisionCause::Create, None),
        Cause::Update => (RevisionCause::Update, None),
        Cause::Scale { group } => (RevisionCause::Scale, Some(group)),
    };
    let document = app.key.seal(&place(cluster_id, revision), document)?;
    let new =
        NewRevision { cluster_id, revision, format: FORMAT, document, cause, scaled_group, author: &actor.me.name };
    revisions::insert(db, new).await?;
    Ok(revision)
}

/// A stored document is not validated again: rules may have tightened since it was accepted.
pub fn open(app: &App, row: &RevisionRow) -> anyhow::Result<Document> {
    let place = place(row.cluster_id, row.revision);
    ensure!(row.format == FORMAT, "{place} is in format {}, which this version of Muster cannot read", row.format);
    app.key.open(&place, &row.document)
}

/// The cluster's documents, with their secrets, and which of them the provider may be following.
pub struct History {
    /// From the one last applied in full up to, but without, `current`.
    pub earlier: Vec<Document>,
    pub current: Document,
}

pub async fn history(app: &App, db: &mut Db, cluster: &ClusterRow) -> Result<History> {
    let rows =
        revisions::range(db, cluster.id, cluster.applied_revision.unwrap_or(cluster.revision)..=cluster.revision)
            .await?;
    let mut earlier = rows.iter().map(|row| open(app, row)).collect::<anyhow::Result<Vec<_>>>()?;
    let current = earlier.pop().ok_or_else(|| anyhow!("{} is missing", place(cluster.id, cluster.revision)))?;
    Ok(History { earlier, current })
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

pub fn surroundings(document: &Document, region: &str) -> Surroundings {
    let (name, labels) = (document.name.clone(), document.labels.clone());
    Surroundings { name, labels, region: region.into(), protected: document.is_protected() }
}

/// `document` with the defaults of its spec filled in, which is the form in which documents are compared.
pub fn resolved(kind: &dyn Kind, document: &Document, region: &str) -> Result<Document> {
    Ok(Document { spec: kind.resolve(&document.spec, &surroundings(document, region))?, ..document.clone() })
}

pub fn wish(app: &App, cluster: &ClusterRow, document: &Document) -> Result<Wish<Value>> {
    let Document { spec, labels: mut tags, .. } = resolved(kinds::stored(&cluster.kind)?, document, &cluster.region)?;
    let own = [
        ("installation", app.installation.to_string()),
        ("cluster", cluster.id.to_string()),
        ("team", cluster.team.clone()),
        ("owner", cluster.owner.clone()),
    ];
    tags.extend(own.map(|(key, value)| (format!("{RESERVED_TAG_PREFIX}:{key}"), value)));
    Ok(Wish { spec, tags })
}

/// The change from the earlier documents to the current one, on a cluster that has been ready.
pub fn want(app: &App, cluster: &ClusterRow, history: &History) -> Result<Want<Value>> {
    let earlier = history.earlier.iter().map(|document| wish(app, cluster, document)).collect::<Result<_>>()?;
    Ok(Want { now: wish(app, cluster, &history.current)?, earlier, resize: Vec::new(), is_new: false })
}

fn place(cluster: Uuid, revision: i32) -> String {
    format!("revision {revision} of cluster {cluster}")
}
