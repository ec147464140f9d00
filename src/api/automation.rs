//! Metrics, the automation that acts on them, and backtests.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{
        Backtest, Cluster, ClusterBacktest, ExtendRequest, MAX_TRACE_BYTES, MetricPush, MetricQuery, MetricSeries,
        Page, Scaling, TraceBacktest,
    },
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, with_status},
};
use crate::app::automation::{self, backtests, lifetime, metrics};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/clusters/{cluster}/metrics", list_metrics)
            .named("metric_list", "Read a cluster's metrics, collected and pushed")
            .query::<MetricQuery>()
            .gives::<Page<MetricSeries>>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/metrics", push_metrics)
            .named("metric_push", "Add samples of any metric")
            .details("Stores all samples or none. Rules see them within seconds. The request is not audited.")
            .takes_json::<MetricPush>()
            .gives_nothing(),
        Route::new(Method::GET, "/clusters/{cluster}/scaling", view)
            .named("scaling_view", "Read the status of a cluster's autoscaling, schedules and idle time")
            .gives::<Scaling>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/extend", extend)
            .named("cluster_extend", "Postpone the end that a cluster's `lifetime` sets")
            .details("403 past the team's maximum age, and 409 if there is nothing to postpone.")
            .takes_json::<ExtendRequest>()
            .gives::<Cluster>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/backtests", backtest_cluster)
            .named("cluster_backtest", "Try a scaling policy on a cluster's recorded load")
            .takes_json::<ClusterBacktest>()
            .changing_nothing()
            .gives::<Backtest>(StatusCode::OK),
        Route::new(Method::POST, "/backtests", backtest_trace)
            .named("trace_backtest", "Try a scaling policy on a trace of jobs")
            .details("The body may have up to 32 MiB.")
            .takes_json::<TraceBacktest>()
            .up_to(MAX_TRACE_BYTES)
            .changing_nothing()
            .gives::<Backtest>(StatusCode::OK),
    ]
}

async fn list_metrics(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, query): OnCluster<MetricQuery>,
) -> Reply {
    ok(metrics::list(&app, &actor, &target, &query).await?)
}

async fn push_metrics(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    metrics::push(&app, &actor, &target, &read_as(&body)?).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn view(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    ok(automation::view(&app, &actor, &target).await?)
}

async fn extend(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    Ok(with_status(StatusCode::OK, lifetime::extend(&app, &actor, &target, read_as(&body)?).await?))
}

async fn backtest_cluster(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Optional(request): Optional<ClusterBacktest>,
) -> Reply {
    ok(backtests::on_cluster(&app, &actor, &target, request).await?)
}

async fn backtest_trace(State(app): AppState, Written(body): Written) -> Reply {
    ok(backtests::on_trace(&app, read_as(&body)?).await?)
}
