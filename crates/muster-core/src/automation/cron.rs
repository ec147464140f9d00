//! When a schedule is due.

use chrono::{NaiveDate, NaiveTime, TimeDelta, Timelike};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};

use crate::model::{Issue, Schedule, Timestamp, nearest};

const FIELDS: [&str; 5] = ["minute", "hour", "day of the month", "month", "day of the week"];
const SAMPLES: [&str; 5] = ["`0,30`", "`22-23,0-6`", "`1-15`", "`JAN-MAR`", "`MON-FRI`"];

/// The due times of a schedule. Across daylight saving changes, a skipped time is due right after the jump, and a
/// repeated time is due only the first time. An expression with `*` or `/` in its minute or hour follows the clock.
pub struct Times {
    cron: Cron,
    zone: Tz,
}

impl Times {
    /// The path of each error is a field of the schedule.
    pub fn of(schedule: &Schedule) -> Result<Self, Vec<Issue>> {
        Self::new(&schedule.cron, schedule.zone())
    }

    /// The path of each error is `cron` or `timezone`.
    pub fn new(cron: &str, timezone: &str) -> Result<Self, Vec<Issue>> {
        match (line(cron), zone(timezone)) {
            (Ok(cron), Ok(zone)) => Ok(Self { cron, zone }),
            (cron, zone) => {
                let faults = [("cron", cron.err()), ("timezone", zone.err())];
                Err(faults.into_iter().filter_map(|(field, fault)| Some(Issue::new(field, fault?))).collect())
            }
        }
    }

    pub fn after(&self, at: Timestamp) -> impl Iterator<Item = Timestamp> {
        let next = |at: &Timestamp| Some(self.cron.find_next_occurrence(&self.local(*at), false).ok()?.to_utc());
        std::iter::successors(next(&at), next)
    }

    /// The last due time after `after`, up to and including `until`.
    pub fn latest(&self, after: Timestamp, until: Timestamp) -> Option<Timestamp> {
        let first = self.after(after).next().filter(|first| *first <= until)?;
        let last = self.cron.find_previous_occurrence(&self.local(until), true);
        Some(last.map_or(first, |last| last.to_utc().max(first)))
    }

    /// The due times of the local days from `first` to `last`.
    pub fn in_days(&self, first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = Timestamp> {
        // No zone is a whole day ahead of UTC. A local midnight is no use as a start, since some days have none.
        let start = first.and_time(NaiveTime::MIN).and_utc() - TimeDelta::days(1);
        self.after(start).skip_while(move |at| self.day_of(*at) < first).take_while(move |at| self.day_of(*at) <= last)
    }

    pub fn day_of(&self, at: Timestamp) -> NaiveDate {
        self.local(at).date_naive()
    }

    /// Such as "Sun 28 Mar 2027, 03:00 CEST".
    pub fn in_words(&self, at: Timestamp) -> String {
        self.local(at).format("%a %-d %b %Y, %R %Z").to_string()
    }

    fn local(&self, at: Timestamp) -> chrono::DateTime<Tz> {
        at.with_nanosecond(0).unwrap_or(at).with_timezone(&self.zone)
    }
}

/// Formats a due time in the schedule's time zone.
pub fn in_zone(schedule: &Schedule, at: &Timestamp) -> String {
    at.with_timezone(&zone(schedule.zone()).unwrap_or(Tz::UTC)).format("%a %-d %b %R").to_string()
}

fn line(text: &str) -> Result<Cron, String> {
    let parse = |text: &str| {
        CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build().parse(text)
    };
    let fields: Vec<&str> = text.split_whitespace().collect();
    match fields[..] {
        [word] if word.starts_with('@') => {
            parse(word).map_err(|_| "must be @hourly, @daily, @weekly, @monthly or @yearly".into())
        }
        // Six or seven fields are ambiguous: the extra field could be seconds (first) or the year (last).
        _ if fields.len() != FIELDS.len() => Err(format!(
            "has {}, and needs five: {}, as in `0 8 * * MON-FRI`",
            crate::model::counted(fields.len() as u64, "field"),
            FIELDS.join(", ")
        )),
        _ => parse(&fields.join(" ")).map_err(|error| {
            let alone =
                |index| (0..5).map(|it| if it == index { fields[it] } else { "*" }).collect::<Vec<_>>().join(" ");
            match (0..5).find(|index| parse(&alone(*index)).is_err()) {
                Some(index) => format!(
                    "`{}` is not a valid {}; give a value, a list or an ascending range, such as {}",
                    fields[index], FIELDS[index], SAMPLES[index]
                ),
                None => error.to_string(),
            }
        }),
    }
}

fn zone(name: &str) -> Result<Tz, String> {
    // Suggest only place names: one changed character moves an abbreviation or an offset to another continent.
    let is_place = name.len() > 5 && !name.contains(['+', '-']);
    let known = |zone: &&Tz| zone.name().eq_ignore_ascii_case(name);
    name.parse().ok().or_else(|| TZ_VARIANTS.iter().find(known).copied()).ok_or_else(|| {
        match nearest(name, TZ_VARIANTS.iter().map(|zone| zone.name())).filter(|_| is_place) {
            Some(meant) => format!("is not a time zone; did you mean `{meant}`?"),
            None => "is not a time zone; give a name such as `Europe/Berlin` or `UTC`".into(),
        }
    })
}
