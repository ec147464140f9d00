//! Files that are made from the code. With `UPDATE_GENERATED=1` these tests write them instead of comparing.

use std::{collections::HashMap, fmt::Write};

use muster_core::{
    model::path,
    schema::{Field, Object, Shape, Update},
};
use muster_providers::{Assumption, KINDS, Kind, assumptions_of};

use crate::harness::{process::*, *};

const MARKER: &str = "<!-- Generated from the code: everything below this line. -->\n";

fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(file(path), expected).unwrap();
    }
    let current = std::fs::read_to_string(file(path)).unwrap() == expected;
    assert!(current, "{path} is out of date; run UPDATE_GENERATED=1 scripts/test generated");
}

#[tokio::test]
async fn the_openapi_document_is_current_and_valid() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    assert_current("openapi/openapi.json", &muster::api::openapi());
    let served = muster.api.as_bearer_of(None).get("/openapi.json").await.text;
    assert!(served == include_str!("../../openapi/openapi.json"), "another document is served");
    run(python("valid_openapi.py", home.path()).arg(file("openapi/openapi.json")), "").await.exits(0);
}

#[test]
fn the_field_tables_of_the_kinds_are_current() {
    for kind in KINDS {
        let name = kind.about().name;
        let page = format!("docs/kinds/{}.md", if name.ends_with("-cce") { "cce" } else { name });
        let written = std::fs::read_to_string(file(&page)).unwrap();
        let mut tables =
            Tables { text: format!("{}{MARKER}", written.split(MARKER).next().unwrap()), shown: HashMap::new() };
        tables.text += &assumptions(*kind);
        tables.text += "\n## Fields of `spec`\n";
        tables.add(object_in(&kind.document_shape().field("spec").unwrap().shape).unwrap(), "", Update::Replace);
        assert_current(&page, &tables.text);
    }
}

fn assumptions(kind: &dyn Kind) -> String {
    let row = |it: &Assumption| match it.test {
        Ok(probe) => format!("| {} | checks it in `{probe}` |\n", it.claim),
        Err(needed) => format!("| {} | cannot: that needs {needed} |\n", it.claim),
    };
    let rows: String = assumptions_of(kind).into_iter().map(row).collect();
    let head = "\n| Muster assumes | [`account verify`](../accounts.md#verify-an-account) |\n|---|---|\n";
    if rows.is_empty() { rows } else { format!("{head}{rows}") }
}

/// One table for each object. An object that comes again with the same rows is only referred to.
struct Tables {
    text: String,
    /// The path at which each table was shown, by its rows.
    shown: HashMap<String, String>,
}

impl Tables {
    fn add(&mut self, object: &Object, at: &str, inherited: Update) {
        let rows: String = object.fields.iter().map(|field| row(field, field.update.unwrap_or(inherited))).collect();
        if !at.is_empty() {
            writeln!(self.text, "\n### `{at}`").unwrap();
        }
        if let Some(first) = self.shown.get(&rows) {
            return writeln!(self.text, "\nAs `{first}`.").unwrap();
        }
        write!(self.text, "\n| Field | Value | A change | Meaning |\n|---|---|---|---|\n{rows}").unwrap();
        self.shown.insert(rows, at.into());
        for field in &object.fields {
            if let Some(inner) = object_in(&field.shape) {
                self.add(inner, &path::field(at, &field.name), field.update.unwrap_or(inherited));
            }
        }
    }
}

fn object_in(shape: &Shape) -> Option<&Object> {
    match shape {
        Shape::Object(object) => Some(object),
        Shape::List { item: inner, .. } | Shape::Json(inner) => object_in(inner),
        _ => None,
    }
}

fn row(field: &Field, update: Update) -> String {
    let mut value = describe(&field.shape);
    value += if field.required { "; required" } else { "" };
    value.extend(field.default.iter().map(|default| format!("; `{default}` unless set")));
    let has_in_place =
        object_in(&field.shape).is_some_and(|inner| inner.fields.iter().any(|it| it.update == Some(Update::InPlace)));
    let change = match update {
        Update::Replace if has_in_place => "see its fields",
        Update::Replace => "new cluster",
        Update::InPlace | Update::Local => "**in place**",
    };
    let doubt = if field.unconfirmed { " *Unconfirmed.*" } else { "" };
    format!("| `{}` | {value} | {change} | {}{doubt} |\n", field.name, field.description.replace('|', "\\|"))
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Boolean => "boolean".into(),
        Shape::Integer(range) if *range.end() < i32::MAX.into() => format!("{} to {}", range.start(), range.end()),
        Shape::Integer(range) if *range.start() >= 0 => format!("{} or more", range.start()),
        Shape::Integer(_) => "whole number".into(),
        Shape::Number(_) => "number".into(),
        Shape::Text { .. } => "text".into(),
        Shape::Secret => "secret".into(),
        Shape::Choice(words) => words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", "),
        Shape::List { item, .. } if item.is_scalar() => format!("list of {}", describe(item)),
        Shape::List { .. } => "list".into(),
        Shape::Map { .. } => "map".into(),
        Shape::Object(_) | Shape::Variants(_) => "object".into(),
        Shape::Json(_) | Shape::Patch(_) | Shape::Any => "JSON".into(),
    }
}
