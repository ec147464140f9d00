//! The history of a cluster's document, and going back in it.

use askama::Template;
use axum::extract::State;
use muster_core::model::{Cluster, Revision};

use super::{
    Site,
    draft::Draft,
    page::{Frame, Outcome, link, show, why_not},
    plans,
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    clusters::{self, revisions},
    context::lookup::Target,
    policies::admission,
};

pub fn routes() -> Vec<Route> {
    vec![get("/clusters/{cluster}/revisions", list), post("/clusters/{cluster}/revisions", go_back)]
}

#[derive(Template)]
#[template(path = "revisions.html")]
struct RevisionsPage {
    frame: Frame,
    cluster: Cluster,
    revisions: Vec<Revision>,
    older: Option<String>,
    why_not: Option<String>,
}

async fn list(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let page = revisions::list(&site.app, &visitor.actor, &Target::new(cluster.id), &query.paging()).await?;
    let older = page.next_cursor.map(|cursor| link("", &[("cursor", Some(&cursor))]));
    let why_not = why_not(admission::may_change(&site.app, &visitor.actor, cluster.id).await)?;
    show(RevisionsPage { frame: visitor.frame(), cluster, revisions: page.items, older, why_not })
}

/// Shows the plan for restoring a revision, as for any other edit.
async fn go_back(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let number = fields.raw("revision").parse().unwrap_or_default();
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let revision = revisions::view(&site.app, &visitor.actor, &Target::new(cluster.id), number).await?;
    plans::page(&site, &visitor, Draft::of_cluster(&cluster, &revision.document), None).await
}
