//! Steps, and their last observed state. `step_sends` records their submission to the provider.

use muster_core::model::{JobError, OnFailure, StepSource, StepSpec, StepState, Timestamp, Window};
use muster_providers::StepReport;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};

macro_rules! select_steps {
    ($rest:literal) => {
        concat!(
            "SELECT s.*, now() AS read_at, EXISTS (SELECT FROM jobs WHERE id = s.job_id AND ended_at IS NULL) AS is_followed
             FROM steps s ",
            $rest
        )
    };
}
pub(super) use select_steps;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct StepRow {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub job_id: Option<Uuid>,
    /// The step's job has not ended. Only that job records what the provider reports.
    pub is_followed: bool,
    pub source: StepSource,
    pub name: String,
    /// Sealed.
    pub spec: Option<Vec<u8>>,
    pub requested_by: Option<String>,
    pub on_failure: Option<OnFailure>,
    pub retries_left: i32,
    pub attempt: i32,
    first_attempt: Option<Uuid>,
    pub retried_as: Option<Uuid>,
    pub was_cancelled: bool,
    pub state: StepState,
    #[sqlx(json(nullable))]
    pub error: Option<JobError>,
    pub resource_id: Option<Uuid>,
    pub first_sent_at: Option<Timestamp>,
    pub send_by: Option<Timestamp>,
    pub empty_scans: i32,
    pub provider_id: Option<String>,
    pub provider_state: Option<String>,
    pub log_uri: Option<String>,
    #[sqlx(json(nullable))]
    pub stop: Option<JobError>,
    pub stop_sent_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub observed_at: Option<Timestamp>,
    /// Shared by the steps of one call to the EMR endpoint.
    pub batch: Option<Uuid>,
    /// Sealed.
    pub description: Option<Vec<u8>>,
    pub described_state: Option<StepState>,
    read_at: Timestamp,
}

impl StepRow {
    /// Rises in the order in which steps are to run.
    pub fn place(&self) -> Uuid {
        self.first_attempt.unwrap_or(self.id)
    }

    /// What follows from the step's failure. `None` unless the program itself is known to have failed.
    pub fn after_failure(&self) -> Option<OnFailure> {
        let has_run = self.state == StepState::Failed && self.provider_id.is_some();
        let has_failed = has_run && self.error.as_ref().is_some_and(JobError::is_failure_of_program);
        has_failed.then(|| self.on_failure.unwrap_or(OnFailure::SkipRest))
    }

    /// Seconds from `moment` until the row was read, by the database's clock. Negative for a future moment.
    pub fn seconds_since(&self, moment: Option<Timestamp>) -> Option<f64> {
        moment.map(|moment| (self.read_at - moment).as_seconds_f64())
    }
}

pub struct NewStep<'a> {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub job_id: Uuid,
    pub source: StepSource,
    pub spec: &'a StepSpec,
    pub sealed: Vec<u8>,
    pub requested_by: &'a str,
}

pub async fn insert(db: &mut Db, new: NewStep<'_>) -> Result<()> {
    sqlx::query(
        "INSERT INTO steps (id, cluster_id, job_id, source, name, spec, requested_by, state, on_failure, retries_left)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 'pending', $8, $9)",
    )
    .bind(new.id)
    .bind(new.cluster_id)
    .bind(new.job_id)
    .bind(new.source)
    .bind(&new.spec.name)
    .bind(new.sealed)
    .bind(new.requested_by)
    .bind(new.spec.on_failure)
    .bind(i64::from(new.spec.retries.unwrap_or(0)))
    .execute(db)
    .await
    .map(drop)
}

/// Adds the next attempt at a step, which takes over the step's job.
pub async fn insert_retry(db: &mut Db, failed: &StepRow, id: Uuid, sealed: Vec<u8>) -> Result<()> {
    let release = sqlx::query("UPDATE steps SET job_id = NULL, retried_as = $2 WHERE id = $1");
    release.bind(failed.id).bind(id).execute(&mut *db).await?;
    sqlx::query(
        "INSERT INTO steps (id, job_id, spec, state, first_attempt, cluster_id, source, name, requested_by, on_failure,
                            retries_left, attempt, batch)
         SELECT $2, $3, $4, 'pending', $5, cluster_id, source, name, requested_by, on_failure, retries_left - 1, attempt + 1,
                CASE WHEN batch IS NOT NULL THEN $2 END
         FROM steps WHERE id = $1",
    )
    .bind(failed.id)
    .bind(id)
    .bind(failed.job_id)
    .bind(sealed)
    .bind(failed.place())
    .execute(db)
    .await
    .map(drop)
}

/// Records that somebody has asked to cancel the step. If it fails all the same, nothing follows from that.
pub async fn set_cancelled(db: &mut Db, id: Uuid) -> Result<()> {
    let update =
        sqlx::query("UPDATE steps SET was_cancelled = true, retries_left = 0, on_failure = NULL WHERE id = $1");
    update.bind(id).execute(db).await.map(drop)
}

