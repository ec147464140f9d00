//! Reports of what clusters have cost.

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{CostFilter, CostReport, Format};

use super::{
    Route,
    extract::*,
    reply::{Reply, csv_file, ok},
};
use crate::app::costs;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/costs", list)
            .named("cost_list", "Report what your teams' clusters have cost")
            .details(
                "From the nodes that were seen running, with the prices, owners and labels of that time. \
                 These are estimates for machines and disks, and `leaves_out` says what they lack. A user with `reads_costs` sees every team.",
            )
            .query::<CostFilter>()
            .gives::<CostReport>(StatusCode::OK)
            .or_csv(),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<CostFilter>) -> Reply {
    let window = filter.paging.window()?;
    match filter.format {
        Some(Format::Csv) => Ok(csv_file("costs", Body::from_stream(costs::export(app, &actor, filter).await?))),
        _ => ok(costs::report(&app, &actor, &filter).await?.page(&window)),
    }
}
