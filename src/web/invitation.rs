//! Accepting an invitation, by choosing a password.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use muster_core::model::Problem;

use super::{
    Site,
    page::{Outcome, show_with},
    route::{Route, get, post},
    visitor::{Fields, PostedByAnyone, set_cookie},
};
use crate::auth::sign_in;

pub fn routes() -> Vec<Route> {
    vec![get("/invitation", form).without_sign_in(), post("/invitation", accept).without_sign_in()]
}

#[derive(Template)]
#[template(path = "invitation.html")]
struct InvitationPage<'a> {
    name: String,
    token: &'a str,
    problem: Option<&'a Problem>,
}

async fn form(State(site): State<Site>, query: Fields) -> Outcome {
    page(&site, query.raw("token"), None).await
}

async fn accept(State(site): State<Site>, PostedByAnyone(fields): PostedByAnyone) -> Outcome {
    match sign_in::with_link(&site.app, fields.raw("token"), Some(fields.raw("password"))).await {
        Ok(cookie) => Ok((set_cookie(&site, Some(&cookie)), Redirect::to("/")).into_response()),
        Err(error) => page(&site, fields.raw("token"), Some(&error.into_problem())).await,
    }
}

async fn page(site: &Site, token: &str, problem: Option<&Problem>) -> Outcome {
    show_with(problem, InvitationPage { name: sign_in::invitee(&site.app, token).await?.name, token, problem })
}
