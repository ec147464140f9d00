//! Teams' policies, and what counts against them.

use muster_core::model::{BudgetState, ClusterState, GroupSpec, ObservedGroup, Policy};
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};

pub async fn of(db: &mut Db, team: Uuid) -> Result<Policy> {
    read(db, "SELECT policy FROM teams WHERE id = $1", team).await
}

/// Locks the team and returns its policy. The team's other clusters cannot grow until the commit.
pub async fn lock(db: &mut Db, team: Uuid) -> Result<Policy> {
    read(db, "SELECT policy FROM teams WHERE id = $1 FOR NO KEY UPDATE", team).await
}

async fn read(db: &mut Db, query: &'static str, team: Uuid) -> Result<Policy> {
    sqlx::query_scalar(query).bind(team).fetch_one(db).await.map(|Json(policy)| policy)
}

pub async fn set(db: &mut Db, team: Uuid, policy: &Policy) -> Result<()> {
    sqlx::query("UPDATE teams SET policy = $2 WHERE id = $1").bind(team).bind(Json(policy)).execute(db).await.map(drop)
}

/// What a live cluster asks for, and what its provider has been told.
#[derive(sqlx::FromRow)]
pub struct Reservation {
    pub id: Uuid,
    pub owner_id: Uuid,
    pub account_id: Uuid,
    pub region: String,
    pub state: ClusterState,
    #[sqlx(json)]
    pub groups: Vec<GroupSpec>,
    /// The observed groups of the cluster's current resource.
    #[sqlx(json)]
    pub observed: Vec<ObservedGroup>,
    /// The cluster has only its current resource, which runs the newest document or is one scale behind it.
    /// `observed` then has the sizes from before that scale.
    pub is_settled: bool,
}

/// Leaves out the clusters that Muster only watches.
pub async fn reservations(db: &mut Db, team: Uuid) -> Result<Vec<Reservation>> {
    sqlx::query(
        "SELECT c.id, c.owner_id, c.account_id, c.region, c.state, c.groups,
                coalesce(r.observed -> 'groups', '[]') AS observed,
                (coalesce(r.applied_revision, c.revision) = c.revision OR (r.applied_revision + 1 = c.revision AND r.observed IS NOT NULL
                     AND (SELECT cause FROM revisions WHERE cluster_id = c.id AND revision = c.revision) = 'scale'))
                AND NOT EXISTS (
                    SELECT FROM resources WHERE cluster_id = c.id AND role <> 'current' AND ended_at IS NULL) AS is_settled
         FROM clusters c LEFT JOIN resources r ON r.cluster_id = c.id AND r.role = 'current'
         WHERE c.team_id = $1 AND c.ended_at IS NULL AND NOT c.observe_only",
    )
    .bind(team)
    .fetch_all(db)
    .await
    .map(super::readable)
}

pub async fn budgets(db: &mut Db) -> Result<Vec<(Uuid, f64)>> {
    let query = "SELECT id, (policy -> 'monthly_budget')::float8 FROM teams WHERE policy ? 'monthly_budget'";
    sqlx::query_as(query).fetch_all(db).await
}

/// Returns true the first time this month that the team reaches `state` with a budget of this size.
pub async fn note_budget(db: &mut Db, team: Uuid, budget: f64, state: BudgetState) -> Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO budget_notices VALUES ($1, date_trunc('month', now() AT TIME ZONE 'UTC'), $2, $3)
         ON CONFLICT DO NOTHING",
    );
    Ok(insert.bind(team).bind(budget).bind(state).execute(db).await?.rows_affected() == 1)
}
