//! Runs.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Page, Plan, RetryRequest, Run, RunAccepted, RunFilter};

use super::{
    Route,
    extract::*,
    jobs::WaitQuery,
    reply::{Reply, ok, with_status},
    route::Body,
};
use crate::app::runs;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/runs", list)
            .named("run_list", "List runs, newest first")
            .query::<RunFilter>()
            .gives::<Page<Run>>(StatusCode::OK),
        Route::new(Method::POST, "/runs", start)
            .named("run_create", "Start a cluster, run a document's steps on it, and end it")
            .details("Each request starts a run, also if one of that name is under way. Send an `Idempotency-Key`.")
            .takes(Body::Document)
            .gives::<RunAccepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/runs/plan", plan)
            .named("run_plan", "Show what starting a run would do")
            .takes(Body::Document)
            .changing_nothing()
            .gives::<Plan>(StatusCode::OK),
        Route::new(Method::GET, "/runs/{id}", view)
            .named("run_view", "Read a run, or wait for it to end")
            .query::<WaitQuery>()
            .gives::<Run>(StatusCode::OK),
        Route::new(Method::POST, "/runs/{id}/cancel", cancel)
            .named("run_cancel", "Stop a run's steps, and terminate its cluster")
            .gives::<RunAccepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/runs/{id}/retry", retry)
            .named("run_retry", "Retry a failed or cancelled run, whole or from a step")
            .details("The answer is a new run, on a new cluster. 409 if the run has already been retried.")
            .takes_json::<RetryRequest>()
            .gives::<RunAccepted>(StatusCode::ACCEPTED),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<RunFilter>) -> Reply {
    ok(runs::list(&app, &actor, &filter).await?)
}

async fn start(State(app): AppState, Extension(actor): Caller, WrittenDocument(document): WrittenDocument) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, runs::start(&app, &actor, &document).await?))
}

async fn plan(State(app): AppState, Extension(actor): Caller, WrittenDocument(document): WrittenDocument) -> Reply {
    ok(runs::plan(&app, &actor, &document).await?)
}

async fn view(
    State(app): AppState,
    Extension(actor): Caller,
    Named(id): Named,
    Query(query): Query<WaitQuery>,
) -> Reply {
    ok(runs::view(&app, &actor, &id, query.duration()).await?)
}

async fn cancel(State(app): AppState, Extension(actor): Caller, Named(id): Named) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, runs::cancel(&app, &actor, &id).await?))
}

async fn retry(
    State(app): AppState,
    Extension(actor): Caller,
    Named(id): Named,
    Optional(request): Optional<RetryRequest>,
) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, runs::retry(&app, &actor, &id, &request).await?))
}
