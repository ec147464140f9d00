//! What users' changes do to steering. The cluster must be locked.

use muster_core::{
    model::{Document, GroupSpec, Span},
    scaling::{Memory, Steering, in_utc, seconds},
};
use uuid::Uuid;

use super::sizes;
use crate::{
    app::{Result, Transaction, documents, history::History, kinds},
    store::{
        self,
        clusters::{self, ClusterRow},
        jobs, steering,
    },
};

/// A revision has just been written. `before` is the cluster as it was, unless this is its first.
pub async fn follow(
    tx: &mut Transaction<'_>,
    id: Uuid,
    before: Option<&ClusterRow>,
    document: &Document,
) -> Result<()> {
    let mut plan = Steering::of(document);
    if plan.is_empty() {
        if before.is_some() {
            steering::delete(tx, id).await?;
        }
        return Ok(());
    }
    let cluster = clusters::get(tx, id).await?;
    let outline = documents::outline(kinds::stored(&cluster.kind)?, document, &cluster.region)?;
    plan.is_protected |= outline.termination_lock.is_some();
    plan.unseen_services = Some(outline.unseen_services);
    let (old, memory) = steering::of(tx, id).await?.unwrap_or_default();
    let memory = memory.after_edit(&old, &plan, seconds(store::now(tx).await?));
    steering::put(tx, id, &plan, &memory).await?;

    // The autoscaler starts from the size that a group has, and a group that is new from the one that is written.
    let is_changing = jobs::unfinished(tx, id).await?.is_some();
    let observed = cluster.observed.as_ref().map_or(&[][..], |observed| &observed.groups);
    let first_size = |group: &GroupSpec| match before.and_then(|it| it.groups.iter().find(|old| old.name == group.name))
    {
        Some(old) if old.is_autoscaled => None,
        Some(old) => Some((group.name.clone(), old.meant_size(observed, is_changing))),
        None => Some((group.name.clone(), group.total())),
    };
    let history = History::of(tx.app(), tx, &cluster).await?;
    let written = history.written_groups(document)?;
    let new: Vec<_> = written.iter().filter(|group| document.autoscales(&group.name)).filter_map(first_size).collect();
    if !new.is_empty() || !cluster.set_sizes.is_empty() {
        sizes::save(tx, &cluster, history, &new).await?;
    }
    Ok(())
}

/// Completes a plan that was stored without the cluster's unseen services.
pub async fn complete(tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<()> {
    if let Some((mut plan, memory)) = steering::of(tx, cluster.id).await?
        && plan.unseen_services.is_none()
    {
        let history = History::of(tx.app(), tx, cluster).await?;
        plan.unseen_services = Some(history.outline(&history.current)?.unseen_services);
        steering::put(tx, cluster.id, &plan, &memory).await?;
    }
    Ok(())
}

/// Gives a group back to the autoscaler. False if it was not held.
pub async fn end_hold(tx: &mut Transaction<'_>, id: Uuid, group: &str) -> Result<bool> {
    let (now, mut was_held) = (seconds(store::now(tx).await?), false);
    change(tx, id, |memory| {
        was_held =
            memory.groups.get_mut(group).and_then(|group| group.held_until.take()).is_some_and(|until| until > now);
    })
    .await?;
    Ok(was_held)
}

/// Somebody has scaled a group that is steered.
pub async fn scaled_by_hand(
    tx: &mut Transaction<'_>,
    id: Uuid,
    group: &str,
    size: u32,
    hold: Option<Span>,
) -> Result<()> {
    let cluster = clusters::get(tx, id).await?;
    let history = History::of(tx.app(), tx, &cluster).await?;
    sizes::save(tx, &cluster, history, &[(group.into(), size)]).await?;
    let now = seconds(store::now(tx).await?);
    let held_until = hold.map(|hold| now + hold.seconds());
    if let Some(until) = held_until {
        tx.emit(id, None, "scaling.held", format!("`{group}` is held at {size} until {}.", in_utc(until)));
    }
    change(tx, id, |memory| {
        let memory = memory.group(group);
        memory.resized(size, size, now);
        (memory.held_until, memory.owed_size) = (held_until, None);
    })
    .await
}

pub async fn change(tx: &mut Transaction<'_>, id: Uuid, change: impl FnOnce(&mut Memory)) -> Result<()> {
    if let Some((plan, mut memory)) = steering::of(tx, id).await? {
        change(&mut memory);
        steering::put(tx, id, &plan, &memory).await?;
    }
    Ok(())
}
