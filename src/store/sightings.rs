//! The clusters that providers have listed. They are stored so that a list is read once, and a cluster's tags too.

use std::time::Duration;

use muster_core::model::{Stray, Timestamp, Window};
use muster_providers::Listed;
use serde_json::json;
use uuid::Uuid;

use super::{Db, Result};

/// One account in one region, as one cloud identity.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub account: Uuid,
    pub identity: &'a str,
    pub region: &'a str,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Sighting {
    pub provider_id: String,
    pub name: String,
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub listed_at: Timestamp,
}

impl Sighting {
    pub fn listed(&self) -> Listed {
        Listed { provider_id: self.provider_id.clone(), name: self.name.clone(), ..Listed::default() }
    }
}

/// The sightings `s` of a site.
macro_rules! at_site {
    ($start:literal, $($rest:expr),*) => {
        concat!($start, " WHERE s.account_id = $1 AND s.identity = $2 AND s.region = $3 ", $($rest),*)
    };
}

/// Whether Muster has a record of the sighting `s`, or manages all of its machines through another kind.
macro_rules! is_known {
    () => {
        "(EXISTS (SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
                  WHERE r.provider_id = s.provider_id AND r.identity = s.identity AND r.region = s.region
                    AND c.state <> 'forgotten' OFFSET 0)
          OR EXISTS (SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
                     WHERE r.inner_id = s.provider_id AND r.region = s.region AND NOT r.is_inner_part
                       AND c.state <> 'forgotten' AND NOT c.found_by_watch OFFSET 0))"
    };
}

/// Whether Muster has managed the sighting `s`, and was told to forget it. Such a cluster keeps Muster's tags.
macro_rules! was_forgotten {
    () => {
        "EXISTS (SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
                 WHERE (r.provider_id = s.provider_id OR r.inner_id = s.provider_id) AND r.region = s.region
                   AND c.state = 'forgotten' AND NOT c.found_by_watch OFFSET 0)"
    };
}

/// Whether `watch` has yet to bring in the sighting `s`.
macro_rules! is_new {
    () => {
        concat!("NOT ", is_known!(), " AND (s.has_our_tag IS NOT TRUE OR ", was_forgotten!(), ")")
    };
}

macro_rules! bound {
    ($query:expr, $site:expr) => {
        $query.bind($site.account).bind($site.identity).bind($site.region)
    };
}

/// `installation` is this installation's id.
pub async fn put(db: &mut Db, site: Site<'_>, listed: &[Listed], installation: Uuid) -> Result<()> {
    let row = |it: &Listed| {
        json!({
            "provider_id": it.provider_id, "name": it.name.replace('\0', ""), "provider_state": it.provider_state,
            "created_at": it.created_at, "ended_at": it.ended_at, "weight": it.weight,
            "has_our_tag": it.installation.as_ref().map(|id| *id == installation.to_string()),
        })
    };
    let insert = sqlx::query(
        "INSERT INTO sightings AS s (account_id, identity, region, provider_id, name, provider_state, created_at, ended_at,
                                     weight, has_our_tag)
         SELECT DISTINCT ON (provider_id) $1, $2, $3, provider_id, name, provider_state, created_at, ended_at, weight, has_our_tag
         FROM jsonb_populate_recordset(NULL::sightings, $4)
         ON CONFLICT (account_id, region, provider_id) DO UPDATE SET identity = $2, name = excluded.name,
             provider_state = excluded.provider_state, created_at = excluded.created_at, ended_at = excluded.ended_at,
             weight = excluded.weight, has_our_tag = coalesce(excluded.has_our_tag, s.has_our_tag), listed_at = now()",
    );
    bound!(insert, site).bind(listed.iter().map(row).collect::<serde_json::Value>()).execute(db).await.map(drop)
}

/// Marks the clusters that a whole list no longer has as ended. The list began at `began_at`.
pub async fn end_unlisted(db: &mut Db, site: Site<'_>, began_at: Timestamp) -> Result<()> {
    let update =
        sqlx::query(at_site!("UPDATE sightings s SET ended_at = now()", "AND ended_at IS NULL AND listed_at < $4"));
    bound!(update, site).bind(began_at).execute(db).await.map(drop)
}

/// Deletes the ended clusters, except those that `watch` has yet to bring in. It wants those that ended after `from`.
pub async fn prune(db: &mut Db, site: Site<'_>, from: Option<Timestamp>) -> Result<()> {
    let delete = sqlx::query(at_site!(
        "DELETE FROM sightings s",
        "AND ended_at IS NOT NULL AND (ended_at < coalesce($4, 'infinity'::timestamptz) OR ",
        is_known!(),
        ")"
    ));
    bound!(delete, site).bind(from).execute(db).await.map(drop)
}

pub async fn delete(db: &mut Db, site: Site<'_>, provider_id: &str) -> Result<()> {
    let delete = sqlx::query(at_site!("DELETE FROM sightings s", "AND provider_id = $4"));
    bound!(delete, site).bind(provider_id).execute(db).await.map(drop)
}

pub async fn find(db: &mut Db, site: Site<'_>, provider_id: &str) -> Result<Option<Sighting>> {
    let select = sqlx::query_as(at_site!("SELECT * FROM sightings s", "AND provider_id = $4"));
    bound!(select, site).bind(provider_id).fetch_optional(db).await
}

pub async fn live(db: &mut Db, site: Site<'_>, window: &Window<String>) -> Result<Vec<Sighting>> {
    let select = sqlx::query_as(at_site!(
        "SELECT * FROM sightings s",
        "AND ended_at IS NULL AND provider_id > coalesce($4, '') ORDER BY provider_id LIMIT $5"
    ));
    bound!(select, site).bind(&window.after).bind(window.rows()).fetch_all(db).await
}

