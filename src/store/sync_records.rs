//! Which clusters the sync reads, what it needs to read one, and its note that nothing has changed. Each is one statement.

use std::time::Duration;

use muster_core::model::Timestamp;
use muster_providers::Handle;
use serde_json::Value;
use uuid::Uuid;

use super::{
    Db, Result,
    clusters::{ClusterRow, select_clusters},
    revisions::{Sealed, select_unapplied},
    sightings::Site,
    steps::awaits_news,
    watches::needs_full_read,
};

/// Just enough of a resource to decide when to read it: an account may have thousands.
#[derive(sqlx::FromRow)]
pub struct Unattended {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub found_by_watch: bool,
    /// The provider's list does not show the state that was last observed.
    pub may_have_changed: bool,
}

/// Whether no job is managing the resource `r`. A job that waits because Muster is paused does not count, unless it is
/// creating something or has an open intent. In those cases only that job can interpret an observation.
macro_rules! no_job_attends {
    () => {
        "NOT EXISTS (SELECT FROM jobs WHERE cluster_id = r.cluster_id AND ended_at IS NULL AND NOT aside
                     AND ((SELECT paused_at IS NULL FROM installation) OR state = 'running' OR type = 'replace'
                          OR r.ready_at IS NULL OR r.on_trial
                          OR EXISTS (SELECT FROM intents WHERE resource_id = r.id AND state = 'open')))"
    };
}

pub async fn is_unattended(db: &mut Db, id: Uuid) -> Result<bool> {
    let query = concat!("SELECT ", no_job_attends!(), " FROM resources r WHERE id = $1");
    sqlx::query_scalar(query).bind(id).fetch_one(db).await
}

/// The site's live resources that no job is managing, in the order in which to read them: first those that may have
/// changed. Then the one that was read longest ago, where waiting weighs more for a managed or expensive cluster.
pub async fn unattended(db: &mut Db, site: Site<'_>) -> Result<Vec<Unattended>> {
    sqlx::query_as(concat!(
        "SELECT r.id, r.cluster_id, c.found_by_watch,
                coalesce(s.ended_at IS NOT NULL OR (s.listed_at > r.observed_at
                         AND s.provider_state IS DISTINCT FROM r.observed ->> 'provider_state'), true) AS may_have_changed
         FROM resources r JOIN clusters c ON c.id = r.cluster_id
         LEFT JOIN sightings s ON s.account_id = $1 AND s.region = r.region AND s.provider_id = r.provider_id
         WHERE c.account_id = $1 AND r.identity = $2 AND r.region = $3 AND c.ended_at IS NULL AND r.ended_at IS NULL
           AND r.memo IS NOT NULL AND r.role = 'current' AND ",
        no_job_attends!(),
        " ORDER BY may_have_changed DESC,
             (date_part('epoch', now() - r.observed_at) + CASE WHEN EXISTS (SELECT FROM steering WHERE cluster_id = c.id) THEN 300 ELSE 0 END)
             * (1 + ln(1 + coalesce(c.hourly_cost, 0))) * CASE WHEN c.found_by_watch THEN 1 ELSE 10 END DESC NULLS FIRST",
    ))
    .bind(site.account)
    .bind(site.identity)
    .bind(site.region)
    .fetch_all(db)
    .await
}

#[derive(sqlx::FromRow)]
pub struct SyncRecord {
    #[sqlx(flatten)]
    pub cluster: ClusterRow,
    /// For `History::with_revisions`.
    pub revisions: Vec<Sealed>,
    /// Of the resource.
    pub version: i32,
    memo: Value,
    /// The oldest revision for which a call has changed the resource so recently that reads may not show it yet.
    pub recent_revision: Option<i32>,
    /// `None` unless `watch` brought the cluster in.
    pub needs_full_read: Option<bool>,
}

impl SyncRecord {
    pub fn handle(&self) -> Handle<Value> {
        Handle { provider_id: self.cluster.provider_id.clone(), adapter_state: self.memo.clone() }
    }
}

/// `None` unless the resource is live, and is its cluster's current one. `read_lag` is how long reads may lag behind a call.
pub async fn of(db: &mut Db, resource: Uuid, read_lag: Duration) -> Result<Option<SyncRecord>> {
    let query = select_clusters!(
        lean concat!(
            ", r.version, r.memo, (SELECT ",
            needs_full_read!(),
            " FROM watches WHERE cluster_id = c.id) AS needs_full_read,
             (SELECT min(revision) FROM intents WHERE resource_id = r.id AND NOT creates
                AND settled_at > now() - make_interval(secs => $2)) AS recent_revision, ",
            select_unapplied!()
        ),
        "WHERE r.id = $1 AND r.ended_at IS NULL AND r.memo IS NOT NULL"
    );
    sqlx::query_as(query).bind(resource).bind(read_lag.as_secs_f64()).fetch_optional(db).await
}

/// Call last in the transaction that has recorded an observation in full.
pub async fn set_digest(db: &mut Db, resource: Uuid, digest: &[u8]) -> Result<()> {
    let update = sqlx::query("UPDATE resources SET synced_digest = $2, synced_version = version WHERE id = $1");
    update.bind(resource).bind(digest).execute(db).await.map(drop)
}

/// An observation that may be the same as the last one.
pub struct Repeated<'a> {
    pub resource: Uuid,
    /// The resource's version before the provider was asked.
    pub version: i32,
    pub digest: &'a [u8],
    /// When users are to be told of the provider's timer.
    pub warn_at: Option<Timestamp>,
    /// The observation has replies for the EMR endpoint.
    pub has_replies: bool,
    pub has_worked: bool,
}

/// Moves the observation's time on if the last record had the same digest, and nothing has fallen due since.
/// Returns whether steps await news, or `None` if the observation has to be recorded in full.
pub async fn confirm(db: &mut Db, repeated: Repeated<'_>) -> Result<Option<bool>> {
    sqlx::query_scalar(concat!(
        "WITH same AS (
             UPDATE resources r SET observed_at = now(), version = r.version + 1, synced_version = r.version + 1 FROM clusters c
             WHERE r.id = $1 AND c.id = r.cluster_id AND r.version = $3 AND r.synced_version = $3 AND r.synced_digest = $4
               AND r.role = 'current' AND r.ended_at IS NULL AND (r.observed_at < $5 AND $5 <= now()) IS NOT TRUE
               AND (NOT $6 OR coalesce((SELECT cluster IS NOT NULL FROM descriptions WHERE resource_id = $1),
                                       NOT EXISTS (SELECT FROM access_keys WHERE account_id = c.account_id AND team_id = c.team_id)))
               AND ",
        no_job_attends!(),
        " RETURNING c.id),
         described AS (UPDATE descriptions SET described_at = now() FROM same WHERE resource_id = $1 AND $6)
         SELECT ",
        awaits_news!("same.id"),
        " FROM same"
    ))
    .bind(repeated.resource)
    .bind(repeated.has_worked)
    .bind(repeated.version)
    .bind(repeated.digest)
    .bind(repeated.warn_at)
    .bind(repeated.has_replies)
    .fetch_optional(db)
    .await
}
