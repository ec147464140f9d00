//! The form that resizes a node group. It asks for confirmation after a likely mistake.

use axum::{extract::State, response::IntoResponse};
use muster_core::{
    model::{CostChange, ScaleRequest, dollars},
    schema::read_as,
};

use super::{
    Site,
    clusters::{back_to_cluster, page, with_refusals},
    confirm::{self, Question},
    page::Outcome,
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Error, Result, automation,
    clusters::{self, changes},
    context::lookup::Target,
    costs,
};

/// Without a price, ask for confirmation if a group at least doubles and gains at least this many nodes.
const MANY_ADDED: u32 = 20;
/// Ask for confirmation if a group at least halves and loses at least this many nodes.
const MANY_ENDED: u32 = 10;

pub fn routes() -> Vec<Route> {
    vec![get("/clusters/{cluster}/scale", cost_of_scaling), post("/clusters/{cluster}/scale", scale)]
}

/// The change in cost as short text, which the page shows while the user types a size.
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
    let (app, actor, target) = (&site.app, &visitor.actor, Target::new(&name));
    if fields.get("end_hold").is_some() {
        let result = automation::end_hold(app, actor, &target, fields.raw("group")).await;
        return back_to_cluster(&site, &visitor, &name, result).await;
    }
    let request = read_as(&fields.tree(&["group", "count", "spot_count", "hold"])).map_err(Error::from);
    if let (Ok(request), false) = (&request, confirm::is_given(&fields))
        && let Some(question) = question_of_scaling(&site, &visitor, &name, request, &fields).await?
    {
        return confirm::ask(&visitor, &fields, question);
    }
    match async { changes::scale(app, actor, &target, &request?).await }.await {
        Err(error) => page(&site, &visitor, &name, Some(&error.into_problem()), &fields).await,
        accepted => back_to_cluster(&site, &visitor, &name, accepted).await,
    }
}

/// The confirmation to ask for, if any. A request that will be refused needs none: `changes::scale` reports why.
async fn question_of_scaling(
    site: &Site,
    visitor: &Visitor,
    name: &str,
    request: &ScaleRequest,
    fields: &Fields,
) -> Result<Option<Question>> {
    let (cluster, refusals) = with_refusals(site, visitor, name).await?;
    let group = cluster.groups.iter().find(|group| group.name == request.group && group.scalable);
    let Some(group) = group.filter(|_| refusals.scale.is_none()) else { return Ok(None) };
    let to = request.count.saturating_add(request.spot_count.or(group.desired_spot).unwrap_or(0));
    let from = group.running.max(group.requested.unwrap_or(0));
    let shown = fields.get("shown").and_then(|size| size.parse().ok()).unwrap_or(group.desired);
    let cost = costs::of_scaling(&site.app, &visitor.actor, &Target::new(cluster.id), request).await?;
    let title = format!("Scale {} of {} from {from} to {to}?", group.name, cluster.name);
    Ok(reason_to_ask(shown, from, to, &cost).map(|consequence| Question { title, consequence, button: "Scale" }))
}

/// `shown` is the size that the box had before the user typed in it.
fn reason_to_ask(shown: u32, from: u32, to: u32, cost: &CostChange) -> Option<String> {
    const LOSS: &str = "Nodes will end, and lose any work and data not yet moved to other nodes.";
    if to < from && shown < from {
        return Some(format!("The box showed {shown}, but the group has {from} now. {LOSS}"));
    }
    if from.saturating_sub(to) >= to.max(MANY_ENDED) {
        return Some(LOSS.into());
    }
    match cost.from.zip(cost.to) {
        Some((old, new)) => cost
            .is_large_rise()
            .then(|| format!("The cluster's cost goes from {} to {} an hour.", dollars(old), dollars(new))),
        None => (to.saturating_sub(from) >= from.max(MANY_ADDED))
            .then(|| "Muster has no price for these nodes, so it cannot tell what they will cost.".into()),
    }
}
