//! Reports on the ledger, for the teams that the actor can see.

use chrono::NaiveDate;
use futures::TryStreamExt;
use muster_core::{
    cost::{Bundle, Tally},
    model::{Breakdown, CostFilter, Dimension, Issue, MAX_COST_ROWS, Period, Sums, Timestamp, counted},
};
use uuid::Uuid;

use crate::{
    app::{Actor, App, Result},
    store::{
        Db, listings,
        usage_reports::{self, Bundles, Scope},
        watches,
    },
};

const LABEL_KEYS_OFFERED: u16 = 50;

/// All that the page of costs shows.
pub struct CostOverview {
    pub breakdown: Breakdown,
    pub daily: Daily,
    /// The label keys in use, which a report can group by.
    pub label_keys: Vec<String>,
    pub today: NaiveDate,
}

/// The cost of each day, split by the first of the report's dimensions that is not a time.
pub struct Daily {
    pub split_by: Option<Dimension>,
    /// The most expensive values of that dimension, each with its cost on every day of the period.
    pub leaders: Vec<(Option<String>, Vec<f64>)>,
    pub rest: Vec<f64>,
}

/// The cost report with all of its rows, not split into pages.
pub async fn report(app: &App, actor: &Actor, filter: &CostFilter) -> Result<Breakdown> {
    let mut db = app.db().await?;
    let (scope, dimensions) = read(&mut db, actor, filter).await?;
    Ok(Breakdown {
        unread: unread(&mut db, scope.teams.as_deref()).await?,
        ..break_down(&mut db, &scope, dimensions, drop).await?
    })
}

pub async fn overview(app: &App, actor: &Actor, filter: &CostFilter, leaders: usize) -> Result<CostOverview> {
    let (mut db, mut bundles) = (app.db().await?, Vec::new());
    let (scope, dimensions) = read(&mut db, actor, filter).await?;
    let breakdown = break_down(&mut db, &scope, dimensions, |bundle| bundles.push(bundle)).await?;
    let breakdown = Breakdown { unread: unread(&mut db, scope.teams.as_deref()).await?, ..breakdown };
    Ok(CostOverview {
        daily: daily(&breakdown, &bundles, leaders),
        label_keys: usage_reports::label_keys(&mut db, &scope, LABEL_KEYS_OFFERED).await?,
        today: scope.now.date_naive(),
        breakdown,
    })
}

/// The cluster's total, from its first node up to this moment.
pub async fn of_cluster(db: &mut Db, cluster: Uuid) -> Result<Sums> {
    let (now, filter) =
        (usage_reports::now(db).await?, CostFilter { cluster: Some(cluster.into()), ..CostFilter::default() });
    let scope = Scope { teams: None, filter: &filter, period: Period { from: Timestamp::UNIX_EPOCH, to: now }, now };
    Ok(break_down(db, &scope, Vec::new(), drop).await?.total())
}

async fn read<'a>(db: &mut Db, actor: &Actor, filter: &'a CostFilter) -> Result<(Scope<'a>, Vec<Dimension>)> {
    let now = usage_reports::now(db).await?;
    let period = Period::read(filter.from.as_deref(), filter.to.as_deref(), now);
    match (period, Dimension::read_list(filter.group_by.as_deref().unwrap_or_default())) {
        (Ok(period), Ok(dimensions)) => {
            Ok((Scope { teams: actor.teams_with_visible_costs(), filter, period, now }, dimensions))
        }
        (period, dimensions) => {
            let mut faults = period.err().unwrap_or_default();
            faults.extend(dimensions.err());
            Err(faults.into())
        }
    }
}

/// Sentences on the watched clusters that the figures of `teams` lack.
pub async fn unread(db: &mut Db, teams: Option<&[uuid::Uuid]>) -> Result<Vec<String>> {
    let (waiting, regions) = listings::backlog(db, teams).await?;
    let all = [
        (regions, "may lack clusters of", "watched region", "that Muster has not fully listed"),
        (waiting, "lack", "cluster", "that Muster has listed but not read yet"),
        (watches::count_unsized(db, teams).await?, "lack", "watched cluster", "whose size Muster cannot read"),
    ];
    let sentence = |(count, lack, noun, why): (i64, _, _, _)| {
        format!("The figures {lack} {} {why}.", counted(count.unsigned_abs(), noun))
    };
    Ok(all.into_iter().filter(|(count, ..)| *count > 0).map(sentence).collect())
}

/// Hands each bundle on to `keep`, once it is counted.
async fn break_down(
    db: &mut Db,
    scope: &Scope<'_>,
    dimensions: Vec<Dimension>,
    mut keep: impl FnMut(Bundle),
) -> Result<Breakdown> {
    let (mut query, mut tally) = (Bundles::new(scope, &dimensions), Tally::new(&dimensions));
    let mut bundles = query.read(db);
    while let Some(bundle) = bundles.try_next().await? {
        tally.add(&bundle);
        keep(bundle);
        if tally.count > MAX_COST_ROWS {
            let message = format!("makes over {MAX_COST_ROWS} rows; group by less, filter, or take a shorter range");
            return Err(Issue::new("group_by", message).into());
        }
    }
    Ok(Breakdown { period: scope.period, lines: tally.lines(), dimensions, unread: Vec::new() })
}

fn daily(breakdown: &Breakdown, bundles: &[Bundle], most_leaders: usize) -> Daily {
    let column = breakdown.dimensions.iter().position(|dimension| !dimension.is_time());
    let names = column.map(|column| breakdown.most_expensive(column, most_leaders)).unwrap_or_default();
    let (first_day, mut rest) = (breakdown.period.first_day(), vec![0.0; breakdown.period.days().count()]);
    let mut leaders: Vec<_> = names.into_iter().map(|name| (name, rest.clone())).collect();
    for bundle in bundles {
        let leader = leaders.iter_mut().find(|(name, _)| Some(name) == bundle.key.first());
        let costs = leader.map_or(&mut rest, |(_, costs)| costs);
        for (day, sums) in bundle.days() {
            if let Some(cost) = costs.get_mut((day - first_day).num_days() as usize) {
                *cost += sums.cost;
            }
        }
    }
    Daily { split_by: column.map(|column| breakdown.dimensions[column].clone()), leaders, rest }
}
