//! Events, numbered in the order in which they are committed.

use muster_core::model::{Event, EventOrder, EventType, Timestamp, Window};
use uuid::Uuid;

use super::{Db, Result, signals};

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT e.id, e.type, e.message, e.cluster_id, e.job_id, e.actor, e.created_at,
                    c.name AS cluster_name, t.id AS team_id, t.name AS team
             FROM events e LEFT JOIN clusters c ON c.id = e.cluster_id
             JOIN teams t ON t.id = coalesce(c.team_id, e.team_id) ",
            $rest
        )
    };
}

pub struct NewEvent {
    pub cluster_id: Option<Uuid>,
    /// Set only for an event that belongs to no cluster.
    pub team_id: Option<Uuid>,
    pub job_id: Option<Uuid>,
    pub pipeline_id: Option<Uuid>,
    pub event_type: EventType,
    pub message: String,
}

/// Must be the last thing in its transaction. It holds a lock until the commit, so that no event with a lower id can
/// become visible later, which a reader that follows a cursor would miss.
pub async fn append(db: &mut Db, actor: &str, events: &[NewEvent]) -> Result<()> {
    // A row gets its id as it leaves the join, which is after the lock has been taken.
    sqlx::query(
        "WITH turn AS MATERIALIZED (SELECT pg_advisory_xact_lock('events'::regclass::oid::bigint), pg_notify($6, ''))
         INSERT INTO events (cluster_id, job_id, type, message, team_id, pipeline_id, actor)
         SELECT new.*, $5 FROM turn, unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $7::uuid[], $8::uuid[]) AS new",
    )
    .bind(events.iter().map(|event| event.cluster_id).collect::<Vec<_>>())
    .bind(events.iter().map(|event| event.job_id).collect::<Vec<_>>())
    .bind(events.iter().map(|event| event.event_type.name()).collect::<Vec<_>>())
    .bind(events.iter().map(|event| event.message.as_str()).collect::<Vec<_>>())
    .bind(actor)
    .bind(signals::EVENTS)
    .bind(events.iter().map(|event| event.team_id).collect::<Vec<_>>())
    .bind(events.iter().map(|event| event.pipeline_id).collect::<Vec<_>>())
    .execute(db)
    .await
    .map(drop)
}

pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    cluster: Option<Uuid>,
    order: EventOrder,
    window: &Window<i64>,
) -> Result<Vec<Event>> {
    let mut query = sqlx::QueryBuilder::new(select_events!("WHERE true"));
    let (beyond, direction) = if order == EventOrder::Newest { ("<", "e.id DESC") } else { (">", "e.id") };
    if let Some(teams) = teams {
        query.push(" AND t.id = ANY(").push_bind(teams).push(")");
    }
    if let Some(cluster) = cluster {
        query.push(" AND e.cluster_id = ").push_bind(cluster);
    }
    if let Some(after) = window.after {
        query.push(" AND e.id ").push(beyond).push_bind(after);
    }
    super::close(&mut query, direction, window);
    query.build_query_as().fetch_all(db).await
}

/// Newest first.
pub async fn newest_after(db: &mut Db, id: i64, limit: usize) -> Result<Vec<Event>> {
    let query = sqlx::query_as(select_events!("WHERE e.id > $1 ORDER BY e.id DESC LIMIT $2"));
    query.bind(id).bind(i64::try_from(limit).unwrap_or(i64::MAX)).fetch_all(db).await
}

/// Newest first.
pub async fn of_type(db: &mut Db, cluster: Uuid, of: EventType, since: Timestamp, limit: i64) -> Result<Vec<Event>> {
    let query =
        select_events!("WHERE e.cluster_id = $1 AND e.type = $2 AND e.created_at > $3 ORDER BY e.id DESC LIMIT $4");
    sqlx::query_as(query).bind(cluster).bind(of.name()).bind(since).bind(limit).fetch_all(db).await
}

/// The newest events of these types. Searches only the last `depth` events, to avoid a full scan for a quiet team.
pub async fn notable(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    types: &[EventType],
    depth: i64,
    limit: i64,
) -> Result<Vec<Event>> {
    let mut query = sqlx::QueryBuilder::new(select_events!("WHERE e.type = ANY("));
    query.push_bind(types.iter().map(|it| it.name()).collect::<Vec<_>>()).push(")");
    if let Some(teams) = teams {
        query.push(" AND t.id = ANY(").push_bind(teams).push(")");
    }
    query.push(format!(" AND e.id > (SELECT max(id) FROM events) - {depth} ORDER BY e.id DESC LIMIT {limit}"));
    query.build_query_as().fetch_all(db).await
}

pub async fn latest_id(db: &mut Db) -> Result<i64> {
    sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM events").fetch_one(db).await
}
