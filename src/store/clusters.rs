//! Clusters, each read together with what was last seen of its current resource.

use muster_core::model::{
    Circumstances, Cluster, ClusterState, Document, Ends, FailedChange, GroupSpec, JobError, JobErrorCode, Observed,
    Origin, Placement, Reach, SetSizes, Tags, Timestamp, UNREADABLE,
};
use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use super::{Db, Result, resources::Lineage};

pub const NAME_INDEX: &str = "live_cluster_name_is_unique";

/// The one definition of the earliest end of the cluster `c`, as the row `(at, reason)`.
/// Muster's own timers do not count while anything forbids Muster to terminate.
macro_rules! from_earliest_end {
    () => {
        " FROM (SELECT expires_at, 'max_age' FROM expiries WHERE cluster_id = c.id AND NOT is_held
                UNION ALL SELECT provider_ends_at, 'provider' FROM resources
                          WHERE cluster_id = c.id AND role = 'current' AND provider_ends_at IS NOT NULL AND ended_at IS NULL
                UNION ALL SELECT to_timestamp((memory ->> key)::float8), reason FROM steering,
                              (VALUES ('idle_ends_at', 'idle'), ('terminates_at', 'schedule')) AS field (key, reason)
                          WHERE cluster_id = c.id) AS timer (at, reason)
          WHERE at IS NOT NULL AND c.ended_at IS NULL AND c.state <> 'terminating'
            AND (reason = 'provider' OR NOT (
                c.protected OR c.observe_only OR (SELECT read_only FROM accounts WHERE id = c.account_id)
                OR (SELECT protected_at_provider FROM resources WHERE cluster_id = c.id AND role = 'current') IS TRUE))
          ORDER BY at LIMIT 1"
    };
}

/// The clusters whose earliest end may come before `$until`. Few do, so this is much quicker than asking each.
macro_rules! select_with_timers {
    ($until:literal) => {
        concat!(
            "SELECT cluster_id FROM expiries WHERE look_at IS NOT NULL AND expires_at < ", $until,
            " UNION SELECT cluster_id FROM steering WHERE coalesce(memory ->> 'idle_ends_at', memory ->> 'terminates_at') IS NOT NULL
              UNION SELECT cluster_id FROM resources WHERE ended_at IS NULL AND provider_ends_at < ", $until
        )
    };
}

/// The one definition of a failed last change: the job `f` of the live cluster `c`. A later change supersedes it. An
/// autoscaler resize supersedes only an earlier autoscaler resize. A failed revert counts only while there is drift.
macro_rules! from_failed_change {
    () => {
        " FROM jobs f WHERE f.cluster_id = c.id AND f.state = 'failed' AND NOT f.aside AND c.ended_at IS NULL
            AND (NOT f.upkeep OR f.type = 'autoscale')
            AND (f.type <> 'revert' OR EXISTS (SELECT FROM drifts WHERE cluster_id = c.id))
            AND f.id >= coalesce((SELECT id FROM jobs WHERE cluster_id = c.id AND NOT aside AND NOT upkeep
                                  ORDER BY cluster_id DESC, id DESC LIMIT 1), f.id)
            AND (NOT f.upkeep OR f.id >= coalesce((SELECT id FROM jobs WHERE cluster_id = c.id AND type = 'autoscale'
                                                     AND state = 'succeeded' ORDER BY cluster_id DESC, id DESC LIMIT 1), f.id))
          ORDER BY f.upkeep, f.id DESC LIMIT 1"
    };
}

