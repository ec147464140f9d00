//! Asks before an action that ends work or cannot be undone.

use askama::Template;

use super::{
    page::{Frame, Outcome, show},
    submission::{ENVELOPE, result},
    visitor::{Fields, Visitor},
};

pub struct Question {
    /// Such as "Disable ada?"
    pub title: String,
    /// Backticks mark code.
    pub consequence: String,
    pub button: &'static str,
}

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage<'a> {
    frame: Frame,
    question: Question,
    action: &'a str,
    carried: Vec<(&'a str, &'a str)>,
    back: String,
}

pub fn is_given(fields: &Fields) -> bool {
    fields.get("confirmed").is_some()
}

/// Shows a page that resubmits the form with a confirmation. The caller must check the visitor's permission first.
pub fn ask(visitor: &Visitor, fields: &Fields, question: Question) -> Outcome {
    let names = fields.with_prefix("").into_iter().filter(|name| !ENVELOPE.contains(name));
    let (carried, back) = (names.map(|name| (name, fields.raw(name))).collect(), result::without_id(&visitor.page));
    show(ConfirmPage { frame: visitor.frame(), question, action: &visitor.path, carried, back })
}
