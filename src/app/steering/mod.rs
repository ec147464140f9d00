//! Steering: the autoscaler, schedules, and the ends that depend on metrics. `scaling` decides, and this acts.
//!
//! A round looks at many clusters at once, without a lock. The few that need something done are looked at again, one
//! by one and locked, and only that second verdict counts. So any number of workers do each thing once.

mod act;
pub(super) mod edits;
mod resize;
pub(super) mod sizes;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use muster_core::{
    model::{GroupSpec, Pace, Scaling, Schedule, ScheduleOutlook},
    scaling::{self, GroupScene, Metrics, Scene, Verdict, cron::Times, seconds},
};
use uuid::Uuid;

pub use self::act::{act, end_hold};
use super::{
    Actor, App, Result,
    clusters::{Target, find},
    kinds,
};
use crate::store::{
    Db, metric_sources,
    metrics::{self, Wanted},
    steering::{self, Steered},
};

pub const CLUSTERS_IN_A_ROUND: usize = 1000;
/// Without new metrics, which have it looked at in the next round.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);
const RUNS_SHOWN: usize = 3;

pub struct Round {
    pub looked_at: usize,
    /// The clusters to [`act`] on.
    pub to_act_on: Vec<Uuid>,
}

pub async fn round(app: &App) -> Result<Round> {
    if super::pauses::reason(app).await?.is_some() {
        return Ok(Round { looked_at: 0, to_act_on: Vec::new() });
    }
    let mut db = app.db().await?;
    let due = steering::claim(&mut db, CLUSTERS_IN_A_ROUND as i64, LOOK_AGAIN_AFTER, app.host_id()).await?;
    let (mut to_act_on, mut memories) = (Vec::new(), Vec::new());
    for (id, judged) in judge(&mut db, &due).await? {
        // Acting meets the same fault, and reports it for this cluster alone.
        let Ok((steered, verdict)) = judged else {
            to_act_on.push(id);
            continue;
        };
        if verdict.asks_for_anything() || (steered.plan.idle.is_some() && steered.plan.unseen_services.is_none()) {
            to_act_on.push(steered.cluster_id);
        } else if verdict.memory != steered.memory {
            memories.push((steered.cluster_id, steered.version, verdict.memory));
        }
    }
    if !memories.is_empty() {
        steering::remember(&mut db, &memories).await?;
    }
    Ok(Round { looked_at: due.len(), to_act_on })
}

pub async fn view(app: &App, actor: &Actor, target: &Target) -> Result<Scaling> {
    let mut db = app.db().await?;
    let cluster = find(&mut db, actor, target).await?;
    outlook(&mut db, cluster.id).await
}

pub(super) async fn outlook(db: &mut Db, cluster: Uuid) -> Result<Scaling> {
    let metrics_error = metric_sources::error_of(db, cluster).await?;
    let Some((_, Ok((steered, verdict)))) = judge(db, &[cluster]).await?.pop() else {
        return Ok(Scaling { metrics_error, ..Scaling::default() });
    };
    let with_runs = |schedule: Schedule| {
        let next_runs = Times::of(&schedule).map(|times| times.after(steered.now).take(RUNS_SHOWN).collect());
        ScheduleOutlook { next_runs: next_runs.unwrap_or_default(), schedule }
    };
    Ok(Scaling {
        metrics_error,
        schedules: steered.plan.schedules.into_iter().map(with_runs).collect(),
        ..verdict.outlook
    })
}

/// A cluster that cannot be read or judged has an error of its own.
async fn judge(db: &mut Db, clusters: &[Uuid]) -> Result<Vec<(Uuid, Result<(Steered, Verdict)>)>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let with_pace = |row: sqlx::Result<Steered>| -> Result<_> {
        let mut steered = row?;
        steered.plan.is_protected |= steered.protected_at_provider;
        Ok((kinds::stored(&steered.kind)?.about().pace, steered))
    };
    let all: Vec<_> = steering::load(db, clusters).await?.into_iter().map(|(id, row)| (id, with_pace(row))).collect();
    let wanted: Vec<_> =
        all.iter().flat_map(|(_, row)| row).flat_map(|(pace, steered)| wanted(steered, pace)).collect();
    let (mut metrics, none) = (metrics::read(db, &wanted).await?, Metrics::default());
    let mut verdict = |(pace, steered): (Pace, Steered)| {
        let own = metrics.remove(&steered.cluster_id);
        let scene = scene(&steered, pace, own.as_ref().unwrap_or(&none));
        let verdict = catch_unwind(AssertUnwindSafe(|| scaling::steer(&steered.plan, steered.memory.clone(), &scene)));
        Ok((steered, verdict.map_err(|_| anyhow::anyhow!("the autoscaler panicked"))?))
    };
    Ok(all.into_iter().map(|(id, row)| (id, row.and_then(&mut verdict))).collect())
}

fn wanted<'a>(steered: &'a Steered, pace: &Pace) -> impl Iterator<Item = Wanted<'a>> + use<'a> {
    let mut reaches = BTreeMap::new();
    for (name, reach) in steered.plan.reads(pace) {
        reaches.entry(name).and_modify(|longest| *longest = reach.max(*longest)).or_insert(reach);
    }
    reaches.into_iter().map(|(name, reach)| Wanted {
        cluster: steered.cluster_id,
        name,
        from: seconds(steered.now) - reach,
    })
}

fn scene<'a>(steered: &Steered, pace: Pace, metrics: &'a Metrics) -> Scene<'a> {
    let group = |group: &GroupSpec| {
        let seen = steered.observed.iter().find(|seen| seen.name == group.name && group.is_worker())?;
        let weights = || (0..group.instance_types.len().max(1)).map(|index| group.billing.weight(index));
        let weights = weights().min().zip(weights().max())?;
        Some(GroupScene {
            name: group.name.clone(),
            asked: group.total(),
            requested: seen.requested,
            running: seen.running,
            weights,
        })
    };
    Scene {
        now: seconds(steered.now),
        state: steered.state,
        job: steered.job,
        is_only_watched: steered.observe_only,
        groups: steered.groups.iter().filter_map(group).collect(),
        has_unfinished_steps: steered.has_unfinished_steps,
        worked_until: steered.worked_until.map(seconds),
        metrics,
        pace,
    }
}
