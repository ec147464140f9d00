//! One cluster, and the changes that take no document.

use askama::Template;
use axum::extract::State;
use muster_core::{
    cost::GroupCost,
    model::{
        Accepted, Change, Cluster, ClusterPatch, ClusterState, Document, DriftSeen, EndReason, Endpoint, Event, Group,
        Issue, Job, JobState, JobType, Node, Page, Problem, Scaling, Spending, Step, counted,
    },
};
use muster_providers::kind_named;

use super::{
    Site,
    automation::trend_charts,
    chart::Lines,
    confirm::{self, Question},
    page::{Frame, Outcome, go_to, link, show, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Result,
    clusters::{
        self, Overview,
        changes::{self, Refusals},
    },
    context::lookup::Target,
    costs, steps,
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/clusters/{cluster}", view),
        get("/clusters/{cluster}/nodes", nodes),
        post("/clusters/{cluster}/power", power),
        post("/clusters/{cluster}/refresh", refresh),
        get("/clusters/{cluster}/terminate", confirm_terminate),
        post("/clusters/{cluster}/terminate", terminate),
        post("/clusters/{cluster}/drift", settle_drift),
        post("/clusters/{cluster}/custody", set_management),
        get("/clusters/{cluster}/forget", confirm_forget),
        post("/clusters/{cluster}/forget", forget),
    ]
}

#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    frame: Frame,
    cluster: Cluster,
    refusals: Refusals,
    can_retry: bool,
    blocked: Vec<String>,
    /// The newest job, unless it succeeded.
    job: Option<Job>,
    events: Vec<Event>,
    drift: Vec<Change>,
    steps: Vec<Step>,
    scaling: Scaling,
    spent: Spending,
    /// What `spent` leaves out.
    left_out: Vec<String>,
    costs: costs::Parts,
    /// Two charts: nodes and demand, and cost.
    charts: Option<[Lines; 2]>,
    document: Option<String>,

    applied_document: Option<String>,
    problem: Option<&'a Problem>,
    /// The input of a refused resize, to show again.
    typed: &'a Fields,
}

#[derive(Template)]
#[template(path = "nodes.html")]
struct NodesPage<'a> {
    frame: Frame,
    cluster: Cluster,
    nodes: Vec<Node>,
    more: Option<String>,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "terminate.html")]
struct TerminatePage<'a> {
    frame: Frame,
    refusals: Refusals,
    cluster: Cluster,
    unfinished_steps: Vec<String>,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "forget.html")]
struct ForgetPage {
    frame: Frame,
    refusals: Refusals,
    cluster: Cluster,
}

impl ClusterPage<'_> {
    fn can_stop(&self) -> bool {
        kind_named(&self.cluster.kind).is_some_and(|kind| kind.about().can_stop)
    }

    fn why_closed(&self, endpoint: &Endpoint) -> Option<String> {
        let lacks_right = self.refusals.cancel_step.as_ref().filter(|_| endpoint.runs_code);
        let lacks_right =
            lacks_right.map(|why| format!("It runs code, so it is only for those who may submit steps here. {why}"));
        endpoint.unavailable_because.as_ref().map(|why| why.replace('`', "")).or(lacks_right)
    }

    fn address(&self, page: &str) -> String {
        format!("/clusters/{}/{page}", self.cluster.id)
    }

    fn discovery_address(&self) -> String {
        link(&format!("/accounts/{}/discover", self.cluster.account), &[("region", Some(&self.cluster.region))])
    }

    fn label_to_manage(&self) -> &'static str {
        if self.cluster.found_by_watch { "Adopt" } else { "Manage" }
    }

    fn is_forgotten(&self) -> bool {
        self.cluster.state == ClusterState::Forgotten
    }

    /// The cost report for the cluster's whole life, to match "Spent so far", limited to the longest report range.
    fn costs_address(&self) -> String {
        let until = self.cluster.ended_at.unwrap_or_else(chrono::Utc::now);
        let from = self.cluster.created_at.max(until - chrono::TimeDelta::days(730)).date_naive().to_string();
        let (to, id) = (until.date_naive().to_string(), self.cluster.id.to_string());
        link("/costs", &[("cluster", Some(&id)), ("group_by", Some("day")), ("from", Some(&from)), ("to", Some(&to))])
    }

    /// Whether the job that is shown was to create the cluster, and was cancelled too late.
    fn runs_though_cancelled(&self) -> bool {
        let is_cancelled = |job: &Job| job.job_type.traits().creates && job.state == JobState::Cancelled;
        self.job.as_ref().is_some_and(is_cancelled) && !self.cluster.state.has_ended()
    }

    fn size_in(&self, control: &str, group: &Group, size: impl ToString) -> String {
        self.typed.get(control).filter(|_| self.typed.is("group", &group.name)).map_or(size.to_string(), Into::into)
    }

    fn nodes_of_others(&self) -> u32 {
        self.costs.others.iter().map(|other| other.nodes).sum()
    }

    fn cost_of(&self, group: &Group) -> GroupCost {
        self.costs.groups.iter().find(|cost| cost.group == group.name).cloned().unwrap_or_default()
    }

    /// Whether the job that is shown is a run that is under way, or a part of one.
    fn is_a_run(&self) -> bool {
        self.job
            .as_ref()
            .is_some_and(|job| !job.state.has_ended() && (job.part_of.is_some() || job.job_type == JobType::Run))
    }

    /// Whether the visitor may edit the cluster, and its own `lifetime` sets an end that can be postponed.
    fn can_extend(&self) -> bool {
        let has_age = self.cluster.document.as_ref().is_some_and(|document| document.max_age().is_some());
        self.refusals.edit.is_none() && (has_age || self.scaling.idle.is_some() || !self.scaling.conditions.is_empty())
    }

    fn has_unfinished_steps(&self) -> bool {
        self.steps.iter().any(|step| !step.state.has_ended())
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    page(&site, &visitor, &name, None, &Fields::default()).await
}

