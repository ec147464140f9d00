//! Pipelines.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{
        Backfill, BackfillRequest, DueTime, DueTimeFilter, Page, Pipeline, PipelineDefinition, PipelineFilter,
        PipelineRunRequest, RunAccepted,
    },
    schema::read_as,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, tagged, with_status},
};
use crate::app::{
    pipelines::{self, backfills},
    secrets::IfTaken,
    templates::Address,
};

pub fn routes() -> Vec<Route> {
    let on = |route: Route| route.query::<OfTeam>();
    vec![
        Route::new(Method::GET, "/pipelines", list)
            .named("pipeline_list", "List pipelines, by name")
            .query::<PipelineFilter>()
            .gives::<Page<Pipeline>>(StatusCode::OK),
        on(Route::new(Method::GET, "/pipelines/{pipeline}", view))
            .named("pipeline_view", "Read a pipeline")
            .with_revision()
            .gives::<Pipeline>(StatusCode::OK),
        on(Route::new(Method::PUT, "/pipelines/{pipeline}", save))
            .named("pipeline_save", "Create or replace a pipeline, and become its owner")
            .takes_json::<PipelineDefinition>()
            .with_revision()
            .gives::<Pipeline>(StatusCode::OK),
        on(Route::new(Method::DELETE, "/pipelines/{pipeline}", delete))
            .named("pipeline_delete", "Delete a pipeline. Its runs stay")
            .with_revision()
            .gives_nothing(),
        on(Route::new(Method::POST, "/pipelines/{pipeline}/pause", set_paused::<true>))
            .named("pipeline_pause", "Turn a pipeline's schedule off")
            .with_revision()
            .gives::<Pipeline>(StatusCode::OK),
        on(Route::new(Method::POST, "/pipelines/{pipeline}/resume", set_paused::<false>))
            .named("pipeline_resume", "Turn a pipeline's schedule on again")
            .with_revision()
            .gives::<Pipeline>(StatusCode::OK),
        on(Route::new(Method::POST, "/pipelines/{pipeline}/runs", start))
            .named("pipeline_run", "Start one run of a pipeline now")
            .details("409 if the pipeline already has `max_concurrent` runs under way.")
            .takes_json::<PipelineRunRequest>()
            .gives::<RunAccepted>(StatusCode::ACCEPTED),
        on(Route::new(Method::POST, "/pipelines/{pipeline}/backfills", backfill))
            .named("pipeline_backfill", "Queue a run for each due time in some days that has not succeeded")
            .takes_json::<BackfillRequest>()
            .gives::<Backfill>(StatusCode::ACCEPTED),
        on(Route::new(Method::DELETE, "/pipelines/{pipeline}/backfills", cancel_backfills))
            .named("pipeline_cancel_backfill", "Take back what backfills have queued, and has not started")
            .gives_nothing(),
        Route::new(Method::GET, "/pipelines/{pipeline}/due-times", due_times)
            .named("pipeline_due_times", "List a pipeline's due times, newest first, with what became of each")
            .query::<DueTimeFilter>()
            .gives::<Page<DueTime>>(StatusCode::OK),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct OfTeam {
    /// Picks the team when several of your teams use the pipeline's name.
    team: Option<String>,
}

impl OfTeam {
    fn at(self, Named(name_or_id): Named) -> Address {
        Address { name_or_id, team: self.team }
    }
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<PipelineFilter>) -> Reply {
    ok(pipelines::list(&app, &actor, &filter).await?)
}

async fn view(State(app): AppState, Extension(actor): Caller, name: Named, Query(of): Query<OfTeam>) -> Reply {
    tagged(pipelines::view(&app, &actor, &of.at(name)).await?)
}

async fn save(
    State(app): AppState,
    Extension(actor): Caller,
    name: Named,
    Query(of): Query<OfTeam>,
    Written(body): Written,
) -> Reply {
    tagged(pipelines::save(&app, &actor, Some(&of.at(name)), &body, IfTaken::Overwrite).await?)
}

async fn delete(State(app): AppState, Extension(actor): Caller, name: Named, Query(of): Query<OfTeam>) -> Reply {
    pipelines::delete(&app, &actor, &of.at(name)).await.map(|()| StatusCode::NO_CONTENT.into_response())
}

async fn set_paused<const PAUSED: bool>(
    State(app): AppState,
    Extension(actor): Caller,
    name: Named,
    Query(of): Query<OfTeam>,
) -> Reply {
    tagged(pipelines::set_paused(&app, &actor, &of.at(name), PAUSED).await?)
}

async fn start(
    State(app): AppState,
    Extension(actor): Caller,
    name: Named,
    Query(of): Query<OfTeam>,
    Optional(request): Optional<PipelineRunRequest>,
) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, pipelines::start::by_hand(&app, &actor, &of.at(name), &request).await?))
}

async fn backfill(
    State(app): AppState,
    Extension(actor): Caller,
    name: Named,
    Query(of): Query<OfTeam>,
    Written(body): Written,
) -> Reply {
    Ok(with_status(StatusCode::ACCEPTED, backfills::queue(&app, &actor, &of.at(name), &read_as(&body)?).await?))
}

async fn cancel_backfills(
    State(app): AppState,
    Extension(actor): Caller,
    name: Named,
    Query(of): Query<OfTeam>,
) -> Reply {
    backfills::cancel(&app, &actor, &of.at(name)).await.map(|()| StatusCode::NO_CONTENT.into_response())
}

async fn due_times(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(filter): Query<DueTimeFilter>,
) -> Reply {
    ok(pipelines::due_times(&app, &actor, &name, &filter).await?)
}
