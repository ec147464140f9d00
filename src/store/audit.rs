//! Who changed what.

use serde_json::Value;

use super::{Db, Result};

pub struct Entry<'a> {
    /// Noun, then verb: `cluster.scale`.
    pub action: &'static str,
    pub team: Option<&'a str>,
    pub target: &'a str,
    /// Never a secret.
    pub detail: Value,
}

pub async fn insert(db: &mut Db, actor: &str, entry: Entry<'_>) -> Result<()> {
    sqlx::query(
        "INSERT INTO audit_log (actor, action, outcome, team, target, detail) VALUES ($1, $2, 'done', $3, $4, $5)",
    )
    .bind(actor)
    .bind(entry.action)
    .bind(entry.team)
    .bind(entry.target)
    .bind(entry.detail)
    .execute(db)
    .await
    .map(drop)
}
