//! The pages. They are rendered on the server and work without JavaScript; `static/live.js` keeps them current.

mod access_keys;
mod accounts;
mod adoption;
mod approvals;
mod assets;
mod audit;
mod automation;
mod backtests;
mod chart;
mod cluster_list;
mod clusters;
mod commands;
mod confirm;
mod conversions;
mod costs;
mod draft;
mod editor;
mod form;
mod handover;
pub mod interfaces;
mod invitation;
mod jobs;
mod logins;
mod overview;
mod page;
mod pipelines;
mod plans;
mod prices;
mod profile;
mod refusals;
mod resize;
mod revisions;
mod route;
mod runs;
mod savings;
mod secrets;
mod sign_in;
mod sign_on;
mod sign_on_settings;
mod steps;
mod submission;
mod teams;
mod templates;
mod upload;
mod users;
mod visitor;
mod webhooks;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{Extensions, HeaderMap, Method, StatusCode, Version, header},
};
use muster_core::model::{Code, Paging};
pub use route::Route;
pub use sign_in::link_url;
use tower_http::compression::CompressionLayer;
pub(crate) use visitor::cookies;

use self::{
    page::{Outcome, PageError},
    visitor::{Fields, Visitor},
};
use crate::{
    api::{self, events::Pace},
    app::{App, Error, context::events::Follower, interfaces::Routing},
    auth,
};

#[derive(Clone)]
pub struct Site {
    app: Arc<App>,
    /// Where users reach Muster, without a final slash.
    url: Arc<str>,
    routing: Arc<Routing>,
}

/// The one table behind the router and the tests of authorization and audit coverage.
pub fn routes() -> Vec<Route> {
    let nouns = [
        overview::routes,
        cluster_list::routes,
        clusters::routes,
        interfaces::routes,
        sign_in::routes,
        sign_on::routes,
        sign_on_settings::routes,
        editor::routes,
        plans::routes,
        resize::routes,
        revisions::routes,
        templates::routes,
        steps::routes,
        runs::routes,
        pipelines::routes,
        automation::routes,
        backtests::routes,
        conversions::routes,
        jobs::routes,
        costs::routes,
        savings::routes,
        accounts::routes,
        prices::routes,
        adoption::routes,
        handover::routes,
        approvals::routes,
        teams::routes,
        secrets::routes,
        users::routes,
        invitation::routes,
        audit::routes,
        profile::routes,
        access_keys::routes,
        logins::routes,
        webhooks::routes,
        assets::routes,
    ];
    nouns.into_iter().flat_map(|routes| routes()).chain([route::get("/live", live)]).collect()
}

pub fn router(app: &Arc<App>, url: &str, routing: &Arc<Routing>) -> Router {
    let site = Site { app: app.clone(), url: url.into(), routing: routing.clone() };
    let not_by_itself = "This address takes a form, and cannot be opened by itself.";
    let pages: Vec<&str> =
        routes().iter().filter(|route| route.method == Method::GET).map(|route| route.path).collect();
    let add = |router: Router<Site>, route: Route| {
        let path = route.path;
        router.route(path, route.into_service(&site, pages.contains(&path)))
    };
    routes()
        .into_iter()
        .fold(Router::new(), add)
        .fallback(|| async { PageError::from(Error::refused(Code::NotFound, "There is no such page.")) })
        .method_not_allowed_fallback(move || async move {
            PageError::from(Error::refused(Code::MethodNotAllowed, not_by_itself))
        })
        .layer(CompressionLayer::new().compress_when(is_worth_compressing))
        .with_state(site)
}

/// Streams, such as events and logs, are not compressed, because the compressor would buffer their lines.
fn is_worth_compressing(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    let sort = headers.get(header::CONTENT_TYPE).and_then(|sort| sort.to_str().ok()).unwrap_or_default();
    ["text/html", "text/css", "text/javascript"].iter().any(|start| sort.starts_with(start))
}

/// The events that make an open page fetch itself again.
async fn live(State(site): State<Site>, visitor: Visitor, headers: HeaderMap, query: Fields) -> Outcome {
    let cluster = query.get("cluster").map(crate::app::context::lookup::Target::new);
    let paging = api::events::resumed(&headers, Paging::default());
    let follower = Follower::start(&site.app, &visitor.actor, cluster.as_ref(), &paging).await?;
    let (cookie, pace) = (visitor.cookie, if cluster.is_some() { Pace::AtOnce } else { Pace::InTurns });
    Ok(api::events::stream(site.app, follower, pace, move |app| {
        let cookie = cookie.clone();
        async move { Some(auth::sign_in::holder(&app, &cookie).await.ok()??.me.into()) }
    }))
}
