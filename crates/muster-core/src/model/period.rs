//! The time range that a report covers.

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveTime, TimeDelta};

use super::{Issue, Timestamp};

/// Two years, one of them a leap year.
const MAX_DAYS: i64 = 731;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Period {
    pub from: Timestamp,
    /// The end of the range (exclusive).
    pub to: Timestamp,
}

impl Period {
    /// `to` defaults to the end of today, and `from` to the first of the month in which the range ends.
    pub fn read(from: Option<&str>, to: Option<&str>, now: Timestamp) -> Result<Self, Vec<Issue>> {
        let (from, to) = read_bounds(from, to)?;
        let to = to.unwrap_or_else(|| end_of(now.date_naive()));
        let from = from.unwrap_or_else(|| start_of(first_of_month(day_before(to))));
        if from >= to {
            return Err(vec![Issue::new("from", "must be before `to`, which is the end of today unless it is given")]);
        }
        if to - from > TimeDelta::days(MAX_DAYS) {
            return Err(vec![Issue::new("from", format!("must be at most {MAX_DAYS} days before `to`"))]);
        }
        Ok(Self { from, to })
    }

    pub fn first_day(self) -> NaiveDate {
        self.from.date_naive()
    }

    pub fn last_day(self) -> NaiveDate {
        day_before(self.to)
    }

    pub fn days(self) -> impl Iterator<Item = NaiveDate> {
        self.first_day().iter_days().take_while(move |day| *day <= self.last_day())
    }
}

/// Each bound is a date or a time. A date as `to` includes that whole day.
pub fn read_bounds(from: Option<&str>, to: Option<&str>) -> Result<(Option<Timestamp>, Option<Timestamp>), Vec<Issue>> {
    let read = |name: &str, text: Option<&str>, of_date: fn(NaiveDate) -> Timestamp| {
        let fault = || Issue::new(name, "must be a date such as 2026-01-31, or a time such as 2026-01-31T08:00:00Z");
        let given = text.map(str::trim).filter(|text| !text.is_empty());
        given.map(|text| moment(text, of_date).ok_or_else(fault)).transpose()
    };
    match (read("from", from, start_of), read("to", to, end_of)) {
        (Ok(from), Ok(to)) => Ok((from, to)),
        (from, to) => Err(from.err().into_iter().chain(to.err()).collect()),
    }
}

pub fn first_of_month(day: NaiveDate) -> NaiveDate {
    day - Days::new(day.day0().into())
}

fn moment(text: &str, of_date: fn(NaiveDate) -> Timestamp) -> Option<Timestamp> {
    let is_sane = |year: i32| (1970..=9998).contains(&year);
    if let Ok(date) = text.parse::<NaiveDate>() {
        return is_sane(date.year()).then(|| of_date(date));
    }
    // The `+` of an offset arrives as a space if it was not escaped in the URL.
    let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}")).unwrap_or_default();
    let time = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc3339(&with_plus)).ok()?;
    is_sane(time.year()).then(|| time.to_utc())
}

fn start_of(day: NaiveDate) -> Timestamp {
    day.and_time(NaiveTime::MIN).and_utc()
}

fn end_of(day: NaiveDate) -> Timestamp {
    start_of(day + Days::new(1))
}

/// The day of the last moment before `end`.
fn day_before(end: Timestamp) -> NaiveDate {
    (end - TimeDelta::nanoseconds(1)).date_naive()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(from: &str, to: &str) -> String {
        match Period::read(Some(from), Some(to), "2026-03-10T12:00:00Z".parse().unwrap()) {
            Ok(period) => {
                format!("{} {} {}", period.from.format("%FT%R"), period.to.format("%FT%R"), period.days().count())
            }
            Err(faults) => faults.into_iter().map(|fault| fault.path).collect::<Vec<_>>().join(" "),
        }
    }

    #[test]
    fn a_date_is_included_whole_and_a_time_is_exact() {
        assert_eq!(read("", ""), "2026-03-01T00:00 2026-03-11T00:00 10");
        assert_eq!(read("", "2026-02-28"), "2026-02-01T00:00 2026-03-01T00:00 28");
        assert_eq!(read("2026-01-31", "2026-01-31"), "2026-01-31T00:00 2026-02-01T00:00 1");
        assert_eq!(read("2026-01-31T01:00:00 02:00", "2026-02-01T00:00:00Z"), "2026-01-30T23:00 2026-02-01T00:00 2");
    }

    #[test]
    fn what_is_no_period_is_refused_by_name() {
        assert_eq!(read("yesterday", "2026-02-30"), "from to");
        assert_eq!(read("26-1-1", "+262142-12-31"), "from to");
        assert_eq!(read("2026-02-02", "2026-02-01"), "from");
        assert_eq!(read("2020-01-01", ""), "from");
    }
}
