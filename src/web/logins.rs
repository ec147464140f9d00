//! Approving the login of a command line.

use askama::Template;
use axum::extract::State;
use muster_core::model::Problem;

use super::{
    Site,
    page::{Frame, Outcome, go_to, link, show_with},
    route::{Route, get, post},
    visitor::{Fields, Posted, Visitor},
};
use crate::{
    auth::logins::{self, PAGE},
    store::logins::LoginRow,
};

pub fn routes() -> Vec<Route> {
    vec![get(PAGE, form), post(PAGE, decide)]
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    frame: Frame,
    /// Set once the user has typed its code.
    login: Option<LoginRow>,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

/// The address takes no code. Otherwise a stranger's link and one click would give that stranger a token.
async fn form(visitor: Visitor, query: Fields) -> Outcome {
    let fields = &Fields::from_iter([("done".to_owned(), query.raw("done").to_owned())]);
    show_with(None, LoginPage { frame: visitor.frame(), login: None, fields, problem: None })
}

async fn decide(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let (app, code) = (&site.app, fields.raw("code"));
    let found = match ["approve", "deny"].into_iter().find(|button| fields.get(button).is_some()) {
        Some(button) => match logins::decide(app, &visitor.actor, code, button == "approve").await {
            Ok(()) => return go_to(link(PAGE, &[("done", Some(button))])),
            Err(error) => Err(error),
        },
        None => logins::pending(app, code).await,
    };
    let (login, problem) = found.map_or_else(|error| (None, Some(error.into_problem())), |login| (Some(login), None));
    let problem = problem.as_ref();
    show_with(problem, LoginPage { frame: visitor.frame(), login, fields: &fields, problem })
}
