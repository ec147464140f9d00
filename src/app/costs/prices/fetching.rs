//! Reads list prices from providers. A failure is recorded on its source, and never touches the account or a job.

use std::time::Duration;

use futures::future::join_all;
use muster_core::model::{Account, AccountState, Code, Fault, ListPrice, Page, PriceRefresh, PriceSource};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::readers;
use crate::{
    app::{
        Actor, App, Error, Priority, Result,
        context::{cloud::Cloud, kinds, lookup},
        costs::reprice,
    },
    store::{
        Db, audit,
        price_sources::{self, Among, Claim},
        prices,
    },
};

const READ_EVERY: Duration = Duration::from_secs(24 * 3600);
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
const READS_AT_ONCE: u16 = 4;
const MAX_ERROR_CHARS: usize = 1000;

// Timeouts for reading prices. A read that times out during a request is left to a worker.
const FOR_A_WORKER: Duration = Duration::from_secs(240);
const FOR_A_REFRESH: Duration = Duration::from_secs(20);
const FOR_AN_ACCOUNT_EDIT: Duration = Duration::from_secs(2);

/// Reads the prices of every source that is due. Any number of workers can do this at once.
pub async fn read_due(app: &App) -> Result<()> {
    let pruned = price_sources::prune(&mut *app.db().await?, &readers()).await?;
    for kind in pruned {
        reprice(app, &kind, None).await;
    }
    price_sources::add_wanted(&mut *app.db().await?, &readers()).await?;
    loop {
        let reads = Reads::claim(&mut *app.db().await?, Among::default(), FOR_A_WORKER).await?;
        if reads.claims.is_empty() {
            return Ok(());
        }
        reads.run(app).await;
    }
}

/// Reads an account's prices now, and returns its sources.
pub async fn refresh(app: &App, actor: &Actor, account: &str, request: &PriceRefresh) -> Result<Page<PriceSource>> {
    let account = lookup::view_account(app, actor, account).await?;
    actor.may_administer()?;
    check_can_read(&account)?;

    let mut tx = app.begin().await?;
    price_sources::add_wanted(&mut tx, &readers()).await?;
    if let Some(region) = &request.region {
        price_sources::add_region(&mut tx, &account, region).await?;
    }
    price_sources::make_due(&mut tx, account.id, false).await?;
    let reads = Reads::claim(&mut tx, Among { account: Some(account.id), kind: None }, FOR_A_REFRESH).await?;
    tx.commit().await?;
    reads.run(app).await;

    let mut tx = app.begin().await?;
    let mut items = price_sources::all(&mut tx).await?;
    items.retain(|source| source.account.as_ref() == Some(&account.name));
    let detail = json!({"region": request.region});
    let entry = audit::Entry { action: "price.refresh", team: None, target: &account.name, detail };
    tx.commit_for(actor, entry, Page { items, next_cursor: None }).await
}

fn check_can_read(account: &Account) -> Result<()> {
    let Account { name, kind, .. } = account;
    let (code, detail) = match kinds::stored(kind)?.pricing().read_by {
        None => (Code::Unsupported, format!("Muster reads no prices from {kind}. Upload them instead.")),
        Some(reader) if reader != kind.as_str() => (
            Code::Unsupported,
            format!("`{name}` goes by the prices that {reader} accounts read. Refresh one of those."),
        ),
        Some(_) if account.status.state == AccountState::Error => {
            (Code::Conflict, format!("The provider refuses `{name}`. Fix the account first."))
        }
        Some(_) => return Ok(()),
    };
    Err(Error::refused(code, detail))
}

/// The price reads that follow an account edit. They are claimed in the account's transaction, ahead of any worker.
#[derive(Default)]
pub struct AccountEdit {
    reads: Reads,
    /// The account's kind, if the account has a new discount, or changed between simulated and real.
    repriced: Option<String>,
}

