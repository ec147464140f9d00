//! Counts of the clusters that match a filter, and their rows for a CSV file.

use muster_core::model::{ClusterFilter, InventoryKey, InventoryLine, InventoryRow};
use sqlx::QueryBuilder;
use uuid::Uuid;

use super::{
    Db, Result,
    clusters::{from_clusters, narrow, sort_key},
};

/// Adds each cluster's `running.nodes`.
const FROM: &str = concat!(
    from_clusters!(),
    "LEFT JOIN (",
    super::usage::select_running_nodes!(),
    ") AS running ON running.cluster_id = c.id WHERE true"
);

/// The most expensive first. Without `group_by`, there is one row at most.
pub async fn count(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ClusterFilter,
    group_by: Option<InventoryKey>,
) -> Result<Vec<InventoryRow>> {
    let value = group_by.map_or("NULL::text", |key| column(&key.to_string()));
    let is_billed = "c.ended_at IS NULL AND c.state <> 'pending'";
    let mut query = QueryBuilder::new(format!(
        "SELECT {value} AS value, count(*) AS clusters, count(*) FILTER (WHERE c.observe_only) AS watched,
                coalesce(sum(running.nodes), 0)::bigint AS nodes,
                round(coalesce(sum(c.hourly_cost) FILTER (WHERE {is_billed}), 0) * 1e6) / 1e6 AS hourly_cost,
                count(*) FILTER (WHERE {is_billed} AND c.hourly_cost IS NULL) AS unpriced_clusters {FROM}"
    ));
    narrow(&mut query, teams, filter);
    query.push(" GROUP BY 1 ORDER BY 5 DESC, 2 DESC, 1").build_query_as().fetch_all(db).await
}

/// Much cheaper than [`count`].
pub async fn size(db: &mut Db, teams: Option<&[Uuid]>, filter: &ClusterFilter) -> Result<i64> {
    let mut query = QueryBuilder::new(concat!("SELECT count(*)", from_clusters!(), "WHERE true"));
    narrow(&mut query, teams, filter);
    query.build_query_scalar().fetch_one(db).await
}

pub async fn lines(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ClusterFilter,
    limit: usize,
) -> Result<Vec<InventoryLine>> {
    let mut query = QueryBuilder::new(format!(
        "SELECT ARRAY[{}] AS texts, c.observe_only, a.simulated, coalesce(running.nodes, 0) AS nodes, c.created_at,
                c.ended_at, c.labels, CASE WHEN c.state <> 'forgotten' THEN c.hourly_cost END AS hourly_cost {FROM}",
        InventoryLine::TEXTS.map(column).join(", "),
    ));
    narrow(&mut query, teams, filter);
    let (sort, order) = filter.sorting();
    let first = sort_key(sort).map(|key| format!("{key} {order}, ")).unwrap_or_default();
    query.push(format!(" ORDER BY {first}c.id {order} LIMIT {limit}")).build_query_as().fetch_all(db).await
}

fn column(field: &str) -> &'static str {
    match field {
        "name" => "c.name",
        "provider_name" => "c.provider_name",
        "provider_id" => "r.provider_id",
        "kind" => "c.kind",
        "account" => "a.name",
        "region" => "c.region",
        "release" => "c.release",
        "team" => "t.name",
        "owner" => "coalesce(u.name, 'unknown')",
        "state" => "c.state",
        _ => "c.id::text",
    }
}
