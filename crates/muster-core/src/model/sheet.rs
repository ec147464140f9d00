//! Writes CSV that is safe against formula injection in spreadsheets.

use crate::word_enum;

word_enum! {
    pub enum Format { Json, Csv }
}

/// One row, with its line ending. A cell that a spreadsheet would read as a formula gets a leading apostrophe.
pub fn csv_line(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // Quote all text, so that a spreadsheet that splits at semicolons cannot find a formula inside a cell.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    let written = writer.write_record(cells.into_iter().map(|cell| defused(cell.as_ref())));
    let bytes = written.ok().and_then(|()| writer.into_inner().ok()).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&bytes).into()
}

fn defused(cell: &str) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let line = super::csv_line(["=1+1", " @SUM(A1)", "a\"b;=c", "0.72", "-x"]);
        assert_eq!(line, "\"'=1+1\",\"' @SUM(A1)\",\"a\"\"b;=c\",0.72,\"'-x\"\r\n");
    }
}
