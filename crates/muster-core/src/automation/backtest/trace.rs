//! Reads a trace: CSV with a job in each row.

use super::Job;
use crate::{
    model::MAX_TRACE_BYTES,
    schema::csv::{DecimalMarks, MAX_FAULTS, Row, SEPARATORS, TOP_ROWS, quoted, rows, text_of},
};

const COLUMNS: [&str; 3] = ["submit_seconds", "core_seconds", "max_cores"];
const MAX_JOBS: usize = 1_000_000;
const MAX_CORES: f64 = 1e7;
/// Above a Unix time in seconds, and below one in milliseconds.
const MAX_VALUE: f64 = 1e11;
/// If the first job is later than this, as with Unix timestamps, all times are shifted so that it starts at 0.
const LATEST_START: f64 = 86_400.0;

/// Returns the jobs, sorted by submission time. An error about a row names its line.
pub fn read_trace(bytes: &[u8]) -> Result<Vec<Job>, Vec<String>> {
    if bytes.len() > MAX_TRACE_BYTES {
        return Err(vec![format!("the trace is over the limit of {} MiB", MAX_TRACE_BYTES >> 20)]);
    }
    let text = text_of(bytes).map_err(|fault| vec![fault])?;
    let layout = Layout::of(&text).map_err(|fault| vec![fault])?;
    let body = || rows(&text, layout.separator).filter(|row| layout.is_job(row));
    let marks =
        DecimalMarks::of(body().flat_map(|row| layout.places.map(|place| bare(cell(&row, place)))), layout.separator);

    let (mut jobs, mut faults) = (Vec::new(), Vec::new());
    for row in body() {
        match layout.job_in(&row, &marks) {
            Ok(_) if jobs.len() == MAX_JOBS => {
                return Err(vec![format!("the trace is over the limit of {MAX_JOBS} jobs")]);
            }
            Ok(job) => jobs.push(job),
            Err(_) if faults.len() == MAX_FAULTS => break,
            Err(fault) => faults.push(fault),
        }
    }
    if jobs.is_empty() && faults.is_empty() {
        faults.push("there is no job below the header".into());
    }
    jobs.sort_by(|a, b| a.submit.total_cmp(&b.submit));
    let start = jobs.first().map(|first| first.submit).filter(|first| *first > LATEST_START).unwrap_or(0.0);
    jobs.iter_mut().for_each(|job| job.submit -= start);
    if faults.is_empty() { Ok(jobs) } else { Err(faults) }
}

struct Layout {
    separator: u8,
    /// `None` if the file has no header. It must then have exactly the three columns, in the standard order.
    header: Option<Row>,
    places: [usize; 3],
}

impl Layout {
    fn of(text: &str) -> Result<Self, String> {
        let top = |separator| rows(text, separator).take(TOP_ROWS).map(move |row| (row, separator));
        let named =
            |(row, _): &(Row, u8)| COLUMNS.iter().filter(|name| row.cells.iter().any(|it| spells(it, name))).count();
        let best = SEPARATORS.into_iter().flat_map(top).min_by_key(|it| std::cmp::Reverse(named(it)));
        let Some((header, separator)) = best.filter(|best| named(best) > 0) else {
            let is_job = |row: Row| {
                row.cells.len() == 3 && row.cells.iter().all(|it| it.starts_with(|c: char| c.is_ascii_digit()))
            };
            let fits = |separator: &u8| rows(text, *separator).find(|row| !row.is_remark()).is_some_and(is_job);
            let separator = SEPARATORS.into_iter().rfind(fits);
            return separator
                .map(|separator| Self { separator, header: None, places: [0, 1, 2] })
                .ok_or_else(|| format!("the trace has no header; begin it with the line `{}`", COLUMNS.join(",")));
        };
        let mut places = [0; 3];
        for (place, name) in places.iter_mut().zip(COLUMNS) {
            *place = match (0..header.cells.len())
                .filter(|index| spells(&header.cells[*index], name))
                .collect::<Vec<_>>()[..]
            {
                [only] => only,
                [] => return Err(format!("line {}: the header has no column `{name}`", header.line)),
                _ => return Err(format!("line {}: the header has the column `{name}` twice", header.line)),
            };
        }
        Ok(Self { separator, header: Some(header), places })
    }

    /// Skips remarks, lines up to the header, and the repeated headers of concatenated files.
    fn is_job(&self, row: &Row) -> bool {
        let is_repeat = |header: &Row| self.places.iter().all(|place| cell(row, *place) == cell(header, *place));
        !row.is_remark() && self.header.as_ref().is_none_or(|header| row.line > header.line && !is_repeat(header))
    }

    fn job_in(&self, row: &Row, marks: &DecimalMarks) -> Result<Job, String> {
        if row.cells.len() > self.header.as_ref().map_or(3, |header| header.cells.len()) {
            let advice = "a value that holds the separator, such as a decimal comma, needs quotes";
            return Err(format!("line {}: has more cells than there are columns; {advice}", row.line));
        }
        let read = |column: usize| {
            let text = cell(row, self.places[column]);
            let fault = |what| format!("line {}, column `{}`: {} {what}", row.line, COLUMNS[column], quoted(text));
            match marks.read(&bare(text)).map_err(fault)? {
                cores if column == 2 && (cores < 1.0 || cores.fract() != 0.0) => {
                    Err(fault("is not a whole number from 1 up"))
                }
                value if value > if column == 2 { MAX_CORES } else { MAX_VALUE } => Err(fault(if column == 0 {
                    "is too large for seconds; is it in milliseconds?"
                } else {
                    "is too large"
                })),
                value => Ok(value),
            }
        };
        Ok(Job { submit: read(0)?, core_seconds: read(1)?, max_cores: read(2)? as u32 })
    }
}

fn cell(row: &Row, place: usize) -> &str {
    row.cells.get(place).map_or("", String::as_str)
}

/// Whether `heading` means the column `name`. Accepts `Submit Seconds`, `submitSeconds` and `submit-seconds (s)`.
fn spells(heading: &str, name: &str) -> bool {
    let letters = |text: &str| {
        text.split(['(', '[']).next().unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
    };
    letters(heading) == letters(name)
}

/// The cell without whitespace, and without the quotes or prefix that make a spreadsheet treat it as text.
fn bare(cell: &str) -> String {
    cell.trim_start_matches(['\'', '=', '+']).replace(|c: char| c.is_whitespace() || c == '"', "").to_lowercase()
}
