//! Changes that wait for a maintainer.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Approval, ApprovalFilter, Decision, Page};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok},
};
use crate::app::clusters::approvals;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/approvals", list)
            .named("approval_list", "List requests for approval, newest first")
            .query::<ApprovalFilter>()
            .gives::<Page<Approval>>(StatusCode::OK),
        Route::new(Method::GET, "/approvals/{id}", view)
            .named("approval_view", "Read a request, with its plan")
            .details("A request has the same id as its job. To withdraw the request, cancel the job.")
            .gives::<Approval>(StatusCode::OK),
        Route::new(Method::POST, "/approvals/{id}/approve", approve)
            .named("approval_approve", "Approve another user's change, as a maintainer")
            .details("The body may be left out. 403 if the change now exceeds the team's limits.")
            .takes_json::<Decision>()
            .gives::<Approval>(StatusCode::OK),
        Route::new(Method::POST, "/approvals/{id}/reject", reject)
            .named("approval_reject", "Reject a change, as a maintainer")
            .details("The body may be left out.")
            .takes_json::<Decision>()
            .gives::<Approval>(StatusCode::OK),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<ApprovalFilter>) -> Reply {
    ok(approvals::list(&app, &actor, &filter).await?)
}

async fn view(State(app): AppState, Extension(actor): Caller, Named(id): Named) -> Reply {
    ok(approvals::view(&app, &actor, &id).await?)
}

async fn approve(
    State(app): AppState,
    Extension(actor): Caller,
    Named(id): Named,
    Optional(decision): Optional<Decision>,
) -> Reply {
    ok(approvals::approve(&app, &actor, &id, &decision).await?)
}

async fn reject(
    State(app): AppState,
    Extension(actor): Caller,
    Named(id): Named,
    Optional(decision): Optional<Decision>,
) -> Reply {
    ok(approvals::reject(&app, &actor, &id, &decision).await?)
}
