//! Counts of the clusters that match a filter, and their rows for a CSV file.

use futures::TryStreamExt;
use muster_core::model::{ClusterFilter, InventoryKey, InventoryLine, InventoryRow};
use sqlx::QueryBuilder;
use uuid::Uuid;

use super::{
    Db, Result,
    cluster_lists::{FROM, narrow, order_of},
    has_no_values,
    usage::{FROM_RUNNING_SPANS, SUM_OF_NODES},
};

/// The most expensive first. Without `group_by`, there is one row at most.
///
/// The ended clusters are counted apart, so that one index can answer for them.
pub async fn count(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ClusterFilter,
    group_by: Option<InventoryKey>,
) -> Result<Vec<InventoryRow>> {
    let (key, value) = match group_by {
        None => ("NULL::text", "key"),
        Some(InventoryKey::Account) => ("c.account_id", "(SELECT name FROM accounts WHERE id = key)"),
        Some(InventoryKey::Team) => ("c.team_id", "(SELECT name FROM teams WHERE id = key)"),
        Some(InventoryKey::Owner) => ("c.owner_id", "coalesce((SELECT name FROM users WHERE id = key), 'unknown')"),
        Some(other) => (column(&other.to_string()), "key"),
    };
    let mut query = QueryBuilder::new(format!(
        "SELECT {value} AS value, sum(clusters)::bigint AS clusters, sum(watched)::bigint AS watched, sum(nodes)::bigint AS nodes,
                round(coalesce(sum(cost), 0) * 1e6) / 1e6 AS hourly_cost, sum(unpriced)::bigint AS unpriced_clusters FROM ("
    ));
    let counts = "count(*), count(*) FILTER (WHERE c.observe_only), 0";
    let live = format!(
        "SELECT {key}, {counts}, sum(c.hourly_cost) FILTER (WHERE c.state <> 'pending'),
                count(*) FILTER (WHERE c.state <> 'pending' AND c.hourly_cost IS NULL)
         FROM clusters c WHERE c.ended_at IS NULL"
    );
    let ended = format!(" UNION ALL SELECT {key}, {counts}, 0, 0 FROM clusters c WHERE c.ended_at IS NOT NULL");
    let nodes = format!(" UNION ALL SELECT {key}, 0, 0, {SUM_OF_NODES}, 0, 0 {FROM_RUNNING_SPANS}");
    for part in [Some(live), Some(ended).filter(|_| filter.ended != Some(false)), Some(nodes)].into_iter().flatten() {
        narrow(query.push(part), teams, filter);
        query.push(" GROUP BY 1");
    }
    query.push(") AS part (key, clusters, watched, nodes, cost, unpriced) GROUP BY 1 ORDER BY 5 DESC, 2 DESC, 1");
    query.build_query_as().persistent(false).fetch_all(db).await
}

/// Much cheaper than [`count`].
pub async fn size(db: &mut Db, teams: Option<&[Uuid]>, filter: &ClusterFilter) -> Result<i64> {
    let mut query = QueryBuilder::new("SELECT count(*) FROM clusters c WHERE true");
    narrow(&mut query, teams, filter);
    let is_plain = has_no_values(&query);
    query.build_query_scalar().persistent(is_plain).fetch_one(db).await
}

/// Hands each line on as it arrives, since all of them would take much memory.
pub async fn for_each_line(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ClusterFilter,
    mut take: impl FnMut(InventoryLine),
) -> Result<()> {
    let mut query = QueryBuilder::new(format!(
        "SELECT ARRAY[{}] AS texts, c.observe_only, a.simulated, coalesce(running.nodes, 0) AS nodes, c.created_at,
                c.ended_at, c.labels, CASE WHEN c.state <> 'forgotten' THEN c.hourly_cost END AS hourly_cost
         {FROM} JOIN teams t ON t.id = c.team_id JOIN accounts a ON a.id = c.account_id
         LEFT JOIN (SELECT c.id, {SUM_OF_NODES} AS nodes {FROM_RUNNING_SPANS} GROUP BY 1) AS running ON running.id = c.id
         WHERE true",
        InventoryLine::TEXTS.map(column).join(", "),
    ));
    narrow(&mut query, teams, filter);
    query.push(" ORDER BY ").push(order_of(filter));
    let mut lines = query.build_query_as().persistent(false).fetch(db);
    while let Some(line) = lines.try_next().await? {
        take(line);
    }
    Ok(())
}

fn column(field: &str) -> &'static str {
    match field {
        "name" => "c.name",
        "provider_name" => "c.provider_name",
        "provider_id" => "(SELECT provider_id FROM resources WHERE cluster_id = c.id AND role = 'current')",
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
