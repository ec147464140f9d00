//! Reports on the ledger, for the teams that the actor can see.

use chrono::NaiveDate;
use futures::{Stream, TryStreamExt};
use muster_core::{
    cost::{Summand, Summary, Tally, summed_part},
    model::{Breakdown, CostFilter, CostLine, Dimension, Issue, MAX_COST_ROWS, Period, Sums, Timestamp, counted},
};
use uuid::Uuid;

use crate::{
    app::{Actor, App, Result},
    store::{
        Db, listings,
        usage_reports::{self, Bundles, Scope},
        usage_summaries::{self, Summed},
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
    let (mut db, mut summands) = (app.db().await?, Vec::new());
    let (scope, dimensions) = read(&mut db, actor, filter).await?;
    let breakdown = break_down(&mut db, &scope, dimensions, |summand| summands.push(summand)).await?;
    let breakdown = Breakdown { unread: unread(&mut db, scope.teams.as_deref()).await?, ..breakdown };
    Ok(CostOverview {
        daily: daily(&breakdown, &summands, leaders),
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

pub(super) async fn read<'a>(
    db: &mut Db,
    actor: &Actor,
    filter: &'a CostFilter,
) -> Result<(Scope<'a>, Vec<Dimension>)> {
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

async fn break_down(
    db: &mut Db,
    scope: &Scope<'_>,
    dimensions: Vec<Dimension>,
    keep: impl FnMut(Summand),
) -> Result<Breakdown> {
    let Some(lines) = lines(db, scope, &dimensions, keep).await? else {
        let message =
            format!("makes over {MAX_COST_ROWS} rows; group by less, filter, take a shorter range, or ask for CSV");
        return Err(Issue::new("group_by", message).into());
    };
    Ok(Breakdown { period: scope.period, lines, dimensions, unread: Vec::new() })
}

/// Takes what it can from a summary, and the rest from the ledger. Hands each summand on to `keep`, once it is counted.
/// `None` if there are too many lines.
pub(super) async fn lines(
    db: &mut Db,
    scope: &Scope<'_>,
    dimensions: &[Dimension],
    mut keep: impl FnMut(Summand),
) -> Result<Option<Vec<CostLine>>> {
    let (whole, mut tally) = (scope.period, Tally::new(dimensions));
    let Some(summary) = Summary::having(&[dimensions, &scope.filtered()].concat()) else {
        if let Some(of_each) = dimensions.iter().find(|it| matches!(it, Dimension::Cluster | Dimension::ProviderName))
            && usage_reports::has_more_values(db, scope, of_each, MAX_COST_ROWS).await?
        {
            return Ok(None);
        }
        let fits = add(&mut tally, Bundles::new(scope, dimensions).read(db).map_ok(Summand::Spans), &mut keep).await?;
        return Ok(fits.then(|| tally.lines()));
    };
    let (mut tx, mut rest, mut fits) = (usage_reports::snapshot(db).await?, vec![whole], true);
    if let Some(period) = summed_part(whole, &usage_summaries::months_with(&mut tx, &summary).await?) {
        let mut summed = Summed::new(&Scope { period, ..scope.clone() }, dimensions, &summary);
        fits = add(&mut tally, summed.read(&mut tx), &mut keep).await?;
        rest = vec![Period { to: period.from, ..whole }, Period { from: period.to, ..whole }];
    }
    for period in rest.into_iter().filter(|period| period.from < period.to) {
        let mut bundles = Bundles::new(&Scope { period, ..scope.clone() }, dimensions);
        fits = fits && add(&mut tally, bundles.read(&mut tx).map_ok(Summand::Spans), &mut keep).await?;
    }
    tx.commit().await?;
    Ok(fits.then(|| tally.lines()))
}

/// Stops, and returns false, once the tally has too many lines.
async fn add(
    tally: &mut Tally<'_>,
    mut summands: impl Stream<Item = sqlx::Result<Summand>> + Unpin,
    keep: &mut impl FnMut(Summand),
) -> Result<bool> {
    while let Some(summand) = summands.try_next().await? {
        tally.add(&summand);
        keep(summand);
        if tally.count > MAX_COST_ROWS {
            return Ok(false);
        }
    }
    Ok(true)
}

fn daily(breakdown: &Breakdown, summands: &[Summand], most_leaders: usize) -> Daily {
    let column = breakdown.dimensions.iter().position(|dimension| !dimension.is_time());
    let names = column.map(|column| breakdown.most_expensive(column, most_leaders)).unwrap_or_default();
    let (first_day, mut rest) = (breakdown.period.first_day(), vec![0.0; breakdown.period.days().count()]);
    let mut leaders: Vec<_> = names.into_iter().map(|name| (name, rest.clone())).collect();
    for summand in summands {
        let leader = leaders.iter_mut().find(|(name, _)| Some(name) == summand.key().first());
        let costs = leader.map_or(&mut rest, |(_, costs)| costs);
        for (day, sums) in summand.days() {
            if let Some(cost) = costs.get_mut((day - first_day).num_days() as usize) {
                *cost += sums.cost;
            }
        }
    }
    Daily { split_by: column.map(|column| breakdown.dimensions[column].clone()), leaders, rest }
}
