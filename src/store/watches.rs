//! The clusters that an account's `watch` brought in, and that nobody has adopted.

use muster_core::model::{GrantedTeam, Placement, Tags, Timestamp};
use muster_providers::Profile;
use uuid::Uuid;

use super::{Db, Result, clusters::NewCluster, sightings::Site};

/// A watched cluster's settings are read in full once in this many rounds of the sync.
const ROUNDS_BETWEEN_READS: f64 = 30.0;

#[derive(sqlx::FromRow)]
pub struct WatchRow {
    pub lacks_past: bool,
    /// A short read would not do, because a full read is due, the last one had gaps, or the past is still to count.
    pub needs_full_read: bool,
}

pub async fn insert(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query("INSERT INTO watches (cluster_id) VALUES ($1)").bind(cluster).execute(db).await.map(drop)
}

macro_rules! needs_full_read {
    () => {
        "read_due_at <= now() OR gaps <> '{}' OR lacks_past"
    };
}
pub(super) use needs_full_read;

pub async fn of(db: &mut Db, cluster: Uuid) -> Result<Option<WatchRow>> {
    let query =
        concat!("SELECT lacks_past, ", needs_full_read!(), " AS needs_full_read FROM watches WHERE cluster_id = $1");
    sqlx::query_as(query).bind(cluster).fetch_optional(db).await
}

/// `past_under` is the version of the account under which the past was counted. A newer one may have a longer `history`.
pub async fn note_read(db: &mut Db, cluster: Uuid, gaps: &[String], past_under: Option<i32>) -> Result<()> {
    sqlx::query(
        "UPDATE watches SET gaps = $2, lacks_past = lacks_past AND a.version IS DISTINCT FROM $3,
             read_due_at = now() + make_interval(secs => a.refresh_seconds * $4)
         FROM clusters c JOIN accounts a ON a.id = c.account_id WHERE cluster_id = $1 AND c.id = $1",
    )
    .bind(cluster)
    .bind(gaps)
    .bind(past_under)
    .bind(ROUNDS_BETWEEN_READS)
    .execute(db)
    .await
    .map(drop)
}

/// The account's `history` has grown, so its live clusters have more of a past to count.
pub async fn want_past(db: &mut Db, account: Uuid) -> Result<()> {
    let update = "UPDATE watches SET lacks_past = true FROM clusters c WHERE c.id = cluster_id AND c.account_id = $1 AND c.ended_at IS NULL";
    sqlx::query(update).bind(account).execute(db).await.map(drop)
}

pub async fn make_due(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query("UPDATE watches SET read_due_at = now() WHERE cluster_id = $1")
        .bind(cluster)
        .execute(db)
        .await
        .map(drop)
}

/// A person has chosen the cluster's team or owner, so its tags no longer do.
pub async fn pin(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query("UPDATE watches SET follows_tags = false WHERE cluster_id = $1")
        .bind(cluster)
        .execute(db)
        .await
        .map(drop)
}

pub async fn granted_teams(db: &mut Db, account: Uuid) -> Result<Vec<GrantedTeam>> {
    sqlx::query_as(
        "SELECT t.id, t.name, (SELECT coalesce(jsonb_agg(jsonb_build_object('id', u.id, 'name', u.name, 'email', u.email)
                                                         ORDER BY u.created_at), '[]')
                               FROM memberships m JOIN users u ON u.id = m.user_id
                               WHERE m.team_id = t.id AND m.role <> 'viewer' AND NOT u.disabled) AS people
         FROM account_teams g JOIN teams t ON t.id = g.team_id WHERE g.account_id = $1 ORDER BY t.id",
    )
    .bind(account)
    .fetch_all(db)
    .await
}

#[derive(sqlx::FromRow)]
pub struct Placed {
    pub id: Uuid,
    #[sqlx(flatten)]
    pub placement: Placement,
    #[sqlx(json)]
    pub labels: Tags,
}

