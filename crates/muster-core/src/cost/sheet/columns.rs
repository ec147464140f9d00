//! What the headings of a price sheet mean.

use std::sync::LazyLock;

use regex::RegexSet;

use super::{Row, quoted};
use crate::schema::csv::is_garbled;

/// Words that may stand around the name of a price in US dollars an hour.
const HOURLY_DOLLARS: &str = "usd?|dollars?|per|an|in|h|hrs?|hour|hourly|price|cost|rate|list|linux|est|estimated?";
pub const OTHER_CURRENCIES: &str = "eur|euros?|gbp|chf|cny|rmb|jpy|inr|cad|aud|sgd|hkd|brl|krw|sek|pln";
const OTHER_UNITS: &str = "cents?|percent|sec|second|minute|day|daily|mo|month|monthly|yr|year|yearly|annual";

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Column {
    InstanceType,
    Region,
    OnDemand,
    Spot,
    Fee,
    Vcpus,
    MemoryGib,
    Currency,
}

const ALL: &[Column] = <Column as strum::VariantArray>::VARIANTS;

impl Column {
    /// Matches a heading in lower case, with nothing left but its letters and digits.
    fn pattern(self, units: &str) -> String {
        let price = |names: &str| format!("^({units})*({names})({units})*$");
        match self {
            Self::InstanceType => "^((ec2|ecs)?(instance|machine|node|vm)(type|name)?|type|flavou?r(id)?)s?$".into(),
            Self::Region => "^((aws|gcp|cloud)?region(code|id)?|location)$".into(),
            Self::OnDemand => price("ondemand|payasyougo|price|cost|rate|hourly|usd"),
            Self::Spot => price("spot|preemptible"),
            Self::Fee => price("(emr|dataproc|service)?(fees?|surcharge|premium)|emr|dataproc"),
            Self::Vcpus => "^(v?cpus?|cores)(count)?$".into(),
            Self::MemoryGib => "^(memory|mem|ram)(in)?(gi?b)?$".into(),
            Self::Currency => "^currency(code)?$".into(),
        }
    }
}

pub struct Header {
    pub row: Row,
    /// The meaning of each cell.
    columns: Vec<Option<Column>>,
    /// Like `columns`, but also recognises prices in other currencies and for other periods.
    in_any_unit: Vec<Option<Column>>,
}

impl Header {
    pub fn of(row: &Row) -> Self {
        fn set(units: &str) -> RegexSet {
            RegexSet::new(ALL.iter().map(|column| column.pattern(units))).expect("valid patterns")
        }
        static USABLE: LazyLock<RegexSet> = LazyLock::new(|| set(HOURLY_DOLLARS));
        static ANY: LazyLock<RegexSet> =
            LazyLock::new(|| set(&[HOURLY_DOLLARS, OTHER_CURRENCIES, OTHER_UNITS].join("|")));
        let meanings = |set: &RegexSet| -> Vec<Option<Column>> {
            row.cells.iter().map(|cell| set.matches(&squeezed(cell)).iter().next().map(|index| ALL[index])).collect()
        };
        Self { columns: meanings(&USABLE), in_any_unit: meanings(&ANY), row: row.clone() }
    }

    /// How many cells are recognised headings. Used to tell the header from a title row.
    pub fn likeness(&self) -> usize {
        self.in_any_unit.iter().flatten().count()
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.columns.iter().position(|meaning| *meaning == Some(column))
    }

    /// Empty if the sheet has no such column.
    pub fn cell<'a>(&self, row: &'a Row, column: Column) -> &'a str {
        self.place(column).and_then(|place| row.cells.get(place)).map_or("", String::as_str)
    }

    pub fn ignored(&self) -> Vec<String> {
        let unused = self.row.cells.iter().zip(&self.columns).filter(|(name, is)| is.is_none() && !name.is_empty());
        unused.map(|(name, _)| name.chars().take(80).collect()).collect()
    }

    pub fn faults(&self) -> Vec<String> {
        let fault = |&column: &Column| {
            let named = |meanings: &[Option<Column>]| -> Vec<String> {
                let found = self.row.cells.iter().zip(meanings).filter(|(_, meaning)| **meaning == Some(column));
                found.map(|(name, _)| quoted(name)).collect()
            };
            match (named(&self.columns).as_slice(), named(&self.in_any_unit).first()) {
                ([one, other, ..], _) => Some(format!("{one} and {other} both mean `{column}`; rename or remove one")),
                ([], Some(name)) => Some(format!(
                    "{name} is not in US dollars an hour; convert it, and rename it. Only `disk.` lines stay monthly"
                )),
                ([], None) if matches!(column, Column::InstanceType | Column::OnDemand) => {
                    Some(format!("the header has no column `{column}`"))
                }

                // The invalid byte may have been the symbol of another currency.
                ([name], _) if is_garbled(name) => Some(format!("{name} may name another unit")),
                _ => None,
            }
        };
        ALL.iter().filter_map(fault).map(|fault| format!("line {}: {fault}", self.row.line)).collect()
    }
}

/// Writes out the signs that name a unit other than the dollar.
pub fn spelled_out(text: &str) -> String {
    let signs = [("€", " eur "), ("£", " gbp "), ("¥", " jpy "), ("₹", " inr "), ("¢", " cent "), ("%", " percent ")];
    signs.iter().fold(text.to_lowercase(), |text, (sign, word)| text.replace(sign, word))
}

fn squeezed(heading: &str) -> String {
    spelled_out(heading).chars().filter(|character| character.is_alphanumeric()).collect()
}
