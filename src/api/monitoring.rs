//! `/metrics`, which is outside `/api/v1`. Any token may read it, so Prometheus needs no rights in a team.

use axum::{
    extract::State,
    http::{Method, header},
    response::IntoResponse,
};

use super::{Route, extract::AppState, reply::Reply};
use crate::app::operations::monitoring;

pub fn route() -> Route {
    Route::new(Method::GET, "/metrics", view).named("metrics_view", "Read Muster's own metrics").gives_text()
}

async fn view(State(app): AppState) -> Reply {
    let sort = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    Ok((sort, monitoring::exposition(&app).await?).into_response())
}
