//! Findings, their dismissals, and when each cluster's findings are worked out again.

use std::time::Duration;

use muster_core::{
    model::{Finding, FindingCursor, FindingFilter, FindingType, UNKNOWN_USER, Window},
    savings::Edit,
};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::{Postgres, QueryBuilder, types::Json};
use uuid::Uuid;

use super::{Db, Result};

/// Has the cluster's findings worked out again soon.
pub async fn outdate(db: &mut Db, cluster: Uuid) -> Result<()> {
    let upsert = "INSERT INTO assessments (cluster_id) VALUES ($1)
                  ON CONFLICT (cluster_id) DO UPDATE SET due_at = now(), is_outdated = true, version = assessments.version + 1";
    sqlx::query(upsert).bind(cluster).execute(db).await.map(drop)
}

/// For a cluster that has shown work.
pub async fn outdate_if_idle(db: &mut Db, cluster: Uuid) -> Result<()> {
    let update = "UPDATE assessments SET due_at = now(), is_outdated = true, version = version + 1
                  WHERE cluster_id = $1 AND EXISTS (SELECT FROM findings WHERE cluster_id = $1 AND type = 'idle')";
    sqlx::query(update).bind(cluster).execute(db).await.map(drop)
}

/// Claims up to `most` clusters that are due. Each is due again after `again_in`.
pub async fn claim_due(db: &mut Db, most: i64, again_in: Duration) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(
        "WITH due AS MATERIALIZED (SELECT cluster_id FROM assessments WHERE due_at <= now() ORDER BY NOT is_outdated, due_at
                                   LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED)
         UPDATE assessments SET due_at = now() + make_interval(secs => $2) WHERE cluster_id IN (SELECT * FROM due)
         RETURNING cluster_id",
    )
    .bind(most)
    .bind(again_in.as_secs_f64())
    .fetch_all(db)
    .await
}

/// Up to `most` matching clusters whose findings are outdated.
pub async fn outdated(db: &mut Db, teams: Option<&[Uuid]>, filter: &FindingFilter, most: usize) -> Result<Vec<Uuid>> {
    let mut query =
        QueryBuilder::new("SELECT c.id FROM assessments JOIN clusters c ON c.id = cluster_id WHERE is_outdated");
    narrow_clusters(&mut query, teams, filter);
    query.push(" LIMIT ").push(most).build_query_scalar().fetch_all(db).await
}

/// Changes whenever the cluster's findings are outdated. A claim leaves it alone, so that a request which works out the
/// same findings beside a worker can still store them. `None` if the cluster has never had a cost.
pub async fn version(db: &mut Db, cluster: Uuid) -> Result<Option<i64>> {
    sqlx::query_scalar("SELECT version FROM assessments WHERE cluster_id = $1").bind(cluster).fetch_optional(db).await
}

#[derive(Serialize)]
pub struct NewFinding {
    #[serde(rename = "type")]
    pub finding_type: FindingType,
    pub summary: String,
    pub evidence: Map<String, Value>,
    pub at_provider: Option<String>,
    pub edits: Option<Vec<Edit>>,
    pub monthly_saving: Option<f64>,
    pub added_saving: f64,
}

/// Makes these the cluster's only findings, unless something has changed since `version` was read. Call it in a transaction.
pub async fn replace(
    db: &mut Db,
    (cluster, revision): (Uuid, i32),
    version: i64,
    found: &[NewFinding],
    again_in: Option<Duration>,
) -> Result<()> {
    let settle = match again_in {
        Some(_) => {
            "UPDATE assessments SET is_outdated = false, due_at = now() + make_interval(secs => $3) WHERE cluster_id = $1 AND version = $2"
        }
        None => "DELETE FROM assessments WHERE cluster_id = $1 AND version = $2 AND $3::float8 IS NULL",
    };
    let settle = sqlx::query(settle).bind(cluster).bind(version).bind(again_in.map(|pause| pause.as_secs_f64()));
    if settle.execute(&mut *db).await?.rows_affected() == 0 {
        return Ok(());
    }
    sqlx::query("DELETE FROM findings WHERE cluster_id = $1").bind(cluster).execute(&mut *db).await?;
    sqlx::query(
        "INSERT INTO findings (cluster_id, revision, type, summary, evidence, at_provider, edits, monthly_saving, added_saving)
         SELECT $1, $2, type, summary, evidence, at_provider, edits, monthly_saving, added_saving
         FROM json_populate_recordset(NULL::findings, $3::json)",
    )
    .bind(cluster)
    .bind(revision)
    .bind(serde_json::json!(found).to_string())
    .execute(db)
    .await
    .map(drop)
}

#[derive(sqlx::FromRow)]
pub struct FindingRow {
    #[sqlx(flatten)]
    pub finding: Finding,
    pub team_id: Uuid,
    pub kind: String,
    pub account: String,
    pub revision: i32,
    pub edits: Option<Json<Vec<Edit>>>,
}

