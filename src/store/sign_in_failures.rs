//! Wrong passwords in a row, by a digest of the name that they were tried for.

use std::time::Duration;

use super::{Db, Result, seconds};

/// How many there were, and how long ago the last one was.
pub async fn lock(db: &mut Db, name: &[u8]) -> Result<(i32, Duration)> {
    let (count, since) = sqlx::query_as(
        "INSERT INTO sign_in_failures VALUES ($1, 0, now()) ON CONFLICT (name) DO UPDATE SET name = $1
         RETURNING count, extract(epoch FROM clock_timestamp() - last_at)::float8",
    )
    .bind(name)
    .fetch_one(db)
    .await?;
    Ok((count, seconds(since)))
}

pub async fn set(db: &mut Db, name: &[u8], count: i32) -> Result<()> {
    let update = sqlx::query("UPDATE sign_in_failures SET count = $2, last_at = clock_timestamp() WHERE name = $1");
    update.bind(name).bind(count).execute(db).await.map(drop)
}

pub async fn prune(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM sign_in_failures WHERE last_at < now() - interval '1 day'").execute(db).await.map(drop)
}
