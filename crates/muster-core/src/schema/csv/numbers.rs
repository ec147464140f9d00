//! Numbers as spreadsheets write them. The input must be in lower case, without spaces or units.

use std::sync::LazyLock;

use regex::Regex;

/// The decimal separators that a sheet uses. A single number such as `1,234` is ambiguous without them.
pub struct DecimalMarks(Vec<char>);

impl DecimalMarks {
    /// Infers the separators from the unambiguous numbers. Without any, assumes `,` in a file with `;` between cells.
    pub fn of(numbers: impl Iterator<Item = String>, separator: u8) -> Self {
        let mut marks: Vec<char> =
            numbers.filter(|it| !may_be_thousands(it)).filter_map(|it| decimal_mark(&it)).collect();
        marks.sort_unstable();
        marks.dedup();
        if marks.is_empty() {
            marks.push(if separator == b';' { ',' } else { '.' });
        }
        Self(marks)
    }

    /// The error completes a sentence that starts with the cell's text.
    pub fn read(&self, number: &str) -> Result<f64, &'static str> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9]*|[0-9]{1,3}([.,'’][0-9]{3})+)([.,][0-9]*)?(e[-+]?[0-9]{1,2})?$")
                .expect("a valid pattern")
        });
        if number.starts_with(['-', '−', '(']) || number.ends_with('-') {
            return Err("is negative");
        } else if !NUMBER.is_match(number) {
            return Err("is not a number");
        }
        let mark = match (decimal_mark(number), self.0.as_slice()) {
            (mark, _) if !may_be_thousands(number) => mark,
            (_, [only]) => Some(*only),
            _ => return Err("could be thousands or decimals, since the file has both `.` and `,`; use one of them"),
        };
        let keep = |character: char| match character {
            _ if Some(character) == mark => Some('.'),
            '.' | ',' | '\'' | '’' => None,
            _ => Some(character),
        };
        number.chars().filter_map(keep).collect::<String>().parse().map_err(|_| "is not a number")
    }
}

fn may_be_thousands(number: &str) -> bool {
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    number.split_once(['.', ',']).is_some_and(|(before, after)| {
        (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && after.len() == 3
            && are_digits(before)
            && are_digits(after)
    })
}

/// The last `.` or `,`, unless that character repeats, as in `1,234,567`.
fn decimal_mark(number: &str) -> Option<char> {
    number.chars().rfind(|character| matches!(character, '.' | ',')).filter(|mark| number.matches(*mark).count() == 1)
}
