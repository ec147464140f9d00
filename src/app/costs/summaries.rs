//! Adds up the ledger's past days ahead of time, so that a report on a year need not read every span.

use futures::TryStreamExt;
use muster_core::{
    cost::{Summand, Summary, Tally},
    model::{CostFilter, Dimension},
};

use crate::{
    app::{App, Result},
    store::{
        Db,
        usage_reports::{self, Bundles, Scope},
        usage_summaries,
    },
};

/// Each summary reads a month's spans once a day.
const LABEL_KEYS: u16 = 20;
/// In one month. A larger summary would be no quicker to read than the ledger.
const MOST_ROWS: usize = 2000;

/// Sums the days that have ended or changed since the last call, a month in each transaction.
///
/// Changes that come meanwhile wait for the next call. Otherwise reading a large estate's past would keep a core busy.
pub async fn sum_past_days(app: &App) -> Result<()> {
    let mut is_first = true;
    loop {
        let mut tx = app.begin().await?;
        if !usage_summaries::try_lock(&mut tx).await? {
            return Ok(());
        }
        if std::mem::take(&mut is_first) {
            usage_summaries::take_corrections(&mut tx).await?;
        }
        let Some(month) = usage_summaries::next_month(&mut tx).await? else { return tx.commit().await };
        usage_summaries::start_over(&mut tx, month).await?;
        let period = month.period();
        let scope = Scope { teams: None, filter: &CostFilter::default(), period, now: period.to };
        for summary in Summary::all(usage_reports::label_keys(&mut tx, &scope, LABEL_KEYS).await?) {
            let dimensions = [&summary.0[..], &[Dimension::Day]].concat();
            if let Some(tally) = tally(&mut tx, &scope, &dimensions).await? {
                usage_summaries::save(&mut tx, month.month, &summary, tally.into_days()).await?;
            }
        }
        tx.commit().await?;
    }
}

/// `None` if there are too many rows.
async fn tally<'a>(db: &mut Db, scope: &Scope<'_>, dimensions: &'a [Dimension]) -> Result<Option<Tally<'a>>> {
    let (mut query, mut tally) = (Bundles::by_ids(scope, dimensions), Tally::new(dimensions));
    let mut bundles = query.read(db);
    while let Some(bundle) = bundles.try_next().await? {
        tally.add(&Summand::Spans(bundle));
        if tally.keys() > MOST_ROWS {
            return Ok(None);
        }
    }
    Ok(Some(tally))
}
