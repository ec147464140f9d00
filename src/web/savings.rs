//! The Savings page: the findings of all clusters, or of one.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Cluster, Code, Finding, FindingFilter, FindingReport, FindingType, Problem, RegionProgress},
    schema::{Tree, read_as},
};
use strum::VariantArray;

use super::{
    Site,
    draft::Draft,
    page::{Frame, Outcome, go_to, link, show_with, why_not},
    plans,
    route::{Route, get, post},
    visitor::{Fields, NamedPair, Posted, Visitor},
};
use crate::app::{Actor, Error, accounts::progress, clusters, context::lookup::Target, findings, identity::teams};

const FILTERS: [&str; 4] = ["team", "cluster", "type", "dismissed"];
const ROWS: u16 = 25;

pub fn routes() -> Vec<Route> {
    vec![
        get("/savings", list),
        get("/clusters/{cluster}/findings/{type}/plan", plan),
        post("/clusters/{cluster}/findings/{type}/dismissal", set_dismissal),
    ]
}

#[derive(Template)]
#[template(path = "savings.html")]
struct SavingsPage<'a> {
    frame: Frame,
    query: &'a Fields,
    /// The cluster that the page is narrowed to, if the visitor may see it.
    cluster: Option<Cluster>,
    report: FindingReport,
    /// For each finding, why the visitor may not dismiss it.
    refusals: Vec<Option<String>>,
    teams: Vec<String>,
    unsettled: Vec<(String, RegionProgress)>,
    problem: Option<&'a Problem>,
}

impl SavingsPage<'_> {
    fn shows_dismissed(&self) -> bool {
        self.query.is("dismissed", "true")
    }

    fn next_page(&self) -> Option<String> {
        Some(address(self.query, Some(self.report.next_cursor.as_ref()?)))
    }

    fn is_narrowed(&self) -> bool {
        ["team", "type"].iter().any(|name| self.query.get(name).is_some())
    }
}

fn address(query: &Fields, cursor: Option<&str>) -> String {
    link("/savings", &[&FILTERS.map(|name| (name, query.get(name)))[..], &[("cursor", cursor)]].concat())
}

fn address_of(finding: &Finding, page: &str) -> String {
    format!("/clusters/{}/findings/{}/{page}", finding.cluster_id, finding.finding_type)
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    page(&site, &visitor, &query, None).await
}

async fn plan(State(site): State<Site>, visitor: Visitor, NamedPair(cluster, name): NamedPair) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(cluster)).await?;
    let (finding_type, id) = (Some(findings::type_named(&name)?), Some(cluster.id.to_string()));
    let filter = FindingFilter { cluster: id, finding_type, ..FindingFilter::default() };
    let found = findings::list(&site.app, &visitor.actor, &filter).await?.items.pop();
    let gone = || Error::refused(Code::NotFound, "The cluster no longer has this finding.");
    let document = found.and_then(|finding| finding.document).ok_or_else(gone)?;
    plans::page(&site, &visitor, Draft::of_cluster(&cluster, &document), None).await
}

async fn set_dismissal(
    State(site): State<Site>,
    NamedPair(cluster, name): NamedPair,
    Posted(visitor, fields): Posted,
) -> Outcome {
    let mut asked = Tree::from_pairs([]);
    asked.set("reason", Tree::text(fields.raw("reason")));
    let change = async {
        let request = fields.get("restore").is_none().then(|| read_as(&asked)).transpose()?;
        findings::set_dismissal(&site.app, &visitor.actor, &Target::new(cluster), &name, request.as_ref()).await
    };
    match change.await {
        Ok(()) => go_to(address(&fields, None)),
        Err(error) => page(&site, &visitor, &fields, Some(&error.into_problem())).await,
    }
}

async fn page(site: &Site, visitor: &Visitor, query: &Fields, problem: Option<&Problem>) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let mut filter: FindingFilter = read_as(&query.tree(&[&FILTERS[..], &["cursor"]].concat()))?;
    filter.paging.limit = Some(ROWS);
    let (report, mut refusals) = (findings::list(app, actor, &filter).await?, Vec::new());
    for finding in &report.items {
        refusals.push(why_not(findings::may_dismiss(app, actor, finding.cluster_id).await)?);
    }
    let cluster = match &filter.cluster {
        Some(name) => clusters::view(app, actor, &Target::new(name)).await.ok(),
        None => None,
    };
    let reader = if actor.me.reads_costs { &Actor::system() } else { actor };
    let teams = teams::names(app, reader).await?;
    let (frame, unsettled) = (visitor.frame(), progress::unsettled(app, actor).await?);
    show_with(problem, SavingsPage { frame, query, cluster, report, refusals, teams, unsettled, problem })
}
