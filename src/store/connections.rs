//! Opens connections, and refuses a database that Muster cannot work with.

use std::{collections::HashSet, ops::RangeInclusive, time::Duration};

use anyhow::ensure;
use sqlx::{
    Connection, Row,
    postgres::{PgConnectOptions, PgPool, PgPoolOptions},
};

use super::{Db, Result, check_writable, schema};

/// The oldest major version of PostgreSQL that the migrations run on.
pub const OLDEST_VERSION: u32 = 15;
/// One connection only listens for signals. Requests, jobs and the renewal of leases share the others.
pub const POOL_SIZES: RangeInclusive<u32> = 4..=1000;
const USUAL_POOL_SIZE: u32 = 16;
/// A stock PgBouncer has 20 connections for all processes, and lets further clients wait. Three pools fit into that.
const POOL_SIZE_BEHIND_POOLER: u32 = 6;

/// The `application_name` of connections from a process that uses the secret key.
pub(super) const SERVICE: &str = "muster";
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that was used this recently is not pinged before its next use. No database restarts this fast.
const TRUSTED_FOR: Duration = Duration::from_millis(50);

/// These are statements, because PgBouncer refuses them as start-up parameters.
///
/// JIT is off because PostgreSQL overestimates a join's cost with few rows, and spends half a second compiling each run.
/// The default cost of a random read is that of a spinning disk, and makes PostgreSQL read all ended clusters to join the
/// live ones. The extra digits keep floats exact in JSON and in backups.
const SETTINGS: &str = "SET jit = off; SET random_page_cost = 1.1; SET extra_float_digits = 2";
/// A process that freezes inside a transaction must lose its locks, so that another process can take over.
const SERVICE_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'";

/// Connects, and brings the schema up to date.
pub async fn open(options: PgConnectOptions, pool_size: Option<u32>) -> anyhow::Result<PgPool> {
    let mut db = connect(&options).await?;
    schema::migrate(&mut db, None).await?;
    let usual_size = if is_behind_pooler(&mut db).await? { POOL_SIZE_BEHIND_POOLER } else { USUAL_POOL_SIZE };
    db.close().await?;
    let pool = PgPoolOptions::new()
        .max_connections(pool_size.unwrap_or(usual_size))
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(|db, _| {
            Box::pin(async move {
                run(db, SETTINGS).await?;
                run(db, SERVICE_SETTINGS).await?;
                // A session that starts read-only can stay so after the database has recovered.
                check_writable(db).await
            })
        })
        .before_acquire(|db, about| {
            Box::pin(
                async move { if about.idle_for < TRUSTED_FOR { Ok(true) } else { db.ping().await.map(|()| true) } },
            )
        })
        .connect_lazy_with(options.application_name(SERVICE));
    Ok(pool)
}

/// Opens one connection, without migrating the schema.
pub async fn connect(options: &PgConnectOptions) -> anyhow::Result<Db> {
    let options = options.clone().application_name("muster maintenance");
    let (mut db, mut other) = (session(&options).await?, session(&options).await?);
    ensure!(
        have_own_sessions(&mut db, &mut other).await?,
        "a pooler shares PostgreSQL's sessions between its clients, as PgBouncer does in transaction mode. Muster needs \
         whole sessions for LISTEN, locks and settings. Use `pool_mode = session` for this database, or connect to \
         PostgreSQL directly"
    );
    other.close().await?;
    Ok(db)
}

/// Tries one connection. A pool would hide the cause of a failure behind its timeout.
pub async fn reach(options: &PgConnectOptions) -> Result<()> {
    Db::connect_with(options).await?.close().await
}

async fn session(options: &PgConnectOptions) -> anyhow::Result<Db> {
    let mut db = Db::connect_with(options).await?;
    if let Some(major) = db.server_version_num().map(|number| number / 10_000) {
        ensure!(
            major >= OLDEST_VERSION,
            "it is PostgreSQL {major}, and Muster needs {OLDEST_VERSION} or later. Nothing was changed. Upgrade \
             PostgreSQL, or use another server"
        );
    }
    run(&mut db, SETTINGS).await?;
    Ok(db)
}

async fn run(db: &mut Db, statements: &'static str) -> Result<()> {
    sqlx::raw_sql(statements).execute(db).await.map(drop)
}

/// Whether each connection always reaches one server process of its own.
///
/// A pooler that reuses its newest session gives both connections the same process. A pooler that takes its sessions
/// in turn changes the process between two queries. The rounds make a chance match on a busy pooler unlikely.
async fn have_own_sessions(first: &mut Db, second: &mut Db) -> Result<bool> {
    const ROUNDS: usize = 3;
    let (mut firsts, mut seconds) = (HashSet::new(), HashSet::new());
    for _ in 0..ROUNDS {
        firsts.extend([process_id(first).await?, process_id(first).await?]);
        seconds.insert(process_id(second).await?);
    }
    Ok(firsts.len() == 1 && seconds.len() == 1 && firsts != seconds)
}

/// Not a prepared statement, which a shared session may lose.
async fn process_id(db: &mut Db) -> Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(db).await?.try_get(0)
}

/// PgBouncer passes a client's start-up parameters on with `SET`, and PostgreSQL remembers how a setting was made.
async fn is_behind_pooler(db: &mut Db) -> Result<bool> {
    sqlx::query_scalar("SELECT source = 'session' FROM pg_settings WHERE name = 'application_name'").fetch_one(db).await
}