pub async fn count_live(db: &mut Db, site: Site<'_>) -> Result<i64> {
    let select = sqlx::query_scalar(at_site!("SELECT count(*) FROM sightings s", "AND ended_at IS NULL"));
    bound!(select, site).fetch_one(db).await
}

/// The live clusters that Muster has no live record of, and whose tags have not been read.
pub async fn with_unread_tags(db: &mut Db, site: Site<'_>) -> Result<Vec<Sighting>> {
    let select = sqlx::query_as(at_site!(
        "SELECT * FROM sightings s",
        "AND has_our_tag IS NULL AND ended_at IS NULL AND retry_at <= now() AND NOT EXISTS (
             SELECT FROM resources r
             WHERE r.provider_id = s.provider_id AND r.identity = s.identity AND r.region = s.region AND r.ended_at IS NULL)
         ORDER BY created_at DESC"
    ));
    bound!(select, site).fetch_all(db).await
}

/// The next clusters for `watch` to bring in: live ones before ended ones, and the most expensive first.
pub async fn next_to_watch(db: &mut Db, site: Site<'_>, from: Timestamp, limit: i64) -> Result<Vec<Sighting>> {
    let select = sqlx::query_as(at_site!(
        "SELECT * FROM sightings s",
        "AND retry_at <= now() AND coalesce(ended_at >= $4, true) AND ",
        is_new!(),
        " ORDER BY ended_at IS NOT NULL, weight DESC, created_at DESC LIMIT $5"
    ));
    bound!(select, site).bind(from).bind(limit).fetch_all(db).await
}

/// Stores and returns how many live clusters `watch` has yet to bring in, or with `of_ended` how many ended ones.
pub async fn count_waiting(db: &mut Db, site: Site<'_>, from: Timestamp, of_ended: bool) -> Result<i64> {
    let count = sqlx::query_scalar(at_site!(
        "WITH waiting AS (SELECT count(*) FROM sightings s",
        "AND retry_at <= now() AND coalesce(ended_at >= $4, true) AND (ended_at IS NOT NULL) = $5 AND ",
        is_new!(),
        "), noted AS (UPDATE listings SET waiting = (TABLE waiting) WHERE account_id = $1 AND region = $3 AND of_ended = $5)
         TABLE waiting"
    ));
    bound!(count, site).bind(from).bind(of_ended).fetch_one(db).await
}

pub async fn was_forgotten(db: &mut Db, region: &str, provider_id: &str) -> Result<bool> {
    let select =
        concat!("SELECT ", was_forgotten!(), " FROM (SELECT $1::text AS region, $2::text AS provider_id) AS s");
    sqlx::query_scalar(select).bind(region).bind(provider_id).fetch_one(db).await
}

pub async fn set_tagged(db: &mut Db, site: Site<'_>, provider_id: &str, has_our_tag: bool) -> Result<()> {
    let update = sqlx::query(at_site!("UPDATE sightings s SET has_our_tag = $5, error = NULL", "AND provider_id = $4"));
    bound!(update, site).bind(provider_id).bind(has_our_tag).execute(db).await.map(drop)
}

pub async fn postpone(db: &mut Db, site: Site<'_>, provider_id: &str, error: Option<&str>, by: Duration) -> Result<()> {
    let update = sqlx::query(at_site!(
        "UPDATE sightings s SET error = $5, retry_at = now() + make_interval(secs => $6)",
        "AND provider_id = $4"
    ));
    bound!(update, site).bind(provider_id).bind(error).bind(by.as_secs_f64()).execute(db).await.map(drop)
}

/// How many clusters `watch` could not bring in, and one of the causes.
pub async fn failures(db: &mut Db, site: Site<'_>) -> Result<(i64, Option<String>)> {
    let select = sqlx::query_as(at_site!(
        "SELECT count(*), min(error) FROM sightings s",
        "AND error IS NOT NULL AND ",
        is_new!()
    ));
    bound!(select, site).fetch_one(db).await
}

/// The live clusters that have this installation's tag. Leaves out those that the database explains: a live or
/// forgotten cluster, a cluster that ended so recently that lists may lag, a part of another cluster (such as a
/// MrScaler's EMR cluster), and everything in a region that has a create in doubt.
pub async fn strays(db: &mut Db) -> Result<Vec<Stray>> {
    // Nearly all are live clusters, which one join removes. Each of the few others then takes some index lookups.
    sqlx::query_as(
        "WITH unowned AS MATERIALIZED (
             SELECT * FROM sightings s WHERE has_our_tag AND ended_at IS NULL AND NOT EXISTS (
                 SELECT FROM resources WHERE provider_id = s.provider_id AND region = s.region AND identity = s.identity
                                         AND ended_at IS NULL))
         SELECT DISTINCT ON (s.identity, s.region, s.provider_id) s.*, a.name AS account, a.simulated
         FROM unowned s JOIN accounts a ON a.id = s.account_id AND a.identity = s.identity
         WHERE a.deleted_at IS NULL AND NOT EXISTS (
             SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
             WHERE r.region = s.region AND (r.provider_id = s.provider_id OR r.inner_id = s.provider_id)
               AND (r.ended_at IS NULL OR r.ended_at > now() - interval '10 minutes' OR c.state = 'forgotten') OFFSET 0)
           AND NOT EXISTS (SELECT FROM resources WHERE identity = s.identity AND region = s.region AND provider_id IS NULL
                                                   AND ended_at IS NULL OFFSET 0)",
    )
    .persistent(false)
    .fetch_all(db)
    .await
}
