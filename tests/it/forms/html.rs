//! Reads the forms and links of a page, as a browser without JavaScript would.

use std::sync::LazyLock;

use regex::Regex;

use crate::harness::Reply;

/// A form with one of its buttons pressed.
#[derive(Clone, Debug)]
pub struct Form {
    pub action: String,
    pub button: String,
    pub fields: Vec<(String, String)>,
}

static FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)<form( [^>]*method="post"[^>]*)>(.*?)</form>"#).unwrap());
static BUTTON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<button([^>]*)>([^<]*)").unwrap());
static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"<a [^>]*href="(/[^"]*)"#).unwrap());
static OPTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<option([^>]*)>([^<]*)").unwrap());
static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*""#).unwrap());
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<input( [^>]*)>|<textarea( [^>]*)>\n?(.*?)</textarea>|<select( [^>]*)>(.*?)</select>").unwrap()
});

pub fn plain(html: &str) -> String {
    quick_xml::escape::unescape(html).unwrap().into()
}

pub fn links(page: &Reply) -> Vec<String> {
    LINK.captures_iter(&page.text).map(|link| plain(&link[1]).split('#').next().unwrap().into()).collect()
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(plain(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

fn has(tag: &str, flag: &str) -> bool {
    QUOTED.replace_all(tag, "").split([' ', '=', '\n']).any(|word| word == flag)
}

fn fields_in(form: &str) -> Vec<(String, String)> {
    let field = |control: regex::Captures| {
        let tag = [1, 2, 4].into_iter().find_map(|group| control.get(group))?.as_str();
        let value = match (control.get(3), control.get(5), attribute(tag, "type").as_deref()) {
            (Some(text), ..) => plain(text.as_str()),
            (_, Some(options), _) => {
                let all: Vec<_> = OPTION.captures_iter(options.as_str()).collect();
                let chosen = all.iter().find(|option| has(&option[1], "selected")).or(all.first())?;
                attribute(&chosen[1], "value").unwrap_or_else(|| plain(&chosen[2]))
            }
            (.., Some("file")) => return None,
            (.., Some("checkbox")) if !has(tag, "checked") => return None,
            _ => attribute(tag, "value").unwrap_or_default(),
        };
        attribute(tag, "name").filter(|_| !has(tag, "disabled")).map(|name| (name, value))
    };
    CONTROL.captures_iter(form).filter_map(field).collect()
}

impl Form {
    /// One for each button that can be pressed.
    pub fn all_on(page: &Reply) -> Vec<Self> {
        let mut all = Vec::new();
        for form in FORM.captures_iter(&page.text) {
            let fields = fields_in(&form[2]);
            let page = fields.iter().find(|(name, _)| name == "_page").map(|(_, page)| page.clone());
            for button in BUTTON.captures_iter(&form[2]).filter(|button| attribute(&button[1], "type").is_none()) {
                let action = attribute(&button[1], "formaction").or(attribute(&form[1], "action")).or(page.clone());
                let pressed = attribute(&button[1], "name").zip(attribute(&button[1], "value"));
                all.push(Self {
                    action: action.expect("a form without `ui::csrf`").split(['#', '?']).next().unwrap().into(),
                    button: attribute(&button[1], "aria-label").unwrap_or_else(|| plain(button[2].trim())),
                    fields: fields.iter().cloned().chain(pressed).collect(),
                });
            }
        }
        all
    }

    #[track_caller]
    pub fn with_button(page: &Reply, label: &str) -> Self {
        let found = Self::all_on(page).into_iter().find(|form| form.button == label);
        found.unwrap_or_else(|| panic!("no button {label}: {}", page.gist()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.fields.retain(|(known, _)| known != name);
        self.fields.push((name.into(), value.to_string()));
        self
    }
}
