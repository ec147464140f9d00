//! Figures across all the clusters that somebody may see.

use muster_core::{model::Timestamp, word_enum};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::{
    Db, Result,
    backoffs::is_pending,
    clusters::{from_earliest_end, from_failed_change, select_with_timers},
    usage::{FROM_RUNNING_SPANS, SUM_OF_NODES},
};

word_enum! {
    /// The most pressing first.
    pub enum Concern { Failed, RunFailed, ChangeFailed, Stuck, Blocked, AwaitingApproval, Expiring, Drifted }
}

#[derive(sqlx::FromRow)]
pub struct Worry {
    pub concern: Concern,
    pub cluster_id: Uuid,
    pub name: String,
    pub job_id: Option<Uuid>,
    pub detail: Option<String>,
    pub at: Option<Timestamp>,
    /// The number of all worries, including those beyond the query's limit.
    pub total: i64,
}

/// A failed cluster or run is listed for three days, or until its name is used again. The run of a due time stays until that
/// due time runs again. Each name of runs is listed once. The clusters that `watch` brought in are other tools' concern.
pub async fn worries(db: &mut Db, teams: Option<&[Uuid]>, limit: i64) -> Result<Vec<Worry>> {
    sqlx::query_as(concat!(
        "SELECT w.concern, w.cluster_id, coalesce((SELECT name FROM runs WHERE id = w.job_id), c.name) AS name, w.job_id,
                w.detail, w.at, count(*) OVER () AS total FROM (
             SELECT 1, 'failed', id, NULL::uuid, state_reason, ended_at FROM clusters c
             WHERE state = 'failed' AND ended_at > now() - interval '3 days'
               AND NOT EXISTS (SELECT FROM clusters WHERE team_id = c.team_id AND name = c.name AND id > c.id)
               AND NOT EXISTS (SELECT FROM runs JOIN jobs j USING (id) WHERE runs.cluster_id = c.id AND j.state = 'failed')
             UNION ALL
             SELECT 2, 'change_failed', c.id, f.id, f.error ->> 'message', f.ended_at FROM clusters c, LATERAL (SELECT f.*",
        from_failed_change!(),
        ") AS f WHERE c.id IN (SELECT cluster_id FROM jobs WHERE state = 'failed' AND NOT aside)
             UNION ALL
             (SELECT DISTINCT ON (c.team_id, r.name) 2, 'run_failed', c.id, j.id, j.error ->> 'message', j.ended_at
              FROM jobs j JOIN runs r USING (id) JOIN clusters c ON c.id = j.cluster_id
              WHERE j.state = 'failed' AND j.type = 'run' AND j.ended_at > now() - interval '3 days'
                AND CASE WHEN r.pipeline_id IS NOT NULL AND r.due_at IS NOT NULL THEN EXISTS (SELECT FROM due_times WHERE run_id = r.id)
                         ELSE NOT EXISTS (SELECT FROM runs later JOIN clusters its ON its.id = later.cluster_id
                                          WHERE later.name = r.name AND later.id > r.id AND its.team_id = c.team_id) END
              ORDER BY c.team_id, r.name, j.id DESC)
             UNION ALL
             SELECT 3, 'blocked', cluster_id, NULL, message, since FROM backoffs b WHERE reported AND ",
        is_pending!(),
        " UNION ALL
             SELECT 3, 'stuck', cluster_id, id, error ->> 'message', created_at FROM jobs
             WHERE ended_at IS NULL AND error IS NOT NULL AND created_at < now() - interval '1 minute'
             UNION ALL
             SELECT 4, 'awaiting_approval', j.cluster_id, j.id, a.reason, j.created_at
             FROM jobs j JOIN approvals a ON a.job_id = j.id WHERE j.state = 'awaiting_approval'
             UNION ALL
             SELECT 5, 'expiring', c.id, NULL, earliest.reason, earliest.at FROM clusters c, LATERAL (SELECT at, reason",
        from_earliest_end!(),
        ") AS earliest WHERE earliest.at < now() + interval '2 hours' AND c.id IN (",
        select_with_timers!("now() + interval '2 hours'"),
        ")
             UNION ALL
             SELECT 6, 'drifted', cluster_id, NULL, changes -> 0 ->> 'path', NULL FROM drifts
         ) AS w (rank, concern, cluster_id, job_id, detail, at)
         JOIN clusters c ON c.id = w.cluster_id
         WHERE ($1::uuid[] IS NULL OR c.team_id = ANY($1)) AND NOT c.found_by_watch
         ORDER BY w.rank, CASE WHEN w.concern = 'expiring' THEN w.at END, w.at DESC, c.id LIMIT $2",
    ))
    .bind(teams)
    .bind(limit)
    .fetch_all(db)
    .await
}

/// The live clusters of one kind. Pending clusters, such as those that await approval, cost nothing and are left out.
#[derive(sqlx::FromRow)]
pub struct Fleet {
    pub kind: String,
    pub simulated: bool,
    pub clusters: i64,
    pub nodes: i64,
    /// The total hourly cost of the clusters that have a price.
    pub hourly_cost: Option<f64>,
    pub unpriced: i64,
}

pub async fn fleets(db: &mut Db, teams: Option<&[Uuid]>) -> Result<Vec<Fleet>> {
    let is_counted = "c.ended_at IS NULL AND c.state <> 'pending' AND ($1::uuid[] IS NULL OR c.team_id = ANY($1))";
    sqlx::query_as(AssertSqlSafe(format!(
        "SELECT a.kind, a.simulated, sum(clusters)::bigint AS clusters, sum(nodes)::bigint AS nodes,
                sum(cost) AS hourly_cost, sum(unpriced)::bigint AS unpriced
         FROM (SELECT c.account_id, count(*), 0, sum(c.hourly_cost), count(*) - count(c.hourly_cost)
               FROM clusters c WHERE {is_counted} GROUP BY 1
               UNION ALL SELECT c.account_id, 0, {SUM_OF_NODES}, NULL, 0 {FROM_RUNNING_SPANS} AND {is_counted} GROUP BY 1
         ) AS part (account_id, clusters, nodes, cost, unpriced) JOIN accounts a ON a.id = account_id
         GROUP BY 1, 2 ORDER BY 5 DESC NULLS LAST, 1",
    )))
    .persistent(false)
    .bind(teams)
    .fetch_all(db)
    .await
}

/// Each team's name and monthly budget, for the teams that have a budget.
pub async fn budgets(db: &mut Db, teams: Option<&[Uuid]>) -> Result<Vec<(String, f64)>> {
    let query = "SELECT name, (policy -> 'monthly_budget')::float8 FROM teams
                 WHERE policy ? 'monthly_budget' AND ($1::uuid[] IS NULL OR id = ANY($1))";
    sqlx::query_as(query).bind(teams).fetch_all(db).await
}

/// A live cluster or a recent run of one user.
#[derive(sqlx::FromRow)]
pub struct OwnWork {
    pub is_run: bool,
    pub id: Uuid,
    pub name: String,
    pub state: String,
    pub at: Timestamp,
}

/// The owner's newest live clusters, and then their newest runs: up to `most` of each, from their last 100 clusters.
pub async fn own_work(db: &mut Db, owner: Uuid, teams: Option<&[Uuid]>, most: i64) -> Result<Vec<OwnWork>> {
    sqlx::query_as(
        "(SELECT false AS is_run, id, name, state, created_at AS at FROM (
              SELECT * FROM clusters WHERE owner_id = $1 AND ended_at IS NULL ORDER BY id DESC LIMIT 100) AS c
          WHERE ($2::uuid[] IS NULL OR team_id = ANY($2)) AND NOT EXISTS (SELECT FROM runs WHERE cluster_id = c.id)
          ORDER BY id DESC LIMIT $3)
         UNION ALL
         (SELECT true, r.id, r.name, CASE WHEN j.state IN ('queued', 'waiting') THEN 'running' ELSE j.state END, c.created_at
          FROM (SELECT * FROM clusters WHERE owner_id = $1 ORDER BY id DESC LIMIT 100) AS c
          JOIN runs r ON r.cluster_id = c.id JOIN jobs j ON j.id = r.id
          WHERE $2::uuid[] IS NULL OR c.team_id = ANY($2) ORDER BY c.id DESC LIMIT $3)",
    )
    .bind(owner)
    .bind(teams)
    .bind(most)
    .fetch_all(db)
    .await
}
