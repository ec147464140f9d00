//! The settings of single sign-on.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::model::{SignOn, SignOnSettings};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok},
};
use crate::auth::sign_on::setup;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/sso", view)
            .named("sso_view", "Read the settings of single sign-on")
            .details("For admins. 404 until it is set up.")
            .gives::<SignOn>(StatusCode::OK),
        Route::new(Method::PUT, "/sso", set)
            .named("sso_set", "Set up single sign-on, or change it")
            .details(
                "Muster reads the provider's discovery document first, and saves nothing if that fails. \
                 `[redacted]` keeps the client secret, unless the issuer changes.",
            )
            .takes_json::<SignOnSettings>()
            .gives::<SignOn>(StatusCode::OK),
        Route::new(Method::DELETE, "/sso", remove)
            .named("sso_remove", "Switch single sign-on off")
            .details("Everyone who used single sign-on is signed out. Their users, teams and tokens stay.")
            .gives_nothing(),
    ]
}

async fn view(State(app): AppState, Extension(actor): Caller) -> Reply {
    ok(setup::view(&app, &actor).await?.ok_or_else(setup::not_set_up)?)
}

async fn set(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    ok(setup::set(&app, &actor, &body).await?)
}

async fn remove(State(app): AppState, Extension(actor): Caller) -> Reply {
    setup::remove(&app, &actor).await.map(|()| StatusCode::NO_CONTENT.into_response())
}
