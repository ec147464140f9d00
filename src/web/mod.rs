//! The pages. They are rendered on the server and work without JavaScript; `static/live.js` keeps them current.

mod accounts;
mod adoption;
mod assets;
mod clusters;
mod documents;
mod form;
mod jobs;
mod page;
mod profile;
mod revisions;
mod sign_in;
mod visitor;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::HeaderMap,
    response::Redirect,
    routing::{get, post},
};
pub use sign_in::link_url;

use self::{
    page::{Outcome, PageError},
    visitor::{Fields, Visitor},
};
use crate::{
    api,
    app::{App, Error, events::Follower},
    auth,
    model::{Code, Paging},
    schema::MAX_BODY_BYTES,
};

#[derive(Clone)]
pub struct Site {
    app: Arc<App>,
    /// Whether cookies are for https only.
    https: bool,
}

pub fn router(app: &Arc<App>, https: bool) -> Router {
    Router::new()
        .route("/", get(Redirect::to("/clusters")))
        .route("/sign-in", get(sign_in::form).post(sign_in::with_password))
        .route("/sign-in/link", get(sign_in::with_link).head(""))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/clusters", get(clusters::list))
        .route("/clusters/{cluster}", get(clusters::view))
        .route("/clusters/{cluster}/nodes", get(clusters::nodes))
        .route("/clusters/{cluster}/edit", get(documents::edit))
        .route("/clusters/{cluster}/scale", post(clusters::scale))
        .route("/clusters/{cluster}/power", post(clusters::power))
        .route("/clusters/{cluster}/refresh", post(clusters::refresh))
        .route("/clusters/{cluster}/terminate", get(clusters::confirm_terminate).post(clusters::terminate))
        .route("/clusters/{cluster}/drift", post(clusters::settle_drift))
        .route("/clusters/{cluster}/custody", post(clusters::set_custody))
        .route("/clusters/{cluster}/forget", get(clusters::confirm_forget).post(clusters::forget))
        .route("/clusters/{cluster}/revisions", get(revisions::list).post(revisions::go_back))
        .route("/new", get(documents::pick_kind))
        .route("/new/{kind}", get(documents::blank))
        .route("/plan", get(Redirect::to("/new")).post(documents::plan))
        .route("/plan/revise", post(documents::revise))
        .route("/plan/apply", post(documents::apply))
        .route("/jobs", get(jobs::list))
        .route("/jobs/{id}/cancel", post(jobs::cancel))
        .route("/jobs/{id}/retry", post(jobs::retry))
        .route("/accounts", get(accounts::list))
        .route("/accounts/new/{kind}", get(accounts::blank).post(accounts::create))
        .route("/accounts/{account}", get(accounts::view).post(accounts::update))
        .route("/accounts/{account}/discover", get(adoption::discover).post(adoption::adopt))
        .route("/accounts/{account}/check", post(accounts::check))
        .route("/accounts/{account}/remove", post(accounts::remove))
        .route("/profile", get(profile::view))
        .route("/profile/password", post(profile::set_password))
        .route("/profile/tokens", post(profile::create_token))
        .route("/profile/tokens/{id}/revoke", post(profile::revoke_token))
        .route("/live", get(live))
        .route("/static/{file}", get(assets::own))
        .route("/docs", get(assets::api_reference))
        .route("/docs/{file}", get(assets::api_viewer))
        .fallback(|| async { PageError::from(Error::refused(Code::NotFound, "There is no such page.")) })
        // A form spells a byte with up to three.
        .layer(DefaultBodyLimit::max(4 * MAX_BODY_BYTES))
        .with_state(Site { app: app.clone(), https })
}

/// The events that make an open page fetch itself again.
async fn live(State(site): State<Site>, visitor: Visitor, headers: HeaderMap, query: Fields) -> Outcome {
    let cluster = query.get("cluster").map(crate::app::clusters::Target::new);
    let paging = api::events::resumed(&headers, Paging::default());
    let follower = Follower::start(&site.app, &visitor.actor, cluster.as_ref(), &paging).await?;
    let cookie = visitor.cookie;
    Ok(api::events::stream(site.app, follower, move |app| {
        let cookie = cookie.clone();
        async move { Some(auth::sign_in::holder(&app, &cookie).await.ok()??.me.into()) }
    }))
}
