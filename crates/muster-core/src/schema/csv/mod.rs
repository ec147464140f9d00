//! CSV as spreadsheets save it, in any locale.

mod numbers;

pub use self::numbers::DecimalMarks;
use super::decode_lossy;

pub const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many rows.
pub const TOP_ROWS: usize = 30;
pub const MAX_FAULTS: usize = 20;

pub const NOT_TEXT: &str = "is not valid text; save the sheet as CSV UTF-8";
const SPREADSHEET_ERRORS: [&str; 8] = ["#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"];
const SUMMARIES: &[&str] = &["total", "totals", "subtotal", "grand total", "sum", "average"];

#[derive(Clone)]
pub struct Row {
    pub line: u64,
    /// Without trailing empty cells.
    pub cells: Vec<String>,
}

impl Row {
    /// Whether the row is a comment or a summary, such as a total.
    pub(crate) fn is_remark(&self) -> bool {
        let is_error = |cell: &str| SPREADSHEET_ERRORS.iter().any(|it| cell.starts_with(it));
        let is_remark = |first: &String| {
            (first.starts_with('#') && !is_error(first)) || SUMMARIES.iter().any(|it| it.eq_ignore_ascii_case(first))
        };
        self.cells.iter().find(|cell| !cell.is_empty()).is_some_and(is_remark)
    }
}

/// Decodes the file, with `\n` line ends. Invalid bytes are kept as U+FFFD, and matter only in cells that are used.
pub fn text_of(bytes: &[u8]) -> Result<String, String> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err("this is a workbook or an archive; save the sheet as CSV".into());
    }
    let text = decode_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') { Err(format!("the file {NOT_TEXT}")) } else { Ok(text) }
}

/// Whether a byte of the cell was not valid text.
pub fn is_garbled(cell: &str) -> bool {
    cell.contains(char::REPLACEMENT_CHARACTER)
}

/// The rows that are not blank.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    // Reading from a string, with rows of any length, cannot fail.
    reader.into_records().flatten().filter_map(move |record| {
        let start = record.position()?;
        // A record's position is before the empty lines that lead up to it.
        let empty_lines = text.get(start.byte() as usize..)?.bytes().take_while(|byte| *byte == b'\n').count();
        let is_padding = |character: char| character.is_whitespace() || matches!(character, '"' | '\u{200b}');
        let mut cells: Vec<String> = record.iter().map(|cell| cell.trim_matches(is_padding).into()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Row { line: start.line() + empty_lines as u64, cells })
    })
}

/// Quotes a cell for an error message.
pub fn quoted(cell: &str) -> String {
    let start: String = cell.chars().take(40).map(|it| if it == '`' || it.is_control() { ' ' } else { it }).collect();
    match start.as_str() {
        "" => "an empty cell".into(),
        _ if is_garbled(cell) => format!("`{start}` (which {NOT_TEXT})"),
        _ => format!("`{start}`"),
    }
}
