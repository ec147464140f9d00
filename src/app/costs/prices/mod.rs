//! The prices that cost estimates use.

mod fetching;
mod uploads;

use std::collections::BTreeSet;

pub(in crate::app) use fetching::AccountEdit;
pub use fetching::{read_due, refresh};
use muster_core::{
    cost::Rates,
    model::{GroupSpec, ListPrice, Page, Paging, Price, PriceFilter, PriceSource},
};
use muster_providers::KINDS;
pub use uploads::{invent, remove, upload};
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Result,
        context::{kinds, lookup},
    },
    store::{
        Db, price_sources,
        prices::{self, Readers},
    },
};

/// The stored rates for the instance types and disks of `groups`, with the account's discount. Calls no provider.
pub async fn rates(db: &mut Db, account: Uuid, region: &str, groups: &[GroupSpec]) -> Result<Rates> {
    rates_named(db, account, region, groups.iter().flat_map(GroupSpec::priced_names).collect()).await
}

pub async fn rates_named(db: &mut Db, account: Uuid, region: &str, names: Vec<String>) -> Result<Rates> {
    let names = Vec::from_iter(names.iter().map(String::as_str).collect::<BTreeSet<_>>());
    Ok(listed(db, account, region, Some(&names)).await?.1)
}

/// The list prices that have these names, or all of them, and the rates that they give.
pub async fn listed(
    db: &mut Db,
    account: Uuid,
    region: &str,
    names: Option<&[&str]>,
) -> Result<(Vec<ListPrice>, Rates)> {
    let found = prices::in_effect(db, &readers(), account, region, names).await?;
    let found: Vec<_> = found.into_iter().map(|price| price.listed).collect();
    let rates = Rates::of(&found, prices::discount_percent(db, account).await?);
    Ok((found, rates))
}

/// Lists prices, sorted by account and then by instance type.
pub async fn list(app: &App, actor: &Actor, filter: &PriceFilter) -> Result<Page<Price>> {
    let window = filter.paging.window::<String>()?;
    let mut shown = match &filter.account {
        Some(name) => vec![lookup::view_account(app, actor, name).await?],
        None => lookup::visible_accounts(app, actor).await?,
    };
    let kind = filter.kind.as_deref().map(kinds::named).transpose()?.map(|kind| kind.about().name);
    let first = window.after.as_deref().and_then(|key| key.split(',').next()).unwrap_or_default();
    shown.retain(|account| kind.is_none_or(|kind| kind == account.kind) && account.name.as_str() >= first);
    shown.sort_by(|a, b| a.name.cmp(&b.name));

    let key = |price: &Price| format!("{},{}", price.account, price.listed.instance_type);
    let sought = filter.q.as_deref().unwrap_or_default().trim().to_lowercase();
    let (mut db, mut found) = (app.db().await?, Vec::new());
    for account in shown {
        let region = filter.region.as_ref().unwrap_or(&account.region);
        let mut all = prices::in_effect(&mut db, &readers(), account.id, region, None).await?;
        all.retain(|price| price.listed.is_disk() == (filter.disks == Some(true)));
        all.retain(|price| price.listed.instance_type.contains(&sought) && Some(key(price)) > window.after);
        found.extend(all);
        if found.len() as i64 >= window.rows() {
            break;
        }
    }
    Ok(window.page_of_all(found, key))
}

/// The price sources of the accounts that the actor can see, and the uploads for their kinds.
pub async fn sources(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<PriceSource>> {
    let (window, visible) = (paging.window()?, lookup::visible_accounts(app, actor).await?);
    let mut all = price_sources::all(&mut *app.db().await?).await?;
    all.retain(|source| match &source.account {
        Some(name) => visible.iter().any(|account| account.name == *name),
        None => actor.me.admin || visible.iter().any(|account| account.kind == source.kind),
    });
    Ok(window.page_of_all(all, |source| {
        let [account, region] = [&source.account, &source.region].map(|part| part.as_deref().unwrap_or_default());
        format!("{},{account},{region}", source.kind)
    }))
}

fn readers() -> Readers {
    let (kinds, readers) = KINDS.iter().filter_map(|kind| Some((kind.about().name, kind.pricing().read_by?))).unzip();
    Readers { kinds, readers }
}
