//! Replaces `${var.NAME}` in the values of a document that has `variables`.
//!
//! This works on the parsed tree, in one pass. So a variable's value stays one value: it adds no key, and is never
//! searched for more variables.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

use super::{MAX_BODY_BYTES, Shape, Tree, parse_text, read::same_word, references, spells};
use crate::model::{Issue, REDACTED, nearest, path};

/// The top-level key that declares variables.
pub const KEY: &str = "variables";
pub const OPENING: &str = "${var.";
pub const NAME_PATTERN: &str = "[A-Za-z_][A-Za-z0-9_-]{0,63}";
pub const MAX_VARIABLES: usize = 100;
const MAX_FAULTS: usize = 100;

/// The second `$` of an escape, and the name. Without a name, the text only starts like a variable.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"\$(\$)?\{{var\.(?:({NAME_PATTERN})\}})?")).expect("a valid pattern"));

/// One place where a document has a variable.
pub struct Use {
    pub name: String,
    pub path: String,
    /// Whether the variable is the whole value, with no text around it.
    pub is_whole: bool,
}

pub fn are_declared(document: &Tree) -> bool {
    document.get(KEY).is_some_and(|declared| *declared != Tree::Null)
}

/// The declared value of the variable `name`. Unlike a field's name, a variable's name has only one spelling.
pub fn declaration<'a>(document: &'a mut Tree, name: &str) -> Option<&'a mut Tree> {
    let Tree::Map(entries) = document.get_mut(KEY)? else { return None };
    entries.iter_mut().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// Gives the variable this value, and declares it if the document does not.
pub fn declare(document: &mut Tree, name: &str, value: Tree) {
    if !are_declared(document) {
        document.set(KEY, Tree::Map(Vec::new()));
    }
    if let Some(Tree::Map(entries)) = document.get_mut(KEY) {
        entries.retain(|(key, _)| key != name);
        entries.push((name.into(), value));
    }
}

/// One text with the variables in `declared` replaced.
pub fn resolve_text(text: &str, declared: Tree) -> Result<String, Vec<Issue>> {
    let mut scalar = Tree::text(text);
    replace(&mut scalar, &declarations(declared)?, &mut { MAX_BODY_BYTES }).map_err(|why| vec![Issue::new("", why)])?;
    Ok(scalar.as_text().unwrap_or_default().into())
}

/// The document with its variables replaced, and without the key `variables`.
pub fn resolve<'a>(shape: &Shape, document: &'a Tree) -> Result<Cow<'a, Tree>, Vec<Issue>> {
    let mut resolved = match document.get(KEY) {
        Some(_) => document.clone(),
        None => return Ok(Cow::Borrowed(document)),
    };
    let declared = match resolved.remove(KEY) {
        None | Some(Tree::Null) => return Ok(Cow::Owned(resolved)),
        Some(_) if resolved.get(KEY).is_some() => return Err(vec![Issue::new(KEY, "is given twice")]),
        Some(declared) => declarations(declared)?,
    };
    let mut room = MAX_BODY_BYTES;
    let mut faults = Vec::new();
    walk(shape, &mut resolved, "", &mut faults, &mut |scalar, _| replace(scalar, &declared, &mut room));
    faults.truncate(MAX_FAULTS);
    if faults.is_empty() { Ok(Cow::Owned(resolved)) } else { Err(faults) }
}

/// Where the document has variables, in the form of path that plans use.
pub fn uses(shape: &Shape, document: &Tree) -> Vec<Use> {
    let (mut rest, mut found) = (document.clone(), Vec::new());
    if rest.remove(KEY).is_some_and(|declared| declared != Tree::Null) {
        walk(shape, &mut rest, "", &mut Vec::new(), &mut |scalar, at| {
            let text = scalar.as_text().unwrap_or_default();
            let is_whole = whole_name(text).is_some();
            found.extend(names_in(text).map(|name| Use { name: name.into(), path: at.into(), is_whole }));
            Ok(())
        });
    }
    found
}

pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    MENTION.captures_iter(text).filter(|found| found.get(1).is_none()).filter_map(|found| Some(found.get(2)?.as_str()))
}

/// Text that resolves to exactly `text`.
pub fn escaped(text: &str) -> String {
    text.replace(OPENING, &format!("${OPENING}"))
}