/// `lean` leaves `ends` and `failure` empty. Only users see those two, and they are half of the statement's cost.
macro_rules! select_clusters {
    ($rest:literal) => {
        $crate::store::clusters::select_clusters!(
            @with concat!(
                ", (SELECT json_build_object('at', at, 'reason', reason)",
                $crate::store::clusters::from_earliest_end!(),
                ") AS ends, (SELECT json_build_object('job_id', f.id, 'type', f.type, 'message', coalesce(f.error ->> 'message', ''))",
                $crate::store::clusters::from_failed_change!(),
                ") AS failure"
            ),
            $rest
        )
    };
    (lean $more_columns:expr, $rest:literal) => {
        $crate::store::clusters::select_clusters!(@with concat!(", NULL::json AS ends, NULL::json AS failure", $more_columns), $rest)
    };
    (@with $more_columns:expr, $rest:literal) => {
        concat!(
            "SELECT c.*, t.name AS team, coalesce(u.name, 'unknown') AS owner, a.name AS account, a.simulated, a.read_only,
                    c.found_by_watch AND (SELECT count(*) <> 1 FROM account_teams WHERE account_id = a.id) AS is_account_shared,
                    coalesce((SELECT gaps FROM watches WHERE cluster_id = c.id AND c.found_by_watch), '{}') AS gaps,
                    a.host IS NOT NULL AND NOT EXISTS (
                        SELECT FROM account_teams WHERE account_id = a.id AND team_id = t.id) AS is_for_admins,
                    r.identity, r.provider_id, r.applied_revision, r.made_from, r.fallback, r.tagged, r.ready_at,
                    r.observed, r.observed_at, d.cluster_id IS NOT NULL AS drifted, x.expires_at, x.policy_at,
                    left(encode(sha256(convert_to(d.changes::text, 'UTF8')), 'hex'), 16) AS drift_id,
                    (SELECT json_build_object('public_url', public_url, 'has_apps_url', apps_url IS NOT NULL,
                                              'is_routed', a.name = ANY(routed_accounts)) FROM installation) AS reach",
            $more_columns,
            " FROM clusters c
              JOIN teams t ON t.id = c.team_id
              LEFT JOIN users u ON u.id = c.owner_id
              JOIN accounts a ON a.id = c.account_id
              LEFT JOIN drifts d ON d.cluster_id = c.id
              LEFT JOIN expiries x ON x.cluster_id = c.id
              LEFT JOIN resources r ON r.cluster_id = c.id AND r.role = 'current' ",
            $rest
        )
    };
}
pub(super) use {from_earliest_end, from_failed_change, select_clusters, select_with_timers};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct ClusterRow {
    pub id: Uuid,
    pub name: String,
    pub team_id: Uuid,
    pub team: String,
    /// `None` for a watched cluster whose tags name nobody.
    pub owner_id: Option<Uuid>,
    pub owner: String,
    pub account_id: Uuid,
    pub account: String,
    pub simulated: bool,
    /// The cluster runs on Muster's own host, in an account that is not granted to the cluster's team.
    pub is_for_admins: bool,
    pub kind: String,
    pub region: String,
    pub revision: i32,
    pub description: Option<String>,
    #[sqlx(json)]
    pub labels: Tags,
    pub protected: bool,
    pub observe_only: bool,
    /// Of its account.
    pub read_only: bool,
    pub found_by_watch: bool,
    /// Only for a cluster with `found_by_watch`.
    pub is_account_shared: bool,
    pub gaps: Vec<String>,
    pub provider_name: Option<String>,
    pub release: Option<String>,
    pub has_terraform_defaults: bool,
    pub is_recorded: bool,
    #[sqlx(json(nullable))]
    pub origin: Option<Origin>,
    #[sqlx(json)]
    pub groups: Vec<GroupSpec>,
    #[sqlx(json)]
    pub set_sizes: SetSizes,
    pub state: ClusterState,
    pub state_reason: Option<String>,
    pub hourly_cost: Option<f64>,
    pub cost_basis: Option<Vec<u8>>,
    pub identity: Option<String>,
    pub provider_id: Option<String>,
    #[sqlx(flatten)]
    pub lineage: Lineage,
    pub tagged: Option<bool>,
    pub ready_at: Option<Timestamp>,
    pub drifted: bool,
    pub drift_id: Option<String>,
    #[sqlx(json(nullable))]
    pub ends: Option<Ends>,
    #[sqlx(json(nullable))]
    pub failure: Option<FailedChange>,
    #[sqlx(json(nullable))]
    pub observed: Option<Observed>,
    pub observed_at: Option<Timestamp>,
    #[sqlx(json)]
    pub reach: Reach,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// When the team's maximum age ends the cluster, if that limit applies.
    pub policy_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl ClusterRow {
    pub fn circumstances(&self) -> Circumstances<'_> {
        let Self { reach, state, ended_at, simulated, read_only, .. } = self;
        Circumstances {
            reach,
            state: *state,
            ended_at: *ended_at,
            simulated: *simulated,
            read_only: *read_only || self.observe_only,
        }
    }

    /// Why a worker may not end the cluster's resource. `None` if the worker may.
    pub fn hold(&self) -> Option<JobError> {
        let protected =
            JobError::new(JobErrorCode::Protected, "The cluster is protected.", Some("Turn `protected` off first."));
        self.ban_on_changes().or(self.protected.then_some(protected))
    }

    /// Why a worker may send no change at all to the cluster. `None` if the worker may.
    pub fn ban_on_changes(&self) -> Option<JobError> {
        let read_only = JobError::new(JobErrorCode::ReadOnly, "The cluster's account is read-only.", None);
        let watched = JobError::new(JobErrorCode::ObserveOnly, "Muster only watches the cluster.", None);
        self.read_only.then_some(read_only).or(self.observe_only.then_some(watched))
    }
}

