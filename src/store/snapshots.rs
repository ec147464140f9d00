//! A cluster with its resources and its job. One statement reads them, so they are of one moment even without the lock.

use muster_core::model::{JobError, JobType};
use uuid::Uuid;

use super::{
    Db, Result,
    clusters::{ClusterRow, select_clusters},
    jobs::from_unfinished,
    queue::Claim,
    resources::{ResourceRow, select_resources},
    revisions::{Sealed, select_unapplied},
};

#[derive(sqlx::FromRow)]
pub struct Snapshot {
    #[sqlx(flatten)]
    pub cluster: ClusterRow,
    #[sqlx(json)]
    pub resources: Vec<ResourceRow>,
    /// The job that is the cluster's goal, or else a job that is still stopping.
    pub job: Option<JobType>,
}

macro_rules! more_columns {
    () => {
        concat!(
            ", (SELECT coalesce(json_agg(own ORDER BY own.id), '[]') FROM (",
            select_resources!("WHERE r.cluster_id = c.id"),
            ") AS own) AS resources, (SELECT type",
            from_unfinished!("c.id"),
            ") AS job"
        )
    };
}

pub async fn of(db: &mut Db, cluster: Uuid) -> Result<Snapshot> {
    sqlx::query_as(select_clusters!(lean more_columns!(), "WHERE c.id = $1")).bind(cluster).fetch_one(db).await
}

/// What an iteration of a job starts from.
#[derive(sqlx::FromRow)]
pub struct JobSnapshot {
    #[sqlx(flatten)]
    pub snapshot: Snapshot,
    /// For `History::with_revisions`.
    pub revisions: Vec<Sealed>,
    /// Set when the job was cancelled or superseded.
    #[sqlx(json(nullable))]
    pub stop: Option<JobError>,
}

/// `None` if another worker has the job.
pub async fn of_job(db: &mut Db, job: &Claim) -> Result<Option<JobSnapshot>> {
    let query = select_clusters!(
        lean concat!(more_columns!(), ", j.stop, ", select_unapplied!()),
        "JOIN jobs j ON j.cluster_id = c.id WHERE j.id = $1 AND j.lease = $2 AND j.state = 'running'"
    );
    sqlx::query_as(query).bind(job.id).bind(job.lease).fetch_optional(db).await
}

#[derive(sqlx::FromRow)]
pub struct Revised {
    #[sqlx(flatten)]
    pub cluster: ClusterRow,
    /// For `History::with_revisions`.
    pub revisions: Vec<Sealed>,
}

/// The clusters that the team's policy applies to, by name.
pub async fn of_team(db: &mut Db, team: Uuid) -> Result<Vec<Revised>> {
    let query = select_clusters!(
        lean concat!(", ", select_unapplied!()),
        "WHERE c.team_id = $1 AND c.ended_at IS NULL AND NOT c.observe_only ORDER BY c.name COLLATE \"C\""
    );
    sqlx::query(query).bind(team).fetch_all(db).await.map(super::readable)
}
