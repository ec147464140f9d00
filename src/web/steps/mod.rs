//! A cluster's steps, and one of them.

mod log;
mod submit;

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use muster_core::model::{Cluster, Issue, Job, Step, StepFilter, StepSource, StepState};
use muster_providers::kind_named;

pub use self::log::TAIL_LINES;
use self::log::Tail;
use super::{
    Site,
    clusters::with_refusals,
    confirm::{self, Question},
    page::{Frame, Outcome, go_to, link, show},
    route::{Route, get, post},
    visitor::{Fields, Named, NamedPair, Posted, Visitor},
};
use crate::app::{clusters::changes::Refusals, context::lookup::Target, jobs, steps};

pub fn routes() -> Vec<Route> {
    vec![
        get("/clusters/{cluster}/steps", list),
        get("/clusters/{cluster}/new-step", submit::blank),
        post("/clusters/{cluster}/new-step", submit::submit),
        post("/clusters/{cluster}/files", submit::upload).for_scripts(),
        get("/clusters/{cluster}/steps/{step}", view),
        get("/clusters/{cluster}/steps/{step}/logs", log::text),
        post("/clusters/{cluster}/steps/{step}/cancel", cancel),
        get("/jobs/{id}/step", of_job),
    ]
}

#[derive(Template)]
#[template(path = "steps.html")]
struct ListPage {
    frame: Frame,
    cluster: Cluster,
    refusals: Refusals,
    steps: Vec<Step>,
    older: Option<String>,
}

#[derive(Template)]
#[template(path = "step.html")]
struct StepPage {
    frame: Frame,
    cluster: Cluster,
    refusals: Refusals,
    step: Step,
    /// The step's job, until the step has ended.
    job: Option<Job>,
    stream: String,

    warnings: Vec<Issue>,
    /// `None` for a live refresh, which does not need the log.
    tail: Option<Tail>,
}

/// Why this cluster's kind cannot run steps, or `None` if it can.
pub fn why_none(cluster: &Cluster) -> Option<&'static str> {
    kind_named(&cluster.kind)?.about().steps.err()
}

impl StepPage {
    fn address(&self) -> String {
        address(&self.step)
    }

    /// The end of the stream that best explains a failure, unless that stream is already open on the page.
    fn last_words(&self) -> Option<&str> {
        self.step.log_tail.as_deref().filter(|_| self.step.log_streams.last() != Some(&self.stream))
    }

    fn can_run_again(&self) -> bool {
        self.step.spec.is_some()
            && self.step.retried_as.is_none()
            && matches!(self.step.state, StepState::Failed | StepState::Cancelled)
    }

    /// Whether the provider copies the log to remote storage, which delays it.
    fn is_log_remote(&self) -> bool {
        self.step.log_uri.as_ref().is_some_and(|uri| uri.contains("://") && !uri.starts_with("file:"))
    }
}

fn address(step: &Step) -> String {
    format!("/clusters/{}/steps/{}", step.cluster_id, step.id)
}

async fn list(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let (cluster, refusals) = with_refusals(&site, &visitor, &name).await?;
    let filter = StepFilter { state: None, paging: query.paging() };
    let page = steps::list(&site.app, &visitor.actor, &Target::new(cluster.id), &filter).await?;
    let older = |cursor: String| link(&format!("/clusters/{}/steps", cluster.id), &[("cursor", Some(&cursor))]);
    let older = page.next_cursor.map(older);
    show(ListPage { frame: visitor.frame(), cluster, refusals, steps: page.items, older })
}

async fn view(State(site): State<Site>, visitor: Visitor, NamedPair(name, step): NamedPair, query: Fields) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let (cluster, refusals) = with_refusals(&site, &visitor, &name).await?;
    let step = steps::view(app, actor, &Target::new(cluster.id), &step).await?;
    let job = match step.job_id.filter(|_| !step.state.has_ended()) {
        Some(id) => Some(jobs::view(app, actor, &id.to_string(), Duration::ZERO).await?),
        None => None,
    };
    let asked = step.log_streams.iter().find(|stream| query.is("stream", stream));
    let likely = if step.state == StepState::Failed { step.log_streams.last() } else { step.log_streams.first() };
    let stream = asked.or(likely).cloned().unwrap_or_default();
    let tail = if query.is("log", "no") { None } else { Some(Tail::of(&site, &visitor, &step, &stream).await) };
    // A document that cannot be read must not hide the step.
    let warnings = steps::warnings(app, actor, &step).await.unwrap_or_default();
    show(StepPage { frame: visitor.frame(), cluster, refusals, step, job, stream, warnings, tail })
}

async fn cancel(
    State(site): State<Site>,
    NamedPair(name, step): NamedPair,
    Posted(visitor, fields): Posted,
) -> Outcome {
    if !confirm::is_given(&fields)
        && let (cluster, Refusals { cancel_step: None, .. }) = with_refusals(&site, &visitor, &name).await?
    {
        let step = steps::view(&site.app, &visitor.actor, &Target::new(cluster.id), &step).await?;
        let (title, consequence) = (format!("Cancel the step {}?", step.name), step.effect_of_cancel(&cluster).into());
        if !step.state.has_ended() {
            return confirm::ask(&visitor, &fields, Question { title, consequence, button: "Cancel the step" });
        }
    }
    go_to(address(&steps::cancel(&site.app, &visitor.actor, &Target::new(name), &step).await?.step))
}

async fn of_job(State(site): State<Site>, visitor: Visitor, Named(id): Named) -> Outcome {
    let job = jobs::view(&site.app, &visitor.actor, &id, Duration::ZERO).await?;
    let step = steps::followed_by(&site.app, &job).await?.map(|step| format!("/{step}")).unwrap_or_default();
    go_to(format!("/clusters/{}/steps{step}", job.cluster_id))
}