impl AccountEdit {
    pub async fn begin(db: &mut Db, old: Option<&Account>, new: &Account) -> Result<Self> {
        let is_repriced =
            |old: &&Account| (old.simulated, old.discount_percent) != (new.simulated, new.discount_percent);
        let repriced = old.filter(is_repriced).map(|old| old.kind.clone());
        let Some(reader) = kinds::stored(&new.kind)?.pricing().read_by else {
            return Ok(Self { repriced, ..Self::default() });
        };
        let has_moved = old.is_none_or(|old| (&old.endpoint, old.simulated) != (&new.endpoint, new.simulated));
        // Any edit may have fixed the cause of a failed read.
        price_sources::make_due(db, new.id, !has_moved).await?;
        if !has_moved && old.is_some_and(|old| old.all_regions().eq(new.all_regions())) {
            return Ok(Self { repriced, ..Self::default() });
        }
        price_sources::add_wanted(db, &readers()).await?;
        let among = Among { kind: Some(reader), account: (reader == new.kind).then_some(new.id) };
        Ok(Self { reads: Reads::claim(db, among, FOR_AN_ACCOUNT_EDIT).await?, repriced })
    }

    /// After the commit: waits a moment for prices, so that the very first plan has a cost.
    pub async fn finish(self, app: &App) {
        self.reads.run(app).await;
        if let Some(kind) = &self.repriced {
            reprice(app, kind, None).await;
        }
    }
}

#[derive(Default)]
struct Reads {
    claims: Vec<Claim>,
    patience: Duration,
}

impl Reads {
    async fn claim(db: &mut Db, among: Among<'_>, patience: Duration) -> Result<Self> {
        let lease = patience + Duration::from_secs(30);
        Ok(Self { claims: price_sources::claim_due(db, among, READS_AT_ONCE, lease).await?, patience })
    }

    async fn run(self, app: &App) {
        for outcome in join_all(self.claims.iter().map(|claim| read(app, claim, self.patience))).await {
            if let Err(error) = outcome {
                tracing::warn!(%error, "cannot record a read of prices");
            }
        }
    }
}

async fn read(app: &App, claim: &Claim, patience: Duration) -> Result<()> {
    let (error, again_in) = match timeout(patience, fetch(app, claim)).await {
        Ok(Ok((simulated, prices))) => return keep(app, claim, simulated, &prices).await,
        Ok(Err(Error::Provider(fault))) => {
            (Some(fault.message.chars().filter(|it| *it != '\0').take(MAX_ERROR_CHARS).collect()), RETRY_AFTER)
        }
        Ok(Err(error)) => return Err(error),
        Err(_) if patience < FOR_A_WORKER => (None, Duration::ZERO),
        Err(_) => (Some(format!("The prices were not read within {} seconds.", patience.as_secs())), RETRY_AFTER),
    };
    Ok(price_sources::release(&mut *app.db().await?, claim, error.as_deref(), again_in).await?)
}

/// Returns whether the account is simulated, and the prices.
async fn fetch(app: &App, claim: &Claim) -> Result<(bool, Vec<ListPrice>)> {
    let cloud = Cloud::open(app, claim.account_id, &claim.region).await?;
    let priority = Priority::Background(Instant::now() + FOR_A_WORKER);
    let prices = cloud.prices(priority).await?;
    if prices.is_empty() {
        return Err(
            Fault::permanent(format!("The provider lists no prices in US dollars for {}.", claim.region)).into()
        );
    }
    Ok((cloud.account.simulated, prices))
}

async fn keep(app: &App, claim: &Claim, simulated: bool, listed: &[ListPrice]) -> Result<()> {
    let mut tx = app.begin().await?;
    if price_sources::mark_read(&mut tx, claim, simulated, READ_EVERY).await? {
        prices::replace(&mut tx, claim.id, listed).await?;
        tx.commit().await?;
        reprice(app, &claim.kind, Some(claim.account_id)).await;
    }
    Ok(())
}
