//! The list of jobs, and what can be done about one.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Cluster, Job, JobFilter, JobState, JobType},
    schema::read_as,
};
use strum::VariantArray;

use super::{
    Site,
    page::{Frame, Outcome, go_to, link, show},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{clusters, context::lookup::Target, jobs};

pub fn routes() -> Vec<Route> {
    vec![get("/jobs", list), post("/jobs/{id}/cancel", cancel), post("/jobs/{id}/retry", retry)]
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage<'a> {
    frame: Frame,
    query: &'a Fields,
    /// Set if the list is filtered to one cluster, and so shown as a tab of that cluster.
    cluster: Option<Cluster>,
    jobs: Vec<Job>,
    older: Option<String>,
}

const NARROWING: [&str; 3] = ["cluster", "type", "state"];

impl JobsPage<'_> {
    /// Each filter's name, the label of its empty option, and its options.
    fn choices(&self) -> [(&'static str, &'static str, Vec<String>); 2] {
        [
            ("type", "Any type", JobType::VARIANTS.iter().map(ToString::to_string).collect()),
            ("state", "Any state", JobState::VARIANTS.iter().map(ToString::to_string).collect()),
        ]
    }

    fn is_narrowed(&self) -> bool {
        self.query.get("type").or(self.query.get("state")).is_some()
    }
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let filter = JobFilter { paging: query.paging(), ..read_as(&query.tree(&NARROWING))? };
    let page = jobs::list(&site.app, &visitor.actor, &filter).await?;
    let cluster = match &filter.cluster {
        Some(name) => Some(clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?),
        None => None,
    };
    let older = page.next_cursor.as_deref().map(|cursor| {
        let kept = NARROWING.map(|name| (name, query.get(name)));
        link("/jobs", &[&kept[..], &[("cursor", Some(cursor))]].concat())
    });
    show(JobsPage { frame: visitor.frame(), query: &query, cluster, jobs: page.items, older })
}

async fn cancel(State(site): State<Site>, Named(id): Named, Posted(visitor, _): Posted) -> Outcome {
    go_to(format!("/clusters/{}", jobs::cancel(&site.app, &visitor.actor, &id).await?.cluster_id))
}

async fn retry(State(site): State<Site>, Named(id): Named, Posted(visitor, _): Posted) -> Outcome {
    match jobs::retry(&site.app, &visitor.actor, &id).await? {
        Job { job_type: JobType::Step, id, .. } => go_to(format!("/jobs/{id}/step")),
        job => go_to(format!("/clusters/{}", job.cluster_id)),
    }
}
