//! Reads a CSV file of prices as a spreadsheet saves it. Ambiguous values are refused.

mod columns;
mod doubts;
mod numbers;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::{
    columns::{Column, Header},
    numbers::{amount, bare, names_other_currency},
};
use crate::{
    model::{Issue, ListPrice, rounded},
    schema::csv::{DecimalMarks, MAX_FAULTS, Row, SEPARATORS, TOP_ROWS, quoted, rows, text_of},
};

/// No machine costs this much an hour. Such a number is a month's price, or has lost its decimal mark.
const IMPLAUSIBLE: f64 = 1000.0;

#[derive(Debug, PartialEq)]
pub struct PriceSheet {
    pub prices: Vec<ListPrice>,
    pub ignored_columns: Vec<String>,
    pub skipped_lines: Vec<u64>,
    pub has_regions: bool,
    /// Whether the sheet gives no fees, neither in a column nor through vCPUs. A blank fee cell means an unknown fee.
    pub lacks_fee: bool,
    pub lacks_spot: bool,
}

/// Without a fee column, the fee is `fee_per_vcpu` times the vCPU column. If either is missing, the fee is unknown.
pub fn read_sheet(bytes: &[u8], fee_per_vcpu: Option<f64>) -> Result<PriceSheet, Vec<Issue>> {
    let refusal = |faults: Vec<String>| -> Vec<Issue> {
        faults.into_iter().take(MAX_FAULTS).map(|fault| Issue::new("", fault)).collect()
    };
    let text = text_of(bytes).map_err(|fault| refusal(vec![fault]))?;
    Table::in_text(&text, fee_per_vcpu).and_then(|table| table.read()).map_err(refusal)
}

struct Table {
    header: Header,
    body: Vec<Row>,
    separator: u8,
    marks: DecimalMarks,
    fee_per_vcpu: Option<f64>,
}

impl Table {
    /// Picks the separator that gives the best header. A `sep=;` line then counts as a title row, and needs no
    /// handling.
    fn in_text(text: &str, fee_per_vcpu: Option<f64>) -> Result<Self, Vec<String>> {
        let candidates = SEPARATORS
            .into_iter()
            .flat_map(|separator| rows(text, separator).take(TOP_ROWS).map(move |row| (Header::of(&row), separator)));
        let best = candidates.min_by_key(|(header, _)| std::cmp::Reverse(header.likeness()));
        let Some((header, separator)) = best.filter(|(header, _)| header.likeness() > 0) else {
            return Err(vec!["the file has no header; begin it with a line such as `instance_type,on_demand`".into()]);
        };
        let (titles, body): (Vec<Row>, Vec<Row>) = rows(text, separator)
            .filter(|row| row.cells != header.row.cells)
            .partition(|row| row.line < header.row.line);

        let mut faults = header.faults();
        for Row { line, cells } in titles {
            let title = cells.join(" ");
            if names_other_currency(&title) && !title.to_lowercase().contains("usd") {
                faults.push(format!(
                    "line {line}: {} names another currency; prices must be in US dollars",
                    quoted(&title)
                ));
            } else if title.split(|it: char| !it.is_alphabetic() && it != '\u{fffd}').any(|word| word == "\u{fffd}") {
                faults.push(format!("line {line}: {} may name another currency", quoted(&title)));
            }
        }
        let numeric = [Column::OnDemand, Column::Spot, Column::Fee, Column::Vcpus, Column::MemoryGib];
        let marks =
            DecimalMarks::of(body.iter().flat_map(|row| numeric.map(|it| bare(header.cell(row, it)))), separator);
        if faults.is_empty() { Ok(Self { header, body, separator, marks, fee_per_vcpu }) } else { Err(faults) }
    }