/// Why the attempt before this one failed.
pub async fn error_before(db: &mut Db, step: &StepRow) -> Result<Option<JobError>> {
    let query = sqlx::query_scalar("SELECT error FROM steps WHERE cluster_id = $1 AND retried_as = $2");
    Ok(query.bind(step.cluster_id).bind(step.id).fetch_optional(db).await?.map(|Json(error)| error))
}

/// Inserts a step that Muster did not submit. `set_observed` fills in the rest.
pub async fn insert_found(db: &mut Db, id: Uuid, resource: Uuid, report: &StepReport) -> Result<()> {
    sqlx::query(
        "INSERT INTO steps (id, cluster_id, resource_id, source, name, state, provider_id, created_at)
         SELECT $1, cluster_id, id, 'provider', $3, 'pending', $4, coalesce($5, now()) FROM resources WHERE id = $2",
    )
    .bind(id)
    .bind(resource)
    .bind(&report.name)
    .bind(&report.provider_id)
    .bind(report.created_at)
    .execute(db)
    .await
    .map(drop)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<StepRow> {
    sqlx::query_as(select_steps!("WHERE id = $1")).bind(id).fetch_one(db).await
}

pub async fn of_job(db: &mut Db, job: Uuid) -> Result<Option<StepRow>> {
    sqlx::query_as(select_steps!("WHERE job_id = $1")).bind(job).fetch_optional(db).await
}

/// Finds a step by Muster's id or the provider's id, or else the newest step with this name.
pub async fn find(db: &mut Db, cluster: Uuid, name_or_id: &str) -> Result<Option<StepRow>> {
    sqlx::query_as(select_steps!(
        "WHERE cluster_id = $1 AND (id = $3 OR provider_id = $2 OR name = $2)
         ORDER BY id = $3 DESC NULLS LAST, provider_id = $2 IS TRUE DESC, id DESC LIMIT 1"
    ))
    .bind(cluster)
    .bind(name_or_id)
    .bind(Uuid::try_parse(name_or_id).ok())
    .fetch_optional(db)
    .await
}

/// Newest first.
pub async fn list(db: &mut Db, cluster: Uuid, state: Option<StepState>, window: &Window<Uuid>) -> Result<Vec<StepRow>> {
    sqlx::query_as(select_steps!(
        "WHERE cluster_id = $1 AND ($2::text IS NULL OR state = $2) AND ($3::uuid IS NULL OR id < $3)
         ORDER BY id DESC LIMIT $4"
    ))
    .bind(cluster)
    .bind(state)
    .bind(window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}

/// Oldest first.
pub async fn unfinished(db: &mut Db, cluster: Uuid) -> Result<Vec<StepRow>> {
    sqlx::query_as(select_steps!("WHERE cluster_id = $1 AND ended_at IS NULL ORDER BY id"))
        .bind(cluster)
        .fetch_all(db)
        .await
}

/// How many steps Muster has sent to the resource, or is sending, and has not seen end.
pub async fn in_flight(db: &mut Db, resource: Uuid) -> Result<i64> {
    let query = "SELECT count(*) FROM steps WHERE resource_id = $1 AND ended_at IS NULL AND source <> 'provider'";
    sqlx::query_scalar(query).bind(resource).fetch_one(db).await
}

/// The last attempt at each of the document's steps, in the document's order.
pub async fn of_document(db: &mut Db, cluster: Uuid) -> Result<Vec<StepRow>> {
    let query = sqlx::query_as(select_steps!(
        "WHERE cluster_id = $1 AND source = 'document' AND retried_as IS NULL ORDER BY coalesce(first_attempt, id)"
    ));
    query.bind(cluster).fetch_all(db).await
}

/// Every attempt at the steps that the runs of these clusters show, in the order in which they run.
pub async fn of_runs(db: &mut Db, clusters: &[Uuid]) -> Result<Vec<StepRow>> {
    let query = sqlx::query_as(select_steps!(
        "WHERE cluster_id = ANY($1) AND (source <> 'request' OR batch IS NOT NULL)
         ORDER BY source <> 'document', source <> 'provider', coalesce(first_attempt, id), id"
    ));
    query.bind(clusters).fetch_all(db).await
}

/// The steps that decide a run's result, the document's first. A separately submitted step reports through its own job.
pub async fn of_run(db: &mut Db, cluster: Uuid, run: Uuid) -> Result<Vec<StepRow>> {
    sqlx::query_as(select_steps!(
        "WHERE cluster_id = $1 AND (source <> 'request' OR job_id IN (SELECT id FROM jobs WHERE part_of = $2))
           AND retried_as IS NULL ORDER BY source <> 'document', batch IS NOT NULL, coalesce(first_attempt, id)"
    ))
    .bind(cluster)
    .bind(run)
    .fetch_all(db)
    .await
}

/// How many earlier steps that Muster submitted are still pending on this step's cluster.
pub async fn queued_before(db: &mut Db, step: &StepRow) -> Result<i64> {
    sqlx::query_scalar(
        "SELECT count(*) FROM steps
         WHERE cluster_id = $1 AND ended_at IS NULL AND coalesce(first_attempt, id) < $2 AND state = 'pending'
           AND source <> 'provider'",
    )
    .bind(step.cluster_id)
    .bind(step.place())
    .fetch_one(db)
    .await
}

/// The resource's steps that are among `reports` or have not ended.
pub async fn beside(db: &mut Db, resource: Uuid, reports: &[StepReport]) -> Result<Vec<StepRow>> {
    sqlx::query_as(select_steps!(
        "WHERE resource_id = $1 AND (provider_id = ANY($2) OR id = ANY($3) OR ended_at IS NULL)"
    ))
    .bind(resource)
    .bind(reports.iter().map(|report| &*report.provider_id).collect::<Vec<_>>())
    .bind(reports.iter().filter_map(|report| report.token).collect::<Vec<_>>())
    .fetch_all(db)
    .await
}

/// Whether to list the provider's steps. True if the cluster has an unfinished step that no job follows, a step that
/// was sent within the last hour and counts as lost, or steps in its spec (`$2`) that have not been seen yet.
macro_rules! awaits_news {
    ($cluster:literal) => {
        concat!(
            "($2 AND NOT EXISTS (SELECT FROM steps WHERE source = 'provider' AND cluster_id = ",
            $cluster,
            ")) OR EXISTS (
                 SELECT FROM steps s WHERE (ended_at IS NULL OR (provider_id IS NULL AND send_by > now() - interval '1 hour'))
                    AND NOT EXISTS (SELECT FROM jobs WHERE id = s.job_id AND ended_at IS NULL) AND cluster_id = ",
            $cluster,
            ")"
        )
    };
}
pub(super) use awaits_news;

pub async fn await_news(db: &mut Db, cluster: Uuid, spec_has_steps: bool) -> Result<bool> {
    sqlx::query_scalar(concat!("SELECT ", awaits_news!("$1"))).bind(cluster).bind(spec_has_steps).fetch_one(db).await
}

/// Stores the provider's report. `state` and `error` are Muster's interpretation of the report.
pub async fn set_observed(
    db: &mut Db,
    id: Uuid,
    report: &StepReport,
    state: StepState,
    error: Option<&JobError>,
) -> Result<()> {
    sqlx::query(
        "UPDATE steps SET state = $2, error = $3, provider_id = $4, provider_state = $5, log_uri = coalesce($6, log_uri),
             started_at = coalesce($7, started_at, CASE WHEN $2 = 'running' THEN now() END),
             ended_at = CASE WHEN $9 THEN coalesce($8, now()) END, observed_at = now()
         WHERE id = $1",
    )
    .bind(id)
    .bind(state)
    .bind(error.map(Json))
    .bind(&report.provider_id)
    .bind(&report.provider_state)
    .bind(&report.log_uri)
    .bind(report.started_at)
    .bind(report.ended_at)
    .bind(state.has_ended())
    .execute(db)
    .await
    .map(drop)
}

/// Ends a step without a report from the provider. If the step is found later, its user may have run it again by then,
/// so nothing follows from its failure.
pub async fn close(db: &mut Db, id: Uuid, state: StepState, error: &JobError) -> Result<()> {
    let update = sqlx::query(
        "UPDATE steps SET state = $2, error = $3, ended_at = now(), retries_left = 0, on_failure = NULL WHERE id = $1",
    );
    update.bind(id).bind(state).bind(Json(error)).execute(db).await.map(drop)
}

pub async fn set_job(db: &mut Db, id: Uuid, job: Uuid) -> Result<()> {
    sqlx::query("UPDATE steps SET job_id = $2 WHERE id = $1").bind(id).bind(job).execute(db).await.map(drop)
}

/// Records why the step must stop. An earlier reason is kept.
pub async fn set_stop(db: &mut Db, id: Uuid, why: &JobError) -> Result<()> {
    let update = sqlx::query("UPDATE steps SET stop = coalesce(stop, $2) WHERE id = $1");
    update.bind(id).bind(Json(why)).execute(db).await.map(drop)
}

pub async fn set_error(db: &mut Db, id: Uuid, error: &JobError) -> Result<()> {
    sqlx::query("UPDATE steps SET error = $2 WHERE id = $1").bind(id).bind(Json(error)).execute(db).await.map(drop)
}

pub async fn set_stop_sent(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("UPDATE steps SET stop_sent_at = now() WHERE id = $1").bind(id).execute(db).await.map(drop)
}
