//! Puts input back into a form on a rendered page, so that no handler and no template has to.
//!
//! Patterns are enough here: the markup is Muster's own, and every `<`, `>` and `"` of a user's text is escaped in it.

use std::{ops::Range, sync::LazyLock};

use muster_core::model::REDACTED;
use quick_xml::escape::{escape, unescape};
use regex::{Captures, NoExpand, Regex};

use super::{ENVELOPE, REVISION};
use crate::web::visitor::Fields;

/// Hidden fields that identify the version that the input was based on. They are restored with the input.
const BASIS: [&str; 2] = [REVISION, "sealed"];

static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)(<form\s[^>]*method="post"[^>]*>).*?</form>"#));
static CONTROL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)<input\s[^>]*>|<select\s.*?</select>|<textarea\s.*?</textarea>"));
static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(<option[^>]*>)([^<]*)"));
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\s+([\w-]+)(?:="([^"]*)")?"#));
static CSRF: LazyLock<Regex> = LazyLock::new(|| pattern(r#"name="csrf" value="\w*""#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub struct Refilled {
    pub html: String,
    /// The name of each control that got another value, and the value that it had.
    pub replaced: Vec<(String, String)>,
    /// Whether a secret was typed. Those are never sent back to the browser.
    pub lacks_secrets: bool,
}

pub fn csrf(html: &str, token: &str) -> String {
    CSRF.replace_all(html, NoExpand(&format!(r#"name="csrf" value="{token}""#))).into()
}

/// Resets the revision field of the form for `action` to the revision that was submitted.
pub fn revision(html: &str, action: &str, fields: &Fields) -> String {
    let Some(revision) = fields.sent(REVISION) else { return html.into() };
    rewrite(html, action, fields, |control| (control.name == REVISION).then(|| control.with_value(revision)))
}

/// Fills the form with the submitted input. With `is_rebased`, the form keeps the page's current `BASIS` fields.
pub fn input(html: &str, action: &str, fields: &Fields, is_rebased: bool) -> Refilled {
    let (mut replaced, mut lacks_secrets) = (Vec::new(), false);
    let html = rewrite(html, action, fields, |control| {
        let (old, sent) = (control.value(), fields.sent(&control.name));
        let typed = sent.or((control.kind == "checkbox").then_some(""))?.replace("\r\n", "\n");
        if control.kind == "hidden" {
            return (!is_rebased && BASIS.contains(&control.name.as_str())).then(|| control.with_value(&typed));
        }
        if control.kind == "password" || attribute(control.tag, "data-secret").is_some() {
            lacks_secrets |= !typed.is_empty() && typed != REDACTED;
            return None;
        }
        (typed != old && control.kind != "file").then(|| {
            replaced.push((control.name.clone(), old));
            control.with_value(&typed)
        })
    });
    Refilled { html, replaced, lacks_secrets }
}

fn rewrite(html: &str, action: &str, fields: &Fields, mut change: impl FnMut(&Control) -> Option<String>) -> String {
    let Some(form) = form_that_sent(html, action, fields) else { return html.into() };
    let changed = CONTROL.replace_all(&html[form.clone()], |found: &Captures| {
        change(&Control::new(&found[0])).unwrap_or(found[0].into())
    });
    [&html[..form.start], &changed, &html[form.end..]].concat()
}

/// Several forms can have one action, as the rows of a table do. Their hidden fields tell them apart.
fn form_that_sent(html: &str, action: &str, fields: &Fields) -> Option<Range<usize>> {
    let leads_there = |form: &Captures| {
        let by_button = ['"', '#'].iter().any(|end| form[0].contains(&format!("formaction=\"{action}{end}")));
        by_button || attribute(&form[1], "action").is_none_or(|own| own == action)
    };
    let forms: Vec<_> = FORM.captures_iter(html).filter(leads_there).filter_map(|form| form.get(0)).collect();
    let is_another = |form: &str| {
        CONTROL.find_iter(form).map(|found| Control::new(found.as_str())).any(|control| {
            let name = control.name.as_str();
            control.kind == "hidden"
                && !ENVELOPE.contains(&name)
                && !BASIS.contains(&name)
                && !fields.is(name, control.value())
        })
    };
    let names = fields.with_prefix("");
    let lacking = |form: &str| names.iter().filter(|name| !form.contains(&format!("name=\"{name}\""))).count();
    let fitting = forms.iter().filter(|form| forms.len() == 1 || !is_another(form.as_str()));
    fitting.min_by_key(|form| lacking(form.as_str())).map(regex::Match::range)
}

struct Control<'a> {
    /// The opening tag.
    tag: &'a str,
    /// The content after the opening tag, including the closing tag.
    rest: &'a str,
    name: String,
    /// `select`, `textarea`, or an input's type.
    kind: String,
}

impl<'a> Control<'a> {
    fn new(html: &'a str) -> Self {
        let (tag, rest) = html.split_at(html.find('>').map_or(0, |end| end + 1));
        let element = ["select", "textarea"].into_iter().find(|element| tag[1..].starts_with(element));
        let kind = element.map(Into::into).or_else(|| attribute(tag, "type")).unwrap_or_default();
        Self { tag, rest, name: attribute(tag, "name").unwrap_or_default(), kind }
    }

    /// What the browser would send for it.
    fn value(&self) -> String {
        match self.kind.as_str() {
            "textarea" => plain(self.rest.strip_prefix('\n').unwrap_or(self.rest).trim_end_matches("</textarea>")),
            "select" => {
                let chosen = OPTION.captures_iter(self.rest).find(|option| attribute(&option[1], "selected").is_some());
                chosen.or_else(|| OPTION.captures(self.rest)).map(|option| value_of(&option)).unwrap_or_default()
            }
            "checkbox" if attribute(self.tag, "checked").is_none() => String::new(),
            _ => attribute(self.tag, "value").unwrap_or_default(),
        }
    }

    fn with_value(&self, value: &str) -> String {
        match self.kind.as_str() {
            "textarea" => format!("{}\n{}</textarea>", self.tag, escape(value)),
            "select" => {
                let choose = |option: &Captures| {
                    with_attribute(&option[1], "selected", (value_of(option) == value).then_some("")) + &option[2]
                };
                format!("{}{}", self.tag, OPTION.replace_all(self.rest, choose))
            }
            "checkbox" => with_attribute(self.tag, "checked", (!value.is_empty()).then_some("")),
            _ => with_attribute(self.tag, "value", Some(value)),
        }
    }
}

fn value_of(option: &Captures) -> String {
    attribute(&option[1], "value").unwrap_or_else(|| plain(&option[2]))
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let found = ATTRIBUTE.captures_iter(tag).find(|found| found[1] == *name)?;
    Some(found.get(2).map(|value| plain(value.as_str())).unwrap_or_default())
}

/// Sets an attribute, or removes it if `value` is `None`.
fn with_attribute(tag: &str, name: &str, value: Option<&str>) -> String {
    let new = value.map(|value| format!(" {name}=\"{}\"", escape(value))).unwrap_or_default();
    let old = ATTRIBUTE.captures_iter(tag).find(|found| found[1] == *name).and_then(|found| found.get(0));
    let place = old.map_or(tag.len() - 1..tag.len() - 1, |old| old.range());
    [&tag[..place.start], &new, &tag[place.end..]].concat()
}

fn plain(html: &str) -> String {
    unescape(html).map_or_else(|_| html.into(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(pairs: &[(&str, &str)]) -> Fields {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn each_kind_of_control_gets_its_input_as_text_and_a_secret_does_not() {
        let page = r#"<form method="post" action="/a"><input name="line" value="old"><input type="password" name="word">
            <input type="checkbox" name="box" value="true" checked><textarea name="text">old</textarea>
            <select name="pick"><option selected>one</option><option value="2">two</option></select></form>"#;
        let typed = fields(&[("line", "\"><b>$0"), ("word", "hunter2"), ("text", "</textarea>"), ("pick", "2")]);
        let Refilled { html, replaced, lacks_secrets } = input(page, "/a", &typed, false);
        let values: Vec<String> = CONTROL.find_iter(&html).map(|found| Control::new(found.as_str()).value()).collect();
        assert_eq!(values, ["\"><b>$0", "", "", "</textarea>", "2"]);
        assert!(lacks_secrets && !html.contains("<b>"));
        assert_eq!(replaced.iter().map(|(_, old)| old).collect::<Vec<_>>(), ["old", "true", "old", "one"]);
    }

    #[test]
    fn input_goes_into_its_own_row() {
        let row = |group: &str, count: &str| {
            format!(
                r#"<form method="post" action="/a"><input type="hidden" name="group" value="{group}"><input name="count" value="{count}"></form>"#
            )
        };
        let refilled =
            input(&(row("core", "2") + &row("task", "2")), "/a", &fields(&[("group", "task"), ("count", "9")]), false);
        assert_eq!(refilled.html, row("core", "2") + &row("task", "9"));
    }
}
