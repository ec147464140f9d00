//! The one row that identifies this installation.

use uuid::Uuid;

use super::{Db, Result};

/// Records `key_check` if this is the first start. Returns the installation's id, and the check that it started with.
pub async fn establish(db: &mut Db, key_check: &[u8]) -> Result<(Uuid, Vec<u8>)> {
    sqlx::query("INSERT INTO installation (id, key_check) VALUES (gen_random_uuid(), $1) ON CONFLICT DO NOTHING")
        .bind(key_check)
        .execute(&mut *db)
        .await?;
    sqlx::query_as("SELECT id, key_check FROM installation").fetch_one(db).await
}

pub async fn exists(db: &mut Db) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM installation)").fetch_one(db).await
}

pub async fn set_public_url(db: &mut Db, url: &str) -> Result<()> {
    sqlx::query("UPDATE installation SET public_url = $1").bind(url).execute(db).await.map(drop)
}

/// Without a final slash.
pub async fn public_url(db: &mut Db) -> Result<String> {
    sqlx::query_scalar("SELECT public_url FROM installation").fetch_one(db).await
}
