//! Rate buckets that all workers share. `draw_tokens` in the migrations does the arithmetic.

use std::time::Duration;

use super::{Db, Result};

#[derive(Debug, Clone)]
pub struct Draw {
    pub key: String,
    /// The seconds that one token takes to come back.
    pub cost: f64,
    /// How many seconds short of full this caller may leave the bucket.
    pub credit: f64,
}

/// Returns how long the request must wait. Draws the tokens only if that wait is within `patience`.
pub async fn draw(db: &mut Db, draws: &[Draw], patience: Duration) -> Result<Duration> {
    sqlx::query_scalar("SELECT draw_tokens($1, $2, $3, $4)")
        .bind(draws.iter().map(|draw| draw.key.as_str()).collect::<Vec<_>>())
        .bind(draws.iter().map(|draw| draw.cost).collect::<Vec<_>>())
        .bind(draws.iter().map(|draw| draw.credit).collect::<Vec<_>>())
        .bind(patience.as_secs_f64())
        .fetch_one(db)
        .await
        .map(super::seconds)
}

/// Leaves the bucket at least `seconds` short of full.
pub async fn exhaust(db: &mut Db, key: &str, seconds: f64) -> Result<()> {
    sqlx::query("UPDATE rate_buckets SET full_at = greatest(full_at, now() + make_interval(secs => $2)) WHERE key = $1")
        .bind(key)
        .bind(seconds)
        .execute(db)
        .await
        .map(drop)
}
