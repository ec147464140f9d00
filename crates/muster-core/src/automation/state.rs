//! The automation state that is kept between evaluations of a cluster. It is stored, so old values must still decode.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{AutomationSpec, Limit, SHORTEST_NOTICE, Seconds, cron::Times, idle::Quiet, notice, seconds, timestamp};
use crate::model::{Autoscaling, ScalingActionType, ScheduledAction};

/// How long a size that was refused is not asked for again.
const ASK_AGAIN_AFTER: Seconds = 60.0;
/// How long the same limit is not reported again.
const TELL_AGAIN_AFTER: Seconds = 3600.0;
/// After a shrink: time for nodes to drain, and for the slowest source to show that.
const SAMPLES_LAG_FOR: Seconds = 1800.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AutomationState {
    pub groups: BTreeMap<String, GroupAutomationState>,
    /// Schedules that were due up to this time have been handled.
    pub scheduled_until: Seconds,
    /// A scheduled stop, start or terminate that waits for a job to end, and why.
    pub owed_action: Option<(ScheduledAction, String)>,
    /// Samples from before this time cannot end the cluster.
    pub armed_at: Seconds,
    pub quiet: Quiet,
    /// The start of the idleness that users were warned of, and when they were.
    pub warned: Option<(Seconds, Seconds)>,
    pub extended_until: Option<Seconds>,
    /// When idleness and a schedule would end the cluster. SQL reads these two by name, for the cluster's `ends`.
    pub idle_ends_at: Option<Seconds>,
    pub terminates_at: Option<Seconds>,
    /// When to warn of `terminates_at`, until that is done.
    pub warn_at: Option<Seconds>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupAutomationState {
    /// Where a rule or a schedule has put the bounds.
    pub min: Option<u32>,
    pub max: Option<u32>,
    pub held_until: Option<Seconds>,
    pub resized_at: Option<Seconds>,
    pub grown_at: Option<Seconds>,
    /// The group's size before its latest series of shrinks, and when it last shrank.
    shrunk: Option<(u32, Seconds)>,
    /// For each metric, the newest sample that a rule has resized for.
    pub acted_on: BTreeMap<String, Seconds>,
    /// A scheduled size that waits for the cluster to be free, and why.
    pub owed_size: Option<(u32, String)>,
    /// What last kept the group from the decided size, other than its own bounds.
    pub refusal: Option<Refusal>,
    /// The limit that was last reported, and when.
    told: Option<(String, Seconds)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub of_growth: bool,
    pub at: Seconds,
    pub why: String,
}

impl AutomationState {
    /// Drops the state that an edit has invalidated. The new spec applies only from `now` on.
    pub fn after_edit(mut self, old: &AutomationSpec, new: &AutomationSpec, now: Seconds) -> Self {
        if old.schedules != new.schedules {
            (self.scheduled_until, self.owed_action) = (now, None);
        }
        if (&old.schedules, old.is_protected) != (&new.schedules, new.is_protected) {
            self.find_termination(new, now);
        }
        if (old.idle, &old.when, old.is_protected) != (new.idle, &new.when, new.is_protected) {
            self.rearm(now);
        }
        self.groups.retain(|name, _| new.most(name).is_some());
        for (name, group) in &mut self.groups {
            // A bound set by a rule or a schedule is reset when the written bound is edited, and limited to what the
            // new document can set.
            let standing = |in_force: Option<u32>, bound, of: fn(&Autoscaling) -> u32| {
                let is_unedited = old.entry(name).map(of) == new.entry(name).map(of);
                Some(in_force.filter(|_| is_unedited)?.min(new.bounds_set(name, bound).max()?))
            };
            group.min = standing(group.min, ScalingActionType::SetMin, |entry| entry.min);
            group.max = standing(group.max, ScalingActionType::SetMax, |entry| entry.max);
            group.owed_size.take_if(|_| old.schedules != new.schedules);
            group.refusal = None;
        }
        self
    }

    /// Looks up the next time at which a schedule terminates the cluster.
    pub(crate) fn find_termination(&mut self, plan: &AutomationSpec, now: Seconds) {
        let terminating =
            plan.schedules.iter().filter(|it| it.action == ScheduledAction::Terminate && !plan.is_protected);
        self.terminates_at =
            terminating.filter_map(|it| Times::of(it).ok()?.after(timestamp(now)).next()).min().map(seconds);
        self.warn_at = self.terminates_at.map(|at| at - notice(at - now).max(SHORTEST_NOTICE));
    }

    pub fn extend(&mut self, until: Seconds) {
        (self.extended_until, self.warned) = (Some(until), None);
        self.idle_ends_at = self.idle_ends_at.map(|at| at.max(until));
    }

    /// Idleness and conditions start again.
    pub fn rearm(&mut self, now: Seconds) {
        self.idle_ends_at = None;
        (self.armed_at, self.quiet, self.warned) = (now, Quiet::starting(now), None);
    }

    /// No schedule that fell due up to now is acted on.
    pub fn forget_what_was_due(&mut self, now: Seconds) {
        (self.scheduled_until, self.owed_action) = (now, None);
        self.groups.values_mut().for_each(|group| group.owed_size = None);
    }

    pub fn group(&mut self, name: &str) -> &mut GroupAutomationState {
        self.groups.entry(name.into()).or_default()
    }
}

impl GroupAutomationState {
    /// If the bounds cross, the maximum wins: it is what the team has agreed to pay for.
    pub fn bounds(&self, entry: &Autoscaling) -> (u32, u32) {
        let max = self.max.unwrap_or(entry.max);
        (self.min.unwrap_or(entry.min).min(max), max)
    }

    pub fn resized(&mut self, from: u32, to: u32, now: Seconds) {
        (self.resized_at, self.told) = (Some(now), None);
        if to > from {
            self.grown_at = Some(now);
        } else if to < from {
            self.shrunk = Some((from.max(self.former_size(now)), now));
        }
    }

    /// The size before a shrink so recent that samples may still reflect that size, or else 0.
    pub fn former_size(&self, now: Seconds) -> u32 {
        self.shrunk.filter(|(_, at)| now - at < SAMPLES_LAG_FOR).map_or(0, |(size, _)| size)
    }

    pub fn refused(&mut self, of_growth: bool, why: &str, now: Seconds) {
        self.refusal = Some(Refusal { of_growth, at: now, why: why.into() });
    }

    pub(crate) fn recent_refusal(&self, of_growth: bool, now: Seconds) -> Option<&str> {
        let refusal = self.refusal.as_ref().filter(|it| it.of_growth == of_growth && now - it.at < ASK_AGAIN_AFTER)?;
        Some(&refusal.why)
    }

    /// Whether this limit should be reported to users now. If so, records it as reported.
    pub fn is_news(&mut self, limit: &Limit, now: Seconds) -> bool {
        let is_known = self.told.as_ref().is_some_and(|(told, at)| *told == limit.key && now - at < TELL_AGAIN_AFTER);
        if !is_known {
            self.told = Some((limit.key.clone(), now));
        }
        !is_known
    }
}
