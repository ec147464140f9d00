//! Turns a size decision into a job, limited by the provider, HDFS and the team's limits.

use muster_core::{
    automation::{Limit, Resize, Seconds, Verdict},
    model::{EventType, GroupSpec, HDFS_USED, HumanDuration, Issue, JobType},
};
use muster_providers::Replication;

use super::{edits, metrics};
use crate::{
    app::{
        Actor, LockedCluster, Result,
        documents::{self, history::History, sizes, validation},
        jobs::queue::enqueue,
        policies::admission::Room,
    },
    store::{
        clusters::ClusterRow,
        jobs,
        resources::{self, ResourceRole},
    },
};

/// A group is not shrunk to a size at which HDFS would be fuller than this.
const HDFS_FULL_PERCENT: f64 = 85.0;

pub async fn carry_out(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    verdict: &mut Verdict,
    now: Seconds,
) -> Result<()> {
    if verdict.resizes.is_empty() && verdict.adopted_sizes.is_empty() {
        return Ok(());
    }
    let history = History::of(tx.app(), tx, cluster).await?;
    let (mut set, mut resized, mut groups) = (verdict.adopted_sizes.clone(), Vec::new(), cluster.groups.clone());
    for resize in &verdict.resizes {
        let Resize { group, from, why, .. } = resize;
        let state = verdict.state.group(group);
        let (to, limit) = allowed(tx, cluster, &history, &groups, resize, state.former_size(now)).await?;
        if to != *from {
            state.resized(*from, to, now);
            set.push((group.clone(), to));
            resized.push(group.as_str());
            groups.iter_mut().filter(|it| it.name == *group).for_each(|it| sizes::give(it, to));
        }
        if let Some(limit) = &limit {
            state.refused(resize.to > *from, &limit.text, now);
        }
        let held_back = match (&limit, &resize.held_back) {
            (Some(limit), _) => format!(" The group is held back from {}: {limit}.", resize.to),
            (None, Some(bound)) => format!(" The group is held back: {bound}."),
            (None, None) => String::new(),
        };
        let is_news = limit.as_ref().or(resize.held_back.as_ref()).is_some_and(|limit| state.is_news(limit, now));
        if to != *from {
            let verb = if to > *from { "grows" } else { "shrinks" };
            tx.emit(None, EventType::ScalingDecided, format!("`{group}` {verb} from {from} to {to}. {why}{held_back}"));
        } else if is_news {
            tx.emit(None, EventType::ScalingLimited, format!("`{group}` stays at {from}. {why}{held_back}"));
        }
    }
    if !set.is_empty() {
        edits::save_sizes(tx, cluster, history, &set).await?;
    }
    if !resized.is_empty() {
        let job = enqueue(tx, &Actor::system(), JobType::Autoscale, None).await?;
        jobs::add_resizes(tx, job, &resized).await?;
        let sizes =
            set.iter().filter(|(group, _)| resized.contains(&&**group)).map(|(group, to)| format!("{group} to {to}"));
        jobs::set_summary(tx, job, &sizes.collect::<Vec<_>>().join(", ")).await?;
    }
    Ok(())
}

/// The allowed size nearest to the decided size, and the limit that prevents going further.
async fn allowed(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    history: &History,
    groups: &[GroupSpec],
    resize: &Resize,
    former_size: u32,
) -> Result<(u32, Option<Limit>)> {
    let &Resize { ref group, from, to, .. } = resize;
    if history.replacement.is_some() {
        return Ok((
            from,
            Some(Limit::new("replacement", "the newest document takes a replacement, which has not been made")),
        ));
    }
    let room = if to > from { Room::of(tx, cluster).await? } else { None };
    let floor = if to < from { hdfs_floor(tx, cluster, history, group, former_size).await? } else { None };
    let present = sizes::resized(history, group, from)?;
    let obstacle = |size: u32| -> Result<Option<Limit>> {
        let of_hdfs = floor
            .iter()
            .filter(|(least, _)| size < *least)
            .map(|(_, why)| Limit::new("hdfs", why.trim_end_matches('.')));
        let of_team = room.iter().flat_map(|room| room.violations(groups, group, from, size));
        let of_provider =
            validation::new_faults(history.kind, &present, &sizes::resized(history, group, size)?, &cluster.region)?;
        let of_issue = |issue: Issue| {
            Limit::new(&issue.path, format!("`{}`: {}", issue.path, issue.message.trim_end_matches('.')))
        };
        Ok(of_hdfs.chain(of_team.chain(of_provider).map(of_issue)).next())
    };
    let Some(mut why) = obstacle(to)? else { return Ok((to, None)) };
    let (mut good, mut bad) = (from, to);
    while good.abs_diff(bad) > 1 {
        let middle = good.midpoint(bad);
        match obstacle(middle)? {
            Some(nearer) => (bad, why) = (middle, nearer),
            None => good = middle,
        }
    }
    Ok((good, Some(why)))
}

async fn hdfs_floor(
    tx: &mut LockedCluster<'_>,
    cluster: &ClusterRow,
    history: &History,
    name: &str,
    former_size: u32,
) -> Result<Option<(u32, String)>> {
    let (kind, all) = (history.kind, resources::of_cluster(tx, cluster.id).await?);
    let group = cluster.groups.iter().find(|group| group.name == name);
    let Some((resource, group)) = all.iter().find(|it| it.role == ResourceRole::Current).zip(group) else {
        return Ok(None);
    };
    let first = documents::load(tx.app(), tx, cluster.id, resource.lineage.made_from.unwrap_or(1)).await?;
    let first = documents::resolved(kind, &first, &cluster.region)?;
    let Some(Replication(copies)) = kind.replication(&first.spec, &resource.handle(), name)? else { return Ok(None) };
    let heaviest = (0..group.instance_types.len()).map(|index| group.billing.weight(index)).max().unwrap_or(1);
    let by_copies = (copies * heaviest, format!("HDFS keeps {copies} of each block, each on a node of its own"));

    let used = metrics::recent(tx, cluster, &[HDFS_USED], Some(HumanDuration(kind.about().cadence.fresh_for)))
        .await?
        .latest(HDFS_USED, 0.0);
    let seen = cluster.observed.iter().flat_map(|observed| &observed.groups).find(|seen| seen.name == name);
    let by_data = used.zip(seen).map(|(used, seen)| {
        let least = (f64::from(seen.running.max(former_size)) * used / HDFS_FULL_PERCENT).ceil() as u32;
        (least, format!("HDFS is {used:.0}% full, and would be over {HDFS_FULL_PERCENT}%"))
    });
    Ok(Some(by_data.filter(|(least, _)| *least > by_copies.0).unwrap_or(by_copies)))
}
