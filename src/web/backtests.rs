//! Trying a scaling policy from a cluster's page, on its recorded load or on a trace.

use askama::Template;
use axum::extract::State;
use muster_core::{
    automation::{Point, seconds},
    model::{
        Autoscaling, Backtest, BacktestMoment, BacktestResult, Cluster, Issue, MAX_GROUP_NODES, MAX_TRACE_BYTES,
        Problem,
    },
    schema::{MAX_BODY_BYTES, Tree, csv::text_of, parse_text, read_as},
};
use serde_json::json;

use super::{
    Site,
    chart::{COUNT, DOLLARS, Dot, Dots, Line, Lines, NODES, Unit},
    page::{Frame, Outcome, go_to, show_with},
    route::{Route, get, post},
    upload::{self, PostedWithFile},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Result,
    automation::backtests,
    clusters::{self, changes},
    context::lookup::Target,
};

/// Each setting's name, its label, and the default that applies if it is left blank.
const SETTINGS: [(&str, &str, &str); 6] = [
    ("cores_per_node", "Cores in a node", "8"),
    ("start_seconds", "Seconds to start a node", "the kind's; 180 for a trace"),
    ("drain_seconds", "Seconds to drain a node", "60"),
    ("metrics_seconds", "Seconds between metrics", "as recorded; 60 for a trace"),
    ("fixed_nodes", "Fixed size to compare with", "max"),
    ("node_hourly_cost", "Dollars for a node hour", "list price"),
];

pub fn routes() -> Vec<Route> {
    let run = post("/clusters/{cluster}/backtest", run).up_to(MAX_TRACE_BYTES + MAX_BODY_BYTES);
    vec![get("/clusters/{cluster}/backtest", form), run, post("/clusters/{cluster}/autoscaling", apply)]
}

#[derive(Template)]
#[template(path = "backtest.html")]
struct BacktestPage<'a> {
    frame: Frame,
    cluster: Cluster,
    fields: Fields,
    outcome: Option<(Backtest, Lines, Lines, Dots)>,
    /// Why the visitor cannot apply a setting.
    why_no_edit: Option<String>,
    problem: Option<&'a Problem>,
}

impl BacktestPage<'_> {
    /// The recommended entry as JSON. `None` if the cluster has no such group, as may be the case with a trace.
    fn to_apply(&self) -> Option<String> {
        let entry = &self.outcome.as_ref()?.0.recommended.as_ref()?.autoscaling;
        self.cluster.groups.iter().any(|it| it.name == entry.group && it.scalable).then(|| json!(entry).to_string())
    }
}

async fn form(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let own = cluster.document.iter().flat_map(|document| &document.autoscaling).next().cloned();
    let policy = own.or_else(|| {
        // Beside a large group that covers all demand, an empty one would show nothing.
        let group = cluster.groups.iter().filter(|group| group.scalable).max_by_key(|group| group.desired > 0)?;
        let (min, max) = (group.desired.min(2), (4 * group.desired).clamp(10, MAX_GROUP_NODES));
        Some(Autoscaling { group: group.name.clone(), min, max, cooldown: None, rules: Vec::new() })
    });
    let mut fields = Fields::default();
    fields.set("policy", policy.and_then(|policy| serde_saphyr::to_string(&policy).ok()).unwrap_or_default());
    show_with(
        None,
        BacktestPage { frame: visitor.frame(), cluster, fields, outcome: None, why_no_edit: None, problem: None },
    )
}

async fn run(
    State(site): State<Site>,
    Named(name): Named,
    PostedWithFile(Posted(visitor, mut fields), file): PostedWithFile<MAX_TRACE_BYTES>,
) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let trace = if file.is_empty() {
        upload::kept(&site, &visitor, &fields).await
    } else {
        fields.set("kept_file", upload::keep(&site, &visitor, &file).await?);
        Ok(Some(file))
    };
    let simulation = async { simulate(&site, &visitor, &cluster, &fields, &trace?.unwrap_or_default()).await };
    let (outcome, problem) = match simulation.await {
        Ok(outcome) => (Some(with_charts(outcome)), None),
        Err(error) => (None, Some(error.into_problem())),
    };
    let problem = problem.as_ref();
    let why_no_edit = changes::refusals(&site.app, &visitor.actor, cluster.id).await?.edit;
    show_with(problem, BacktestPage { frame: visitor.frame(), cluster, fields, outcome, why_no_edit, problem })
}

