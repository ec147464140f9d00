//! The list of pipelines, and one pipeline.

mod actions;
mod editor;
mod trend;

use askama::Template;
use axum::extract::State;
use muster_core::model::{DueState, DueTime, DueTimeFilter, Paging, Pipeline, PipelineFilter, Run, RunFilter};

use self::trend::Trend;
use super::{
    Site,
    page::{Frame, Outcome, link, show},
    route::{Route, get, post},
    visitor::{Fields, Named, Visitor},
};
use crate::app::{context::idempotency::Revisioned, pipelines, runs, templates::Address};

const RUNS_CHARTED: u16 = 30;
const RUNS_LISTED: usize = 10;
const DUE_TIMES_LISTED: u16 = 10;

pub fn routes() -> Vec<Route> {
    vec![
        get("/pipelines", list),
        get("/pipelines/new", editor::blank),
        post("/pipelines/new", editor::create),
        get("/pipelines/{pipeline}", view),
        get("/pipelines/{pipeline}/due-times", due_times),
        get("/pipelines/{pipeline}/edit", editor::edit),
        post("/pipelines/{pipeline}/edit", editor::replace),
        post("/pipelines/{pipeline}/run", actions::run),
        post("/pipelines/{pipeline}/backfill", actions::backfill),
        post("/pipelines/{pipeline}/cancel-backfill", actions::cancel_backfill),
        post("/pipelines/{pipeline}/pause", actions::pause),
        post("/pipelines/{pipeline}/delete", actions::delete),
    ]
}

#[derive(Template)]
#[template(path = "pipelines.html")]
struct ListPage {
    frame: Frame,
    pipelines: Vec<Pipeline>,
    more: Option<String>,
}

#[derive(Template)]
#[template(path = "pipeline.html")]
struct PipelinePage {
    frame: Frame,
    pipeline: Pipeline,
    /// Newest first.
    runs: Vec<Run>,
    trend: Option<Trend>,
    waiting: Vec<DueTime>,
    missed: Vec<DueTime>,
    /// Why the visitor may not change the pipeline.
    refusal: Option<String>,
    why_no_start: Option<String>,
}

impl PipelinePage {
    fn has_backfill(&self) -> bool {
        self.waiting.iter().any(|due| due.backfill)
    }

    fn listed_runs(&self) -> &[Run] {
        &self.runs[..self.runs.len().min(RUNS_LISTED)]
    }
}

#[derive(Template)]
#[template(path = "due_times.html")]
struct DueTimesPage<'a> {
    frame: Frame,
    pipeline: Pipeline,
    query: &'a Fields,
    due_times: Vec<DueTime>,
    older: Option<String>,
}

fn address(pipeline: &Pipeline) -> String {
    format!("/pipelines/{}", pipeline.id)
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let filter = PipelineFilter { team: None, paging: query.paging() };
    let page = pipelines::list(&site.app, &visitor.actor, &filter).await?;
    let more = page.next_cursor.map(|cursor| link("/pipelines", &[("cursor", Some(&cursor))]));
    show(ListPage { frame: visitor.frame(), pipelines: page.items, more })
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let pipeline = pipelines::view(app, actor, &Address::new(name)).await?;
    let newest = |limit| Paging { limit: Some(limit), cursor: None };
    let filter = RunFilter { pipeline_id: Some(pipeline.id), paging: newest(RUNS_CHARTED), ..RunFilter::default() };
    let runs = runs::list(app, actor, &filter).await?.items;
    let id = pipeline.id.to_string();
    let [waiting, missed] = [DueState::Waiting, DueState::Missed].map(|state| DueTimeFilter {
        team: None,
        state: Some(state),
        paging: newest(DUE_TIMES_LISTED),
    });
    show(PipelinePage {
        frame: visitor.frame(),
        trend: Trend::of(&runs),
        waiting: pipelines::due_times(app, actor, &id, &waiting).await?.items,
        missed: pipelines::due_times(app, actor, &id, &missed).await?.items,
        refusal: pipelines::may_change(actor, &pipeline).err().map(|it| it.into_problem().detail),
        why_no_start: pipelines::may_start(app, actor, &pipeline).await.err().map(|it| it.into_problem().detail),
        pipeline,
        runs,
    })
}

async fn due_times(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let pipeline = pipelines::view(&site.app, &visitor.actor, &Address::new(&name)).await?;
    let filter = DueTimeFilter { paging: query.paging(), ..muster_core::schema::read_as(&query.tree(&["state"]))? };
    let page = pipelines::due_times(&site.app, &visitor.actor, &name, &filter).await?;
    let older = page.next_cursor.as_deref().map(|cursor| {
        link(&format!("{}/due-times", address(&pipeline)), &[("state", query.get("state")), ("cursor", Some(cursor))])
    });
    show(DueTimesPage { frame: visitor.frame(), pipeline, query: &query, due_times: page.items, older })
}