    fn read(&self) -> Result<PriceSheet, Vec<String>> {
        let (mut found, mut skipped_lines, mut faults) = (BTreeMap::new(), Vec::new(), Vec::new());
        for row in &self.body {
            match self.price_in(row) {
                Ok(Some(price)) => {
                    let key = (price.instance_type.clone(), price.region.clone());
                    let (line, first) = found.entry(key).or_insert_with(|| (row.line, price.clone()));
                    if *first != price {
                        faults.push(self.fault(row, Column::InstanceType, &format!("has other values on line {line}")));
                    }
                }
                Ok(None) => skipped_lines.push(row.line),
                Err(fault) => faults.push(fault),
            }
        }
        if found.is_empty() && faults.is_empty() {
            faults.push(format!("there is no price below the header on line {}", self.header.row.line));
        }
        let prices = found.into_values().map(|(_, price)| price).collect();
        let has = |column| self.header.place(column).is_some();
        let sheet = PriceSheet {
            prices,
            ignored_columns: self.header.ignored(),
            skipped_lines,
            has_regions: has(Column::Region),
            lacks_fee: !(has(Column::Fee) || (self.fee_per_vcpu.is_some() && has(Column::Vcpus))),
            lacks_spot: !has(Column::Spot),
        };
        if faults.is_empty() { Ok(sheet) } else { Err(faults) }
    }

    /// `None` for a note, a sum, or a type that is listed without a price.
    fn price_in(&self, row: &Row) -> Result<Option<ListPrice>, String> {
        let text = |column| self.header.cell(row, column).to_lowercase();
        if row.is_remark() {
            return Ok(None);
        }
        if row.cells.len() > self.header.row.cells.len() {
            let advice = "a value that holds the separator, such as a decimal comma, needs quotes";
            return Err(format!("line {}: has more cells than the header; {advice}", row.line));
        }
        let is_like_row = |line: &str| line.split(char::from(self.separator)).count() >= self.header.row.cells.len();
        if let Some(cell) = row.cells.iter().find(|cell| cell.lines().skip(1).any(is_like_row)) {
            return Err(format!("line {}: {} runs into the next lines; close its quotes", row.line, quoted(cell)));
        }
        let Some(on_demand) = self.dollars(row, Column::OnDemand)? else { return Ok(None) };
        if !["", "usd", "$", "us$"].contains(&text(Column::Currency).as_str()) {
            return Err(self.fault(row, Column::Currency, "is not US dollars; convert the prices"));
        }
        let (instance_type, region) = (text(Column::InstanceType), text(Column::Region));
        if instance_type.is_empty() || !is_name(&instance_type) {
            return Err(self.fault(row, Column::InstanceType, "is not an instance type, such as m5.xlarge"));
        }
        if !is_name(&region) {
            return Err(self.fault(row, Column::Region, "is not a region's code, such as us-east-1"));
        }
        let spot = self.dollars(row, Column::Spot)?;
        if spot.is_some_and(|spot| spot > 2.0 * on_demand) {
            return Err(self.fault(row, Column::Spot, "is far above the on-demand price; are the columns in order?"));
        }
        let (vcpus, memory_gib) = (self.number(row, Column::Vcpus)?, self.number(row, Column::MemoryGib)?);
        let has = |column| self.header.place(column).is_some();
        let fee = match self.fee_per_vcpu {
            _ if has(Column::Fee) => self.dollars(row, Column::Fee)?,
            Some(each) if has(Column::Vcpus) => vcpus.map(|vcpus| rounded(vcpus * each)),
            _ => None,
        };
        Ok(Some(ListPrice { instance_type, region, on_demand, spot, fee, vcpus, memory_gib, ..ListPrice::default() }))
    }

    fn number(&self, row: &Row, column: Column) -> Result<Option<f64>, String> {
        let number =
            amount(&self.marks, self.header.cell(row, column)).map_err(|fault| self.fault(row, column, fault))?;
        if number.is_some_and(f64::is_infinite) { Err(self.fault(row, column, "is too large")) } else { Ok(number) }
    }

    fn dollars(&self, row: &Row, column: Column) -> Result<Option<f64>, String> {
        match self.number(row, column)? {
            Some(amount) if amount >= IMPLAUSIBLE => {
                Err(self.fault(row, column, &format!("reads as {amount} dollars an hour; check its decimal mark")))
            }
            amount => Ok(amount),
        }
    }

    fn fault(&self, row: &Row, column: Column, what: &str) -> String {
        let [heading, cell] = [&self.header.row, row].map(|row| quoted(self.header.cell(row, column)));
        format!("line {}, column {heading}: {cell} {what}", row.line)
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 100 && text.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
}
