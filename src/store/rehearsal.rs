//! A transaction that writes changes only to plan against them, and is always rolled back.

use super::{Db, Result};

const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Call before the first write. Rehearsals take turns. A rehearsal waits for a real change for less than the second
/// after which PostgreSQL looks for a deadlock, so that it is usually the rehearsal that gives up.
pub async fn begin(db: &mut Db) -> Result<()> {
    let statements = "SELECT pg_advisory_xact_lock('teams'::regclass::oid::bigint); SET LOCAL lock_timeout = '700ms'";
    sqlx::raw_sql(statements).execute(db).await.map(drop)
}

pub fn has_given_up(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.code().is_some_and(|code| code == LOCK_NOT_AVAILABLE))
}