/// The live clusters of the account whose tags decide their team, or only `cluster`. A person's choice holds only while
/// the chosen team has the account.
pub async fn placed_by_tags(db: &mut Db, account: Uuid, cluster: Option<Uuid>) -> Result<Vec<Placed>> {
    let mut query = sqlx::QueryBuilder::new(
        "SELECT c.id, c.team_id, c.owner_id, c.labels FROM watches w JOIN clusters c ON c.id = w.cluster_id
         WHERE (w.follows_tags OR NOT EXISTS (SELECT FROM account_teams WHERE account_id = c.account_id AND team_id = c.team_id))
           AND c.ended_at IS NULL AND c.account_id = ",
    );
    query.push_bind(account);
    if let Some(cluster) = cluster {
        query.push(" AND c.id = ").push_bind(cluster);
    }
    query.build_query_as().fetch_all(db).await
}

/// Turns the record into that of an adopted cluster. It keeps its id, and with that its history.
pub async fn promote(db: &mut Db, adopted: &NewCluster<'_>) -> Result<()> {
    sqlx::query(
        "WITH unwatched AS (DELETE FROM watches WHERE cluster_id = $1)
         UPDATE clusters SET found_by_watch = false, name = $2, team_id = $3, owner_id = $4, account_id = $5 WHERE id = $1",
    )
    .bind(adopted.id)
    .bind(adopted.name)
    .bind(adopted.team_id)
    .bind(adopted.owner_id)
    .bind(adopted.account_id)
    .execute(db)
    .await
    .map(drop)
}

/// Locks the live watched clusters `c` that meet the condition, and returns their ids.
macro_rules! lock_watched {
    ($condition:literal) => {
        concat!(
            "SELECT c.id FROM clusters c WHERE c.found_by_watch AND c.ended_at IS NULL AND ",
            $condition,
            " ORDER BY c.id FOR NO KEY UPDATE OF c"
        )
    };
}

/// Forgets the account's watched clusters, except those in `regions`.
pub async fn release_outside(db: &mut Db, account: Uuid, regions: &[&String]) -> Result<()> {
    let select = sqlx::query_scalar(lock_watched!("c.account_id = $1 AND c.region <> ALL($2)"));
    let chosen = select.bind(account).bind(regions).fetch_all(&mut *db).await?;
    forget(db, chosen, "Its account no longer watches it. It may still run at the provider.").await
}

/// Forgets the watched clusters whose machines another record counts. A scaler gives way to its EMR cluster, which tells
/// more, unless Muster manages the scaler.
pub async fn release_doubles(db: &mut Db) -> Result<()> {
    let select = sqlx::query_scalar(lock_watched!(
        "c.id IN (SELECT CASE WHEN o.found_by_watch THEN o.id ELSE emr.cluster_id END
                  FROM resources scaler JOIN clusters o ON o.id = scaler.cluster_id
                  JOIN resources emr ON emr.provider_id = scaler.inner_id AND emr.region = scaler.region
                  WHERE scaler.inner_id IS NOT NULL AND scaler.ended_at IS NULL AND emr.ended_at IS NULL
                    AND (o.found_by_watch OR NOT scaler.is_inner_part))"
    ));
    let chosen = select.fetch_all(&mut *db).await?;
    forget(db, chosen, "Another cluster in Muster has the same machines, and counts their cost.").await
}

/// The clusters must be locked.
pub async fn forget(db: &mut Db, clusters: Vec<Uuid>, reason: &str) -> Result<()> {
    if clusters.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "WITH released AS (UPDATE resources SET ended_at = now() WHERE cluster_id = ANY($1) AND ended_at IS NULL),
              closed AS (UPDATE usage_spans SET ended_at = greatest(started_at, statement_timestamp())
                         WHERE cluster_id = ANY($1) AND ended_at = 'infinity'),
              stopped AS (UPDATE jobs SET state = 'cancelled', ended_at = now(), lease = lease + 1, lease_until = NULL
                          WHERE cluster_id = ANY($1) AND ended_at IS NULL)
         UPDATE clusters SET state = 'forgotten', state_reason = $2, ended_at = now() WHERE id = ANY($1)",
    )
    .bind(clusters)
    .bind(reason)
    .execute(db)
    .await
    .map(drop)
}

