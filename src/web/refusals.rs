//! Puts what a signed-in visitor was refused into the audit log.

use axum::{
    extract::{Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};

use super::{
    Site,
    visitor::{COOKIE, cookie_in},
};
use crate::{app::audit, auth::sign_in, model::Problem};

pub async fn record(State(site): State<Site>, request: Request, next: Next) -> Response {
    let (is_form, path) = (request.method() == Method::POST, request.uri().path().to_owned());
    let cookie = cookie_in(request.headers(), COOKIE);
    let response = next.run(request).await;
    // A sign-in that fails records itself, under the name that was tried.
    let is_refusal = |problem: &&Problem| problem.status != 401 && audit::is_refusal(problem, is_form);
    if let Some((problem, cookie)) = response.extensions().get::<Problem>().filter(is_refusal).zip(cookie)
        && let Ok(Some(holder)) = sign_in::holder(&site.app, &cookie).await
    {
        let action = if is_form { "page.submit" } else { "page.view" };
        audit::refused(&site.app, &holder.me.name, action, &path, problem).await;
    }
    response
}
