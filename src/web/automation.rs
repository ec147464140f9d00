//! A cluster's metrics, and extending its life.

use askama::Template;
use axum::extract::State;
use muster_core::{
    automation::{Point, averaged, seconds},
    model::{Accepted, Cluster, HumanDuration, MetricQuery, MetricSeries, MetricSource, Paging},
    schema::read_as,
};
use muster_providers::kind_named;

use super::{
    Site,
    chart::{COUNT, DOLLARS, Join, Line, Lines, NODES},
    clusters::back_to_cluster,
    page::{Frame, Outcome, show},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    automation::{
        self, lifetime, metrics,
        trends::{self, Trend},
    },
    clusters,
    context::lookup::Target,
};

const RANGES: [&str; 5] = ["1h", "6h", "24h", "7d", "14d"];
/// A chart is too narrow to show more points than this.
const POINTS_DRAWN: f64 = 400.0;

pub fn routes() -> Vec<Route> {
    vec![get("/clusters/{cluster}/metrics", charts), post("/clusters/{cluster}/extend", extend)]
}

#[derive(Template)]
#[template(path = "metrics.html")]
struct MetricsPage<'a> {
    frame: Frame,
    cluster: Cluster,
    since: &'a str,
    charts: Option<[Lines; 2]>,
    others: Vec<(String, Lines)>,
    error: Option<String>,
    is_collected: bool,
}

async fn charts(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let (target, since) = (Target::new(cluster.id), query.get("since").unwrap_or(RANGES[1]));
    let asked: MetricQuery = read_as(&muster_core::schema::Tree::from_pairs([("since".into(), since.into())]))?;
    let all =
        metrics::list(&site.app, &visitor.actor, &target, &MetricQuery { paging: Paging::all(), ..asked.clone() })
            .await?;
    let all: Vec<(&str, Vec<Point>)> =
        all.items.iter().map(|series| (&*series.name, drawn(&points_of(series)))).collect();
    let alone = |(name, points): &(&str, Vec<Point>)| {
        ((*name).into(), Lines::over_time(&[Line::sampled(name, points)], &COUNT))
    };
    let trend =
        trends::of_cluster(&site.app, &visitor.actor, &target, asked.since.unwrap_or(HumanDuration::days(1))).await?;
    show(MetricsPage {
        frame: visitor.frame(),
        since,
        charts: trend_charts(&trend),
        others: all.iter().map(alone).collect(),
        error: automation::view(&site.app, &visitor.actor, &target).await?.metrics_error,
        is_collected: kind_named(&cluster.kind).is_some_and(|kind| kind.about().cadence.source != MetricSource::None),
        cluster,
    })
}

async fn extend(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let request = fields.tree(&["by"]);
    let extend = async { lifetime::extend(&site.app, &visitor.actor, &Target::new(&name), read_as(&request)?).await };
    back_to_cluster(&site, &visitor, &name, extend.await.map(|cluster| Accepted { cluster, job: None })).await
}

/// Two charts: nodes against demand, and cost. `None` while there is no data.
pub fn trend_charts(Trend { nodes, hourly_cost, demand, decisions }: &Trend) -> Option<[Lines; 2]> {
    let (held, demand) = (|name, points| Line { name, points, join: Join::Held }, drawn(demand));
    let mut sizes = vec![held("Nodes, masters included", nodes)];
    sizes.extend((!demand.is_empty()).then(|| Line::sampled("Demand: busy and pending", &demand)));
    nodes.first()?;
    let charts = [Lines::over_time(&sizes, &NODES), Lines::over_time(&[held("Cost", hourly_cost)], &DOLLARS)];
    Some(charts.map(|chart| chart.flagging(decisions)))
}

fn points_of(series: &MetricSeries) -> Vec<Point> {
    series.samples.iter().map(|it| Point { at: seconds(it.at), value: it.value }).collect()
}

fn drawn(points: &[Point]) -> Vec<Point> {
    let length = points.first().zip(points.last()).map_or(0.0, |(first, last)| last.at - first.at);
    averaged(points, (length / POINTS_DRAWN).max(0.001))
}
