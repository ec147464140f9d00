//! Giving a cluster a new owner, or moving it to another team.

use askama::Template;
use axum::extract::State;
use muster_core::model::{Cluster, ClusterPatch, Member, Paging, Problem, Role, Team};

use super::{
    Site,
    clusters::with_refusals,
    page::{Frame, Outcome, go_to, show_with},
    route::{Route, get, post},
    visitor::{Named, Posted, Visitor},
};
use crate::app::{
    clusters::changes::{self, Refusals},
    context::lookup::Target,
    identity::teams,
};

pub fn routes() -> Vec<Route> {
    vec![get("/clusters/{cluster}/owner", choose), post("/clusters/{cluster}/owner", hand_over)]
}

#[derive(Template)]
#[template(path = "handover.html")]
struct HandoverPage<'a> {
    frame: Frame,
    cluster: Cluster,
    refusals: Refusals,

    candidates: Vec<Member>,
    /// The other teams that the visitor maintains.
    teams: Vec<Team>,
    problem: Option<&'a Problem>,
}

async fn choose(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    page(&site, &visitor, &name, None).await
}

async fn hand_over(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let [team, owner] = ["team", "owner"].map(|name| fields.sent(name).map(Into::into));
    let patch = ClusterPatch { team, owner, observe_only: None };
    match changes::patch(&site.app, &visitor.actor, &Target::new(&name), &patch).await {
        Ok(cluster) => go_to(format!("/clusters/{}", cluster.id)),
        Err(error) => page(&site, &visitor, &name, Some(&error.into_problem())).await,
    }
}

async fn page(site: &Site, visitor: &Visitor, name: &str, problem: Option<&Problem>) -> Outcome {
    let (cluster, refusals) = with_refusals(site, visitor, name).await?;
    let mut candidates = teams::members(&site.app, &visitor.actor, &cluster.team, &Paging::all()).await?.items;
    candidates.retain(|member| member.role >= Role::Member && !member.disabled && member.user != cluster.owner);
    let mut teams = teams::list(&site.app, &visitor.actor, &Paging::first(500)).await?.items;
    teams.retain(|team| team.name != cluster.team && visitor.actor.may_maintain(team.id).is_ok());
    show_with(problem, HandoverPage { frame: visitor.frame(), cluster, refusals, candidates, teams, problem })
}
