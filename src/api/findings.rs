//! Findings: what would save money.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{DismissalRequest, FindingFilter, FindingReport},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok},
};
use crate::app::findings;

const DISMISSAL: &str = "/clusters/{cluster}/findings/{type}/dismissal";

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/findings", list)
            .named("finding_list", "List what would save money, the largest saving first")
            .details("For your teams' live clusters, or with `reads_costs` for all. Missing data gives no finding.")
            .query::<FindingFilter>()
            .gives::<FindingReport>(StatusCode::OK),
        Route::new(Method::PUT, DISMISSAL, dismiss)
            .named("finding_dismiss", "Dismiss a finding, with a reason")
            .details("The finding stays dismissed for as long as the cluster lives.")
            .takes_json::<DismissalRequest>()
            .gives_nothing(),
        Route::new(Method::DELETE, DISMISSAL, restore)
            .named("finding_restore", "Show a dismissed finding again")
            .gives_nothing(),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<FindingFilter>) -> Reply {
    ok(findings::list(&app, &actor, &filter).await?)
}

async fn dismiss(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(_, finding_type): NamedPair,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    let request: DismissalRequest = read_as(&body)?;
    findings::set_dismissal(&app, &actor, &target, &finding_type, Some(&request)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn restore(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(_, finding_type): NamedPair,
    OnCluster(target, _): OnCluster,
) -> Reply {
    findings::set_dismissal(&app, &actor, &target, &finding_type, None).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