impl From<ClusterRow> for Cluster {
    fn from(mut row: ClusterRow) -> Self {
        let interfaces = row.observed.as_mut().map(|it| std::mem::take(&mut it.endpoints)).unwrap_or_default();
        let listed = interfaces.into_iter().filter(|it| !it.is_unlisted);
        let endpoints = listed.map(|it| it.shown(row.id, &row.circumstances())).collect();
        // A forgotten cluster runs on. Its groups stay as they were last seen, and its cost is unknown.
        let is_forgotten = row.state == ClusterState::Forgotten;
        let groups = GroupSpec::shown(row.groups, row.observed.as_ref(), row.state.has_ended() && !is_forgotten);
        let (provider_state, outputs) =
            row.observed.map(|it| (Some(it.provider_state), it.outputs)).unwrap_or_default();
        Self {
            groups,
            provider_state,
            outputs,
            endpoints,
            id: row.id,
            name: row.name,
            team: row.team,
            kind: row.kind,
            account: row.account,
            owner: row.owner,
            description: row.description,
            state: row.state,
            state_reason: row.state_reason,
            provider_id: row.provider_id,
            revision: row.revision,
            applied_revision: row.lineage.applied_revision,
            fallback: row.lineage.fallback,
            region: row.region,
            labels: row.labels,
            protected: row.protected,
            simulated: row.simulated,
            created_at: row.created_at,
            observed_at: row.observed_at,
            ended_at: row.ended_at,
            drifted: row.drifted,
            drift_id: row.drift_id,
            failure: row.failure,
            ends: row.ends,
            hourly_cost: row.hourly_cost.filter(|_| !is_forgotten),
            template: row.origin.map(|origin| origin.template),
            observe_only: row.observe_only,
            found_by_watch: row.found_by_watch,
            gaps: row.gaps,
            provider_name: row.provider_name,
            release: row.release,
            expires_at: row.expires_at,
            loss: None,
            document: None,
            applied_document: None,
        }
    }
}

/// For a row that cannot be decoded, returns only the simple columns, so that a list still shows every cluster.
pub(super) fn shown(row: &PgRow) -> Result<Cluster> {
    let error = match ClusterRow::from_row(row) {
        Ok(row) => return Ok(row.into()),
        Err(error) => error,
    };
    let id: Uuid = row.try_get("id")?;
    tracing::error!(%error, cluster_id = %id, "cannot read a cluster's record");
    Ok(Cluster {
        id,
        name: row.try_get("name")?,
        team: row.try_get("team")?,
        kind: row.try_get("kind")?,
        account: row.try_get("account")?,
        owner: row.try_get("owner")?,
        description: row.try_get("description")?,
        state: row.try_get("state").unwrap_or_default(),
        state_reason: Some(UNREADABLE.into()),
        provider_id: row.try_get("provider_id")?,
        revision: row.try_get("revision")?,
        region: row.try_get("region")?,
        protected: row.try_get("protected")?,
        observe_only: row.try_get("observe_only")?,
        simulated: row.try_get("simulated")?,
        created_at: row.try_get("created_at").unwrap_or_default(),
        ..Cluster::default()
    })
}

pub struct NewCluster<'a> {
    /// Lists are in the order of ids, so the id holds the time of `created_at`.
    pub id: Uuid,
    pub name: &'a str,
    pub kind: &'a str,
    pub region: &'a str,
    pub team_id: Uuid,
    pub owner_id: Option<Uuid>,
    pub account_id: Uuid,
    /// For a cluster that `watch` brings in: when the provider made it.
    pub watched_since: Option<Timestamp>,
}

/// Starts at revision 0: the first `revise` belongs in the same transaction.
pub async fn insert(db: &mut Db, new: NewCluster<'_>) -> Result<Uuid> {
    sqlx::query_scalar(
        "INSERT INTO clusters (id, name, kind, region, team_id, owner_id, account_id, revision, labels, protected, groups, state,
                               created_at, found_by_watch, observe_only)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 0, '{}', false, '[]', 'pending',
                 coalesce($8, now()), $8 IS NOT NULL, $8 IS NOT NULL) RETURNING id",
    )
    .bind(new.id)
    .bind(new.name)
    .bind(new.kind)
    .bind(new.region)
    .bind(new.team_id)
    .bind(new.owner_id)
    .bind(new.account_id)
    .bind(new.watched_since)
    .fetch_one(db)
    .await
}

