//! The visitor's own password, address and API tokens.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use muster_core::{
    model::{IssuedToken, Problem, Token, User},
    schema::{Tree, read_as},
};

use super::{
    Site,
    confirm::{self, Question},
    page::{Frame, Outcome, go_to, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor, set_cookie},
};
use crate::{
    app::{context::idempotency::Revisioned, identity::users},
    auth::{sign_in, tokens},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/profile", view),
        post("/profile/password", set_password),
        post("/profile/email", set_email),
        post("/profile/tokens", create_token),
        post("/profile/tokens/{id}/revoke", revoke_token),
    ]
}

#[derive(Template)]
#[template(path = "profile.html")]
struct ProfilePage<'a> {
    frame: Frame,
    may_set_password: bool,
    needs_old_password: bool,
    password_was_set: bool,
    user: User,
    tokens: Vec<Token>,
    issued: Option<IssuedToken>,
    problem: Option<&'a Problem>,
    fields: &'a Fields,
}

async fn view(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    page(&site, &visitor, &query, None, None).await
}

async fn set_password(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    match sign_in::set_password(&site.app, &visitor.sign_in, fields.raw("old_password"), fields.raw("password")).await {
        Ok(cookie) => Ok((set_cookie(&site, Some(&cookie)), Redirect::to("/profile?done=password")).into_response()),
        Err(error) => page(&site, &visitor, &fields, None, Some(&error.into_problem())).await,
    }
}

async fn set_email(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let patch = Tree::from_pairs([("email".into(), fields.raw("email").into())]);
    match users::update(&site.app, &visitor.actor, &visitor.actor.me.name, &patch).await {
        Ok(_) => go_to("/profile"),
        Err(error) => page(&site, &visitor, &fields, None, Some(&error.into_problem())).await,
    }
}

async fn create_token(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let request = fields.tree(&["name", "expires_in", "read_only"]);
    match async { tokens::create(&site.app, &visitor.actor, &read_as(&request)?).await }.await {
        Ok(issued) => page(&site, &visitor, &Fields::default(), Some(issued), None).await,
        Err(error) => page(&site, &visitor, &fields, None, Some(&error.into_problem())).await,
    }
}

async fn revoke_token(State(site): State<Site>, Named(id): Named, Posted(visitor, fields): Posted) -> Outcome {
    if !confirm::is_given(&fields) {
        let title = format!("Revoke {}?", fields.get("token_name").unwrap_or("the token"));
        let consequence = "Each program that uses this token is refused from now on. That cannot be undone.".into();
        return confirm::ask(&visitor, &fields, Question { title, consequence, button: "Revoke" });
    }
    tokens::revoke(&site.app, &visitor.actor, &id).await?;
    match fields.get("of").filter(|name| *name != visitor.actor.me.name) {
        Some(name) => go_to(format!("/users/{}", users::view(&site.app, &visitor.actor, name).await?.name)),
        None => go_to("/profile"),
    }
}

async fn page(
    site: &Site,
    visitor: &Visitor,
    fields: &Fields,
    issued: Option<IssuedToken>,
    problem: Option<&Problem>,
) -> Outcome {
    let page = ProfilePage {
        frame: visitor.frame(),
        may_set_password: sign_in::may_set_password(&visitor.sign_in),
        needs_old_password: sign_in::needs_old_password(&visitor.sign_in),
        password_was_set: fields.get("done") == Some("password"),
        user: users::view(&site.app, &visitor.actor, &visitor.actor.me.name).await?,
        tokens: tokens::of(&site.app, &visitor.actor, visitor.actor.me.id).await?,
        issued,
        problem,
        fields,
    };
    show_with(problem, page)
}
