//! Prints an API's list or record for people, from a table of columns.

use anyhow::Result;
use chrono::DateTime;
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    client::{Answer, Client},
    render,
};

/// A title, and how to get the cell from an item.
pub type Column = (&'static str, fn(&Value) -> String);

/// How much of a list to show that grows without end.
#[derive(clap::Args)]
pub struct Newest {
    /// How many to show, newest first
    #[arg(short = 'n', long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=500))]
    limit: u16,
}

impl Newest {
    pub async fn fetch(&self, client: &Client, request: RequestBuilder) -> Result<Answer> {
        client.send(request.query(&[("limit", self.limit)])).await
    }
}

pub fn table(client: &Client, list: &Answer, columns: &[Column], if_empty: &str) -> Result<()> {
    client.show(list, |list: Value| {
        let items = list["items"].as_array().map_or(&[][..], Vec::as_slice);
        let row = |item| columns.iter().map(|(_, cell)| cell(item).replace(['\n', '\t'], " ")).collect();
        let header: Vec<&str> = columns.iter().map(|(title, _)| *title).collect();
        let more = if list["next_cursor"].is_null() {
            ""
        } else {
            "\nThere are older ones. Raise --limit, or narrow the list."
        };
        if items.is_empty() { if_empty.into() } else { render::table(&header, items.iter().map(row)) + more }
    })
}

/// One item, with a line for each column that has a value.
pub fn record(client: &Client, item: &Answer, columns: &[Column]) -> Result<()> {
    client.show(item, |item: Value| facts(&item, columns))
}

pub fn facts(item: &Value, columns: &[Column]) -> String {
    let titles: Vec<String> = columns.iter().map(|(title, _)| title.to_lowercase()).collect();
    let cells = columns.iter().map(|(_, cell)| Some(cell(item)).filter(|text| !text.is_empty()));
    render::facts(titles.iter().map(String::as_str).zip(cells))
}

/// A cell that needs the whole item. Empty if the item cannot be read as a `T`.
pub fn cell_of<T: DeserializeOwned>(item: &Value, cell: fn(&T) -> String) -> String {
    T::deserialize(item).map(|item| cell(&item)).unwrap_or_default()
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::Bool(true) => "yes".into(),
        Value::Array(_) => each(value, cell),
        other => render::plain(other),
    }
}

/// The items of a list, with commas between.
pub fn each(list: &Value, cell: fn(&Value) -> String) -> String {
    list.as_array().into_iter().flatten().map(cell).collect::<Vec<_>>().join(", ")
}

pub fn time(value: &Value) -> String {
    let time = value.as_str().and_then(|text| DateTime::parse_from_rfc3339(text).ok());
    time.map(|time| time.to_utc().format("%F %T UTC").to_string()).unwrap_or_default()
}

pub fn dollars(value: &Value) -> String {
    value.as_f64().map_or("no price".into(), muster_core::model::dollars)
}

/// The names of the fields in `flags` that are true.
pub fn flags(item: &Value, flags: &[&str]) -> String {
    flags.iter().filter(|flag| item[**flag] == true).copied().collect::<Vec<_>>().join(", ")
}
