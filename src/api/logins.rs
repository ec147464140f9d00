//! Logging the command line in through a browser.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::{
    model::{LoginPoll, LoginRequest, LoginResult, StartedLogin},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, with_status},
};
use crate::auth::{ClientAddress, logins};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/logins", start)
            .named("login_start", "Start a login that a user approves in a browser")
            .details("Show `user_code` and `verification_uri` to the user, and then ask `POST /logins/token`.")
            .takes_json::<LoginRequest>()
            .gives::<StartedLogin>(StatusCode::CREATED)
            .without_token(),
        Route::new(Method::POST, "/logins/token", poll)
            .named("login_poll", "Ask whether a login was approved, and get its token")
            .details("404 once the login has expired, or has given its result.")
            .takes_json::<LoginPoll>()
            .gives::<LoginResult>(StatusCode::OK)
            .without_token(),
    ]
}

async fn start(State(app): AppState, Extension(address): Extension<ClientAddress>, Written(body): Written) -> Reply {
    Ok(with_status(StatusCode::CREATED, logins::start(&app, address, &read_as(&body)?).await?))
}

async fn poll(State(app): AppState, Written(body): Written) -> Reply {
    ok(logins::poll(&app, &read_as::<LoginPoll>(&body)?.device_code).await?)
}
