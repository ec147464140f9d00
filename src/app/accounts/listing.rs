//! Reads a provider's list of clusters into the database, a page at a time.
//!
//! The sync and `discover` share one pass through a list, so a list is read once however many ask. A pass that runs out
//! of time or of requests goes on later from its last page.

use std::time::Duration;

use chrono::TimeDelta;
use muster_core::model::{Code, FaultClass, Timestamp, counted};
use muster_providers::ListQuery;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::{
    app::{App, Error, Priority, Result, context::cloud::Cloud},
    store::{
        self,
        listings::{self, ListKey, ListingRow},
        sightings,
    },
};

/// Longer than the wait for a request and its answer usually take. After that, another process takes over.
const LEASE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);
/// A longer list takes more requests than Muster may send at once.
const SHORT_LIST_PAGES: i32 = 10;
/// For this long, `discover` answers from the last pass through a long list.
const LONG_LIST_FRESH_FOR: TimeDelta = TimeDelta::minutes(5);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const ROUNDS_BETWEEN_ENDED_LISTS: i32 = 5;

pub struct Listing<'a> {
    app: &'a App,
    cloud: &'a Cloud<'a>,
    key: ListKey<'a>,
    holder: Uuid,
}

impl<'a> Listing<'a> {
    pub fn new(app: &'a App, cloud: &'a Cloud<'a>, of_ended: bool) -> Self {
        Self {
            app,
            cloud,
            key: ListKey { account: cloud.account.id, region: &cloud.region, of_ended },
            holder: Uuid::now_v7(),
        }
    }

    /// For the sync: carries the list on to its end, or until `end`. A list of ended clusters is read less often.
    pub async fn carry_on(&self, end: Instant) -> Result<()> {
        let pause = self.cloud.account.refresh_seconds * ROUNDS_BETWEEN_ENDED_LISTS * i32::from(self.key.of_ended);
        let wanted = self.now().await? - TimeDelta::seconds(pause.into());
        self.read_until(|row| row.finished_at >= Some(wanted), |_| end).await.map(drop)
    }

    /// For a user: a list that began after this call, or else a recent one that is long. A long list is waited for only
    /// for `wait`.
    pub async fn fresh(&self, wait: Option<Duration>) -> Result<()> {
        let (asked_at, started) = (self.now().await?, Instant::now());
        let is_fresh = |row: &ListingRow| match row.listed_pages > SHORT_LIST_PAGES {
            true => row.finished_at >= Some(asked_at - LONG_LIST_FRESH_FOR),
            false => row.listed_at >= Some(asked_at),
        };
        let end = |row: &ListingRow| started + wait.filter(|_| row.pages >= SHORT_LIST_PAGES).unwrap_or(LONGEST_WAIT);
        if self.read_until(is_fresh, end).await? {
            return Ok(());
        }
        let so_far = counted(
            sightings::count_live(&mut *self.app.db().await?, self.cloud.site()).await?.unsigned_abs(),
            "cluster",
        );
        Err(Error::refused(
            Code::StillListing,
            format!("Muster has listed {so_far} so far, within the provider's request limits, and is not done yet."),
        ))
    }

    /// Returns whether the list was done before the end.
    async fn read_until(
        &self,
        is_done: impl Fn(&ListingRow) -> bool,
        end: impl Fn(&ListingRow) -> Instant,
    ) -> Result<bool> {
        let result = async {
            loop {
                let row = listings::get(&mut *self.app.db().await?, self.key).await?;
                if is_done(&row) || Instant::now() >= end(&row) {
                    return Ok(is_done(&row));
                }
                let held = listings::hold(&mut *self.app.db().await?, self.key, self.holder, LEASE).await?;
                match held {
                    Some(row) if !self.read_page(&row, end(&row)).await? => return Ok(false),
                    Some(_) => {}
                    None => sleep(POLL).await,
                }
            }
        };
        let result = result.await;
        listings::release(&mut *self.app.db().await?, self.key, self.holder).await?;
        result
    }

    /// Returns `false` if the account has been edited, since the list may then be another one.
    async fn read_page(&self, row: &ListingRow, end: Instant) -> Result<bool> {
        let (account, site) = (&self.cloud.account, self.cloud.site());
        // The live list has shown every cluster that was made before the last pass, and had not ended by then.
        let without_history = account.watch_since.filter(|since| Some(*since) == account.watched_from());
        let created_after = row.listed_at.or(without_history).filter(|_| self.key.of_ended);
        let query = ListQuery { of_ended: self.key.of_ended, created_after, cursor: row.cursor.clone() };
        let page = match self.cloud.list(Priority::Background(end), &query).await {
            Ok(page) => page,
            Err(fault) => {
                if let FaultClass::Throttled { retry_after } = fault.class {
                    tokio::time::sleep_until(end.min(Instant::now() + retry_after.max(POLL))).await;
                    return Ok(true);
                }
                let start_over = fault.class == FaultClass::Permanent;
                listings::note_error(&mut *self.app.db().await?, self.key, &fault.message, start_over).await?;
                return Err(fault.into());
            }
        };
        let mut tx = self.app.begin().await?;
        if !self.cloud.is_current(&mut tx).await? {
            return Ok(false);
        }
        if let Some(began_at) = listings::turn_page(&mut tx, self.key, self.holder, page.next.as_deref()).await? {
            sightings::put(&mut tx, site, &page.items, self.app.installation).await?;
            if page.next.is_none() && !self.key.of_ended {
                sightings::end_unlisted(&mut tx, site, began_at).await?;
            }
            if let Some(from) = self.cloud.watched_from() {
                sightings::count_waiting(&mut tx, site, from, self.key.of_ended).await?;
            }
        }
        tx.commit().await.map(|()| true)
    }

    async fn now(&self) -> Result<Timestamp> {
        Ok(store::now(&mut *self.app.db().await?).await?)
    }
}
