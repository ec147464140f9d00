//! A cluster's size, demand and cost over time.

use muster_core::{
    automation::{Point, seconds, timestamp},
    model::{Event, EventType, HumanDuration, NODES_BUSY, NODES_PENDING, Timestamp, rounded},
};

use super::metrics;
use crate::{
    app::{
        Actor, App, Result,
        context::lookup::{Target, find_cluster},
    },
    store::{
        self, Db,
        clusters::ClusterRow,
        events,
        usage::{self, Stretch},
    },
};

const MOST_DECISIONS: i64 = 200;

pub struct Trend {
    /// Nodes and cost come from the usage ledger, so every kind has them. Each value holds until the next.
    pub nodes: Vec<Point>,
    pub hourly_cost: Vec<Point>,
    /// Busy nodes plus pending nodes.
    pub demand: Vec<Point>,
    pub decisions: Vec<Event>,
}

/// The trend over the period `since`, up to the present or to the cluster's end.
pub async fn of_cluster(app: &App, actor: &Actor, target: &Target, since: HumanDuration) -> Result<Trend> {
    let mut db = app.db().await?;
    let cluster = find_cluster(&mut db, actor, target).await?;
    of(&mut db, &cluster, since).await
}

pub(in crate::app) async fn of(db: &mut Db, cluster: &ClusterRow, since: HumanDuration) -> Result<Trend> {
    let end = cluster.ended_at.unwrap_or(store::now(db).await?);
    let start = timestamp(seconds(end) - since.seconds());
    let stretches = usage::stretches(db, cluster.id, start, end).await?;
    let load = metrics::recent(db, cluster, &[NODES_BUSY, NODES_PENDING], Some(since)).await?.0;
    let series = |name| load.get(name).map_or(&[][..], Vec::as_slice);
    Ok(Trend {
        nodes: summed(&stretches, end, |stretch| stretch.nodes.into()),
        hourly_cost: summed(&stretches, end, |stretch| stretch.hourly_cost),
        demand: added(series(NODES_BUSY), series(NODES_PENDING)),
        decisions: events::of_type(db, cluster.id, EventType::ScalingDecided, start, MOST_DECISIONS).await?,
    })
}

/// Adds up the stretches, which overlap during a replacement. Ignores the short gap between the end of one span and the
/// start of the next, which would look like a drop.
fn summed(stretches: &[Stretch], end: Timestamp, value: fn(&Stretch) -> f64) -> Vec<Point> {
    const MOMENT: f64 = 0.25;
    let edges =
        |it: &Stretch| [(it.started_at, value(it)), (it.ended_at, if it.ended_at < end { -value(it) } else { 0.0 })];
    let mut changes: Vec<_> = stretches.iter().flat_map(edges).collect();
    changes.sort_by_key(|(at, _)| *at);
    let (mut points, mut sum) = (Vec::<Point>::new(), 0.0);
    for (at, change) in changes {
        sum = rounded(sum + change);
        points.pop_if(|last| seconds(at) - last.at < MOMENT);
        points.push(Point { at: seconds(at), value: sum });
    }
    points
}

/// Adds to each point of `first` the latest point of `second` that is not newer.
fn added(first: &[Point], second: &[Point]) -> Vec<Point> {
    let sum = |point: &Point| {
        let with = second[..second.partition_point(|it| it.at <= point.at)].last();
        Point { value: point.value + with.map_or(0.0, |it| it.value), ..*point }
    };
    first.iter().map(sum).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_that_overlap_add_up_and_those_that_touch_make_no_dip() {
        let stretch =
            |from, to, nodes| Stretch { started_at: timestamp(from), ended_at: timestamp(to), nodes, hourly_cost: 0.0 };
        let all = [stretch(0.0, 10.0, 3), stretch(10.01, 30.0, 5), stretch(20.0, 60.0, 2)];
        let points = summed(&all, timestamp(60.0), |it| it.nodes.into());
        let points: Vec<_> = points.iter().map(|point| (point.at.round(), point.value)).collect();
        assert_eq!(points, [(0.0, 3.0), (10.0, 5.0), (20.0, 7.0), (30.0, 2.0), (60.0, 2.0)]);
    }
}
