//! Every version of every cluster's document.

use muster_core::model::{RevisionCause, Timestamp, Window};
use uuid::Uuid;

use super::{Db, Result};

#[derive(sqlx::FromRow)]
pub struct RevisionRow {
    pub revision: i32,
    #[sqlx(rename = "sealed")]
    pub document: Sealed,
    pub cause: RevisionCause,
    pub author: String,
    pub created_at: Timestamp,
}

/// A revision's number, its format and its sealed document.
pub type Sealed = (i32, i16, Vec<u8>);

/// Up to this many unapplied revisions are all read.
macro_rules! few {
    () => {
        20
    };
}
pub(super) use few;

/// The column `revisions`: those of the cluster `c`, from the one that its resource `r` has applied to the newest.
/// It is empty if they are so many that [`unapplied`] should choose among them.
macro_rules! select_unapplied {
    () => {
        concat!(
            "ARRAY(SELECT (revision, format, document) FROM revisions WHERE cluster_id = c.id
                     AND revision BETWEEN r.applied_revision AND c.revision AND r.applied_revision > c.revision - ",
            $crate::store::revisions::few!(),
            " ORDER BY revision) AS revisions"
        )
    };
}
pub(super) use select_unapplied;

pub struct NewRevision<'a> {
    pub cluster_id: Uuid,
    pub revision: i32,
    pub format: i16,
    pub document: Vec<u8>,
    pub cause: RevisionCause,
    pub scaled_group: Option<&'a str>,
    pub author: &'a str,
}

pub async fn insert(db: &mut Db, new: NewRevision<'_>) -> Result<()> {
    sqlx::query(
        "INSERT INTO revisions (cluster_id, revision, format, document, cause, scaled_group, author)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    )
    .bind(new.cluster_id)
    .bind(new.revision)
    .bind(new.format)
    .bind(new.document)
    .bind(new.cause)
    .bind(new.scaled_group)
    .bind(new.author)
    .execute(db)
    .await
    .map(drop)
}

pub async fn get(db: &mut Db, cluster: Uuid, revision: i32) -> Result<Option<Sealed>> {
    let query =
        sqlx::query_as("SELECT revision, format, document FROM revisions WHERE cluster_id = $1 AND revision = $2");
    query.bind(cluster).bind(revision).fetch_optional(db).await
}

/// The revisions that a resource may follow, oldest first.
///
/// Each scale that fails adds one. So of many scales in a row, only the newest count, and the newest that made a call.
pub async fn unapplied(db: &mut Db, cluster: Uuid, applied: i32, newest: i32) -> Result<Vec<Sealed>> {
    let query = match newest - applied < few!() {
        true => {
            "SELECT revision, format, document FROM revisions WHERE cluster_id = $1 AND revision BETWEEN $2 AND $3 ORDER BY 1"
        }
        false => {
            "SELECT revision, format, document FROM (
                 SELECT *, lead(cause) OVER (ORDER BY revision) AS next_cause FROM revisions
                 WHERE cluster_id = $1 AND revision BETWEEN $2 AND $3) AS unapplied
             WHERE revision > $3 - $4 OR revision = $2 OR cause <> 'scale' OR next_cause <> 'scale' OR revision IN (
                 SELECT DISTINCT i.revision FROM resources r JOIN intents i ON i.resource_id = r.id
                 WHERE r.cluster_id = $1 ORDER BY 1 DESC LIMIT $4)
             ORDER BY 1"
        }
    };
    sqlx::query_as(query).bind(cluster).bind(applied).bind(newest).bind(few!()).fetch_all(db).await
}

/// Newest first.
pub async fn list(db: &mut Db, cluster: Uuid, window: &Window<i32>) -> Result<Vec<RevisionRow>> {
    sqlx::query_as(
        "SELECT revision, (revision, format, document) AS sealed, cause, author, created_at FROM revisions
         WHERE cluster_id = $1 AND ($2::integer IS NULL OR revision < $2)
         ORDER BY revision DESC LIMIT $3",
    )
    .bind(cluster)
    .bind(window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}

/// Each group whose size was last set by `scale`, with the user who scaled the group.
pub async fn scaled_by_hand(db: &mut Db, cluster: Uuid) -> Result<Vec<(String, String)>> {
    sqlx::query_as(
        "SELECT DISTINCT ON (scaled_group) scaled_group, author FROM revisions
         WHERE cluster_id = $1 AND scaled_group IS NOT NULL ORDER BY scaled_group, revision DESC",
    )
    .bind(cluster)
    .fetch_all(db)
    .await
}

/// Clears the record of who scaled these groups, after a document has set their sizes.
pub async fn forget_scaling(db: &mut Db, cluster: Uuid, groups: &[String]) -> Result<()> {
    sqlx::query("UPDATE revisions SET scaled_group = NULL WHERE cluster_id = $1 AND scaled_group = ANY($2)")
        .bind(cluster)
        .bind(groups)
        .execute(db)
        .await
        .map(drop)
}
