//! Hides and restores the secrets of a document that is kept as it was written, with its variables still in it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{NOTHING_TO_KEEP, Shape, Tree, read, redact, secret_paths, variables};
use crate::model::{
    Issue, REDACTED,
    path::{self, Written},
};

/// The variables whose values are part of a secret. `redacted` is the document after they were replaced.
pub fn secret_variables(shape: &Shape, written: &Tree, redacted: &Value) -> BTreeSet<String> {
    variables::uses(shape, written).into_iter().filter(|it| !is_shown(redacted, &it.path)).map(|it| it.name).collect()
}

/// A path that cannot be followed counts as hidden.
fn is_shown(redacted: &Value, at: &str) -> bool {
    let found = path::parse(at).ok().and_then(|steps| {
        steps.iter().try_fold(redacted, |value, step| match step {
            Written::Name(name) => value.get(name),
            Written::Item(index) => value.get(index),
            Written::Every => None,
        })
    });
    found.is_some_and(|value| value != REDACTED)
}

/// `written` with `[redacted]` for each secret, and for each variable that is part of a secret. `declared` is the same
/// document with all its variables declared, and `resolved` has them replaced.
pub fn hidden(shape: &Shape, (written, declared): (&Tree, &Tree), resolved: &Tree) -> Tree {
    let (value, mut shown) = (read(shape, resolved).0, written.clone());
    let redacted = redact(shape, &value);
    for at in secret_paths(shape, &value).iter().filter(|at| !is_shown(&redacted, at)) {
        hide(&mut shown, &path::parse(at).unwrap_or_default());
    }
    for name in secret_variables(shape, declared, &redacted) {
        variables::declaration(&mut shown, &name).into_iter().for_each(|value| *value = Tree::text(REDACTED));
    }
    shown
}

/// If the path leads into text, such as JSON in a string, all of that text is hidden.
fn hide(tree: &mut Tree, steps: &[Written]) {
    let is_variable = tree.as_text().and_then(variables::whole_name).is_some();
    let inner = match (steps.first(), &mut *tree) {
        (Some(Written::Item(index)), Tree::List(items)) => items.get_mut(*index),
        (Some(Written::Name(name)), Tree::Map(entries)) => {
            let own = entries.iter().position(|(key, _)| key == name);
            own.or(entries.iter().position(|(key, _)| super::spells(key, name))).map(|index| &mut entries[index].1)
        }
        _ => None,
    };
    match inner {
        Some(inner) => hide(inner, &steps[1..]),
        None if is_variable => {}
        None => *tree = Tree::text(REDACTED),
    }
}

/// Puts the values of `stored` where `written` says `[redacted]`. A list's items are paired by their `name`.
pub fn restore(written: &mut Tree, stored: &Tree) {
    match (written, stored) {
        (written, stored) if written.as_text() == Some(REDACTED) && *stored != Tree::Null => *written = stored.clone(),
        (Tree::Map(entries), Tree::Map(kept)) => {
            for (key, value) in entries {
                kept.iter().filter(|(own, _)| own == key).for_each(|(_, stored)| restore(value, stored));
            }
        }
        (Tree::List(items), Tree::List(kept)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let is_namesake = |other: &&Tree| other.text_of("name") == item.text_of("name");
                let partner = kept.get(index).filter(is_namesake).or(kept.iter().find(is_namesake));
                partner.into_iter().for_each(|stored| restore(item, stored));
            }
        }
        _ => {}
    }
}

/// An error for each `[redacted]` of `written` that `is_kept` refuses in `other`, a tree of the same form.
pub fn unkept(written: &Tree, other: &Tree, at: &str, is_kept: &dyn Fn(&Tree) -> bool) -> Vec<Issue> {
    match (written, other) {
        _ if written.as_text() == Some(REDACTED) => {
            Vec::from_iter((!is_kept(other)).then(|| Issue::new(at, NOTHING_TO_KEEP)))
        }
        (Tree::Map(own), Tree::Map(others)) => std::iter::zip(own, others)
            .flat_map(|((key, own), (_, other))| unkept(own, other, &path::field(at, key), is_kept))
            .collect(),
        (Tree::List(own), Tree::List(others)) => std::iter::zip(own, others)
            .enumerate()
            .flat_map(|(index, (own, other))| unkept(own, other, &path::item(at, index), is_kept))
            .collect(),
        _ => Vec::new(),
    }
}

/// An error for each variable that `written` keeps with `[redacted]`, and uses in a field where `stored` does not. An
/// error about that field, or the field itself, could show the value.
pub fn moved_variables(written: &Tree, stored: &Tree, at: &str) -> Vec<Issue> {
    let Some(Tree::Map(declared)) = written.get(variables::KEY) else { return Vec::new() };
    let kept = declared.iter().filter(|(_, value)| value.as_text() == Some(REDACTED));
    let moved = kept.filter(|(name, _)| !fields_using(name, written, "").is_subset(&fields_using(name, stored, "")));
    let message = "is a secret that is now used in another field; give its value again";
    moved.map(|(name, _)| Issue::new(path::field(&path::field(at, variables::KEY), name), message)).collect()
}

/// Without the places in lists, so that steps can be added and removed.
fn fields_using(name: &str, tree: &Tree, at: &str) -> BTreeSet<String> {
    match tree {
        Tree::Map(entries) => {
            entries.iter().flat_map(|(key, it)| fields_using(name, it, &path::key(at, key))).collect()
        }
        Tree::List(items) => items.iter().flat_map(|it| fields_using(name, it, at)).collect(),
        _ => variables::names_in(tree.as_text().unwrap_or_default())
            .filter(|it| *it == name)
            .map(|_| at.into())
            .collect(),
    }
}
