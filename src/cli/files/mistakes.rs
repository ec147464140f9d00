//! Common mistakes with variables that only the files themselves reveal.

use muster_core::{
    model::{Issue, nearest, path},
    schema::{Tree, variables},
};
use regex::Regex;

pub fn advice_on_quotes(text: &str) -> &'static str {
    let in_brackets =
        Regex::new(r#"(?m)^[^#\n]*[:-] +[\[{]([^"'\n]|"[^"\n]*"|'[^'\n]*')*\$\{"#).expect("a valid pattern");
    if in_brackets.is_match(text) { "\n  Between { } or [ ], a value with `${…}` needs quotes" } else { "" }
}

fn variables_of(tree: &Tree) -> impl Iterator<Item = &str> {
    let declared = if let Some(Tree::Map(entries)) = tree.get(variables::KEY) { &**entries } else { &[] };
    declared.iter().map(|(name, _)| &**name)
}

/// The variables that the topmost of several `trees` declares, and none below it.
pub fn added_variables(trees: &[Tree]) -> Vec<String> {
    let [top, bases @ ..] = trees else { return Vec::new() };
    let is_new = |name: &&str| !bases.is_empty() && bases.iter().flat_map(variables_of).all(|known| known != *name);
    variables_of(top).filter(is_new).map(Into::into).collect()
}

/// A mistyped name would otherwise leave the base's value in place.
pub fn unused(added: &[String], whole: &Tree) -> Option<Issue> {
    let text = added.first().map(|_| whole.to_string())?;
    let name = added.iter().find(|name| variables::names_in(&text).all(|used| used != *name))?;
    let meant = nearest(name, variables_of(whole).filter(|other| other != name));
    let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
    Some(Issue::new(path::field(variables::KEY, name), format!("is not used, and no base declares it{advice}")))
}
