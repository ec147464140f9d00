//! Steps and their logs.

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{Method, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
};
use muster_core::{
    model::{LogQuery, Page, Step, StepAccepted, StepFilter, StepSpec},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    guard::TokenId,
    reply::{Reply, ok, with_status},
};
use crate::{
    app::steps::{
        self,
        logs::{self, LogText},
    },
    auth::tokens,
};

pub const LOG_OFFSET_HEADER: &str = "muster-log-offset";

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/clusters/{cluster}/steps", list)
            .named("step_list", "List a cluster's steps, newest first")
            .details("Includes the steps in EMR's `spec.steps`, and steps that other tools have submitted.")
            .query::<StepFilter>()
            .gives::<Page<Step>>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/steps", submit)
            .named("step_submit", "Run a step")
            .details("The step waits until the cluster is ready. 422 `unsupported` if the kind cannot run its type.")
            .takes_json::<StepSpec>()
            .gives::<StepAccepted>(StatusCode::ACCEPTED),
        Route::new(Method::GET, "/clusters/{cluster}/steps/{step}", view)
            .named("step_view", "Read a step, with the end of its log if it failed")
            .gives::<Step>(StatusCode::OK),
        Route::new(Method::POST, "/clusters/{cluster}/steps/{step}/cancel", cancel)
            .named("step_cancel", "Stop a step")
            .details("Its job ends once the provider has stopped it. 409 if it has succeeded or failed.")
            .gives::<StepAccepted>(StatusCode::ACCEPTED),
        Route::new(Method::GET, "/clusters/{cluster}/steps/{step}/logs", log)
            .named("step_log_view", "Read or follow a step's log")
            .details(
                "For one stream, the header `Muster-Log-Offset` says at which byte the reply starts. \
                 If the reply cannot be completed, the connection is aborted, so the client sees an error.",
            )
            .query::<LogQuery>()
            .gives_text(),
    ]
}

async fn list(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, filter): OnCluster<StepFilter>,
) -> Reply {
    ok(steps::list(&app, &actor, &target, &filter).await?)
}

async fn submit(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, steps::submit(&app, &actor, &target, &read_as(&body)?).await?))
}

async fn view(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(_, step): NamedPair,
    OnCluster(target, _): OnCluster,
) -> Reply {
    ok(steps::view(&app, &actor, &target, &step).await?)
}

async fn cancel(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(_, step): NamedPair,
    OnCluster(target, _): OnCluster,
) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, steps::cancel(&app, &actor, &target, &step).await?))
}

async fn log(
    State(app): AppState,
    Extension(actor): Caller,
    Extension(token): Extension<TokenId>,
    NamedPair(_, step): NamedPair,
    OnCluster(target, query): OnCluster<LogQuery>,
) -> Reply {
    let reader: logs::Reader = Box::new(move |app| Box::pin(async move { tokens::bearer(&app, token.0).await.ok() }));
    Ok(log_reply(logs::open(&app, &actor, (&target, &step), &query, reader).await?))
}

pub fn log_reply(LogText { offset, body }: LogText) -> Response {
    let plain = [(header::CONTENT_TYPE.as_str(), "text/plain; charset=utf-8"), ("x-accel-buffering", "no")];
    (plain, AppendHeaders(offset.map(|offset| (LOG_OFFSET_HEADER, offset))), Body::from_stream(body)).into_response()
}
