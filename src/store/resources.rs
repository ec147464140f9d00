//! Resources: the clusters at a provider that back a Muster cluster.
//!
//! Some columns have other names in Rust: `memo` is the adapter state, `demise` the pending teardown, and `on_trial`
//! means provisioning.

use std::time::Duration;

use muster_core::{
    model::{Attempt, Observed, PendingTeardown, ResourceState, Timestamp, Transition},
    word_enum,
};
use muster_providers::{Handle, Observation, Profile};
use serde::Deserialize;
use serde_json::Value;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result, seconds};

pub const OWNER_INDEX: &str = "resource_has_one_owner";

word_enum! {
    pub enum ResourceRole {
        /// What the cluster runs on.
        Current,
        /// Being created to replace the current resource.
        Successor,
        /// Replaced, and to be ended.
        Retired,
        /// A late duplicate, a failed attempt, or a successor that is no longer wanted. It only awaits teardown.
        Surplus,
    }
}

impl ResourceRole {
    /// Whether the resource is only there to be ended.
    pub fn is_leftover(self) -> bool {
        matches!(self, Self::Retired | Self::Surplus)
    }
}

/// Which revisions a resource follows. All are `None` until the provider has accepted the create.
#[derive(Debug, Clone, Copy, Deserialize, sqlx::FromRow)]
pub struct Lineage {
    pub applied_revision: Option<i32>,
    pub made_from: Option<i32>,
    /// The index of the fallback that this attempt uses, if any. Unlike the other fields, it is set before the create.
    pub fallback: Option<i32>,
}

/// It is read as JSON, so that one statement can read a cluster with all its resources.
#[derive(Debug, Clone, Deserialize)]
pub struct ResourceRow {
    pub id: Uuid,
    pub cluster_id: Uuid,
    pub role: ResourceRole,
    pub identity: String,
    pub region: String,
    pub provider_id: Option<String>,
    #[serde(rename = "memo")]
    adapter_state: Value,
    #[serde(flatten)]
    pub lineage: Lineage,
    pub retries_used: i32,
    #[serde(rename = "on_trial")]
    is_provisioning: bool,
    pub tagged: bool,
    pub observed: Option<Observed>,
    /// How many reads in a row have found no such cluster.
    times_missing: i32,
    #[serde(rename = "demise")]
    pub pending_teardown: Option<PendingTeardown>,
    pub version: i32,
    pub inner_id: Option<String>,
    pub is_inner_part: bool,
    ready_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    pub has_open_intent: bool,
    /// Why the resource could not be ended, until the next try is due.
    pub postponed_because: Option<String>,
    /// `None` until the provider has accepted the create.
    age_seconds: Option<f64>,
}

impl ResourceRow {
    pub fn handle(&self) -> Handle<Value> {
        Handle { provider_id: self.provider_id.clone(), adapter_state: self.adapter_state.clone() }
    }

    /// Whether the last read of the resource found the same.
    pub fn has_seen(&self, observation: &Observation) -> bool {
        self.times_missing == 0
            && self.observed.as_ref() == Some(&observation.observed)
            && self.handle() == observation.handle
    }

    /// The time since the provider accepted the create.
    pub fn age(&self) -> Duration {
        seconds(self.age_seconds.unwrap_or_default())
    }

    pub fn state(&self) -> ResourceState {
        match self {
            Self { ended_at: Some(_), .. } => ResourceState::Ended,
            Self { pending_teardown: Some(_), .. } => ResourceState::TearingDown,
            Self { age_seconds: None, has_open_intent: true, .. } => ResourceState::CreateInDoubt,
            Self { age_seconds: None, .. } => ResourceState::Planned,
            Self { is_provisioning: true, .. } => ResourceState::Provisioning,
            Self { ready_at: None, .. } => ResourceState::Incomplete,
            _ => ResourceState::Ready,
        }
    }

    /// Whether the resource is at the provider, or may be.
    pub fn exists(&self) -> bool {
        self.state().may_exist()
    }

    pub fn has_ended(&self) -> bool {
        self.state() == ResourceState::Ended
    }

    /// Whether the provider ever accepted the create. Like the next two, it stays true after the resource has ended.
    pub fn was_accepted(&self) -> bool {
        self.age_seconds.is_some()
    }

    /// Whether the provider has the create, or may have it.
    pub fn was_sent(&self) -> bool {
        self.was_accepted() || self.has_open_intent
    }

    pub fn has_been_ready(&self) -> bool {
        self.ready_at.is_some()
    }

