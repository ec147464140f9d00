//! Validates `autoscaling`, `schedules` and conditions for every kind. The paths of issues start at `at`.

use super::{AutomationSpec, cron::Times};
use crate::model::{
    Autoscaling, COMMON_METRICS, Condition, HumanDuration, Issues, ScalingActionType, Schedule, ScheduledAction,
    Timestamp, path,
};

/// The limit on a cooldown, and on a condition's `period` times `periods`. Each evaluation reads that much history.
const LONGEST: HumanDuration = HumanDuration::days(1);

/// `most` is the highest maximum that the entry, a rule or a schedule can give the group.
pub fn entry(entry: &Autoscaling, most: u32, at: &str, issues: &mut Issues) {
    if entry.min > entry.max {
        issues.error(path::field(at, "min"), format!("is above `max`, which is {}", entry.max));
    }
    if entry.cooldown.is_some_and(|cooldown| cooldown.0 > LONGEST.0) {
        issues.error(path::field(at, "cooldown"), format!("is over the limit of {LONGEST}"));
    }
    for (index, rule) in entry.rules.iter().enumerate() {
        let at = path::item(&path::field(at, "rules"), index);
        condition(&rule.condition, &at, issues);
        let (at, value) = (format!("{at}.action.value"), rule.action.value);
        match rule.action.action_type {
            ScalingActionType::Adjust | ScalingActionType::Percent if value == 0 => issues.error(at, "changes nothing"),
            ScalingActionType::Percent if value < -100 => issues.error(at, "would remove more than all nodes"),
            ScalingActionType::Adjust | ScalingActionType::Percent => {}
            _ if value < 0 => issues.error(at, "is a size, and cannot be below 0; `adjust` removes nodes"),
            _ if value.unsigned_abs() > most => issues.warn(at, format!("will be limited to the maximum of {most}")),
            _ => {}
        }
    }
}

pub fn condition(condition: &Condition, at: &str, issues: &mut Issues) {
    if condition.period().0 * condition.periods() > LONGEST.0 {
        issues.error(path::field(at, "period"), format!("times `periods` is over the limit of {LONGEST}"));
    }
    let name = &*condition.metric;
    let is_slip = |common: &&str| *common != name && strsim::damerau_levenshtein(&name.to_lowercase(), common) <= 2;
    if let Some(meant) = COMMON_METRICS.into_iter().find(is_slip) {
        issues
            .warn(path::field(at, "metric"), format!("is not collected, so you must push it; did you mean `{meant}`?"));
    } else if name.starts_with(char::is_uppercase) || name.starts_with("yarn-") {
        let message = format!("is not collected, so you must push it. Muster collects: {}", COMMON_METRICS.join(", "));
        issues.warn(path::field(at, "metric"), message);
    }
}

pub fn schedule(schedule: &Schedule, plan: &AutomationSpec, at: &str, issues: &mut Issues) {
    let mut error = |field: &str, message: &str| issues.error(path::field(at, field), message);
    match Times::of(schedule) {
        // Any start date works: an impossible expression, such as 30 February, is never due after any date.
        Ok(times) if times.after(Timestamp::default()).next().is_none() => error("cron", "is never due"),
        Ok(_) => {}
        Err(faults) => faults.iter().for_each(|fault| error(&fault.path, &fault.message)),
    }
    let group = match (schedule.action, &schedule.group) {
        (ScheduledAction::Scale, Some(group)) => group,
        (ScheduledAction::Scale, None) => return error("group", "is required for `scale`"),
        (action, group) => {
            let given = group.iter().map(|_| "group").chain(schedule.sizes().map(|(field, _)| field));
            return given.for_each(|field| error(field, &format!("applies only to `scale`, not to `{action}`")));
        }
    };
    if schedule.sizes().next().is_none() {
        error("count", "is required for `scale`, unless there is `min` or `max`");
    }
    let most = schedule.max.or(plan.most(group)).unwrap_or(0);
    for (field, size) in schedule.sizes() {
        match plan.entry(group) {
            None if field != "count" => {
                error(field, &format!("needs an entry for `{group}` in `autoscaling`; `count` sets a size"))
            }
            Some(_) if size > most => error(field, &format!("is above the maximum, which is {most}")),
            _ => {}
        }
    }
}
