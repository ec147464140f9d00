//! The rules of Dataproc's own timers.

use chrono::{DateTime, TimeDelta, Utc};
use muster_core::model::{Issue, Issues, Timestamp};

use super::{DAY, stop_obstacle};
use crate::{
    SpecContext,
    gcp_dataproc::spec::{CONFIG, Effect, Spec, seconds},
};

const TIMERS: &str = "spec.cluster_config.lifecycle_config";

fn at(field: String) -> String {
    format!("{TIMERS}.{field}")
}

fn instant(time: Option<&str>) -> Option<Timestamp> {
    DateTime::parse_from_rfc3339(time?).ok().map(|time| time.to_utc())
}

pub fn check(spec: &Spec, context: &SpecContext, issues: &mut Issues) {
    for effect in Effect::ALL {
        let timers = spec.timers(effect);
        within(at(effect.idle_field()), timers.idle, (5, 14), issues);
        within(at(effect.ttl_field()), timers.ttl, (10, 14), issues);
        if timers.time.is_some() && instant(timers.time).is_none() {
            issues.error(at(effect.time_field()), "must be a time such as 2030-01-31T18:00:00Z");
        } else if timers.time.is_some() && timers.ttl.is_some() {
            issues.error(at(effect.ttl_field()), format!("give this or `{}`, not both", effect.time_field()));
        }
    }
    let scheduling = spec.config().and_then(|config| config.scheduling_config.as_ref());
    if let Some(it) = scheduling {
        let at = |field| format!("{CONFIG}.scheduling_config.{field}");
        within(at("requested_run_duration"), Some(&it.requested_run_duration), (10, 7), issues);
        within(at("scheduling_timeout"), it.scheduling_timeout.as_deref(), (0, 13), issues);
    }
    if context.protected && (spec.timers(Effect::Delete).is_set() || scheduling.is_some()) {
        let at = if scheduling.is_some() { format!("{CONFIG}.scheduling_config") } else { TIMERS.into() };
        issues.warn(at, "Dataproc deletes the cluster when a timer runs out, although it is `protected`");
    }
    stopping(spec, issues);
}

fn within(at: String, duration: Option<&str>, (minutes, days): (u32, u32), issues: &mut Issues) {
    let allowed = f64::from(minutes) * 60.0..=f64::from(days) * DAY;
    if duration.and_then(seconds).is_some_and(|it| !allowed.contains(&it)) {
        issues.error(at, format!("must be from {minutes} minutes to {days} days"));
    }
}

fn stopping(spec: &Spec, issues: &mut Issues) {
    if !spec.timers(Effect::Stop).is_set() {
        return;
    }
    let has_local_ssds = spec.groups().iter().any(|group| group.disks().is_some_and(|it| it.num_local_ssds > Some(0)));
    let of_ssds = has_local_ssds.then(|| "Dataproc cannot stop a cluster with local SSDs".to_owned());
    if let Some(why) = stop_obstacle(spec).map(|it| it.message).or(of_ssds) {
        issues.warn(TIMERS, format!("{why}, so do not count on a timer that stops it"));
    }
    let [stop, delete] = [Effect::Stop, Effect::Delete].map(|effect| spec.timers(effect).idle.and_then(seconds));
    if delete.is_some() && stop > delete {
        issues.error(at(Effect::Stop.idle_field()), "must not be longer than `idle_delete_ttl`");
    }
}

/// The times that Dataproc would refuse if it got them now.
pub fn out_of_reach(spec: &Spec) -> Vec<Issue> {
    Effect::ALL.into_iter().filter_map(|effect| time_out_of_reach(spec, effect)).collect()
}

fn time_out_of_reach(spec: &Spec, effect: Effect) -> Option<Issue> {
    let ahead = instant(spec.timers(effect).time)? - Utc::now();
    let message = "Dataproc accepts this time only from 10 minutes to 14 days before it";
    (!(TimeDelta::minutes(10)..=TimeDelta::days(14)).contains(&ahead))
        .then(|| Issue::new(at(effect.time_field()), message))
}

pub fn check_change(from: &Spec, to: &Spec, issues: &mut Issues) {
    for effect in Effect::ALL {
        let (old, new) = (from.timers(effect), to.timers(effect));
        if old.time != new.time {
            issues.errors.extend(time_out_of_reach(to, effect));
        }
        if new.ttl.is_some() && old.ttl != new.ttl {
            let limit = if effect == Effect::Delete { "; Dataproc refuses an end before the present one" } else { "" };
            issues.warn(at(effect.ttl_field()), format!("counts from this change, not from the create{limit}"));
        }
        if (old.idle.is_none() && new.idle.is_some()) || (!old.has_deadline() && new.has_deadline()) {
            let message = format!(
                "Dataproc may refuse to add a timer that would {effect} a running cluster. Muster's own `lifetime` and \
                 `schedules` can be added at any time"
            );
            issues.warn(TIMERS, message);
        }
    }
    let (old, new) = (from.timers(Effect::Delete), to.timers(Effect::Delete));
    let mut refuse = |field, old: Option<&str>, instead: &str| {
        let old = old.unwrap_or_default();
        issues.error(at(field), format!("Dataproc only makes this timer longer; keep {old}, and set `{instead}`"));
    };
    if new.idle.is_some() && new.idle.and_then(seconds) < old.idle.and_then(seconds) {
        refuse(Effect::Delete.idle_field(), old.idle, "lifetime.idle");
    }
    if new.time.is_some() && instant(new.time) < instant(old.time) {
        refuse(Effect::Delete.time_field(), old.time, "lifetime.max_age");
    }
}