    /// A new resource for the same cluster, cloud identity and region.
    pub fn sibling(&self, role: ResourceRole) -> NewResource<'_> {
        let Self { cluster_id, identity, region, .. } = self;
        NewResource { cluster_id: *cluster_id, identity, region, role, attempt: Attempt::default() }
    }
}

pub struct NewResource<'a> {
    pub cluster_id: Uuid,
    pub identity: &'a str,
    pub region: &'a str,
    pub role: ResourceRole,
    pub attempt: Attempt,
}

#[derive(sqlx::FromRow)]
pub struct Owner {
    pub provider_id: String,
    pub cluster_id: Uuid,
    pub team_id: Uuid,
    pub found_by_watch: bool,
}

macro_rules! select_resources {
    ($rest:literal) => {
        concat!(
            "SELECT r.*, EXISTS (SELECT FROM intents WHERE resource_id = r.id AND state = 'open') AS has_open_intent,
                    (SELECT message FROM backoffs WHERE task = 'cleanup' AND item = r.id AND retry_at > now())
                        AS postponed_because,
                    extract(epoch FROM now() - r.accepted_at)::float8 AS age_seconds
             FROM resources r ",
            $rest
        )
    };
}
pub(super) use select_resources;

pub async fn insert(db: &mut Db, new: NewResource<'_>) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO resources (id, cluster_id, identity, region, role, fallback, retries_used, on_trial)
         VALUES ($1, $2, $3, $4, $5, $6, $7, true) RETURNING id",
    )
    .bind(Uuid::now_v7())
    .bind(new.cluster_id)
    .bind(new.identity)
    .bind(new.region)
    .bind(new.role)
    .bind(new.attempt.fallback)
    .bind(new.attempt.retries_used)
    .fetch_one(db)
    .await
}

/// An adopted resource starts with the cluster's first revision applied.
pub async fn insert_adopted(
    db: &mut Db,
    cluster: Uuid,
    identity: &str,
    region: &str,
    handle: &Handle<Value>,
) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO resources (id, cluster_id, identity, region, provider_id, memo,
                                role, applied_revision, made_from, on_trial, tagged, accepted_at, ready_at)
         VALUES ($1, $2, $3, $4, $5, $6, 'current', 1, 1, false, false, now(), now()) RETURNING id",
    )
    .bind(Uuid::now_v7())
    .bind(cluster)
    .bind(identity)
    .bind(region)
    .bind(&handle.provider_id)
    .bind(&handle.adapter_state)
    .fetch_one(db)
    .await
}

/// The resource of a watched cluster starts over from the newest revision, which was read from the provider.
pub async fn rebase(db: &mut Db, cluster: Uuid) -> Result<Uuid> {
    sqlx::query_scalar(
        "UPDATE resources r SET applied_revision = c.revision, made_from = c.revision, version = version + 1
         FROM clusters c WHERE c.id = $1 AND r.cluster_id = $1 AND r.role = 'current' RETURNING r.id",
    )
    .bind(cluster)
    .fetch_one(db)
    .await
}

pub async fn set_inner(db: &mut Db, id: Uuid, profile: &Profile) -> Result<()> {
    let update = sqlx::query("UPDATE resources SET inner_id = $2, is_inner_part = $3 WHERE id = $1");
    update.bind(id).bind(&profile.inner_id).bind(profile.is_inner_part).execute(db).await.map(drop)
}

/// For a resource that has ended: the provider's own time of the end.
pub async fn set_ended_at(db: &mut Db, id: Uuid, at: Timestamp) -> Result<()> {
    let update =
        sqlx::query("UPDATE resources SET ended_at = least(ended_at, $2) WHERE id = $1 AND ended_at IS NOT NULL");
    update.bind(id).bind(at).execute(db).await.map(drop)
}

/// The clusters that own a live resource with one of these provider ids.
pub async fn owners(db: &mut Db, identity: &str, region: &str, provider_ids: &[&str]) -> Result<Vec<Owner>> {
    sqlx::query_as(
        "SELECT r.provider_id, r.cluster_id, c.team_id, c.found_by_watch FROM resources r JOIN clusters c ON c.id = r.cluster_id
         WHERE r.identity = $1 AND r.region = $2 AND r.provider_id = ANY($3) AND r.ended_at IS NULL",
    )
    .bind(identity)
    .bind(region)
    .bind(provider_ids)
    .fetch_all(db)
    .await
}

