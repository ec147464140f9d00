//! Changes that wait for a maintainer.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Action, Approval, ApprovalFilter, ApprovalState, JobError, Paging, Problem},
    schema::read_as,
};

use super::{
    Site,
    page::{Frame, Outcome, go_to, link, show, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{clusters::approvals, jobs};

pub fn routes() -> Vec<Route> {
    vec![get("/approvals", list), get("/approvals/{id}", view), post("/approvals/{id}", decide)]
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct ListPage {
    frame: Frame,
    /// Pending requests come first.
    approvals: Vec<Approval>,
    older: Option<String>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    frame: Frame,
    approval: Approval,
    is_maintainer: bool,

    /// Why the request was withdrawn, if it was.
    withdrawal: Option<JobError>,
    comment: &'a str,
    problem: Option<&'a Problem>,
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let of = async |state, paging| {
        approvals::list(&site.app, &visitor.actor, &ApprovalFilter { state, team: None, paging }).await
    };
    let (pending, all) = (of(Some(ApprovalState::Pending), Paging::first(500)).await?, of(None, query.paging()).await?);
    let decided = all.items.into_iter().filter(|approval| approval.state != ApprovalState::Pending);
    let older = all.next_cursor.map(|cursor| link("/approvals", &[("cursor", Some(&cursor))]));
    show(ListPage { frame: visitor.frame(), approvals: pending.items.into_iter().chain(decided).collect(), older })
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(id): Named) -> Outcome {
    page(&site, &visitor, &id, "", None).await
}

async fn decide(State(site): State<Site>, Named(id): Named, Posted(visitor, fields): Posted) -> Outcome {
    let decide = async {
        let decision = read_as(&fields.tree(&["comment"]))?;
        match fields.get("approve") {
            Some(_) => approvals::approve(&site.app, &visitor.actor, &id, &decision).await,
            None => approvals::reject(&site.app, &visitor.actor, &id, &decision).await,
        }
    };
    match decide.await {
        Ok(approval) => go_to(format!("/approvals/{}", approval.id)),
        Err(error) => page(&site, &visitor, &id, fields.raw("comment"), Some(&error.into_problem())).await,
    }
}

async fn page(site: &Site, visitor: &Visitor, id: &str, comment: &str, problem: Option<&Problem>) -> Outcome {
    let approval = approvals::view(&site.app, &visitor.actor, id).await?;
    let is_maintainer = visitor.actor.maintains_named(&approval.team);
    let withdrawal = match approval.state {
        ApprovalState::Withdrawn => jobs::view(&site.app, &visitor.actor, id, std::time::Duration::ZERO).await?.error,
        _ => None,
    };
    show_with(problem, ApprovalPage { frame: visitor.frame(), approval, is_maintainer, withdrawal, comment, problem })
}