async fn apply(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (entry, revision) = (read_as(&parse_text(fields.raw("policy"))?)?, fields.raw("revision").parse());
    let accepted =
        changes::set_autoscaling(&site.app, &visitor.actor, &name, revision.unwrap_or_default(), entry).await?;
    go_to(format!("/clusters/{}", accepted.cluster.id))
}

async fn simulate(site: &Site, visitor: &Visitor, cluster: &Cluster, fields: &Fields, file: &[u8]) -> Result<Backtest> {
    let mut request = fields.tree(&SETTINGS.map(|(name, ..)| name));
    let policy = parse_text(fields.raw("policy")).map_err(|issue| Issue::new("policy", issue.message))?;
    request.set("policy", policy);
    if file.is_empty() {
        request.set("since", Tree::text(fields.raw("since")));
        return backtests::on_cluster(&site.app, &visitor.actor, &Target::new(cluster.id), read_as(&request)?).await;
    }
    request.set("trace", Tree::text(text_of(file).map_err(|fault| Issue::new("trace", fault))?));
    backtests::on_trace_for(&site.app, &visitor.actor, &Target::new(cluster.id), read_as(&request)?).await
}

/// Adds three charts: demand against nodes, cumulative cost, and each policy's cost against its delay.
fn with_charts(outcome: Backtest) -> (Backtest, Lines, Lines, Dots) {
    let start = outcome.started_at.map_or(0.0, seconds);
    let series = |of: &dyn Fn(&BacktestMoment) -> f64| -> Vec<Point> {
        outcome.timeline.iter().map(|moment| Point { at: start + moment.seconds, value: of(moment) }).collect()
    };
    let chart = |lines: [(&str, Vec<Point>); 2], unit| {
        let lines = lines.each_ref().map(|(name, points)| Line::sampled(name, points));
        match outcome.started_at {
            Some(_) => Lines::over_time(&lines, &unit),
            None => Lines::new(&lines, &unit, &|at| format!("{:.1} h", at / 3600.0)),
        }
    };
    // Clip demand, because a burst far above the largest size would flatten the rest of the chart.
    let top = 2.0 * outcome.timeline.iter().map(|moment| moment.nodes).fold(1.0, f64::max);
    let is_cut = outcome.timeline.iter().any(|moment| moment.demand > top);
    let demand = if is_cut { format!("Demand, drawn up to {top:.0}") } else { "Demand".into() };
    let sizes = chart([("Nodes", series(&|it| it.nodes)), (&demand, series(&|it| it.demand.min(top)))], NODES);

    let (price, fixed) = (outcome.settings.node_hourly_cost, f64::from(outcome.settings.fixed_nodes.unwrap_or(0)));
    let (rate, unit) = price.map_or((1.0, COUNT), |price| (price, DOLLARS));
    let (yours, fixed) = (series(&|it| rate * it.node_hours), series(&|it| rate * fixed * it.seconds / 3600.0));
    let choices = choices(&outcome, &unit);
    let title = format!("Fixed at {}", outcome.settings.fixed_nodes.unwrap_or(0));
    let costs = chart([("Yours", yours), (&title, fixed)], unit);
    (outcome, sizes, costs, choices)
}

fn choices(outcome: &Backtest, unit: &Unit) -> Dots {
    const SORTS: [&str; 6] = ["Yours", "Present", "Recommended", "Alternative", "Fixed", "Dataproc"];
    let dot = |(title, result): (String, &BacktestResult)| {
        let (x, y) = (
            result.delay_p95_seconds.filter(|_| result.unfinished_jobs == 0)?,
            result.cost.unwrap_or(result.node_hours),
        );
        let series = SORTS.iter().position(|sort| title.starts_with(&sort.to_lowercase()))?;
        Some(Dot::new(x, y, series, format!("{title}: {}, {x:.0} s", (unit.spell)(y, 0.0))))
    };
    let mut dots: Vec<_> = outcome.rows().into_iter().filter_map(dot).collect();
    // A very slow alternative would squeeze all other dots against the edge. The table still has it.
    let slowest = dots.iter().filter(|dot| SORTS[dot.series] != "Alternative").map(|dot| dot.x).fold(1.0, f64::max);
    dots.retain(|dot| dot.x <= 3.0 * slowest);
    Dots::new(dots, &SORTS, unit)
}
