//! What dry runs of adoptions have read from providers, kept so that the adoptions that follow need not read it again.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use muster_providers::Inspection;
use tokio::time::Instant;
use uuid::Uuid;

use super::cloud::Cloud;

/// Under EMR's request limits, the dry runs of some hundred clusters take this long.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
const MOST_KEPT: usize = 1000;

/// The account and its version, the region, and the provider's id as the request gave it.
type Key = (Uuid, i32, String, String);

#[derive(Default)]
pub(in crate::app) struct Inspections(Mutex<HashMap<Key, Reading>>);

pub(in crate::app) struct Reading {
    pub inspection: Box<dyn Inspection>,
    pub at: Instant,
}

impl Inspections {
    pub fn keep(&self, cloud: &Cloud<'_>, provider_id: &str, reading: Reading) {
        let mut all = self.fresh();
        if all.len() < MOST_KEPT {
            all.insert(key(cloud, provider_id), reading);
        }
    }

    pub fn take(&self, cloud: &Cloud<'_>, provider_id: &str) -> Option<Reading> {
        self.fresh().remove(&key(cloud, provider_id))
    }

    fn fresh(&self) -> MutexGuard<'_, HashMap<Key, Reading>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, reading| reading.at.elapsed() < KEPT_FOR);
        all
    }
}

fn key(cloud: &Cloud<'_>, provider_id: &str) -> Key {
    (cloud.account.id, cloud.account.version, cloud.region.clone(), provider_id.into())
}
