//! Records the exchanges with the provider about a cluster that was created with `record`.

mod anonymous;

use muster_core::model::{Exchange, Paging, Recording};
use uuid::Uuid;

use self::anonymous::Anonymiser;
use super::history::History;
use crate::{
    app::{
        Actor, App, Result,
        context::{
            cloud,
            lookup::{Target, find_cluster},
        },
    },
    store::{Db, accounts, clusters, clusters::ClusterRow, exchanges, steps},
};

/// Runs `work`. If the cluster `is_recorded`, also stores the exchanges that `work` makes.
pub async fn during<T>(app: &App, cluster: Uuid, is_recorded: bool, work: impl Future<Output = T>) -> T {
    let work = Box::pin(work);
    if !is_recorded {
        return work.await;
    }
    let (outcome, exchanges) = muster_providers::record(work).await;
    // The work has had its effect, so a failure here must not change the outcome.
    if let Err(error) = store(app, cluster, exchanges).await {
        tracing::warn!(%error, "cannot store the exchanges of a recorded cluster");
    }
    outcome
}

async fn store(app: &App, cluster: Uuid, exchanges: Vec<Exchange>) -> Result<()> {
    if exchanges.is_empty() {
        return Ok(());
    }
    let mut db = app.db().await?;
    let cluster = clusters::get(&mut db, cluster).await?;
    let anonymiser = anonymiser(app, &mut db, &cluster).await?;
    let anonymous: Vec<_> = exchanges.into_iter().map(|exchange| anonymiser.exchange(exchange)).collect();
    Ok(exchanges::append(&mut db, cluster.id, &anonymous).await?)
}

async fn anonymiser(app: &App, db: &mut Db, cluster: &ClusterRow) -> Result<Anonymiser> {
    let (account, history) = (accounts::get(db, cluster.account_id).await?, History::of(app, db, cluster).await?);
    let mut scrubber = cloud::scrubber(history.kind, &cloud::settings_of(app, &account)?);
    scrubber.learn(history.secrets());
    scrubber.learn(super::secrets::of_cluster(app, db, cluster.id).await?.texts());
    for step in steps::list(db, cluster.id, None, &Paging::all().window()?).await? {
        scrubber.learn(super::steps::passwords(super::steps::open(app, &step)?.as_ref()));
    }
    let identities = [&cluster.identity, &account.account.status.identity].into_iter().flatten();
    let mut parts: Vec<_> = identities.map(|identity| (identity.clone(), "{account}")).collect();
    parts.push((cluster.region.clone(), "{region}"));
    Ok(Anonymiser {
        scrubber,
        parts,
        wholes: vec![(cluster.owner.clone(), "{owner}"), (cluster.team.clone(), "{team}")],
    })
}

pub async fn view(app: &App, actor: &Actor, target: &Target) -> Result<Recording> {
    let mut db = app.db().await?;
    let cluster = find_cluster(&mut db, actor, target).await?;
    actor.may_oversee()?;
    let first = super::load(app, &mut db, cluster.id, 1).await?;
    let first = super::redacted(crate::app::context::kinds::stored(&cluster.kind)?, &first)?;
    let mut document = muster_core::model::Document { team: None, account: None, ..first }.to_value();
    Anonymiser { wholes: Vec::new(), ..anonymiser(app, &mut db, &cluster).await? }.value(&mut document);
    let exchanges = without_repeats(exchanges::of(&mut db, cluster.id).await?);
    Ok(Recording { kind: cluster.kind, simulated: cluster.simulated, document, exchanges })
}

/// Most polls get the same reply as the poll before.
fn without_repeats(all: Vec<Exchange>) -> Vec<Exchange> {
    let mut kept: Vec<Exchange> = Vec::new();
    for exchange in all {
        if kept.iter().rfind(|earlier| earlier.asks_the_same_as(&exchange)) != Some(&exchange) {
            kept.push(exchange);
        }
    }
    kept
}
