//! Prices that come as CSV: an admin's for a kind, and the sandbox's for its demo accounts.

use std::collections::{BTreeMap, BTreeSet};

use muster_core::{
    cost::{PriceSheet, read_sheet},
    model::{Account, Code, Issue, ListPrice, PriceChange, PriceUpload, PriceUploadOptions},
};
use serde_json::json;
use uuid::Uuid;

use super::readers;
use crate::{
    app::{Actor, App, Error, Result, context::kinds, costs::reprice},
    store::{Db, accounts, audit, price_sources, prices},
};

const MOST_CHANGES_LISTED: usize = 200;
const MOST_REGIONS_COMPARED: usize = 50;

/// By account, region and instance type: a node's cost on demand, and as spot.
type Costs = BTreeMap<(String, String, String), (Option<f64>, Option<f64>)>;

/// Replaces the kind's uploaded prices. If the sheet lacks a column, that column keeps its stored values.
pub async fn upload(
    app: &App,
    actor: &Actor,
    kind: &str,
    csv: &[u8],
    options: PriceUploadOptions,
) -> Result<PriceUpload> {
    actor.may_administer()?;
    let kind = kinds::named(kind)?;
    if kind.is_local() {
        return Err(Error::refused(Code::Unsupported, format!("{} costs nothing.", kind.about().title)));
    }
    let (name, fee_per_vcpu, csv) = (kind.about().name, kind.pricing().fee_per_vcpu, csv.to_vec());
    let read = tokio::task::spawn_blocking(move || read_sheet(&csv, fee_per_vcpu));
    let sheet = read.await.map_err(anyhow::Error::from)??;
    let is_dry_run = options.dry_run == Some(true);
    if let Some(doubt) = sheet.doubt_about_region_column().filter(|_| !is_dry_run && options.confirm != Some(true)) {
        return Err(Issue::new("", format!("{doubt} To go on without it, send `?confirm=true`.")).into());
    }

    let mut tx = app.begin().await?;
    let source = price_sources::put_upload(&mut tx, name).await?;
    let mut accounts = accounts::all(&mut tx).await?;
    accounts.retain(|account| account.kind == name);
    let before = costs(&mut tx, &accounts, &sheet).await?;
    store_sheet(&mut tx, source, &sheet).await?;
    let changes = changes(&before, &costs(&mut tx, &accounts, &sheet).await?);
    let receipt = PriceUpload {
        kind: name.into(),
        prices: sheet.prices.len(),
        without_fee: sheet
            .prices
            .iter()
            .filter(|price| price.fee.is_none() && !price.is_disk() && !sheet.lacks_fee)
            .count(),
        warnings: sheet.doubts(&accounts.iter().map(|account| account.region.as_str()).collect::<Vec<_>>()),
        ignored_columns: sheet.ignored_columns,
        skipped_lines: sheet.skipped_lines,
        changed: changes.len(),
        changes: changes.into_iter().take(MOST_CHANGES_LISTED).collect(),
    };
    if is_dry_run {
        return Ok(receipt);
    }
    let entry =
        audit::Entry { action: "price.upload", team: None, target: name, detail: json!({"prices": receipt.prices}) };
    let receipt = tx.commit_for(actor, entry, receipt).await?;
    reprice(app, name, None).await;
    Ok(receipt)
}

/// A column that the sheet lacks is taken from the source's last sheet.
async fn store_sheet(db: &mut Db, source: Uuid, sheet: &PriceSheet) -> Result<()> {
    let last = prices::of_source(db, source).await?;
    let last: BTreeMap<_, _> = last.iter().map(|price| ((&*price.instance_type, &*price.region), price)).collect();
    let completed = |new: &ListPrice| {
        let old = [&*new.region, ""].into_iter().find_map(|region| last.get(&(&*new.instance_type, region)));
        let Some(old) = old else { return new.clone() };
        ListPrice {
            fee: if sheet.lacks_fee { old.fee } else { new.fee },
            spot: if sheet.lacks_spot { old.spot } else { new.spot },
            vcpus: new.vcpus.or(old.vcpus),
            memory_gib: new.memory_gib.or(old.memory_gib),
            ..new.clone()
        }
    };
    let all: Vec<ListPrice> = sheet.prices.iter().map(completed).collect();
    prices::replace(db, source, &all).await?;
    Ok(price_sources::set_lacking(db, source, sheet.lacks_fee, sheet.lacks_spot).await?)
}

/// The costs in effect in each account's own region, and in the regions that the sheet names.
async fn costs(db: &mut Db, accounts: &[Account], sheet: &PriceSheet) -> Result<Costs> {
    let named: BTreeSet<&String> = sheet.prices.iter().map(|price| &price.region).filter(|it| !it.is_empty()).collect();
    let mut costs = Costs::new();
    for account in accounts {
        let regions: BTreeSet<&String> =
            named.iter().copied().take(MOST_REGIONS_COMPARED).chain([&account.region]).collect();
        for region in regions {
            for price in prices::in_effect(db, &readers(), account.id, region, None).await? {
                let of_disk = price.listed.is_disk().then_some(price.listed.on_demand);
                let place = (price.account, region.clone(), price.listed.instance_type);
                costs.insert(place, (of_disk.or(price.hourly_cost), price.hourly_spot_cost));
            }
        }
    }
    Ok(costs)
}

fn changes(before: &Costs, after: &Costs) -> Vec<PriceChange> {
    let change = |place: &(String, String, String)| {
        let [old, new] = [before, after].map(|costs| costs.get(place).copied().unwrap_or_default());
        let ((account, region, instance_type), (from, spot_from), (to, spot_to)) = (place.clone(), old, new);
        (old != new).then_some(PriceChange { account, region, instance_type, from, to, spot_from, spot_to })
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

pub async fn remove(app: &App, actor: &Actor, kind: &str) -> Result<()> {
    actor.may_administer()?;
    let (name, mut tx) = (kinds::named(kind)?.about().name, app.begin().await?);
    if !price_sources::remove_upload(&mut tx, name).await? {
        return Err(Error::not_found("upload of prices for", name));
    }
    let entry = audit::Entry { action: "price.remove", team: None, target: name, detail: json!({}) };
    tx.commit_for(actor, entry, ()).await?;
    reprice(app, name, None).await;
    Ok(())
}

/// Gives one account prices that count only while it is simulated.
pub async fn invent(app: &App, account: &Account, csv: &str) -> Result<()> {
    let sheet = read_sheet(csv.as_bytes(), None)?;
    let mut tx = app.begin().await?;
    let source = price_sources::put_invented(&mut tx, account).await?;
    store_sheet(&mut tx, source, &sheet).await?;
    tx.commit().await?;
    reprice(app, &account.kind, None).await;
    Ok(())
}
