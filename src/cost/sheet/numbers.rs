//! Numbers as spreadsheets write them, in any locale.

use std::sync::LazyLock;

use regex::Regex;

use super::columns::{OTHER_CURRENCIES, spelled_out};

const UNKNOWN: &[&str] = &["", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown"];

/// The marks that a sheet puts before decimals. `1,234` alone does not tell.
pub struct DecimalMarks(Vec<char>);

impl DecimalMarks {
    /// Goes by the cells that leave no doubt, and without any by the habit of those who separate with semicolons.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Self {
        let numbers = cells.map(bare).filter(|number| !may_be_thousands(number));
        let mut marks: Vec<char> = numbers.filter_map(|number| last_mark(&number)).collect();
        marks.sort_unstable();
        marks.dedup();
        if marks.is_empty() {
            marks.push(if separator == b';' { ',' } else { '.' });
        }
        Self(marks)
    }

    /// `None` for a cell that is blank, or says that nobody knows. An error goes on from the cell's text.
    pub fn read(&self, cell: &str) -> Result<Option<f64>, &'static str> {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^([0-9]*|[0-9]{1,3}([.,'’][0-9]{3})+)([.,][0-9]*)?(e[-+]?[0-9]{1,2})?$"));
        let number = bare(cell);
        if UNKNOWN.contains(&number.as_str()) {
            return Ok(None);
        } else if names_other_currency(cell) {
            return Err("is not in US dollars; convert it");
        } else if number.starts_with(['-', '−', '(']) || number.ends_with('-') {
            return Err("is negative");
        } else if !NUMBER.is_match(&number) {
            return Err("is not a number");
        }
        let mark = match (last_mark(&number), self.0.as_slice()) {
            (mark, _) if !may_be_thousands(&number) => mark,
            (_, [only]) => Some(*only),
            _ => return Err("could be thousands or decimals, since the file has both `.` and `,`; use one of them"),
        };
        let keep = |character: char| match character {
            _ if Some(character) == mark => Some('.'),
            '.' | ',' | '\'' | '’' => None,
            _ => Some(character),
        };
        number.chars().filter_map(keep).collect::<String>().parse().map(Some).map_err(|_| "is not a number")
    }
}

pub fn names_other_currency(text: &str) -> bool {
    static CURRENCY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(^|[^a-z])({OTHER_CURRENCIES})([^a-z]|$)")));
    CURRENCY.is_match(&spelled_out(text))
}

/// Without spaces, the dollar, units, and what keeps a spreadsheet from converting it.
fn bare(cell: &str) -> String {
    static TRIMMINGS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^['=+]|"|(us)?\$|usd|(/|per)(hour|hr|h)$|hourly$|gi?b$|vcpus?$"#));
    let joined: String = cell.to_lowercase().split_whitespace().collect();
    TRIMMINGS.replace_all(&joined, "").into_owned()
}

fn may_be_thousands(number: &str) -> bool {
    static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern("^[1-9][0-9]{0,2}[.,][0-9]{3}$"));
    THOUSANDS.is_match(number)
}

fn last_mark(number: &str) -> Option<char> {
    number.chars().rfind(|character| matches!(character, '.' | ','))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
