//! The usage ledger. A span is opened and closed, and never pruned. Only a price that a watched cluster lacked is filled
//! in later.
//!
//! Times are statement times, since a transaction that waited for the cluster's lock began before the previous write.

use muster_core::{
    cost::{Part, Running},
    model::{Tags, Timestamp},
};
use serde::Serialize;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result, clusters::ClusterRow};

/// The columns `cost`, `priced_node_hours` and `unpriced_node_hours` of the cluster `c` so far. No row if it has no span.
macro_rules! select_spending {
    () => {
        "SELECT sum(hourly_cost * hours) AS cost, sum(priced_nodes * hours) AS priced_node_hours,
                sum(unpriced_nodes * hours) AS unpriced_node_hours
         FROM usage_spans s, date_part('epoch', least(s.ended_at, statement_timestamp()) - s.started_at) AS seconds,
              LATERAL (SELECT seconds / 3600 AS hours) AS h
         WHERE s.cluster_id = c.id HAVING count(*) > 0"
    };
}
pub(super) use select_spending;

/// The open spans `s` whose nodes run, each with its cluster `c`. The ledger also has those that start or shut down.
/// Naming the few ended clusters keeps PostgreSQL from reading them all, and the `CASE` reads few observations.
pub(super) const FROM_RUNNING_SPANS: &str = " FROM usage_spans s JOIN clusters c ON c.id = s.cluster_id
    WHERE s.ended_at = 'infinity' AND (c.ended_at IS NULL OR c.id = ANY(ARRAY(
        SELECT cluster_id FROM usage_spans WHERE ended_at = 'infinity' EXCEPT SELECT id FROM clusters WHERE ended_at IS NULL))) AND CASE
        WHEN c.state = 'running' AND s.resource_id NOT IN (SELECT id FROM resources WHERE role <> 'current' AND ended_at IS NULL)
        THEN true
        ELSE (SELECT ended_at IS NULL AND coalesce(observed ->> 'phase', 'starting') IN ('starting', 'resuming', 'ending')
              FROM resources WHERE id = s.resource_id) IS NOT TRUE END";
pub(super) const SUM_OF_NODES: &str = "sum(s.priced_nodes + s.unpriced_nodes)";

/// The part of a span that can change while its resource runs.
#[derive(Debug, PartialEq, Serialize, sqlx::FromRow)]
pub struct Usage {
    pub resource_id: Uuid,
    cluster: String,
    team_id: Uuid,
    /// The nil id if the owner is unknown.
    owner_id: Uuid,
    account_id: Uuid,
    provider_name: Option<String>,
    #[sqlx(json)]
    labels: Tags,
    simulated: bool,
    is_watched: bool,
    hourly_cost: f64,
    priced_nodes: i32,
    unpriced_nodes: i32,
    lacks_disks: bool,
    #[sqlx(json(nullable))]
    parts: Option<Vec<Part>>,
}

impl Usage {
    pub fn new(cluster: &ClusterRow, resource_id: Uuid, mut running: Running) -> Self {
        let column = |nodes: u32| i32::try_from(nodes).unwrap_or(i32::MAX);
        // A short number comes back from JSON as it was, so an unchanged span compares equal.
        running.parts.iter_mut().for_each(|part| part.hourly = part.hourly.map(|cost| (cost * 1e9).round() / 1e9));
        Self {
            resource_id,
            cluster: cluster.name.clone(),
            team_id: cluster.team_id,
            owner_id: cluster.owner_id.unwrap_or_default(),
            account_id: cluster.account_id,
            provider_name: cluster.provider_name.clone(),
            labels: cluster.labels.clone(),
            simulated: cluster.simulated,
            is_watched: cluster.found_by_watch,
            hourly_cost: running.hourly_cost,
            priced_nodes: column(running.priced_nodes),
            unpriced_nodes: column(running.unpriced_nodes),
            lacks_disks: running.lacks_disks(),
            parts: Some(running.parts),
        }
    }
}

#[derive(Serialize)]
pub struct Span<'a> {
    #[serde(flatten)]
    pub usage: &'a Usage,
    /// `None` for a span that begins now, and stays open.
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub is_assumed: bool,
}

pub async fn open_spans(db: &mut Db, cluster: Uuid) -> Result<Vec<Usage>> {
    let select = sqlx::query_as("SELECT * FROM usage_spans WHERE cluster_id = $1 AND ended_at = 'infinity'");
    select.bind(cluster).fetch_all(db).await
}

