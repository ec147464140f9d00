//! Signing in and out.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};

use super::{
    Site,
    page::{Outcome, link, show_with},
    route::{Route, get, post},
    sign_on,
    visitor::{Fields, Posted, PostedByAnyone, set_cookie},
};
use crate::{app::Result, auth::sign_in, model::Problem};

pub fn routes() -> Vec<Route> {
    vec![
        get("/sign-in", form).without_sign_in(),
        post("/sign-in", with_password).without_sign_in(),
        // A mail scanner that only peeks must not spend the link.
        Route { handler: axum::routing::get(with_link).head(""), ..get("/sign-in/link", with_link) },
        post("/sign-out", sign_out),
    ]
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    fields: &'a Fields,
    problem: Option<&'a Problem>,
    sign_on: Option<sign_on::Button>,
}

pub fn link_url(public_url: &str, secret: &str) -> String {
    link(&format!("{public_url}/sign-in/link"), &[("token", Some(secret))])
}

pub async fn page(site: &Site, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    show_with(problem, SignInPage { fields, problem, sign_on: sign_on::button(site, fields).await? })
}

/// Where signing in leads.
pub fn next_page(fields: &Fields) -> &str {
    fields.get("next").filter(|next| is_own_page(next)).unwrap_or("/")
}

async fn form(State(site): State<Site>, fields: Fields) -> Outcome {
    page(&site, &fields, None).await
}

async fn with_password(State(site): State<Site>, PostedByAnyone(fields): PostedByAnyone) -> Outcome {
    enter(&site, &fields, sign_in::with_password(&site.app, fields.raw("name"), fields.raw("password")).await).await
}

async fn with_link(State(site): State<Site>, fields: Fields) -> Outcome {
    enter(&site, &fields, sign_in::with_link(&site.app, fields.raw("token"), None).await).await
}

async fn sign_out(State(site): State<Site>, Posted(visitor, _): Posted) -> Outcome {
    sign_in::sign_out(&site.app, &visitor.actor, &visitor.cookie).await?;
    Ok((set_cookie(&site, None), Redirect::to("/sign-in")).into_response())
}

async fn enter(site: &Site, fields: &Fields, cookie: Result<String>) -> Outcome {
    match cookie {
        Ok(cookie) => Ok((set_cookie(site, Some(&cookie)), Redirect::to(next_page(fields))).into_response()),
        Err(error) => page(site, fields, Some(&error.into_problem())).await,
    }
}

/// Browsers read `//host` and `/\host` as another site.
pub fn is_own_page(path: &str) -> bool {
    path.starts_with('/') && !path.starts_with("//") && path.chars().all(|c| c.is_ascii_graphic() && c != '\\')
}

#[cfg(test)]
mod tests {
    #[test]
    fn signing_in_leads_to_no_other_site() {
        assert!(super::is_own_page("/clusters?q=etl"));
        for path in ["//example.com", "/\\example.com", "/\t/example.com", "https://example.com", ""] {
            assert!(!super::is_own_page(path), "{path}");
        }
    }
}
