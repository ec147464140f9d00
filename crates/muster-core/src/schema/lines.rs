//! The line at which each value of a document stands, for error messages.

use std::{collections::HashMap, rc::Rc};

use granit_parser::{Event, Parser};
use jsonc_parser::{ParseOptions, ast, common::Ranged};

/// A value's line, and those of the values within it. An entry of a map has the line of its key.
#[derive(Debug, Clone, Default)]
pub struct Lines {
    pub line: usize,
    pub is_map: bool,
    /// By key, or by index in a list.
    children: Rc<Vec<(String, Lines)>>,
}

impl Lines {
    /// One for each document that `parse_all` finds in `text`.
    pub fn of(text: &str) -> Vec<Self> {
        let looks_like_json = text.trim_start().starts_with(['{', '[', '/']);
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let json = looks_like_json.then(|| jsonc_parser::parse_to_ast(text, &Default::default(), &options).ok());
        match json.flatten().and_then(|parsed| parsed.value) {
            Some(value) => vec![Self::of_json(&value, value.start(), &Vec::from_iter(text.match_indices('\n')))],
            None => Self::of_yaml(text),
        }
    }

    /// The entry whose key is accepted by `is_key`. Entries that `<<` brought in come last.
    pub fn child(&self, is_key: &dyn Fn(&str) -> bool) -> Option<&Self> {
        let own = self.children.iter().find(|(key, _)| is_key(key)).map(|(_, child)| child);
        own.or_else(|| match self.children.iter().find(|(key, _)| key == "<<")? {
            (_, merged) if merged.is_map => merged.child(is_key),
            (_, list) => list.children.iter().find_map(|(_, merged)| merged.child(is_key)),
        })
    }

    fn of_json(value: &ast::Value<'_>, start: usize, line_ends: &[(usize, &str)]) -> Self {
        let children = match value {
            ast::Value::Array(array) => (array.elements.iter().enumerate())
                .map(|(index, item)| (index.to_string(), Self::of_json(item, item.start(), line_ends)))
                .collect(),
            ast::Value::Object(object) => (object.properties.iter())
                .map(|entry| (entry.name.as_str().into(), Self::of_json(&entry.value, entry.start(), line_ends)))
                .collect(),
            _ => Vec::new(),
        };
        let line = 1 + line_ends.partition_point(|(end, _)| *end < start);
        Self { line, is_map: matches!(value, ast::Value::Object(_)), children: children.into() }
    }

    fn of_yaml(text: &str) -> Vec<Self> {
        let (mut documents, mut anchors) = (Vec::new(), HashMap::<usize, Self>::new());
        // The line and the anchor of each open list or map, and its values so far with their text.
        let mut open = Vec::new();
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let here = Self { line: span.start.line(), ..Self::default() };
            let (text, lines, anchor) = match event {
                Event::Scalar { value, anchor_id, .. } => (value.to_string(), here, anchor_id),
                Event::Alias { anchor_id, .. } => (String::new(), anchors.get(&anchor_id).cloned().unwrap_or(here), 0),
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    open.push((here.line, anchor_id, Vec::<(String, Self)>::new()));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let (line, anchor, values) = open.pop().unwrap_or_default();
                    let is_map = matches!(event, Event::MappingEnd { .. });
                    let entry = |[(key, at), (_, value)]: &[(String, Self); 2]| {
                        (key.clone(), Self { line: at.line, ..value.clone() })
                    };
                    let children: Vec<_> = match is_map {
                        true => values.as_chunks().0.iter().map(entry).collect(),
                        false => (0..).zip(values).map(|(index, (_, item))| (format!("{index}"), item)).collect(),
                    };
                    (String::new(), Self { line, is_map, children: children.into() }, anchor)
                }
                _ => continue,
            };
            anchors.extend((anchor != 0).then(|| (anchor, lines.clone())));
            match open.last_mut() {
                Some((.., values)) => values.push((text, lines)),
                None if lines.is_map || !lines.children.is_empty() || !matches!(&*text, "" | "~" | "null") => {
                    documents.push(lines)
                }
                None => {}
            }
        }
        documents
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str, document: usize, keys: &[&str]) -> usize {
        let all = Lines::of(text);
        keys.iter().fold(&all[document], |lines, name| lines.child(&|key| key == *name).unwrap()).line
    }

    #[test]
    fn a_value_has_the_line_where_it_was_written() {
        let yaml = "---\n---\na: 1\n---\nbase: &base\n  size: 1\nlist:\n  - x\n  - <<: *base\n    own: 2\n";
        assert_eq!(line(yaml, 0, &["a"]), 3);
        assert_eq!(line(yaml, 1, &["list"]), 7);
        assert_eq!(line(yaml, 1, &["list", "1", "own"]), 10);
        assert_eq!(line(yaml, 1, &["list", "1", "size"]), 6);
        assert_eq!(line("// note\r\n{\r\n\"a\": [1,\r\n {\"b\": 2}]}", 0, &["a", "1", "b"]), 4);
    }
}