pub async fn insert(db: &mut Db, cluster: Uuid, spans: &[Span<'_>]) -> Result<()> {
    sqlx::query(
        "INSERT INTO usage_spans (cluster_id, kind, region, started_at, ended_at, resource_id, cluster, team_id, owner_id,
                                  account_id, provider_name, labels, simulated, is_watched, hourly_cost, priced_nodes,
                                  unpriced_nodes, lacks_disks, parts, is_assumed, run)
         SELECT c.id, c.kind, c.region, coalesce(s.started_at, statement_timestamp()), coalesce(s.ended_at, 'infinity'),
                s.resource_id, s.cluster, s.team_id, s.owner_id, s.account_id, s.provider_name, s.labels, s.simulated,
                s.is_watched, s.hourly_cost, s.priced_nodes, s.unpriced_nodes, s.lacks_disks, s.parts, s.is_assumed,
                (SELECT name FROM runs WHERE cluster_id = $1)
         FROM clusters c, jsonb_populate_recordset(NULL::usage_spans, $2) AS s WHERE c.id = $1",
    )
    .bind(cluster)
    .bind(Json(spans))
    .execute(db)
    .await
    .map(drop)
}

/// The span of a watched cluster ends when its provider says, if that is earlier.
pub async fn close(db: &mut Db, resource: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE usage_spans SET ended_at = greatest(started_at,
             least(statement_timestamp(), (SELECT ended_at FROM resources WHERE id = $1 AND is_watched)))
         WHERE resource_id = $1 AND ended_at = 'infinity'",
    )
    .bind(resource)
    .execute(db)
    .await
    .map(drop)
}

/// Ends the resource's span at a time that its provider has named, unless that time is still to come.
pub async fn close_at(db: &mut Db, resource: Uuid, at: Timestamp) -> Result<()> {
    let update = "UPDATE usage_spans SET ended_at = greatest(started_at, least(statement_timestamp(), $2))
                  WHERE resource_id = $1 AND ended_at = 'infinity'";
    sqlx::query(update).bind(resource).bind(at).execute(db).await.map(drop)
}

/// A span begins when the provider accepts a cluster, which is before the provider has told the cluster's name.
pub async fn fill_in_provider_name(db: &mut Db, cluster: Uuid) -> Result<()> {
    let update = "UPDATE usage_spans SET provider_name = (SELECT provider_name FROM clusters WHERE id = $1)
                  WHERE cluster_id = $1 AND provider_name IS NULL AND ended_at = 'infinity'";
    sqlx::query(update).bind(cluster).execute(db).await.map(drop)
}

/// A closed span of a watched cluster that lacks a price.
#[derive(sqlx::FromRow)]
pub struct Unpriced {
    pub id: i64,
    pub account_id: Uuid,
    pub region: String,
    pub zone: Option<String>,
    #[sqlx(json)]
    pub parts: Vec<Part>,
}

/// Up to 1,000 spans whose id is above `after`, by id.
pub async fn unpriced_of_watched(db: &mut Db, kind: &str, account: Uuid, after: i64) -> Result<Vec<Unpriced>> {
    sqlx::query_as(
        "SELECT s.id, s.account_id, s.region, s.parts, r.observed -> 'outputs' ->> 'availability_zone' AS zone
         FROM usage_spans s JOIN resources r ON r.id = s.resource_id
         WHERE s.kind = $1 AND s.is_watched AND (s.unpriced_nodes > 0 OR s.lacks_disks) AND s.ended_at <> 'infinity'
           AND s.account_id = $2 AND s.id > $3 ORDER BY s.id LIMIT 1000",
    )
    .bind(kind)
    .bind(account)
    .bind(after)
    .fetch_all(db)
    .await
}

pub async fn set_price(db: &mut Db, span: i64, running: &Running) -> Result<()> {
    sqlx::query(
        "UPDATE usage_spans SET hourly_cost = $2, priced_nodes = $3, unpriced_nodes = $4, lacks_disks = $5, parts = $6 WHERE id = $1",
    )
    .bind(span)
    .bind(running.hourly_cost)
    .bind(i64::from(running.priced_nodes))
    .bind(i64::from(running.unpriced_nodes))
    .bind(running.lacks_disks())
    .bind(Json(&running.parts))
    .execute(db)
    .await
    .map(drop)
}

/// What counts towards the team's budget.
pub async fn spent_this_month(db: &mut Db, team: Uuid) -> Result<f64> {
    sqlx::query_scalar(
        "SELECT coalesce(sum(hourly_cost * greatest(0, date_part('epoch',
                    least(ended_at, statement_timestamp()) - greatest(started_at, first_day)))), 0) / 3600
         FROM usage_spans, date_trunc('month', now(), 'UTC') AS first_day
         WHERE team_id = $1 AND NOT is_watched AND ended_at > date_trunc('month', now(), 'UTC')",
    )
    .bind(team)
    .fetch_one(db)
    .await
}

/// A span, cut to a period.
#[derive(sqlx::FromRow)]
pub struct Stretch {
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub nodes: i32,
    pub hourly_cost: f64,
}

pub async fn stretches(db: &mut Db, cluster: Uuid, from: Timestamp, to: Timestamp) -> Result<Vec<Stretch>> {
    let query = "SELECT greatest(started_at, $2) AS started_at, least(ended_at, $3) AS ended_at,
                        priced_nodes + unpriced_nodes AS nodes, hourly_cost
                 FROM usage_spans WHERE cluster_id = $1 AND ended_at > $2 AND started_at < $3";
    sqlx::query_as(query).bind(cluster).bind(from).bind(to).fetch_all(db).await
}
