//! Conditions that look for a word or a label.

use sqlx::{Postgres, QueryBuilder};

use super::{Db, Result};

/// Whether searches have their trigram indexes, which need the extension `pg_trgm`.
pub async fn is_indexed(db: &mut Db) -> Result<bool> {
    sqlx::query_scalar("SELECT to_regclass('audit_by_text') IS NOT NULL").fetch_one(db).await
}

/// Adds that `lowered`, a result of PostgreSQL's `lower`, holds `word` in any letter case.
///
/// `lower` knows only ASCII in the C locale, so each other letter is matched in both of its cases.
pub(super) fn narrow_by_word(query: &mut QueryBuilder<Postgres>, lowered: &str, word: &str) {
    let pattern_of = |letter: char| match letter.to_uppercase().collect::<Vec<_>>()[..] {
        [capital] if !letter.is_ascii() => format!("[{letter}{capital}]"),
        _ if letter.is_ascii_punctuation() => format!("\\{letter}"),
        _ => letter.into(),
    };
    let word = word.to_lowercase();
    if word.is_ascii() {
        let escaped = word.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        query.push(format!(" AND {lowered} LIKE ")).push_bind(format!("%{escaped}%"));
    } else {
        query.push(format!(" AND {lowered} ~ ")).push_bind(word.chars().map(pattern_of).collect::<String>());
    }
}

/// `label` is `key=value`, or just `key`.
pub(super) fn narrow_by_label(query: &mut QueryBuilder<Postgres>, column: &str, label: Option<&str>) {
    match label.map(|label| label.split_once('=').ok_or(label)) {
        Some(Ok((key, value))) => {
            let mut spellings = vec![serde_json::json!({key: value}), serde_json::json!({key.trim(): value.trim()})];
            spellings.dedup();
            query.push(format!(" AND {column} @> ANY(")).push_bind(spellings).push(")");
        }
        Some(Err(key)) => _ = query.push(format!(" AND {column} ? ")).push_bind(key.trim()),
        None => {}
    }
}
