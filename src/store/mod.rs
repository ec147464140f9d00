//! All SQL, a file per table. Time is always the database's.
//!
//! Locks are taken in one order: account, cluster, team, the cluster's other rows, and last the lock on events.

pub(crate) mod access_keys;
pub(crate) mod accounts;
pub(crate) mod approvals;
pub(crate) mod audit;
pub mod automation;
pub(crate) mod backoffs;
pub(crate) mod buckets;
pub(crate) mod catalogs;
pub(crate) mod ceilings;
pub(crate) mod cluster_lists;
pub(crate) mod clusters;
mod connections;
pub(crate) mod deliveries;
pub(crate) mod descriptions;
pub(crate) mod diagnoses;
pub(crate) mod drifts;
pub(crate) mod due_times;
pub(crate) mod dump;
pub(crate) mod endpoint_clusters;
pub(crate) mod events;
pub(crate) mod exchanges;
pub(crate) mod expiries;
pub(crate) mod findings;
pub(crate) mod idempotency;
pub(crate) mod identities;
pub(crate) mod installation;
pub(crate) mod intents;
pub(crate) mod inventory;
pub(crate) mod jobs;
pub(crate) mod listings;
pub(crate) mod logins;
pub(crate) mod metric_sources;
pub mod metrics;
pub(crate) mod monitoring;
pub(crate) mod notifications;
mod outage;
pub mod overview;
pub(crate) mod pauses;
pub(crate) mod pipelines;
pub mod placements;
pub mod policies;
pub(crate) mod price_sources;
pub mod prices;
pub mod queue;
pub(crate) mod read_claims;
pub(crate) mod rehearsal;
pub mod repricings;
pub(crate) mod resources;
pub mod retention;
pub(crate) mod revisions;
pub(crate) mod runs;
pub(crate) mod schema;
pub mod sealed;
pub(crate) mod search;
pub(crate) mod secrets;
pub(crate) mod sightings;
pub(crate) mod sign_in_failures;
pub(crate) mod sign_ins;
pub(crate) mod sign_on;
mod signals;
pub(crate) mod snapshots;
pub(crate) mod step_descriptions;
pub(crate) mod step_sends;
pub(crate) mod steps;
pub(crate) mod sync_records;
pub(crate) mod teams;
pub mod templates;
pub mod tokens;
pub(crate) mod usage;
pub(crate) mod usage_reports;
pub(crate) mod usage_summaries;
pub mod users;
pub(crate) mod visits;
pub(crate) mod watches;
pub(crate) mod webhooks;

use std::time::Duration;

pub use connections::{OLDEST_VERSION, POOL_SIZES, connect, open, reach};
use muster_core::model::{Timestamp, Window};
pub use outage::{Outage, check_writable};
pub use signals::Signals;
use sqlx::{Row, postgres::PgRow};

pub type Db = sqlx::PgConnection;
pub type Result<T> = sqlx::Result<T>;

/// PostgreSQL's version, such as `15.18`.
pub async fn server_version(db: &mut Db) -> Result<String> {
    sqlx::query_scalar("SELECT split_part(current_setting('server_version'), ' ', 1)").fetch_one(db).await
}

pub async fn now(db: &mut Db) -> Result<Timestamp> {
    sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(db).await
}

/// Whether `error` is the refusal of a second row by the named unique index.
pub fn violates(error: &sqlx::Error, index: &str) -> bool {
    error.as_database_error().and_then(|error| error.constraint()) == Some(index)
}

/// Decodes the rows. A row that cannot be decoded is logged and skipped, so that it does not block the others.
fn readable<T: for<'r> sqlx::FromRow<'r, PgRow>>(rows: Vec<PgRow>) -> Vec<T> {
    let decode = |row: &PgRow| {
        let id = || row.try_get::<uuid::Uuid, _>("id").ok().map(|id| id.to_string());
        T::from_row(row)
            .inspect_err(|error| tracing::error!(%error, id = id(), "skipping a row that cannot be read"))
            .ok()
    };
    rows.iter().filter_map(decode).collect()
}

/// Ends a list query. The limit is in the SQL text, since PostgreSQL would plan each run again for a parameter.
fn close<Key: ToString>(query: &mut sqlx::QueryBuilder<sqlx::Postgres>, order: &str, window: &Window<Key>) {
    query.push(" ORDER BY ").push(order).push(" LIMIT ").push(window.rows());
}

/// Only then may its plan be kept. A plan that is kept for any value would read all rows to find a rare one.
fn has_no_values(query: &sqlx::QueryBuilder<sqlx::Postgres>) -> bool {
    !query.sql().as_str().contains('$')
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