/// Moves on to the next revision, and returns its number.
pub async fn revise(db: &mut Db, id: Uuid, document: &Document, groups: &[GroupSpec]) -> Result<i32> {
    sqlx::query_scalar(
        "UPDATE clusters SET revision = revision + 1, description = $2, labels = $3, protected = $4, groups = $5
         WHERE id = $1 RETURNING revision",
    )
    .bind(id)
    .bind(&document.description)
    .bind(sqlx::types::Json(&document.labels))
    .bind(document.is_protected())
    .bind(sqlx::types::Json(groups))
    .fetch_one(db)
    .await
}

pub async fn set_groups(db: &mut Db, id: Uuid, groups: &[GroupSpec]) -> Result<()> {
    let update = sqlx::query("UPDATE clusters SET groups = $2 WHERE id = $1");
    update.bind(id).bind(sqlx::types::Json(groups)).execute(db).await.map(drop)
}

pub async fn set_sizes(db: &mut Db, id: Uuid, sizes: &SetSizes) -> Result<()> {
    let update = sqlx::query("UPDATE clusters SET set_sizes = $2 WHERE id = $1");
    update.bind(id).bind(sqlx::types::Json(sizes)).execute(db).await.map(drop)
}

pub async fn set_cost(db: &mut Db, id: Uuid, hourly_cost: Option<f64>, basis: &[u8]) -> Result<()> {
    let update = sqlx::query("UPDATE clusters SET hourly_cost = $2, cost_basis = $3 WHERE id = $1");
    update.bind(id).bind(hourly_cost).bind(basis).execute(db).await.map(drop)
}

pub async fn set_origin(db: &mut Db, id: Uuid, origin: &Origin) -> Result<()> {
    let update = sqlx::query("UPDATE clusters SET origin = $2 WHERE id = $1");
    update.bind(id).bind(sqlx::types::Json(origin)).execute(db).await.map(drop)
}

/// Also marks the tags as missing, since Muster does not update tags while it only watches a cluster.
pub async fn set_observe_only(db: &mut Db, id: Uuid, on: bool) -> Result<()> {
    sqlx::query(
        "WITH untagged AS (UPDATE resources SET tagged = false WHERE cluster_id = $1 AND role = 'current')
         UPDATE clusters SET observe_only = $2 WHERE id = $1",
    )
    .bind(id)
    .bind(on)
    .execute(db)
    .await
    .map(drop)
}

/// Also marks the tags as missing, since they name the team and the owner.
pub async fn place(db: &mut Db, id: Uuid, placement: Placement) -> Result<()> {
    sqlx::query(
        "WITH untagged AS (UPDATE resources SET tagged = false WHERE cluster_id = $1 AND role IN ('current', 'successor'))
         UPDATE clusters SET team_id = $2, owner_id = $3 WHERE id = $1",
    )
    .bind(id)
    .bind(placement.team_id)
    .bind(placement.owner_id)
    .execute(db)
    .await
    .map(drop)
}

/// Keeps what is known of a value that is `None`.
pub async fn set_profile(db: &mut Db, id: Uuid, provider_name: Option<&str>, release: Option<&str>) -> Result<()> {
    let update = "UPDATE clusters SET provider_name = coalesce($2, provider_name), release = coalesce($3, release) WHERE id = $1";
    let [provider_name, release] = [provider_name, release].map(|text| text.map(|text| text.replace('\0', "")));
    sqlx::query(update).bind(id).bind(provider_name).bind(release).execute(db).await.map(drop)
}

/// A cluster that `watch` brought in ends when its provider says, which may be weeks ago.
pub async fn set_state(db: &mut Db, id: Uuid, state: ClusterState, reason: Option<&str>) -> Result<()> {
    sqlx::query(
        "UPDATE clusters SET state = $2, state_reason = $3, ended_at = CASE WHEN $4 THEN
             coalesce((SELECT max(ended_at) FROM resources WHERE cluster_id = $1 AND found_by_watch), now()) END
         WHERE id = $1",
    )
    .bind(id)
    .bind(state)
    .bind(reason)
    .bind(state.has_ended())
    .execute(db)
    .await
    .map(drop)
}

