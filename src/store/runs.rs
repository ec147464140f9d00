//! Runs. A run's state is that of its job.

use std::collections::BTreeMap;

use muster_core::model::{JobError, JobState, RunFilter, Timestamp, Window};
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};

pub const RETRY_INDEX: &str = "runs_retry_of_key";

const SELECT: &str = concat!(
    "
    SELECT r.*, j.state, j.progress, j.error, j.requested_by, j.ended_at, c.name AS cluster_name, c.kind,
           c.created_at AS started_at, statement_timestamp() AS read_at,
           (SELECT name FROM teams WHERE id = c.team_id) AS team,
           (SELECT simulated FROM accounts WHERE id = c.account_id),
           (SELECT id FROM runs WHERE retry_of = r.id) AS retried_as,
           (SELECT min(accepted_at) FROM resources WHERE cluster_id = c.id) AS accepted_at,
           (SELECT min(ready_at) FROM resources WHERE cluster_id = c.id) AS ready_at,
           (SELECT ARRAY[cost, priced_node_hours, unpriced_node_hours] FROM (",
    super::usage::select_spending!(),
    ") AS _) AS usage
    FROM runs r JOIN jobs j ON j.id = r.id JOIN clusters c ON c.id = r.cluster_id WHERE true"
);

#[derive(sqlx::FromRow)]
pub struct RunRow {
    pub id: Uuid,
    pub name: String,
    pub team: String,
    pub state: JobState,
    pub progress: Option<String>,
    #[sqlx(json(nullable))]
    pub error: Option<JobError>,
    #[sqlx(json)]
    pub variables: BTreeMap<String, String>,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    pub kind: String,
    pub simulated: bool,
    pub pipeline_id: Option<Uuid>,
    pub due_at: Option<Timestamp>,
    pub retry_of: Option<Uuid>,
    pub retried_as: Option<Uuid>,
    pub requested_by: String,
    /// The cost, and the node hours with and without a price. `None` until a node has run.
    pub usage: Option<[f64; 3]>,
    pub started_at: Timestamp,
    pub accepted_at: Option<Timestamp>,
    pub ready_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub read_at: Timestamp,
}

#[derive(Default)]
pub struct NewRun {
    pub name: String,
    pub variables: BTreeMap<String, String>,
    pub retry_of: Option<Uuid>,
    /// The caller must hold this pipeline's lock.
    pub pipeline_id: Option<Uuid>,
    pub due_at: Option<Timestamp>,
}

/// The run becomes the newest run of its due time, if it has one.
pub async fn insert(db: &mut Db, job: Uuid, cluster: Uuid, new: &NewRun) -> Result<()> {
    sqlx::query(
        "WITH run AS (INSERT INTO runs (id, cluster_id, name, variables, retry_of, pipeline_id, due_at)
                      VALUES ($1, $2, $3, $4, $5, $6, $7))
         UPDATE due_times SET state = 'running', reason = NULL, run_id = $1 WHERE pipeline_id = $6 AND due_at = $7",
    )
    .bind(job)
    .bind(cluster)
    .bind(&new.name)
    .bind(Json(&new.variables))
    .bind(new.retry_of)
    .bind(new.pipeline_id)
    .bind(new.due_at)
    .execute(db)
    .await
    .map(drop)
}

pub async fn find(db: &mut Db, id: Uuid, teams: Option<&[Uuid]>) -> Result<Option<RunRow>> {
    of_teams(teams).push(" AND r.id = ").push_bind(id).build_query_as().fetch_optional(db).await
}

/// Newest first.
pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &RunFilter,
    window: &Window<Uuid>,
) -> Result<Vec<RunRow>> {
    let mut query = of_teams(teams);
    if let Some(name) = &filter.name {
        query.push(" AND r.name = ").push_bind(name);
    }
    if let Some(pipeline) = filter.pipeline_id {
        query.push(" AND r.pipeline_id = ").push_bind(pipeline);
    }
    match filter.state {
        Some(JobState::Running) => _ = query.push(" AND j.ended_at IS NULL AND j.state <> 'awaiting_approval'"),
        Some(state) => _ = query.push(" AND j.state = ").push_bind(state),
        None => {}
    }
    if let Some(after) = window.after {
        query.push(" AND r.id < ").push_bind(after);
    }
    super::close(&mut query, "r.id DESC", window);
    let is_plain = super::has_no_values(&query);
    query.build().persistent(is_plain).fetch_all(db).await.map(super::readable)
}

fn of_teams(teams: Option<&[Uuid]>) -> sqlx::QueryBuilder<sqlx::Postgres> {
    let mut query = sqlx::QueryBuilder::new(SELECT);
    if let Some(teams) = teams {
        query.push(" AND c.team_id = ANY(").push_bind(teams).push(")");
    }
    query
}