/// Whether Muster may have created a resource in this identity and region whose provider id it does not know yet.
pub async fn has_unnamed(db: &mut Db, identity: &str, region: &str) -> Result<bool> {
    sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM resources
                        WHERE identity = $1 AND region = $2 AND provider_id IS NULL AND ended_at IS NULL)",
    )
    .bind(identity)
    .bind(region)
    .fetch_one(db)
    .await
}

pub async fn set_role(db: &mut Db, id: Uuid, role: ResourceRole) -> Result<()> {
    sqlx::query("UPDATE resources SET role = $2 WHERE id = $1").bind(id).bind(role).execute(db).await.map(drop)
}

/// Does nothing if the transition does not apply in the resource's state, so a repeat is harmless.
pub async fn transition(db: &mut Db, resource: &ResourceRow, transition: &Transition) -> Result<()> {
    if resource.state().after(transition).is_none() {
        return Ok(());
    }
    let update = |statement: &'static str| sqlx::query(statement).bind(resource.id);
    let update = match transition {
        Transition::Discard => update("UPDATE resources SET ended_at = now() WHERE id = $1"),
        Transition::StopProvisioning => update("UPDATE resources SET on_trial = false WHERE id = $1"),
        Transition::BecomeReady => update("UPDATE resources SET ready_at = now(), on_trial = false WHERE id = $1"),
        Transition::BeginTeardown(teardown) => {
            update("UPDATE resources SET demise = coalesce(demise, $2) WHERE id = $1").bind(Json(teardown))
        }
    };
    update.execute(db).await.map(drop)
}

pub async fn dismiss_successor(db: &mut Db, cluster: Uuid) -> Result<()> {
    let update = sqlx::query("UPDATE resources SET role = 'surplus' WHERE cluster_id = $1 AND role = 'successor'");
    update.bind(cluster).execute(db).await.map(drop)
}

/// Records that the current resource has its tags, unless Muster only watches the cluster.
pub async fn set_tagged(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET tagged = true
         WHERE cluster_id = $1 AND role = 'current' AND NOT (SELECT observe_only FROM clusters WHERE id = $1)",
    )
    .bind(cluster)
    .execute(db)
    .await
    .map(drop)
}

/// Marks all of the cluster's resources as ended, so that Muster stops owning them. They may still run.
pub async fn release(db: &mut Db, cluster: Uuid) -> Result<()> {
    let update = sqlx::query("UPDATE resources SET ended_at = now() WHERE cluster_id = $1 AND ended_at IS NULL");
    update.bind(cluster).execute(db).await.map(drop)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<ResourceRow> {
    let query = concat!("SELECT to_json(own) FROM (", select_resources!("WHERE r.id = $1"), ") AS own");
    sqlx::query_scalar(query).bind(id).fetch_one(db).await.map(|Json(row)| row)
}

pub async fn of_cluster(db: &mut Db, cluster: Uuid) -> Result<Vec<ResourceRow>> {
    let query =
        concat!("SELECT to_json(own) FROM (", select_resources!("WHERE r.cluster_id = $1"), ") AS own ORDER BY id");
    Ok(sqlx::query_scalar(query).bind(cluster).fetch_all(db).await?.into_iter().map(|Json(row)| row).collect())
}

/// The regions in which the account has live clusters.
pub async fn regions(db: &mut Db, account: Uuid) -> Result<Vec<String>> {
    let query = "SELECT DISTINCT region FROM clusters WHERE account_id = $1 AND ended_at IS NULL";
    sqlx::query_scalar(query).bind(account).fetch_all(db).await
}

/// Stores the handle that a call returned. The first handle also records `revision` as the resource's first revision.
pub async fn set_handle(db: &mut Db, id: Uuid, handle: &Handle<Value>, revision: i32) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET provider_id = $2, memo = $3, version = version + 1,
             accepted_at = coalesce(accepted_at, now()), applied_revision = coalesce(applied_revision, $4),
             made_from = coalesce(made_from, $4)
         WHERE id = $1",
    )
    .bind(id)
    .bind(&handle.provider_id)
    .bind(&handle.adapter_state)
    .bind(revision)
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_observed(db: &mut Db, id: Uuid, handle: &Handle<Value>, observed: &Observed) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET provider_id = $2, memo = $3, observed = $4, observed_at = now(), times_missing = 0,
             ended_at = CASE WHEN $5 THEN now() END, version = version + 1, provider_ends_at = $6,
             protected_at_provider = $7
         WHERE id = $1 AND ended_at IS NULL",
    )
    .bind(id)
    .bind(&handle.provider_id)
    .bind(&handle.adapter_state)
    .bind(Json(observed))
    .bind(observed.has_ended())
    .bind(observed.timer.map(|timer| timer.ends_at))
    .bind(observed.is_protected)
    .execute(db)
    .await
    .map(drop)
}

