//! Keeps a copy of what each account has, so that forms and plans need not call the provider.

use std::time::Duration;

use futures::future::join_all;
use muster_core::model::{Account, AccountCheck, Catalog, CatalogType, CheckResult, Fault, FaultClass};
use muster_providers::{ListQuery, Survey};
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Error, Priority, Result,
        context::{backoff::cause_for_users, cloud::Cloud, kinds, lookup},
    },
    store::{accounts, catalogs},
};

const READ_EVERY: Duration = Duration::from_secs(3600);
/// Also the lease of a read, so it is longer than the timeouts.
const RETRY_AFTER: Duration = Duration::from_secs(600);
const READS_AT_ONCE: i32 = 4;
const FOR_A_WORKER: Duration = Duration::from_secs(240);
const FOR_A_USER: Duration = Duration::from_secs(40);

pub async fn view(app: &App, actor: &Actor, account: &str) -> Result<Catalog> {
    of(app, &lookup::view_account(app, actor, account).await?).await
}

/// For an account that the caller may see.
pub async fn of(app: &App, account: &Account) -> Result<Catalog> {
    let mut catalog = catalogs::of(&mut *app.db().await?, account.id).await?;
    // Where the provider has not listed its releases, offer those that Muster knows.
    if let Some(releases) = kinds::stored(&account.kind)?.catalog_rules().releases
        && catalog.list(CatalogType::Release).is_none_or(|list| list.items.is_empty())
    {
        catalog.lists.retain(|list| list.item_type != CatalogType::Release);
        catalog.lists.push(releases.supported(chrono::Utc::now().date_naive()));
    }
    Ok(catalog)
}

/// The results of the last read. They name the account's roles, so they are for admins.
pub async fn last_checks(app: &App, actor: &Actor, account: &Account) -> Result<Vec<AccountCheck>> {
    actor.may_oversee()?;
    Ok(catalogs::checks(&mut *app.db().await?, account.id).await?)
}

/// The ids of the accounts in which a create would fail.
pub async fn unready(app: &App) -> Result<Vec<uuid::Uuid>> {
    Ok(catalogs::unready(&mut *app.db().await?).await?)
}

/// Any number of workers can do this at once.
pub async fn read_due(app: &App) -> Result<()> {
    loop {
        let due = catalogs::claim_due(&mut *app.db().await?, READS_AT_ONCE, RETRY_AFTER).await?;
        if due.is_empty() {
            return Ok(());
        }
        let priority = Priority::Background(Instant::now() + FOR_A_WORKER);
        for outcome in join_all(due.into_iter().map(|account| read(app, account, priority, FOR_A_WORKER))).await {
            match outcome {
                Ok(_) => {}
                Err(Error::Provider(fault)) => tracing::warn!(%fault, "cannot read the catalog of an account"),
                Err(error) => app.report("catalogs", &error),
            }
        }
    }
}

/// Reads the catalog while the user waits, and returns the checks.
pub(super) async fn read_now(app: &App, account: Uuid) -> Result<Vec<AccountCheck>> {
    match read(app, account, Priority::Asked, FOR_A_USER).await {
        Err(Error::Provider(fault)) => {
            Ok(vec![AccountCheck::with_fix(CheckResult::Skipped, fault.message, "Try again.")])
        }
        result => result,
    }
}

async fn read(app: &App, account: Uuid, priority: Priority, patience: Duration) -> Result<Vec<AccountCheck>> {
    let row = accounts::get(&mut *app.db().await?, account).await?;
    let cloud = Cloud::open(app, account, &row.account.region).await?;
    let late = format!("The provider did not list what the account has within {} seconds.", patience.as_secs());
    let survey = async {
        // A read-only account fills no forms, and is not expected to pass the checks of a create.
        if row.account.read_only {
            check_reading(app, &row.account, priority).await
        } else {
            cloud.survey(priority).await
        }
    };
    let mut survey = timeout(patience, survey).await.map_err(|_| Fault::new(FaultClass::Transient, late))?;
    survey.checks.extend(check_lists(&survey, &row.account.kind));

    let mut tx = app.begin().await?;
    // After an edit, the lists may be those of another region or identity.
    if accounts::hold(&mut tx, account).await? == Some(row.version) {
        catalogs::put(&mut tx, account, &survey, READ_EVERY).await?;
    }
    tx.commit().await.map(|()| survey.checks)
}

async fn check_reading(app: &App, account: &Account, priority: Priority) -> Survey {
    let check = async |region: &String| {
        let list = async {
            Ok::<_, Error>(Cloud::open(app, account.id, region).await?.list(priority, &ListQuery::default()).await?)
        };
        match list.await {
            // Only a caller who may list gets throttled.
            Ok(_) | Err(Error::Provider(Fault { class: FaultClass::Throttled { .. }, .. })) => {
                AccountCheck::passed(format!("Muster may list the clusters in {region}."))
            }
            Err(error) => super::progress::unlisted(account, region, cause_for_users(&error)),
        }
    };
    let mut checks = Vec::new();
    for region in account.all_regions().collect::<Vec<_>>() {
        checks.push(check(region).await);
    }
    Survey { checks, ..Survey::default() }
}

fn check_lists(survey: &Survey, kind: &str) -> Vec<AccountCheck> {
    let fix = format!("Forms take free text instead. `muster account permissions {kind}` prints what the list needs.");
    let unread = survey.lists.iter().filter_map(|list| {
        let message = format!("Cannot list the {}s. {}", list.item_type.noun(), list.error.as_ref()?);
        Some(AccountCheck::with_fix(CheckResult::Skipped, message, &fix))
    });
    unread.collect()
}
