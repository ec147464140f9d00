//! Jobs.

use std::time::Duration;

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Job, JobFilter, Page};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, with_status},
};
use crate::app::jobs;

const LONGEST_WAIT: u32 = 60;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/jobs", list)
            .named("job_list", "List jobs, newest first")
            .query::<JobFilter>()
            .gives::<Page<Job>>(StatusCode::OK),
        Route::new(Method::GET, "/jobs/{id}", view)
            .named("job_view", "Read a job, or wait for it to end")
            .query::<WaitQuery>()
            .gives::<Job>(StatusCode::OK),
        Route::new(Method::POST, "/jobs/{id}/cancel", cancel)
            .named("job_cancel", "Stop a job from making further calls")
            .details("Nothing is rolled back or forgotten. A running job ends once its call in flight is recorded.")
            .gives::<Job>(StatusCode::OK),
        Route::new(Method::POST, "/jobs/{id}/retry", retry)
            .named("job_retry", "Retry a failed or cancelled job")
            .details("The answer is a new job. Only the newest change to a cluster can be retried.")
            .gives::<Job>(StatusCode::ACCEPTED),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WaitQuery {
    /// Waits until the job has ended, or for this many seconds (60 at most).
    wait: Option<u32>,
}

impl WaitQuery {
    pub(super) fn duration(&self) -> Duration {
        Duration::from_secs(self.wait.unwrap_or(0).min(LONGEST_WAIT).into())
    }
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<JobFilter>) -> Reply {
    ok(jobs::list(&app, &actor, &filter).await?)
}

async fn view(
    State(app): AppState,
    Extension(actor): Caller,
    Named(id): Named,
    Query(query): Query<WaitQuery>,
) -> Reply {
    ok(jobs::view(&app, &actor, &id, query.duration()).await?)
}

async fn cancel(State(app): AppState, Extension(actor): Caller, Named(id): Named) -> Reply {
    ok(jobs::cancel(&app, &actor, &id).await?)
}

async fn retry(State(app): AppState, Extension(actor): Caller, Named(id): Named) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, jobs::retry(&app, &actor, &id).await?))
}