/// Whether Muster already counts the machines of the cluster with this id under the cluster's own kind.
pub async fn has_record_of(db: &mut Db, region: &str, provider_id: &str) -> Result<bool> {
    sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
                        WHERE r.provider_id = $2 AND r.region = $1 AND c.state <> 'forgotten')",
    )
    .bind(region)
    .bind(provider_id)
    .fetch_one(db)
    .await
}

/// Whether a create of Muster's may have made a cluster here that Muster has not found yet.
pub async fn has_create_in_doubt(db: &mut Db, site: Site<'_>) -> Result<bool> {
    sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM resources WHERE identity = $1 AND region = $2 AND provider_id IS NULL AND ended_at IS NULL)
             OR EXISTS (SELECT FROM intents i JOIN resources r ON r.id = i.resource_id
                        WHERE i.watch_until > now() AND i.creates AND r.identity = $1 AND r.region = $2)",
    )
    .bind(site.identity)
    .bind(site.region)
    .fetch_one(db)
    .await
}

pub async fn is_our_token(db: &mut Db, token: Uuid) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM intents WHERE token = $1)").bind(token).fetch_one(db).await
}

/// The times since `from` that no record of the cluster's machines has counted.
pub async fn uncounted(
    db: &mut Db,
    provider_id: &str,
    profile: &Profile,
    region: &str,
    from: Timestamp,
) -> Result<Vec<(Timestamp, Timestamp)>> {
    sqlx::query_as(
        "SELECT lower(gap), upper(gap) FROM unnest(tstzmultirange(tstzrange(least($3, statement_timestamp()), statement_timestamp())) - (
             SELECT coalesce(range_agg(tstzrange(s.started_at, s.ended_at)), '{}')
             FROM resources r JOIN usage_spans s ON s.cluster_id = r.cluster_id AND s.resource_id = r.id
             WHERE r.region = $2 AND (r.provider_id = ANY($1) OR (r.inner_id = ANY($1) AND NOT r.is_inner_part)))) AS gap",
    )
    .bind(Vec::from_iter(profile.inner_id.as_deref().into_iter().chain([provider_id])))
    .bind(region)
    .bind(from)
    .fetch_all(db)
    .await
}

/// Drops the cluster's past where that was only assumed, so that it can be counted again.
pub async fn drop_assumed(db: &mut Db, cluster: Uuid, from: Timestamp) -> Result<()> {
    let delete = sqlx::query("DELETE FROM usage_spans WHERE cluster_id = $1 AND is_assumed AND started_at >= $2");
    delete.bind(cluster).bind(from).execute(db).await.map(drop)
}

/// The record that `watch` once had for this cluster and has let go of, unless its name is taken by now.
pub async fn released(db: &mut Db, site: Site<'_>, provider_id: &str) -> Result<Option<Released>> {
    sqlx::query_as(
        "SELECT c.id AS cluster, r.id AS resource, c.name FROM resources r JOIN clusters c ON c.id = r.cluster_id
         WHERE r.provider_id = $3 AND r.identity = $1 AND r.region = $2 AND c.found_by_watch AND c.state = 'forgotten'
           AND NOT EXISTS (SELECT FROM clusters WHERE name = c.name AND ended_at IS NULL)
         ORDER BY c.ended_at DESC LIMIT 1",
    )
    .bind(site.identity)
    .bind(site.region)
    .bind(provider_id)
    .fetch_optional(db)
    .await
}

#[derive(sqlx::FromRow)]
pub struct Released {
    pub cluster: Uuid,
    pub resource: Uuid,
    pub name: String,
}

/// Undoes [`forget`], and returns whether the record was still forgotten. The cluster must be locked.
pub async fn revive(db: &mut Db, released: &Released, account: Uuid) -> Result<bool> {
    let update = sqlx::query(
        "WITH revived AS (UPDATE clusters SET state = 'running', state_reason = NULL, ended_at = NULL, account_id = $3
                          WHERE id = $1 AND state = 'forgotten' RETURNING id),
              wanted AS (UPDATE watches SET lacks_past = true WHERE cluster_id IN (TABLE revived))
         UPDATE resources SET ended_at = NULL WHERE id = $2 AND cluster_id IN (TABLE revived)",
    );
    Ok(update.bind(released.cluster).bind(released.resource).bind(account).execute(db).await?.rows_affected() > 0)
}

