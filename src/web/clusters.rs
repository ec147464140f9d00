//! One cluster, and the changes that take no document.

use askama::Template;
use axum::{extract::State, response::IntoResponse};

use super::{
    Site,
    chart::Lines,
    page::{Frame, Outcome, go_to, link, show, show_with},
    route::{Route, get, post},
    scaling::trend_charts,
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::{
    app::{
        Result, changes,
        clusters::{self, Overview, Target},
        costs, trends,
    },
    cost::GroupCost,
    model::*,
    providers::kind_named,
    schema::read_as,
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/clusters/{cluster}", view),
        get("/clusters/{cluster}/nodes", nodes),
        get("/clusters/{cluster}/scale", cost_of_scaling),
        post("/clusters/{cluster}/scale", scale),
        post("/clusters/{cluster}/power", power),
        post("/clusters/{cluster}/refresh", refresh),
        get("/clusters/{cluster}/terminate", confirm_terminate),
        post("/clusters/{cluster}/terminate", terminate),
        post("/clusters/{cluster}/drift", settle_drift),
        post("/clusters/{cluster}/custody", set_custody),
        get("/clusters/{cluster}/forget", confirm_forget),
        post("/clusters/{cluster}/forget", forget),
    ]
}

const EVENTS_SHOWN: u16 = 20;
const CHARTED: Span = Span::days(1);

#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    frame: Frame,
    cluster: Cluster,
    may_change: bool,
    can_retry: bool,
    /// The newest, while it is under way or if it did not succeed.
    job: Option<Job>,
    events: Vec<Event>,
    drift: Vec<Change>,
    steps: Vec<Step>,
    scaling: Scaling,
    spent: Spending,
    group_costs: Vec<GroupCost>,
    /// Of nodes and demand, and of cost.
    charts: Option<[Lines; 2]>,
    document: Option<String>,
    problem: Option<&'a Problem>,
    /// A size that was refused.
    typed: &'a Fields,
}

#[derive(Template)]
#[template(path = "nodes.html")]
struct NodesPage {
    frame: Frame,
    cluster: Cluster,
    nodes: Vec<Node>,
    more: Option<String>,
}

#[derive(Template)]
#[template(path = "terminate.html")]
struct TerminatePage<'a> {
    frame: Frame,
    cluster: Cluster,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "forget.html")]
struct ForgetPage {
    frame: Frame,
    cluster: Cluster,
}

impl ClusterPage<'_> {
    fn can_stop(&self) -> bool {
        kind_named(&self.cluster.kind).is_some_and(|kind| kind.about().can_stop)
    }

    fn frozen(&self) -> Option<&'static str> {
        frozen(&self.cluster, self.may_change)
    }

    fn size_in(&self, control: &str, group: &Group, size: impl ToString) -> String {
        self.typed.get(control).filter(|_| self.typed.is("group", &group.name)).map_or(size.to_string(), Into::into)
    }

    fn cost_of(&self, group: &Group) -> GroupCost {
        self.group_costs.iter().find(|cost| cost.group == group.name).cloned().unwrap_or_default()
    }

    /// Whether the job that is shown is a run that is under way, or a part of one.
    fn is_a_run(&self) -> bool {
        self.job
            .as_ref()
            .is_some_and(|job| !job.state.has_ended() && (job.part_of.is_some() || job.job_type == JobType::Run))
    }

    /// Whether its own `lifetime` will end it.
    fn can_extend(&self) -> bool {
        let has_age = self.cluster.document.as_ref().is_some_and(|document| document.max_age().is_some());
        self.frozen().is_none() && (has_age || self.scaling.idle.is_some() || !self.scaling.conditions.is_empty())
    }

    fn has_unfinished_steps(&self) -> bool {
        self.steps.iter().any(|step| !step.state.has_ended())
    }
}

/// Why the cluster cannot be changed, if it cannot.
pub fn frozen(cluster: &Cluster, may_change: bool) -> Option<&'static str> {
    match cluster.state {
        ClusterState::Terminating => Some("The cluster is terminating."),
        ClusterState::Forgotten => Some("Muster has forgotten the cluster."),
        state if state.has_ended() => Some("The cluster has ended."),
        _ if !may_change => Some("Only its owner and the team's maintainers may change it."),
        _ => cluster.observe_only.then_some("Muster only watches the cluster."),
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    page(&site, &visitor, &name, None, &Fields::default()).await
}

