//! API tokens.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{IssuedToken, Page, Paging, Token, TokenRequest},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, with_status},
};
use crate::auth::tokens;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/tokens", list)
            .named("token_list", "List your tokens; an admin sees everybody's")
            .query::<Paging>()
            .gives::<Page<Token>>(StatusCode::OK),
        Route::new(Method::POST, "/tokens", create)
            .named("token_create", "Make a token")
            .takes_json::<TokenRequest>()
            .gives::<IssuedToken>(StatusCode::CREATED),
        Route::new(Method::DELETE, "/tokens/{id}", revoke)
            .named("token_revoke", "Revoke a token, at once")
            .gives_nothing(),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(tokens::list(&app, &actor, &paging).await?)
}

async fn create(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    Ok(with_status(StatusCode::CREATED, tokens::create(&app, &actor, &read_as(&body)?).await?))
}

async fn revoke(State(app): AppState, Extension(actor): Caller, Named(id): Named) -> Reply {
    tokens::revoke(&app, &actor, &id).await.map(|()| StatusCode::NO_CONTENT.into_response())
}