/// The variable that is all of `text`.
pub fn whole_name(text: &str) -> Option<&str> {
    names_in(text).next().filter(|name| text.len() == OPENING.len() + name.len() + 1)
}

fn declarations(declared: Tree) -> Result<BTreeMap<String, Tree>, Vec<Issue>> {
    let entries = match declared {
        Tree::Map(entries) if entries.len() <= MAX_VARIABLES => entries,
        Tree::Map(entries) => {
            return Err(vec![Issue::new(
                KEY,
                format!("has {} variables; the limit is {MAX_VARIABLES}", entries.len()),
            )]);
        }
        _ => return Err(vec![Issue::new(KEY, "expected a map of names to values, such as `{env: prod}`")]),
    };
    let (mut all, mut faults) = (BTreeMap::new(), Vec::new());
    for (name, value) in entries {
        let fault = match &value {
            _ if whole_name(&format!("{OPENING}{name}}}")) != Some(&name) => {
                "a name has 1 to 64 letters, digits, `_` and `-`, and starts with a letter or `_`"
            }
            _ if all.contains_key(&name) => "is given twice",
            Tree::Null => "has no value. Give it one here, or with `--var`",
            Tree::Scalar { text, .. } if text.contains(references::OPENING) || text.trim() == REDACTED => NO_SECRET,
            Tree::Scalar { .. } => "",
            _ => "must be one value, not a list or a map",
        };
        faults.extend((!fault.is_empty()).then(|| Issue::new(path::field(KEY, &name), fault)));
        all.insert(name, value);
    }
    if faults.is_empty() { Ok(all) } else { Err(faults) }
}

const NO_SECRET: &str = "a variable cannot refer to a secret. Write `${secret.NAME}` in full where the secret is used";

fn replace(scalar: &mut Tree, declared: &BTreeMap<String, Tree>, room: &mut usize) -> Result<(), String> {
    let (text, mut fault) = (scalar.as_text().unwrap_or_default(), None);
    let mut value_of = |name: Option<&str>| -> Result<&str, String> {
        let name = name.ok_or("expected `${var.NAME}`. For the text itself, write `$${var.`")?;
        let value = declared.get(name).and_then(Tree::as_text).ok_or_else(|| undeclared(name, declared))?;
        let over = || format!("the variables add more than the limit of {} MiB", MAX_BODY_BYTES >> 20);
        *room = room.checked_sub(value.len()).ok_or_else(over)?;
        Ok(value)
    };
    let replaced = MENTION.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_) => found[0][1..].to_owned(),
        None => value_of(found.get(2).map(|name| name.as_str())).map_or_else(
            |why| {
                fault.get_or_insert(why);
                String::new()
            },
            String::from,
        ),
    });
    if let Some(fault) = fault {
        return Err(fault);
    }
    // Several harmless values can add up to a reference.
    if replaced.matches(references::OPENING).count() > references::count_in(text) || replaced == REDACTED {
        return Err(NO_SECRET.into());
    }
    *scalar = match whole_name(text) {
        // A number stays a number in a field that takes any JSON.
        Some(name) => declared[name].clone(),
        None => Tree::text(replaced),
    };
    Ok(())
}

fn undeclared(name: &str, declared: &BTreeMap<String, Tree>) -> String {
    let advice = nearest(name, declared.keys().map(String::as_str)).map(|near| format!("; did you mean `{near}`?"));
    format!("the variable `{name}` is not declared in `{KEY}`{}", advice.unwrap_or_default())
}

type Visitor<'a> = dyn FnMut(&mut Tree, &str) -> Result<(), String> + 'a;

