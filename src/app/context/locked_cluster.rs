//! The lock that makes changes to one cluster happen one at a time.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use muster_core::model::EventType;
use serde::Serialize;
use uuid::Uuid;

use crate::{
    app::{Actor, App, Result, Transaction},
    store::{
        audit,
        clusters::{self, NewCluster},
        queue::{self, Claim, Held},
    },
};

/// A transaction that holds the row lock of one cluster until it ends.
///
/// A function that changes a cluster's jobs, state, cost or steps takes this type, so it cannot run without the lock.
pub struct LockedCluster<'a> {
    tx: Transaction<'a>,
    id: Uuid,
}

impl App {
    /// For Muster's own work. A request goes through `lookup::lock_cluster`, which also checks the actor's rights.
    pub async fn lock_cluster(&self, id: Uuid) -> Result<LockedCluster<'_>> {
        self.begin().await?.lock_cluster(id).await
    }
}

impl<'a> Transaction<'a> {
    pub async fn lock_cluster(mut self, id: Uuid) -> Result<LockedCluster<'a>> {
        clusters::lock(&mut self, id).await?;
        Ok(LockedCluster { tx: self, id })
    }

    /// No other transaction can see the inserted row before the commit, so the row counts as locked.
    pub async fn insert_cluster(mut self, new: NewCluster<'_>) -> sqlx::Result<LockedCluster<'a>> {
        let id = clusters::insert(&mut self, new).await?;
        Ok(LockedCluster { tx: self, id })
    }

    /// Locks the job's cluster and renews the lease, in one statement. `None` if another worker has the job now.
    pub async fn fence(mut self, job: &Claim, life: Duration) -> Result<Option<(LockedCluster<'a>, Held)>> {
        let held = queue::fence(&mut self, job, life).await?;
        Ok(held.map(|held| (LockedCluster { tx: self, id: job.cluster_id }, held)))
    }
}

impl<'a> LockedCluster<'a> {
    pub fn id(&self) -> Uuid {
        self.id
    }

    pub fn emit(&mut self, job: Option<Uuid>, event_type: EventType, message: impl Into<String>) {
        self.tx.emit_to_cluster(self.id, job, event_type, message);
    }

    /// Returns the transaction, so that it can lock another cluster. This cluster stays locked
    /// until the transaction ends.
    pub fn into_transaction(self) -> Transaction<'a> {
        self.tx
    }

    pub async fn commit_unaudited<T: Serialize>(self, actor: &Actor, reply: T) -> Result<T> {
        self.tx.commit_unaudited(actor, reply).await
    }

    pub async fn commit(self) -> Result<()> {
        self.tx.commit().await
    }

    pub async fn commit_for<T: Serialize>(self, actor: &Actor, entry: audit::Entry<'_>, reply: T) -> Result<T> {
        self.tx.commit_for(actor, entry, reply).await
    }
}

impl<'a> Deref for LockedCluster<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Transaction<'a> {
        &self.tx
    }
}

impl DerefMut for LockedCluster<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.tx
    }
}