/// The cluster `provider_id` counts all its machines from `from` on. A watched scaler that wrapped it has counted some
/// of those too, and gives that time back.
pub async fn take_over_from_wraps(db: &mut Db, region: &str, provider_id: &str, from: Timestamp) -> Result<()> {
    let update = sqlx::query(
        "UPDATE usage_spans s SET ended_at = greatest(s.started_at, $3) FROM resources r
         WHERE r.inner_id = $2 AND r.region = $1 AND r.is_inner_part AND r.ended_at IS NOT NULL
           AND s.cluster_id = r.cluster_id AND s.is_watched AND s.ended_at > $3",
    );
    update.bind(region).bind(provider_id).bind(from).execute(db).await.map(drop)
}

/// Whether `team` has another live cluster with this cluster's name.
pub async fn has_namesake_in(db: &mut Db, cluster: Uuid, team: Uuid) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM clusters WHERE team_id = $2 AND ended_at IS NULL AND id <> $1
                                  AND name = (SELECT name FROM clusters WHERE id = $1))";
    sqlx::query_scalar(query).bind(cluster).bind(team).fetch_one(db).await
}

/// How many live clusters of the site could not be read in full, and one of the causes.
pub async fn gaps(db: &mut Db, site: Site<'_>) -> Result<(i64, Option<String>)> {
    sqlx::query_as(
        "SELECT count(*), min(w.gaps[1]) FROM watches w JOIN clusters c ON c.id = w.cluster_id
         WHERE w.gaps <> '{}' AND c.account_id = $1 AND c.region = $2 AND c.ended_at IS NULL",
    )
    .bind(site.account)
    .bind(site.region)
    .fetch_one(db)
    .await
}

/// How many live watched clusters of `teams` have no known size, so that the ledger has nothing for them.
pub async fn count_unsized(db: &mut Db, teams: Option<&[Uuid]>) -> Result<i64> {
    sqlx::query_scalar(
        "SELECT count(*) FROM watches w JOIN clusters c ON c.id = w.cluster_id
         WHERE w.gaps <> '{}' AND c.ended_at IS NULL AND c.groups::text = '[]' AND ($1::uuid[] IS NULL OR c.team_id = ANY($1))",
    )
    .bind(teams)
    .fetch_one(db)
    .await
}

/// The name in Muster of a live watched cluster that has this name at the provider.
pub async fn namesake(
    db: &mut Db,
    identity: &str,
    region: &str,
    provider_name: &str,
    team: Uuid,
) -> Result<Option<String>> {
    sqlx::query_scalar(
        "SELECT c.name FROM clusters c JOIN resources r ON r.cluster_id = c.id
         WHERE c.found_by_watch AND c.ended_at IS NULL AND c.provider_name = $3 AND c.region = $2 AND r.identity = $1
           AND c.team_id = $4 LIMIT 1",
    )
    .bind(identity)
    .bind(region)
    .bind(provider_name)
    .bind(team)
    .fetch_optional(db)
    .await
}

/// Whether `cluster` is the only record of the provider's cluster. The unique index covers only live resources.
pub async fn is_only_record(db: &mut Db, site: Site<'_>, provider_id: &str, cluster: Uuid) -> Result<bool> {
    sqlx::query_scalar(
        "SELECT NOT EXISTS (SELECT FROM resources r JOIN clusters c ON c.id = r.cluster_id
                            WHERE r.provider_id = $3 AND r.identity = $1 AND r.region = $2 AND c.id <> $4 AND c.state <> 'forgotten')",
    )
    .bind(site.identity)
    .bind(site.region)
    .bind(provider_id)
    .bind(cluster)
    .fetch_one(db)
    .await
}