pub async fn backdate_observation(db: &mut Db, id: Uuid, by: Duration) -> Result<()> {
    let update =
        sqlx::query("UPDATE resources SET observed_at = observed_at - make_interval(secs => $2) WHERE id = $1");
    update.bind(id).bind(by.as_secs_f64()).execute(db).await.map(drop)
}

/// Counts one more "no such cluster" answer. Returns true if the resource is certainly gone: the provider has said so
/// twice, and the resource was observed before or is older than `settle_seconds`.
pub async fn note_missing(db: &mut Db, id: Uuid, settle_seconds: i32) -> Result<bool> {
    sqlx::query_scalar(
        "UPDATE resources SET times_missing = times_missing + 1, version = version + 1 WHERE id = $1
         RETURNING times_missing >= 2 AND (observed_at IS NOT NULL OR accepted_at + make_interval(secs => $2) <= now())",
    )
    .bind(id)
    .bind(settle_seconds)
    .fetch_one(db)
    .await
}

/// Records that the cluster's current resource runs the newest revision in full.
pub async fn set_applied(db: &mut Db, cluster: Uuid) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET ready_at = coalesce(ready_at, now()), on_trial = false,
             applied_revision = c.revision, tagged = NOT c.observe_only
         FROM clusters c WHERE c.id = $1 AND cluster_id = $1 AND role = 'current' AND memo IS NOT NULL",
    )
    .bind(cluster)
    .execute(db)
    .await
    .map(drop)
}

/// Marks the newest revision as applied if `from` was applied in full. Use for a revision that needs no provider call.
pub async fn carry_applied(db: &mut Db, cluster: Uuid, from: i32) -> Result<()> {
    sqlx::query(
        "UPDATE resources SET applied_revision = (SELECT revision FROM clusters WHERE id = $1)
         WHERE cluster_id = $1 AND role = 'current' AND applied_revision = $2",
    )
    .bind(cluster)
    .bind(from)
    .execute(db)
    .await
    .map(drop)
}

/// Lowers the applied revision to `revision`, after a call from that revision has taken effect late.
pub async fn fall_back_to(db: &mut Db, id: Uuid, revision: i32) -> Result<()> {
    sqlx::query("UPDATE resources SET applied_revision = least(applied_revision, $2) WHERE id = $1")
        .bind(id)
        .bind(revision)
        .execute(db)
        .await
        .map(drop)
}

#[cfg(test)]
impl ResourceRow {
    /// Rows in these roles and states, for the table tests of decisions.
    pub fn examples(all: &[(ResourceRole, ResourceState)]) -> Vec<Self> {
        use muster_core::model::{Ending, JobError, JobErrorCode, Phase};

        let example = |&(role, state): &(ResourceRole, ResourceState)| {
            let was_accepted = !matches!(state, ResourceState::Planned | ResourceState::CreateInDoubt);
            let phase = if state == ResourceState::Ended { Phase::Ended(Ending::Terminated) } else { Phase::Ready };
            let cause = JobError::new(JobErrorCode::ClusterEnded, "It broke.", None);
            let row = Self {
                id: Uuid::now_v7(),
                cluster_id: Uuid::nil(),
                role,
                identity: String::new(),
                region: String::new(),
                provider_id: None,
                inner_id: None,
                is_inner_part: false,
                adapter_state: Value::Null,
                times_missing: 0,
                lineage: Lineage { applied_revision: None, made_from: None, fallback: None },
                retries_used: 0,
                is_provisioning: !was_accepted || state == ResourceState::Provisioning,
                tagged: true,
                observed: was_accepted.then(|| Observed { phase, reason: None, ..Observed::gone() }),
                pending_teardown: (state == ResourceState::TearingDown)
                    .then_some(PendingTeardown { ending: Ending::Failed, cause }),
                version: 0,
                ready_at: (state == ResourceState::Ready).then(Timestamp::default),
                ended_at: (state == ResourceState::Ended).then(Timestamp::default),
                has_open_intent: state == ResourceState::CreateInDoubt,
                postponed_because: None,
                age_seconds: was_accepted.then_some(0.0),
            };
            assert_eq!(row.state(), state);
            row
        };
        all.iter().map(example).collect()
    }
}
