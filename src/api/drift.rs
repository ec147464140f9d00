//! Changes made outside Muster.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Accepted, Change, DriftSeen, Page, Paging};

use super::{
    extract::*,
    reply::{Reply, accepted, ok},
    route::Route,
};
use crate::app::{clusters::changes, documents::drift};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/clusters/{cluster}/drift", list)
            .named("cluster_drift_list", "List where a cluster differs from its document")
            .details("`from` is the document's value and `to` the provider's, as of `observed_at`.")
            .query::<Paging>()
            .gives::<Page<Change>>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/drift/accept", accept)
            .named("cluster_drift_accept", "Write the provider's values into the document")
            .query::<DriftSeen>()
            .gives::<Accepted>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/drift/revert", revert)
            .named("cluster_drift_revert", "Put the document's values back at the provider")
            .details("200 with `job: null` if there is no drift.")
            .query::<DriftSeen>()
            .gives::<Accepted>(StatusCode::ACCEPTED)
            .gives::<Accepted>(StatusCode::OK),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, OnCluster(target, paging): OnCluster<Paging>) -> Reply {
    ok(drift::list(&app, &actor, &target, &paging).await?)
}

async fn accept(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, seen): OnCluster<DriftSeen>,
) -> Reply {
    accepted(changes::accept_drift(&app, &actor, &target, &seen).await?)
}

async fn revert(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, seen): OnCluster<DriftSeen>,
) -> Reply {
    accepted(changes::revert_drift(&app, &actor, &target, &seen).await?)
}
