//! From bytes to a tree: the encoding, then JSON or YAML, within the limits.

use std::{borrow::Cow, sync::LazyLock};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use jsonc_parser::{ParseOptions, ast, errors::ParseErrorKind};
use regex::{Captures, Regex};

use super::{Tree, yaml};
use crate::model::Issue;

pub const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_NESTING: usize = 64;

/// Reads exactly one document.
pub fn parse(bytes: &[u8]) -> Result<Tree, Issue> {
    parse_text(&decode(bytes)?)
}

pub fn parse_text(text: &str) -> Result<Tree, Issue> {
    let mut documents = parse_all(text)?;
    match documents.len() {
        0 if text.starts_with('#') && !text.contains('\n') => {
            Err(Issue::new("", "the input is one line of comment; curl drops line ends unless given --data-binary"))
        }
        0 => Err(Issue::new("", "the input is empty; expected JSON or YAML")),
        1 => Ok(documents.remove(0)),
        count => Err(Issue::new("", format!("the input holds {count} YAML documents; send one at a time"))),
    }
}

/// Reads every document of a YAML stream, or the one of a JSON text.
pub fn parse_all(text: &str) -> Result<Vec<Tree>, Issue> {
    let text = &as_before_pasting(text);
    if !text.trim_start().starts_with(['{', '[', '/']) {
        return yaml::parse(text);
    }
    // YAML's flow style opens the same way, but whoever wrote broken JSON wants to hear about JSON.
    parse_json(text).or_else(|in_json| yaml::parse(text).map_err(|_| in_json))
}

/// Text from bytes as editors save them: UTF-8 or UTF-16, with or without a mark, or Windows' legacy code page.
pub fn decode(bytes: &[u8]) -> Result<String, Issue> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, 1..=255, ..] => (UTF_16BE, 0),
        [1..=255, 0, ..] => (UTF_16LE, 0),
        _ if std::str::from_utf8(bytes).is_ok() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    let text = text.filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Issue::new("", "the input is not text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Undoes what copying from a web page or a chat does: a Markdown fence around the text, and no-break spaces in the
/// indentation or after a key, which YAML would take for part of the key.
fn as_before_pasting(text: &str) -> Cow<'_, str> {
    static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
        let (fence, spaces) = (r"\A\s*```\w*|(?mR:^)```\s*\z", r#"(?mR)^[ \xA0-]*(?:"?[\w.-]+"?:\xA0+)?"#);
        Regex::new(&format!("{fence}|{spaces}")).expect("a valid pattern")
    });
    if !text.contains(['\u{a0}', '`']) {
        return text.into();
    }
    // The line ends stay, so that messages count lines as the user does.
    LAYOUT.replace_all(text, |found: &Captures| {
        found[0].replace('\u{a0}', " ").replace(|c: char| !c.is_whitespace() && found[0].contains('`'), "")
    })
}

pub(super) fn too_deep() -> Issue {
    Issue::new("", format!("the input is nested deeper than the limit of {MAX_NESTING} levels"))
}

fn parse_json(text: &str) -> Result<Vec<Tree>, Issue> {
    // Comments, trailing commas and single quotes leave no doubt about what was meant. A missing comma does.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &options).map_err(|error| match error.kind() {
            ParseErrorKind::NestingDepthExceeded => too_deep(),
            kind => {
                let (line, column) = (error.line_display(), error.column_display());
                Issue::new("", format!("broken JSON at line {line}, column {column}: {kind}"))
            }
        })?;
    match parsed.value.map(from_json) {
        Some(tree) if tree.depth() > MAX_NESTING => Err(too_deep()),
        tree => Ok(tree.into_iter().collect()),
    }
}

fn from_json(value: ast::Value<'_>) -> Tree {
    match value {
        ast::Value::NullKeyword(_) => Tree::Null,
        ast::Value::StringLit(text) => Tree::text(text.value),
        ast::Value::NumberLit(number) => Tree::bare(number.value),
        ast::Value::BooleanLit(boolean) => Tree::bare(boolean.value),
        ast::Value::Array(array) => Tree::List(array.elements.into_iter().map(from_json).collect()),
        ast::Value::Object(object) => Tree::Map(
            object.properties.into_iter().map(|entry| (entry.name.into_string(), from_json(entry.value))).collect(),
        ),
    }
}
