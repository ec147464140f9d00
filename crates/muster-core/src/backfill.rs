//! Which due times of a pipeline a backfill runs.

use chrono::NaiveDate;

use crate::{
    automation::cron::Times,
    model::{Backfill, BackfillRequest, DueState, DueTime, Issue, MAX_BACKFILL, Timestamp, read_day},
};

/// The first and the last day of a request.
pub fn days(request: &BackfillRequest, today: NaiveDate) -> Result<(NaiveDate, NaiveDate), Issue> {
    let day = |field, text| read_day(text).map_err(|why| Issue::new(field, why));
    match (day("from", &request.from)?, day("to", &request.to)?) {
        (from, to) if to < from => Err(Issue::new("to", "is before `from`")),
        (_, to) if to > today => {
            Err(Issue::new("to", format!("is after today, which is {today} in the pipeline's time zone")))
        }
        days => Ok(days),
    }
}

/// `known` has the due times of these days that Muster has a record of.
pub fn plan(
    times: &Times,
    (from, to): (NaiveDate, NaiveDate),
    now: Timestamp,
    known: &[DueTime],
) -> Result<Backfill, Issue> {
    let whole_days: Vec<_> = times.in_days(from, to).take(MAX_BACKFILL + 24 * 60).collect();
    match whole_days.iter().filter(|at| **at <= now).count() {
        0 => return Err(Issue::new("from", "the schedule has had no due time in these days")),
        1..=MAX_BACKFILL => {}
        _ => return Err(Issue::new("to", format!("these days have more than the limit of {MAX_BACKFILL} due times"))),
    }
    let mut backfill = Backfill::default();
    for day in whole_days.chunk_by(|a, b| times.day_of(*a) == times.day_of(*b)) {
        for &at in day.iter().filter(|at| **at <= now) {
            // A daily schedule may have moved to another hour since. The day's work is still the same work.
            let date = times.day_of(at);
            let records = || known.iter().filter(|it| if day.len() == 1 { it.date == date } else { it.due_at == at });
            let is_over = |it: &DueTime| matches!(it.state, DueState::Missed | DueState::Failed | DueState::Cancelled);
            if records().any(|it| it.state == DueState::Succeeded) {
                backfill.succeeded += 1;
            } else if records().all(is_over) {
                backfill.queued.push(records().map(|it| it.due_at).min_by_key(|known| *known != at).unwrap_or(at));
            } else {
                backfill.under_way += 1;
            }
        }
    }
    Ok(backfill)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        format!("{text}:00Z").parse().unwrap()
    }

    fn planned(cron: &str, zone: &str, (from, to): (&str, &str), known: &[DueTime]) -> Result<Backfill, Issue> {
        let days = (read_day(from).unwrap(), read_day(to).unwrap());
        plan(&Times::new(cron, zone).unwrap(), days, at("2027-12-01T12:00"), known)
    }

    #[test]
    fn each_day_has_one_due_time_across_both_changes_of_daylight_saving_time() {
        let berlin = |days| planned("30 2 * * *", "Europe/Berlin", days, &[]).unwrap().queued;
        let spring = ["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30"];
        let autumn = ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"];
        assert_eq!(berlin(("2027-03-27", "2027-03-29")), spring.map(at));
        assert_eq!(berlin(("2027-10-30", "2027-11-01")), autumn.map(at));
        // This day has no midnight.
        let santiago = planned("0 0 * * *", "America/Santiago", ("2027-09-05", "2027-09-05"), &[]);
        assert_eq!(santiago.unwrap().queued, [at("2027-09-05T04:00")]);
    }

    #[test]
    fn an_hourly_schedule_follows_the_clock_and_stops_at_the_present() {
        let hours = |day| planned("0 * * * *", "Europe/Berlin", (day, day), &[]).unwrap().queued.len();
        assert_eq!(["2027-03-28", "2027-06-01", "2027-10-31", "2027-12-01"].map(hours), [23, 24, 25, 14]);
    }

    #[test]
    fn a_day_that_has_succeeded_is_left_out_even_if_the_schedule_has_moved() {
        let known = |due_at, state| {
            let due_at = at(due_at);
            DueTime { due_at, date: due_at.date_naive(), state, reason: None, run_id: None, backfill: false }
        };
        let known = [
            known("2027-01-01T02:00", DueState::Succeeded),
            known("2027-01-02T02:00", DueState::Failed),
            known("2027-01-03T03:00", DueState::Running),
            known("2027-01-04T03:00", DueState::Missed),
        ];
        let queued = ["2027-01-02T02:00", "2027-01-04T03:00", "2027-01-05T03:00"].map(at).into();
        let expected = Backfill { queued, succeeded: 1, under_way: 1 };
        assert_eq!(planned("0 3 * * *", "UTC", ("2027-01-01", "2027-01-05"), &known), Ok(expected));
    }

    #[test]
    fn too_many_due_times_or_none_are_refused() {
        let fault = |cron, days| planned(cron, "UTC", days, &[]).unwrap_err().message;
        assert!(fault("* * * * *", ("1970-01-01", "2027-01-01")).contains("limit of 1000"));
        assert!(fault("0 0 1 * *", ("2027-01-02", "2027-01-30")).contains("no due time"));
    }
}
