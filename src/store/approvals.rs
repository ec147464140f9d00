//! Changes that wait for approval, and what became of them.

use muster_core::model::{ApprovalFilter, ApprovalState, JobType, Me, Timestamp, Window};
use strum::VariantArray;
use uuid::Uuid;

use super::{Db, Result};

macro_rules! select_approvals {
    ($rest:literal) => {
        concat!(
            "SELECT * FROM (
                 SELECT p.*, j.type AS job_type, j.requested_by, j.cluster_id, c.name AS cluster_name,
                        c.team_id, t.name AS team,
                        coalesce(p.verdict, CASE WHEN j.ended_at IS NULL THEN 'pending' ELSE 'withdrawn' END) AS state
                 FROM approvals p JOIN jobs j ON j.id = p.job_id
                 JOIN clusters c ON c.id = j.cluster_id JOIN teams t ON t.id = c.team_id) AS approval ",
            $rest
        )
    };
}

#[derive(sqlx::FromRow)]
pub struct ApprovalRow {
    pub job_id: Uuid,
    pub job_type: JobType,
    pub state: ApprovalState,
    pub cluster_id: Uuid,
    pub cluster_name: String,
    pub team_id: Uuid,
    pub team: String,
    pub requester_id: Uuid,
    pub requested_by: String,
    pub reason: String,
    pub plan: Vec<u8>,
    pub proposal: Vec<u8>,
    pub decided_by: Option<String>,
    pub comment: Option<String>,
    pub created_at: Timestamp,
    pub decided_at: Option<Timestamp>,
}

pub struct NewApproval<'a> {
    pub job_id: Uuid,
    pub job_type: JobType,
    pub cluster_id: Uuid,
    pub requester: &'a Me,
    pub reason: &'a str,
    pub plan: Vec<u8>,
    pub proposal: Vec<u8>,
}

/// Also inserts the job, which no worker claims. A waiting create still counts as the goal, and keeps the cluster
/// pending.
pub async fn insert(db: &mut Db, new: NewApproval<'_>) -> Result<()> {
    sqlx::query(
        "WITH job AS (
             INSERT INTO jobs (id, cluster_id, account_id, revision, type, requested_by, resize, state, run_at, aside, progress)
             SELECT $1, id, account_id, revision, $3, $4, '{}', 'awaiting_approval', NULL, $3 NOT IN ('create', 'run'), $6
             FROM clusters WHERE id = $2)
         INSERT INTO approvals (job_id, requester_id, reason, plan, proposal) VALUES ($1, $5, $6, $7, $8)",
    )
    .bind(new.job_id)
    .bind(new.cluster_id)
    .bind(new.job_type)
    .bind(&new.requester.name)
    .bind(new.requester.id)
    .bind(new.reason)
    .bind(new.plan)
    .bind(new.proposal)
    .execute(db)
    .await
    .map(drop)
}

pub async fn decide(
    db: &mut Db,
    id: Uuid,
    verdict: ApprovalState,
    by: &str,
    comment: Option<&str>,
    plan: &[u8],
) -> Result<()> {
    sqlx::query(
        "UPDATE approvals SET verdict = $2, decided_by = $3, comment = $4, plan = $5, decided_at = now() WHERE job_id = $1",
    )
    .bind(id)
    .bind(verdict)
    .bind(by)
    .bind(comment)
    .bind(plan)
    .execute(db)
    .await
    .map(drop)
}

pub async fn find(db: &mut Db, id: Uuid) -> Result<Option<ApprovalRow>> {
    sqlx::query_as(select_approvals!("WHERE job_id = $1")).bind(id).fetch_optional(db).await
}

pub async fn pending_for(db: &mut Db, cluster: Uuid) -> Result<Option<ApprovalRow>> {
    let query = sqlx::query_as(select_approvals!(
        "WHERE job_id = (SELECT id FROM jobs WHERE cluster_id = $1 AND state = 'awaiting_approval')"
    ));
    query.bind(cluster).fetch_optional(db).await
}

/// Whether the cluster's create needed an approval, and has not got it.
pub async fn lacks_one(db: &mut Db, cluster: Uuid) -> Result<bool> {
    sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM approvals p JOIN jobs j ON j.id = p.job_id
                        WHERE j.cluster_id = $1 AND j.type = ANY($2) AND p.verdict IS DISTINCT FROM 'approved')",
    )
    .bind(cluster)
    .bind(JobType::VARIANTS.iter().filter(|it| it.traits().creates).map(JobType::to_string).collect::<Vec<_>>())
    .fetch_one(db)
    .await
}

/// The cluster's pending request, if it predates the latest revision or user job, or if the cluster has ended.
pub async fn outdated(db: &mut Db, cluster: Uuid) -> Result<Option<(Uuid, JobType)>> {
    sqlx::query_as(
        "SELECT j.id, j.type FROM jobs j JOIN clusters c ON c.id = j.cluster_id
         WHERE j.cluster_id = $1 AND j.state = 'awaiting_approval' AND (
             j.revision <> c.revision OR c.ended_at IS NOT NULL OR EXISTS (
                 SELECT FROM jobs WHERE cluster_id = c.id AND id > j.id AND NOT aside AND NOT upkeep))",
    )
    .bind(cluster)
    .fetch_optional(db)
    .await
}

/// Newest first.
pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ApprovalFilter,
    window: &Window<Uuid>,
) -> Result<Vec<ApprovalRow>> {
    sqlx::query_as(select_approvals!(
        "WHERE ($1::uuid[] IS NULL OR team_id = ANY($1)) AND ($2::text IS NULL OR state = $2)
           AND ($3::text IS NULL OR team = $3) AND ($4::uuid IS NULL OR job_id < $4)
         ORDER BY job_id DESC LIMIT $5"
    ))
    .bind(teams)
    .bind(filter.state)
    .bind(&filter.team)
    .bind(window.after)
    .bind(window.rows())
    .fetch_all(db)
    .await
}
