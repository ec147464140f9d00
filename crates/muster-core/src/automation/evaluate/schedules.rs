//! Schedules that have come due.

use std::collections::HashSet;

use super::{Cause, Command, Snapshot, Verdict};
use crate::{
    automation::{AutomationSpec, cron::Times, in_utc, seconds, timestamp},
    model::{ClusterState, EventType, JobGoal, JobType, Schedule, ScheduledAction},
};

/// Records what is due in the automation state. Of all missed runs, only the latest stop, start or terminate counts,
/// and the latest value of each size and bound. Of two schedules that are due together, the later in the list wins.
pub fn take_in(plan: &AutomationSpec, snapshot: &Snapshot, verdict: &mut Verdict) {
    let (after, until) = (timestamp(verdict.state.scheduled_until), timestamp(snapshot.now));
    let due_time = |schedule: &Schedule| Times::of(schedule).ok()?.latest(after, until);
    let mut due: Vec<_> =
        (1..).zip(&plan.schedules).filter_map(|(number, it)| Some((due_time(it)?, number, it))).collect();
    due.sort_by_key(|(at, number, _)| std::cmp::Reverse((*at, *number)));

    let (mut settled, told_before) = (HashSet::new(), verdict.news.len());
    for (at, number, schedule) in due {
        verdict.state.scheduled_until = snapshot.now;
        let why =
            format!("Schedule {number} (`{}`, {}) was due at {}.", schedule.cron, schedule.zone(), in_utc(seconds(at)));
        let mut is_latest = |field| settled.insert((schedule.group.as_deref(), field));
        let sizes: Vec<_> = schedule.sizes().filter(|(field, _)| is_latest(*field)).collect();
        if sizes.is_empty() && (schedule.group.is_some() || !is_latest("action")) {
            continue;
        }
        if snapshot.is_only_watched {
            verdict
                .news
                .push((EventType::ScheduleSkipped, format!("{why} It is skipped: Muster only watches the cluster.")));
            continue;
        }
        verdict.news.insert(told_before, (EventType::ScheduleDue, format!("{why} It says to {schedule}.")));
        let Some(group) = &schedule.group else {
            verdict.state.owed_action = Some((schedule.action, why));
            continue;
        };
        let group = verdict.state.group(group);
        for (field, size) in sizes {
            match field {
                "min" => group.min = Some(size),
                "max" => group.max = Some(size),
                _ => group.owed_size = Some((size, why.clone())),
            }
        }
    }
}

/// Keeps track of the next scheduled terminate, and warns of it.
pub fn warn(plan: &AutomationSpec, snapshot: &Snapshot, verdict: &mut Verdict) {
    let state = &mut verdict.state;
    if state.terminates_at.is_none_or(|at| at <= snapshot.now) {
        state.find_termination(plan, snapshot.now);
    }
    let will_end = !plan.is_protected && !snapshot.is_only_watched && snapshot.state != ClusterState::Terminating;
    let is_ending = state.owed_action.as_ref().is_some_and(|(action, _)| *action == ScheduledAction::Terminate);
    if let Some(at) = state.terminates_at.filter(|_| will_end && !is_ending)
        && state.warn_at.take_if(|warn_at| *warn_at <= snapshot.now).is_some()
    {
        verdict.news.push((EventType::ClusterExpiring, format!("A schedule terminates it at {}.", in_utc(at))));
    }
}

/// Issues the pending scheduled command, once the cluster can take it.
pub fn pay(snapshot: &Snapshot, verdict: &mut Verdict) {
    use ClusterState::*;
    let Some((action, _)) = verdict.state.owed_action.as_ref().filter(|_| verdict.command.is_none()) else { return };
    let is_free = snapshot.job.is_none_or(|job| job.goal() == JobGoal::ApplySizes);
    let gives_order = match (action, snapshot.state) {
        _ if snapshot.is_only_watched => false,
        (_, Terminating) => false,
        (ScheduledAction::Stop, Stopping | Stopped) if snapshot.job.map(JobType::goal) != Some(JobGoal::Start) => false,
        (ScheduledAction::Start, Starting | Running) if snapshot.job.map(JobType::goal) != Some(JobGoal::Stop) => false,
        (ScheduledAction::Terminate, _) if snapshot.job.map(JobType::goal) != Some(JobGoal::Forget) => true,
        (_, Running | Stopped) if is_free => true,
        _ => return,
    };
    let owed = verdict.state.owed_action.take().filter(|_| gives_order);
    verdict.command = owed.map(|(action, why)| Command { action, cause: Cause::Schedule, why });
}
