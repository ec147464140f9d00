//! How far Muster has come in each region of an account, and what it cannot read there.

use muster_core::model::{Account, AccountCheck, CheckResult, Page, Paging, RegionProgress, counted};

use crate::{
    app::{
        Actor, App, Result,
        context::{kinds, lookup},
    },
    store::{
        listings, metric_sources, price_sources,
        sightings::{self, Site},
        watches,
    },
};

pub async fn list(app: &App, actor: &Actor, account: &str, paging: &Paging) -> Result<Page<RegionProgress>> {
    let (window, account) = (paging.window()?, lookup::view_account(app, actor, account).await?);
    actor.may_look_into(&account)?;
    Ok(window.page_of_all(of(app, &account).await?, |progress| progress.region.clone()))
}

/// The regions of watched accounts that are still being read, or that have a problem. Each comes with its account's name.
pub async fn unsettled(app: &App, actor: &Actor) -> Result<Vec<(String, RegionProgress)>> {
    let mut found = Vec::new();
    let system = Actor::system();
    let accounts = lookup::visible_accounts(app, if actor.me.reads_costs { &system } else { actor }).await?;
    for account in accounts.iter().filter(|account| account.watch.is_some()) {
        for mut progress in of(app, account).await?.into_iter().filter(|it| !it.complete || !it.problems.is_empty()) {
            // The provider's words may be about another team's cluster.
            if !progress.problems.is_empty()
                && (!actor.is_in_any(&account.teams) || actor.may_look_into(account).is_err())
            {
                let message = "Muster cannot read all that is there.";
                progress.problems = vec![AccountCheck::with_fix(CheckResult::Warning, message, "Ask an admin.")];
            }
            found.push((account.name.clone(), progress));
        }
    }
    Ok(found)
}

pub(super) fn grant_fix(account: &Account) -> String {
    let flag = if account.read_only { " --read-only" } else { "" };
    format!("Grant what `muster account permissions {}{flag}` prints.", account.kind)
}

pub(super) fn unlisted(account: &Account, region: &str, error: &str) -> AccountCheck {
    let or_else =
        if region == account.region { "" } else { " If you do not use the region, take it out of `regions`." };
    let message = format!("Cannot list the clusters in {region}. {error}");
    AccountCheck::with_fix(
        CheckResult::Warning,
        message,
        format!("{} Check that the region is enabled.{or_else}", grant_fix(account)),
    )
}

pub(super) async fn of(app: &App, account: &Account) -> Result<Vec<RegionProgress>> {
    let (mut db, mut all) = (app.db().await?, Vec::new());
    let (lists, sources) =
        (listings::of_account(&mut db, account.id).await?, price_sources::errors(&mut db, account.id).await?);
    let wants_ended = account.watch.is_some() && kinds::stored(&account.kind)?.about().lists_ended;
    for region in account.all_regions() {
        let site =
            Site { account: account.id, identity: account.status.identity.as_deref().unwrap_or_default(), region };
        let [live, ended] =
            [false, true].map(|of_ended| lists.iter().find(|it| (&it.region, it.of_ended) == (region, of_ended)));
        let list_error = [live, ended].into_iter().flatten().find_map(|list| list.error.as_ref());
        let list_error = account.status.error.as_ref().or(list_error);
        let counted_with = |(count, cause): (i64, Option<String>), what: &str| {
            Some(format!("{} in {region} {what}. {}", counted(count.unsigned_abs(), "cluster"), cause?))
        };
        let denials = [
            counted_with(sightings::failures(&mut db, site).await?, "could not be read"),
            counted_with(watches::gaps(&mut db, site).await?, "could be read only in part"),
            sources
                .iter()
                .find(|(at, _)| at == region)
                .map(|(_, error)| format!("Cannot read the prices of {region}. {error}")),
            metric_sources::error_in(&mut db, account.id, region)
                .await?
                .map(|error| format!("Cannot read the load in {region}. {error}")),
        ];
        let denials = denials
            .into_iter()
            .flatten()
            .map(|it| AccountCheck::with_fix(CheckResult::Warning, it, grant_fix(account)));
        let [waiting, waiting_ended] = [live, ended].map(|list| list.map_or(0, |list| list.waiting.into()));
        let [listed_at, ended_listed_at] = [live, ended].map(|list| list?.listed_at);
        all.push(RegionProgress {
            region: region.clone(),
            listed: sightings::count_live(&mut db, site).await?,
            complete: listed_at.is_some()
                && (ended_listed_at.is_some() || !wants_ended)
                && waiting + waiting_ended == 0,
            problems: list_error.map(|error| unlisted(account, region, error)).into_iter().chain(denials).collect(),
            listed_at,
            waiting,
            waiting_ended,
        });
    }
    Ok(all)
}