async fn nodes(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let (page, problem) =
        match clusters::nodes(&site.app, &visitor.actor, &Target::new(cluster.id), &query.paging()).await {
            Ok(page) => (page, None),
            Err(error) => (Page { items: Vec::new(), next_cursor: None }, Some(error.into_problem())),
        };
    let more =
        page.next_cursor.map(|cursor| link(&format!("/clusters/{}/nodes", cluster.id), &[("cursor", Some(&cursor))]));
    let problem = problem.as_ref();
    show_with(problem, NodesPage { frame: visitor.frame(), cluster, nodes: page.items, more, problem })
}

pub async fn with_refusals(site: &Site, visitor: &Visitor, name: &str) -> Result<(Cluster, Refusals)> {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let refusals = changes::refusals(&site.app, &visitor.actor, cluster.id).await?;
    Ok((cluster, refusals))
}

async fn power(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    if fields.get("on").is_none()
        && !confirm::is_given(&fields)
        && let (cluster, Refusals { power: None, .. }) = with_refusals(&site, &visitor, &name).await?
    {
        let consequence = "Its machines stop, and any work that is running fails. Their disks are kept.".into();
        let question = Question { title: format!("Stop {}?", cluster.name), consequence, button: "Stop" };
        return confirm::ask(&visitor, &fields, question);
    }
    let result = changes::power(&site.app, &visitor.actor, &Target::new(&name), fields.get("on").is_some()).await;
    back_to_cluster(&site, &visitor, &name, result).await
}

async fn refresh(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    back_to_cluster(&site, &visitor, &name, changes::refresh(&site.app, &visitor.actor, &Target::new(&name)).await)
        .await
}

async fn settle_drift(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let seen = DriftSeen { drift: Some(fields.raw("drift").into()) };
    let result = match fields.get("revert") {
        Some(_) => changes::revert_drift(&site.app, &visitor.actor, &Target::new(&name), &seen).await,
        None => changes::accept_drift(&site.app, &visitor.actor, &Target::new(&name), &seen).await,
    };
    back_to_cluster(&site, &visitor, &name, result).await
}

async fn set_management(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let patch = ClusterPatch { observe_only: Some(fields.get("observe_only").is_some()), ..ClusterPatch::default() };
    let result = changes::patch(&site.app, &visitor.actor, &Target::new(&name), &patch).await;
    back_to_cluster(&site, &visitor, &name, result.map(|cluster| Accepted { cluster, job: None })).await
}

async fn confirm_forget(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let (cluster, refusals) = with_refusals(&site, &visitor, &name).await?;
    show(ForgetPage { frame: visitor.frame(), refusals, cluster })
}

async fn forget(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    back_to_cluster(&site, &visitor, &name, changes::forget(&site.app, &visitor.actor, &Target::new(&name)).await).await
}

async fn confirm_terminate(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    terminate_page(&site, &visitor, &name, None).await
}

async fn terminate_page(site: &Site, visitor: &Visitor, name: &str, problem: Option<&Problem>) -> Outcome {
    let (cluster, refusals) = with_refusals(site, visitor, name).await?;
    let unfinished_steps = steps::unfinished_names(&site.app, &cluster).await?;
    show_with(problem, TerminatePage { frame: visitor.frame(), refusals, cluster, unfinished_steps, problem })
}

async fn terminate(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(&name)).await?;
    let result = match fields.get("name") == Some(&cluster.name) {
        true => changes::terminate(&site.app, &visitor.actor, &Target::new(cluster.id)).await,
        false => Err(Issue::new("name", format!("type `{}` to confirm", cluster.name)).into()),
    };
    match result {
        Ok(_) => go_to(format!("/clusters/{}", cluster.id)),
        Err(error) => terminate_page(&site, &visitor, &name, Some(&error.into_problem())).await,
    }
}

pub async fn back_to_cluster(site: &Site, visitor: &Visitor, name: &str, result: Result<Accepted>) -> Outcome {
    match result {
        Ok(accepted) => go_to(format!("/clusters/{}", accepted.cluster.id)),
        Err(error) => page(site, visitor, name, Some(&error.into_problem()), &Fields::default()).await,
    }
}

pub async fn page(site: &Site, visitor: &Visitor, name: &str, problem: Option<&Problem>, typed: &Fields) -> Outcome {
    let Overview {
        cluster,
        newest_job: job,
        can_retry,
        events,
        drift,
        steps,
        scaling,
        spent,
        costs,
        blocked,
        trend,
        refusals,
    } = clusters::overview(&site.app, &visitor.actor, &Target::new(name)).await?;
    let [document, applied_document] =
        [&cluster.document, &cluster.applied_document].map(|document| document.as_ref().map(Document::to_yaml));
    show_with(
        problem,
        ClusterPage {
            frame: visitor.frame(),
            cluster,
            refusals,
            can_retry,
            blocked,
            job,
            events,
            drift,
            steps,
            scaling,
            spent: spent.into(),
            left_out: spent.leaves_out(),
            costs,
            charts: trend_charts(&trend),
            document,
            applied_document,
            problem,
            typed,
        },
    )
}
