//! The list of runs, and one run.

mod new;

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{JobState, RetryRequest, Run, RunFilter, Step, time_taken},
    schema::read_as,
};

use super::{
    Site,
    confirm::{self, Question},
    page::{Frame, Outcome, go_to, link, show},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{context::lookup::Target, pipelines, policies::admission, runs, steps, templates::Address};

const NARROWING: [&str; 3] = ["name", "team", "state"];

pub fn routes() -> Vec<Route> {
    vec![
        get("/runs", list),
        get("/runs/new", new::blank),
        post("/runs/new", new::plan_or_start),
        get("/runs/{id}", view),
        post("/runs/{id}/cancel", cancel),
        post("/runs/{id}/retry", retry),
    ]
}

#[derive(Template)]
#[template(path = "runs.html")]
struct ListPage<'a> {
    frame: Frame,
    query: &'a Fields,
    runs: Vec<Run>,
    older: Option<String>,
}

impl ListPage<'_> {
    fn is_narrowed(&self) -> bool {
        NARROWING.iter().any(|name| self.query.get(name).is_some())
    }

    fn states(&self) -> Vec<String> {
        use JobState::*;
        [Running, AwaitingApproval, Succeeded, Failed, Cancelled].map(|state| state.to_string()).into()
    }
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    frame: Frame,
    run: Run,
    /// With the end of its log.
    failed: Option<Step>,
    /// The end of the log of a bootstrap action that failed.
    bootstrap_log: Option<String>,
    query: Fields,
    /// Why the visitor may not cancel or retry the run.
    refusal: Option<String>,
    why_no_backfill: Option<String>,
}

impl RunPage {
    fn logs(&self) -> Vec<(&Step, &String)> {
        let started = self.run.steps.iter().filter(|step| step.started_at.is_some() && step.log_uri.is_some());
        started.flat_map(|step| step.log_streams.iter().map(move |stream| (step, stream))).collect()
    }

    /// The log that the visitor has chosen, or else the first stream of the step that started last.
    fn open_log(&self) -> Option<(&Step, &String)> {
        let logs = self.logs();
        let is_chosen = |(step, stream): &&(&Step, &String)| {
            self.query.is("step", step.id.to_string()) && self.query.is("stream", stream)
        };
        let newest = logs.iter().rev().max_by_key(|(step, _)| (step.started_at, step.id));
        logs.iter().find(is_chosen).or(newest).copied()
    }

    fn is_open(&self, step: &Step, stream: &str) -> bool {
        self.open_log().is_some_and(|open| open.0.id == step.id && open.1 == stream)
    }
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let filter = RunFilter { paging: query.paging(), ..read_as(&query.tree(&NARROWING))? };
    let page = runs::list(&site.app, &visitor.actor, &filter).await?;
    let older = page.next_cursor.as_deref().map(|cursor| {
        let kept = NARROWING.map(|name| (name, query.get(name)));
        link("/runs", &[&kept[..], &[("cursor", Some(cursor))]].concat())
    });
    show(ListPage { frame: visitor.frame(), query: &query, runs: page.items, older })
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(id): Named, query: Fields) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let run = runs::view(app, actor, &id, Duration::ZERO).await?;
    let failed = match run.failed_step() {
        Some(step) => Some(steps::view(app, actor, &Target::new(run.cluster_id), &step.id.to_string()).await?),
        None => None,
    };
    let has_started = run.steps.iter().any(|step| step.started_at.is_some());
    let bootstrap_log = match run.error.as_ref().filter(|_| run.state == JobState::Failed && !has_started) {
        Some(error) => steps::diagnoses::last_words_of_bootstrap(app, actor, run.cluster_id, &error.message).await?,
        None => None,
    };
    let right = match run.state.has_ended() {
        true => runs::may_retry(app, actor, &run).await,
        false => admission::may_change(app, actor, run.cluster_id).await,
    };
    let refusal = right.err().map(|it| it.into_problem().detail);
    let pipeline = match run.pipeline_id.filter(|_| run.can_be_retried()) {
        Some(id) => Some(pipelines::view(app, actor, &Address::new(id)).await?),
        None => None,
    };
    let why_no_backfill =
        pipeline.and_then(|it| pipelines::may_change(actor, &it).err()).map(|it| it.into_problem().detail);
    show(RunPage { frame: visitor.frame(), run, failed, bootstrap_log, query, refusal, why_no_backfill })
}

async fn cancel(State(site): State<Site>, Named(id): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let run = runs::view(app, actor, &id, Duration::ZERO).await?;
    if !confirm::is_given(&fields) && !run.state.has_ended() {
        admission::may_change(app, actor, run.cluster_id).await?;
        let (title, consequence) = (format!("Cancel this run of {}?", run.name), run.effect_of_cancel().into());
        return confirm::ask(&visitor, &fields, Question { title, consequence, button: "Cancel the run" });
    }
    go_to(format!("/runs/{}", runs::cancel(app, actor, &id).await?.run.id))
}

async fn retry(State(site): State<Site>, Named(id): Named, Posted(visitor, fields): Posted) -> Outcome {
    let request = RetryRequest { from_step: fields.get("from_step").map(Into::into) };
    go_to(format!("/runs/{}", runs::retry(&site.app, &visitor.actor, &id, &request).await?.run.id))
}
