//! Pipelines. Whoever starts a run of a pipeline, or changes its due times, holds the lock of its row.

use std::time::Duration;

use muster_core::model::{JobState, PipelineDefinition, Role, Timestamp, Window};
use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use super::{Db, Result};

pub const NAME_INDEX: &str = "pipeline_name_is_unique";

/// How many runs of the pipeline `p` have not ended. It starts from the few unfinished jobs, and not from its many runs.
macro_rules! under_way {
    () => {
        "(SELECT count(*) FROM jobs j WHERE j.ended_at IS NULL AND j.type = 'run'
                                        AND (SELECT pipeline_id FROM runs WHERE id = j.id) = p.id)"
    };
}

macro_rules! select_pipelines {
    ($rest:literal) => {
        concat!(
            r#"WITH busy AS MATERIALIZED (
                   SELECT (SELECT pipeline_id FROM runs WHERE id = j.id) FROM jobs j WHERE j.ended_at IS NULL AND j.type = 'run')
               SELECT p.*, statement_timestamp() AS read_at, (SELECT count(*) FROM busy WHERE pipeline_id = p.id) AS under_way,
                      u.name AS owner, u.disabled AS owner_is_disabled,
                      CASE WHEN u.admin THEN 'maintainer'
                           ELSE (SELECT role FROM memberships WHERE team_id = p.team_id AND user_id = u.id) END AS owner_role,
                      (SELECT name FROM accounts WHERE id = p.account_id AND deleted_at IS NULL) AS account,
                      (SELECT count(*) FROM due_times WHERE pipeline_id = p.id AND state = 'waiting') AS waiting,
                      to_jsonb(ARRAY(SELECT (SELECT state FROM jobs WHERE id = r.id) FROM runs r WHERE r.pipeline_id = p.id
                                     ORDER BY r.id DESC LIMIT 10)) AS last_results
               FROM (SELECT p.*, t.name AS team, concat_ws('.', p.name, t.name) COLLATE "C" AS key
                     FROM pipelines p JOIN teams t ON t.id = p.team_id) AS p
               JOIN users u ON u.id = p.owner_id "#,
            $rest
        )
    };
}

#[derive(sqlx::FromRow)]
pub struct PipelineRow {
    pub id: Uuid,
    pub name: String,
    pub team_id: Uuid,
    pub team: String,
    #[sqlx(flatten)]
    pub shown: Shown,
    /// Sealed.
    pub document: Option<Vec<u8>>,
    pub owner_id: Uuid,
    pub owner: String,
    pub owner_is_disabled: bool,
    pub owner_role: Option<Role>,
    pub account_id: Uuid,
    /// The present name of the account that it was saved for. `None` if that account has been deleted.
    pub account: Option<String>,
    pub version: i32,
    pub saved_at: Timestamp,
    pub next_due_at: Option<Timestamp>,
    pub advanced_at: Timestamp,
    pub refusal: Option<String>,
    pub held_since: Option<Timestamp>,
    pub under_way: i64,
    pub waiting: i64,
    #[sqlx(json)]
    pub last_results: Vec<JobState>,
    pub read_at: Timestamp,
    /// The sort key for lists.
    pub key: String,
}

/// The definition without its secrets.
pub struct Shown(pub PipelineDefinition);

impl sqlx::FromRow<'_, PgRow> for Shown {
    fn from_row(row: &PgRow) -> Result<Self> {
        let unreadable =
            |error: serde_json::Error| sqlx::Error::ColumnDecode { index: "definition".into(), source: error.into() };
        let definition = serde_json::from_str(row.try_get("definition")?).map_err(unreadable)?;
        Ok(Self(PipelineDefinition { paused: row.try_get("paused")?, ..definition }))
    }
}

impl PipelineRow {
    pub fn definition(&self) -> &PipelineDefinition {
        &self.shown.0
    }

    pub fn is_full(&self) -> bool {
        self.under_way >= self.definition().most_at_once()
    }
}

/// By name. `teams` is `None` for all teams.
pub async fn list(db: &mut Db, teams: Option<&[Uuid]>, window: &Window<String>) -> Result<Vec<PipelineRow>> {
    let query = select_pipelines!(
        "WHERE ($1::uuid[] IS NULL OR team_id = ANY($1)) AND key > coalesce($2, '') ORDER BY key LIMIT $3"
    );
    sqlx::query(query).bind(teams).bind(&window.after).bind(window.rows()).fetch_all(db).await.map(super::readable)
}

/// Those that are not paused, and whose last start was refused, or whose owner may start no run.
pub async fn stopped(db: &mut Db, teams: Option<&[Uuid]>, limit: i64) -> Result<Vec<PipelineRow>> {
    let query = select_pipelines!(
        "WHERE ($1::uuid[] IS NULL OR team_id = ANY($1)) AND NOT p.paused
           AND (p.refusal IS NOT NULL OR u.disabled OR NOT (u.admin OR EXISTS (
                SELECT FROM memberships WHERE team_id = p.team_id AND user_id = u.id AND role <> 'viewer')))
         ORDER BY key LIMIT $2"
    );
    sqlx::query(query).bind(teams).bind(limit).fetch_all(db).await.map(super::readable)
}

