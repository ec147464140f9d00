//! What a watched cluster cost before Muster found it. These times are priced at today's prices.

use std::collections::{HashMap, hash_map::Entry};

use muster_core::{
    cost::{Machines, Part, Running, spells},
    model::Timestamp,
};
use muster_providers::Profile;
use uuid::Uuid;

use super::prices;
use crate::{
    app::{App, LockedCluster, Result},
    store::{
        clusters,
        usage::{self, Span, Usage},
        watches,
    },
};

/// Adds the times that the ledger lacks since `from`, or since the cluster's creation if that is later.
pub async fn record_past(tx: &mut LockedCluster<'_>, resource: Uuid, profile: &Profile, from: Timestamp) -> Result<()> {
    let id = tx.id();
    let cluster = clusters::get(tx, id).await?;
    let (provider_id, from) = (cluster.provider_id.as_deref().unwrap_or_default(), from.max(cluster.created_at));
    watches::take_over_from_wraps(tx, &cluster.region, provider_id, from).await?;
    if let Some(past) = &profile.past {
        watches::drop_assumed(tx, id, past.exact_from.max(from)).await?;
    }
    let gaps = watches::uncounted(tx, provider_id, profile, &cluster.region, from).await?;
    let machines = Machines { groups: &cluster.groups, observed: cluster.observed.as_ref() };
    let lives = profile.past.iter().flat_map(|past| &past.lives);
    let names = lives.flat_map(|life| life.nodes.priced_names()).chain(machines.priced_names()).collect();
    let rates = prices::rates_named(tx, cluster.account_id, &cluster.region, names).await?;
    let rates = rates.in_zone(cluster.observed.as_ref().and_then(|observed| observed.zone()));

    let mut periods = Vec::new();
    for (from, to) in gaps {
        match &profile.past {
            Some(past) => {
                let exact_from = past.exact_from.max(from).min(to);
                for (from, to, is_assumed) in [(from, exact_from, true), (exact_from, to, false)] {
                    for spell in spells(&past.lives, from, to) {
                        let running = Running::of(spell.nodes.into_iter().map(|nodes| rates.part(nodes)));
                        periods.extend(running.map(|running| (spell.from, spell.to, is_assumed, running)));
                    }
                }
            }
            None => periods.extend(machines.running(&rates).map(|running| (from, to, true, running))),
        }
    }
    let usages: Vec<_> = periods.iter().map(|(.., running)| Usage::new(&cluster, resource, running.clone())).collect();
    let spans = std::iter::zip(&periods, &usages).map(|(&(from, to, is_assumed, _), usage)| Span {
        usage,
        started_at: Some(from),
        ended_at: Some(to),
        is_assumed,
    });
    Ok(usage::insert(tx, id, &spans.collect::<Vec<_>>()).await?)
}

/// A watched cluster is often found before its prices are known. Its past gets the prices that it lacked, and keeps
/// those that it had.
pub(super) async fn fill_in_prices(app: &App, kind: &str, account: Uuid) -> Result<()> {
    let (mut known, mut after) = (HashMap::new(), 0);
    loop {
        let mut tx = app.begin().await?;
        let spans = usage::unpriced_of_watched(&mut tx, kind, account, after).await?;
        let Some(last) = spans.last() else { return tx.commit().await };
        after = last.id;
        for span in spans {
            let rates = match known.entry((span.account_id, span.region.clone(), span.zone.clone())) {
                Entry::Occupied(rates) => rates.into_mut(),
                Entry::Vacant(slot) => {
                    let (_, rates) = prices::listed(&mut tx, span.account_id, &span.region, None).await?;
                    slot.insert(rates.in_zone(span.zone.as_deref()))
                }
            };
            let filled = |old: &Part| {
                let new = rates.part(old.nodes.clone());
                let is_fuller = new.hourly.is_some() && (old.hourly.is_none() || (old.lacks_disks && !new.lacks_disks));
                if is_fuller { new } else { old.clone() }
            };
            if let Some(running) = Running::of(span.parts.iter().map(filled)).filter(|it| it.parts != span.parts) {
                usage::set_price(&mut tx, span.id, &running).await?;
            }
        }
        tx.commit().await?;
    }
}