async fn nodes(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let page = clusters::nodes(&site.app, &visitor.actor, &Target::new(cluster.id), &query.paging()).await?;
    let more =
        page.next_cursor.map(|cursor| link(&format!("/clusters/{}/nodes", cluster.id), &[("cursor", Some(&cursor))]));
    show(NodesPage { frame: visitor.frame(), cluster, nodes: page.items, more })
}

/// A few words, which the page shows beside a size as it is typed.
async fn cost_of_scaling(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = Target::new(clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?.id);
    let Ok(request) = read_as(&query.tree(&["group", "count", "spot_count"])) else { return Ok("".into_response()) };
    let words = match costs::of_scaling(&site.app, &visitor.actor, &cluster, &request).await? {
        CostChange { from: Some(from), to: Some(to), .. } if from == to => String::new(),
        CostChange { from: Some(from), to: Some(to), .. } => {
            format!(
                "{}{}/h, to {}/h in all",
                if to > from { '+' } else { '−' },
                dollars((to - from).abs()),
                dollars(to)
            )
        }
        _ => "The price is unknown".into(),
    };
    Ok(words.into_response())
}

async fn scale(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let request = fields.tree(&["group", "count", "spot_count", "hold"]);
    let scale = async { changes::scale(&site.app, &visitor.actor, &Target::new(&name), &read_as(&request)?).await };
    match scale.await {
        Err(error) => page(&site, &visitor, &name, Some(&error.into_problem()), &fields).await,
        accepted => back_to_cluster(&site, &visitor, &name, accepted).await,
    }
}

async fn power(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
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

async fn set_custody(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let patch = ClusterPatch { observe_only: Some(fields.get("observe_only").is_some()), owner: None };
    let result = changes::patch(&site.app, &visitor.actor, &Target::new(&name), &patch).await;
    back_to_cluster(&site, &visitor, &name, result.map(|cluster| Accepted { cluster, job: None })).await
}

async fn confirm_forget(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    show(ForgetPage { frame: visitor.frame(), cluster })
}

async fn forget(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    back_to_cluster(&site, &visitor, &name, changes::forget(&site.app, &visitor.actor, &Target::new(&name)).await).await
}

async fn confirm_terminate(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    show(TerminatePage { frame: visitor.frame(), cluster, problem: None })
}

async fn terminate(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let result = match fields.get("name") == Some(&cluster.name) {
        true => changes::terminate(&site.app, &visitor.actor, &Target::new(cluster.id)).await,
        false => Err(Issue::new("name", format!("type `{}` to confirm", cluster.name)).into()),
    };
    match result {
        Ok(_) => go_to(format!("/clusters/{}", cluster.id)),
        Err(error) => {
            let problem = Some(&error.into_problem());
            show_with(problem, TerminatePage { frame: visitor.frame(), cluster, problem })
        }
    }
}

pub async fn back_to_cluster(site: &Site, visitor: &Visitor, name: &str, result: Result<Accepted>) -> Outcome {
    match result {
        Ok(accepted) => go_to(format!("/clusters/{}", accepted.cluster.id)),
        Err(error) => page(site, visitor, name, Some(&error.into_problem()), &Fields::default()).await,
    }
}

async fn page(site: &Site, visitor: &Visitor, name: &str, problem: Option<&Problem>, typed: &Fields) -> Outcome {
    let Overview { cluster, newest_job, can_retry, events, drift, steps, scaling, spent, costs, .. } =
        clusters::overview(&site.app, &visitor.actor, &Target::new(name), EVENTS_SHOWN).await?;
    let trend = trends::of_cluster(&site.app, &visitor.actor, &Target::new(cluster.id), CHARTED).await?;
    let job = newest_job.filter(|job| job.state != JobState::Succeeded);
    let document = cluster.document.as_ref().map(Document::to_yaml);
    let may_change = visitor.actor.has_say_over(&cluster.team, &cluster.owner);
    show_with(
        problem,
        ClusterPage {
            frame: visitor.frame(),
            cluster,
            may_change,
            can_retry,
            job,
            events,
            drift,
            steps,
            scaling,
            spent,
            group_costs: costs.groups,
            charts: trend_charts(&trend),
            document,
            problem,
            typed,
        },
    )
}
