//! Applies new prices to the clusters that run. The work is stored, so a worker finishes what a request or a crash left.

use muster_providers::KINDS;
use uuid::Uuid;

use super::{metering::meter_anew, past};
use crate::{
    app::{App, Result},
    store::repricings::{self, Repricing},
};

/// Also the most that a request waits for. Each cluster takes about 2 ms.
const BATCH: usize = 100;

/// Reprices the clusters of the kind, and of the kinds that borrow its prices. Prices that one `account` has read change
/// nothing in the other accounts of its kind. The prices are committed, so errors are only logged.
pub async fn reprice(app: &App, kind: &str, account: Option<Uuid>) {
    let borrowers = KINDS.iter().filter(|it| it.pricing().read_by == Some(kind)).map(|it| it.about().name);
    let kinds: Vec<_> = borrowers.filter(|name| *name != kind).chain(account.is_none().then_some(kind)).collect();
    let start = async {
        let begun = repricings::begin(&mut *app.db().await?, &kinds, account).await?;
        let (mut begun, mut left) = (begun.iter(), BATCH);
        while let Some(repricing) = begun.next().filter(|_| left > 0) {
            left -= carry_on(app, repricing, left).await?;
        }
        Result::Ok(())
    };
    if let Err(error) = start.await {
        app.report("repricing", &error);
    }
}

/// Any number of workers can do this at once.
pub async fn finish_repricing(app: &App) -> Result<()> {
    loop {
        let all = repricings::all(&mut *app.db().await?).await?;
        if all.is_empty() {
            return Ok(());
        }
        for repricing in &all {
            carry_on(app, repricing, BATCH).await?;
        }
    }
}

/// Reprices up to `most` clusters, each in a transaction of its own. Returns how many there were.
async fn carry_on(app: &App, repricing: &Repricing, most: usize) -> Result<usize> {
    let clusters = repricings::next_clusters(&mut *app.db().await?, repricing, most).await?;
    for &id in &clusters {
        let reprice = async {
            let mut tx = app.lock_cluster(id).await?;
            meter_anew(&mut tx).await?;
            tx.commit().await
        };
        match reprice.await {
            Err(error) if error.outage().is_none() => {
                tracing::error!(%error, cluster_id = %id, "cannot apply new prices")
            }
            result => result?,
        }
    }
    match clusters.last().filter(|_| clusters.len() == most) {
        Some(last) => repricings::advance(&mut *app.db().await?, repricing, *last).await?,
        None => {
            past::fill_in_prices(app, &repricing.kind, repricing.account_id).await?;
            repricings::finish(&mut *app.db().await?, repricing).await?;
        }
    }
    Ok(clusters.len())
}
