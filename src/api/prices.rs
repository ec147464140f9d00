//! Prices, and where they come from.

use axum::{
    Extension,
    body::Bytes,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::model::{
    Page, Paging, Price, PriceFilter, PriceRefresh, PriceSource, PriceUpload, PriceUploadOptions,
};

use super::{
    extract::*,
    reply::{Reply, ok},
    route::{Body, Route},
};
use crate::app::costs::prices;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/prices", list)
            .named("price_list", "List the prices that estimates use")
            .details("List prices of machines. They leave out disks, network, discounts, taxes and licences.")
            .query::<PriceFilter>()
            .gives::<Page<Price>>(StatusCode::OK),
        Route::new(Method::GET, "/prices/sources", sources)
            .named("price_source_list", "List where prices come from, with dates and errors")
            .query::<Paging>()
            .gives::<Page<PriceSource>>(StatusCode::OK),
        Route::new(Method::PUT, "/prices/uploads/{kind}", upload)
            .named("price_upload", "Replace a kind's uploaded prices")
            .details(
                "The columns are `instance_type` and `on_demand`, and optionally `region`, `spot`, `fee`, `vcpus` and \
                 `memory_gib`, in US dollars an hour. They override fetched prices. Without a column, fee and spot \
                 price stay as they were. For admins.",
            )
            .query::<PriceUploadOptions>()
            .takes(Body::Csv)
            .gives::<PriceUpload>(StatusCode::OK),
        Route::new(Method::DELETE, "/prices/uploads/{kind}", remove)
            .named("price_remove", "Remove a kind's uploaded prices")
            .details("Fetched prices apply again. For admins.")
            .gives_nothing(),
        Route::new(Method::POST, "/accounts/{account}/prices/refresh", refresh)
            .named("price_refresh", "Read an account's prices from its provider now")
            .details("It waits up to 20 seconds. A worker finishes the sources that are still `pending`. For admins.")
            .query::<PriceRefresh>()
            .gives::<Page<PriceSource>>(StatusCode::OK),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<PriceFilter>) -> Reply {
    ok(prices::list(&app, &actor, &filter).await?)
}

async fn sources(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(prices::sources(&app, &actor, &paging).await?)
}

async fn upload(
    State(app): AppState,
    Extension(actor): Caller,
    Named(kind): Named,
    Query(options): Query<PriceUploadOptions>,
    csv: Bytes,
) -> Reply {
    ok(prices::upload(&app, &actor, &kind, &csv, options).await?)
}

async fn remove(State(app): AppState, Extension(actor): Caller, Named(kind): Named) -> Reply {
    prices::remove(&app, &actor, &kind).await.map(|()| StatusCode::NO_CONTENT.into_response())
}

async fn refresh(
    State(app): AppState,
    Extension(actor): Caller,
    Named(account): Named,
    Query(request): Query<PriceRefresh>,
) -> Reply {
    ok(prices::refresh(&app, &actor, &account, &request).await?)
}
