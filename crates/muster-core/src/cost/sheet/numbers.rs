//! Prices and sizes as people write them in a cell.

use std::sync::LazyLock;

use regex::Regex;

use super::columns::{OTHER_CURRENCIES, spelled_out};
use crate::schema::csv::DecimalMarks;

const UNKNOWN: &[&str] = &["", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown"];

/// `None` for a blank cell, or one such as `n/a`. The error completes a sentence that starts with the cell's text.
pub fn amount(marks: &DecimalMarks, cell: &str) -> Result<Option<f64>, &'static str> {
    let number = bare(cell);
    if UNKNOWN.contains(&number.as_str()) {
        Ok(None)
    } else if names_other_currency(cell) {
        Err("is not in US dollars; convert it")
    } else {
        marks.read(&number).map(Some)
    }
}

pub fn names_other_currency(text: &str) -> bool {
    static CURRENCY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(^|[^a-z])({OTHER_CURRENCIES})([^a-z]|$)")));
    CURRENCY.is_match(&spelled_out(text))
}

/// The cell without whitespace, dollar signs, units, and the quotes or prefix that make a spreadsheet treat it as text.
pub fn bare(cell: &str) -> String {
    static TRIMMINGS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^['=+]|"|(us)?\$|usd|(/|per)(hour|hr|h)$|hourly$|gi?b$|vcpus?$"#));
    let joined: String = cell.to_lowercase().split_whitespace().collect();
    TRIMMINGS.replace_all(&joined, "").into_owned()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
