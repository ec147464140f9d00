//! Ending a cluster that is idle, or whose metrics say so.

use super::{Cause, Command, Snapshot, Verdict};
use crate::{
    automation::{AutomationSpec, Seconds, condition, in_utc, notice, timestamp},
    model::{EventType, HumanDuration, Idleness, ScheduledAction},
};

pub fn judge(plan: &AutomationSpec, snapshot: &Snapshot, verdict: &mut Verdict) {
    let extended_until = verdict.state.extended_until.filter(|until| *until > snapshot.now);
    verdict.outlook.extended_until = extended_until.map(timestamp);
    let obstacle = match snapshot.obstacle() {
        _ if plan.is_protected => Some("The cluster is protected.".into()),
        None => snapshot.has_unfinished_steps.then(|| "A step is running or waiting.".into()),
        obstacle => obstacle,
    };
    let unseen = plan.unseen_services.as_ref().filter(|services| !services.is_empty());
    let unknown = unseen.map(|services| format!("Muster cannot tell whether {} is idle.", services.join(" or ")));
    verdict.state.idle_ends_at = None;
    let by_idleness =
        plan.idle.and_then(|limit| idleness(limit, unknown.as_ref().or(obstacle.as_ref()), snapshot, verdict));
    let by_conditions = conditions(plan, snapshot, verdict).filter(|_| obstacle.is_none());
    let why = by_idleness.or(by_conditions).filter(|_| extended_until.is_none());
    verdict.command = why.map(|why| Command { action: ScheduledAction::Terminate, cause: Cause::Lifetime, why });
}

/// Why to end it now, if it is time.
fn idleness(
    limit: HumanDuration,
    obstacle: Option<&String>,
    snapshot: &Snapshot,
    verdict: &mut Verdict,
) -> Option<String> {
    let (state, now) = (&mut verdict.state, snapshot.now);
    let seen = state.quiet.follow(snapshot.metrics, snapshot.cadence.fresh_for.as_secs_f64(), now);
    if let Some(status) = obstacle.cloned().or(seen.err()) {
        verdict.outlook.idle = Some(Idleness { limit, since: None, ends_at: None, status });
        return None;
    }
    let since = state.quiet.since.max(snapshot.worked_until.unwrap_or(0.0));
    let (due, notice) = ((since + limit.seconds()).max(state.extended_until.unwrap_or(0.0)), notice(limit.seconds()));
    // However late the warning is, users get their notice.
    let warned_at = state.warned.filter(|(of, _)| *of == since).map(|(_, at)| at);
    let ends_at: Seconds = due.max(warned_at.unwrap_or(now) + notice);
    if warned_at.is_none() && now >= due - notice {
        state.warned = Some((since, now));
        let message = format!(
            "It has been idle since {}, and is terminated at {} unless it gets work or is extended.",
            in_utc(since),
            in_utc(ends_at)
        );
        verdict.news.push((EventType::ClusterExpiring, message));
    }
    state.idle_ends_at = Some(ends_at);
    let (from, until) = (Some(timestamp(since)), Some(timestamp(ends_at)));
    verdict.outlook.idle = Some(Idleness { limit, since: from, ends_at: until, status: "It is idle.".into() });
    let is_proven = state.quiet.until - since >= limit.seconds();
    (is_proven && now >= ends_at)
        .then(|| format!("It has had no step and no application for {limit}, since {}.", in_utc(since)))
}

fn conditions(plan: &AutomationSpec, snapshot: &Snapshot, verdict: &mut Verdict) -> Option<String> {
    // What was measured before the last step ended says nothing about what that step has left to do.
    let armed_at = verdict.state.armed_at.max(snapshot.worked_until.unwrap_or(0.0));
    let prove = |it| condition::prove(it, snapshot.metrics, &snapshot.cadence, armed_at, snapshot.now);
    let examined: Vec<_> = plan.when.iter().map(prove).collect();
    verdict.outlook.conditions = examined.iter().map(|it| it.account.clone()).collect();
    let all_hold = !examined.is_empty() && examined.iter().all(|it| it.holds);
    all_hold.then(|| format!("`lifetime.when` holds: {}.", verdict.outlook.conditions.join("; ")))
}
