//! Which sums of the ledger are stored ahead of time, and which part of a report they can answer.

use chrono::{Months, NaiveDate, NaiveTime, TimeDelta};

use crate::model::{Dimension, Period, first_of_month};

/// The cost of each day, for each combination of these dimensions' values.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary(pub Vec<Dimension>);

impl Summary {
    /// The smallest first. A summary with more dimensions would have nearly as many rows as the ledger.
    pub fn all(label_keys: impl IntoIterator<Item = String>) -> Vec<Self> {
        use Dimension::{Account, InstanceType, Kind, Label, Market, Owner, Region, Run, Team};
        let places = vec![Team, Account, Kind, Region];
        let machines = [&places[..], &[Market, InstanceType]].concat();
        let labels = label_keys.into_iter().map(|key| vec![Label(key)]);
        [places, machines, vec![Team, Owner], vec![Run]].into_iter().chain(labels).map(Self).collect()
    }

    /// The summary that has all the dimensions by which a report groups or filters.
    pub fn having(needed: &[Dimension]) -> Option<Self> {
        let key_of =
            |dimension: &Dimension| if let Dimension::Label(key) = dimension { Some(key.clone()) } else { None };
        let has_all = |summary: &Self| needed.iter().all(|it| it.is_time() || summary.0.contains(it));
        Self::all(needed.iter().filter_map(key_of)).into_iter().find(has_all)
    }

    pub fn name(&self) -> String {
        self.0.iter().map(Dimension::to_string).collect::<Vec<_>>().join(",")
    }
}

/// A month whose days before `until` are summed.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct SummedMonth {
    pub month: NaiveDate,
    pub until: NaiveDate,
}

impl SummedMonth {
    pub fn period(self) -> Period {
        between(self.month, self.until)
    }
}

/// The newest unbroken run of summed days that lie wholly in `period`. `months` must be in order.
pub fn summed_part(period: Period, months: &[SummedMonth]) -> Option<Period> {
    let (first, end) = ((period.from - TimeDelta::nanoseconds(1)).date_naive().succ_opt()?, period.to.date_naive());
    let useful = |it: &&SummedMonth| it.month >= first_of_month(first) && it.month < end.min(it.until);
    let mut newest_first = months.iter().filter(useful).rev();
    let mut run = *newest_first.next()?;
    for earlier in newest_first {
        if earlier.month + Months::new(1) != run.month || earlier.until < run.month {
            break;
        }
        run.month = earlier.month;
    }
    Some(between(run.month.max(first), run.until.min(end))).filter(|part| part.from < part.to)
}

fn between(first: NaiveDate, end: NaiveDate) -> Period {
    let [from, to] = [first, end].map(|day| day.and_time(NaiveTime::MIN).and_utc());
    Period { from, to }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_gets_the_smallest_summary_that_has_its_dimensions() {
        let of = |list: &str| Summary::having(&Dimension::read_list(list).unwrap()).map(|it| it.name());
        assert_eq!(of("day").unwrap(), "team,account,kind,region");
        assert_eq!(of("market,team").unwrap(), "team,account,kind,region,market,instance_type");
        assert_eq!(of("owner,month").unwrap(), "team,owner");
        assert_eq!(of("label:env").unwrap(), "label:env");
        for list in ["cluster", "owner,region", "label:env,team", "label:a,label:b"] {
            assert_eq!(of(list), None, "{list}");
        }
    }

    #[test]
    fn only_whole_days_of_an_unbroken_run_come_from_a_summary() {
        let part = |from: &str, to: &str, months: &[(u32, &str)]| {
            let month = |(month, until): &(u32, &str)| SummedMonth {
                month: NaiveDate::from_ymd_opt(2026, *month, 1).unwrap(),
                until: format!("2026-{until}").parse().unwrap(),
            };
            let [from, to] = [from, to].map(|time| format!("2026-{time}:00:00Z").parse().unwrap());
            let part = summed_part(Period { from, to }, &months.iter().map(month).collect::<Vec<_>>());
            part.map_or(String::new(), |part| format!("{} {}", part.from.format("%m-%d"), part.to.format("%m-%d")))
        };
        let whole = [(1, "02-01"), (2, "03-01"), (3, "03-10")];
        assert_eq!(part("01-01T00", "04-01T00", &whole), "01-01 03-10");
        assert_eq!(part("01-31T08", "02-20T08", &whole), "02-01 02-20");
        assert_eq!(part("01-05T08", "01-06T08", &whole), "");
        assert_eq!(part("03-10T00", "04-01T00", &whole), "");
        assert_eq!(part("01-01T00", "04-01T00", &[(1, "02-01"), (3, "03-10")]), "03-01 03-10");
        assert_eq!(part("01-01T00", "04-01T00", &[(1, "01-20"), (2, "03-01"), (3, "03-01")]), "02-01 03-01");
    }
}