/// Read the guarded rows in a later statement: a statement that waited for the lock still sees stale joined rows.
pub async fn lock(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("SELECT FROM clusters WHERE id = $1 FOR NO KEY UPDATE").bind(id).execute(db).await.map(drop)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<ClusterRow> {
    sqlx::query_as(select_clusters!("WHERE c.id = $1")).bind(id).fetch_one(db).await
}

/// Finds the cluster with this id or name. For a name, returns one cluster for each team: the
/// live cluster, or else the cluster that ended last.
pub async fn find(
    db: &mut Db,
    name_or_id: &str,
    team: Option<&str>,
    teams: Option<&[Uuid]>,
) -> Result<Vec<ClusterRow>> {
    sqlx::query_as(select_clusters!(
        "WHERE c.id IN (SELECT DISTINCT ON (team_id) id FROM clusters WHERE name = $1 OR id = $2
                        ORDER BY team_id, ended_at DESC NULLS FIRST)
           AND ($3::text IS NULL OR t.name = $3) AND ($4::uuid[] IS NULL OR c.team_id = ANY($4))
         ORDER BY c.ended_at DESC NULLS FIRST"
    ))
    .bind(name_or_id)
    .bind(id_in(name_or_id))
    .bind(team)
    .bind(teams)
    .fetch_all(db)
    .await
}

/// The EMR endpoint's id of a cluster is its own id after `j-`.
pub(super) fn id_in(text: &str) -> Option<Uuid> {
    Uuid::try_parse(text.trim_start_matches("j-")).ok()
}

/// Live clusters that the document's author may mean to rename or move. First come clusters with the same name, then
/// the same owner's newest clusters with the same labels and description.
pub async fn lookalikes(
    db: &mut Db,
    document: &Document,
    owner: Uuid,
    teams: Option<&[Uuid]>,
) -> Result<Vec<ClusterRow>> {
    let query = sqlx::query(select_clusters!(
        "WHERE c.ended_at IS NULL AND NOT c.found_by_watch AND c.kind = $1 AND ($2::uuid[] IS NULL OR c.team_id = ANY($2))
           AND NOT EXISTS (SELECT FROM runs WHERE cluster_id = c.id)
           AND (c.name = $3 OR (c.owner_id = $4 AND c.origin IS NULL AND c.labels = $5 AND c.description IS NOT DISTINCT FROM $6))
         ORDER BY c.name <> $3, c.id DESC LIMIT 5"
    ));
    let query = query.bind(&document.kind).bind(teams).bind(&document.name).bind(owner);
    Ok(super::readable(
        query.bind(sqlx::types::Json(&document.labels)).bind(&document.description).fetch_all(db).await?,
    ))
}

/// The newest forgotten cluster of the account that had the resource `provider_id`, unless a live record has it now.
pub async fn forgotten(db: &mut Db, account: Uuid, provider_id: &str) -> Result<Option<ClusterRow>> {
    let query = select_clusters!(
        "WHERE c.account_id = $1 AND c.state = 'forgotten' AND NOT c.found_by_watch AND r.provider_id = $2
           AND NOT EXISTS (SELECT FROM resources WHERE provider_id = $2 AND identity = r.identity AND region = r.region AND ended_at IS NULL)
         ORDER BY c.id DESC LIMIT 1"
    );
    sqlx::query_as(query).bind(account).bind(provider_id).fetch_optional(db).await
}

/// The live clusters that came from this template, by team and name.
pub async fn launched_from(db: &mut Db, template: Uuid) -> Result<Vec<ClusterRow>> {
    let query =
        select_clusters!("WHERE c.ended_at IS NULL AND c.origin ->> 'template_id' = $1::text ORDER BY t.name, c.name");
    sqlx::query_as(query).bind(template).fetch_all(db).await
}

/// The account's clusters that have an open intent or a resource to end, and no job that would handle either.
pub async fn with_loose_ends(db: &mut Db, account: Uuid) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(
        "SELECT DISTINCT c.id FROM clusters c JOIN resources r ON r.cluster_id = c.id
         WHERE c.account_id = $1 AND r.ended_at IS NULL AND NOT (SELECT read_only FROM accounts WHERE id = $1)
           AND (r.role = 'surplus' OR r.demise IS NOT NULL
                OR (r.role = 'retired' AND NOT c.protected AND NOT c.observe_only)
                OR EXISTS (SELECT FROM intents WHERE resource_id = r.id AND state = 'open'))
           AND NOT EXISTS (SELECT FROM backoffs WHERE task = 'cleanup' AND item = r.id AND retry_at > now())
           AND NOT EXISTS (SELECT FROM jobs WHERE cluster_id = c.id AND ended_at IS NULL AND NOT aside)",
    )
    .bind(account)
    .fetch_all(db)
    .await
}