/// A finding counts only while its cluster is live and at the revision that the finding is about.
const FROM: &str =
    " FROM findings f JOIN clusters c ON c.id = f.cluster_id AND c.revision = f.revision AND c.ended_at IS NULL
                     LEFT JOIN dismissals d ON d.cluster_id = f.cluster_id AND d.type = f.type";

pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &FindingFilter,
    window: &Window<FindingCursor>,
) -> Result<Vec<FindingRow>> {
    let mut query = QueryBuilder::new(format!(
        "SELECT f.cluster_id, f.type, f.revision, f.summary, f.evidence, f.edits, f.monthly_saving, c.name AS cluster, c.team_id,
                c.kind, c.provider_name, CASE WHEN c.observe_only OR a.read_only THEN f.at_provider END AS at_provider,
                (SELECT name FROM teams WHERE id = c.team_id) AS team, a.name AS account, a.simulated,
                coalesce((SELECT name FROM users WHERE id = c.owner_id), '{UNKNOWN_USER}') AS owner,
                CASE WHEN d.type IS NOT NULL THEN to_jsonb(d) END AS dismissal
         {FROM} JOIN accounts a ON a.id = c.account_id"
    ));
    narrow(&mut query, teams, filter);
    if let Some(after) = &window.after {
        query.push(" AND (coalesce(f.monthly_saving, -1), f.cluster_id, f.type) < (").push_bind(after.saving);
        query.push(", ").push_bind(after.cluster).push(", ").push_bind(&after.finding_type).push(")");
    }
    super::close(&mut query, "coalesce(f.monthly_saving, -1) DESC, f.cluster_id DESC, f.type DESC", window);
    query.build_query_as().fetch_all(db).await
}

/// How many findings match, and what they save together. A cluster has one finding of a type, so those never overlap.
pub async fn total(db: &mut Db, teams: Option<&[Uuid]>, filter: &FindingFilter) -> Result<(i64, f64)> {
    let saving = if filter.finding_type.is_some() { "monthly_saving" } else { "added_saving" };
    let mut query = QueryBuilder::new(format!(
        "SELECT count(*), coalesce(sum(f.{saving}) FILTER (WHERE d.type IS NULL), 0) {FROM}"
    ));
    narrow(&mut query, teams, filter);
    query.build_query_as().fetch_one(db).await
}

fn narrow(query: &mut QueryBuilder<Postgres>, teams: Option<&[Uuid]>, filter: &FindingFilter) {
    query.push(if filter.dismissed == Some(true) { " WHERE d.type IS NOT NULL" } else { " WHERE d.type IS NULL" });
    if let Some(finding_type) = filter.finding_type {
        query.push(" AND f.type = ").push_bind(finding_type);
    }
    narrow_clusters(query, teams, filter);
}

fn narrow_clusters(query: &mut QueryBuilder<Postgres>, teams: Option<&[Uuid]>, filter: &FindingFilter) {
    if let Some(teams) = teams {
        query.push(" AND c.team_id = ANY(").push_bind(teams).push(")");
    }
    if let Some(team) = &filter.team {
        query
            .push(" AND c.team_id = (SELECT id FROM teams WHERE name = ")
            .push_bind(team.trim().to_lowercase())
            .push(")");
    }
    match filter.cluster.as_deref().map(|cluster| Uuid::try_parse(cluster).map_err(|_| cluster)) {
        Some(Ok(id)) => _ = query.push(" AND c.id = ").push_bind(id),
        Some(Err(name)) => _ = query.push(" AND ").push_bind(name).push(" IN (c.name, c.provider_name)"),
        None => {}
    }
}

pub async fn dismissed_types(db: &mut Db, cluster: Uuid) -> Result<Vec<FindingType>> {
    sqlx::query_scalar("SELECT type FROM dismissals WHERE cluster_id = $1").bind(cluster).fetch_all(db).await
}

/// Returns whether the cluster has such a finding.
pub async fn dismiss(db: &mut Db, cluster: Uuid, finding_type: FindingType, reason: &str, by: &str) -> Result<bool> {
    let upsert = sqlx::query(
        "INSERT INTO dismissals (cluster_id, type, reason, dismissed_by)
         SELECT cluster_id, type, $3, $4 FROM findings WHERE cluster_id = $1 AND type = $2
         ON CONFLICT (cluster_id, type) DO UPDATE SET reason = $3, dismissed_by = $4, dismissed_at = now()",
    );
    Ok(upsert.bind(cluster).bind(finding_type).bind(reason).bind(by).execute(db).await?.rows_affected() > 0)
}

pub async fn restore(db: &mut Db, cluster: Uuid, finding_type: FindingType) -> Result<()> {
    let delete = sqlx::query("DELETE FROM dismissals WHERE cluster_id = $1 AND type = $2");
    delete.bind(cluster).bind(finding_type).execute(db).await.map(drop)
}
