//! Who changed what. A trigger keeps rows from being changed or deleted.

use muster_core::model::{AuditEntry, AuditFilter, AuditOutcome, Timestamp, Window};
use serde_json::Value;
use uuid::Uuid;

use super::{Db, Result};

/// The index `audit_by_text` is on this expression.
const SEARCHED: &str =
    "lower(actor || ' ' || action || ' ' || coalesce(team, '') || ' ' || target || ' ' || detail::text)";

pub struct Entry<'a> {
    /// Noun, then verb: `cluster.scale`.
    pub action: &'a str,
    pub team: Option<&'a str>,
    pub target: &'a str,
    /// Never a secret.
    pub detail: Value,
}

impl Entry<'_> {
    /// The outcome to record for a request that Muster did not refuse.
    fn outcome(&self) -> AuditOutcome {
        match self.action {
            "approval.reject" => AuditOutcome::Rejected,
            _ if self.detail["awaits_approval"] == true => AuditOutcome::Requested,
            _ => AuditOutcome::Done,
        }
    }
}

pub async fn insert(db: &mut Db, actor: &str, entry: Entry<'_>) -> Result<()> {
    append(db, actor, entry.outcome(), entry).await
}

pub async fn insert_refusal(db: &mut Db, actor: &str, entry: Entry<'_>) -> Result<()> {
    append(db, actor, AuditOutcome::Refused, entry).await
}

async fn append(db: &mut Db, actor: &str, outcome: AuditOutcome, entry: Entry<'_>) -> Result<()> {
    sqlx::query("INSERT INTO audit_log (actor, action, outcome, team, target, detail) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(actor)
        .bind(entry.action)
        .bind(outcome)
        .bind(entry.team)
        .bind(entry.target)
        .bind(entry.detail)
        .execute(db)
        .await
        .map(drop)
}

/// Newest first. With `teams`, only what belongs to one of them.
pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &AuditFilter,
    (from, to): (Option<Timestamp>, Option<Timestamp>),
    window: &Window<i64>,
) -> Result<Vec<AuditEntry>> {
    let mut query = sqlx::QueryBuilder::new("SELECT * FROM audit_log WHERE true");
    if let Some(teams) = teams {
        query.push(" AND team IN (SELECT name FROM teams WHERE id = ANY(").push_bind(teams).push("))");
    }
    let outcome = filter.outcome.map(|outcome| outcome.to_string());
    for (column, wanted) in [("actor", &filter.actor), ("team", &filter.team), ("outcome", &outcome)] {
        if let Some(wanted) = wanted {
            query.push(" AND ").push(column).push(" = ").push_bind(wanted.trim());
        }
    }
    if let Some(action) = &filter.action {
        // The range of all that starts with `action.`, in the operators that the index has. `/` follows `.` in ASCII.
        query.push(" AND (action || '.') ~>=~ ").push_bind(format!("{}.", action.trim()));
        query.push(" AND (action || '.') ~<~ ").push_bind(format!("{}/", action.trim()));
    }
    for word in filter.q.iter().flat_map(|text| text.split_whitespace()) {
        super::search::narrow_by_word(&mut query, SEARCHED, word);
    }
    for (comparison, bound) in [(" AND created_at >= ", from), (" AND created_at < ", to)] {
        if let Some(bound) = bound {
            query.push(comparison).push_bind(bound);
        }
    }
    if let Some(after) = window.after {
        query.push(" AND id < ").push_bind(after);
    }
    super::close(&mut query, "id DESC", window);
    let is_plain = super::has_no_values(&query);
    query.build_query_as().persistent(is_plain).fetch_all(db).await
}