/// Calls `found` with each scalar that mentions a variable, and its path.
fn walk(shape: &Shape, tree: &mut Tree, at: &str, faults: &mut Vec<Issue>, found: &mut Visitor<'_>) {
    let tag = tree.text_of(Shape::TAG).unwrap_or_default();
    let object = match shape {
        Shape::Object(object) => Some(object),
        Shape::Variants(variants) => variants.iter().find(|(name, _)| same_word(name, tag)).map(|(_, object)| object),
        _ => None,
    };
    match (shape, &mut *tree) {
        (_, Tree::Null) => {}
        (_, Tree::Scalar { text, .. }) if !text.contains(OPENING) => {}
        // A value that was pasted into the text of JSON could end its string, and go on with keys of its own.
        (Shape::Json(inner), Tree::Scalar { text, .. }) => match parse_text(text) {
            Ok(structure @ (Tree::Map(_) | Tree::List(_))) => {
                *tree = structure;
                walk(inner, tree, at, faults, found);
            }
            _ => faults.push(Issue::new(at, "holds JSON, where a variable can only stand inside a quoted value")),
        },
        (_, Tree::Scalar { .. }) => faults.extend(found(tree, at).err().map(|why| Issue::new(at, why))),
        (Shape::Json(inner) | Shape::Patch(inner), _) => walk(inner, tree, at, faults, found),
        (_, Tree::List(items)) => {
            let item_shape = if let Shape::List { item, .. } = shape { item } else { &Shape::Any };
            for (index, item) in items.iter_mut().enumerate() {
                walk(item_shape, item, &path::item(at, index), faults, found);
            }
        }
        (_, Tree::Map(entries)) => {
            for (key, child) in entries {
                let field = object.and_then(|object| object.fields.iter().find(|field| spells(key, &field.name)));
                let (child_shape, at) = match (shape, field) {
                    (_, Some(field)) => (&field.shape, path::field(at, &field.name)),
                    (Shape::Map { value, .. }, _) => (&**value, path::key(at, key)),
                    (Shape::Any, _) => (shape, path::key(at, key)),
                    _ => (&Shape::Any, path::field(at, key)),
                };
                if key.contains(OPENING) {
                    faults.push(Issue::new(&at, "a variable can stand in a value, but not in a key"));
                }
                walk(child_shape, child, &at, faults, found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn resolved(text: &str) -> Result<Value, String> {
        let tree = parse_text(text).unwrap();
        let resolved = resolve(&Shape::Any, &tree).map_err(|faults| faults[0].to_string())?;
        Ok(serde_json::from_str(&resolved.to_string()).unwrap())
    }

    #[test]
    fn only_declared_variables_are_replaced_and_only_once() {
        let text =
            "variables: {a: '${var.b}', b: 2}\nx: ['${var.a}', 'n${var.b}', '${var.b}', '$${var.b}', '${user.name}']";
        assert_eq!(resolved(text).unwrap(), json!({"x": ["${var.b}", "n2", 2, "${var.b}", "${user.name}"]}));
        assert_eq!(resolved("x: ['${var.a}', '$${var.a}']").unwrap(), json!({"x": ["${var.a}", "$${var.a}"]}));
    }

    #[test]
    fn each_mistake_is_named() {
        let large = format!("variables: {{a: {}}}\nx: '{}'", "a".repeat(10_000), "${var.a}".repeat(200));
        let cases = [
            ("variables: {env: a}\nx: ${var.evn}", "`evn` is not declared in `variables`; did you mean `env`?"),
            ("variables: {env: null}", "variables.env: has no value"),
            ("variables: {env: [a]}", "must be one value"),
            ("variables: {env: a, env: b}", "is given twice"),
            ("variables: {a b: c}", "a name has"),
            ("variables: [env]", "expected a map"),
            ("variables: {env: a}\nx: ${var.env", "expected `${var.NAME}`"),
            ("variables: {env: a}\n${var.env}: x", "not in a key"),
            ("variables: {a: '${secret.x}'}", "cannot refer to a secret"),
            ("variables: {a: x}\nx: ${secret.${var.a}}", "cannot refer to a secret"),
            ("variables: {a: $, b: '{secret.x}'}\nx: ${var.a}${var.b}", "cannot refer to a secret"),
            ("variables: {a: '[red', b: 'acted]'}\nx: ${var.a}${var.b}", "cannot refer to a secret"),
            (&large, "limit of 1 MiB"),
        ];
        for (text, words) in cases {
            let fault = resolved(text).unwrap_err();
            assert!(fault.contains(words), "{fault}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(20), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_arrives_as_text_also_inside_the_text_of_json(value in r#"([a"\\,:{}$ \n]|\$\{var\.a\}|", "b": "){0,8}"#) {
            let shape = Shape::Map { value: Box::new(Shape::Json(Box::new(Shape::Any))), properties: false };
            let document = json!({"variables": {"a": value}, "x": r#"{"k": "<${var.a}>"}"#, "y": [escaped(&value)]});
            let resolved = resolve(&shape, &Tree::from(&document)).unwrap().into_owned();
            prop_assert_eq!(resolved, Tree::from(&json!({"x": {"k": format!("<{value}>")}, "y": [value]})));
        }
    }
}