/// The pipelines of these teams with this name or id.
pub async fn find(db: &mut Db, name_or_id: &str, teams: Option<&[Uuid]>) -> Result<Vec<PipelineRow>> {
    let query = select_pipelines!(
        "WHERE ($1::uuid[] IS NULL OR team_id = ANY($1)) AND (p.name = $2 OR p.id = $3) ORDER BY key"
    );
    sqlx::query_as(query).bind(teams).bind(name_or_id).bind(Uuid::try_parse(name_or_id).ok()).fetch_all(db).await
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<Option<PipelineRow>> {
    sqlx::query_as(select_pipelines!("WHERE p.id = $1")).bind(id).fetch_optional(db).await
}

/// Reads the row in a second statement, which sees the runs that the lock's last holder has started.
pub async fn lock(db: &mut Db, id: Uuid) -> Result<Option<PipelineRow>> {
    sqlx::query("SELECT FROM pipelines WHERE id = $1 FOR NO KEY UPDATE").bind(id).execute(&mut *db).await?;
    get(db, id).await
}

pub struct Saved<'a> {
    pub id: Uuid,
    pub team_id: Uuid,
    pub owner_id: Uuid,
    pub account_id: Uuid,
    pub shown: &'a PipelineDefinition,
    pub sealed: Option<Vec<u8>>,
    pub secrets: &'a [String],
}

/// Inserts or overwrites the pipeline. The caller must set its next due time.
pub async fn save(db: &mut Db, saved: Saved<'_>) -> Result<()> {
    sqlx::query(
        "INSERT INTO pipelines AS old (id, team_id, name, owner_id, account_id, definition, document, secrets, max_concurrent, paused)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (id) DO UPDATE SET owner_id = $4, account_id = $5, definition = $6, document = $7, secrets = $8,
             max_concurrent = $9, paused = $10, version = old.version + 1, saved_at = now(),
             refusal = NULL, held_since = NULL, tried_at = NULL",
    )
    .bind(saved.id)
    .bind(saved.team_id)
    .bind(&saved.shown.name)
    .bind(saved.owner_id)
    .bind(saved.account_id)
    .bind(serde_json::json!(saved.shown).to_string())
    .bind(saved.sealed)
    .bind(saved.secrets)
    .bind(saved.shown.most_at_once())
    .bind(saved.shown.is_paused())
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_paused(db: &mut Db, id: Uuid, paused: bool) -> Result<()> {
    let update = "UPDATE pipelines SET paused = $2, version = version + 1 WHERE id = $1 AND paused <> $2";
    sqlx::query(update).bind(id).bind(paused).execute(db).await.map(drop)
}

pub async fn delete(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM pipelines WHERE id = $1").bind(id).execute(db).await.map(drop)
}

pub async fn set_next_due(db: &mut Db, id: Uuid, next: Option<Timestamp>, now: Timestamp) -> Result<()> {
    let update = sqlx::query("UPDATE pipelines SET next_due_at = $2, advanced_at = $3 WHERE id = $1");
    update.bind(id).bind(next).bind(now).execute(db).await.map(drop)
}

/// Records how the last try to start a due time went. A held pipeline is tried again after a pause.
pub async fn set_outcome(db: &mut Db, id: Uuid, refusal: Option<&str>, held_since: Option<Timestamp>) -> Result<()> {
    let update =
        "UPDATE pipelines SET refusal = $2, held_since = $3, tried_at = CASE WHEN $3 IS NOT NULL THEN now() END
                  WHERE id = $1";
    sqlx::query(update).bind(id).bind(refusal).bind(held_since).execute(db).await.map(drop)
}

/// The pipelines whose next due time has come, or was set before the clock went back by more than `slack`.
pub async fn due(db: &mut Db, slack: Duration) -> Result<Vec<Uuid>> {
    let query = "SELECT id FROM pipelines WHERE next_due_at <= now() OR advanced_at > now() + make_interval(secs => $1)
                 ORDER BY next_due_at";
    sqlx::query_scalar(query).bind(slack.as_secs_f64()).fetch_all(db).await
}

/// The pipelines that have a waiting due time and a free place, and that this host can start. None while Muster is
/// paused. `pause` is the time between two tries of a held pipeline.
pub async fn startable(db: &mut Db, host: Option<Uuid>, pause: Duration) -> Result<Vec<Uuid>> {
    sqlx::query_scalar(concat!(
        "SELECT p.id FROM (SELECT DISTINCT pipeline_id FROM due_times WHERE state = 'waiting') AS d
         JOIN pipelines p ON p.id = d.pipeline_id JOIN accounts a ON a.id = p.account_id, installation i
         WHERE i.paused_at IS NULL AND (a.host IS NULL OR a.host = $1)
           AND coalesce(tried_at NOT BETWEEN now() - make_interval(secs => $2) AND now(), true) AND max_concurrent > ",
        under_way!(),
        " ORDER BY held_since, p.id"
    ))
    .bind(host)
    .bind(pause.as_secs_f64())
    .fetch_all(db)
    .await
}

/// The name of each of the team's pipelines that refers to a secret, with the names of those secrets.
pub async fn secrets_in_use(db: &mut Db, team: Uuid) -> Result<Vec<(String, Vec<String>)>> {
    let query = "SELECT name, secrets FROM pipelines WHERE team_id = $1 AND secrets <> '{}' ORDER BY name";
    sqlx::query_as(query).bind(team).fetch_all(db).await
}
